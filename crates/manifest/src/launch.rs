//! The parts that the requests of all runnable targets share.

use serde::Deserialize;
use std::collections::BTreeMap;

/// The module that a target works on, and the engine it uses.
#[derive(Clone, Debug, Deserialize)]
pub struct Subject {
    /// The label of the runnable target itself.
    pub label: String,
    /// The key of the engine's executable.
    pub engine: String,
    /// Only for evidence, which an action never leaves.
    #[serde(default)]
    pub engine_version: String,
    /// The key of the module's manifest.
    pub manifest: String,
}

/// What a target adds to the engine's environment.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub workspace: String,
    pub env: BTreeMap<String, String>,
    pub env_inherit: Vec<String>,
}

/// What turns one root module into one deployment of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Each input's value, as JSON.
    pub inputs: BTreeMap<String, String>,
    /// The inputs that are other roots' outputs.
    pub inputs_from: BTreeMap<String, OutputOf>,
    /// Keys, weakest first.
    pub var_files: Vec<String>,
    pub backend_config: BTreeMap<String, String>,
    /// Keys, weakest first.
    pub backend_config_files: Vec<String>,
}

/// One output of one `terraform_binary`.
#[derive(Clone, Debug, Deserialize)]
pub struct OutputOf {
    /// The binary's label.
    pub binary: String,
    /// The key of its executable.
    pub executable: String,
    pub output: String,
}
