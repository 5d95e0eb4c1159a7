//! How `//terraform:lock` has the extensions write or check the files of pins.
//!
//! It puts an [`Action`] and the [`Usage`] in a temporary directory, and names that in [`VARIABLE`] for one
//! Bazel command. Each engine's extension then leaves a [`Report`] there.

use crate::Engine;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tf_base::Problem;

/// `terraform/private/extension/extension.bzl` reads it.
pub const VARIABLE: &str = "RULES_TERRAFORM_PINS_REQUEST";
pub const ACTION_FILE: &str = "action.json";
pub const USAGE_FILE: &str = "usage.json";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Writes the file, and moves no pin.
    Write,
    /// Writes it with the newest versions and commits.
    Upgrade,
    /// Changes nothing, and reports what `Write` would change.
    Check,
}

/// Which of our rules the workspace uses, and so which tools. An extension cannot ask Bazel that.
#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    /// Such as `terraform_policy`.
    pub rules: BTreeSet<String>,
    /// False if more may be in use.
    pub is_whole: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub warnings: Vec<Problem>,
    pub notes: Vec<String>,
    pub problems: Vec<Problem>,
}

pub fn report_file(engine: Engine) -> String {
    format!("{engine}.json")
}
