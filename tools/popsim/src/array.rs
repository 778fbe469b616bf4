//! An array as a file holds it: the library's array, and the order of its axes in memory.
//!
//! Invariant: the bytes are in this machine's order, and a `bool` is 0 or 1.

use anyhow::Result;
use npyz::Order;
use poplar_sim::{AnyArray, AnyView, DType, Scalar};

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

    /// Reverses the axes. No element moves, so C order becomes Fortran order.
    pub(crate) fn transpose(&mut self) {
        self.shape.reverse();
        self.order = match self.order {
            Order::C => Order::Fortran,
            Order::Fortran => Order::C,
        };
    }

    /// The element at a position in C order.
    pub(crate) fn scalar(&self, position: usize) -> Scalar {
        let mut in_memory = position;
        if self.order == Order::Fortran {
            let mut rest = position;
            in_memory = 0;
            for &size in self.shape.iter().rev() {
                in_memory = in_memory * size + rest % size;
                rest /= size;
            }
        }
        Scalar::from_bytes(
            self.dtype(),
            &self.bytes()[in_memory * self.dtype().size()..],
        )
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
