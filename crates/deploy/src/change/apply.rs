//! The last step: apply exactly the plan that was approved.

use super::{
    Audience, Ending, MadePlan, PlanForm,
    approve::ApprovedPlan,
    last_resort::{self, SealedErrors},
    terminal::given_approval,
};
use crate::{Connected, NewPlan, Streams, connected::Written};
use std::io;
use tf_base::{Lines, Result, console::Stream};
use tf_engine::{
    EngineCommand, Invocation, Plan, find_last_resort_state,
    printed::{self, Closing},
};
use tf_protocol::member::{ApprovalKind, Report, Status, Verdict};
use tf_stage::seal::Recipients;

impl Connected<'_, '_> {
    /// Goes on from a new plan for as long as the driver wants one, and that is approved.
    pub(super) fn apply(
        &mut self,
        mut approved: ApprovedPlan,
        audience: &dyn Audience,
    ) -> Result<Ending> {
        let mut has_begun = false;
        loop {
            let ending = self.apply_once(&approved, audience)?;
            let (Some(why), Some(earlier)) =
                (self.deployment.driver.wants_new_plan(), approved.plan())
            else {
                return Ok(ending);
            };
            has_begun |= why == NewPlan::ToTryAgain;
            match self.plan_again(earlier, has_begun, audience) {
                Ok(next) => approved = next,
                // The ending still has to tell what state the apply has left.
                Err(problem) => {
                    let problem =
                        problem.map_text(&|text| self.deployment.runner.secrets.mask(text));
                    if self.deployment.runner.recorder.ignored_failure.is_none() {
                        audience.tell(Report::Failed(problem));
                    }
                    return Ok(ending);
                }
            }
        }
    }

    fn apply_once(&mut self, approved: &ApprovedPlan, audience: &dyn Audience) -> Result<Ending> {
        let typed = self.deployment.invocation.clone();
        let Some(command) = self.command_for(approved.plan())? else {
            return Ok(Ending::Applied { code: 0, state: self.state.clone().map(Ok) });
        };
        let recorder = &mut self.deployment.runner.recorder;
        recorder.approval = approved.how().or(given_approval(&typed));
        if let Some(made) = approved.plan() {
            recorder.add_plan_file(&made.file)?;
        }

        audience.tell(Report::Step("applying".to_owned()));
        let is_destroy = typed.command() == EngineCommand::Destroy && approved.plan().is_some();
        if !audience.has_terminal() {
            let details = approved.plan().and_then(|made| made.details.as_ref());
            let has_changes = approved.plan().is_none_or(MadePlan::has_changes);
            let secrets = &self.deployment.runner.secrets;
            let makes_secrets = details.map_or(has_changes, |plan| secrets.awaits_secrets_of(plan));
            return self.apply_masked(&command, makes_secrets, is_destroy, audience);
        }
        let recipients = Recipients::for_kept_files()?;
        let mut streams = Streams::of_user(recorder);
        if is_destroy {
            streams = streams.with_stdout(Closing { listener: io::stdout(), is_destroy });
        }
        if let Some(recipients) = &recipients {
            streams = streams.with_stderr(SealedErrors::to(io::stderr(), recipients));
            if command.has("json") {
                let listener = Lines::to(|lines| last_resort::print_events(lines, recipients));
                streams = streams.with_stdout(Closing { listener, is_destroy });
            }
        }
        let Written { printed, kept, state } = self.write_state(&command, streams)?;
        // The engine does not tell whether its own question was answered. Only a success proves that.
        if printed.code == 0 {
            self.deployment.runner.recorder.approval.get_or_insert(ApprovalKind::Prompt);
        }
        kept.map(|()| Ending::Applied { code: printed.code, state })
    }

    /// `None` if there is nothing that the engine could apply.
    fn command_for(&mut self, plan: Option<&MadePlan>) -> Result<Option<Invocation>> {
        let (root, typed) = (self.deployment.root, self.deployment.invocation.clone());
        if plan.and_then(|made| made.details.as_ref()).is_some_and(Plan::is_void) {
            return Ok(None);
        }
        let Some(made) = plan.filter(|made| !made.is_saved) else {
            return Ok(Some(typed));
        };
        Ok(if made.can_be_applied() {
            self.deployment.replace_variable_flags(&made.file)?;
            Some(typed.apply_step(&made.file, root.applies_with_variables()))
        } else if made.form == PlanForm::Speculative && made.has_changes() {
            Some(typed.plan_step()?.apply_step_with_new_plan())
        } else {
            None
        })
    }

    /// A secret that the apply makes is known only afterwards, and no other state can be asked meanwhile.
    /// While `is_holding` for either reason, nothing but progress is passed on.
    fn apply_masked(
        &mut self,
        command: &Invocation,
        mut is_holding: bool,
        is_destroy: bool,
        audience: &dyn Audience,
    ) -> Result<Ending> {
        let recipients = Recipients::for_kept_files()?;
        let print = |stream, text| audience.tell(Report::Output { stream, text });
        let (secrets, mut held) = (self.deployment.runner.secrets.clone(), String::new());
        let listener = Lines::to(|text: &str| {
            is_holding |= secrets.is_unsure_of(text);
            if !is_holding {
                return print(Stream::Stdout, secrets.mask(text));
            }
            for line in text.split_inclusive('\n') {
                match printed::progress_without_id(line) {
                    Some(progress) => print(Stream::Stdout, secrets.mask(&progress)),
                    None => held += line,
                }
            }
        });
        let streams = Streams::to(Closing { listener, is_destroy }, io::sink());
        let Written { printed, kept, state } = self.write_state(command, streams)?;
        print(Stream::Stdout, self.deployment.mask(&held));

        let is_saved = self.deployment.invocation.applied_plan().is_some();
        if is_saved && printed.code == 1 && printed::is_stale(&printed.stderr) {
            let reason = "state has changed since the plan was made".to_owned();
            let recorder = &mut self.deployment.runner.recorder;
            (recorder.verdict, recorder.approval) =
                (Some(Verdict { status: Status::NotApplied, reason }), None);
            return kept.map(|()| Ending::Stale);
        }
        // Masking any of this state would make it useless, and it may be the only copy.
        let mut stderr = printed.stderr.clone();
        if let Some(state) = find_last_resort_state(&printed.stderr) {
            audience.tell(Report::LastResortState(last_resort::sealed(state, recipients.as_ref())));
            stderr = stderr.replace(state, "(the state, which is printed above)");
        }
        // Errors come last and in one piece, because the engine wraps their lines.
        print(Stream::Stderr, self.deployment.mask(&stderr));
        kept?;
        if printed.code == 1 && printed::is_locked_out(&printed.stderr) {
            return Ok(Ending::LockedOut);
        }
        Ok(Ending::Applied { code: printed.code, state })
    }
}
