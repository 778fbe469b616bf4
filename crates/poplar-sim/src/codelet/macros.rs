//! The `codelet!` macro, which writes the [`Fields`](super::Fields) of a codelet.
//!
//! From one list of fields it makes four structs with the same field names: what the user fills
//! in, what the estimate sees, what the vertex keeps, and what the kernel sees.

/// Declares a codelet's [fields](mod@crate::codelet), as a struct that is filled in to add a
/// vertex.
///
/// A type parameter may have one bound, which must imply `'static`.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// codelet! {
///     /// Picks the largest element of each row.
///     pub struct RowMax<T: Element> {
///         /// None is empty.
///         rows: InputList<T>,
///         /// One for each row.
///         maxima: Output<T>,
///     }
/// }
///
/// impl<T: Element> Codelet for RowMax<T> {
///     const WORKERS: Workers = Workers::Each;
///
///     #[inline(always)]
///     fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
///         for i in cx.share(v.rows.len(), 2) {
///             let larger = |a: T, b: T| if b > a { b } else { a };
///             let row = v.rows.row(i).iter().copied();
///             v.maxima[i] = row.reduce(larger).ok_or_else(|| Fault::new("a row is empty"))?;
///         }
///         Ok(())
///     }
///
///     fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
///         (10 * n.rows.rows + n.rows.elements).div_ceil(target.workers) as u64
///     }
/// }
/// ```
///
/// A field of the wrong type, or a missing one, does not compile:
///
/// ```compile_fail,E0308
/// # use poplar_sim::prelude::*;
/// codelet! { struct Negate { x: InOut<f32> } }
///
/// fn vertex(x: Tensor<i32>) -> Negate {
///     Negate { x }
/// }
/// ```
#[macro_export]
macro_rules! codelet {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$($param:ident $(: $bound:path)?),+ $(,)?>)? {
            $($(#[$field_meta:meta])* $field:ident: $kind:ty),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        $vis struct $name $(<$($param $(: $bound)?),+>)? {
            $($(#[$field_meta])* $vis $field: <$kind as $crate::codelet::Field>::Arg,)+
        }

        #[allow(dead_code, reason = "an estimate need not look at every field")]
        const _: () = {
            $vis struct FieldViews<'a $($(, $param $(: $bound)?)+)?> {
                $($vis $field: <$kind as $crate::codelet::Field>::View<'a>,)+
            }

            $vis struct FieldSizes<'a $($(, $param $(: $bound)?)+)?> {
                $($vis $field: <$kind as $crate::codelet::Field>::Size<'a>,)+
            }

            $vis struct FieldStates $(<$($param $(: $bound)?),+>)? {
                $($field: <$kind as $crate::codelet::Field>::State,)+
            }

            impl $(<$($param $(: $bound)?),+>)? $crate::codelet::Fields
                for $name $(<$($param),+>)?
            {
                const NAME: &'static str = stringify!($name);
                const FIELDS: &'static [&'static str] = &[$(stringify!($field)),+];
                type View<'a> = FieldViews<'a $($(, $param)+)?>;
                type Sizes<'a> = FieldSizes<'a $($(, $param)+)?>;
                type State = FieldStates $(<$($param),+>)?;

                fn sizes(&self) -> Self::Sizes<'_> {
                    FieldSizes {
                        $($field: <$kind as $crate::codelet::Field>::size(&self.$field),)+
                    }
                }

                fn connect(
                    self,
                    connector: &mut $crate::codelet::Connector<'_>,
                ) -> $crate::Result<Self::State> {
                    Ok(FieldStates {$(
                        $field: <$kind as $crate::codelet::Field>::connect(self.$field, connector)?,
                    )+})
                }

                #[inline(always)]
                fn bind<'a>(
                    state: &'a Self::State,
                    mut binder: $crate::codelet::Binder<'a>,
                ) -> Self::View<'a> {
                    FieldViews {$(
                        $field: <$kind as $crate::codelet::Field>::bind(&state.$field, &mut binder),
                    )+}
                }
            }
        };
    };
}
