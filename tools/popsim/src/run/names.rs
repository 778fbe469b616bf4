//! File names for outputs whose own names come from a model, and so can be anything.

use std::collections::{HashMap, HashSet};

/// It leaves room for a suffix within the 255 bytes that file systems allow.
const MAX_STEM_BYTES: usize = 200;
/// Windows takes these for devices, whatever follows a dot.
const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];

/// A safe name for each output's file, without `.npy`. A name that is safe already is kept. No two
/// are alike, even to a file system that ignores case.
pub(super) fn file_stems(names: &[&str]) -> Vec<String> {
    let mut stems: Vec<_> = names.iter().map(|name| made_safe(name)).collect();

    let mut order = Vec::from_iter(0..names.len());
    order.sort_by_key(|&output| stems[output] != names[output]);

    let mut taken = HashSet::new();
    let mut last_suffixes = HashMap::new();
    let mut clashing = Vec::new();
    for output in order {
        if !taken.insert(stems[output].to_lowercase()) {
            clashing.push(output);
        }
    }
    for output in clashing {
        let stem = stems[output].clone();
        let suffix = last_suffixes.entry(stem.to_lowercase()).or_insert(1);
        while !taken.insert(stems[output].to_lowercase()) {
            *suffix += 1;
            stems[output] = format!("{stem}_{suffix}");
        }
    }
    stems
}

fn made_safe(name: &str) -> String {
    let mut stem = String::new();
    for character in name.chars() {
        if stem.len() >= MAX_STEM_BYTES {
            break;
        }
        let hides_file = character == '.' && stem.is_empty();
        let is_unsafe = character.is_control() || r#"/\:*?"<>|"#.contains(character);
        stem.push(if hides_file || is_unsafe {
            '_'
        } else {
            character
        });
    }

    let before_dot = stem.split('.').next().unwrap_or_default().to_lowercase();
    if stem.is_empty() || (cfg!(windows) && DEVICES.contains(&&before_dot[..])) {
        stem.insert(0, '_');
    }
    stem
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn safe_names_are_kept_and_the_rest_stay_apart() {
        let names = [
            "a/b",
            "a_b",
            "../up",
            "present.0.key",
            "Y",
            "y",
            "y_2",
            "",
            "a:b",
        ];
        let stems = [
            "a_b_2",
            "a_b",
            "_._up",
            "present.0.key",
            "Y",
            "y_3",
            "y_2",
            "_",
            "a_b_3",
        ];
        assert_eq!(file_stems(&names), stems);
        assert!(file_stems(&[&"é".repeat(300)])[0].len() <= MAX_STEM_BYTES + 3);
    }
}
