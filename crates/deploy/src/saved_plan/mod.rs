//! What a saved plan needs besides itself in order to be applied by another run: whom it is for,
//! and the files that were written while it was made.
//!
//! A plan is a zip, and the engines ignore entries that they do not know, so these go inside it.
//! An encrypted plan is no zip, and gets a side file with the same entries. The bookmark of a remote
//! run is JSON, and gets one more member.

pub mod basis;

use crate::{Deployment, StateLocation, backend::NO_BACKEND};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Cursor, Write},
    path::{Path, PathBuf},
};
use tf_base::{Context, Label, Result, console, digest, files, os, problem};
use tf_engine::{LocalPaths, ShownAddress, hcp::Bookmark};
use tf_protocol::{OutputOf, Settings, member::Basis};
use tf_stage::Stage;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

/// Users store plans, so every later release has to read this format.
const FORMAT: u32 = 1;
const RECORD: &str = "rules_terraform/plan.json";
const FILES: &str = "rules_terraform/files/";
const BOOKMARK_MEMBER: &str = "rules_terraform";

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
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
    /// The digest of each value that `inputs_from` gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inputs_from: BTreeMap<String, String>,
    /// A side file is not encrypted, so it has no digest of these.
    #[serde(skip)]
    sensitive_variables: BTreeSet<String>,
    #[serde(skip)]
    declared_files: BTreeSet<String>,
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

impl SavedPlan {
    pub(crate) fn new(deployment: &Deployment, state: &StateLocation, basis: Basis) -> Self {
        let root = deployment.root;
        Self {
            format: FORMAT,
            target: root.label.clone(),
            inputs_from: upstream_digests(&root.settings),
            sensitive_variables: root.manifest.sensitive_variables.clone(),
            declared_files: root.manifest.files.keys().cloned().collect(),
            workspace: deployment.workspace(),
            state: state.clone().into(),
            stage: deployment.stage.top.clone(),
            is_stage_unusual: !deployment.stage.has_usual_path(),
            had_variable_flags: !deployment.variable_flags.is_empty()
                && deployment.variable_files.is_empty(),
            plan_sha256: None,
            basis: Some(basis),
        }
    }

    /// `written` are the stage paths of the files to carry along.
    pub(crate) fn attach(mut self, plan: &Path, written: &[String]) -> Result<()> {
        // Such as `-out=/dev/null`.
        if !plan.is_file() {
            return Ok(());
        }
        let bytes = fs_err::read(plan)?;
        if let Some(Bookmark(mut members)) = Bookmark::parse(&bytes) {
            self.forget_secrets();
            members.insert(BOOKMARK_MEMBER.to_owned(), serde_json::to_value(&self)?);
            return files::replace(plan, &serde_json::to_vec(&members)?);
        }
        let (mut zip, destination) = if is_zip(&bytes) {
            (ZipWriter::new_append(Cursor::new(bytes))?, plan.to_owned())
        } else {
            self.forget_secrets();
            self.plan_sha256 = Some(digest::hex_of_bytes(&bytes));
            (ZipWriter::new(Cursor::new(Vec::new())), side_file(plan))
        };
        zip.start_file(RECORD, SimpleFileOptions::default())?;
        zip.write_all(&serde_json::to_vec(&self)?)?;
        for name in written {
            let mut file = fs_err::File::open(self.stage.join(name))?;
            let options = SimpleFileOptions::default()
                .unix_permissions(os::mode(&file.metadata()?))
                .large_file(file.metadata()?.len() >> 31 > 0);
            zip.start_file(format!("{FILES}{name}"), options)?;
            io::copy(&mut file, &mut zip)?;
        }
        files::replace(&destination, zip.finish()?.get_ref())?;
        if destination != plan {
            os::set_mode(&destination, 0o600)?;
            console::note(format_args!(
                "the plan is encrypted, so keep {} beside it. That file is not encrypted",
                destination.display()
            ));
        }
        Ok(())
    }

    /// For a record that lies outside the plan, where anyone may read it.
    fn forget_secrets(&mut self) {
        self.inputs_from.retain(|name, _| !self.sensitive_variables.contains(name));
        if let Some(basis) = &mut self.basis {
            basis::forget_undeclared_files(basis, &self.declared_files);
        }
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
        let mut bytes = fs_err::read(plan)
            .context("cannot read the plan")
            .fix(format!("check the path, or {plan_again}"))?;
        let damaged = || problem!("{name} is damaged").fix(plan_again);
        let is_foreign =
            || problem!("{name} does not say which target it was made for").fix(plan_again);
        let parse = |record: serde_json::Value| {
            if record["format"].as_u64() > Some(FORMAT.into()) {
                return Err(problem!("{name} was made by a newer rules_terraform")
                    .fix(format!("upgrade, or {plan_again}")));
            }
            serde_json::from_value::<Self>(record).map_err(|_| damaged())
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
            bytes = files::read_if_present(&side)?.ok_or_else(|| {
                problem!(
                    "{name} is not a plan, or is an encrypted one without its side file {}",
                    side.display()
                )
                .fix(format!("bring that file, or {plan_again}"))
            })?;
        }

        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(|_| damaged())?;
        let entry = zip.by_name(RECORD).map_err(|_| is_foreign())?;
        let record = parse(serde_json::from_reader(entry).map_err(|_| damaged())?)?;
        if record.plan_sha256 != plan_sha256 {
            return Err(problem!("the side file of {name} belongs to another plan").fix(plan_again));
        }
        Ok(OpenedPlan { record, zip: Some(zip) })
    }
}

