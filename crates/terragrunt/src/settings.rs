//! Refuses the settings that a run of ours would pass over, where that could change what it does.

use crate::{by_name, calls::STAND_IN, process::Terragrunt};
use std::path::{Path, PathBuf};
use tf_base::{Problem, Result, console, files, os, problem, text};
use tf_deploy::{Mode, Purpose, Root};
use tf_engine::{
    EngineEnv,
    terragrunt::{HAS_CRASHED, Rendered, variables_of},
};
use tf_protocol::{
    Engine, Unit,
    names::{TERRAGRUNT_CACHE, UNIT_FILE},
};
use tf_stage::Stage;

/// Each has Terragrunt run something other than one unit's `terragrunt.hcl`.
const CHOOSING_UNITS: [&str; 5] = ["ALL", "CONFIG", "FILTER", "GRAPH", "WORKING_DIR"];

/// Each narrows `run --all`, whose place a stack takes.
const NARROWING_RUN: [&str; 5] = [
    "FILTERS_FILE",
    "QUEUE_EXCLUDES_FILE",
    "QUEUE_EXCLUDE_DIR",
    "QUEUE_INCLUDE_DIR",
    "QUEUE_INCLUDE_UNITS_READING",
];

/// For the variables of the run, before we set our own.
pub(crate) fn check_environment(root: &Root, mode: Mode, env: &EngineEnv) -> Result<()> {
    if root.purpose == Purpose::Check {
        return Ok(());
    }
    let of_stack = NARROWING_RUN.into_iter().filter(|_| mode == Mode::Stack);
    for setting in CHOOSING_UNITS.into_iter().chain(of_stack) {
        if let Some((name, value)) = given(env, setting)
            && !matches!(&*value, "false" | "0" | "." | UNIT_FILE)
        {
            return Err(problem!(
                "{name} would choose what Terragrunt runs, but here the target does"
            )
            .fix("unset it. To choose units, run their targets, or give a stack -only"));
        }
    }
    Ok(())
}

/// For the unit as Terragrunt has evaluated it.
pub(crate) fn check(
    root: &Root,
    unit: &Unit,
    stage: &Stage,
    env: &EngineEnv,
    rendered: &Rendered,
) -> Result<()> {
    // It reaches no account and no state.
    if root.purpose == Purpose::Check {
        return Ok(());
    }
    let dir = stage.top.join(&unit.dir);
    check_program(root, &dir, env, rendered.terraform_binary.as_deref())?;
    let is_engine_off = given(env, "NO_ENGINE").is_some_and(|(_, on)| on == "true" || on == "1");
    if rendered.whole["engine"].is_object() && !is_engine_off {
        return Err(engine_block(root));
    }
    let download_dir = given(env, "DOWNLOAD_DIR").map(|(_, dir)| root.launch.caller.join(dir));
    let of_unit = rendered.whole["download_dir"].as_str().filter(|dir| !dir.is_empty());
    match download_dir.or(of_unit.map(|other| dir.join(other))) {
        Some(other) => {
            check_download_dir(root, &stage.original_of(&other).unwrap_or(other), rendered)
        }
        None => Ok(()),
    }
}

fn engine_block(root: &Root) -> Problem {
    problem!(
        "{} has an engine block, whose plugin would take the place of the target's engine, past its plan checks and approval",
        root.label
    )
    .fix("remove the block. Or give it a meta, and set TG_NO_ENGINE=true in the target's env\nIf the plugin chooses an account, do that with env_from")
}

/// Terragrunt crashes when it renders an `engine` block that has no `meta`.
pub(crate) fn explain_crash(root: &Root, unit: &Unit, stage: &Stage, cause: Problem) -> Problem {
    let has_crashed = ["panic: unknown type implementation", HAS_CRASHED]
        .iter()
        .any(|sign| cause.text().contains(sign));
    match has_crashed.then(|| has_line(root, unit, stage, is_engine_block)) {
        Some(Ok(true)) => engine_block(root),
        _ => cause,
    }
}

/// For a unit that cannot be evaluated. Tells whether one of its files may have a setting that [`check`] refuses.
pub(crate) fn may_choose_program(root: &Root, unit: &Unit, stage: &Stage) -> Result<bool> {
    has_line(root, unit, stage, |line| {
        is_engine_block(line)
            || line.split_once('=').is_some_and(|(name, _)| name.trim() == "terraform_binary")
    })
}

fn is_engine_block(line: &str) -> bool {
    line.split_once('{').is_some_and(|(name, _)| name.trim() == "engine")
}

