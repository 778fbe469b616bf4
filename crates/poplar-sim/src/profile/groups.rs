//! Variables and steps taken together by name, since operations make one for each tile or each
//! stage.
//!
//! A reader wants one line for the 1,472 variables called `partials`, and one for the steps
//! `sort/merge0` to `sort/merge38`. The first is a *group*, and the second a *series* of groups.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Cycles, Mapping, Profile, Step, StepKind, Variable};
use crate::dtype::DType;

/// From this many, names that differ only in a number are taken for one thing's stages or shards.
const SERIES: usize = 5;

/// The variables that have one name and type. There is at least one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VariableGroup<'a> {
    /// Their path.
    pub name: Cow<'a, str>,
    /// Their type.
    pub dtype: DType,
    /// In the order they were made.
    pub variables: Vec<&'a Variable>,
}

/// The steps that have one name and kind, and their totals.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepGroup<'a> {
    /// Their name.
    pub name: String,
    /// What they do.
    pub kind: StepKind,
    /// There is at least one.
    pub steps: Vec<&'a Step>,
    /// How often they ran.
    pub executions: u64,
    /// Their time.
    pub cycles: Cycles,
    /// What tiles received from other tiles.
    pub exchange_bytes: u64,
}

/// How memory is shared among the tiles that hold any of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Balance {
    /// The tiles that hold any.
    pub tiles: usize,
    /// The bytes of all of them.
    pub bytes: u64,
    /// The lowest tile that holds the most.
    pub fullest_tile: usize,
    /// What that tile holds.
    pub max_tile_bytes: u64,
    /// That over the mean, so 1 is even.
    pub imbalance: f64,
}

impl Balance {
    /// From tiles and their bytes, in order of tile.
    pub fn of(shares: impl IntoIterator<Item = (usize, u64)>) -> Self {
        let mut all = Self::default();
        for (tile, bytes) in shares.into_iter().filter(|&(_, bytes)| bytes > 0) {
            all.tiles += 1;
            all.bytes = all.bytes.saturating_add(bytes);
            if bytes > all.max_tile_bytes {
                all.fullest_tile = tile;
                all.max_tile_bytes = bytes;
            }
        }

        all.imbalance = all.max_tile_bytes as f64 * all.tiles as f64 / all.bytes.max(1) as f64;
        all
    }
}

impl Variable {
    /// The tiles that hold any of some variables, in order, each with its bytes.
    pub fn bytes_by_tile<'a>(variables: impl IntoIterator<Item = &'a Self>) -> Vec<(usize, u64)> {
        let mut totals = FxHashMap::default();
        for variable in variables {
            let mut elements = FxHashMap::default();
            let count = |run: Range<usize>, tile| *elements.entry(tile).or_insert(0) += run.len();
            variable.mapping.for_each_run(count);
            for (tile, elements) in elements {
                *totals.entry(tile).or_insert(0) += Self::share_bytes(variable.dtype, elements);
            }
        }

        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_unstable();
        totals
    }
}

impl VariableGroup<'_> {
    /// Joins five or more groups of one type and shape whose names differ only in their last
    /// number, under a name such as `sort/step*/keys`.
    pub fn join_numbered(groups: Vec<Self>) -> Vec<Self> {
        let series = series(&groups, |group| {
            (&group.name, (group.dtype, &group.variables[0].shape))
        });
        let join = |(name, members): (String, Vec<&Self>)| {
            let variables = members
                .iter()
                .flat_map(|group| group.variables.iter().copied())
                .collect();
            Self {
                name: name.into(),
                dtype: members[0].dtype,
                variables,
            }
        };
        series.into_iter().map(join).collect()
    }

    /// The mapping of the variables laid end to end.
    pub fn mapping(&self) -> Mapping {
        if let [only] = self.variables[..] {
            return only.mapping.clone();
        }
        let mappings = self.variables.iter().map(|variable| &variable.mapping);
        Mapping::concatenate(&mappings.collect::<Vec<_>>())
    }

    /// The tiles that hold any of the variables, in order, each with its bytes.
    pub fn bytes_by_tile(&self) -> Vec<(usize, u64)> {
        Variable::bytes_by_tile(self.variables.iter().copied())
    }

    /// The bytes of the variables on one tile.
    pub fn bytes_on(&self, tile: usize) -> u64 {
        let share = |variable: &&Variable| {
            let mut elements = 0;
            variable.mapping.for_each_run(|run, holder| {
                if holder == tile {
                    elements += run.len();
                }
            });
            Variable::share_bytes(self.dtype, elements)
        };
        self.variables.iter().map(share).sum()
    }
}

