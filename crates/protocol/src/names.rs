//! Names that both engines give a meaning. Those of files are paths from a root module.

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

/// Starts a lock that in-place `init` wrote and may refresh. Such a lock is only a copy.
pub const LOCK_COPY_MARK: &str =
    "# A copy for the native CLI, which `bazel run ... -- init` rewrites. Do not commit it.";

pub const MODULES_DIR: &str = ".terraform/modules";
pub const PROVIDERS_DIR: &str = ".terraform/providers";

/// What `init` notes of the backend, credentials included. Despite its name it holds no state.
pub const BACKEND_RECORD: &str = ".terraform/terraform.tfstate";
/// Such a record that names no backend yet. Terraform refuses an empty file.
pub const BLANK_BACKEND_RECORD: &[u8] = br#"{"version": 3}"#;

/// Holds the workspace that the native CLI has selected, unless that is the default one.
pub const SELECTED_WORKSPACE_FILE: &str = ".terraform/environment";

/// Says what is left out when a directory is uploaded for a remote run.
pub const IGNORE_FILE: &str = ".terraformignore";

/// Written by `generate` at the top of the workspace, with what the modules' globs leave out.
pub const IGNORE_PATTERNS_FILE: &str = "terraform_ignored.bzl";

/// The host of a `cloud` block or a `remote` backend that names none.
pub const HCP_HOST: &str = "app.terraform.io";

/// In the source of a module or a provider, this stands for the host of such a block.
pub const BACKEND_HOST_ALIAS: &str = "localterraform.com";

/// Where local state goes by default: that of the default workspace, and the directory for others.
pub const STATE_FILE: &str = "terraform.tfstate";
pub const WORKSPACES_DIR: &str = "terraform.tfstate.d";

/// What the engines keep beside [`STATE_FILE`]: its last version, and who holds its lock.
pub const STATE_BACKUP_FILE: &str = "terraform.tfstate.backup";
pub const STATE_LOCK_FILE: &str = ".terraform.tfstate.lock.info";

/// From the top of the workspace. It holds the local state of modules that have no directory there.
pub const OTHER_REPOSITORIES_STATE_DIR: &str = ".rules_terraform/state";

/// Where an engine writes the new state when its backend refuses it.
pub const ERRORED_STATE_FILE: &str = "errored.tfstate";

/// Whether the name says that the file is state, a backup of state or its lock.
pub fn is_named_like_state(path: &str) -> bool {
    path.contains(".tfstate")
}

/// Added to the name of an encrypted plan, this names the file of ours that goes with it.
pub const SIDE_FILE_SUFFIX: &str = ".rules_terraform";

pub const UNIT_FILE: &str = "terragrunt.hcl";
pub const TERRAGRUNT_CACHE: &str = ".terragrunt-cache";
pub const STACK_FILE: &str = "terragrunt.stack.hcl";

/// In the directory in which it is started, these narrow Terragrunt's `run --all`.
pub const FILTER_FILES: [&str; 2] = [".terragrunt-excludes", ".terragrunt-filters"];

/// Beside a stack file, this holds what the file generates.
pub const STACK_DIR: &str = ".terragrunt-stack";

/// Holds the `values` that a stack file gives to a unit, or to another stack file.
pub const VALUES_FILE: &str = "terragrunt.values.hcl";

/// The name of the module call that stands for a Terragrunt unit's source.
pub const UNIT_SOURCE_CALL: &str = "terragrunt_source";

/// The name of the one that stands for the directory of which a generated unit is a copy.
pub const UNIT_TEMPLATE_CALL: &str = "terragrunt_template";

pub const NEW_STATE_VARIABLE: &str = "RULES_TERRAFORM_NEW_STATE";
