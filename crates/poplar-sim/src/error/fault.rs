//! The error that a kernel returns.

use std::error::Error;
use std::fmt;

/// An error from a kernel. Any error type converts into one with `?` or `into`, and
/// [`Error::fault`](crate::Error::fault) gets it back.
pub struct Fault(Box<dyn Error + Send + Sync>);

impl Fault {
    /// A fault that is only a message.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into().into())
    }

    pub(super) fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for Fault {
    #[cold]
    fn from(error: E) -> Self {
        Self(Box::new(error))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
