//! Moves an entry's boxes so that each shard has those of one part of the image.
//!
//! As the boxes are given, any shard may have some near any pick, so many picks cost their number
//! times the boxes. An exchange cannot depend on the data, but a rough order is enough, and fixed
//! exchanges between local sorts give one.
//!
//! The shards form a square grid. The boxes are first dealt out like cards, so that every shard has
//! a fair sample of the image. Each then sorts its boxes by x and cuts them into equal pieces, and
//! the shards of one column of the grid collect the first pieces, the next column the second, and
//! so on. The same by y, within each column, leaves each shard one cell:
//!
//! ```text
//!    dealt          by x           by y
//! ┌─────────┐   ┌────┬────┐    ┌────┬────┐
//! │ a b c d │   │ a  │ c  │    │ a  │ b  │
//! │ d c b a │   │  b │  d │    ├────┼────┤
//! │ b a d c │   │ b a│ d c│    │ c  │ d  │
//! └─────────┘   └────┴────┘    └────┴────┘
//! ```
//!
//! Samples differ, so the cells overlap a little. That costs time, and changes no result.

use codelets::nms::cost::Pace;
use codelets::nms::{PackParcels, Real, SortParcels, UnpackParcels};
use poplar_sim::{DType, Graph, Result, Sequence, Tensor};

use super::operands::Operands;
use super::tiling::{Shard, Tiling, place};

/// The operands of a tiling whose grid has this `side`, in the order of its
/// [loop's shards](Tiling::loop_shards).
pub(super) fn by_place<C: Real, P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    side: usize,
    given: &Operands<P>,
) -> Result<Operands<P>> {
    let graph = &mut *graph.scope("place");
    let pace = Pace::of(graph.target(), C::DTYPE, P::DTYPE);
    let mut placer = Placer {
        graph,
        prog,
        tiling,
        pace,
    };

    let packed = placer.pack::<C, P>(given)?;
    let mut parcels = regroup(&packed, tiling.shard_len, side * side, 1)?;
    for axis in 0..2 {
        let sorted = placer.sort(&parcels, axis)?;
        parcels = regroup(&sorted, side * side, side, tiling.shard_len / side)?;
    }
    placer.unpack(&parcels, given)
}

/// The view of `[batch, n, words]` in which a matrix of pieces, each so many parcels long, is
/// transposed.
fn regroup(parcels: &Tensor<u32>, rows: usize, columns: usize, len: usize) -> Result<Tensor<u32>> {
    let shape = parcels.shape();
    let pieces = parcels.reshape([shape[0], rows, columns, len, shape[2]])?;
    pieces.dim_shuffle([0, 2, 1, 3, 4])?.reshape(shape)
}

struct Placer<'a> {
    graph: &'a mut Graph,
    prog: &'a mut Sequence,
    tiling: &'a Tiling,
    pace: Pace,
}

impl Placer<'_> {
    fn pack<C: Real, P: Real>(&mut self, given: &Operands<P>) -> Result<Tensor<u32>> {
        let job = &self.tiling.job;
        let parcels = self.parcels("packed")?;

        let step = self.graph.compute_set("pack");
        for shard in self.tiling.loop_shards() {
            let present = Shard {
                boxes: shard.boxes.start.min(job.shape.boxes)..shard.boxes.end.min(job.shape.boxes),
                ..shard.clone()
            };
            let vertex = PackParcels::<C, P> {
                boxes: present.of(&given.boxes)?,
                scores: present.of(&given.scores)?,
                classes: present.of(&given.classes)?,
                extent: given.extent.clone(),
                parcels: shard.of(&parcels)?,
                span: present.span(),
                rules: job.rules.rounded(),
                form: job.parcel_form(),
                pace: self.pace,
            };
            self.graph.add_vertex(step, shard.tile, vertex)?;
        }
        self.prog.add(step);
        Ok(parcels)
    }

    fn sort(&mut self, parcels: &Tensor<u32>, axis: u8) -> Result<Tensor<u32>> {
        let name = ["by_x", "by_y"][usize::from(axis)];
        let sorted = self.parcels(name)?;

        let step = self.graph.compute_set(name);
        for shard in self.tiling.loop_shards() {
            let vertex = SortParcels {
                parcels: shard.of(parcels)?,
                sorted: shard.of(&sorted)?,
                workspace: 2 * shard.boxes.len(),
                axis,
                form: self.tiling.job.parcel_form(),
                pace: self.pace,
            };
            self.graph.add_vertex(step, shard.tile, vertex)?;
        }
        self.prog.add(step);
        Ok(sorted)
    }

    fn unpack<P: Real>(
        &mut self,
        parcels: &Tensor<u32>,
        given: &Operands<P>,
    ) -> Result<Operands<P>> {
        let mut like = |name, given: &Tensor| self.variable(name, given.dtype(), given.shape()[2]);
        let placed = Operands {
            boxes: like("boxes", &given.boxes)?,
            scores: like("scores", &given.scores)?.typed()?,
            classes: like("classes", &given.classes)?.typed()?,
            origins: self.variable("origins", DType::U32, 1)?.typed()?,
            extent: given.extent.flatten().slice(0..0)?,
            class_thresholds: given.class_thresholds.clone(),
        };

        let step = self.graph.compute_set("unpack");
        for shard in self.tiling.loop_shards() {
            let vertex = UnpackParcels {
                parcels: shard.of(parcels)?,
                origins: shard.of(&placed.origins)?,
                boxes: shard.of(&placed.boxes)?,
                scores: shard.of(&placed.scores)?.untyped(),
                classes: shard.of(&placed.classes)?,
                workspace: 2 * shard.boxes.len(),
                form: self.tiling.job.parcel_form(),
                pace: self.pace,
            };
            self.graph.add_vertex(step, shard.tile, vertex)?;
        }
        self.prog.add(step);
        Ok(placed)
    }

    fn parcels(&mut self, name: &str) -> Result<Tensor<u32>> {
        let words = self.tiling.job.parcel_form().words();
        self.variable(name, DType::U32, words)?.typed()
    }

    /// A variable of shape `[batch, n, width]` that fills the loop's shards.
    fn variable(&mut self, name: &str, dtype: DType, width: usize) -> Result<Tensor> {
        let tiling = self.tiling;
        let boxes = tiling.shards_per_entry() * tiling.shard_len;
        let shape = [tiling.job.shape.batch, boxes, width];
        let tensor = self.graph.variable_of(name, dtype, shape)?;
        place(self.graph, &tensor, tiling.loop_shards())?;
        Ok(tensor)
    }
}
