//! Executes one strided move.
//!
//! Elements are copied as plain bytes of their size, so four copies of the loops serve every type.
//! The common shapes, such as one run or a transposition, have a loop of their own.

use super::extent::MovePart;
use super::transpose;
use crate::executable::{FROM, TO};
use crate::strided::Dim;

/// # Safety
/// Every element of the move lies within the arrays that start at `to` and `from`, and nothing else
/// touches those it writes or writes those it reads. Neither array need be aligned.
#[inline]
pub(super) unsafe fn run(part: MovePart<'_>, element_size: u8, to: *mut u8, from: *const u8) {
    // SAFETY: passed on from the caller.
    unsafe {
        match element_size {
            1 => run_as::<[u8; 1]>(part, to, from),
            2 => run_as::<[u8; 2]>(part, to, from),
            4 => run_as::<[u8; 4]>(part, to, from),
            _ => run_as::<[u8; 8]>(part, to, from),
        }
    }
}

/// # Safety
/// As [`run`], and `E` is an element's bytes.
#[inline(always)]
unsafe fn run_as<E: Copy>(part: MovePart<'_>, to: *mut u8, from: *const u8) {
    let to = to.cast::<E>().wrapping_offset(part.offsets[TO]);
    let from = from.cast::<E>().wrapping_offset(part.offsets[FROM]);
    // SAFETY: passed on from the caller.
    unsafe {
        match (part.loops, part.run) {
            ([], 1) => *to = *from,
            ([], run) => to.copy_from_nonoverlapping(from, run),
            (loops, run) => nest(to, from, loops, run),
        }
    }
}

/// # Safety
/// As [`run`], for the elements that these loops reach.
unsafe fn nest<E: Copy>(to: *mut E, from: *const E, loops: &[Dim<2>], run: usize) {
    let turn = |(to, from): (*mut E, *const E), dim: &Dim<2>, i: usize| {
        (
            to.wrapping_offset(i as isize * dim.stride[TO]),
            from.wrapping_offset(i as isize * dim.stride[FROM]),
        )
    };
    // SAFETY: every pointer that is used is one of the move's elements.
    unsafe {
        match (loops, run) {
            ([], _) => to.copy_from_nonoverlapping(from, run),
            ([only], 1) => (0..only.size)
                .map(|i| turn((to, from), only, i))
                .for_each(|(to, from)| *to = *from),
            ([only], _) => {
                (0..only.size)
                    .map(|i| turn((to, from), only, i))
                    .for_each(|(to, from)| to.copy_from_nonoverlapping(from, run));
            }
            ([outer, inner], 1) => transpose::run(to, from, outer, inner),
            ([outer, inner @ ..], _) => {
                (0..outer.size)
                    .map(|i| turn((to, from), outer, i))
                    .for_each(|(to, from)| nest(to, from, inner, run));
            }
        }
    }
}
