//! What a driver's hook asks of the engine, if that may change something.
//!
//! An apply is carried out as a plan, its checks, its approval and then the apply of that plan. Any other
//! command has no plan, so it is only approved.

use super::MadePlan;
use crate::{Connected, Deployment, HookCall, HookOutcome, Mode, Streams, Turn};
use tf_base::{
    Result,
    console::{self, Stream},
    files, problem,
};
use tf_engine::{Argument, EXIT_HAS_CHANGES, EngineCommand, Invocation, Plan, find_json, printed};
use tf_protocol::member::{FurtherChange, Report};
use tf_stage::Captured;

impl Deployment<'_> {
    /// Has the driver run a command, and serves its hooks meanwhile.
    pub(crate) fn drive(&mut self, command: &Invocation, mut streams: Streams) -> Result<Captured> {
        loop {
            let Self { driver, stage, runner, .. } = self;
            let call = match driver.run(&stage.work_dir, command, runner, &mut streams)? {
                Turn::Done(printed) => return Ok(printed),
                Turn::HookAsks(call) => call,
            };
            let outcome = self.serve_hook(&call, command).unwrap_or_else(|problem| {
                self.runner.recorder.has_refused_a_change = true;
                let mut stderr = self.mask(&console::error_text(&problem)) + "\n";
                // The hook may hide what it is told.
                if let Some(overseer) = self.oversight.overseer {
                    overseer.tell(Report::Output { stream: Stream::Stderr, text: stderr });
                    stderr = String::new();
                }
                HookOutcome {
                    printed: Captured { code: 1, stdout: String::new(), stderr },
                    has_written: false,
                }
            });
            self.driver.answer_hook(outcome);
        }
    }

    /// `running` is the command that the hook belongs to.
    fn serve_hook(&mut self, call: &HookCall, running: &Invocation) -> Result<HookOutcome> {
        let what = self.mask(&call.describe());
        self.oversight.require_overseer(&what)?;
        let location = self.init_backend()?;
        let follows_state = self.mode == Mode::Stack || self.runner.recorder.is_recording();
        let mut connected = Connected {
            deployment: self,
            location,
            state_file: None,
            saved_plan: None,
            follows_state,
            state: None,
        };
        let outcome = connected.change_for_hook(call, what);
        // The hook's engine may have removed the links.
        let Connected { deployment, location, .. } = connected;
        deployment.link_state(&location, running.command().writes_state())?;
        outcome
    }

    fn is_in_own_dir(&self, call: &HookCall) -> Result<bool> {
        Ok(fs_err::canonicalize(&call.dir)? == fs_err::canonicalize(&self.stage.work_dir)?)
    }

    /// Such a run is the native one, in which no plan of ours comes before an apply.
    fn leaves_hooks_alone(&self) -> bool {
        self.mode == Mode::Command
            && !self.has_plan_checks()
            && self.invocation.is_on("auto-approve")
            && self.invocation.applied_plan().is_none()
    }

    /// With the flags in `values`, unless the hook has a saved plan.
    fn plan_for_hook(&mut self, call: &HookCall, values: &[String]) -> Result<MadePlan> {
        let mut asked = call.command.clone();
        asked.prepend_to_all(values);
        let show = |flags: &[&str], file: &std::path::Path| {
            let needs_variables = self.needs_variables(EngineCommand::Show);
            Invocation::internal(EngineCommand::Show)
                .with_flags_of(&asked, |flag| needs_variables && flag.sets_variables())
                .with_words(flags)
                .with_words(&[file.to_string_lossy()])
        };
        let saved = call.command.applied_plan().map(|file| call.dir.join(file));
        let file = saved.clone().unwrap_or_else(|| self.stage.scratch("hook.tfplan"));
        let (as_text, as_json) = (show(&[], &file), show(&["-json"], &file));
        let mut made = if saved.is_some() {
            let shown = self.runner.run_for_hook(call, &as_text)?;
            let code = if shown.code == 0 { EXIT_HAS_CHANGES } else { 1 };
            MadePlan::new(Captured { code, ..shown }, file)?
        } else {
            files::write_secret(&file, b"")?;
            let plan = asked.plan_step()?.with_file_flag("out", &file);
            let mut printed = self.runner.run_for_hook(call, &plan)?;
            printed.stdout.truncate(printed::without_advice_on_applying(&printed.stdout).len());
            MadePlan::new(printed, file)?
        };
        if made.has_succeeded() {
            let shown = self.runner.run_for_hook(call, &as_json)?;
            // The parser's own message might quote a secret.
            let Some(Ok(plan)) = find_json(&shown.stdout).map(Plan::parse) else {
                return Err(problem!(
                    "the plan of a hook cannot be had as JSON\n{}",
                    shown.stderr.trim_end()
                ));
            };
            self.runner.secrets.add_plan(&plan, &self.root.manifest.sensitive_variables);
            made.details = Some(plan);
        }
        Ok(made)
    }
}

