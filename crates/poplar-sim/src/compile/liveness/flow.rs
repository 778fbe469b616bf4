//! Walks the control-flow graph for one variable.
//!
//! A walk stops only where the variable is used and at the ends of straight stretches of code, so a long
//! life costs no more than a short one.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use crate::executable::{Action, Code, Effect};

/// The instructions that use a variable, in order.
pub(super) type History = [(u32, Effect)];

pub(crate) type Programs = SmallVec<[u32; 4]>;

type Edges = Vec<SmallVec<[u32; 2]>>;

pub(super) struct Flow {
    successors: Edges,
    predecessors: Edges,
    /// For each instruction, the stretch around it that is entered at its start and left at its end.
    stretches: Vec<Range<u32>>,
    entries: Vec<u32>,
    exits: Vec<u32>,
}

fn effect_at(history: &History, at: u32) -> Effect {
    history
        .binary_search_by_key(&at, |&(at, _)| at)
        .map_or(Effect::default(), |found| history[found].1)
}

impl Flow {
    pub(super) fn new(code: &Code) -> Self {
        let successors = code
            .instructions
            .iter()
            .zip(1u32..)
            .map(|(instruction, next)| match &instruction.action {
                Action::Count { to, .. } => smallvec![*to as u32, next],
                Action::Jump { to } => smallvec![*to as u32],
                Action::Switch { cases, default, .. } => cases
                    .iter()
                    .map(|case| case.1 as u32)
                    .chain([*default as u32])
                    .collect(),
                Action::Abort(_) | Action::Exit => SmallVec::new(),
                _ => smallvec![next],
            });
        let successors: Edges = successors.collect();
        let mut predecessors: Edges = vec![SmallVec::new(); successors.len()];
        for (targets, from) in successors.iter().zip(0..) {
            targets
                .iter()
                .for_each(|&to| predecessors[to as usize].push(from));
        }
        let all: Vec<u32> = (0..successors.len() as u32).collect();
        let straight = all.chunk_by(|&a, &b| {
            successors[a as usize][..] == [b] && predecessors[b as usize][..] == [a]
        });
        Self {
            stretches: straight
                .flat_map(|run| std::iter::repeat_n(run[0]..run[0] + run.len() as u32, run.len()))
                .collect(),
            entries: code.entries.iter().map(|&entry| entry as u32).collect(),
            exits: all
                .iter()
                .copied()
                .filter(|&at| matches!(code.instructions[at as usize].action, Action::Exit))
                .collect(),
            successors,
            predecessors,
        }
    }

    /// Walks back from each read to the writes that replace the variable. Returns where it takes memory, and
    /// the programs whose start the walk reached.
    pub(super) fn live_ranges(
        &self,
        history: &History,
        read_at_exit: bool,
    ) -> (Vec<Range<u32>>, Programs) {
        // Even a write that nobody reads needs somewhere to go.
        let mut ranges: Vec<_> = history.iter().map(|&(at, _)| at..at + 1).collect();
        let reads = history
            .iter()
            .filter(|(_, effect)| effect.reads)
            .map(|&(at, _)| at);
        let mut pending: Vec<u32> = reads
            .chain(self.exits.iter().copied().filter(|_| read_at_exit))
            .collect();
        let mut needed_before = FxHashSet::default();
        while let Some(at) = pending.pop() {
            if !needed_before.insert(at) {
                continue;
            }
            let start = self.stretches[at as usize].start;
            let last_use = history[..history.partition_point(|&(used, _)| used < at)]
                .last()
                .map_or(0, |&(used, _)| used);
            let within = [last_use.max(start)];
            for &earlier in if at > start {
                &within[..]
            } else {
                &self.predecessors[at as usize]
            } {
                ranges.push(earlier..if at > start { at } else { earlier + 1 });
                pending.extend((!effect_at(history, earlier).replaces).then_some(earlier));
            }
            ranges.push(at..at + 1);
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            last.end = if touches {
                last.end.max(next.end)
            } else {
                last.end
            };
            touches
        });
        (
            ranges,
            (0..)
                .zip(&self.entries)
                .filter(|(_, entry)| needed_before.contains(entry))
                .map(|(program, _)| program)
                .collect(),
        )
    }

    /// Finds a read that paths reach with the variable undefined, and none with any of it written.
    pub(super) fn unwritten_read(&self, history: &History, loaded: bool) -> Option<u32> {
        let starts = |defined| self.entries.iter().map(move |&entry| (entry, defined));
        let (mut pending, mut reached): (Vec<_>, _) =
            (starts(loaded).collect(), FxHashSet::default());
        while let Some((at, defined)) = pending.pop() {
            let effect = effect_at(history, at);
            if !reached.insert((at, defined)) || (effect.reads && !defined) {
                continue;
            }
            let (defined, last) = (
                effect.writes || (defined && !effect.replaces),
                self.stretches[at as usize].end - 1,
            );
            if at < last {
                let next_use = history.get(history.partition_point(|&(used, _)| used <= at));
                pending.push((next_use.map_or(last, |&(used, _)| used.min(last)), defined));
            } else if self.exits.binary_search(&at).is_ok() {
                pending.extend(starts(defined));
            } else {
                pending.extend(
                    self.successors[at as usize]
                        .iter()
                        .map(|&next| (next, defined)),
                );
            }
        }
        let reads = history
            .iter()
            .filter(|(_, effect)| effect.reads)
            .map(|&(at, _)| at);
        reads
            .into_iter()
            .find(|&at| reached.contains(&(at, false)) && !reached.contains(&(at, true)))
    }
}
