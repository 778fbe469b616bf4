//! Plans the resizing of one axis: where each new entry lies on the old axis, which old entries
//! around that place it is made from, and with what weights.
//!
//! ```text
//! old axis    0       1       2       3
//! a place                 ▲ 1.25            linear: entries 1 and 2, weighing 0.75 and 0.25
//! ```

use std::ops::Range;

use poplar_sim::Result;

use crate::error::ensure;
use crate::limits::MAX_RESIZE_TAPS;
use crate::node::Node;

/// The ways to find a new entry's place.
pub(super) const TRANSFORMATIONS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];

pub(super) struct AxisChange {
    /// It is not 0.
    pub old_len: usize,
    pub len: usize,
    /// It may differ from the ratio of the lengths, which are whole.
    pub scale: f64,
    /// The part of the old axis that a crop takes, as fractions.
    pub region: Range<f64>,
}

pub(super) struct Sampling {
    /// For each tap in turn, the old entry that each new one takes.
    pub sources: Vec<i64>,
    /// The weight of each of those. There are none if a new entry is a copy of one old one.
    pub weights: Vec<f64>,
    /// For each new entry, whether a crop places it off the old axis.
    pub is_outside: Vec<bool>,
}

impl Sampling {
    pub(super) fn new(node: &Node, change: &AxisChange) -> Result<Self> {
        let filter = Filter::of(node, change);
        let taps = filter.as_ref().map_or(1.0, Filter::taps);
        ensure!(
            change.len == 0 || taps * change.len as f64 <= MAX_RESIZE_TAPS as f64,
            "an axis of {} entries, each made from {taps}, is past the limit of {MAX_RESIZE_TAPS}",
            change.len
        );

        let transformation = node.text("coordinate_transformation_mode");
        let last = (change.old_len - 1) as f64;

        // Rounding decides which entry is nearest to a place that should be whole, or half way.
        // ONNX Runtime works in float32, so the same is done here to pick as it does.
        let round: fn(f64) -> f64 = match filter {
            Some(_) => |exact| exact,
            None => |exact| f64::from(exact as f32),
        };
        let places: Vec<_> = (0..change.len)
            .map(|entry| round(place(transformation, change, entry as f64, round)))
            .collect();
        let crops = transformation == Some("tf_crop_and_resize");
        let is_outside = places
            .iter()
            .map(|place| crops && !(0.0..=last).contains(place));

        let mut sampling = Self {
            sources: Vec::new(),
            weights: Vec::new(),
            is_outside: is_outside.collect(),
        };
        match filter {
            Some(filter) if change.len > 0 => sampling.interpolate(&filter, &places, last),
            _ => {
                let nearest =
                    |&place| nearest(node.text("nearest_mode"), place).clamp(0.0, last) as i64;
                sampling.sources = places.iter().map(nearest).collect();
            }
        }
        Ok(sampling)
    }

    fn interpolate(&mut self, filter: &Filter, places: &[f64], last: f64) {
        let taps = filter.taps() as usize;
        let len = places.len();
        self.sources = vec![0; taps * len];
        self.weights = vec![0.0; taps * len];

        for (entry, &place) in places.iter().enumerate() {
            let first = place.floor() + 1.0 - filter.taps() / 2.0;
            let source = |tap: usize| first + tap as f64;
            let weight = |tap: usize| {
                let is_dropped = filter.excludes_outside && !(0.0..=last).contains(&source(tap));
                if is_dropped {
                    0.0
                } else {
                    filter.weight(source(tap) - place)
                }
            };

            let total: f64 = (0..taps).map(weight).sum();
            for tap in 0..taps {
                self.sources[tap * len + entry] = source(tap).clamp(0.0, last) as i64;
                self.weights[tap * len + entry] = weight(tap) / total;
            }
        }
    }
}

/// Where a new entry lies on the old axis.
fn place(
    transformation: Option<&str>,
    change: &AxisChange,
    entry: f64,
    round: fn(f64) -> f64,
) -> f64 {
    let scale = round(change.scale);
    let old_len = change.old_len as f64;
    let len = change.len as f64;
    let half_pixel = round((entry + 0.5) / scale) - 0.5;
    let Range { start, end } = change.region;

    match transformation {
        Some("half_pixel_symmetric") => half_pixel + (old_len - len / scale) / 2.0,
        Some("pytorch_half_pixel" | "align_corners") if change.len == 1 => 0.0,
        Some("align_corners") => entry * (old_len - 1.0) / (len - 1.0),
        Some("asymmetric") => entry / scale,
        Some("tf_half_pixel_for_nn") => half_pixel + 0.5,
        Some("tf_crop_and_resize") if change.len == 1 => (start + end) / 2.0 * (old_len - 1.0),
        Some("tf_crop_and_resize") => {
            start * (old_len - 1.0) + entry * (end - start) * (old_len - 1.0) / (len - 1.0)
        }
        _ => half_pixel,
    }
}

fn nearest(mode: Option<&str>, place: f64) -> f64 {
    match mode {
        Some("floor") => place.floor(),
        Some("ceil") => place.ceil(),
        Some("round_prefer_ceil") => (place + 0.5).floor(),
        _ => (place - 0.5).ceil(),
    }
}

/// How much an old entry counts, by its distance from a new one's place.
struct Filter {
    /// The parameter of Keys' cubic. Without one, the filter is linear.
    cubic: Option<f64>,
    /// What distances are multiplied by. Below 1, it widens the filter against aliasing.
    shrink: f64,
    excludes_outside: bool,
}

impl Filter {
    fn of(node: &Node, change: &AxisChange) -> Option<Self> {
        let cubic = match node.text("mode")? {
            "linear" => None,
            "cubic" => Some(node.float("cubic_coeff_a", -0.75)),
            _ => return None,
        };
        let widens = node.flag("antialias", false);
        Some(Self {
            cubic,
            shrink: if widens { change.scale.min(1.0) } else { 1.0 },
            excludes_outside: node.flag("exclude_outside", false),
        })
    }

    /// How many old entries it can reach, on both sides together.
    fn taps(&self) -> f64 {
        let radius = if self.cubic.is_some() { 2.0 } else { 1.0 };
        2.0 * (radius / self.shrink).ceil()
    }

    fn weight(&self, distance: f64) -> f64 {
        let x = distance.abs() * self.shrink;
        match self.cubic {
            None => (1.0 - x).max(0.0),
            Some(a) if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            Some(a) if x < 2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * a,
            Some(_) => 0.0,
        }
    }
}