impl<'a> StepGroup<'a> {
    fn new(name: String, steps: Vec<&'a Step>) -> Self {
        let sum = |count: fn(&Step) -> u64| {
            let counts = steps.iter().map(|step| count(step));
            counts.fold(0, u64::saturating_add)
        };
        Self {
            name,
            kind: steps[0].kind,
            executions: sum(|step| step.executions),
            cycles: steps.iter().map(|step| step.cycles).sum(),
            exchange_bytes: sum(|step| step.exchange_bytes),
            steps,
        }
    }
}

impl Profile {
    /// The variables by name, in the order they were made.
    pub fn variable_groups(&self) -> Vec<VariableGroup<'_>> {
        let groups = group(&self.variables, |variable| {
            (variable.name.as_str(), variable.dtype)
        });
        groups
            .into_iter()
            .map(|((name, dtype), variables)| VariableGroup {
                name: name.into(),
                dtype,
                variables,
            })
            .collect()
    }

    /// The variables that take memory at the peak, by name.
    pub(crate) fn live_at_peak(&self) -> Vec<VariableGroup<'_>> {
        let is_live = |variable: &&Variable| variable.is_live_at(self.memory.peak_step);
        let mut groups = self.variable_groups();
        for group in &mut groups {
            group.variables.retain(is_live);
        }
        groups.retain(|group| !group.variables.is_empty());
        groups
    }

    /// The steps by name, costliest first. Five or more names that differ only in their last number
    /// count as one, such as `sort/merge*`.
    pub fn step_groups(&self) -> Vec<StepGroup<'_>> {
        let named = group(&self.steps, |step| (step.name.as_str(), step.kind));

        let mut groups = Vec::new();
        for (name, members) in series(&named, |(key, _)| *key) {
            let steps = members.iter().flat_map(|(_, steps)| steps).copied();
            groups.push(StepGroup::new(name, steps.collect()));
        }
        groups.sort_by_key(|group| Reverse(group.cycles.total));
        groups
    }
}

/// Groups items by a key, in order of first appearance.
fn group<'a, T, K: Copy + Eq + Hash>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> Vec<(K, Vec<&'a T>)> {
    let mut positions = HashMap::new();
    let mut groups = Vec::new();
    for item in items {
        let position = *positions.entry(key(item)).or_insert(groups.len());
        if position == groups.len() {
            groups.push((key(item), Vec::new()));
        }
        groups[position].1.push(item);
    }
    groups
}

/// Groups the items of each long series, given their names and what else they must share. Others
/// stay alone.
fn series<'a, T, K: Copy + Eq + Hash>(
    items: &'a [T],
    describe: impl Fn(&'a T) -> (&'a str, K),
) -> Vec<(String, Vec<&'a T>)> {
    // An item's name without its last number, as the text before and after that.
    let stem = |item| {
        let (name, shared) = describe(item);
        let (before, after) = name.rsplit_once(|c: char| c.is_ascii_digit())?;
        let before = before.trim_end_matches(|c: char| c.is_ascii_digit());
        Some((before, after, shared))
    };
    let by_stem = group(items, stem).into_iter();
    let lengths: HashMap<_, _> = by_stem.map(|(stem, items)| (stem, items.len())).collect();

    // The key is the stem for a member of a series, and the whole name for any other item.
    let key = |item| {
        let long_stem = stem(item).filter(|&stem| lengths[&Some(stem)] >= SERIES);
        long_stem.ok_or(describe(item))
    };
    let name = |key| match key {
        Ok((before, after, _)) => format!("{before}*{after}"),
        Err((name, _)) => String::from(name),
    };
    let groups = group(items, key).into_iter();
    groups.map(|(key, items)| (name(key), items)).collect()
}
