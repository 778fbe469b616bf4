//! Turns a stored tensor into a [`Constant`].
//!
//! Its elements are raw little-endian bytes, in the model's file or in another, or else a list of
//! numbers in a field that depends on the type. Only a list is copied.

use poplar_sim::DType;
use poplar_sim::limits::{MAX_ELEMENTS, MAX_RANK};
use prost::bytes::Bytes;

use super::damaged;
use super::external::ExternalFiles;
use crate::constant::Constant;
use crate::error::ModelError;
use crate::proto::TensorProto;
use crate::types::element_type;

pub(super) fn read(
    name: &str,
    tensor: TensorProto,
    files: &mut ExternalFiles<'_>,
) -> Result<Constant, ModelError> {
    let dtype = element_type(tensor.data_type.into()).map_err(damaged)?;
    let dims = &tensor.dims;
    let shape = shape_of(dims).ok_or_else(|| {
        let shown = &dims[..dims.len().min(MAX_RANK + 1)];
        damaged(format!("`{name}` has the impossible shape {shown:?}"))
    })?;
    let wanted = shape.iter().product::<usize>() * dtype.size();

    let mut bytes = if tensor.is_external {
        files.read(name, &tensor.external_data, wanted)?
    } else {
        let raw = tensor.raw_data.clone().filter(|raw| !raw.is_empty());
        raw.unwrap_or_else(|| listed(&tensor, dtype))
    };
    if bytes.len() != wanted {
        return Err(damaged(format!(
            "`{name}` has {} bytes, but {dtype} of shape {shape:?} takes {wanted}",
            bytes.len()
        )));
    }

    if cfg!(target_endian = "big") {
        let elements = bytes.chunks(dtype.size());
        bytes = elements
            .flat_map(|element| element.iter().rev().copied())
            .collect();
    }
    Ok(Constant {
        dtype,
        shape,
        bytes,
    })
}

fn shape_of(dims: &[i64]) -> Option<Vec<usize>> {
    let sizes = dims.iter().map(|&size| usize::try_from(size).ok());
    let shape: Vec<usize> = sizes.collect::<Option<_>>()?;

    let mut sizes = shape.iter();
    let extent = sizes.try_fold(1usize, |extent, &size| extent.checked_mul(size.max(1)))?;
    (shape.len() <= MAX_RANK && extent <= MAX_ELEMENTS).then_some(shape)
}

/// The little-endian bytes of a list of numbers. A narrow type is in the low bits of a wider one,
/// and so is the pattern of a `float16`.
fn listed(tensor: &TensorProto, dtype: DType) -> Bytes {
    fn low_bytes<T: Copy>(list: &[T], bits: fn(T) -> u64, dtype: DType) -> Bytes {
        let mut bytes = Vec::with_capacity(list.len() * dtype.size());
        for &element in list {
            bytes.extend_from_slice(&bits(element).to_le_bytes()[..dtype.size()]);
        }
        bytes.into()
    }

    match dtype {
        DType::F32 => low_bytes(&tensor.float_data, |x| x.to_bits().into(), dtype),
        DType::F64 => low_bytes(&tensor.double_data, f64::to_bits, dtype),
        DType::I64 => low_bytes(&tensor.int64_data, |x| x as u64, dtype),
        DType::U32 | DType::U64 => low_bytes(&tensor.uint64_data, |x| x, dtype),
        _ => low_bytes(&tensor.int32_data, |x| x as u64, dtype),
    }
}
