//! A model at the shapes of its inputs: a list of values, each with its type, its shape, and the
//! way to compute it from earlier ones.
//!
//! Operators add to a trace, and nothing is built until the whole of it is known. So a value that
//! nobody reads costs nothing, a weight can be laid out for its reader, and steps can be joined.
//!
//! No operator works out the shape of its result. The trace makes the library's call on stand-ins
//! in a scratch graph of one tile, and looks at what comes back. That also lets the library check
//! the operands while the node that is to blame is still known.

mod emit;
mod fold;
mod kind;

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use poplar_sim::{DType, Graph, Result, Scalar, Sequence, Target, Tensor};
use popops::expr::{self, _1, Expr};

pub(crate) use self::emit::Emitter;
pub(crate) use self::kind::{Kind, Norm, Product, Reduce};
use crate::constant::Constant;

/// A position in a [`Trace`]. A value comes after its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(usize);

#[derive(Clone)]
pub(crate) struct Definition {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub kind: Kind,
    pub operands: Vec<Value>,
    /// The name of the node that it belongs to.
    pub layer: Rc<str>,
    /// Whether it is the same in every run, as no input leads to it.
    pub is_constant: bool,
    /// How many stored values it is a view of, counting repeats. One that is no view is one.
    pub parts: usize,
}

impl Definition {
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * self.dtype.size()
    }
}

pub(crate) struct Trace {
    definitions: Vec<Definition>,
    /// The layer of the values that are added now.
    pub layer: Rc<str>,
    /// This computer as one tile, on which calls are tried and constants are folded.
    scratch: Target,
}

