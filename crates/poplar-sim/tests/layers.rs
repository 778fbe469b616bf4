//! The crate runs one way: a module uses only modules in the layers below its own.
//!
//! ```text
//! what the user builds  ◀──  the compiler  ──▶  the executable  ◀──  the engine
//! ```
//!
//! This reads the source, so it relies on each path from one module to another being spelt
//! `crate::module::…`. It refuses the spellings that would hide the direction, such as the crate's
//! own re-exports.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. The modules of one layer cannot use each other.
const LAYERS: &[&[&str]] = &[
    &["cancel", "dtype", "float", "ids", "limits", "text"],
    &["profile", "strided"],
    &["error"],
    &["target", "tensor"],
    &["codelet", "mapping"],
    &["graph"],
    &["executable", "program"],
    &["compile", "engine"],
    &["driver"],
    &["runner"],
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// What is wrong with the paths in one file, which is `depth` modules below the crate's root.
fn faults(module: &str, depth: usize, source: &str) -> Vec<String> {
    let Some(own_layer) = layer_of(module) else {
        return vec![format!("`{module}` is in no layer")];
    };
    // Unit tests come last in a file, and may use anything to build their cases.
    let product = source.split("mod tests {").next().unwrap();
    let lines = product.lines().map(str::trim);
    let code = lines.filter(|line| !line.starts_with("//"));

    let mut faults = Vec::new();
    for line in code {
        if line.contains(&"super::".repeat(depth)) {
            faults.push(format!("`{line}` leaves its module without naming another"));
        }
        // A macro's `$crate::` paths are for the crates that call it.
        let line = line.replace("$crate::", "");
        for path in line.split("crate::").skip(1) {
            let is_name = |c: char| c.is_alphanumeric() || c == '_';
            let used = path.split(|c| !is_name(c)).next().unwrap();
            match layer_of(used) {
                Some(layer) if layer < own_layer || used == module => {}
                Some(_) => faults.push(format!("`{line}` uses `{used}`, which is not below")),
                None => faults.push(format!("`{line}` should name the module that it uses")),
            }
        }
    }
    faults
}

/// The source files in a folder and those below it, apart from folders of tests.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        match path.is_dir() {
            true if path.ends_with("tests") => {}
            true => files.extend(sources(&path)),
            false => files.push(path),
        }
    }
    files.retain(|path| path.extension() == Some("rs".as_ref()));
    files
}

#[test]
fn each_module_uses_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut all_faults = Vec::new();
    for path in sources(&root) {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let names = relative.iter().map(|name| name.to_str().unwrap());
        let modules: Vec<&str> = names.filter(|&name| name != "mod").collect();
        if modules == ["lib"] {
            continue;
        }

        let source = fs::read_to_string(&path).unwrap();
        for fault in faults(modules[0], modules.len(), &source) {
            all_faults.push(format!("{}: {fault}", path.display()));
        }
    }
    assert!(all_faults.is_empty(), "{}", all_faults.join("\n"));
}

#[test]
fn a_path_that_goes_up_or_hides_its_direction_is_noticed() {
    let refused = [
        "use crate::engine::Engine;",
        "use crate::Tensor;",
        "use crate::{Engine, Tensor};",
        "use super::super::engine::Engine;",
        "let engine = crate::engine::Engine::new();",
    ];
    for line in refused {
        assert_eq!(faults("compile", 2, line).len(), 1, "{line}");
    }
    assert!(faults("compile", 2, "use crate::graph::Graph;").is_empty());
}
