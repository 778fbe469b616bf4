//! The cost summary: totals, the fullest tile, and the costliest steps.
//!
//! It is a dozen or so lines whatever the graph, so that it can be pinned as a snapshot. Transfers
//! with the host often take longer than all the rest, so they have one line, and the steps are
//! measured against the time on the device.

use std::fmt::{self, Display, Formatter};

use super::display::{Count, Counted, Name, Percent, Seconds};
use super::{Cycles, Profile};

const STEPS_SHOWN: usize = 8;
const HOLDERS_SHOWN: usize = 4;

impl Profile {
    /// The cycles, traffic and memory of the run, as text that is short enough to review as a
    /// snapshot and the same on any machine for an IPU target. Steps of one name are added up, and a
    /// network also has a table of its costliest [layers](Self::layers).
    pub fn cost_summary(&self) -> String {
        Summary(self).to_string()
    }

    /// All that the fullest tile holds at its peak, largest first: variables by name, and the rest
    /// in brackets. The bytes add up to [`max_tile_bytes`](super::Memory::max_tile_bytes).
    pub fn peak_contents(&self) -> Vec<(&str, u64)> {
        let live = self.live_at_peak();
        let variables = live.iter().map(|group| {
            let name = group.variables[0].name.as_str();
            (name, group.bytes_on(self.memory.fullest_tile))
        });
        let others = [
            ("(the step's buffers and scratch)", self.memory.temporaries),
            ("(vertex state)", self.memory.vertex_state),
            ("(exchange code)", self.memory.exchange_code),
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
        let name = Name(&profile.target.name);
        let used = Count(profile.tiles_used as u64);
        let tiles = Counted(profile.target.num_tiles(), "tile", "tiles");
        let vertices = Counted(profile.vertices, "vertex", "vertices");
        let steps = Counted(profile.steps.len(), "step", "steps");
        writeln!(
            f,
            "target    {name}: {used} of {tiles}, {vertices}, {steps}"
        )?;

        self.memory(f)?;
        if !profile.has_run() {
            return writeln!(f, "cycles    none: the graph has not run");
        }
        self.totals(f)?;
        self.costliest_steps(f)?;
        profile.write_costliest_layers(f)
    }
}

impl Summary<'_> {
    fn memory(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(profile) = self;
        let tile = profile.memory.fullest_tile;
        let needed = Count(profile.memory.max_tile_bytes);
        let available = Count(profile.target.bytes_per_tile);
        let step = Name(profile.peak_step_name());
        let verdict = if profile.fits() { "" } else { ": DOES NOT FIT" };
        writeln!(
            f,
            "memory    tile {tile} needs {needed} of {available} bytes at `{step}`{verdict}"
        )?;

        for (name, bytes) in profile.peak_contents().into_iter().take(HOLDERS_SHOWN) {
            writeln!(f, "{:>19}  {}", Count(bytes), Name(name))?;
        }
        Ok(())
    }

    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(profile) = self;
        let timed = |cycles: u64| {
            let seconds = Seconds(profile.target.seconds(cycles));
            format!("{} ({seconds})", Count(cycles))
        };
        let Cycles {
            sync,
            exchange,
            compute,
            host,
            ..
        } = profile.cycles;

        write!(
            f,
            "exchange  {} bytes between tiles",
            Count(profile.exchange_bytes)
        )?;
        let between_chips = profile.traffic.between_chips.iter().map(|pair| pair.bytes);
        match between_chips.fold(0, u64::saturating_add) {
            0 => writeln!(f)?,
            bytes => writeln!(f, ", {} between chips", Count(bytes))?,
        }

        let host_bytes = Count(profile.host_bytes);
        writeln!(
            f,
            "host      {host_bytes} bytes in {} cycles; with them, the run takes {}",
            Count(host),
            timed(profile.cycles.total),
        )?;
        writeln!(
            f,
            "cycles    {} on the device: sync {}, exchange {}, compute {}",
            timed(profile.device_cycles),
            Count(sync),
            Count(exchange),
            Count(compute),
        )?;

        let all_steps: Cycles = profile.steps.iter().map(|step| step.cycles).sum();
        if all_steps.device() > profile.device_cycles {
            writeln!(f, "          chips overlap, so the steps add up to more")?;
        }
        Ok(())
    }

    fn costliest_steps(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(profile) = self;
        let cost = |cycles: Cycles| {
            let share = Percent(cycles.total, profile.device_cycles);
            format!("{:>19} {share:>6}", Count(cycles.total))
        };
        let mut groups = profile.step_groups();
        groups.retain(|group| group.cycles.device() > 0);
        let (shown, rest) = groups.split_at(groups.len().min(STEPS_SHOWN));

        for group in shown {
            let name = Name(&group.name);
            write!(f, "{}  {} {name}", cost(group.cycles), group.kind)?;
            if group.executions > 1 {
                write!(f, " × {}", Count(group.executions))?;
            }
            writeln!(f)?;
        }
        if !rest.is_empty() {
            let cycles = rest.iter().map(|group| group.cycles).sum();
            writeln!(f, "{}  {} more", cost(cycles), rest.len())?;
        }
        Ok(())
    }
}
