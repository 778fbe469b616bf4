//! Drops the nodes and weights that no output needs, and puts each node after those that it reads.
//!
//! The format asks for that order, but tools that edit models break it, and other runtimes accept
//! their files. A file that is in order keeps its order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::damaged;
use crate::error::ModelError;
use crate::proto::{GraphProto, SparseTensorProto};

/// For each name, the position of the node that gives it a value, or `None` for an input or a
/// weight.
type Producers<'a> = HashMap<&'a str, Option<usize>>;

pub(super) fn keep_what_is_needed(graph: &mut GraphProto) -> Result<(), ModelError> {
    if graph.output.is_empty() {
        return Err(damaged("its graph has no outputs"));
    }
    let sources = sources_of_needed_nodes(graph, &producers(graph)?)?;
    let order = sorted(&sources).map_err(|position| {
        let name = &graph.node[position].name;
        damaged(format!("node `{name}` depends on a circle of nodes"))
    })?;

    let mut nodes: Vec<_> = graph.node.drain(..).map(Some).collect();
    graph.node = order.iter().filter_map(|&at| nodes[at].take()).collect();

    let read = graph.node.iter().flat_map(|node| &node.input);
    let ports = graph.input.iter().chain(&graph.output);
    let needed: HashSet<_> = read.chain(ports.map(|port| &port.name)).collect();
    (graph.initializer).retain(|weight| needed.contains(&weight.name));
    Ok(())
}

fn producers(graph: &GraphProto) -> Result<Producers<'_>, ModelError> {
    let inputs = graph.input.iter().map(|input| &input.name[..]);
    let weights = graph.initializer.iter().map(|weight| &weight.name[..]);
    let sparse = graph.sparse_initializer.iter().map(sparse_name);
    let given = inputs.chain(weights).chain(sparse);
    let mut producers: Producers<'_> = given.map(|name| (name, None)).collect();

    for (position, node) in graph.node.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            if producers.insert(name, Some(position)).is_some() {
                return Err(damaged(format!("two values have the name `{name}`")));
            }
        }
    }
    Ok(producers)
}

pub(super) fn sparse_name(weight: &SparseTensorProto) -> &str {
    weight.values.as_ref().map_or("", |values| &values.name)
}

/// For each node that an output needs, the nodes that it reads.
fn sources_of_needed_nodes(
    graph: &GraphProto,
    producers: &Producers<'_>,
) -> Result<Vec<Option<Vec<usize>>>, ModelError> {
    let producer_of = |name: &String| {
        let producer = producers.get(&name[..]).filter(|_| !name.is_empty());
        let missing = || damaged(format!("nothing gives `{name}` a value"));
        producer.copied().ok_or_else(missing).transpose()
    };

    let mut sources = vec![None; graph.node.len()];
    let outputs = graph.output.iter().map(|output| &output.name);
    let mut pending: Vec<usize> = outputs.filter_map(producer_of).collect::<Result<_, _>>()?;
    while let Some(position) = pending.pop() {
        if sources[position].is_none() {
            let inputs = graph.node[position].input.iter();
            let given = inputs.filter(|name| !name.is_empty());
            let read: Vec<usize> = given.filter_map(producer_of).collect::<Result<_, _>>()?;
            pending.extend(&read);
            sources[position] = Some(read);
        }
    }
    Ok(sources)
}

/// The needed nodes, each as early in the file's order as its sources allow. The error is a node
/// whose turn never comes.
fn sorted(sources: &[Option<Vec<usize>>]) -> Result<Vec<usize>, usize> {
    let mut readers = vec![Vec::new(); sources.len()];
    let mut awaited = vec![0; sources.len()];
    let mut ready = BinaryHeap::new();
    for (position, read) in sources.iter().enumerate() {
        let Some(read) = read else { continue };
        for &source in read {
            readers[source].push(position);
        }
        awaited[position] = read.len();
        if read.is_empty() {
            ready.push(Reverse(position));
        }
    }

    let mut order = Vec::new();
    while let Some(Reverse(position)) = ready.pop() {
        order.push(position);
        for &reader in &readers[position] {
            awaited[reader] -= 1;
            if awaited[reader] == 0 {
                ready.push(Reverse(reader));
            }
        }
    }
    let stuck = awaited.iter().position(|&count| count > 0);
    stuck.map_or(Ok(order), Err)
}
