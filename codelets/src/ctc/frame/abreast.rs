//! Prepares small frames eight at a time, each in one lane of the vectors.
//!
//! A frame of a few dozen classes is only a few vectors long, so preparing it alone goes mostly on
//! combining their lanes and on sorting. With the frames side by side, no step crosses lanes:
//!
//! ```text
//!            frame 0   frame 1   …   frame 7
//! class 0  │    x         x             x    │   a vector
//! class 1  │    x         x             x    │
//! ```
//!
//! Invariant: each frame gets the very bits that it would get alone, but for any classes of its
//! shortlist that are under the [greedy bar](FrameFormat::greedy_bar).

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::{f32x4, f32x8, f32x16, prelude::*, u32x8};
use poplar_sim::DType;

use super::measure::{Measure, mass};
use super::normaliser::Normaliser;
use super::prepared::{FrameHead, Shortlisted};
use super::slice::FrameSlice;
use crate::ctc::format::{FrameFormat, InputKind};
use crate::ctc::lanes::{VANISHING, term};
use crate::ctc::record::{Class, IMPOSSIBLE, LANES, carve, words};
use crate::math::ln;

/// The frames of a group.
pub(in crate::ctc) const GROUP: usize = 8;
/// The largest frame. The shortlist is made by insertion, whose time grows as the classes times the
/// length of the list.
const MAX_CLASSES: usize = 128;
/// The same for a greedy search, which seldom lists a class of a frame that it takes alone.
const MAX_GREEDY_CLASSES: usize = 64;
/// The same for its logits, whose sums also gain from being side by side.
const MAX_GREEDY_LOGITS: usize = 144;
/// Fewer frames than this are quicker one by one.
const MIN_FRAMES: usize = 3;

/// The classes that are inserted in one pass down the list, which is as many as stay in registers.
const AT_ONCE: usize = 4;

/// The side of the squares in which frames are turned into lanes.
const SQUARE: usize = 4;

/// A value for each frame of a group.
type Across<T> = [T; GROUP];

/// One place of the shortlists: a value and its class for each frame.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Placed {
    values: Across<f32>,
    classes: Across<u32>,
}

/// A group of frames.
pub(in crate::ctc) struct Abreast<'a> {
    format: FrameFormat,
    /// The classes, and then impossible ones up to a multiple of [`AT_ONCE`].
    values: &'a mut [Across<f32>],
    /// The best classes so far, in order.
    best: &'a mut [Placed],
}

impl<'a> Abreast<'a> {
    #[inline(always)]
    fn suits(format: FrameFormat) -> bool {
        let max_classes = match (format.is_greedy(), format.kind.is_logits()) {
            (false, _) => MAX_CLASSES,
            (true, false) => MAX_GREEDY_CLASSES,
            (true, true) => MAX_GREEDY_LOGITS,
        };
        !format.is_wide() && format.classes as usize <= max_classes
    }

    /// The words of room that it takes.
    #[inline(always)]
    pub(in crate::ctc) fn room_len(format: FrameFormat) -> usize {
        let values = (format.classes as usize).next_multiple_of(AT_ONCE) * GROUP;
        let best = format.shortlist_len() * words::<Placed>();
        if Self::suits(format) {
            values + best
        } else {
            0
        }
    }

    /// `None` unless so many frames are quicker to prepare this way.
    #[inline(always)]
    pub(in crate::ctc) fn new(
        format: FrameFormat,
        frames: usize,
        mut room: &'a mut [u32],
    ) -> Option<Self> {
        if !Self::suits(format) || frames < MIN_FRAMES {
            return None;
        }
        let classes = format.classes as usize;
        let values = carve(&mut room, classes.next_multiple_of(AT_ONCE));
        // Zeros are valid in any kind of input, so a lane without a frame does no harm.
        values[..classes].fill([0.0; GROUP]);
        values[classes..].fill([IMPOSSIBLE; GROUP]);

        let best = carve(&mut room, format.shortlist_len());
        Some(Self {
            format,
            values,
            best,
        })
    }

