//! Moves state out of a stage that is about to be removed, and says how to go on with it.

use crate::{
    Snapshot, precious,
    seal::{self, Recipients},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    io::{Read, Write},
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Label, Result, console, digest, files, json, os, random};
use tf_protocol::names;

const STAGE_RECORD_FILE: &str = ".owner.json";
const RUN_RECORD_FILE: &str = "run.json";

/// Holds those files of a run that are no state.
pub(crate) const FILES_DIR: &str = "files";

/// Of both records above. A later release must still read what an earlier one left.
const FORMAT: u32 = 1;

/// Where the rescued state of one target is kept. A [`StageRecord`] stores this, so its fields must
/// keep their names.
#[derive(Clone, Serialize, Deserialize)]
pub struct RescueDir {
    pub label: Label,
    pub workspace: String,
    /// Holds one directory for each run that left state.
    pub dir: PathBuf,
    /// Whom the run of a stage has sealed for, so that its state is sealed even if another run rescues it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sealed_to: Option<Recipients>,
}

/// What lies beside the state of one run.
#[derive(Serialize, Deserialize)]
struct RunRecord {
    format: u32,
    target: Label,
    workspace: String,
    /// Whether its state has reached a backend.
    pushed: bool,
}

/// State that a run has left, and that has not been removed.
pub struct KeptState {
    pub file: PathBuf,
    record_file: PathBuf,
    record: RunRecord,
}

impl RescueDir {
    /// Keeps the state of `label` below `base`, at the label's own path.
    pub fn new(base: &Path, label: &Label, workspace: &str) -> Self {
        Self {
            label: label.clone(),
            workspace: workspace.to_owned(),
            dir: base.join(label.to_directory()),
            sealed_to: None,
        }
    }

    /// The states that were rescued under `name`, a path from the root module, oldest first. Fails
    /// if the record of one cannot be read, since it may not have been pushed.
    pub fn states_named(&self, name: &str) -> Result<Vec<KeptState>> {
        let runs = match fs_err::read_dir(&self.dir) {
            Err(error) if files::is_absence(&error) => return Ok(Vec::new()),
            runs => runs?,
        };
        let mut found = Vec::new();
        for run in runs {
            let run = run?.path();
            let (clear, record_file) = (run.join(name), run.join(RUN_RECORD_FILE));
            if let Some(file) =
                [seal::name_of(&clear), clear].into_iter().find(|file| file.exists())
            {
                let record: RunRecord = read_record(&record_file)?;
                if record.target == self.label {
                    found.push((
                        fs_err::metadata(&file)?.modified()?,
                        KeptState { file, record_file, record },
                    ));
                }
            }
        }
        found.sort_by_key(|(modified, _)| *modified);
        Ok(found.into_iter().map(|(_, state)| state).collect())
    }

    /// Keeps a file that is no state, but that would be lost with the stage. Gives its new path.
    pub fn keep_file(&self, run_id: &str, name: &str, content: &[u8]) -> Result<PathBuf> {
        self.keep(self.dir.join(run_id).join(FILES_DIR).join(name), content)
    }

    /// Gives the path that was written, which is not `file` if the content is sealed.
    fn keep(&self, file: PathBuf, content: &[u8]) -> Result<PathBuf> {
        let Some(recipients) = self.recipients()? else {
            return write_private(&file, content).map(|()| file);
        };
        let file = seal::name_of(&file);
        write_private(&file, &recipients.seal(content)?).map(|()| file)
    }

    fn recipients(&self) -> Result<Option<Recipients>> {
        let named = Recipients::from_environment()?.or_else(|| self.sealed_to.clone());
        Ok(named.or(Recipients::for_kept_files()?))
    }

    /// The same for a copy of `original`, in the directory `kind`. `name` is its path from the top of
    /// the workspace.
    pub(crate) fn keep_copy(
        &self,
        run_id: &str,
        kind: &str,
        name: &str,
        original: &Path,
    ) -> Result<PathBuf> {
        let name = path::child(kind, &name.replace("../", "outside-workspace/"));
        self.keep_file(run_id, &name, &fs_err::read(original)?)
    }
}

impl KeptState {
    pub fn is_pushed(&self) -> bool {
        self.record.pushed
    }
    pub fn workspace(&self) -> &str {
        &self.record.workspace
    }

    pub fn push_command(&self) -> String {
        self.record.push_command(&self.file)
    }

    pub fn mark_pushed(mut self) -> Result<()> {
        self.record.pushed = true;
        files::replace(&self.record_file, &serde_json::to_vec(&self.record)?)
    }
}

impl RunRecord {
    fn command(&self, arguments: &str) -> String {
        let workspace = match self.workspace.as_str() {
            "default" => String::new(),
            other => format!("TF_WORKSPACE={} ", console::shell_word(other)),
        };
        format!("{workspace}bazel run {} -- {arguments}", self.target.shell_word())
    }

    fn push_command(&self, file: &Path) -> String {
        self.command(&format!("state push {}", console::shell_path(file)))
    }

