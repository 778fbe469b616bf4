//! The control program, as instructions with jumps.
//!
//! Nested programs are laid out flat, as a compiler lays out statements:
//!
//! ```text
//! repeat(3, body)      repeat_while_true(test, p, body)     if_else(p, yes, no)
//!
//! 0  start count 3     0  test                              0  switch p: 0 → 3, else → 1
//! 1  body              1  switch p: 0 → 4, else → 2         1  yes
//! 2  count, → 1        2  body                              2  jump → 4
//!                      3  jump → 0                          3  no
//! ```

use std::ops::Range;

use typed_index_collections::TiVec;

use crate::dtype::DType;
use crate::ids::{ChipId, InstructionId, PortId, StepId, VariableId};
use crate::strided::Block;

/// The programs, one after another.
#[derive(Default)]
pub(crate) struct Code {
    pub(crate) instructions: TiVec<InstructionId, Instruction>,
    /// The first instruction of each program.
    pub(crate) entries: Vec<InstructionId>,
    /// Each loop's instructions, before those of the loops inside it. The last is the jump back.
    pub(crate) loops: Vec<Range<InstructionId>>,
    /// The number of counted loops.
    pub(crate) counters: usize,
}

impl Code {
    /// The instructions of one program.
    pub(crate) fn program(&self, program: usize) -> Range<InstructionId> {
        let next_entry = self.entries.get(program + 1).copied();
        self.entries[program]..next_entry.unwrap_or(self.instructions.next_key())
    }
}

pub(crate) struct Instruction {
    /// The superstep of an opcode that touches variables.
    pub(crate) step: Option<StepId>,
    pub(crate) opcode: Opcode,
}

pub(crate) enum Opcode {
    /// Runs a compute set or some copies.
    Run,
    Receive {
        port: PortId,
    },
    Send {
        port: PortId,
    },
    Print {
        title: String,
        dtype: DType,
        shape: Vec<usize>,
    },
    /// Declares some elements of each variable dead. Only strict mode does anything.
    Undefine(Vec<(VariableId, Block<1>)>),
    StartCount {
        counter: usize,
        count: u64,
    },
    /// Jumps back until the counter runs out.
    Count {
        counter: usize,
        to: InstructionId,
    },
    Jump {
        to: InstructionId,
    },
    Switch {
        control: ControlElement,
        /// Sorted by value.
        cases: Vec<(i64, InstructionId)>,
        default: InstructionId,
    },
    /// Sets the bits of the floating-point behaviour that `mask` selects.
    ChangeFloat {
        mask: u32,
        bits: u32,
    },
    SaveFloat(ControlElement),
    RestoreFloat(ControlElement),
    /// Writes a chip's clock to a `u64`.
    ReadCycleCounter {
        to: ControlElement,
        chip: ChipId,
    },
    Abort(String),
    Exit,
}

/// One element that the control program itself reads or writes.
#[derive(Clone, Copy)]
pub(crate) struct ControlElement {
    pub(crate) variable: VariableId,
    pub(crate) element: usize,
    pub(crate) dtype: DType,
}
