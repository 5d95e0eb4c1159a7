//! A login may set only variables that the engine hides. Masking alone would miss the value that a
//! variable had before, and the outputs that other roots read from the state.

use super::{Login, VARIABLE_PREFIX};
use crate::Deployment;
use tf_base::{Problem, Result, problem};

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
    fn source_in<'l>(&self, login: &'l Login, name: &str) -> Option<&'l String> {
        login
            .variables
            .get_key_value(name)
            .filter(|(_, value)| value.is_some())
            .map(|(name, _)| name)
    }
}
