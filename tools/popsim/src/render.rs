//! Arrays as text for people, and as JSON for programs.
//!
//! A float gets the fewest digits that tell it from every other value of its own type. So 0.1 is
//! `0.1` in all three widths, and reading the text back into that type gives the same bits.

use std::fmt;
use std::io::{self, Write};

use poplar_sim::{DType, Scalar, f16};
use serde::{Serialize, Serializer};

use crate::array::Array;

/// An array larger than this shows only the ends of its axes.
const MAX_SHOWN_WHOLE: usize = 200;
/// The most elements that are shown of any array, however many axes it has.
const MAX_SHOWN: usize = 500;
const LINE_WIDTH: usize = 100;
/// The significant digits that are enough for any `float16`.
const MAX_HALF_DIGITS: usize = 5;

/// Writes an array's name, type and shape, and then its elements in aligned columns.
pub(crate) fn write_array(out: &mut dyn Write, name: &str, array: &Array) -> io::Result<()> {
    let name = poplar_sim::profile::display::Name(name);
    writeln!(out, "{name}: {} {:?}", array.dtype(), array.shape())?;
    if array.shape().contains(&0) {
        return writeln!(out, "[]");
    }

    let ends = Ends::of_each_axis(array.shape());
    let whole = Subarray::whole(array);
    whole.write(out, &ends, whole.widest(&ends))?;
    writeln!(out)
}

/// An array that serialises as nested lists, like the result of NumPy's `tolist`.
pub(crate) fn nested_lists(array: &Array) -> impl Serialize {
    Subarray::whole(array)
}

/// An element that displays and serialises with the digits that its type deserves.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Bool(bool),
    Integer(i128),
    Single(f32),
    Double(f64),
}

impl Number {
    /// The element at a position in C order.
    pub(crate) fn at(array: &Array, position: usize) -> Self {
        match (array.scalar(position), array.dtype()) {
            (Scalar::Bool(value), _) => Self::Bool(value),
            (Scalar::Integer(value), _) => Self::Integer(value),
            (Scalar::Float(value), DType::F16) => Self::Double(shortest_half(value)),
            (Scalar::Float(value), DType::F32) => Self::Single(value as f32),
            (Scalar::Float(value), _) => Self::Double(value),
        }
    }
}

