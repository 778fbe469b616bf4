//! Assembles a [`Kernel`] from a list of values, each defined from earlier ones.
//!
//! Equal values are defined once. A `float16` value is held as `float32` from when it is read until it is
//! written.

use std::collections::HashMap;

use half::f16;
use poplar_sim::{DType, Target};

use super::kernel::{Kernel, Op, Source};
use super::schedule::{Definition, schedule};
use super::{BinaryOp, UnaryOp};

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
        let id = if dtype == DType::F16 {
            self.define(Op::Widen, dtype, &[stored])
        } else {
            stored
        };
        Value { id, dtype }
    }

    /// The element of `dtype` that has these bits.
    pub fn constant(&mut self, dtype: DType, bits: u64) -> Value {
        let bits = match dtype {
            DType::F16 => f16::from_bits(bits as u16).to_f32().to_bits().into(),
            _ => bits,
        };
        Value {
            id: self.define(Op::Constant(bits.to_le_bytes()), dtype, &[]),
            dtype,
        }
    }

    /// Applies an operation.
    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        assert!(op.domain().contains(x.dtype), "{op:?} of {x:?}");
        let id = self.define(Op::Unary(op), x.dtype, &[x.id]);
        Value {
            id,
            dtype: if op.is_test() { DType::Bool } else { x.dtype },
        }
    }

    /// Applies an operation.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        assert!(
            op.domain().contains(a.dtype) && a.dtype == b.dtype,
            "{op:?} of {a:?} and {b:?}"
        );
        let id = match op {
            BinaryOp::Gt => self.define(Op::Binary(BinaryOp::Lt), a.dtype, &[b.id, a.id]),
            BinaryOp::Gteq => self.define(Op::Binary(BinaryOp::Lteq), a.dtype, &[b.id, a.id]),
            _ => self.define(Op::Binary(op), a.dtype, &[a.id, b.id]),
        };
        Value {
            id,
            dtype: if op.is_comparison() {
                DType::Bool
            } else {
                a.dtype
            },
        }
    }

    /// `a` where `condition` holds, and `b` elsewhere.
    pub fn select(&mut self, a: Value, b: Value, condition: Value) -> Value {
        assert!(
            a.dtype == b.dtype && condition.dtype == DType::Bool,
            "{a:?} or {b:?} by {condition:?}"
        );
        Value {
            id: self.define(Op::Select, a.dtype, &[a.id, b.id, condition.id]),
            dtype: a.dtype,
        }
    }

    /// Converts a value. A cast to `float16` rounds at once, even from `float16`.
    pub fn cast(&mut self, x: Value, to: DType) -> Value {
        let held_alike = x.dtype == to || (x.dtype.is_float() && to.is_float());
        let mut id = if held_alike {
            x.id
        } else {
            self.define(Op::Cast(to), x.dtype, &[x.id])
        };
        if to == DType::F16 {
            let stored = self.narrow(id);
            id = self.define(Op::Widen, to, &[stored]);
        }
        Value { id, dtype: to }
    }

    /// The kernel that writes these values to its outputs, whose vertices together have `len` elements.
    pub fn finish(mut self, outputs: &[Value], target: &Target, len: usize) -> Kernel {
        let stored = |builder: &mut Self, x: &Value| {
            if x.dtype == DType::F16 {
                builder.narrow(x.id)
            } else {
                x.id
            }
        };
        let results: Vec<_> = outputs
            .iter()
            .map(|x| (stored(&mut self, x), x.dtype))
            .collect();
        let (prologue, body) = schedule(&self.definitions, &results);
        Kernel::new(&prologue, &body, target, len)
    }

    fn narrow(&mut self, id: usize) -> usize {
        match &self.definitions[id] {
            Definition {
                op: Op::Widen,
                operands,
                ..
            } => operands[0],
            _ => self.define(Op::Narrow, DType::F16, &[id]),
        }
    }

    fn define(&mut self, op: Op, dtype: DType, operands: &[usize]) -> usize {
        *self
            .ids
            .entry(Definition {
                op,
                dtype,
                operands: operands.to_vec(),
            })
            .or_insert_with_key(|new| {
                self.definitions.push(new.clone());
                self.definitions.len() - 1
            })
    }
}
