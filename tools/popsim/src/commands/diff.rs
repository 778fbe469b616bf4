//! `popsim diff`: what moved between two profiles, and a gate for CI.
//!
//! It prints the totals, then the steps whose cycles changed most, then the mappings that differ.
//! Steps and variables are matched by name, so one that was renamed shows as gone and as new.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use poplar_sim::Profile;
use poplar_sim::profile::VariableGroup;
use poplar_sim::profile::display::{Count, Name};

use crate::{console, profiles};

const STEPS_SHOWN: usize = 12;
const PATTERNS_SHOWN: usize = 6;
/// The least change, in percent, that two decimals can show.
const LEAST_PERCENT: f64 = 0.01;
/// From this growth in percent, which is ten times, a factor reads better.
const FACTOR_FROM_PERCENT: f64 = 900.0;

/// Shows what moved between two profiles: memory, exchange, cycles and mappings
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim diff before.json after.json
  popsim diff main.json branch.json --max-regression 2")]
pub(crate) struct Args {
    /// The profile to compare with
    #[arg(value_name = "OLD.json")]
    old: PathBuf,
    /// The profile to judge
    #[arg(value_name = "NEW.json")]
    new: PathBuf,
    /// Exit with 1 if the cycles (in all, or on the device), the fullest tile's memory or the bytes
    /// exchanged grew by more than this, or if the graph no longer fits or runs
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    max_regression: Option<f64>,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or("give a number from 0 up, such as 2.5")
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let comparison = Comparison {
        old: profiles::load(&args.old)?,
        new: profiles::load(&args.new)?,
    };

    console::print(|out| {
        comparison.write_notes(out)?;
        write_table(out, "total", &comparison.totals())?;
        comparison.write_steps(out)?;
        comparison.write_mappings(out)
    })?;

    match args.max_regression {
        Some(percent) => comparison.gate(percent),
        None => Ok(()),
    }
}

/// The same thing in the old profile and in the new.
#[derive(Default)]
struct Pair<T> {
    old: T,
    new: T,
}

type Comparison = Pair<Profile>;

/// A named figure in both profiles.
struct Change {
    name: String,
    old: u64,
    new: u64,
    /// Whether `--max-regression` judges it.
    is_gated: bool,
}

impl Change {
    fn new(name: impl Into<String>, old: u64, new: u64) -> Self {
        Self {
            name: name.into(),
            old,
            new,
            is_gated: false,
        }
    }

    fn gated(self) -> Self {
        Self {
            is_gated: true,
            ..self
        }
    }

    fn size(&self) -> u64 {
        self.old.abs_diff(self.new)
    }

    fn relative(&self) -> String {
        let sign = if self.new > self.old { '+' } else { '-' };
        match 100.0 * self.size() as f64 / self.old as f64 {
            _ if self.old == self.new => String::new(),
            _ if self.old == 0 => "from 0".into(),
            ..LEAST_PERCENT => format!("{sign}<{LEAST_PERCENT}%"),
            FACTOR_FROM_PERCENT.. => format!("×{:.1}", self.new as f64 / self.old as f64),
            percent => format!("{sign}{percent:.2}%"),
        }
    }

    fn exceeds(&self, percent: f64) -> bool {
        100.0 * self.new.saturating_sub(self.old) as f64 > percent * self.old as f64
    }
}

impl Comparison {
    fn both_have_run(&self) -> bool {
        self.old.has_run() && self.new.has_run()
    }

    fn change(&self, name: &str, figure: fn(&Profile) -> u64) -> Change {
        Change::new(name, figure(&self.old), figure(&self.new))
    }

    fn totals(&self) -> Vec<Change> {
        let fullest = self.change("memory of the fullest tile", |p| p.memory.max_tile_bytes);
        let mut totals = vec![
            fullest.gated(),
            self.change("memory of all tiles", |p| p.memory.total_bytes),
            self.change("tiles used", |p| p.tiles_used as u64),
            self.change("vertices", |p| p.vertices as u64),
        ];
        if !self.both_have_run() {
            return totals;
        }

        totals.extend([
            self.change("exchange bytes", |p| p.exchange_bytes).gated(),
            self.change("host bytes", |p| p.host_bytes),
            self.change("cycles on the device", |p| p.device_cycles)
                .gated(),
            self.change("cycles", |p| p.cycles.total).gated(),
        ]);
        let old_parts = self.old.cycles.parts().into_iter();
        for ((phase, old), (_, new)) in old_parts.zip(self.new.cycles.parts()) {
            totals.push(Change::new(format!("  {phase}"), old, new));
        }
        totals
    }

