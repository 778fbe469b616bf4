//! NumPy's `.npy` files, as arrays of device types.
//!
//! The data is read once, straight into the memory that the engine will borrow. Only a foreign byte
//! order costs a second pass.

mod header;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::{Endianness, WriteOptions, WriterBuilder};
use poplar_sim::{DType, Kind};

use self::header::Header;
use crate::array::Array;

/// Reads a file or a pipe.
pub(crate) fn read(path: &Path) -> Result<Array> {
    let _span = tracing::info_span!("read", path = %path.display()).entered();
    let read = || {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        decode(&mut file, metadata.is_file().then_some(metadata.len()))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads the bytes of a file, such as one built into the program.
pub(crate) fn parse(mut bytes: &[u8]) -> Result<Array> {
    let size = bytes.len() as u64;
    decode(&mut bytes, Some(size))
}

/// Writes what `numpy.save` would.
pub(crate) fn write(array: &Array, out: &mut dyn Write) -> io::Result<()> {
    let kind = match array.dtype().kind() {
        Kind::Bool => 'b',
        Kind::Signed => 'i',
        Kind::Unsigned => 'u',
        Kind::Float => 'f',
    };
    let size = array.dtype().size();
    let endianness = if size == 1 {
        Endianness::Irrelevant
    } else {
        Endianness::of_machine()
    };
    let descr = format!("{endianness}{kind}{size}")
        .parse()
        .map_err(io::Error::other)?;
    let shape: Vec<u64> = array.shape().iter().map(|&length| length as u64).collect();
    let options = WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(descr))
        .shape(&shape);
    options
        .order(array.order())
        .writer(out)
        .write_header_only()?
        .write_all(array.bytes())
}

fn decode(reader: &mut dyn Read, file_size: Option<u64>) -> Result<Array> {
    let header = Header::read(reader)?;
    let expected = header.data_bytes();
    if let Some(size) = file_size {
        let found = size.saturating_sub(header.file_offset);
        let fault = if found < expected {
            "is truncated"
        } else {
            "holds more than one array's data"
        };
        let shape = &header.shape;
        ensure!(
            found == expected,
            "it {fault}: shape {shape:?} takes {expected} bytes, and it has {found}"
        );
    }
    let mut array = Array::zeros(header.dtype, &header.shape, header.order)?;
    let memory = array.bytes_mut();
    reader
        .read_exact(memory)
        .with_context(|| format!("its {expected} bytes of data end early"))?;
    if header.foreign_byte_order {
        memory
            .chunks_exact_mut(header.item_size)
            .for_each(<[u8]>::reverse);
    }
    if header.dtype == DType::Bool {
        for byte in memory.iter_mut() {
            *byte = u8::from(*byte != 0);
        }
    }
    Ok(array)
}
