//! Assembles a [`Kernel`] from a list of values, each defined from earlier ones.
//!
//! Equal values are defined once, so a part that an expression repeats is computed once.
//!
//! The builder also places the conversions between the stored and the held form of `float16` (see
//! [`step`](super::step)). A value stays wide until it is written, so it is rounded once:
//!
//! ```text
//! a * b + c    read, widen, mul, add, narrow
//! ```

use std::collections::HashMap;

use poplar_sim::{DType, Target};

use super::kernel::Kernel;
use super::op::{BinaryOp, UnaryOp};
use super::run::KernelInput;
use super::schedule::{Definition, KernelOutput, ValueId};
use super::step::{Action, KernelSource, held_as};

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
/// use codelets::elementwise::{BinaryOp, BroadcastPattern, KernelBuilder, KernelInput, KernelSource};
/// use poplar_sim::{DType, Target};
///
/// let mut builder = KernelBuilder::default();
/// let x = builder.read(KernelSource::Input(0), DType::U8);
/// let one = builder.constant(DType::U8, 1);
/// let sum = builder.binary(BinaryOp::Add, x, one);
///
/// let input = KernelInput { dtype: DType::U8, pattern: BroadcastPattern::new([(1000, false)]) };
/// let kernel = builder.finish(vec![input], &[sum], &Target::mk2(), 1000);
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
        let held = self.define(Action::Constant(bits), dtype, &[]);
        KernelValue { held, dtype }
    }

    /// Applies an operation to one value.
    pub fn unary(&mut self, op: UnaryOp, x: KernelValue) -> KernelValue {
        assert!(op.domain().contains(x.dtype), "{op:?} of {x:?}");

        let held = self.define(Action::Unary(op), x.dtype, &[x.held]);
        let dtype = if op.is_test() { DType::Bool } else { x.dtype };
        KernelValue { held, dtype }
    }

    /// The float whose square root is `pow(x, 0.5)`. That is `x`, except that `pow` ignores the
    /// sign of −0 and of −∞, and a square root does not.
    pub fn radicand(&mut self, x: KernelValue) -> KernelValue {
        assert!(x.dtype.is_float(), "the radicand of {x:?}");

        let held = self.define(Action::Radicand, x.dtype, &[x.held]);
        KernelValue { held, ..x }
    }

    /// Applies an operation to two values of one type.
    pub fn binary(&mut self, op: BinaryOp, a: KernelValue, b: KernelValue) -> KernelValue {
        assert!(
            op.domain().contains(a.dtype) && a.dtype == b.dtype,
            "{op:?} of {a:?} and {b:?}"
        );

        let (op, operands) = op.mirrored([a.held, b.held]);
        let held = self.define(Action::Binary(op), a.dtype, &operands);
        let dtype = if op.is_comparison() {
            DType::Bool
        } else {
            a.dtype
        };
        KernelValue { held, dtype }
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
        let converted = if held_as(x.dtype) == held_as(to) {
            x.held
        } else {
            self.define(Action::Cast(to), x.dtype, &[x.held])
        };
        let stored = self.narrow(converted, to);
        let held = self.widen(stored, to);
        KernelValue { held, dtype: to }
    }

    /// The kernel that reads these inputs and writes these values to its outputs, whose vertices
    /// together have `len` elements.
    pub fn finish(
        mut self,
        inputs: Vec<KernelInput>,
        outputs: &[KernelValue],
        target: &Target,
        len: usize,
    ) -> Kernel {
        let store = |&KernelValue { held, dtype }| KernelOutput {
            stored: self.narrow(held, dtype),
            dtype,
        };
        let outputs: Vec<_> = outputs.iter().map(store).collect();
        Kernel::new(&self.definitions, inputs, &outputs, target, len)
    }

    fn widen(&mut self, stored: ValueId, dtype: DType) -> ValueId {
        if held_as(dtype) == dtype {
            return stored;
        }
        self.define(Action::Widen, dtype, &[stored])
    }

    fn narrow(&mut self, held: ValueId, dtype: DType) -> ValueId {
        if held_as(dtype) == dtype {
            return held;
        }

        // Narrowing undoes widening, and the scheduler drops a widening that nothing else uses.
        let definition = &self.definitions[held.index()];
        if definition.action == Action::Widen {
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
