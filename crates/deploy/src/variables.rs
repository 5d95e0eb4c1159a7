//! How a target's `inputs` and variable files reach the engine.
//!
//! Ours are written as auto-loaded files and not passed as flags, so that they reach every command,
//! OpenTofu's early evaluation included. Only where the configuration would take them for its own
//! files, as an archive of the root module or a program may, are they passed with `-var-file`. So they are for a
//! `cloud` block, because in a remote run a workspace's variables beat files, and flags beat those.

use crate::{Deployment, Root, saved_plan::SavedPlan};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Problem, Result, console, files, problem};
use tf_config::{DiskTree, Scope, Tree, file_names, syntax};
use tf_engine::{Argument, EngineCommand, Invocation};
use tf_protocol::member::VariableFile;

/// How the target's variables reach the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// A saved plan holds all that is needed.
    None,
    Files,
    Flags,
    Both,
}

/// `name` with a prefix that makes the engine load it after every file that `dir` has now.
pub(crate) fn last_file_in(dir: &Path, name: &str) -> Result<String> {
    Ok(file_names::sorting_last(name, DiskTree(dir.to_owned()).list("")?))
}

impl Deployment<'_> {
    pub(crate) fn supply_variables(&mut self) -> Result<()> {
        let root = self.root;
        let form = self.form_of_variables()?;
        if form != Form::None && self.needs_every_variable() {
            root.require_local_variable_files()?;
        }
        if matches!(form, Form::Files | Form::Both) {
            let written = root.write_variables(&self.stage.work_dir, &self.invocation)?;
            for file in written {
                // A link cannot be uploaded.
                if root.manifest.backend_traits().may_run_remotely {
                    files::write(&file, &fs_err::read(&file)?[..], false)?;
                }
                self.variable_files.push(files::slashed(file.strip_prefix(&self.stage.top)?));
            }
            self.stage.claim(&self.variable_files)?;
        }
        if matches!(form, Form::Flags | Form::Both) {
            for file in root.write_variables(&self.stage.scratch("variables"), &self.invocation)? {
                self.variable_flags.push(format!("-var-file={}", file.display()));
            }
        }
        if !self.leaves_out_variable_flags() {
            self.invocation.prepend_to_all(&self.variable_flags);
        }
        Ok(())
    }

    fn evaluates_configuration(&self) -> bool {
        let command = self.invocation.command();
        command.acts_on_configuration()
            || matches!(
                command,
                EngineCommand::Console | EngineCommand::Test | EngineCommand::Query
            )
    }

    fn needs_every_variable(&self) -> bool {
        (self.evaluates_configuration() && !self.leaves_out_variable_flags())
            || !self.root.manifest.early_variables.is_empty()
    }

    /// Warns if files would do harm but cannot be avoided.
    fn form_of_variables(&self) -> Result<Form> {
        let (root, manifest) = (self.root, &self.root.manifest);
        let backend = manifest.backend_traits();
        if let Some(file) = self.invocation.applied_plan() {
            // The apply must find in the module what the plan found.
            let plan =
                SavedPlan::open(&self.stage.work_dir.join(file), &root.label, &self.workspace())?;
            if plan.had_variable_flags() {
                return Ok(Form::Flags);
            }
            // OpenTofu refuses a file whose value was overridden in the plan. A `-var` may have done
            // that to ours, and ours to the module's own or to the environment.
            let needs_files = backend.may_run_remotely
                || manifest.has_ephemeral_variables
                || root.opens_plan_with_variables()
                || !manifest.early_variables.is_empty()
                || self.collected_variable_file().is_some()
                || (manifest.engine.dialect().state_needs_variables
                    && root.model(&self.invocation).overrides_weaker_values(&root.files())?);
            return Ok(if needs_files { Form::Files } else { Form::None });
        }
        let is_for_remote_run =
            backend.takes_run_variables && self.invocation.may_start_remote_run();
        let collected = self.collected_variable_file();
        let has_early_variables = !manifest.early_variables.is_empty();
        // `backend "remote"` refuses flags, and so does an older OpenTofu beside the plan that it needs them for.
        let refuses_flags = (backend.may_run_remotely && !backend.takes_run_variables)
            || (has_early_variables
                && root.opens_plan_with_variables()
                && !root.applies_with_variables());
        // Not every command that reaches state takes flags, but each one that could collect our files does.
        let would_be_collected = collected.is_some() && self.evaluates_configuration();
        if !refuses_flags && self.evaluates_configuration() && self.program_may_collect_files() {
            return Ok(Form::Flags);
        }
        if !refuses_flags && (!has_early_variables || would_be_collected) {
            return Ok(if is_for_remote_run || collected.is_some() {
                Form::Flags
            } else {
                Form::Files
            });
        }
        if let Some(name) = collected.filter(|_| would_be_collected) {
            console::note(
                problem!("an archive or a fileset of the module's directory may take in {name}, which holds the target's variables")
                    .fix("exclude *.auto.tfvars and *.auto.tfvars.json from it, or move its files to a directory of their own"),
            );
        }
        Ok(if is_for_remote_run { Form::Both } else { Form::Files })
    }

    /// Gives a step of ours the variables of the deployment's command.
    pub(crate) fn with_variables(&self, mut step: Invocation) -> Invocation {
        if self.leaves_out_variable_flags() {
            step.prepend_to_all(&self.variable_flags);
        }
        step.with_flags_of(&self.invocation, Argument::sets_variables)
    }

    /// Gives the values of our own plan to an engine that may need them to open it, but refuses the flags.
    pub(crate) fn replace_variable_flags(&mut self, plan: &Path) -> Result<()> {
        let has_flags = self.invocation.has("var") || self.invocation.has("var-file");
        if has_flags && self.root.opens_plan_with_variables() && !self.root.applies_with_variables()
        {
            let values = serde_json::to_vec(&self.read_plan(plan)?.variable_values())?;
            let file = last_file_in(&self.stage.work_dir, "plan.auto.tfvars.json")?;
            let name = path::child(&self.root.manifest.root, &file);
            files::write_secret(&self.stage.own_path(&name)?, &values)?;
        }
        Ok(())
    }

    fn leaves_out_variable_flags(&self) -> bool {
        self.invocation.applied_plan().is_some() && !self.root.applies_with_variables()
    }

    /// Whether a program might pack the module's directory. One that names our file, and a driver's hook
    /// that starts the engine, count on finding it there.
    fn program_may_collect_files(&self) -> bool {
        let (root, manifest) = (self.root, &self.root.manifest);
        (manifest.runs_commands || tf_root::providers_start_programs(manifest))
            && !self.driver.is_a_program()
            && root.has_checkout()
            && !root.added_files().is_empty()
            && !root.texts_nearby().iter().any(|text| text.contains(tf_root::INPUTS_FILE))
    }

    /// The name of a variable file of ours that an archive or a `fileset` is seen to take in.
    fn collected_variable_file(&self) -> Option<String> {
        let dir = &self.root.manifest.root;
        let mut names = self.root.added_files().into_iter().map(|file| file.name);
        names.find(|name| self.mirrored.named.would_collect(dir, &path::child(dir, name)))
    }
}

