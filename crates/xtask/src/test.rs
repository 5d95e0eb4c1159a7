//! The tiers of the test suite.

use anyhow::Result;
use std::process::Command;
use testkit::{Toolbox, cargo, run};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the crates' own tests and tests/cli, which need no Bazel server
    #[arg(long, conflicts_with = "slow")]
    fast: bool,
    /// Run only the slow cases, which are otherwise left out
    #[arg(long)]
    slow: bool,
    /// Run only the tests whose names contain one of these
    filters: Vec<String>,
    /// Passed on to each test program, as in `-- --nocapture`
    #[arg(last = true)]
    test_arguments: Vec<String>,
}

pub fn run_tier(options: &Options) -> Result<()> {
    // Here, so that its progress shows.
    Toolbox::install()?;

    let mut command = cargo();
    command.args(["test", "--locked", "--workspace", "--no-fail-fast"]);
    if options.fast {
        command.args(["--lib", "--bins"]);
        for name in integration_tests()? {
            if name != "bazel" {
                command.args(["--test", &name]);
            }
        }
    }
    command.arg("--").args(&options.filters).args(&options.test_arguments);
    if options.slow {
        command.arg("--ignored");
    }
    choose_threads(&mut command)?;
    run(&mut command)
}

/// The names of the workspace's test programs. Cargo has no flag that leaves one out.
fn integration_tests() -> Result<Vec<String>> {
    let output = cargo().args(["metadata", "--no-deps", "--format-version=1"]).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut names = Vec::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        for target in package["targets"].as_array().into_iter().flatten() {
            if target["kind"][0] == "test" {
                names.extend(target["name"].as_str().map(str::to_owned));
            }
        }
    }
    Ok(names)
}

/// A case often waits for an engine or a server, so one thread for each core would leave cores idle.
fn choose_threads(command: &mut Command) -> Result<()> {
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        let cores = std::thread::available_parallelism()?.get();
        command.env("RUST_TEST_THREADS", (2 * cores).to_string());
    }
    Ok(())
}
