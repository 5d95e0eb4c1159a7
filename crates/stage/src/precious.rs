//! Files that are no state, but that must not be lost with a stage. The caller normally carries them
//! to the checkout. If it could not, or was killed first, they are kept beside the rescued state.

use crate::{rescue, slot, walk};
use globset::{GlobBuilder, GlobSetBuilder};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Result, console, files};

/// Holds the patterns of the files that the running process must not lose. Its time is when that
/// process started.
const PATTERNS_FILE: &str = ".owner.patterns";

/// Each file has the name that it is kept under, and its path.
type NamedFiles = Vec<(String, PathBuf)>;

pub(crate) fn watch(slot: &Path, patterns: &[&str]) -> Result<()> {
    files::replace(&slot.join(PATTERNS_FILE), &serde_json::to_vec(patterns)?)
}

pub(crate) fn stop_watching(slot: &Path) -> Result<()> {
    Ok(files::remove(&slot.join(PATTERNS_FILE))?)
}

/// What the process has written one level above the workspace, by its path from there.
pub(crate) fn beside_top(slot: &Path, top_name: &str) -> Result<NamedFiles> {
    let mut found = Vec::new();
    for entry in fs_err::read_dir(slot)? {
        let entry = entry?;
        let name = entry.file_name();
        if !slot::is_reserved(&name) && name != top_name && !entry.file_type()?.is_symlink() {
            for file in walk::regular_files(&entry.path())? {
                found.push((path::child(&name.to_string_lossy(), &file.name), file.path));
            }
        }
    }
    Ok(found)
}

/// Copies all such files to a new directory in `runs`.
pub(crate) fn rescue(slot: &Path, top_name: &str, runs: &Path) -> Result<()> {
    let mut found = watched(slot, top_name)?;
    for (name, file) in beside_top(slot, top_name)? {
        found.push((path::child("outside-workspace", &name), file));
    }
    let Some((first, _)) = found.first() else { return Ok(()) };
    let dir = runs.join(rescue::new_run_id()).join(rescue::FILES_DIR);
    for (name, file) in &found {
        rescue::write_private(&dir.join(name), &fs_err::read(file)?)?;
    }
    console::note(format_args!(
        "what a run wrote, such as {first}, did not reach the checkout, and is kept in {}",
        dir.display()
    ));
    Ok(())
}

fn watched(slot: &Path, top_name: &str) -> Result<NamedFiles> {
    let patterns_file = slot.join(PATTERNS_FILE);
    if !patterns_file.try_exists()? {
        return Ok(Vec::new());
    }
    let started = fs_err::metadata(&patterns_file)?.modified()?;
    let mut patterns = GlobSetBuilder::new();
    for pattern in files::read_json::<Vec<String>>(&patterns_file)? {
        patterns.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
    }
    let patterns = patterns.build()?;

    let mut found = Vec::new();
    for file in walk::regular_files(&slot.join(top_name))? {
        if path::ancestors(&file.name).any(|part| patterns.is_match(part))
            && let Some(metadata) = file.metadata()?
            && metadata.modified()? > started
        {
            found.push((file.name, file.path));
        }
    }
    Ok(found)
}
