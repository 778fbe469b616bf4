//! Assembles a [`Kernel`] from a list of values, each defined from earlier ones.
//!
//! Equal values are computed once, unused ones not at all, and those that are the same for every element only
//! for the first block. A `float16` value is held as `float32` from when it is read until it is written.

use std::collections::HashMap;

use half::f16;
use poplar_sim::DType;

use super::kernel::{Kernel, Op, Place, Source, Step};
use super::{BinaryOp, UnaryOp};

/// The most values that keep a register from block to block. Any more are computed again for each block.
const MAX_HOISTED: usize = 16;

/// A value in a [`KernelBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    id: usize,
    dtype: DType,
}

impl Value {
    /// Its type.
    pub fn dtype(self) -> DType {
        self.dtype
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Definition {
    op: Op,
    dtype: DType,
    operands: Vec<usize>,
}

/// Builds a [`Kernel`].
///
/// # Panics
/// The methods panic on operands of the wrong type, and past 65,535 live values. Checking a user's expression
/// is left to `popops`.
#[derive(Default)]
pub struct KernelBuilder {
    definitions: Vec<Definition>,
    ids: HashMap<Definition, usize>,
}

impl KernelBuilder {
    /// The elements of a field.
    pub fn read(&mut self, source: Source, dtype: DType) -> Value {
        let stored = self.define(Op::Read(source), dtype, &[]);
        let id = if dtype == DType::F16 { self.define(Op::Widen, dtype, &[stored]) } else { stored };
        Value { id, dtype }
    }

    /// The element of `dtype` that has these bits.
    pub fn constant(&mut self, dtype: DType, bits: u64) -> Value {
        let bits = match dtype {
            DType::F16 => f16::from_bits(bits as u16).to_f32().to_bits().into(),
            _ => bits,
        };
        Value { id: self.define(Op::Constant(bits.to_le_bytes()), dtype, &[]), dtype }
    }

    /// Applies an operation.
    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        assert!(op.domain().contains(x.dtype), "{op:?} of {x:?}");
        let id = self.define(Op::Unary(op), x.dtype, &[x.id]);
        Value { id, dtype: if op.is_test() { DType::Bool } else { x.dtype } }
    }

    /// Applies an operation.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        assert!(op.domain().contains(a.dtype) && a.dtype == b.dtype, "{op:?} of {a:?} and {b:?}");
        let id = match op {
            BinaryOp::Gt => self.define(Op::Binary(BinaryOp::Lt), a.dtype, &[b.id, a.id]),
            BinaryOp::Gteq => self.define(Op::Binary(BinaryOp::Lteq), a.dtype, &[b.id, a.id]),
            _ => self.define(Op::Binary(op), a.dtype, &[a.id, b.id]),
        };
        Value { id, dtype: if op.is_comparison() { DType::Bool } else { a.dtype } }
    }

    /// `a` where `condition` holds, and `b` elsewhere.
    pub fn select(&mut self, a: Value, b: Value, condition: Value) -> Value {
        assert!(a.dtype == b.dtype && condition.dtype == DType::Bool, "{a:?} or {b:?} by {condition:?}");
        Value { id: self.define(Op::Select, a.dtype, &[a.id, b.id, condition.id]), dtype: a.dtype }
    }

    /// Converts a value. A cast to `float16` rounds at once, even from `float16`.
    pub fn cast(&mut self, x: Value, to: DType) -> Value {
        let held_alike = x.dtype == to || (x.dtype.is_float() && to.is_float());
        let mut id = if held_alike { x.id } else { self.define(Op::Cast(to), x.dtype, &[x.id]) };
        if to == DType::F16 {
            let stored = self.narrow(id);
            id = self.define(Op::Widen, to, &[stored]);
        }
        Value { id, dtype: to }
    }

    /// The kernel that writes these values to its outputs. It works in blocks small enough for its registers
    /// to fit `workspace_bytes`, if any are.
    pub fn finish(mut self, outputs: &[Value], workspace_bytes: usize) -> Kernel {
        let stored =
            |builder: &mut Self, x: &Value| if x.dtype == DType::F16 { builder.narrow(x.id) } else { x.id };
        let results: Vec<usize> = outputs.iter().map(|x| stored(&mut self, x)).collect();
        let mut schedule = Schedule::new(&self.definitions, &results);
        let prologue = schedule.prologue();
        let mut body = schedule.body(&results);
        for (index, (&id, output)) in results.iter().zip(outputs).enumerate() {
            let result = Place::Output { index: short(index), size: output.dtype.size() as u8 };
            if schedule.places[id] != result {
                let operands = [schedule.places[id], Place::None, Place::None];
                body.push(Step { op: Op::Copy, dtype: output.dtype, operands, result });
            }
        }
        Kernel::new(&prologue, &body, workspace_bytes)
    }