impl OpenedPlan {
    /// Refuses a plan that was made from outputs which have changed since.
    pub fn check_inputs(&self, settings: &Settings) -> Result<()> {
        for (name, digest) in upstream_digests(settings) {
            if self.record.inputs_from.get(&name).is_some_and(|planned| *planned != digest) {
                let OutputOf { output, binary, .. } = &settings.inputs_from[&name];
                return Err(problem!(
                    "the output {output:?} of {binary} has changed since the plan was made"
                )
                .fix(plan_again(&self.record.target)));
            }
        }
        Ok(())
    }

    /// Says which files and settings are no longer those that the plan was made from.
    pub fn warn_of_changes(&self, deployment: &mut Deployment) -> Result<()> {
        match &self.record.basis {
            Some(basis) => basis::warn_of_changes(basis, deployment)?,
            // Such a plan's local paths were made absolute, so they never look like the target's.
            None if self.record.state.checkout.is_some() => {}
            None => {
                let location = StateLocation::from(self.record.state.clone());
                basis::compare_printed_address(deployment, location.address.as_ref());
            }
        }
        Ok(())
    }

    /// The top of the stage in which the plan was made, and whether that was the usual one.
    pub fn stage(&self) -> (&Path, bool) {
        (&self.record.stage, !self.record.is_stage_unusual)
    }

    pub fn had_variable_flags(&self) -> bool {
        self.record.had_variable_flags
    }

    /// Puts the files that the plan wrote back into the stage, and tells where its state is.
    pub fn restore(mut self, stage: &Stage, checkout: Option<&Path>) -> Result<StateLocation> {
        if let Some(made_in) = &self.record.state.checkout
            && Some(made_in.as_path()) != checkout
        {
            return Err(problem!(
                "the plan would write the local state of the checkout {}",
                made_in.display()
            )
            .fix("apply it there, or plan again here"));
        }
        let Some(zip) = &mut self.zip else { return Ok(self.record.state.into()) };
        if self.record.stage != stage.top {
            console::note(format_args!(
                "the plan was made in {}, so a value made from path.cwd or abspath() differs in this run",
                self.record.stage.display()
            ));
        }
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            let Some(name) = entry.name()?.strip_prefix(FILES).map(str::to_owned) else { continue };
            let stays_inside = Path::new(&name)
                .components()
                .all(|part| matches!(part, std::path::Component::Normal(_)));
            if !stays_inside {
                return Err(problem!("the plan's entry {name:?} leads out of the stage")
                    .fix(plan_again(&self.record.target)));
            }
            let (path, mode) = (stage.private_path(&name)?, entry.unix_mode().unwrap_or(0o644));
            files::write(&path, entry, false)?;
            os::set_mode(&path, mode & 0o777)?;
        }
        Ok(self.record.state.into())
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
    files::with_suffix(plan, ".rules_terraform")
}

#[cfg(test)]
mod tests {
    use super::*;
    use tf_stage::{RescueDir, StageOptions};

    fn stage(name: &str) -> Stage {
        let rescue_dir =
            RescueDir::new(Path::new("unused"), &Label::of("saved_plan", name), "default");
        let options =
            StageOptions { rescue_dir, survives_restart: false, top_name: "top", work_dir: "" };
        Stage::create(options, |_| Ok(())).unwrap()
    }

    fn open(entries: &[(&str, &str)], stage: &Stage) -> Result<StateLocation> {
        let plan = stage.scratch("plan");
        let mut zip = ZipWriter::new(fs_err::File::create(&plan)?);
        for (name, text) in entries {
            zip.start_file(*name, SimpleFileOptions::default())?;
            zip.write_all(text.as_bytes())?;
        }
        zip.finish()?;
        SavedPlan::open(&plan, &Label::new("//app:terraform"), "prod")?.restore(stage, None)
    }

    const FORMAT_1: &str = r#"{"format": 1, "target": "//app:terraform", "workspace": "prod", "stage": "/stage",
        "state": {"address": "local", "local": {"path": "a.tfstate", "workspace_dir": "d"}}}"#;

    #[test]
    fn format_1_opens() {
        let stage = stage("opens");
        let entries =
            [("rules_terraform/plan.json", FORMAT_1), ("rules_terraform/files/app/x.zip", "built")];
        assert_eq!(open(&entries, &stage).unwrap().local.unwrap().path, "a.tfstate");
        assert_eq!(fs_err::read_to_string(stage.top.join("app/x.zip")).unwrap(), "built");
        stage.close().unwrap();
    }

    #[test]
    fn a_newer_format_and_an_escaping_entry_are_refused() {
        let stage = stage("refused");
        let error = |entries| open(entries, &stage).err().unwrap().to_string();
        assert!(error(&[(RECORD, r#"{"format": 2}"#)]).contains("newer rules_terraform"));
        assert!(
            error(&[(RECORD, FORMAT_1), ("rules_terraform/files/../x", "")])
                .contains("leads out of the stage")
        );
        stage.close().unwrap();
    }
}
