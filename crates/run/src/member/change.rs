//! Plans a root and, once that is approved, applies exactly that plan in the same stage.

use super::voice::{say, send};
use crate::{
    Target, backend,
    invocation::Invocation,
    local_state, outputs,
    saved_plan::{SavedPlan, Snapshot},
    secrets::Redactor,
    sources, staged,
    state_address::Declared,
};
use anyhow::Result;
use std::{io, path::Path, process::Stdio};
use tf_engine::{Lines, Session, StateLocation, files, upstream};
use tf_manifest::member::{Change, Planned, Report};

/// The exit code of `plan -detailed-exitcode` for a plan with changes.
const HAS_CHANGES: i32 = 2;

pub fn run(target: &mut Target, order: &Change) -> Result<i32> {
    let missing = upstream::supply(&target.manifest, &mut target.settings, &order.upstream).err();
    let can_reach_state = (target.settings.inputs_from.keys()).all(|name| {
        target.settings.inputs.contains_key(name) || !target.manifest.early_variables.contains(name)
    });
    let missing = match missing {
        Some(problems) if !order.destroy || !can_reach_state => return Err(problems.into()),
        other => other,
    };
    let target = &*target;
    let destroy = order.destroy.then(|| "-destroy".to_owned());
    let words = ["plan", "-input=false", "-detailed-exitcode"].map(str::to_owned).into_iter();
    let words: Vec<_> = words.chain(destroy).chain(order.plan_flags.iter().cloned()).collect();

    staged::within(target, Invocation::parse(&words, &target.env)?, |session, invocation| {
        let variables = sources::scope(target, invocation).secrets()?;
        target.findings.borrow_mut().sensitive.add_value(&variables.into());
        let location = backend::configure(target, session, invocation)?;
        let links = backend::connect(target, session, &location, invocation)?;
        local_state::warn_of_unused(target, session, &links);
        if let Some(problems) = missing {
            // An earlier destroy has taken the upstream root, and so this one before it.
            if outputs::has_resources(target, session, invocation)? {
                return Err(problems.into());
            }
            send(&Report::Planned(Planned::default()));
            return Ok(0);
        }
        send(&Report::Outputs(outputs::of_state(target, session, invocation)?));

        let file = session.stage.scratch("tfplan");
        let Some(planned) =
            plan(target, session, invocation, &location, &file, order.save_as.as_deref())?
        else {
            return Ok(1);
        };
        let has_changes = planned.has_changes;
        send(&Report::Planned(planned));
        match &order.apply_flags {
            Some(flags) if has_changes && super::receive() == Some(true) => {
                apply(target, session, &location, &file, flags)
            }
            Some(_) if has_changes => {
                let verdict = ("not_applied".to_owned(), "the plan was not approved".to_owned());
                target.findings.borrow_mut().verdict = Some(verdict);
                Ok(0)
            }
            _ => Ok(0),
        }
    })
}

/// Shows the plan in one piece. Gives `None` if the engine fails.
fn plan(
    target: &Target,
    session: &mut Session,
    invocation: &Invocation,
    location: &StateLocation,
    file: &Path,
    save_as: Option<&Path>,
) -> Result<Option<Planned>> {
    let top = session.stage.top.clone();
    let before = save_as.map(|_| Snapshot::take(&top)).transpose()?;
    let mut said = session.capture(
        invocation.apply_to(&mut session.command()).arg(format!("-out={}", file.display())),
    )?;
    let planned = match said.code {
        0 => Some(Planned::default()),
        HAS_CHANGES => Some(outputs::of_plan(target, session, invocation, file)?),
        _ => None,
    };
    let redactor = redactor(target)?;
    said.drop_advice_on_applying();
    say(&redactor, false, &said.stdout);
    say(&redactor, true, &said.stderr);

    let Some(planned) = planned else { return Ok(None) };
    if let Some((copy, before)) = save_as.zip(before) {
        files::replace(copy, &fs_err::read(file)?)?;
        SavedPlan::new(target, &target.env.workspace(), location.clone(), &top)
            .attach(copy, &before.written_since(&top)?)?;
    }
    let record = target.manifest.backend.as_ref().map(|_| session.backend_record()).transpose()?;
    Ok(Some(Planned {
        state: Declared::resolved(&record.unwrap_or_default()).address(target)?,
        ..planned
    }))
}

fn apply(
    target: &Target,
    session: &mut Session,
    location: &StateLocation,
    file: &Path,
    flags: &[String],
) -> Result<i32> {
    let words =
        [&["apply".to_owned(), "-input=false".to_owned()], flags, &[file.to_string_lossy().into()]]
            .concat();
    let invocation = Invocation::parse(&words, &session.env)?;
    let links = backend::connect(target, session, location, &invocation)?;
    let before = Snapshot::take(&session.stage.top)?;

    let (mut command, known) = (session.command(), redactor(target)?);
    invocation.apply_to(&mut command).stdin(Stdio::null());
    let mut stdout = Lines::to(|text: &str| say(&known, false, text));
    // Errors come last anyway, and their lines are wrapped, which only the whole text can undo.
    let said = session.driver.relay(&mut command, &mut stdout, &mut io::sink())?;
    drop(stdout);
    links.finish(&invocation)?;

    let outputs = outputs::of_state(target, session, &invocation);
    say(&redactor(target)?, true, &said.stderr);
    staged::warn_of_lost_files(&before.written_since(&session.stage.top)?);
    // An interrupt may come just after the apply has ended well. It stops all dependents anyway.
    if said.code == 0 && !session.driver.is_interrupted() {
        send(&Report::Outputs(outputs?));
    }
    Ok(said.code)
}

fn redactor(target: &Target) -> Result<Redactor> {
    target.findings.borrow().sensitive.redactor()
}
