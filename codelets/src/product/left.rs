//! Reads the rows of a product's left operand, which may be the patches of a convolution.
//!
//! Only a batch's stretch of each row is wanted. It is used where it lies if it is one run of wide
//! elements, and is otherwise put together in a buffer, with zeros for padding.

use std::ops::Range;

use bytemuck::cast_slice;
use poplar_sim::codelet::{Rows, RowsIter};

use super::BlockShape;
use crate::wide::Wide;
use crate::window::{Pixel, Windows};

/// The same stretch of each row of one group, in turn.
pub(super) struct LeftRows<'a> {
    source: Source<'a>,
    len: usize,
}

enum Source<'a> {
    Matrix {
        rows: RowsIter<'a, u8>,
        bytes: Range<usize>,
    },
    Patches {
        images: Images<'a>,
        next_output: Pixel,
        start: Term,
    },
}

/// The input of a convolution.
struct Images<'a> {
    rows: Rows<'a, u8>,
    windows: &'a Windows,
    element_size: usize,
}

/// A place in a patch.
#[derive(Clone, Copy)]
struct Term {
    tap_y: usize,
    tap_x: usize,
    channel: usize,
}

impl<'a> LeftRows<'a> {
    /// `terms` is not empty.
    pub(super) fn new(
        field: Rows<'a, u8>,
        shape: &'a BlockShape,
        group: usize,
        terms: Range<usize>,
    ) -> Self {
        let element_size = shape.dtype.size();
        let source = match &shape.patches {
            None => Source::Matrix {
                rows: field.range(group * shape.rows..(group + 1) * shape.rows),
                bytes: terms.start * element_size..terms.end * element_size,
            },
            Some(windows) => {
                let tap = terms.start / windows.channels;
                Source::Patches {
                    images: Images {
                        rows: field,
                        windows,
                        element_size,
                    },
                    next_output: Pixel {
                        image: group * windows.images,
                        ..Pixel::default()
                    },
                    start: Term {
                        tap_y: tap / windows.x.taps,
                        tap_x: tap % windows.x.taps,
                        channel: terms.start % windows.channels,
                    },
                }
            }
        };
        Self {
            source,
            len: terms.len(),
        }
    }

    /// The next row. The buffer may be empty if no row of the block needs one.
    #[inline(always)]
    pub(super) fn next<'b, T: Wide>(&mut self, buffer: &'b mut [T]) -> &'b [T]
    where
        'a: 'b,
    {
        match &mut self.source {
            Source::Matrix { rows, bytes } => {
                let stored = &rows.next().unwrap_or_default()[bytes.clone()];
                match buffer.get_mut(..self.len) {
                    Some(buffer) => T::read(stored, buffer),
                    None => cast_slice(stored),
                }
            }
            Source::Patches {
                images,
                next_output,
                start,
            } => {
                let output = *next_output;
                *next_output = images.windows.next_output(output);
                patch(images, output, *start, &mut buffer[..self.len])
            }
        }
    }
}

/// As much of an output's patch as the buffer holds, from `term` on.
#[inline(always)]
fn patch<'a, T: Wide>(
    images: &Images<'a>,
    output: Pixel,
    mut term: Term,
    buffer: &'a mut [T],
) -> &'a [T] {
    let windows = images.windows;
    let size = images.element_size;

    let mut done = 0;
    while done < buffer.len() {
        let (taps, pixels) = run_of_taps(images, output, term);
        let len = (taps * windows.channels - term.channel).min(buffer.len() - done);
        match pixels.map(|pixels| &pixels[term.channel * size..][..len * size]) {
            Some(stored) if len == buffer.len() => return T::read(stored, buffer),
            Some(stored) => T::widen(stored, &mut buffer[done..][..len]),
            None => buffer[done..][..len].fill(T::zero()),
        }

        done += len;
        term.channel = 0;
        term.tap_x += taps;
        if term.tap_x == windows.x.taps {
            term.tap_x = 0;
            term.tap_y += 1;
        }
    }
    buffer
}

/// How many taps from this one on lie side by side in memory, or on padding; and their bytes, unless
/// it is padding.
#[inline(always)]
fn run_of_taps<'a>(images: &Images<'a>, output: Pixel, term: Term) -> (usize, Option<&'a [u8]>) {
    let windows = images.windows;
    let rest_of_row = windows.x.taps - term.tap_x;
    let Some(row) = windows.input_row(output, term.tap_y) else {
        return (rest_of_row, None);
    };
    let Some(x) = windows.x.input(output.x, term.tap_x) else {
        return (1, None);
    };

    let taps = match windows.x.dilation {
        1 => rest_of_row.min(windows.x.inputs - x),
        _ => 1,
    };
    let start = x * windows.channels * images.element_size;
    (taps, Some(&images.rows.row(row)[start..]))
}
