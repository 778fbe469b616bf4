//! Memory over the steps.

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Name};

use super::widgets::{code, percent, tile_button};

const MAX_COLUMNS: usize = 200;

pub(super) fn section(profile: &Profile) -> Markup {
    html! {
        section #memory {
            h2 { "Memory over the steps" }
            p.note {
                "The fullest tile at each step, in program order. The peak is on "
                (tile_button(profile.memory.fullest_tile))
                ", at " (code(profile.peak_step_name())) "."
            }
            (chart(profile))
        }
    }
}

/// Where there are too many steps, a column stands for the fullest of several.
fn chart(profile: &Profile) -> Markup {
    let top = profile.memory.max_tile_bytes;
    let available = profile.target.bytes_per_tile;
    let lower_line = if profile.fits() { top / 2 } else { available };

    let steps = Vec::from_iter(profile.steps.iter().enumerate());
    let steps_per_column = steps.len().div_ceil(MAX_COLUMNS).max(1);
    let columns = steps.chunks(steps_per_column).filter_map(|steps| {
        // Going backwards makes the first of equals win, as it does for the profile's peak.
        let backwards = steps.iter().rev();
        backwards.max_by_key(|(_, step)| step.max_tile_bytes)
    });

    html! {
        .columns data-arrows {
            @for bytes in [lower_line, top] {
                .line.limit[bytes == available] style={ "bottom:" (percent(bytes, top)) } {
                    span { (Bytes(bytes)) }
                }
            }
            @for &(index, step) in columns {
                @let bytes = step.max_tile_bytes;
                @let is_peak = index == profile.memory.peak_step;
                @let tip = format!("{}\nstep {index}: {} bytes", Name(&step.name), Count(bytes));
                .column.peak[is_peak].over[bytes > available] data-tip=(tip) tabindex="-1" {
                    i style={ "height:" (percent(bytes, top)) } {}
                }
            }
        }
        .axis.note { span { "step 0" } span { "step " (steps.len().saturating_sub(1)) } }
    }
}
