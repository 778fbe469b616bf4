//! Finds the patterns in a mapping: first even spreads among the runs, then repeats among the
//! patterns.
//!
//! Invariant: unfolding gives the runs back exactly. Both passes are greedy and take linear time,
//! so the result is short rather than the shortest.

use rustc_hash::FxHashMap;

use super::{Mapping, Pattern, Spread};

/// The most patterns in a repeat's body, once that is itself folded.
const MAX_PERIOD: usize = 128;

/// Consecutive elements on one tile: their number, and the tile.
pub(super) type TileRun = (usize, u32);

/// A spread's grains over its parts, kept as a fraction so that comparing two is exact.
#[derive(Clone, Copy)]
struct Slope {
    grains: usize,
    parts: usize,
}

impl Slope {
    const ZERO: Self = Self::new(0, 1);
    const INFINITE: Self = Self::new(1, 0);

    const fn new(grains: usize, parts: usize) -> Self {
        Self { grains, parts }
    }

    fn is_below(self, other: Self) -> bool {
        self.grains as u128 * (other.parts as u128) < other.grains as u128 * self.parts as u128
    }
}

/// What the search for repeats needs to know of a pattern.
#[derive(Clone, Copy)]
struct Outline {
    /// The same for any two patterns that differ only by a move over the tiles.
    form: usize,
    first_tile: u32,
}

impl Mapping {
    /// Folds runs, none of them empty, whose tiles are below `modulus`.
    pub(crate) fn from_runs(runs: &[TileRun], modulus: u32) -> Self {
        let mut patterns = Vec::new();
        let mut rest = runs;
        while !rest.is_empty() {
            let spread = leading_spread(rest, modulus);
            rest = &rest[spread.parts..];
            patterns.push(Pattern::Spread(spread));
        }
        Self {
            modulus,
            patterns: fold_repeats(patterns, modulus),
        }
    }

    /// The mapping of several variables laid end to end.
    pub(super) fn concatenate(mappings: &[&Self]) -> Self {
        let modulus = mappings.first().map_or(1, |mapping| mapping.modulus);
        let patterns = mappings.iter().flat_map(|mapping| &mapping.patterns);
        let as_run = |pattern: &Pattern| match pattern {
            Pattern::Spread(Spread {
                len,
                parts: 1,
                tile,
                ..
            }) => Some((*len, *tile)),
            _ => None,
        };
        match patterns.clone().map(as_run).collect::<Option<Vec<_>>>() {
            Some(runs) => Self::from_runs(&runs, modulus),
            None => Self {
                modulus,
                patterns: fold_repeats(patterns.cloned().collect(), modulus),
            },
        }
    }
}

/// How far up `to` is from `from`, wrapping round.
fn distance(from: u32, to: u32, modulus: u32) -> u32 {
    if to >= from {
        to - from
    } else {
        to + modulus - from
    }
}

/// The step that `count` tiles from `first` take when the next is `second`. It can be written as
/// going up or down: this is whichever does not wrap, or else the shorter.
fn signed_step(first: u32, second: u32, count: usize, modulus: u32) -> i32 {
    let up = distance(first, second, modulus) as i32;
    let down = up - modulus as i32;
    let wraps = |step: i32| {
        let last = i64::from(first) + i64::from(step) * (count as i64 - 1);
        !(0..modulus.into()).contains(&last)
    };
    std::cmp::min_by_key(up, down, |&step| (wraps(step), step.abs()))
}

/// The longest spread that the runs start with.
pub(super) fn leading_spread(runs: &[TileRun], modulus: u32) -> Spread {
    let (first_len, first_tile) = runs[0];
    let mut best = spread_in_grains(runs, first_len, modulus);

    // The parts of an uneven spread differ by one grain, so the first other length suggests it.
    let mut lengths = runs.iter().take(best.parts + 1).map(|&(len, _)| len);
    if let Some(other_len) = lengths.find(|&len| len != first_len)
        && let grain = other_len.abs_diff(first_len)
        && first_len % grain == 0
    {
        let uneven = spread_in_grains(runs, grain, modulus);
        if uneven.parts > best.parts {
            best = uneven;
        }
    }

    if best.parts > 1 {
        let (_, second_tile) = runs[1];
        best.step = signed_step(first_tile, second_tile, best.parts, modulus);
    }
    best
}

