//! The kinds of field. They are markers: each says what a field is connected to and seen as.
//!
//! A field has one form for each stage of a vertex's life, and [`Field`] converts among them:
//!
//! ```text
//!            size               connect                 bind
//!   Size  ◀────────  Arg  ─────────────────▶  State  ─────────▶  View
//!   estimating       adding the vertex        compiled           running
//! ```

use std::marker::PhantomData;
use std::sync::Arc;

use super::call::Access;
use super::connect::{Connector, WORD_BYTES};
use super::raw::{Binder, Rows, RowsMut};
use crate::dtype::{Element, Type};
use crate::error::Result;
use crate::tensor::{Tensor, TensorList};

/// A kind of field of a codelet.
pub trait Field {
    /// What the field is connected to when a vertex is added.
    type Arg;
    /// What the kernel sees.
    type View<'a>;
    /// What the cycle estimate sees.
    type Size<'a>;
    /// What the vertex keeps.
    #[doc(hidden)]
    type State: Send + Sync + 'static;

    #[doc(hidden)]
    fn size(arg: &Self::Arg) -> Self::Size<'_>;
    #[doc(hidden)]
    fn connect(arg: Self::Arg, connector: &mut Connector<'_>) -> Result<Self::State>;
    #[doc(hidden)]
    fn bind<'a>(state: &'a Self::State, binder: &mut Binder<'a>) -> Self::View<'a>;
}

/// The size of a list field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListSize {
    /// Its vectors.
    pub rows: usize,
    /// The elements of all of them.
    pub elements: usize,
}

/// Declares a kind of field that refers to memory. The graph records where, so it keeps no state.
macro_rules! memory_field {
    (
        $(#[$doc:meta])*
        $name:ident<$t:ident: $bound:ident>: $arg:ty => $view:ty, $size:ty,
        size |$sized:pat_param| $measure:expr,
        $connect:ident($($access:ident)?),
        |$binder:ident| $bind:expr
    ) => {
        $(#[$doc])*
        pub struct $name<$t>(PhantomData<$t>);

        impl<$t: $bound> Field for $name<$t> {
            type Arg = $arg;
            type View<'a> = $view;
            type Size<'a> = $size;
            type State = ();

            fn size($sized: &$arg) -> $size {
                $measure
            }

            fn connect(arg: $arg, connector: &mut Connector<'_>) -> Result<()> {
                connector.$connect::<$t>(&arg $(, Access::$access)?)
            }

            #[inline(always)]
            fn bind<'a>(_: &'a (), $binder: &mut Binder<'a>) -> $view {
                $bind
            }
        }
    };
}

memory_field! {
    /// A vector that the kernel reads. With [`Dyn`](crate::Dyn), it sees the bytes.
    Input<T: Type>: Tensor<T> => &'a [T::Unit], usize,
    size |tensor| tensor.len(),
    vector(Read),
    |binder| binder.vector::<T>()
}

memory_field! {
    /// A vector that the kernel fills. Its contents on entry are undefined.
    Output<T: Type>: Tensor<T> => &'a mut [T::Unit], usize,
    size |tensor| tensor.len(),
    vector(Write),
    |binder| binder.vector_mut::<T>()
}

memory_field! {
    /// A vector that the kernel reads and may change.
    InOut<T: Type>: Tensor<T> => &'a mut [T::Unit], usize,
    size |tensor| tensor.len(),
    vector(Update),
    |binder| binder.vector_mut::<T>()
}

memory_field! {
    /// One element that the kernel reads.
    InputScalar<T: Element>: Tensor<T> => T, (),
    size |_| (),
    scalar(Read),
    |binder| binder.vector::<T>()[0]
}

memory_field! {
    /// One element that the kernel writes.
    OutputScalar<T: Element>: Tensor<T> => &'a mut T, (),
    size |_| (),
    scalar(Write),
    |binder| &mut binder.vector_mut::<T>()[0]
}

memory_field! {
    /// One element that the kernel reads and may change.
    InOutScalar<T: Element>: Tensor<T> => &'a mut T, (),
    size |_| (),
    scalar(Update),
    |binder| &mut binder.vector_mut::<T>()[0]
}

memory_field! {
    /// Vectors that the kernel reads. With [`Dyn`](crate::Dyn), their types may differ.
    InputList<T: Type>: TensorList<T> => Rows<'a, T::Unit>, ListSize,
    size |list| ListSize::of(list),
    list(Read),
    |binder| binder.list::<T>()
}

memory_field! {
    /// Vectors that the kernel fills. Their contents on entry are undefined.
    OutputList<T: Type>: TensorList<T> => RowsMut<'a, T::Unit>, ListSize,
    size |list| ListSize::of(list),
    list(Write),
    |binder| binder.list_mut::<T>()
}

memory_field! {
    /// Vectors that the kernel reads and may change.
    InOutList<T: Type>: TensorList<T> => RowsMut<'a, T::Unit>, ListSize,
    size |list| ListSize::of(list),
    list(Update),
    |binder| binder.list_mut::<T>()
}

memory_field! {
    /// Workspace of so many elements, which counts towards the tile's memory while the vertex runs.
    /// Its contents on entry are undefined.
    Scratch<T: Element>: usize => &'a mut [T], usize,
    size |len| *len,
    scratch(),
    |binder| binder.vector_mut::<T>()
}

impl ListSize {
    fn of<T: Type>(list: &TensorList<T>) -> Self {
        Self {
            rows: list.len(),
            elements: list.elements(),
        }
    }
}

/// A value that is fixed when the vertex is added.
pub struct Param<P>(PhantomData<P>);

impl<P: Copy + Send + Sync + 'static> Field for Param<P> {
    type Arg = P;
    type View<'a> = P;
    type Size<'a> = P;
    type State = P;

    fn size(value: &P) -> P {
        *value
    }

    fn connect(value: P, connector: &mut Connector<'_>) -> Result<P> {
        connector.parameter(size_of::<P>());
        Ok(value)
    }

    #[inline(always)]
    fn bind<'a>(value: &'a P, _: &mut Binder<'a>) -> P {
        *value
    }
}