/// The shortest decimal that rounds to the same `float16`. Rust finds it only for wider floats.
fn shortest_half(value: f64) -> f64 {
    (0..MAX_HALF_DIGITS)
        .filter_map(|decimals| format!("{value:.decimals$e}").parse().ok())
        .find(|&short| f16::from_f64(short).to_f64() == value)
        .unwrap_or(value)
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Debug` keeps the `.0` of a whole float, and gives a huge or tiny one an exponent.
        match self {
            Self::Bool(value) => fmt::Display::fmt(value, f),
            Self::Integer(value) => fmt::Display::fmt(value, f),
            Self::Single(value) => fmt::Debug::fmt(value, f),
            Self::Double(value) => fmt::Debug::fmt(value, f),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Integer(value) => serializer.serialize_i128(value),
            Self::Single(value) if value.is_finite() => serializer.serialize_f32(value),
            Self::Double(value) if value.is_finite() => serializer.serialize_f64(value),
            Self::Single(value) => serializer.serialize_str(name_of_non_finite(value.into())),
            Self::Double(value) => serializer.serialize_str(name_of_non_finite(value)),
        }
    }
}

/// JSON has no such numbers. Python's `float` and JavaScript's `Number` both read these strings.
fn name_of_non_finite(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}

/// How many indices a person sees at each end of one axis.
#[derive(Clone, Copy)]
struct Ends {
    first: usize,
    last: usize,
}

impl Ends {
    const THREE: Self = Self { first: 3, last: 3 };
    const ONE: Self = Self { first: 1, last: 1 };
    const FIRST_ONLY: Self = Self { first: 1, last: 0 };

    /// Shares [`MAX_SHOWN`] among the axes. The inner ones choose first, so rows stay readable.
    fn of_each_axis(shape: &[usize]) -> Vec<Self> {
        if shape.iter().product::<usize>() <= MAX_SHOWN_WHOLE {
            return shape.iter().map(|&first| Self { first, last: 0 }).collect();
        }

        let mut chosen = vec![Self::FIRST_ONLY; shape.len()];
        let mut shown = 1;
        for (ends, &length) in chosen.iter_mut().zip(shape).rev() {
            *ends = [Self::THREE, Self::ONE]
                .into_iter()
                .find(|ends| shown * ends.count(length) <= MAX_SHOWN)
                .unwrap_or(Self::FIRST_ONLY);
            shown *= ends.count(length);
        }
        chosen
    }

    fn count(self, length: usize) -> usize {
        length.min(self.first + self.last)
    }

    /// The indices that are shown, with `None` where some are left out.
    fn indices(self, length: usize) -> Vec<Option<usize>> {
        if self.count(length) == length {
            return (0..length).map(Some).collect();
        }

        let first = (0..self.first).map(Some);
        let last = (length - self.last..length).map(Some);
        first.chain([None]).chain(last).collect()
    }
}

/// The elements that share their first `depth` indices.
#[derive(Clone, Copy)]
struct Subarray<'a> {
    array: &'a Array,
    depth: usize,
    /// Which of the subarrays at this depth it is.
    position: usize,
}

impl<'a> Subarray<'a> {
    fn whole(array: &'a Array) -> Self {
        Self {
            array,
            depth: 0,
            position: 0,
        }
    }

    fn shape(self) -> &'a [usize] {
        &self.array.shape()[self.depth..]
    }

    /// Its one element, if it has no axes left.
    fn number(self) -> Option<Number> {
        let is_element = self.shape().is_empty();
        is_element.then(|| Number::at(self.array, self.position))
    }

    fn part(self, index: usize) -> Self {
        Self {
            depth: self.depth + 1,
            position: self.position * self.shape()[0] + index,
            ..self
        }
    }

    /// The parts that a person sees, with `None` where some are left out.
    fn shown(self, ends: &[Ends]) -> impl Iterator<Item = Option<Self>> {
        let indices = ends[self.depth].indices(self.shape()[0]).into_iter();
        indices.map(move |index| Some(self.part(index?)))
    }

    /// The characters of the longest element that is shown.
    fn widest(self, ends: &[Ends]) -> usize {
        if let Some(number) = self.number() {
            return number.to_string().len();
        }

        let parts = self.shown(ends).flatten();
        parts.map(|part| part.widest(ends)).max().unwrap_or(0)
    }

    fn write(self, out: &mut dyn Write, ends: &[Ends], width: usize) -> io::Result<()> {
        if let Some(number) = self.number() {
            return write!(out, "{number:>width$}");
        }

        let is_row = self.shape().len() == 1;
        let per_line = if is_row { LINE_WIDTH / (width + 2) } else { 1 };
        let indent = self.depth + 1;
        for (count, part) in self.shown(ends).enumerate() {
            match count {
                0 => write!(out, "[")?,
                _ if count % per_line == 0 => write!(out, ",\n{:indent$}", "")?,
                _ => write!(out, ", ")?,
            }
            match part {
                Some(part) => part.write(out, ends, width)?,
                None => write!(out, "...")?,
            }
        }
        write!(out, "]")
    }
}

impl Serialize for Subarray<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.number() {
            Some(number) => number.serialize(serializer),
            None => serializer.collect_seq((0..self.shape()[0]).map(|index| self.part(index))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What follows the heading.
    fn text(array: &Array) -> String {
        let mut out = Vec::new();
        write_array(&mut out, "x", array).unwrap();
        let text = String::from_utf8(out).unwrap();
        text.split_once('\n').unwrap().1.to_owned()
    }

    fn json(array: &Array) -> String {
        serde_json::to_string(&nested_lists(array)).unwrap()
    }

    #[test]
    fn a_small_array_is_shown_whole() {
        let matrix = Array::of(DType::F32, &[2, 2], &[1.5f32, -2.0, 1e30, 0.0]);
        assert_eq!(text(&matrix), "[[ 1.5, -2.0],\n [1e30,  0.0]]\n");
        assert_eq!(text(&Array::of(DType::Bool, &[], &[1u8])), "true\n");
        assert_eq!(text(&Array::of::<u32>(DType::U32, &[1000, 0], &[])), "[]\n");
    }

    #[test]
    fn a_large_array_shows_its_ends() {
        let array = Array::of(DType::I32, &[2, 500], &Vec::from_iter(0..1000i32));
        assert_eq!(
            text(&array),
            "[[  0,   1,   2, ..., 497, 498, 499],\n [500, 501, 502, ..., 997, 998, 999]]\n"
        );
    }

    #[test]
    fn many_short_axes_are_cut_too() {
        for shape in [&[6; 8][..], &[2; 20], &[7, 1, 7, 1, 7, 7, 7]] {
            let zeros = vec![0u8; shape.iter().product()];
            let text = text(&Array::of(DType::U8, shape, &zeros));
            let shown = text.matches('0').count();
            assert!((200..=MAX_SHOWN).contains(&shown), "{shape:?}: {shown}");
            assert!(text.contains("..."));
        }
    }

    #[test]
    fn a_float_has_the_digits_of_its_type() {
        let halves = [0.1, 1.001, 6e-8].map(f16::from_f32);
        let singles = [0.1, 16_777_216.0, 1e-45f32];
        let doubles = [0.1, 1_700_000_000.000_001, 1e300f64];
        for (array, digits) in [
            (Array::of(DType::F16, &[3], &halves), [0.1, 1.001, 6e-8]),
            (
                Array::of(DType::F32, &[3], &singles),
                [0.1, 16_777_216.0, 1e-45],
            ),
            (Array::of(DType::F64, &[3], &doubles), doubles),
        ] {
            for printed in [text(&array), json(&array)] {
                let numbers = printed.trim_matches(['[', ']', '\n']).split(',');
                let read = numbers.map(|number| number.trim().parse::<f64>().unwrap());
                assert!(read.eq(digits), "{printed}");
            }
        }
    }

    #[test]
    fn every_half_survives_printing() {
        for half in (0..=u16::MAX).map(f16::from_bits).filter(|x| !x.is_nan()) {
            let short = shortest_half(half.to_f64());
            assert_eq!(f16::from_f64(short).to_bits(), half.to_bits());
        }
    }

    #[test]
    fn json_keeps_every_value() {
        let floats = [0.1, -0.0, f32::NAN, f32::NEG_INFINITY];
        assert_eq!(
            json(&Array::of(DType::F32, &[2, 2], &floats)),
            r#"[[0.1,-0.0],["NaN","-Infinity"]]"#
        );
        assert_eq!(
            json(&Array::of(DType::U64, &[], &[u64::MAX])),
            "18446744073709551615"
        );
        assert_eq!(json(&Array::of::<i32>(DType::I32, &[2, 0], &[])), "[[],[]]");
    }
}
