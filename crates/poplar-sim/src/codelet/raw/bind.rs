//! Hands a kernel its fields, as slices.
//!
//! A codelet asks for each field in turn, naming its kind and type. The binder compares that with
//! the slot that was verified, so a codelet that asks for anything else only fails its run.

use super::bases::Bases;
use super::rows::{Rows, RowsMut};
use crate::codelet::call::{Slot, SlotKind, Strip};
use crate::dtype::Type;

/// Hands out the fields of one call, each once and in order.
pub struct Binder<'a> {
    pub(super) slots: std::slice::Iter<'a, Slot>,
    pub(super) strips: &'a [Strip],
    pub(super) bases: Bases<'a>,
}

impl<'a> Binder<'a> {
    /// The next slot, if it is what the codelet takes it for. Its elements are then whole, aligned
    /// `U`s.
    #[inline(always)]
    fn next<U>(&mut self, list: bool, writes: bool) -> &'a Slot {
        match self.slots.next() {
            Some(slot)
                if (slot.kind == SlotKind::List) == list
                    && (slot.access.writes() || !writes)
                    && usize::from(slot.element_size) >= size_of::<U>() =>
            {
                slot
            }
            _ => mismatch(),
        }
    }

    #[inline(always)]
    fn next_vector<U>(&mut self, writes: bool) -> *mut [U] {
        let slot = self.next::<U>(false, writes);
        let start = self
            .bases
            .address(slot.buffer, slot.offset, slot.element_size);
        let units = slot.len * usize::from(slot.element_size) / size_of::<U>();
        std::ptr::slice_from_raw_parts_mut(start.cast(), units)
    }

    #[inline(always)]
    pub(crate) fn vector<T: Type>(&mut self) -> &'a [T::Unit] {
        // SAFETY: the verifier has checked the slot's bounds, and that no other slot writes it.
        unsafe { &*self.next_vector(false) }
    }

    #[inline(always)]
    pub(crate) fn vector_mut<T: Type>(&mut self) -> &'a mut [T::Unit] {
        // SAFETY: the slot is a written one, so the verifier has checked that no other touches it,
        // and it is handed out once.
        unsafe { &mut *self.next_vector(true) }
    }

    #[inline(always)]
    pub(crate) fn list<T: Type>(&mut self) -> Rows<'a, T::Unit> {
        let slot = self.next::<T::Unit>(true, false);
        // SAFETY: as in `vector`, for each strip.
        unsafe { Rows::new(&self.strips[slot.offset..][..slot.len], self.bases) }
    }

    #[inline(always)]
    pub(crate) fn list_mut<T: Type>(&mut self) -> RowsMut<'a, T::Unit> {
        let slot = self.next::<T::Unit>(true, true);
        // SAFETY: as in `vector_mut`, for each strip; the verifier also rejects a written strip
        // whose rows overlap.
        unsafe { RowsMut::new(&self.strips[slot.offset..][..slot.len], self.bases) }
    }
}

#[cold]
fn mismatch() -> ! {
    panic!("the codelet binds other fields than it connected")
}