    /// Puts some frames in the first lanes.
    #[inline(always)]
    pub(in crate::ctc) fn load<'f, S: Simd>(
        &mut self,
        simd: S,
        frames: impl ExactSizeIterator<Item = &'f [u8]>,
        room: &mut [f64],
    ) {
        let classes = self.format.classes as usize;
        if self.format.dtype == DType::F32 && frames.len() == GROUP && classes >= SQUARE {
            let mut rows: Across<&[f32]> = [&[]; GROUP];
            for (row, frame) in rows.iter_mut().zip(frames) {
                *row = cast_slice(frame);
            }
            return transpose(simd, rows, &mut self.values[..classes]);
        }

        for (lane, frame) in (0..GROUP).zip(frames) {
            let singles = FrameSlice::whole(self.format, frame).singles(room);
            for (across, &value) in self.values.iter_mut().zip(singles) {
                across[lane] = value;
            }
        }
    }

    /// Prepares as many lanes as `prepared` has frames, and returns the sum of their votes. If any
    /// frame is invalid it returns `None`, and leaves the reason to be found one frame at a time.
    #[inline(always)]
    pub(in crate::ctc) fn prepare<S: Simd>(
        &mut self,
        simd: S,
        prepared: &mut [u32],
    ) -> Option<i64> {
        let format = self.format;
        let max = self.largest_if_valid(simd)?;
        let mut log_sum = [0.0; GROUP];
        let mut shift = [0.0; GROUP];
        if format.kind.is_logits() {
            log_sum = self.log_sum_of_exp(simd, max);
            shift = max;
        }

        self.find_best(simd);
        let mut ceiling = [f32::INFINITY; GROUP];
        for Placed { values, .. } in &mut *self.best {
            let log_probs = log_probs(format.kind, *values, shift, log_sum);
            for (ceiling, log_prob) in ceiling.iter_mut().zip(log_probs) {
                *ceiling = if log_prob < *ceiling {
                    log_prob
                } else {
                    *ceiling
                };
            }
            *values = ceiling;
        }
        let blank = self.values[format.blank.index()];
        let blank = log_probs(format.kind, blank, shift, log_sum);

        let mut votes = 0;
        for (lane, prepared) in (0..GROUP).zip(prepared.chunks_exact_mut(format.prepared_words())) {
            let head = FrameHead {
                normaliser: Normaliser {
                    max: shift[lane].into(),
                    log_sum: log_sum[lane].into(),
                },
                blank: blank[lane],
            };
            self.write(lane, head, prepared);
            votes += self.vote(lane, max[lane]);
        }
        Some(votes)
    }

    #[inline(always)]
    fn classes(&self) -> &[Across<f32>] {
        &self.values[..self.format.classes as usize]
    }

    #[inline(always)]
    fn largest_if_valid<S: Simd>(&self, simd: S) -> Option<Across<f32>> {
        let (least, greatest) = self.format.valid_range();
        let least = least as f32;
        let greatest = (greatest as f32).min(f32::MAX);

        let mut max = f32x8::splat(simd, IMPOSSIBLE);
        let mut is_valid = max.simd_eq(max);
        for across in self.classes() {
            let values = f32x8::load_array_ref(simd, across);
            is_valid &= values.simd_ge(least);
            max = max.max(values);
        }

        is_valid &= max.simd_le(greatest);
        if self.format.kind.is_logits() {
            is_valid &= max.simd_gt(IMPOSSIBLE);
        }
        is_valid.all_true().then(|| (max + 0.0).to_array())
    }

    /// It adds in the order of [`Measure::of_blocks`].
    #[inline(always)]
    fn log_sum_of_exp<S: Simd>(&self, simd: S, max: Across<f32>) -> Across<f32> {
        // A block is two classes.
        let max = f32x16::from_slice(simd, [max; 2].as_flattened());
        let classes = &self.values[..self.classes().len().next_multiple_of(2)];
        let mut sums = [[0.0; GROUP]; LANES];
        let (sum_pairs, _) = sums.as_flattened_mut().as_chunks_mut::<LANES>();
        for (pair, logits) in classes.as_flattened().as_chunks().0.iter().enumerate() {
            let sums = &mut sum_pairs[pair % (LANES / 2)];
            let terms = term((f32x16::load_array_ref(simd, logits) - max).max(VANISHING));
            (f32x16::load_array_ref(simd, sums) + terms).store_array(sums);
        }

        for half in [LANES / 2, LANES / 4, LANES / 8, LANES / 16] {
            for low in 0..half {
                let high = sums[low + half];
                for (sum, high) in sums[low].iter_mut().zip(high) {
                    *sum += high;
                }
            }
        }
        let [mut total, ..] = sums;
        for sum in &mut total {
            *sum = ln(*sum);
        }
        total
    }

    /// Inserts each class in turn. It goes after its equals, and pushes the rest down.
    #[inline(always)]
    fn find_best<S: Simd>(&mut self, simd: S) {
        let format = self.format;
        self.best.fill(Placed {
            values: [Shortlisted::FILLER.log_prob; GROUP],
            classes: [Shortlisted::FILLER.class.0; GROUP],
        });

        let batches = self.values.as_chunks::<AT_ONCE>().0.iter();
        for (first, batch) in (0..format.classes).step_by(AT_ONCE).zip(batches) {
            let mut new = [f32x8::splat(simd, IMPOSSIBLE); AT_ONCE];
            let mut sinking_classes = [u32x8::splat(simd, 0); AT_ONCE];
            for (offset, class) in (0..AT_ONCE).zip(first..) {
                sinking_classes[offset] += class;
                if class != format.blank.0 {
                    // Adding zero turns −0 into +0.
                    new[offset] = f32x8::load_array_ref(simd, &batch[offset]) + 0.0;
                }
            }

            let mut sinking = new;
            for Placed { values, classes } in self.best.iter_mut().take(first as usize + AT_ONCE) {
                let mut held = f32x8::load_array_ref(simd, values);
                let mut held_classes = u32x8::load_array_ref(simd, classes);
                for offset in 0..AT_ONCE {
                    let moves = new[offset].simd_gt(held);
                    let kept = moves.select(sinking_classes[offset], held_classes);
                    sinking_classes[offset] ^= held_classes ^ kept;
                    held_classes = kept;
                    (held, sinking[offset]) = (sinking[offset].max(held), new[offset].min(held));
                }
                held.store_array(values);
                held_classes.store_array(classes);
            }
        }
    }

    #[inline(always)]
    fn write(&self, lane: usize, head: FrameHead, prepared: &mut [u32]) {
        let (head_words, shortlist) = prepared.split_at_mut(words::<FrameHead>());
        head_words.copy_from_slice(cast_slice(&[head]));

        for (listed, placed) in cast_slice_mut(shortlist).iter_mut().zip(&*self.best) {
            *listed = Shortlisted {
                class: Class(placed.classes[lane]),
                log_prob: placed.values[lane],
            };
        }
    }

    #[inline(always)]
    fn vote(&self, lane: usize, max: f32) -> i64 {
        let is_suspect = self.format.kind == InputKind::Unstated;
        let values = self.classes().iter().map(|across| across[lane].into());
        let mass = mass(values, max.into(), is_suspect);
        Measure {
            mass,
            ..Measure::EMPTY
        }
        .vote()
    }
}

