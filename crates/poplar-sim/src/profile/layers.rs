//! A network's costs by layer.
//!
//! One layer is several steps and variables: a product copies its operands, multiplies them, and
//! adds up partial sums. Each of those carries the name that [`Graph::layer`](crate::Graph::layer)
//! was given, and here they are totalled by it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::{self, Formatter};

use super::display::{Bytes, Count, Name, Percent};
use super::{Cycles, Profile, Step, Variable};

const LAYERS_SHOWN: usize = 8;

/// The steps and variables that were built inside [`Graph::layer`](crate::Graph::layer) with one
/// name, and their totals.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layer<'a> {
    /// Its name, as it was given.
    pub name: &'a str,
    /// Its steps, in program order.
    pub steps: Vec<&'a Step>,
    /// Its weights, results and temporaries.
    pub variables: Vec<&'a Variable>,
}

impl Layer<'_> {
    /// The time of its steps.
    pub fn cycles(&self) -> Cycles {
        self.steps.iter().map(|step| step.cycles).sum()
    }

    /// What tiles received from other tiles in its steps.
    pub fn exchange_bytes(&self) -> u64 {
        self.sum(|step| step.exchange_bytes)
    }

    /// The multiply-adds of its matrix products and convolutions.
    pub fn multiply_adds(&self) -> u64 {
        self.sum(|step| step.multiply_adds)
    }

    /// The cycles that those would take at the peak rate of the chips that did them. This over its
    /// [device cycles](Cycles::device) is the share of the peak rate that the layer reaches.
    pub fn peak_cycles(&self) -> u64 {
        self.sum(|step| {
            // A chip that only sends an operand takes part too, but lends no matrix units.
            let computing = step.chips.iter().filter(|time| time.cycles.compute > 0);
            step.peak_cycles.div_ceil(computing.count().max(1) as u64)
        })
    }

    /// The bytes of all its variables, which need not all be live at once.
    pub fn memory_bytes(&self) -> u64 {
        let shares = self.bytes_by_tile().into_iter();
        shares.map(|(_, bytes)| bytes).sum()
    }

    /// The tiles that hold any of its variables, in order, each with its bytes.
    pub fn bytes_by_tile(&self) -> Vec<(usize, u64)> {
        Variable::bytes_by_tile(self.variables.iter().copied())
    }

    fn sum(&self, count: impl Fn(&Step) -> u64) -> u64 {
        let counts = self.steps.iter().map(|step| count(step));
        counts.fold(0, u64::saturating_add)
    }
}

impl Profile {
    /// The layers, in the order of their first steps. Those that have only variables come last.
    ///
    /// ```
    /// use poplar_sim::prelude::*;
    ///
    /// let mut graph = Graph::new(Target::mk2());
    /// let x = graph.scalar_constant("x", 1.0f32, 0)?;
    /// let y = graph.layer("/encoder/dense").variable_on::<f32>("y", [], 7)?;
    /// let mut engine = graph.compile(Program::copy(&x, &y))?;
    /// engine.run()?;
    ///
    /// let profile = engine.profile();
    /// let dense = &profile.layers()[0];
    /// assert_eq!(dense.name, "/encoder/dense");
    /// assert_eq!(dense.cycles().device(), profile.device_cycles);
    /// assert_eq!(dense.exchange_bytes(), 4);
    /// assert_eq!(dense.bytes_by_tile(), [(7, 4)]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn layers(&self) -> Vec<Layer<'_>> {
        let mut layers = Vec::new();
        let mut positions = HashMap::new();
        let step_layers = self.steps.iter().map(|step| &step.layer);
        let variable_layers = self.variables.iter().map(|variable| &variable.layer);
        for name in step_layers.chain(variable_layers).flatten() {
            positions.entry(name).or_insert_with(|| {
                layers.push(Layer {
                    name,
                    steps: Vec::new(),
                    variables: Vec::new(),
                });
                layers.len() - 1
            });
        }

        for step in &self.steps {
            if let Some(name) = &step.layer {
                layers[positions[name]].steps.push(step);
            }
        }
        for variable in &self.variables {
            if let Some(name) = &variable.layer {
                layers[positions[name]].variables.push(variable);
            }
        }
        layers
    }

    /// The summary's table of the costliest layers. It is empty if there are none.
    pub(super) fn write_costliest_layers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut layers = self.layers();
        if layers.is_empty() {
            return Ok(());
        }
        layers.sort_by_cached_key(|layer| Reverse(layer.cycles().device()));
        let (shown, rest) = layers.split_at(layers.len().min(LAYERS_SHOWN));

        writeln!(
            f,
            "layers       cycles  share  of peak   exchanged      memory"
        )?;
        for layer in shown {
            self.write_layer_row(f, layer)?;
        }
        if rest.is_empty() {
            return Ok(());
        }

        let others = Layer {
            name: &format!("{} more", Count(rest.len() as u64)),
            steps: rest.iter().flat_map(|layer| layer.steps.clone()).collect(),
            variables: (rest.iter().flat_map(|layer| layer.variables.clone())).collect(),
        };
        self.write_layer_row(f, &others)
    }

    fn write_layer_row(&self, f: &mut Formatter<'_>, layer: &Layer<'_>) -> fmt::Result {
        let cycles = layer.cycles().device();
        // The host has no matrix units, and so no peak rate.
        let of_peak = if layer.multiply_adds() == 0 || self.target.is_host {
            String::from("-")
        } else {
            Percent(layer.peak_cycles(), cycles).to_string()
        };
        writeln!(
            f,
            "{:>19} {:>6} {of_peak:>8} {:>11} {:>11}  {}",
            Count(cycles),
            Percent(cycles, self.device_cycles),
            Bytes(layer.exchange_bytes()),
            Bytes(layer.memory_bytes()),
            Name(layer.name),
        )
    }
}
