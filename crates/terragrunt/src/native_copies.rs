//! The copies that Terragrunt has made of a unit when the user has run it. They may hold state.

use std::path::{Path, PathBuf};
use tf_base::Result;
use tf_deploy::Root;
use tf_protocol::{Unit, names::TERRAGRUNT_CACHE};

/// Terragrunt writes this where it has put the unit's own files.
const COPIED_FILES_LIST: &str = ".terragrunt-module-manifest";

/// The directories in which native Terragrunt has run the unit's engine. No run of ours works in them.
pub(crate) fn of(root: &Root, unit: &Unit) -> Result<Vec<PathBuf>> {
    let cache = root.source_dir().map(|dir| dir.join(TERRAGRUNT_CACHE));
    let Some(cache) = cache.ok().filter(|cache| cache.is_dir()) else { return Ok(Vec::new()) };
    let is_visible_dir = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut copies = Vec::new();
    let entries = walkdir::WalkDir::new(cache).min_depth(1).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(is_visible_dir) {
        let entry = entry?;
        // A copy lies two levels down. Its module may have been another one when the unit last ran.
        let is_module = entry.depth() == 2 + Path::new(&unit.subdir).components().count()
            && entry.path().ends_with(&unit.subdir);
        if is_module || entry.path().join(COPIED_FILES_LIST).exists() {
            copies.push(entry.into_path());
        }
    }
    Ok(copies)
}
