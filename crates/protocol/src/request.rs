//! The parts that the requests of all runnable targets share.

use crate::RunfilesKey;
use serde::Deserialize;
use std::collections::BTreeMap;
use tf_base::Label;

/// What the rules tell every target that runs an engine on a root.
#[derive(Deserialize)]
pub struct RootRequest {
    #[serde(rename = "subject")]
    pub root: RootRef,
    pub environment: Environment,
    #[serde(default)]
    pub settings: Settings,
    /// Only a binary has this attribute.
    #[serde(default)]
    pub writes: Vec<String>,
}

/// The root module that a target works on, and the engine that it uses.
#[derive(Clone, Deserialize)]
pub struct RootRef {
    /// The runnable target itself.
    pub label: Label,
    #[serde(rename = "engine")]
    pub engine_program: RunfilesKey,
    /// Empty for a toolchain of the user's that does not tell.
    #[serde(default)]
    pub engine_version: String,
    pub manifest: RunfilesKey,
    /// From each provider's executable to the schema that the build has saved. It is empty if schemas are
    /// not to be cut down.
    #[serde(default)]
    pub schemas: BTreeMap<RunfilesKey, RunfilesKey>,
}

/// What a target adds to the engine's environment.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub workspace: String,
    pub env: BTreeMap<String, String>,
    pub env_inherit: Vec<String>,
}

/// What turns one root module into one deployment of it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Each input's value, as JSON.
    pub inputs: BTreeMap<String, String>,
    /// The inputs that are other roots' outputs.
    pub inputs_from: BTreeMap<String, OutputOf>,
    /// Weakest first.
    pub var_files: Vec<RunfilesKey>,
    pub backend_config: BTreeMap<String, String>,
    /// Weakest first.
    pub backend_config_files: Vec<RunfilesKey>,
    /// Workspace paths, weakest first. Bazel knows nothing of these files.
    pub local_var_files: Vec<String>,
    /// Each sees a plan's JSON, and can veto it.
    pub plan_checks: Vec<Program>,
    /// It prints variables for this root alone.
    pub env_from: Option<Program>,
    /// The binaries that a stack runs first, besides those of `inputs_from`.
    pub after: Vec<Label>,
    /// The binaries whose outputs a Terragrunt unit reads. They are among `after` too.
    pub dependencies: Vec<Dependency>,
    /// Present in a preview. A stack gives it, and no target does.
    #[serde(skip)]
    pub preview: Option<crate::preview::PreviewInputs>,
}

#[derive(Clone, Deserialize)]
pub struct Dependency {
    pub binary: Label,
    pub executable: RunfilesKey,
}

/// An executable target or a script of the user's.
#[derive(Clone, Deserialize)]
pub struct Program {
    pub label: Label,
    pub executable: RunfilesKey,
}

/// One output of one `terraform_binary`.
#[derive(Clone, Deserialize)]
pub struct OutputOf {
    pub binary: Label,
    pub executable: RunfilesKey,
    pub output: String,
}
