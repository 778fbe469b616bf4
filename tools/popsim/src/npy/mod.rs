//! NumPy's `.npy` files and `.npz` archives. Every element keeps the type that it was stored in.
//!
//! The data is read once, straight into the memory that the engine will borrow. Only a foreign byte
//! order costs a second pass.

mod archive;
mod descr;
mod header;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::{WriteOptions, WriterBuilder};
use poplar_sim::DType;

use self::archive::Source;
use self::header::Header;
use crate::array::Array;
use crate::console::shown;

/// Reads `FILE.npy`, `FILE.npz` or `FILE.npz:NAME`. The file may be a pipe, and its first bytes
/// tell which kind it is.
pub(crate) fn read(argument: &Path) -> Result<Array> {
    let _span = tracing::info_span!("read", path = ?argument).entered();
    let source = Source::of(argument);
    read_source(&source).with_context(|| format!("cannot read {}", shown(source.file)))
}

/// The file that [`read`] opens.
pub(crate) fn file_of(argument: &Path) -> &Path {
    Source::of(argument).file
}

/// Reads the bytes of a `.npy` file, such as one built into the program.
pub(crate) fn parse(mut bytes: &[u8]) -> Result<Array> {
    let size = bytes.len() as u64;
    decode(&mut bytes, Some(size))
}

/// Writes what `numpy.save` would.
pub(crate) fn write(array: &Array, out: &mut dyn Write) -> io::Result<()> {
    let descr = descr::of(array.dtype()).parse().map_err(io::Error::other)?;
    let shape = Vec::from_iter(array.shape().iter().map(|&length| length as u64));
    WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(descr))
        .shape(&shape)
        .order(array.order())
        .writer(out)
        .write_header_only()?
        .write_all(array.bytes())
}

fn read_source(source: &Source<'_>) -> Result<Array> {
    let file = File::open(source.file)?;
    let metadata = file.metadata()?;
    let size = metadata.is_file().then_some(metadata.len());

    let mut reader = BufReader::new(file);
    if !reader.fill_buf()?.starts_with(archive::MAGIC) {
        ensure!(
            source.array.is_none(),
            "it is not a .npz archive, so it has no arrays by name"
        );
        return decode(&mut reader, size);
    }

    let decode_member = |member: &mut dyn Read, size| decode(member, Some(size));
    if size.is_some() {
        return archive::read_member(reader, source.array, decode_member);
    }
    // A zip file is read from its end, and a pipe cannot seek.
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    archive::read_member(Cursor::new(bytes), source.array, decode_member)
}

/// Reads one array. A size that is known lets a false header be refused before memory is taken.
fn decode(reader: &mut dyn Read, file_size: Option<u64>) -> Result<Array> {
    let header = Header::read(reader)?;
    let dtype = header.stored.dtype;
    let expected = header.data_bytes();
    if let Some(found) = file_size.map(|size| size.saturating_sub(header.size)) {
        ensure!(
            found >= expected,
            "it is truncated: shape {:?} takes {expected} bytes, and it has {found}",
            header.shape
        );
    }

    let mut array = Array::zeros(dtype, &header.shape, header.order)?;
    let bytes = array.bytes_mut();
    reader
        .read_exact(bytes)
        .with_context(|| format!("its {expected} bytes of data are damaged or end early"))?;
    check_the_end(reader)?;

    if header.stored.is_swapped {
        bytes
            .chunks_exact_mut(dtype.size())
            .for_each(<[u8]>::reverse);
    }
    if dtype == DType::Bool {
        bytes
            .iter_mut()
            .for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(array)
}

/// NumPy ignores whatever follows the data, and so does this, unless that would drop a whole array.
/// Reaching the end is also what makes an archive compare its member's checksum.
fn check_the_end(reader: &mut dyn Read) -> Result<()> {
    let mut rest = Vec::new();
    let mut start_of_rest = reader.take(header::MAGIC.len() as u64);
    start_of_rest.read_to_end(&mut rest)?;
    ensure!(
        rest != header::MAGIC,
        "it holds more than one array; save each in a file of its own, or all with `numpy.savez`"
    );
    Ok(())
}
