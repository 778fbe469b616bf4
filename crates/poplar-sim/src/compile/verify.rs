//! Checks an executable for everything that the engine's `unsafe` relies on.
//!
//! It reads only the executable, and trusts no earlier pass. For every phase of every step:
//!
//! 1. **Bounds.** Each slot, strip and move lies within its buffer, the scratch or the host's array.
//! 2. **Types.** Each has its buffer's element size, and each buffer is aligned and within the arena.
//! 3. **Aliasing.** Nothing written overlaps anything else, within a buffer or between buffers.
//! 4. **Lending.** No step but its own transfer writes a variable that may be the caller's input.
//! 5. **Chunks** cover the phase's items once each.

use crate::executable::{Compute, Executable, HOST, HostArray, Moves, NOWHERE, Schedule, SlotKind};
use crate::strided::Block;
use crate::strided::overlap::Claims;
use crate::{CompileError, Result};

type Verdict = std::result::Result<(), &'static str>;

fn ensure(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(crate) fn verify(executable: &Executable) -> Result<()> {
    let unsound = |step: &str, reason| CompileError::Unsound {
        step: step.into(),
        reason,
    };
    let mut only_writer = vec![None; executable.buffers.len()];
    check_buffers(executable, &mut only_writer).map_err(|reason| unsound("memory", reason))?;
    for (index, step) in executable.steps.iter().enumerate() {
        let may_write =
            |buffer: u32| only_writer[buffer as usize].is_none_or(|writer| writer == index);
        let phase = || Phase {
            executable,
            host: step.host,
            may_write: &may_write,
            claims: Claims::new(),
            buffers: Vec::new(),
        };
        let verdict = phase()
            .moves(&step.before)
            .and(phase().calls(&step.compute))
            .and(phase().moves(&step.after));
        verdict.map_err(|reason| unsound(&step.name, reason))?;
    }
    Ok(())
}

fn check_buffers(executable: &Executable, only_writer: &mut [Option<usize>]) -> Verdict {
    for buffer in &executable.buffers {
        let size = usize::from(buffer.element_size);
        let end = buffer
            .len
            .checked_mul(size)
            .and_then(|bytes| bytes.checked_add(buffer.start));
        ensure(
            end.is_some_and(|end| end <= executable.arena_bytes),
            "a buffer leaves the arena",
        )?;
        ensure(
            matches!(size, 1 | 2 | 4 | 8) && buffer.start % 8 == 0,
            "a buffer is misaligned",
        )?;
    }
    for port in executable.ports.iter().filter(|port| port.is_input) {
        if let Some(variable) = port.lendable {
            only_writer[variable as usize] = Some(port.step.ok_or("a stream is lendable")?);
        }
    }
    Ok(())
}

struct Phase<'a> {
    executable: &'a Executable,
    host: Option<HostArray>,
    may_write: &'a dyn Fn(u32) -> bool,
    claims: Claims<()>,
    /// Those that it touches, and whether it writes them.
    buffers: Vec<(u32, bool)>,
}

impl Phase<'_> {
    fn moves(mut self, moves: &Moves) -> Verdict {
        for copy in &moves.list {
            ensure(
                copy.run > 0 && copy.loops.iter().all(|dim| dim.size > 0),
                "a move is empty",
            )?;
            let block = copy.block();
            self.access(copy.buffers[0], &block, 0, copy.element_size, true)?;
            self.access(copy.buffers[1], &block, 1, copy.element_size, false)?;
        }
        self.finish(&moves.schedule, moves.list.len())
    }

    fn calls(mut self, compute: &Compute) -> Verdict {
        for call in 0..compute.calls.len() {
            let mut scratch_end = 0;
            for slot in compute.slots_of(call) {
                let size = usize::from(slot.element_size);
                ensure(matches!(size, 1 | 2 | 4 | 8), "a field has no element size")?;
                if slot.kind == SlotKind::Scratch {
                    ensure(slot.buffer == NOWHERE, "a scratch field names a buffer")?;
                    ensure(slot.offset * size >= scratch_end, "scratch fields overlap")?;
                    scratch_end = (slot.offset + slot.len) * size;
                }
                let mut rows = 0;
                for strip in compute.strips_of(slot) {
                    ensure(
                        strip.element_size >= slot.element_size,
                        "a list mixes types",
                    )?;
                    ensure(
                        strip.first_row == rows && strip.rows > 0,
                        "a list's rows are misnumbered",
                    )?;
                    rows += strip.rows;
                    ensure(strip.buffer != HOST, "a vertex uses the host's array")?;
                    match strip.block() {
                        Some(block) => self.access(
                            strip.buffer,
                            &block,
                            1,
                            strip.element_size,
                            slot.access.writes(),
                        )?,
                        None => ensure(
                            strip.buffer == NOWHERE && strip.offset == 0,
                            "an empty field has an address",
                        )?,
                    }
                }
            }
            ensure(
                scratch_end <= self.executable.scratch_bytes,
                "a field leaves the scratch",
            )?;
        }
        self.finish(&compute.schedule, compute.calls.len())
    }

    fn access(
        &mut self,
        buffer: u32,
        block: &Block<2>,
        k: usize,
        element_size: u8,
        writes: bool,
    ) -> Verdict {
        let (len, size) = if buffer == HOST {
            let host = self
                .host
                .filter(|host| host.is_written == writes)
                .ok_or("the host's array is misused")?;
            (host.len, host.element_size)
        } else {
            let known = self
                .executable
                .buffers
                .get(buffer as usize)
                .ok_or("a buffer does not exist")?;
            ensure(
                !writes || (self.may_write)(buffer),
                "a step writes a borrowed input",
            )?;
            if self.buffers.last() != Some(&(buffer, writes)) {
                self.buffers.push((buffer, writes));
            }
            (known.len, known.element_size)
        };
        let hull = block.hull(k);
        ensure(
            hull.start >= 0 && hull.end as usize <= len,
            "an access leaves its buffer",
        )?;
        self.claims.add(buffer, block, k, writes, ());
        ensure(size == element_size, "an access has the wrong type")
    }

    fn finish(mut self, schedule: &Schedule, items: usize) -> Verdict {
        let covers = schedule.ends.is_sorted()
            && schedule.ends.last().map_or(0, |&end| end as usize) == items;
        ensure(covers, "the chunks do not cover the phase")?;
        ensure(
            self.claims.conflict().is_none(),
            "a write overlaps another access",
        )?;

        self.buffers
            .sort_unstable_by_key(|&(buffer, writes)| (buffer, !writes));
        self.buffers.dedup_by_key(|&mut (buffer, _)| buffer);
        let mut arena = Claims::new();
        for (buffer, writes) in self.buffers {
            let buffer = &self.executable.buffers[buffer as usize];
            arena.add(
                0,
                &Block::run([buffer.start], buffer.bytes()),
                0,
                writes,
                (),
            );
        }
        ensure(
            arena.conflict().is_none(),
            "two buffers in use share memory",
        )
    }
}
