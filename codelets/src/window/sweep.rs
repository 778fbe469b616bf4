//! Slides a window over each channel on its own: pooling, and depthwise convolution.
//!
//! The channels of a pixel are adjacent, so the vector loop runs across them, once for each tap.

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, dispatch};
use poplar_sim::prelude::*;

use super::{Pixel, Reach, Windows};
use crate::elementwise::{ArithmeticError, HalfRounding};
use crate::product::{Bounds, Finish};
use crate::wide::{Wide, computed_in, scratch_words};

/// How the inputs under a window make an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blend {
    /// The sum of each input times its tap's weight.
    Weighted,
    /// The largest input, or NaN if one is.
    Max,
    /// The mean of the inputs, without the padding.
    Mean,
    /// The sum of the inputs, over the number of taps that lie on them or on the padding.
    MeanWithPadding {
        /// Along y and x, the distance from the first tap of the first output to the end of the
        /// padding. The last window may hang over that.
        padded: [usize; 2],
    },
}

/// What a [`Sweep`] computes.
#[derive(Clone, Copy, Debug)]
pub struct SweepShape {
    /// The type of every field.
    pub dtype: DType,
    /// Where the window goes.
    pub windows: Windows,
    /// What it makes of its inputs.
    pub blend: Blend,
}

codelet! {
    /// Makes each channel of each output from the same channel of the pixels under a window.
    pub struct Sweep {
        /// The images, as [`Windows`] describes.
        input: InputList<Dyn>,
        /// For [`Blend::Weighted`], a vector of channels for each tap.
        weights: InputList<Dyn>,
        /// A vector that is added to every output, or none.
        bias: InputList<Dyn>,
        /// A vector to add to each output, or none at all.
        addend: InputList<Dyn>,
        /// A vector for each output.
        output: OutputList<Dyn>,
        /// Of [`SweepShape::scratch_len`].
        scratch: Scratch<u64>,
        /// What to compute.
        shape: Param<SweepShape>,
        /// Applied last.
        bounds: Param<Bounds>,
    }
}

impl SweepShape {
    /// The scratch that a vertex needs: a pixel each for the result, an input and a weight.
    pub fn scratch_len(&self) -> usize {
        scratch_words(self.dtype, 3 * self.windows.channels)
    }

    /// The worker cycles of a vertex.
    pub fn worker_cycles(&self, target: &Target) -> u64 {
        /// Unpacking the vertex's state, as in the vendor's element-wise vertices.
        const SETUP: u64 = 29;
        /// Finding the pixel under a tap, and starting the loop over its channels. Our count.
        const PER_TAP: u64 = 6;
        /// Two loads beside an addition or a comparison, and a store, as in a binary operation.
        const PER_VECTOR: u64 = 3;

        let windows = &self.windows;
        let vectors = windows.channels.div_ceil(target.vector_width(self.dtype)) as u64;
        let per_pass = PER_TAP + PER_VECTOR * vectors * target.slowdown(self.dtype);
        // A last pass scales and rounds.
        let passes = (windows.outputs() as u64).saturating_mul(windows.taps() as u64 + 1);
        SETUP
            + passes
                .saturating_mul(per_pass)
                .div_ceil(target.workers as u64)
    }
}

impl Codelet for Sweep {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(computed_in!(v.shape.dtype, run(simd.level(), cx, v))?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.shape.worker_cycles(target)
    }
}

#[inline(never)]
fn run<T: Wide>(level: Level, cx: &Context, v: View<'_, Sweep>) -> Result<(), ArithmeticError> {
    dispatch!(level, _simd => sweep::<T>(cx, v))
}

#[inline(always)]
fn sweep<T: Wide>(cx: &Context, v: View<'_, Sweep>) -> Result<(), ArithmeticError> {
    let SweepShape {
        dtype,
        ref windows,
        blend,
    } = v.shape;
    let pixel_bytes = windows.channels * dtype.size();

    let scratch: &mut [T] = cast_slice_mut(v.scratch);
    let (result, buffers) = scratch.split_at_mut(windows.channels);
    let (input_buffer, weight_buffer) = buffers.split_at_mut(windows.channels);
    let weight_buffer = &mut weight_buffer[..windows.channels];

    let finish = Finish::new(v.bias.iter().next().unwrap_or_default(), v.bounds);
    let mut addends = v.addend.iter();
    let mut rounding = HalfRounding::new(cx);
    let mut output = Pixel::default();
    for stored in v.output {
        result.fill(match blend {
            Blend::Max => T::neg_infinity(),
            _ => T::zero(),
        });

        let mut inputs = 0;
        for (tap_y, y) in windows.y.taps_on_input(output.y) {
            let row = v.input.row(output.image * windows.y.inputs + y);
            for (tap_x, x) in windows.x.taps_on_input(output.x) {
                let pixel = T::read(&row[x * pixel_bytes..][..pixel_bytes], input_buffer);
                inputs += 1;

                if blend == Blend::Weighted {
                    let weights = v.weights.row(tap_y * windows.x.taps + tap_x);
                    add_products(result, pixel, T::read(weights, weight_buffer));
                } else {
                    pool(blend, result, pixel);
                }
            }
        }

        match blend {
            Blend::Weighted | Blend::Max => {}
            Blend::Mean => divide(result, inputs),
            Blend::MeanWithPadding { padded: [y, x] } => {
                let down = taps_before(&windows.y, output.y, y);
                let across = taps_before(&windows.x, output.x, x);
                divide(result, down * across);
            }
        }
        finish.apply(result, addends.next().unwrap_or_default());
        T::narrow(result, stored, &mut rounding)?;
        output = windows.next_output(output);
    }
    Ok(())
}

#[inline(always)]
fn add_products<T: Wide>(sums: &mut [T], pixel: &[T], weights: &[T]) {
    for ((sum, &value), &weight) in sums.iter_mut().zip(pixel).zip(weights) {
        *sum += value * weight;
    }
}

#[inline(always)]
fn pool<T: Wide>(blend: Blend, results: &mut [T], pixel: &[T]) {
    if blend == Blend::Max {
        for (largest, &value) in results.iter_mut().zip(pixel) {
            let replaces = value > *largest || value.is_nan();
            *largest = if replaces { value } else { *largest };
        }
    } else {
        for (sum, &value) in results.iter_mut().zip(pixel) {
            *sum += value;
        }
    }
}

#[inline(always)]
fn divide<T: Wide>(sums: &mut [T], count: usize) {
    let count = T::from_f64(count as f64);
    for sum in sums {
        *sum /= count;
    }
}

/// How many of an output's taps lie less than `end` from the first output's first.
fn taps_before(reach: &Reach, output: usize, end: usize) -> usize {
    let room = end.saturating_sub(output * reach.stride);
    room.div_ceil(reach.dilation).min(reach.taps)
}
