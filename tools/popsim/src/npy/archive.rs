//! NumPy's `.npz` archives, which are zip files with a member `NAME.npy` for each array.

use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};
use poplar_sim::profile::display::Name;
use zip::ZipArchive;

use crate::console::list;

/// How a zip file starts, whether or not it has members.
pub(super) const MAGIC: &[u8] = b"PK";
const EXTENSION: &str = ".npy";
const MAX_LISTED_NAMES: usize = 20;

/// A file, and perhaps the name of an array in it.
pub(super) struct Source<'a> {
    pub file: &'a Path,
    pub array: Option<&'a str>,
}

impl<'a> Source<'a> {
    /// Splits `FILE.npz:NAME`. Both parts may have colons, so it looks for a file that exists.
    pub(super) fn of(argument: &'a Path) -> Self {
        let whole = Self {
            file: argument,
            array: None,
        };
        let Some(text) = argument.to_str().filter(|_| !argument.exists()) else {
            return whole;
        };

        let mut splits = text.rmatch_indices(':').map(|(colon, _)| Self {
            file: Path::new(&text[..colon]),
            array: Some(&text[colon + 1..]),
        });
        splits.find(|split| split.file.exists()).unwrap_or(whole)
    }
}

/// Gives `read` the bytes and the size of the named array, or of the only one.
pub(super) fn read_member<T>(
    file: impl Read + Seek,
    name: Option<&str>,
    read: impl FnOnce(&mut dyn Read, u64) -> Result<T>,
) -> Result<T> {
    let mut archive = ZipArchive::new(file).context("it is a damaged or truncated .npz archive")?;
    let members = archive.file_names();
    let arrays = Vec::from_iter(members.filter_map(|name| name.strip_suffix(EXTENSION)));
    let member_name = format!("{}{EXTENSION}", choose(&arrays, name)?);

    let mut member = archive.by_name(&member_name)?;
    let size = member.size();
    read(&mut member, size).with_context(|| format!("in its member `{}`", Name(&member_name)))
}

fn choose<'a>(arrays: &[&'a str], name: Option<&'a str>) -> Result<&'a str> {
    let names = || {
        let quoted = arrays.iter().map(|array| format!("`{}`", Name(array)));
        list(quoted, MAX_LISTED_NAMES)
    };

    match (name, arrays) {
        (_, []) => bail!(
            "it is a zip archive with no .npy arrays; if it is a PyTorch file, \
             convert it with `numpy.save('x.npy', torch.load(FILE).numpy())`"
        ),
        (None, [only]) => Ok(only),
        (None, _) => bail!(
            "it has several arrays: {}. Choose one as FILE.npz:NAME",
            names()
        ),
        // Like `numpy.load`, it takes the member's own name too.
        (Some(name), _) => [Some(name), name.strip_suffix(EXTENSION)]
            .into_iter()
            .flatten()
            .find(|name| arrays.contains(name))
            .with_context(|| format!("it has no array `{}`, only {}", Name(name), names())),
    }
}
