//! Calls Bazel again from a target that it runs, which nothing tells which Bazel that was.

use anyhow::{Context, Result, ensure};
use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tf_engine::Launch;

pub struct Bazel {
    program: PathBuf,
    dir: PathBuf,
}

impl Bazel {
    pub fn find(launch: &Launch, given: Option<&Path>) -> Result<Self> {
        let on_path = |name: &&str| {
            let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .any(|dir| dir.join(&file).is_file())
        };
        let chosen = given
            .map(|given| program(launch, given))
            .or_else(|| Some(std::env::var_os("BAZEL_REAL")?.into()));
        let program =
            chosen.or_else(|| ["bazel", "bazelisk"].into_iter().find(on_path).map(PathBuf::from));
        let workspace = launch.require_workspace()?;
        Ok(Self {
            program: program.context("cannot find Bazel to list the targets\n  fix: pass -bazel=<path>, or set BAZEL_REAL")?,
            // Relative patterns count from where the user stands.
            dir: if launch.caller.starts_with(&workspace) { launch.caller.clone() } else { workspace },
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.dir).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }

    /// Exit code 3 is the partial result of `--keep_going`.
    pub fn output(&self, arguments: &[&str]) -> Result<String> {
        let output = self
            .command()
            .args(arguments)
            .output()
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        ensure!(
            matches!(output.status.code(), Some(0 | 3)),
            "bazel {} failed\n  fix: see its message above",
            arguments.first().unwrap_or(&"")
        );
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// A query for the targets that these patterns name. A leading `-` takes targets away.
pub fn union(patterns: &[String]) -> Result<String> {
    let mut expression = String::from("set()");
    for pattern in patterns {
        let quote = if pattern.contains('"') { '\'' } else { '"' };
        ensure!(!pattern.contains(quote), "{pattern} is not a target pattern");
        expression += &match pattern.strip_prefix('-') {
            Some(excluded) => format!(" - {quote}{excluded}{quote}"),
            None => format!(" + {quote}{pattern}{quote}"),
        };
    }
    Ok(expression)
}

/// A bare name is looked up on the `PATH`, and any other path counts from the caller's directory.
pub fn program(launch: &Launch, given: &Path) -> PathBuf {
    if given.components().count() == 1 { given.to_owned() } else { launch.caller.join(given) }
}
