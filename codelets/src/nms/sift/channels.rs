//! Reads the *channels* of some boxes: their classes' scores, and in a detector's head their
//! numbers, objectness and extras too.
//!
//! Either axis may be the one that is adjacent in memory, and each is read along that one:
//!
//! ```text
//! by box      │ cx cy w h │ objectness │ classes … │ extras … │     a vector for each box
//! by channel  │ box 0, box 1, …                               │     a vector for each channel
//! ```

use std::convert::identity;

use bytemuck::cast_slice;
use fearless_simd::Simd;
use poplar_sim::codelet::{Rows, RowsIter};

use super::read::convert_scores;
use super::sieve::{BOX_CHANNELS, BOXES_AT_ONCE, CLASSES_AT_ONCE, Sieve};
use crate::nms::boxes::Span;
use crate::nms::error::DataError;
use crate::nms::real::Real;
use crate::nms::scan::{best_above, for_each_above};

/// The channels of one entry's boxes.
pub(super) struct Channels<'a, 'v> {
    vectors: &'v Rows<'a, u8>,
    first_vector: usize,
    sieve: Sieve,
    boxes: usize,
    /// For errors, as is `first_box`.
    pub(super) entry: usize,
    pub(super) first_box: usize,
}

impl<'a, 'v> Channels<'a, 'v> {
    #[inline(always)]
    pub(super) fn of_entry(
        vectors: &'v Rows<'a, u8>,
        sieve: Sieve,
        span: Span,
        entry: usize,
        boxes: usize,
    ) -> Self {
        let per_entry = if sieve.is_by_channel {
            sieve.channels()
        } else {
            span.room as usize
        };
        Self {
            vectors,
            first_vector: entry * per_entry,
            sieve,
            boxes,
            entry: span.first_entry as usize + entry,
            first_box: span.first_box as usize,
        }
    }

    /// Writes every score of every box, but −∞ may stand for one that is not above the threshold.
    #[inline(always)]
    pub(super) fn read_all<S: Simd, P: Real>(
        &self,
        simd: S,
        scores: &mut [P],
        workspace: &mut [P],
    ) -> Result<(), DataError> {
        let classes = self.sieve.classes as usize;
        if !self.sieve.is_by_channel {
            let pairs = self
                .vectors(0, self.boxes)
                .zip(scores.chunks_exact_mut(classes));
            for (number, (of_box, scores)) in pairs.enumerate() {
                let (weight, own) = self.of_box(of_box, number, workspace)?;
                for (score, &own) in scores.iter_mut().zip(own) {
                    *score = own * weight;
                }
            }
            return Ok(());
        }
        if self.sieve.is_one_plain_channel() {
            return self.convert(self.vector(0), 0, scores, identity);
        }

        // Few scores pass as a rule, so only those are carried across to their box.
        scores.fill(P::GONE);
        let threshold = P::nearest(self.sieve.score_threshold);
        for (first, scores) in (0..)
            .step_by(BOXES_AT_ONCE)
            .zip(scores.chunks_mut(BOXES_AT_ONCE * classes))
        {
            let len = scores.len() / classes;
            let (weights, rest) = workspace.split_at_mut(len);
            let (products, buffer) = rest.split_at_mut(len);
            let weights = self.weights(first, weights)?;
            for (class, channel) in self.vectors(self.sieve.first_class(), classes).enumerate() {
                let own = self.values(channel, first, &mut buffer[..len], identity)?;
                for (product, (&own, &weight)) in products.iter_mut().zip(own.iter().zip(weights)) {
                    *product = own * weight;
                }
                for_each_above(
                    simd,
                    products,
                    threshold,
                    #[inline(always)]
                    |number| scores[number * classes + class] = products[number],
                );
            }
        }
        Ok(())
    }

    /// Writes the best score of each box, and its class. Where none is above the threshold, the
    /// score is not either, and the class stays as it is.
    #[inline(always)]
    pub(super) fn read_best<S: Simd, P: Real>(
        &self,
        simd: S,
        scores: &mut [P],
        classes: &mut [i32],
        workspace: &mut [P],
    ) -> Result<(), DataError> {
        let threshold = P::nearest(self.sieve.score_threshold);
        scores.fill(threshold);
        if self.sieve.is_by_channel {
            let parts = scores
                .chunks_mut(BOXES_AT_ONCE)
                .zip(classes.chunks_mut(BOXES_AT_ONCE));
            for (first, (scores, classes)) in (0..).step_by(BOXES_AT_ONCE).zip(parts) {
                self.raise_by_channel(first, scores, classes, workspace)?;
            }
            return Ok(());
        }

        for (number, of_box) in self.vectors(0, self.boxes).enumerate() {
            let (weight, own) = self.of_box(of_box, number, workspace)?;
            if let Some((score, class)) = best_above(simd, own, weight, threshold) {
                scores[number] = score;
                classes[number] = class as i32;
            }
        }
        Ok(())
    }

