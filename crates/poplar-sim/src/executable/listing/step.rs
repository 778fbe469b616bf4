//! Prints one superstep: its moves and vertices in the order of their phases, then its model.

use std::fmt::{self, Formatter};

use super::INDENT;
use super::names::{BufferNames, Shortener};
use crate::codelet::call::{Access, Slot, SlotKind, Strip};
use crate::executable::{FROM, Move, Moves, Superstep, TO};
use crate::ids::{BufferId, CodeletId};
use crate::profile::display::{Count, Counted};

pub(super) struct StepPrinter<'a> {
    pub(super) step: &'a Superstep,
    pub(super) names: &'a BufferNames<'a>,
    pub(super) shortener: Shortener,
    pub(super) indent: usize,
}

impl StepPrinter<'_> {
    pub(super) fn print(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.moves(f, &self.step.before)?;
        for codelet in self.step.compute.codelets.keys() {
            self.vertices(f, codelet)?;
        }
        self.moves(f, &self.step.after)?;
        self.model(f)
    }

    fn moves(&self, f: &mut Formatter<'_>, moves: &Moves) -> fmt::Result {
        let one_move = |f: &mut Formatter<'_>, copy: &Move| {
            let [to, from] = [TO, FROM]
                .map(|side| self.run(copy.buffers[side], copy.offsets[side] as usize, copy.run));
            write!(f, "move {to} ← {from}")?;
            for dim in copy.loops.iter().rev() {
                let [to, from] = dim.stride;
                write!(f, ", {} times by ({to:+}, {from:+})", dim.size)?;
            }
            Ok(())
        };
        self.shortener.lines(f, self.indent, &moves.list, one_move)
    }

    fn vertices(&self, f: &mut Formatter<'_>, codelet: CodeletId) -> fmt::Result {
        let compute = &self.step.compute;
        let is_its_call = |&call: &usize| compute.calls[call].codelet == codelet;
        let calls: Vec<usize> = (0..compute.calls.len()).filter(is_its_call).collect();

        let indent = self.indent;
        let count = Counted(calls.len(), "vertex", "vertices");
        let name = compute.codelets[codelet].name();
        writeln!(f, "{:indent$}{count} of {name}", "")?;

        let vertex = |f: &mut Formatter<'_>, &call: &usize| {
            write!(f, "tile {}:", compute.details[call].tile)?;
            for (position, slot) in compute.slots_of(call).iter().enumerate() {
                let separator = if position == 0 { "" } else { ";" };
                write!(f, "{separator} {} ", self.step.field_name(call, slot))?;
                self.field(f, slot)?;
            }
            Ok(())
        };
        self.shortener.lines(f, indent + INDENT, &calls, vertex)
    }

    fn field(&self, f: &mut Formatter<'_>, slot: &Slot) -> fmt::Result {
        if slot.kind == SlotKind::Scratch {
            return write!(f, "is scratch of {}", slot.len);
        }
        f.write_str(match slot.access {
            Access::Read => "reads ",
            Access::Write => "writes ",
            Access::Update => "updates ",
        })?;
        if slot.kind == SlotKind::Vector {
            return f.write_str(&self.run(slot.buffer, slot.offset, slot.len));
        }

        let strips: Vec<Strip> = self.step.compute.strips_of(slot).collect();
        write!(f, "{{")?;
        self.shortener.inline(f, &strips, |f, strip| {
            f.write_str(&self.run(strip.buffer, strip.offset, strip.len))?;
            match strip.rows {
                1 => Ok(()),
                rows => write!(f, " {rows} times by {:+}", strip.stride),
            }
        })?;
        write!(f, "}}")
    }

    /// Consecutive elements of a buffer.
    fn run(&self, buffer: BufferId, start: usize, len: usize) -> String {
        match len {
            0 => "nothing".into(),
            1 => format!("{}[{start}]", self.names.of(buffer)),
            _ => format!("{}[{start}..{}]", self.names.of(buffer), start + len),
        }
    }

    /// What the busiest chip would do in one execution, which the moves above do not show.
    fn model(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let cost = &self.step.cost;
        let chips = cost.chips.iter();
        let times = chips.map(|(_, chip)| (chip.besides_vertices(), chip.vertex_cycles));
        let busiest = times.max_by_key(|(moves, vertices)| moves.total.saturating_add(*vertices));
        let (moves, vertices) = busiest.unwrap_or_default();
        let parts = [
            ("sync", moves.sync),
            ("exchange", moves.exchange),
            ("host", moves.host),
            ("copies", moves.compute),
            ("vertices", vertices),
        ];
        let parts = parts.into_iter().filter(|&(_, cycles)| cycles > 0);
        let parts: Vec<String> = parts
            .map(|(part, cycles)| format!("{part} {}", Count(cycles)))
            .collect();
        if parts.is_empty() {
            return Ok(());
        }

        let indent = self.indent;
        write!(f, "{:indent$}cycles: {}", "", parts.join(", "))?;
        let received = cost.tiles.iter().map(|(_, tile)| tile.received_bytes);
        match received.fold(0, u64::saturating_add) {
            0 => writeln!(f),
            bytes => writeln!(f, "; {} bytes between tiles", Count(bytes)),
        }
    }
}