impl Connected<'_, '_> {
    fn change_for_hook(&mut self, call: &HookCall, what: String) -> Result<HookOutcome> {
        let deployment = &mut *self.deployment;
        let overseer = deployment.oversight.require_overseer(&what)?;
        let is_own = deployment.is_in_own_dir(call)?;
        if !is_own {
            deployment.refuse_change_of_other_root(call, &what)?;
        }
        deployment.refuse_fleeting_state(call, is_own)?;
        let values = if is_own { deployment.flag_for_planned_values()? } else { None };
        let mut change = FurtherChange { what, ..FurtherChange::default() };
        if !call.command.applies() || deployment.leaves_hooks_alone() {
            change.needs_person = deployment.has_plan_checks();
            let how = self.have_approved(change)?;
            self.deployment.runner.recorder.approval.get_or_insert(how);
            let mut command = call.command.clone();
            if command.command().acts_on_configuration() {
                command.prepend_to_all(values.as_slice());
            }
            return self.write_for_hook(call, &command, is_own);
        }

        if super::terminal::given_approval(&call.command).is_none() && call.input.trim() != "yes" {
            return Err(problem!("{} has no approval of its own", change.what)
                .fix("add -auto-approve to it"));
        }
        let made = deployment
            .with_state_of_hook(call, is_own, |it| it.plan_for_hook(call, values.as_slice()))?;
        if !made.has_succeeded() {
            return Ok(HookOutcome { printed: made.printed, has_written: false });
        }
        if !made.has_changes() || made.details.as_ref().is_some_and(Plan::is_void) {
            let printed = Captured { code: 0, ..made.printed };
            return Ok(HookOutcome { printed, has_written: false });
        }
        let Captured { stdout, stderr, .. } = &made.printed;
        let text = format!("rules_terraform: {} has this plan\n{stdout}{stderr}\n", change.what);
        overseer.tell(Report::Output { stream: Stream::Stderr, text: deployment.mask(&text) });
        if is_own {
            change.beyond_approval = deployment.beyond_approval(&made, false)?;
        }
        let approved = self.approve_further(made, change)?;
        let made = approved.plan().ok_or_else(|| problem!("the hook has no plan"))?;
        let deployment = &mut *self.deployment;
        let recorder = &mut deployment.runner.recorder;
        recorder.approval = recorder.approval.or(approved.how());
        let mut asked = call.command.clone();
        asked.prepend_to_all(values.as_slice());
        let command = asked.apply_step(&made.file, deployment.root.applies_with_variables());
        self.write_for_hook(call, &command, is_own)
    }

    fn write_for_hook(
        &mut self,
        call: &HookCall,
        command: &Invocation,
        is_own: bool,
    ) -> Result<HookOutcome> {
        let link = self.deployment.link_state(&self.location, true)?;
        let printed = self
            .deployment
            .with_state_of_hook(call, is_own, |it| it.runner.run_for_hook(call, command));
        link.map_or(Ok(()), |link| link.finish())?;
        let printed = printed?;
        if self.follows_state {
            // Even after an interrupt, we have to ask the engine which secrets have come to exist.
            let process = &mut self.deployment.runner.process;
            let was_cleaning_up = std::mem::replace(&mut process.is_cleaning_up, true);
            // A state that cannot be read counts as having unknown secrets, and as somebody else's work.
            let version = self.read_state().ok().and_then(|state| state.version);
            self.deployment.runner.process.is_cleaning_up = was_cleaning_up;
            if let (Some(version), Some(overseer)) = (version, self.deployment.oversight.overseer) {
                overseer.tell(Report::LeftState(version));
            }
        }
        // An apply that fails may still have done a part.
        let has_written = is_own && (printed.code == 0 || command.applies());
        Ok(HookOutcome { printed, has_written })
    }
}

impl HookCall {
    /// For a message or a question. The value of a variable may be a secret, so it is left out.
    pub fn describe(&self) -> String {
        let words = self.command.command_line(|argument| {
            if argument.sets_variables() || argument.is_flag("backend-config") {
                Vec::new()
            } else {
                Argument::words(argument)
            }
        });
        format!("`{}` of the hook {:?}", words.join(" "), self.hook)
    }
}
