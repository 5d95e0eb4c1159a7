//! Renders a unit so that a guess cannot pass for its state address.
//!
//! Terragrunt has no outputs of dependencies here. It writes an empty string or `null` for
//! what it cannot evaluate, and still succeeds. So a unit is rendered with different things in the place
//! of all that is not known, and its address is known only if they all lead to the same one.

use crate::{Overlay, PLACEHOLDER, Terragrunt, module::texts, placeholders, stubbed::with_stubs};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};
use tf_base::{Result, problem};
use tf_config::file_names;
use tf_engine::{EngineEnv, terragrunt::Rendered};
use tf_root::RootModel;

/// With no outputs at all, Terragrunt would use the mocks.
pub const UNUSED_OUTPUT: &str = ".outputs.an_output_that_no_unit_uses";

/// What has come of rendering a unit once. It is empty if that tells nothing of its backend.
pub type Round = Vec<Trial>;

/// One way in which the unit may turn out.
pub struct Trial {
    pub rendered: Rendered,
    /// The generated files whose contents Terragrunt could not evaluate.
    pub unknown_files: Vec<String>,
}

impl Trial {
    /// Whether one of its unknown files may decide the backend of `model`, which is made from the rest.
    pub fn may_hide_backend(&self, model: &RootModel) -> bool {
        let backend = &model.module().backend;
        let may_decide = |name: &String| {
            if file_names::is_configuration(name) {
                return backend.is_none() || file_names::is_override(name);
            }
            // It may be the file of a `-backend-config`.
            model.settings.environment.contains_key("TF_CLI_ARGS_init")
                || backend.iter().any(|block| block.settings.is_empty())
        };
        self.unknown_files.iter().any(|name| backend_uses_variables(model) || may_decide(name))
    }
}

pub fn backend_uses_variables(model: &RootModel) -> bool {
    let module = model.module();
    let blocks = module.backend.iter().flat_map(|it| it.nested.values().chain([&it.settings]));
    blocks.flat_map(|block| block.values()).any(|expr| !module.variables_behind(expr).is_empty())
}

/// All that it takes to ask about one unit.
pub struct Inquiry {
    pub program: PathBuf,
    pub dir: String,
    /// Where it has been generated, if a stack file does that.
    pub generated_in: Option<Arc<Overlay>>,
    /// What its target adds to the environment.
    pub variables: EngineEnv,
    /// The directories of the roots whose outputs it reads.
    pub dependencies: Vec<String>,
    /// The text of the files that may use those outputs.
    pub text: String,
    /// Whether a run gets variables from an `env_from`.
    pub has_login: bool,
}

impl Inquiry {
    /// Gives the rounds of each environment in which the unit must have the same address.
    pub fn make(&self, top: &Path) -> Result<Vec<Vec<Round>>> {
        let top = self.generated_in.as_ref().map_or(top, |overlay| &overlay.top);
        let mut stubbed = None;
        if !self.dependencies.is_empty() {
            stubbed = Some(with_stubs(top, &self.dir, &self.dependencies)?);
        }
        let top = stubbed.as_ref().map_or(top, |stubbed| &stubbed.top);
        let mut terragrunt = Terragrunt::new(self.program.clone(), top)?;
        terragrunt.variables = self.variables.clone();
        let try_out = |is_as_test| self.try_out(&terragrunt, stubbed.as_ref(), is_as_test);
        if !self.has_login {
            return Ok(vec![try_out(false)?]);
        }
        // The user's own credentials may be for another account than the login's. An address that needs
        // none can be worked out on any machine, and there a run refuses a login that changes it.
        Ok(vec![try_out(true)?, try_out(false)?])
    }

    fn try_out(
        &self,
        terragrunt: &Terragrunt,
        stubbed: Option<&Overlay>,
        is_as_test: bool,
    ) -> Result<Vec<Round>> {
        let render = |outputs: &str| {
            // Its messages are left out. They are not masked, and this cause may reach a summary.
            let evaluation = terragrunt.render(&self.dir, is_as_test, outputs).map_err(|_| {
                let lack = if is_as_test { "without its login" } else { "here" };
                problem!("Terragrunt cannot evaluate it {lack}")
            })?;
            let mut whole = evaluation.rendered.whole;
            for overlay in stubbed.into_iter().chain(self.generated_in.as_deref()) {
                restore_paths(overlay, &mut whole);
            }
            trials_of(Rendered::from_json(whole)?, evaluation.has_errors)
        };
        let first = render(&placeholders(UNUSED_OUTPUT))?;
        if self.dependencies.is_empty() {
            return Ok(vec![first]);
        }
        let tells_all = first.first().is_some_and(|trial| trial.unknown_files.is_empty());
        let outputs = placeholders(&format!("{}\n{UNUSED_OUTPUT}", self.text));
        let mut rounds = vec![first, render(&outputs)?];
        if !tells_all {
            rounds.push(render(&outputs.replace(PLACEHOLDER, "another-such-output"))?);
        }
        Ok(rounds)
    }
}

/// Has each path in what Terragrunt has rendered name the original.
fn restore_paths(overlay: &Overlay, value: &mut Value) {
    match value {
        Value::String(text) => *text = overlay.with_real_paths(text),
        Value::Array(items) => items.iter_mut().for_each(|it| restore_paths(overlay, it)),
        Value::Object(members) => members.values_mut().for_each(|it| restore_paths(overlay, it)),
        _ => {}
    }
}

/// What has been rendered, and after an error also the same with its gaps filled.
pub fn trials_of(rendered: Rendered, has_errors: bool) -> Result<Round> {
    if !has_errors {
        return Ok(vec![Trial { rendered, unknown_files: Vec::new() }]);
    }
    let mut filled = rendered.whole.clone();
    let blocks = filled["terraform"]["extra_arguments"].as_object().into_iter().flatten();
    let lacks_flags = blocks.map(|(_, block)| block).any(|block| {
        let is_for_init = texts(&block["commands"]).any(|command| command == "init");
        block["commands"].is_null() || (is_for_init && block["arguments"].is_null())
    });
    let state = rendered.remote_state.as_ref();
    if state.is_some_and(|state| !state.config.is_object()) {
        return Err(problem!("Terragrunt cannot evaluate all of its backend's settings here"));
    }
    if lacks_flags {
        return Ok(Vec::new());
    }
    for part in ["inputs", "remote_state"] {
        filled.get_mut(part).into_iter().for_each(fill_gaps);
    }
    let empty = rendered.generated_files().filter(|file| file.contents.is_empty());
    let unknown_files = Vec::from_iter(empty.map(|file| file.path.clone()));
    let both = [Rendered::from_json(filled)?, rendered];
    Ok(both.map(|rendered| Trial { rendered, unknown_files: unknown_files.clone() }).into())
}

fn fill_gaps(value: &mut Value) {
    match value {
        Value::String(text) if text.is_empty() => *text = "a-value-that-is-not-known".to_owned(),
        Value::Array(items) => items.iter_mut().for_each(fill_gaps),
        Value::Object(members) => members.values_mut().for_each(fill_gaps),
        _ => {}
    }
}
