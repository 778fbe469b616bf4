//! Turns compute sets, copies and transfers into supersteps.
//!
//! Steps are built one at a time. Whatever builds one `touch`es the variables that it uses,
//! `stage`s any buffers that it needs, tells the cost model what the tiles would move, and then
//! `finish`es.
//!
//! Invariant: afterwards each vertex field is rows of contiguous elements, and nothing that a phase
//! writes is touched by anything else in that phase.

mod copies;
mod fields;
mod races;
mod vertices;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

pub(super) use self::copies::TransferDirection;
use super::exchange::CostModel;
use super::layout;
use super::schedule::MoveList;
use super::tiles::TileMap;
use crate::codelet::call::Access;
use crate::error::{CompileError, Result, require};
use crate::executable::{Buffer, Compute, ControlElement, Effect, Opcode, Superstep, Use};
use crate::graph::Graph;
use crate::ids::{BufferId, ChipId, StepId, VariableId};
use crate::profile::StepKind;
use crate::tensor::Tensor;
use crate::tensor::view::{MEMORY, as_run};

pub(super) struct Lowering<'a> {
    pub(super) graph: &'a Graph,
    tiles: &'a TileMap,
    /// Whether to move all that the tiles would, rather than only what a kernel could not use in
    /// place.
    strict: bool,

    // The step under way.
    model: CostModel<'a>,
    touched: FxHashMap<VariableId, Touched>,
    staged_bytes: usize,

    // The results.
    pub(super) steps: TiVec<StepId, Superstep>,
    /// A staging buffer's start counts from that of the staging area, which all steps share.
    pub(super) buffers: TiVec<BufferId, Buffer>,
    /// The most that one step stages.
    pub(super) staging_bytes: usize,
    /// The most scratch that one vertex needs.
    pub(super) scratch_bytes: usize,
}

/// What the step under way does to one variable.
#[derive(Default)]
struct Touched {
    is_read: bool,
    /// No step writes an element twice, so this says whether it writes them all.
    elements_written: usize,
    /// Whether the "write" only declares the elements dead.
    is_undefined: bool,
}

/// The three phases of the step under way.
#[derive(Default)]
struct Phases {
    before: MoveList,
    compute: Compute,
    after: MoveList,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(graph: &'a Graph, tiles: &'a TileMap, strict: bool) -> Self {
        let variables = graph.variables.iter_enumerated();
        let buffers = variables.map(|(id, variable)| Buffer {
            start: 0,
            len: variable.len(),
            element_size: variable.dtype.size() as u8,
            variable: id,
        });
        Self {
            graph,
            tiles,
            strict,
            model: CostModel::new(&graph.device, tiles),
            touched: FxHashMap::default(),
            staged_bytes: 0,
            steps: TiVec::new(),
            buffers: buffers.collect(),
            staging_bytes: 0,
            scratch_bytes: 0,
        }
    }

    /// A step in which the control program reads or writes one element. It has no cost yet.
    pub(super) fn control(
        &mut self,
        operation: &'static str,
        tensor: &Tensor,
        access: Access,
    ) -> Result<(StepId, ControlElement)> {
        let graph = self.graph;
        graph.check_owner(operation, tensor.raw.graph, "tensor")?;
        let name = graph.name_of(tensor);
        let dtype = tensor.dtype();
        require!(
            tensor.len() == 1 && !dtype.is_float(),
            operation,
            "`{name}` must be one bool or integer, not {tensor:?}"
        );
        let Some((variable, element)) = as_run(&tensor.view().pieces()) else {
            unreachable!("one element is a run")
        };

        self.touch(name, variable, 1, access)?;
        let step = self.finish(name, StepKind::Control, Phases::default());
        let control = ControlElement {
            variable,
            element,
            dtype,
        };
        Ok((step, control))
    }

    /// Prices a control step as telling its element to every chip that takes part in some steps.
    /// The other chips need not know, and go on.
    pub(super) fn tell_chips_of(
        &mut self,
        step: StepId,
        control: ControlElement,
        dependents: impl Iterator<Item = StepId>,
    ) {
        let holder = self.tiles.tile_of(control.variable, control.element);
        let mut chips = BTreeSet::from([self.model.chip_of(holder)]);
        for dependent in dependents {
            chips.extend(
                self.steps[dependent]
                    .cost
                    .chips
                    .iter()
                    .map(|&(chip, _)| chip),
            );
        }
        self.tell(step, chips.into_iter().collect());
    }

