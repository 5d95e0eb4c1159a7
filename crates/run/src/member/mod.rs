//! A root's side of a stack, or of another root's `inputs_from`.

mod audience;
mod change;
mod description;
mod outputs;
mod stack_variables;

use serde::de::DeserializeOwned;
use std::fmt::Display;
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_deploy::{Access, Prompting, Purpose, Root, Target, basis};
use tf_engine::Invocation;
use tf_protocol::{
    RootRequest,
    member::{Report, Request, Task, VariableFile},
};
use tf_workspace::Launch;

/// Does the task that comes on stdin, and gives the exit code. An error is sent as a report.
pub fn serve(launch: Launch, root_request: RootRequest) -> i32 {
    open_and_serve(launch, root_request).unwrap_or_else(|problem| {
        send(&Report::Failed(problem));
        1
    })
}

fn open_and_serve(mut launch: Launch, root_request: RootRequest) -> Result<i32> {
    let Some(Request { origin, task, variable_files, uses_checkout, run_id, first_command }) =
        receive()
    else {
        return Err(problem!("no task came"));
    };
    launch.adopt_runfiles_of(&origin);
    let _lock = match &task {
        Task::Change(change) => change.applying_lock.as_deref().and_then(tf_member::applying::hold),
        _ => None,
    };
    let mut root = Root::open(&launch, root_request, Purpose::Run)?;
    root.variable_files.extend_from_slice(&variable_files);
    if matches!(task, Task::ReadOutputs { .. }) {
        root.first_command = first_command;
    }
    if uses_checkout {
        root.use_checkout()?;
    }
    let command = match &task {
        Task::Change(change) if !change.goal.applies() => "plan",
        Task::Change(change) if change.destroy => "destroy",
        Task::Change(_) => "apply",
        Task::RecordSkipped { command, .. } => command,
        Task::RecordBasis { .. }
        | Task::CompareBasis { .. }
        | Task::FindChangingOutputs
        | Task::FindObjects => "plan",
        _ => "output",
    };
    // What the user would have typed for this root alone, with the `TF_CLI_ARGS` that go with it.
    let typed = Invocation::parse(&[command.to_owned()], &root.env)?;
    let mut target = tf_terragrunt::target_of(root);
    target.masks_output = true;
    let outcome = tf_evidence::around(&mut target, &typed, run_id.as_deref(), |target| {
        do_task(target, &typed, task, &variable_files)
    });
    // An error of ours may quote the engine.
    outcome.map_err(|problem| {
        target.learn_own_secrets(&typed);
        problem.map_text(&|text| target.secrets.mask(text))
    })
}

fn do_task(
    target: &mut Target,
    typed: &Invocation,
    task: Task,
    stack_files: &[VariableFile],
) -> Result<i32> {
    if let Some(access) = access_needed_by(&task) {
        target.log_in(access, Prompting::Denied, typed)?;
    }
    match task {
        Task::Describe => description::describe(target, typed),
        Task::Locate => description::locate(target, typed),
        Task::ReadOutputs { finds_secrets } => outputs::read(target, typed, finds_secrets),
        Task::ShowOutputs => outputs::show(target, typed),
        Task::ReadStateVersion => outputs::read_state_version(target, typed),
        Task::FindStatesRead => outputs::find_states_read(target, typed),
        Task::FindChangingOutputs => outputs::find_changing(target, typed),
        Task::FindObjects => outputs::find_objects(target, typed),
        Task::InspectState(state) => outputs::inspect_state(target, typed, state),
        Task::Change(change) => change::run(target, typed, &change),
        Task::RecordBasis { ignored } => {
            let mut basis = basis::of_root(target, typed, &ignored)?;
            stack_variables::record(&mut basis, target.current_root(), stack_files);
            send(&Report::Basis(basis));
            Ok(0)
        }
        Task::CompareBasis { mut planned, ignored } => {
            let recorded = stack_variables::take_record(&mut planned);
            let mut lines = basis::differences(&planned, target, typed, &ignored)?;
            lines.extend(stack_variables::difference(recorded, target.current_root(), stack_files));
            send(&Report::Differences(lines));
            Ok(0)
        }
        Task::RecordSkipped { verdict, .. } => {
            target.recorder.verdict = Some(verdict);
            Ok(0)
        }
    }
}

/// `None` for a task that starts no engine.
fn access_needed_by(task: &Task) -> Option<Access> {
    match task {
        Task::Describe
        | Task::RecordBasis { .. }
        | Task::CompareBasis { .. }
        | Task::RecordSkipped { .. } => None,
        Task::Change(change) if change.goal.applies() => Some(Access::Apply),
        _ => Some(Access::Plan),
    }
}

/// `None` if whoever started us is gone.
fn receive<T: DeserializeOwned>() -> Option<T> {
    serde_json::from_str(&std::io::stdin().lines().next()?.ok()?).ok()
}

/// A member goes on if nobody listens, because an apply has to end in order.
fn send(report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        console::write(Stream::Stdout, &(line + "\n"));
    }
}

/// Sent as a report, so that it keeps its place after the plan.
fn warn(warning: impl Display) {
    send(&Report::Output { stream: Stream::Stderr, text: format!("warning: {warning}\n") });
}
