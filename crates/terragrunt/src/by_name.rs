//! A hook may start an engine by its name alone. So a directory of stand-ins comes first in `PATH`.

use crate::{calls::Call, hooks};
use std::{
    env::{self, consts::EXE_SUFFIX},
    ffi::OsString,
    path::{Path, PathBuf},
};
use tf_base::{Result, os, problem};
use tf_deploy::install;
use tf_engine::EngineEnv;
use tf_protocol::Engine;
use tf_stage::Stage;

pub(crate) const DIR: &str = "rules_terraform-engines";

/// A hook that starts Terragrunt again gets `terragrunt`, the one that the unit runs with.
pub(crate) fn put_on_path(
    env: &mut EngineEnv,
    own: Engine,
    terragrunt: &Path,
    stage: &Stage,
) -> Result<()> {
    let (dir, path) = (stage.scratch(DIR), env.get("PATH").unwrap_or_default());
    if !dir.exists() {
        install::link_or_copy(terragrunt, &dir.join(format!("terragrunt{EXE_SUFFIX}")))?;
        for engine in Engine::ALL {
            // A script may choose its engine by whether there is one of that name.
            if engine == own || find(engine.name(), &path).is_some() {
                let name = format!("{}{EXE_SUFFIX}", engine.name());
                install::link_or_copy(&env::current_exe()?, &dir.join(name))?;
            }
        }
    }
    // With no `PATH` a shell has its own, which ours must not replace.
    if !path.is_empty() {
        let dirs = [dir].into_iter().chain(env::split_paths(&path));
        let path = env::join_paths(dirs).map_err(|_| {
            problem!("the path of the stage, {}, cannot be a part of PATH", stage.top.display())
                .fix("point XDG_STATE_HOME at a directory with a plainer name")
        })?;
        env.set("PATH", path);
    }
    Ok(())
}

/// For the engine, whose provisioners are no hooks.
pub(crate) fn without_stand_ins(path: &str) -> OsString {
    env::join_paths(others(path)).unwrap_or_else(|_| path.into())
}

/// The program that the name stands for without our directory.
pub(crate) fn find(name: &str, path: &str) -> Option<PathBuf> {
    let mut files = others(path).map(|dir| dir.join(format!("{name}{EXE_SUFFIX}")));
    files.find(|file| file.metadata().is_ok_and(|it| it.is_file() && os::is_executable(&it)))
}

fn others(path: &str) -> impl Iterator<Item = PathBuf> {
    env::split_paths(path).filter(|dir| !dir.ends_with(DIR))
}

/// For a call that is neither Terragrunt's own nor a hook's call of the unit's engine. It may look, with `program`.
/// Tells whether a hook was refused a change.
pub(crate) fn serve_stranger(call: Call, name: &str, program: Option<PathBuf>) -> bool {
    let reason = if call.hook().is_some() {
        "that is not the unit's engine"
    } else {
        "run_cmd runs whenever the unit is read"
    };
    match (call.asked.command(), program) {
        (Err(problem), _) => call.fail(&problem),
        (Ok(command), _) if command.may_change_something() => {
            let is_from_hook = call.is_from_hook();
            call.fail(&hooks::refusal(&format!("`{name} {}`", command.name()), reason));
            return is_from_hook;
        }
        (_, Some(program)) => call.pass_to(program),
        (_, None) => call.fail(&problem!("there is no {name} in PATH").fix("install it")),
    }
    false
}
