//! What `tf-assemble` tells the programs that stage and run a module.

use crate::{Engine, Generation, RunfilesKey, names::TERRAGRUNT_CACHE};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::{Platform, ProviderAddress, ProviderConstraint, SafeUrl, Version, path};
use tf_base::{Label, Place, Problem, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub engine: Engine,
    /// The label of the root module.
    pub label: Label,
    /// The stage path in which the engine runs.
    pub root: String,
    /// The declared files, by their stage path.
    pub files: BTreeMap<String, RunfilesKey>,
    pub packages: Vec<ModulePackage>,
    /// Every module call in the tree, by the names of the calls that lead to it, joined by dots.
    pub calls: BTreeMap<String, ModuleCall>,
    /// The staged modules that come from the workspace.
    pub sources: Vec<SourceDir>,
    /// Whether any module names a file or directory in a way that static evaluation can see.
    pub names_paths: bool,
    /// Whether any module mentions `path.cwd` or `abspath`, whose values hold the stage's own path.
    pub uses_absolute_path: bool,
    /// Whether any module mentions the `local-exec` provisioner.
    pub runs_commands: bool,
    /// Whether any module mentions a feature with which one of the usual providers starts a program.
    pub runs_commands_in_plans: bool,
    /// Whether any module has a `terraform_remote_state` or a `tfe_outputs`.
    pub reads_state: bool,
    /// Why a remote module is missing. Bazel lays each module out a second time, without providers,
    /// for updaters and offline tests. That action leaves the failure to whoever reads this, or a
    /// build would print it twice. In one of `variants` it may be any problem.
    pub failure: Option<Problem>,
    /// The same root with other modules, which the variables of some of its binaries choose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Manifest>,
    /// The values that chose these modules, as `TF_VAR_` text. A check takes them if it has none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub chosen_by: BTreeMap<String, String>,
    pub requirements: Vec<Requirement>,
    pub required_versions: BTreeSet<RequiredVersion>,
    /// The directories of test files whose modules are installed, besides the usual ones.
    pub test_directories: Vec<String>,
    /// Whether the `source` or `version` of any call is an expression.
    pub has_variable_calls: bool,
    /// The versions of the providers built in the repository, by `namespace/name`.
    pub built_providers: BTreeMap<String, String>,
    /// Where the hub looks up providers of the public registries, if elsewhere.
    pub registry: Option<String>,
    /// What `localterraform.com` stands for, if the hub could tell.
    pub backend_host: Option<String>,
    /// Empty in the manifests of targets that must work without a lock.
    pub installed: Installed,
    pub backend: Option<Backend>,
    /// Whether each run starts from empty state. It never does with a backend.
    pub disposable_state: bool,
    /// Whether a run sees only declared files, although it has a checkout.
    pub hermetic: bool,
    /// The hub's values for `source` and `version` expressions.
    pub vars: BTreeMap<String, String>,
    /// The variables that the root module declares.
    pub variables: BTreeSet<String>,
    /// Those of them whose values the engine hides.
    pub sensitive_variables: BTreeSet<String>,
    /// Those of them that it takes to reach state, because the backend or encryption uses them or
    /// because they are `const`.
    pub early_variables: BTreeSet<String>,
    /// Whether one is `const`. Terraform then wants its value whenever it loads the configuration.
    pub has_const_variables: bool,
    /// Whether one is `ephemeral`. A saved plan does not hold its value.
    pub has_ephemeral_variables: bool,
    /// Pairs of a provider's local name and an alias that the root expects from a caller.
    pub configuration_aliases: Vec<(String, String)>,
    /// Present if the root is a Terragrunt unit. Its source is then one of the calls.
    pub unit: Option<Unit>,
}

/// What a `terragrunt_binary` declares, and where the build has put its source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unit {
    /// As Terragrunt spells it. It is empty if the unit has none.
    pub source: String,
    /// Terragrunt.
    pub program: RunfilesKey,
    /// The directories whose outputs it reads.
    pub dependencies: Vec<String>,
    /// The directories that only come before it.
    pub after: Vec<String>,
    /// The directory of each of those binaries that does not run in its package.
    pub directories: BTreeMap<Label, String>,
    /// Present if a stack file generates it.
    pub generation: Option<Generation>,
    /// The constraint of each provider that only generated files require, by its source.
    pub providers: BTreeMap<String, String>,
    /// The stage path of its own directory.
    pub dir: String,
    /// The stage path of the directory that Terragrunt copies.
    pub package: String,
    /// Where the module lies in that.
    pub subdir: String,
}

impl Unit {
    /// The directory of a binary that it depends on.
    pub fn dir_of<'a>(&'a self, binary: &'a Label) -> &'a str {
        self.directories.get(binary).map_or(binary.package(), String::as_str)
    }

