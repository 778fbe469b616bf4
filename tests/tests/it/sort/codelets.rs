//! Each sorting codelet alone, in strict mode and at every SIMD level.

use codelets::sort::{MergeRuns, Positions, RecordFormat, ShortRows, SortRows, SortShortRows};
use poplar_sim::prelude::*;
use rand::prelude::*;
use tests::harness::{Downloads, Harness};
use tests::sort::{argsort, awkward_keys, compare, sort_indices};

/// Every combination of columns and direction.
fn formats(key: DType) -> impl Iterator<Item = RecordFormat> {
    let columns = [
        (None, Positions::None),
        (None, Positions::OfTies),
        (None, Positions::All),
        (Some(DType::U64), Positions::None),
        (Some(DType::U64), Positions::All),
    ];
    let both_ways = move |(value, positions)| {
        [false, true].map(|descending| RecordFormat {
            key,
            value,
            positions,
            descending,
        })
    };
    columns.into_iter().flat_map(both_ways)
}

/// The columns of the records at some positions of a row.
struct Records<T> {
    keys: Vec<T>,
    values: Vec<u64>,
    positions: Vec<u32>,
}

impl<T: Element> Records<T> {
    fn pick(row: &[T], positions: &[u32], format: RecordFormat) -> Self {
        Self {
            keys: positions.iter().map(|&i| row[i as usize]).collect(),
            values: positions
                .iter()
                .filter(|_| format.value.is_some())
                .map(|&i| !u64::from(i))
                .collect(),
            positions: if format.positions == Positions::None {
                Vec::new()
            } else {
                positions.to_vec()
            },
        }
    }

    fn assert_written(&self, got: &Downloads, format: RecordFormat) {
        let bytes = |keys: &[T]| bytemuck::cast_slice::<T, u8>(keys).to_vec();
        let context = format!("{} records, {format:?}", self.keys.len());
        assert!(
            bytes(&got.get("keys")) == bytes(&self.keys),
            "keys of {context}"
        );
        assert!(
            got.get::<u64>("values") == self.values,
            "values of {context}"
        );

        for ((got, &expected), key) in got
            .get::<u32>("positions")
            .into_iter()
            .zip(&self.positions)
            .zip(&self.keys)
        {
            let is_tie =
                format.key.is_float() && (*key == T::default() || key.partial_cmp(key).is_none());
            assert!(
                got == expected || (format.positions == Positions::OfTies && !is_tie),
                "positions of {context}"
            );
        }
    }
}

fn check_sort_rows<T: Element>(rng: &mut SmallRng) {
    // Whole rows, the best key alone, both kinds of filter, and too many kept to filter. A radix
    // sort of 2,500 has room on any target, and one of 4,500 only on the host.
    for (len, keep, target) in [
        (1, 1, Target::mk2()),
        (37, 37, Target::mk2()),
        (2500, 2500, Target::mk2()),
        (4500, 4500, Target::mk2()),
        (4500, 4500, Target::host()),
        (9, 1, Target::mk2()),
        (1501, 1, Target::mk2()),
        (9001, 1, Target::mk2()),
        (4700, 5, Target::mk2()),
        (700, 20, Target::mk2()),
        (33, 5, Target::mk2()),
        (700, 300, Target::mk2()),
    ] {
        for format in formats(T::DTYPE) {
            let row = awkward_keys::<T>(len, rng);
            let all: Vec<_> = (0..len as u32).collect();
            let input = Records::pick(&row, &all, format);
            let mut expected =
                Records::pick(&row, &argsort(&row, format.descending)[..keep], format);
            for position in &mut expected.positions {
                *position += 1000;
            }

            let got = Harness::run(|h| SortRows {
                keys: TensorList::rows(&h.input(&input.keys).untyped()),
                values: format
                    .value
                    .map(|_| TensorList::rows(&h.input(&input.values).untyped()))
                    .unwrap_or_default(),
                out_keys: h.output::<T>("keys", keep).untyped(),
                out_values: h.output::<u64>("values", expected.values.len()).untyped(),
                out_positions: h.output("positions", expected.positions.len()),
                first_position: 1000,
                format,
                scratch: format.sort_scratch(&target, len, keep),
            });
            expected.assert_written(&got.unwrap(), format);
        }
    }
}

fn check_sort_short_rows<T: Element>(rng: &mut SmallRng) {
    // Part of a group, several batches, and the longest rows.
    let shapes = [
        (16, 1, 1),
        (600, 2, 1),
        (45, 7, 7),
        (70, 31, 31),
        (33, 50, 6),
        (40, 37, 2),
        (16, 100, 3),
        (17, 128, 128),
    ];
    // The search for the best key is compiled for each length.
    let best_of_each_length = (3..=24).map(|len| (37, len, 1));
    for (rows, len, keep) in shapes.into_iter().chain(best_of_each_length) {
        let shape = ShortRows::new(&Target::host(), DType::F32, rows, len, keep).unwrap();
        for format in formats(T::DTYPE) {
            let keys = awkward_keys::<T>(rows * len, rng);
            let all: Vec<_> = (0..keys.len() as u32).collect();
            let input = Records::pick(&keys, &all, format);

            let mut kept = Vec::new();
            for row in all.chunks(len) {
                let mut row = row.to_vec();
                sort_indices(&mut row, &keys, format.descending);
                kept.extend(&row[..keep]);
            }
            let mut expected = Records::pick(&keys, &kept, format);
            for position in &mut expected.positions {
                *position %= len as u32;
            }

            let got = Harness::run(|h| SortShortRows {
                keys: h.input(&input.keys).untyped(),
                values: h.input(&input.values).untyped(),
                out_keys: h.output::<T>("keys", kept.len()).untyped(),
                out_values: h.output::<u64>("values", expected.values.len()).untyped(),
                out_positions: h.output("positions", expected.positions.len()),
                shape,
                network: shape.network(),
                format,
                scratch: shape.scratch(),
            });
            expected.assert_written(&got.unwrap(), format);
        }
    }
}

