//! How an error points at one element of a variable.

use std::fmt;

/// Names one element of a variable in an error, such as `` `grid`[1, 17] ``.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElementName {
    /// The path of the variable.
    pub variable: String,
    /// The element's index along each of the variable's axes.
    pub index: Vec<usize>,
}

impl ElementName {
    /// For a row-major position, which the shape must have.
    pub(crate) fn new(variable: &str, shape: &[usize], mut position: usize) -> Self {
        let mut index = vec![0; shape.len()];
        for (entry, &size) in index.iter_mut().zip(shape).rev() {
            *entry = position % size;
            position /= size;
        }
        Self {
            variable: variable.into(),
            index,
        }
    }
}

impl fmt::Display for ElementName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.variable)?;
        if !self.index.is_empty() {
            write!(f, "{:?}", self.index)?;
        }
        Ok(())
    }
}
