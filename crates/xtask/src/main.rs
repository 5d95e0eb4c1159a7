//! The project's chores. Each sets up what it needs.

mod demo;
mod lint;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use std::{
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, atomic::AtomicBool},
};
use testkit::{OfflineBazel, Remote, Toolbox, archive, cargo, run};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Lock, test, plan and apply a copy of examples/basic with both engines, offline
    Demo,
    /// Run every test
    Test {
        /// Passed on to `cargo test`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Run rustfmt, buildifier, gofmt, go vet and clippy
    Lint {
        /// Rewrite what the formatters would complain of
        #[arg(long)]
        fix: bool,
    },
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
    let toolbox = Toolbox::install()?;
    match task {
        Task::Demo => demo::show(&toolbox)?,
        Task::Test { arguments } => {
            run(cargo().args(["test", "--locked", "--workspace"]).args(arguments))?
        }
        Task::Lint { fix } => lint::check(&toolbox, fix)?,
        Task::Bazel { workspace, arguments } => return bazel(&toolbox, workspace, &arguments),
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
