//! A Terragrunt unit as a root.
//!
//! The real Terragrunt evaluates the unit, copies its source, generates files and runs hooks. When it
//! asks for `init`, its copy becomes the root module, and from there on a unit is a root like any other.

mod arguments;
mod calls;
mod commands;
mod copy;
mod dependencies;
mod process;
mod render;
mod work_dir;

pub use calls::serve_terragrunt_if_asked;
pub(crate) use commands::UnitRunner;
pub(crate) use work_dir::Evaluated;

use crate::{Purpose, Root, Runner, install};
use calls::Call;
use copy::UnitCopy;
use process::{Event, Terragrunt};
use tf_base::{
    Result,
    console::{self, Stream},
    files, problem,
};
use tf_engine::{
    EngineCommand, EngineEnv, Invocation,
    terragrunt::{self, Rendered},
};
use tf_protocol::{Unit, member::Outputs, names::UNIT_FILE};
use tf_stage::{Captured, Stage};
use work_dir::Files;

/// Why a unit could not be opened, where a stack does not take that for a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HeldBack {
    /// Its `exclude` block says so.
    Excluded,
    /// A dependency has none.
    LacksOutputs,
}

/// Has Terragrunt make the directory in which the engine runs, and connects the runner to it.
pub(crate) fn prepare(
    root: &mut Root,
    stage: &mut Stage,
    runner: &mut Runner,
    invocation: &Invocation,
) -> Result<()> {
    let Some(unit) = root.manifest.unit.clone() else { return Ok(()) };
    let (started, mut said) = (jiff::Timestamp::now(), Vec::new());
    let outcome = enter(root, &unit, stage, runner, invocation, &mut said);
    if let Err(problem) = &outcome {
        let printed = Captured { code: 1, stdout: String::new(), stderr: format!("{problem}\n") };
        runner.recorder.add_step(
            &Invocation::internal(EngineCommand::Init),
            started,
            1,
            Some(&printed),
        );
        runner.recorder.mark_step_as_terragrunts();
    } else if root.purpose == Purpose::Run {
        console::write(
            Stream::Stderr,
            &runner.recorder.redactor().redact(&String::from_utf8_lossy(&said)),
        );
    }
    outcome
}

fn enter(
    root: &mut Root,
    unit: &Unit,
    stage: &mut Stage,
    runner: &mut Runner,
    invocation: &Invocation,
    said: &mut Vec<u8>,
) -> Result<()> {
    let mut terragrunt = render::set_up(root, unit, stage, runner.env.clone())?;
    if root.reads_only_state
        && let Some(init) =
            render::ask_for_backend_alone(&mut terragrunt, stage, &mut runner.process)?
    {
        for (name, content) in work_dir::read_files(&init.asked.dir)? {
            files::write(&stage.work_dir.join(name), &content[..], false)?;
        }
        let mut files = work_dir::read_sources(root, unit, stage)?;
        work_dir::add_backend(&mut files, &init)?;
        let added = variables_for_init(root, &terragrunt, &init)?;
        return adopt(root, unit, stage, runner, files, &added);
    }

    let mut outputs = vec![Outputs::new(); unit.dependencies.len()];
    if root.purpose != Purpose::Check {
        outputs = dependencies::read_outputs(root, unit)?;
        if outputs.iter().any(|one| one.values().all(|output| output.absence.is_some())) {
            root.held_back = Some(HeldBack::LacksOutputs);
        }
    }
    let secrets = outputs.iter().flat_map(Outputs::values).filter(|output| output.sensitive);
    secrets.for_each(|output| runner.recorder.sensitive.add_json(&output.value));
    terragrunt.outputs = outputs.iter().map(terragrunt::outputs_as_json).collect();

    let rendered = render::evaluate(root, unit, stage, &mut terragrunt, &mut runner.process)?;
    // An input that is named like a credential is masked, whatever the module says of it.
    runner.recorder.credentials.add_settings(&serde_json::json!(rendered.inputs));
    refuse_protected(root, &rendered, invocation)?;
    let in_two_steps = command_in_two_steps(root, invocation);
    let first = in_two_steps.clone().unwrap_or_else(|| invocation.clone());
    if may_change_something(root, invocation) {
        dependencies::refuse_mocks(root, unit, &rendered, &outputs, &first, &stage.top)?;
    }

    let source = format!("--source={}//{}", stage.top.join(&unit.package).display(), unit.subdir);
    let source_flag = if copy::is_fetched(unit) { Some(source) } else { None };
    commands::start(&mut terragrunt, source_flag.as_slice(), &first)?;
    let init = wait_for_init(root, &mut terragrunt, runner, said)?;
    if terragrunt.has_used_mocks && may_change_something(root, invocation) {
        return Err(dependencies::mocks_in_use(root));
    }
    let copy = UnitCopy::take_over(unit, stage, &init.asked.dir)?;
    work_dir::install_modules(root, unit, stage)?;
    let added = variables_for_init(root, &terragrunt, &init)?;
    adopt(root, unit, stage, runner, work_dir::read_files(&stage.work_dir)?, &added)?;
    runner.unit = Some(UnitRunner {
        terragrunt,
        copy,
        source_flag,
        work_dir: stage.work_dir.clone(),
        waiting: Some((first, init)),
        in_two_steps,
        planned: None,
        has_ephemeral_variables: root.manifest.has_ephemeral_variables,
    });
    root.held_back = None;
    Ok(())
}

