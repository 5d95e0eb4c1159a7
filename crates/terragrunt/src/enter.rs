//! Has Terragrunt make the directory in which the engine runs.

use crate::{
    NAME, arguments,
    calls::Call,
    commands::{self, UnitRunner, Waiting},
    copy::{self, UnitCopy},
    dependencies, exclusion, hooks,
    mocks::{self, Mocks, Removed},
    plan_files::{self, CopiesForHooks},
    preview,
    process::{Event, Terragrunt},
    render, settings,
    work_dir::{self, Files},
};
use std::path::{Path, PathBuf};
use tf_base::{Problem, Result, files, problem};
use tf_deploy::{Entered, IgnoredFailure, Mode, Purpose, Root, Runner, change, install};
use tf_engine::{EngineCommand, EngineEnv, Invocation, terragrunt::Rendered};
use tf_protocol::{
    Unit,
    names::{TERRAGRUNT_CACHE, UNIT_FILE},
};
use tf_stage::Stage;

/// Terragrunt writes this where it has put the unit's own files.
const COPIED_FILES_LIST: &str = ".terragrunt-module-manifest";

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
                let mut terragrunt = render::set_up(root, unit, stage, runner.env.clone())?;
                self.with_backend_alone(&mut terragrunt, stage, runner)?
                    .map(Entered::Ready)
                    .ok_or(why)
            }
            Err(why) => Err(settings::explain_crash(root, unit, stage, why)),
            entered => entered,
        }
    }

    /// Checks the unit's settings while its dependencies have no outputs, and tells whether that was enough.
    fn check_without_outputs(
        &self,
        terragrunt: &mut Terragrunt,
        stage: &Stage,
        runner: &mut Runner,
    ) -> Result<bool> {
        let (root, unit) = (self.root, self.unit);
        settings::check_program(root, &terragrunt.dir, &runner.env, None)?;
        terragrunt.stubs.give_no_outputs(unit.dependencies.len());
        let rendered = render::evaluate(root, unit, stage, terragrunt, &mut runner.process);
        terragrunt.stubs.outputs.clear();
        match rendered {
            Ok(rendered) => {
                settings::check(root, unit, stage, &runner.env, &rendered).map(|()| true)
            }
            // If that is not for lack of outputs, it is reported once they have been read.
            Err(_) => Ok(!settings::may_choose_program(root, unit, stage)?),
        }
    }

    /// A root that has nothing but the unit's backend. `None` if Terragrunt needs more to tell that.
    fn with_backend_alone(
        &self,
        terragrunt: &mut Terragrunt,
        stage: &mut Stage,
        runner: &mut Runner,
    ) -> Result<Option<Made<'a>>> {
        let (root, unit) = (self.root, self.unit);
        let Some(init) = render::ask_for_backend_alone(terragrunt, stage, &mut runner.process)?
        else {
            return Ok(None);
        };
        for (name, content) in work_dir::read_files(&init.asked.dir)? {
            files::write(&stage.work_dir.join(name), &content[..], false)?;
        }
        let mut files = work_dir::read_sources(root, unit, stage)?;
        work_dir::add_backend(&mut files, &init)?;
        let added = variables_for_init(root, terragrunt, &init)?;
        let root = self.adopt(stage, runner, files, &added)?;
        Ok(Some(Made { root, running: None, with_plan_file: None, objection_to_destroy: None }))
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
        let given = dependencies::given_outputs(root, unit);
        let evaluated = preview::evaluate(root, unit, stage, &given, &mut |outputs| {
            terragrunt.stubs.outputs.extend(outputs.clone());
            render::evaluate(root, unit, stage, &mut terragrunt, &mut runner.process)
        });
        learn_secrets(&terragrunt, runner);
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
        learn_secrets(&terragrunt, runner);
        let (mocked, removed) = handled?;
        for name in &mocked {
            said.extend(format!("rules_terraform: the dependency {name:?} is disabled, so its outputs are mocks\n").bytes());
        }

        let source =
            format!("--source={}//{}", stage.top.join(&unit.package).display(), unit.subdir);
        let source_flag = if copy::is_fetched(unit) { Some(source) } else { None };
        settings::keep_copy_in_usual_place(&mut terragrunt, stage, &rendered)?;
        commands::start(&mut terragrunt, source_flag.as_slice(), &first)?;
        let Some(init) = wait_for_init(root, unit, &mut terragrunt, runner, said)? else {
            let why = problem!("the unit's exclude block leaves it out of {}", first.name());
            return Ok(Entered::Excluded(why));
        };
        // Terragrunt also tells of the empty mocks that have taken the place of the removed ones.
        if terragrunt.has_used_mocks && removed.is_empty() && may_change_something {
            return Err(mocks::in_use(root));
        }
        removed.put_back_everywhere(unit, stage, &init.asked.dir)?;
        let copy = UnitCopy::take_over(unit, stage, &init.asked.dir)?;
        work_dir::install_modules(root, unit, stage)?;
        let added = variables_for_init(root, &terragrunt, &init)?;
        let mut made = self.adopt(stage, runner, work_dir::read_files(&stage.work_dir)?, &added)?;
        preview::add_unknown_inputs(&mut made, unknown_inputs, &added);
        made.mocked_dependencies = mocked;
        runner.recorder.add_driver(NAME, &stage.work_dir);
        let running = UnitRunner {
            terragrunt,
            copy,
            source_flag,
            given: first,
            is_in_two_steps,
            waiting: Some(Waiting::Init(init)),
            applies_with_variables: made.applies_with_variables(),
            may_have_mocks: !may_change_something && !unit.dependencies.is_empty(),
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

    /// Gives the dependencies that are disabled and have mocks, and what has been taken out of the stage.
    fn handle_mocks(
        &self,
        command: &Invocation,
        may_change_something: bool,
        rendered: &Rendered,
        terragrunt: &mut Terragrunt,
        stage: &Stage,
        runner: &mut Runner,
    ) -> Result<(Vec<String>, Removed)> {
        if self.root.purpose == Purpose::Check || !self.command.command().acts_on_configuration() {
            return Ok(Default::default());
        }
        let name = command.name().split(' ').next().unwrap_or_default();
        let mocks = Mocks::of(self.root, self.unit, stage, name, rendered)?;
        let disabled = Vec::from_iter(mocks.of_disabled(terragrunt, &mut runner.process)?);
        if !may_change_something {
            return Ok((disabled, Removed::default()));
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
    fn adopt(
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
        root.native_copies = native_copies(self.root, self.unit)?;
        Ok(root)
    }
}

/// The directories in which native Terragrunt has run the unit's engine. No run of ours works in them.
fn native_copies(root: &Root, unit: &Unit) -> Result<Vec<PathBuf>> {
    let cache = root.source_dir().map(|dir| dir.join(TERRAGRUNT_CACHE));
    let Some(cache) = cache.ok().filter(|cache| cache.is_dir()) else { return Ok(Vec::new()) };
    let is_visible_dir = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut copies = Vec::new();
    let entries = walkdir::WalkDir::new(cache).min_depth(1).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(is_visible_dir) {
        let entry = entry?;
        // A copy lies two levels down. Its module may have been another one when the unit last ran.
        let is_module = entry.depth() == 2 + Path::new(&unit.subdir).components().count()
            && entry.path().ends_with(&unit.subdir);
        if is_module || entry.path().join(COPIED_FILES_LIST).exists() {
            copies.push(entry.into_path());
        }
    }
    Ok(copies)
}

fn learn_secrets(terragrunt: &Terragrunt, runner: &mut Runner) {
    terragrunt.stubs.outputs.values().for_each(|outputs| runner.secrets.add_outputs(outputs));
}

/// `None` if the unit excludes itself, in a way that shows only once the command is known.
fn wait_for_init(
    root: &Root,
    unit: &Unit,
    terragrunt: &mut Terragrunt,
    runner: &mut Runner,
    said: &mut Vec<u8>,
) -> Result<Option<Call>> {
    let config = |dir: &Path| fs_err::read(dir.join(UNIT_FILE)).ok();
    let mut event = hooks::next_own_call(terragrunt, hooks::BEFORE_INIT, runner, said)?;
    while matches!(event, Event::NeedsOutputs) {
        dependencies::read_wanted(root, unit, &mut terragrunt.stubs)?;
        learn_secrets(terragrunt, runner);
        event = hooks::next_own_call(terragrunt, hooks::BEFORE_INIT, runner, said)?;
    }
    match event {
        Event::Called(call)
            if call.is_for_outputs_only() || config(&call.asked.dir) != config(&terragrunt.dir) =>
        {
            Err(render::undeclared_dependency(root))
        }
        Event::Called(call) if call.command() == "init" => Ok(Some(call)),
        Event::Called(call) => {
            Err(problem!("Terragrunt does not initialise a unit for {}", call.command())
                .fix("run Terragrunt itself for that"))
        }
        Event::Ended(0) if !terragrunt.has_ignored_an_error => Ok(None),
        Event::Ended(0) if !runner.recorder.has_refused_a_change => {
            runner.recorder.ignored_failure = Some(IgnoredFailure::OfInit);
            Err(render::cannot_evaluate(root, terragrunt, said))
        }
        Event::Ended(_) | Event::NeedsOutputs => {
            Err(render::cannot_evaluate(root, terragrunt, said))
        }
    }
}

/// What Terragrunt gives its `init`. The flags go into `TF_CLI_ARGS_init`, since both our own `init` and
/// what works out the state's address look there.
pub(crate) fn variables_for_init(
    root: &Root,
    terragrunt: &Terragrunt,
    init: &Call,
) -> Result<EngineEnv> {
    let (mut added, mut flags) =
        (terragrunt.added_variables(init), Invocation::internal(EngineCommand::Init));
    flags
        .prepend_to_all(&arguments::words(&arguments::added(init, &flags, &added, false)?, |_| {
            true
        }));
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
