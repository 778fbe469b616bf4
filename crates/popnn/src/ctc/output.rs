//! Wires the packing of each path's labels, a page to a tile.
//!
//! An output of one page takes one step, and each doubling of the pages takes one more.
//! [`ShiftLabels`] has the method.

use std::ops::Range;

use codelets::ctc::{ShiftLabels, WriteLabels};
use poplar_sim::{Graph, Result, Sequence, Tensor, TensorList};

use super::decoded::Decoded;
use super::plan::Plan;

/// Some positions of one path's output, and the tile that has them.
struct Page {
    entry: usize,
    path: usize,
    positions: Range<usize>,
    tile: usize,
}

impl Page {
    /// The page of a `[batch, paths, time, …]` tensor that lies `offset` positions after this one.
    /// It is short or empty where the path ends.
    fn of(&self, all: &Tensor<u32>, offset: usize) -> Result<Tensor<u32>> {
        let frames = all.shape()[2];
        let start = frames.min(self.positions.start + offset);
        let end = frames.min(self.positions.end + offset);
        all.index(self.entry)?.index(self.path)?.slice(start..end)
    }
}

/// One step: labels move by these `bits` of their distance, and so come from at most `reach` away.
struct Shift {
    bits: usize,
    reach: usize,
}

/// Maps and writes the labels, given the `[batch, time, paths, words]` gains and the lengths.
pub(super) fn pack_labels(
    graph: &mut Graph,
    prog: &mut Sequence,
    gains: &Tensor<u32>,
    plan: &Plan,
    decoded: &Decoded,
) -> Result<()> {
    let pages = pages(plan);
    let mut gains = gains.dim_shuffle([0, 2, 1, 3])?;
    for Shift { bits, reach } in shifts(plan) {
        let shifted = graph.variable("gains", gains.shape())?;
        let step = graph.compute_set("shift");
        for page in &pages {
            let vertex = ShiftLabels {
                near: page.of(&gains, 0)?,
                far: page.of(&gains, reach)?,
                length: decoded.lengths.index(page.entry)?.index(page.path)?,
                shifted: page.of(&shifted, 0)?,
                near_start: page.positions.start as u32,
                far_start: (page.positions.start + reach) as u32,
                bits: bits as u32,
                format: plan.history(),
            };
            graph.map_to_tile(&vertex.shifted, page.tile)?;
            graph.add_vertex(step, page.tile, vertex)?;
        }
        prog.add(step);
        gains = shifted;
    }

    let fields = decoded.label_fields()?;
    let step = graph.compute_set("write");
    for page in &pages {
        let mut labels = TensorList::new();
        for field in &fields {
            let field = page.of(field, 0)?;
            graph.map_to_tile(&field, page.tile)?;
            labels.push(&field);
        }

        let gains = page.of(&gains, 0)?;
        let vertex = WriteLabels { gains, labels };
        graph.add_vertex(step, page.tile, vertex)?;
    }
    prog.add(step);
    Ok(())
}

fn pages(plan: &Plan) -> Vec<Page> {
    let paths = plan.params().top_paths;
    let page_len = plan.page_len();

    let mut pages = Vec::new();
    for entry in 0..plan.shape().batch {
        for path in 0..paths {
            let starts = (0..plan.shape().frames).step_by(page_len);
            pages.extend(starts.enumerate().map(|(number, start)| Page {
                entry,
                path,
                positions: start..start + page_len,
                tile: plan.tile(entry, number * paths + path),
            }));
        }
    }
    pages
}

/// All the bits below a page at once, and then each higher bit that a distance can have.
fn shifts(plan: &Plan) -> Vec<Shift> {
    let page_len = plan.page_len();
    let mut shifts = vec![Shift {
        bits: page_len - 1,
        reach: page_len,
    }];

    let mut bit = page_len;
    while bit < plan.shape().frames {
        shifts.push(Shift {
            bits: bit,
            reach: bit,
        });
        bit *= 2;
    }
    shifts
}