fn merge<T: Element>(
    h: &mut Harness,
    runs: &[Records<T>],
    skip: usize,
    out: &Records<T>,
    format: RecordFormat,
) -> MergeRuns {
    MergeRuns {
        keys: runs
            .iter()
            .map(|run| h.input(&run.keys).untyped())
            .collect(),
        values: runs
            .iter()
            .map(|run| h.input(&run.values).untyped())
            .collect(),
        positions: runs.iter().map(|run| h.input(&run.positions)).collect(),
        out_keys: h.output::<T>("keys", out.keys.len()).untyped(),
        out_values: h.output::<u64>("values", out.values.len()).untyped(),
        out_positions: h.output("positions", out.positions.len()),
        skip: skip as u32,
        format,
        scratch: format.merge_scratch(&Target::mk2(), out.keys.len()),
    }
}

fn check_merge_runs<T: Element>(rng: &mut SmallRng) {
    for (lens, stretch) in [
        (&[1, 1][..], 0..2),
        (&[0, 90], 7..90),
        (&[90], 0..50),
        (&[450, 450], 450..900),
        (&[300, 2, 41], 100..320),
        (&[5, 0, 200, 1], 1..206),
        (&[200, 200, 200, 150], 400..600),
        (&[3000, 1000, 2500, 2500], 99..8999),
    ] {
        let len = lens.iter().sum();
        for format in formats(T::DTYPE) {
            let row = awkward_keys::<T>(len, rng);

            // With positions to break ties, the runs need not be neighbours.
            let mut members: Vec<_> = (0..len as u32).collect();
            if format.positions != Positions::None {
                members.shuffle(rng);
            }
            let mut members = members.into_iter();
            let run_of = |&len: &usize| {
                let mut run: Vec<_> = members.by_ref().take(len).collect();
                run.sort_unstable();
                sort_indices(&mut run, &row, format.descending);
                Records::pick(&row, &run, format)
            };
            let runs: Vec<_> = lens.iter().map(run_of).collect();

            let expected = Records::pick(
                &row,
                &argsort(&row, format.descending)[stretch.clone()],
                format,
            );
            let got = Harness::run(|h| merge(h, &runs, stretch.start, &expected, format));
            expected.assert_written(&got.unwrap(), format);
        }
    }
}

macro_rules! for_each_key {
    ($($name:ident: $key:ty,)*) => {$(
        #[test]
        fn $name() {
            let rng = &mut SmallRng::seed_from_u64(1);
            check_sort_rows::<$key>(rng);
            check_sort_short_rows::<$key>(rng);
            check_merge_runs::<$key>(rng);
        }
    )*};
}

for_each_key! {
    bool_keys: Bool,
    f16_keys: f16,
    f32_keys: f32,
    f64_keys: f64,
    i8_keys: i8,
    u8_keys: u8,
    i16_keys: i16,
    u16_keys: u16,
    i32_keys: i32,
    u32_keys: u32,
    i64_keys: i64,
    u64_keys: u64,
}

/// Each run has keys from a short range of its own, so it may overlap one run and follow another.
#[test]
fn runs_that_overlap_in_part_merge_from_every_place() {
    let rng = &mut SmallRng::seed_from_u64(2);
    for format in formats(DType::I32) {
        for _ in 0..6 {
            let mut row = Vec::new();
            let mut runs = Vec::new();
            for _ in 0..rng.random_range(2..=4) {
                let first = row.len() as u32;
                let least = rng.random_range(0..12);
                let len = rng.random_range(1..8);
                row.extend((0..len).map(|_| least + rng.random_range(0..8)));

                let mut run: Vec<_> = (first..row.len() as u32).collect();
                sort_indices(&mut run, &row, format.descending);
                runs.push(Records::<i32>::pick(&row, &run, format));
            }

            let merged = argsort(&row, format.descending);
            for start in 0..row.len() {
                let end = rng.random_range(start + 1..=row.len());
                let expected = Records::pick(&row, &merged[start..end], format);
                let got = Harness::run(|h| merge(h, &runs, start, &expected, format));
                expected.assert_written(&got.unwrap(), format);
            }
        }
    }
}

#[test]
fn a_stretch_past_the_end_is_a_fault() {
    let format = formats(DType::I32).next().unwrap();
    let [a, b] = [[0], [1]].map(|positions| Records::pick(&[4, 5], &positions, format));
    let out = Records::pick(&[4, 5], &[0, 1], format);
    let runs = [a, b];
    let error = Harness::run(|h| merge(h, &runs, 1, &out, format)).unwrap_err();
    assert!(
        error.to_string().contains("ends after 3 of 2 records"),
        "{error}"
    );
}

#[test]
fn too_many_runs_are_a_fault() {
    let format = formats(DType::I32).next().unwrap();
    let runs = [0; 5].map(|position| Records::pick(&[4], &[position], format));
    let error = Harness::run(|h| merge(h, &runs, 0, &runs[0], format)).unwrap_err();
    assert!(error.to_string().contains("cannot merge 5 runs"), "{error}");
}

#[test]
fn the_reference_puts_nan_last_and_ties_zeros() {
    assert_eq!(
        argsort(
            &[-f32::NAN, 0.0, f32::INFINITY, -0.0, f32::NAN, -1.0],
            false
        ),
        [5, 1, 3, 2, 0, 4]
    );
    assert!(compare(&f32::NAN, &-f32::NAN).is_eq());
}