/// The apply or destroy for which we first make a plan, as a stack and `plan_checks` need.
fn command_in_two_steps(root: &Root, invocation: &Invocation) -> Option<Invocation> {
    match invocation.command() {
        EngineCommand::Plan if root.applies_its_plan => {
            let destroys = invocation.is_on("destroy");
            let command = if destroys { EngineCommand::Destroy } else { EngineCommand::Apply };
            Some(Invocation::internal(command).with_words(&["-auto-approve", "-input=false"]))
        }
        EngineCommand::Apply | EngineCommand::Destroy
            if invocation.applied_plan().is_none() && !root.settings.plan_checks.is_empty() =>
        {
            Some(invocation.clone())
        }
        _ => None,
    }
}

fn may_change_something(root: &Root, invocation: &Invocation) -> bool {
    let command = invocation.command();
    command.acts_on_configuration()
        && (command.writes_state() || invocation.saved_plan().is_some() || root.is_in_stack)
}

/// Terragrunt cannot see these itself when a destroy is a saved plan, or when the stack is ours.
fn refuse_protected(root: &mut Root, rendered: &Rendered, invocation: &Invocation) -> Result<()> {
    let destroys = invocation.command() == EngineCommand::Destroy || invocation.is_on("destroy");
    let applied_as = if destroys { "destroy" } else { "apply" };
    let action = if root.applies_its_plan { applied_as } else { "plan" };
    if root.is_in_stack && rendered.is_excluded_from(action) {
        root.held_back = Some(HeldBack::Excluded);
        return Err(problem!("the unit's exclude block leaves it out of {action}"));
    }
    if destroys && rendered.prevent_destroy == Some(true) && may_change_something(root, invocation)
    {
        return Err(problem!("{} is protected by prevent_destroy", root.label)
            .fix("remove that from its configuration"));
    }
    Ok(())
}

fn wait_for_init(
    root: &Root,
    terragrunt: &mut Terragrunt,
    runner: &mut Runner,
    said: &mut Vec<u8>,
) -> Result<Call> {
    let config = |dir: &std::path::Path| fs_err::read(dir.join(UNIT_FILE)).ok();
    loop {
        match terragrunt.next(&mut runner.process, said)? {
            Event::Called(call) if call.is_from_hook() => runner.serve_other_call(terragrunt, call),
            Event::Called(call)
                if call.is_for_outputs_only()
                    || config(&call.asked.dir) != config(&terragrunt.dir) =>
            {
                return Err(render::undeclared_dependency(root));
            }
            Event::Called(call) if call.command() == "init" => return Ok(call),
            Event::Called(call) => {
                return Err(problem!(
                    "Terragrunt does not initialise a unit for {}",
                    call.command()
                )
                .fix("run Terragrunt itself for that"));
            }
            Event::Ended(0) => {
                return Err(problem!(
                    "Terragrunt has not run {}\n{}",
                    root.label,
                    String::from_utf8_lossy(said).trim()
                )
                .fix("see the unit's exclude block"));
            }
            Event::Ended(_) | Event::NeedsOutputs => {
                return Err(render::cannot_evaluate(root, said));
            }
        }
    }
}

/// Makes the working directory the root module.
fn adopt(
    root: &mut Root,
    unit: &Unit,
    stage: &mut Stage,
    runner: &mut Runner,
    files: Files,
    added: &EngineEnv,
) -> Result<()> {
    install::providers_and_lock(root, stage)?;
    root.enter_unit(unit, stage, files, added);
    runner.env.extend(added);
    stage.save_record()
}

/// What Terragrunt gives its `init`. The flags go into `TF_CLI_ARGS_init`, since both our own `init` and
/// what works out the state's address look there.
fn variables_for_init(root: &Root, terragrunt: &Terragrunt, init: &Call) -> Result<EngineEnv> {
    let (mut added, mut flags) =
        (terragrunt.added_variables(init), Invocation::internal(EngineCommand::Init));
    flags.prepend_to_all(&arguments::words(&arguments::added(init, &flags, &added)?, |_| true));
    // The build has installed everything, and a new stage has nothing to migrate.
    for flag in
        ["backend", "force-copy", "get", "lockfile", "migrate-state", "plugin-dir", "upgrade"]
    {
        flags.remove_flag(flag);
    }
    let [(name, text), _] = flags.variables();
    added.set(&name, Vec::from_iter(root.env.get(&name).into_iter().chain(text)).join(" "));
    Ok(added)
}
