//! Stores a model's `float32` weights and activations as `float16`, wherever that is safe.
//!
//! The narrow type enters at products and at tables of embeddings, and spreads from there to all
//! that is computed from them. Maps still compute in `float32`, and round once. These stay wide:
//!
//! - the terms and the results of sums, which outgrow `float16` long before the activations do;
//! - whatever no product leads to, such as positions, which must stay exact;
//! - *huge* values: constants past 65,504, such as a mask's −3.4 × 10³⁸, and maps and views of
//!   them. Narrowed, they would be −∞, and a row that is all masked would be NaN;
//! - whatever joins one of those with a narrow value, as a `Concat` may.
//!
//! The pass copies the trace, and adds a conversion wherever a reader needs the other type.

use std::collections::{HashMap, HashSet};

use poplar_sim::{DType, Result, f16};
use popops::expr::{_1, Expr, cast};

use super::readers::Readers;
use crate::constant::Constant;
use crate::trace::{Definition, Kind, Trace, Value};

const LARGEST_HALF: f32 = f16::MAX.to_f32_const();

/// Returns the new trace, and the outputs' values in it, which keep their types.
pub(super) fn narrow(old: &Trace, outputs: &[Value]) -> Result<(Trace, Vec<Value>)> {
    let readers = Readers::new(old, outputs);
    let mut pass = Narrowing {
        old,
        readers: &readers,
        new: Trace::new()?,
        copies: HashMap::new(),
        conversions: HashMap::new(),
        huge: HashSet::new(),
        summed: only_reduced(old, &readers),
    };
    for &value in &readers.needed {
        pass.copy(value)?;
    }

    let mut restore = |&output: &Value| {
        pass.new.layer = old[output].layer.clone();
        pass.converted(output, DType::F32)
    };
    let outputs = outputs.iter().map(&mut restore).collect();
    Ok((pass.new, outputs))
}

/// Its methods take values of the old trace, and return those of the new.
struct Narrowing<'a> {
    old: &'a Trace,
    readers: &'a Readers,
    new: Trace,
    copies: HashMap<Value, Value>,
    /// Each value in the type that its copy does not have.
    conversions: HashMap<Value, Value>,
    huge: HashSet<Value>,
    summed: HashSet<Value>,
}

impl Narrowing<'_> {
    fn copy(&mut self, value: Value) -> Result<()> {
        let definition = &self.old[value];
        self.new.layer = definition.layer.clone();
        let copy = match &definition.kind {
            Kind::Map(expr) => self.copy_map(value, expr),
            _ => self.copy_other(value)?,
        };
        self.copies.insert(value, copy);
        Ok(())
    }

    fn copy_other(&mut self, value: Value) -> Result<Value> {
        let definition = &self.old[value];
        let reads_huge = self.reads_huge(definition);
        let is_huge = match &definition.kind {
            Kind::Stored(_, constant) => is_huge(constant),
            kind => reads_huge && (kind.is_view() || matches!(kind, Kind::Gather(_))),
        };
        if is_huge {
            self.huge.insert(value);
        }

        let wants_narrow = match definition.kind {
            Kind::Product(_) => true,
            Kind::Gather(_) if self.old[definition.operands[0]].is_constant => true,
            _ => self.reads_narrowed(definition) && !self.reads_wide_activation(definition),
        };
        let operand_type = float_type(wants_narrow && !reads_huge);
        let operands = definition.operands.iter();
        let operands = operands.map(|&operand| self.converted(operand, operand_type));
        let operands: Vec<_> = operands.collect();

        let kind = definition.kind.clone();
        let dtype = match kind {
            // Only the call knows the type of its result.
            Kind::Call { .. } => return self.new.add(kind, &operands),
            Kind::Reduce(_) => definition.dtype,
            _ if definition.dtype == DType::F32 => operand_type,
            _ => definition.dtype,
        };
        Ok(self.new.push(kind, &operands, dtype, &definition.shape))
    }

    fn copy_map(&mut self, value: Value, expr: &Expr) -> Value {
        let old = self.old;
        let definition = &old[value];
        let is_single = definition.dtype == DType::F32;
        let is_huge = is_single && self.reads_huge(definition);
        if is_huge {
            self.huge.insert(value);
        }

        let is_product = |&reader: &Value| matches!(old[reader].kind, Kind::Product(_));
        let wants_narrow = match self.reads_narrowed(definition) {
            true => !self.summed.contains(&value),
            false => self.readers.all(value, is_product),
        };
        let is_narrow = is_single && !is_huge && wants_narrow;

        let mut operands = Vec::new();
        let mut arguments = Vec::new();
        for &operand in &definition.operands {
            // A single number is written into the expression, where it takes no room.
            let is_weight = old.weight(operand).is_some() && old.literal(operand).is_none();
            let copy = if is_narrow && is_weight {
                self.converted(operand, DType::F16)
            } else {
                self.copies[&operand]
            };
            operands.push(copy);
            arguments.push(cast(Expr::placeholder(operands.len()), old[operand].dtype));
        }

        let wide = expr.substitute(&arguments);
        let (expr, dtype) = match is_narrow {
            true => (cast(wide, DType::F16), DType::F16),
            false => (wide, definition.dtype),
        };
        (self.new).push(Kind::Map(expr), &operands, dtype, &definition.shape)
    }

    fn reads_huge(&self, definition: &Definition) -> bool {
        let mut operands = definition.operands.iter();
        operands.any(|operand| self.huge.contains(operand))
    }

    fn reads_narrowed(&self, definition: &Definition) -> bool {
        let mut operands = definition.operands.iter();
        operands.any(|operand| self.new[self.copies[operand]].dtype != self.old[*operand].dtype)
    }

    /// Whether an operand depends on the inputs, and has been left as `float32`.
    fn reads_wide_activation(&self, definition: &Definition) -> bool {
        definition.operands.iter().any(|operand| {
            !self.old[*operand].is_constant && self.new[self.copies[operand]].dtype == DType::F32
        })
    }

    /// A value that was `float32`, in one of the two types. Any other stays as it is.
    fn converted(&mut self, value: Value, dtype: DType) -> Value {
        let copy = self.copies[&value];
        if self.old[value].dtype != DType::F32 || self.new[copy].dtype == dtype {
            return copy;
        }
        *self.conversions.entry(value).or_insert_with(|| {
            let kind = Kind::Map(cast(_1, dtype));
            self.new.push(kind, &[copy], dtype, &self.old[value].shape)
        })
    }
}

/// The values that nothing but reductions reads, directly or through views.
fn only_reduced(trace: &Trace, readers: &Readers) -> HashSet<Value> {
    let mut reduced = HashSet::new();
    for &value in readers.needed.iter().rev() {
        let only_reduces = |reader: &Value| match &trace[*reader].kind {
            Kind::Reduce(_) => true,
            kind => kind.is_view() && reduced.contains(reader),
        };
        if readers.all(value, only_reduces) {
            reduced.insert(value);
        }
    }
    reduced
}

fn float_type(is_narrow: bool) -> DType {
    if is_narrow { DType::F16 } else { DType::F32 }
}

/// Whether a constant has a finite `float32` that `float16` cannot hold.
fn is_huge(constant: &Constant) -> bool {
    let is_too_large = |&bytes: &[u8; 4]| {
        let magnitude = f32::from_ne_bytes(bytes).abs();
        magnitude > LARGEST_HALF && magnitude.is_finite()
    };
    constant.dtype == DType::F32 && constant.bytes.as_chunks().0.iter().any(is_too_large)
}
