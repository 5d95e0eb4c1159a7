//! A pipe gives its content once, as in `-var-file=<(vault read ...)`. But a run starts the engine
//! several times, reads variable files itself, and may start other roots. So each pipe is read once,
//! into a private file that stands in for it. Where the system allows, that file is only in memory.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tempfile::TempDir;
use tf_base::{Context, Result, files, os};
use tf_engine::{EngineCommand, EngineEnv, Invocation};

/// The files last as long as this does.
#[derive(Default)]
pub struct PipedInputs {
    dir: Option<TempDir>,
    copies: BTreeMap<PathBuf, String>,
    /// The `TF_CLI_ARGS` variables that named a pipe, rewritten to name its copy.
    pub env: EngineEnv,
}

impl PipedInputs {
    /// Reads the pipes that `words` name, and those in the variables that this command and the
    /// hidden `init` read. Gives the command with copies in their place, and updates `env`.
    pub fn capture(
        &mut self,
        words: &[String],
        env: &mut EngineEnv,
        caller: &Path,
    ) -> Result<Invocation> {
        let mut invocation = Invocation::parse(words, env)?;
        if !invocation.is_only_about_the_engine() && invocation.command() != EngineCommand::Fmt {
            self.replace_pipes(&mut invocation, env, caller)?;
            if invocation.needs_backend() || invocation.applied_plan().is_some() {
                self.replace_pipes(
                    &mut Invocation::parse(&["init".to_owned()], env)?,
                    env,
                    caller,
                )?;
            }
        }
        Ok(invocation)
    }

    fn replace_pipes(
        &mut self,
        invocation: &mut Invocation,
        env: &mut EngineEnv,
        caller: &Path,
    ) -> Result<()> {
        let before = invocation.variables();
        for argument in invocation.arguments_mut() {
            // The engine writes to that file as well.
            if argument.is_flag("state") {
                continue;
            }
            if let Some(file) = argument.input_file()
                && os::is_stream(&caller.join(&*file))
            {
                *file = self.copy_of(&caller.join(&*file))?;
            }
        }
        for ((name, value), (_, old)) in invocation.variables().into_iter().zip(before) {
            if value != old
                && let Some(value) = value
            {
                self.env.set(&name, &value);
                env.set(&name, value);
            }
        }
        Ok(())
    }

    fn copy_of(&mut self, pipe: &Path) -> Result<String> {
        if let Some(copy) = self.copies.get(pipe) {
            return Ok(copy.clone());
        }
        let content = fs_err::read(pipe)?;
        let copy = self
            .write(pipe, &content)
            .with_context(|| format!("cannot keep a copy of {}", pipe.display()))
            .fix("point TMPDIR at a writable directory with some space")?;
        self.copies.insert(pipe.to_owned(), copy.clone());
        Ok(copy)
    }

    fn write(&mut self, pipe: &Path, content: &[u8]) -> Result<String> {
        // The name's ending tells the engine whether the file is JSON. Any other needs no name at all.
        if pipe.extension().is_none_or(|ending| ending != "json")
            && let Some(memory) = os::path_in_memory(content)
        {
            return Ok(memory.to_string_lossy().into_owned());
        }
        let dir = match &mut self.dir {
            Some(dir) => dir,
            none => none.insert(tempfile::tempdir()?),
        };
        os::set_mode(dir.path(), 0o700)?;
        let name = pipe.file_name().unwrap_or_default();
        let copy = std::path::absolute(dir.path())?.join(self.copies.len().to_string()).join(name);
        files::write_secret(&copy, content)?;
        Ok(copy.to_string_lossy().into_owned())
    }
}