/// The longest spread of a given grain that the runs start with. Its step is left at 0.
///
/// Boundary `i` of a spread is `floor(i * slope)` grains. So each boundary narrows the slopes that
/// are possible to `least..limit`, and a spread can end at any run whose own slope still is.
fn spread_in_grains(runs: &[TileRun], grain: usize, modulus: u32) -> Spread {
    let len_at = |at: usize| runs[at].0;
    let step_at = |at: usize| distance(runs[at].1, runs[at + 1].1, modulus);
    // A run that begins three equal blocks is better left to start the next spread.
    let starts_equal_blocks = |at: usize| {
        at + 2 < runs.len()
            && len_at(at + 1) == len_at(at)
            && len_at(at + 2) == len_at(at)
            && step_at(at) == step_at(at + 1)
    };

    let (first_len, tile) = runs[0];
    let mut best = Spread {
        len: first_len,
        parts: 1,
        grain: first_len,
        tile,
        step: 0,
    };
    let mut least = Slope::ZERO;
    let mut limit = Slope::INFINITE;
    let mut len = 0;
    for at in 0..runs.len() {
        if at > 1 && step_at(at - 1) != step_at(0) {
            break;
        }
        len += len_at(at);
        let parts = at + 1;
        let slope = Slope::new(len.div_ceil(grain), parts);

        let is_steepest = !slope.is_below(least);
        if at > 0 && is_steepest && slope.is_below(limit) && !starts_equal_blocks(at) {
            best = Spread {
                len,
                parts,
                grain,
                ..best
            };
        }

        if is_steepest {
            least = slope;
        }
        let one_grain_more = Slope::new(slope.grains + 1, parts);
        if one_grain_more.is_below(limit) {
            limit = one_grain_more;
        }
        // Only the last part may end in a short grain.
        if len % grain != 0 || !least.is_below(limit) {
            break;
        }
    }
    best
}

/// Folds repeats, and then repeats of those, until nothing more folds.
fn fold_repeats(mut patterns: Vec<Pattern>, modulus: u32) -> Vec<Pattern> {
    while patterns.len() > 1 {
        let unfolded = patterns.len();
        patterns = fold_repeats_once(patterns, modulus);
        if patterns.len() == unfolded {
            break;
        }
    }
    patterns
}

fn fold_repeats_once(patterns: Vec<Pattern>, modulus: u32) -> Vec<Pattern> {
    let mut forms = FxHashMap::default();
    let outline = |pattern: &Pattern| {
        let first_tile = pattern.first_tile();
        let fresh = forms.len();
        let form = forms.entry(pattern.relative_to(first_tile, modulus));
        Outline {
            form: *form.or_insert(fresh),
            first_tile,
        }
    };
    let outlines: Vec<Outline> = patterns.iter().map(outline).collect();

    let mut folded = Vec::new();
    let mut rest = patterns.into_iter();
    while rest.len() > 0 {
        let here = &outlines[outlines.len() - rest.len()..];
        let (period, times) = leading_repeat(here, modulus);
        let mut taken = rest.by_ref().take(period * times);
        if times == 1 {
            folded.extend(taken);
            continue;
        }

        let step = signed_step(here[0].first_tile, here[period].first_tile, times, modulus);
        let body = fold_repeats(taken.by_ref().take(period).collect(), modulus);
        taken.for_each(drop);
        folded.push(Pattern::Repeat { times, step, body });
    }
    folded
}

/// The period and the count of the repeat that covers the most patterns from the first.
fn leading_repeat(patterns: &[Outline], modulus: u32) -> (usize, usize) {
    let step_between = |a: &Outline, b: &Outline| distance(a.first_tile, b.first_tile, modulus);

    let mut best_period = 1;
    let mut best_times = 1;
    for period in 1..=MAX_PERIOD.min(patterns.len() / 2) {
        // In an irregular mapping, nearly every period fails at one end of its first time.
        let last = period - 1;
        let step = step_between(&patterns[0], &patterns[period]);
        if patterns[0].form != patterns[period].form
            || step_between(&patterns[last], &patterns[period + last]) != step
        {
            continue;
        }

        let pairs = patterns.iter().zip(&patterns[period..]);
        let matching = pairs.take_while(|(a, b)| a.form == b.form && step_between(a, b) == step);
        let times = 1 + matching.count() / period;

        if times > 1 && period * times > best_period * best_times {
            best_period = period;
            best_times = times;
        }
        if best_period * best_times == patterns.len() {
            break;
        }
    }
    (best_period, best_times)
}

