//! Runs the engine: on one root module, or for a CLI hub in the caller's directory.

mod file_arguments;
mod in_place;
mod invocation;
mod local_state;
mod omissions;
mod saved_plan;
mod staged;

use anyhow::{Result, bail};
use invocation::Invocation;
use serde::Deserialize;
use std::path::PathBuf;
use tf_engine::{EngineEnv, Launch, os};
use tf_manifest::{Environment, Manifest, Settings, Subject};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Root { subject: Subject, environment: Environment, settings: Box<Settings> },
    Cli { engine: String },
}

/// One `terraform_binary`, about to run.
pub struct Target {
    pub launch: Launch,
    pub label: String,
    pub engine: PathBuf,
    pub manifest: Manifest,
    pub settings: Settings,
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
            Request::Root {
                subject: Subject { label, engine, manifest },
                environment,
                settings,
            } => {
                let (engine, manifest) =
                    (launch.runfiles.path(&engine)?, launch.runfiles.read_json(&manifest)?);
                run(&Target { launch, label, engine, manifest, settings: *settings }, &environment)
            }
        }
    })
}

fn run(target: &Target, environment: &Environment) -> Result<i32> {
    let Target { launch, manifest, .. } = target;
    let env = EngineEnv::for_run(manifest, environment, &launch.caller)?;
    let mut invocation = Invocation::parse(&launch.arguments, &env)?;
    let label = tf_engine::report::word(&target.label);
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
            target.supervise(env.command(&target.engine, empty.path()).args(&launch.arguments))
        }
        "workspace select" => bail!(
            "a selected workspace would not outlast this run, and the next command would use another\n  \
             fix: choose it for each command, as in TF_WORKSPACE={} bazel run {label} -- plan",
            tf_engine::report::word(invocation.operands().next().unwrap_or("<name>"))
        ),
        "providers lock" => {
            bail!(
                "providers lock would change only a temporary copy of the lock\n  fix: {}",
                manifest.installed.updater
            )
        }
        "init" => in_place::init(target, environment, env, invocation),
        "fmt" => {
            let dir = launch.source_dir(manifest)?;
            file_arguments::resolve(&mut invocation, &dir, &launch.caller)?;
            Ok(os::hand_over(invocation.apply_to(&mut env.command(&target.engine, &dir)))?)
        }
        _ => staged::run(target, env, invocation),
    }
}

impl Target {
    /// Runs the engine outside a stage, and outlives an interrupt in order to clean up.
    pub fn supervise(&self, command: &mut std::process::Command) -> Result<i32> {
        let mut supervisor = os::Supervisor::start()?;
        let mut engine = supervisor.spawn(command)?;
        Ok(supervisor.wait(&mut engine)?)
    }
}
