//! NumPy's `.npy` files, as arrays of device types.
//!
//! The data is read once, straight into the memory that the engine will borrow. Only a foreign byte
//! order or a type that the device lacks costs a second pass.

mod header;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use memmap2::MmapMut;
use npyz::{Endianness, TypeChar, WriteOptions, WriterBuilder};
use poplar_sim::DType;

use self::header::Header;
use crate::array::{Array, allocate};
use crate::console;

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
    let kind = match array.dtype() {
        DType::Bool => 'b',
        DType::F16 | DType::F32 => 'f',
        DType::I32 | DType::I64 => 'i',
        DType::U32 | DType::U64 => 'u',
        other => unimplemented!("no kernel takes {other} yet"),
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
    let mut memory = allocate(usize::try_from(expected)?)?;
    reader
        .read_exact(&mut memory)
        .with_context(|| format!("its {expected} bytes of data end early"))?;
    if header.foreign_byte_order {
        memory
            .chunks_exact_mut(header.item_size)
            .for_each(<[u8]>::reverse);
    }
    Ok(Array::new(
        header.dtype,
        header.shape.clone(),
        header.order,
        to_device_type(memory, &header)?,
    ))
}

fn to_device_type(mut memory: MmapMut, header: &Header) -> Result<MmapMut> {
    match (header.kind, header.item_size) {
        (TypeChar::Int, 1) => convert::<i8, i32>(&memory, From::from),
        (TypeChar::Int, 2) => convert::<i16, i32>(&memory, From::from),
        (TypeChar::Uint, 1) => convert::<u8, u32>(&memory, From::from),
        (TypeChar::Uint, 2) => convert::<u16, u32>(&memory, From::from),
        (TypeChar::Float, 8) => {
            static NOTE: Once = Once::new();
            NOTE.call_once(|| console::say("note: float64 input is rounded to float32"));
            convert(&memory, |x: f64| x as f32)
        }
        (TypeChar::Bool, _) => {
            memory
                .iter_mut()
                .for_each(|byte| *byte = u8::from(*byte != 0));
            Ok(memory)
        }
        _ => Ok(memory),
    }
}

fn convert<A: Pod, B: Pod>(bytes: &[u8], each: impl Fn(A) -> B) -> Result<MmapMut> {
    let from: &[A] = bytemuck::cast_slice(bytes);
    let mut memory = allocate(from.len() * size_of::<B>())?;
    for (to, &from) in bytemuck::cast_slice_mut(&mut memory).iter_mut().zip(from) {
        *to = each(from);
    }
    Ok(memory)
}