    /// Fails if the new graph is worse than the old by more than a percentage.
    fn gate(&self, percent: f64) -> Result<()> {
        ensure!(
            self.new.fits() || !self.old.fits(),
            "regression: the new graph does not fit in memory"
        );
        ensure!(
            self.new.has_run() || !self.old.has_run(),
            "the new graph has not run, so its cycles cannot be judged"
        );

        let grown: Vec<_> = (self.totals().iter())
            .filter(|change| change.is_gated && change.exceeds(percent))
            .map(|change| format!("{} {}", change.name, change.relative()))
            .collect();
        ensure!(
            grown.is_empty(),
            "regression past {percent}%: {}",
            grown.join(", ")
        );
        Ok(())
    }

    /// Warns of whatever makes the two hard to compare.
    fn write_notes(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.old.target != self.new.target {
            let old = describe_target(&self.old);
            let new = describe_target(&self.new);
            writeln!(out, "the targets differ: {old}, then {new}")?;
        }

        for (age, profile) in [("old", &self.old), ("new", &self.new)] {
            if profile.has_run() {
                continue;
            }
            let reason = if profile.fits() {
                "has not run"
            } else {
                "does not fit"
            };
            writeln!(
                out,
                "the {age} graph {reason}, so cycles and exchange are not compared"
            )?;
        }
        Ok(())
    }

    fn write_steps(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut changes: Vec<_> = (self.by_name(cycles_of_steps).into_iter())
            .map(|(name, cycles)| Change::new(name, cycles.old, cycles.new))
            .filter(|change| change.size() > 0)
            .collect();
        if changes.is_empty() || !self.both_have_run() {
            return Ok(());
        }

        changes.sort_by_key(|change| Reverse(change.size()));
        let (shown, rest) = changes.split_at(changes.len().min(STEPS_SHOWN));
        writeln!(out)?;
        write_table(out, "cycles of a step", shown)?;
        if !rest.is_empty() {
            write_row(
                out,
                ["", "", ""],
                &format!("and {} smaller changes", rest.len()),
            )?;
        }
        Ok(())
    }

    fn write_mappings(&self, out: &mut dyn Write) -> io::Result<()> {
        let all = self.by_name(mappings_of_variables);
        let changed = Vec::from_iter(all.values().filter(|text| text.old != text.new));
        writeln!(
            out,
            "\nmappings: {} of {} changed",
            changed.len(),
            all.len()
        )?;

        for text in changed {
            for line in text.old.lines() {
                writeln!(out, "- {line}")?;
            }
            for line in text.new.lines() {
                writeln!(out, "+ {line}")?;
            }
        }
        Ok(())
    }

    /// Matches named things across the profiles. One that a profile lacks has its default there.
    fn by_name<T: Default>(
        &self,
        named: fn(&Profile) -> BTreeMap<String, T>,
    ) -> BTreeMap<String, Pair<T>> {
        let mut pairs = BTreeMap::<_, Pair<T>>::new();
        for (name, old) in named(&self.old) {
            pairs.entry(name).or_default().old = old;
        }
        for (name, new) in named(&self.new) {
            pairs.entry(name).or_default().new = new;
        }
        pairs
    }
}

fn describe_target(profile: &Profile) -> String {
    let target = &profile.target;
    format!("{} with {} tiles", Name(&target.name), target.num_tiles())
}

fn cycles_of_steps(profile: &Profile) -> BTreeMap<String, u64> {
    let mut cycles = BTreeMap::new();
    for group in profile.step_groups() {
        let name = format!("{} {}", group.kind, Name(&group.name));
        cycles.insert(name, group.cycles.total);
    }
    cycles
}

/// The mappings as `popsim map` words them. Variables of several types may share a name.
fn mappings_of_variables(profile: &Profile) -> BTreeMap<String, String> {
    let mut texts = BTreeMap::<_, String>::new();
    for group in VariableGroup::join_numbered(profile.variable_groups()) {
        let text = texts.entry(group.name.to_string()).or_default();
        *text += &format!("{group:.PATTERNS_SHOWN$}\n");
    }
    texts
}

fn write_table(out: &mut dyn Write, title: &str, changes: &[Change]) -> io::Result<()> {
    write_row(out, ["old", "new", "change"], title)?;
    for change in changes {
        let old = Count(change.old).to_string();
        let new = Count(change.new).to_string();
        write_row(out, [&old, &new, &change.relative()], &change.name)?;
    }
    Ok(())
}

fn write_row(out: &mut dyn Write, [old, new, change]: [&str; 3], name: &str) -> io::Result<()> {
    writeln!(out, "{old:>14}  {new:>14}  {change:>10}  {name}")
}
