//! Formats copies of a module's sources in one start of the engine, and shows what changed. The
//! engine's own `-diff` would need `diff` on the `PATH`.

use serde::Deserialize;
use similar::TextDiff;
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
    /// All in one directory.
    files: Vec<RunfilesKey>,
}

pub fn run(runfiles: &Runfiles, request: &Request) -> Result<i32> {
    let Some(first) = request.files.first() else { return Ok(0) };
    let copies = tempfile::tempdir()?;
    for key in &request.files {
        files::copy(&runfiles.path(key)?, &copies.path().join(key.source_path()))?;
    }
    let dir = format!("./{}", path::split(first.source_path()).0);
    let mut command =
        EngineEnv::hermetic(&[]).command(&runfiles.path(&request.engine)?, copies.path());
    let status = command
        .args(["fmt", "-no-color", "-list=false", &dir])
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
            let diff = TextDiff::from_lines(&*before, &*after);
            console::write(
                Stream::Stdout,
                &diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string(),
            );
        }
    }
    if !is_clean {
        let (engine, module) = (request.engine_name, request.module.shell_word());
        return Err(problem!("the sources of {} are not formatted", request.module)
            .fix(format!("bazel run @rules_terraform//{engine}:format -- {module}")));
    }
    Ok(0)
}
