//! The guard in front of `npyz`, which trusts a header: it allocates whatever length is claimed,
//! multiplies a shape unchecked, and takes exponential time over nested brackets.
//!
//! Invariant: a [`Header`] is within the limits, and its type has a device type.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, NpyHeader, Order, TypeChar, TypeStr};
use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::{DType, Kind};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit. It writes about 128 bytes.
const MAX_HEADER_BYTES: u32 = 10_000;
/// NumPy's own limit, which leaves operations room to add axes.
const MAX_RANK: usize = 64;

pub(super) struct Header {
    pub item_size: usize,
    pub foreign_byte_order: bool,
    /// The type that the elements will have on the device.
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub order: Order,
    /// Where the data starts.
    pub file_offset: u64,
}

impl Header {
    /// Leaves `reader` at the start of the data.
    pub(super) fn read(reader: &mut dyn Read) -> Result<Self> {
        let (bytes, text_start) = read_bytes(reader)?;
        let shape = checked_shape(&String::from_utf8_lossy(&bytes[text_start..]))?;
        let header = NpyHeader::from_reader(bytes.as_slice()).context(DAMAGED)?;
        let npyz::DType::Plain(stored) = header.dtype() else {
            bail!(DAMAGED)
        };
        Ok(Self {
            dtype: device_type(&stored)?,
            item_size: stored.size_field() as usize,
            foreign_byte_order: ![Endianness::of_machine(), Endianness::Irrelevant]
                .contains(&stored.endianness()),
            shape,
            order: header.order(),
            file_offset: bytes.len() as u64,
        })
    }

    pub(super) fn data_bytes(&self) -> u64 {
        self.shape.iter().product::<usize>() as u64 * self.item_size as u64
    }
}

const DAMAGED: &str = "its .npy header is damaged";

/// Everything before the data, and where the text starts within it.
fn read_bytes(reader: &mut dyn Read) -> Result<(Vec<u8>, usize)> {
    let mut bytes = Vec::new();
    reader.take(8).read_to_end(&mut bytes)?;
    ensure!(bytes.starts_with(MAGIC), "{}", what_it_is_instead(&bytes));
    let mut extend = |bytes: &mut Vec<u8>, end: usize| {
        reader.take((end - bytes.len()) as u64).read_to_end(bytes)?;
        ensure!(bytes.len() == end, "it is truncated within its .npy header");
        Ok(())
    };
    let text_start = if bytes.get(MAGIC.len()) == Some(&1) {
        10
    } else {
        12
    };
    extend(&mut bytes, text_start)?;
    let length = bytes[8..]
        .iter()
        .rev()
        .fold(0, |length, &byte| length << 8 | u32::from(byte));
    ensure!(
        length <= MAX_HEADER_BYTES,
        "its header claims {length} bytes; the limit is {MAX_HEADER_BYTES}"
    );
    extend(&mut bytes, text_start + length as usize)?;
    Ok((bytes, text_start))
}

fn what_it_is_instead(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty, not a NumPy .npy file",
        [b'P', b'K', 3 | 5, ..] => {
            "it is a zip archive, such as a .npz or a PyTorch file, not a .npy file; \
             convert one array with `numpy.save('x.npy', numpy.load(FILE)['NAME'])`"
        }
        [0x80, 2..=5, ..] => {
            "it is a pickle, not a .npy file; if you trust it, \
             convert it with `numpy.save('x.npy', numpy.load(FILE, allow_pickle=True))`"
        }
        _ => {
            "it is not a NumPy .npy file; if it is CSV or other text, \
             convert it with `numpy.save('x.npy', numpy.loadtxt(FILE, delimiter=','))`"
        }
    }
}

/// The header's one tuple, which is its shape, once it is known to be within the limits.
fn checked_shape(text: &str) -> Result<Vec<usize>> {
    ensure!(
        !text.contains("[("),
        "it is a structured array, not a plain one; save one field with `numpy.save('x.npy', array['NAME'])`"
    );
    // The one square bracket of a plain array is that of a time unit, as in `<M8[ns]`.
    ensure!(
        text.replacen("8[", "", 1)
            .matches(['{', '(', '['])
            .eq(["{", "("]),
        DAMAGED
    );
    let (_, rest) = text.split_once("shape").context(DAMAGED)?;
    let (tuple, _) = rest
        .split_once('(')
        .and_then(|(_, rest)| rest.split_once(')'))
        .context(DAMAGED)?;
    let lengths = tuple
        .trim()
        .split_terminator(',')
        .map(|length| length.trim().parse::<usize>());
    let shape: Vec<_> = lengths
        .collect::<Result<_, _>>()
        .context("its .npy header has a bad shape")?;
    ensure!(
        shape.len() <= MAX_RANK,
        "it has {} axes; the limit is {MAX_RANK}",
        shape.len()
    );
    // An empty axis counts as 1, since a reduction over it has the size of the others.
    let elements = shape.iter().try_fold(1usize, |product, &length| {
        product.checked_mul(length.max(1))
    });
    ensure!(
        elements.is_some_and(|elements| elements <= MAX_ELEMENTS),
        "its shape {shape:?} is over the limit of {MAX_ELEMENTS} elements"
    );
    Ok(shape)
}

fn device_type(stored: &TypeStr) -> Result<DType> {
    let kind = match stored.type_char() {
        TypeChar::Bool => Some(Kind::Bool),
        TypeChar::Int => Some(Kind::Signed),
        TypeChar::Uint => Some(Kind::Unsigned),
        TypeChar::Float => Some(Kind::Float),
        _ => None,
    };
    if let Some(dtype) = kind.and_then(|kind| DType::of(kind, stored.size_field() as usize)) {
        return Ok(dtype);
    }

    let (holds, remedy) = match (stored.type_char(), stored.size_field()) {
        (TypeChar::Float, _) => (
            "long doubles, whose format varies by machine",
            "array.astype('float32')",
        ),
        (TypeChar::Complex, _) => (
            "complex numbers, not real ones",
            "array.real` or `abs(array)",
        ),
        (TypeChar::Object, _) => (
            "pickled Python objects, not numbers",
            "array.astype('float32')",
        ),
        (TypeChar::DateTime | TypeChar::TimeDelta, _) => {
            ("times, not numbers", "array.astype('int64')")
        }
        _ => (
            "strings or raw bytes, not numbers",
            "array.astype('float32')",
        ),
    };
    bail!("it holds {holds} (`{stored}`); save `{remedy}` instead")
}
