//! The arguments that Terragrunt adds to a command, from `extra_arguments` and `remote_state`.

use super::calls::Call;
use tf_base::{Result, console, problem};
use tf_engine::{Argument, EngineCommand, EngineEnv, Invocation};

/// What is left of the call without the words that Terragrunt was `given`. `variables` are those that
/// it has added, which may be `TF_CLI_ARGS`.
pub(super) fn added(call: &Call, given: &Invocation, variables: &EngineEnv) -> Result<Invocation> {
    let mut words = call.asked.arguments.clone();
    for ours in given.command_line(Argument::words).iter().skip(given.name().split(' ').count()) {
        remove_last(&mut words, ours);
    }
    let mut env = EngineEnv::hermetic(&[]);
    if given.applied_plan().is_some() {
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

pub(super) fn words(added: &Invocation, is_wanted: impl Fn(&Argument) -> bool) -> Vec<String> {
    let wanted = added.arguments().iter().filter(|argument| is_wanted(argument));
    wanted.flat_map(Argument::words).collect()
}

/// Those arguments of an apply or a destroy that belong to `step`, which is one half of it.
pub(super) fn words_for_step(
    added: &Invocation,
    step: &Invocation,
    has_ephemeral_variables: bool,
) -> Vec<String> {
    if step.applied_plan().is_some() {
        words(added, |argument| {
            argument.counts_for_saved_plan()
                || (has_ephemeral_variables && argument.sets_variables())
        })
    } else {
        words(added, |argument| !argument.is_flag("auto-approve"))
    }
}

/// Terragrunt knows only the stage, so a file that these flags name is gone after the run.
pub(super) fn check_files(added: &Invocation, invocation: &Invocation) -> Result<()> {
    let flag = ["state", "state-out"].into_iter().find(|flag| added.values(flag).next().is_some());
    if let Some(flag) = flag {
        return Err(problem!(
            "-{flag} in extra_arguments would leave the state in a temporary copy"
        )
        .fix("give that path to a local backend, in a remote_state block"));
    }
    if invocation.command() == EngineCommand::Plan && added.has("out") && !invocation.has("out") {
        console::note(
            "warning: the plan that extra_arguments saves is only for the unit's hooks. To keep a plan, pass -out yourself",
        );
    }
    Ok(())
}
