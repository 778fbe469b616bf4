//! Finds an element that is written and also used by someone else.
//!
//! Claims whose hulls are apart cost a sort. So do those that interleave as columns of one matrix. Only the
//! rest are walked run by run.

use std::ops::Range;

use super::Block;

/// Two claims on one element. They are the same claim if it names the element twice.
#[derive(Debug, PartialEq)]
pub(crate) struct Conflict<O> {
    pub(crate) space: u32,
    pub(crate) element: usize,
    pub(crate) writer: O,
    pub(crate) other: O,
    pub(crate) other_writes: bool,
}

struct Claim<O> {
    space: u32,
    hull: Range<usize>,
    /// `None` if the claim fills its hull.
    pattern: Option<Box<Block<1>>>,
    writes: bool,
    owner: O,
}

/// The elements that some owners read or write, in separate address spaces.
pub(crate) struct Claims<O> {
    claims: Vec<Claim<O>>,
}

impl<O: Copy> Claims<O> {
    pub(crate) fn new() -> Self {
        Self { claims: Vec::new() }
    }

    /// Claims coordinate `k` of a block.
    pub(crate) fn add<const N: usize>(
        &mut self,
        space: u32,
        block: &Block<N>,
        k: usize,
        writes: bool,
        owner: O,
    ) {
        if block.is_run(k) {
            let start = block.offset[k] as usize;
            return self.claims.push(Claim {
                space,
                hull: start..start + block.len(),
                pattern: None,
                writes,
                owner,
            });
        }
        let pattern = block.footprint(k);
        if writes && pattern.len() != block.len() {
            // A loop that stands still writes its first element again.
            self.add(
                space,
                &Block::run([block.offset[k] as usize], 1),
                0,
                true,
                owner,
            );
        }
        let hull = pattern.hull(0);
        let dense = pattern.split_dense(0).0.dims.is_empty();
        let pattern = (!dense).then(|| Box::new(pattern));
        self.claims.push(Claim {
            space,
            hull: hull.start as usize..hull.end as usize,
            pattern,
            writes,
            owner,
        });
    }

    /// An element that is written, and also read or written again.
    pub(crate) fn conflict(self) -> Option<Conflict<O>> {
        self.search(true)
    }

    /// An element that is both written and read.
    pub(crate) fn read_of_written(self) -> Option<Conflict<O>> {
        self.search(false)
    }

    fn search(mut self, writes_clash: bool) -> Option<Conflict<O>> {
        self.claims
            .sort_by_key(|claim| (claim.space, claim.hull.start));
        let mut rest = &self.claims[..];
        while let Some(first) = rest.first() {
            let (mut count, mut end) = (1, first.hull.end);
            while let Some(next) = rest
                .get(count)
                .filter(|c| c.space == first.space && c.hull.start < end)
            {
                (count, end) = (count + 1, end.max(next.hull.end));
            }
            let cluster;
            (cluster, rest) = rest.split_at(count);
            if let Some(element) = contested(cluster, first.hull.start..end, writes_clash) {
                return Some(blame(cluster, element));
            }
        }
        None
    }
}

impl<O> Claim<O> {
    fn for_each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        match &self.pattern {
            Some(pattern) => pattern.for_each_run(0, visit),
            None => visit(self.hull.clone()),
        }
    }

    /// True if each loop steps over all that the loops inside it reach, so that nothing repeats.
    fn is_nested(&self) -> bool {
        let mut dims = self
            .pattern
            .iter()
            .flat_map(|pattern| pattern.dims.iter().rev());
        let beyond = |reach: isize, dim: &super::Dim<1>| {
            (dim.stride[0] > reach).then(|| reach + (dim.size as isize - 1) * dim.stride[0])
        };
        dims.try_fold(0, beyond).is_some()
    }
}

/// Searches claims whose hulls chain together, in order of their starts.
fn contested<O>(cluster: &[Claim<O>], hull: Range<usize>, writes_clash: bool) -> Option<usize> {
    if !cluster.iter().any(|claim| claim.writes) || matches!(cluster, [only] if only.is_nested()) {
        return None;
    }
    if cluster.iter().all(|claim| claim.pattern.is_none()) {
        let (mut written_to, mut read_to) = (0, 0);
        return cluster.iter().find_map(|claim| {
            let clashes = (claim.hull.start < written_to && (writes_clash || !claim.writes))
                || (claim.hull.start < read_to && claim.writes);
            let reach = if claim.writes {
                &mut written_to
            } else {
                &mut read_to
            };
            *reach = claim.hull.end.max(*reach);
            clashes.then_some(claim.hull.start)
        });
    }
    if are_separate_columns(cluster, writes_clash) {
        return None;
    }
    let mut written = vec![0u64; hull.len().div_ceil(64)];
    let mut found = None;
    for claim in cluster
        .iter()
        .filter(|c| c.writes)
        .chain(cluster.iter().filter(|c| !c.writes))
    {
        claim.for_each_run(|run| {
            let (start, end) = (run.start - hull.start, run.end - hull.start);
            let words = start / 64..end.div_ceil(64);
            for (word, bits) in words.clone().zip(&mut written[words]) {
                let (low, high) = (start.saturating_sub(word * 64), (end - word * 64).min(64));
                let mask = (u64::MAX >> (64 - (high - low))) << low;
                if *bits & mask != 0 && (writes_clash || !claim.writes) {
                    found.get_or_insert(
                        hull.start + word * 64 + (*bits & mask).trailing_zeros() as usize,
                    );
                }
                *bits |= if claim.writes { mask } else { 0 };
            }
        });
        if found.is_some() {
            break;
        }
    }
    found
}

/// True if, with the space cut into rows as long as the longest stride, no claims meet in any column.
fn are_separate_columns<O>(cluster: &[Claim<O>], writes_clash: bool) -> bool {
    let outer_strides = cluster
        .iter()
        .filter_map(|claim| Some(claim.pattern.as_ref()?.dims[0].stride[0]));
    let Some(row_len) = outer_strides.max().filter(|&len| len > 1) else {
        return false;
    };
    let mut columns = Claims::new();
    for claim in cluster {
        let block = claim
            .pattern
            .as_deref()
            .cloned()
            .unwrap_or_else(|| Block::run([claim.hull.start], claim.hull.len()));
        let in_a_row = block.map(|[at]| [at % row_len]).footprint(0);
        if in_a_row.hull(0).end > row_len || (claim.writes && !claim.is_nested()) {
            return false;
        }
        columns.add(0, &in_a_row, 0, claim.writes, ());
    }
    columns.search(writes_clash).is_none()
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
        space: writer.space,
        element,
        writer: writer.owner,
        other: other.owner,
        other_writes: other.writes,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::super::tests::{blocks, config};
    use super::*;

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn agrees_with_counting(list in prop::collection::vec((0..2u32, blocks(), any::<bool>()), 1..4)) {
            let mut claims = Claims::new();
            let mut uses = HashMap::<_, Vec<bool>>::new();
            for (owner, (space, block, writes)) in list.iter().enumerate() {
                claims.add(*space, block, 1, *writes, owner);
                block.for_each(|at| uses.entry((*space, at[1])).or_default().push(*writes));
            }
            let contested = |uses: &Vec<bool>| uses.len() > 1 && uses.contains(&true);
            match claims.conflict() {
                Some(conflict) => prop_assert!(contested(&uses[&(conflict.space, conflict.element)])),
                None => prop_assert!(!uses.values().any(contested)),
            }
        }
    }
}
