//! Asks the engine about state and plans. A query only answers: what is done with the answer, such
//! as noting its secrets, is up to the caller.

use crate::{Connected, Deployment, Streams};
use std::path::Path;
use tf_base::{Result, files, problem};
use tf_engine::{EngineCommand, EngineEnv, Invocation, Plan, State, find_json, hcp, parse_outputs};
use tf_protocol::{
    member::{Outputs, StateVersion},
    names::LOCK_FILE,
};
use tf_stage::Captured;

impl Connected<'_, '_> {
    /// The outputs in the state that the deployment's command reads or has written.
    pub fn outputs(&mut self) -> Result<Outputs> {
        let deployment = &mut *self.deployment;
        let mut query = deployment.query(EngineCommand::Output, &["-json"]);
        let command = &deployment.invocation;
        if let Some(file) = command.values("state-out").last().or(command.values("state").last()) {
            query = query.with_file_flag("state", Path::new(file));
        }
        let outputs = deployment.ask(&query, parse_outputs);
        // Most backends give no outputs where there is no state yet, but one gives an error.
        if outputs.as_ref().is_err_and(|problem| hcp::has_no_state_version(&problem.text()))
            && self.pull_state()?.is_none_or(|state| state.is_empty())
        {
            return Ok(Outputs::new());
        }
        outputs
    }

    /// `None` if the engine printed nothing, as it does where there is no state. That alone does not
    /// prove that there is none.
    pub fn pull_state(&mut self) -> Result<Option<State>> {
        let query = self.deployment.query(EngineCommand::StatePull, &[]);
        let printed = self.deployment.stdout_of(&query)?;
        if printed.trim().is_empty() {
            return Ok(None);
        }
        self.deployment.read_answer(&query, &printed, |json| serde_json::from_str(json)).map(Some)
    }

    pub fn state_version(&mut self) -> Result<StateVersion> {
        Ok(self.pull_state()?.map(|state| state.version()).unwrap_or_default())
    }

    pub fn has_resources(&mut self) -> Result<bool> {
        #[derive(serde::Deserialize)]
        struct Shown {
            #[serde(rename = "format_version")]
            _format_version: String,
            values: Option<serde::de::IgnoredAny>,
        }
        if let Some(state) = self.pull_state()? {
            return Ok(state.has_resources());
        }
        // This is slower, because it starts the providers, but it always prints something.
        let query = self.deployment.query(EngineCommand::Show, &["-json"]);
        let shown: Shown = self.deployment.ask(&query, |json| serde_json::from_str(json))?;
        Ok(shown.values.is_some())
    }

    /// The text of each state in the backend that may hold something, by its workspace.
    pub fn states_of_all_workspaces(&mut self) -> Result<Vec<(String, String)>> {
        let deployment = &mut *self.deployment;
        let listed = deployment.capture(&deployment.query(EngineCommand::WorkspaceList, &[]))?;
        let workspaces = if listed.code == 0 {
            let lines =
                listed.stdout.trim_start().lines().take_while(|line| !line.trim().is_empty());
            lines.map(|line| line.trim_start_matches(['*', ' ']).to_owned()).collect()
        } else if listed.stderr.contains("workspaces not supported") {
            vec!["default".to_owned()]
        } else {
            return Err(problem!("the workspaces cannot be listed\n{}", listed.stderr.trim_end()));
        };

        let (mut states, pull) = (Vec::new(), deployment.query(EngineCommand::StatePull, &[]));
        for workspace in workspaces {
            let printed =
                deployment.with_variable("TF_WORKSPACE", &workspace, |own| own.stdout_of(&pull))?;
            let text = find_json(&printed).unwrap_or(printed.trim());
            let is_empty = text.is_empty()
                || serde_json::from_str(text).is_ok_and(|state: State| state.is_empty());
            if !is_empty {
                states.push((workspace, text.to_owned()));
            }
        }
        Ok(states)
    }
}

