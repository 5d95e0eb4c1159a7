//! The files in a review's directory. Users store them, so every later release has to read these formats.
//!
//! Beside the plans and the summary, `review.json` says what each root was planned from. It is written
//! last, so a directory that has it is whole. `progress.json` says how far applying has come.
//! If the directory cannot be written, that file is kept in the user's own directory of state.
//!
//! In a sealed review, each file but the summaries is sealed by whoever writes it, and has `.age` added to its name.

use super::summary::RootStatus;
use crate::{jobs::UsedOutputs, new_state::LeftState};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs::TryLockError,
    path::{Path, PathBuf},
};
use tf_base::{Context, Label, Problem, Result, digest, files, json, os, problem, text};
use tf_protocol::{
    member::{Basis, StateVersion},
    names::SIDE_FILE_SUFFIX,
};
use tf_stage::seal::{self, Recipients};

pub const RECORD_FORMAT: u32 = 1;
const PROGRESS_FORMAT: u32 = 2;
const RECORD_FILE: &str = "review.json";
const PROGRESS_FILE: &str = "progress.json";
const PLAN_SUFFIX: &str = ".tfplan";
const PREVIEW_SUFFIX: &str = ".preview";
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
    /// When its planning has started, in milliseconds since 1970. Older reviews have 0.
    #[serde(default)]
    pub planned_at: i64,
    /// Present if it was planned with `-pending`. Applying it records this commit as applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<crate::pending::Planned>,
    /// Present if the review is sealed. Its progress is sealed for the same recipients.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed_to: Option<Recipients>,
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

/// Where this run saves a root's plan, from the review's directory.
pub fn plan_file(label: &Label) -> PathBuf {
    file_of(label, PLAN_SUFFIX, is_sealing())
}

/// The same for what its preview has shown.
pub fn preview_file(label: &Label) -> PathBuf {
    file_of(label, PREVIEW_SUFFIX, is_sealing())
}

fn is_sealing() -> bool {
    std::env::var_os(seal::RECIPIENTS_VARIABLE).is_some()
}

fn file_of(label: &Label, suffix: &str, is_sealed: bool) -> PathBuf {
    let file = files::with_suffix(&label.to_directory(), suffix);
    if !is_sealed {
        return file;
    }
    // A sealed review is made to be uploaded, and GitHub's artifacts leave out any name that starts with a dot.
    let visible = |part: &std::ffi::OsStr| {
        let part = part.to_string_lossy().replace('%', "%25");
        part.strip_prefix('.').map_or(part.clone(), |rest| format!("%2E{rest}"))
    };
    seal::name_of(&PathBuf::from_iter(file.iter().map(visible)))
}

/// The path of one of the review's own files, if that is clear and if it is sealed.
fn both_forms(file: PathBuf) -> [PathBuf; 2] {
    let sealed = seal::name_of(&file);
    [file, sealed]
}

/// An older review must not pass for that of a run which fails or is killed. Nor may its plans lie in a sealed one.
pub fn forget(dir: &Path) -> Result<()> {
    let [clear, sealed] = both_forms(dir.join(RECORD_FILE));
    let _locks = (lock(&clear)?, lock(&sealed)?);
    let summaries = SUMMARY_FILES.map(|name| dir.join(name));
    for file in [[clear, sealed], both_forms(dir.join(PROGRESS_FILE)), summaries].as_flattened() {
        files::remove(file)?;
    }
    if is_sealing() && dir.is_dir() { remove_clear_plans(dir) } else { Ok(()) }
}

/// Whichever roots they are of. No record lists those of a run that was killed, so they are known by their names.
fn remove_clear_plans(dir: &Path) -> Result<()> {
    // Every plan and preview of ours has this in it, or else has a side file.
    const MARK: &[u8] = b"rules_terraform";
    let (mut ours, mut problems) = (Vec::new(), Vec::new());
    for entry in walkdir::WalkDir::new(dir) {
        let file = entry?.into_path();
        let name = file.to_string_lossy();
        let is_plan = name.ends_with(PLAN_SUFFIX);
        let is_other = name.ends_with(PREVIEW_SUFFIX) || name.ends_with(SIDE_FILE_SUFFIX);
        if !(is_plan || is_other) || !file.is_file() || seal::is_sealed(&file) {
            continue;
        }
        let is_marked = fs_err::read(&file)?.windows(MARK.len()).any(|part| part == MARK);
        if is_marked || files::with_suffix(&file, SIDE_FILE_SUFFIX).exists() {
            ours.push(file);
        } else if is_plan {
            problems.push(
                problem!("{name} would lie in the clear in a sealed review")
                    .fix("remove it, or give -out another directory"),
            );
        }
    }
    ours.iter().try_for_each(|file| files::remove(file))?;
    Problem::check(problems)
}

/// An older plan or preview must not pass for that of a root which is now waiting, or has failed.
pub fn remove_plan(dir: &Path, label: &Label) -> Result<()> {
    for is_sealed in [false, true] {
        let plan = dir.join(file_of(label, PLAN_SUFFIX, is_sealed));
        files::remove(&plan)?;
        files::remove(&files::with_suffix(&plan, SIDE_FILE_SUFFIX))?;
        files::remove(&dir.join(file_of(label, PREVIEW_SUFFIX, is_sealed)))?;
    }
    Ok(())
}