/// Puts each row in a lane. The last squares overlap those before them.
#[inline(always)]
fn transpose<S: Simd>(simd: S, mut rows: Across<&[f32]>, columns: &mut [Across<f32>]) {
    let len = columns.len();
    for row in &mut rows {
        *row = &row[..len];
    }

    for first in (0..len).step_by(SQUARE) {
        let first = first.min(len - SQUARE);
        let columns = &mut columns[first..first + SQUARE];
        for lane in [0, SQUARE] {
            let mut square = [f32x4::splat(simd, 0.0); SQUARE];
            for i in 0..SQUARE {
                square[i] = f32x4::from_slice(simd, &rows[lane + i][first..first + SQUARE]);
            }
            for _ in 0..SQUARE.ilog2() {
                let [a, b, c, d] = square;
                square = [a.zip_low(c), a.zip_high(c), b.zip_low(d), b.zip_high(d)];
            }
            for i in 0..SQUARE {
                square[i].store_slice(&mut columns[i][lane..lane + SQUARE]);
            }
        }
    }
}

/// [`Normaliser::singles`], with a normaliser for each lane.
#[inline(always)]
fn log_probs(
    kind: InputKind,
    mut values: Across<f32>,
    max: Across<f32>,
    log_sum: Across<f32>,
) -> Across<f32> {
    if kind == InputKind::Probs {
        for value in &mut values {
            *value = ln(*value);
        }
    } else {
        for lane in 0..GROUP {
            values[lane] = (values[lane] - max[lane]) - log_sum[lane];
        }
    }
    values
}
