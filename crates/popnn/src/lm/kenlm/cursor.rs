//! Steps through a binary's sections, and checks that each is within the file.

use bytemuck::Pod;

use crate::lm::error::LanguageModelError;

/// The cure for most faults of a binary.
pub(super) const REBUILD: &str = "make it again with build_binary, or use its ARPA file";

/// An error that completes "a KenLM binary that …".
pub(super) fn refusal(reason: String) -> LanguageModelError {
    LanguageModelError::Binary { reason }
}

pub(super) fn damaged(fault: &str) -> LanguageModelError {
    refusal(format!("is damaged: {fault}; copy or build it again"))
}

/// Checks the version of the file's format, or that of one of its parts.
pub(super) fn check_version(part: &str, found: u32, known: u32) -> Result<(), LanguageModelError> {
    if found == known {
        return Ok(());
    }
    Err(refusal(format!(
        "has version {found} of its {part}, and only version {known} can be read; {REBUILD}"
    )))
}

pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    offset: usize,
    /// What is being read, for the message if the file ends there.
    section: String,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            offset: 0,
            section: "header".into(),
        }
    }

    pub(super) fn enter(&mut self, section: impl Into<String>) {
        self.section = section.into();
    }

    pub(super) fn offset(&self) -> usize {
        self.offset
    }

    /// The bytes from here to the end.
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.offset..]
    }

    /// Passes over `count` items of `item_bytes` each, and gives the offset of the first.
    pub(super) fn skip(
        &mut self,
        count: u64,
        item_bytes: usize,
    ) -> Result<usize, LanguageModelError> {
        let len = count.saturating_mul(item_bytes as u64);
        if len > self.rest().len() as u64 {
            return Err(self.cut_short());
        }

        let start = self.offset;
        self.offset += len as usize;
        Ok(start)
    }

    pub(super) fn take_bytes(&mut self, len: usize) -> Result<&'a [u8], LanguageModelError> {
        let start = self.skip(1, len)?;
        Ok(&self.bytes[start..self.offset])
    }

    pub(super) fn take<T: Pod>(&mut self) -> Result<T, LanguageModelError> {
        self.take_bytes(size_of::<T>())
            .map(bytemuck::pod_read_unaligned)
    }

    pub(super) fn cut_short(&self) -> LanguageModelError {
        let len = self.bytes.len();
        let section = &self.section;
        refusal(format!(
            "is cut short: it ends in its {section}, after {len} bytes; copy or build it again"
        ))
    }
}