/// Of a plan or a preview. `None` if there is no such file.
pub fn digest_of(file: &Path) -> Result<Option<String>> {
    Ok(files::read_if_present(file)?.map(|content| digest::hex_of_bytes(&content)))
}

/// The summaries must have been written already.
pub fn finish(dir: &Path, record: &Record) -> Result<()> {
    record.write(dir.join(RECORD_FILE), &serde_json::to_vec(record)?)
}

impl Record {
    /// Where one of the review's own files is, which would be `file` if the review were not sealed.
    fn path_of(&self, file: PathBuf) -> PathBuf {
        if self.sealed_to.is_some() { seal::name_of(&file) } else { file }
    }

    fn write(&self, file: PathBuf, content: &[u8]) -> Result<()> {
        match &self.sealed_to {
            Some(recipients) => files::replace(&self.path_of(file), &recipients.seal(content)?),
            None => files::replace(&file, content),
        }
    }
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
        let [clear, sealed] = both_forms(dir.join(RECORD_FILE));
        let is_sealed = sealed.exists();
        if is_sealed && clear.exists() {
            return Err(problem!("{shown} holds two reviews, of which one is sealed")
                .fix("empty the directory before you put a review there"));
        }
        let file = if is_sealed { sealed } else { clear };
        let Some(lock) = lock(&file)? else {
            return Err(problem!(
                "{shown} is not a directory that a stack's plan -out has finished"
            )
            .fix("check the path. Give a single saved plan to its root's own binary"));
        };
        // Windows lets only the handle that holds the lock read the file.
        let mut content = Vec::new();
        std::io::Read::read_to_end(&mut &lock, &mut content)?;
        if is_sealed {
            content = seal::open(&file, &content)?;
        }
        let name = format!("{RECORD_FILE} in {shown}");
        let mut record: Record =
            json::read_numbered(&name, &content, RECORD_FORMAT).fix(PLAN_AGAIN)?;
        require_whole_summary(dir)?;

        let has_id = !record.id.is_empty();
        if !has_id {
            record.id = digest::fingerprint(&[text::decode(&content).trim()]);
        }
        let progress = read_progress(dir, &record, has_id).fix("remove it")?;
        Ok(Self { dir: dir.to_owned(), record, progress, notes_states: has_id, _lock: lock })
    }

    pub fn plan_file(&self, label: &Label) -> PathBuf {
        self.dir.join(file_of(label, PLAN_SUFFIX, self.record.sealed_to.is_some()))
    }

    pub fn preview_file(&self, label: &Label) -> PathBuf {
        self.dir.join(file_of(label, PREVIEW_SUFFIX, self.record.sealed_to.is_some()))
    }

    pub fn save_progress(&self) -> Result<()> {
        let (review, roots) = (self.record.id.clone(), self.progress.clone());
        let content = serde_json::to_vec(&ProgressFile { format: PROGRESS_FORMAT, review, roots })?;
        let saved = self.record.write(self.dir.join(PROGRESS_FILE), &content);
        let Some(spare) = spare_progress_file(&self.record.id) else { return saved };
        if saved.is_err() {
            return self.record.write(spare, &content);
        }
        // It would pass for the newer one.
        Ok(files::remove(&self.record.path_of(spare))?)
    }
}

fn spare_progress_file(id: &str) -> Option<PathBuf> {
    // The id is read from a file, and so may not be fit for a name.
    let name = format!("{}.json", digest::fingerprint(&[id]));
    Some(os::user_state_dir()?.join("rules_terraform").join("progress").join(name))
}

/// Locks a review by its record. `None` if there is none.
fn lock(path: &Path) -> Result<Option<fs_err::File>> {
    // Some network file systems lock only a file that is open for writing, but a review may be read-only.
    let opened = fs_err::OpenOptions::new().read(true).write(true).open(path);
    let file = match opened.or_else(|_| fs_err::File::open(path)) {
        Err(error) if files::is_absence(&error) => return Ok(None),
        file => file?,
    };
    match file.file().try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => {
            Err(problem!("another run is applying {}", path.parent().unwrap_or(path).display())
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
fn read_progress(
    dir: &Path,
    record: &Record,
    is_id_stored: bool,
) -> Result<BTreeMap<Label, Progress>> {
    let spare = spare_progress_file(&record.id).map(|file| record.path_of(file));
    let file =
        spare.filter(|file| file.is_file()).unwrap_or(record.path_of(dir.join(PROGRESS_FILE)));
    let Some(mut content) = files::read_if_present(&file)? else { return Ok(BTreeMap::new()) };
    if record.sealed_to.is_some() {
        // The key has opened the review, so no other would help.
        content =
            seal::open(&file, &content).map_err(|problem| problem.fix_instead("remove it"))?;
    }
    let (name, dir) = (file.file_name().unwrap_or_default(), file.parent().unwrap_or(dir));
    let name = format!("{} in {}", name.display(), dir.display());
    let value: Value = json::read_numbered(&name, &content, PROGRESS_FORMAT)?;
    if value.get("format").is_some() {
        let file: ProgressFile = json::from_numbered(&name, value, PROGRESS_FORMAT)?;
        return Ok(if file.review == record.id { file.roots } else { BTreeMap::new() });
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
