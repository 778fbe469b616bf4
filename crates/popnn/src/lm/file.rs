//! Tells a file's form from its first bytes, and hands it to its reader.
//!
//! Nothing seeks, so a pipe serves as well as a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::contents::Contents;
use super::error::LanguageModelError;
use super::{arpa, kenlm, map};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// Enough of a stream to tell its form.
const START_BYTES: u64 = 64;

pub(super) fn is_gzip(start: &[u8]) -> bool {
    start.starts_with(GZIP_MAGIC)
}

pub(super) fn open(path: &Path) -> Result<Contents, LanguageModelError> {
    let cannot_open = |error| LanguageModelError::Open {
        path: path.into(),
        error,
    };
    let mut file = File::open(path).map_err(cannot_open)?;
    let start = read_start(&mut file).map_err(cannot_open)?;

    if is_gzip(&start) {
        read_gzip(start.chain(file))
    } else if kenlm::is_binary(&start) && file.metadata().map_err(cannot_open)?.is_file() {
        kenlm::read(Box::new(map::map(&file).map_err(cannot_open)?))
    } else {
        read_plain(start, &mut file)
    }
}

pub(super) fn read_gzip(packed: impl Read) -> Result<Contents, LanguageModelError> {
    let mut plain = MultiGzDecoder::new(packed);
    read_plain(read_start(&mut plain)?, &mut plain)
}

fn read_start(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    stream.take(START_BYTES).read_to_end(&mut start)?;
    Ok(start)
}

/// Reads the `rest` of a stream that cannot be mapped, after the `bytes` that it starts with.
fn read_plain(mut bytes: Vec<u8>, rest: &mut dyn Read) -> Result<Contents, LanguageModelError> {
    if kenlm::is_binary(&bytes) {
        rest.read_to_end(&mut bytes)?;
        kenlm::read(Box::new(bytes))
    } else {
        arpa::read(&mut bytes.chain(rest))
    }
}
