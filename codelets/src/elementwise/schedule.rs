//! Turns the values of a kernel into steps, and gives each value a place.
//!
//! Values are computed in the order in which they were defined, with three savings. A value that no
//! output needs is dropped. One that is the same for every element goes in the *prologue*, which
//! runs once for all the blocks. And a register is used again once its value has been read for
//! the last time.
//!
//! Invariant: no step writes a place that it also reads.

use std::collections::HashMap;

use poplar_sim::DType;

use super::step::{Action, Area, KernelSource, KernelStep, Place};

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

impl Definition {
    /// Whether all its elements are equal, given which of the earlier values are so.
    pub(super) fn is_uniform(&self, is_uniform: impl Fn(ValueId) -> bool) -> bool {
        match self.action {
            Action::Read(source) => matches!(source, KernelSource::Scalar(_)),
            // Stochastic rounding differs from element to element.
            Action::Narrow | Action::Locate(_) => false,
            _ => self.operands.iter().copied().all(is_uniform),
        }
    }
}

/// A value that the kernel writes out.
#[derive(Clone, Copy)]
pub(super) struct KernelOutput {
    pub stored: ValueId,
    pub dtype: DType,
}

/// The steps that compute a kernel.
#[derive(Debug)]
pub(super) struct KernelProgram {
    /// These run once. Step `i` fills register `i` with one value.
    pub prologue: Box<[KernelStep]>,
    /// These run for every block.
    pub body: Box<[KernelStep]>,
}

pub(super) fn schedule(definitions: &[Definition], outputs: &[KernelOutput]) -> KernelProgram {
    let mut scheduler = Scheduler {
        definitions,
        uses: count_uses(definitions, outputs),
        places: vec![None; definitions.len()],
        ..Scheduler::default()
    };
    KernelProgram {
        prologue: scheduler.prologue().into(),
        body: scheduler.body(outputs).into(),
    }
}

/// How often each value is read by an output, or by a value that an output needs.
pub(super) fn count_uses(definitions: &[Definition], outputs: &[KernelOutput]) -> Vec<usize> {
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
    /// For each value, where it lies, once it has been computed.
    places: Vec<Option<Place>>,
    steps: Vec<KernelStep>,
    /// How many registers have ever been handed out.
    registers: usize,
    free: Vec<u16>,
}

impl Scheduler<'_> {
    fn ids(&self) -> impl Iterator<Item = ValueId> + use<> {
        (0..self.definitions.len()).map(ValueId)
    }

    fn place(&self, id: ValueId) -> Place {
        self.places[id.index()].expect("a value is computed before it is read")
    }

    fn is_pending(&self, id: ValueId) -> bool {
        self.uses[id.index()] > 0 && self.places[id.index()].is_none()
    }

    fn prologue(&mut self) -> Vec<KernelStep> {
        for id in self.ids() {
            let is_in_prologue = |operand: ValueId| self.places[operand.index()].is_some();
            let is_uniform = self.definitions[id.index()].is_uniform(is_in_prologue);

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
            let place = Place {
                area: Area::Output,
                index: short(row),
                size: output.dtype.size() as u8,
            };
            (output, place)
        });

        // A value that nothing else reads is computed straight into its output.
        let destinations: HashMap<_, _> = outputs
            .clone()
            .map(|(output, place)| (output.stored, place))
            .filter(|&(id, _)| self.uses[id.index()] == 1)
            .collect();

        self.place_sources();
        for id in self.ids() {
            if self.is_pending(id) {
                self.emit(id, destinations.get(&id).copied());
            }
        }

        for (output, place) in outputs {
            if self.place(output.stored) != place {
                self.steps.push(KernelStep {
                    action: Action::Copy,
                    dtype: output.dtype,
                    operands: [self.place(output.stored)].into(),
                    result: place,
                });
            }
        }
        self.steps
    }

    /// Inputs are used where they lie, and what the outputs hold is saved before any is written.
    fn place_sources(&mut self) {
        for id in self.ids() {
            let Definition { action, dtype, .. } = self.definitions[id.index()];
            let size = dtype.size() as u8;
            let in_field = |area, index| Some(Place { area, index, size });

            match action {
                Action::Read(KernelSource::Input(row)) => {
                    self.places[id.index()] = in_field(Area::Input, row);
                }
                Action::Locate(row) => self.places[id.index()] = in_field(Area::Broadcast, row),
                Action::Read(KernelSource::Output(_)) if self.is_pending(id) => self.emit(id, None),
                _ => {}
            }
        }
    }

    /// Adds the step that computes a value, into `destination` or else into a register.
    fn emit(&mut self, id: ValueId, destination: Option<Place>) {
        let definition = &self.definitions[id.index()];
        let Definition { action, dtype, .. } = *definition;

        // The result gets its register before the operands give theirs up, so it shares none.
        let result = destination.unwrap_or_else(|| Place {
            area: Area::Register,
            index: self.allocate(),
            size: action.result_size(dtype),
        });
        self.places[id.index()] = Some(result);

        let operands = definition
            .operands
            .iter()
            .map(|&operand| self.read(operand));
        let operands = operands.collect();
        self.steps.push(KernelStep {
            action,
            dtype,
            operands,
            result,
        });
    }

    /// Notes one read of a value, and gives up its register after the last.
    fn read(&mut self, id: ValueId) -> Place {
        let place = self.place(id);
        self.uses[id.index()] -= 1;
        if self.uses[id.index()] == 0 && place.area == Area::Register {
            self.free.push(place.index);
        }
        place
    }

    fn allocate(&mut self) -> u16 {
        self.free.pop().unwrap_or_else(|| {
            self.registers += 1;
            short(self.registers - 1)
        })
    }
}

fn short(index: usize) -> u16 {
    index
        .try_into()
        .expect("a kernel has fewer than 65,536 registers and outputs")
}
