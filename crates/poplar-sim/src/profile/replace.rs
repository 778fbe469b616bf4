//! Writes a file so that a failure loses nothing: to a draft beside it, which then takes its name.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// The most symbolic links that are followed, as in Linux.
const MAX_LINKS: usize = 40;

pub(super) fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    match replaceable_file(path)? {
        Some(file) => replace(&file, contents),
        None => File::options().append(true).open(path)?.write_all(contents),
    }
}

/// The ordinary file, old or new, that a path leads to. There is none if it leads to a device, a
/// pipe or an open descriptor, which others are writing to as well.
fn replaceable_file(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok((path.is_file() || !path.exists()).then_some(path)),
        }
    }
    // Opening the path will report the loop of links.
    Ok(None)
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let draft_path = path.with_extension(format!("{}-{number}.part", std::process::id()));
    let mut draft = File::create_new(&draft_path)?;

    let mut finish = || {
        if let Ok(old) = path.metadata() {
            draft.set_permissions(old.permissions())?;
        }
        draft.write_all(contents)?;
        fs::rename(&draft_path, path)
    };
    finish().inspect_err(|_| _ = fs::remove_file(&draft_path))
}