/// A list of values that is fixed when the vertex is added, and that many vertices can share.
pub struct Table<P>(PhantomData<P>);

impl<P: Send + Sync + 'static> Field for Table<P> {
    type Arg = Arc<[P]>;
    type View<'a> = &'a [P];
    type Size<'a> = &'a [P];
    type State = Arc<[P]>;

    fn size(table: &Arc<[P]>) -> &[P] {
        table
    }

    fn connect(table: Arc<[P]>, connector: &mut Connector<'_>) -> Result<Arc<[P]>> {
        connector.parameter(size_of_val(&*table));
        Ok(table)
    }

    #[inline(always)]
    fn bind<'a>(table: &'a Arc<[P]>, _: &mut Binder<'a>) -> &'a [P] {
        table
    }
}

/// What a real codelet would have been compiled from, such as an expression that the kernel
/// interprets. A tile's code is in its reserve, so the vertex's state has only a pointer to it.
/// Data belongs in a [`Table`] or a tensor, where the tile is charged for it.
pub struct Code<P>(PhantomData<P>);

impl<P: Send + Sync + 'static> Field for Code<P> {
    type Arg = Arc<P>;
    type View<'a> = &'a P;
    type Size<'a> = &'a P;
    type State = Arc<P>;

    fn size(code: &Arc<P>) -> &P {
        code
    }

    fn connect(code: Arc<P>, connector: &mut Connector<'_>) -> Result<Arc<P>> {
        connector.parameter(WORD_BYTES as usize);
        Ok(code)
    }

    #[inline(always)]
    fn bind<'a>(code: &'a Arc<P>, _: &mut Binder<'a>) -> &'a P {
        code
    }
}
