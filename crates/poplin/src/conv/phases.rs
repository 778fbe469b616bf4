//! A transposed convolution as a few ordinary ones.
//!
//! With a stride of 2, each input adds its copy of the weights two outputs after the last one did.
//! The even outputs then only ever meet the even taps, and the odd outputs the odd taps:
//!
//! ```text
//! outputs    0  1  2  3  4  5  6
//! input 0    w0 w1 w2                  phase 0: outputs 0, 2, 4, 6 from taps w2, w0
//! input 1          w0 w1 w2            phase 1: outputs 1, 3, 5    from tap  w1
//! input 2                w0 w1 w2
//! ```
//!
//! Each *phase* is an ordinary convolution of stride 1, with its taps in reverse, into a strided
//! view of the output. So no zeros are put between the inputs, and none is multiplied.

use codelets::window::Reach;
use poplar_sim::{Result, Tensor};

use crate::slide::Slide;

/// Some outputs along one axis, and the taps that reach them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Phase {
    pub reach: Reach,
    first_output: usize,
    output_step: usize,
    first_tap: usize,
    tap_step: usize,
    is_reversed: bool,
}

impl Phase {
    /// The one phase of an ordinary convolution.
    pub(super) fn whole(reach: Reach) -> Self {
        Self {
            reach,
            first_output: 0,
            output_step: 1,
            first_tap: 0,
            tap_step: 1,
            is_reversed: false,
        }
    }

    /// The phases of a transposed convolution along an axis.
    pub(super) fn transposed(
        slide: &Slide,
        inputs: usize,
        outputs: usize,
        taps: usize,
    ) -> Vec<Self> {
        let stride = slide.stride as isize;
        let phase = |first_output: usize| {
            // Input `i` reaches output `i × stride + tap × dilation − padding`.
            let offset = |tap: usize| {
                (first_output + slide.padding[0]) as isize - (tap * slide.dilation) as isize
            };
            let meeting: Vec<usize> = (0..taps).filter(|&tap| offset(tap) % stride == 0).collect();
            let tap_step = match meeting[..] {
                [first, second, ..] => second - first,
                _ => slide.stride,
            };

            let reach = Reach {
                inputs,
                outputs: (outputs - first_output).div_ceil(slide.stride),
                taps: meeting.len(),
                stride: 1,
                dilation: tap_step * slide.dilation / slide.stride,
                start: meeting.last().map_or(0, |&tap| offset(tap) / stride),
            };
            Self {
                reach,
                first_output,
                output_step: slide.stride,
                first_tap: meeting.first().copied().unwrap_or(taps),
                tap_step,
                is_reversed: true,
            }
        };
        (0..slide.stride.min(outputs)).map(phase).collect()
    }

    /// Its part of a tensor that has the outputs along an axis.
    pub(super) fn outputs(&self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        every(tensor, axis, self.first_output, self.output_step)
    }

    /// Its part of a tensor that has the taps along an axis, in the order that its window has them.
    pub(super) fn taps(&self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        let taps = every(tensor, axis, self.first_tap, self.tap_step)?;
        if self.is_reversed {
            taps.reverse(axis)
        } else {
            Ok(taps)
        }
    }
}

fn every(tensor: &Tensor, axis: usize, first: usize, step: usize) -> Result<Tensor> {
    let rest = first..tensor.shape()[axis];
    tensor.slice_axis(axis, rest)?.sub_sample(step, axis)
}
