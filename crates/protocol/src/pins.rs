//! How `//terraform:lock` has the extensions write or check the files of pins.
//!
//! It puts an [`Action`] in a temporary directory, and names that directory in [`VARIABLE`] for one
//! Bazel command. Each engine's extension then leaves a [`Report`] there.

use crate::Engine;
use serde::{Deserialize, Serialize};
use tf_base::Problem;

/// `terraform/private/extension/extension.bzl` reads it.
pub const VARIABLE: &str = "RULES_TERRAFORM_PINS_REQUEST";
pub const ACTION_FILE: &str = "action.json";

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

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub warnings: Vec<Problem>,
    pub notes: Vec<String>,
    pub problems: Vec<Problem>,
}

pub fn report_file(engine: Engine) -> String {
    format!("{engine}.json")
}
