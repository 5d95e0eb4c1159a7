use crate::{Captured, Driver, EngineEnv, Stage, os};
use anyhow::Result;
use std::{
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempPath;

/// An engine, ready to run in a stage.
pub struct Session {
    pub stage: Stage,
    pub env: EngineEnv,
    pub driver: Driver,
    engine: PathBuf,
    _short_tmpdir: Option<TempPath>,
}

impl Session {
    /// Runs `work` in a new stage, and closes the stage whatever happens.
    pub fn within(
        engine: &Path,
        mut env: EngineEnv,
        create_stage: impl FnOnce() -> Result<Stage>,
        work: impl FnOnce(&mut Self) -> Result<i32>,
    ) -> Result<i32> {
        let driver = Driver::start()?;
        let engine = fs_err::canonicalize(engine)?;
        let short_tmpdir = env.get("TMPDIR").and_then(|dir| os::short_link_to(Path::new(&dir)));
        if let Some(link) = &short_tmpdir {
            env.set("TMPDIR", link.as_os_str());
        }
        let mut session =
            Self { stage: create_stage()?, env, engine, driver, _short_tmpdir: short_tmpdir };
        let outcome = work(&mut session);
        match (session.stage.close(), outcome) {
            (Ok(()), outcome) => outcome,
            (Err(unsaved), outcome) => {
                outcome
                    .err()
                    .inspect(|error| crate::report::print(format_args!("error: {error:#}")));
                Err(unsaved)
            }
        }
    }

    pub fn command(&self) -> Command {
        self.env.command(&self.engine, &self.stage.root)
    }

    pub fn run(&mut self, command: &mut Command) -> Result<i32> {
        self.driver.run(command)
    }

    pub fn capture(&mut self, command: &mut Command) -> Result<Captured> {
        self.driver.capture(command)
    }
}
