//! Maps a file into memory. This is the crate's only `unsafe`.

#![expect(unsafe_code, reason = "no map of a file can be made in safe Rust")]

use std::fs::File;
use std::io;

use memmap2::Mmap;

/// The bytes of `file`, which the system reads as they are first used, and shares among processes.
pub(super) fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: The file must not change while it is mapped. No program can enforce that, so
    // `LanguageModel::open` states it as its condition. The harm of breaking it is kept small: the
    // map is read-only, the spellings are copied out of it, and a query checks each offset that it
    // reads against the map's fixed length. So new contents give wrong scores or an error. A file
    // that has been cut short raises `SIGBUS` at a read past its end.
    unsafe { Mmap::map(file) }
}
