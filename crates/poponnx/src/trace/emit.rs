//! Adds the values of a trace to a graph, one at a time.
//!
//! A stored constant gets its variable from its first reader, in that reader's layer and layout. If
//! it is read through a reshape or a transposition, the view is undone on the new variable, so the
//! weight is put in order once, as it is loaded:
//!
//! ```text
//! the model    Stored ─▶ Permute ─▶ Product
//! the graph    set_initial_bytes( inverse permutation of ( the product's create_input ) )
//! ```

use std::collections::HashMap;
use std::rc::Rc;

use poplar_sim::mapping::Split;
use poplar_sim::{Graph, Result, Scalar, Sequence, Tensor};
use popops::expr::{Expr, Literal, cast};

use super::{Definition, Kind, Trace, Value};
use crate::constant::Constant;

pub(crate) struct Emitter<'a> {
    trace: &'a Trace,
    /// The caller's tensors. Without them, the inputs are loaded from their known values.
    inputs: Option<&'a [Tensor]>,
    tensors: HashMap<Value, Tensor>,
    /// By the address of the function, which the values of one call share.
    call_results: HashMap<*const (), Vec<Tensor>>,
    /// Where the next small weight starts, so that they do not all pile up on the first tiles.
    next_tile: usize,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(trace: &'a Trace, inputs: Option<&'a [Tensor]>) -> Self {
        Self {
            trace,
            inputs,
            tensors: HashMap::new(),
            call_results: HashMap::new(),
            next_tile: 0,
        }
    }

    /// Adds a value whose operands have been emitted. A weight waits for its reader.
    pub(crate) fn emit(
        &mut self,
        graph: &mut Graph,
        prog: &mut Sequence,
        value: Value,
    ) -> Result<()> {
        let definition = &self.trace[value];
        if self.trace.weight(value).is_some() {
            return Ok(());
        }

        let graph = &mut *graph.layer(&definition.layer);
        let tensor = match &definition.kind {
            Kind::Input(number, known) => self.input(graph, *number, known.as_ref())?,
            // A constant map may have only literals, and needs an operand to run on.
            Kind::Map(expr) if !definition.is_constant => {
                self.map(graph, prog, definition, expr)?
            }
            Kind::Call { function, index } => {
                let call = Rc::as_ptr(function).cast();
                if !self.call_results.contains_key(&call) {
                    let results = self.apply(graph, prog, definition)?;
                    self.call_results.insert(call, results);
                }
                self.call_results[&call][*index].clone()
            }
            _ => self.apply(graph, prog, definition)?.remove(0),
        };
        self.tensors.insert(value, tensor);
        Ok(())
    }

    /// The tensor of a value that has been emitted. A weight that has none yet is spread evenly.
    pub(crate) fn tensor(&mut self, graph: &mut Graph, value: Value) -> Result<Tensor> {
        if let Some((name, _)) = self.unloaded_weight(value) {
            let definition = &self.trace[value];
            let variable = graph.variable_of(name, definition.dtype, &definition.shape)?;

            let split = Split::linear(graph.target(), definition.dtype);
            graph.map_split(&variable, split, self.next_tile..)?;
            self.next_tile += split.parts(variable.len()).len();
            self.load(graph, value, variable)?;
        }
        Ok(self.tensors[&value].clone())
    }

    /// The tensor that later readers of a value will get, if it has one yet.
    pub(crate) fn tensor_mut(&mut self, value: Value) -> Option<&mut Tensor> {
        self.tensors.get_mut(&value)
    }

    /// Makes the next reader of each weight load it anew.
    pub(crate) fn forget_weights(&mut self) {
        let trace = self.trace;
        (self.tensors).retain(|&value, _| trace.weight(value).is_none());
    }

    fn unloaded_weight(&self, value: Value) -> Option<(&'a Rc<str>, &'a Constant)> {
        let weight = self.trace.weight(value);
        weight.filter(|_| !self.tensors.contains_key(&value))
    }

    fn input(&self, graph: &mut Graph, number: usize, known: Option<&Constant>) -> Result<Tensor> {
        if let Some(inputs) = self.inputs {
            return Ok(inputs[number].clone());
        }

        let known = known.expect("an input that decides a shape comes with its values");
        let variable = graph.variable_of("input", known.dtype, &known.shape)?;
        graph.map_linearly(&variable)?;
        graph.set_initial_bytes(&variable, known.bytes.clone())?;
        Ok(variable)
    }

    fn apply(
        &mut self,
        graph: &mut Graph,
        prog: &mut Sequence,
        reader: &Definition,
    ) -> Result<Vec<Tensor>> {
        let trace = self.trace;
        let shapes = reader.operands.iter();
        let shapes: Vec<_> = shapes.map(|&operand| &trace[operand].shape[..]).collect();

        let mut tensors = Vec::new();
        for (position, &operand) in reader.operands.iter().enumerate() {
            let dtype = trace[operand].dtype;
            if let Some((name, _)) = self.unloaded_weight(operand)
                && let Some(variable) =
                    (reader.kind).create_operand(graph, name, dtype, &shapes, position)
            {
                self.load(graph, operand, variable?)?;
            }
            tensors.push(self.tensor(graph, operand)?);
        }
        (reader.kind).apply(graph, prog, &tensors, reader.dtype, &reader.shape)
    }

    fn load(&mut self, graph: &mut Graph, weight: Value, variable: Tensor) -> Result<()> {
        let mut view = variable.clone();
        let mut definition = &self.trace[weight];
        while let [source] = definition.operands[..] {
            view = match &definition.kind {
                Kind::Permute(order) => {
                    view.dim_shuffle_partial(Vec::from_iter(0..order.len()), order)?
                }
                _ => view.reshape(&self.trace[source].shape)?,
            };
            definition = &self.trace[source];
        }

        let (_, constant) = self.trace.weight(weight).expect("it is a weight");
        graph.set_initial_bytes(&view, constant.bytes.clone())?;
        self.tensors.insert(weight, variable);
        Ok(())
    }

    /// A map, with each operand that is one number written into the expression.
    fn map(
        &mut self,
        graph: &mut Graph,
        prog: &mut Sequence,
        definition: &Definition,
        expr: &Expr,
    ) -> Result<Tensor> {
        let mut tensors = Vec::new();
        let mut arguments = Vec::new();
        for &operand in &definition.operands {
            arguments.push(match self.trace.literal(operand) {
                Some(scalar) => cast(to_literal(scalar), self.trace[operand].dtype),
                None => {
                    tensors.push(self.tensor(graph, operand)?);
                    Expr::placeholder(tensors.len())
                }
            });
        }

        let expr = expr.substitute(&arguments);
        popops::map(graph, prog, &expr, &Vec::from_iter(&tensors))?.broadcast_to(&definition.shape)
    }
}

impl Trace {
    /// The stored constant that a value is, or is a rearrangement of, with its name.
    pub(crate) fn weight(&self, mut value: Value) -> Option<(&Rc<str>, &Constant)> {
        loop {
            match &self[value].kind {
                Kind::Stored(name, constant) => return Some((name, constant)),
                Kind::Reshape | Kind::Permute(_) if self[value].is_constant => {
                    value = self[value].operands[0];
                }
                _ => return None,
            }
        }
    }
}

fn to_literal(scalar: Scalar) -> Literal {
    match scalar {
        Scalar::Bool(x) => Literal::Bool(x),
        Scalar::Integer(x) => Literal::Int(x),
        Scalar::Float(x) => Literal::Float(x),
    }
}
