//! Windows that slide over images, as in convolution and pooling.
//!
//! An image has its channels last, so that each *pixel* is one run of memory. Along each of its
//! two axes, a window has some *taps*, and each output reads the pixels under them:
//!
//! ```text
//! inputs        . 0 1 2 3 4 .      padded by one at either end
//! output 0      t t t              three taps,
//! output 1          t t t          at a stride of two
//! output 2              t t t
//! ```
//!
//! [`Reach`] is that picture for one axis. [`Sweep`] treats each channel on its own. Windows that
//! mix channels are [products](crate::product).

mod reach;
mod sweep;

pub(crate) use self::reach::Pixel;
pub use self::reach::{Reach, Windows};
pub use self::sweep::{Blend, Sweep, SweepShape};
