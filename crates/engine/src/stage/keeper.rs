//! Moves state out of a stage that is about to be removed, and says how to go on with it.

use crate::{
    files, os,
    report::{self, path_word, word},
};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    io::{Read, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_address::path;
use tf_lockfile::hash;

const OWNER_FILE: &str = ".owner.json";
const RECORD_FILE: &str = "run.json";
const ERRORED: &str = "errored.tfstate";

/// Of both files above. A later release must still read what an earlier one left.
const FORMAT: u32 = 1;

/// Where the state of one target is kept.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keeper {
    pub label: String,
    pub workspace: String,
    /// Holds one directory for each run that left state.
    pub dir: PathBuf,
}

/// What lies beside the state of one run.
#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    target: String,
    workspace: String,
    /// Whether its errored state has reached the backend.
    pushed: bool,
}

/// State that a backend refused, and that has been neither pushed nor removed.
pub struct KeptState {
    pub file: PathBuf,
    record: Record,
}

impl Keeper {
    /// Keeps the state of `label` below `base`, at the label's own path.
    pub fn new(base: &Path, label: &str, workspace: &str) -> Self {
        Self {
            label: label.to_owned(),
            workspace: workspace.to_owned(),
            dir: base.join(crate::launch::label_path(label)),
        }
    }

    pub fn errored_states(&self) -> Vec<KeptState> {
        let runs = fs_err::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut found: Vec<_> = runs
            .filter_map(|run| {
                let record: Record = files::read_json(&run.path().join(RECORD_FILE)).ok()?;
                let file = run.path().join(ERRORED);
                (record.target == self.label && !record.pushed && file.exists())
                    .then_some(KeptState { file, record })
            })
            .collect();
        found.sort_by(|a, b| a.file.cmp(&b.file));
        found
    }
}

impl KeptState {
    pub fn workspace(&self) -> &str {
        &self.record.workspace
    }

    pub fn push_command(&self) -> String {
        self.record.command(&format!("state push {}", path_word(&self.file)))
    }

    pub fn mark_pushed(mut self) -> Result<()> {
        self.record.pushed = true;
        files::replace(&self.file.with_file_name(RECORD_FILE), &serde_json::to_vec(&self.record)?)
    }
}

impl Record {
    fn command(&self, arguments: &str) -> String {
        let workspace = match self.workspace.as_str() {
            "default" => String::new(),
            other => format!("TF_WORKSPACE={} ", word(other)),
        };
        format!("{workspace}bazel run {} -- {arguments}", word(&self.target))
    }

    fn announce(&self, file: &Path) {
        let (shown, name) = (file.display(), file.file_name().unwrap_or_default());
        if name == ERRORED {
            let command = self.command(&format!("state push {}", path_word(file)));
            report::note(format_args!(
                "the backend did not take the new state. Its only copy is {shown}\n  push it before you apply again: {command}"
            ));
        } else if name == "terraform.tfstate" {
            let command = self.command(&format!("plan -state={}", path_word(file)));
            report::note(format_args!(
                "the next run starts without this run's state, which is kept in {shown}\n  to go on with it: {command}"
            ));
        } else if file.extension().is_none_or(|extension| extension != "backup") {
            report::note(format_args!("state from this run is kept in {shown}"));
        }
    }
}

/// Written into a stage before the engine starts, so that a later run can rescue it.
#[derive(Serialize, Deserialize)]
pub(super) struct Owner {
    format: u32,
    pub keeper: Keeper,
    top_name: String,
    root: String,
    /// The digests of sources that look like state, which need no rescue while they are unchanged.
    staged: BTreeMap<String, String>,
}

impl Owner {
    pub fn new(keeper: Keeper, top_name: &str, root: &str) -> Self {
        Self {
            format: FORMAT,
            keeper,
            top_name: top_name.to_owned(),
            root: root.to_owned(),
            staged: BTreeMap::new(),
        }
    }

    pub fn load(slot: &Path) -> Result<Option<Self>> {
        let path = slot.join(OWNER_FILE);
        path.exists().then(|| files::read_json(&path)).transpose()
    }

    pub fn save(&self, slot: &Path) -> Result<()> {
        let unfinished = slot.join(".owner.tmp");
        files::write_json(&unfinished, self)?;
        Ok(fs_err::rename(unfinished, slot.join(OWNER_FILE))?)
    }

    pub fn note_staged_state(&mut self, top: &Path) -> Result<()> {
        for (name, file) in self.state_files(top, None)? {
            self.staged.insert(name, hex::encode(hash::of_file(&file)?));
        }
        Ok(())
    }

    /// Copies the stage's state to a new directory in `runs`, and tells whether there was any.
    pub fn rescue(&self, slot: &Path, runs: &Path) -> Result<bool> {
        let found = self.state_files(
            &slot.join(&self.top_name),
            Some(fs_err::metadata(slot.join(OWNER_FILE))?.modified()?),
        )?;
        if found.is_empty() {
            return Ok(false);
        }
        os::create_private_dir(runs)?;
        let run = tempfile::Builder::new().prefix(&new_run_id()).rand_bytes(0).tempdir_in(runs)?;
        os::set_mode(run.path(), 0o700)?;

        let Keeper { label, workspace, .. } = self.keeper.clone();
        let record = Record { format: FORMAT, target: label, workspace, pushed: false };
        write_private(&run.path().join(RECORD_FILE), &serde_json::to_vec(&record)?)?;
        let mut kept = Vec::new();
        for (name, file) in found {
            let name = path::below(&self.root, &name)
                .map_or_else(|| format!("outside-root/{name}"), str::to_owned);
            kept.push(run.path().join(&name));
            write_private(&run.path().join(name), &fs_err::read(file)?)?;
        }
        // Only now, so that a copy cut short never passes for the whole.
        let _ = run.keep();
        kept.iter().for_each(|file| record.announce(file));
        Ok(true)
    }

    /// State is known by its name or, in a file written since `started`, by its content.
    fn state_files(
        &self,
        top: &Path,
        started: Option<SystemTime>,
    ) -> Result<Vec<(String, PathBuf)>> {
        let backend_record = path::child(&self.root, ".terraform/terraform.tfstate");
        let mut found = Vec::new();
        for (name, file) in if top.exists() { files::regular_files(top)? } else { Vec::new() } {
            let file_name = path::split(&name).1;
            if started.is_none() && !file_name.contains(".tfstate") {
                continue;
            }
            let metadata = fs_err::metadata(&file)?;
            let is_new =
                started.is_some_and(|started| metadata.modified().is_ok_and(|time| time > started));
            // The engine creates an empty file merely to lock it.
            if (file_name.contains(".tfstate") || (is_new && starts_like_state(&file)))
                && !file_name.ends_with(".lock.info")
                && name != backend_record
                && metadata.len() > 0
                && self.staged.get(&name) != Some(&hex::encode(hash::of_file(&file)?))
            {
                found.push((name, file));
            }
        }
        Ok(found)
    }
}

/// A name that sorts by time, and that no other run has.
pub fn new_run_id() -> String {
    let random = RandomState::new().hash_one(()) >> 32;
    format!("{}-{random:08x}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"))
}

fn starts_like_state(file: &Path) -> bool {
    let mut start = Vec::new();
    let _ = fs_err::File::open(file).and_then(|file| file.take(512).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    start.starts_with('{') && start.contains("\"serial\"") && start.contains("\"lineage\"")
}

fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    os::create_private_dir(&path.with_file_name(""))?;
    let mut file = fs_err::File::create(path)?;
    os::set_mode(path, 0o600)?;
    file.write_all(content)?;
    Ok(file.sync_all()?)
}
