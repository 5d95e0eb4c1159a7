//! What a saved plan needs besides itself in order to be applied by another run: whom it is for,
//! and the files that were written while it was made.
//!
//! A plan is a zip, and the engines ignore entries that they do not know, so these go inside it.
//! An encrypted plan is no zip, and gets a side file with the same record, in which the files are
//! sealed. The bookmark of a remote run is JSON, and gets one more member. If the user asks for sealing
//! with age, each of these files is then sealed as a whole.

mod approved;
pub mod basis;
mod sealing;
mod written_files;

use crate::{
    Deployment, Mode, Root,
    backend::{NO_BACKEND, StateLocation},
    change::{MadePlan, PlanForm},
    cut_schemas,
    file_arguments::{InputFile, find_input},
    sealed_files,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    io::{Cursor, Write},
    path::{Path, PathBuf},
};
use tf_base::{Context, Label, Result, console, digest, files, json, problem};
use tf_engine::{Invocation, LocalPaths, ShownAddress, hcp::Bookmark};
use tf_protocol::{Manifest, OutputOf, Settings, member::Basis, names::SIDE_FILE_SUFFIX};
use tf_stage::{Snapshot, seal};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

/// Users store plans, so every later release has to read these formats. The second is the first with
/// sealed files, which an earlier release must not pass over.
const PLAIN_FORMAT: u32 = 1;
const SEALED_FORMAT: u32 = 2;
const RECORD: &str = "rules_terraform/plan.json";
const BOOKMARK_MEMBER: &str = "rules_terraform";

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedPlan {
    format: u32,
    target: Label,
    workspace: String,
    state: StoredLocation,
    /// The top of the stage in which it was made.
    stage: PathBuf,
    /// Whether that was not the target's usual stage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_stage_unusual: bool,
    /// Whether the target's variables were passed as flags, and were no files of the module.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    had_variable_flags: bool,
    /// Whether it was made with `-destroy`. Plans of earlier releases do not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    destroys: Option<bool>,
    /// The digest of each value that `inputs_from` gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inputs_from: BTreeMap<String, String>,
    /// In a side file, the SHA-256 of the plan that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    plan_sha256: Option<String>,
    /// Plans of the first release have none.
    basis: Option<Basis>,
}

/// A [`StateLocation`] as format 1 has it.
#[derive(Clone, Serialize, Deserialize)]
struct StoredLocation {
    /// The backend's type, a space and its settings.
    address: String,
    local: Option<LocalPaths>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout: Option<PathBuf>,
}

impl From<StateLocation> for StoredLocation {
    fn from(StateLocation { address, local, checkout }: StateLocation) -> Self {
        let address = address.map_or(NO_BACKEND.to_owned(), |address| address.to_string());
        Self { address, local, checkout }
    }
}

impl From<StoredLocation> for StateLocation {
    fn from(StoredLocation { address, local, checkout }: StoredLocation) -> Self {
        if address == NO_BACKEND {
            return Self { address: None, local, checkout };
        }
        let (kind, settings) = address.split_once(' ').unwrap_or((&address, ""));
        let address = ShownAddress { kind: kind.to_owned(), settings: settings.to_owned() };
        Self { address: Some(address), local, checkout }
    }
}

/// A plan that this run may apply.
pub(crate) struct OpenedPlan {
    record: SavedPlan,
    /// A bookmark has none.
    zip: Option<ZipArchive<Cursor<Vec<u8>>>>,
}

