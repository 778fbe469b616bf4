//! Finds an element of a variable that is written and also used by someone else.
//!
//! Each owner, such as a vertex's field, *claims* the elements that it reads or writes. Claims are
//! sorted into clusters whose hulls chain together, and each cluster takes the cheapest test that
//! settles it:
//!
//! ```text
//! aaaa  bbbb  cccc     apart, or nothing is written      no test
//! aaaaaa               plain runs                        one sweep
//!     bbbbbb
//! aa..aa..aa..         columns of one matrix             a search of one row
//! ..bb..bb..bb
//! anything else                                          a bit for each element
//! ```
//!
//! This serves the compiler and the tensor API, which must name the owners. The verifier checks the
//! compiler's output with code of its own.

use std::ops::Range;

use super::Block;
use crate::ids::VariableId;

/// Two claims on one element. They are the same claim if it names the element twice.
#[derive(Debug, PartialEq)]
pub(crate) struct Conflict<O> {
    pub(crate) variable: VariableId,
    pub(crate) element: usize,
    pub(crate) writer: O,
    pub(crate) other: O,
    pub(crate) other_writes: bool,
}

struct Claim<O> {
    variable: VariableId,
    hull: Range<usize>,
    /// The elements, unless they fill the hull.
    footprint: Option<Box<Block<1>>>,
    writes: bool,
    owner: O,
}

/// The elements that some owners read or write.
pub(crate) struct Claims<O> {
    claims: Vec<Claim<O>>,
}

/// Which uses of a written element a search looks for.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    ReadOrWrite,
    Read,
}

impl Wanted {
    fn includes<O>(self, claim: &Claim<O>) -> bool {
        self == Self::ReadOrWrite || !claim.writes
    }
}

impl<O: Copy> Claims<O> {
    pub(crate) fn new() -> Self {
        Self { claims: Vec::new() }
    }

    /// Claims coordinate `k` of a block.
    pub(crate) fn add<const N: usize>(
        &mut self,
        variable: VariableId,
        block: &Block<N>,
        k: usize,
        writes: bool,
        owner: O,
    ) {
        let claim = |hull, footprint| Claim {
            variable,
            hull,
            footprint,
            writes,
            owner,
        };
        let first = block.offset[k] as usize;
        if block.is_run(k) {
            return self.claims.push(claim(first..first + block.len(), None));
        }

        let footprint = block.footprint(k);
        if writes && footprint.len() != block.len() {
            // A loop that stands still writes its first element again.
            self.claims.push(claim(first..first + 1, None));
        }
        let hull = footprint.hull(0);
        let has_gaps = !footprint.split_dense(0).0.dims.is_empty();
        self.claims.push(claim(
            hull.start as usize..hull.end as usize,
            has_gaps.then(|| Box::new(footprint)),
        ));
    }

    /// An element that is written, and also read or written again.
    pub(crate) fn conflict(self) -> Option<Conflict<O>> {
        self.search(Wanted::ReadOrWrite)
    }

    /// An element that is both written and read.
    pub(crate) fn read_of_written(self) -> Option<Conflict<O>> {
        self.search(Wanted::Read)
    }

    fn search(mut self, wanted: Wanted) -> Option<Conflict<O>> {
        self.claims
            .sort_by_key(|claim| (claim.variable, claim.hull.start));

        let mut rest = &self.claims[..];
        while let Some(first) = rest.first() {
            let mut hull = first.hull.clone();
            let mut count = 1;
            while let Some(next) = rest.get(count)
                && next.variable == first.variable
                && next.hull.start < hull.end
            {
                hull.end = hull.end.max(next.hull.end);
                count += 1;
            }

            let cluster = &rest[..count];
            if let Some(element) = contested(cluster, hull, wanted) {
                return Some(blame(cluster, element));
            }
            rest = &rest[count..];
        }
        None
    }
}

impl<O> Claim<O> {
    fn for_each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        match &self.footprint {
            Some(footprint) => footprint.for_each_run(0, visit),
            None => visit(self.hull.clone()),
        }
    }

    /// Whether each loop steps over all that the loops inside it reach, so that nothing repeats.
    fn is_nested(&self) -> bool {
        let Some(footprint) = &self.footprint else {
            return true;
        };
        let mut reach = 0;
        footprint.dims.iter().rev().all(|dim| {
            let steps_over = dim.stride[0] > reach;
            reach += dim.reach(0);
            steps_over
        })
    }
}

