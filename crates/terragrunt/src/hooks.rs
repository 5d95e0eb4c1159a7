//! The calls of the engine that are not Terragrunt's own.
//!
//! One that only looks is run as it is asked. Any other goes to [`tf_deploy::change`], or is refused.

use crate::{
    calls::Call,
    process::{Event, Terragrunt},
};
use std::io::Write;
use tf_base::{Problem, Result, problem};
use tf_deploy::{HookCall, Runner};

pub(crate) const BEFORE_INIT: &str =
    "it comes before init, when nothing can be checked or approved";
pub(crate) const WHILE_READING: &str = "this run only reads the unit's outputs there";
pub(crate) const WITH_MOCKS: &str = "the inputs of this command may hold mock outputs";
pub(crate) const WITHOUT_APPLY: &str = "the apply that it follows has not taken place";

/// Gives the call back if it may change something.
pub(crate) fn serve_unless_change(
    terragrunt: &Terragrunt,
    call: Call,
    runner: &mut Runner,
) -> Option<(Call, HookCall)> {
    let outcome = match read(terragrunt, &call) {
        Ok(asked) if asked.command.may_change_something() => return Some((call, asked)),
        asked => asked.and_then(|asked| runner.look_for_hook(&asked)),
    };
    match outcome {
        Ok(printed) => call.answer(printed.code, &printed.stdout, &printed.stderr),
        Err(problem) => call.fail(&problem),
    }
    None
}

pub(crate) fn refuse(call: Call, asked: &HookCall, reason: &str, runner: &mut Runner) {
    runner.recorder.has_refused_a_change = true;
    call.fail(&refusal(&asked.describe(), reason));
}

pub(crate) fn refusal(what: &str, reason: &str) -> Problem {
    problem!("{what} is refused, because {reason}")
        .fix("run it through $TG_CTX_TF_PATH, in a hook of the unit's own apply or destroy")
}

/// For a run that Terragrunt would let pass, because of an `errors` block or of what the hook's script does.
pub(crate) fn lasting_refusal() -> Problem {
    problem!("a change that a hook has asked for was refused, and that cannot be ignored")
        .fix("correct the hook or what it applies, and run again")
}

/// As [`Terragrunt::next`], and notes any refusal that has come before the event.
pub(crate) fn next_event(
    terragrunt: &mut Terragrunt,
    runner: &mut Runner,
    said: &mut dyn Write,
) -> Result<Event> {
    let event = terragrunt.next(&mut runner.process, said);
    runner.recorder.has_refused_a_change |= terragrunt.has_refused_a_stranger;
    event
}

/// Waits for anything but the call of a hook. Meanwhile hooks may only look, for this `reason`.
pub(crate) fn next_own_call(
    terragrunt: &mut Terragrunt,
    reason: &str,
    runner: &mut Runner,
    said: &mut dyn Write,
) -> Result<Event> {
    loop {
        match next_event(terragrunt, runner, said)? {
            Event::Called(call) if call.is_from_hook() => {
                if let Some((call, asked)) = serve_unless_change(terragrunt, call, runner) {
                    refuse(call, &asked, reason, runner);
                }
            }
            event => return Ok(event),
        }
    }
}

fn read(terragrunt: &Terragrunt, call: &Call) -> Result<HookCall> {
    let (mut dir, mut variables) = (call.asked.dir.clone(), terragrunt.added_variables(call));
    // A hook may also take a variable away, as to leave an account.
    for name in terragrunt.env.variables().keys() {
        if !call.asked.env.contains_key(name) {
            variables.remove(name);
        }
    }
    let mut command = call.asked.command()?;
    // Each step of a change has to run in that directory.
    if command.may_change_something()
        && let [first, rest @ ..] = &call.asked.arguments[..]
        && let Some(other) = first.strip_prefix("-chdir=")
    {
        dir = dir.join(other);
        command = call.asked.command_of(rest)?;
    }
    if command.has("chdir") && command.may_change_something() {
        return Err(problem!("-chdir is not the first argument").fix("give it first, and once"));
    }
    let hook = call.hook().unwrap_or_default().to_owned();
    Ok(HookCall { hook, dir, variables, command, input: call.asked.input.clone() })
}
