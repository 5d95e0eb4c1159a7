//! A target's `inputs` and variable files.
//!
//! A variable takes its value from the last of these that sets it:
//!
//! 1. The hub's `vars`.
//! 2. `TF_VAR_<name>` in the environment, and then in the target's `env`.
//! 3. The module's `terraform.tfvars` and `*.auto.tfvars` files, declared or not.
//! 4. The target's `var_files`, its `local_var_files`, and then those that a stack was given.
//! 5. `-var` and `-var-file` in `TF_CLI_ARGS`, and then on the command line.
//!
//! `inputs` and `inputs_from` come between 2 and 5, and it is an error if 3 or 4 sets one of them.
//!
//! Ours are written as auto-loaded files and not passed as flags, so that they reach every command,
//! OpenTofu's early evaluation included. Only where the configuration would take them for its own
//! files, as an archive of the root module does, are they passed with `-var-file`. So they are for a
//! `cloud` block, because in a remote run a workspace's variables beat files, and flags beat those.

use crate::{Deployment, Root, SavedPlan};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Problem, Result, console, files, problem, text};
use tf_config::{file_names, syntax};
use tf_engine::{Argument, EngineCommand, Invocation};
use tf_protocol::member::VariableFile;

pub(crate) const INPUTS_FILE: &str = "inputs.auto.tfvars.json";

/// A file that the target adds to its root module.
pub(crate) struct AddedFile {
    pub name: String,
    /// What messages call it.
    pub origin: String,
    pub content: Vec<u8>,
}

/// How the target's variables reach the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// A saved plan holds all that is needed.
    None,
    Files,
    Flags,
    Both,
}

impl Deployment<'_> {
    pub(crate) fn supply_variables(&mut self) -> Result<()> {
        let root = self.root;
        let form = self.form_of_variables()?;
        if form != Form::None && self.needs_every_variable() {
            root.require_local_variable_files()?;
        }
        if matches!(form, Form::Files | Form::Both) {
            write(root, &self.stage.work_dir)?;
            let added = added_files(root);
            self.variable_files =
                added.iter().map(|file| path::child(&root.manifest.root, &file.name)).collect();
        }
        if matches!(form, Form::Flags | Form::Both) {
            for file in write(root, &self.stage.scratch("variables"))? {
                self.variable_flags.push(format!("-var-file={}", file.display()));
            }
        }
        if !self.leaves_out_variable_flags() {
            self.invocation.prepend_to_all(&self.variable_flags);
        }
        Ok(())
    }

    fn needs_every_variable(&self) -> bool {
        let command = self.invocation.command();
        let evaluates = command.acts_on_configuration()
            || matches!(
                command,
                EngineCommand::Console | EngineCommand::Test | EngineCommand::Query
            );
        (evaluates && !self.leaves_out_variable_flags())
            || !self.root.manifest.early_variables.is_empty()
    }

    /// Warns if files would do harm but cannot be avoided.
    fn form_of_variables(&self) -> Result<Form> {
        let (root, manifest) = (self.root, &self.root.manifest);
        if let Some(file) = self.invocation.applied_plan() {
            // The apply must find in the module what the plan found.
            let plan =
                SavedPlan::open(&self.stage.work_dir.join(file), &root.label, &self.workspace())?;
            if plan.had_variable_flags() {
                return Ok(Form::Flags);
            }
            // OpenTofu refuses a file whose value a `-var` has overridden in the plan.
            let needs_files = manifest.has_hcp_backend()
                || manifest.has_ephemeral_variables
                || !manifest.early_variables.is_empty()
                || self.collected_variable_file().is_some();
            return Ok(if needs_files { Form::Files } else { Form::None });
        }
        let is_for_cloud = manifest.has_cloud_block() && self.invocation.may_start_remote_run();
        let collected = self.collected_variable_file();
        // Not every step that reaches state takes flags, and `backend "remote"` refuses them.
        let needs_files = !manifest.early_variables.is_empty()
            || (manifest.has_hcp_backend() && !manifest.has_cloud_block());
        if !needs_files {
            return Ok(if is_for_cloud || collected.is_some() { Form::Flags } else { Form::Files });
        }
        if let Some(name) = collected {
            console::note(
                problem!("an archive or a fileset of the module's directory may take in {name}, which holds the target's variables")
                    .fix("exclude *.auto.tfvars and *.auto.tfvars.json from it, or move its files to a directory of their own"),
            );
        }
        Ok(if is_for_cloud { Form::Both } else { Form::Files })
    }

    /// Gives a step of ours the variables of the deployment's command.
    pub(crate) fn with_variables(&self, mut step: Invocation) -> Invocation {
        if self.leaves_out_variable_flags() {
            step.prepend_to_all(&self.variable_flags);
        }
        step.with_flags_of(&self.invocation, Argument::sets_variables)
    }

    /// A saved plan holds all values but ephemeral ones. Releases without those refuse the flags.
    fn leaves_out_variable_flags(&self) -> bool {
        self.invocation.applied_plan().is_some() && !self.root.manifest.has_ephemeral_variables
    }

    /// The name of a variable file of ours that an archive or a `fileset` is seen to take in.
    fn collected_variable_file(&self) -> Option<String> {
        let root = self.root;
        let mut names = added_files(root).into_iter().map(|file| file.name);
        names
            .find(|name| self.mirrored.would_collect(root, &path::child(&root.manifest.root, name)))
    }
}

