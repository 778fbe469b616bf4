//! The table of operators: the inputs and attributes that each may have, and what it means.
//!
//! Each family has a file with its part of the table. An operator's function reads its node through
//! a [`Site`], and adds a few values to the trace. It need not fuse, fold or place anything, and it
//! may describe an optional output that nobody wants, since only what is read gets built.

mod activations;
mod arithmetic;
mod filling;
mod indexing;
mod norms;
mod pooling;
mod products;
mod reductions;
mod resize;
mod shapes;
mod site;
mod views;
mod window;

use std::collections::HashSet;
use std::ops::RangeInclusive;

use poplar_sim::Result;
use popops::expr::{_1, _2, Expr};

use self::site::Site;
use crate::error::ensure;
use crate::node::Node;
use crate::trace::{Trace, Value};

const FAMILIES: [&[Operator]; 11] = [
    activations::OPERATORS,
    arithmetic::OPERATORS,
    filling::OPERATORS,
    indexing::OPERATORS,
    norms::OPERATORS,
    pooling::OPERATORS,
    products::OPERATORS,
    reductions::OPERATORS,
    resize::OPERATORS,
    shapes::OPERATORS,
    views::OPERATORS,
];

/// In place of a count of inputs or outputs that has no limit.
const ANY: usize = usize::MAX;

pub(crate) struct Operator {
    pub name: &'static str,
    /// How many inputs a node may list. Those past the least may be left out.
    pub inputs: RangeInclusive<usize>,
    /// The most outputs.
    pub outputs: usize,
    /// Those of every supported opset.
    pub attributes: &'static [(&'static str, Rule)],
    /// The inputs whose values are read while the graph is built.
    settings: &'static [usize],
    /// The inputs of which only the type and the shape are used.
    examples: &'static [usize],
    meaning: Meaning,
}

enum Meaning {
    Unary(fn(Expr) -> Expr),
    Binary(fn(Expr, Expr) -> Expr),
    One(fn(&mut Site<'_>) -> Result<Value>),
    Many(fn(&mut Site<'_>) -> Result<Vec<Value>>),
}

/// The values that an attribute may have.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Int,
    Ints,
    Float,
    Floats,
    Tensor,
    /// An integer that is 0.
    Zero,
    /// The number of an element type.
    Type,
    /// A size for each of at most so many spatial axes.
    Window(usize),
    OneOf(&'static [&'static str]),
}

impl Operator {
    const fn with_meaning(
        name: &'static str,
        inputs: RangeInclusive<usize>,
        meaning: Meaning,
    ) -> Self {
        Self {
            name,
            inputs,
            outputs: 1,
            attributes: &[],
            settings: &[],
            examples: &[],
            meaning,
        }
    }

    const fn unary(name: &'static str, formula: fn(Expr) -> Expr) -> Self {
        Self::with_meaning(name, 1..=1, Meaning::Unary(formula))
    }

    const fn binary(name: &'static str, formula: fn(Expr, Expr) -> Expr) -> Self {
        Self::with_meaning(name, 2..=2, Meaning::Binary(formula))
    }

    const fn new(
        name: &'static str,
        inputs: RangeInclusive<usize>,
        function: fn(&mut Site<'_>) -> Result<Value>,
    ) -> Self {
        Self::with_meaning(name, inputs, Meaning::One(function))
    }

    const fn with_outputs(
        name: &'static str,
        inputs: RangeInclusive<usize>,
        outputs: usize,
        function: fn(&mut Site<'_>) -> Result<Vec<Value>>,
    ) -> Self {
        Self {
            outputs,
            ..Self::with_meaning(name, inputs, Meaning::Many(function))
        }
    }

    const fn attributes(self, attributes: &'static [(&'static str, Rule)]) -> Self {
        Self { attributes, ..self }
    }

    const fn settings(self, settings: &'static [usize]) -> Self {
        Self { settings, ..self }
    }

    const fn examples(self, examples: &'static [usize]) -> Self {
        Self { examples, ..self }
    }
}

pub(crate) fn find(op_type: &str) -> Option<&'static Operator> {
    let mut operators = FAMILIES.into_iter().flatten();
    operators.find(|operator| operator.name == op_type)
}

fn operator_of(node: &Node) -> &'static Operator {
    find(&node.op_type).expect("a network has only supported operators")
}

/// Adds a node to a trace, and returns a value for each output that it names.
pub(crate) fn apply(
    trace: &mut Trace,
    node: &Node,
    inputs: Vec<Option<Value>>,
    opset: i64,
) -> Result<Vec<Value>> {
    let operator = operator_of(node);
    let mut site = Site::new(trace, node, inputs, operator.settings, opset);
    let results = match operator.meaning {
        Meaning::Unary(formula) => vec![site.map_inputs(formula(_1))?],
        Meaning::Binary(formula) => vec![site.map_inputs(formula(_1, _2))?],
        Meaning::One(function) => vec![function(&mut site)?],
        Meaning::Many(function) => function(&mut site)?,
    };

    ensure!(
        node.outputs
            .iter()
            .skip(results.len())
            .all(String::is_empty),
        "it has {} outputs, but gives {} results",
        node.outputs.len(),
        results.len()
    );
    Ok(results)
}

/// The names of the values that are read while a graph is built, and of those that they are
/// computed from. The nodes are in order.
pub(crate) fn deciding_values(nodes: &[Node]) -> HashSet<String> {
    let mut deciding = HashSet::new();
    for node in nodes.iter().rev() {
        let operator = operator_of(node);
        let is_deciding = node.outputs.iter().any(|name| deciding.contains(name));
        for (position, name) in node.inputs.iter().enumerate() {
            let leads_on = is_deciding && !operator.examples.contains(&position);
            if !name.is_empty() && (leads_on || operator.settings.contains(&position)) {
                deciding.insert(name.clone());
            }
        }
    }
    deciding
}
