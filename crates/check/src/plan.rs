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
    Access, Deployment, Mode, Prompting, Purpose, Root,
    change::{MadePlan, PlanForm},
    test_outputs_dir,
};
use tf_engine::{
    Invocation,
    markdown::{self, MOST_BYTES, code},
    printed_overview,
};
use tf_protocol::{
    Environment, RootRef, RootRequest, Settings,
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
    let mut target = tf_terragrunt::target_of(root);
    target.log_in(Access::Plan, Prompting::Allowed, &planning)?;
    target.take_upstream_outputs(&planning)?;

    target.deploy(Mode::Command, planning, |deployment| {
        let mut connected = deployment.connect()?;
        let mut made = connected.plan(false)?;
        SourcePaths::of(connected.deployment).show(&made.printed);
        if !made.has_succeeded() {
            return Ok(made.printed.code);
        }
        connected.read(&mut made, true)?;
        keep_artefacts(connected.deployment, &made, &outputs_dir)?;
        let checked = connected.check(made)?;
        console::write(Stream::Stderr, &checked.report());

        let made = checked.made();
        let overview = match &made.details {
            Some(plan) => Some(plan.overview(made.has_changes())),
            None if made.has_changes() => printed_overview(&made.printed.stdout),
            None => Some(Overview::default()),
        };
        let text =
            describe(deployment, overview.as_ref(), made.details.is_some(), checked.results());
        fs_err::write(outputs_dir.join("plan.md"), text)?;

        checked.refuse_if_vetoed()?;
        if expect_no_changes && made.has_changes() {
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
fn keep_artefacts(deployment: &mut Deployment, made: &MadePlan, dir: &Path) -> Result<()> {
    if let Some(plan) = &made.details {
        fs_err::write(dir.join("plan.json"), format!("{}\n", plan.json))?;
    }
    if made.form != PlanForm::Local {
        return Ok(fs_err::write(dir.join("plan.txt"), &made.printed.stdout)?);
    }
    files::copy(&made.file, &dir.join("plan.tfplan"))?;
    let printed = deployment.show_plan(&made.file)?;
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
