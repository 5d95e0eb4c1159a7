//! What the tests run on. Bazel, the engines and the providers are real; only the remote servers are
//! played, by loopback ones that speak the real protocols.

mod backends;
mod bazel;
mod bazel_registry;
mod daemon;
mod executor;
mod hcp;
mod moto;
mod oci;
mod registry;
mod remote;
mod sample_provider;
mod server;
mod signing;
mod toolbox;

pub mod archive;

pub use bazel::OfflineBazel;
pub use executor::Executor;
pub use hcp::{HCP_HOST, Hcp, HcpRun, HcpWorkspace};
pub use moto::Moto;
pub use registry::{ProviderRelease, host_platform};
pub use remote::Remote;
pub use server::{Request, Response};
pub use toolbox::{EngineRelease, Toolbox};

use anyhow::{Context, Result, ensure};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// Where the tools that `terraform.tool` fetches are described.
pub const TOOLS_TABLE: &str = "crates/fetch/src/tools/table.json";

/// The variable in which `cargo xtask test` tells the cases where it has built the helpers and
/// `xtask`. A build of their own would give some crates other features, and so compile most again.
pub const BUILT_PROGRAMS: &str = "RULES_TERRAFORM_BUILT_PROGRAMS";

/// The checkout of rules_terraform.
pub fn checkout() -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).unwrap_or_default();
    package
        .ancestors()
        .find(|dir| dir.join("environment.yml").exists())
        .unwrap_or(Path::new("."))
        .to_owned()
}

/// The checkout's files that git does not ignore, by their `/`-separated paths, in order.
pub fn source_files() -> Result<Vec<String>> {
    let top = checkout();
    let mut walk = ignore::WalkBuilder::new(&top);
    walk.hidden(false).parents(false).require_git(false).sort_by_file_name(Ord::cmp);
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build() {
        let path = entry?.into_path();
        if path.is_file() {
            files.push(path.strip_prefix(&top)?.to_string_lossy().replace('\\', "/"));
        }
    }
    Ok(files)
}

/// The names of the helper binaries, as the rules list them.
pub fn helper_names() -> Result<Vec<String>> {
    let text = fs_err::read_to_string(checkout().join("terraform/private/toolchains.bzl"))?;
    let list = text.lines().find_map(|line| line.strip_prefix("HELPERS = "));
    let names: Vec<String> = serde_json::from_str(list.context("the rules list no HELPERS")?)?;
    Ok(names.iter().map(|name| format!("tf-{name}")).collect())
}

/// Runs a command on our own terminal, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Cargo, in the checkout.
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(checkout());
    // Cargo sets these for the program it runs. A nested Cargo would take them for changes, and rebuild.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}

/// Builds the helper binaries, and gives their directory.
pub fn build_helpers() -> Result<PathBuf> {
    if let Some(dir) = std::env::var_os(BUILT_PROGRAMS) {
        return Ok(dir.into());
    }
    run(cargo().args(["build", "--locked", "--workspace", "--exclude", "xtask"]))?;
    Ok(target_dir().join("debug"))
}

/// The same, as a release has them.
pub fn build_release_helpers() -> Result<PathBuf> {
    run(cargo().args(["build", "--locked", "--release"]))?;
    Ok(target_dir().join("release"))
}

pub fn target_dir() -> PathBuf {
    checkout().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Removes a file or a tree if there is one. Bazel makes some of its directories read-only.
pub fn remove_tree(path: &Path) -> Result<()> {
    if fs_err::remove_file(path).is_err() && path.exists() && fs_err::remove_dir_all(path).is_err()
    {
        run(Command::new("chmod").args(["-R", "u+w"]).arg(path))?;
        fs_err::remove_dir_all(path)?;
    }
    Ok(())
}

/// Copies an example without its provider locks, whose hashes are those of the public registries.
pub fn copy_example(name: &str, to: &Path) -> Result<()> {
    let from = checkout().join("examples").join(name);
    let is_source = |name: &str| {
        !name.starts_with("bazel-")
            && !name.starts_with(".terraform")
            && !name.contains(".tfstate")
            && name != "MODULE.bazel.lock"
    };
    for entry in walkdir::WalkDir::new(&from)
        .into_iter()
        .filter_entry(|entry| is_source(&entry.file_name().to_string_lossy()))
    {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(&from)?);
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(copy)?
        } else {
            fs_err::copy(entry.path(), copy).map(drop)?
        }
    }
    Ok(())
}
