//! A tile's share of a tensor, as the rows of one vertex's list fields.
//!
//! A tile works on a row where it lies, and any number of rows at one stride take the same few
//! bytes of the vertex's state. So a share is a few *stacks* of such rows. Only where those would
//! be many and tiny is it cheaper to have the elements gathered into one row.
//!
//! ```text
//! linear   . . . . a a a a      block   . a a a . . . .      scattered   . a . . a a . .
//!          a a a a a a a a              . a a a . . . .                  a . . . . . a .
//!          a a . . . . . .              . a a a . . . .                  . . a . a . . a
//!          one row                      a stack of three                 gathered
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use poplar_sim::{Region, RegionDim, Result, Tensor, TensorList, Type};
use smallvec::SmallVec;

/// A stack of fewer elements takes more than a twentieth of their bytes to describe.
const SMALL_STACK: usize = 64;
/// So many small stacks still cost less than the copy that gathers them.
const FEW_STACKS: usize = 4;
/// A region of more stacks is gathered, so that a larger tensor takes no longer to build.
const MANY_STACKS: usize = 256;

/// The order and the direction in which a tensor's axes lie in memory. Seen so, a transposed or a
/// reversed view is as simple as its variable.
pub(crate) struct MemoryOrder {
    outermost_first: Vec<usize>,
    reversed: Vec<usize>,
}

impl MemoryOrder {
    pub(crate) fn of(tensor: &Tensor) -> Self {
        let strides = tensor.memory_strides();
        let mut axes: Vec<_> = (0..tensor.rank()).collect();
        axes.sort_by_key(|&axis| outermost_first(strides[axis].unsigned_abs()));
        Self {
            reversed: (0..tensor.rank())
                .filter(|&axis| strides[axis] < 0)
                .collect(),
            outermost_first: axes,
        }
    }

    /// A tensor of the same rank, with its axes in this order.
    pub(crate) fn apply(&self, tensor: &Tensor) -> Result<Tensor> {
        let mut view = tensor.clone();
        for &axis in &self.reversed {
            view = view.reverse(axis)?;
        }
        view.dim_shuffle(&self.outermost_first)
    }
}

/// The same elements with the axes reversed.
pub(crate) fn mirrored<T: Type>(tensor: &Tensor<T>) -> Result<Tensor<T>> {
    tensor.dim_shuffle(Vec::from_iter((0..tensor.rank()).rev()))
}

/// Whether they all lie in memory with the first axis fastest, and not all also with the last.
pub(crate) fn are_column_major(tensors: &[&Tensor]) -> bool {
    let is_first_fastest =
        |tensor: &&Tensor| mirrored(tensor).is_ok_and(|mirror| mirror.is_contiguous());
    tensors.iter().any(|tensor| !tensor.is_contiguous()) && tensors.iter().all(is_first_fastest)
}

/// Sorts axes from the longest stride to the shortest, after those that have none.
pub(crate) fn outermost_first(memory_stride: usize) -> impl Ord {
    (memory_stride != 0, Reverse(memory_stride))
}

/// Rows of a flat tensor. Each is a run of memory, and they lie evenly apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RowStack {
    /// The position of the first element.
    pub start: usize,
    pub rows: usize,
    /// How far each row starts after the one before.
    pub stride: isize,
    /// The elements of a row.
    pub len: usize,
    /// How far each of those is after the one before. It is 1 but for unusual views.
    pub step: isize,
}

impl RowStack {
    /// The same rows, with only some of their elements.
    pub(crate) fn columns(self, columns: Range<usize>) -> Self {
        let skipped = columns.start as isize * self.step;
        Self {
            start: self.start.wrapping_add_signed(skipped),
            len: columns.len(),
            ..self
        }
    }

    /// Appends these rows of a flat tensor to a list.
    pub(crate) fn push_to(self, list: &mut TensorList, flat: &Tensor) -> Result<()> {
        let loops = [(self.rows, self.stride), (self.len, self.step)];
        list.push_rows(&flat.strided(self.start, loops)?);
        Ok(())
    }
}

/// The loops of a region, by the part that they play in its rows.
pub(crate) struct RegionLoops {
    /// The loop along a row, unless no two elements are neighbours in memory.
    pub along: Option<RegionDim>,
    /// The loops over rows.
    pub across: SmallVec<[RegionDim; 2]>,
}

