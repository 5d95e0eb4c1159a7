//! The copies that Terragrunt has made of a unit when the user has run it. They may hold state.

use std::path::{Path, PathBuf};
use tf_base::Result;
use tf_protocol::names::TERRAGRUNT_CACHE;

/// Terragrunt writes this where it has put the unit's own files, and into each directory that it has copied there.
const COPIED_FILES_LIST: &str = ".terragrunt-module-manifest";

/// The directories in which native Terragrunt has run the engine for the unit in `dir`. No run of ours works in
/// them. `subdir` is the module's directory within the unit's source, if that is known.
pub fn native_copies(dir: &Path, subdir: Option<&str>) -> Result<Vec<PathBuf>> {
    let cache = dir.join(TERRAGRUNT_CACHE);
    if !cache.is_dir() {
        return Ok(Vec::new());
    }
    let is_visible_dir = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut copies: Vec<PathBuf> = Vec::new();
    let entries = walkdir::WalkDir::new(cache).min_depth(1).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(is_visible_dir) {
        let entry = entry?;
        // A copy lies two levels down.
        let is_module = subdir.is_some_and(|subdir| {
            entry.depth() == 2 + Path::new(subdir).components().count()
                && entry.path().ends_with(subdir)
        });
        // The module may have been another one when the unit last ran. A state further down is another root's.
        let was_module = entry.path().join(COPIED_FILES_LIST).exists()
            && !copies.iter().any(|copy| entry.path().starts_with(copy));
        if is_module || was_module {
            copies.push(entry.into_path());
        }
    }
    Ok(copies)
}
