//! How `//terraform:lock` has the extensions write or check the files of pins.
//!
//! It puts an [`Action`] and the [`Usage`] in a temporary directory, and names that in [`VARIABLE`] for one
//! Bazel command. Each engine's extension then leaves a [`Report`] there.

use crate::{Engine, outdated::Findings};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::SafeUrl;
use tf_base::Problem;

/// `terraform/private/extension/extension.bzl` reads it.
pub const VARIABLE: &str = "RULES_TERRAFORM_PINS_REQUEST";
pub const ACTION_FILE: &str = "action.json";
/// What follows `-upgrade`. It may be absent.
pub const NAMES_FILE: &str = "names.json";
pub const USAGE_FILE: &str = "usage.json";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Writes the file, and moves no pin but those of the modules in [`NAMES_FILE`].
    Write,
    /// Writes it with the newest versions and commits.
    Upgrade,
    /// Changes nothing, and reports what `Write` would change.
    Check,
    /// Changes nothing, and reports newer versions.
    Outdated,
}

/// What the workspace's targets use. An extension cannot ask Bazel that.
#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    /// Such as `terraform_policy`. They tell which tools are needed.
    pub rules: BTreeSet<String>,
    /// What binaries and plan tests give their roots, by the root's directory.
    #[serde(default)]
    pub variables: BTreeMap<String, BTreeSet<GivenVariables>>,
    /// False if more may be in use.
    pub is_whole: bool,
}

/// The attributes of one binary or plan test that can choose a module. The pins store this.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GivenVariables {
    /// Its `TF_VAR_` variables, without that prefix.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Each value is JSON.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    /// Paths in the workspace, weakest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub var_files: Vec<String>,
    /// Empty for the default.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub workspace: String,
}

impl GivenVariables {
    /// Takes what counts from a target's `env`.
    pub fn add_env(&mut self, env: BTreeMap<String, String>) {
        for (name, value) in env {
            if let Some(variable) = name.strip_prefix("TF_VAR_") {
                self.env.insert(variable.to_owned(), value);
            } else if name == "TF_WORKSPACE" {
                self.workspace = value;
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub warnings: Vec<Problem>,
    pub notes: Vec<String>,
    pub problems: Vec<Problem>,
    /// Those of the names in [`NAMES_FILE`] that are modules.
    pub matched: BTreeSet<SafeUrl>,
    /// What `-upgrade` could be given.
    pub modules: BTreeSet<String>,
    pub outdated: Findings,
}

pub fn report_file(engine: Engine) -> String {
    format!("{engine}.json")
}
