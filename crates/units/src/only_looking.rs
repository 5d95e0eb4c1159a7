//! `run_cmd` runs whenever Terragrunt reads a file, when nothing can be checked or approved. So a directory
//! of stand-ins comes first in `PATH`. Each passes a call on only if that changes nothing.

use crate::asking::AS_ENGINE;
use std::{
    env::{self, consts::EXE_SUFFIX},
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};
use tf_base::{Problem, Result, console, files, os, problem};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::Engine;

const DIR: &str = "rules_terraform-only-looking";
const TERRAGRUNT: &str = "terragrunt";

/// The stand-ins are made in `scratch`, which must last for as long as `env` is used.
pub(crate) fn put_on_path(env: &mut EngineEnv, scratch: &Path) -> Result<()> {
    // With no `PATH` a shell has its own, which ours must not replace.
    let Some(path) = env.get("PATH") else { return Ok(()) };
    let (dir, own) = (scratch.join(DIR), env::current_exe()?);
    fs_err::create_dir_all(&dir)?;
    for name in Engine::ALL.map(Engine::name).into_iter().chain([TERRAGRUNT]) {
        // A script may choose its program by whether there is one of that name.
        if find(name, others(path.as_ref())).is_some() {
            let link = dir.join(format!("{name}{EXE_SUFFIX}"));
            os::symlink(&own, &link).or_else(|_| files::copy(&own, &link))?;
        }
    }
    let path = env::join_paths([dir].into_iter().chain(env::split_paths(&path))).map_err(|_| {
        problem!("{} cannot be a part of PATH", scratch.display())
            .fix("point TMPDIR at a directory with a plainer name")
    })?;
    env.set("PATH", path);
    Ok(())
}

/// Every program that asks Terragrunt anything must call this first. It does not return in a stand-in.
pub fn serve_run_cmd_if_asked() {
    let started = PathBuf::from(env::args_os().next().unwrap_or_default());
    let name = started.file_stem().and_then(OsStr::to_str).unwrap_or("");
    let path = env::var_os("PATH").unwrap_or_default();
    let program = if started.parent() == Some(Path::new("")) {
        find(name, env::split_paths(&path)).unwrap_or_default()
    } else {
        started.clone()
    };
    if program.parent().is_some_and(|dir| dir.ends_with(DIR)) {
        console::main(|| pass_on(name, &path))
    }
}

fn pass_on(name: &str, path: &OsStr) -> Result<i32> {
    let words = Vec::from_iter(env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()));
    let program = find(name, others(path))
        .ok_or_else(|| problem!("there is no {name} in PATH").fix("install it"))?;
    let mut command = Command::new(program);
    if name == TERRAGRUNT {
        if let Some(change) = change_by_terragrunt(&words) {
            return Err(refusal(name, &change));
        }
        // It is to find a real engine, through the stand-ins.
        for variable in [AS_ENGINE, "TG_SOURCE", "TG_TF_PATH"] {
            command.env_remove(variable);
        }
    } else {
        let asked = Invocation::parse(&words, &EngineEnv::default())?;
        if asked.may_change_something() {
            return Err(refusal(name, asked.name()));
        }
        // The program may be a shim that looks for the engine in `PATH`.
        command.env("PATH", env::join_paths(others(path)).unwrap_or_else(|_| path.into()));
    }
    Ok(os::hand_over(command.args(env::args_os().skip(1)))?)
}

/// The command, if it may change something. A unit may name its engine by a path, which no stand-in sees.
fn change_by_terragrunt(words: &[String]) -> Option<String> {
    for (index, word) in words.iter().enumerate() {
        let is_directory = index > 0 && words[index - 1].ends_with("-working-dir");
        if word.starts_with('-') || is_directory {
            continue;
        }
        if word == "backend" || word == "exec" {
            return Some(word.clone());
        }
        if let Ok(asked) = Invocation::parse(&words[index..], &EngineEnv::default())
            && asked.command() != EngineCommand::Unknown
        {
            return asked.may_change_something().then(|| asked.name().to_owned());
        }
    }
    None
}

fn refusal(name: &str, command: &str) -> Problem {
    problem!("`{name} {command}` is refused, because run_cmd runs whenever the unit is read")
        .fix("run it in a hook of the unit's own apply or destroy")
}

fn find(name: &str, dirs: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    let mut files = dirs.map(|dir| dir.join(format!("{name}{EXE_SUFFIX}")));
    files.find(|file| file.metadata().is_ok_and(|it| it.is_file() && os::is_executable(&it)))
}

fn others(path: &OsStr) -> impl Iterator<Item = PathBuf> {
    env::split_paths(path).filter(|dir| !dir.ends_with(DIR))
}
