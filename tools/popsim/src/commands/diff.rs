//! `popsim diff`: what moved between two profiles, and a gate for CI.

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
    /// Exit with 1 if the cycles, the fullest tile's memory or the bytes exchanged grew by more than
    /// this, or if the graph no longer fits or runs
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
    let profiles = [&profiles::load(&args.old)?, &profiles::load(&args.new)?];
    let totals = totals(profiles);
    console::print(|out| {
        write_notes(out, profiles)?;
        write_table(out, "total", &totals)?;
        write_steps(out, profiles)?;
        write_mappings(out, profiles)
    })?;
    args.max_regression
        .map_or(Ok(()), |percent| gate(profiles, &totals, percent))
}

/// A figure in both profiles.
struct Change {
    name: String,
    old: u64,
    new: u64,
    is_gated: bool,
}

impl Change {
    fn relative(&self) -> String {
        let sign = if self.new > self.old { '+' } else { '-' };
        match 100.0 * self.new.abs_diff(self.old) as f64 / self.old as f64 {
            _ if self.old == self.new => String::new(),
            _ if self.old == 0 => "from 0".into(),
            ..0.01 => format!("{sign}<0.01%"),
            900.0.. => format!("×{:.1}", self.new as f64 / self.old as f64),
            percent => format!("{sign}{percent:.2}%"),
        }
    }

    fn exceeds(&self, percent: f64) -> bool {
        100.0 * self.new.saturating_sub(self.old) as f64 > percent * self.old as f64
    }
}

fn totals([old, new]: [&Profile; 2]) -> Vec<Change> {
    let change = |name: &str, is_gated, of: &dyn Fn(&Profile) -> u64| Change {
        name: name.into(),
        old: of(old),
        new: of(new),
        is_gated,
    };
    let mut totals = vec![
        change("memory of the fullest tile", true, &|profile| {
            profile.memory.max_tile_bytes
        }),
        change("memory of all tiles", false, &|profile| {
            profile.memory.total_bytes
        }),
        change("tiles used", false, &|profile| profile.tiles_used as u64),
        change("vertices", false, &|profile| profile.vertices as u64),
    ];
    if old.has_run() && new.has_run() {
        totals.extend([
            change("exchange bytes", true, &|profile| profile.exchange_bytes),
            change("host bytes", false, &|profile| profile.host_bytes),
            change("cycles", true, &|profile| profile.cycles.total),
        ]);
        let parts = old.cycles.parts().into_iter().zip(new.cycles.parts());
        totals.extend(parts.map(|((part, old), (_, new))| Change {
            name: format!("  {part}"),
            old,
            new,
            is_gated: false,
        }));
    }
    totals
}

fn gate([old, new]: [&Profile; 2], totals: &[Change], percent: f64) -> Result<()> {
    ensure!(
        new.fits() || !old.fits(),
        "regression: the new graph does not fit in memory"
    );
    ensure!(
        new.has_run() || !old.has_run(),
        "the new graph has not run, so its cycles cannot be judged"
    );
    let grown = totals
        .iter()
        .filter(|change| change.is_gated && change.exceeds(percent));
    let grown: Vec<_> = grown
        .map(|change| format!("{} {}", change.name, change.relative()))
        .collect();
    ensure!(
        grown.is_empty(),
        "regression past {percent}%: {}",
        grown.join(", ")
    );
    Ok(())
}

fn write_notes(out: &mut dyn Write, profiles @ [old, new]: [&Profile; 2]) -> io::Result<()> {
    if old.target != new.target {
        let [old, new] = profiles.map(|p| {
            format!(
                "{} with {} tiles",
                Name(&p.target.name),
                p.target.num_tiles()
            )
        });
        writeln!(out, "the targets differ: {old}, then {new}")?;
    }
    for (age, profile) in ["old", "new"]
        .into_iter()
        .zip(profiles)
        .filter(|(_, profile)| !profile.has_run())
    {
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

fn write_table(out: &mut dyn Write, title: &str, changes: &[Change]) -> io::Result<()> {
    writeln!(
        out,
        "{:>14}  {:>14}  {:>10}  {title}",
        "old", "new", "change"
    )?;
    changes.iter().try_for_each(|change| {
        let (old, new) = (Count(change.old), Count(change.new));
        writeln!(
            out,
            "{old:>14}  {new:>14}  {:>10}  {}",
            change.relative(),
            change.name
        )
    })
}

fn write_steps(out: &mut dyn Write, profiles: [&Profile; 2]) -> io::Result<()> {
    let mut cycles = BTreeMap::<_, [u64; 2]>::new();
    for (side, profile) in profiles.into_iter().enumerate() {
        for group in profile.step_groups() {
            cycles
                .entry(format!("{} {}", group.kind, Name(&group.name)))
                .or_default()[side] = group.cycles.total;
        }
    }
    let changes = cycles.into_iter().map(|(name, [old, new])| Change {
        name,
        old,
        new,
        is_gated: false,
    });
    let mut changes: Vec<_> = changes.filter(|change| change.old != change.new).collect();
    if changes.is_empty() || !profiles.iter().all(|profile| profile.has_run()) {
        return Ok(());
    }
    changes.sort_by_key(|change| std::cmp::Reverse(change.old.abs_diff(change.new)));
    let (shown, rest) = changes.split_at(changes.len().min(STEPS_SHOWN));
    writeln!(out)?;
    write_table(out, "cycles of a step", shown)?;
    if rest.is_empty() {
        Ok(())
    } else {
        writeln!(out, "{:44}and {} smaller changes", "", rest.len())
    }
}

fn write_mappings(out: &mut dyn Write, profiles: [&Profile; 2]) -> io::Result<()> {
    let mut sides = BTreeMap::<_, [Vec<VariableGroup>; 2]>::new();
    for (side, profile) in profiles.into_iter().enumerate() {
        for group in VariableGroup::join_numbered(profile.variable_groups()) {
            sides.entry(group.name.clone()).or_default()[side].push(group);
        }
    }
    let entries = |groups: &Vec<_>| {
        groups
            .iter()
            .map(|group| format!("{group:.PATTERNS_SHOWN$}\n"))
            .collect::<String>()
    };
    let changed: Vec<_> = sides
        .values()
        .map(|sides| sides.each_ref().map(entries))
        .filter(|[old, new]| old != new)
        .collect();
    writeln!(
        out,
        "\nmappings: {} of {} changed",
        changed.len(),
        sides.len()
    )?;
    for (sign, entry) in changed
        .iter()
        .flat_map(|entries| ['-', '+'].into_iter().zip(entries))
    {
        entry
            .lines()
            .try_for_each(|line| writeln!(out, "{sign} {line}"))?;
    }
    Ok(())
}
