//! Operations that write values and read none. Their vertices run where the tensor lies, so
//! nothing is exchanged.

use codelets::elementwise::{Fill, Iota};
use poplar_sim::{DType, Graph, Region, Result, Sequence, Tensor, TensorList, require};

use crate::expr::Literal;
use crate::share::{MemoryOrder, RowKind, TileShare, by_tile, dense_loops};

/// Sets every element of a tensor to `value`, which takes the tensor's type as a [`Literal`] does.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let x = graph.variable_on::<f32>("x", [3], 0)?;
/// popops::fill(&mut graph, &mut prog, &x, 1.5)?;
/// let x = graph.host_read("x", &x)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&x)?, [1.5; 3]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the tensor is not mapped or cannot be written, or `value` is not a value of its type.
pub fn fill(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    value: impl Into<Literal>,
) -> Result<()> {
    let bits = value.into().bits_for("fill", tensor.dtype())?;
    fill_bits(graph, prog, tensor, bits)
}

/// Sets every element of a tensor to zero, or to false.
///
/// # Errors
/// If the tensor is not mapped or cannot be written.
pub fn zero(graph: &mut Graph, prog: &mut Sequence, tensor: &Tensor) -> Result<()> {
    fill_bits(graph, prog, tensor, 0)
}

fn fill_bits(graph: &mut Graph, prog: &mut Sequence, tensor: &Tensor, bits: u64) -> Result<()> {
    graph.check_writeable("fill", tensor)?;

    let flat = MemoryOrder::of(tensor).apply(tensor)?.flatten();
    let compute_set = graph.compute_set("fill");
    let mut share = TileShare::default();
    for (tile, regions) in by_tile(&graph.stacked_regions(&flat)?) {
        share.assign(regions, RowKind::AnyRun);
        let mut out = TensorList::new();
        share.push_to(&mut out, &flat)?;

        let vertex = Fill {
            out,
            dtype: tensor.dtype(),
            bits,
        };
        graph.add_vertex(compute_set, tile, vertex)?;
    }
    prog.add(compute_set);
    Ok(())
}

/// Numbers the elements of a tensor in row-major order, from `first`. An integer wraps. A float is
/// worked out in `float64` and then rounded, so errors do not build up along the tensor.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let centres = graph.variable_on::<f32>("centres", [2, 2], 0)?;
/// popops::iota(&mut graph, &mut prog, &centres, 0.5)?;
/// let centres = graph.host_read("centres", &centres)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&centres)?, [0.5, 1.5, 2.5, 3.5]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the tensor is not mapped, cannot be written or is of `bool`, or `first` is not a value of its
/// type.
pub fn iota(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    first: impl Into<Literal>,
) -> Result<()> {
    let dtype = tensor.dtype();
    require!(
        dtype != DType::Bool,
        "iota",
        "it numbers integers and floats, not bool"
    );
    graph.check_writeable("iota", tensor)?;

    let counted_in = if dtype.is_float() { DType::F64 } else { dtype };
    let first = first.into().bits_for("iota", counted_in)?;

    let compute_set = graph.compute_set("iota");
    for region in graph.stacked_regions(tensor)? {
        let vertex = Iota {
            out: runs_of(tensor, &region)?,
            dtype,
            first,
            start: region.start() as u64,
            loops: region.dims().collect(),
        };
        graph.add_vertex(compute_set, region.tile(), vertex)?;
    }
    prog.add(compute_set);
    Ok(())
}

/// A region's elements in the order of its loops, with a vector for each run of memory.
pub(crate) fn runs_of(tensor: &Tensor, region: &Region) -> Result<TensorList> {
    let loops = region.dims().len();
    let runs = tensor
        .take(region)?
        .flatten_axes(loops - dense_loops(region)..loops)?;
    Ok(TensorList::rows(&runs))
}
