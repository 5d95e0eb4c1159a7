//! A login may set only variables that the engine hides. Masking alone would miss the value that a
//! variable had before, and the outputs that other roots read from the state.

use super::{Login, VARIABLE_PREFIX};
use crate::Deployment;
use tf_base::{Problem, Result, problem};
use tf_secrets::Secrets;

impl Deployment<'_> {
    pub(crate) fn require_sensitive_login_variables(&self) -> Result<()> {
        let root = self.root;
        let (Some(program), Some(login)) = (&root.settings.env_from, &root.login) else {
            return Ok(());
        };
        let mut problems = Vec::new();
        for (variable, place) in &root.module().variable_places {
            if root.manifest.sensitive_variables.contains(variable) {
                continue;
            }
            let Some(source) = self.source_in(login, &format!("{VARIABLE_PREFIX}{variable}"))
            else {
                continue;
            };
            problems.push(
                problem!("var.{variable} is not sensitive, but takes {source} from {}, the env_from of {}", program.label, root.label)
                    .at(place.clone())
                    .fix(format!("add sensitive = true or ephemeral = true to that variable. If the value is no secret, set {source} in the target's env instead")),
            );
        }
        Problem::check(problems)
    }

    /// The variable of the login whose value the engine gets in its environment as `name`.
    pub(super) fn source_in<'l>(&self, login: &'l Login, name: &str) -> Option<&'l String> {
        if let Some((name, Some(_))) = login.variables.get_key_value(name) {
            return Some(name);
        }
        let (input, without_login) = (self.input_of_driver(name)?, login.offline_env.get(name));
        let is_source = |(source, value): &(&String, &Option<String>)| {
            let mut secrets = Secrets::default();
            value.iter().for_each(|value| secrets.add_login_value(source, value));
            // A word such as `prod` may be in both by chance.
            secrets.has_known_secret(&input)
                && !without_login.as_ref().is_some_and(|text| secrets.has_known_secret(text))
        };
        login.variables.iter().find(is_source).map(|(source, _)| source)
    }

    /// The value that the driver has put into the environment as `name`, as Terragrunt does with a unit's inputs.
    pub(super) fn input_of_driver(&self, name: &str) -> Option<String> {
        self.root.env.get(name).filter(|value| self.declared.env.get(name).as_ref() != Some(value))
    }
}
