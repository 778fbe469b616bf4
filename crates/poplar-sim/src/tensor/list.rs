//! Lists of vectors, for list fields.
//!
//! A list remembers that many of its vectors are the rows of one tensor, so that the compiler can
//! keep them as one strided edge.

use super::Tensor;
use crate::dtype::{Dyn, Type};

/// The vectors that a list field is connected to. The rows of a tensor cost as little as one
/// vector.
///
/// ```
/// use poplar_sim::{Graph, Target, TensorList};
///
/// let mut graph = Graph::new(Target::mk2());
/// let matrix = graph.variable::<f32>("matrix", [1000, 8])?;
/// let mut list = TensorList::rows(&matrix.slice_axis(1, 0..4)?);
/// list.push(&matrix.index(0)?);
/// assert_eq!((list.len(), list.elements()), (1001, 4008));
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TensorList<T: Type = Dyn> {
    /// Tensors, each with the number of equal vectors that it is cut into.
    pub(crate) groups: Vec<(Tensor<T>, usize)>,
}

impl<T: Type> TensorList<T> {
    /// A list of no vectors.
    pub fn new() -> Self {
        Self { groups: Vec::new() }
    }

    /// The vectors along a tensor's last axis, in row-major order. A scalar is one vector.
    pub fn rows(tensor: &Tensor<T>) -> Self {
        let mut list = Self::new();
        list.push_rows(tensor);
        list
    }

    /// Appends all of a tensor as one vector.
    pub fn push(&mut self, tensor: &Tensor<T>) {
        self.groups.push((tensor.clone(), 1));
    }

    /// Appends the vectors along a tensor's last axis.
    pub fn push_rows(&mut self, tensor: &Tensor<T>) {
        let rows = tensor.shape().iter().rev().skip(1).product();
        self.groups.push((tensor.clone(), rows));
    }

    /// The number of vectors.
    pub fn len(&self) -> usize {
        self.groups.iter().map(|(_, rows)| rows).sum()
    }

    /// Whether there are no vectors.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements of all the vectors together.
    pub fn elements(&self) -> usize {
        self.groups.iter().map(|(tensor, _)| tensor.len()).sum()
    }
}

impl<T: Type> Default for TensorList<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Each tensor is one vector.
impl<T: Type> FromIterator<Tensor<T>> for TensorList<T> {
    fn from_iter<I: IntoIterator<Item = Tensor<T>>>(tensors: I) -> Self {
        Self {
            groups: tensors.into_iter().map(|tensor| (tensor, 1)).collect(),
        }
    }
}
