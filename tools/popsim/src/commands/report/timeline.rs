//! The run from left to right, with a lane for each chip. `tracks` lays out each lane's bars, and
//! `script/timeline.js` draws those that are in view.

use maud::{Markup, html};
use poplar_sim::Profile;
use serde_json::json;

use super::phases;
use super::tracks::{MAX_LANES, Painter};
use super::widgets::figures;

pub(super) fn section(profile: &Profile) -> Markup {
    let mut lanes = profile.lanes();
    lanes.retain(|lane| !lane.bars.is_empty());
    let left_out = lanes.len().saturating_sub(MAX_LANES);

    let painter = Painter::new(profile, &lanes);
    let shown = lanes.iter().take(MAX_LANES);
    let mut drawn = Vec::from_iter(shown.map(|lane| (lane, painter.tracks(lane))));
    drawn.retain(|(_, tracks)| !tracks.is_empty());
    if drawn.is_empty() {
        return html! {};
    }

    let tracks = drawn.iter().flat_map(|(_, tracks)| tracks);
    let data = json!({
        "cycles": painter.cycles,
        "tracks": Vec::from_iter(tracks.map(|track| &track.spans)),
    });

    html! {
        section #timeline {
            (figures(&data))
            .heading {
                h2 { "Timeline" }
                .controls { (phases::key(profile)) (zoom_buttons()) }
            }
            (explanation(profile, left_out))
            .picture tabindex="0" role="application" aria-label="The timeline" {
                .overview.bar { i {} }
                @for (lane, tracks) in &drawn {
                    .lane {
                        @if lanes.len() > 1 { p.note { (painter.describe_lane(lane)) } }
                        @for track in tracks { div class={ "track " (track.kind) } {} }
                    }
                }
                .ticks.note {}
            }
            .heading.note {
                output {}
                span.for-keys {
                    "Keys: arrows move, Enter zooms to a bar, + and − zoom, 0 resets"
                }
            }
        }
    }
}

fn zoom_buttons() -> Markup {
    html! {
        .controls {
            button data-zoom="out" aria-label="Zoom out" { "−" }
            button data-zoom="in" aria-label="Zoom in" { "+" }
            button data-zoom="reset" { "Reset" }
        }
    }
}

fn explanation(profile: &Profile, lanes_left_out: usize) -> Markup {
    html! {
        p.note {
            "Choose a bar to zoom to it, and drag to move along."
            @if profile.cycles.host > 0 { " Time that goes only on host transfers is left out." }
            @if !profile.loops.is_empty() {
                " A step in a loop appears once, as long as all its executions together."
            }
            @if lanes_left_out > 0 { " The last " (lanes_left_out) " chips are not shown." }
        }
    }
}
