//! Finds the patterns in a mapping: first even spreads among the runs, then repeats among the patterns.
//!
//! Invariant: unfolding gives the runs back exactly. Both passes are greedy and take linear time, so the
//! result is short rather than the shortest.

use rustc_hash::FxHashMap;

use super::{Mapping, Pattern, Spread};

/// The most patterns in a repeat's body, once that is itself folded.
const MAX_PERIOD: usize = 128;

/// A length and a tile.
type Run = (usize, u32);

impl Mapping {
    /// Folds runs, none of them empty, whose tiles are below `modulus`.
    pub(super) fn from_runs(runs: &[Run], modulus: u32) -> Self {
        let (mut patterns, mut rest) = (Vec::new(), runs);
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

/// The step that `count` tiles from `first` take: up or down, whichever does not wrap, or else the shorter.
fn signed_step(first: u32, distance: u32, count: usize, modulus: u32) -> i32 {
    let (up, down) = (distance as i32, distance as i32 - modulus as i32);
    let wraps = |step| {
        !(0..modulus.into()).contains(&(i64::from(first) + i64::from(step) * (count as i64 - 1)))
    };
    std::cmp::min_by_key(up, down, |&step: &i32| (wraps(step), step.abs()))
}

/// The longest spread that the runs start with.
fn leading_spread(runs: &[Run], modulus: u32) -> Spread {
    let (first_len, tile) = runs[0];
    let mut best = spread_in_grains(runs, first_len, modulus);
    // The parts of an uneven spread differ by one grain.
    let other = runs
        .iter()
        .take(best.parts + 1)
        .find(|run| run.0 != first_len);
    if let Some(grain) = other
        .map(|run| run.0.abs_diff(first_len))
        .filter(|grain| first_len % grain == 0)
    {
        best = std::cmp::max_by_key(spread_in_grains(runs, grain, modulus), best, |spread| {
            spread.parts
        });
    }
    if best.parts > 1 {
        best.step = signed_step(
            tile,
            distance(tile, runs[1].1, modulus),
            best.parts,
            modulus,
        );
    }
    best
}

/// Boundary `i` of a spread is `floor(i * slope)` grains, where `slope` is its grains over its parts. So
/// each boundary narrows the slopes that are possible, and a spread can end wherever its own still is.
fn spread_in_grains(runs: &[Run], grain: usize, modulus: u32) -> Spread {
    let below = |a: (usize, usize), b: (usize, usize)| {
        a.0 as u128 * (b.1 as u128) < b.0 as u128 * a.1 as u128
    };
    let step_at = |at: usize| distance(runs[at].1, runs[at + 1].1, modulus);
    let starts_equal_blocks = |at: usize| {
        at + 2 < runs.len()
            && runs[at + 1..at + 3].iter().all(|run| run.0 == runs[at].0)
            && step_at(at) == step_at(at + 1)
    };
    let mut best = Spread {
        len: runs[0].0,
        parts: 1,
        grain: runs[0].0,
        tile: runs[0].1,
        step: 0,
    };
    let (mut least, mut limit, mut len) = ((0, 1), (1, 0), 0);
    for (at, run) in runs.iter().enumerate() {
        if at > 1 && step_at(at - 1) != step_at(0) {
            break;
        }
        len += run.0;
        let slope @ (grains, parts) = (len.div_ceil(grain), at + 1);
        let is_steepest = !below(slope, least);
        if at > 0 && is_steepest && below(slope, limit) && !starts_equal_blocks(at) {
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
        if below((grains + 1, parts), limit) {
            limit = (grains + 1, parts);
        }
        if grains * grain != len || !below(least, limit) {
            break;
        }
    }
    best
}

fn fold_repeats(mut patterns: Vec<Pattern>, modulus: u32) -> Vec<Pattern> {
    while patterns.len() > 1 {
        let mut shapes = FxHashMap::default();
        let describe = |pattern: &Pattern| {
            let (tile, fresh) = (pattern.first_tile(), shapes.len());
            (
                *shapes
                    .entry(pattern.relative_to(tile, modulus))
                    .or_insert(fresh),
                tile,
            )
        };
        let described: Vec<_> = patterns.iter().map(describe).collect();
        let (mut folded, mut rest) = (Vec::new(), patterns.into_iter());
        while rest.len() > 0 {
            let here = &described[described.len() - rest.len()..];
            let (period, times) = leading_repeat(here, modulus);
            let mut taken = rest.by_ref().take(period * times);
            if times == 1 {
                folded.extend(taken);
                continue;
            }
            let step = signed_step(
                here[0].1,
                distance(here[0].1, here[period].1, modulus),
                times,
                modulus,
            );
            let body = fold_repeats(taken.by_ref().take(period).collect(), modulus);
            taken.for_each(drop);
            folded.push(Pattern::Repeat { times, step, body });
        }
        if folded.len() == described.len() {
            return folded;
        }
        patterns = folded;
    }
    patterns
}

/// The period and count of the repeat that covers the most patterns, given as their shapes and first tiles.
fn leading_repeat(patterns: &[(usize, u32)], modulus: u32) -> (usize, usize) {
    let mut best = (1, 1);
    for period in 1..=MAX_PERIOD.min(patterns.len() / 2) {
        let step = distance(patterns[0].1, patterns[period].1, modulus);
        let pairs = patterns.iter().zip(&patterns[period..]);
        let times = 1 + pairs
            .take_while(|(a, b)| a.0 == b.0 && distance(a.1, b.1, modulus) == step)
            .count()
            / period;
        if times > 1 && period * times > best.0 * best.1 {
            best = (period, times);
        }
        if best.0 * best.1 == patterns.len() {
            break;
        }
    }
    best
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
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::mapping::Split;

    /// Folds, checks that nothing is lost, and counts the spreads.
    fn check(runs: &[Run], modulus: u32) -> usize {
        fn spreads(patterns: &[Pattern]) -> usize {
            let count = |pattern: &Pattern| match pattern {
                Pattern::Spread(_) => 1,
                Pattern::Repeat { body, .. } => spreads(body),
            };
            patterns.iter().map(count).sum()
        }
        let mapping = Mapping::from_runs(runs, modulus);
        let (mut unfolded, mut next) = (Vec::new(), 0);
        mapping.for_each_run(|run, tile| {
            assert_eq!(std::mem::replace(&mut next, run.end), run.start);
            unfolded.push((run.len(), tile as u32));
        });
        assert_eq!(unfolded, runs);
        spreads(&mapping.patterns)
    }

    fn repeated(body: &[Run], times: u32, step: u32, modulus: u32) -> Vec<Run> {
        let moved = |time| {
            body.iter()
                .map(move |&(len, tile)| (len, (tile + time * step) % modulus))
        };
        (0..times).flat_map(moved).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn any_runs_come_back(runs in vec((1..7usize, 0..4u32), 0..60), times in 1..5u32, step in 0..4u32) {
            check(&repeated(&runs, times, step, 4), 4);
        }

        #[test]
        fn any_lengths_on_consecutive_tiles_come_back(lens in vec(1..4usize, 0..60), grain in 1..4usize) {
            let runs: Vec<_> = lens.iter().zip(0..).map(|(len, tile)| (len * grain, tile % 37)).collect();
            check(&runs, 37);
        }

        #[test]
        fn a_split_is_one_spread(
            (len, parts, grain) in (1..100_000usize, 1..300usize, 1..40usize),
            (first, step) in (0..211u32, 0..211u32),
        ) {
            let parts = Split::among(parts).grain(grain).parts(len).zip(0..);
            let runs: Vec<_> = parts.map(|(part, at)| (part.len(), (first + at * step) % 211)).collect();
            prop_assert_eq!(check(&runs, 211), 1);
        }

        #[test]
        fn the_size_does_not_grow_with_repeats(body in vec((1..9usize, 0..50u32), 1..8), step in 0..50u32) {
            prop_assert!(check(&repeated(&body, 400, step, 50), 50) <= 4 * body.len());
        }
    }

    #[test]
    fn repeats_nest() {
        let entry = repeated(&[(9, 0), (9, 1), (2, 2)], 300, 4, 1472);
        assert_eq!(check(&repeated(&entry, 500, 0, 1472), 1472), 1);
    }
}
