//! A user's `plan`, `apply` or `destroy` on a target that has `plan_checks`.
//!
//! The engine cannot be stopped between planning and applying. So an apply is carried out as a saved
//! plan, the checks, our own question, and the apply of exactly that plan.

use crate::{Deployment, MadePlan, PlanForm, PlanUse, plan_checks};
use std::{
    io,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};
use tf_base::{
    Result,
    console::{self, Stream},
    problem,
};
use tf_engine::{EngineCommand, Invocation};
use tf_protocol::{member::ApprovalKind, overview::CheckResult};

impl Deployment<'_> {
    /// Runs the deployment's command on the user's terminal, and gives the engine's exit code.
    pub(crate) fn run_with_checks(&mut self) -> Result<i32> {
        let invocation = self.invocation.clone();
        match (invocation.command(), invocation.applied_plan()) {
            _ if !self.has_plan_checks() => self.runner.run(&self.stage.work_dir, &invocation),
            (EngineCommand::Plan, _) => self.plan_and_report(&invocation),
            (_, Some(file)) => {
                let saved = MadePlan::saved(self.stage.work_dir.join(file))?;
                plan_checks::enforce(&self.report_checks(&saved)?)?;
                self.runner.run(&self.stage.work_dir, &invocation)
            }
            (EngineCommand::Apply | EngineCommand::Destroy, None) => {
                self.plan_check_and_apply(&invocation)
            }
            _ => self.runner.run(&self.stage.work_dir, &invocation),
        }
    }

    fn plan_and_report(&mut self, plan: &Invocation) -> Result<i32> {
        let made = match plan
            .saved_plan()
            .filter(|file| Path::new(file) != Path::new(tf_base::os::NULL_DEVICE))
        {
            Some(file) => {
                MadePlan::shown(self.runner.run(&self.stage.work_dir, plan)?, file.into())?
            }
            None => self.plan_in_sight(plan, PlanUse::Look)?,
        };
        if made.has_succeeded() {
            self.report_checks(&made)?;
        }
        Ok(made.printed.code)
    }

    fn plan_check_and_apply(&mut self, typed: &Invocation) -> Result<i32> {
        let is_approved = typed.is_on("auto-approve");
        // The engine would refuse these, but they would pass as flags of our own `plan`.
        if let Some(flag) =
            ["out", "detailed-exitcode", "generate-config-out"].iter().find(|flag| typed.has(flag))
        {
            return Err(problem!("{} has no flag -{flag}", typed.name()).fix("give it to plan"));
        }
        let mut planning = Invocation::internal(EngineCommand::Plan)
            .with_flags_of(typed, |flag| !flag.is_flag("auto-approve"))
            .with_words(&["-detailed-exitcode"]);
        if typed.command() == EngineCommand::Destroy {
            planning = planning.with_words(&["-destroy"]);
        }
        let made = self.plan_in_sight(&planning, PlanUse::Apply)?;
        if !made.has_succeeded() {
            return Ok(made.printed.code);
        }
        plan_checks::enforce(&self.report_checks(&made)?)?;
        if made.has_changes() && !is_approved {
            self.ask_for_approval(typed)?;
        }
        if !made.has_changes() && made.form != PlanForm::Local {
            return Ok(0);
        }

        let needs_variables = self.root.manifest.has_ephemeral_variables;
        let applying = Invocation::internal(EngineCommand::Apply)
            .with_flags_of(typed, |flag| {
                let is_about_output_or_state =
                    ["json", "json-into", "show-sensitive", "state", "state-out", "backup"];
                flag.counts_for_saved_plan()
                    || is_about_output_or_state.iter().any(|name| flag.is_flag(name))
                    || (needs_variables && flag.sets_variables())
            })
            .with_words(&[made.file.to_string_lossy()]);
        self.runner.recorder.approval =
            Some(if is_approved { ApprovalKind::AutoApprove } else { ApprovalKind::Prompt });
        self.runner.recorder.add_plan_file(&made.file)?;
        self.connect_again(typed)?;
        self.runner.run(&self.stage.work_dir, &applying)
    }

    fn report_checks(&mut self, made: &MadePlan) -> Result<Vec<CheckResult>> {
        let plan = self.details_of(made)?;
        let results = self.check_plan(plan.as_ref());
        console::write(Stream::Stderr, &plan_checks::report(&results));
        Ok(results)
    }

    fn ask_for_approval(&mut self, typed: &Invocation) -> Result<()> {
        let can_ask = (!typed.has("input") || typed.is_on("input"))
            && !typed.is_on("json")
            && !matches!(self.root.env.get("TF_INPUT").as_deref(), Some("0" | "false"));
        if !can_ask {
            return Err(
                problem!("with no input, nobody can approve the plan").fix("add -auto-approve")
            );
        }
        console::write(
            Stream::Stderr,
            &format!("\nApply this plan to {}?\n  Only 'yes' approves: ", self.root.label),
        );
        // On a thread, because an interrupt does not end a read.
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || sender.send(io::stdin().lines().next().and_then(Result::ok)));
        let answer = loop {
            match answers.recv_timeout(Duration::from_millis(100)) {
                Err(RecvTimeoutError::Timeout) if self.runner.is_interrupted() => {
                    return Err(problem!("interrupted"));
                }
                Err(RecvTimeoutError::Timeout) => {}
                answer => break answer.ok().flatten(),
            }
        };
        console::write(Stream::Stderr, "\n");
        match answer.as_deref().map(str::trim) {
            Some("yes") => Ok(()),
            Some(_) => Err(problem!("the plan was not approved, and nothing is applied")),
            None => {
                Err(problem!("there is no input to read an answer from").fix("pass -auto-approve"))
            }
        }
    }
}
