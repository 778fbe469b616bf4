//! The small pieces of markup that the page's sections share.

use maud::{Markup, PreEscaped, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::Name;
use serde_json::Value;

/// Whether there is exchange to show. On the host, threads share one memory and none takes place.
pub(super) fn has_exchange(profile: &Profile) -> bool {
    profile.has_run() && !profile.target.is_host
}

/// A user's name, which may wrap after any `/`.
pub(super) fn code(name: &str) -> Markup {
    html! { code { @for part in name.split_inclusive('/') { (Name(part)) wbr; } } }
}

/// A tile's number, which chooses it in the picture of the chips.
pub(super) fn tile_button(tile: usize) -> Markup {
    html! { button.link data-tile=(tile) { "tile " (tile) } }
}

/// A CSS length.
pub(super) fn percent(part: u64, whole: u64) -> String {
    let percent = 100.0 * part.min(whole) as f64 / whole.max(1) as f64;
    format!("{percent:.2}%")
}

pub(super) fn bar(part: u64, whole: u64) -> Markup {
    html! { .bar { i style={ "width:" (percent(part, whole)) } {} } }
}

/// An empty legend for a picture of squares, which the script fills in.
pub(super) fn legend() -> Markup {
    html! { .legend.note { span.low {} i.ramp {} span.high {} } }
}

/// Data for the script. It has no `<`, so no name in it can end its element or open a comment.
pub(super) fn figures(figures: &Value) -> Markup {
    let json = figures.to_string().replace('<', "\\u003c");
    html! { script type="application/json" { (PreEscaped(json)) } }
}
