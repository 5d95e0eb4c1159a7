//! Terragrunt's call of `init`, at which we take the unit over.

use crate::{
    arguments,
    calls::Call,
    dependencies, hooks,
    process::{Event, Terragrunt},
    render,
};
use std::path::Path;
use tf_base::Result;
use tf_deploy::{IgnoredFailure, Root, Runner};
use tf_engine::{EngineCommand, EngineEnv, Invocation, terragrunt::Rendered};
use tf_protocol::{Unit, names::UNIT_FILE};

/// How far Terragrunt has come.
pub(crate) enum Reached {
    Init(Call),
    /// It calls for the command itself, as it does if the unit excludes `init`.
    Command(Call),
    /// It has exited with 0, as it does if the unit excludes itself in a way that shows only once the
    /// command is known.
    End,
}

pub(crate) fn wait(
    root: &Root,
    unit: &Unit,
    terragrunt: &mut Terragrunt,
    runner: &mut Runner,
    said: &mut Vec<u8>,
) -> Result<Reached> {
    let config = |dir: &Path| fs_err::read(dir.join(UNIT_FILE)).ok();
    let mut event = hooks::next_own_call(terragrunt, hooks::BEFORE_INIT, runner, said)?;
    while matches!(event, Event::NeedsOutputs) {
        dependencies::read_wanted(root, unit, &mut terragrunt.stubs)?;
        terragrunt.stubs.add_secrets_to(runner);
        event = hooks::next_own_call(terragrunt, hooks::BEFORE_INIT, runner, said)?;
    }
    match event {
        Event::Called(call)
            if call.is_for_outputs_only() || config(&call.asked.dir) != config(&terragrunt.dir) =>
        {
            Err(render::undeclared_dependency(root))
        }
        Event::Called(call) if call.command() == "init" => Ok(Reached::Init(call)),
        Event::Called(call) => Ok(Reached::Command(call)),
        Event::Ended(0) if !terragrunt.has_ignored_an_error => Ok(Reached::End),
        Event::Ended(0) if !runner.recorder.has_refused_a_change => {
            runner.recorder.ignored_failure = Some(IgnoredFailure::OfInit);
            Err(render::cannot_evaluate(root, terragrunt, said))
        }
        Event::Ended(_) | Event::NeedsOutputs => {
            Err(render::cannot_evaluate(root, terragrunt, said))
        }
    }
}

/// Whether Terragrunt may give `init` flags or variables, without which it would reach another state.
pub(crate) fn may_get_settings(rendered: &Rendered) -> bool {
    rendered.remote_state.is_some() || rendered.may_add_to_init()
}

/// What Terragrunt gives its `init`. The flags go into `TF_CLI_ARGS_init`, since both our own `init` and
/// what works out the state's address look there.
pub(crate) fn variables(root: &Root, terragrunt: &Terragrunt, init: &Call) -> Result<EngineEnv> {
    let (mut added, mut flags) =
        (terragrunt.added_variables(init), Invocation::internal(EngineCommand::Init));
    flags
        .prepend_to_all(&arguments::words(&arguments::added(init, &flags, &added, false)?, |_| {
            true
        }));
    // The build has installed everything, and a new stage has nothing to migrate.
    for flag in
        ["backend", "force-copy", "get", "lockfile", "migrate-state", "plugin-dir", "upgrade"]
    {
        flags.remove_flag(flag);
    }
    let [(name, text), _] = flags.variables();
    added.set(&name, Vec::from_iter(root.env.get(&name).into_iter().chain(text)).join(" "));
    Ok(added)
}
