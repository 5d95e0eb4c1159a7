//! A real plan as a test, with its artefacts kept for review.

use crate::source_paths::SourcePaths;
use serde::Deserialize;
use std::{collections::BTreeSet, path::Path};
use tf_base::{
    Result,
    console::{self, Stream},
    files, problem,
};
use tf_deploy::{
    Deployment, MadePlan, PlanForm, PlanUse, Purpose, Recorder, Root, RootRequest, plan_checks,
    test_outputs_dir,
};
use tf_engine::{
    EngineCommand, Invocation, Plan,
    markdown::{self, MOST_BYTES, code},
    printed_overview,
};
use tf_protocol::{
    Environment, RootRef, Settings,
    overview::{CheckResult, Counts, Overview},
};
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
    root.read_local_variable_files()?;
    root.take_upstream_outputs(&planning)?;

    Deployment::open(&mut root, &mut Recorder::default(), planning.clone(), |deployment| {
        let location = deployment.init_backend()?;
        deployment.connect(&location, &planning)?;
        let made = deployment.plan(PlanUse::Look)?;
        SourcePaths::of(deployment).show(&made.printed);
        if !made.has_succeeded() {
            return Ok(made.printed.code);
        }
        let plan = deployment.details_of(&made)?;
        keep_artefacts(deployment, &made, plan.as_ref(), &outputs_dir)?;
        let overview = match &plan {
            Some(plan) => Some(plan.overview(made.has_changes())),
            None if made.has_changes() => printed_overview(&made.printed.stdout),
            None => Some(Overview::default()),
        };
        let checks = deployment.check_plan(plan.as_ref());
        console::write(Stream::Stderr, &plan_checks::report(&checks));
        fs_err::write(
            outputs_dir.join("plan.md"),
            describe(deployment, overview.as_ref(), plan.is_some(), &checks),
        )?;

        plan_checks::enforce(&checks)?;
        let has_changes =
            made.has_changes() || overview.is_some_and(|overview| overview.counts.has_changes());
        if expect_no_changes && has_changes {
            return Err(problem!(
                "the plan has changes, but {} expects none",
                deployment.root.label
            )
            .fix("apply them, or undo what caused them"));
        }
        Ok(0)
    })
}

/// A remote run has no plan file, and its JSON cannot always be had.
fn keep_artefacts(
    deployment: &mut Deployment,
    made: &MadePlan,
    plan: Option<&Plan>,
    dir: &Path,
) -> Result<()> {
    if let Some(plan) = plan {
        fs_err::write(dir.join("plan.json"), format!("{}\n", plan.json))?;
    }
    if made.form != PlanForm::Local {
        return Ok(fs_err::write(dir.join("plan.txt"), &made.printed.stdout)?);
    }
    files::copy(&made.file, &dir.join("plan.tfplan"))?;
    let show = deployment.query(EngineCommand::Show, &[]);
    let printed = deployment.capture(&show.with_words(&[made.file.to_string_lossy()]))?;
    if printed.code != 0 {
        SourcePaths::of(deployment).show(&printed);
        return Err(problem!("the engine could not render plan.txt").fix("see its message above"));
    }
    Ok(fs_err::write(dir.join("plan.txt"), &printed.stdout)?)
}

/// The text of `plan.md`. `overview` is `None` for a plan with changes that could not be counted.
fn describe(
    deployment: &Deployment,
    overview: Option<&Overview>,
    has_details: bool,
    checks: &[CheckResult],
) -> String {
    let root = deployment.root;
    let counts = match overview {
        Some(overview) if overview.counts == Counts::default() => "No changes".to_owned(),
        Some(overview) => overview.counts.to_string(),
        None => "Changes".to_owned(),
    };
    let (target, workspace) = (code(root.label.as_str()), code(&deployment.state_workspace()));
    let mut text = format!("## Plan for {target} in workspace {workspace}\n\n**{counts}.**\n");
    let upstreams: BTreeSet<_> =
        root.settings.inputs_from.values().map(|source| code(source.binary.as_str())).collect();
    if !upstreams.is_empty() {
        let upstreams = Vec::from_iter(upstreams).join(", ");
        text += &format!(
            "\nIts inputs come from the current state of {upstreams}. Changes that are pending there are not in this plan.\n"
        );
    }
    if !has_details {
        text += "\nThe plan ran remotely, and its details are only in `plan.txt`.\n";
    }
    text += &markdown::checks(checks, MOST_BYTES / 4);
    let changes = overview.map_or(&[][..], |overview| &overview.changes);
    let room = MOST_BYTES.saturating_sub(text.len());
    text + &markdown::changes_by_action(changes, "###", room)
}
