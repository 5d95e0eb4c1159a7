//! A root's side of a stack, or of another root's `inputs_from`.

mod change;
mod voice;

use crate::{
    Target, backend, evidence, invocation::Invocation, outputs, sources, staged,
    state_address::Declared, target::Request,
};
use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use tf_engine::Launch;
use tf_manifest::{
    Problems,
    member::{Description, Order, Report, Task},
};
use voice::send;

pub fn serve(mut launch: Launch, request: Request) -> Result<i32> {
    let Order { origin, task, var_files, run_id } = receive().context("no order came")?;
    launch.adopt_runfiles_of(&origin);
    let mut target = Target::new(launch, request)?;
    target.settings.var_files.extend(var_files);
    let command = match &task {
        Task::Change(change) if change.apply_flags.is_none() => "plan",
        Task::Change(change) if change.destroy => "destroy",
        Task::Change(_) => "apply",
        Task::Forgo { command, .. } => command,
        _ => "output",
    };
    let invocation = Invocation::parse(&[command.to_owned()], &target.env)?;
    evidence::around(target, invocation, run_id, |target, invocation| match task {
        Task::Describe => describe(target, &invocation, None),
        Task::Locate => locate(target, invocation),
        Task::ReadOutputs => read_outputs(target, invocation, false),
        Task::ShowOutputs => read_outputs(target, invocation, true),
        Task::Change(order) => change::run(target, invocation.command(), &order),
        Task::Forgo { why, .. } => {
            target.findings.borrow_mut().verdict = Some(why);
            Ok(0)
        }
    })
}

/// `None` if whoever started us is gone.
fn receive<T: DeserializeOwned>() -> Option<T> {
    serde_json::from_str(&std::io::stdin().lines().next()?.ok()?).ok()
}

fn describe(target: &Target, invocation: &Invocation, resolved: Option<Declared>) -> Result<i32> {
    let scope = sources::scope(target, invocation);
    let module = scope.module();
    let (variables, outputs) = (module.sensitive_variables(), module.sensitive_outputs());
    send(&Report::Described(Description {
        state: resolved.map_or_else(|| Declared::read(target, &scope), Ok)?.address(target),
        variables: module
            .variables
            .keys()
            .map(|name| (name.clone(), variables.contains(name)))
            .collect(),
        outputs: module.outputs.keys().map(|name| (name.clone(), outputs.contains(name))).collect(),
    }));
    Ok(0)
}

fn locate(target: &mut Target, invocation: Invocation) -> Result<i32> {
    match target.read_upstream(&invocation) {
        // An output that chooses the address does not exist yet, and so neither does the state.
        Err(error) if error.is::<Problems>() => return describe(target, &invocation, None),
        other => other?,
    }
    staged::within(target, invocation, |session, invocation| {
        backend::configure(target, session, invocation)?;
        describe(target, invocation, Some(Declared::resolved(&session.backend_record()?)))
    })
}

fn read_outputs(target: &mut Target, invocation: Invocation, is_for_display: bool) -> Result<i32> {
    target.read_upstream(&invocation)?;
    staged::within(target, invocation, |session, invocation| {
        let location = backend::configure(target, session, invocation)?;
        backend::connect(target, session, &location, invocation)?;
        let mut found = outputs::of_state(target, session, invocation)?;
        if is_for_display {
            outputs::resources_in_state(target, session, invocation)?;
            let redactor = target.findings.borrow().sensitive.redactor()?;
            found.values_mut().for_each(|output| output.sensitive |= redactor.finds(&output.value));
        }
        send(&Report::Outputs(found));
        Ok(0)
    })
}