/// Looks in the `.hcl` files that the unit declares, and in those beside it and above it.
fn has_line(root: &Root, unit: &Unit, stage: &Stage, is_meant: fn(&str) -> bool) -> Result<bool> {
    let declared = root.manifest.files.keys().map(|name| stage.top.join(name));
    let (mut all, dir) = (Vec::from_iter(declared), stage.top.join(&unit.dir));
    for above in dir.ancestors().take_while(|dir| dir.starts_with(stage.repository_top())) {
        for entry in fs_err::read_dir(above)? {
            all.push(entry?.path());
        }
    }
    for file in
        all.iter().filter(|file| file.extension().is_some_and(|it| it == "hcl") && file.is_file())
    {
        if String::from_utf8_lossy(text::without_bom(&fs_err::read(file)?)).lines().any(is_meant) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `named` is the unit's `terraform_binary`. As natively, the variable beats it.
pub(crate) fn check_program(
    root: &Root,
    dir: &Path,
    env: &EngineEnv,
    named: Option<&str>,
) -> Result<()> {
    let of_unit = named.map(|program| ("terraform_binary".to_owned(), program.to_owned()));
    let mut chosen = [given(env, "TF_PATH"), given(env, "TFPATH"), of_unit].into_iter().flatten();
    // Ours is what `get_env` finds, and what a run inherits that a hook has started.
    let is_ours = |program: &str| Path::new(program).file_stem().is_some_and(|it| it == STAND_IN);
    let Some((setting, program)) = chosen.find(|(_, it)| !it.is_empty() && !is_ours(it)) else {
        return Ok(());
    };
    let engine = match Engine::named(program.strip_suffix(".exe").unwrap_or(&program)) {
        Some(engine) => Some(engine),
        None => file_of(&program, dir, env).map(|file| engine_in(&file)).transpose()?.flatten(),
    };
    let own = root.manifest.engine;
    match engine {
        Some(engine) if engine == own => {}
        Some(engine) => console::warn(
            problem!("{setting} names {engine}, but {} runs with {own}", root.label)
                .fix("to change that, set the target's engine"),
        ),
        None => {
            return Err(problem!(
                "{setting} names {program}, which is not {own} itself. {} would run without it, and so maybe in another account",
                root.label
            )
            .fix(format!("name {own} there. Have a program print the variables that the wrapper sets, and give it to the target's env_from")));
        }
    }
    Ok(())
}

fn given(env: &EngineEnv, setting: &str) -> Option<(String, String)> {
    variables_of(setting).into_iter().find_map(|name| env.get(&name).map(|value| (name, value)))
}

fn file_of(program: &str, dir: &Path, env: &EngineEnv) -> Option<PathBuf> {
    if program.contains(std::path::is_separator) {
        return Some(dir.join(program));
    }
    by_name::find(program, &env.get("PATH")?)
}

/// The engine that the file is. Go writes into each program the package that it was built from.
fn engine_in(file: &Path) -> Result<Option<Engine>> {
    if !files::is_file(file)? {
        return Ok(None);
    }
    let content = fs_err::read(file)?;
    let is_built_from = |package: &str| {
        memchr::memmem::find(&content, format!("path\t{package}\nmod\t").as_bytes()).is_some()
    };
    Ok(Engine::ALL.into_iter().find(|engine| is_built_from(engine.dialect().go_package)))
}

/// `download_dir` beats our flag as long as that names the usual place. So the flag names a link to it.
pub(crate) fn keep_copy_in_usual_place(
    terragrunt: &mut Terragrunt,
    stage: &Stage,
    rendered: &Rendered,
) -> Result<()> {
    if rendered.whole["download_dir"].as_str().is_none_or(str::is_empty) {
        return Ok(());
    }
    let (usual, link) = (terragrunt.dir.join(TERRAGRUNT_CACHE), stage.scratch("downloads"));
    fs_err::create_dir_all(&usual)?;
    os::symlink(&usual, &link)?;
    terragrunt.download_dir = link;
    Ok(())
}

/// Our copy of the unit lies in the stage, wherever Terragrunt's own would. That matters only if one of those holds state.
fn check_download_dir(root: &Root, dir: &Path, rendered: &Rendered) -> Result<()> {
    let is_elsewhere = rendered.remote_state.as_ref().is_some_and(|state| {
        state.backend != "local"
            || state.config["path"].as_str().is_some_and(|path| Path::new(path).is_absolute())
    });
    if is_elsewhere
        || !dir.is_dir()
        || root.source_dir().is_ok_and(|own| own.join(TERRAGRUNT_CACHE) == dir)
    {
        return Ok(());
    }
    let entries = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".terraform") {
        let file = entry?.into_path();
        if file.extension().is_some_and(|it| it == "tfstate") && files::has_content(&file) {
            return Err(problem!(
                "the download directory of {} holds the state {}, which this run would not find",
                root.label,
                file.display()
            )
            .fix("move each state there into the directory of its unit, or to a backend"));
        }
    }
    Ok(())
}