    /// `file` is where a state was kept, and `clear` is what that would be called if it were not sealed.
    /// Both lie in the directory `run`.
    fn announce(&self, run: &Path, file: &Path, clear: &Path) {
        let (shown, name) = (file.display(), clear.file_name().unwrap_or_default());
        // An engine that a program has started in a directory below the root leaves files of these names too.
        let is_of_inner_root = (name == names::STATE_FILE || name == names::ERRORED_STATE_FILE)
            && clear.parent() != Some(run)
            && !clear.starts_with(run.join(names::WORKSPACES_DIR));
        if is_of_inner_root || file.iter().any(|part| part == "outside-root") {
            console::note(format_args!("another root's state from this run is kept in {shown}"));
        } else if name == names::ERRORED_STATE_FILE {
            let (command, hint) = (self.push_command(file), seal::hint_on_key(file));
            console::note(format_args!(
                "the backend did not take the new state. Its only copy is {shown}\n  push it before you apply again{hint}: {command}"
            ));
        } else if name == names::STATE_FILE {
            let command = if file == clear {
                self.command(&format!("plan -state={}", console::shell_path(file)))
            } else {
                let plan = self.command(&format!("plan -state={}", seal::OPENED_STATE));
                format!("{} && {plan}", seal::command_to_open_state(file))
            };
            console::note(format_args!(
                "the next run starts without this run's state, which is kept in {shown}\n  to go on with it: {command}"
            ));
        } else if clear.extension().is_none_or(|extension| extension != "backup") {
            console::note(format_args!("state from this run is kept in {shown}"));
        }
    }
}

/// Written into a stage before the engine starts, so that a later run can rescue it.
#[derive(Serialize, Deserialize)]
pub(crate) struct StageRecord {
    format: u32,
    #[serde(rename = "keeper")]
    pub rescue_dir: RescueDir,
    top_name: String,
    /// The stage path in which the process runs.
    root: String,
    /// The digests of sources that look like state, which need no rescue while they are unchanged.
    staged: BTreeMap<String, String>,
}

impl StageRecord {
    pub fn new(rescue_dir: RescueDir, top_name: &str, root: &str) -> Self {
        Self {
            format: FORMAT,
            rescue_dir,
            top_name: top_name.to_owned(),
            root: root.to_owned(),
            staged: BTreeMap::new(),
        }
    }

    pub fn load(slot: &Path) -> Result<Option<Self>> {
        let path = slot.join(STAGE_RECORD_FILE);
        if !path.try_exists()? {
            return Ok(None);
        }
        read_record(&path).map(Some)
    }

    pub fn save(&self, slot: &Path) -> Result<()> {
        let unfinished = slot.join(".owner.tmp");
        files::write_json(&unfinished, self)?;
        Ok(fs_err::rename(unfinished, slot.join(STAGE_RECORD_FILE))?)
    }

    pub fn note_staged_state(&mut self, top: &Path, staged: &Snapshot) -> Result<()> {
        let named_like_state = staged.files(|name, _| names::is_named_like_state(name));
        for (name, file) in self.state_among(top, named_like_state)? {
            self.staged.insert(name, hex::encode(digest::of_file(&file)?));
        }
        Ok(())
    }

    /// Copies all that must not be lost with the slot of a dead run into `runs`. Tells whether any of it
    /// was state.
    pub fn rescue(&self, slot: &Path, runs: &Path) -> Result<bool> {
        let (top, now) = (slot.join(&self.top_name), Snapshot::of_slot(slot)?);
        let started = fs_err::metadata(slot.join(STAGE_RECORD_FILE))?.modified()?;
        let files =
            now.files(|name, changed| names::is_named_like_state(name) || changed > started);
        let has_state = !self.rescue_state(&top, files, runs)?.is_empty();
        let kept = RescueDir { dir: runs.to_owned(), ..self.rescue_dir.clone() };
        precious::rescue(slot, &top, &now, started, &kept)?;
        Ok(has_state)
    }

    /// Copies those of `files` that are state into `runs`, and gives the originals.
    pub fn rescue_state(
        &self,
        top: &Path,
        files: Vec<PathBuf>,
        runs: &Path,
    ) -> Result<Vec<PathBuf>> {
        let found = self.state_among(top, files)?;
        if found.is_empty() {
            return Ok(Vec::new());
        }
        os::create_private_dir(runs)?;
        let run = tempfile::Builder::new().prefix(&new_run_id()).rand_bytes(0).tempdir_in(runs)?;
        os::set_mode(run.path(), 0o700)?;

        let RescueDir { label, workspace, .. } = self.rescue_dir.clone();
        let record = RunRecord { format: FORMAT, target: label, workspace, pushed: false };
        write_private(&run.path().join(RUN_RECORD_FILE), &serde_json::to_vec(&record)?)?;
        let mut kept = Vec::new();
        for (name, file) in &found {
            let name = path::below(&self.root, name).map_or_else(
                || format!("outside-root/{}", name.replace("../", "outside-workspace/")),
                str::to_owned,
            );
            let clear = run.path().join(name);
            kept.push((self.rescue_dir.keep(clear.clone(), &fs_err::read(file)?)?, clear));
        }
        // Only now, so that a copy cut short never passes for the whole.
        let run = run.keep();
        kept.iter().for_each(|(file, clear)| record.announce(&run, file, clear));
        Ok(found.into_iter().map(|(_, file)| file).collect())
    }

