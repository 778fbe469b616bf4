//! The order in which a profile lists steps: host writes, the programs as they are written, and
//! then host reads. Lives and loops are ranges of instructions, and this turns them into ranges of
//! that list.

use std::ops::Range;

use typed_index_collections::{TiSlice, TiVec};

use crate::executable::{Code, Occurrence, Opcode, PortInfo, Site};
use crate::ids::{InstructionId, PortId};

pub(in crate::compile) struct StepOrder {
    pub(in crate::compile) occurrences: Vec<Occurrence>,
    /// The occurrences in each loop.
    pub(super) loops: Vec<Range<usize>>,
    /// The number of occurrences before each instruction, and before the end of the code.
    before: TiVec<InstructionId, usize>,
}

impl StepOrder {
    pub(in crate::compile) fn new(code: &Code, ports: &TiSlice<PortId, PortInfo>) -> Self {
        let transfers = |inputs: bool| {
            ports.iter_enumerated().filter_map(move |(id, port)| {
                let step = port.step.filter(|_| port.is_input == inputs)?;
                let site = Site::Port(id);
                Some(Occurrence { step, site })
            })
        };

        let mut occurrences: Vec<Occurrence> = transfers(true).collect();
        let mut before = TiVec::new();
        for (at, instruction) in code.instructions.iter_enumerated() {
            before.push(occurrences.len());
            // `write_undef` has a step only for the sake of liveness, and takes no time.
            if let Some(step) = instruction.step
                && !matches!(instruction.opcode, Opcode::Undefine(_))
            {
                let site = Site::Instruction(at);
                occurrences.push(Occurrence { step, site });
            }
        }
        before.push(occurrences.len());
        occurrences.extend(transfers(false));

        let mut order = Self {
            occurrences,
            loops: Vec::new(),
            before,
        };
        order.loops = code.loops.iter().map(|body| order.within(body)).collect();
        order
    }

    /// The occurrences among some instructions.
    pub(super) fn within(&self, instructions: &Range<InstructionId>) -> Range<usize> {
        self.before[instructions.start]..self.before[instructions.end]
    }
}
