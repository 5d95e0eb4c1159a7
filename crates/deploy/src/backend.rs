//! The hidden `init`, whose only job is to configure the backend.

use crate::{Deployment, Mode, Root, file_arguments, hcp::may_upload, local_state};
use std::{
    path::{Path, PathBuf},
    time::Instant,
};
use tf_address::path;
use tf_base::{Result, console, files, problem, text};
use tf_engine::{
    BackendSettings, EngineCommand, EngineEnv, Invocation, LocalPaths, RUNNING_PROVIDERS,
    ShownAddress, hcp,
};
use tf_protocol::{
    Backend, Settings,
    names::{BACKEND_RECORD, BLANK_BACKEND_RECORD, LOCK_FILE, SELECTED_WORKSPACE_FILE},
};
use tf_stage::Captured;

/// Where an initialised module keeps its state.
#[derive(Clone)]
pub(crate) struct StateLocation {
    /// `None` if the module has no backend.
    pub address: Option<ShownAddress>,
    /// Present unless the backend is a remote one.
    pub local: Option<LocalPaths>,
    /// The checkout, if the local backend's paths had to be made absolute and so hold only there.
    pub checkout: Option<PathBuf>,
}

/// What stands in the place of an address for a module with no backend. Saved plans store it, whether or
/// not the state is disposable.
pub(crate) const NO_BACKEND: &str = "none (disposable local state)";

/// The build has installed all modules and providers, so `init` is to download none.
pub const NO_DOWNLOADS: [&str; 2] = ["-get=false", "-plugin-dir=.terraform/providers"];

/// What both engines' `init` says of a provider that is needed, and that the build has not installed.
const PROVIDER_NOT_FOUND: &str = "Failed to query available provider packages";

/// The `init` flags that give the target's backend settings.
///
/// Files are copied into `scratch`, because the engine takes a path with a `=` in it for a setting,
/// and does not expect a byte order mark.
pub fn init_flags(root: &Root, scratch: &Path) -> Result<Vec<String>> {
    let Settings { backend_config, backend_config_files, .. } = &root.settings;
    if root.manifest.backend.is_none()
        && !(backend_config.is_empty() && backend_config_files.is_empty())
    {
        // The engine would ignore them, and keep state where nobody expects it.
        return Err(problem!(
            "the target has backend settings, but {} has no backend block",
            root.manifest.label
        )
        .fix("add the block, or remove the settings"));
    }
    let mut flags = Vec::new();
    for (index, key) in backend_config_files.iter().enumerate() {
        let name = path::split(key.as_str()).1.replace('=', "_");
        let copy = scratch.join(format!("{index}-{name}"));
        files::write_secret(&copy, text::without_bom(&root.launch.runfiles.read(key)?))?;
        flags.push(format!("-backend-config={}", copy.display()));
    }
    for (name, value) in backend_config {
        flags.push(format!("-backend-config={name}={value}"));
    }
    Ok(flags)
}

