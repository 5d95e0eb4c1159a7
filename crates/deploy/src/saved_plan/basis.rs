//! What a plan was made from, so that the run which applies it can tell what has changed since.
//!
//! A plan holds the configuration and the variables' values, but not the files that are read while
//! applying, such as a provisioner's script. It also keeps its backend's settings, whatever the
//! target says by then.

use crate::{Deployment, checkout::source_of, state_address};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::path;
use tf_base::{Result, console, digest, files, problem};
use tf_engine::ShownAddress;
use tf_protocol::names::{BACKEND_RECORD, IGNORE_FILE, LOCK_FILE, is_named_like_state};
use tf_stage::Snapshot;

const MOST_NAMES_SHOWN: usize = 10;

/// Saved plans store this, so its fields must keep their names.
#[derive(Serialize, Deserialize)]
pub(crate) struct Basis {
    /// The state address, as the target's settings give it.
    address: Option<String>,
    /// The digest of each staged file, by its stage path. It is empty for a file that must have none.
    files: BTreeMap<String, String>,
    /// The digests of the target's variables and remote modules, by what messages call them.
    settings: BTreeMap<String, String>,
}

impl Basis {
    /// `before` is the stage before planning, and `written` is what the plan has changed in it.
    pub fn of_plan(
        deployment: &mut Deployment,
        plan: &Path,
        before: &Snapshot,
        written: &[String],
    ) -> Result<Self> {
        let checkout = deployment.root.launch.workspace().unwrap_or_default();
        let own_path = plan.strip_prefix(checkout).map(files::slashed).ok();
        let mut files = BTreeMap::new();
        for name in before.files().filter(|name| is_users(deployment, name)) {
            // An older plan may lie in the module's directory.
            let is_plan = name.contains(".tfplan")
                || own_path
                    .as_ref()
                    .is_some_and(|own| name.trim_end_matches(".rules_terraform") == own);
            let digest = if is_plan || written.iter().any(|other| other == name) {
                None
            } else {
                digest_of(&deployment.stage.top.join(name))?
            };
            files.insert(name.to_owned(), digest.unwrap_or_default());
        }
        let address = current_address(deployment)?;
        Ok(Self { address, files, settings: settings_of(deployment)? })
    }

    /// For a record that is less well guarded than its plan. A short secret can be guessed from its digest.
    pub fn forget_variables(&mut self) {
        for (name, digest) in self.files.iter_mut().chain(&mut self.settings) {
            if name.contains(".tfvars") || name == INPUTS {
                digest.clear();
            }
        }
    }

    pub fn warn_of_changes(&self, deployment: &mut Deployment) -> Result<()> {
        let mut changes = self.changes(deployment)?;
        if !changes.is_empty() {
            let more = changes.len().saturating_sub(MOST_NAMES_SHOWN);
            changes.truncate(MOST_NAMES_SHOWN);
            if more > 0 {
                changes.push(format!("and {more} more"));
            }
            console::note(
                problem!("warning: these differ from when the plan was made\n    {}", changes.join("\n    "))
                    .fix("the plan keeps its configuration and variables, but a provisioner or a provider reads a file as it is now. If that matters, plan again"),
            );
        }
        match current_address(deployment) {
            Ok(now) if now == self.address => {}
            Ok(now) => warn_of_address(self.address.as_deref(), now.as_deref()),
            Err(_) => console::note(
                "warning: the target's state address cannot be worked out here, so it was not compared with the plan's",
            ),
        }
        Ok(())
    }

    fn changes(&self, deployment: &Deployment) -> Result<Vec<String>> {
        let manifest = &deployment.root.manifest;
        let workspace_path = |name: &str| match manifest.files.get(name) {
            Some(key) => key.source_path().to_owned(),
            None => source_of(manifest, name),
        };
        let mut changes = BTreeSet::new();
        for (name, planned) in self.files.iter().filter(|(_, planned)| !planned.is_empty()) {
            match digest_of(&deployment.stage.top.join(name))? {
                Some(now) if now == *planned => false,
                Some(_) => changes.insert(workspace_path(name)),
                None => changes.insert(format!("{} (gone)", workspace_path(name))),
            };
        }
        for name in manifest.files.keys().filter(|name| is_users(deployment, name)) {
            let is_known = self.files.contains_key(name) || is_named_like_state(name);
            if !is_known && deployment.stage.top.join(name).is_file() {
                changes.insert(format!("{} (new)", workspace_path(name)));
            }
        }
        let now = settings_of(deployment)?;
        for name in now.keys().chain(self.settings.keys()) {
            let planned = self.settings.get(name);
            if planned != now.get(name) && !planned.is_some_and(String::is_empty) {
                changes.insert(name.clone());
            }
        }
        Ok(changes.into_iter().collect())
    }
}

