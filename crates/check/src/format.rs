//! Formats copies of a module's sources in one start of the engine, and shows what changed. The
//! engine's own `-diff` would need `diff` on the `PATH`.

use serde::Deserialize;
use similar::TextDiff;
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{
    Context, Label, Result,
    console::{self, Stream},
    files, problem,
};
use tf_engine::EngineEnv;
use tf_protocol::{Engine, RunfilesKey};
use tf_workspace::Runfiles;

#[derive(Deserialize)]
pub struct Request {
    engine_name: Engine,
    engine: RunfilesKey,
    module: Label,
    files: Vec<RunfilesKey>,
}

#[derive(Deserialize)]
pub struct UnitRequest {
    terragrunt: RunfilesKey,
    /// The target that runs Terragrunt.
    cli: Label,
    files: Vec<RunfilesKey>,
}

pub fn run(runfiles: &Runfiles, request: &Request) -> Result<i32> {
    let Request { engine_name, engine, module, files } = request;
    let dirs: BTreeSet<_> =
        files.iter().map(|key| format!("./{}", path::split(key.source_path()).0)).collect();
    let arguments =
        ["fmt", "-no-color", "-list=false"].into_iter().chain(dirs.iter().map(String::as_str));
    let remedy =
        format!("bazel run @rules_terraform//{engine_name}:format -- {}", module.shell_word());
    check(
        runfiles,
        engine,
        &Vec::from_iter(arguments),
        files,
        &format!("the sources of {module}"),
        &remedy,
    )
}

pub fn run_on_unit(runfiles: &Runfiles, request: &UnitRequest) -> Result<i32> {
    let remedy = format!("bazel run {} -- hcl fmt", request.cli.shell_word());
    let arguments = ["hcl", "fmt", "--log-level=warn", "--no-color", "--no-tips"];
    check(runfiles, &request.terragrunt, &arguments, &request.files, "the unit's files", &remedy)
}

/// `what` names the files in messages.
fn check(
    runfiles: &Runfiles,
    program: &RunfilesKey,
    arguments: &[&str],
    sources: &[RunfilesKey],
    what: &str,
    remedy: &str,
) -> Result<i32> {
    if sources.is_empty() {
        return Ok(0);
    }
    let copies = tempfile::tempdir()?;
    for key in sources {
        files::copy(&runfiles.path(key)?, &copies.path().join(key.source_path()))?;
    }
    let mut command = EngineEnv::hermetic(&[]).command(&runfiles.path(program)?, copies.path());
    if !command.args(arguments).status().context("cannot start the formatter")?.success() {
        return Err(problem!("{what} cannot be formatted").fix("mend the error above"));
    }

    let mut is_clean = true;
    for key in sources {
        let name = key.source_path();
        let (before, after) = (runfiles.read(key)?, fs_err::read(copies.path().join(name))?);
        if before != after {
            is_clean = false;
            let [before, after] = [&before, &after].map(|bytes| String::from_utf8_lossy(bytes));
            print_diff(name, &before, &after);
        }
    }
    if !is_clean {
        return Err(problem!("{what} are not formatted").fix(remedy));
    }
    Ok(0)
}

pub fn print_diff(name: &str, before: &str, after: &str) {
    let diff = TextDiff::from_lines(before, after);
    let text = diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string();
    console::write(Stream::Stdout, &text);
}
