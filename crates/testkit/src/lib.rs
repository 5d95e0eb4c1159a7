//! An offline test bed. Bazel, the engines and the providers are real; only the remote servers are
//! played, by loopback ones that speak the real protocols.

mod backends;
mod bazel;
mod bazel_registry;
mod registry;
mod remote;
mod server;
mod signing;
mod toolbox;

pub mod archive;

pub use bazel::OfflineBazel;
pub use registry::{ProviderRelease, host_platform};
pub use remote::Remote;
pub use server::{Request, Response};
pub use toolbox::{EngineRelease, Toolbox};

use anyhow::{Context, Result, ensure};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// The checkout of rules_terraform.
pub fn checkout() -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).unwrap_or_default();
    package
        .ancestors()
        .find(|dir| dir.join("environment.yml").exists())
        .unwrap_or(Path::new("."))
        .to_owned()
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
    run(cargo().args(["build", "--locked", "--workspace", "--exclude", "xtask"]))?;
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    Ok(checkout().join(target).join("debug"))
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