impl Root<'_> {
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

/// Checks the inputs, and writes the target's variable files into `dir`. Gives them weakest first.
pub fn write(root: &Root, dir: &Path) -> Result<Vec<PathBuf>> {
    check_inputs(root)?;
    let mut written = Vec::new();
    for file in added_files(root) {
        files::write(&dir.join(&file.name), &file.content[..], false)?;
        written.push(dir.join(file.name));
    }
    Ok(written)
}

/// Whether a file of this name in the root module is one that [`added_files`] gives.
pub(crate) fn is_added_name(root: &Root, name: &str) -> bool {
    let is_numbered = name.starts_with('~') && name.contains(".auto.tfvars");
    (name == INPUTS_FILE && !root.settings.inputs.is_empty())
        || (is_numbered && !root.variable_files.is_empty())
}

/// Weakest first.
pub(crate) fn added_files(root: &Root) -> Vec<AddedFile> {
    let mut added = Vec::new();
    if !root.settings.inputs.is_empty() {
        let inputs = root.settings.inputs.iter();
        let members: Vec<_> =
            inputs.map(|(name, json)| format!("{}: {json}", serde_json::json!(name))).collect();
        added.push(AddedFile {
            name: INPUTS_FILE.to_owned(),
            origin: path::child(&root.manifest.root, INPUTS_FILE),
            content: format!("{{{}}}\n", members.join(", ")).into(),
        });
    }
    for (index, file) in root.variable_files.iter().enumerate() {
        // The engine loads these in the order of their names, and `~` sorts after every letter.
        let stem = path::split(&file.name).1.split('.').next().unwrap_or("");
        let ending = if file.name.ends_with(".json") { ".json" } else { "" };
        added.push(AddedFile {
            name: format!("~{index:03}-{stem}.auto.tfvars{ending}"),
            origin: file.name.clone(),
            content: text::without_bom(&file.content).to_vec(),
        });
    }
    added
}

/// An input may choose the backend, so nothing may override it unnoticed.
fn check_inputs(root: &Root) -> Result<()> {
    let (manifest, inputs) = (&root.manifest, &root.settings.inputs);
    if inputs.is_empty() {
        return Ok(());
    }
    let mut problems = Vec::new();
    for name in inputs.keys().filter(|name| !manifest.variables.contains(*name)) {
        problems.push(
            problem!("the input {name:?} is not a variable of {}", manifest.label)
                .fix("declare the variable, or remove it from the target's inputs or inputs_from"),
        );
    }
    let names = path::names_in(&manifest.files, &manifest.root);
    let undeclared = root.checkout.as_ref().map_or(&[][..], |checkout| &checkout.variable_files);
    let of_unit = root.evaluated.iter().flat_map(|unit| &unit.files);
    let of_unit: Vec<_> = of_unit
        .filter(|(name, _)| name.contains(".tfvars"))
        .map(|(name, content)| VariableFile { name: name.clone(), content: content.clone() })
        .collect();
    let undeclared = if root.evaluated.is_some() { &of_unit } else { undeclared };
    if names.iter().any(|name| name == INPUTS_FILE)
        || undeclared.iter().any(|file| path::split(&file.name).1 == INPUTS_FILE)
    {
        problems.push(
            problem!(
                "{} has its own {INPUTS_FILE}, which the target's inputs would replace",
                manifest.label
            )
            .fix("rename that file"),
        );
    }
    let mut others = Vec::new();
    for name in file_names::auto_variables(&names) {
        let key = &manifest.files[&path::child(&manifest.root, name)];
        let content = root.launch.runfiles.read(key)?;
        others.push(VariableFile { name: key.source_path().to_owned(), content });
    }
    for file in others.iter().chain(undeclared).chain(&root.variable_files) {
        for (name, value) in syntax::parse_attributes(&file.name, file.content.clone())? {
            if inputs.contains_key(&name) {
                let problem = problem!(
                    "{name:?} is set here, and also by the target's inputs ({INPUTS_FILE})"
                );
                problems.push(problem.at(value.place()).fix("set it in one place only"));
            }
        }
    }
    Problem::check(problems)
}
