//! One node as its operator's function sees it: its inputs, its settings, and the trace to add to.

use std::ops::{Deref, DerefMut};

use poplar_sim::{DType, Result, Scalar};
use popops::expr::{Expr, Literal};

use crate::constant::to_float;
use crate::error::{ensure, refusal};
use crate::limits::MAX_SETTING_LEN;
use crate::node::Node;
use crate::trace::{Trace, Value};

/// It dereferences to the [`Trace`].
pub(super) struct Site<'a> {
    trace: &'a mut Trace,
    pub node: &'a Node,
    inputs: Vec<Option<Value>>,
    /// The inputs whose values are sure to be known.
    settings: &'static [usize],
    pub opset: i64,
}

impl<'a> Site<'a> {
    pub(super) fn new(
        trace: &'a mut Trace,
        node: &'a Node,
        inputs: Vec<Option<Value>>,
        settings: &'static [usize],
        opset: i64,
    ) -> Self {
        Self {
            trace,
            node,
            inputs,
            settings,
            opset,
        }
    }

    /// An input that the operator's table requires.
    pub(super) fn input(&self, position: usize) -> Value {
        self.optional(position).expect("the input is required")
    }

    pub(super) fn optional(&self, position: usize) -> Option<Value> {
        *self.inputs.get(position)?
    }

    /// All the inputs that are given.
    pub(super) fn inputs(&self) -> Vec<Value> {
        self.inputs.iter().flatten().copied().collect()
    }

    /// An expression in which `_1` is the node's first input, and so on.
    pub(super) fn map_inputs(&mut self, expr: Expr) -> Result<Value> {
        self.trace.map(expr, &self.inputs())
    }

    /// The elements of an input that the table lists as a setting, if it is given.
    pub(super) fn scalars(&mut self, position: usize) -> Result<Option<Vec<Scalar>>> {
        debug_assert!(self.settings.contains(&position));
        let Some(value) = self.optional(position) else {
            return Ok(None);
        };
        let len = self[value].len();
        ensure!(
            len <= MAX_SETTING_LEN,
            "input {position} has {len} elements, past the limit of {MAX_SETTING_LEN} for a setting"
        );
        Ok(Some(self.evaluate(value)?.scalars().collect()))
    }

    /// A setting of floats, which is empty if it is left out.
    pub(super) fn floats(&mut self, position: usize) -> Result<Vec<f64>> {
        let scalars = self.scalars(position)?.unwrap_or_default();
        Ok(scalars.into_iter().map(to_float).collect())
    }

    /// A setting of integers, if it is given.
    pub(super) fn optional_ints(&mut self, position: usize) -> Result<Option<Vec<i64>>> {
        let to_int = |scalar| match scalar {
            Scalar::Integer(x) => Ok(x.min(i64::MAX.into()) as i64),
            _ => Err(refusal(format!("input {position} must be of integers"))),
        };
        let scalars = self.scalars(position)?;
        (scalars.map(|scalars| scalars.into_iter().map(to_int).collect())).transpose()
    }

    /// A setting of integers, which is empty if it is left out.
    pub(super) fn ints(&mut self, position: usize) -> Result<Vec<i64>> {
        Ok(self.optional_ints(position)?.unwrap_or_default())
    }

    pub(super) fn int(&mut self, position: usize) -> Result<i64> {
        match self.ints(position)?[..] {
            [only] => Ok(only),
            _ => Err(refusal(format!("input {position} must be one integer"))),
        }
    }

    /// A list that is an attribute in earlier opsets, and an input in later ones.
    pub(super) fn attribute_or_input(
        &mut self,
        name: &str,
        position: usize,
    ) -> Result<Option<Vec<i64>>> {
        match self.node.ints(name) {
            Some(ints) => Ok(Some(ints.to_vec())),
            None => self.optional_ints(position),
        }
    }

    /// The axis of the first input that the attribute `axis` names.
    pub(super) fn axis_attribute(&self, default: i64) -> Result<usize> {
        let number = self.node.int("axis").unwrap_or(default);
        axis(number, self.rank(self.input(0)))
    }

    /// The shape of the first input, which has a batch axis, a channel axis and maybe others.
    pub(super) fn shape_with_channels(&self) -> Result<Vec<usize>> {
        let shape = self.shape(self.input(0));
        ensure!(
            shape.len() >= 2,
            "its input of shape {shape:?} has no axis of channels"
        );
        Ok(shape)
    }

    /// A value of one axis as a view of `rank` axes, which has it at `axis` and broadcasts along
    /// the others.
    pub(super) fn along(&mut self, value: Value, axis: usize, rank: usize) -> Result<Value> {
        let mut shape = vec![1; rank];
        shape[axis] = self[value].len();
        self.reshape(value, &shape)
    }
}

impl Deref for Site<'_> {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        self.trace
    }
}

impl DerefMut for Site<'_> {
    fn deref_mut(&mut self) -> &mut Trace {
        self.trace
    }
}

/// The axis that a number names, where a negative one counts from the end.
pub(super) fn axis(number: i64, rank: usize) -> Result<usize> {
    let from_start = if number < 0 {
        number + rank as i64
    } else {
        number
    };
    ensure!(
        (0..rank as i64).contains(&from_start),
        "there is no axis {number} among {rank}"
    );
    Ok(from_start as usize)
}

/// The distinct axes that some numbers name, in the order given.
pub(super) fn axes(numbers: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    for &number in numbers {
        let axis = axis(number, rank)?;
        ensure!(!axes.contains(&axis), "axis {axis} is named twice");
        axes.push(axis);
    }
    Ok(axes)
}

/// A count or a size, which `what` names for the error.
pub(super) fn size(what: &str, number: i64) -> Result<usize> {
    let size = usize::try_from(number).ok();
    let size = size.filter(|&size| size <= poplar_sim::limits::MAX_ELEMENTS);
    size.ok_or_else(|| refusal(format!("{what} cannot be {number}")))
}

pub(super) fn sizes(what: &str, numbers: &[i64]) -> Result<Vec<usize>> {
    numbers.iter().map(|&number| size(what, number)).collect()
}

/// The literal that is zero beside a value of this type.
pub(super) fn zero(dtype: DType) -> Literal {
    match dtype {
        DType::Bool => false.into(),
        _ => 0.into(),
    }
}
