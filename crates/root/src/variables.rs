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
//! `backend_choice.rs` has a similar rule for the variables by which a target chooses its state.

use crate::{RootModel, RootSettings};
use std::{io, rc::Rc};
use tf_address::path;
use tf_base::{Problem, Result, problem, text};
use tf_config::{Attributes, Files, Tree, file_names, read_attributes, syntax};

pub const INPUTS_FILE: &str = "inputs.auto.tfvars.json";

/// A file that the root module has in a run, although it is not among the declared ones.
#[derive(Clone)]
pub struct AddedFile {
    pub name: String,
    /// What messages call it.
    pub origin: String,
    pub content: Vec<u8>,
}

impl RootSettings {
    /// The files that give the engine the target's variables, weakest first. `files` has the module's own.
    pub fn added_files(&self, files: &dyn Tree) -> Vec<AddedFile> {
        let mut added = Vec::new();
        if !self.inputs.is_empty() {
            let inputs = self.inputs.iter();
            let members: Vec<_> =
                inputs.map(|(name, json)| format!("{}: {json}", serde_json::json!(name))).collect();
            added.push(AddedFile {
                name: INPUTS_FILE.to_owned(),
                origin: path::child(&self.dir, INPUTS_FILE),
                content: format!("{{{}}}\n", members.join(", ")).into(),
            });
        }
        // If the directory cannot be listed, loading the module says so.
        let names = files.list(&self.dir).unwrap_or_default();
        let own = file_names::auto_variables(&names);
        for (index, file) in self.variable_files.iter().flatten().enumerate() {
            let stem = path::split(&file.name).1.split('.').next().unwrap_or("");
            let ending = if file.name.ends_with(".json") { ".json" } else { "" };
            added.push(AddedFile {
                name: file_names::sorting_last(
                    &format!("{index:03}-{stem}.auto.tfvars{ending}"),
                    &own,
                ),
                origin: file.name.clone(),
                content: text::without_bom(&file.content).to_vec(),
            });
        }
        added
    }
}

impl RootModel {
    /// Whether the target's inputs or files set a variable that the environment or the module's files set too.
    pub fn overrides_weaker_values(&self, files: &dyn Tree) -> Result<bool> {
        let (dir, mut own) = (&self.settings.dir, Attributes::new());
        for name in file_names::auto_variables(&files.list(dir)?) {
            // The engine says so if a file that it needs cannot be read.
            own.extend(read_attributes(files, &path::child(dir, name)).unwrap_or_default());
        }
        let given = self.settings.variable_files.iter().flatten();
        let given =
            given.flat_map(|file| syntax::parse_attributes(&file.name, file.content.clone()));
        let mut names =
            given.flatten().map(|(name, _)| name).chain(self.settings.inputs.keys().cloned());
        let is_in_environment = |name: &str| self.env.get(&format!("TF_VAR_{name}")).is_some();
        Ok(names.any(|name| own.contains_key(&name) || is_in_environment(&name)))
    }

    /// An input may choose the backend, so nothing may override it unnoticed.
    pub fn check_inputs(&self, files: &dyn Tree) -> Result<()> {
        let RootSettings { inputs, module, dir, variable_files, .. } = &self.settings;
        if inputs.is_empty() {
            return Ok(());
        }
        let mut problems = Vec::new();
        for name in inputs.keys().filter(|name| !self.module().variables.contains_key(*name)) {
            problems.push(
                problem!("the input {name:?} is not a variable of {module}").fix(
                    "declare the variable, or remove it from the target's inputs or inputs_from",
                ),
            );
        }
        let names = files.list(dir)?;
        if names.iter().any(|name| name == INPUTS_FILE) {
            problems.push(
                problem!(
                    "{module} has its own {INPUTS_FILE}, which the target's inputs would replace"
                )
                .fix("rename that file"),
            );
        }
        let own = file_names::auto_variables(&names).into_iter();
        let own = own.map(|name| read_attributes(files, &path::child(dir, name)));
        let given = variable_files.iter().flatten();
        let given = given.map(|file| syntax::parse_attributes(&file.name, file.content.clone()));
        for attributes in own.chain(given) {
            for (name, value) in attributes?.iter().filter(|(name, _)| inputs.contains_key(*name)) {
                let problem = problem!(
                    "{name:?} is set here, and also by the target's inputs ({INPUTS_FILE})"
                );
                problems.push(problem.at(value.place()).fix("set it in one place only"));
            }
        }
        Problem::check(problems)
    }
}

/// A tree with more files in one directory.
pub struct WithAdded<'a, T> {
    pub tree: T,
    pub dir: &'a str,
    pub added: Vec<AddedFile>,
}

impl<T> WithAdded<'_, T> {
    fn find(&self, file: &str) -> Option<&AddedFile> {
        self.added.iter().find(|added| path::child(self.dir, &added.name) == file)
    }
}

impl<T: Tree> Tree for WithAdded<'_, T> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let mut names = self.tree.list(dir)?;
        if dir == self.dir {
            names.extend(self.added.iter().map(|added| added.name.clone()));
        }
        Ok(names)
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        match self.find(file) {
            Some(added) => Ok(added.content.clone()),
            None => self.tree.read(file),
        }
    }

    fn describe(&self, file: &str) -> String {
        self.find(file).map_or_else(|| self.tree.describe(file), |added| added.origin.clone())
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        self.tree.files()
    }
}