    fn narrow(&mut self, id: usize) -> usize {
        match &self.definitions[id] {
            Definition { op: Op::Widen, operands, .. } => operands[0],
            _ => self.define(Op::Narrow, DType::F16, &[id]),
        }
    }

    fn define(&mut self, op: Op, dtype: DType, operands: &[usize]) -> usize {
        *self.ids.entry(Definition { op, dtype, operands: operands.to_vec() }).or_insert_with_key(|new| {
            self.definitions.push(new.clone());
            self.definitions.len() - 1
        })
    }
}

fn short(index: usize) -> u16 {
    index.try_into().expect("a kernel has fewer than 65,536 registers and outputs")
}

/// Orders the values that are needed, and gives each a place.
struct Schedule<'a> {
    definitions: &'a [Definition],
    /// How many reads of each value are still to come.
    uses: Vec<usize>,
    places: Vec<Place>,
    registers: usize,
    free: Vec<u16>,
}

impl<'a> Schedule<'a> {
    fn new(definitions: &'a [Definition], results: &[usize]) -> Self {
        let mut uses = vec![0; definitions.len()];
        for &id in results {
            uses[id] += 1;
        }
        for (id, definition) in definitions.iter().enumerate().rev() {
            if uses[id] > 0 {
                definition.operands.iter().for_each(|&operand| uses[operand] += 1);
            }
        }
        Self {
            definitions,
            uses,
            places: vec![Place::None; definitions.len()],
            registers: 0,
            free: Vec::new(),
        }
    }

    fn prologue(&mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (id, definition) in self.definitions.iter().enumerate() {
            let uniform = match definition.op {
                Op::Read(source) => matches!(source, Source::Scalar(_)),
                // Stochastic rounding differs from element to element.
                Op::Narrow => false,
                _ => definition.operands.iter().all(|&operand| self.places[operand] != Place::None),
            };
            if uniform && self.uses[id] > 0 && steps.len() < MAX_HOISTED {
                // A use that never comes keeps the register from being freed.
                self.uses[id] += 1;
                steps.push(self.emit(id, None));
            }
        }
        steps
    }

    fn body(&mut self, results: &[usize]) -> Vec<Step> {
        let sole_output: HashMap<usize, usize> =
            (0..results.len()).filter(|&k| self.uses[results[k]] == 1).map(|k| (results[k], k)).collect();
        let mut pending: Vec<usize> =
            (0..self.uses.len()).filter(|&id| self.uses[id] > 0 && self.places[id] == Place::None).collect();
        // What the outputs hold is saved before any is written.
        pending.sort_by_key(|&id| !matches!(self.definitions[id].op, Op::Read(Source::Output(_))));

        let mut steps = Vec::new();
        for id in pending {
            let definition = &self.definitions[id];
            match definition.op {
                Op::Read(Source::Input(index)) => {
                    self.places[id] = Place::Input { index, size: definition.dtype.size() as u8 };
                }
                Op::Read(Source::Output(_)) => steps.push(self.emit(id, None)),
                _ => steps.push(self.emit(id, sole_output.get(&id).copied())),
            }
        }
        steps
    }

    /// The step that computes a value, into `output` or else into a register that none of its operands holds.
    fn emit(&mut self, id: usize, output: Option<usize>) -> Step {
        let &Definition { op, dtype, ref operands } = &self.definitions[id];
        let size = op.result_size(dtype);
        let result = match output {
            Some(index) => Place::Output { index: short(index), size },
            None => Place::Register { index: self.allocate(), size },
        };
        self.places[id] = result;

        let mut step = Step { op, dtype, operands: [Place::None; 3], result };
        for (slot, &operand) in step.operands.iter_mut().zip(operands) {
            *slot = self.places[operand];
            self.uses[operand] -= 1;
            if let (0, Place::Register { index, .. }) = (self.uses[operand], *slot) {
                self.free.push(index);
            }
        }
        step
    }

    fn allocate(&mut self) -> u16 {
        self.free.pop().unwrap_or_else(|| {
            self.registers += 1;
            short(self.registers - 1)
        })
    }
}
