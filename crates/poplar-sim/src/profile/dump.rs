//! The mapping dump: which elements of each variable lie on which tiles.
//!
//! Invariant: the text depends on the mappings alone, so a change of the cycle or memory model
//! leaves a snapshot of it as it was. Whatever is left out for length is stood for by a checksum.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::blocks::BlockGrid;
use super::display::Name;
use super::{Mapping, Pattern, Profile, Spread, Variable, VariableGroup};

const PATTERNS_IN_DUMP: usize = 6;
/// A reader can follow repeats that move over the tiles within each other to this depth.
const READABLE_DEPTH: usize = 2;

impl Profile {
    /// Where each variable lies, as text that is short enough to review as a snapshot and the same
    /// on any machine for an IPU target. Variables of one name, or of a [numbered
    /// series](VariableGroup::join_numbered), are shown laid end to end.
    ///
    /// ```
    /// use poplar_sim::prelude::*;
    ///
    /// let mut graph = Graph::new(Target::mk2());
    /// let x = graph.variable::<f32>("x", [1024, 1024])?;
    /// graph.map_linearly(&x)?;
    /// graph.host_write("x", &x)?;
    /// assert_eq!(
    ///     graph.compile(Sequence::new())?.profile().mapping_dump(),
    ///     "x: float32[1024, 1024] on tiles 0..1469, 712 or 714 each\n",
    /// );
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn mapping_dump(&self) -> String {
        let groups = VariableGroup::join_numbered(self.variable_groups());
        groups
            .iter()
            .map(|group| format!("{group:.PATTERNS_IN_DUMP$}\n"))
            .collect()
    }
}

impl VariableGroup<'_> {
    /// The type, shape and number of the variables, such as `4 × float32[16]`.
    pub fn signature(&self) -> String {
        let dtype = self.dtype;
        let shape = &self.variables[0].shape;
        match self.variables.len() {
            1 => format!("{dtype}{shape:?}"),
            count if self.variables.iter().all(|other| other.shape == *shape) => {
                format!("{count} × {dtype}{shape:?}")
            }
            count => format!("{count} × {dtype} of several shapes"),
        }
    }

    /// The blocks that each of the variables is cut into, if all are cut alike, and that says more
    /// than their patterns do.
    fn blocks(&self) -> Option<BlockGrid> {
        let (first, others) = self.variables.split_first()?;
        let Variable { shape, mapping, .. } = first;
        let differs = |other: &&Variable| other.shape != *shape || other.mapping != *mapping;
        if is_one_spread(&mapping.patterns) || others.iter().any(differs) {
            return None;
        }

        let blocks = BlockGrid::find(shape, mapping)?;
        let is_plain_grid = shape.len() > 1 && blocks.is_row_major();
        let repeats_one_spread = matches!(
            &mapping.patterns[..],
            [Pattern::Repeat { body, .. }] if is_one_spread(body)
        );
        (is_plain_grid || !repeats_one_spread).then_some(blocks)
    }
}

/// The group's entry in the dump. A precision limits its lines of patterns: a mapping that needs
/// more, or whose repeats nest too deeply to follow, is then summed up in one.
impl Display for VariableGroup<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Name(&self.name), self.signature())?;
        if let Some(blocks) = self.blocks() {
            let each = if self.variables.len() > 1 {
                " each"
            } else {
                ""
            };
            return write!(f, "{each} in {blocks}");
        }

        let mapping = self.mapping();
        if let Some(most_lines) = f.precision()
            && (lines_of(&mapping.patterns) > most_lines
                || depth_of(&mapping.patterns) > READABLE_DEPTH)
        {
            return sum_up(f, &mapping);
        }
        let modulus = mapping.modulus;
        PatternWriter { f, modulus }.patterns(&mapping.patterns, 1)
    }
}

fn is_one_spread(patterns: &[Pattern]) -> bool {
    matches!(patterns, [Pattern::Spread(_)])
}

/// The lines that patterns take below the one on which they start.
fn lines_of(patterns: &[Pattern]) -> usize {
    let within = |pattern: &Pattern| match pattern {
        Pattern::Spread(_) => 0,
        Pattern::Repeat { body, .. } => lines_of(body),
    };
    match patterns {
        [only] => within(only),
        _ => patterns.len() + patterns.iter().map(within).sum::<usize>(),
    }
}

