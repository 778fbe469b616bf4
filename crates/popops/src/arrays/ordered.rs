//! Results that stay column-major if they were computed so, which saves a transposition.

use poplar_sim::{AnyArray, AnyView, Builder, Outputs, Result, Tensor};

use crate::share::{are_column_major, mirrored};

/// The name of the output that stands for `out` if that is column-major.
const TRANSPOSED: &str = "out, transposed";

/// A result of [`eval_in_input_order`](crate::ArrayOps::eval_in_input_order) or of
/// [`reduce_in_input_order`](crate::ArrayOps::reduce_in_input_order).
#[derive(Debug)]
pub struct OrderedArray {
    /// The result, or its transpose if it is column-major.
    pub stored: AnyArray,
    /// Whether the result's first axis runs fastest in memory, as in Fortran.
    pub is_column_major: bool,
}

impl OrderedArray {
    /// The result, with its own axes.
    pub fn view(&self) -> AnyView<'_> {
        if self.is_column_major {
            self.stored.view().reversed_axes()
        } else {
            self.stored.view()
        }
    }

    pub(super) fn take_from(mut outputs: Outputs<'_>) -> Result<Self> {
        let is_column_major = outputs.get(TRANSPOSED).is_ok();
        Ok(Self {
            stored: outputs.take(if is_column_major { TRANSPOSED } else { "out" })?,
            is_column_major,
        })
    }
}

/// Makes `out` the output, in the form that [`OrderedArray::take_from`] expects. It is an ordinary
/// output of that name unless it `may_be_column_major`.
pub(super) fn output(
    builder: &mut Builder<'_>,
    out: &Tensor,
    may_be_column_major: bool,
) -> Result<()> {
    if may_be_column_major && are_column_major(&[out]) {
        builder.output(TRANSPOSED, &mirrored(out)?)
    } else {
        builder.output("out", out)
    }
}
