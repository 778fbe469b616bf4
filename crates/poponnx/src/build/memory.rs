//! Gives each step of a trace a chip, and each product the room that is left there.
//!
//! A chip takes a run of consecutive layers. It holds their weights throughout, and the activations
//! that are live at one step at a time. The runs are cut so that the fullest chip needs as little
//! as it can.

use std::collections::{HashMap, HashSet};

use poplar_sim::Target;

use crate::trace::{Kind, Trace, Value};

/// The part of a tile's free memory that a product may plan with. The rest is for vertex state,
/// exchange code and uneven mappings, which are known only once the graph is compiled.
const PLANNED_PART_OF_FREE_MEMORY: f64 = 0.7;
/// A model that leaves a product less than this share of a tile will not fit anyway, and smaller
/// slices would only make it slow to find that out.
const LEAST_MEMORY_SHARE: f64 = 0.05;

pub(super) struct Step {
    pub value: Value,
    /// The bytes of the weights that it is the first to read.
    weights: u64,
    /// The bytes of the activations that are live during it.
    activations: u64,
}

/// The steps of each chip in turn. `most_share` limits the memory share of products.
pub(super) fn plan(
    trace: &mut Trace,
    outputs: &[Value],
    target: &Target,
    most_share: f64,
) -> Vec<Vec<Step>> {
    let mut steps = measure(trace, outputs);
    // This computer's tiles share its memory, so nothing is gained by keeping layers apart.
    let chips = if target.is_host() { 1 } else { target.ipus };
    let tiles = (target.num_tiles() / chips) as f64;

    let mut by_chip = Vec::new();
    for &start in balanced_starts(&steps, chips).iter().rev() {
        by_chip.insert(0, steps.split_off(start));
    }

    for steps in &by_chip {
        let weights: u64 = steps.iter().map(|step| step.weights).sum();
        for step in steps {
            if let Kind::Product(product) = &mut trace[step.value].kind {
                let taken = (weights + step.activations) as f64 / tiles;
                let free = target.usable_bytes_per_tile() as f64 - taken;
                let share = PLANNED_PART_OF_FREE_MEMORY * free / target.bytes_per_tile as f64;
                product.memory_share = share.max(LEAST_MEMORY_SHARE).min(most_share);
            }
        }
    }
    by_chip
}

/// A step for each value that is needed and is no weight.
fn measure(trace: &Trace, outputs: &[Value]) -> Vec<Step> {
    let mut values = trace.needed_by(outputs);
    values.retain(|&value| trace.weight(value).is_none());

    // An activation lives until the last step that reads it or a view of it.
    let mut last_reads: HashMap<_, _> =
        outputs.iter().map(|&value| (value, values.len())).collect();
    for (position, value) in values.iter().enumerate().rev() {
        let is_view = trace[*value].kind.is_view();
        let read = if is_view { last_reads[value] } else { position };
        for &operand in &trace[*value].operands {
            let last = last_reads.entry(operand).or_insert(read);
            *last = read.max(*last);
        }
    }

    let mut loaded = HashSet::new();
    let mut freed_after = vec![0; values.len() + 1];
    let mut activations = 0;
    let mut steps = Vec::new();
    for (position, &value) in values.iter().enumerate() {
        let definition = &trace[value];
        if !definition.kind.is_view() {
            activations += definition.bytes() as u64;
            freed_after[last_reads[&value]] += definition.bytes() as u64;
        }

        let operands = definition.operands.iter().copied();
        let new_weights =
            operands.filter(|&operand| trace.weight(operand).is_some() && loaded.insert(operand));
        steps.push(Step {
            value,
            weights: new_weights.map(|weight| trace[weight].bytes() as u64).sum(),
            activations,
        });
        activations -= freed_after[position];
    }
    steps
}

/// The first step of each chip that is used, found by bisecting the bytes that a chip may need.
fn balanced_starts(steps: &[Step], chips: usize) -> Vec<usize> {
    let mut too_little = 0;
    let mut enough = u64::MAX / 2;
    while enough - too_little > 1 {
        let bytes = too_little.midpoint(enough);
        if starts_within(steps, bytes).is_some_and(|starts| starts.len() <= chips) {
            enough = bytes;
        } else {
            too_little = bytes;
        }
    }
    starts_within(steps, enough).unwrap_or_else(|| vec![0])
}

/// Fills each chip in turn up to so many bytes, unless one step alone needs more.
fn starts_within(steps: &[Step], bytes: u64) -> Option<Vec<usize>> {
    let mut starts = vec![0];
    let mut weights = 0;
    let mut activations = 0;
    for (position, step) in steps.iter().enumerate() {
        weights += step.weights;
        activations = step.activations.max(activations);
        if weights + activations > bytes {
            starts.push(position);
            weights = step.weights;
            activations = step.activations;
        }
        if weights + activations > bytes {
            return None;
        }
    }
    Some(starts)
}