    /// Stands where Terragrunt makes its copy. Terragrunt's own name for that depends on the machine.
    pub fn copy_dir(&self) -> String {
        path::child(&self.dir, &format!("{TERRAGRUNT_CACHE}/unit/source"))
    }

    /// The stage path in which the engine runs.
    pub fn work_dir(&self) -> String {
        path::join(&self.copy_dir(), &self.subdir).unwrap_or_default()
    }
}

impl Manifest {
    /// Every reader of a manifest must call this, since the rest of it may lack a module.
    pub fn checked(mut self) -> Result<Self> {
        match self.failure.take() {
            Some(problem) => Err(problem),
            None => Ok(self),
        }
    }

    /// What one lock has to cover, whichever modules a binary chooses.
    pub fn all_requirements(&self) -> impl Iterator<Item = &Requirement> {
        let variants = self.variants.iter().filter(|variant| variant.failure.is_none());
        [self].into_iter().chain(variants).flat_map(|manifest| &manifest.requirements)
    }

    pub fn backend_traits(&self) -> BackendTraits {
        BackendTraits::of(self.backend.as_ref().map_or("local", |backend| &backend.kind))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceDir {
    /// The target that declares the directory's files.
    pub label: Label,
    /// A path in the workspace.
    pub source: String,
    /// The same, unless the module was moved to where its caller expects it.
    pub stage: String,
    /// Patterns, from the directory, of the files that are left out on purpose.
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModuleCall {
    /// As evaluated, but not normalised: the engines disagree on the normal form.
    pub source: SafeUrl,
    /// The `version` of a registry module, as evaluated.
    pub constraint: Option<String>,
    /// Whether an external module supplies it, so that any constraint that allows its version gets it.
    #[serde(default)]
    pub is_external: bool,
    /// The chosen version of a registry module.
    pub version: Option<String>,
    /// The stage path of the module that it calls.
    pub dir: String,
}

/// A remote module's package, to be unpacked for one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModulePackage {
    /// A stage path.
    pub dir: String,
    /// A zip.
    pub archive: RunfilesKey,
}

/// One `required_version`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequiredVersion {
    pub constraint: String,
    pub place: Place,
}

/// One place that needs a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Requirement {
    pub address: ProviderAddress,
    pub constraint: Option<ProviderConstraint>,
    pub place: Place,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Installed {
    pub providers: Vec<Provider>,
    /// Lists every installed provider with real hashes: state and saved plans need them.
    pub run_lock: String,
    /// Lists only the required providers, without hashes, which spares the engine reading them.
    pub check_lock: String,
    /// Lists every installed provider, without hashes. It serves wherever no plan outlives the stage.
    pub quick_lock: String,
    /// The command that updates the committed lock.
    pub updater: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provider {
    pub address: ProviderAddress,
    pub version: Version,
    pub platform: Platform,
    /// By their path inside the package.
    pub files: BTreeMap<String, RunfilesKey>,
    pub h1: String,
    /// False for an entry of the lock that only old state may still need.
    pub required: bool,
}

impl Provider {
    /// Where the engines look for the package, below `.terraform/providers`.
    pub fn dir(&self) -> String {
        format!("{}/{}/{}", self.address, self.version, self.platform)
    }
}

/// A `backend` block, or a `cloud` block under the kind `cloud`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backend {
    pub kind: String,
    pub place: Place,
}

impl Backend {
    pub fn is_local(&self) -> bool {
        self.kind == "local"
    }
}

/// The ways in which a backend may do more than store state. Code asks this table, and not for the
/// backend's kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BackendTraits {
    /// Whether a server may make and apply the plans, from a directory that the engine sends it.
    pub may_run_remotely: bool,
    /// Whether such a run can be saved, and shown later.
    pub saves_remote_runs: bool,
    /// Whether such a run takes `-var` and `-var-file`.
    pub takes_run_variables: bool,
    /// Whether `init` chooses the workspace, and there is no default one.
    pub chooses_workspace: bool,
    /// Whether `init` fails if `TF_WORKSPACE` names a workspace that does not exist yet.
    pub checks_workspace_variable: bool,
    /// Whether it keeps every version of a state.
    pub keeps_old_states: bool,
}

impl BackendTraits {
    pub fn of(kind: &str) -> Self {
        let is_cloud_block = kind == "cloud";
        let is_hcp = is_cloud_block || kind == "remote";
        Self {
            may_run_remotely: is_hcp,
            saves_remote_runs: is_cloud_block,
            takes_run_variables: is_cloud_block,
            chooses_workspace: is_hcp,
            checks_workspace_variable: is_cloud_block,
            keeps_old_states: is_hcp,
        }
    }
}