impl Deployment<'_> {
    /// Runs `init` once if the module has a backend. It says nothing unless it fails.
    pub(crate) fn init_backend(&mut self) -> Result<StateLocation> {
        match &self.initialised {
            Some(location) => Ok(location.clone()),
            None => self.init_with(&[]),
        }
    }

    /// Runs `init` with `-backend-config` flags that beat the target's settings, and gives the settings
    /// as it has resolved them.
    pub fn resolve_backend(&mut self, more_flags: &[String]) -> Result<BackendSettings> {
        self.init_with(more_flags)?;
        self.backend_settings()
    }

    fn init_with(&mut self, more_flags: &[String]) -> Result<StateLocation> {
        let location = self.locate_state(more_flags)?;
        Ok(self.initialised.insert(location).clone())
    }

    /// If no plan leaves the stage or comes into it, the engine need not hash the providers again,
    /// which the build has verified.
    fn keeps_its_plan(&self) -> bool {
        let command = &self.invocation;
        self.mode == Mode::Stack
            && command.saved_plan().is_none()
            && command.applied_plan().is_none()
    }

    fn locate_state(&mut self, more_flags: &[String]) -> Result<StateLocation> {
        let (root, init) = (self.root, self.init_command(more_flags)?);
        let Some(backend) = &root.manifest.backend else {
            if self.keeps_its_plan() {
                let lock = root.manifest.installed.quick_lock.as_bytes();
                files::write(&self.stage.work_dir.join(LOCK_FILE), lock, false)?;
            }
            return Ok(StateLocation {
                address: None,
                local: Some(LocalPaths::default()),
                checkout: None,
            });
        };
        let location = self.run_init(backend, &init)?;
        match local_state::flags_for_absolute_paths(self, &location)? {
            Some(absolute) => {
                let location = self.run_init(backend, &init.with_words(&absolute))?;
                Ok(StateLocation { checkout: root.launch.workspace(), ..location })
            }
            None => Ok(location),
        }
    }

    /// What `init` notes of the backend, in a form that also holds in the module's own directory.
    pub fn backend_record(&mut self, backend: &Backend, more_flags: &[String]) -> Result<Vec<u8>> {
        self.run_init(backend, &self.init_command(more_flags)?)?;
        Ok(fs_err::read(self.stage.work_dir.join(BACKEND_RECORD))?)
    }

    pub(crate) fn init_command(&self, more_flags: &[String]) -> Result<Invocation> {
        let root = self.root;
        let flags = init_flags(root, &self.stage.scratch("backend"))?;
        let mut init = Invocation::internal(EngineCommand::Init).with_own_variable(&root.env)?;
        file_arguments::resolve_for_stage(&mut init, root)?;
        init = init.with_words(&flags).with_words(more_flags);
        if self.needs_variables(EngineCommand::Init) {
            init = self.with_variables(init);
        }
        Ok(init
            .with_flags_of(&self.invocation, |flag| {
                flag.is_general_flag_for(EngineCommand::Init) && !flag.sets_variables()
            })
            .with_words(&["-input=false", "-no-color"])
            .with_words(&NO_DOWNLOADS))
    }

    /// The backend's settings as `init` has resolved them, credentials included.
    pub fn backend_settings(&self) -> Result<BackendSettings> {
        if self.root.manifest.backend.is_none() {
            return Ok(BackendSettings::default());
        }
        let record = files::read_json(&self.stage.work_dir.join(BACKEND_RECORD))?;
        Ok(BackendSettings::from_record(&record))
    }

    /// `init` loads test files, and fails if the modules that they call are not installed.
    pub(crate) fn without_undeclared_tests<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut moved = Vec::new();
        for (index, name) in self.mirrored.undeclared_tests.iter().enumerate() {
            let (file, aside) =
                (self.stage.private_path(name)?, self.stage.scratch(&format!("test-{index}")));
            fs_err::rename(&file, &aside)?;
            moved.push((file, aside));
        }
        let outcome = work(self);
        for (file, aside) in moved {
            fs_err::rename(aside, file)?;
        }
        outcome
    }

    /// The caller must write the lock again.
    fn without_providers<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let installed = &self.root.manifest.installed;
        if installed.providers.is_empty() || self.runner.env.get(RUNNING_PROVIDERS).is_some() {
            return work(self);
        }
        self.runner.env.extend(&EngineEnv::without_providers(installed));
        files::remove(&self.stage.work_dir.join(LOCK_FILE))?;
        let outcome = work(self);
        self.runner.env.remove(RUNNING_PROVIDERS);
        outcome
    }

    fn run_init(&mut self, backend: &Backend, init: &Invocation) -> Result<StateLocation> {
        let record = self.stage.work_dir.join(BACKEND_RECORD);
        let so_far = files::read_if_present(&record)?;
        files::write_secret(&record, so_far.as_deref().unwrap_or(BLANK_BACKEND_RECORD))?;
        let started = Instant::now();
        let printed = self.without_providers(|deployment| {
            deployment.without_undeclared_tests(|deployment| {
                if deployment.needs_no_workspace() {
                    return deployment.init_without_workspace(init);
                }
                deployment.capture(init)
            })
        })?;
        let Captured { code, stdout, stderr } = printed.clone();
        if let Some(cut_schemas) = &mut self.runner.cut_schemas {
            cut_schemas.note_time_of_init(started.elapsed());
        }
        // A saved plan needs the same lock to apply, whatever `init` has made of it.
        let (installed, lock) =
            (&self.root.manifest.installed, self.stage.work_dir.join(LOCK_FILE));
        if installed.providers.is_empty() && may_upload(self) {
            files::remove(&lock)?;
        } else if self.keeps_its_plan() && !may_upload(self) {
            files::write(&lock, installed.quick_lock.as_bytes(), false)?;
        } else {
            files::write(&lock, installed.run_lock.as_bytes(), false)?;
        }
        if code != 0 && self.is_interrupted() {
            return Err(problem!("interrupted"));
        }
        if code != 0 && stderr.contains(PROVIDER_NOT_FOUND) && self.has_configured_backend()? {
            // The commands that mend such a state need no provider. Any other is refused by the engine.
            console::note(format_args!(
                "the state needs a provider that is not in the lock. Add it to required_providers and run {}, \
                 or change the state with state replace-provider or state rm",
                installed.updater
            ));
        } else if code != 0 && self.driver.wants_init_again(&printed, &mut self.runner)? {
            return self.run_init(backend, init);
        } else if code != 0 {
            let said = format!("{stdout}{stderr}");
            let problem = problem!("the backend could not be initialised\n\n{}\n", said.trim());
            return Err(problem.at(backend.place.clone()).fix(self.remedy_for_init(&said)));
        }
        let selected =
            files::read_text_if_present(&self.stage.work_dir.join(SELECTED_WORKSPACE_FILE))?;
        if self.root.env.get("TF_WORKSPACE").is_none() {
            self.selected_workspace = selected.map(|name| name.trim().to_owned());
        }

        let settings = self.backend_settings()?;
        self.runner.secrets.add_settings(&settings.known());
        let address = settings.address(&backend.kind, &self.root.env)?;
        Ok(StateLocation {
            address: Some(address.shown()),
            local: address.local_paths(),
            checkout: None,
        })
    }

    fn has_configured_backend(&self) -> Result<bool> {
        Ok(fs_err::read(self.stage.work_dir.join(BACKEND_RECORD))? != BLANK_BACKEND_RECORD)
    }

    fn remedy_for_init(&self, said: &str) -> String {
        if hcp::needs_selection(said)
            || hcp::has_no_workspaces(said)
            || said.contains("Invalid workspace selection")
        {
            let run = format!("bazel run {} -- workspace", self.root.label.shell_word());
            return format!(
                "choose a workspace with the target's workspace attribute or TF_WORKSPACE\nto see them: {run} list\nto make one: {run} new <name>"
            );
        }
        "see the engine's message above. Give missing settings in the target's backend_config or \
         backend_config_files, or in TF_CLI_ARGS_init"
            .to_owned()
    }
}