    /// Prices a control step as telling its element to every chip.
    pub(super) fn tell_all_chips(&mut self, step: StepId) {
        self.tell(step, self.model.chips_in_use().collect());
    }

    fn tell(&mut self, step: StepId, chips: Vec<ChipId>) {
        self.model.broadcast_control(chips);
        self.steps[step].cost = self.model.end_step();
    }

    /// A step that writes a chip's clock to one of its elements, and its opcode.
    pub(super) fn read_cycle_counter(&mut self, to: &Tensor) -> Result<(StepId, Opcode)> {
        let (step, to) = self.control("read_cycle_counter", to, Access::Write)?;
        let tile = self.tiles.tile_of(to.variable, to.element);
        self.model.read_counter(tile);
        self.steps[step].cost = self.model.end_step();

        let chip = self.model.chip_of(tile);
        Ok((step, Opcode::ReadCycleCounter { to, chip }))
    }

    /// A step that ends the life of each variable that a tensor covers wholly, and its opcode.
    pub(super) fn undefine(&mut self, tensor: &Tensor) -> Result<(StepId, Opcode)> {
        self.graph.check_writeable("write_undef", tensor)?;
        let name = self.graph.name_of(tensor);

        let mut elements = Vec::new();
        for piece in tensor.view().pieces() {
            let touched = self.touch(name, piece.variable, piece.block.len(), Access::Write)?;
            touched.is_undefined = true;
            elements.push((piece.variable, piece.block.footprint(MEMORY)));
        }
        let step = self.finish(name, StepKind::Control, Phases::default());
        Ok((step, Opcode::Undefine(elements)))
    }

    /// Notes that the step under way uses some elements of a variable, and checks that it can.
    fn touch(
        &mut self,
        step: &str,
        variable: VariableId,
        elements: usize,
        access: Access,
    ) -> Result<&mut Touched> {
        let declared = &self.graph.variables[variable];
        if let Some(elements) = self.tiles.gap(variable) {
            let variable = declared.name.clone();
            return Err(CompileError::Unmapped { variable, elements }.into());
        }
        if declared.is_constant && access.writes() {
            let step = step.into();
            let variable = declared.name.clone();
            return Err(CompileError::WritesConstant { step, variable }.into());
        }

        let touched = self.touched.entry(variable).or_default();
        touched.is_read |= access.reads();
        if access.writes() {
            touched.elements_written = touched.elements_written.saturating_add(elements);
        }
        Ok(touched)
    }

    fn element_size(&self, variable: VariableId) -> u8 {
        self.buffers[variable.buffer()].element_size
    }

    /// A buffer for `len` elements of a variable, which lasts for the step under way.
    fn stage(&mut self, variable: VariableId, len: usize) -> BufferId {
        let element_size = self.element_size(variable);
        let bytes = len * usize::from(element_size);
        self.buffers.push_and_get_key(Buffer {
            start: layout::allocate(&mut self.staged_bytes, bytes),
            len,
            element_size,
            variable,
        })
    }

    fn finish(&mut self, name: &str, kind: StepKind, phases: Phases) -> StepId {
        let mut uses = Vec::with_capacity(self.touched.len());
        for (variable, touched) in self.touched.drain() {
            let effect = Effect {
                reads: touched.is_read,
                writes: touched.elements_written > 0 && !touched.is_undefined,
                replaces: touched.elements_written == self.buffers[variable.buffer()].len,
            };
            uses.push(Use { variable, effect });
        }
        uses.sort_unstable_by_key(|used| used.variable);

        let staged_bytes = std::mem::take(&mut self.staged_bytes);
        self.staging_bytes = self.staging_bytes.max(staged_bytes);
        self.steps.push_and_get_key(Superstep {
            name: name.into(),
            layer: None,
            kind,
            before: phases.before.scheduled(),
            compute: phases.compute,
            after: phases.after.scheduled(),
            host: None,
            uses,
            cost: self.model.end_step(),
        })
    }
}
