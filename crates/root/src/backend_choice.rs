//! A backend block may use variables, and a target then chooses its state by setting them. A variable
//! file beats the environment, so one that somebody adds could lead the target to another's state.

use crate::{RootModel, model::ReadFlagFile};
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Problem, Result, problem};
use tf_config::{
    Assignment, Attributes, Expr, Inputs, Scope, Tree, file_names, read_attributes, syntax,
};
use tf_engine::Invocation;

/// Which of a root's settings come from its target, and not from the user's shell or from a stack.
pub struct TargetVariables<'a> {
    /// By the variable's name.
    pub hub_vars: &'a BTreeMap<String, String>,
    pub env: &'a BTreeMap<String, String>,
    /// The variable files start with this many `var_files`.
    pub var_files: usize,
    /// This many `local_var_files` follow. The rest are a stack's.
    pub local_var_files: usize,
}

/// The value that a target gives a variable.
struct Choice {
    value: Assignment,
    /// What messages call the attribute that has it.
    source: &'static str,
}

impl RootModel {
    /// Fails if a file overrides the target's value of a variable, and so changes where state is.
    /// The other arguments are those of [`crate::describe`].
    pub fn check_backend_choice(
        &self,
        target: &TargetVariables,
        files: &dyn Tree,
        read_flag_file: ReadFlagFile,
        command: &Invocation,
    ) -> Result<()> {
        let names = self.backend_variables(read_flag_file, command);
        if names.is_empty() {
            return Ok(());
        }
        // The engine refuses a file that cannot be read, before it reaches any state.
        let (dir, mut own, mut given) = (&self.settings.dir, Vec::new(), Vec::new());
        for name in file_names::auto_variables(&files.list(dir)?) {
            own.push(read_attributes(files, &path::child(dir, name)).unwrap_or_default());
        }
        for file in self.settings.variable_files.iter().flatten() {
            given.push(
                syntax::parse_attributes(&file.name, file.content.clone()).unwrap_or_default(),
            );
        }

        let (mut as_chosen, mut problems) = ((*self.assignments).clone(), Vec::new());
        for name in &names {
            let (Some(choice), Some(winner), Some(declaration)) = (
                self.choice_of(name, target, &given),
                last_value(name, &given).or(last_value(name, &own)),
                self.module().variables.get(name),
            ) else {
                continue;
            };
            if choice.value.agrees_with(&Assignment::File(winner.clone()), declaration) {
                continue;
            }
            as_chosen.set(name, choice.value);
            let source = choice.source;
            problems.push(
                problem!("{name:?} is set here, and overrides the value in {source} by which the target chooses its state")
                    .at(winner.place())
                    .fix("set it in one place only. To use another state for one run, pass -var to the root's own binary"),
            );
        }

        // A variable may be only a password or a timeout.
        let inputs = Inputs::Root(Rc::new(as_chosen));
        let scope = Scope::new(self.module().clone(), inputs, ".", &self.workspace());
        let chosen = self.settings.merge_backend(&scope, read_flag_file, command);
        let chosen = chosen.and_then(|backend| self.state_with(&backend, &self.workspace()));
        match (chosen, self.state()) {
            (Ok(Some(chosen)), Ok(Some(used))) if chosen.identity == used.identity => Ok(()),
            _ => Problem::check(problems),
        }
    }

    /// Those that the backend block uses, unless a flag sets them. A flag beats every file, and is meant to.
    fn backend_variables(
        &self,
        read_flag_file: ReadFlagFile,
        command: &Invocation,
    ) -> BTreeSet<String> {
        let (module, mut names) = (self.module(), BTreeSet::new());
        let Some(block) = &module.backend else { return names };
        for settings in block.nested.values().chain([&block.settings]) {
            names.extend(settings.values().flat_map(|expr| module.variables_behind(expr)));
        }
        if names.is_empty() {
            return names;
        }
        for (name, _) in command.values("var").filter_map(|flag| flag.split_once('=')) {
            names.remove(name);
        }
        for file in command.values("var-file").filter_map(|file| read_flag_file(file).ok()) {
            names.retain(|name| !file.contains_key(name));
        }
        names
    }

    /// `given` are the variable files of the settings.
    fn choice_of(
        &self,
        name: &str,
        target: &TargetVariables,
        given: &[Attributes],
    ) -> Option<Choice> {
        let variable = format!("TF_VAR_{name}");
        let in_files = |skipped, count| {
            let files = given.get(skipped..skipped + count)?;
            Some(Assignment::File(last_value(name, files)?.clone()))
        };
        let in_inputs = self.settings.inputs.get(name).and_then(|json| {
            let content = format!(r#"{{"value": {json}}}"#).into();
            syntax::parse_attributes(crate::INPUTS_FILE, content).ok()?.remove("value")
        });
        // The user's own environment beats the hub, whose value then chooses nothing.
        let in_hub = target.hub_vars.get(name);
        let in_hub = in_hub.filter(|value| self.settings.environment.get(&variable) == Some(value));
        let choices = [
            ("inputs", in_inputs.map(Assignment::File)),
            ("env", target.env.get(&variable).cloned().map(Assignment::Text)),
            ("var_files", in_files(0, target.var_files)),
            ("local_var_files", in_files(target.var_files, target.local_var_files)),
            ("the hub's vars", in_hub.cloned().map(Assignment::Text)),
        ];
        choices.into_iter().find_map(|(source, value)| Some(Choice { value: value?, source }))
    }
}

fn last_value<'a>(name: &str, files: &'a [Attributes]) -> Option<&'a Expr> {
    files.iter().rev().find_map(|file| file.get(name))
}
