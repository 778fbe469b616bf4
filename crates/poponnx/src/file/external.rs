//! Weights that lie in files beside the model, which may be nowhere else.
//!
//! A file counts as beside the model if, with every link followed, it is within the folder that the
//! model was opened in, or within the folder that the model really lies in. The second allows for
//! the caches of model hubs, where both files are links:
//!
//! ```text
//! snapshots/main/model.onnx       ─▶  blobs/6fd5…
//! snapshots/main/model.onnx_data  ─▶  blobs/b3a1…
//! ```
//!
//! Each file is read once, and its weights share its bytes.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use poplar_sim::profile::display::Name;
use prost::bytes::Bytes;

use super::damaged;
use crate::error::ModelError;
use crate::proto::StringStringEntryProto;

pub(super) struct ExternalFiles<'a> {
    model: Option<&'a Path>,
    /// By their real paths.
    contents: BTreeMap<PathBuf, Bytes>,
}

impl<'a> ExternalFiles<'a> {
    pub(super) fn beside(model: Option<&'a Path>) -> Self {
        Self {
            model,
            contents: BTreeMap::new(),
        }
    }

    /// The bytes of a weight, which has `default_len` of them unless its entries say otherwise.
    pub(super) fn read(
        &mut self,
        weight: &str,
        entries: &[StringStringEntryProto],
        default_len: usize,
    ) -> Result<Bytes, ModelError> {
        let entry = |key: &str| {
            let found = entries.iter().find(|entry| entry.key == key);
            found.map(|entry| &entry.value[..])
        };
        let number = |key: &str, default: usize| {
            let parsed = entry(key).map_or(Ok(default), str::parse);
            parsed.map_err(|_| damaged(format!("the {key} of `{weight}` is no count of bytes")))
        };

        let unplaced = || damaged(format!("`{weight}` names no file for its weights"));
        let location = entry("location").ok_or_else(unplaced)?;
        let offset = number("offset", 0)?;
        let end = offset.saturating_add(number("length", default_len)?);

        let file = self.contents_of(location)?;
        if end > file.len() {
            return Err(damaged(format!(
                "`{weight}` ends at byte {end} of {location}, which has only {}",
                file.len()
            )));
        }
        Ok(file.slice(offset..end))
    }

    pub(super) fn into_paths(self) -> Vec<PathBuf> {
        self.contents.into_keys().collect()
    }

    fn contents_of(&mut self, location: &str) -> Result<Bytes, ModelError> {
        let path = self.locate(location)?;
        if let Some(bytes) = self.contents.get(&path) {
            return Ok(bytes.clone());
        }

        let bytes = Bytes::from(fs::read(&path).map_err(unreadable(&path))?);
        self.contents.insert(path, bytes.clone());
        Ok(bytes)
    }

    /// The real path of a file that the model names.
    fn locate(&self, location: &str) -> Result<PathBuf, ModelError> {
        let refusal = |reason: &str| {
            ModelError::Invalid(format!("its weights are in {}, {reason}", Name(location)))
        };
        let outside = || refusal("which is outside the model's folder");
        let Some(model) = self.model else {
            return Err(refusal("so it must be opened by its path"));
        };

        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(stays_inside) {
            return Err(outside());
        }

        let path = model.with_file_name(location);
        let real_path = path.canonicalize().map_err(unreadable(&path))?;
        let folder = model.with_file_name(".").canonicalize();
        let folder = folder.map_err(ModelError::Io)?;
        let mut real_folder = model.canonicalize().map_err(ModelError::Io)?;
        real_folder.pop();

        if !real_path.starts_with(folder) && !real_path.starts_with(real_folder) {
            return Err(outside());
        }
        if !real_path.is_file() {
            return Err(refusal("which is no ordinary file"));
        }
        Ok(real_path)
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> ModelError {
    let path = path.to_owned();
    |error| ModelError::Weights { path, error }
}
