//! What a saved plan needs besides itself in order to be applied by another run: whom it is for,
//! and the files that were written while it was made.
//!
//! A plan is a zip, and the engines ignore entries that they do not know, so these go inside it.
//! An encrypted plan is no zip, and gets a side file with the same entries.

use crate::Target;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Cursor, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_engine::{StateLocation, files, os, report::word};
use tf_lockfile::hash;
use tf_manifest::Settings;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

/// Users store plans, so every later release has to read this format.
const FORMAT: u32 = 1;
const RECORD: &str = "rules_terraform/plan.json";
const FILES: &str = "rules_terraform/files/";

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    format: u32,
    target: String,
    workspace: String,
    state: StateLocation,
    /// The top of the stage in which it was made.
    stage: PathBuf,
    /// The digest of each value that `inputs_from` gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inputs_from: BTreeMap<String, String>,
    /// A side file is not encrypted, so it has no digest of these.
    #[serde(skip)]
    sensitive_variables: BTreeSet<String>,
    /// In a side file, the SHA-256 of the plan that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    plan_sha256: Option<String>,
}

/// A plan that this run may apply.
pub struct Opened {
    record: SavedPlan,
    zip: ZipArchive<Cursor<Vec<u8>>>,
}

impl SavedPlan {
    pub fn new(target: &Target, workspace: &str, state: StateLocation, top: &Path) -> Self {
        Self {
            format: FORMAT,
            target: target.label.clone(),
            inputs_from: upstream_digests(&target.settings),
            sensitive_variables: target.manifest.sensitive_variables.clone(),
            workspace: workspace.to_owned(),
            state,
            stage: top.to_owned(),
            plan_sha256: None,
        }
    }

    /// `written` are the stage paths of the files to carry along.
    pub fn attach(mut self, plan: &Path, written: &[String]) -> Result<()> {
        // Such as `-out=/dev/null`.
        if !plan.is_file() {
            return Ok(());
        }
        let bytes = fs_err::read(plan)?;
        let (mut zip, destination) = if is_zip(&bytes) {
            (ZipWriter::new_append(Cursor::new(bytes))?, plan.to_owned())
        } else {
            self.inputs_from.retain(|name, _| !self.sensitive_variables.contains(name));
            self.plan_sha256 = Some(hex::encode(hash::of_bytes(&bytes)));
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
            tf_engine::report::note(format_args!(
                "the plan is encrypted, so keep {} beside it; that file is not",
                destination.display()
            ));
        }
        Ok(())
    }

    /// Refuses a plan made for anything else, which the engines would apply.
    pub fn open(plan: &Path, target: &str, workspace: &str) -> Result<Opened> {
        let (name, again) = (
            plan.display(),
            format!("make it again with bazel run {} -- plan -out=<file>", word(target)),
        );
        let bytes = fs_err::read(plan).map_err(|why| {
            anyhow::anyhow!("cannot read the plan: {why}\n  fix: check the path, or {again}")
        })?;
        let (bytes, plan_sha256) = match is_zip(&bytes) {
            true => (bytes, None),
            false => {
                let side = side_file(plan);
                let missing = || {
                    format!(
                        "{name} is not a plan, or is an encrypted one without its side file {}\n  fix: bring that file, or {again}",
                        side.display()
                    )
                };
                (
                    fs_err::read(&side).ok().with_context(missing)?,
                    Some(hex::encode(hash::of_bytes(&bytes))),
                )
            }
        };
        let mut zip = ZipArchive::new(Cursor::new(bytes))
            .ok()
            .with_context(|| format!("{name} is damaged\n  fix: {again}"))?;
        let record: serde_json::Value = match zip.by_name(RECORD) {
            Ok(entry) => serde_json::from_reader(entry)
                .ok()
                .with_context(|| format!("{name} is damaged\n  fix: {again}"))?,
            Err(_) => bail!("{name} does not say which target it was made for\n  fix: {again}"),
        };
        ensure!(
            record["format"].as_u64() <= Some(FORMAT.into()),
            "{name} was made by a newer rules_terraform\n  fix: upgrade, or {again}"
        );
        let record: Self = serde_json::from_value(record)
            .ok()
            .with_context(|| format!("{name} is damaged\n  fix: {again}"))?;

        ensure!(
            record.plan_sha256 == plan_sha256,
            "the side file of {name} belongs to another plan\n  fix: {again}"
        );
        ensure!(
            record.target == target,
            "{name} was made for {}, not for {target}\n  fix: apply it with bazel run {} -- apply <file>",
            record.target,
            word(&record.target)
        );
        ensure!(
            record.workspace == workspace,
            "{name} was made for the workspace {:?}, but this run uses {workspace:?}\n  fix: set TF_WORKSPACE={}",
            record.workspace,
            word(&record.workspace)
        );
        Ok(Opened { record, zip })
    }
}

