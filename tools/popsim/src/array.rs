//! An array in host memory, of any device type: what commands read, lend to the engine and print.
//!
//! Invariant: the bytes are in this machine's order, start on a page, and a `bool` is 0 or 1.

use anyhow::{Context, Result, bail};
use memmap2::MmapMut;
use ndarray::{ArrayViewD, ShapeBuilder};
use npyz::Order;
use poplar_sim::{DType, Element, Scalar};

/// Zeroed memory, aligned for any vector load.
pub(crate) fn allocate(bytes: usize) -> Result<MmapMut> {
    let memory =
        MmapMut::map_anon(bytes).with_context(|| format!("no host memory for {bytes} bytes"))?;
    // Fewer page faults and TLB misses, as NumPy arranges for its arrays. It is only advice.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

#[derive(Debug)]
pub(crate) struct Array {
    dtype: DType,
    shape: Vec<usize>,
    order: Order,
    memory: MmapMut,
}

impl Array {
    /// Wraps memory that holds exactly the elements of `shape`.
    pub(crate) fn new(dtype: DType, shape: Vec<usize>, order: Order, memory: MmapMut) -> Self {
        debug_assert_eq!(memory.len(), shape.iter().product::<usize>() * dtype.size());
        Self {
            dtype,
            shape,
            order,
            memory,
        }
    }

    /// Zeros, in C order.
    pub(crate) fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let bytes = shape
            .iter()
            .fold(dtype.size(), |bytes, &length| bytes.saturating_mul(length));
        Ok(Self::new(dtype, shape.to_vec(), Order::C, allocate(bytes)?))
    }

    pub(crate) fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape as NumPy gives it, whatever the order in memory.
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn len(&self) -> usize {
        self.memory.len() / self.dtype.size()
    }

    pub(crate) fn order(&self) -> Order {
        self.order
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.memory
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.memory
    }

    /// The elements by their indices. Panics unless `T` is the array's type.
    pub(crate) fn view<T: Element>(&self) -> ArrayViewD<'_, T> {
        let shape = self.shape.clone().set_f(self.order == Order::Fortran);
        ArrayViewD::from_shape(shape, self.elements()).expect("the memory holds the shape")
    }

    /// The elements in memory order. Panics unless `T` is the array's type.
    pub(crate) fn elements<T: Element>(&self) -> &[T] {
        assert_eq!(T::DTYPE, self.dtype, "an array was read as another type");
        bytemuck::cast_slice(&self.memory)
    }

    /// The element at a position in memory order.
    pub(crate) fn scalar(&self, position: usize) -> Scalar {
        Scalar::from_bytes(self.dtype, &self.memory[position * self.dtype.size()..])
    }

    /// Converts integers of any type, such as `"lengths"`, to the type that an operation takes.
    pub(crate) fn to_integers<T: Element + TryFrom<i128>>(&self, name: &str) -> Result<Self> {
        let mut memory = allocate(self.len() * size_of::<T>())?;
        for (position, slot) in bytemuck::cast_slice_mut::<u8, T>(&mut memory)
            .iter_mut()
            .enumerate()
        {
            let Scalar::Integer(value) = self.scalar(position) else {
                let kind = if self.dtype == DType::Bool {
                    "booleans"
                } else {
                    "floats"
                };
                bail!("{name} must be integers, not {kind}; save them with `.astype('int32')`");
            };
            let Ok(converted) = T::try_from(value) else {
                let fault = if value < 0 && T::try_from(-1).is_err() {
                    "negative"
                } else {
                    "out of range"
                };
                bail!(
                    "{name}{:?} is {value}, which is {fault}: {name} are {}",
                    self.index(position),
                    T::DTYPE
                );
            };
            *slot = converted;
        }
        Ok(Self::new(T::DTYPE, self.shape.clone(), self.order, memory))
    }

    /// The indices of a position in memory order.
    fn index(&self, mut position: usize) -> Vec<usize> {
        let rank = self.shape.len();
        let mut index = vec![0; rank];
        for step in 0..rank {
            let axis = if self.order == Order::Fortran {
                step
            } else {
                rank - 1 - step
            };
            index[axis] = position % self.shape[axis];
            position /= self.shape[axis];
        }
        index
    }
}

#[cfg(test)]
impl Array {
    pub(crate) fn of<T: bytemuck::Pod>(dtype: DType, shape: &[usize], elements: &[T]) -> Self {
        let mut array = Self::zeros(dtype, shape).unwrap();
        array
            .bytes_mut()
            .copy_from_slice(bytemuck::cast_slice(elements));
        array
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_convert_or_name_the_one_that_cannot() {
        let mut array = Array::of(DType::I64, &[2, 2], &[7i64, -1, 1 << 31, 0]);
        let message = |result: Result<Array>| result.unwrap_err().to_string();
        assert!(
            message(array.to_integers::<u32>("lengths"))
                .starts_with("lengths[0, 1] is -1, which is neg")
        );
        array.order = Order::Fortran;
        assert!(
            message(array.to_integers::<i32>("classes")).starts_with("classes[0, 1] is 2147483648")
        );

        let small = Array::of(DType::U64, &[2], &[3u64, 9]);
        assert_eq!(
            small
                .to_integers::<i32>("classes")
                .unwrap()
                .elements::<i32>(),
            [3, 9]
        );
        assert!(
            message(Array::of(DType::F32, &[1], &[3f32]).to_integers::<u32>("n"))
                .contains("integers")
        );
    }
}