    /// Raises the `scores` of the boxes from the `first` on to the best that they have.
    #[inline(always)]
    fn raise_by_channel<P: Real>(
        &self,
        first: usize,
        scores: &mut [P],
        classes: &mut [i32],
        workspace: &mut [P],
    ) -> Result<(), DataError> {
        let len = scores.len();
        let classes = &mut classes[..len];
        let (weights, buffers) = workspace.split_at_mut(len);
        let weights = &self.weights(first, weights)?[..len];

        let count = self.sieve.classes as usize;
        for first_class in (0..count).step_by(CLASSES_AT_ONCE) {
            // Where classes run short, the last comes again, and cannot beat itself.
            let mut owns = [weights; CLASSES_AT_ONCE];
            for ((class, own), buffer) in
                (first_class..).zip(&mut owns).zip(buffers.chunks_mut(len))
            {
                let channel = self.vector(self.sieve.first_class() + class.min(count - 1));
                *own = self.values(channel, first, buffer, identity)?;
            }
            raise(scores, classes, owns, weights, first_class as i32);
        }
        Ok(())
    }

    /// Writes the rows of the chosen boxes, and zeros for the others.
    pub(super) fn copy_rows(&self, chosen: &[u32], rows: &mut [u8]) {
        let size = self.sieve.dtype.size();
        let row_bytes = self.sieve.row_len() * size;
        let channels = (0..BOX_CHANNELS).chain(self.sieve.first_extra()..self.sieve.channels());
        rows.fill(0);

        if self.sieve.is_by_channel {
            for (column, channel) in channels.enumerate() {
                let from = self.vector(channel);
                for &number in chosen {
                    let to = &mut rows[number as usize * row_bytes + column * size..][..size];
                    to.copy_from_slice(&from[number as usize * size..][..size]);
                }
            }
        } else {
            for &number in chosen {
                let from = self.vector(number as usize);
                let to = &mut rows[number as usize * row_bytes..][..row_bytes];
                let (numbers, extras) = to.split_at_mut(BOX_CHANNELS * size);
                numbers.copy_from_slice(&from[..numbers.len()]);
                extras.copy_from_slice(&from[from.len() - extras.len()..]);
            }
        }
    }

    #[inline(always)]
    fn vector(&self, number: usize) -> &'a [u8] {
        self.vectors.row(self.first_vector + number)
    }

    #[inline(always)]
    fn vectors(&self, first: usize, len: usize) -> RowsIter<'a, u8> {
        let first = self.first_vector + first;
        self.vectors.range(first..first + len)
    }

    /// A box's objectness, or 1, and its classes' scores.
    #[inline(always)]
    fn of_box<'b, P: Real>(
        &self,
        vector: &'b [u8],
        number: usize,
        buffer: &'b mut [P],
    ) -> Result<(P, &'b [P]), DataError> {
        let mut weight = P::ONE;
        if let Some(channel) = self.sieve.objectness() {
            weight = self.values(vector, channel, &mut [weight], |_| number)?[0];
        }
        let scores = self.values(vector, self.sieve.first_class(), buffer, |_| number)?;
        Ok((weight, scores))
    }

    /// The objectness of the boxes from the `first` on, or ones.
    #[inline(always)]
    fn weights<'b, P: Real>(&self, first: usize, buffer: &'b mut [P]) -> Result<&'b [P], DataError>
    where
        'a: 'b,
    {
        match self.sieve.objectness() {
            Some(channel) => self.values(self.vector(channel), first, buffer, identity),
            None => {
                buffer.fill(P::ONE);
                Ok(buffer)
            }
        }
    }

    /// As many elements of a vector as a buffer holds, from the `first` on. They are read in place
    /// if they have the right type.
    #[inline(always)]
    fn values<'b, P: Real>(
        &self,
        vector: &'b [u8],
        first: usize,
        buffer: &'b mut [P],
        box_at: impl Fn(usize) -> usize,
    ) -> Result<&'b [P], DataError> {
        if self.sieve.dtype == P::DTYPE {
            return Ok(&cast_slice(vector)[first..][..buffer.len()]);
        }
        self.convert(vector, first, buffer, box_at)?;
        Ok(buffer)
    }

    /// Fills `to` from a vector's elements. `box_at` gives the box that an element belongs to.
    #[inline(always)]
    fn convert<P: Real>(
        &self,
        vector: &[u8],
        first: usize,
        to: &mut [P],
        box_at: impl Fn(usize) -> usize,
    ) -> Result<(), DataError> {
        let size = self.sieve.dtype.size();
        let from = &vector[first * size..][..to.len() * size];
        let inexact = convert_scores(from, self.sieve.dtype, bytemuck::cast_slice_mut(to));
        inexact.map_or(Ok(()), |(at, score)| {
            Err(DataError::InexactScore {
                entry: self.entry,
                index: self.first_box + box_at(first + at),
                score,
            })
        })
    }
}

/// Raises each box's score to the best of some classes' products, the first of which wins a tie.
#[inline(always)]
fn raise<P: Real>(
    scores: &mut [P],
    classes: &mut [i32],
    [a, b, c, d]: [&[P]; CLASSES_AT_ONCE],
    weights: &[P],
    first_class: i32,
) {
    let owns = a.iter().zip(b).zip(c.iter().zip(d));
    let bests = scores.iter_mut().zip(classes);
    for ((best, best_class), (((&a, &b), (&c, &d)), &weight)) in bests.zip(owns.zip(weights)) {
        let mut score = *best;
        let mut class = *best_class;
        for (offset, own) in [a, b, c, d].into_iter().enumerate() {
            let product = own * weight;
            class = if product > score {
                first_class + offset as i32
            } else {
                class
            };
            score = product.high(score);
        }
        *best = score;
        *best_class = class;
    }
}
