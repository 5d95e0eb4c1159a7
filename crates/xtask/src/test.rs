//! The tiers of the test suite.

use crate::twins;
use anyhow::{Context, Result, ensure};
use std::{io::Seek, process::Command};
use testkit::{Toolbox, cargo, run};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the crates' own tests and tests/cli, which need no Bazel server
    #[arg(long, conflicts_with = "slow")]
    fast: bool,
    /// Run what is otherwise left out: the slow cases, and the other cases on their second engine
    #[arg(long)]
    slow: bool,
    /// Run only the tests whose names contain one of these, and those on both engines
    filters: Vec<String>,
    /// Passed on to each test program, as in `-- --nocapture`
    #[arg(last = true)]
    test_arguments: Vec<String>,
}

pub fn run_tier(options: &Options) -> Result<()> {
    // Here, so that its progress shows.
    Toolbox::install()?;
    run(cargo().args(["build", "--locked", "--workspace", "--bins", "--tests"]))?;

    let selection = selection(options)?;
    let mut fast_tier = vec!["--lib", "--bins"];
    let names = integration_tests()?;
    for name in names.iter().filter(|name| *name != "bazel") {
        fast_tier.extend(["--test", name]);
    }
    let mut fast_tier = cargo_test(&fast_tier, &selection)?;
    if options.fast {
        return run(&mut fast_tier);
    }
    let mut examples_in_docs = cargo_test(&["--doc"], &selection)?;

    // The cases in tests/bazel take turns on two servers, which leaves the cores partly idle. So they
    // run beside the others, and their output is held back until those have finished.
    let mut log = tempfile::tempfile()?;
    let mut bazel_cases = cargo_test(&["--test", "bazel"], &selection)?
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()?;
    let fast_result = run(&mut fast_tier).context("the fast tier has failed");
    let docs_result = run(&mut examples_in_docs).context("an example in a doc comment has failed");
    eprintln!("Waiting for tests/bazel");
    let bazel_status = bazel_cases.wait()?;
    log.rewind()?;
    std::io::copy(&mut log, &mut std::io::stdout())?;

    fast_result?;
    docs_result?;
    ensure!(bazel_status.success(), "tests/bazel has failed ({bazel_status})");
    Ok(())
}

/// The arguments that tell each test program what to run.
fn selection(options: &Options) -> Result<Vec<String>> {
    let mut arguments = options.test_arguments.clone();
    if !options.filters.is_empty() {
        arguments.extend(options.filters.clone());
        arguments.extend(options.slow.then(|| "--ignored".to_owned()));
        return Ok(arguments);
    }
    let second = twins::second_of_each(&twins::list(&[])?);
    arguments.push("--exact".to_owned());
    if options.slow {
        arguments.push("--include-ignored".to_owned());
        arguments.extend(&second | &twins::list(&["--ignored"])?);
    } else {
        eprintln!("{} cases run on one engine here, and on the other with --slow", second.len());
        arguments.extend(second.iter().map(|name| format!("--skip={name}")));
    }
    Ok(arguments)
}

/// Always selects the whole workspace. Otherwise crates would get other features, and be compiled again.
fn cargo_test(targets: &[&str], selection: &[String]) -> Result<Command> {
    let mut command = cargo();
    command.args(["test", "--locked", "--workspace", "--no-fail-fast"]).args(targets);
    command.arg("--").args(selection);
    command.env(testkit::BUILT_PROGRAMS, testkit::target_dir().join("debug"));
    choose_threads(&mut command)?;
    Ok(command)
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
