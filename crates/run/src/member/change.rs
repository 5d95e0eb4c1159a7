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
use anyhow::{Result, bail};
use std::{io, path::Path, process::Stdio};
use tf_engine::{Lines, Session, StateLocation, files, report::word, upstream};
use tf_manifest::member::{Change, Planned, Refusal, Report};

/// The exit code of `plan -detailed-exitcode` for a plan with changes.
const HAS_CHANGES: i32 = 2;

/// All that `apply` takes beside a saved plan.
const FLAGS_OF_APPLYING: [&str; 6] =
    ["compact-warnings", "concise", "lock", "lock-timeout", "no-color", "parallelism"];

/// `typed` is the command that the user gave the stack.
pub fn run(target: &mut Target, typed: &str, order: &Change) -> Result<i32> {
    let missing = upstream::supply(&target.manifest, &mut target.settings, &order.upstream).err();
    let can_reach_state = (target.settings.inputs_from.keys()).all(|name| {
        target.settings.inputs.contains_key(name) || !target.manifest.early_variables.contains(name)
    });
    let missing = match missing {
        Some(problems) if !order.destroy => return Err(problems.into()),
        Some(_) if !can_reach_state => bail!(
            "its state cannot be found, because an output that its backend uses is gone\n  \
             fix: if an earlier destroy has finished this root, name the others with -only. If not, apply its upstreams again"
        ),
        other => other,
    };
    let target = &*target;
    let destroy = order.destroy.then(|| "-destroy".to_owned());
    let words = ["plan", "-input=false", "-detailed-exitcode"].map(str::to_owned).into_iter();
    let words: Vec<_> = words.chain(destroy).chain(order.plan_flags.iter().cloned()).collect();

    let planning = step(target, typed, &words, |flag| flag != "auto-approve")?;
    if let Some(flag) =
        ["backup", "json", "out", "state", "state-out"].into_iter().find(|flag| planning.has(flag))
    {
        bail!(
            "a stack cannot pass on -{flag}\n  fix: take it out of TF_CLI_ARGS and TF_CLI_ARGS_{typed}, or run the root's own binary"
        );
    }

    staged::within(target, planning, |session, invocation| {
        for value in sources::scope(target, invocation).secrets()? {
            target.findings.borrow_mut().sensitive.add_value(&value);
        }
        let location = backend::configure(target, session, invocation)?;
        let links = backend::connect(target, session, &location, invocation)?;
        local_state::warn_of_unused(target, session, &links);
        if let Some(problems) = missing {
            // An earlier destroy has taken the upstream root, and so this one before it.
            if outputs::resources_in_state(target, session, invocation)? > 0 {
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
        let Some(flags) = order.apply_flags.as_ref().filter(|_| has_changes) else { return Ok(0) };
        match super::receive()
            .unwrap_or_else(|| Err(Refusal::new("interrupted", "the stack has gone")))
        {
            Ok(()) => {
                let words = [
                    &["apply".to_owned(), "-input=false".to_owned()],
                    &flags[..],
                    &[file.to_string_lossy().into()],
                ]
                .concat();
                apply(
                    target,
                    session,
                    &location,
                    &step(target, typed, &words, |flag| FLAGS_OF_APPLYING.contains(&flag))?,
                )
            }
            Err(refusal) => {
                target.findings.borrow_mut().verdict = Some(refusal);
                Ok(0)
            }
        }
    })
}

/// One half of the typed command, with those of that command's `TF_CLI_ARGS` that it `takes`.
fn step(
    target: &Target,
    typed: &str,
    words: &[String],
    takes: fn(&str) -> bool,
) -> Result<Invocation> {
    let given = Invocation::parse(&[typed.to_owned()], &target.env)?;
    let taken = given.arguments().filter(|argument| argument.flag.as_deref().is_some_and(takes));
    let quoted: Vec<_> = taken.map(|argument| word(&argument.word())).collect();
    // A space is no argument, yet it replaces what the engine would inherit.
    let mut env = target.env.clone();
    env.set("TF_CLI_ARGS", " ");
    env.set(&format!("TF_CLI_ARGS_{}", words[0]), quoted.join(" ") + " ");
    Invocation::parse(words, &env)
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
    invocation: &Invocation,
) -> Result<i32> {
    let links = backend::connect(target, session, location, invocation)?;
    let before = Snapshot::take(&session.stage.top)?;

    let (mut command, known) = (session.command(), redactor(target)?);
    invocation.apply_to(&mut command).stdin(Stdio::null());
    let mut stdout = Lines::to(|text: &str| say(&known, false, text));
    // Errors come last anyway, and their lines are wrapped, which only the whole text can undo.
    let said = session.driver.relay(&mut command, &mut stdout, &mut io::sink())?;
    drop(stdout);
    links.finish(invocation)?;

    let outputs = outputs::of_state(target, session, invocation);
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
