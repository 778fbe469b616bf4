//! The profile of a run that never happens.
//!
//! Where no branch depends on the data, the program alone says how often each step runs. Those
//! counts go through the same tally as a real run's, and so give the same profile.

use super::Counts;
use crate::error::{Error, Result, RunError, require};
use crate::executable::{Executable, Opcode};
use crate::ids::InstructionId;
use crate::limits::MAX_ESTIMATED_STEPS;
use crate::profile::Profile;

const OPERATION: &str = "estimate";

/// The profile of one run of the first program, with every host write and read.
pub(crate) fn estimate(executable: &Executable) -> Result<Profile> {
    let path = path(executable)?;
    let mut counts = Counts::new(executable);
    counts.ports.fill(1);

    // An instruction runs as often as the product of the counts of the loops around it.
    let mut executions = 1u64;
    let mut outer_executions = Vec::new();
    for &at in &path {
        counts.instructions[at] = executions;
        match executable.code.instructions[at].opcode {
            Opcode::StartCount { count, .. } => {
                outer_executions.push(executions);
                executions = executions.saturating_mul(count);
            }
            Opcode::Count { .. } => executions = outer_executions.pop().unwrap_or(1),
            _ => {}
        }
    }

    if executable.chips_in_use() > 1 {
        follow_clocks(&mut counts, &path, executable)?;
    }
    Ok(counts.profile(executable))
}

/// The instructions that a run reaches, each once. A check that could abort is taken to pass.
fn path(executable: &Executable) -> Result<Vec<InstructionId>> {
    let code = &executable.code;
    let mut path = Vec::new();
    let mut at = code.entries[0];
    loop {
        path.push(at);
        at = match code.instructions[at].opcode {
            Opcode::Exit => return Ok(path),
            Opcode::Abort(ref message) => {
                let message = message.clone();
                return Err(RunError::Aborted { message }.into());
            }
            Opcode::Jump { to } => to,
            Opcode::Switch {
                control,
                ref cases,
                default,
            } => {
                let destinations = cases.iter().map(|&(_, to)| to).chain([default]);
                only_way_on(executable, at, destinations).ok_or_else(|| {
                    let name = &executable.variables[control.variable].name;
                    let reason = format!(
                        "which steps run depends on the value of `{name}`, \
                         so only a run on real data can give a profile"
                    );
                    Error::argument(OPERATION, reason)
                })?
            }
            _ => at.next(),
        };
    }
}

/// The one destination of a switch that does not abort, unless the switch is the test of a loop.
fn only_way_on(
    executable: &Executable,
    switch: InstructionId,
    destinations: impl Iterator<Item = InstructionId> + Clone,
) -> Option<InstructionId> {
    let opcode = |at: InstructionId| &executable.code.instructions[at].opcode;
    let leaves_loop = |to: InstructionId| matches!(*opcode(to.previous()), Opcode::Jump { to: start } if start <= switch);
    if destinations.clone().any(leaves_loop) {
        return None;
    }

    let mut ways_on = destinations.filter(|&to| !matches!(opcode(to), Opcode::Abort(_)));
    ways_on.next().filter(|_| ways_on.next().is_none())
}

/// How chips overlap depends on the order of their steps, so this follows every pass of a loop.
fn follow_clocks(
    counts: &mut Counts,
    path: &[InstructionId],
    executable: &Executable,
) -> Result<()> {
    let instructions = &executable.code.instructions;
    let work = |&at: &InstructionId| {
        let step = instructions[at].step.map(|step| &executable.steps[step]);
        let chips = step.map_or(0, |step| step.cost.chips.len());
        counts.instructions[at].saturating_mul(chips.max(1) as u64)
    };
    require!(
        path.iter().map(work).fold(0, u64::saturating_add) <= MAX_ESTIMATED_STEPS,
        OPERATION,
        "the chips would take more than {MAX_ESTIMATED_STEPS} steps in all; shorten the loops"
    );

    // For each open loop, the passes that it has left and where its body starts on the path.
    let mut loops = Vec::new();
    let mut position = 0;
    while let Some(&at) = path.get(position) {
        counts.pass(at, executable);
        position += 1;
        match instructions[at].opcode {
            Opcode::StartCount { count, .. } => loops.push((count, position)),
            Opcode::Count { .. } => {
                if let Some((passes @ 2.., start)) = loops.pop() {
                    loops.push((passes - 1, start));
                    position = start;
                }
            }
            _ => {}
        }
    }
    Ok(())
}
