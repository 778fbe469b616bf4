//! A picture to draw over. It is never decoded: an SVG holds its very bytes, and needs only its
//! size.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use imagesize::ImageType;

use crate::console::shown;

/// Several times a large camera's JPEG. Browsers are slow to open an SVG with more in it.
const MAX_BYTES: u64 = 64 << 20;

/// A width and a height.
#[derive(Clone, Copy)]
pub(super) struct Size(pub(super) [f64; 2]);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
        match [width, height].map(str::parse::<u32>) {
            [Ok(width @ 1..), Ok(height @ 1..)] => Ok(Self([width.into(), height.into()])),
            _ => Err("give one side or both in pixels, such as 640 or 640x384"),
        }
    }
}

pub(super) struct Picture {
    /// As a viewer shows it, which is after any turn that the camera has noted.
    pub(super) size: Size,
    /// A `data:` URL that holds the file.
    pub(super) url: String,
}

impl Picture {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(MAX_BYTES + 1)
                .read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MAX_BYTES,
                "it is past the limit of {} MiB",
                MAX_BYTES >> 20
            );
            Self::parse(&bytes)
        };
        read().with_context(|| format!("cannot read the picture {}", shown(path)))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let kind = match imagesize::image_type(bytes) {
            Ok(ImageType::Png) => "png",
            Ok(ImageType::Jpeg) => "jpeg",
            Ok(ImageType::Gif) => "gif",
            Ok(ImageType::Webp) => "webp",
            Ok(ImageType::Bmp) => "bmp",
            _ => bail!("it is not a PNG, JPEG, GIF, WebP or BMP file"),
        };
        let stored = imagesize::blob_size(bytes).context("its header is damaged")?;
        ensure!(stored.width > 0 && stored.height > 0, "it has no pixels");

        let mut sides = [stored.width as f64, stored.height as f64];
        if lies_on_its_side(bytes) {
            sides.reverse();
        }
        Ok(Self {
            size: Size(sides),
            url: format!("data:image/{kind};base64,{}", STANDARD.encode(bytes)),
        })
    }
}

/// Whether the Exif orientation is one of the four that swap rows and columns.
fn lies_on_its_side(bytes: &[u8]) -> bool {
    let Ok(exif) = exif::Reader::new().read_from_container(&mut Cursor::new(bytes)) else {
        return false;
    };
    let orientation = exif.get_field(exif::Tag::Orientation, exif::In::PRIMARY);
    matches!(
        orientation.and_then(|field| field.value.get_uint(0)),
        Some(5..=8)
    )
}