impl Trace {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            definitions: Vec::new(),
            layer: "".into(),
            scratch: Target::host().with_tiles(1)?,
        })
    }

    pub(crate) fn dtype(&self, value: Value) -> DType {
        self[value].dtype
    }

    pub(crate) fn shape(&self, value: Value) -> Vec<usize> {
        self[value].shape.clone()
    }

    pub(crate) fn rank(&self, value: Value) -> usize {
        self[value].shape.len()
    }

    /// The values that these need, themselves included, in order.
    pub(crate) fn needed_by(&self, results: &[Value]) -> Vec<Value> {
        self.reached_from(results, |_| true)
    }

    /// [`needed_by`](Self::needed_by), going on only through the values that `enters` accepts.
    fn reached_from(&self, results: &[Value], enters: impl Fn(&Definition) -> bool) -> Vec<Value> {
        let mut reached = BTreeSet::new();
        let mut pending = results.to_vec();
        while let Some(value) = pending.pop() {
            if reached.insert(value) && enters(&self[value]) {
                pending.extend(&self[value].operands);
            }
        }
        reached.into_iter().collect()
    }

    /// The one number that a stored constant repeats, however it has been reshaped or stretched.
    pub(crate) fn literal(&self, mut value: Value) -> Option<Scalar> {
        loop {
            match &self[value].kind {
                Kind::Stored(_, constant) if self[value].len() == 1 => {
                    return constant.scalars().next();
                }
                Kind::Reshape | Kind::Permute(_) | Kind::Broadcast if self[value].is_constant => {
                    value = self[value].operands[0];
                }
                _ => return None,
            }
        }
    }

    /// Adds a value whose type and shape are known.
    pub(crate) fn push(
        &mut self,
        kind: Kind,
        operands: &[Value],
        dtype: DType,
        shape: &[usize],
    ) -> Value {
        let is_constant = |&operand: &Value| self[operand].is_constant;
        let parts_of_operands = operands.iter().map(|&operand| self[operand].parts);
        let parts = match kind.is_view() {
            true => parts_of_operands.fold(0, usize::saturating_add),
            false => 1,
        };
        self.definitions.push(Definition {
            parts,
            dtype,
            shape: shape.to_vec(),
            is_constant: !matches!(kind, Kind::Input(..)) && operands.iter().all(is_constant),
            kind,
            operands: operands.to_vec(),
            layer: self.layer.clone(),
        });
        Value(self.definitions.len() - 1)
    }

    /// Adds a value of any kind that has operands. It has its first operand's type unless the
    /// operation says otherwise.
    pub(crate) fn add(&mut self, kind: Kind, operands: &[Value]) -> Result<Value> {
        self.add_shaped(kind, operands, &[])
    }

    fn add_shaped(&mut self, kind: Kind, operands: &[Value], shape: &[usize]) -> Result<Value> {
        let index = match kind {
            Kind::Call { index, .. } => index,
            _ => 0,
        };
        let result = self.try_out(&kind, operands, shape)?.remove(index);
        Ok(self.push(kind, operands, result.dtype(), result.shape()))
    }

    fn try_out(&self, kind: &Kind, operands: &[Value], shape: &[usize]) -> Result<Vec<Tensor>> {
        let mut graph = Graph::new(self.scratch.clone());
        let mut stand_ins = Vec::new();
        for &operand in operands {
            let stand_in =
                graph.variable_of("operand", self[operand].dtype, &self[operand].shape)?;
            graph.map_to_tile(&stand_in, 0)?;
            stand_ins.push(stand_in);
        }

        let dtype = stand_ins.first().map_or(DType::F32, Tensor::dtype);
        kind.apply(&mut graph, &mut Sequence::new(), &stand_ins, dtype, shape)
    }

    pub(crate) fn stored(&mut self, name: &str, constant: Constant) -> Value {
        let dtype = constant.dtype;
        let shape = constant.shape.clone();
        self.push(Kind::Stored(name.into(), constant), &[], dtype, &shape)
    }

    pub(crate) fn constant(&mut self, constant: Constant) -> Value {
        self.stored("constant", constant)
    }

    pub(crate) fn reshape(&mut self, mut value: Value, shape: &[usize]) -> Result<Value> {
        // A reshape that undoes another then leaves the strides as they were.
        if matches!(self[value].kind, Kind::Reshape) && self[value].shape != shape {
            value = self[value].operands[0];
        }
        if self[value].shape == shape {
            return Ok(value);
        }
        self.add_shaped(Kind::Reshape, &[value], shape)
    }

    pub(crate) fn broadcast(&mut self, value: Value, shape: &[usize]) -> Result<Value> {
        if self[value].shape == shape {
            return Ok(value);
        }
        self.add_shaped(Kind::Broadcast, &[value], shape)
    }

    pub(crate) fn permute(&mut self, value: Value, order: Vec<usize>) -> Result<Value> {
        self.add(Kind::Permute(order), &[value])
    }

    /// Adds any view of one value.
    pub(crate) fn view(
        &mut self,
        value: Value,
        view: impl Fn(&Tensor) -> Result<Tensor> + 'static,
    ) -> Result<Value> {
        let kind = Kind::View(Rc::new(move |operands| view(&operands[0])));
        self.add(kind, &[value])
    }

    /// Adds an element-wise expression, in which `_1` is the first operand.
    pub(crate) fn map(&mut self, expr: Expr, operands: &[Value]) -> Result<Value> {
        self.add(Kind::Map(expr), operands)
    }

    pub(crate) fn cast(&mut self, value: Value, dtype: DType) -> Result<Value> {
        if self[value].dtype == dtype {
            return Ok(value);
        }
        self.map(expr::cast(_1, dtype), &[value])
    }

    /// Adds any other operation. The function gets a tensor for each operand, and may be called
    /// several times, in different graphs.
    pub(crate) fn call(
        &mut self,
        operands: &[Value],
        function: impl Fn(&mut Graph, &mut Sequence, &[Tensor]) -> Result<Tensor> + 'static,
    ) -> Result<Value> {
        let results = self.call_many(operands, move |graph, prog, operands| {
            Ok(vec![function(graph, prog, operands)?])
        })?;
        Ok(results[0])
    }

    /// [`call`](Self::call), for an operation with several results.
    pub(crate) fn call_many(
        &mut self,
        operands: &[Value],
        function: impl Fn(&mut Graph, &mut Sequence, &[Tensor]) -> Result<Vec<Tensor>> + 'static,
    ) -> Result<Vec<Value>> {
        let function: Rc<kind::CallFn> = Rc::new(function);
        let kind = |index| Kind::Call {
            function: function.clone(),
            index,
        };

        let results = self.try_out(&kind(0), operands, &[])?;
        let push = |(index, result): (usize, &Tensor)| {
            self.push(kind(index), operands, result.dtype(), result.shape())
        };
        Ok(results.iter().enumerate().map(push).collect())
    }

    /// A constant of one axis that counts up from 0.
    pub(crate) fn iota(&mut self, dtype: DType, len: usize) -> Result<Value> {
        self.call(&[], move |graph, prog, _| {
            let counts = graph.variable_of("iota", dtype, [len])?;
            graph.map_linearly(&counts)?;
            popops::iota(graph, prog, &counts, 0)?;
            Ok(counts)
        })
    }
}

impl Index<Value> for Trace {
    type Output = Definition;

    fn index(&self, value: Value) -> &Definition {
        &self.definitions[value.0]
    }
}

impl IndexMut<Value> for Trace {
    fn index_mut(&mut self, value: Value) -> &mut Definition {
        &mut self.definitions[value.0]
    }
}
