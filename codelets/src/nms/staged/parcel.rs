//! The stages that move an entry's boxes, so that those of a shard lie near each other.
//!
//! A box travels as a *parcel* of whole words. Its *origin* is its number in the entry as that was
//! given, which still breaks ties and is what a pick reports.
//!
//! ```text
//! parcel   │ origin │ rows │ scores │ class │
//! ```
//!
//! These kernels only order the parcels that one tile has. The exchanges between them are fixed,
//! and are the planner's. Where a box ends up decides the time, and never a result.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;
use poplar_sim::prelude::*;

use crate::nms::boxes::{BoxFields, Span};
use crate::nms::cost::{Pace, WorkCount};
use crate::nms::layout::Layout;
use crate::nms::numbers::read;
use crate::nms::real::{Real, computed_in};
use crate::nms::rules::Rules;
use crate::sort::words;

/// The origin of a parcel that only fills a shard. It has no candidate, and sorts last.
const NO_ORIGIN: u32 = u32::MAX;

/// The sizes of a parcel's parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParcelForm {
    box_type: DType,
    row_bytes: u32,
    score_bytes: u32,
    class_bytes: u32,
}

impl ParcelForm {
    /// The form for boxes of a layout, which may each have a class given.
    pub fn new(layout: &Layout, has_class: bool) -> Self {
        Self {
            box_type: layout.box_type,
            row_bytes: (layout.rows_of(1) * layout.row_bytes()) as u32,
            score_bytes: layout.scores_per_box * computed_in(layout.score_type).size() as u32,
            class_bytes: u32::from(has_class) * size_of::<i32>() as u32,
        }
    }

    /// The words of one parcel.
    pub fn words(&self) -> usize {
        let bytes: usize = self.part_bytes().iter().sum();
        1 + bytes.div_ceil(size_of::<u32>())
    }

    /// Those of the rows, the scores and the class.
    fn part_bytes(&self) -> [usize; 3] {
        [self.row_bytes, self.score_bytes, self.class_bytes].map(|bytes| bytes as usize)
    }

    /// The work of copying so many parcels.
    pub fn copy_work(&self, parcels: usize) -> WorkCount {
        WorkCount {
            words: parcels * self.words(),
            ..WorkCount::copy(parcels)
        }
    }

    /// The work of sorting them first.
    pub fn sort_work(&self, parcels: usize) -> WorkCount {
        WorkCount::sort(parcels) + self.copy_work(parcels)
    }
}

codelet! {
    /// Checks the boxes of a shard as it was given, and makes a parcel of each.
    pub struct PackParcels<C: Real, P: Real> {
        /// The shard's rows.
        boxes: Input<Dyn>,
        /// Its scores.
        scores: Input<P>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// The entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// One for each box, and then any number that only fill the shard.
        parcels: Output<u32>,
        /// Which boxes they are.
        span: Param<Span>,
        /// What makes a box a candidate, and so must be checked.
        rules: Param<Rules<C, P>>,
        /// The form of a parcel.
        form: Param<ParcelForm>,
        /// For its cycles.
        pace: Param<Pace>,
    }
}

impl<C: Real, P: Real> Codelet for PackParcels<C, P> {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let fields = BoxFields {
            rows: v.boxes,
            scores: v.scores,
            classes: v.classes,
            extent: v.extent,
            span: v.span,
        };
        let (boxes, scores) = fields.checked(0, v.rules)?;

        let parts = [boxes.rows, cast_slice(scores), cast_slice(boxes.classes)];
        let gone = P::GONE;
        let no_score = bytemuck::bytes_of(&gone);
        pack(v.form, parts, v.span.first_box, no_score, v.parcels);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        let checking = WorkCount::check_and_pad(n.span.boxes() * n.form.row_bytes as usize, 0);
        (checking + n.form.copy_work(n.parcels / n.form.words())).cycles(n.pace)
    }
}

