//! From a network and its inputs to steps in a graph.
//!
//! ```text
//! nodes ─▶ trace ─▶ fold ─▶ `fuse` ─▶ `chains` ─▶ `half` ─▶ `memory` ─▶ `chips`
//!                   constants  norms,     one map     float16    a chip and   the graph
//!                              epilogues  a chain     storage    room for each
//! ```
//!
//! Each pass but the last rewrites the trace, and knows nothing of ONNX.

mod chains;
mod chips;
mod fuse;
mod half;
mod memory;
mod readers;

use std::collections::HashMap;

use poplar_sim::{Graph, Result, Sequence, Tensor};

use crate::constant::Constant;
use crate::error::{ensure, in_node};
use crate::file::Network;
use crate::operators;
use crate::params::ModelParams;
use crate::trace::{Kind, Trace, Value};

/// What one of a network's inputs has been given.
pub(crate) enum Binding {
    /// A tensor, with the values that it will have in every run if they decide a shape.
    Tensor(Tensor, Option<Constant>),
    Constant(Constant),
}

/// Adds a network to a graph, and returns a tensor for each of its outputs. The inputs have been
/// checked against the network's.
pub(crate) fn build(
    graph: &mut Graph,
    prog: &mut Sequence,
    network: &Network,
    inputs: Vec<(&str, Binding)>,
    params: &ModelParams,
) -> Result<Vec<Tensor>> {
    let share = params.memory_share;
    ensure!(
        share > 0.0 && share <= 1.0,
        "the memory share is {share}, and must be above 0 and at most 1"
    );

    let mut trace = Trace::new()?;
    let mut values = HashMap::new();
    let mut tensors = Vec::new();
    for (name, weight) in &network.weights {
        values.insert(&name[..], trace.stored(name, weight.clone()));
    }
    for (name, binding) in inputs {
        trace.layer = name.into();
        let value = match binding {
            Binding::Constant(constant) => trace.stored(name, constant),
            Binding::Tensor(tensor, known) => {
                let kind = Kind::Input(tensors.len(), known);
                let value = trace.push(kind, &[], tensor.dtype(), tensor.shape());
                tensors.push(tensor);
                value
            }
        };
        values.insert(name, value);
    }
    let mut outputs = trace_nodes(&mut trace, network, values)?;

    trace.fold_constants(&outputs)?;
    fuse::fuse(&mut trace, &outputs);
    chains::join(&mut trace, &outputs);
    if params.half {
        (trace, outputs) = half::narrow(&trace, &outputs)?;
        trace.fold_constants(&outputs)?;
    }

    let steps = memory::plan(&mut trace, &outputs, graph.target(), share);
    chips::emit(graph, prog, &trace, &steps, &tensors, &outputs)
}

/// Returns the values of the network's outputs. `values` has its inputs and weights, by name.
fn trace_nodes<'a>(
    trace: &mut Trace,
    network: &'a Network,
    mut values: HashMap<&'a str, Value>,
) -> Result<Vec<Value>> {
    for node in &network.nodes {
        let given = |name: &String| (!name.is_empty()).then(|| values[&name[..]]);
        let inputs = node.inputs.iter().map(given).collect();

        trace.layer = node.name[..].into();
        let results = operators::apply(trace, node, inputs, network.opset);
        let results = results.map_err(|error| in_node(&node.name, error))?;
        values.extend(node.outputs.iter().map(String::as_str).zip(results));
    }

    let outputs = network.outputs.iter();
    Ok(outputs.map(|output| values[&output.name[..]]).collect())
}
