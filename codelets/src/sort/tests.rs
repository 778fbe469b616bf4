//! The word kernels against the standard sort, at every SIMD level. The codelets are tested as
//! vertices, in the `tests` crate.

use std::fmt::Debug;

use fearless_simd::Level;
use poplar_sim::Fault;

use super::words::{self, SPARE, Word};

fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        best.as_avx2()
            .map(Level::Avx2)
            .into_iter()
            .chain(best.as_sse4_2().map(Level::Sse4_2)),
    );
    levels
}

/// Rows that trouble pivots, padding and ties.
fn patterns<W: Word>(len: usize, word: fn(i64) -> W) -> [Vec<W>; 9] {
    let hash = |i: i64| {
        (i + 1)
            .wrapping_mul(0x2545_F491_4F6C_DD1D)
            .rotate_left(29)
            .wrapping_mul(0x2545_F491_4F6C_DD1D)
    };
    let row = |f: &dyn Fn(i64) -> W| (0..len as i64).map(f).collect();
    [
        row(&|i| word(hash(i))),
        row(&|i| word(hash(i) % 3)),
        row(&|i| word(hash(i) % 40)),
        // Only the last word shows that there are too many to tally.
        row(&|i| word(if i + 1 == len as i64 { -1 } else { i % 32 })),
        row(&|i| if hash(i) > 0 { W::LAST } else { word(hash(i)) }),
        row(&|i| word(i)),
        row(&|i| word(-i)),
        row(&|i| word(i.min(len as i64 - i))),
        row(&|_| word(7)),
    ]
}

fn check<W: Word + Debug>(word: fn(i64) -> W) {
    for len in (0..=270).chain([511, 700, 1001, 2048, SPARE, SPARE + 1, 5 * SPARE + 13]) {
        for (pattern, row) in patterns(len, word).into_iter().enumerate() {
            let mut expected = row.clone();
            expected.sort_unstable();
            for level in levels() {
                // Only some lengths have the room to be padded.
                let mut spare = vec![W::LAST; (len + len * (pattern % 2)).min(SPARE)];
                let mut sorted = row.clone();
                words::sort(level, &mut sorted, &mut spare);
                assert!(
                    sorted == expected,
                    "sort of {len}, pattern {pattern}, {level:?}"
                );

                for keep in [len.min(1), len / 20, len / 2] {
                    let mut first = row.clone();
                    words::sort_first(level, &mut first, &mut spare, keep, &|| Ok(())).unwrap();
                    first[keep..].sort_unstable();
                    assert!(
                        first == expected,
                        "first {keep} of {len}, pattern {pattern}, {level:?}"
                    );
                }

                let mut runs = row.clone();
                let (a, b) = runs.split_at_mut(len * pattern / 8);
                a.sort_unstable();
                b.sort_unstable();
                let mut merged = row.clone();
                W::merge(level, a, b, &mut merged);
                assert!(
                    merged == expected,
                    "merge of {len}, pattern {pattern}, {level:?}"
                );
            }
        }
    }
}

#[test]
fn narrow_words_sort_and_merge() {
    check(|x| x as i32);
}

#[test]
fn wide_words_sort_and_merge() {
    check(|x| x);
}

#[test]
fn a_quicksort_that_runs_out_of_levels_still_sorts() {
    let [mut row, ..] = patterns(5 * SPARE, |x| x as i32);
    let mut expected = row.clone();
    expected.sort_unstable();
    words::quicksort(
        Level::new(),
        &mut row,
        &mut [0; SPARE],
        5 * SPARE,
        1,
        &|| Ok(()),
    )
    .unwrap();
    assert!(row == expected);
}

#[test]
fn a_long_sort_stops_when_its_poll_fails() {
    let [mut row, ..] = patterns(5 * SPARE, |x| x as i32);
    let stop = || Err(Fault::new("stop"));
    assert!(words::sort_first(Level::new(), &mut row, &mut [0; SPARE], 5 * SPARE, &stop).is_err());
    assert!(!row.is_sorted());
}