    /// State is known by its name or its content. Each comes with its path from `top`.
    fn state_among(&self, top: &Path, files: Vec<PathBuf>) -> Result<Vec<(String, PathBuf)>> {
        let mut found = Vec::new();
        for file in files {
            let name = path::relative(&files::slashed(top), &files::slashed(&file));
            let file_name = path::split(&name).1;
            let is_users_own = file.metadata().is_ok_and(|metadata| os::has_other_names(&metadata));
            // The engine creates an empty file merely to lock it.
            if files::has_content(&file)
                && !is_users_own
                && !file_name.ends_with(".lock.info")
                && !file.ends_with(names::BACKEND_RECORD)
                && (names::is_named_like_state(file_name) || starts_like_state(&file)?)
                && self.staged.get(&name) != Some(&hex::encode(digest::of_file(&file)?))
            {
                found.push((name, file));
            }
        }
        Ok(found)
    }
}

/// A name that sorts by time, and that no other run has.
pub fn new_run_id() -> String {
    // State must be rescued even if the system has no random bytes to give.
    let unique = random::hex(4).unwrap_or_else(|_| format!("{:08x}", std::process::id()));
    format!("{}-{unique}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"))
}

fn read_record<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    json::read_numbered(&path.to_string_lossy(), &fs_err::read(path)?, FORMAT)
}

fn starts_like_state(file: &Path) -> Result<bool> {
    let mut start = Vec::new();
    match fs_err::File::open(file).and_then(|file| file.take(512).read_to_end(&mut start)) {
        // The engine runs as we do, so it did not keep state in a file that we may not read.
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => return Ok(false),
        read => read?,
    };
    let start = String::from_utf8_lossy(&start);
    Ok(start.starts_with('{') && start.contains("\"serial\"") && start.contains("\"lineage\""))
}

pub(crate) fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    os::create_private_dir(&path.with_file_name(""))?;
    let mut file = fs_err::File::create(path)?;
    os::set_mode(path, 0o600)?;
    file.write_all(content)?;
    Ok(file.sync_all()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATE: &str = r#"{"version": 4, "serial": 1, "lineage": "x"}"#;

    /// Stages the first files, lets a run write the others, and gives the names of what is rescued.
    fn rescued(staged: &[(&str, &str)], written: &[(&str, &str)]) -> Vec<String> {
        let (slot, kept) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let top = slot.path().join("top");
        let write = |all: &[(&str, &str)]| {
            for (name, text) in all {
                files::write(&top.join(name), text.as_bytes(), false).unwrap();
            }
        };
        let rescue_dir = RescueDir::new(kept.path(), &Label::new("//app:run"), "default");
        let mut record = StageRecord::new(rescue_dir, "top", "app");
        write(staged);
        record.note_staged_state(&top, &Snapshot::take(&top).unwrap()).unwrap();
        record.save(slot.path()).unwrap();
        let saved = fs_err::File::open(slot.path().join(STAGE_RECORD_FILE)).unwrap().into_file();
        saved.set_modified(std::time::UNIX_EPOCH).unwrap();
        write(written);

        let record = StageRecord::load(slot.path()).unwrap().unwrap();
        record.rescue(slot.path(), kept.path()).unwrap();
        let found = Snapshot::take(kept.path()).unwrap().names_in(|_| true).into_iter();
        let mut names: Vec<_> =
            found.map(|name| name.split_once('/').unwrap().1.to_owned()).collect();
        names.retain(|name| name != RUN_RECORD_FILE);
        names.sort();
        names
    }

    #[test]
    fn state_is_known_by_its_name_or_its_content() {
        let written = [
            ("app/terraform.tfstate", "encrypted"),
            ("app/custom.json", STATE),
            ("elsewhere/a.tfstate", STATE),
            ("app/notes.txt", "no state"),
            ("app/empty.tfstate", ""),
            ("app/.terraform/terraform.tfstate", STATE),
            ("app/.terraform.tfstate.lock.info", "a lock"),
        ];
        assert_eq!(
            rescued(&[], &written),
            ["custom.json", "outside-root/elsewhere/a.tfstate", "terraform.tfstate"]
        );
    }

    #[test]
    fn state_that_was_staged_is_rescued_only_once_it_has_changed() {
        let staged = [("app/a.tfstate", STATE), ("app/b.tfstate", STATE)];
        assert_eq!(rescued(&staged, &[("app/b.tfstate", "newer")]), ["b.tfstate"]);
    }

    #[test]
    fn a_record_of_a_newer_format_is_refused() {
        let slot = tempfile::tempdir().unwrap();
        fs_err::write(slot.path().join(STAGE_RECORD_FILE), r#"{"format": 2}"#).unwrap();
        let problem = StageRecord::load(slot.path()).err().unwrap();
        assert_eq!(problem.remedy(), Some("upgrade rules_terraform"));
    }
}
