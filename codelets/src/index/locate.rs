//! Turns indices into positions. Later kernels then need neither checks nor a copy for each type of
//! index, and what is multicast to them is four bytes a lookup.

use bytemuck::{Pod, cast_slice};
use num_traits::AsPrimitive;
use poplar_sim::Kind;
use poplar_sim::prelude::*;

use super::cell::shared_cycles;

/// Our count of the instructions: a load, a test and an addition for a negative index, a
/// comparison, and a store.
const INDEX_CYCLES: u64 = 5;

/// An index that names no entry of its axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the index {index}, at position {position} of the indices, is out of range for an axis of \
     {axis_len} entries"
)]
pub struct IndexError {
    /// The index.
    pub index: i128,
    /// Where it stands among the indices, in row-major order.
    pub position: usize,
    /// The size of the axis.
    pub axis_len: usize,
}

codelet! {
    /// Checks indices against an axis, and counts the negative ones from its end.
    pub struct Locate {
        /// The indices.
        indices: Input<Dyn>,
        /// The position on the axis of each.
        positions: Output<u32>,
        /// The integer type of the indices.
        dtype: Param<DType>,
        /// The entries of the axis.
        axis_len: Param<u32>,
        /// How many indices come before this vertex's, for the error.
        skip: Param<usize>,
    }
}

impl Codelet for Locate {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        locate_any_type(v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let work = n.indices as u64 * INDEX_CYCLES * target.slowdown(n.dtype);
        shared_cycles(target, work)
    }
}

#[inline(never)]
fn locate_any_type(v: View<'_, Locate>) -> Result<(), Fault> {
    let locate = match v.dtype {
        DType::I8 => locate::<i8>,
        DType::I16 => locate::<i16>,
        DType::I32 => locate::<i32>,
        DType::I64 => locate::<i64>,
        DType::U8 => locate::<u8>,
        DType::U16 => locate::<u16>,
        DType::U32 => locate::<u32>,
        DType::U64 => locate::<u64>,
        other => return Err(Fault::new(format!("indices cannot be {other}"))),
    };
    locate(v.indices, v.positions, v.axis_len).map_err(|error| {
        let position = v.skip + error.position;
        IndexError { position, ..error }.into()
    })
}

fn locate<T>(indices: &[u8], positions: &mut [u32], axis_len: u32) -> Result<(), IndexError>
where
    T: Element + Pod + AsPrimitive<i64> + Into<i128>,
{
    let indices: &[T] = cast_slice(indices);
    let len = i64::from(axis_len);
    // A huge `u64` looks negative, and must stay so.
    let wrap = if T::DTYPE.kind() == Kind::Signed {
        len
    } else {
        0
    };
    let position_of = |index: T| index.as_() + (index.as_() >> 63 & wrap);
    // This is negative just if the position is outside the axis. Unlike a branch, it vectorises.
    let margin = |position: i64| position | (len - 1).wrapping_sub(position);

    let mut margins = 0;
    for (to, &index) in positions.iter_mut().zip(indices) {
        let position = position_of(index);
        margins |= margin(position);
        *to = position as u32;
    }
    if margins >= 0 {
        return Ok(());
    }

    let is_inside = |&&index: &&T| margin(position_of(index)) >= 0;
    let position = indices.iter().take_while(is_inside).count();
    Err(IndexError {
        index: indices[position].into(),
        position,
        axis_len: axis_len as usize,
    })
}
