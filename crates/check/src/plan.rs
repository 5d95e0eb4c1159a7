//! A real plan as a test, with its artefacts kept for review.

use crate::source_paths::SourcePaths;
use serde::Deserialize;
use std::path::Path;
use tf_base::{Context, Result, files, problem};
use tf_deploy::{Deployment, Purpose, Recorder, Root, RootRequest, test_outputs_dir};
use tf_engine::{EXIT_HAS_CHANGES, EngineCommand, Invocation, Plan, find_json};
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
        let file = deployment.stage.scratch("tfplan");
        let printed = deployment.plan(&file)?;
        SourcePaths::of(deployment).show(&printed);
        if !matches!(printed.code, 0 | EXIT_HAS_CHANGES) {
            return Ok(printed.code);
        }
        keep_artefacts(deployment, &file, &outputs_dir)?;
        if expect_no_changes && printed.code == EXIT_HAS_CHANGES {
            return Err(problem!("the plan has changes, but {} expects none", root.label)
                .fix("apply them, or undo what caused them"));
        }
        Ok(0)
    })
}

fn keep_artefacts(deployment: &mut Deployment, plan_file: &Path, dir: &Path) -> Result<()> {
    files::copy(plan_file, &dir.join("plan.tfplan"))?;
    let mut render = |flags: &[&str], name: &str| {
        let show = deployment.query(EngineCommand::Show, flags);
        let printed = deployment.capture(&show.with_words(&[plan_file.to_string_lossy()]))?;
        if printed.code != 0 {
            SourcePaths::of(deployment).show(&printed);
            return Err(problem!("the engine could not render {name}").fix("see its message above"));
        }
        fs_err::write(dir.join(name), &printed.stdout)?;
        Ok(printed.stdout)
    };
    render(&[], "plan.txt")?;
    let json = render(&["-json"], "plan.json")?;
    let plan: Plan = serde_json::from_str(find_json(&json).unwrap_or(&json))
        .context("cannot read the engine's plan.json")?;
    let markdown = plan.to_markdown(&deployment.root.label, &deployment.workspace());
    Ok(fs_err::write(dir.join("plan.md"), markdown)?)
}
