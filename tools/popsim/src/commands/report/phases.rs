//! A time in its phases, as a coloured bar and in words.
//!
//! The page has one phase more than the profile. `link` is the part of sync and exchange that is
//! owed to the links between chips, which no better mapping within a chip would shorten.

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Count, Percent};
use poplar_sim::profile::{Cycles, Step};

use super::widgets::percent;

#[derive(Clone, Copy)]
pub(super) struct Phases {
    pub cycles: Cycles,
    pub link_cycles: u64,
}

impl Phases {
    pub(super) fn of<'a>(steps: impl IntoIterator<Item = &'a Step> + Clone) -> Self {
        let links = steps.clone().into_iter().map(|step| step.link_cycles);
        Self {
            cycles: steps.into_iter().map(|step| step.cycles).sum(),
            link_cycles: links.fold(0, u64::saturating_add),
        }
    }

    /// The whole run. Where chips overlap, its cycles are only some of its steps', and links are
    /// taken to have the same part in both.
    pub(super) fn of_run(profile: &Profile) -> Self {
        let steps = Self::of(&profile.steps);
        let moving = |cycles: Cycles| cycles.sync as f64 + cycles.exchange as f64;
        let part_in_run = moving(profile.cycles) / moving(steps.cycles).max(1.0);
        Self {
            cycles: profile.cycles,
            link_cycles: (steps.link_cycles as f64 * part_in_run) as u64,
        }
    }

    /// The phases that take any time, in the order that a step goes through them. Their names are
    /// also those of their colours in the style sheet.
    pub(super) fn parts(self) -> impl Iterator<Item = (&'static str, u64)> {
        let cycles = self.cycles;
        let link_exchange = self.link_cycles.min(cycles.exchange);
        let link_sync = (self.link_cycles - link_exchange).min(cycles.sync);
        let parts = [
            ("sync", cycles.sync - link_sync),
            ("link", link_sync + link_exchange),
            ("exchange", cycles.exchange - link_exchange),
            ("host", cycles.host),
            ("compute", cycles.compute),
        ];
        parts.into_iter().filter(|&(_, cycles)| cycles > 0)
    }

    pub(super) fn on_device(self) -> impl Iterator<Item = (&'static str, u64)> {
        self.parts().filter(|&(phase, _)| phase != "host")
    }

    /// The time on the device, in a bar whose full length stands for `whole` cycles.
    pub(super) fn bar(self, whole: u64) -> Markup {
        html! {
            .bar {
                @for (phase, cycles) in self.on_device() {
                    i class=(phase) style={ "width:" (percent(cycles, whole)) } {}
                }
            }
        }
    }

    /// Such as `2,000 cycles: sync 9.0%, compute 91.0%`, for the time on the device.
    pub(super) fn describe(self) -> String {
        let whole = self.cycles.device();
        let share = |(phase, cycles)| format!("{phase} {}", Percent(cycles, whole));
        let shares = Vec::from_iter(self.on_device().map(share));
        if shares.is_empty() {
            return String::from("no cycles on the device");
        }
        format!("{} cycles: {}", Count(whole), shares.join(", "))
    }
}

/// The colours of the phases that a profile has.
pub(super) fn key(profile: &Profile) -> Markup {
    html! {
        @for (phase, _) in Phases::of(&profile.steps).on_device() {
            span.key.note { i class=(phase) {} (phase) }
        }
    }
}