/// How deeply the repeats that move over the tiles lie within each other.
fn depth_of(patterns: &[Pattern]) -> usize {
    let depth = |pattern: &Pattern| match pattern {
        Pattern::Spread(_) => 0,
        Pattern::Repeat { step, body, .. } => usize::from(*step != 0) + depth_of(body),
    };
    patterns.iter().map(depth).max().unwrap_or(0)
}

/// Says how a mapping of many patterns is spread, and ends with a checksum of them all.
fn sum_up(f: &mut Formatter<'_>, mapping: &Mapping) -> fmt::Result {
    let mut runs = 0u64;
    let mut shares = FxHashMap::<usize, usize>::default();
    mapping.for_each_run(|run, tile| {
        runs += 1;
        *shares.entry(tile).or_default() += run.len();
    });

    let first = shares.keys().min().unwrap_or(&0);
    let end = shares.keys().max().map_or(0, |last| last + 1);
    write!(f, " in {runs} runs on ")?;
    if shares.len() < end - first {
        write!(f, "{} of ", shares.len())?;
    }
    write!(f, "tiles {first}..{end}, ")?;

    let least = shares.values().min().unwrap_or(&0);
    let most = shares.values().max().unwrap_or(&0);
    if least < most {
        write!(f, "{least} to ")?;
    }
    write!(
        f,
        "{most} each, checksum {:08x}",
        checksum(&mapping.patterns)
    )
}

struct PatternWriter<'a, 'f> {
    f: &'a mut Formatter<'f>,
    modulus: u32,
}

impl PatternWriter<'_, '_> {
    /// One pattern goes on the current line. Several go on lines of their own, with their elements.
    fn patterns(&mut self, patterns: &[Pattern], depth: usize) -> fmt::Result {
        if let [only] = patterns {
            return self.pattern(only, depth);
        }

        let indent = "  ".repeat(depth);
        let mut start = 0;
        for pattern in patterns {
            let end = start + pattern.len();
            write!(self.f, "\n{indent}{start}..{end}")?;
            self.pattern(pattern, depth + 1)?;
            start = end;
        }
        Ok(())
    }

    fn pattern(&mut self, pattern: &Pattern, depth: usize) -> fmt::Result {
        match pattern {
            Pattern::Spread(spread) => self.spread(spread),
            Pattern::Repeat { times, step, body } => {
                write!(self.f, " {times} times")?;
                if *step != 0 {
                    write!(self.f, " (tile {step:+} each time)")?;
                }
                self.patterns(body, depth)
            }
        }
    }

    fn spread(&mut self, spread: &Spread) -> fmt::Result {
        if spread.parts == 1 || spread.step == 0 {
            return write!(self.f, " on tile {}", spread.tile);
        }
        self.tiles(spread)?;
        self.lengths(spread)
    }

    fn tiles(&mut self, spread: &Spread) -> fmt::Result {
        let parts = spread.parts;
        let unwrapped = |part: usize| i64::from(spread.tile) + i64::from(spread.step) * part as i64;
        let first = spread.tile;
        let second = unwrapped(1).rem_euclid(self.modulus.into());
        let last = unwrapped(parts - 1).rem_euclid(self.modulus.into());
        let wraps = last != unwrapped(parts - 1);

        write!(self.f, " on tiles {first}")?;
        match parts {
            2 => write!(self.f, ", {last}"),
            _ if wraps => write!(self.f, ", {second}, … {last} ({parts} parts, wrapping)"),
            _ if spread.step == 1 => write!(self.f, "..{}", last + 1),
            3 => write!(self.f, ", {second}, {last}"),
            _ => write!(self.f, ", {second}, … {last}"),
        }
    }

    fn lengths(&mut self, spread: &Spread) -> fmt::Result {
        // The first part is always one of the smaller ones, and the last one of the larger.
        let small = spread.boundary(1);
        let before_last = spread.boundary(spread.parts - 1);
        let is_uneven = before_last > small * (spread.parts - 1);

        let mut large = small;
        if is_uneven {
            large += spread.grain;
            write!(self.f, ", {small} or {large} each")?;
        } else {
            write!(self.f, ", {small} each")?;
        }

        let last = spread.len - before_last;
        if last != large {
            write!(self.f, ", {last} on the last")?;
        }
        Ok(())
    }
}

/// FNV-1a of the file's form, since the standard hashers may differ between machines and releases.
fn checksum(patterns: &[Pattern]) -> u32 {
    const OFFSET_BASIS: u32 = 0x811c_9dc5;
    const PRIME: u32 = 0x0100_0193;

    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(PRIME);
    let json = super::file::to_json(&patterns);
    json.bytes().fold(OFFSET_BASIS, mix)
}
