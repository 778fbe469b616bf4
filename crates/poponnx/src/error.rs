//! Why a model cannot be opened. What goes wrong later, with its inputs or while it is built or
//! run, is a [`poplar_sim::Error`].

use std::fmt::{self, Debug, Display, Formatter};
use std::io;
use std::path::PathBuf;

use poplar_sim::profile::display::{Count, Name};

/// What errors in building a model's graph begin with.
pub(crate) const OPERATION: &str = "model";

/// A file that is no model, or not one that can be run here.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The model's own file cannot be read.
    #[error(transparent)]
    Io(io::Error),
    /// A file of external weights cannot be read.
    #[error("its weights in {} cannot be read: {error}", Name(&path.to_string_lossy()))]
    Weights {
        /// Where the model says that they are.
        path: PathBuf,
        /// Why they cannot be read.
        error: io::Error,
    },
    /// It breaks the format's rules, or one of the [limits](crate::limits).
    #[error("{0}")]
    Invalid(String),
    /// It needs what is not supported. The list is complete.
    #[error("it needs what is not supported:{}", lines(.0))]
    Unsupported(Vec<Unsupported>),
}

/// One thing that a model needs and that is not supported, with every place that needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unsupported {
    /// An operator, an attribute, a type or an opset, in words: `the operator LSTM`.
    pub feature: String,
    /// The names of the nodes, inputs or weights that need it.
    pub places: Vec<String>,
}

impl Display for Unsupported {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        /// A quantised model has the same node in each of hundreds of layers.
        const MOST_PLACES_SHOWN: usize = 20;

        write!(f, "{}", Name(&self.feature))?;
        for (position, place) in self.places.iter().take(MOST_PLACES_SHOWN).enumerate() {
            let joint = if position == 0 { ", in" } else { "," };
            write!(f, "{joint} `{}`", Name(place))?;
        }
        match self.places.len().saturating_sub(MOST_PLACES_SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {} more", Count(more as u64)),
        }
    }
}

/// `unwrap`, and `?` in `main`, print this text.
impl Debug for ModelError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

fn lines(features: &[Unsupported]) -> String {
    let line = |feature| format!("\n  {feature}");
    features.iter().map(line).collect()
}

/// Returns an error about the model or its inputs from the enclosing function, unless a condition
/// holds.
macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        poplar_sim::require!($condition, $crate::error::OPERATION, $($reason)+)
    };
}

pub(crate) use ensure;

/// An error about the model or its inputs.
pub(crate) fn refusal(reason: impl Into<String>) -> poplar_sim::Error {
    poplar_sim::Error::argument(OPERATION, reason)
}

/// Says in which of the model's nodes an error arose.
pub(crate) fn in_node(name: &str, error: poplar_sim::Error) -> poplar_sim::Error {
    let reason = match error {
        poplar_sim::Error::Argument {
            operation: OPERATION,
            reason,
        } => reason,
        // It may be one that the caller can act on, such as a want of memory.
        poplar_sim::Error::Compile(_) => return error,
        other => other.to_string(),
    };
    refusal(format!("node `{}`: {reason}", Name(name)))
}
