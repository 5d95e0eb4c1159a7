//! Trees of files.

use std::path::Path;

/// The regular files below `dir`, by their path from there.
pub fn files_below(dir: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    entries
        .map(|entry| entry.path().strip_prefix(dir).unwrap().to_string_lossy().into_owned())
        .collect()
}

pub fn remove_tree(path: &Path) {
    testkit::remove_tree(path).unwrap();
}
