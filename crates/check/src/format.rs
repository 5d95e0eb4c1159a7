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

pub fn run(runfiles: &Runfiles, request: &Request) -> Result<i32> {
    if request.files.is_empty() {
        return Ok(0);
    }
    let copies = tempfile::tempdir()?;
    for key in &request.files {
        files::copy(&runfiles.path(key)?, &copies.path().join(key.source_path()))?;
    }
    let dirs: BTreeSet<_> =
        request.files.iter().map(|key| format!("./{}", path::split(key.source_path()).0)).collect();
    let mut command =
        EngineEnv::hermetic(&[]).command(&runfiles.path(&request.engine)?, copies.path());
    let status = command
        .args(["fmt", "-no-color", "-list=false"])
        .args(dirs)
        .status()
        .context("cannot start the engine")?;
    if !status.success() {
        return Err(problem!("the sources of {} cannot be formatted", request.module)
            .fix("mend the error above"));
    }

    let mut is_clean = true;
    for key in &request.files {
        let name = key.source_path();
        let (before, after) = (runfiles.read(key)?, fs_err::read(copies.path().join(name))?);
        if before != after {
            is_clean = false;
            let [before, after] = [&before, &after].map(|bytes| String::from_utf8_lossy(bytes));
            print_diff(name, &before, &after);
        }
    }
    if !is_clean {
        let (engine, module) = (request.engine_name, request.module.shell_word());
        return Err(problem!("the sources of {} are not formatted", request.module)
            .fix(format!("bazel run @rules_terraform//{engine}:format -- {module}")));
    }
    Ok(0)
}

pub fn print_diff(name: &str, before: &str, after: &str) {
    let diff = TextDiff::from_lines(before, after);
    let text = diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string();
    console::write(Stream::Stdout, &text);
}
