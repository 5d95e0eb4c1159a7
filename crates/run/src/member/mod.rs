//! A root's side of a stack, or of another root's `inputs_from`.

mod change;
mod review;

use serde::de::DeserializeOwned;
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_deploy::{
    Deployment, Purpose, Recorder, Redactor, Root, RootRequest, basis, evidence, state_address,
    state_reads,
};
use tf_engine::{BackendSettings, Invocation};
use tf_protocol::member::{Absence, Description, OutputValue, Outputs, Report, Request, Task};
use tf_workspace::Launch;

/// Does the task that comes on stdin, and gives the exit code. An error is sent as a report.
pub fn serve(launch: Launch, root_request: RootRequest) -> i32 {
    do_task(launch, root_request).unwrap_or_else(|problem| {
        send(&Report::Failed(problem));
        1
    })
}

fn do_task(mut launch: Launch, root_request: RootRequest) -> Result<i32> {
    let Some(Request { origin, task, variable_files, uses_checkout, run_id }) = receive() else {
        return Err(problem!("no task came"));
    };
    launch.adopt_runfiles_of(&origin);
    let mut root = Root::open(&launch, root_request, Purpose::Run)?;
    root.variable_files.extend(variable_files);
    if uses_checkout {
        root.use_checkout()?;
    }
    let command = match &task {
        Task::Change(change) if change.apply_flags.is_none() => "plan",
        Task::Change(change) if change.destroy => "destroy",
        Task::Change(_) => "apply",
        Task::RecordSkipped { command, .. } => command,
        Task::RecordBasis { .. } | Task::CompareBasis { .. } => "plan",
        Task::Describe | Task::Locate | Task::ReadOutputs | Task::ShowOutputs => "output",
    };
    // What the user would have typed for this root alone, with the `TF_CLI_ARGS` that go with it.
    let typed = Invocation::parse(&[command.to_owned()], &root.env)?;
    evidence::around(root, &typed, run_id.as_deref(), |root, recorder| match task {
        Task::Describe => {
            let evaluated = root.describe_unit();
            describe(root, &typed, None, evaluated)
        }
        Task::Locate => locate(root, recorder, &typed),
        Task::ReadOutputs => read_outputs(root, recorder, &typed, false),
        Task::ShowOutputs => read_outputs(root, recorder, &typed, true),
        Task::Change(change) => change::run(root, recorder, &typed, &change),
        Task::RecordBasis { ignored } => {
            send(&Report::Basis(basis::of_root(root, &typed, &ignored)?));
            Ok(0)
        }
        Task::CompareBasis { planned, ignored } => {
            send(&Report::Differences(basis::differences(&planned, root, &typed, &ignored)?));
            Ok(0)
        }
        Task::RecordSkipped { verdict, .. } => {
            recorder.verdict = Some(verdict);
            Ok(0)
        }
    })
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

/// Sends what the engine printed, without its secrets.
fn send_output(redactor: &Redactor, stream: Stream, text: &str) {
    if !text.is_empty() {
        send(&Report::Output { stream, text: redactor.redact(text) });
    }
}

/// `resolved` are the backend's settings, if an engine has worked them out. `evaluated` is the
/// error of a unit that Terragrunt could not evaluate.
fn describe(
    root: &Root,
    invocation: &Invocation,
    resolved: Option<BackendSettings>,
    evaluated: Result<()>,
) -> Result<i32> {
    let scope = root.scope(invocation);
    let settings = match resolved {
        Some(settings) => settings,
        None => state_address::declared_settings(root, &scope)?,
    };
    let module = scope.module();
    let (variables, outputs) = (module.sensitive_variables(), module.sensitive_outputs());
    send(&Report::Described(Description {
        state: evaluated.and_then(|()| state_address::of(root, &settings, &root.env.workspace())),
        dependencies: root
            .settings
            .dependencies
            .iter()
            .map(|source| source.binary.clone())
            .collect(),
        commands_without_dependencies: root.commands_without_dependencies.clone(),
        optional_variables: module.optional_variables(),
        reads: state_reads::of(root, invocation),
        variables: module
            .variables
            .keys()
            .map(|name| (name.clone(), variables.contains(name)))
            .collect(),
        outputs: module.outputs.keys().map(|name| (name.clone(), outputs.contains(name))).collect(),
    }));
    Ok(0)
}

fn locate(root: &mut Root, recorder: &mut Recorder, invocation: &Invocation) -> Result<i32> {
    let upstream = root.read_upstream(invocation)?;
    if root.supply_inputs(&upstream).is_err() {
        // An output that chooses the address does not exist yet, and so neither does the state.
        let evaluated = root.describe_unit();
        return describe(root, invocation, None, evaluated);
    }
    Deployment::open(root, recorder, invocation.clone(), |deployment| {
        deployment.init_backend()?;
        describe(
            deployment.root,
            &deployment.invocation,
            Some(deployment.backend_settings()?),
            Ok(()),
        )
    })
}

fn read_outputs(
    root: &mut Root,
    recorder: &mut Recorder,
    invocation: &Invocation,
    is_for_display: bool,
) -> Result<i32> {
    root.take_upstream_outputs(invocation)?;
    root.reads_only_state = !root.settings.dependencies.is_empty();
    Deployment::open(root, recorder, invocation.clone(), |deployment| {
        let location = deployment.init_backend()?;
        deployment.connect(&location, &deployment.invocation.clone())?;
        let mut outputs = deployment.read_and_record_outputs()?;
        if is_for_display {
            match deployment.state()? {
                Some(state) => deployment.runner.recorder.add_state(&state),
                None if outputs.is_empty() => {}
                None => {
                    return Err(problem!(
                        "the engine printed outputs but no state, so their secrets are not known"
                    ));
                }
            }
            let redactor = deployment.runner.recorder.redactor();
            for output in outputs.values_mut() {
                output.sensitive |= redactor.finds(&output.value);
            }
        } else {
            add_absent_outputs(deployment, &mut outputs)?;
        }
        send(&Report::Outputs(outputs));
        Ok(0)
    })
}

/// A declared output that state lacks is probably null, unless the root has never been applied.
fn add_absent_outputs(deployment: &mut Deployment, outputs: &mut Outputs) -> Result<()> {
    let scope = deployment.root.scope(&deployment.invocation);
    let absent: Vec<_> = scope
        .module()
        .outputs
        .keys()
        .filter(|name| !outputs.contains_key(*name))
        .cloned()
        .collect();
    if !absent.is_empty()
        && (!outputs.is_empty() || deployment.state()?.is_some_and(|state| state.has_resources()))
    {
        outputs
            .extend(absent.into_iter().map(|name| (name, OutputValue::absent(Absence::MayBeNull))));
    }
    Ok(())
}

fn send_step(step: &str) {
    send(&Report::Step(step.to_owned()));
}
