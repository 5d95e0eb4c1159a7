//! Starts the program, and shows nothing that it prints unless the user asks for that.

use super::{
    Access, Prompting,
    output::{self, Variables},
};
use crate::{Purpose, Root};
use std::{
    process::{Command, Stdio},
    time::Instant,
};
use tf_base::{Context, Problem, Result, os, problem};
use tf_engine::EngineEnv;
use tf_protocol::Program;
use tf_secrets::Secrets;
use tf_stage::Supervised;

/// Has a root's own binary or a plan test run only the program, with this argument, and hide nothing.
const SHOW_VARIABLE: &str = "RULES_TERRAFORM_SHOW_LOGIN";

pub(super) struct Call<'c, 'a> {
    pub root: &'c Root<'a>,
    pub program: &'c Program,
    pub access: Access,
    pub prompting: Prompting,
    pub deadline: Option<Instant>,
}

impl Call<'_, '_> {
    /// Runs it in `env`. Gives the variables that are to change, and makes all that it printed secret.
    pub fn run(
        &self,
        env: &EngineEnv,
        process: &mut Supervised,
        secrets: &mut Secrets,
    ) -> Result<Variables> {
        let mut variables = self.ask(env, process)?;
        for (name, value) in &variables {
            value.iter().for_each(|value| secrets.add_login_value(name, value));
        }
        variables.retain(|name, _| !self.root.environment.env.contains_key(name));
        output::refuse_reserved(&variables, env, &self.program.label)?;
        Ok(variables)
    }

    fn command(&self, env: &EngineEnv) -> Result<Command> {
        let (launch, executable) = (self.root.launch, &self.program.executable);
        let mut command = env.command(&launch.runfiles.path(executable)?, &launch.caller);
        launch.runfiles.lend_to(&mut command, executable);
        command.arg(self.access.argument()).env_remove("PWD");
        command.env("RULES_TERRAFORM_TARGET", self.root.label.as_str());
        if let Some(checkout) = launch.workspace() {
            command.env("BUILD_WORKSPACE_DIRECTORY", checkout);
        }
        Ok(command)
    }

    /// If [`SHOW_VARIABLE`] asks for it, runs the program in the user's sight and fails, so that nothing else runs.
    pub fn show_if_asked(&self, env: &EngineEnv) -> Result<()> {
        let asked = std::env::var(SHOW_VARIABLE).unwrap_or_default();
        // What a member prints may end up in a summary.
        if asked.is_empty() || self.prompting == Prompting::Denied {
            return Ok(());
        }
        let Some(access) =
            [Access::Plan, Access::Apply].into_iter().find(|is| is.argument() == asked)
        else {
            return Err(problem!("{SHOW_VARIABLE} is {asked:?}")
                .fix("set it to plan or apply, or unset it"));
        };
        let mut command = Call { access, ..*self }.command(env)?;
        let code = Supervised::start()?.run(command.stdin(Stdio::null()))?;
        Err(problem!(
            "{} has ended with the exit code {code}, and nothing else was run",
            self.name()
        )
        .fix(format!("unset {SHOW_VARIABLE} to run the root")))
    }

    fn ask(&self, env: &EngineEnv, process: &mut Supervised) -> Result<Variables> {
        let mut command = self.command(env)?;
        let is_member = self.prompting == Prompting::Denied;
        // A member's stdout leads to whoever has started it, who may be killed without telling us.
        let must_end = || {
            (is_member && os::has_lost_reader())
                || self.deadline.is_some_and(|deadline| Instant::now() > deadline)
        };
        let printed = process.run_helper(&mut command, !is_member, must_end);
        if process.is_interrupted() {
            return Err(problem!("interrupted"));
        }
        let printed = printed
            .with_context(|| format!("{} cannot run", self.name()))
            .fix("a script must be executable, and start with a line such as #!/bin/sh")?
            .ok_or_else(|| problem!("interrupted"))?;
        if printed.code != 0 {
            return Err(self.failure(&format!("has failed with the exit code {}", printed.code)));
        }
        output::parse(&printed.stdout).map_err(|fault| {
            self.failure(&format!("must print one JSON object of strings, but {fault}"))
        })
    }

    fn name(&self) -> String {
        format!("{}, the env_from of {},", self.program.label, self.root.label)
    }

    fn failure(&self, what: &str) -> Problem {
        let Self { root, access, prompting, .. } = self;
        // The program's own label may be a filegroup, which Bazel cannot run.
        let mut remedy = format!(
            "its output may hold a secret, so it is not shown. To see it: {SHOW_VARIABLE}={} bazel run {}{}",
            access.argument(),
            root.label.shell_word(),
            if root.purpose == Purpose::Run { " -- plan" } else { "" }
        );
        if *prompting == Prompting::Denied {
            remedy += "\nIt has no terminal when a stack or another root starts this one";
        }
        problem!("{} {what}", self.name()).fix(remedy)
    }
}
