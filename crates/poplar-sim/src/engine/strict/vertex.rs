//! Runs each vertex twice, with two different poisons in its outputs and scratch.
//!
//! ```text
//! first run    second run
//! 7            7             written
//! 0xFF         0x00          each time the poison: never written
//! 6            7             anything else: computed from the poison
//! ```
//!
//! A vertex that has neither has nothing to poison, and runs once. Between the two runs, `workers`
//! tests a kernel that is called for each worker.

use super::subject::{Stretch, Subject};
use super::{Checker, POISONS, workers};
use crate::codelet::Workers;
use crate::codelet::call::Access;
use crate::engine::raw::{Conditions, Session};
use crate::error::{ElementName, Result, RunError};
use crate::executable::{Executable, FROM, Superstep, TO};
use crate::ids::{BufferId, StepId};
use crate::strided::Block;

impl Checker {
    /// Tests and runs each vertex of a step. Returns whether any reported its cycles.
    pub(in crate::engine) fn run_calls(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        id: StepId,
        conditions: Conditions<'_>,
    ) -> Result<bool> {
        let step = &executable.steps[id];
        let worker_count = executable.target.workers;
        let is_workers_turn = worker_count > 1 && self.worker_tests[id].start_execution();

        let mut any_reported = false;
        let mut on_entry = Vec::new();
        let mut first_result = Vec::new();
        for call in 0..step.compute.calls.len() {
            let vertex = Subject {
                id,
                step,
                call,
                conditions,
            };
            self.check_inputs(executable, vertex)?;

            let tests_workers =
                is_workers_turn && step.compute.codelet_of(call).workers() == Workers::Each;
            if !vertex.has_undefined_fields() && !tests_workers {
                any_reported |= vertex.run(session, None)?;
                continue;
            }
            vertex.save(session, &mut on_entry)?;

            vertex.prepare(session, &on_entry, POISONS[0]);
            vertex.run(session, None)?;
            vertex.save(session, &mut first_result)?;
            if tests_workers {
                let bytes = workers::test(session, vertex, &on_entry, worker_count)?;
                self.worker_tests[id].count(bytes);
            }
            session.take_report(call);

            vertex.prepare(session, &on_entry, POISONS[1]);
            any_reported |= vertex.run(session, None)?;
            vertex.compare(session, &first_result)?;

            for written in vertex.stretches(Access::writes) {
                let start = executable.buffers[written.buffer].start + written.bytes.start;
                self.define(start, written.bytes.len());
            }
        }
        Ok(any_reported)
    }

    fn check_inputs(&mut self, executable: &Executable, vertex: Subject<'_>) -> Result<()> {
        for input in vertex.stretches(Access::reads) {
            let Some(byte) = self.first_undefined(executable, input.buffer, input.bytes.clone())
            else {
                continue;
            };

            let address = (input.bytes.start + byte) / input.element_size;
            let (buffer, address) = before_staging(vertex.step, input.buffer, address);
            let variable = &executable.variables[executable.buffers[buffer].variable];
            let error = RunError::UndefinedInput {
                vertex: vertex.step.vertex_name(vertex.call),
                field: vertex.step.field_name(vertex.call, input.slot),
                element: input.first_element + byte / input.element_size,
                source_element: ElementName::new(&variable.name, &variable.shape, address),
                unused_writer: variable.unused_writer.clone(),
            };
            return Err(error.into());
        }
        Ok(())
    }
}

/// Where an element of a field came from, if the step gathered it into a staging buffer.
fn before_staging(step: &Superstep, buffer: BufferId, address: usize) -> (BufferId, usize) {
    let mut source = (buffer, address);
    for copy in (step.before.list.iter()).filter(|copy| copy.buffers[TO] == buffer) {
        let starts = Block::new(copy.offsets, copy.loops.iter().copied());
        starts.for_each(|start| {
            if (start[TO]..start[TO] + copy.run).contains(&address) {
                source = (copy.buffers[FROM], start[FROM] + address - start[TO]);
            }
        });
    }
    source
}

impl Subject<'_> {
    fn compare(self, session: &Session<'_, '_>, mut first_result: &[u8]) -> Result<()> {
        for written in self.stretches(Access::writes) {
            let (first, rest) = first_result.split_at(written.bytes.len());
            first_result = rest;
            let second = &session.bytes(written.buffer)[written.bytes.clone()];
            if first != second {
                return Err(self.blame(&written, first, second).into());
            }
        }
        Ok(())
    }

    /// Explains the first element at which a stretch's two results differ.
    fn blame(self, written: &Stretch<'_>, first: &[u8], second: &[u8]) -> RunError {
        let size = written.element_size;
        let equal_bytes = first.iter().zip(second).take_while(|(a, b)| a == b).count();
        let position = equal_bytes / size;
        let is_poison = |result: &[u8], poison| {
            let mut bytes = result[position * size..][..size].iter();
            bytes.all(|&byte| byte == poison)
        };

        let vertex = self.step.vertex_name(self.call);
        let field = self.step.field_name(self.call, written.slot);
        let element = written.first_element + position;
        if is_poison(first, POISONS[0]) && is_poison(second, POISONS[1]) {
            RunError::UnwrittenOutput {
                vertex,
                field,
                element,
            }
        } else {
            RunError::UndefinedResult {
                vertex,
                field,
                element,
            }
        }
    }
}
