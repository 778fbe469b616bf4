//! The codelets for rows and runs of any length. They check their fields, and hand the columns to
//! the kernels for the key's type.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use poplar_sim::codelet::Rows;
use poplar_sim::prelude::*;

use super::format::RecordFormat;
use super::key::{Key, Ranker, with_key};
use super::records::{Records, RecordsMut};
use super::stretch::{MAX_RUNS, Runs};
use super::words::Poll;
use super::{bare, row, runs};

codelet! {
    /// Sorts each row stably, and writes its first records, as many as the outputs have room for.
    ///
    /// A column that the [`RecordFormat`] lacks is connected to nothing: an empty list or tensor.
    pub struct SortRows {
        /// Rows of one length.
        keys: InputList<Dyn>,
        /// A row for each row of keys.
        values: InputList<Dyn>,
        /// The kept keys, row after row.
        out_keys: Output<Dyn>,
        /// Their values.
        out_values: Output<Dyn>,
        /// Their positions.
        out_positions: Output<u32>,
        /// The position of each row's first key.
        first_position: Param<u32>,
        /// The columns and the direction.
        format: Param<RecordFormat>,
        /// As [`RecordFormat::sort_scratch`] says.
        scratch: Scratch<i64>,
    }
}

impl Codelet for SortRows {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        sort_rows(simd.level(), cx, v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let rows = n.keys.rows.max(1);
        n.format
            .sort_cycles(target, rows, n.keys.elements / rows, n.out_keys / rows)
    }
}

/// Not generic, so that the kernels are compiled once, in this crate.
fn sort_rows(level: Level, cx: &Context, v: View<'_, SortRows>) -> Result<(), Fault> {
    with_key!(v.format.key, sort_rows_of(level, cx, v))
}

fn sort_rows_of<K: Key>(level: Level, cx: &Context, v: View<'_, SortRows>) -> Result<(), Fault> {
    let ranker = Ranker::<K>::new(level, v.format.key, v.format.descending);
    let mut out = (v.format).records_mut(cast_slice_mut(v.out_keys), v.out_values, v.out_positions);
    let keep = out.keys.len() / v.keys.len().max(1);

    if keep == 1 {
        let rows = FirstOfRows {
            keys: v.keys,
            values: v.values,
            first_position: v.first_position,
        };
        return dispatch!(level, simd => rows.write(simd, cx, ranker, out));
    }

    let poll = || cx.check_cancelled();
    let mut values = v.values.iter();
    for (i, keys) in v.keys.iter().enumerate() {
        poll()?;
        let row = (v.format).records(cast_slice(keys), values.next().unwrap_or_default(), &[]);
        let out = out.slice(i * keep..(i + 1) * keep);
        if keep > row.keys.len() {
            let reason = format!("cannot keep {keep} of {} keys", row.keys.len());
            return Err(Fault::new(reason));
        }
        sort_row(
            ranker,
            v.format,
            row,
            v.first_position,
            out,
            v.scratch,
            &poll,
        )?;
    }
    Ok(())
}

/// Rows of which only the first record is kept. A scan of a short one takes less time than a call
/// of [`sort_row`] does to begin.
struct FirstOfRows<'a> {
    keys: Rows<'a, u8>,
    values: Rows<'a, u8>,
    first_position: u32,
}

impl FirstOfRows<'_> {
    #[inline(always)]
    fn write<S: Simd, K: Key>(
        &self,
        simd: S,
        cx: &Context,
        ranker: Ranker<K>,
        out: RecordsMut<K>,
    ) -> Result<(), Fault> {
        let size = out.value_size;
        for (number, keys) in self.keys.iter().enumerate() {
            cx.check_cancelled()?;
            let keys: &[K] = cast_slice(keys);
            let Some(best) = ranker.find_first(simd, keys) else {
                return Err(Fault::new("cannot keep 1 of 0 keys"));
            };

            out.keys[number] = keys[best];
            if let Some(position) = out.positions.get_mut(number) {
                *position = self.first_position + best as u32;
            }
            if size > 0 {
                let value = &self.values.row(number)[best * size..][..size];
                out.values[number * size..][..size].copy_from_slice(value);
            }
        }
        Ok(())
    }
}

/// Writes the first records of one sorted row. Positions count from `first`.
#[inline]
pub(super) fn sort_row<K: Key>(
    ranker: Ranker<K>,
    format: RecordFormat,
    row: Records<K>,
    first: u32,
    out: RecordsMut<K>,
    scratch: &mut [i64],
    poll: Poll<'_>,
) -> Result<(), Fault> {
    if format.is_bare() && out.keys.len() == row.keys.len() {
        bare::sort(ranker, row.keys, first, out, scratch, poll)
    } else {
        row::sort(ranker, row, first, out, scratch, poll)
    }
}

codelet! {
    /// Writes a stretch of the merge of up to [`MAX_RUNS`] sorted runs, so that many tiles can
    /// share one merge.
    ///
    /// Equal keys go by position if the runs have positions, and otherwise by the order of the
    /// runs. A column that is absent, or an output that is not wanted, is connected to nothing.
    pub struct MergeRuns {
        /// The keys of each run.
        keys: InputList<Dyn>,
        /// Their values.
        values: InputList<Dyn>,
        /// Their positions.
        positions: InputList<u32>,
        /// The keys of the stretch.
        out_keys: Output<Dyn>,
        /// Their values.
        out_values: Output<Dyn>,
        /// Their positions.
        out_positions: Output<u32>,
        /// The merged records that come before the stretch.
        skip: Param<u32>,
        /// The columns and the direction.
        format: Param<RecordFormat>,
        /// As [`RecordFormat::merge_scratch`] says.
        scratch: Scratch<i64>,
    }
}

impl Codelet for MergeRuns {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        if v.format.is_bare() {
            cx.disregard(v.out_positions);
        }
        merge_runs(simd.level(), v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.format
            .merge_cycles(target, n.keys.rows, n.keys.elements, n.out_keys)
    }
}

fn merge_runs(level: Level, v: View<'_, MergeRuns>) -> Result<(), Fault> {
    with_key!(v.format.key, merge_runs_of(level, v))
}

fn merge_runs_of<K: Key>(level: Level, v: View<'_, MergeRuns>) -> Result<(), Fault> {
    if v.keys.len() > MAX_RUNS {
        let reason = format!("cannot merge {} runs, only {MAX_RUNS}", v.keys.len());
        return Err(Fault::new(reason));
    }

    let mut runs = Runs::<K>::NONE;
    let mut values = v.values.iter();
    let mut positions = v.positions.iter();
    for keys in v.keys {
        let values = values.next().unwrap_or_default();
        let positions = positions.next().unwrap_or_default();
        runs.push(v.format.records(cast_slice(keys), values, positions));
    }
    let out = (v.format).records_mut(cast_slice_mut(v.out_keys), v.out_values, v.out_positions);

    let skip = v.skip as usize;
    let end = skip + out.keys.len();
    let total = runs.records();
    if end > total {
        let reason = format!("the stretch ends after {end} of {total} records");
        return Err(Fault::new(reason));
    }

    let ranker = Ranker::<K>::new(level, v.format.key, v.format.descending);
    runs::merge(ranker, &runs, skip, v.format.is_bare(), out, v.scratch);
    Ok(())
}
