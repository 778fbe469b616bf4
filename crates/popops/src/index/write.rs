//! Adds the vertices that combine a slice into a table.

use std::ops::Range;

use codelets::index::{ApplyUpdates, CollectUpdates, Combine, Scatter};
use poplar_sim::mapping::Split;
use poplar_sim::{Bool, Graph, Program, Result, Sequence, Tensor, TensorList};

use super::table::{Selection, Table, slabs};

/// A slice on its way into a table.
struct Update<'a> {
    table: Table,
    selection: &'a Selection,
    /// As `[outer, lookups, inner]`.
    slice: Tensor,
    combine: Combine,
}

/// Combines `slice`, which must not be empty, into the selected entries of an axis.
pub(super) fn write(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    axis: usize,
    selection: &Selection,
    slice: &Tensor,
    combine: Combine,
) -> Result<()> {
    let table = Table::plan(graph, tensor, axis, selection, Some(combine))?;
    let slice = saved_from(graph, prog, tensor, slice)?;
    let update = Update {
        slice: table.about.align(&slice, selection.len())?,
        table,
        selection,
        combine,
    };

    for shares in update.table.placement.passes(selection.len()) {
        match &shares[..] {
            [all] => update.directly(graph, prog, all)?,
            _ => update.in_shares(graph, prog, &shares)?,
        }
    }
    Ok(())
}

/// `input`, or a copy of it if writing `table` would change it.
pub(super) fn saved_from(
    graph: &mut Graph,
    prog: &mut Sequence,
    table: &Tensor,
    input: &Tensor,
) -> Result<Tensor> {
    if !input.overlaps(table) {
        return Ok(input.clone());
    }

    let distinct = input.unbroadcast();
    let saved = graph.clone_like("saved", &distinct)?;
    prog.add(Program::copy(&distinct, &saved));
    saved.broadcast_to(input.shape())
}

impl Update<'_> {
    /// Each cell sees all of these lookups.
    fn directly(&self, graph: &mut Graph, prog: &mut Sequence, part: &Range<usize>) -> Result<()> {
        let step = graph.compute_set("update");
        for (stack, placed) in self.table.placement.layout.cells() {
            let (table, cell) = self
                .table
                .connect(graph, stack, &placed.entries, placed.tile)?;
            let (positions, lookups) = self.selection.part(part)?;
            let vertex = Scatter {
                table,
                positions,
                slice: slabs(&stack.of(&self.slice, part)?)?,
                cell,
                lookups,
                combine: self.combine,
            };
            graph.add_vertex(step, placed.tile, vertex)?;
        }
        prog.add(step);
        Ok(())
    }

    /// A cell has a tile for each share. Those collect their shares, and then each applies all of
    /// them to some of the cell's entries.
    fn in_shares(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        shares: &[Range<usize>],
    ) -> Result<()> {
        let layout = &self.table.placement.layout;
        let view = &self.table.about.view;
        let copies = shares.len();
        let flags = layout.stacks.len() * view.shape()[1];
        let all_collected = graph.variable_of("collected", view.dtype(), [copies * view.len()])?;
        let all_named = graph.variable::<Bool>("named", [copies * flags])?;

        let collect = graph.compute_set("collect");
        let apply = graph.compute_set("apply");
        let mut collected_end = 0;
        let mut named_end = 0;
        for (stack, placed) in layout.cells() {
            let cell = self.table.cell(stack, &placed.entries);
            let collected = next(&mut collected_end, copies * cell.entries * stack.columns());
            let collected = all_collected.slice(collected)?;
            let collected = collected.reshape([copies, cell.slabs, cell.entries, cell.width])?;
            let named = all_named.slice(next(&mut named_end, copies * cell.entries))?;
            let named = named.reshape([copies, cell.entries])?;

            for (copy, share) in shares.iter().enumerate() {
                let tile = placed.tile + copy;
                graph.map_to_tile(&collected.index(copy)?, tile)?;
                graph.map_to_tile(&named.index(copy)?, tile)?;

                let (positions, lookups) = self.selection.part(share)?;
                let vertex = CollectUpdates {
                    collected: slabs(&collected.index(copy)?)?,
                    named: named.index(copy)?,
                    positions,
                    slice: slabs(&stack.of(&self.slice, share)?)?,
                    cell,
                    lookups,
                    combine: self.combine,
                };
                graph.add_vertex(collect, tile, vertex)?;
            }

            for (tile, piece) in (placed.tile..).zip(Split::among(copies).parts(cell.entries)) {
                let entries = cell.first + piece.start..cell.first + piece.end;
                let (table, cell) = self.table.connect(graph, stack, &entries, tile)?;
                let collected = collected.slice_axis(2, piece.clone())?;
                let vertex = ApplyUpdates {
                    table,
                    collected: TensorList::rows(&collected.flatten_axes(2..4)?),
                    named: TensorList::rows(&named.slice_axis(1, piece)?),
                    cell,
                    combine: self.combine,
                };
                graph.add_vertex(apply, tile, vertex)?;
            }
        }
        prog.add(collect).add(apply);
        Ok(())
    }
}

/// The `len` positions from `end` on, which then moves past them.
fn next(end: &mut usize, len: usize) -> Range<usize> {
    *end += len;
    *end - len..*end
}
