//! Asks the engine about state and plans. A query only answers: what is done with the answer, such
//! as noting its secrets, is up to the caller.

use crate::Deployment;
use std::path::Path;
use tf_base::{Result, problem};
use tf_engine::{Argument, EngineCommand, Invocation, Plan, State, parse_outputs};
use tf_protocol::member::Outputs;

impl Deployment<'_> {
    /// The outputs in the state that the deployment's command reads or has written.
    pub fn outputs(&mut self) -> Result<Outputs> {
        let mut query = self.query(EngineCommand::Output, &["-json"]);
        let state_file =
            self.invocation.values("state-out").last().or(self.invocation.values("state").last());
        if let Some(file) = state_file {
            query = query.with_file_flag("state", Path::new(file));
        }
        self.ask(&query, parse_outputs)
    }

    pub fn state(&mut self) -> Result<State> {
        self.ask(&self.query(EngineCommand::StatePull, &[]), |json| serde_json::from_str(json))
    }

    pub fn read_plan(&mut self, file: &Path) -> Result<Plan> {
        let query =
            self.query(EngineCommand::Show, &["-json"]).with_words(&[file.to_string_lossy()]);
        self.ask(&query, |json| serde_json::from_str(json))
    }

    /// A command of ours that reads state, with the variables that it may need to reach it.
    pub fn query(&self, command: EngineCommand, flags: &[&str]) -> Invocation {
        let query = Invocation::internal(command).with_words(flags).with_words(&["-no-color"]);
        if self.root.manifest.engine.dialect().state_needs_variables {
            query.with_flags_of(&self.invocation, Argument::sets_variables)
        } else {
            query
        }
    }

    fn ask<T>(
        &mut self,
        query: &Invocation,
        parse: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<T> {
        let printed = self.capture(query)?;
        let json_flag = if query.has("json") { " -json" } else { "" };
        let what = format!("{} {}{json_flag}", self.root.manifest.engine, query.name());
        if printed.code != 0 {
            return Err(problem!("{what} failed\n{}", printed.stderr.trim_end()));
        }
        // Where there is no state, `state pull` prints nothing.
        let json = if printed.stdout.trim().is_empty() { "{}" } else { &printed.stdout };
        // The parser's own message might quote a secret.
        parse(json).map_err(|_| problem!("{what} printed something unexpected"))
    }
}