/// For a plan that has no basis, and so only the address that it prints before an apply. Releases
/// differ in which settings that holds, so only those that both have are compared.
pub(super) fn compare_printed_address(deployment: &Deployment, planned: Option<&ShownAddress>) {
    let root = deployment.root;
    let now = root.manifest.backend.as_ref().map(|backend| {
        let settings = state_address::declared_settings(root, &root.scope(&deployment.invocation))?;
        Ok::<_, tf_base::Problem>(settings.address(&backend.kind, &root.env)?.shown())
    });
    let Ok(now) = now.transpose() else { return };
    let differs = match (planned, &now) {
        (Some(planned), Some(now)) => {
            let [before, after] = [planned, now].map(|address| {
                BTreeMap::from_iter(
                    address.settings.split(' ').filter_map(|word| word.split_once('=')),
                )
            });
            planned.kind != now.kind
                || before
                    .iter()
                    .any(|(name, value)| after.get(name).is_some_and(|now| now != value))
        }
        (planned, now) => planned.is_some() != now.is_some(),
    };
    if differs {
        let [planned, now] =
            [planned, now.as_ref()].map(|address| address.map(ToString::to_string));
        warn_of_address(planned.as_deref(), now.as_deref());
    }
}

fn warn_of_address(planned: Option<&str>, now: Option<&str>) {
    let [planned, now] = [planned, now].map(|address| address.unwrap_or("no backend"));
    console::note(
        problem!("warning: the target's state address has changed since the plan was made\n    then: {planned}\n    now:  {now}")
            .fix("the plan keeps the backend settings that it was made with. To use the new ones, plan again"),
    );
}

/// `None` if the target keeps no state.
fn current_address(deployment: &mut Deployment) -> Result<Option<String>> {
    let root = deployment.root;
    let declared = state_address::declared_settings(root, &root.scope(&deployment.invocation));
    let address = match declared
        .and_then(|settings| state_address::of(root, &settings, &root.env.workspace()))
    {
        Ok(address) => address,
        Err(_) => {
            if !deployment.stage.work_dir.join(BACKEND_RECORD).exists() {
                deployment.init_backend()?;
            }
            state_address::of(root, &deployment.backend_settings()?, &root.env.workspace())?
        }
    };
    Ok(address.map(|address| address.shown))
}

const INPUTS: &str = "the target's inputs";

fn settings_of(deployment: &Deployment) -> Result<BTreeMap<String, String>> {
    let (root, mut settings) = (deployment.root, BTreeMap::new());
    let mut own_inputs = root.settings.inputs.clone();
    own_inputs.retain(|name, _| !root.settings.inputs_from.contains_key(name));
    if !own_inputs.is_empty() {
        settings.insert(INPUTS.to_owned(), digest::hex_of_bytes(&serde_json::to_vec(&own_inputs)?));
    }
    for key in &root.settings.var_files {
        settings.insert(
            key.source_path().to_owned(),
            digest::hex_of_bytes(&root.launch.runfiles.read(key)?),
        );
    }
    // The name of a package's repository follows from its pin.
    for package in &root.manifest.packages {
        let name = format!("the remote module {}", path::split(&package.dir).1);
        settings.insert(name, digest::fingerprint(&[package.archive.as_str()]));
    }
    Ok(settings)
}

/// Whether a staged file is neither ours nor the engine's.
fn is_users(deployment: &Deployment, stage_path: &str) -> bool {
    !stage_path
        .split('/')
        .any(|part| matches!(part, ".terraform" | ".git" | LOCK_FILE | IGNORE_FILE))
        && !deployment.variable_files.iter().any(|ours| ours == stage_path)
}

/// `None` if there is no such file.
fn digest_of(file: &Path) -> Result<Option<String>> {
    if !file.is_file() {
        return Ok(None);
    }
    Ok(Some(hex::encode(digest::of_file(file)?)))
}
