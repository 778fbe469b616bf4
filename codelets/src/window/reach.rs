//! Which inputs lie under a window's taps.

use std::ops::Range;

/// A place in one of several images.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pixel {
    pub image: usize,
    pub y: usize,
    pub x: usize,
}

/// How a window slides along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    /// The length of the input.
    pub inputs: usize,
    /// The places at which the window stops.
    pub outputs: usize,
    /// The inputs that it reads at each.
    pub taps: usize,
    /// How far it moves from one output to the next.
    pub stride: usize,
    /// How far apart its taps are.
    pub dilation: usize,
    /// The input under the first tap of the first output. Padding makes it negative.
    pub start: isize,
}

impl Reach {
    /// A window of one tap that stops at every input.
    pub fn pointwise(len: usize) -> Self {
        Self {
            inputs: len,
            outputs: len,
            taps: 1,
            stride: 1,
            dilation: 1,
            start: 0,
        }
    }

    /// Whether each output reads the input in its own place, and no other.
    pub fn is_pointwise(&self) -> bool {
        *self == Self::pointwise(self.outputs)
    }

    /// The distance from the first tap of some neighbouring outputs to just past their last.
    pub fn span(&self, outputs: usize) -> usize {
        if outputs == 0 || self.taps == 0 {
            return 0;
        }
        (outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    /// The inputs that some outputs need, and how the window slides over just those.
    pub fn part(&self, outputs: Range<usize>) -> (Range<usize>, Self) {
        let first = self.start + (outputs.start * self.stride) as isize;
        let end = first + self.span(outputs.len()) as isize;
        let clamp = |position: isize| position.clamp(0, self.inputs as isize) as usize;
        let inputs = clamp(first)..clamp(end);

        let reach = Self {
            inputs: inputs.len(),
            outputs: outputs.len(),
            start: first - inputs.start as isize,
            ..*self
        };
        (inputs, reach)
    }

    /// The taps of an output that lie on the input, each with the input under it. However wide the
    /// padding, it costs nothing to pass.
    #[inline(always)]
    pub(crate) fn taps_on_input(&self, output: usize) -> impl Iterator<Item = (usize, usize)> {
        let origin = self.start + (output * self.stride) as isize;
        let first = if origin < 0 {
            origin.unsigned_abs().div_ceil(self.dilation)
        } else {
            0
        };
        (first..self.taps).map_while(move |tap| Some((tap, self.input(output, tap)?)))
    }

    /// The input under a tap, unless that is padding.
    #[inline(always)]
    pub(crate) fn input(&self, output: usize, tap: usize) -> Option<usize> {
        let offset = output * self.stride + tap * self.dilation;
        // A position before the first wraps round to one past the last.
        Some(offset.wrapping_add_signed(self.start)).filter(|&input| input < self.inputs)
    }
}

/// A window over some images, which a list field holds with a vector for each of their rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Windows {
    /// The images.
    pub images: usize,
    /// Down an image.
    pub y: Reach,
    /// Across it.
    pub x: Reach,
    /// The channels of a pixel.
    pub channels: usize,
}

impl Windows {
    /// The places at which the window stops, in all the images.
    pub fn outputs(&self) -> usize {
        self.images * self.y.outputs * self.x.outputs
    }

    /// The taps of the window.
    pub fn taps(&self) -> usize {
        self.y.taps * self.x.taps
    }

    /// The vector of the list that lies under one of an output's rows of taps, unless that is
    /// padding.
    #[inline(always)]
    pub(crate) fn input_row(&self, output: Pixel, tap_y: usize) -> Option<usize> {
        let y = self.y.input(output.y, tap_y)?;
        Some(output.image * self.y.inputs + y)
    }

    /// The output after this one, in row-major order.
    #[inline(always)]
    pub(crate) fn next_output(&self, mut output: Pixel) -> Pixel {
        output.x += 1;
        if output.x == self.x.outputs {
            output.x = 0;
            output.y += 1;
        }
        if output.y == self.y.outputs {
            output.y = 0;
            output.image += 1;
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_reads_what_the_whole_does() {
        let whole = Reach {
            inputs: 7,
            outputs: 9,
            taps: 3,
            stride: 2,
            dilation: 2,
            start: -6,
        };
        for start in 0..whole.outputs {
            for end in start + 1..=whole.outputs {
                let (inputs, part) = whole.part(start..end);
                for (output, tap) in (start..end).flat_map(|o| (0..3).map(move |t| (o, t))) {
                    let found = part.input(output - start, tap).map(|at| at + inputs.start);
                    assert_eq!(found, whole.input(output, tap));
                }
            }
        }
    }
}
