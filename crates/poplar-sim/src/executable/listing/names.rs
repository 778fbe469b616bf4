//! How a listing names buffers, and how it shortens long lists.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use typed_index_collections::TiVec;

use crate::executable::Executable;
use crate::ids::{BufferId, VariableId};
use crate::profile::display::{Count, Name};

/// The items of a long list that are shown before the gap. The last is shown after it.
const LEADING_ITEMS: usize = 2;

/// Gives each buffer a name of its own. Variables that share one are numbered: `partials#17`.
pub(super) struct BufferNames<'a> {
    executable: &'a Executable,
    /// The variables that are used, by name, in the order they were made.
    groups: Vec<Vec<VariableId>>,
    /// Each variable's position among its namesakes, if it has any.
    numbers: TiVec<VariableId, Option<usize>>,
}

impl<'a> BufferNames<'a> {
    pub(super) fn new(executable: &'a Executable) -> Self {
        let mut positions = HashMap::new();
        let mut groups: Vec<Vec<VariableId>> = Vec::new();
        for (id, variable) in executable.variables.iter_enumerated() {
            if !variable.life.is_unused() {
                let position = *positions.entry(&variable.name).or_insert(groups.len());
                groups.resize_with(positions.len(), Vec::new);
                groups[position].push(id);
            }
        }

        let mut numbers = TiVec::from(vec![None; executable.variables.len()]);
        for namesakes in groups.iter().filter(|group| group.len() > 1) {
            for (number, &variable) in namesakes.iter().enumerate() {
                numbers[variable] = Some(number);
            }
        }
        Self {
            executable,
            groups,
            numbers,
        }
    }

    pub(super) fn variables_by_name(&self) -> &[Vec<VariableId>] {
        &self.groups
    }

    pub(super) fn of(&self, buffer: BufferId) -> String {
        if buffer == BufferId::HOST {
            return "(host)".into();
        }
        if let Some(number) = buffer.index().checked_sub(self.executable.variables.len()) {
            return format!("(staging {number})");
        }

        let variable = self.executable.buffers[buffer].variable;
        let name = Name(&self.executable.variables[variable].name);
        match self.numbers[variable] {
            Some(number) => format!("{name}#{number}"),
            None => name.to_string(),
        }
    }
}

/// Writes lists, leaving out the middle of a long one unless everything was asked for.
#[derive(Clone, Copy)]
pub(super) struct Shortener {
    shows_all: bool,
}

enum Shown<'a, T> {
    Item(&'a T),
    Gap(Omitted),
}

/// Stands for so many items that are left out.
struct Omitted(usize);

impl Display for Omitted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "… {} more", Count(self.0 as u64))
    }
}

impl Shortener {
    pub(super) fn new(f: &Formatter<'_>) -> Self {
        Self {
            shows_all: f.alternate(),
        }
    }

    /// Writes each item on a line of its own.
    pub(super) fn lines<T>(
        self,
        f: &mut Formatter<'_>,
        indent: usize,
        items: &[T],
        write_item: impl Fn(&mut Formatter<'_>, &T) -> fmt::Result,
    ) -> fmt::Result {
        for entry in self.entries(items) {
            write!(f, "{:indent$}", "")?;
            match entry {
                Shown::Item(item) => write_item(f, item)?,
                Shown::Gap(omitted) => write!(f, "{omitted}")?,
            }
            writeln!(f)?;
        }
        Ok(())
    }

    /// Writes the items on the current line, with commas between them.
    pub(super) fn inline<T>(
        self,
        f: &mut Formatter<'_>,
        items: &[T],
        write_item: impl Fn(&mut Formatter<'_>, &T) -> fmt::Result,
    ) -> fmt::Result {
        for (position, entry) in self.entries(items).enumerate() {
            if position > 0 {
                write!(f, ", ")?;
            }
            match entry {
                Shown::Item(item) => write_item(f, item)?,
                Shown::Gap(omitted) => write!(f, "{omitted}")?,
            }
        }
        Ok(())
    }

    fn entries<T>(self, items: &[T]) -> impl Iterator<Item = Shown<'_, T>> {
        // A gap that stood for one item would save nothing.
        let is_long = !self.shows_all && items.len() > LEADING_ITEMS + 2;
        let gap = match is_long {
            true => LEADING_ITEMS..items.len() - 1,
            false => 0..0,
        };

        let before = items[..gap.start].iter().map(Shown::Item);
        let omitted = is_long.then_some(Shown::Gap(Omitted(gap.len())));
        let after = items[gap.end..].iter().map(Shown::Item);
        before.chain(omitted).chain(after)
    }
}
