//! A Terragrunt that a hook or a `run_cmd` starts.
//!
//! It makes its copies apart from ours. Natively it would find a unit's local state in that unit's cache.
//! Here that cache is new, so it must not take a missing state for an empty one.

use crate::calls::Call;
use std::path::{Path, PathBuf};
use tf_base::{Result, files, problem};
use tf_engine::{EngineCommand, EngineEnv};

pub(crate) struct Nested {
    /// Its download directory.
    pub dir: PathBuf,
    /// Ours, and the directory in which the unit's engine runs.
    own_cache: PathBuf,
    work_dir: PathBuf,
    /// The copies of states that it has read. Nothing may change them.
    read_states: Vec<PathBuf>,
}

impl Nested {
    pub fn new(own_cache: &Path, work_dir: PathBuf) -> Self {
        let (dir, own_cache) = (own_cache.join("nested"), own_cache.to_owned());
        Self { dir, own_cache, work_dir, read_states: Vec::new() }
    }

    pub fn has_made(&self, call: &Call) -> bool {
        call.asked.dir.starts_with(&self.dir)
    }

    /// Sees to it that a call which reads a local state finds the right one.
    pub fn supply_state(&mut self, call: &Call) -> Result<()> {
        use EngineCommand::{Console, Output, Plan, Show, StateList, StatePull, StateShow};
        let (dir, command) = (&call.asked.dir, call.asked.command()?);
        if !matches!(
            command.command(),
            Console | Output | Plan | Show | StateList | StatePull | StateShow
        ) {
            return Ok(());
        }
        let env = EngineEnv::only(call.asked.env.clone());
        let Some(file) = tf_deploy::fleeting_file(dir, &env, Some(&command))? else {
            return Ok(());
        };
        // Before we have taken the unit's copy over, its state is not connected either.
        let has_own_state = self.work_dir.join(".terraform").exists();
        let own = file.strip_prefix(dir).ok().map(|name| self.work_dir.join(name));
        match own.filter(|_| self.is_copy_of_own_unit(dir) && has_own_state) {
            Some(own) if files::has_content(&own) => {
                files::create_parent(&file)?;
                files::write_secret(&file, &fs_err::read(own)?)?;
            }
            Some(_) => {}
            None if files::has_content(&file) => {}
            None => {
                return Err(problem!(
                    "`terragrunt {}` is refused, because that unit has no backend, and its state may lie in a cache that this run does not see",
                    command.name()
                )
                .fix("read its outputs through a dependency block, or apply it once with its own binary"));
            }
        }
        self.read_states.push(file);
        Ok(())
    }

    /// The first part of a copy's path follows from the directory of its unit.
    fn is_copy_of_own_unit(&self, dir: &Path) -> bool {
        let first = dir.strip_prefix(&self.dir).ok().and_then(|rest| rest.iter().next());
        first.is_some_and(|first| self.own_cache.join(first).is_dir())
    }
}

impl Drop for Nested {
    /// A copy that stays would be taken for a new state, and be kept aside. That does no harm.
    fn drop(&mut self) {
        for file in &self.read_states {
            let _ = files::remove(file);
        }
    }
}
