//! Runs the engine: on one root module, or for `@terraform` and `@tofu` in the caller's directory.

mod in_place;
mod member;

use serde::Deserialize;
use tf_base::{Result, console, os, problem};
use tf_deploy::{
    Deployment, Purpose, Recorder, Root, RootRequest, Runner, evidence, resolve_file_arguments,
};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::RunfilesKey;
use tf_stage::new_run_id;
use tf_workspace::Launch;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Root(Box<RootRequest>),
    Cli { engine: RunfilesKey },
}

fn main() {
    tf_deploy::serve_terragrunt_if_asked();
    console::main(|| {
        let launch = Launch::find()?;
        match launch.request()? {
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
                let invocation = root.read_command(&launch.arguments)?;
                root.use_checkout()?;
                evidence::around(root, &invocation, Some(&new_run_id()), |root, recorder| {
                    run(root, recorder, invocation.clone())
                })
            }
        }
    })
}

fn run(root: &mut Root, recorder: &mut Recorder, mut invocation: Invocation) -> Result<i32> {
    let label = root.label.shell_word();
    if invocation.has("chdir") {
        return Err(problem!("-chdir cannot be used, because {label} names the directory").fix(
            format!("run that directory's target, or use bazel run @{}", root.manifest.engine),
        ));
    }
    if invocation.is_only_about_the_engine()
        || (root.manifest.unit.is_some() && invocation.command() == EngineCommand::Version)
    {
        // In an empty directory, the engine reports on no configuration.
        let empty = tempfile::tempdir()?;
        return Runner::start(root, recorder)?.run(empty.path(), &invocation);
    }
    let is_unit = root.manifest.unit.is_some();
    match invocation.command() {
        EngineCommand::Init
            if is_unit
                && invocation.arguments().iter().any(|flag| {
                    flag.is_flag("migrate-state")
                        || flag.is_flag("force-copy")
                        || flag.is_flag("upgrade")
                }) =>
        {
            Err(problem!(
                "a unit is initialised anew for each run, so there is nothing to migrate or upgrade"
            )
            .fix(format!(
                "move state with state pull and state push. To upgrade providers: {} -- -upgrade",
                root.manifest.installed.updater
            )))
        }
        EngineCommand::WorkspaceSelect => {
            let name = console::shell_word(invocation.operands().next().unwrap_or("<name>"));
            Err(problem!("a selected workspace would not outlast this run, and the next command would use another")
                .fix(format!("choose it for each command, as in TF_WORKSPACE={name} bazel run {label} -- plan")))
        }
        EngineCommand::ProvidersLock => {
            Err(problem!("providers lock would change only a temporary copy of the lock")
                .fix(&root.manifest.installed.updater))
        }
        EngineCommand::Fmt => {
            let dir = root.source_dir()?;
            resolve_file_arguments(&mut invocation, &dir, &root.launch.caller);
            Runner::start(root, recorder)?.run(&dir, &invocation)
        }
        EngineCommand::Init if !is_unit => {
            root.take_upstream_outputs(&invocation)?;
            in_place::init(root, recorder, invocation)
        }
        _ => {
            root.take_upstream_outputs(&invocation)?;
            Deployment::open(root, recorder, invocation, Deployment::run_command)
        }
    }
}
