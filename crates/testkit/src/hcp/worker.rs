//! Carries out a remote run: unpacks the upload, and runs a real engine there on a copy of the state.
//! It has no providers to install, so a configuration can use only those that are built in.

use super::{HcpRun, Service};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::{path::PathBuf, process::Command};

const STATE: &str = "worker.tfstate";

impl Service {
    /// `attributes` are those with which the client creates the run. Gives the run's number.
    pub(super) fn plan(
        &mut self,
        workspace: &str,
        configuration: usize,
        attributes: &Value,
    ) -> Result<usize> {
        let (is_speculative, upload) = self.configurations[configuration].clone();
        let mut run =
            HcpRun { workspace: workspace.to_owned(), is_speculative, upload, ..HcpRun::default() };
        for variable in attributes["variables"].as_array().into_iter().flatten() {
            let [name, value] =
                ["key", "value"].map(|key| variable[key].as_str().unwrap_or_default().to_owned());
            run.variables.insert(name, value);
        }
        self.runs.push(run);
        let number = self.runs.len() - 1;
        self.unpack(number)?;

        // A workspace's variables beat the uploaded files, and a run's beat them.
        let mut arguments =
            vec!["plan", "-out=worker.tfplan", "-detailed-exitcode", "-input=false", "-no-color"];
        arguments.extend(["-var-file=workspace.tfvars.json", "-var-file=run.tfvars"]);
        if attributes["is-destroy"] == true {
            arguments.push("-destroy");
        }
        let (code, log) = match self.engine(number, &["init", "-input=false", "-no-color"])? {
            (0, _) => self.engine(number, &arguments)?,
            failure => failure,
        };
        let run = &mut self.runs[number];
        run.plan_log = log.split("\n─────").next().unwrap_or_default().to_owned();
        run.has_changes = code == 2;
        run.status = match code {
            2 if !is_speculative && attributes["save-plan"] == true => "planned_and_saved",
            2 if !is_speculative => "planned",
            0 | 2 => "planned_and_finished",
            _ => "errored",
        };
        if run.status == "planned" && attributes["auto-apply"] == true {
            self.apply(number)?;
        }
        Ok(number)
    }

    pub(super) fn apply(&mut self, number: usize) -> Result<()> {
        ensure!(self.runs[number].is_confirmable(), "the run cannot be confirmed");
        let (code, log) = self.engine(number, &["apply", "-no-color", "worker.tfplan"])?;
        let state = fs_err::read_to_string(self.working_directory(number).join(STATE))?;
        let run = &mut self.runs[number];
        // The client skips a log's first three lines.
        run.apply_log = format!("\n\n\n{log}");
        run.status = if code == 0 { "applied" } else { "errored" };
        self.workspaces.entry(run.workspace.clone()).or_default().state = Some(state);
        Ok(())
    }

    pub(super) fn plan_as_json(&self, number: usize) -> Result<Value> {
        Ok(serde_json::from_str(&self.engine(number, &["show", "-json", "worker.tfplan"])?.1)?)
    }

    /// What `show` needs in order to print the plan.
    pub(super) fn plan_for_display(&self, number: usize) -> Result<Value> {
        let plan = self.plan_as_json(number)?;
        let schemas: Value =
            serde_json::from_str(&self.engine(number, &["providers", "schema", "-json"])?.1)?;
        Ok(json!({
            "plan_format_version": plan["format_version"],
            "output_changes": plan["output_changes"],
            "resource_changes": plan["resource_changes"],
            "provider_format_version": schemas["format_version"],
            "provider_schemas": schemas["provider_schemas"],
        }))
    }

    fn unpack(&self, number: usize) -> Result<()> {
        let run = &self.runs[number];
        let workspace = &self.workspaces[&run.workspace];
        let top = self.dir.path().join(number.to_string());
        tar::Archive::new(flate2::read::GzDecoder::new(&run.upload[..])).unpack(top)?;

        let dir = self.working_directory(number);
        ensure!(dir.is_dir(), "the upload lacks the working directory");
        let backend = json!({"terraform": {"backend": {"local": {"path": STATE}}}});
        fs_err::write(dir.join("worker_override.tf.json"), backend.to_string())?;
        fs_err::write(dir.join(STATE), workspace.state.as_deref().unwrap_or_default())?;
        fs_err::write(dir.join("workspace.tfvars.json"), json!(workspace.variables).to_string())?;
        let assignments = run.variables.iter().map(|(name, value)| format!("{name} = {value}\n"));
        Ok(fs_err::write(dir.join("run.tfvars"), assignments.collect::<String>())?)
    }

    fn working_directory(&self, number: usize) -> PathBuf {
        let workspace = &self.workspaces[&self.runs[number].workspace];
        self.dir.path().join(number.to_string()).join(&workspace.working_directory)
    }

    /// Gives the exit code, and all that the engine printed.
    fn engine(&self, number: usize, arguments: &[&str]) -> Result<(i32, String)> {
        let mut command = Command::new(&self.engine);
        command.args(arguments).current_dir(self.working_directory(number)).env_clear();
        command
            .env("HOME", self.dir.path())
            .env("CHECKPOINT_DISABLE", "1")
            .env("HTTPS_PROXY", &self.url);
        let output = command.output()?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        Ok((output.status.code().unwrap_or(1), printed))
    }
}
