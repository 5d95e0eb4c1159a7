//! Has Terragrunt make the directory in which the engine runs.

use crate::{
    NAME, arguments,
    calls::Call,
    commands::{self, UnitRunner},
    copy::{self, UnitCopy},
    dependencies,
    mocks::{self, Mocks, Removed},
    preview,
    process::{Event, Terragrunt},
    render,
    work_dir::{self, Files},
};
use std::path::{Path, PathBuf};
use tf_base::{Problem, Result, files, problem};
use tf_deploy::{Entered, Mode, Purpose, Root, Runner, change, install};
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

/// The root that Terragrunt has made, and Terragrunt itself if it still has a part.
type Made<'a> = (Root<'a>, Option<UnitRunner>);

impl<'a> Entering<'_, 'a> {
    /// What Terragrunt and its hooks print goes to `said`.
    pub fn enter(
        &self,
        stage: &mut Stage,
        runner: &mut Runner,
        said: &mut Vec<u8>,
    ) -> Result<Entered<Made<'a>>> {
        let (root, unit) = (self.root, self.unit);
        let mut terragrunt = render::set_up(root, unit, stage, runner.env.clone())?;
        if self.mode == Mode::ReadState
            && !root.settings.dependencies.is_empty()
            && let Some(init) =
                render::ask_for_backend_alone(&mut terragrunt, stage, &mut runner.process)?
        {
            for (name, content) in work_dir::read_files(&init.asked.dir)? {
                files::write(&stage.work_dir.join(name), &content[..], false)?;
            }
            let mut files = work_dir::read_sources(root, unit, stage)?;
            work_dir::add_backend(&mut files, &init)?;
            let added = variables_for_init(root, &terragrunt, &init)?;
            return Ok(Entered::Ready((self.adopt(stage, runner, files, &added)?, None)));
        }

        terragrunt.stubs.finds_secrets = runner.masks_output;
        let lacks_outputs = terragrunt.stubs.lacks_outputs.clone();
        match self.copy(terragrunt, stage, runner, said) {
            Err(why) if lacks_outputs.get() => Ok(Entered::LacksOutputs(why)),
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
        let given = dependencies::given_outputs(root, unit);
        let evaluated = preview::evaluate(root, unit, stage, &given, &mut |outputs| {
            terragrunt.stubs.outputs.extend(outputs.clone());
            render::evaluate(root, unit, stage, &mut terragrunt, &mut runner.process)
        });
        learn_secrets(&terragrunt, runner);
        let (rendered, unknown_inputs) = evaluated?;
        // An input that is named like a credential is masked, whatever the module says of it.
        runner.secrets.add_settings(&serde_json::json!(rendered.inputs));
        // Terragrunt cannot see these two itself when the stack is ours, or when a destroy is a saved plan.
        if let Some(why) = self.exclusion(&rendered) {
            return Ok(Entered::Excluded(why));
        }
        if self.command.destroys()
            && rendered.prevent_destroy == Some(true)
            && self.may_change_something()
        {
            return Err(problem!("{} is protected by prevent_destroy", root.label)
                .fix("remove that from its configuration"));
        }
        let in_two_steps = self.command_in_two_steps();
        let first = in_two_steps.clone().unwrap_or_else(|| self.command.clone());
        let handled = self.handle_mocks(&first, &rendered, &mut terragrunt, stage, runner);
        learn_secrets(&terragrunt, runner);
        let (mocked, removed) = handled?;
        for name in &mocked {
            said.extend(format!("rules_terraform: the dependency {name:?} is disabled, so its outputs are mocks\n").bytes());
        }

        let source =
            format!("--source={}//{}", stage.top.join(&unit.package).display(), unit.subdir);
        let source_flag = if copy::is_fetched(unit) { Some(source) } else { None };
        commands::start(&mut terragrunt, source_flag.as_slice(), &first)?;
        let init = wait_for_init(root, unit, &mut terragrunt, runner, said)?;
        // Terragrunt also tells of the empty mocks that have taken the place of the removed ones.
        if terragrunt.has_used_mocks && removed.is_empty() && self.may_change_something() {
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
            waiting: Some((first, init)),
            in_two_steps,
            planned: None,
            applies_with_variables: made.applies_with_variables(),
        };
        Ok(Entered::Ready((made, Some(running))))
    }

    /// Gives the dependencies that are disabled and have mocks, and what has been taken out of the stage.
    fn handle_mocks(
        &self,
        command: &Invocation,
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
        if !self.may_change_something() {
            return Ok((disabled, Removed::default()));
        }
        Ok((disabled, mocks.remove(terragrunt, &mut runner.process)?))
    }

    /// The one command that Terragrunt is to see, where we carry it out as a plan and an apply.
    fn command_in_two_steps(&self) -> Option<Invocation> {
        if !change::is_in_two_steps(self.root, self.mode, self.command) {
            return None;
        }
        // That is how `run --all` gives it.
        let of_stack = Invocation::internal(self.command.command())
            .with_words(&["-auto-approve", "-input=false"]);
        Some(if self.mode == Mode::Stack { of_stack } else { self.command.clone() })
    }

    fn may_change_something(&self) -> bool {
        let command = self.command.command();
        command.acts_on_configuration()
            && (command.writes_state()
                || self.command.saved_plan().is_some()
                || self.mode == Mode::Stack)
    }

    fn exclusion(&self, rendered: &Rendered) -> Option<Problem> {
        let action = self.command.name();
        let is_excluded = self.mode == Mode::Stack && rendered.is_excluded_from(action);
        is_excluded.then(|| problem!("the unit's exclude block leaves it out of {action}"))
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

fn wait_for_init(
    root: &Root,
    unit: &Unit,
    terragrunt: &mut Terragrunt,
    runner: &mut Runner,
    said: &mut Vec<u8>,
) -> Result<Call> {
    let config = |dir: &Path| fs_err::read(dir.join(UNIT_FILE)).ok();
    loop {
        match terragrunt.next(&mut runner.process, said)? {
            Event::Called(call) if call.is_from_hook() => {
                commands::serve_other_call(terragrunt, call, runner)
            }
            Event::Called(call)
                if call.is_for_outputs_only()
                    || config(&call.asked.dir) != config(&terragrunt.dir) =>
            {
                return Err(render::undeclared_dependency(root));
            }
            Event::Called(call) if call.command() == "init" => return Ok(call),
            Event::Called(call) => {
                return Err(problem!(
                    "Terragrunt does not initialise a unit for {}",
                    call.command()
                )
                .fix("run Terragrunt itself for that"));
            }
            Event::Ended(0) => {
                return Err(problem!(
                    "Terragrunt has not run {}\n{}",
                    root.label,
                    String::from_utf8_lossy(said).trim()
                )
                .fix("see the unit's exclude block"));
            }
            Event::NeedsOutputs => {
                dependencies::read_wanted(root, unit, &mut terragrunt.stubs)?;
                learn_secrets(terragrunt, runner);
            }
            Event::Ended(_) => {
                return Err(render::cannot_evaluate(root, terragrunt, said));
            }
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
    flags.prepend_to_all(&arguments::words(&arguments::added(init, &flags, &added)?, |_| true));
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
