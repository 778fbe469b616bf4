//! How a window moves along one axis, as callers describe it.

use codelets::window::Reach;
use poplar_sim::{Result, require};

/// The most that a stride, a dilation, a padding or a window may be.
const MAX_DISTANCE: usize = 1 << 24;

/// How the window of a convolution or a pooling moves along one axis of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    /// How far it moves from one output to the next: 1 by default.
    pub stride: usize,
    /// How far apart its taps are: 1 by default.
    pub dilation: usize,
    /// The padding before and after the input: none by default. A transposed convolution takes
    /// that much off its output.
    pub padding: [usize; 2],
}

impl Default for Slide {
    fn default() -> Self {
        Self {
            stride: 1,
            dilation: 1,
            padding: [0, 0],
        }
    }
}

impl Slide {
    /// The distance that so many taps cover.
    pub(crate) fn span(&self, operation: &'static str, taps: usize) -> Result<usize> {
        let [before, after] = self.padding;
        let figures = [
            ("stride", self.stride, 1),
            ("dilation", self.dilation, 1),
            ("padding", before.max(after), 0),
            ("window", taps, 1),
        ];
        for (name, value, least) in figures {
            require!(
                (least..=MAX_DISTANCE).contains(&value),
                operation,
                "a {name} is {value}, and must be from {least} to {MAX_DISTANCE}"
            );
        }
        Ok((taps - 1) * self.dilation + 1)
    }

    /// Where a window of so many taps stops along an axis of so many inputs. If it `rounds_up`,
    /// the last place may hang over the padding, provided that it starts before that.
    pub(crate) fn reach(
        &self,
        operation: &'static str,
        inputs: usize,
        taps: usize,
        rounds_up: bool,
    ) -> Result<Reach> {
        let span = self.span(operation, taps)?;
        let [before, after] = self.padding;
        let padded = before + inputs + after;
        let overhang = if rounds_up { self.stride - 1 } else { 0 };
        require!(
            span <= padded + overhang,
            operation,
            "the window covers {span} elements of an axis that has only {padded}, with its padding"
        );

        let mut outputs = (padded + overhang - span) / self.stride + 1;
        if rounds_up && outputs > 1 && (outputs - 1) * self.stride >= before + inputs {
            outputs -= 1;
        }
        Ok(Reach {
            inputs,
            outputs,
            taps,
            stride: self.stride,
            dilation: self.dilation,
            start: -(before as isize),
        })
    }
}
