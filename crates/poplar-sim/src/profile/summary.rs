//! The cost summary: totals, the fullest tile, and the costliest steps.

use std::fmt::{self, Display, Formatter};

use super::display::{Count, Counted, Name, Percent, Seconds};
use super::{Cycles, Profile};

const STEPS_SHOWN: usize = 8;
const HOLDERS_SHOWN: usize = 4;

impl Profile {
    /// The cycles, traffic and memory of the run, as text that is short enough to review as a snapshot and
    /// the same on any machine for an IPU target. Steps of one name are added up.
    pub fn cost_summary(&self) -> String {
        Summary(self).to_string()
    }

    /// All that the fullest tile holds at its peak, largest first: variables by name, and the rest in
    /// brackets. The bytes add up to [`max_tile_bytes`](super::Memory::max_tile_bytes).
    pub fn peak_contents(&self) -> Vec<(&str, u64)> {
        let variables = self.variable_groups().into_iter().filter_map(|group| {
            let live = group.live_at(self.memory.peak_step)?;
            Some((
                live.variables[0].name.as_str(),
                live.bytes_on(self.memory.fullest_tile),
            ))
        });
        let others = [
            ("(the step's buffers and scratch)", self.memory.temporaries),
            ("(vertex state)", self.memory.vertex_state),
            ("(code and stacks)", self.memory.reserved),
        ];
        let mut contents: Vec<_> = variables
            .chain(others)
            .filter(|&(_, bytes)| bytes > 0)
            .collect();
        contents.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        contents
    }
}

struct Summary<'a>(&'a Profile);

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(profile) = self;
        let (name, used) = (Name(&profile.target.name), Count(profile.tiles_used as u64));
        let tiles = Counted(profile.target.num_tiles(), "tile", "tiles");
        let vertices = Counted(profile.vertices, "vertex", "vertices");
        let steps = Counted(profile.steps.len(), "step", "steps");
        writeln!(
            f,
            "target    {name}: {used} of {tiles}, {vertices}, {steps}"
        )?;
        self.memory(f)?;
        if profile.has_run() {
            self.cycles(f)
        } else {
            writeln!(f, "cycles    none: the graph has not run")
        }
    }
}

impl Summary<'_> {
    fn memory(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(profile) = self;
        let (needed, available) = (profile.memory.max_tile_bytes, profile.target.bytes_per_tile);
        let (tile, step) = (profile.memory.fullest_tile, Name(profile.peak_step_name()));
        write!(
            f,
            "memory    tile {tile} needs {} of {} bytes at `{step}`",
            Count(needed),
            Count(available)
        )?;
        writeln!(f, "{}", if profile.fits() { "" } else { ": DOES NOT FIT" })?;
        let mut largest = profile.peak_contents().into_iter().take(HOLDERS_SHOWN);
        largest.try_for_each(|(name, bytes)| writeln!(f, "{:>19}  {}", Count(bytes), Name(name)))
    }

    fn cycles(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(profile) = self;
        let (between_tiles, with_host) = (Count(profile.exchange_bytes), Count(profile.host_bytes));
        writeln!(
            f,
            "exchange  {between_tiles} bytes between tiles, {with_host} with the host"
        )?;
        let total = profile.cycles.total;
        let parts = profile
            .cycles
            .parts()
            .map(|(part, cycles)| format!("{part} {}", Count(cycles)));
        writeln!(
            f,
            "cycles    {} ({}): {}",
            Count(total),
            Seconds(profile.target.seconds(total)),
            parts.join(", ")
        )?;

        let mut groups = profile.step_groups();
        groups.retain(|group| group.cycles.total > 0);
        let (shown, rest) = groups.split_at(groups.len().min(STEPS_SHOWN));
        let cost = |cycles: Cycles| {
            format!(
                "{:>19} {:>6}",
                Count(cycles.total),
                Percent(cycles.total, total)
            )
        };
        for group in shown {
            write!(
                f,
                "{}  {} {}",
                cost(group.cycles),
                group.kind,
                Name(&group.name)
            )?;
            if group.executions > 1 {
                writeln!(f, " × {}", Count(group.executions))
            } else {
                writeln!(f)
            }?;
        }
        if !rest.is_empty() {
            writeln!(
                f,
                "{}  {} more",
                cost(rest.iter().map(|group| group.cycles).sum()),
                rest.len()
            )?;
        }
        Ok(())
    }
}
