//! Runs a command of Terragrunt's that has no business with an engine.

use crate::{asking::errors, only_looking};
use std::{path::Path, process::Stdio};
use tf_base::{Context, Problem, Result};
use tf_engine::{EngineEnv, terragrunt};
use tf_protocol::names::TERRAGRUNT_CACHE;

/// Terragrunt, in a tree that stands for the workspace and that may be written to.
pub struct WithoutEngine<'a> {
    pub program: &'a Path,
    pub env: &'a EngineEnv,
    pub top: &'a Path,
}

/// With these, a command goes by no file of filters in its directory.
pub(crate) const WITHOUT_FILTER_FILES: [(&str, &str); 2] =
    [("TG_NO_FILTERS_FILE", "true"), ("TG_QUEUE_EXCLUDES_FILE", "no-such-file")];

impl WithoutEngine<'_> {
    /// Gives what it prints. `variables` are added to its environment.
    pub(crate) fn run(
        &self,
        dir: &Path,
        arguments: &[&str],
        variables: &[(&str, &str)],
    ) -> Result<Vec<u8>> {
        let (mut env, cache) = (self.env.clone(), dir.join(TERRAGRUNT_CACHE));
        // So no output of another unit, and no mock, can become a value of a stack file.
        terragrunt::configure(&mut env, &cache.join("no-engine"), &cache);
        // Bazel's target for Terragrunt runs it there.
        env.set("BUILD_WORKING_DIRECTORY", dir);
        variables.iter().for_each(|(name, value)| env.set(name, value));
        let stand_ins = tempfile::tempdir()?;
        only_looking::put_on_path(&mut env, stand_ins.path())?;
        let output = env
            .command(self.program, dir)
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .context("cannot start Terragrunt")?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(Problem::new(errors(&output.stderr, self.top)))
    }
}
