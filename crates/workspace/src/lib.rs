//! The Bazel side: how a target was started, its runfiles, the scan of a checkout, reading
//! Starlark, and calling Bazel again, or git.

mod bazel;
mod binary_settings;
mod checkout;
mod directives;
mod file_sets;
mod git;
mod git_exclude;
mod git_remote;
mod launch;
mod locks;
mod mise;
mod pinned;
mod runfiles;
mod test_homes;
mod tool_configs;
mod units;
mod version_files;

pub mod discover;
pub mod starlark;

pub use bazel::{Bazel, QueryAnswer, union_of_patterns};
pub use binary_settings::{BinaryKey, BinarySetting, BinarySettings};
pub use checkout::{Checkout, Directory};
pub use directives::{Directives, EnvironmentNames, EnvironmentTemplate};
pub use file_sets::files_matching;
pub use git::{FileChange, Git};
pub use git_exclude::ignore_state_in_git;
pub use git_remote::Remote;
pub use launch::{Launch, REAL_WORKSPACE_VARIABLE};
pub use locks::{LockChoice, choose_locks, own_lock_of_generated};
pub use pinned::pinned_commits;
pub use runfiles::Runfiles;
pub use tool_configs::{ConfiguredTool, NamedConfig};
pub use units::{DeclaredUnit, UNIT_RULE, hub_package};