fn pack(form: ParcelForm, parts: [&[u8]; 3], first_box: u32, no_score: &[u8], parcels: &mut [u32]) {
    let [row_bytes, score_bytes, _] = form.part_bytes();
    let boxes = parts[0].len() / row_bytes;

    parcels.fill(0);
    for (number, parcel) in parcels.chunks_exact_mut(form.words()).enumerate() {
        let (origin, contents) = parcel.split_at_mut(1);
        let mut contents: &mut [u8] = cast_slice_mut(contents);
        if number >= boxes {
            origin[0] = NO_ORIGIN;
            let scores = contents[row_bytes..][..score_bytes].chunks_exact_mut(no_score.len());
            scores.for_each(|score| score.copy_from_slice(no_score));
            continue;
        }

        origin[0] = first_box + number as u32;
        for (part, bytes) in parts.into_iter().zip(form.part_bytes()) {
            contents[..bytes].copy_from_slice(&part[number * bytes..][..bytes]);
            contents = &mut contents[bytes..];
        }
    }
}

codelet! {
    /// Sorts parcels by where their boxes lie along one axis.
    pub struct SortParcels {
        /// The parcels.
        parcels: Input<u32>,
        /// The same, in order.
        sorted: Output<u32>,
        /// Two words for each parcel.
        workspace: Scratch<i64>,
        /// Which of a row's first two numbers to go by. They are always a point of the box.
        axis: Param<u8>,
        /// The form of a parcel.
        form: Param<ParcelForm>,
        /// For its cycles.
        pace: Param<Pace>,
    }
}

impl Codelet for SortParcels {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        sort_parcels(simd.level(), v);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        n.form.sort_work(n.parcels / n.form.words()).cycles(n.pace)
    }
}

fn sort_parcels(level: Level, v: View<'_, SortParcels>) {
    let place = |parcel: &[u32]| {
        let point: [f64; 2] = read(cast_slice(&parcel[1..]), v.form.box_type);
        let bits = point[usize::from(v.axis)].to_bits() as i64;
        // The bits of a negative float run the wrong way.
        if bits < 0 { bits ^ i64::MAX } else { bits }
    };

    let sorted = in_order(level, v.form, v.parcels, v.workspace, place);
    for (to, from) in v.sorted.chunks_exact_mut(v.form.words()).zip(sorted) {
        to.copy_from_slice(from);
    }
}

codelet! {
    /// Turns parcels into a shard whose boxes are in the order of their origins. Within it, ties
    /// can therefore go by position.
    pub struct UnpackParcels {
        /// The parcels.
        parcels: Input<u32>,
        /// The origin of each box.
        origins: Output<u32>,
        /// The shard's rows.
        boxes: Output<Dyn>,
        /// Its scores.
        scores: Output<Dyn>,
        /// One for each box, or none.
        classes: Output<i32>,
        /// Two words for each parcel.
        workspace: Scratch<i64>,
        /// The form of a parcel.
        form: Param<ParcelForm>,
        /// For its cycles.
        pace: Param<Pace>,
    }
}

impl Codelet for UnpackParcels {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        unpack_parcels(simd.level(), v);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        n.form.sort_work(n.origins).cycles(n.pace)
    }
}

fn unpack_parcels(level: Level, v: View<'_, UnpackParcels>) {
    let by_origin = |parcel: &[u32]| i64::from(parcel[0]) << (u32::BITS - 1);
    let sorted = in_order(level, v.form, v.parcels, v.workspace, by_origin);

    let mut parts = [v.boxes, v.scores, cast_slice_mut(v.classes)];
    for (number, parcel) in sorted.enumerate() {
        v.origins[number] = parcel[0];
        let mut contents: &[u8] = cast_slice(&parcel[1..]);
        for (part, bytes) in parts.iter_mut().zip(v.form.part_bytes()) {
            part[number * bytes..][..bytes].copy_from_slice(&contents[..bytes]);
            contents = &contents[bytes..];
        }
    }
}

/// The parcels by ascending key. A key's lowest bits are not looked at, as they make room for the
/// parcel's position.
fn in_order<'a>(
    level: Level,
    form: ParcelForm,
    parcels: &'a [u32],
    workspace: &'a mut [i64],
    key_of: impl Fn(&[u32]) -> i64,
) -> impl Iterator<Item = &'a [u32]> {
    let len = form.words();
    let (keys, spare) = workspace.split_at_mut(parcels.len() / len);
    let position_bits = keys.len().next_power_of_two() as i64 - 1;
    for ((key, parcel), position) in keys.iter_mut().zip(parcels.chunks_exact(len)).zip(0..) {
        *key = key_of(parcel) & !position_bits | position;
    }

    words::sort(level, keys, spare);
    let parcel_of = move |key: &i64| &parcels[(key & position_bits) as usize * len..][..len];
    keys.iter().map(parcel_of)
}
