//! Has Terragrunt make the directory in which the engine runs.

use crate::{
    NAME,
    commands::{self, UnitRunner, Waiting},
    copy::{self, UnitCopy},
    dependencies, exclusion,
    init::{self, Reached},
    mock_refusal,
    mocks::{self, Mocks, Removed},
    plan_files::{self, CopiesForHooks},
    preview,
    process::Terragrunt,
    render, settings,
    work_dir::{self, Files},
};
use tf_base::{Problem, Result, problem};
use tf_deploy::{Entered, Mode, Purpose, Root, Runner, change, install};
use tf_engine::{EngineCommand, EngineEnv, Invocation, terragrunt::Rendered};
use tf_protocol::Unit;
use tf_stage::Stage;
use tf_units::WithoutEngine;

/// A unit as it is declared, and what it is entered for.
pub(crate) struct Entering<'e, 'a> {
    pub root: &'e Root<'a>,
    pub unit: &'e Unit,
    pub mode: Mode,
    pub command: &'e Invocation,
}

pub(crate) struct Made<'a> {
    /// The root that Terragrunt has made.
    pub root: Root<'a>,
    /// Terragrunt itself, if it still has a part.
    pub running: Option<UnitRunner>,
    /// The command, if the unit's `extra_arguments` give it a plan file.
    pub with_plan_file: Option<Invocation>,
    /// As [`tf_deploy::Driver::objection_to_destroy`].
    pub objection_to_destroy: Option<Problem>,
}

