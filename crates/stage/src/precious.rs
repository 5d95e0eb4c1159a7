//! What a killed run has written, apart from state. The next run keeps it beside the rescued state.
//!
//! That run has no snapshot to compare with. So a run notes in its slot since when each directory has
//! been watched, and which paths in it are its own.

use crate::{RescueDir, Snapshot, layout, rescue, slot};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_base::{Result, console, digest, files};
use tf_protocol::names;

/// Starts the name of each file that holds a [`Watch`].
const WATCH_FILE: &str = ".owner.watch";

/// Holds paths from the slot, each ended by a zero byte.
const CLAIMS_FILE: &str = ".owner.claims";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Watch {
    /// From the slot.
    dir: PathBuf,
    /// If absent, since the file that holds this was written.
    since: Option<SystemTime>,
}

pub(crate) fn watch(slot: &Path, dir: &Path, since: SystemTime) -> Result<()> {
    let watch = Watch { dir: dir.strip_prefix(slot)?.to_owned(), since: Some(since) };
    let name = format!("{WATCH_FILE}-{}", digest::fingerprint(&[&dir.to_string_lossy()]));
    let unfinished = slot.join(".owner.tmp");
    files::write_json(&unfinished, &watch)?;
    Ok(fs_err::rename(unfinished, slot.join(name))?)
}

pub(crate) fn note_claims(slot: &Path, paths: &[PathBuf]) -> Result<()> {
    let mut text = String::new();
    for path in paths {
        text += &format!("{}\0", files::slashed(path.strip_prefix(slot)?));
    }
    let mut file =
        fs_err::OpenOptions::new().create(true).append(true).open(slot.join(CLAIMS_FILE))?;
    Ok(file.write_all(text.as_bytes())?)
}

/// Copies all such files into a new run of `kept`. `now` is what the slot holds, and `started` is when
/// the run had filled it.
pub(crate) fn rescue(
    slot: &Path,
    top: &Path,
    now: &Snapshot,
    started: SystemTime,
    kept: &RescueDir,
) -> Result<()> {
    let claims = files::read_if_present(&slot.join(CLAIMS_FILE))?.unwrap_or_default();
    let claims = String::from_utf8_lossy(&claims);
    let claims = Vec::from_iter(claims.split_terminator('\0').map(|name| slot.join(name)));

    // What is written beside the top counts in every run.
    let mut found = BTreeSet::from_iter(now.files(|_, changed| changed > started));
    found.retain(|file| !file.starts_with(top) && !file.starts_with(slot.join(layout::TREE)));
    for (dir, since) in watches(slot)? {
        let is_new = |name: &str, changed| {
            changed > since && !names::is_named_like_state(name) && name != names::LOCK_FILE
        };
        let own = Vec::from_iter(claims.iter().filter(|claim| !dir.starts_with(claim)));
        let is_own = |file: &Path| {
            own.iter().any(|claim| file.starts_with(claim))
                || file.ends_with(".git/index")
                || file.iter().any(|part| part == slot::BESIDE_WORK_DIR)
        };
        found.extend(
            now.files(is_new).into_iter().filter(|file| file.starts_with(&dir) && !is_own(file)),
        );
    }

    let run_id = rescue::new_run_id();
    for file in &found {
        kept.keep_copy(&run_id, "", &layout::name_in(slot, top, file), file)?;
    }
    let first = found.iter().find(|file| file.starts_with(top)).or(found.first());
    if let Some(first) = first {
        console::note(format_args!(
            "what a run wrote, such as {}, did not reach the checkout, and is kept in {}",
            layout::name_in(slot, top, first),
            kept.dir.join(run_id).join(rescue::FILES_DIR).display()
        ));
    }
    Ok(())
}

fn watches(slot: &Path) -> Result<Vec<(PathBuf, SystemTime)>> {
    let mut found = Vec::new();
    for entry in fs_err::read_dir(slot)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(WATCH_FILE) {
            let Watch { dir, since } = files::read_json(&entry.path())?;
            found.push((slot.join(dir), since.unwrap_or(entry.metadata()?.modified()?)));
        }
    }
    Ok(found)
}
