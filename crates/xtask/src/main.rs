//! The project's chores. Each sets up what it needs.

#[cfg(unix)]
mod bench;
mod demo;
mod dist;
mod glibc;
mod lint;
mod test;
mod twins;
mod versions;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use std::{
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, atomic::AtomicBool},
};
use testkit::{OfflineBazel, Remote, Toolbox, archive};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Lock, test, plan and apply a copy of examples/basic with both engines, offline
    Demo,
    /// Run the tests, except the slow cases
    Test(test::Options),
    /// Run rustfmt, buildifier, actionlint, gofmt, go vet and clippy, the last for macOS too
    Lint {
        /// Rewrite what the formatters would complain of
        #[arg(long)]
        fix: bool,
    },
    /// Measure the rules beside the native CLI and Terragrunt
    #[cfg(unix)]
    Bench(bench::Options),
    /// Make a release: this host's helpers, an archive of the rules, and a Bazel registry
    Dist(dist::Options),
    /// Add the engines' newest releases to the version tables
    Versions(versions::Options),
    /// Run the offline Bazel on any workspace that uses the rules
    Bazel {
        workspace: PathBuf,
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
}

fn main() -> ExitCode {
    perform(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn perform(task: Task) -> Result<ExitCode> {
    match task {
        Task::Demo => demo::show(&Toolbox::install()?)?,
        Task::Test(options) => test::run_tier(&options)?,
        Task::Lint { fix } => lint::check(&Toolbox::install()?, fix)?,
        #[cfg(unix)]
        Task::Bench(options) => bench::run(&Toolbox::install()?, &options)?,
        Task::Dist(options) => dist::make(options)?,
        Task::Versions(options) => versions::refresh(&options)?,
        Task::Bazel { workspace, arguments } => {
            return bazel(&Toolbox::install()?, workspace, &arguments);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn bazel(toolbox: &Toolbox, workspace: PathBuf, arguments: &[String]) -> Result<ExitCode> {
    let workspace = fs_err::canonicalize(workspace)?;
    ensure!(workspace.join("MODULE.bazel").exists(), "{} has no MODULE.bazel", workspace.display());
    let home = toolbox
        .dir
        .join("workspaces")
        .join(&archive::sha256(workspace.as_os_str().as_encoded_bytes())[..8]);
    let bazel = OfflineBazel::new(toolbox, &testkit::build_helpers()?, workspace, home);
    let remote = Remote::start(toolbox)?;
    bazel.connect(&remote)?;
    outlive_interrupts()?;
    let status = bazel.command(&remote).args(arguments).status().context("cannot start Bazel")?;
    Ok(status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Ctrl-C reaches Bazel or the engine as well, which may need the loopback server to stop cleanly.
fn outlive_interrupts() -> Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::new(AtomicBool::new(false)))?;
    Ok(())
}
