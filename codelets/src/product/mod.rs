//! Matrix products, and convolutions as products.
//!
//! A vertex multiplies a block of `rows × depth` by one of `depth × columns`. In a convolution,
//! each row is the *patch* of pixels under a window, which is read from the image as it is needed.
//! The same kernel serves a tile of an IPU and a core of the host.
//!
//! ```text
//!                          panels of 16 columns
//!                          ┌──┬──┬──┬──┐
//!                   depth  │  │##│  │  │    a batch of panels stays in the second-level cache
//!                          │  │##│  │  │
//!              depth       └──┴──┴──┴──┘
//!            ┌────────┐    ┌───────────┐
//!  a strip   │########│    │   ##      │    a strip stays in the first-level cache, and its
//!  of 6 rows ├────────┤    │           │    sums with one panel stay in registers
//!            └────────┘    └───────────┘
//! ```
//!
//! Strips are read where they lie. So are panels, if the right operand is
//! [laid out in them](RightLayout::Panels), as constant weights should be; otherwise each batch is
//! first packed. Bias, a residual and a clamp are applied while a strip's sums are still in cache.
//!
//! Invariant: the order in which a sum's terms are added follows from the block's depth and its
//! [`Batch`] alone. Multiply-adds are fused where the processor can, so unlike other kernels these
//! may round differently on one that cannot.

mod cost;
mod finish;
mod left;
mod micro;
mod multiply;
mod prefetch;
mod right;
mod shape;
mod sum;
mod vectors;

pub use self::finish::Bounds;
pub(crate) use self::finish::Finish;
pub use self::multiply::Multiply;
pub use self::shape::{Batch, BlockShape, RightLayout, panel_columns};
pub use self::sum::{SumPartials, SumShape};