impl Pattern {
    fn first_tile(&self) -> u32 {
        match self {
            Self::Spread(spread) => spread.tile,
            Self::Repeat { body, .. } => body[0].first_tile(),
        }
    }

    /// The same for any two patterns that differ only by a move over the tiles.
    fn relative_to(&self, origin: u32, modulus: u32) -> Self {
        let upwards = |step: i32| step.rem_euclid(modulus as i32);
        match self {
            Self::Spread(spread) => {
                let tile = distance(origin, spread.tile, modulus);
                Self::Spread(Spread {
                    tile,
                    step: upwards(spread.step),
                    ..*spread
                })
            }
            Self::Repeat { times, step, body } => {
                let body = body
                    .iter()
                    .map(|pattern| pattern.relative_to(origin, modulus))
                    .collect();
                Self::Repeat {
                    times: *times,
                    step: upwards(*step),
                    body,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::strided::tests::config;

    /// Folds, checks that nothing is lost, and counts the spreads.
    fn check(runs: &[TileRun], modulus: u32) -> usize {
        fn spreads(patterns: &[Pattern]) -> usize {
            let count = |pattern: &Pattern| match pattern {
                Pattern::Spread(_) => 1,
                Pattern::Repeat { body, .. } => spreads(body),
            };
            patterns.iter().map(count).sum()
        }

        let mapping = Mapping::from_runs(runs, modulus);
        let mut unfolded = Vec::new();
        let mut next = 0;
        mapping.for_each_run(|run, tile| {
            assert_eq!(std::mem::replace(&mut next, run.end), run.start);
            unfolded.push((run.len(), tile as u32));
        });
        assert_eq!(unfolded, runs);
        spreads(&mapping.patterns)
    }

    fn repeated(body: &[TileRun], times: u32, step: u32, modulus: u32) -> Vec<TileRun> {
        let moved = |time| {
            body.iter()
                .map(move |&(len, tile)| (len, (tile + time * step) % modulus))
        };
        (0..times).flat_map(moved).collect()
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn any_runs_come_back(
            runs in vec((1..7usize, 0..4u32), 0..60),
            times in 1..5u32,
            step in 0..4u32,
        ) {
            check(&repeated(&runs, times, step, 4), 4);
        }

        #[test]
        fn any_lengths_on_consecutive_tiles_come_back(
            lens in vec(1..4usize, 0..60),
            grain in 1..4usize,
        ) {
            let runs = lens.iter().zip(0..).map(|(len, tile)| (len * grain, tile % 37));
            check(&runs.collect::<Vec<_>>(), 37);
        }

        #[test]
        fn an_even_split_is_one_spread(
            len in 1..100_000usize,
            most_parts in 1..300usize,
            grain in 1..40usize,
            first in 0..211usize,
            step in 0..211usize,
        ) {
            let grains = len.div_ceil(grain);
            let parts = most_parts.min(grains);
            let start = |part: usize| (part * grains / parts * grain).min(len);
            let tile = |part: usize| ((first + part * step) % 211) as u32;
            let runs = (0..parts).map(|part| (start(part + 1) - start(part), tile(part)));
            prop_assert_eq!(check(&runs.collect::<Vec<_>>(), 211), 1);
        }

        #[test]
        fn the_size_does_not_grow_with_repeats(
            body in vec((1..9usize, 0..50u32), 1..8),
            step in 0..50u32,
        ) {
            prop_assert!(check(&repeated(&body, 400, step, 50), 50) <= 4 * body.len());
        }
    }

    #[test]
    fn repeats_nest() {
        let entry = repeated(&[(9, 0), (9, 1), (2, 2)], 300, 4, 1472);
        assert_eq!(check(&repeated(&entry, 500, 0, 1472), 1472), 1);
    }
}
