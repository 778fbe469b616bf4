//! Turns the values of a kernel into steps, and gives each value a place.
//!
//! Values are computed in the order in which they were defined, with three savings. A value that no
//! output needs is dropped. One that is the same for every element goes in the *prologue*, which
//! runs for the first block alone. And a register is used again once its value has been read for
//! the last time.
//!
//! Invariant: no step, and no [chain](super::chain) of steps, writes a place that it also reads.

use std::collections::HashMap;

use poplar_sim::DType;

use super::chain::{ChainOp, MAX_CHAIN_LEN};
use super::step::{Action, KernelSource, KernelStep, Place};

/// The most values in the prologue, since each keeps a register for good. Any more are computed
/// again for each block.
const MAX_PROLOGUE_LEN: usize = 16;

/// The position of a value's [`Definition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ValueId(usize);

impl ValueId {
    pub(super) fn new(index: usize) -> Self {
        Self(index)
    }

    pub(super) fn index(self) -> usize {
        self.0
    }
}

/// A value, as an action on earlier values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Definition {
    pub action: Action,
    pub dtype: DType,
    pub operands: Vec<ValueId>,
}

/// A value that the kernel writes out.
#[derive(Clone, Copy)]
pub(super) struct KernelOutput {
    pub stored: ValueId,
    pub dtype: DType,
}

/// The steps for the first block alone, and then those for every block.
pub(super) fn schedule(
    definitions: &[Definition],
    outputs: &[KernelOutput],
) -> (Vec<KernelStep>, Vec<KernelStep>) {
    let mut scheduler = Scheduler {
        definitions,
        uses: count_uses(definitions, outputs),
        places: vec![Place::None; definitions.len()],
        ..Scheduler::default()
    };
    let prologue = scheduler.prologue();
    let body = scheduler.body(outputs);
    (prologue, body)
}

/// How often each value is read by an output, or by a value that an output needs.
fn count_uses(definitions: &[Definition], outputs: &[KernelOutput]) -> Vec<usize> {
    let mut uses = vec![0; definitions.len()];
    for output in outputs {
        uses[output.stored.index()] += 1;
    }

    for (index, definition) in definitions.iter().enumerate().rev() {
        if uses[index] > 0 {
            for operand in &definition.operands {
                uses[operand.index()] += 1;
            }
        }
    }
    uses
}

#[derive(Default)]
struct Scheduler<'a> {
    definitions: &'a [Definition],
    /// For each value, how many reads of it are still to come.
    uses: Vec<usize>,
    /// For each value, where it lies, or [`Place::None`] until it has been computed.
    places: Vec<Place>,
    steps: Vec<KernelStep>,
    /// The position of the step that starts the latest chain.
    chain_start: usize,
    /// How many registers have ever been handed out.
    registers: usize,
    free: Vec<u16>,
    /// Registers that are free once the latest chain ends. A chain runs as one loop, so it reads
    /// all its operands until then.
    held_by_chain: Vec<u16>,
}

