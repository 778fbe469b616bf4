//! Writes a command's files, all of them or none.
//!
//! Each file is first written as a draft beside its final name. Only when every draft is complete,
//! and the command has nothing left to fail at, do the drafts take their names:
//!
//! ```text
//! add      out/keys.npy (earlier)   out/.popsim-a1B2c3 (new)
//! commit   out/keys.npy (new)
//! ```
//!
//! Invariant: a file under its final name is either the earlier one or the whole new one, and the
//! files of one commit are never mixed with another's. No draft outlives a failure or a signal.

mod destination;
mod drafts;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::destination::Destination;
pub(crate) use self::destination::would_replace;
use self::drafts::Draft;
use crate::console::shown;

/// How long to wait for a folder's lock. Another run holds it for a few renames only.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const LOCK_RETRY: Duration = Duration::from_millis(2);

/// Writes one file, all or nothing.
pub(crate) fn write(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut files = Transaction::default();
    files.add(path, contents)?;
    files.commit()
}

/// Files that appear together on [`commit`](Self::commit), or not at all.
#[derive(Default)]
pub(crate) struct Transaction {
    staged: Vec<Staged>,
}

struct Staged {
    draft: Draft,
    /// The name that it will take.
    path: PathBuf,
}

impl Transaction {
    /// Writes the draft of a file, making its folder if need be. A device, a pipe or an open
    /// descriptor can have no draft, and is written to at once.
    pub(crate) fn add(
        &mut self,
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let added = Destination::of(path).and_then(|destination| match destination {
            Destination::File(path) => self.stage(path, contents),
            Destination::Stream(stream) => match fill(&stream, contents) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
                result => Ok(result?),
            },
        });
        added.with_context(|| format!("cannot write {}", shown(path)))
    }

    /// Gives every file its final name, or else puts the earlier ones back.
    pub(crate) fn commit(self) -> Result<()> {
        let _locks = self.lock_folders()?;
        // A second name keeps each earlier file within reach. Some file systems have no such links.
        let backups: Vec<_> = (self.staged.iter())
            .map(|file| Draft::link_to(&file.path))
            .collect();

        let _signals_wait = drafts::hold_signals();
        for (renamed, file) in self.staged.iter().enumerate() {
            if let Err(error) = fs::rename(file.draft.path(), &file.path) {
                for (file, backup) in self.staged[..renamed].iter().zip(&backups) {
                    restore(&file.path, backup);
                }
                return Err(error).context(format!("cannot write {}", shown(&file.path)));
            }
        }
        Ok(())
    }

    fn stage(
        &mut self,
        path: PathBuf,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let is_taken = self.staged.iter().any(|other| other.path == path);
        ensure!(!is_taken, "two outputs have that name");

        let (draft, file) = Draft::beside(&path)?;
        if let Ok(earlier) = fs::metadata(&path) {
            ensure!(!earlier.permissions().readonly(), "it is read-only");
            file.set_permissions(earlier.permissions())?;
        }
        fill(&file, contents)?;
        self.staged.push(Staged { draft, path });
        Ok(())
    }

    /// Keeps other runs from renaming in the same folders. Every run takes its locks in order of
    /// name, so that no two wait for each other.
    fn lock_folders(&self) -> Result<Vec<File>> {
        let folders = BTreeSet::from_iter(self.staged.iter().filter_map(|file| file.path.parent()));
        let locks = folders
            .into_iter()
            .filter_map(|path| lock(path).transpose());
        locks.collect()
    }
}

/// There is no lock where the system cannot open a folder or has no locks for one.
fn lock(path: &Path) -> Result<Option<File>> {
    let Ok(folder) = File::open(path) else {
        return Ok(None);
    };

    let started = Instant::now();
    while let Err(TryLockError::WouldBlock) = folder.try_lock() {
        ensure!(
            started.elapsed() < LOCK_PATIENCE,
            "cannot write in {}: another program keeps the folder locked",
            shown(path)
        );
        thread::sleep(LOCK_RETRY);
    }
    Ok(Some(folder))
}

/// Undoes one rename as far as it can. The error that matters is the one that led here.
fn restore(path: &Path, backup: &io::Result<Draft>) {
    let _ = match backup {
        Ok(backup) => fs::rename(backup.path(), path),
        Err(error) if error.kind() == ErrorKind::NotFound => fs::remove_file(path),
        Err(_) => Ok(()),
    };
}

fn fill(file: &File, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    contents(&mut writer)?;
    writer.flush()
}