impl Deployment<'_> {
    /// Writes to `plan` what the engine has `made`, which may be the same file, with what another run needs to
    /// apply it. `before` is the stage before planning, and `written` are the stage paths of the files to carry along.
    pub(crate) fn save_plan(
        &mut self,
        made: &Path,
        plan: &Path,
        state: &StateLocation,
        before: &Snapshot,
        written: &[String],
    ) -> Result<()> {
        // Such as `-out=/dev/stdout`.
        if !made.is_file() {
            return Ok(());
        }
        let (root, bytes) = (self.root, fs_err::read(made)?);
        let mut record = SavedPlan {
            format: PLAIN_FORMAT,
            target: root.label.clone(),
            inputs_from: upstream_digests(&root.settings),
            workspace: self.workspace(),
            state: state.clone().into(),
            stage: self.known_top().to_owned(),
            is_stage_unusual: !self.stage.has_usual_path(),
            had_variable_flags: !self.variable_flags.is_empty() && self.variable_files.is_empty(),
            destroys: Some(self.runner.has_planned_destroy),
            plan_sha256: None,
            basis: Some(basis::of_plan(self, plan, before, written)?),
        };
        if !is_zip(&bytes) {
            // The record then lies outside the plan, where anyone may read it.
            record.inputs_from.retain(|name, _| !root.manifest.sensitive_variables.contains(name));
            record.basis.iter_mut().for_each(|basis| basis::forget_undeclared_files(basis, root));
        }

        if let Some(Bookmark(mut members)) = Bookmark::parse(&bytes) {
            members.insert(BOOKMARK_MEMBER.to_owned(), serde_json::to_value(&record)?);
            sealed_files::write(plan, &serde_json::to_vec(&members)?, None)?;
        } else if is_zip(&bytes) {
            let mut zip = ZipWriter::new_append(Cursor::new(bytes))?;
            written_files::add(&mut zip, &self.stage, written)?;
            cut_schemas::add_schemas(&mut zip, self.runner.cut_schemas.as_ref())?;
            sealed_files::write(plan, &record.finish(zip)?, None)?;
        } else {
            record.plan_sha256 = Some(digest::hex_of_bytes(&bytes));
            let (mut zip, side) = (ZipWriter::new(Cursor::new(Vec::new())), side_file(plan));
            if !written.is_empty() {
                record.format = SEALED_FORMAT;
                written_files::add_sealed(&mut zip, self, made, written)?;
            }
            sealed_files::write(plan, &bytes, None)?;
            sealed_files::write(&side, &record.finish(zip)?, Some(0o600))?;
            console::note(format_args!(
                "the plan is encrypted, so keep {} beside it",
                side.display()
            ));
        }
        if self.mode == Mode::Command && seal::is_sealed(plan) {
            console::note(format_args!("the plan is sealed in {}", plan.display()));
        }
        self.runner.recorder.add_plan_file(plan)
    }

    /// Refuses a plan that this run must not apply, and otherwise makes the stage as the plan left it.
    pub(crate) fn restore_saved_plan(&mut self, file: &Path) -> Result<(StateLocation, MadePlan)> {
        self.runner.recorder.add_plan_file(file)?;
        let OpenedPlan { record, zip } =
            SavedPlan::open(file, &self.root.label, &self.workspace())?;
        record.check_inputs(&self.root.settings)?;
        self.keep_path_of_plan(&record.stage);
        let mut made = MadePlan::saved(file)?;
        if (record.is_stage_unusual || record.stage != self.known_top())
            && made.form == PlanForm::Local
        {
            let plan = made.details.insert(self.read_plan(file)?);
            self.refuse_plan_of_other_path(plan, &record.stage, !record.is_stage_unusual)?;
        }
        made.destroys = record.destroys;
        if let Some(why) = self.driver.objection_to_destroy()
            && made
                .destroys
                .map_or_else(|| self.read_plan(file).map(|plan| plan.only_destroys()), Ok)?
        {
            return Err(why);
        }
        record.warn_of_changes(self)?;
        if self.root.manifest.backend_traits().chooses_workspace {
            // Only `init` selects the workspace, and it tells the engine where a remote run is.
            self.init_backend()?;
        }
        if let Some(made_in) = &record.state.checkout
            && Some(made_in) != self.root.launch.workspace().as_ref()
        {
            return Err(problem!(
                "the plan would write the local state of the checkout {}",
                made_in.display()
            )
            .fix("apply it there, or plan again here"));
        }
        if let Some(zip) = zip {
            if record.stage != self.known_top() {
                console::note(format_args!(
                    "the plan was made in {}, so a value made from path.cwd or abspath() differs in this run",
                    record.stage.display()
                ));
            }
            written_files::restore(zip, self).fix(plan_again(&record.target))?;
        }
        Ok((record.state.into(), made))
    }
}

impl Root<'_> {
    /// Whether `command` destroys the root, or applies a saved plan that says it does.
    pub fn is_destroyed_by(&self, command: &Invocation) -> bool {
        let record = command.applied_plan().and_then(|file| match find_input(self, file) {
            InputFile::OnDisk(path) => SavedPlan::record_in(&path),
            InputFile::Declared(_) => SavedPlan::record_in(&self.source_dir().ok()?.join(file)),
        });
        command.destroys() || record.is_some_and(|record| record.destroys == Some(true))
    }
}

impl SavedPlan {
    fn finish(&self, mut zip: ZipWriter<Cursor<Vec<u8>>>) -> Result<Vec<u8>> {
        zip.start_file(RECORD, SimpleFileOptions::default())?;
        zip.write_all(&serde_json::to_vec(self)?)?;
        Ok(zip.finish()?.into_inner())
    }

    pub(crate) fn record_in(plan: &Path) -> Option<Self> {
        Some(Self::read(plan, "").ok()?.record)
    }

