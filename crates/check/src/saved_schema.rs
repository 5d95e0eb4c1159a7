//! The build action that saves a provider's schema.

use std::{path::Path, process::Stdio};
use tf_base::{Result, files};
use tf_engine::EngineEnv;

/// A provider that does not answer here must not fail the build, since it may be for another platform.
/// The file then says why, and the plain engine will show what is wrong.
pub fn save(output: &Path, provider: &Path) -> Result<i32> {
    let scratch = tempfile::tempdir()?;
    let mut command =
        EngineEnv::hermetic(&[]).command(&std::path::absolute(provider)?, scratch.path());
    command.env("HOME", scratch.path()).env("GOGC", "off").stdin(Stdio::null());
    let content = tf_relay::read_schema(command)
        .and_then(|schema| schema.to_bytes())
        .unwrap_or_else(|problem| problem.text().into_bytes());
    files::write(output, &content[..], false)?;
    Ok(0)
}
