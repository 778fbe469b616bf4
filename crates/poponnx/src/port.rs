//! What a model says of its inputs and outputs.

use std::fmt::{self, Display, Formatter};

use poplar_sim::profile::display::Name;
use poplar_sim::{DType, Result};

use crate::error::ensure;

/// An input or an output of a model, as its file declares it. It prints as
/// `` `image` (float32 [batch, 3, 224, 224]) ``.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// The type of its elements. Only an output may leave it open.
    pub dtype: Option<DType>,
    /// Its axes, unless even their number is left open.
    pub shape: Option<Vec<Dim>>,
}

/// One axis of a [`Port`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    /// It has this size.
    Fixed(usize),
    /// It may have any size. The model's name for it may be empty.
    Open(String),
}

impl Port {
    /// Checks that an array can be this input.
    pub(crate) fn check(&self, dtype: DType, shape: &[usize]) -> Result<()> {
        ensure!(
            self.dtype.is_none_or(|wanted| wanted == dtype),
            "the input {self} was given as {dtype}; convert it to the model's type"
        );

        let Some(dims) = &self.shape else {
            return Ok(());
        };
        let allows = |(dim, &size)| matches!(dim, &Dim::Open(_)) || *dim == Dim::Fixed(size);
        ensure!(
            dims.len() == shape.len() && dims.iter().zip(shape).all(allows),
            "the input {self} was given with shape {shape:?}"
        );
        Ok(())
    }
}

impl Display for Port {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let dtype = self.dtype.map_or("any type", DType::name);
        write!(f, "`{}` ({dtype}", Name(&self.name))?;
        if let Some(dims) = &self.shape {
            let dims: Vec<_> = dims.iter().map(Dim::to_string).collect();
            write!(f, " [{}]", dims.join(", "))?;
        }
        write!(f, ")")
    }
}

impl Display for Dim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Open(name) if name.is_empty() => write!(f, "?"),
            Self::Open(name) => write!(f, "{}", Name(name)),
        }
    }
}
