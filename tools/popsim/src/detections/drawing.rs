//! One entry's kept boxes as an SVG, over a picture if there is one.
//!
//! A model's boxes are in the pixels of its input, into which the picture was fitted. The drawing
//! is in the picture's own, so the fit is undone:
//!
//! ```text
//!   ┌─────────┐ the model's input
//!   │┌───────┐│                        ┌──────────────┐
//!   ││  ▭    ││ the picture    ──▶     │    ▭▭        │
//!   │└───────┘│                        └──────────────┘
//!   └─────────┘
//! ```

use std::path::PathBuf;

use anyhow::{Result, ensure};
use maud::{Markup, html};
use popnn::nms::BoxFormat;

use super::picture::{Picture, Size};
use super::table::{Slots, cell, number_at};

/// Without a picture, the drawing's longer side, and the margin within that.
const PLAIN_SIDE: f64 = 1000.0;
const PLAIN_MARGIN: f64 = 30.0;

/// The longer side of the drawing is this many times a line's width, and a label's height.
const SIDE_PER_LINE: f64 = 400.0;
const SIDE_PER_LABEL: f64 = 45.0;

/// Past this many boxes, labels would hide them. Each box still shows its own under the pointer.
const MOST_LABELS: usize = 300;

/// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
const COLOURS: [&str; 7] = [
    "#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7",
];

type Point = [f64; 2];

/// What to draw, on what, and where to save it.
pub(super) struct Canvas {
    pub(super) path: PathBuf,
    pub(super) entry: usize,
    pub(super) picture: Option<Picture>,
    pub(super) input_size: Option<Size>,
    pub(super) is_stretched: bool,
}

/// The drawing's size, and the way from a box's coordinates into it.
struct Frame {
    size: Point,
    /// The point that comes to the top left corner.
    origin: Point,
    scale: Point,
}

impl Frame {
    fn of_picture(Size(size): Size, canvas: &Canvas) -> Self {
        let Size(input) = canvas.input_size.unwrap_or(Size(size));
        let mut scale = [0, 1].map(|axis| size[axis] / input[axis]);
        if !canvas.is_stretched {
            scale = [scale[0].max(scale[1]); 2];
        }
        Self {
            size,
            origin: [0, 1].map(|axis| (input[axis] - size[axis] / scale[axis]) / 2.0),
            scale,
        }
    }

    /// A frame that just holds some points.
    fn round(points: &[Point]) -> Self {
        let along = |axis: usize| points.iter().map(move |point| point[axis]);
        let low = [0, 1].map(|axis| along(axis).reduce(f64::min).unwrap_or(0.0));
        let high = [0, 1].map(|axis| along(axis).reduce(f64::max).unwrap_or(0.0));
        let longest = (high[0] - low[0]).max(high[1] - low[1]);

        let scale =
            (PLAIN_SIDE - 2.0 * PLAIN_MARGIN) / if longest.is_normal() { longest } else { 1.0 };
        let side = |axis: usize| ((high[axis] - low[axis]) * scale + 2.0 * PLAIN_MARGIN).round();
        Self {
            size: [0, 1].map(|axis| side(axis).min(PLAIN_SIDE)),
            origin: low.map(|low| low - PLAIN_MARGIN / scale),
            scale: [scale; 2],
        }
    }

    fn place(&self, point: Point) -> Point {
        [0, 1].map(|axis| (point[axis] - self.origin[axis]) * self.scale[axis])
    }

    fn longer_side(&self) -> f64 {
        self.size[0].max(self.size[1])
    }
}

/// The text of the file.
pub(super) fn svg(
    canvas: &Canvas,
    slots: &Slots<'_>,
    format: BoxFormat,
    names: &[String],
) -> Result<String> {
    ensure!(
        canvas.entry < slots.lengths.len(),
        "there is no --entry {} to draw in a batch of {}",
        canvas.entry,
        slots.lengths.len()
    );
    let used = slots.of_entry(canvas.entry);
    let outlines = Vec::from_iter(used.clone().map(|slot| outline(slots, slot, format)));
    let frame = match &canvas.picture {
        Some(picture) => Frame::of_picture(picture.size, canvas),
        None => Frame::round(outlines.as_flattened()),
    };

    let [width, height] = frame.size;
    let line = format!("{:.2}", frame.longer_side() / SIDE_PER_LINE);
    let font = format!("{:.2}", frame.longer_side() / SIDE_PER_LABEL);
    let has_labels = used.len() <= MOST_LABELS;
    let drawing = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
            viewBox={"0 0 " (width) " " (height)} font-family="sans-serif" font-size=(font)
            stroke-width=(line) stroke-linejoin="round" {
            @if let Some(picture) = &canvas.picture {
                image width=(width) height=(height) href=(picture.url) {}
            } @else {
                rect width=(width) height=(height) fill="white" {}
            }
            // The best is drawn last, and so lies on top.
            @for (slot, outline) in used.zip(outlines).rev() {
                "\n" (detection(&frame, outline, slots.class(slot), &label(slots, slot, names), has_labels))
            }
        }
    };
    Ok(drawing.into_string() + "\n")
}

/// A box's corners, in order round its edge.
fn outline(slots: &Slots<'_>, slot: usize, format: BoxFormat) -> [Point; 4] {
    let first = slots.numbers(slot).start;
    let numbers = [0, 1, 2, 3].map(|offset| number_at(slots.boxes, first + offset));
    let [x1, y1, x2, y2] = format.corners(numbers);
    let corners = [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
    if format != BoxFormat::Cxcywha {
        return corners;
    }

    let [cx, cy, ..] = numbers;
    let (sin, cos) = number_at(slots.boxes, first + 4).sin_cos();
    corners.map(|[x, y]| {
        [
            cx + (x - cx) * cos - (y - cy) * sin,
            cy + (x - cx) * sin + (y - cy) * cos,
        ]
    })
}

fn label(slots: &Slots<'_>, slot: usize, names: &[String]) -> String {
    let score = cell(slots.scores, slot, 2);
    let label = match (slots.class_name(slot, names), slots.class(slot)) {
        (Some(name), _) => format!("{name} {score}"),
        (None, Some(class)) => format!("{class}: {score}"),
        (None, None) => score,
    };
    // Besides the controls, which a name has escaped, XML forbids these two.
    label.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn detection(
    frame: &Frame,
    outline: [Point; 4],
    class: Option<i32>,
    label: &str,
    is_labelled: bool,
) -> Markup {
    let colour = COLOURS[class.unwrap_or(0).rem_euclid(COLOURS.len() as i32) as usize];
    let outline = outline.map(|corner| frame.place(corner));
    let points = outline.map(|[x, y]| format!("{x:.1},{y:.1}")).join(" ");

    // The label stands on the highest corner, but stays within the drawing.
    let is_higher = |a: &Point, b: &Point| a[1].total_cmp(&b[1]).then(a[0].total_cmp(&b[0]));
    let [x, y] = outline.into_iter().min_by(is_higher).unwrap_or_default();
    let font = frame.longer_side() / SIDE_PER_LABEL;
    html! {
        polygon points=(points) stroke=(colour) fill="none" pointer-events="all" { title { (label) } }
        @if is_labelled {
            text x=(format!("{:.1}", x.max(0.0))) y=(format!("{:.1}", (y - font / 4.0).max(font)))
                fill=(colour) stroke="black" paint-order="stroke" { (label) }
        }
    }
}
