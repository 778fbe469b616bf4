//! The kept boxes as a table for people.

use std::io::{self, Write};
use std::ops::Range;

use poplar_sim::Scalar;
use poplar_sim::profile::display::Name;

use crate::array::Array;

/// A longer list of entries or of detections shows only its ends.
const MAX_SHOWN_WHOLE: usize = 12;
const SHOWN_AT_EACH_END: usize = 4;

/// A run's outputs. A *slot* counts from the first entry's first.
pub(super) struct Slots<'a> {
    pub(super) indices: &'a Array,
    pub(super) scores: &'a Array,
    pub(super) boxes: &'a Array,
    pub(super) classes: Option<&'a Array>,
    pub(super) lengths: &'a [i32],
}

impl Slots<'_> {
    /// The slots that an entry uses.
    pub(super) fn of_entry(&self, entry: usize) -> Range<usize> {
        let first = entry * self.indices.shape()[1];
        first..first + self.lengths[entry] as usize
    }

    /// Where a slot's numbers lie among the boxes'.
    pub(super) fn numbers(&self, slot: usize) -> Range<usize> {
        let each = self.boxes.shape()[2];
        slot * each..(slot + 1) * each
    }

    pub(super) fn class(&self, slot: usize) -> Option<i32> {
        self.classes.map(|classes| number_at(classes, slot) as i32)
    }

    /// The name of a slot's class, if the list has one.
    pub(super) fn class_name<'n>(&self, slot: usize, names: &'n [String]) -> Option<Name<'n>> {
        let name = names.get(usize::try_from(self.class(slot)?).ok()?)?;
        (!name.is_empty()).then_some(Name(name))
    }
}

/// An element of any type, as a float.
pub(super) fn number_at(array: &Array, at: usize) -> f64 {
    match array.scalar(at) {
        Scalar::Float(value) => value,
        Scalar::Integer(value) => value as f64,
        Scalar::Bool(value) => u8::from(value).into(),
    }
}

/// An element as text, with so many decimals if it is a float.
pub(super) fn cell(array: &Array, at: usize, decimals: usize) -> String {
    match array.scalar(at) {
        Scalar::Float(value) => format!("{value:.decimals$}"),
        Scalar::Integer(value) => value.to_string(),
        Scalar::Bool(value) => value.to_string(),
    }
}

/// Writes a table of each entry's detections.
pub(super) fn write(out: &mut dyn Write, slots: &Slots<'_>, names: &[String]) -> io::Result<()> {
    write_ends(out, 0..slots.lengths.len(), |out, entry| {
        let length = slots.lengths[entry];
        let plural = if length == 1 { "" } else { "s" };
        writeln!(out, "entry {entry}: {length} detection{plural}")?;
        if length > 0 {
            let class = slots.classes.map_or("", |_| "  class");
            writeln!(out, "{:>9}{class} {:>9}  coordinates", "box", "score")?;
        }
        write_ends(out, slots.of_entry(entry), |out, slot| {
            write_slot(out, slots, slot, names)
        })
    })
}

fn write_slot(
    out: &mut dyn Write,
    slots: &Slots<'_>,
    slot: usize,
    names: &[String],
) -> io::Result<()> {
    write!(out, "{:>9}", cell(slots.indices, slot, 0))?;
    if let Some(class) = slots.class(slot) {
        write!(out, " {class:>6}")?;
    }

    let numbers = slots
        .numbers(slot)
        .map(|at| format!("{:>8}", cell(slots.boxes, at, 3)));
    let score = cell(slots.scores, slot, 4);
    write!(out, " {score:>9}  [{}]", Vec::from_iter(numbers).join(", "))?;
    if let Some(name) = slots.class_name(slot, names) {
        write!(out, "  {name}")?;
    }
    writeln!(out)
}

fn write_ends(
    out: &mut dyn Write,
    mut items: Range<usize>,
    mut write: impl FnMut(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    if items.len() <= MAX_SHOWN_WHOLE {
        return items.try_for_each(|item| write(out, item));
    }
    (items.start..items.start + SHOWN_AT_EACH_END).try_for_each(|item| write(out, item))?;
    writeln!(out, "{:>9}", "...")?;
    (items.end - SHOWN_AT_EACH_END..items.end).try_for_each(|item| write(out, item))
}