    pub(crate) fn has_modules_of(&self, manifest: &Manifest) -> bool {
        self.basis.as_ref().is_some_and(|basis| basis::has_modules_of(basis, manifest))
    }

    /// Refuses a plan made for anything else, which the engines would apply.
    pub(crate) fn open(plan: &Path, target: &Label, workspace: &str) -> Result<OpenedPlan> {
        let opened = Self::read(plan, &plan_again(target))?;
        let (name, record) = (plan.display(), &opened.record);
        if record.target != *target {
            return Err(problem!("{name} was made for {}, not for {target}", record.target).fix(
                format!("apply it with bazel run {} -- apply <file>", record.target.shell_word()),
            ));
        }
        if record.workspace != workspace {
            return Err(problem!(
                "{name} was made for the workspace {:?}, but this run uses {workspace:?}",
                record.workspace
            )
            .fix(format!("set TF_WORKSPACE={}", console::shell_word(&record.workspace))));
        }
        Ok(opened)
    }

    /// `plan_again` is the remedy for most of what can be wrong.
    fn read(plan: &Path, plan_again: &str) -> Result<OpenedPlan> {
        let name = plan.display();
        let mut bytes = seal::read(plan)
            .context("cannot read the plan")
            .fix(format!("check the path, or {plan_again}"))?;
        let damaged = || problem!("{name} is damaged").fix(plan_again);
        let is_foreign = || {
            problem!(
                "{name} does not say which target it was made for, \
                 so the native CLI has made it, or planning has failed"
            )
            .fix(plan_again)
        };
        let parse = |record| {
            json::from_numbered::<Self>(&name.to_string(), record, SEALED_FORMAT).fix(plan_again)
        };

        let side = side_file(plan);
        if let Some(Bookmark(mut members)) = Bookmark::parse(&bytes) {
            match members.remove(BOOKMARK_MEMBER) {
                Some(record) => return Ok(OpenedPlan { record: parse(record)?, zip: None }),
                // The first release gave a bookmark a side file.
                None if side.exists() => {}
                None => return Err(is_foreign()),
            }
        }
        let mut plan_sha256 = None;
        if !is_zip(&bytes) {
            plan_sha256 = Some(digest::hex_of_bytes(&bytes));
            if !files::is_file(&side)? {
                return Err(problem!(
                    "{name} is not a plan, or is an encrypted one without its side file {}",
                    side.display()
                )
                .fix(format!("bring that file, or {plan_again}")));
            }
            bytes = seal::read(&side)?;
        }

        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(|_| damaged())?;
        let entry = zip.by_name(RECORD).map_err(|_| is_foreign())?;
        let record = parse(serde_json::from_reader(entry).map_err(|_| damaged())?)?;
        if record.plan_sha256 != plan_sha256 {
            return Err(problem!("the side file of {name} belongs to another plan").fix(plan_again));
        }
        Ok(OpenedPlan { record, zip: Some(zip) })
    }

    /// Refuses a plan that was made from outputs which have changed since.
    fn check_inputs(&self, settings: &Settings) -> Result<()> {
        for (name, digest) in upstream_digests(settings) {
            if self.inputs_from.get(&name).is_some_and(|planned| *planned != digest) {
                let OutputOf { output, binary, .. } = &settings.inputs_from[&name];
                return Err(problem!(
                    "the output {output:?} of {binary} has changed since the plan was made"
                )
                .fix(plan_again(&self.target)));
            }
        }
        Ok(())
    }

    /// Says which files and settings are no longer those that the plan was made from.
    fn warn_of_changes(&self, deployment: &mut Deployment) -> Result<()> {
        match &self.basis {
            Some(basis) => basis::warn_of_changes(basis, deployment)?,
            // Such a plan's local paths were made absolute, so they never look like the target's.
            None if self.state.checkout.is_some() => {}
            None => {
                let location = StateLocation::from(self.state.clone());
                basis::compare_printed_address(deployment, location.address.as_ref());
            }
        }
        Ok(())
    }
}

impl OpenedPlan {
    pub fn had_variable_flags(&self) -> bool {
        self.record.had_variable_flags
    }
}

fn plan_again(target: &Label) -> String {
    format!("make it again with bazel run {} -- plan -out=<file>", target.shell_word())
}

fn upstream_digests(settings: &Settings) -> BTreeMap<String, String> {
    let values =
        settings.inputs.iter().filter(|(name, _)| settings.inputs_from.contains_key(*name));
    values.map(|(name, value)| (name.clone(), digest::hex_of_bytes(value.as_bytes()))).collect()
}

fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
}

fn side_file(plan: &Path) -> PathBuf {
    files::with_suffix(plan, SIDE_FILE_SUFFIX)
}
