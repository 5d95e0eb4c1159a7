//! The implicit `init`, whose only job is to configure the backend.

use crate::{Runfiles, Session, files};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    process::Command,
};
use tf_address::redact;
use tf_manifest::{Engine, LOCK_FILE, Manifest, Settings};

/// The settings that say where state is. No other is ever shown, because it may be a credential.
const ADDRESS_SETTINGS: [&str; 15] = [
    "address",
    "hostname",
    "organization",
    "storage_account_name",
    "container_name",
    "bucket",
    "namespace",
    "schema_name",
    "workspace_key_prefix",
    "prefix",
    "key",
    "path",
    "secret_suffix",
    "workspace_dir",
    "workspaces",
];

/// Where an initialised module keeps its state.
#[derive(Clone, Serialize, Deserialize)]
pub struct StateLocation {
    /// The backend's type and address, with no credentials.
    pub address: String,
    pub local: Option<LocalState>,
    /// The checkout, if the backend's paths had to be made absolute and so hold only there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<PathBuf>,
}

/// The paths of the local backend, from the module's directory unless they are absolute.
#[derive(Clone, Serialize, Deserialize)]
pub struct LocalState {
    pub path: String,
    pub workspace_dir: String,
}

impl Default for LocalState {
    fn default() -> Self {
        Self {
            path: "terraform.tfstate".to_owned(),
            workspace_dir: "terraform.tfstate.d".to_owned(),
        }
    }
}

impl LocalState {
    pub fn file_of(&self, workspace: &str) -> String {
        match workspace {
            "default" => self.path.clone(),
            other => format!("{}/{other}/terraform.tfstate", self.workspace_dir),
        }
    }
}

/// The `init` arguments for a target's backend settings. Files are copied into `scratch`, because
/// the engine takes a path with a `=` in it for a setting, and does not expect a BOM.
pub fn backend_arguments(
    settings: &Settings,
    runfiles: &Runfiles,
    scratch: &Path,
) -> Result<Vec<String>> {
    let mut values = Vec::new();
    for (index, key) in settings.backend_config_files.iter().enumerate() {
        let copy =
            scratch.join(format!("{index}-{}", tf_address::path::split(key).1.replace('=', "_")));
        files::write(&copy, files::without_bom(&fs_err::read(runfiles.path(key)?)?), false)?;
        values.push(copy.to_string_lossy().into_owned());
    }
    values.extend(settings.backend_config.iter().map(|(name, value)| format!("{name}={value}")));
    Ok(values.iter().map(|value| format!("-backend-config={value}")).collect())
}

/// The flags among `words` that OpenTofu needs in `init` too, to evaluate the backend's settings.
pub fn early_variables(manifest: &Manifest, words: &[String]) -> Vec<String> {
    let mut words = words.iter().filter(|_| manifest.engine == Engine::Tofu);
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let flag = word.trim_start_matches('-');
        if word.starts_with('-') && matches!(flag.split('=').next(), Some("var" | "var-file")) {
            flags.push(word.clone());
            flags.extend(if flag.contains('=') { None } else { words.next().cloned() });
        }
    }
    flags
}

/// With no backend block the engine would ignore them, and keep state where nobody expects it.
pub fn refuse_backend_settings(manifest: &Manifest, settings: &Settings) -> Result<()> {
    if manifest.backend.is_none()
        && !(settings.backend_config.is_empty() && settings.backend_config_files.is_empty())
    {
        bail!(
            "the target has backend settings, but {} has no backend block\n  fix: add the block, or remove the settings",
            manifest.label
        );
    }
    Ok(())
}

impl Session {
    /// Completes and runs an `init` command. It says nothing unless it fails.
    pub fn init(&mut self, manifest: &Manifest, mut command: Command) -> Result<StateLocation> {
        command.args([
            "-input=false",
            "-no-color",
            "-get=false",
            "-plugin-dir=.terraform/providers",
        ]);
        let output = self.capture(&mut command)?;
        if output.code != 0 {
            let said = format!("{}{}", output.stdout, output.stderr);
            let place = manifest
                .backend
                .as_ref()
                .map_or(String::new(), |backend| format!("{}: ", backend.place));
            bail!(
                "{place}the backend could not be initialised\n\n{}\n\n  fix: see the engine's message above. Give \
                 missing settings in the target's backend_config or backend_config_files, or in TF_CLI_ARGS_init",
                said.trim()
            );
        }
        // `init` drops the entries it sees no use for, and a saved plan needs the same lock to apply.
        files::write(
            &self.stage.root.join(LOCK_FILE),
            manifest.installed.run_lock.as_bytes(),
            false,
        )?;
        Ok(StateLocation::from_record(&self.backend_record()?))
    }

    /// What `init` has noted of the backend, credentials included.
    pub fn backend_record(&self) -> Result<Value> {
        files::read_json(&self.stage.root.join(".terraform/terraform.tfstate"))
    }
}

impl StateLocation {
    fn from_record(record: &Value) -> Self {
        let (kind, config) =
            (record["backend"]["type"].as_str().unwrap_or("unknown"), &record["backend"]["config"]);
        let shown = ADDRESS_SETTINGS.iter().filter_map(|name| match &config[name] {
            Value::Null => None,
            Value::String(text) => Some(format!(" {name}={}", redact(text))),
            other => Some(format!(" {name}={other}")),
        });
        let local = (kind == "local").then(|| {
            let setting = |name: &str, default| {
                config[name].as_str().filter(|text| !text.is_empty()).map_or(default, str::to_owned)
            };
            let LocalState { path, workspace_dir } = LocalState::default();
            LocalState {
                path: setting("path", path),
                workspace_dir: setting("workspace_dir", workspace_dir),
            }
        });
        Self { address: format!("{kind}{}", shown.collect::<String>()), local, checkout: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_shows_no_credentials() {
        let config = serde_json::json!({"address": "https://me:secret@h/state?token=secret", "password": "secret"});
        let record = serde_json::json!({"backend": {"type": "http", "config": config}});
        assert_eq!(StateLocation::from_record(&record).address, "http address=https://h/state");
    }
}
