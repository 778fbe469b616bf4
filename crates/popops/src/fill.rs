//! Operations that write values and read none. Their vertices run where the tensor lies, so nothing is
//! exchanged.

use codelets::elementwise::{Fill, Iota};
use poplar_sim::{DType, Error, Graph, Result, Sequence, Tensor, require};

use crate::batches::batches;
use crate::expr::Literal;

/// Sets every element of a tensor to `value`, which takes the tensor's type as a [`Literal`] does.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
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
    fill_bits(
        graph,
        prog,
        tensor,
        bits_of("fill", value.into(), tensor.dtype())?,
    )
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
    let step = graph.compute_set("fill");
    for (tile, batch) in batches(&graph.regions(tensor)?) {
        graph.add_vertex(
            step,
            tile,
            Fill {
                out: tensor.take_all(batch)?,
                dtype: tensor.dtype(),
                bits,
            },
        )?;
    }
    prog.add(step);
    Ok(())
}

/// Numbers the elements of an integer tensor in row-major order, from `first`. The numbers wrap.
///
/// # Errors
/// If the tensor is not mapped, cannot be written or is not of integers, or `first` is not a value of its
/// type.
pub fn iota(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    first: impl Into<Literal>,
) -> Result<()> {
    let dtype = tensor.dtype();
    require!(
        dtype.is_integer(),
        "iota",
        "it numbers integers, not {dtype}; `cast` the result"
    );
    graph.check_writeable("iota", tensor)?;
    let first = bits_of("iota", first.into(), dtype)?;
    let step = graph.compute_set("iota");
    for region in graph.regions(tensor)? {
        let (first, loops) = (
            first.wrapping_add(region.start() as u64),
            region.dims().collect(),
        );
        graph.add_vertex(
            step,
            region.tile(),
            Iota {
                out: tensor.take(&region)?,
                dtype,
                first,
                loops,
            },
        )?;
    }
    prog.add(step);
    Ok(())
}

pub(crate) fn bits_of(operation: &'static str, value: Literal, dtype: DType) -> Result<u64> {
    value
        .to_bits(dtype)
        .ok_or_else(|| Error::argument(operation, format!("{value} is not a value of {dtype}")))
}