impl<'a> Entering<'_, 'a> {
    /// What Terragrunt and its hooks print goes to `said`.
    pub fn enter(
        &self,
        stage: &mut Stage,
        runner: &mut Runner,
        said: &mut Vec<u8>,
    ) -> Result<Entered<Made<'a>>> {
        let (root, unit) = (self.root, self.unit);
        settings::check_environment(root, self.mode, &runner.env)?;
        let mut terragrunt = render::set_up(root, unit, stage, runner.env.clone())?;
        if self.mode == Mode::Stack {
            let asked =
                WithoutEngine { program: &terragrunt.program, env: &runner.env, top: &stage.top };
            if let Some(file) = asked.filter_against(&unit.dir)? {
                return Ok(Entered::Excluded(problem!("{file} leaves it out")));
            }
        }
        if self.mode == Mode::ReadState
            && !root.settings.dependencies.is_empty()
            && self.check_without_outputs(&mut terragrunt, stage, runner)?
            && let Some(made) = self.with_backend_alone(&mut terragrunt, stage, runner)?
        {
            return Ok(Entered::Ready(made));
        }

        terragrunt.stubs.finds_secrets = runner.masks_output;
        let lacks_outputs = terragrunt.stubs.lacks_outputs.clone();
        match self.copy(terragrunt, stage, runner, said) {
            Err(why) if lacks_outputs.get() => Ok(Entered::LacksOutputs(why)),
            // Its state can be read, whatever it excludes.
            Ok(Entered::Excluded(why)) if self.mode == Mode::ReadState => {
                self.anew_with_backend_alone(stage, runner)?.map(Entered::Ready).ok_or(why)
            }
            Err(why) => Err(settings::explain_crash(root, unit, stage, why)),
            entered => entered,
        }
    }

    /// Starts the command, and takes over the copy when Terragrunt asks for its `init`.
    fn copy(
        &self,
        mut terragrunt: Terragrunt,
        stage: &mut Stage,
        runner: &mut Runner,
        said: &mut Vec<u8>,
    ) -> Result<Entered<Made<'a>>> {
        let (root, unit) = (self.root, self.unit);
        if self.mode == Mode::Stack
            && let Some(why) = self.exclusion_without_outputs(&mut terragrunt, stage, runner)?
        {
            return Ok(Entered::Excluded(why));
        }
        let given = dependencies::given_outputs(root, unit);
        let evaluated = preview::evaluate(root, unit, stage, &given, &mut |outputs| {
            terragrunt.stubs.outputs.extend(outputs.clone());
            render::evaluate(root, unit, stage, &mut terragrunt, &mut runner.process)
        });
        terragrunt.stubs.add_secrets_to(runner);
        let (rendered, unknown_inputs) = evaluated?;
        // An input that is named like a credential is masked, whatever the module says of it.
        runner.secrets.add_settings(&serde_json::json!(rendered.inputs));
        let with_plan_file = plan_files::add_to(self.command, root, self.mode, stage, &rendered)?;
        let command = with_plan_file.as_ref().unwrap_or(self.command);
        let may_change_something = self.may_change_something(command);
        let exclusion = exclusion::of_command(root, self.mode, command, &rendered);
        if exclusion.is_none() || self.mode == Mode::ReadState {
            settings::check(root, unit, stage, &runner.env, &rendered)?;
        }
        if let Some(why) = exclusion {
            return Ok(Entered::Excluded(why));
        }
        if let Some(why) = exclusion::protection(root, &rendered)
            && may_change_something
            && root.is_destroyed_by(command)
        {
            return Err(why);
        }
        let is_in_two_steps = change::is_in_two_steps(root, self.mode, command);
        let first = self.command_for_terragrunt(is_in_two_steps);
        let handled = self.handle_mocks(
            &first,
            may_change_something,
            &rendered,
            &mut terragrunt,
            stage,
            runner,
        );
        terragrunt.stubs.add_secrets_to(runner);
        let (mocked, removed) = handled?;
        for name in &mocked {
            said.extend(format!("rules_terraform: the dependency {name:?} is disabled, so its outputs are mocks\n").bytes());
        }

        let source =
            format!("--source={}//{}", stage.top.join(&unit.package).display(), unit.subdir);
        let source_flag = if copy::is_fetched(unit) { Some(source) } else { None };
        settings::keep_copy_in_usual_place(&mut terragrunt, stage, &rendered)?;
        copy::leave_out_state_of_source(unit, stage)?;
        commands::start(&mut terragrunt, source_flag.as_slice(), &first)?;
        let (call, is_init) = match init::wait(root, unit, &mut terragrunt, runner, said)? {
            Reached::Init(call) => (call, true),
            Reached::Command(call) if self.only_reads() && !init::may_get_settings(&rendered) => {
                (call, false)
            }
            Reached::Command(_) => {
                terragrunt.stop();
                return self.without_init(stage, runner).map(Entered::Ready);
            }
            Reached::End if !rendered.has_exclude_block() => {
                return Err(render::crashed(root, &terragrunt, said));
            }
            Reached::End => {
                let why = problem!("the unit's exclude block leaves it out of {}", first.name());
                return Ok(Entered::Excluded(why));
            }
        };
        match removed {
            // Terragrunt also tells of the empty mocks that have taken the place of the removed ones.
            Some(removed) => removed.put_back_everywhere(unit, stage, &call.asked.dir)?,
            None if terragrunt.has_used_mocks && may_change_something => {
                return Err(mock_refusal::of_any(root, unit, &terragrunt.stubs));
            }
            None => {}
        }
        let copy = UnitCopy::take_over(unit, stage, &call.asked.dir)?;
        work_dir::install_modules(root, unit, stage)?;
        let added = if is_init {
            init::variables(root, &terragrunt, &call)?
        } else {
            terragrunt.added_variables(&call)
        };
        let mut made = self.adopt(stage, runner, work_dir::read_files(&stage.work_dir)?, &added)?;
        preview::add_unknown_inputs(&mut made, unknown_inputs, &added);
        made.mocked_dependencies = mocked;
        if !may_change_something && mocks::may_stand_in(&first, &rendered, unit, stage, &terragrunt)
        {
            made.doubt_about_address = Some(problem!("it may follow from a mock output"));
        }
        runner.recorder.add_driver(NAME, &stage.work_dir);
        let needs_lasting_state = root.purpose == Purpose::Run
            && !made.manifest.disposable_state
            && (command.command().writes_state() || command.command() == EngineCommand::Plan);
        let running = UnitRunner {
            terragrunt,
            copy,
            source_flag,
            given: first,
            is_in_two_steps,
            waiting: Some(if is_init { Waiting::Init(call) } else { Waiting::Command(call) }),
            applies_with_variables: made.applies_with_variables(),
            may_have_mocks: !may_change_something && !unit.dependencies.is_empty(),
            lasting_workspace: needs_lasting_state.then(|| command.workspace(&made.env)),
            plan_copies: CopiesForHooks::new(
                with_plan_file.is_some() || root.settings.preview.is_some(),
            ),
            paused: None,
        };
        let objection_to_destroy = exclusion::of_destroy(root, self.mode, &rendered);
        Ok(Entered::Ready(Made {
            root: made,
            running: Some(running),
            with_plan_file,
            objection_to_destroy,
        }))
    }

    /// An `exclude` with `all_except_output` takes in `init` too. Outputs need only the backend.
    fn without_init(&self, stage: &mut Stage, runner: &mut Runner) -> Result<Made<'a>> {
        let made =
            if self.only_reads() { self.anew_with_backend_alone(stage, runner)? } else { None };
        made.ok_or_else(|| {
            problem!("Terragrunt does not initialise the unit for {}", self.command.name()).fix(
                "see whether its exclude block takes in init, or run Terragrunt itself for that",
            )
        })
    }

    fn only_reads(&self) -> bool {
        self.mode == Mode::ReadState || self.command.command() == EngineCommand::Output
    }

    fn anew_with_backend_alone(
        &self,
        stage: &mut Stage,
        runner: &mut Runner,
    ) -> Result<Option<Made<'a>>> {
        let mut terragrunt = render::set_up(self.root, self.unit, stage, runner.env.clone())?;
        self.with_backend_alone(&mut terragrunt, stage, runner)
    }

    /// A stack reads nothing for a unit that it leaves out, as `run --all` does not.
    fn exclusion_without_outputs(
        &self,
        terragrunt: &mut Terragrunt,
        stage: &Stage,
        runner: &mut Runner,
    ) -> Result<Option<Problem>> {
        let (root, unit) = (self.root, self.unit);
        if unit.dependencies.is_empty() || !exclusion::needs_no_outputs(root, unit, stage)? {
            return Ok(None);
        }
        // Any error comes again when the unit is evaluated with its outputs.
        let rendered = render::without_outputs(root, unit, stage, terragrunt, &mut runner.process);
        Ok(rendered.ok().and_then(|it| exclusion::of_command(root, self.mode, self.command, &it)))
    }

    /// Gives the dependencies that are disabled and have mocks, and what has been taken out of the stage.
    fn handle_mocks(
        &self,
        command: &Invocation,
        may_change_something: bool,
        rendered: &Rendered,
        terragrunt: &mut Terragrunt,
        stage: &Stage,
        runner: &mut Runner,
    ) -> Result<(Vec<String>, Option<Removed>)> {
        let name = mocks::name_of(command.name());
        if self.mode == Mode::ReadState
            && let Some(first) = self.root.first_command.as_deref().map(mocks::name_of)
            && first != name
        {
            Mocks::of(self.root, self.unit, stage, first, rendered)?.lend_to(name)?;
        }
        if self.root.purpose == Purpose::Check || !self.command.command().acts_on_configuration() {
            return Ok(Default::default());
        }
        let mocks = Mocks::of(self.root, self.unit, stage, name, rendered)?;
        let disabled = Vec::from_iter(mocks.of_disabled(terragrunt, &mut runner.process)?);
        if !may_change_something {
            return Ok((disabled, None));
        }
        Ok((disabled, mocks.remove(terragrunt, &mut runner.process)?))
    }

    /// The one command that Terragrunt is to see, even where we carry it out as a plan and an apply.
    fn command_for_terragrunt(&self, is_in_two_steps: bool) -> Invocation {
        if !is_in_two_steps || self.mode != Mode::Stack {
            return self.command.clone();
        }
        // That is how `run --all` gives it.
        Invocation::internal(self.command.command()).with_words(&["-auto-approve", "-input=false"])
    }

    fn may_change_something(&self, command: &Invocation) -> bool {
        command.command().acts_on_configuration()
            && (command.command().writes_state()
                || command.saved_plan().is_some()
                || self.mode == Mode::Stack)
    }

    /// Makes the working directory the root module.
    pub(crate) fn adopt(
        &self,
        stage: &mut Stage,
        runner: &mut Runner,
        files: Files,
        added: &EngineEnv,
    ) -> Result<Root<'a>> {
        install::providers_and_lock(self.root, stage)?;
        runner.env.extend(added);
        stage.note_state_copies(&stage.top.join(self.unit.copy_dir()))?;
        let mut root = work_dir::root_of_copy(self.root, self.unit, stage, files, added);
        root.is_copied_natively = true;
        if let Ok(dir) = self.root.source_dir() {
            root.native_copies = tf_units::native_copies(&dir, Some(&self.unit.subdir))?;
        }
        Ok(root)
    }
}
