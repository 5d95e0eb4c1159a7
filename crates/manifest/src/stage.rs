//! What `tf-assemble` tells the programs that stage and run a module.

use crate::{Engine, Place};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub engine: Engine,
    /// The label of the root module.
    pub label: String,
    /// The stage path in which the engine runs.
    pub root: String,
    /// From stage path to key.
    pub files: BTreeMap<String, String>,
    pub packages: Vec<ModulePackage>,
    /// The content of `.terraform/modules/modules.json`.
    pub modules_json: String,
    /// The stage path of each module, by its key in `modules.json`.
    pub module_dirs: BTreeMap<String, String>,
    /// The staged modules that come from the workspace.
    pub sources: Vec<SourceDir>,
    /// Whether any module calls a function that reads files.
    pub reads_files: bool,
    pub requirements: Vec<Requirement>,
    /// The versions of the providers built in the repository, by `namespace/name`.
    pub built_providers: BTreeMap<String, String>,
    /// Where the hub looks up providers of the public registries, if elsewhere.
    pub registry: Option<String>,
    /// Empty in the manifests of targets that must work without a lock.
    pub installed: Installed,
    pub backend: Option<Backend>,
    pub disposable_state: bool,
    /// The hub's values for `source` and `version` expressions.
    pub vars: BTreeMap<String, String>,
    /// The variables that the root module declares.
    pub variables: BTreeSet<String>,
    /// Those of them whose values the engine hides.
    pub sensitive_variables: BTreeSet<String>,
    /// Those of them that it takes to reach state, because the backend or encryption uses them.
    pub early_variables: BTreeSet<String>,
    /// Pairs of a provider's local name and an alias that the root expects from a caller.
    pub configuration_aliases: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceDir {
    /// The target that declares the directory's files.
    pub label: String,
    /// A path in the workspace.
    pub source: String,
    /// The same, unless the module was moved to where its caller expects it.
    pub stage: String,
    /// Patterns, from the directory, of the files that are left out on purpose.
    pub exclude: Vec<String>,
}

/// A remote module's package, to be unpacked for one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModulePackage {
    /// A stage path.
    pub dir: String,
    /// The key of a zip archive.
    pub archive: String,
}

/// One place that needs a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Requirement {
    pub address: String,
    pub constraint: Option<String>,
    pub place: Place,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Installed {
    pub providers: Vec<Provider>,
    /// Lists every installed provider with real hashes: state and saved plans need them.
    pub run_lock: String,
    /// Lists only the required providers, without hashes, which spares the engine reading them.
    pub check_lock: String,
    /// The command that updates the committed lock.
    pub updater: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provider {
    pub address: String,
    /// The package's directory, relative to `.terraform/providers`.
    pub dir: String,
    /// From the path inside the package to its key.
    pub files: BTreeMap<String, String>,
    pub h1: String,
    /// False for an entry of the lock that only old state may still need.
    pub required: bool,
}

/// A `backend` block, or a `cloud` block under the kind `cloud`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backend {
    pub kind: String,
    pub place: Place,
}
