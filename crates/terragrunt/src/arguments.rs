//! The arguments that Terragrunt adds to a command, from `extra_arguments` and `remote_state`.

use crate::calls::Call;
use tf_base::{Result, console, problem};
use tf_engine::{Argument, EngineCommand, EngineEnv, Invocation};

/// What is left of the call without the words that Terragrunt was `given`. `variables` are those that
/// it has added, which may be `TF_CLI_ARGS`. With `has_own_plan` the engine is to get no other operand.
pub(crate) fn added(
    call: &Call,
    given: &Invocation,
    variables: &EngineEnv,
    has_own_plan: bool,
) -> Result<Invocation> {
    let mut words = call.asked.arguments.clone();
    for ours in given.command_line(Argument::words).iter().skip(given.name().split(' ').count()) {
        remove_last(&mut words, ours);
    }
    let mut env = EngineEnv::hermetic(&[]);
    if has_own_plan {
        // Beside a saved plan Terragrunt drops `-var`, but not a value that follows as a word of its own.
        while let Some(stray) = Invocation::parse(&words, &env)?.operands().next() {
            remove_last(&mut words, stray);
        }
    }
    env.extend(variables);
    Invocation::parse(&words, &env)
}

fn remove_last(words: &mut Vec<String>, unwanted: &str) {
    if let Some(position) = words.iter().rposition(|word| word == unwanted) {
        words.remove(position);
    }
}

pub(crate) fn words(added: &Invocation, is_wanted: impl Fn(&Argument) -> bool) -> Vec<String> {
    let wanted = added.arguments().iter().filter(|argument| is_wanted(argument));
    wanted.flat_map(Argument::words).collect()
}

/// Terragrunt knows only the stage, so a file that these flags name is gone after the run.
pub(crate) fn check_files(added: &Invocation, invocation: &Invocation) -> Result<()> {
    let flag = ["state", "state-out"].into_iter().find(|flag| added.values(flag).next().is_some());
    if let Some(flag) = flag {
        return Err(problem!(
            "-{flag} in extra_arguments would leave the state in a temporary copy"
        )
        .fix("give that path to a local backend, in a remote_state block"));
    }
    if invocation.command() == EngineCommand::Plan && added.has("out") && !invocation.has("out") {
        console::warn(
            "the plan that extra_arguments saves is only for the unit's hooks. To keep a plan, pass -out yourself",
        );
    }
    Ok(())
}
