//! The target's `env_from`: a program that gives this root alone its credentials and secrets.
//!
//! What it prints goes into the root's [`EngineEnv`], and never into our own environment. So the
//! binaries of other roots, which this one may start, inherit none of it.

mod offline;
mod output;
mod program;
mod saved_plan;
mod sensitive;

use crate::{Deployment, Mode, Target};
use offline::OfflineAnswers;
use output::Variables;
use std::time::{Duration, Instant};
use tf_base::Result;
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_stage::Supervised;

/// Starts the name under which the environment sets a variable of the configuration.
const VARIABLE_PREFIX: &str = "TF_VAR_";

/// After an approval that has taken this long, the credentials may be about to expire.
const LONG_WAIT: Duration = Duration::from_secs(60);

/// What the credentials are for.
#[derive(Clone, Copy)]
pub enum Access {
    /// The run only reads.
    Plan,
    /// It can write state or infrastructure.
    Apply,
}

impl Access {
    /// `None` for a command that needs no credentials.
    pub fn needed_by(command: &Invocation) -> Option<Self> {
        use EngineCommand::{Fmt, Init, Test, Unknown, Version};
        match command.command() {
            _ if command.is_only_about_the_engine() => None,
            Fmt | Version => None,
            Init if command.has("backend") && !command.is_on("backend") => Some(Self::Plan),
            // `init` can migrate state, and `test` creates resources.
            Init | Test | Unknown => Some(Self::Apply),
            other if other.writes_state() => Some(Self::Apply),
            _ => Some(Self::Plan),
        }
    }

    fn argument(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Apply => "apply",
        }
    }
}

/// Whether the program may ask the user something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompting {
    Allowed,
    /// For a member. Others run beside it, and an answer could reach the wrong one.
    Denied,
}

/// What a run of the program has done to a root.
#[derive(Clone)]
pub(crate) struct Login {
    /// The root's environment without it.
    before: EngineEnv,
    /// The same with the inputs of a unit, as far as they can be worked out without it.
    offline_env: EngineEnv,
    /// Those that count. The target's `env` beats the others.
    variables: Variables,
}

impl Target<'_> {
    /// Runs the target's `env_from`, if it has one. `command` is what the root is opened for.
    pub fn log_in(
        &mut self,
        access: Access,
        prompting: Prompting,
        command: &Invocation,
    ) -> Result<()> {
        self.log_in_until(None, access, prompting, command)
    }

    /// The same, but a program that still runs at the deadline is ended, and counts as failed.
    pub(crate) fn log_in_until(
        &mut self,
        deadline: Option<Instant>,
        access: Access,
        prompting: Prompting,
        command: &Invocation,
    ) -> Result<()> {
        let Some(program) = self.root.settings.env_from.clone() else { return Ok(()) };
        let before = self.root.env.clone();
        let call =
            program::Call { root: &self.root, program: &program, access, prompting, deadline };
        call.show_if_asked(&before)?;
        let variables = call.run(&before, &mut Supervised::start()?, &mut self.secrets)?;

        let offline = OfflineAnswers::of_target(self, command);
        output::apply(&variables, &mut self.root.env);
        self.root.login = Some(Login { before, offline_env: offline.env.clone(), variables });
        let answers = OfflineAnswers::of_target(self, command);
        offline.require_same(&answers, &program.label)
    }
}

impl Deployment<'_> {
    /// For a plan that is about to be applied, after a wait of this length for its approval.
    pub(crate) fn renew_login(&mut self, waited: Duration) -> Result<()> {
        let root = self.root;
        let (Some(program), Some(login)) = (&root.settings.env_from, &root.login) else {
            return Ok(());
        };
        if waited < LONG_WAIT {
            return Ok(());
        }
        let prompting =
            if self.mode == Mode::Stack { Prompting::Denied } else { Prompting::Allowed };
        let call =
            program::Call { root, program, access: Access::Apply, prompting, deadline: None };
        let mut variables =
            call.run(&login.before, &mut self.runner.process, self.runner.secrets)?;
        variables.retain(|name, _| root.stored_variable(name).is_none());

        let mut renewed = root.clone();
        output::apply(&variables, &mut renewed.env);
        let [then, now] = [root, &renewed].map(|it| OfflineAnswers::of_root(it, &self.invocation));
        then.require_same(&now, &program.label)?;
        output::apply(&variables, &mut self.runner.env);
        self.renew_inputs(login, &variables);
        Ok(())
    }

    /// Terragrunt has worked out a unit's inputs with the earlier values, and does not do so again.
    fn renew_inputs(&mut self, earlier: &Login, renewed: &Variables) {
        for variable in self.root.module().variables_with("ephemeral") {
            let name = format!("{VARIABLE_PREFIX}{variable}");
            if let Some(input) = self.input_of_driver(&name)
                && let Some(source) = self.source_in(earlier, &name)
                && let Some(Some(old)) = earlier.variables.get(source)
                && let Some(Some(new)) = renewed.get(source)
            {
                self.runner.overrides.set(&name, input.replace(old, new));
            }
        }
    }

    /// A state's address holds no credential, but it may hold a value of the login.
    pub fn mask_address(&self, shown: &str) -> String {
        if self.root.login.is_some() { self.runner.secrets.mask(shown) } else { shown.to_owned() }
    }
}
