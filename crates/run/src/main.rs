//! Runs the engine: on one root module, or for a CLI hub in the caller's directory.

mod backend;
mod evidence;
mod file_arguments;
mod in_place;
mod invocation;
mod local_state;
mod member;
mod omissions;
mod outputs;
mod saved_plan;
mod secrets;
mod sources;
mod staged;
mod state_address;
mod target;

use anyhow::{Result, bail};
use invocation::Invocation;
use serde::Deserialize;
use target::Target;
use tf_engine::{EngineEnv, Launch, os, report::word};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Root(Box<target::Request>),
    Cli { engine: String },
}

fn main() {
    tf_engine::report::main(|| {
        let launch = Launch::find()?;
        match launch.request()? {
            Request::Cli { engine } => {
                let mut command =
                    EngineEnv::default().command(&launch.runfiles.path(&engine)?, &launch.caller);
                Ok(os::hand_over(command.args(&launch.arguments))?)
            }
            Request::Root(request) if launch.arguments == [tf_manifest::member::FLAG] => {
                member::serve(launch, *request)
            }
            Request::Root(request) => {
                let target = Target::new(launch, *request)?;
                let invocation = Invocation::parse(&target.launch.arguments, &target.env)?;
                evidence::around(target, invocation, Some(tf_engine::new_run_id()), run)
            }
        }
    })
}

fn run(target: &mut Target, mut invocation: Invocation) -> Result<i32> {
    let Target { launch, manifest, env, .. } = &*target;
    let label = word(&target.label);
    match invocation.command() {
        _ if invocation.has("chdir") => {
            bail!(
                "-chdir cannot be used, because {label} names the directory\n  fix: run that directory's target, or use bazel run @{}",
                manifest.engine
            )
        }
        _ if invocation.is_only_about_the_engine() => {
            // An empty directory, so that the engine reports on no configuration but its own.
            let empty = tempfile::tempdir()?;
            target.supervise(env.command(&target.engine()?, empty.path()).args(&launch.arguments))
        }
        "workspace select" => bail!(
            "a selected workspace would not outlast this run, and the next command would use another\n  \
             fix: choose it for each command, as in TF_WORKSPACE={} bazel run {label} -- plan",
            word(invocation.operands().next().unwrap_or("<name>"))
        ),
        "providers lock" => {
            bail!(
                "providers lock would change only a temporary copy of the lock\n  fix: {}",
                manifest.installed.updater
            )
        }
        "fmt" => {
            let dir = launch.source_dir(manifest)?;
            file_arguments::resolve(&mut invocation, &dir, &launch.caller)?;
            target.supervise(invocation.apply_to(&mut env.command(&target.engine()?, &dir)))
        }
        command => {
            let is_in_place = command == "init";
            target.read_upstream(&invocation)?;
            if is_in_place {
                in_place::init(target, invocation)
            } else {
                staged::run(target, invocation)
            }
        }
    }
}
