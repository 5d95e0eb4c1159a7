//! A real plan as a test, with its artefacts kept for review.

use crate::{
    check::{Check, outputs_dir, show},
    summary,
};
use anyhow::{Context, Result, bail};
use serde::Deserialize;
use std::path::Path;
use tf_engine::{
    EngineEnv, Launch, LocalState, Purpose, Session, files, member::Members, upstream,
};
use tf_manifest::Settings;

#[derive(Deserialize)]
pub struct Options {
    settings: Settings,
    expect_no_changes: bool,
    lock: bool,
    plan_args: Vec<String>,
}

/// The exit code of `plan -detailed-exitcode` for a plan with changes.
const HAS_CHANGES: i32 = 2;

pub fn run(check: &Check, launch: &Launch, mut options: Options) -> Result<i32> {
    let outputs = outputs_dir().context(
        "a plan test needs somewhere to keep its artefacts\n  fix: start it with bazel test",
    )?;
    let members = Members { env: EngineEnv::hermetic(&[]), ..Members::of(launch) };
    upstream::read(&members, &check.manifest, &mut options.settings)?;
    check.in_stage(Purpose::PlanTest, |session, paths| {
        prepare(check, launch, session, &options)?;
        let plan = session.stage.scratch("tfplan");
        let mut command = session.command();
        command.args(["plan", "-input=false", "-no-color", "-detailed-exitcode"]).arg(format!("-lock={}", options.lock));
        let mut planned = session.capture(command.arg(format!("-out={}", plan.display())).args(&options.plan_args))?;
        planned.drop_advice_on_applying();
        show(&planned, paths);
        if !matches!(planned.code, 0 | HAS_CHANGES) {
            return Ok(planned.code);
        }

        files::copy(&plan, &outputs.join("plan.tfplan"))?;
        let mut render = |flag: &str, name: &str| {
            let shown = session.capture(session.command().args(["show", flag]).arg(&plan))?;
            if shown.code != 0 {
                show(&shown, paths);
                bail!("the engine could not render {name}");
            }
            fs_err::write(outputs.join(name), &shown.stdout)?;
            Ok(shown.stdout)
        };
        render("-no-color", "plan.txt")?;
        let json = render("-json", "plan.json")?;
        fs_err::write(outputs.join("plan.md"), summary::markdown(&check.label, &session.env.workspace(), &json)?)?;

        if options.expect_no_changes && planned.code == HAS_CHANGES {
            bail!("the plan has changes, but {} expects none\n  fix: apply them, or undo what caused them", check.label);
        }
        Ok(0)
    })
}

fn prepare(check: &Check, launch: &Launch, session: &mut Session, options: &Options) -> Result<()> {
    let (manifest, settings) = (&check.manifest, &options.settings);
    tf_engine::refuse_backend_settings(manifest, settings)?;
    session.stage_variables(manifest, settings, &launch.runfiles)?;
    let local = match manifest.backend {
        None => Some(LocalState::default()),
        Some(_) => {
            let mut command = session.command();
            command.arg("init").args(tf_engine::backend_arguments(
                settings,
                &launch.runfiles,
                &session.stage.scratch("backend"),
            )?);
            command.args(tf_engine::early_variables(manifest, &options.plan_args));
            session.init(manifest, command)?.local
        }
    };
    // A test may not write outside its sandbox, so it plans against a copy of lasting local state.
    let Some(file) = local
        .map(|local| local.file_of(&session.env.workspace()))
        .map(|file| {
            file.strip_prefix(&format!("{}/", session.stage.root.display()))
                .map_or(file.clone(), str::to_owned)
        })
        .filter(|file| Path::new(file).is_relative())
    else {
        return Ok(());
    };
    if let Some(lasting) =
        launch.state_home(manifest)?.map(|home| home.join(&file)).filter(|state| state.exists())
    {
        let Some(stage_path) = tf_address::path::join(&manifest.root, &file) else {
            bail!(
                "a plan test cannot reach local state outside the workspace ({file})\n  fix: give the backend an absolute path"
            );
        };
        session.stage.add_state_copy(&lasting, &stage_path)?;
    }
    Ok(())
}
