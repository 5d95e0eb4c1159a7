//! The files in a review's directory. Users store them, so every later release has to read these formats.
//!
//! Beside the plans and the summary, `review.json` says what each root was planned from. It is written
//! last, so a directory that has it is whole. `progress.json` says how far applying has come.
//! If the directory cannot be written, that file is kept in the user's own directory of state.

use super::summary::RootStatus;
use crate::{jobs::UsedOutputs, new_state::LeftState};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs::TryLockError,
    path::{Path, PathBuf},
};
use tf_base::{Context, Label, Result, digest, files, json, os, problem, text};
use tf_protocol::member::{Basis, StateVersion};

pub const RECORD_FORMAT: u32 = 1;
const PROGRESS_FORMAT: u32 = 2;
const RECORD_FILE: &str = "review.json";
const PROGRESS_FILE: &str = "progress.json";
const JSON_SUMMARY: &str = "summary.json";
pub const SUMMARY_FILES: [&str; 2] = ["summary.md", JSON_SUMMARY];

pub const PLAN_AGAIN: &str = "plan again with -out";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// Random, so that no other review's progress passes for this one's. Older reviews have none.
    #[serde(default)]
    pub id: String,
    /// A root that has no plan yet must be planned as the others were.
    pub destroy: bool,
    pub refresh: Option<bool>,
    pub refresh_only: bool,
    pub has_variable_files: bool,
    /// Present if it was planned with `-pending`. Applying it records this commit as applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<crate::pending::Planned>,
    pub roots: BTreeMap<Label, RootRecord>,
}

#[derive(Serialize, Deserialize)]
pub struct RootRecord {
    pub status: RootStatus,
    pub plan_sha256: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview_sha256: Option<String>,
    /// Absent if the root could not be built or staged.
    pub basis: Option<Basis>,
    pub used_outputs: UsedOutputs,
    /// The roots of the review whose states its plan has read. Absent in older reviews.
    pub reads: Option<Vec<Label>>,
    /// Absent if its state could not be read, and in older reviews.
    pub state: Option<StateVersion>,
    /// Only `-affected` finds any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_states: Vec<LeftState>,
    /// As [`crate::graph::Root::removed_at`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed_at: Option<String>,
    /// As [`crate::graph::Root::goes_after`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub goes_after: Vec<Label>,
    /// As [`crate::graph::Root::wave`].
    #[serde(default)]
    pub wave: tf_repo::Wave,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// With the last version of its state that is known to hold nobody else's work.
    Unfinished(Option<StateVersion>),
    /// The same for a root whose plan is used up, and that needs a new one: a state that it reads has changed
    /// since, or still may.
    Outdated(Option<StateVersion>),
    Applied,
}

#[derive(Serialize, Deserialize)]
struct ProgressFile {
    format: u32,
    /// The review's id.
    review: String,
    roots: BTreeMap<Label, Progress>,
}

/// Format 1 is an object of these by label, with no number and no id.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FirstProgress {
    Started,
    Failed { serial: u64 },
    Applied,
}

/// Where a root's plan is, from the review's directory.
pub fn plan_file(label: &Label) -> PathBuf {
    files::with_suffix(&label.to_directory(), ".tfplan")
}

/// The same for what its preview has shown.
pub fn preview_file(label: &Label) -> PathBuf {
    files::with_suffix(&label.to_directory(), ".preview")
}

/// An older review must not pass for that of a run which fails or is killed.
pub fn forget(dir: &Path) -> Result<()> {
    let _lock = lock(dir)?;
    for name in [RECORD_FILE, PROGRESS_FILE].iter().chain(&SUMMARY_FILES) {
        files::remove(&dir.join(name))?;
    }
    Ok(())
}

/// Nor may an older plan or preview pass for that of a root which is now waiting, or has failed.
pub fn remove_plan(dir: &Path, label: &Label) -> Result<()> {
    let plan = dir.join(plan_file(label));
    files::remove(&plan)?;
    files::remove(&dir.join(preview_file(label)))?;
    Ok(files::remove(&files::with_suffix(&plan, tf_protocol::names::SIDE_FILE_SUFFIX))?)
}

/// Of a plan or a preview. `None` if there is no such file.
pub fn digest_of(file: &Path) -> Result<Option<String>> {
    Ok(files::read_if_present(file)?.map(|content| digest::hex_of_bytes(&content)))
}

/// The summaries must have been written already.
pub fn finish(dir: &Path, record: &Record) -> Result<()> {
    files::replace(&dir.join(RECORD_FILE), &serde_json::to_vec(record)?)
}

