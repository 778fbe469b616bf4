//! Padding and cropping, as views.
//!
//! Each axis in turn is joined between two borders. A border is a broadcast of one value, or of the
//! axis's own entries, so no element is stored twice and nothing runs:
//!
//! ```text
//! constant   0 0 0 | a b c | 0 0 0
//! edge       a a a | a b c | c c c
//! reflect    b c b | a b c | b a b
//! wrap       a b c | a b c | a b c
//! ```

use poplar_sim::{DType, Graph, Result, Tensor, require};

use crate::expr::Literal;

const OPERATION: &str = "pad";

/// What the borders hold. The modes are NumPy's of the same names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PadMode {
    /// One value, which takes the tensor's type. A 0 also stands for false.
    Constant(Literal),
    /// The nearest entry.
    Edge,
    /// The axis mirrored about its first and its last entry, which are not repeated.
    Reflect,
    /// The axis again.
    Wrap,
}

/// How to pad.
#[derive(Clone, Debug, PartialEq)]
pub struct PadParams {
    /// For every axis, the entries to add before it and after it. A negative amount crops, and that
    /// is done first, so a border is made of entries that remain.
    pub amounts: Vec<[isize; 2]>,
    /// What the borders hold.
    pub mode: PadMode,
}

/// A view of a tensor between borders, which may be longer than the axes that they pad.
///
/// The view repeats elements, so it cannot be written. Copy it where you need storage.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{PadMode, PadParams};
///
/// let mut graph = Graph::new(Target::mk2());
/// let x = graph.constant("x", [4], &[1, 2, 3, 4])?;
/// graph.map_linearly(&x)?;
/// let params = PadParams { amounts: vec![[2, -1]], mode: PadMode::Reflect };
/// let padded = popops::pad(&mut graph, &x, &params)?;
/// let padded = graph.host_read("padded", &padded.typed::<i32>()?)?;
///
/// let mut engine = graph.compile(Sequence::new())?;
/// engine.run()?;
/// assert_eq!(engine.read(&padded)?, [3, 2, 1, 2, 3]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the amounts are not a pair for each axis, or crop more than an axis has; if the constant is
/// not a value of the tensor's type; or if another mode is to pad an empty axis.
pub fn pad(graph: &mut Graph, input: &Tensor, params: &PadParams) -> Result<Tensor> {
    let border = match params.mode {
        PadMode::Constant(value) => {
            let value = constant(&mut graph.scope(OPERATION), input.dtype(), value)?;
            return pad_with(input, &params.amounts, &value);
        }
        PadMode::Edge => edge,
        PadMode::Reflect => reflect,
        PadMode::Wrap => wrap,
    };

    pad_axes(input, &params.amounts, |tensor, axis, amounts| {
        require!(
            tensor.shape()[axis] > 0,
            OPERATION,
            "axis {axis} has no entries to repeat; pad it with a constant"
        );
        border(tensor, axis, amounts)
    })
}

/// [`pad`] with a constant that is one element of a tensor, and so is read at run time.
///
/// # Errors
/// As [`pad`], or if `value` is not one element of the input's type.
pub fn pad_with(input: &Tensor, amounts: &[[isize; 2]], value: &Tensor) -> Result<Tensor> {
    require!(
        value.len() == 1 && value.dtype() == input.dtype(),
        OPERATION,
        "the value must be one element of {}, not {value:?}",
        input.dtype()
    );

    let value = value.reshape([])?;
    pad_axes(input, amounts, |tensor, axis, [before, after]| {
        let border = |len| {
            let mut shape = tensor.shape().to_vec();
            shape[axis] = len;
            value.broadcast_to(shape)
        };
        Ok([border(before)?, border(after)?])
    })
}

fn constant(graph: &mut Graph, dtype: DType, value: Literal) -> Result<Tensor> {
    let bits = match value {
        Literal::Int(0) => 0,
        _ => value.bits_for(OPERATION, dtype)?,
    };
    let stored = match dtype.size() {
        1 => graph.scalar_constant("value", bits as u8, 0)?.untyped(),
        2 => graph.scalar_constant("value", bits as u16, 0)?.untyped(),
        4 => graph.scalar_constant("value", bits as u32, 0)?.untyped(),
        _ => graph.scalar_constant("value", bits, 0)?.untyped(),
    };
    stored.reinterpret_as(dtype)
}

/// Crops every axis, and then joins each that grows with the two borders that `borders` makes.
fn pad_axes(
    input: &Tensor,
    amounts: &[[isize; 2]],
    borders: impl Fn(&Tensor, usize, [usize; 2]) -> Result<[Tensor; 2]>,
) -> Result<Tensor> {
    require!(
        amounts.len() == input.rank(),
        OPERATION,
        "shape {:?} needs {} pairs of amounts, not {}",
        input.shape(),
        input.rank(),
        amounts.len()
    );

    let mut tensor = input.clone();
    for (axis, (amounts, &len)) in amounts.iter().zip(input.shape()).enumerate() {
        let [front, back] = amounts.map(|amount| amount.min(0).unsigned_abs());
        require!(
            front.saturating_add(back) <= len,
            OPERATION,
            "{amounts:?} crops more than the {len} entries of axis {axis}"
        );
        tensor = tensor.slice_axis(axis, front..len - back)?;
    }

    // The last axis goes first, so that the borders of the others are whole rows.
    for (axis, amounts) in amounts.iter().enumerate().rev() {
        let added = amounts.map(|amount| amount.max(0).unsigned_abs());
        if added != [0, 0] {
            let [before, after] = borders(&tensor, axis, added)?;
            tensor = Tensor::concat(&[before, tensor, after], axis)?;
        }
    }
    Ok(tensor)
}

fn edge(tensor: &Tensor, axis: usize, [before, after]: [usize; 2]) -> Result<[Tensor; 2]> {
    let len = tensor.shape()[axis];
    let first = tensor.slice_axis(axis, 0..1)?;
    let last = tensor.slice_axis(axis, len - 1..len)?;
    Ok([first.broadcast(before, axis)?, last.broadcast(after, axis)?])
}

fn reflect(tensor: &Tensor, axis: usize, amounts: [usize; 2]) -> Result<[Tensor; 2]> {
    let len = tensor.shape()[axis];
    let way_back = tensor
        .slice_axis(axis, 1..(len - 1).max(1))?
        .reverse(axis)?;
    let period = Tensor::concat(&[tensor.clone(), way_back], axis)?;
    periodic(&period, axis, len, amounts)
}

fn wrap(tensor: &Tensor, axis: usize, amounts: [usize; 2]) -> Result<[Tensor; 2]> {
    periodic(tensor, axis, tensor.shape()[axis], amounts)
}

/// The entries before and after the first `len` of a period that repeats without end.
fn periodic(
    period: &Tensor,
    axis: usize,
    len: usize,
    [before, after]: [usize; 2],
) -> Result<[Tensor; 2]> {
    let period_len = period.shape()[axis];
    let stretch = |start: usize, len: usize| {
        let repeated = period.broadcast((start + len).div_ceil(period_len), axis)?;
        repeated.slice_axis(axis, start..start + len)
    };

    let start = before.next_multiple_of(period_len) - before;
    Ok([stretch(start, before)?, stretch(len % period_len, after)?])
}
