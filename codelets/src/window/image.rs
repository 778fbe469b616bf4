//! Finds pixels in a list field.

use poplar_sim::codelet::Rows;

use super::Windows;

/// A place in one of several images.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pixel {
    pub image: usize,
    pub y: usize,
    pub x: usize,
}

/// The input of a window.
#[derive(Clone, Copy)]
pub(crate) struct Images<'a> {
    pub rows: Rows<'a, u8>,
    pub windows: &'a Windows,
    /// The bytes of an element.
    pub element_size: usize,
}

impl<'a> Images<'a> {
    /// The bytes from a pixel on, for as long as its row lies in one run of memory.
    #[inline(always)]
    pub(crate) fn from(&self, pixel: Pixel) -> &'a [u8] {
        let windows = self.windows;
        let row = pixel.image * windows.y.inputs + pixel.y;
        if windows.has_whole_rows {
            &self.rows.row(row)[pixel.x * windows.channels * self.element_size..]
        } else {
            self.rows.row(row * windows.x.inputs + pixel.x)
        }
    }
}
