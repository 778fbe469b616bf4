//! Adds the steps of a collective.
//!
//! In a ring, each chunk goes once round the chips. While it is reduced, it ends at its owner and
//! takes up each chip's part on the way. While it is gathered, it starts at its owner and leaves a
//! copy on each. All the chunks travel at once, so every link is busy in every round:
//!
//! ```text
//!            chip 0      chip 1      chip 2
//! round 1    b2+b0       c0+c1       a1+a2
//! round 2    a1+a2+a0    b2+b0+b1    c0+c1+c2
//! ```

use std::ops::Range;

use codelets::index::{Combine, CombineVectors};
use poplar_sim::{ComputeSet, DType, Graph, Program, Result, Sequence, Tensor, TensorList};

use super::plan::{Algorithm, Collective, CollectivePlan, ring, spread};

/// A collective on arrays of `len` elements, while it is added to a graph.
pub(super) struct Steps<'a> {
    graph: &'a mut Graph,
    prog: &'a mut Sequence,
    algorithm: Algorithm,
    chips: usize,
    len: usize,
    dtype: DType,
}

/// Some elements of an array, and the chips that they visit. The last is their owner.
struct Journey {
    elements: Range<usize>,
    chips: Vec<usize>,
}

/// A variable whose first axis counts the chips, with each entry spread over its chip.
pub(super) fn on_each_chip(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
) -> Result<Tensor> {
    let variable = graph.variable_of(name, dtype, shape)?;
    for chip in 0..shape[0] {
        let array = variable.index(chip)?;
        let split = spread(graph.target(), array.len(), dtype);
        graph.map_split(&array, split, chip * graph.target().tiles_per_ipu..)?;
    }
    Ok(variable)
}

impl<'a> Steps<'a> {
    pub(super) fn new(
        graph: &'a mut Graph,
        prog: &'a mut Sequence,
        collective: Collective,
        dtype: DType,
        len: usize,
        algorithm: Option<Algorithm>,
    ) -> Self {
        let chips = graph.target().ipus;
        let plan = CollectivePlan::new(graph.target(), collective, len, dtype);
        tracing::debug!(%plan, ?algorithm, ?collective);

        let algorithm = match chips {
            1 => Algorithm::OneShot,
            _ => algorithm.unwrap_or(plan.algorithm),
        };
        Self {
            graph,
            prog,
            algorithm,
            chips,
            len,
            dtype,
        }
    }

    /// From `[chips, len]` to `[chips, len]`.
    pub(super) fn all_reduce(&mut self, arrays: &Tensor, combine: Combine) -> Result<Tensor> {
        if self.algorithm != Algorithm::OneShot {
            let chunks = self.reduce_scatter(arrays, combine)?;
            return self.all_gather(&chunks);
        }

        let out = self.graph.variable_of("out", self.dtype, arrays.shape())?;
        let step = self.graph.compute_set("reduce");
        for chip in 0..self.chips {
            self.combine_on(step, (chip, 0), arrays, &out.index(chip)?, combine)?;
        }
        self.prog.add(step);
        Ok(out)
    }

    /// From `[chips, len]` to `[len]`, with each chunk on its owner.
    pub(super) fn reduce_scatter(&mut self, arrays: &Tensor, combine: Combine) -> Result<Tensor> {
        if self.algorithm == Algorithm::Ring {
            return self.reduce_round_the_ring(arrays, combine);
        }

        let out = self.graph.variable_of("chunks", self.dtype, [self.len])?;
        let step = self.graph.compute_set("reduce");
        for chip in 0..self.chips {
            let parts = arrays.slice_axis(1, self.chunk(chip))?;
            self.combine_on(
                step,
                (chip, 0),
                &parts,
                &out.slice(self.chunk(chip))?,
                combine,
            )?;
        }
        self.prog.add(step);
        Ok(out)
    }