impl RegionLoops {
    pub(crate) fn of(region: &Region) -> Self {
        let mut across = SmallVec::new();
        let mut along = None;
        for dim in region.dims() {
            match dim.memory_stride {
                1 => along = Some(dim),
                _ => across.push(dim),
            }
        }
        Self { along, across }
    }

    /// The longest loop over rows makes a stack, and each turn of the others makes another.
    fn stack_count(&self) -> usize {
        let sizes = self.across.iter().map(|dim| dim.size);
        sizes.clone().product::<usize>() / sizes.max().unwrap_or(1)
    }

    fn push_stacks(mut self, start: usize, stacks: &mut Vec<RowStack>) {
        self.across.sort_by_key(|dim| dim.size);
        let longest = self.across.pop();
        let first = stacks.len();
        stacks.push(RowStack {
            start,
            rows: longest.map_or(1, |dim| dim.size),
            stride: longest.map_or(0, |dim| dim.stride),
            len: self.along.map_or(1, |dim| dim.size),
            step: self.along.map_or(1, |dim| dim.stride),
        });

        for dim in &self.across {
            let earlier = first..stacks.len();
            for turn in 1..dim.size as isize {
                let moved = stacks.len();
                stacks.extend_from_within(earlier.clone());
                for stack in &mut stacks[moved..] {
                    stack.start = stack.start.wrapping_add_signed(turn * dim.stride);
                }
            }
        }
    }
}

/// The rows of one tile: those of the stacks, and then one for each of the lumps.
#[derive(Default)]
pub(crate) struct TileShare {
    pub stacks: Vec<RowStack>,
    /// Regions that are taken whole. The compiler gathers them unless they are one run of memory.
    lumps: Vec<Vec<Region>>,
}

/// What a row of a [`TileShare`] may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowKind {
    /// Any run of memory, for a vertex that does not care where in the tensor its elements are.
    AnyRun,
    /// A run that also goes through the tensor in even steps.
    EvenSteps,
}

impl TileShare {
    /// Becomes the share that has these regions, in none of which an element repeats.
    pub(crate) fn assign(&mut self, regions: &[Region], kind: RowKind) {
        self.stacks.clear();
        self.lumps.clear();

        let small_stacks = |region: &Region| {
            let count = RegionLoops::of(region).stack_count();
            if region.len() < count * SMALL_STACK {
                count
            } else {
                0
            }
        };
        let is_fragmented = regions.iter().map(small_stacks).sum::<usize>() > FEW_STACKS;

        let mut fragments = Vec::new();
        for region in regions {
            let loops = RegionLoops::of(region);
            if kind == RowKind::AnyRun && !loops.across.is_empty() && is_one_run(region) {
                self.lumps.push(vec![region.clone()]);
            } else if loops.stack_count() > MANY_STACKS
                || (is_fragmented && small_stacks(region) > 0)
            {
                fragments.push(region.clone());
            } else {
                loops.push_stacks(region.start(), &mut self.stacks);
            }
        }
        if !fragments.is_empty() {
            self.lumps.push(fragments);
        }
    }

    /// Appends this share of a flat tensor to a list.
    pub(crate) fn push_to(&self, list: &mut TensorList, flat: &Tensor) -> Result<()> {
        for stack in &self.stacks {
            stack.push_to(list, flat)?;
        }
        self.push_lumps_to(list, flat)
    }

    pub(crate) fn push_lumps_to(&self, list: &mut TensorList, flat: &Tensor) -> Result<()> {
        for lump in &self.lumps {
            match &lump[..] {
                [only] => list.push(&flat.take(only)?),
                regions => list.push(&flat.take_all(regions)?),
            }
        }
        Ok(())
    }
}

/// How many of a region's loops, from the innermost, leave no gap in memory.
pub(crate) fn dense_loops(region: &Region) -> usize {
    let mut len = 1;
    let is_dense = |dim: &RegionDim| {
        let follows = dim.memory_stride == len;
        len *= dim.size;
        follows
    };
    region.dims().rev().take_while(is_dense).count()
}

fn is_one_run(region: &Region) -> bool {
    dense_loops(region) == region.dims().len()
}

/// Each tile that has any of some regions, with those. They must be in order of tile.
pub(crate) fn by_tile(regions: &[Region]) -> impl Iterator<Item = (usize, &[Region])> + Clone {
    let shares = regions.chunk_by(|a, b| a.tile() == b.tile());
    shares.map(|share| (share[0].tile(), share))
}
