//! Decides whether any element of one array is written and also touched a second time.
//!
//! The answer is exact, and most often costs only a sort. Footprints are taken in clusters whose
//! spans overlap. Where a cluster has gaps, it is first folded: cut the array into rows and lay the
//! rows on one another. Accesses that meet in no column meet nowhere.
//!
//! ```text
//! a a b b . . | a a b b . . | a a b b c c      folds to      a a b b c c
//! ```
//!
//! Only if that proves nothing are the elements marked one run at a time.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::flaw::Flaw;

/// A loop of an access.
#[derive(Clone, Copy)]
pub(super) struct Repeat {
    /// At least 1.
    pub(super) times: usize,
    pub(super) stride: isize,
}

/// The elements that one access touches: a run, repeated by some loops.
pub(super) struct Footprint {
    /// From its lowest element to just past its highest.
    span: Range<usize>,
    /// How the run repeats, unless it fills the span.
    gaps: Option<Box<Comb>>,
    writes: bool,
}

struct Comb {
    run: usize,
    /// Each has two or more turns and goes up. The shortest stride comes first.
    loops: Vec<Repeat>,
}

impl Footprint {
    /// The `run` elements at `offset`, of which there is at least one, in each turn of the loops.
    ///
    /// # Errors
    /// If an element lies outside every array, or a write plainly repeats itself.
    #[inline]
    pub(super) fn new(
        offset: usize,
        run: usize,
        loops: impl Iterator<Item = Repeat>,
        writes: bool,
    ) -> Result<Self, Flaw> {
        let end = offset.checked_add(run).ok_or(Flaw::OutOfBounds)?;
        let mut footprint = Self {
            span: offset..end,
            gaps: None,
            writes,
        };

        let mut upwards = Vec::new();
        for repeat in loops.filter(|repeat| repeat.times > 1) {
            upwards.push(footprint.stretch(repeat).ok_or(Flaw::OutOfBounds)?);
        }
        if !upwards.is_empty() {
            footprint.gaps = Comb::new(run, upwards, writes)?.map(Box::new);
        }
        Ok(footprint)
    }

    /// Widens the span by a loop, and returns that loop going up.
    fn stretch(&mut self, Repeat { times, stride }: Repeat) -> Option<Repeat> {
        let reach = (times - 1).checked_mul(stride.unsigned_abs())?;
        if stride < 0 {
            self.span.start = self.span.start.checked_sub(reach)?;
        } else {
            self.span.end = self.span.end.checked_add(reach)?;
        }
        let stride = stride.checked_abs()?;
        Some(Repeat { times, stride })
    }

    pub(super) fn end(&self) -> usize {
        self.span.end
    }

    /// Whether it is a write that might reach an element twice, because its loops interleave.
    fn may_rewrite(&self) -> bool {
        self.writes && self.gaps.as_ref().is_some_and(|comb| !comb.is_nested())
    }

    /// The columns that it touches in rows of `row_len`, unless it goes past the end of a row.
    fn fold(&self, row_len: usize) -> Option<Self> {
        let (run, loops) = self.run_and_loops();
        let across = loops.iter().map(|repeat| Repeat {
            times: repeat.times,
            stride: repeat.stride % row_len as isize,
        });
        // A column may well be written in several rows, so the loops are taken as a read's.
        let columns = Self::new(self.span.start % row_len, run, across, false).ok()?;
        (columns.end() <= row_len).then_some(Self {
            writes: self.writes,
            ..columns
        })
    }

    fn run_and_loops(&self) -> (usize, &[Repeat]) {
        match &self.gaps {
            Some(comb) => (comb.run, &comb.loops),
            None => (self.span.len(), &[]),
        }
    }
}

impl Comb {
    /// Joins to the run each loop that leaves no gap after it. Returns `None` if all of them join.
    fn new(mut run: usize, mut loops: Vec<Repeat>, writes: bool) -> Result<Option<Self>, Flaw> {
        loops.sort_unstable_by_key(|repeat| repeat.stride);

        let mut joined = 0;
        for repeat in &loops {
            let stride = repeat.stride as usize;
            if stride > run {
                break;
            }
            if stride < run && writes {
                return Err(Flaw::Overlap);
            }
            run += (repeat.times - 1) * stride;
            joined += 1;
        }

        loops.drain(..joined);
        Ok((!loops.is_empty()).then_some(Self { run, loops }))
    }

    /// Whether each loop steps past all that the shorter ones cover.
    fn is_nested(&self) -> bool {
        let mut covered = self.run;
        for repeat in &self.loops {
            if (repeat.stride as usize) < covered {
                return false;
            }
            covered += (repeat.times - 1) * repeat.stride as usize;
        }
        true
    }
}

/// Whether no element that one of the footprints writes is touched again, even by the same one.
pub(super) fn are_disjoint(footprints: &mut [Footprint]) -> bool {
    footprints.sort_by_key(|footprint| footprint.span.start);

    let mut first = 0;
    let mut end = 0;
    for (at, footprint) in footprints.iter().enumerate() {
        end = end.max(footprint.end());
        let next = footprints.get(at + 1);
        if next.is_none_or(|next| next.span.start >= end) {
            if !cluster_is_disjoint(&footprints[first..=at], end) {
                return false;
            }
            first = at + 1;
        }
    }
    true
}

/// The footprints are in order of their starts, and the last to end does so at `end`.
fn cluster_is_disjoint(cluster: &[Footprint], end: usize) -> bool {
    if cluster.iter().any(Footprint::may_rewrite) {
        return elements_are_disjoint(cluster, end);
    }
    if cluster.len() == 1 || !cluster.iter().any(|footprint| footprint.writes) {
        return true;
    }

    let loops = cluster.iter().flat_map(|one| one.run_and_loops().1);
    let Some(row_len) = loops.map(|repeat| repeat.stride as usize).max() else {
        // Each of these solid runs overlaps another, and one of them is written.
        return false;
    };
    let columns: Option<Vec<_>> = cluster.iter().map(|one| one.fold(row_len)).collect();
    columns.is_some_and(|mut columns| are_disjoint(&mut columns))
        || elements_are_disjoint(cluster, end)
}

fn elements_are_disjoint(cluster: &[Footprint], end: usize) -> bool {
    let origin = cluster[0].span.start;
    let mut written = FixedBitSet::with_capacity(end - origin);
    let writes = cluster.iter().filter(|footprint| footprint.writes);
    let reads = cluster.iter().filter(|footprint| !footprint.writes);

    writes.chain(reads).all(|footprint| {
        let (run, loops) = footprint.run_and_loops();
        all_turns(footprint.span.start - origin, loops, &mut |start| {
            let is_fresh = !written.contains_any_in_range(start..start + run);
            if footprint.writes {
                written.insert_range(start..start + run);
            }
            is_fresh
        })
    })
}

/// Whether a test holds for the start of every run.
fn all_turns(start: usize, loops: &[Repeat], test: &mut impl FnMut(usize) -> bool) -> bool {
    let Some((outer, inner)) = loops.split_last() else {
        return test(start);
    };
    (0..outer.times).all(|turn| all_turns(start + turn * outer.stride as usize, inner, test))
}
