//! Assembles a [`Kernel`] from a list of values, each defined from earlier ones.
//!
//! Equal values are defined once, so a part that an expression repeats is computed once.
//!
//! The builder also places the conversions between a value's stored and held forms (see
//! [`step`](super::step)). A `float16` stays wide until it is written, so it is rounded once. A
//! narrow integer must wrap after every operation, so it is narrowed and widened again:
//!
//! ```text
//! float16   a * b + c    read, widen, mul,                add, narrow
//! uint8     a * b + c    read, widen, mul, narrow, widen, add, narrow
//! ```

use std::collections::HashMap;

use poplar_sim::{DType, Target};

use super::kernel::Kernel;
use super::layout::KernelLayout;
use super::op::{BinaryOp, UnaryOp};
use super::schedule::{Definition, KernelOutput, ValueId, schedule};
use super::step::{Action, KernelSource};

/// A value in a [`KernelBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelValue {
    held: ValueId,
    dtype: DType,
}

impl KernelValue {
    /// Its type.
    pub fn dtype(self) -> DType {
        self.dtype
    }
}

/// Builds a [`Kernel`].
///
/// ```
/// use codelets::elementwise::{BinaryOp, KernelBuilder, KernelSource};
/// use poplar_sim::{DType, Target};
///
/// let mut builder = KernelBuilder::default();
/// let x = builder.read(KernelSource::Input(0), DType::U8);
/// let one = builder.constant(DType::U8, 1);
/// let sum = builder.binary(BinaryOp::Add, x, one);
/// let kernel = builder.finish(&[sum], &Target::mk2(), 1000);
/// ```
///
/// # Panics
/// The methods panic on operands of the wrong type, and past 65,535 live values. Checking a user's
/// expression is left to `popops`.
#[derive(Default)]
pub struct KernelBuilder {
    definitions: Vec<Definition>,
    ids: HashMap<Definition, ValueId>,
}

impl KernelBuilder {
    /// The elements of a field.
    pub fn read(&mut self, source: KernelSource, dtype: DType) -> KernelValue {
        let stored = self.define(Action::Read(source), dtype, &[]);
        let held = self.widen(stored, dtype);
        KernelValue { held, dtype }
    }

    /// A constant of `dtype`, from its bits in the type that `dtype` is
    /// [computed in](DType::computed_in). A `float16` constant thus has the range and the precision
    /// of `float32`.
    pub fn constant(&mut self, dtype: DType, bits: u64) -> KernelValue {
        let held = self.define(Action::Constant(bits.to_le_bytes()), dtype, &[]);
        KernelValue { held, dtype }
    }

    /// Applies an operation to one value.
    pub fn unary(&mut self, op: UnaryOp, x: KernelValue) -> KernelValue {
        assert!(op.domain().contains(x.dtype), "{op:?} of {x:?}");

        let result = self.define(Action::Unary(op), x.dtype, &[x.held]);
        let dtype = if op.is_test() { DType::Bool } else { x.dtype };
        self.wrap(result, dtype)
    }

    /// Applies an operation to two values of one type.
    pub fn binary(&mut self, op: BinaryOp, a: KernelValue, b: KernelValue) -> KernelValue {
        assert!(
            op.domain().contains(a.dtype) && a.dtype == b.dtype,
            "{op:?} of {a:?} and {b:?}"
        );

        let (op, operands) = op.mirrored([a.held, b.held]);
        let result = self.define(Action::Binary(op), a.dtype, &operands);
        let dtype = if op.is_comparison() {
            DType::Bool
        } else {
            a.dtype
        };
        self.wrap(result, dtype)
    }

    /// `a` where `condition` holds, and `b` elsewhere.
    pub fn select(
        &mut self,
        a: KernelValue,
        b: KernelValue,
        condition: KernelValue,
    ) -> KernelValue {
        assert!(
            a.dtype == b.dtype && condition.dtype == DType::Bool,
            "{a:?} or {b:?} by {condition:?}"
        );

        let dtype = a.dtype;
        let held = self.define(Action::Select, dtype, &[a.held, b.held, condition.held]);
        KernelValue { held, dtype }
    }

    /// Converts a value. A cast to `float16` rounds at once, even from `float16`.
    pub fn cast(&mut self, x: KernelValue, to: DType) -> KernelValue {
        let converted = if x.dtype.computed_in() == to.computed_in() {
            x.held
        } else {
            self.define(Action::Cast(to), x.dtype, &[x.held])
        };
        self.confine(converted, to)
    }

    /// The kernel that writes these values to its outputs, whose vertices together have `len`
    /// elements.
    pub fn finish(mut self, outputs: &[KernelValue], target: &Target, len: usize) -> Kernel {
        let store = |&KernelValue { held, dtype }| KernelOutput {
            stored: self.narrow(held, dtype),
            dtype,
        };
        let outputs: Vec<_> = outputs.iter().map(store).collect();

        let (prologue, body) = schedule(&self.definitions, &outputs);
        let layout = KernelLayout::new(&prologue, &body, target, len);
        Kernel::new([prologue, body].concat().into(), layout)
    }

    /// The result of an operation. An integer wraps at its own width, and a float stays as it is.
    fn wrap(&mut self, held: ValueId, dtype: DType) -> KernelValue {
        if dtype.is_integer() {
            self.confine(held, dtype)
        } else {
            KernelValue { held, dtype }
        }
    }

    /// What a held value would be after it was stored as `dtype` and read back.
    fn confine(&mut self, held: ValueId, dtype: DType) -> KernelValue {
        let stored = self.narrow(held, dtype);
        let held = self.widen(stored, dtype);
        KernelValue { held, dtype }
    }

    fn widen(&mut self, stored: ValueId, dtype: DType) -> ValueId {
        if dtype.computed_in() == dtype {
            return stored;
        }
        self.define(Action::Widen, dtype, &[stored])
    }

    fn narrow(&mut self, held: ValueId, dtype: DType) -> ValueId {
        if dtype.computed_in() == dtype {
            return held;
        }

        // Narrowing undoes widening, and the scheduler drops a widening that nothing else uses.
        let definition = &self.definitions[held.index()];
        if definition.action == Action::Widen && definition.dtype == dtype {
            return definition.operands[0];
        }
        self.define(Action::Narrow, dtype, &[held])
    }

    fn define(&mut self, action: Action, dtype: DType, operands: &[ValueId]) -> ValueId {
        let definition = Definition {
            action,
            dtype,
            operands: operands.to_vec(),
        };
        *self.ids.entry(definition).or_insert_with_key(|new| {
            self.definitions.push(new.clone());
            ValueId::new(self.definitions.len() - 1)
        })
    }
}
