//! Formats copies of a module's sources in one start of the engine, and shows what changed. The
//! engine's own `-diff` would need `diff` on the `PATH`.

use anyhow::{Context, Result};
use serde::Deserialize;
use similar::TextDiff;
use tf_engine::{EngineEnv, Runfiles, files, report};
use tf_manifest::{Engine, source_path};

#[derive(Deserialize)]
pub struct Request {
    engine_name: Engine,
    engine: String,
    module: String,
    /// Keys, all in one directory.
    files: Vec<String>,
}

pub fn run(runfiles: &Runfiles, request: &Request) -> Result<i32> {
    let Some(first) = request.files.first() else { return Ok(0) };
    let copies = tempfile::tempdir()?;
    for key in &request.files {
        files::copy(&runfiles.path(key)?, &copies.path().join(source_path(key)))?;
    }
    let dir = format!("./{}", tf_address::path::split(source_path(first)).0);
    let mut command =
        EngineEnv::hermetic(&[]).command(&runfiles.path(&request.engine)?, copies.path());
    let status = command
        .args(["fmt", "-no-color", "-list=false", &dir])
        .status()
        .context("cannot start the engine")?;
    if !status.success() {
        anyhow::bail!(
            "the sources of {} cannot be formatted\n  fix: mend the error above",
            request.module
        );
    }

    let mut is_clean = true;
    for key in &request.files {
        let name = source_path(key);
        let (before, after) =
            (fs_err::read(runfiles.path(key)?)?, fs_err::read(copies.path().join(name))?);
        if before != after {
            is_clean = false;
            let [before, after] = [&before, &after].map(|bytes| String::from_utf8_lossy(bytes));
            let diff = TextDiff::from_lines(&*before, &*after);
            crate::check::print(
                &diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string(),
            );
        }
    }
    anyhow::ensure!(
        is_clean,
        "the sources of {} are not formatted\n  fix: bazel run @rules_terraform//{}:format -- {}",
        request.module,
        request.engine_name,
        report::word(&request.module)
    );
    Ok(0)
}
