//! Turns the slots of a call into the slices that its kernel sees. With `engine::raw`, this is the
//! only `unsafe` in the crate.
//!
//! It all rests on one promise, which the engine makes to [`Calls::new`]: the tables have been
//! verified for the memory that they are given. From there on, this module's part is to hand each
//! field out once, and only as the kind and type that it was connected as.

#![expect(unsafe_code)]

mod bases;
mod bind;
mod calls;
mod rows;

pub(crate) use self::bases::{Base, Bases};
pub use self::bind::Binder;
pub(crate) use self::calls::{Calls, FieldTable};
pub use self::rows::{Rows, RowsIter, RowsIterMut, RowsMut};
