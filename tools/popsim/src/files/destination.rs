//! Where a path given for an output really leads.

use std::fs::{self, File};
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;

use crate::console::shown;

/// The most symbolic links that are followed, as in Linux.
const MAX_LINKS: usize = 40;

pub(super) enum Destination {
    /// An ordinary file, old or new, by a path without links. Its folder exists.
    File(PathBuf),
    /// A device, a pipe or an open descriptor. Others write to it too, so it is only added to.
    Stream(File),
}

impl Destination {
    pub(super) fn of(path: &Path) -> Result<Self> {
        if let Some(stream) = standard_stream(path) {
            return Ok(Self::Stream(stream));
        }

        // Links are followed one by one, since the last may lead to a file that is yet to be made.
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let (folder, name) = split(&path)?;
            let is_descriptor = folder.starts_with("/proc") || folder == Path::new("/dev/fd");
            path = folder.join(name);
            if is_descriptor || (path.exists() && !path.is_file()) {
                return Ok(Self::Stream(File::options().append(true).open(path)?));
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) => return Ok(Self::File(path)),
            }
        }
        bail!("its symbolic links form a loop")
    }
}

/// Whether writing `output` would change `input`, by whatever paths or links the two are named.
pub(crate) fn would_replace(output: &Path, input: &Path) -> bool {
    // `new/../x.npy` does not exist yet, but it is `x.npy` once the folder has been made.
    let output = resolve_missing_folders(output);
    output.is_file() && input.is_file() && same_file::is_same_file(output, input).unwrap_or(false)
}

/// The folder of a file, made if need be and named without links, and the file's name in it.
fn split(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let ends_as_folder = path.to_string_lossy().ends_with(is_separator);
    let (folder, name) = (path.parent())
        .zip(path.file_name().filter(|_| !ends_as_folder))
        .context("it names a folder, not a file")?;

    let folder = resolve_missing_folders(folder);
    let is_blocked = folder.exists() && !folder.is_dir();
    ensure!(!is_blocked, "{} is not a folder", shown(&folder));
    fs::create_dir_all(&folder)?;
    Ok((folder.canonicalize()?, name.into()))
}

/// The place that a path will name once its folders exist. It follows dangling
/// links, so that `--out` may be a link to a folder that is yet to be made.
fn resolve_missing_folders(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    let mut links_left = MAX_LINKS;
    let mut rest = path.to_path_buf();
    loop {
        let mut components = rest.components();
        let Some(next) = components.next() else {
            return resolved;
        };
        let after = components.as_path().to_path_buf();

        let extended = resolved.join(next);
        match fs::read_link(&extended) {
            Ok(target) if !extended.exists() && links_left > 0 => {
                links_left -= 1;
                rest = target.join(after);
                continue;
            }
            _ if next.as_os_str() == ".." && !extended.exists() => _ = resolved.pop(),
            _ => resolved = extended,
        }
        rest = after;
    }
}

/// The command's own standard output or error, if the path is a name of one. Writing through the
/// same descriptor keeps what is in the file, and puts the output in order with what is printed.
fn standard_stream(path: &Path) -> Option<File> {
    // Only ordinary files are compared. Opening a pipe to look at it could block.
    let file = path.is_file().then(|| Handle::from_path(path))?.ok()?;
    let mut streams = [Handle::stdout(), Handle::stderr()].into_iter().flatten();
    let stream = streams.find(|stream| *stream == file)?;
    stream.as_file().try_clone().ok()
}
