//! The page's one kind of table: a name and some figures in each row.
//!
//! `script/lists.js` sorts it by any column and filters it by name. It scrolls inside its section,
//! so a long one costs the page no more room than a dozen rows.

use maud::{Markup, html};
use poplar_sim::profile::display::{Bytes, Count, Percent};

use super::widgets::code;

pub(super) const MAX_ROWS: usize = 1000;
/// A table of more rows than this has to scroll, and so gets a filter.
const ROWS_IN_SIGHT: usize = 12;

pub(super) struct Table {
    title: &'static str,
    /// The heading of the column of names.
    names: &'static str,
    /// Sorted by their first figure, from the largest. All have the same headings.
    rows: Vec<Row>,
    /// How many more rows there would be, but for [`MAX_ROWS`].
    left_out: usize,
}

#[derive(Default)]
pub(super) struct Row {
    pub name: String,
    /// What follows the name, in smaller type.
    pub detail: String,
    /// Where it comes when the names' column is sorted, if not by the alphabet.
    pub position: Option<usize>,
    /// The footprint that a click on the name shows on the chips.
    pub footprint: Option<String>,
    pub tip: Option<String>,
    pub figures: Vec<Figure>,
    /// Its percentage of the device's cycles, which the filter adds up.
    pub share: Option<f64>,
    pub bar: Option<Markup>,
}

pub(super) struct Figure {
    pub heading: &'static str,
    pub text: String,
    /// What it sorts by.
    pub value: f64,
}

impl Figure {
    pub(super) fn count(heading: &'static str, count: u64) -> Self {
        Self::new(heading, Count(count), count as f64)
    }

    pub(super) fn bytes(heading: &'static str, bytes: u64) -> Self {
        Self::new(heading, Bytes(bytes), bytes as f64)
    }

    pub(super) fn percent(heading: &'static str, part: u64, whole: u64) -> Self {
        let percent = 100.0 * part as f64 / whole.max(1) as f64;
        Self::new(heading, Percent(part, whole), percent)
    }

    /// One that does not apply to its row, and sorts below any that does.
    pub(super) fn none(heading: &'static str) -> Self {
        Self::new(heading, "–", -1.0)
    }

    pub(super) fn new(heading: &'static str, text: impl ToString, value: f64) -> Self {
        Self {
            heading,
            text: text.to_string(),
            value,
        }
    }
}

impl Table {
    /// Makes rows of as many of the items as a table may have.
    pub(super) fn new<T>(
        title: &'static str,
        names: &'static str,
        items: impl ExactSizeIterator<Item = T>,
        row: impl FnMut(T) -> Row,
    ) -> Self {
        Self {
            title,
            names,
            left_out: items.len().saturating_sub(MAX_ROWS),
            rows: items.take(MAX_ROWS).map(row).collect(),
        }
    }

    /// With a sentence or two below the title.
    pub(super) fn markup(&self, note: Markup) -> Markup {
        let Some(first) = self.rows.first() else {
            return html! {};
        };

        html! {
            .listing {
                .heading {
                    h2 { (self.title) }
                    @if self.rows.len() > ROWS_IN_SIGHT { (self.filter()) }
                }
                p.note { (note) }
                .scroll {
                    table {
                        thead { (self.headings(first)) }
                        tbody data-arrows { @for row in &self.rows { (row.markup()) } }
                    }
                }
                @if self.left_out > 0 {
                    p.note { "and " (Count(self.left_out as u64)) " more, which are smaller" }
                }
            }
        }
    }

    fn filter(&self) -> Markup {
        html! {
            .controls {
                output.note { (Count(self.rows.len() as u64)) " rows" }
                input type="search" placeholder="Filter by name" autocomplete="off"
                    aria-label={ "Filter: " (self.title) };
            }
        }
    }

    fn headings(&self, row: &Row) -> Markup {
        html! {
            tr {
                th.name { button { (self.names) } }
                @for (column, figure) in row.figures.iter().enumerate() {
                    th.number aria-sort=[(column == 0).then_some("descending")] {
                        button { (figure.heading) }
                    }
                }
                @if row.bar.is_some() { td.share {} }
            }
        }
    }
}

impl Row {
    /// The arrow keys stop at its button, or at the row itself if it has none.
    fn markup(&self) -> Markup {
        let share = self.share.map(|share| format!("{share:.4}"));
        let stop = self.footprint.is_none().then_some(-1);

        html! {
            tr data-tip=[&self.tip] data-share=[share] tabindex=[stop] {
                td.name data-value=[self.position] {
                    @if let Some(id) = &self.footprint {
                        button.link data-show=(id) tabindex="-1" { (code(&self.name)) }
                    } @else {
                        (code(&self.name))
                    }
                    @if !self.detail.is_empty() { span.note { (self.detail) } }
                }
                @for figure in &self.figures {
                    td.number data-value=(figure.value) { (figure.text) }
                }
                @if let Some(bar) = &self.bar { td.share { (bar) } }
            }
        }
    }
}
