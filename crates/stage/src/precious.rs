//! Files that are no state, but that must not be lost with a stage. The caller normally carries them
//! to the checkout. If it could not, or was killed first, they are kept beside the rescued state.

use crate::{rescue, slot, walk};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_address::path;
use tf_base::{Result, console, files, glob};

/// Holds a [`Watch`].
const WATCH_FILE: &str = ".owner.watch";

/// Which files the running process must not lose.
#[derive(Serialize, Deserialize)]
struct Watch {
    patterns: Vec<String>,
    /// The size and the time of each file that they covered before the process started.
    before: BTreeMap<String, (u64, SystemTime)>,
}

/// Each file has the name that it is kept under, and its path.
type NamedFiles = Vec<(String, PathBuf)>;

pub(crate) fn watch(slot: &Path, top: &Path, patterns: &[&str]) -> Result<()> {
    let patterns: Vec<_> = patterns.iter().map(|pattern| (*pattern).to_owned()).collect();
    let watch = Watch { before: covered_files(top, &patterns)?, patterns };
    files::replace(&slot.join(WATCH_FILE), &serde_json::to_vec(&watch)?)
}

pub(crate) fn stop_watching(slot: &Path) -> Result<()> {
    Ok(files::remove(&slot.join(WATCH_FILE))?)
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
    if !slot.join(WATCH_FILE).try_exists()? {
        return Ok(Vec::new());
    }
    let (watch, top) = (files::read_json::<Watch>(&slot.join(WATCH_FILE))?, slot.join(top_name));
    let mut written = covered_files(&top, &watch.patterns)?;
    written.retain(|name, now| watch.before.get(name) != Some(now));
    Ok(written.into_keys().map(|name| (name.clone(), top.join(name))).collect())
}

fn covered_files(top: &Path, patterns: &[String]) -> Result<BTreeMap<String, (u64, SystemTime)>> {
    let globs =
        patterns.iter().map(|pattern| glob::matcher(pattern)).collect::<Result<Vec<_>>>()?;
    let mut found = BTreeMap::new();
    for file in walk::regular_files(top)? {
        if path::ancestors(&file.name).any(|part| globs.iter().any(|glob| glob.is_match(part)))
            && let Some(metadata) = file.metadata()?
        {
            // A time before 1970 cannot be stored.
            let time = metadata.modified()?.max(SystemTime::UNIX_EPOCH);
            found.insert(file.name, (metadata.len(), time));
        }
    }
    Ok(found)
}
