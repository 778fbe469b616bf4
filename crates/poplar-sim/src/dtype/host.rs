//! The element types of the host's arrays, which are those of tensors and Rust's own `bool`.

use super::sealed::Sealed;
use super::{Bool, Element};

/// A type that an `ndarray` array can hold on its way to or from a [`Runner`](crate::Runner): any
/// [`Element`], or `bool`.
pub trait HostElement: Sealed + Copy + Send + Sync + 'static {
    /// The element type with the same bytes.
    type Stored: Element;

    #[doc(hidden)]
    fn from_stored(elements: Vec<Self::Stored>) -> Vec<Self>;
}

impl<T: Element> HostElement for T {
    type Stored = T;

    fn from_stored(elements: Vec<T>) -> Vec<T> {
        elements
    }
}

impl Sealed for bool {}

impl HostElement for bool {
    type Stored = Bool;

    fn from_stored(elements: Vec<Bool>) -> Vec<bool> {
        elements.into_iter().map(Bool::get).collect()
    }
}
