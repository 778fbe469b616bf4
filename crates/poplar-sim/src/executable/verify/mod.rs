//! Checks an executable for everything that the `unsafe` in `engine::raw` and `codelet::raw` relies
//! on. The engine takes only a [`Verified`] executable, and this module alone can make one.
//!
//! It reads only the executable, trusts no earlier pass, and shares no arithmetic on addresses with
//! the compiler, so one mistake cannot pass both. Its own arithmetic is checked for overflow.
//!
//! | the engine assumes | so this checks |
//! | --- | --- |
//! | a buffer's bytes can be a slice | each buffer is aligned, and within the arena |
//! | a field or a move stays in bounds | each is within its buffer, the scratch or the host array |
//! | a pointer can be cast to its type | each has the element size of its buffer |
//! | an empty slice has a valid pointer | an empty field has no buffer, offset or stride |
//! | a row's number finds its strip | a list's strips are numbered in order |
//! | `&mut` is exclusive, and no threads race | in a phase, nothing written is touched again |
//! | buffers are separate | in a phase, no written buffer shares bytes with another |
//! | the caller's input is only read | nothing but its own transfer writes a lendable input |
//! | each item runs on one thread | the chunks cover a phase's items once each |
//!
//! Control flow, the numbers of vertices' states and the elements that branches test need no check,
//! because the engine reaches them by safe indexing.

mod disjoint;
mod flaw;
mod phase;
#[cfg(test)]
mod tests;

use std::ops::Deref;

use typed_index_collections::TiVec;

use self::flaw::{Flaw, ensure};
use self::phase::{PhaseChecker, is_element_size};
use super::Executable;
use crate::error::{CompileError, Result};
use crate::ids::{BufferId, StepId};

/// The alignment of the widest element type.
const ALIGNMENT: usize = 8;

/// An executable that has passed every check. It cannot be changed.
pub(crate) struct Verified(Executable);

impl Verified {
    pub(crate) fn new(executable: Executable) -> Result<Self> {
        let Err((step, flaw)) = check(&executable) else {
            return Ok(Self(executable));
        };
        let step = step.map_or("memory", |step| &executable.steps[step].name);
        let error = CompileError::Unsound {
            step: step.into(),
            reason: flaw.reason(),
        };
        Err(error.into())
    }
}

impl Deref for Verified {
    type Target = Executable;

    #[inline(always)]
    fn deref(&self) -> &Executable {
        &self.0
    }
}

/// Finds the first flaw, and the step that has it if any does.
fn check(executable: &Executable) -> Result<(), (Option<StepId>, Flaw)> {
    let only_writers = check_buffers(executable)
        .and_then(|()| check_loans(executable))
        .map_err(|flaw| (None, flaw))?;

    let mut checker = PhaseChecker::new(executable, only_writers);
    for step in executable.steps.keys() {
        checker.step(step).map_err(|flaw| (Some(step), flaw))?;
    }
    Ok(())
}

fn check_buffers(executable: &Executable) -> Result<(), Flaw> {
    for buffer in &executable.buffers {
        ensure(is_element_size(buffer.element_size), Flaw::WrongType)?;
        ensure(buffer.start % ALIGNMENT == 0, Flaw::MisalignedBuffer)?;

        let bytes = buffer.len.checked_mul(buffer.element_size.into());
        let end = bytes.and_then(|bytes| bytes.checked_add(buffer.start));
        let fits = end.is_some_and(|end| end <= executable.arena_bytes);
        ensure(fits, Flaw::BufferOutsideArena)?;
    }
    Ok(())
}

/// Checks the variables that the caller's arrays can replace. For each that may be the caller's
/// input, returns the transfer that alone may write it.
fn check_loans(executable: &Executable) -> Result<TiVec<BufferId, Option<StepId>>, Flaw> {
    let mut only_writers = TiVec::from(vec![None; executable.buffers.len()]);
    let mut is_lendable = TiVec::from(vec![false; executable.buffers.len()]);
    for port in &executable.ports {
        let may_borrow = port.is_input && port.lendable.is_some();
        ensure(may_borrow || !port.is_borrowed, Flaw::BadLoan)?;
        let Some(variable) = port.lendable else {
            continue;
        };

        let is_taken: &mut bool = is_lendable
            .get_mut(variable.buffer())
            .ok_or(Flaw::BadLoan)?;
        ensure(!*is_taken && port.step.is_some(), Flaw::BadLoan)?;
        *is_taken = true;
        if port.is_input {
            only_writers[variable.buffer()] = port.step;
        }
    }
    Ok(only_writers)
}
