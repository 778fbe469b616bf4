//! The element type of a `.npy` file, which its header calls `descr`.
//!
//! NumPy writes a byte order, a kind and a size, as in `<f4`. Other programs write whatever
//! `numpy.dtype` accepts: no byte order, a letter from C such as `d`, or a name such as `float32`.

use std::ffi::c_long;

use anyhow::{Result, bail};
use poplar_sim::profile::display::Name;
use poplar_sim::{DType, Kind};

/// The letter with which NumPy writes each kind.
const KINDS: [(char, Kind); 4] = [
    ('b', Kind::Bool),
    ('i', Kind::Signed),
    ('u', Kind::Unsigned),
    ('f', Kind::Float),
];
const NATIVE_ORDER: char = if cfg!(target_endian = "big") {
    '>'
} else {
    '<'
};

pub(super) struct StoredType {
    pub dtype: DType,
    /// Whether the bytes of each element are in the opposite order to this computer's.
    pub is_swapped: bool,
}

impl StoredType {
    pub(super) fn parse(descr: &str) -> Result<Self> {
        let name = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr);
        let Some(dtype) = by_kind_and_size(name).or_else(|| by_name(name)) else {
            let (holds, remedy) = describe_other(name);
            bail!(
                "it holds {holds} (`{}`); save `{remedy}` instead",
                Name(descr)
            );
        };

        Ok(Self {
            dtype,
            is_swapped: descr.starts_with(['<', '>']) && !descr.starts_with(NATIVE_ORDER),
        })
    }
}

/// What NumPy writes for a type on this computer.
pub(super) fn of(dtype: DType) -> String {
    let order = if dtype.size() == 1 { '|' } else { NATIVE_ORDER };
    let letters = KINDS.iter().filter(|(_, kind)| *kind == dtype.kind());
    let letter = String::from_iter(letters.map(|(letter, _)| letter));
    format!("{order}{letter}{}", dtype.size())
}

fn by_kind_and_size(name: &str) -> Option<DType> {
    KINDS.iter().find_map(|&(letter, kind)| {
        let size = name.strip_prefix(letter)?.parse().ok()?;
        DType::of(kind, size)
    })
}

fn by_name(name: &str) -> Option<DType> {
    let (kind, size) = match name {
        "?" | "bool_" => (Kind::Bool, 1),
        "b" | "byte" => (Kind::Signed, 1),
        "h" | "short" => (Kind::Signed, 2),
        "i" | "intc" => (Kind::Signed, 4),
        "l" | "long" => (Kind::Signed, size_of::<c_long>()),
        "q" | "longlong" => (Kind::Signed, 8),
        "n" | "p" | "int" | "int_" | "intp" => (Kind::Signed, size_of::<usize>()),
        "B" | "ubyte" => (Kind::Unsigned, 1),
        "H" | "ushort" => (Kind::Unsigned, 2),
        "I" | "uintc" => (Kind::Unsigned, 4),
        "L" | "ulong" => (Kind::Unsigned, size_of::<c_long>()),
        "Q" | "ulonglong" => (Kind::Unsigned, 8),
        "N" | "P" | "uint" | "uintp" => (Kind::Unsigned, size_of::<usize>()),
        "e" | "half" => (Kind::Float, 2),
        "f" | "single" => (Kind::Float, 4),
        "d" | "double" | "float" => (Kind::Float, 8),
        _ => return DType::ALL.into_iter().find(|dtype| dtype.name() == name),
    };
    DType::of(kind, size)
}

/// What an array of any other type holds, and the Python that converts it.
fn describe_other(name: &str) -> (&'static str, &'static str) {
    const TO_FLOAT32: &str = "array.astype('float32')";
    match name {
        "V2" | "bfloat16" => (
            "two untyped bytes an element, as NumPy saves bfloat16",
            TO_FLOAT32,
        ),
        "V1" | "f1" => (
            "one untyped byte an element, as NumPy saves float8",
            TO_FLOAT32,
        ),
        "f12" | "f16" | "g" => (
            "long doubles, whose format varies by machine",
            "array.astype('float64')",
        ),
        _ if name.starts_with(['c', 'F', 'D']) => (
            "complex numbers, not real ones",
            "array.real` or `abs(array)",
        ),
        _ if name.starts_with('O') => ("pickled Python objects, not numbers", TO_FLOAT32),
        _ if name.starts_with(['M', 'm']) => ("times, not numbers", "array.astype('int64')"),
        _ => ("strings or raw bytes, not numbers", TO_FLOAT32),
    }
}