impl Opened {
    /// Refuses a plan that was made from outputs which have changed since.
    pub fn check_inputs(&self, settings: &Settings) -> Result<()> {
        for (name, digest) in upstream_digests(settings) {
            let source = &settings.inputs_from[&name];
            ensure!(
                self.record.inputs_from.get(&name).is_none_or(|planned| *planned == digest),
                "the output {:?} of {} has changed since the plan was made\n  fix: make it again with bazel run {} -- plan -out=<file>",
                source.output,
                source.binary,
                word(&self.record.target)
            );
        }
        Ok(())
    }

    /// Puts the files that the plan wrote back into the stage, and tells where its state is.
    pub fn restore(mut self, top: &Path, checkout: Option<&Path>) -> Result<StateLocation> {
        if let Some(made_in) =
            self.record.state.checkout.as_deref().filter(|made_in| Some(*made_in) != checkout)
        {
            bail!(
                "the plan would write the local state of the checkout {}\n  fix: apply it there, or plan again here",
                made_in.display()
            );
        }
        if self.record.stage != top {
            tf_engine::report::note(format_args!(
                "the plan was made in {}, so a value made from path.cwd or abspath() differs in this run",
                self.record.stage.display()
            ));
        }
        for index in 0..self.zip.len() {
            let entry = self.zip.by_index(index)?;
            let Some(name) = entry.name()?.strip_prefix(FILES).map(str::to_owned) else { continue };
            let stays_inside = Path::new(&name)
                .components()
                .all(|part| matches!(part, std::path::Component::Normal(_)));
            ensure!(stays_inside, "the plan's entry {name:?} leads out of the stage");
            let (path, mode) = (top.join(name), entry.unix_mode().unwrap_or(0o644));
            files::write(&path, entry, false)?;
            os::set_mode(&path, mode & 0o777)?;
        }
        Ok(self.record.state)
    }
}

/// The size and time of each file in a stage.
pub struct Snapshot(BTreeMap<String, (u64, SystemTime)>);

impl Snapshot {
    pub fn take(top: &Path) -> Result<Self> {
        let describe = |(name, path): (String, PathBuf)| {
            let metadata = fs_err::metadata(path)?;
            Ok((name, (metadata.len(), metadata.modified()?)))
        };
        files::regular_files(top)?.into_iter().map(describe).collect::<Result<_>>().map(Self)
    }

    pub fn written_since(&self, top: &Path) -> Result<Vec<String>> {
        let changed =
            Self::take(top)?.0.into_iter().filter(|(name, now)| self.0.get(name) != Some(now));
        Ok(changed.map(|(name, _)| name).filter(|name| !name.contains(".tfstate")).collect())
    }
}

fn upstream_digests(settings: &Settings) -> BTreeMap<String, String> {
    let values =
        settings.inputs.iter().filter(|(name, _)| settings.inputs_from.contains_key(*name));
    values
        .map(|(name, value)| (name.clone(), hex::encode(hash::of_bytes(value.as_bytes()))))
        .collect()
}

fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
}

fn side_file(plan: &Path) -> PathBuf {
    let mut name = plan.as_os_str().to_owned();
    name.push(".rules_terraform");
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(entries: &[(&str, &str)], top: &Path) -> Result<StateLocation> {
        let plan = top.join("plan");
        let mut zip = ZipWriter::new(fs_err::File::create(&plan)?);
        for (name, text) in entries {
            zip.start_file(*name, SimpleFileOptions::default())?;
            zip.write_all(text.as_bytes())?;
        }
        zip.finish()?;
        SavedPlan::open(&plan, "//app:terraform", "prod")?.restore(top, None)
    }

    const FORMAT_1: &str = r#"{"format": 1, "target": "//app:terraform", "workspace": "prod", "stage": "/stage",
        "state": {"address": "local", "local": {"path": "a.tfstate", "workspace_dir": "d"}}}"#;

    #[test]
    fn format_1_opens() {
        let top = tempfile::tempdir().unwrap();
        let entries =
            [("rules_terraform/plan.json", FORMAT_1), ("rules_terraform/files/app/x.zip", "built")];
        assert_eq!(open(&entries, top.path()).unwrap().local.unwrap().path, "a.tfstate");
        assert_eq!(fs_err::read_to_string(top.path().join("app/x.zip")).unwrap(), "built");
    }

    #[test]
    fn a_newer_format_and_an_escaping_entry_are_refused() {
        let top = tempfile::tempdir().unwrap();
        let error = |entries| open(entries, top.path()).err().unwrap().to_string();
        assert!(error(&[(RECORD, r#"{"format": 2}"#)]).contains("newer rules_terraform"));
        assert!(
            error(&[(RECORD, FORMAT_1), ("rules_terraform/files/../x", "")])
                .contains("leads out of the stage")
        );
    }
}