/// Searches claims whose hulls chain together, in order of their starts.
fn contested<O>(cluster: &[Claim<O>], hull: Range<usize>, wanted: Wanted) -> Option<usize> {
    let is_read_only = !cluster.iter().any(|claim| claim.writes);
    if is_read_only || matches!(cluster, [only] if only.is_nested()) {
        None
    } else if cluster.iter().all(|claim| claim.footprint.is_none()) {
        contested_among_runs(cluster, wanted)
    } else if are_separate_columns(cluster, wanted) {
        None
    } else {
        contested_in_bitmap(cluster, hull, wanted)
    }
}

fn contested_among_runs<O>(cluster: &[Claim<O>], wanted: Wanted) -> Option<usize> {
    let mut written_to = 0;
    let mut read_to = 0;
    for claim in cluster {
        let Range { start, end } = claim.hull;
        let meets_a_write = start < written_to && wanted.includes(claim);
        let overwrites_a_read = start < read_to && claim.writes;
        if meets_a_write || overwrites_a_read {
            return Some(start);
        }

        if claim.writes {
            written_to = written_to.max(end);
        } else {
            read_to = read_to.max(end);
        }
    }
    None
}

/// Whether, with the variable cut into rows as long as the longest stride, no claims meet in any
/// column.
fn are_separate_columns<O>(cluster: &[Claim<O>], wanted: Wanted) -> bool {
    let footprints = cluster.iter().filter_map(|claim| claim.footprint.as_ref());
    let outer_strides = footprints.map(|footprint| footprint.dims[0].stride[0]);
    let Some(row_len) = outer_strides.max().filter(|&len| len > 1) else {
        return false;
    };

    let mut columns = Claims::new();
    for claim in cluster {
        let to_columns = |block: &Block<1>| block.map(|[at]| [at % row_len]).footprint(0);
        let in_a_row = match &claim.footprint {
            Some(footprint) => to_columns(footprint),
            None => to_columns(&Block::run([claim.hull.start], claim.hull.len())),
        };
        let wraps = in_a_row.hull(0).end > row_len;
        if wraps || (claim.writes && !claim.is_nested()) {
            return false;
        }
        columns.add(claim.variable, &in_a_row, 0, claim.writes, ());
    }
    columns.search(wanted).is_none()
}

/// Marks each written element, and then looks at each that is read.
fn contested_in_bitmap<O>(
    cluster: &[Claim<O>],
    hull: Range<usize>,
    wanted: Wanted,
) -> Option<usize> {
    const BITS: usize = u64::BITS as usize;
    let mut written = vec![0u64; hull.len().div_ceil(BITS)];
    let writers = cluster.iter().filter(|claim| claim.writes);
    let readers = cluster.iter().filter(|claim| !claim.writes);

    writers.chain(readers).find_map(|claim| {
        let mut found = None;
        claim.for_each_run(|run| {
            let start = run.start - hull.start;
            let end = run.end - hull.start;
            let words = start / BITS..end.div_ceil(BITS);
            for (word, bits) in words.clone().zip(&mut written[words]) {
                let low = start.saturating_sub(word * BITS);
                let high = (end - word * BITS).min(BITS);
                let mask = (u64::MAX >> (BITS - (high - low))) << low;

                let met = *bits & mask;
                if met != 0 && wanted.includes(claim) {
                    found.get_or_insert(hull.start + word * BITS + met.trailing_zeros() as usize);
                }
                if claim.writes {
                    *bits |= mask;
                }
            }
        });
        found
    })
}

fn blame<O: Copy>(cluster: &[Claim<O>], element: usize) -> Conflict<O> {
    let mut users = Vec::new();
    for claim in cluster.iter().filter(|claim| claim.hull.contains(&element)) {
        claim.for_each_run(|run| users.extend(run.contains(&element).then_some(claim)));
    }
    users.sort_by_key(|claim| !claim.writes);

    let [writer, other, ..] = users[..] else {
        unreachable!("a contested element has two users")
    };
    Conflict {
        variable: writer.variable,
        element,
        writer: writer.owner,
        other: other.owner,
        other_writes: other.writes,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::strided::tests::{blocks, config};

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn agrees_with_counting(list in vec((0..2usize, blocks(), any::<bool>()), 1..4)) {
            let mut claims = Claims::new();
            let mut uses = HashMap::<_, Vec<bool>>::new();
            for (owner, (variable, block, writes)) in list.iter().enumerate() {
                let variable = VariableId::new(*variable);
                claims.add(variable, block, 1, *writes, owner);
                block.for_each(|at| uses.entry((variable, at[1])).or_default().push(*writes));
            }

            let contested = |uses: &Vec<bool>| uses.len() > 1 && uses.contains(&true);
            match claims.conflict() {
                Some(found) => prop_assert!(contested(&uses[&(found.variable, found.element)])),
                None => prop_assert!(!uses.values().any(contested)),
            }
        }
    }
}
