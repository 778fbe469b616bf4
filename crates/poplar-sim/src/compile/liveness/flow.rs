//! Walks the control-flow graph for one variable.
//!
//! A walk stops only where the variable is used and at the ends of *stretches*, the runs of
//! instructions that are entered at their start and left at their end. So a long life costs no more
//! than a short one.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use typed_index_collections::TiVec;

use crate::executable::{Code, Effect, Opcode};
use crate::ids::InstructionId;

/// An instruction's use of a variable. A variable's *history* is all of these, in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Event {
    pub(super) at: InstructionId,
    pub(super) effect: Effect,
}

/// Programs, by their numbers.
pub(in crate::compile) type Programs = SmallVec<[usize; 2]>;

type Neighbours = SmallVec<[InstructionId; 2]>;

pub(super) struct Flow {
    successors: TiVec<InstructionId, Neighbours>,
    predecessors: TiVec<InstructionId, Neighbours>,
    /// The stretch around each instruction.
    stretches: TiVec<InstructionId, Range<InstructionId>>,
    entries: Vec<InstructionId>,
    exits: Vec<InstructionId>,
}

impl Flow {
    pub(super) fn new(code: &Code) -> Self {
        let instructions = &code.instructions;
        let successors: TiVec<InstructionId, Neighbours> = instructions
            .iter_enumerated()
            .map(|(at, instruction)| successors(at, &instruction.opcode))
            .collect();

        let mut predecessors = TiVec::from(vec![Neighbours::new(); successors.len()]);
        for (from, targets) in successors.iter_enumerated() {
            for &to in targets {
                predecessors[to].push(from);
            }
        }

        let all: Vec<InstructionId> = instructions.keys().collect();
        let only_leads_to = |&a: &InstructionId, &b: &InstructionId| {
            successors[a][..] == [b] && predecessors[b][..] == [a]
        };
        let mut stretches = TiVec::new();
        for stretch in all.chunk_by(only_leads_to) {
            let range = stretch[0]..stretch[stretch.len() - 1].next();
            stretches.extend(std::iter::repeat_n(range, stretch.len()));
        }

        let is_exit = |&at: &InstructionId| matches!(instructions[at].opcode, Opcode::Exit);
        Self {
            successors,
            predecessors,
            stretches,
            entries: code.entries.clone(),
            exits: all.into_iter().filter(is_exit).collect(),
        }
    }

    /// Walks back from each read to the writes that replace the variable. Returns where it takes
    /// memory, and the programs whose start the walk reached.
    pub(super) fn live_ranges(
        &self,
        history: &[Event],
        is_read_at_exit: bool,
    ) -> (Vec<Range<InstructionId>>, Programs) {
        let only = |at: InstructionId| at..at.next();
        // Even a write that nobody reads needs somewhere to go.
        let mut ranges: Vec<_> = history.iter().map(|event| only(event.at)).collect();

        // The instructions that need the value to be there when they start.
        let mut pending: Vec<InstructionId> = reads(history).collect();
        if is_read_at_exit {
            pending.extend(&self.exits);
        }
        let mut needed_before = FxHashSet::default();
        while let Some(at) = pending.pop() {
            if !needed_before.insert(at) {
                continue;
            }
            ranges.push(only(at));

            let mut go_back = |live: Range<InstructionId>| {
                if !effect_at(history, live.start).replaces {
                    pending.push(live.start);
                }
                ranges.push(live);
            };
            let start = self.stretches[at].start;
            if at > start {
                let earlier = &history[..history.partition_point(|event| event.at < at)];
                let last_use = earlier.last().map_or(start, |event| event.at.max(start));
                go_back(last_use..at);
            } else {
                for &predecessor in &self.predecessors[at] {
                    go_back(only(predecessor));
                }
            }
        }

        let was_reached = |&program: &usize| needed_before.contains(&self.entries[program]);
        let programs = (0..self.entries.len()).filter(was_reached).collect();
        (union(ranges), programs)
    }

    /// Finds a read that some path reaches with the variable undefined, and none with any of it
    /// written. A read that only might be of undefined data is left to strict mode.
    pub(super) fn unwritten_read(
        &self,
        history: &[Event],
        is_loaded: bool,
    ) -> Option<InstructionId> {
        // Walks forward over states: an instruction, and whether the variable is defined there.
        let starts = |is_defined| self.entries.iter().map(move |&entry| (entry, is_defined));
        let mut pending: Vec<_> = starts(is_loaded).collect();
        let mut reached = FxHashSet::default();
        while let Some((at, was_defined)) = pending.pop() {
            let effect = effect_at(history, at);
            // What follows a bad read does not excuse it, so the path ends there.
            if !reached.insert((at, was_defined)) || (effect.reads && !was_defined) {
                continue;
            }

            let is_defined = effect.writes || (was_defined && !effect.replaces);
            let last = self.stretches[at].end.previous();
            if at < last {
                let later = &history[history.partition_point(|event| event.at <= at)..];
                let next_use = later.first().map_or(last, |event| event.at.min(last));
                pending.push((next_use, is_defined));
            } else if self.exits.binary_search(&at).is_ok() {
                pending.extend(starts(is_defined));
            } else {
                pending.extend(self.successors[at].iter().map(|&next| (next, is_defined)));
            }
        }

        reads(history).find(|&at| reached.contains(&(at, false)) && !reached.contains(&(at, true)))
    }
}

fn successors(at: InstructionId, opcode: &Opcode) -> Neighbours {
    match *opcode {
        Opcode::Count { to, .. } => smallvec![to, at.next()],
        Opcode::Jump { to } => smallvec![to],
        Opcode::Switch {
            ref cases, default, ..
        } => cases.iter().map(|&(_, to)| to).chain([default]).collect(),
        Opcode::Abort(_) | Opcode::Exit => SmallVec::new(),
        _ => smallvec![at.next()],
    }
}

fn reads(history: &[Event]) -> impl Iterator<Item = InstructionId> {
    let events = history.iter().filter(|event| event.effect.reads);
    events.map(|event| event.at)
}

fn effect_at(history: &[Event], at: InstructionId) -> Effect {
    match history.binary_search_by_key(&at, |event| event.at) {
        Ok(found) => history[found].effect,
        Err(_) => Effect::default(),
    }
}

/// Sorts ranges, and joins those that touch.
fn union(mut ranges: Vec<Range<InstructionId>>) -> Vec<Range<InstructionId>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}
