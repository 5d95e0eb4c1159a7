//! Runs the engine: on one root module, or for `@terraform` and `@tofu` in the caller's directory.

mod in_place;
mod member;

use serde::Deserialize;
use std::path::Path;
use tf_base::{Result, console, os, problem, seal_key};
use tf_deploy::{Access, Entered, Mode, Prompting, Purpose, Root, Streams, Target, Venue};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_member::PipedInputs;
use tf_protocol::{
    RootRequest, RunfilesKey,
    member::{Status, Verdict},
};
use tf_stage::{new_run_id, seal};
use tf_workspace::Launch;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Root(Box<RootRequest>),
    Cli { engine: RunfilesKey },
}

fn main() {
    tf_deploy::serve_as_relay_if_asked();
    tf_terragrunt::serve_terragrunt_if_asked();
    console::main(|| {
        let launch = Launch::find()?;
        let request = launch.request()?;
        check_sealing(&request)?;
        match request {
            Request::Cli { engine } => {
                let mut command =
                    EngineEnv::default().command(&launch.runfiles.path(&engine)?, &launch.caller);
                Ok(os::hand_over(command.args(&launch.arguments))?)
            }
            Request::Root(request) if launch.arguments == [tf_protocol::member::FLAG] => {
                Ok(member::serve(launch, *request))
            }
            Request::Root(request) => {
                let mut root = Root::open(&launch, *request, Purpose::Run)?;
                let mut pipes = PipedInputs::default();
                let words = tf_terragrunt::take_own_flags(&mut root, &launch.arguments)?;
                let command = pipes.capture(&words, &mut root.env, &launch.caller)?;
                root.shared_variables.extend(&pipes.env);
                root.use_checkout()?;
                let (mut target, run_id) = (tf_terragrunt::target_of(root), new_run_id());
                tf_evidence::around(&mut target, &command, Some(&run_id), |target| {
                    run(target, command.clone())
                })
            }
        }
    })
}

fn check_sealing(request: &Request) -> Result<()> {
    if let Request::Root(root) = request
        && let Some(name) = [seal::RECIPIENTS_VARIABLE, seal_key::VARIABLE]
            .into_iter()
            .find(|name| root.environment.env.contains_key(*name))
    {
        return Err(problem!(
            "{name} is in the env of {}, where it would reach only the engine",
            root.root.label
        )
        .fix("take it out, and set it where you run Bazel"));
    }
    seal::check_variables()
}

fn run(target: &mut Target, mut command: Invocation) -> Result<i32> {
    refuse_unfit_command(&target.root, &command)?;
    let venue = target.venue(&command)?;
    if venue == Venue::EmptyDirectory {
        return run_in(tempfile::tempdir()?.path(), target, &command);
    }
    if command.command() == EngineCommand::Fmt {
        let dir = target.root.source_dir()?;
        command.resolve_files(&dir, &target.root.launch.caller);
        return run_in(&dir, target, &command);
    }
    if let Some(access) = Access::needed_by(&command) {
        target.log_in(access, Prompting::Allowed, &command)?;
    }
    target.take_upstream_outputs(&command)?;
    if venue == Venue::Checkout {
        return in_place::init(target, command);
    }
    let outcome = target.enter(Mode::Command, command, |deployment| deployment.run_command());
    if let Some(text) = target.ignored_failure(&outcome) {
        console::warn(text);
        return Ok(0);
    }
    match outcome? {
        Entered::Ready(code) => Ok(code),
        Entered::Excluded(why) => {
            console::warn(&why);
            target.recorder.verdict =
                Some(Verdict { status: Status::Skipped, reason: why.to_string() });
            Ok(0)
        }
        Entered::LacksOutputs(why) => Err(why),
    }
}

/// Runs the engine on the user's terminal, with no stage.
fn run_in(dir: &Path, target: &mut Target, command: &Invocation) -> Result<i32> {
    let streams = Streams::of_user(&target.recorder);
    Ok(target.runner()?.run(dir, command, streams)?.code)
}

fn refuse_unfit_command(root: &Root, command: &Invocation) -> Result<()> {
    let label = root.label.shell_word();
    if command.has("chdir") {
        return Err(problem!("-chdir cannot be used, because {label} names the directory").fix(
            format!("run that directory's target, or use bazel run @{}", root.manifest.engine),
        ));
    }
    match command.command() {
        _ if command.is_only_about_the_engine() => Ok(()),
        EngineCommand::WorkspaceSelect => {
            let name = console::shell_word(command.operands().next().unwrap_or("<name>"));
            Err(problem!("a selected workspace would not outlast this run, and the next command would use another")
                .fix(format!("choose it for each command, as in TF_WORKSPACE={name} bazel run {label} -- plan")))
        }
        EngineCommand::ProvidersLock => {
            Err(problem!("providers lock would change only a temporary copy of the lock")
                .fix(&root.manifest.installed.updater))
        }
        _ => Ok(()),
    }
}