impl Scheduler<'_> {
    fn ids(&self) -> impl Iterator<Item = ValueId> + use<> {
        (0..self.definitions.len()).map(ValueId)
    }

    fn place(&self, id: ValueId) -> Place {
        self.places[id.index()]
    }

    fn is_pending(&self, id: ValueId) -> bool {
        self.uses[id.index()] > 0 && self.place(id) == Place::None
    }

    fn prologue(&mut self) -> Vec<KernelStep> {
        for id in self.ids() {
            let definition = &self.definitions[id.index()];
            let is_in_prologue = |&operand: &ValueId| self.place(operand) != Place::None;
            let is_uniform = match definition.action {
                Action::Read(source) => matches!(source, KernelSource::Scalar(_)),
                // Stochastic rounding differs from element to element.
                Action::Narrow if definition.dtype.is_float() => false,
                _ => definition.operands.iter().all(is_in_prologue),
            };

            if is_uniform && self.is_pending(id) && self.steps.len() < MAX_PROLOGUE_LEN {
                // A use that never comes keeps the register from being freed.
                self.uses[id.index()] += 1;
                self.emit(id, None);
            }
        }
        std::mem::take(&mut self.steps)
    }

    fn body(mut self, outputs: &[KernelOutput]) -> Vec<KernelStep> {
        let outputs = outputs.iter().enumerate().map(|(row, output)| {
            let place = Place::Output {
                index: short(row),
                size: output.dtype.size() as u8,
            };
            (output, place)
        });

        // A value that nothing else reads is computed straight into its output.
        let destinations: HashMap<_, _> = outputs
            .clone()
            .filter(|(output, _)| self.uses[output.stored.index()] == 1)
            .map(|(output, place)| (output.stored, place))
            .collect();

        // What the outputs hold is saved before any is written.
        let (saves, others): (Vec<_>, Vec<_>) = self
            .ids()
            .filter(|&id| self.is_pending(id))
            .partition(|id| {
                let action = self.definitions[id.index()].action;
                matches!(action, Action::Read(KernelSource::Output(_)))
            });
        for id in saves {
            self.emit(id, None);
        }

        for id in others {
            let definition = &self.definitions[id.index()];
            if let Action::Read(KernelSource::Input(index)) = definition.action {
                let size = definition.dtype.size() as u8;
                self.places[id.index()] = Place::Input { index, size };
            } else {
                self.emit(id, destinations.get(&id).copied());
            }
        }

        for (output, place) in outputs {
            if self.place(output.stored) != place {
                self.steps.push(KernelStep {
                    action: Action::Copy,
                    dtype: output.dtype,
                    operands: [self.place(output.stored), Place::None, Place::None],
                    result: place,
                    chain_len: 0,
                });
            }
        }
        self.steps
    }

    /// Adds the step that computes a value, into `destination` or else into a register.
    fn emit(&mut self, id: ValueId, destination: Option<Place>) {
        let definition = &self.definitions[id.index()];
        let Definition { action, dtype, .. } = *definition;

        let running = self.running_operand(definition);
        if running.is_some() {
            self.steps[self.chain_start].chain_len += 1;
        } else {
            self.chain_start = self.steps.len();
            self.free.append(&mut self.held_by_chain);
        }

        // The result gets its register before the operands give theirs up, so it shares none.
        let result = destination.unwrap_or_else(|| Place::Register {
            index: self.allocate(),
            size: action.result_size(dtype),
        });
        self.places[id.index()] = result;

        let mut operands = [Place::None; 3];
        for (place, &operand) in operands.iter_mut().zip(&definition.operands) {
            *place = self.place(operand);
            self.count_read(operand, running == Some(operand));
        }

        let starts_chain = running.is_none() && can_chain(action, dtype);
        self.steps.push(KernelStep {
            action,
            dtype,
            operands,
            result,
            chain_len: starts_chain.into(),
        });
    }

    /// Notes one read of a value, and gives up its register after the last.
    fn count_read(&mut self, id: ValueId, is_running: bool) {
        self.uses[id.index()] -= 1;
        if self.uses[id.index()] > 0 {
            return;
        }

        match self.place(id) {
            // A chain keeps its running value in the processor, and never reads this register.
            Place::Register { index, .. } if is_running => self.free.push(index),
            Place::Register { index, .. } => self.held_by_chain.push(index),
            _ => {}
        }
    }

    /// The operand through which a value continues the latest chain, if it can.
    fn running_operand(&self, next: &Definition) -> Option<ValueId> {
        let last = self.steps.last()?;
        let has_room = self.steps.len() - self.chain_start < MAX_CHAIN_LEN;
        if !(has_room && can_chain(last.action, last.dtype) && can_chain(next.action, next.dtype)) {
            return None;
        }

        let feeds_only_this =
            |&id: &ValueId| self.place(id) == last.result && self.uses[id.index()] == 1;
        next.operands.iter().copied().find(feeds_only_this)
    }

    fn allocate(&mut self) -> u16 {
        self.free.pop().unwrap_or_else(|| {
            self.registers += 1;
            short(self.registers - 1)
        })
    }
}

fn can_chain(action: Action, dtype: DType) -> bool {
    dtype.computed_in() == DType::F32 && ChainOp::new(action, false).is_some()
}

fn short(index: usize) -> u16 {
    index
        .try_into()
        .expect("a kernel has fewer than 65,536 registers and outputs")
}
