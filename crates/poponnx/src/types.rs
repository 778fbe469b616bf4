//! ONNX's numbers for element types.

use poplar_sim::DType;

/// The element type with this number or, if it is none of NumPy's real types, its name.
pub(crate) fn element_type(number: i64) -> Result<DType, String> {
    let name = match number {
        1 => return Ok(DType::F32),
        2 => return Ok(DType::U8),
        3 => return Ok(DType::I8),
        4 => return Ok(DType::U16),
        5 => return Ok(DType::I16),
        6 => return Ok(DType::I32),
        7 => return Ok(DType::I64),
        9 => return Ok(DType::Bool),
        10 => return Ok(DType::F16),
        11 => return Ok(DType::F64),
        12 => return Ok(DType::U32),
        13 => return Ok(DType::U64),
        8 => "string",
        14 => "complex64",
        15 => "complex128",
        16 => "bfloat16",
        17..=20 | 24 => "float8",
        21 => "uint4",
        22 => "int4",
        23 => "float4",
        25 => "uint2",
        26 => "int2",
        27 | 28 => "float6",
        _ => return Err(format!("the type numbered {number}")),
    };
    Err(format!("the type {name}"))
}
