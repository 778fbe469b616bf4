//! Says which element of a broadcast input each element of a map's output reads.
//!
//! A pattern covers the whole output, so all the vertices of a map share it. A vertex has *runs* of
//! the output, and for each of them only the *span* of the input that the run reads:
//!
//! ```text
//! pattern   a a a b b b c c c d d d      a b c d a b c d a b c d
//! run               ---------                ---------       ---
//! span              b   c   d                a b c d         c d
//! ```
//!
//! A run that wraps from the end of the input to its start, and reads nothing twice, has no span.
//! It is first cut in two.

use std::ops::Range;

/// How an input lines up with a map's output: as a nest of loops over the output, each of which
/// either moves through the input or repeats it.
///
/// ```text
/// input                 a b c
/// 2 × repeat, 3 × move  a b c a b c
/// 3 × move, 2 × repeat  a a b b c c
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BroadcastPattern {
    /// Innermost first, and never empty. Neighbours differ in kind.
    pub(super) loops: Vec<BroadcastLoop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BroadcastLoop {
    pub turns: usize,
    /// How far a turn moves in the input, which is 0 if the loop repeats it.
    pub stride: usize,
}

impl BroadcastLoop {
    pub(super) const ONCE: Self = Self {
        turns: 1,
        stride: 0,
    };

    pub(super) fn repeats(self) -> bool {
        self.stride == 0
    }
}

impl BroadcastPattern {
    /// From the loops, innermost first: the turns of each, and whether it repeats the input.
    pub fn new(loops: impl IntoIterator<Item = (usize, bool)>) -> Self {
        let mut merged = Vec::<BroadcastLoop>::new();
        let mut moved = 1;
        for (turns, repeats) in loops.into_iter().filter(|&(turns, _)| turns > 1) {
            let stride = if repeats { 0 } else { moved };
            match merged.last_mut() {
                Some(inner) if inner.repeats() == repeats => inner.turns *= turns,
                _ => merged.push(BroadcastLoop { turns, stride }),
            }
            if !repeats {
                moved *= turns;
            }
        }

        if merged.is_empty() {
            merged.push(BroadcastLoop::ONCE);
        }
        Self { loops: merged }
    }

    /// Whether the input is one element.
    #[inline]
    pub fn is_scalar(&self) -> bool {
        matches!(self.loops[..], [only] if only.repeats())
    }

    /// Whether the input has several elements, and repeats them.
    #[inline]
    pub fn is_broadcast(&self) -> bool {
        self.loops.len() > 1
    }

    /// The lengths of the output's rows at whose ends the input changes between moving and
    /// repeating. For an input `[2, 1, 1, 5]` and an output `[2, 3, 4, 5]`, they are 5 and 60.
    pub fn row_lens(&self) -> impl Iterator<Item = usize> {
        let inner_loops = &self.loops[..self.loops.len() - 1];
        inner_loops.iter().scan(1, |len, inner| {
            *len *= inner.turns;
            Some(*len)
        })
    }

    /// The input's element that an element of the output reads.
    pub fn position(&self, output: usize) -> usize {
        position_in(&self.loops, output)
    }

    /// The input's elements that a run of the output reads.
    ///
    /// # Errors
    /// If the run wraps, with the element of the output at which it does.
    ///
    /// # Panics
    /// If the run is empty, or leaves the output.
    pub fn span(&self, run: Range<usize>) -> Result<Range<usize>, usize> {
        // The two ends of the run, counted in turns of the loop at hand.
        let mut first = run.start;
        let mut last = run.end - 1;

        // Within their own turns, these are the lowest element that is read from `first` on, and
        // the highest that is read up to `last`. A turn covers `output_len` and reads `input_len`.
        let mut lowest = 0;
        let mut highest = 0;
        let mut output_len = 1;
        let mut input_len = 1;

        for (level, &each) in self.loops.iter().enumerate() {
            if first / each.turns == last / each.turns {
                let start = position_in(&self.loops[level..], first);
                return match last - first {
                    turns if !each.repeats() || turns == 0 => {
                        Ok(start + lowest..start + turns * each.stride + highest + 1)
                    }
                    1 if highest < lowest => Err(last * output_len),
                    _ => Ok(start..start + input_len),
                };
            }

            let first_turn = first % each.turns;
            let last_turn = last % each.turns;
            if each.repeats() {
                // Any whole turn reads everything.
                if first_turn + 1 < each.turns {
                    lowest = 0;
                }
                if last_turn > 0 {
                    highest = input_len - 1;
                }
            } else {
                lowest += first_turn * each.stride;
                highest += last_turn * each.stride;
                input_len *= each.turns;
            }
            output_len *= each.turns;
            first /= each.turns;
            last /= each.turns;
        }
        panic!("{run:?} is not within the output")
    }
}

/// How far the input has moved after so many turns of the first of some loops.
pub(super) fn position_in(loops: &[BroadcastLoop], mut turns: usize) -> usize {
    let mut position = 0;
    for each in loops {
        position += turns % each.turns * each.stride;
        turns /= each.turns;
    }
    position
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_span_is_just_what_its_run_reads() {
        for kinds in 0..16 {
            let turns = [3, 2, 4, 3];
            let repeats = (0..4).map(|axis| kinds >> axis & 1 == 1);
            let pattern = BroadcastPattern::new(turns.into_iter().zip(repeats));

            let runs = (1..=72).flat_map(|end| (0..end).map(move |start| start..end));
            for run in runs {
                let read: Vec<_> = run.clone().map(|at| pattern.position(at)).collect();
                match pattern.span(run.clone()) {
                    Ok(span) => {
                        // The kernel takes a span as long as its run to be in the run's order.
                        assert!(span.len() < run.len() || read.is_sorted());
                        assert!(BTreeSet::from_iter(read).into_iter().eq(span));
                    }
                    Err(cut) => {
                        let (before, after) = read.split_at(cut - run.start);
                        assert!(after.iter().max().unwrap() < before.iter().min().unwrap());
                    }
                }
            }
        }
    }
}
