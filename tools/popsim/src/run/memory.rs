//! What to do about a graph that does not fit, in terms of flags.
//!
//! The library's own advice is for the author of a graph, who can map its variables differently.
//! Here the libraries have done the mapping, and the user can choose only the target and the plan.

use anyhow::{Error, anyhow};
use poplar_sim::{MemoryCause, OutOfMemory, Profile};

use super::flags::PlanChoice;

/// The choices that the user has taken away from the planner.
#[derive(Clone, Copy, Default)]
pub(crate) struct Forced {
    pub plan: PlanChoice,
    pub gather: bool,
}

/// The graph's failure to fit, if that is what an error reports.
pub(crate) fn out_of_memory(error: &Error) -> Option<&OutOfMemory> {
    let library_error = error.chain().find_map(|cause| cause.downcast_ref());
    library_error.and_then(poplar_sim::Error::out_of_memory)
}

impl Forced {
    /// Gives an error about tile memory the cures that the tool has. Any other passes through.
    pub(crate) fn advise(self, error: Error) -> Error {
        let Some(full) = out_of_memory(&error) else {
            return error;
        };

        let mut message = full.facts();
        message += ". To run it in this computer's memory, use --target host";
        if let Some(cure) = self.cure_on_the_same_machine(full) {
            message += ". ";
            message += cure;
        }
        anyhow!(message)
    }

    fn cure_on_the_same_machine(self, full: &OutOfMemory) -> Option<&'static str> {
        if self.gather && has_room_without_the_gather_copy(&full.profile) {
            return Some("--gather keeps a second copy of the boxes, so try without it");
        }

        // No plan helps data that is too large even when all tiles share it evenly.
        let is_beyond_any_plan = full.causes.iter().any(|cause| {
            matches!(
                cause,
                MemoryCause::LargeVariables { .. } | MemoryCause::Reserve { .. }
            )
        });
        match self.plan {
            _ if is_beyond_any_plan => None,
            PlanChoice::Auto => None,
            PlanChoice::Fused => {
                Some("--plan fused keeps each entry on one tile, so try --plan auto")
            }
            PlanChoice::Staged => {
                Some("--plan staged rules out the other plan, so try --plan auto")
            }
        }
    }
}

/// Whether all the rest would fit if the tiles shared it evenly. The copy need not lie on the
/// fullest tile to be the cause, because it takes tiles that the other variables could have used.
fn has_room_without_the_gather_copy(profile: &Profile) -> bool {
    let groups = profile.variable_groups();
    let copies = groups.iter().filter(|group| group.name.contains("gather"));
    let shares = copies.flat_map(|group| group.bytes_by_tile());
    let copied_bytes: u64 = shares.map(|(_, bytes)| bytes).sum();

    let rest = profile.memory.total_bytes.saturating_sub(copied_bytes);
    rest.div_ceil(profile.target.num_tiles() as u64) <= profile.target.bytes_per_tile
}