/// A review that is open to be applied. Until this is dropped, no other run can open or replace it.
pub struct Store {
    pub dir: PathBuf,
    pub record: Record,
    pub progress: BTreeMap<Label, Progress>,
    /// False for an older review, which has neither an id nor the roots' states.
    pub notes_states: bool,
    _lock: fs_err::File,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Self> {
        let shown = dir.display();
        let Some(lock) = lock(dir)? else {
            return Err(problem!(
                "{shown} is not a directory that a stack's plan -out has finished"
            )
            .fix("check the path. Give a single saved plan to its root's own binary"));
        };
        // Windows lets only the handle that holds the lock read the file.
        let mut content = Vec::new();
        std::io::Read::read_to_end(&mut &lock, &mut content)?;
        let name = format!("{RECORD_FILE} in {shown}");
        let mut record: Record =
            json::read_numbered(&name, &content, RECORD_FORMAT).fix(PLAN_AGAIN)?;
        require_whole_summary(dir)?;

        let has_id = !record.id.is_empty();
        if !has_id {
            record.id = digest::fingerprint(&[text::decode(&content).trim()]);
        }
        let progress = read_progress(dir, &record.id, has_id).fix("remove it")?;
        Ok(Self { dir: dir.to_owned(), record, progress, notes_states: has_id, _lock: lock })
    }

    pub fn save_progress(&self) -> Result<()> {
        let (review, roots) = (self.record.id.clone(), self.progress.clone());
        let content = serde_json::to_vec(&ProgressFile { format: PROGRESS_FORMAT, review, roots })?;
        let saved = files::replace(&self.dir.join(PROGRESS_FILE), &content);
        let Some(spare) = spare_progress_file(&self.record.id) else { return saved };
        if saved.is_err() {
            return files::replace(&spare, &content);
        }
        // It would pass for the newer one.
        Ok(files::remove(&spare)?)
    }
}

fn spare_progress_file(id: &str) -> Option<PathBuf> {
    // The id is read from a file, and so may not be fit for a name.
    let name = format!("{}.json", digest::fingerprint(&[id]));
    Some(os::user_state_dir()?.join("rules_terraform").join("progress").join(name))
}

/// `None` if there is no review.
fn lock(dir: &Path) -> Result<Option<fs_err::File>> {
    let path = dir.join(RECORD_FILE);
    // Some network file systems lock only a file that is open for writing, but a review may be read-only.
    let opened = fs_err::OpenOptions::new().read(true).write(true).open(&path);
    let file = match opened.or_else(|_| fs_err::File::open(&path)) {
        Err(error) if files::is_absence(&error) => return Ok(None),
        file => file?,
    };
    match file.file().try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => {
            Err(problem!("another run is applying {}", dir.display())
                .fix("wait until it has ended"))
        }
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", path.display()))
        }
    }
}

/// The summary is what was reviewed, and it tells if the stack could not see all its roots.
fn require_whole_summary(dir: &Path) -> Result<()> {
    let incomplete = format!("{} is incomplete, so nothing of it is applied", dir.display());
    if let Some(name) = SUMMARY_FILES.iter().find(|name| !files::has_content(&dir.join(name))) {
        return Err(problem!("{incomplete}: it has no {name}").fix(PLAN_AGAIN));
    }
    let (name, content) =
        (format!("{JSON_SUMMARY} in {}", dir.display()), fs_err::read(dir.join(JSON_SUMMARY))?);
    let summary: Value =
        json::read_numbered(&name, &content, super::summary::FORMAT).fix(PLAN_AGAIN)?;
    match summary["error"].as_str() {
        Some(error) => {
            Err(problem!("{incomplete}: {error}").fix(format!("mend that, and {PLAN_AGAIN}")))
        }
        None => Ok(()),
    }
}

/// A new review may have been copied over an older one, so progress counts only if it is this one's.
fn read_progress(dir: &Path, id: &str, is_id_stored: bool) -> Result<BTreeMap<Label, Progress>> {
    let spare = spare_progress_file(id).filter(|file| file.is_file());
    let file = spare.unwrap_or(dir.join(PROGRESS_FILE));
    let Some(content) = files::read_if_present(&file)? else { return Ok(BTreeMap::new()) };
    let (name, dir) = (file.file_name().unwrap_or_default(), file.parent().unwrap_or(dir));
    let name = format!("{} in {}", name.display(), dir.display());
    let value: Value = json::read_numbered(&name, &content, PROGRESS_FORMAT)?;
    if value.get("format").is_some() {
        let file: ProgressFile = json::from_numbered(&name, value, PROGRESS_FORMAT)?;
        return Ok(if file.review == id { file.roots } else { BTreeMap::new() });
    }
    // Format 1 was only ever written beside a review that has no id.
    if is_id_stored {
        return Ok(BTreeMap::new());
    }
    let first: BTreeMap<Label, FirstProgress> = json::from_numbered(&name, value, PROGRESS_FORMAT)?;
    let migrate = |progress| match progress {
        FirstProgress::Started => Progress::Unfinished(None),
        FirstProgress::Failed { serial } => {
            Progress::Unfinished(Some(StateVersion { lineage: String::new(), serial }))
        }
        FirstProgress::Applied => Progress::Applied,
    };
    Ok(first.into_iter().map(|(label, progress)| (label, migrate(progress))).collect())
}
