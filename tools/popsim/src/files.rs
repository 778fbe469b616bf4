//! Reads text files, and writes any files all or nothing.
//!
//! Invariant: a file under its final name is either the earlier one or the whole new one. After a
//! failure or an interrupt, no temporary file remains.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

use crate::interrupt::DeferredInterrupt;

/// Reads a UTF-8 file of at most `max_mib` MiB, without its byte-order mark.
pub(crate) fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?
            .take((max_mib << 20) + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= max_mib << 20,
            "it is larger than the limit of {max_mib} MiB"
        );
        let text = str::from_utf8(&bytes).context("it is not UTF-8 text")?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Whether writing `output` would replace `input`, by whatever path or symbolic link.
pub(crate) fn would_replace(output: &Path, input: &Path) -> bool {
    output.is_file() && output.canonicalize().ok() == input.canonicalize().ok()
}

/// Writes one file, all or nothing.
pub(crate) fn write(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut files = Transaction::begin()?;
    files.add(path, contents)?;
    files.commit()
}

/// Files that appear together on [`commit`](Self::commit), or not at all.
pub(crate) struct Transaction {
    staged: Vec<(TempPath, PathBuf)>,
    // Last, so that the temporary files are gone before an interrupt ends the process.
    interrupt: DeferredInterrupt,
}

impl Transaction {
    pub(crate) fn begin() -> Result<Self> {
        Ok(Self {
            staged: Vec::new(),
            interrupt: DeferredInterrupt::new()?,
        })
    }

    /// Writes a file under a temporary name beside `path`, making its folder if need be.
    pub(crate) fn add(
        &mut self,
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.stage(path, contents)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Gives every file its final name.
    pub(crate) fn commit(mut self) -> Result<()> {
        ensure!(!self.interrupt.is_pending(), "interrupted");
        for (temporary, path) in self.staged.drain(..) {
            let renamed = temporary.persist(&path).map_err(|failure| failure.error);
            renamed.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    fn stage(
        &mut self,
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let earlier = fs::metadata(path).ok();
        let path = match &earlier {
            // A device or a pipe is written to, never replaced. A folder fails to open.
            Some(earlier) if !earlier.is_file() => {
                return match self
                    .interrupt
                    .allowed(|| fill(&File::create(path)?, contents))
                {
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
                    result => Ok(result?),
                };
            }
            Some(_) => path.canonicalize()?, // a symbolic link keeps its target
            None => std::path::absolute(path)?,
        };
        ensure!(
            self.staged.iter().all(|(_, other)| *other != path),
            "two outputs have that name"
        );
        let is_folder =
            path.file_name().is_none() || path.to_string_lossy().ends_with(is_separator);
        let folder = path
            .parent()
            .filter(|_| !is_folder)
            .context("it names a folder, not a file")?;
        ensure!(
            folder.is_dir() || !folder.exists(),
            "{} is not a folder",
            folder.display()
        );
        fs::create_dir_all(folder)?;
        let temporary = tempfile::Builder::new()
            .prefix(".popsim-")
            .make_in(folder, |p| File::create_new(p))?;
        if let Some(earlier) = earlier {
            ensure!(!earlier.permissions().readonly(), "it is read-only");
            temporary.as_file().set_permissions(earlier.permissions())?;
        }
        fill(temporary.as_file(), contents)?;
        self.staged.push((temporary.into_temp_path(), path));
        Ok(())
    }
}

fn fill(file: &File, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    contents(&mut writer)?;
    writer.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(folder: &Path) -> Vec<(String, String)> {
        let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
        let mut files: Vec<_> = entries
            .map(|e| {
                (
                    e.file_name().into_string().unwrap(),
                    fs::read_to_string(e.path()).unwrap_or_default(),
                )
            })
            .collect();
        files.sort();
        files
    }

    #[test]
    fn a_failed_write_leaves_every_file_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second, blocked] =
            ["first", "second", "blocked"].map(|name| folder.path().join(name));
        fs::write(&first, "earlier").unwrap();
        fs::create_dir(&blocked).unwrap();
        let before = listing(folder.path());

        for (path, cause) in [
            (&second, "no storage space"),
            (&blocked, "blocked"),
            (&first, "two outputs"),
        ] {
            let mut files = Transaction::begin().unwrap();
            files.add(&first, |out| out.write_all(b"new")).unwrap();
            let full_disk =
                |out: &mut dyn Write| out.write_all(b"ha").and(Err(ErrorKind::StorageFull.into()));
            let message = format!("{:#}", files.add(path, full_disk).unwrap_err());
            assert!(message.contains(cause), "{message}");
            drop(files);
            assert_eq!(listing(folder.path()), before);
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_replaced_file_keeps_its_links_and_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [real, link] = ["new/folder/real", "link"].map(|name| folder.path().join(name));
        write(&real, |out| out.write_all(b"earlier")).unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&real, &link).unwrap();
        write(&link, |out| out.write_all(b"new")).unwrap();
        assert_eq!(fs::read_to_string(&real).unwrap(), "new");
        assert_eq!(
            fs::metadata(&real).unwrap().permissions().mode() & 0o777,
            0o640
        );
    }

    #[test]
    fn text_is_utf8_and_limited() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            fs::write(&file, bytes).unwrap();
            read_text(file.path(), 1).map_err(|error| format!("{error:#}"))
        };
        assert_eq!(read("\u{feff}é\r\n".as_bytes()).unwrap(), "é\r\n");
        assert!(read(b"\xff\xfea\0").unwrap_err().contains("not UTF-8"));
        assert!(
            read(&vec![b'a'; (1 << 20) + 1])
                .unwrap_err()
                .contains("limit of 1 MiB")
        );
    }
}
