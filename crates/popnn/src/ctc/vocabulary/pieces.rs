//! Cuts text into the spellings of an alphabet's labels.
//!
//! The rule is to take the longest spelling that matches. Alone, that can run into a dead end: with
//! `ab`, `a` and `bc`, it takes `ab` from `abc` and is stuck. Backing up blindly can take
//! exponential time, so a pass from the end of the text first finds the positions from which the
//! rest can be spelt, and only spellings that end at one of those are taken.

use super::spelling::byte_token;

/// The spelling of each label, with an index from bytes to labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pieces {
    spellings: Vec<Vec<u8>>,
    /// A label for each distinct spelling that is not empty, in order of their bytes.
    sorted: Vec<u32>,
    /// Whether pieces carry the space before their word, as `▁the` does. A text's first word then
    /// has one too.
    marks_starts: bool,
    /// Whether they carry the space after it, as `low</w>` does.
    marks_ends: bool,
}

/// The first character of a text that no cutting gets past. It is not a space.
pub(super) struct Stuck {
    pub position: usize,
    pub character: char,
}

/// The best way on from a position in a text.
#[derive(Clone, Copy)]
struct Cut {
    /// The label, or `None` to skip a character.
    label: Option<u32>,
    len: usize,
    /// The characters that are skipped from here to the end.
    skips: usize,
}

impl Pieces {
    pub(super) fn new(tokens: &[&str], spellings: Vec<Vec<u8>>) -> Self {
        let bytes = |label: u32| &spellings[label as usize];
        let labels = 0..spellings.len() as u32;
        let mut sorted = Vec::from_iter(labels.filter(|&label| !bytes(label).is_empty()));
        // A model writes `<0x41>` only where it has no `A`.
        sorted.sort_by_key(|&label| (bytes(label), byte_token(tokens[label as usize]).is_some()));
        sorted.dedup_by_key(|label| bytes(*label));

        let longer = || spellings.iter().filter(|bytes| bytes.len() > 1);
        Self {
            marks_starts: longer().any(|bytes| bytes[0] == b' ' && !bytes.ends_with(b" ")),
            marks_ends: longer().any(|bytes| bytes[0] != b' ' && bytes.ends_with(b" ")),
            sorted,
            spellings,
        }
    }

    pub(super) fn get(&self, label: u32) -> Option<&[u8]> {
        self.spellings.get(label as usize).map(Vec::as_slice)
    }

    /// The labels of a text. A character that `may_skip` is left out only if nothing else will do.
    pub(super) fn cut(
        &self,
        text: &str,
        may_skip: impl Fn(char) -> bool,
    ) -> Result<Vec<u32>, Stuck> {
        if text.is_empty() {
            return Ok(Vec::new());
        }

        let before = if self.marks_starts { " " } else { "" };
        let after = if self.marks_ends { " " } else { "" };
        let framed = [before, text, after].concat();
        let ways_from = |at: usize| {
            let is_added = at < before.len() || at >= before.len() + text.len();
            let character = framed.get(at..).and_then(|rest| rest.chars().next());
            let skipped = character.filter(|&character| is_added || may_skip(character));
            let skip = skipped.map(|character| (None, character.len_utf8()));
            let matches = self.matches(&framed.as_bytes()[at..]);
            skip.into_iter()
                .chain(matches.map(|(label, len)| (Some(label), len)))
        };

        let mut cuts: Vec<Option<Cut>> = vec![None; framed.len()];
        for at in (0..framed.len()).rev() {
            let possible = ways_from(at).filter_map(|(label, len)| {
                let later = cuts
                    .get(at + len)
                    .map_or(Some(0), |cut| Some((*cut)?.skips))?;
                let skips = later + usize::from(label.is_none());
                Some(Cut { label, len, skips })
            });
            // The longer ways come later, and win a tie.
            cuts[at] =
                possible.reduce(|best, cut| if cut.skips <= best.skips { cut } else { best });
        }

        if cuts[0].is_none() {
            let lens_from = |at| ways_from(at).map(|(_, len)| len);
            let reach = furthest_reach(framed.len(), lens_from);
            return Err(Stuck::at(text, reach.saturating_sub(before.len())));
        }

        let mut labels = Vec::new();
        let mut at = 0;
        while let Some(Some(cut)) = cuts.get(at) {
            labels.extend(cut.label);
            at += cut.len;
        }
        Ok(labels)
    }

    /// Each label whose spelling starts `bytes`, with its length, from the shortest.
    fn matches(&self, bytes: &[u8]) -> impl Iterator<Item = (u32, usize)> {
        let mut candidates = &self.sorted[..];
        let narrowed = bytes.iter().enumerate().map_while(move |(depth, byte)| {
            let byte_of = |&label: &u32| self.spellings[label as usize].get(depth);
            candidates = &candidates[candidates.partition_point(|l| byte_of(l) < Some(byte))..];
            candidates = &candidates[..candidates.partition_point(|l| byte_of(l) == Some(byte))];
            Some((*candidates.first()?, depth + 1))
        });
        narrowed.filter(|&(label, len)| self.spellings[label as usize].len() == len)
    }
}

/// The last of `len` positions that steps from the first can get to.
fn furthest_reach<I: Iterator<Item = usize>>(len: usize, steps_from: impl Fn(usize) -> I) -> usize {
    let mut is_reached = vec![false; len + 1];
    is_reached[0] = true;

    let mut furthest = 0;
    for at in 0..len {
        if is_reached[at] {
            furthest = at;
            steps_from(at).for_each(|step| is_reached[at + step] = true);
        }
    }
    furthest
}

impl Stuck {
    /// Blames the character that has a byte. A space is stuck for want of a piece that starts the
    /// next word, so that word is blamed.
    fn at(text: &str, byte: usize) -> Self {
        let is_to_blame = |&(position, character): &(usize, char)| {
            position + character.len_utf8() > byte && character != ' '
        };
        let (position, character) = text.char_indices().find(is_to_blame).unwrap_or((0, ' '));
        Self {
            position,
            character,
        }
    }
}
