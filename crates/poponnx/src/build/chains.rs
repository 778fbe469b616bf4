//! Joins element-wise values into one expression, so that a chain takes one pass and one step.
//!
//! A map joins the chain of its readers if they all belong to one, since nothing else then needs it
//! stored. It stays apart if the chain would broadcast it, and so compute each element many times.
//!
//! ```text
//! x ─┬─ Div ─ Erf ─ Add ─┐
//!    └────────────────── Mul ─ Mul      ─▶      x * (erf(x / √2) + 1) * 0.5
//! ```

use std::collections::HashMap;

use popops::expr::Expr;

use super::readers::Readers;
use crate::trace::{Kind, Trace, Value};

/// The most values and operations in a chain's expression. An expression is a tree, in which a
/// value is written out at each mention, so without a limit it could double with every node.
const MAX_CHAIN_NODES: usize = 512;

/// A map's place in its chain.
#[derive(Clone, Copy)]
struct Link {
    /// The last value of the chain, which is the one that is stored.
    end: Value,
    /// How many times the chain's expression mentions the map.
    mentions: usize,
}

pub(super) fn join(trace: &mut Trace, outputs: &[Value]) {
    let readers = Readers::new(trace, outputs);
    let links = link(trace, &readers);

    for (&end, _) in links.iter().filter(|&(&value, link)| link.end == value) {
        let mut operands = Vec::new();
        let expr = expand(trace, &links, end, end, &mut operands);
        trace[end].kind = Kind::Map(expr);
        trace[end].operands = operands;
    }
}

fn expr_of(trace: &Trace, value: Value) -> Option<&Expr> {
    match &trace[value].kind {
        Kind::Map(expr) => Some(expr),
        _ => None,
    }
}

/// Gives each map its chain, from the last to the first.
fn link(trace: &Trace, readers: &Readers) -> HashMap<Value, Link> {
    let mut links = HashMap::new();
    let mut chain_nodes = HashMap::new();
    for &value in readers.needed.iter().rev() {
        let Some(expr) = expr_of(trace, value) else {
            continue;
        };

        let nodes = |link: &Link| link.mentions * expr.node_count();
        let joined = link_to_readers(trace, readers, &links, value).filter(|link| {
            trace[link.end].len() == trace[value].len()
                && chain_nodes[&link.end] + nodes(link) <= MAX_CHAIN_NODES
        });
        let link = joined.unwrap_or(Link {
            end: value,
            mentions: 1,
        });
        *chain_nodes.entry(link.end).or_insert(0) += nodes(&link);
        links.insert(value, link);
    }
    links
}

/// The link that a value would have in the chain of its readers, if they share one.
fn link_to_readers(
    trace: &Trace,
    readers: &Readers,
    links: &HashMap<Value, Link>,
    value: Value,
) -> Option<Link> {
    let readers = readers.of(value)?;
    let end = links.get(readers.first()?)?.end;

    let mut mentions = 0;
    for repeats in readers.chunk_by(|a, b| a == b) {
        let reader = repeats[0];
        let link = links.get(&reader).filter(|link| link.end == end)?;
        let is_value = |&input: &usize| trace[reader].operands[input] == value;
        mentions += link.mentions * expr_of(trace, reader)?.inputs().filter(is_value).count();
    }
    Some(Link { end, mentions })
}

/// A value as part of the expression of the chain that ends at `end`, whose operands it adds to.
fn expand(
    trace: &Trace,
    links: &HashMap<Value, Link>,
    end: Value,
    value: Value,
    operands: &mut Vec<Value>,
) -> Expr {
    let is_in_chain = links.get(&value).is_some_and(|link| link.end == end);
    let Some(expr) = expr_of(trace, value).filter(|_| is_in_chain) else {
        let known = operands.iter().position(|&operand| operand == value);
        let position = known.unwrap_or_else(|| {
            operands.push(value);
            operands.len() - 1
        });
        return Expr::placeholder(position + 1);
    };

    let own = trace[value].operands.iter();
    let arguments = own.map(|&operand| expand(trace, links, end, operand, operands));
    expr.substitute(&arguments.collect::<Vec<_>>())
}