impl Deployment<'_> {
    /// The text that the engine prints for a saved plan.
    pub fn show_plan(&mut self, file: &Path) -> Result<Captured> {
        self.capture(&self.query(EngineCommand::Show, &[]).with_words(&[file.to_string_lossy()]))
    }

    /// The state as the engine prints it. It is no step of the evidence.
    pub(crate) fn state_text(&mut self) -> Result<String> {
        let query = self.query(EngineCommand::StatePull, &[]);
        let printed = self.with_quick_lock(|Self { runner, stage, .. }| {
            let (added, mut streams) = (EngineEnv::default(), Streams::hidden());
            runner.run_unrecorded(&stage.work_dir, &added, &query, &mut streams)
        })?;
        if printed.code != 0 {
            return Err(problem!("{} failed\n{}", self.name_of(&query), printed.stderr.trim_end()));
        }
        Ok(printed.stdout)
    }

    /// Runs a command of our own, past the driver, and gives what it printed.
    pub(crate) fn capture(&mut self, command: &Invocation) -> Result<Captured> {
        self.runner.run(&self.stage.work_dir, command, Streams::hidden())
    }

    pub(crate) fn read_plan(&mut self, file: &Path) -> Result<Plan> {
        let query =
            self.query(EngineCommand::Show, &["-json"]).with_words(&[file.to_string_lossy()]);
        self.ask(&query, Plan::parse)
    }

    /// A command of ours that reads state, with the variables that it may need to reach it.
    pub(crate) fn query(&self, command: EngineCommand, flags: &[&str]) -> Invocation {
        let query = Invocation::internal(command).with_words(flags).with_words(&["-no-color"]);
        if self.needs_variables(command) { self.with_variables(query) } else { query }
    }

    /// Whether a step of ours needs the user's `-var` and `-var-file`.
    pub(crate) fn needs_variables(&self, command: EngineCommand) -> bool {
        let manifest = &self.root.manifest;
        // Terraform's `output` never loads the configuration, and takes no variables.
        manifest.engine.dialect().state_needs_variables
            || (manifest.has_const_variables && command != EngineCommand::Output)
    }

    pub(crate) fn ask<T>(
        &mut self,
        query: &Invocation,
        parse: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<T> {
        let printed = self.stdout_of(query)?;
        self.read_answer(query, &printed, parse)
    }

    fn with_quick_lock<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.with_lock(&self.root.manifest.installed.quick_lock, work)
    }

    /// Does `work` while the root has this text as its lock.
    pub(crate) fn with_lock<T>(
        &mut self,
        text: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let file = self.stage.work_dir.join(LOCK_FILE);
        let Some(lock) = files::read_if_present(&file)? else { return work(self) };
        files::write(&file, text.as_bytes(), false)?;
        let outcome = work(self);
        files::write(&file, &lock[..], false)?;
        outcome
    }

    fn stdout_of(&mut self, query: &Invocation) -> Result<String> {
        // The engine would hash every provider, although only `show` starts one. A saved plan that it
        // shows needs the lock with which it was made.
        let printed = if query.command() == EngineCommand::Show {
            // Most of its time goes to the garbage that the providers' schemas make.
            let percent = self.env().get("GOGC").unwrap_or("400".to_owned());
            self.with_variable("GOGC", &percent, |deployment| deployment.capture(query))?
        } else if query.command() == EngineCommand::Output
            && self.runner.recorder.awaits_new_outputs()
            && !self.is_interrupted()
        {
            // Evidence shows them as the user would get them, which is through the driver.
            self.with_quick_lock(|deployment| deployment.run(query, Streams::silent()))?
        } else {
            self.with_quick_lock(|deployment| deployment.capture(query))?
        };
        if printed.code != 0 {
            return Err(problem!("{} failed\n{}", self.name_of(query), printed.stderr.trim_end()));
        }
        Ok(printed.stdout)
    }

    fn read_answer<T>(
        &self,
        query: &Invocation,
        printed: &str,
        parse: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<T> {
        // The parser's own message might quote a secret.
        if let Some(Ok(answer)) = find_json(printed).map(parse) {
            return Ok(answer);
        }
        let what = if printed.trim().is_empty() { "nothing" } else { "something unexpected" };
        Err(problem!("{} printed {what}", self.name_of(query)).fix(format!(
            "try that command yourself, with bazel run {} --",
            self.root.label.shell_word()
        )))
    }

    fn name_of(&self, query: &Invocation) -> String {
        let json_flag = if query.has("json") { " -json" } else { "" };
        format!("{} {}{json_flag}", self.root.manifest.engine, query.name())
    }
}
