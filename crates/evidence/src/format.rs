//! The JSON files of evidence. Users store them, so a later release may add fields but must keep
//! these, with their names and types.

use serde::Serialize;
use serde_json::Value;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_address::{ProviderAddress, Version};
use tf_base::Label;
use tf_protocol::{
    Engine,
    member::{ApprovalKind, Status},
};

pub const FORMAT: u32 = 1;

/// `driver_meta.json`
#[derive(Serialize)]
pub struct Meta<'a> {
    pub run_id: &'a str,
    pub target: &'a Label,
    pub module: &'a Label,
    pub command: &'a str,
    pub started: String,
    pub run_by: Option<String>,
    /// Absent outside a git checkout.
    pub commit: Option<&'a str>,
    pub is_dirty: Option<bool>,
    pub engine: EngineRelease<'a>,
    pub providers: Vec<ProviderRelease<'a>>,
    pub modules: Vec<CalledModule<'a>>,
    pub backend: UsedBackend<'a>,
    pub workspace: String,
    /// Only the names of variables.
    pub environment: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terragrunt: Option<RunUnit<'a>>,
}

#[derive(Serialize)]
pub struct RunUnit<'a> {
    /// Its directory in the workspace.
    pub unit: &'a str,
    /// Redacted.
    pub source: String,
    /// Absent until Terragrunt has made it.
    pub work_dir: Option<&'a Path>,
}

#[derive(Serialize)]
pub struct EngineRelease<'a> {
    pub name: Engine,
    pub version: &'a str,
}

#[derive(Serialize)]
pub struct ProviderRelease<'a> {
    pub address: &'a ProviderAddress,
    pub version: &'a Version,
    pub hash: &'a str,
}

#[derive(Serialize)]
pub struct CalledModule<'a> {
    pub key: &'a str,
    /// Redacted.
    pub source: String,
    pub version: Option<&'a str>,
}

#[derive(Serialize)]
pub struct UsedBackend<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub address: Option<String>,
}

/// `inputs_tfvars.json`
#[derive(Serialize)]
pub struct GivenInputs<'a> {
    pub names: Vec<&'a String>,
    pub sha256: String,
    pub from: BTreeMap<&'a str, InputSource<'a>>,
    pub var_files: Vec<&'a str>,
    /// Where a unit's `inputs.auto.tfvars.json` was. It is removed with the stage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct InputSource<'a> {
    pub target: &'a Label,
    pub output: &'a str,
}

/// `<number>_<command>.json`
#[derive(Serialize)]
pub struct Envelope {
    pub arguments: Vec<String>,
    pub started: String,
    pub seconds: f64,
    pub exit_code: i32,
    pub stdout: Log,
    pub stderr: Log,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Log {
    File(String),
    /// With the reason.
    Withheld(&'static str),
}

/// `driver_result.json`
#[derive(Serialize)]
pub struct RunResult<'a> {
    pub status: Status,
    pub reason: Option<String>,
    pub exit_code: i32,
    pub finished: String,
    /// The envelopes' names, in order.
    pub steps: Vec<String>,
    pub outputs: Option<BTreeMap<&'a str, MaskedOutput>>,
    /// Absent if nothing was applied.
    pub approval: Option<GivenApproval>,
    pub plan_sha256: Option<&'a str>,
    /// Whether each has passed.
    pub plan_checks: &'a BTreeMap<Label, bool>,
    pub state_serial_before: Option<u64>,
    pub state_serial_after: Option<u64>,
}

#[derive(Serialize)]
pub struct GivenApproval {
    pub how: ApprovalKind,
    pub by: Option<String>,
}

#[derive(Serialize)]
pub struct MaskedOutput {
    pub sensitive: bool,
    pub value: Value,
}
