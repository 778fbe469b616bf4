//! The mapping dump: which elements of each variable lie on which tiles.
//!
//! Invariant: the text depends on the mappings alone, so a change of the cycle or memory model
//! leaves a snapshot of it as it was. Whatever is left out for length is stood for by a checksum.

use std::fmt::{self, Display, Formatter};

use super::display::Name;
use super::{Mapping, Pattern, Profile, Spread, VariableGroup};

const PATTERNS_IN_DUMP: usize = 6;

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
}

/// The group's entry in the dump. A precision limits the patterns that are shown at each level.
impl Display for VariableGroup<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Mapping { modulus, patterns } = self.mapping();
        write!(f, "{}: {}", Name(&self.name), self.signature())?;

        let most = f.precision().unwrap_or(usize::MAX);
        PatternWriter { f, modulus, most }.patterns(&patterns, 1)
    }
}

struct PatternWriter<'a, 'f> {
    f: &'a mut Formatter<'f>,
    modulus: u32,
    /// The most patterns that are shown at each level.
    most: usize,
}

impl PatternWriter<'_, '_> {
    /// One pattern goes on the current line. Several go on lines of their own, with their elements.
    fn patterns(&mut self, patterns: &[Pattern], depth: usize) -> fmt::Result {
        if let [only] = patterns {
            return self.pattern(only, depth);
        }

        let (shown, rest) = patterns.split_at(patterns.len().min(self.most));
        let indent = "  ".repeat(depth);
        let mut start = 0;
        for pattern in shown {
            let end = start + pattern.len();
            write!(self.f, "\n{indent}{start}..{end}")?;
            self.pattern(pattern, depth + 1)?;
            start = end;
        }
        if !rest.is_empty() {
            write!(
                self.f,
                "\n{indent}{start}.. in {} more patterns, checksum {:08x}",
                rest.len(),
                checksum(rest)
            )?;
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
