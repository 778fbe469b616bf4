//! The lines of an ARPA file, one at a time.
//!
//! A model can be larger than memory as text, and its words need not be UTF-8. So it is read as a
//! stream of bytes, and not whole as other text files are.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::lm::error::LanguageModelError;

/// Far more than any n-gram takes. It keeps a file with no line ends from filling memory.
const MAX_LINE_BYTES: usize = 1 << 20;
/// Large enough to hide the cost of a read, and small enough to stay in cache.
const BUFFER_BYTES: usize = 64 << 10;

/// A cursor over the lines that are not blank.
pub(super) struct Lines<'a> {
    reader: BufReader<DecodeReaderBytes<&'a mut dyn Read, Vec<u8>>>,
    line: Vec<u8>,
    number: usize,
    bytes_read: usize,
    /// The complaint of a gzip stream that was cut. It is held back, and the lines just end,
    /// because the reader can then say in which section.
    cut: Option<io::Error>,
}

impl<'a> Lines<'a> {
    /// Stands before the first line. A byte-order mark is dropped, and UTF-16 becomes UTF-8.
    pub(super) fn new(stream: &'a mut dyn Read) -> Self {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.utf8_passthru(true).strip_bom(true);
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, decoder.build(stream)),
            line: Vec::new(),
            number: 0,
            bytes_read: 0,
            cut: None,
        }
    }

    /// Moves to the next line, and says whether there is one.
    pub(super) fn advance(&mut self) -> Result<bool, LanguageModelError> {
        loop {
            self.line.clear();
            if self.cut.is_some() {
                return Ok(false);
            }

            let mut limited = (&mut self.reader).take(MAX_LINE_BYTES as u64);
            match limited.read_until(b'\n', &mut self.line) {
                Ok(0) => return Ok(false),
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.cut = Some(error),
                Err(error) => return Err(error.into()),
            }
            self.number += 1;
            self.bytes_read = self.bytes_read.saturating_add(self.line.len());

            if self.line.len() == MAX_LINE_BYTES || !self.text().is_empty() {
                return Ok(true);
            }
        }
    }

    /// The line, without the white space at its ends. It is empty past the last.
    pub(super) fn text(&self) -> &[u8] {
        self.line.trim_ascii()
    }

    /// The line's fields. Only ASCII parts them, so a no-break space can be a word.
    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        // The first comparison settles nearly every byte.
        let is_space = |&byte: &u8| byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\r' | b'\n');
        let mut rest = &self.line[..];
        std::iter::from_fn(move || {
            rest = &rest[rest.iter().position(|byte| !is_space(byte))?..];
            let len = rest.iter().position(is_space).unwrap_or(rest.len());
            rest.split_off(..len)
        })
    }

    /// Whether there is a line and it has its line end, so that none of it can be missing.
    pub(super) fn is_whole(&self) -> Result<bool, LanguageModelError> {
        let is_whole = self.line.ends_with(b"\n");
        if !is_whole && self.line.len() == MAX_LINE_BYTES {
            let limit = MAX_LINE_BYTES >> 20;
            return Err(self.error(format!("is longer than the limit of {limit} MiB")));
        }
        Ok(is_whole)
    }

    pub(super) fn number(&self) -> usize {
        self.number
    }

    pub(super) fn bytes_read(&self) -> usize {
        self.bytes_read
    }

    /// An error in this line.
    pub(super) fn error(&self, reason: impl Into<String>) -> LanguageModelError {
        LanguageModelError::Line {
            line: self.number,
            reason: reason.into(),
        }
    }

    /// Fails if the lines ended because a gzip stream was cut.
    pub(super) fn check_not_cut(&mut self) -> Result<(), LanguageModelError> {
        self.cut.take().map_or(Ok(()), |error| Err(error.into()))
    }
}
