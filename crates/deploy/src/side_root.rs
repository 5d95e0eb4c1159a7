//! A second root beside the deployment's own, with another backend. In it the engine can read some other
//! state, or make a plan that touches none, and the real root's state is out of its reach.

use crate::{Deployment, Streams, backend::NO_DOWNLOADS, variables::last_file_in};
use serde_json::json;
use std::path::PathBuf;
use tf_base::{Problem, Result, console, files, os, problem};
use tf_config::file_names;
use tf_engine::{EngineCommand, EngineEnv, Invocation, State, StateSource, find_json, hcp};
use tf_protocol::names::{
    BACKEND_RECORD, BLANK_BACKEND_RECORD, LOCK_FILE, MODULES_DIR, PROVIDERS_DIR,
    SELECTED_WORKSPACE_FILE, is_named_like_state,
};
use tf_stage::Captured;

pub(crate) struct SideRoot<'d, 'a> {
    deployment: &'d mut Deployment<'a>,
    pub dir: PathBuf,
    pub env: EngineEnv,
    /// Whether it has the real root's files and variables, and so its encryption.
    has_configuration: bool,
}

impl<'a> Deployment<'a> {
    /// Like [`Self::read_other_state`], to learn its secrets. Says what follows if that fails.
    pub(crate) fn pull_other_state(&mut self, source: &StateSource) -> Option<State> {
        let state = self.read_other_state(source);
        if state.is_err() && !self.is_interrupted() {
            console::note(format_args!(
                "every output of a remote state in a {} backend is masked, because that state cannot be asked which are sensitive",
                source.backend
            ));
        }
        state.ok()
    }

    /// The state of another root, as this one reads it.
    pub fn read_other_state(&mut self, source: &StateSource) -> Result<State> {
        let pull = |side: &mut SideRoot| {
            let printed =
                side.run(Invocation::internal(EngineCommand::StatePull), &EngineEnv::default())?;
            // Where there is no state, the engine may print nothing.
            let state = if printed.stdout.trim().is_empty() {
                r#"{"version": 4}"#
            } else {
                &printed.stdout
            };
            match find_json(state).map(serde_json::from_str) {
                Some(Ok(state)) if printed.code == 0 => Ok(state),
                _ => Err(problem!("the state cannot be read")),
            }
        };
        let source = &source.seen_from(&self.stage.work_dir).with_selected_workspace();
        let state = self.in_side_root(source, false, pull);
        if state.is_err() && self.root.has_encryption() {
            return self.in_side_root(source, true, pull);
        }
        state
    }

    pub(crate) fn in_side_root<T>(
        &mut self,
        source: &StateSource,
        has_configuration: bool,
        work: impl FnOnce(&mut SideRoot<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        let dir = self.stage.beside_work_dir();
        let env = EngineEnv::default();
        let mut side = SideRoot { deployment: self, dir: dir.clone(), env, has_configuration };
        let outcome = side.initialise(source).and_then(|()| work(&mut side));
        Problem::of_both(outcome, files::remove(&dir).map_err(Problem::from))
    }
}

impl SideRoot<'_, '_> {
    /// `added` is for this command alone.
    pub fn run(&mut self, mut command: Invocation, added: &EngineEnv) -> Result<Captured> {
        if self.has_configuration {
            command = self.deployment.with_variables(command);
        }
        let mut env = self.env.clone();
        env.extend(added);
        let (runner, mut streams) = (&mut self.deployment.runner, Streams::hidden());
        runner.run_unrecorded(&self.dir, &env, &command, &mut streams)
    }

    fn initialise(&mut self, source: &StateSource) -> Result<()> {
        let backend = json!({"terraform": {"backend": {&source.backend: source.config}}});
        let name = last_file_in(&self.deployment.stage.work_dir, "backend_override.tf.json")?;
        files::write_secret(&self.dir.join(name), backend.to_string().as_bytes())?;
        files::write_secret(&self.dir.join(BACKEND_RECORD), BLANK_BACKEND_RECORD)?;
        // `init` makes a missing workspace that the variable names, but not one that this file names.
        let selection = self.dir.join(SELECTED_WORKSPACE_FILE);
        files::write(&selection, source.workspace.as_bytes(), false)?;
        self.env.remove("TF_WORKSPACE");
        // Such a workspace is made in this directory, and goes with it.
        let is_throwaway = source.backend == "local" && source.config.is_empty();
        if is_throwaway {
            self.env.set("TF_WORKSPACE", &source.workspace);
        }
        if self.has_configuration {
            self.link_configuration()?;
        } else {
            self.env.remove("TF_ENCRYPTION");
        }

        // If this fails where it matters, so does the next command.
        let init = Invocation::internal(EngineCommand::Init).with_words(&NO_DOWNLOADS);
        let installed = &self.deployment.root.manifest.installed;
        let init = init.with_words(&["-input=false", "-lock=false"]);
        let said = self.run(init, &EngineEnv::without_providers(installed))?.stderr;
        let is_selected = fs_err::read_to_string(selection)?.trim() == source.workspace;
        let is_missing =
            !is_selected || hcp::needs_selection(&said) || hcp::has_no_workspaces(&said);
        if is_missing && !is_throwaway {
            return Err(problem!("the workspace does not exist"));
        }
        if self.has_configuration {
            files::write(&self.dir.join(LOCK_FILE), installed.quick_lock.as_bytes(), false)?;
        }
        Ok(())
    }

    fn link_configuration(&self) -> Result<()> {
        let (own, engine) = (&self.deployment.stage.work_dir, self.deployment.root.manifest.engine);
        let mut names = vec![MODULES_DIR.to_owned(), PROVIDERS_DIR.to_owned()];
        for entry in fs_err::read_dir(own)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            // `init` would offer to move state that it finds, and would load the tests.
            if !is_named_like_state(&name)
                && !file_names::is_test(engine, &name)
                && ![".terraform", LOCK_FILE, "tests"].contains(&name.as_str())
            {
                names.push(name);
            }
        }
        for name in names.iter().filter(|name| own.join(name).exists()) {
            os::symlink(&own.join(name), &self.dir.join(name))?;
        }
        Ok(())
    }
}