impl Root<'_> {
    /// Whether the apply of a saved plan is given `-var` and `-var-file` again. A plan does not hold
    /// ephemeral values, and OpenTofu may need others to decrypt it.
    pub fn applies_with_variables(&self) -> bool {
        self.manifest.has_ephemeral_variables
            || (self.opens_plan_with_variables()
                && Invocation::takes_variables_beside_plan(&self.engine_version))
    }

    fn opens_plan_with_variables(&self) -> bool {
        self.manifest.engine.dialect().state_needs_variables
            && (!self.manifest.early_variables.is_empty()
                || self.env.get("TF_ENCRYPTION").is_some())
    }

    /// Checks that nothing overrides the target's choices, and writes the target's variable files into `dir`. Gives them weakest first.
    pub fn write_variables(&self, dir: &Path, command: &Invocation) -> Result<Vec<PathBuf>> {
        if !self.settings.inputs.is_empty() {
            self.model(command).check_inputs(&self.files())?;
        }
        self.check_backend_choice(command)?;
        let mut written = Vec::new();
        for file in self.added_files() {
            files::write_secret(&dir.join(&file.name), &file.content)?;
            written.push(dir.join(file.name));
        }
        Ok(written)
    }

    /// What `files` give the root's variables, except the sensitive and the ephemeral ones.
    pub fn plain_values_in(&self, files: &[VariableFile]) -> serde_json::Value {
        let (module, mut values) = (self.module(), BTreeMap::new());
        let sensitive = module.sensitive_variables();
        for file in files {
            // A file that cannot be read sets nothing here, and fails any plan.
            let attributes = syntax::parse_attributes(&file.name, file.content.clone());
            for (name, expr) in attributes.unwrap_or_default() {
                if module.variables.contains_key(&name) && !sensitive.contains(&name) {
                    values.insert(name, Scope::constant(&expr).unwrap_or(expr.text().into()));
                }
            }
        }
        values.into_iter().collect()
    }

    /// One that is missing is only noted, because many commands can do without it.
    pub fn read_local_variable_files(&mut self) -> Result<()> {
        let (checkout, mut found) = (self.launch.workspace(), Vec::new());
        for name in &self.settings.local_var_files {
            let content = checkout
                .as_ref()
                .map(|checkout| files::read_if_present(&checkout.join(name)))
                .transpose()?;
            match content.flatten() {
                Some(content) => found.push(VariableFile { name: name.clone(), content }),
                None => self.missing_variable_files.push(name.clone()),
            }
        }
        let position = self.settings.var_files.len();
        self.variable_files.splice(position..position, found);
        Ok(())
    }

    pub fn require_local_variable_files(&self) -> Result<()> {
        let missing = self.missing_variable_files.iter().map(|name| {
            problem!("{name}, which is in the local_var_files of {}, does not exist", self.label)
                .fix("create it, or correct the path. It counts from the top of the workspace")
        });
        Problem::check(missing.collect())
    }
}
