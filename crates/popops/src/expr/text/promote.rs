//! NumPy 2's rules for the type in which operands of different types meet.
//!
//! Two types meet in the smallest one that holds the values of both, or in `float64` if none does.
//! A literal is *weak*: it takes its neighbour's type, unless it is of a higher family.
//!
//! ```text
//! uint8  + int8    = int16        uint8   + 1   = uint8
//! int16  + float16 = float32      uint8   + 1.0 = float64
//! uint64 + int64   = float64      float32 + 1.0 = float32
//! ```

use poplar_sim::{DType, Kind};

/// The type in which typed operands meet, or `bool` if there are none.
pub(super) fn common_type(types: impl Iterator<Item = DType> + Clone) -> DType {
    // Floats go first, because the order matters: `float16` holds both `int8` and `uint8`, but it
    // does not hold the `int16` in which those two meet.
    let floats = types.clone().filter(|dtype| dtype.is_float());
    floats.chain(types).fold(DType::Bool, promote)
}

fn promote(a: DType, b: DType) -> DType {
    let wider = |a: DType, b: DType| if a.size() > b.size() { a } else { b };
    match (a.kind(), b.kind()) {
        (Kind::Bool, _) => b,
        (_, Kind::Bool) => a,
        (Kind::Float, _) | (_, Kind::Float) => wider(float_for(a), float_for(b)),
        (Kind::Signed, Kind::Unsigned) => wider(a, signed_for(b)),
        (Kind::Unsigned, Kind::Signed) => wider(b, signed_for(a)),
        _ => wider(a, b),
    }
}

/// The smallest float type that holds the values of `dtype`, or else `float64`.
pub(super) fn float_for(dtype: DType) -> DType {
    if dtype.is_float() {
        return dtype;
    }
    DType::of(Kind::Float, 2 * dtype.size()).unwrap_or(DType::F64)
}

/// The smallest signed type that holds the values of an unsigned one, or else `float64`.
fn signed_for(unsigned: DType) -> DType {
    DType::of(Kind::Signed, 2 * unsigned.size()).unwrap_or(DType::F64)
}

/// The type in which `dtype` meets a whole literal.
pub(super) fn beside_integer(dtype: DType) -> DType {
    match dtype {
        DType::Bool => DType::I64,
        _ => dtype,
    }
}

/// The type in which `dtype` meets a float literal.
pub(super) fn beside_float(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { DType::F64 }
}
