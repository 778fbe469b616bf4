//! An array as a file holds it: the library's array, and the order of its axes in memory.
//!
//! Invariant: the bytes are in this machine's order, and a `bool` is 0 or 1.

use anyhow::{Result, bail};
use npyz::Order;
use poplar_sim::{AnyArray, AnyView, DType, Element, Scalar};

#[derive(Debug)]
pub(crate) struct Array {
    shape: Vec<usize>,
    order: Order,
    /// In Fortran order, it is the transpose.
    stored: AnyArray,
}

impl From<AnyArray> for Array {
    fn from(stored: AnyArray) -> Self {
        Self {
            shape: stored.shape().to_vec(),
            order: Order::C,
            stored,
        }
    }
}

impl Array {
    /// Zeros, for a file's bytes to be read into.
    pub(crate) fn zeros(dtype: DType, shape: &[usize], order: Order) -> Result<Self> {
        let mut stored_shape = shape.to_vec();
        if order == Order::Fortran {
            stored_shape.reverse();
        }
        Ok(Self {
            shape: shape.to_vec(),
            order,
            stored: AnyArray::zeros(dtype, &stored_shape)?,
        })
    }

    pub(crate) fn dtype(&self) -> DType {
        self.stored.dtype()
    }

    /// The shape as NumPy gives it, whatever the order in memory.
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn order(&self) -> Order {
        self.order
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.stored.bytes()
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        self.stored.bytes_mut()
    }

    /// What a runner takes.
    pub(crate) fn any_view(&self) -> AnyView<'_> {
        match self.order {
            Order::C => self.stored.view(),
            Order::Fortran => self.stored.view().reversed_axes(),
        }
    }

    /// The elements in memory order. Panics unless `T` is the array's type.
    pub(crate) fn elements<T: Element>(&self) -> &[T] {
        assert_eq!(T::DTYPE, self.dtype(), "an array was read as another type");
        bytemuck::cast_slice(self.bytes())
    }

    /// The element at a position in memory order.
    pub(crate) fn scalar(&self, position: usize) -> Scalar {
        Scalar::from_bytes(
            self.dtype(),
            &self.bytes()[position * self.dtype().size()..],
        )
    }

    /// Converts integers of any type, such as `"lengths"`, to the type that an operation takes.
    pub(crate) fn to_integers<T: Element + TryFrom<i128>>(&self, name: &str) -> Result<Self> {
        let mut converted_array = Self::zeros(T::DTYPE, &self.shape, self.order)?;
        for (position, slot) in bytemuck::cast_slice_mut::<u8, T>(converted_array.bytes_mut())
            .iter_mut()
            .enumerate()
        {
            let Scalar::Integer(value) = self.scalar(position) else {
                let kind = if self.dtype() == DType::Bool {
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
        Ok(converted_array)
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
        let mut array = Self::zeros(dtype, shape, Order::C).unwrap();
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
