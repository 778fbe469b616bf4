//! The two codelets: they check their fields, and hand the columns to the kernels for the key's
//! type.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;
use poplar_sim::prelude::*;

use super::format::RecordFormat;
use super::key::{Key, Ranker, with_key};
use super::records::{Records, RecordsMut};
use super::{row, runs};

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
    let mut out = RecordsMut {
        keys: cast_slice_mut(v.out_keys),
        positions: v.out_positions,
        values: v.out_values,
    };
    let keep = out.keys.len() / v.keys.len().max(1);

    let poll = || cx.check_cancelled();
    let mut values = v.values.iter();
    for (i, keys) in v.keys.iter().enumerate() {
        poll()?;
        let row = Records {
            keys: cast_slice(keys),
            positions: &[],
            values: values.next().unwrap_or_default(),
        };
        let out = out.slice(i * keep..(i + 1) * keep);
        if keep > row.keys.len() {
            let reason = format!("cannot keep {keep} of {} keys", row.keys.len());
            return Err(Fault::new(reason));
        }

        if v.format.is_bare() && keep == row.keys.len() {
            row::sort_bare(ranker, row.keys, v.first_position, out, v.scratch, &poll)?;
        } else {
            row::sort_records(ranker, row, v.first_position, out, v.scratch, &poll)?;
        }
    }
    Ok(())
}

codelet! {
    /// Writes a stretch of the merge of two sorted runs, so that many tiles can share one merge.
    ///
    /// Equal keys go by position if the runs have positions; otherwise those of `a` come first. A
    /// column that is absent, or an output that is not wanted, is connected to an empty tensor.
    pub struct MergeRuns {
        /// The first run's keys.
        a_keys: Input<Dyn>,
        /// Their values.
        a_values: Input<Dyn>,
        /// Their positions.
        a_positions: Input<u32>,
        /// The second run's keys.
        b_keys: Input<Dyn>,
        /// Their values.
        b_values: Input<Dyn>,
        /// Their positions.
        b_positions: Input<u32>,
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
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        merge_runs(simd.level(), v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.format
            .merge_cycles(target, n.a_keys + n.b_keys, n.out_keys)
    }
}

fn merge_runs(level: Level, v: View<'_, MergeRuns>) -> Result<(), Fault> {
    with_key!(v.format.key, merge_runs_of(level, v))
}

fn merge_runs_of<K: Key>(level: Level, v: View<'_, MergeRuns>) -> Result<(), Fault> {
    let a = Records {
        keys: cast_slice(v.a_keys),
        positions: v.a_positions,
        values: v.a_values,
    };
    let b = Records {
        keys: cast_slice(v.b_keys),
        positions: v.b_positions,
        values: v.b_values,
    };
    let out = RecordsMut {
        keys: cast_slice_mut(v.out_keys),
        positions: v.out_positions,
        values: v.out_values,
    };

    let skip = v.skip as usize;
    let end = skip + out.keys.len();
    let total = a.keys.len() + b.keys.len();
    if end > total {
        let reason = format!("the stretch ends after {end} of {total} records");
        return Err(Fault::new(reason));
    }

    let ranker = Ranker::<K>::new(level, v.format.key, v.format.descending);
    runs::merge(ranker, [a, b], skip, v.format.is_bare(), out, v.scratch);
    Ok(())
}
