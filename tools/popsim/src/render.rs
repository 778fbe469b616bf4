//! Arrays as text for people, and as JSON for programs. Both expect C order, as outputs have.

use std::fmt;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::array::{Array, Scalar};

/// An array larger than this shows only the ends of each axis.
const MAX_SHOWN_WHOLE: usize = 200;
const SHOWN_AT_EACH_END: usize = 3;
const LINE_WIDTH: usize = 100;

/// Writes an array's name, type and shape, and then its elements in aligned columns.
pub(crate) fn write_array(out: &mut dyn Write, name: &str, array: &Array) -> io::Result<()> {
    writeln!(out, "{name}: {} {:?}", array.dtype(), array.shape())?;
    if array.len() == 0 {
        return writeln!(out, "[]");
    }
    let whole = Block::whole(array);
    whole.write(out, whole.widest())?;
    writeln!(out)
}

/// The elements that share their first `depth` indices.
#[derive(Clone, Copy)]
struct Block<'a> {
    array: &'a Array,
    depth: usize,
    /// Which of the blocks at this depth it is.
    number: usize,
}

impl<'a> Block<'a> {
    fn whole(array: &'a Array) -> Self {
        Self {
            array,
            depth: 0,
            number: 0,
        }
    }

    fn shape(self) -> &'a [usize] {
        &self.array.shape()[self.depth..]
    }

    fn scalar(self) -> Option<Scalar> {
        self.shape()
            .is_empty()
            .then(|| self.array.scalar(self.number))
    }

    fn part(self, index: usize) -> Self {
        Self {
            depth: self.depth + 1,
            number: self.number * self.shape()[0] + index,
            ..self
        }
    }

    /// The parts that a person sees, with `None` where some are left out.
    fn shown(self) -> Vec<Option<Self>> {
        let length = self.shape()[0];
        let part = |index| Some(self.part(index));
        if self.array.len() <= MAX_SHOWN_WHOLE || length <= 2 * SHOWN_AT_EACH_END {
            return (0..length).map(part).collect();
        }
        let last = length - SHOWN_AT_EACH_END..length;
        (0..SHOWN_AT_EACH_END)
            .map(part)
            .chain([None])
            .chain(last.map(part))
            .collect()
    }

    fn widest(self) -> usize {
        match self.scalar() {
            Some(scalar) => scalar.to_string().len(),
            None => self
                .shown()
                .into_iter()
                .flatten()
                .map(Self::widest)
                .max()
                .unwrap_or(0),
        }
    }

    fn write(self, out: &mut dyn Write, width: usize) -> io::Result<()> {
        if let Some(scalar) = self.scalar() {
            return write!(out, "{:>width$}", scalar.to_string());
        }
        let per_line = if self.shape().len() == 1 {
            LINE_WIDTH / (width + 2)
        } else {
            1
        };
        for (position, part) in self.shown().into_iter().enumerate() {
            match position {
                0 => write!(out, "[")?,
                _ if position % per_line == 0 => write!(out, ",\n{}", " ".repeat(self.depth + 1))?,
                _ => write!(out, ", ")?,
            }
            match part {
                Some(part) => part.write(out, width)?,
                None => write!(out, "...")?,
            }
        }
        write!(out, "]")
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"), // switches to an exponent where that is shorter
        }
    }
}

/// Nested lists, as from NumPy's `tolist`.
impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Block::whole(self).serialize(serializer)
    }
}

impl Serialize for Block<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.scalar() {
            None => serializer.collect_seq((0..self.shape()[0]).map(|index| self.part(index))),
            Some(Scalar::Bool(value)) => serializer.serialize_bool(value),
            Some(Scalar::Integer(value)) => serializer.serialize_i128(value),
            Some(Scalar::Float(value)) if value.is_finite() => serializer.serialize_f32(value),
            // JSON has no such numbers. Python's `float` and JavaScript's `Number` both read these.
            Some(Scalar::Float(f32::INFINITY)) => serializer.serialize_str("Infinity"),
            Some(Scalar::Float(f32::NEG_INFINITY)) => serializer.serialize_str("-Infinity"),
            Some(Scalar::Float(_)) => serializer.serialize_str("NaN"),
        }
    }
}

#[cfg(test)]
mod tests {
    use poplar_sim::DType;

    use super::*;

    /// What follows the heading.
    fn text(array: &Array) -> String {
        let mut out = Vec::new();
        write_array(&mut out, "x", array).unwrap();
        String::from_utf8(out)
            .unwrap()
            .split_once('\n')
            .unwrap()
            .1
            .to_owned()
    }

    #[test]
    fn a_small_array_is_shown_whole() {
        assert_eq!(
            text(&Array::of(DType::F32, &[2, 2], &[1.5f32, -2.0, 1e30, 0.0])),
            "[[ 1.5, -2.0],\n [1e30,  0.0]]\n"
        );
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
    fn json_keeps_every_value() {
        let json = |array: Array| serde_json::to_string(&array).unwrap();
        let floats = [0.1, -0.0, f32::NAN, f32::NEG_INFINITY];
        assert_eq!(
            json(Array::of(DType::F32, &[2, 2], &floats)),
            r#"[[0.1,-0.0],["NaN","-Infinity"]]"#
        );
        assert_eq!(
            json(Array::of(DType::U64, &[], &[u64::MAX])),
            "18446744073709551615"
        );
        assert_eq!(json(Array::of::<i32>(DType::I32, &[2, 0], &[])), "[[],[]]");
    }
}
