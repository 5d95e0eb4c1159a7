//! A real plan as a test, with its artefacts kept for review.

use crate::source_paths::SourcePaths;
use serde::Deserialize;
use std::path::Path;
use tf_base::{Context, Result, files, problem};
use tf_deploy::{
    Deployment, MadePlan, PlanForm, PlanUse, Purpose, Recorder, Root, RootRequest, test_outputs_dir,
};
use tf_engine::{EngineCommand, Invocation, Plan, find_json, printed_counts};
use tf_protocol::{Environment, RootRef, Settings};
use tf_workspace::Launch;

#[derive(Deserialize)]
pub struct Request {
    #[serde(rename = "subject")]
    root: RootRef,
    environment: Environment,
    options: Options,
}

#[derive(Deserialize)]
struct Options {
    settings: Settings,
    expect_no_changes: bool,
    lock: bool,
    plan_args: Vec<String>,
}

pub fn run(launch: &Launch, Request { root, environment, options }: Request) -> Result<i32> {
    let Options { settings, expect_no_changes, lock, plan_args } = options;
    let mut root = Root::open(
        launch,
        RootRequest { root, environment, settings, writes: Vec::new() },
        Purpose::PlanTest,
    )?;
    let Some(outputs_dir) = test_outputs_dir() else {
        return Err(problem!("a plan test needs somewhere to keep its artefacts")
            .fix("start it with bazel test"));
    };
    let planning = Invocation::parse(&["plan".to_owned()], &root.env)?
        .with_words(&["-input=false", "-no-color", "-detailed-exitcode", &format!("-lock={lock}")])
        .with_words(&plan_args);
    root.take_upstream_outputs(&planning)?;

    Deployment::open(&root, &mut Recorder::default(), planning.clone(), |deployment| {
        let location = deployment.init_backend()?;
        deployment.connect(&location, &planning)?;
        let made = deployment.plan(PlanUse::Look)?;
        SourcePaths::of(deployment).show(&made.printed);
        if !made.has_succeeded() {
            return Ok(made.printed.code);
        }
        if made.form == PlanForm::Local {
            keep_artefacts(deployment, &made.file, &outputs_dir)?;
        } else {
            keep_artefacts_of_remote_run(deployment, &made, &outputs_dir)?;
        }
        if expect_no_changes && made.has_changes() {
            return Err(problem!("the plan has changes, but {} expects none", root.label)
                .fix("apply them, or undo what caused them"));
        }
        Ok(0)
    })
}

fn keep_artefacts(deployment: &mut Deployment, plan_file: &Path, dir: &Path) -> Result<()> {
    files::copy(plan_file, &dir.join("plan.tfplan"))?;
    render(deployment, plan_file, &[], &dir.join("plan.txt"))?;
    keep_json_and_markdown(deployment, plan_file, dir)
}

/// There is no plan file, and the JSON cannot always be had.
fn keep_artefacts_of_remote_run(
    deployment: &mut Deployment,
    made: &MadePlan,
    dir: &Path,
) -> Result<()> {
    fs_err::write(dir.join("plan.txt"), &made.printed.stdout)?;
    if deployment.details_of(made)?.is_some() {
        return keep_json_and_markdown(deployment, &made.file, dir);
    }
    let (workspace, counts) = (deployment.state_workspace(), printed_counts(&made.printed.stdout));
    let markdown = Plan::markdown_without_details(
        &deployment.root.label,
        &workspace,
        made.has_changes(),
        counts,
    );
    Ok(fs_err::write(dir.join("plan.md"), markdown)?)
}

fn keep_json_and_markdown(deployment: &mut Deployment, plan_file: &Path, dir: &Path) -> Result<()> {
    let json = render(deployment, plan_file, &["-json"], &dir.join("plan.json"))?;
    let plan: Plan = serde_json::from_str(find_json(&json).unwrap_or(&json))
        .context("cannot read the engine's plan.json")?;
    let markdown = plan.to_markdown(&deployment.root.label, &deployment.state_workspace());
    Ok(fs_err::write(dir.join("plan.md"), markdown)?)
}

/// Writes what `show` prints to `output`, and also gives it.
fn render(
    deployment: &mut Deployment,
    plan_file: &Path,
    flags: &[&str],
    output: &Path,
) -> Result<String> {
    let show = deployment.query(EngineCommand::Show, flags);
    let printed = deployment.capture(&show.with_words(&[plan_file.to_string_lossy()]))?;
    if printed.code != 0 {
        SourcePaths::of(deployment).show(&printed);
        let name = output.file_name().unwrap_or_default().display();
        return Err(problem!("the engine could not render {name}").fix("see its message above"));
    }
    fs_err::write(output, &printed.stdout)?;
    Ok(printed.stdout)
}
