//! Trees of files.

use std::{collections::BTreeMap, os::unix::fs::MetadataExt, path::Path};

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

/// Everything below `dir`, with each file's mode, time and content, and each link's target.
pub fn describe_tree(dir: &Path) -> BTreeMap<String, String> {
    let mut described = BTreeMap::new();
    for entry in walkdir::WalkDir::new(dir) {
        let entry = entry.unwrap();
        let (path, metadata) = (entry.path(), entry.path().symlink_metadata().unwrap());
        let content = if metadata.is_symlink() {
            format!("{:?}", fs_err::read_link(path).unwrap())
        } else if metadata.is_file() {
            let digest = testkit::archive::sha256(&fs_err::read(path).unwrap());
            format!("{digest} {:?}", metadata.modified().unwrap())
        } else {
            String::new()
        };
        let name = path.strip_prefix(dir).unwrap().to_string_lossy().into_owned();
        described.insert(name, format!("{:o} {content}", metadata.mode()));
    }
    described
}

pub fn remove_tree(path: &Path) {
    testkit::remove_tree(path).unwrap();
}
