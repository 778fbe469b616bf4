//! Codelets: the kernels that vertices run, and the typed fields through which they see memory.
//!
//! [`codelet!`](crate::codelet!) declares the fields, and [`Codelet`] gives the kernel and its
//! cost.
//!
//! | field | connected to | the kernel sees | the estimate sees |
//! | --- | --- | --- | --- |
//! | [`Input`], [`Output`], [`InOut`] | a tensor, flattened | a slice | its length |
//! | [`InputScalar`], [`OutputScalar`], [`InOutScalar`] | one element | `T`, `&mut T` | nothing |
//! | [`InputList`], [`OutputList`], [`InOutList`] | a [`TensorList`](crate::TensorList) | [`Rows`], [`RowsMut`] | a [`ListSize`] |
//! | [`Scratch`] | a length | a mutable slice | its length |
//! | [`Param`] | a value | the value | the value |
//! | [`Table`] | an `Arc<[P]>` | a slice | the slice |
//! | [`Code`] | an `Arc<P>` | a reference | the reference |
//!
//! Invariant: nothing here trusts a codelet. Each field is checked as it is handed out, so even a
//! hand-written [`Fields`] that lies can only fail its run.

pub(crate) mod call;
pub(crate) mod connect;
pub(crate) mod context;
pub(crate) mod edge;
pub(crate) mod erased;
mod fields;
mod macros;
pub(crate) mod raw;

use fearless_simd::Simd;

#[doc(hidden)]
pub use self::connect::Connector;
pub use self::context::Context;
pub use self::fields::*;
#[doc(hidden)]
pub use self::raw::Binder;
pub use self::raw::{Rows, RowsIter, RowsIterMut, RowsMut};
pub use crate::error::Fault;
use crate::error::Result;
use crate::target::Target;

/// What a codelet's kernel sees: a struct with the same field names, holding slices and values.
pub type View<'a, C> = <C as Fields>::View<'a>;

/// What a codelet's estimate sees: a struct with the same field names, holding lengths and values.
pub type Sizes<'a, C> = <C as Fields>::Sizes<'a>;

/// A kernel and its cycle estimate. The [crate's example](crate) shows one.
pub trait Codelet: Fields {
    /// How a vertex uses the workers of its tile.
    const WORKERS: Workers = Workers::One;

    /// Does the vertex's work. It must write every element of its outputs, and must not depend on
    /// what they or its scratch hold on entry; [strict mode](crate::Options::strict) checks both.
    ///
    /// Mark it, and what it calls in hot loops, `#[inline(always)]`, so that it is compiled for the
    /// SIMD level `S` that is chosen at run time.
    ///
    /// # Errors
    /// A [`Fault`] stops the run, and reaches the caller with the vertex's name.
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault>;

    /// The *worker* cycles of the vertex's slowest worker; the model turns them into tile cycles.
    /// Where the work depends on the data, give a typical figure here, and
    /// [report](Context::report_cycles) the real one.
    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64;

    /// Checks that the fields' sizes and the parameters suit one another, as a vertex is
    /// [added](crate::Graph::add_vertex). The estimate and the kernel see only vertices that pass.
    ///
    /// # Errors
    /// With the reason for refusing the vertex. The caller gets it after the names of the codelet
    /// and the compute set.
    fn check(_: Sizes<'_, Self>, _: &Target) -> Result<(), String> {
        Ok(())
    }
}

/// How a vertex uses the workers of its tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workers {
    /// It takes one worker, and shares the tile with other such vertices.
    One,
    /// It takes them all. `compute` is called once for each, with the same fields, and picks its
    /// share with [`Context::share`]. There is no barrier between them, so none may read or write
    /// an element that another writes, in scratch either. [Strict mode](crate::Options::strict)
    /// checks that.
    Each,
    /// It takes them all. `compute` is called once and does the whole job; the estimate says how
    /// the workers would share it.
    Supervisor,
}

/// The fields of a codelet. [`codelet!`](crate::codelet!) implements this.
pub trait Fields: Sized + 'static {
    /// The codelet's name.
    const NAME: &'static str;
    /// The names of its fields, in order.
    const FIELDS: &'static [&'static str];
    /// See [`View`].
    type View<'a>;
    /// See [`Sizes`].
    type Sizes<'a>;
    /// What the vertex keeps of its parameters.
    #[doc(hidden)]
    type State: Send + Sync + 'static;

    #[doc(hidden)]
    fn sizes(&self) -> Self::Sizes<'_>;
    #[doc(hidden)]
    fn connect(self, connector: &mut Connector<'_>) -> Result<Self::State>;
    #[doc(hidden)]
    fn bind<'a>(state: &'a Self::State, binder: Binder<'a>) -> Self::View<'a>;
}