    fn reduce_round_the_ring(&mut self, arrays: &Tensor, combine: Combine) -> Result<Tensor> {
        let journeys = self.journeys();
        let part = |journey: &Journey, stop: usize| {
            arrays
                .index(journey.chips[stop])?
                .slice(journey.elements.clone())
        };
        let starts = journeys.iter().map(|journey| part(journey, 0));
        let mut so_far = Tensor::concat(&starts.collect::<Result<Vec<_>>>()?, 0)?;

        for stop in 1..self.chips {
            let next = self.graph.variable_of("chunks", self.dtype, [self.len])?;
            let step = self.graph.compute_set("reduce");
            for (number, journey) in journeys.iter().enumerate() {
                let arriving = so_far.slice(journey.elements.clone())?;
                let parts = Tensor::stack(&[arriving, part(journey, stop)?])?;
                let out = next.slice(journey.elements.clone())?;

                // The two halves that meet on a chip start on different halves of its tiles.
                let first_tile = number % 2 * self.graph.target().tiles_per_ipu / 2;
                self.combine_on(
                    step,
                    (journey.chips[stop], first_tile),
                    &parts,
                    &out,
                    combine,
                )?;
            }
            self.prog.add(step);
            so_far = next;
        }
        Ok(so_far)
    }

    /// From `[len]`, with each chunk on its owner, to `[chips, len]`.
    pub(super) fn all_gather(&mut self, chunks: &Tensor) -> Result<Tensor> {
        let shape = [self.chips, self.len];
        let out = on_each_chip(self.graph, "out", self.dtype, &shape)?;
        if self.algorithm != Algorithm::Ring {
            self.prog
                .add(Program::copy(&chunks.broadcast_to(shape)?, &out));
            return Ok(out);
        }

        // A journey is walked backwards from its owner, who takes its own copy in the first round.
        let journeys = self.journeys();
        let owner = self.chips - 1;
        self.prog.add(Program::write_undef(&out));
        for stop in (0..owner).rev() {
            let mut from = Vec::new();
            let mut to = Vec::new();
            for Journey { elements, chips } in &journeys {
                let copy_at = |stop: usize| out.index(chips[stop])?.slice(elements.clone());
                if stop + 1 == owner {
                    let original = chunks.slice(elements.clone())?;
                    from.extend([original.clone(), original]);
                    to.extend([copy_at(owner)?, copy_at(stop)?]);
                } else {
                    from.push(copy_at(stop + 1)?);
                    to.push(copy_at(stop)?);
                }
            }
            self.prog.add(Program::copy(
                &Tensor::concat(&from, 0)?,
                &Tensor::concat(&to, 0)?,
            ));
        }
        Ok(out)
    }

    /// The elements that a chip owns.
    fn chunk(&self, chip: usize) -> Range<usize> {
        chip * self.len / self.chips..(chip + 1) * self.len / self.chips
    }

    /// Two journeys for each chunk, in opposite directions. They are in the order of their
    /// elements.
    fn journeys(&self) -> Vec<Journey> {
        let mut journeys = Vec::new();
        for owner in 0..self.chips {
            let mut forwards = ring(self.chips);
            let place = forwards.iter().take_while(|&&chip| chip != owner).count();
            forwards.rotate_left(place + 1);
            let mut backwards = forwards.clone();
            backwards[..self.chips - 1].reverse();

            let Range { start, end } = self.chunk(owner);
            let middle = start.midpoint(end);
            for (elements, chips) in [(start..middle, forwards), (middle..end, backwards)] {
                journeys.push(Journey { elements, chips });
            }
        }
        journeys
    }

    /// Spreads `out` over a chip from one of its tiles on, and combines the rows of `parts` into
    /// it.
    fn combine_on(
        &mut self,
        step: ComputeSet,
        (chip, first_tile): (usize, usize),
        parts: &Tensor,
        out: &Tensor,
        combine: Combine,
    ) -> Result<()> {
        let tiles = self.graph.target().tiles_per_ipu;
        let split = spread(self.graph.target(), out.len(), self.dtype);
        for (number, piece) in (first_tile..).zip(split.parts(out.len())) {
            let tile = chip * tiles + number % tiles;
            let vertex = CombineVectors {
                parts: TensorList::rows(&parts.slice_axis(1, piece.clone())?),
                out: out.slice(piece)?,
                dtype: self.dtype,
                combine,
            };
            self.graph.map_to_tile(&vertex.out, tile)?;
            self.graph.add_vertex(step, tile, vertex)?;
        }
        Ok(())
    }
}
