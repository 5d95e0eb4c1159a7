//! In-place `init` is the one command that can move state. This decides, before the engine starts,
//! whether it may.

use std::path::{Path, PathBuf};
use tf_base::{Result, console, files, os, problem};
use tf_deploy::{
    Deployment, Mode, Root, Target,
    owner::{self, Owner},
};
use tf_engine::{Argument, BackendAddress, BackendSettings, EngineCommand, Invocation};
use tf_protocol::names::{BACKEND_RECORD, STATE_FILE, WORKSPACES_DIR};
use tf_stage::new_run_id;

/// One `init` in the module's directory `dir`.
pub struct Init<'a> {
    pub root: &'a Root<'a>,
    pub dir: &'a Path,
    /// As the user gave it, with absolute paths.
    pub invocation: Invocation,
}

impl Init<'_> {
    /// Refuses or announces any move of state. Gives the address that `init` is about to configure.
    pub fn prepare(&self, target: &mut Target) -> Result<String> {
        let destination = self.destination();
        let shown = match &destination {
            Ok(address) => self.show(address),
            Err(_) => "an address that only the engine can work out".to_owned(),
        };
        let owner = Owner::of(self.dir)?;
        if let Some(other) = owner.as_ref().filter(|owner| owner.target != self.root.label) {
            self.take_over(other, &shown, target)?;
            return Ok(shown);
        }

        if self.invocation.is_on("reconfigure") {
            if self.asks_to_migrate() {
                return Err(problem!(
                    "-reconfigure moves no state, but -migrate-state and -force-copy ask for that"
                )
                .fix("leave out one or the other"));
            }
            self.reconfigure(&shown, target)?;
            return Ok(shown);
        }

        let Some(source) = self.source()? else { return Ok(shown) };
        // Local state that no backend of the directory names may be any target's.
        let owner = if self.has_backend()?
            || self.root.manifest.backend.as_ref().is_some_and(|backend| !backend.is_local())
        {
            owner
        } else {
            None
        };
        let from = match &owner {
            Some(owner) if self.has_backend()? => owner.address.clone(),
            _ => self.show(&source),
        };
        let is_same = |other: &BackendAddress| {
            ["default", "other"]
                .iter()
                .all(|workspace| self.is_same_state(&source, other, workspace))
        };
        if from == shown && destination.as_ref().is_ok_and(is_same) {
            if self.asks_to_migrate() {
                console::note(format_args!(
                    "there is nothing to migrate: the directory was prepared for {shown} already"
                ));
            }
            return Ok(shown);
        }
        let verb = if self.asks_to_migrate() { "migrates" } else { "may offer to migrate" };
        console::note(format_args!(
            "{} init {verb} state\n  from: {from}\n  to:   {shown}",
            self.root.label
        ));
        self.protect_destination(&source, owner.is_some(), target)?;
        Ok(shown)
    }

    fn asks_to_migrate(&self) -> bool {
        self.invocation.is_on("migrate-state") || self.invocation.is_on("force-copy")
    }

    /// Whether the engine will go by the backend that the directory has now.
    fn has_backend(&self) -> Result<bool> {
        Ok(owner::backend_record(self.dir)?["backend"]["type"].is_string())
    }

    /// The state that the engine may move, if there is any.
    fn source(&self) -> Result<Option<BackendAddress>> {
        if !self.has_backend()? {
            return if self.has_local_state()? {
                self.default_address().map(Some)
            } else {
                Ok(None)
            };
        }
        let record = owner::backend_record(self.dir)?;
        let kind = record["backend"]["type"].as_str().unwrap_or_default();
        // To or from a `cloud` block, the engine needs no flag to offer a migration.
        let new_kind = self.root.manifest.backend.as_ref().map_or("local", |backend| &backend.kind);
        if self.asks_to_migrate() || (kind == "cloud") != (new_kind == "cloud") {
            return BackendSettings::from_record(&record).address(kind, &self.root.env).map(Some);
        }
        Ok(None)
    }

    fn destination(&self) -> Result<BackendAddress> {
        self.root
            .model(&self.invocation)
            .backend_address()?
            .map_or_else(|| self.default_address(), Ok)
    }

    /// Where the native CLI keeps the state of a module with no backend.
    fn default_address(&self) -> Result<BackendAddress> {
        BackendSettings::default().address("local", &self.root.env)
    }

    fn has_local_state(&self) -> Result<bool> {
        Ok(!self.local_states()?.is_empty())
    }

    /// The files in which the native CLI has state for a module with no backend, by their workspace.
    fn local_states(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut states = vec![("default".to_owned(), self.dir.join(STATE_FILE))];
        if self.dir.join(WORKSPACES_DIR).is_dir() {
            for entry in fs_err::read_dir(self.dir.join(WORKSPACES_DIR))? {
                let entry = entry?;
                states.push((
                    entry.file_name().to_string_lossy().into_owned(),
                    entry.path().join(STATE_FILE),
                ));
            }
        }
        states.retain(|(_, file)| files::has_content(file));
        Ok(states)
    }

    /// A migration moves every workspace, so none is named.
    fn show(&self, address: &BackendAddress) -> String {
        match address.local_paths() {
            Some(_) => self.root.model_settings().locate(address, "default").shown,
            None => address.shown().to_string(),
        }
    }

    fn is_same_state(
        &self,
        first: &BackendAddress,
        second: &BackendAddress,
        workspace: &str,
    ) -> bool {
        let [first, second] =
            [first, second].map(|address| self.root.model_settings().locate(address, workspace));
        first.identity == second.identity
    }

    /// Configures this target's backend in place of `other`'s, and leaves both states where they are.
    fn take_over(&self, other: &Owner, address: &str, target: &mut Target) -> Result<()> {
        let (label, previous) = (&self.root.label, &other.target);
        if self.asks_to_migrate() {
            return Err(problem!(
                "this would migrate the state of {previous} to {label}\n    from: {}\n    to:   {address}",
                other.address
            )
            .fix(format!(
                "to switch the directory to {label}, leave out -migrate-state and -force-copy\n\
                 to migrate its own state, run init with its old backend settings first, and then again with the new ones"
            )));
        }
        console::note(format_args!(
            "the directory was prepared for {previous}, and now is for {label}. No state moves"
        ));

        self.reconfigure(address, target)
    }

    /// Makes the engine take this target's backend, without any offer to move state.
    fn reconfigure(&self, address: &str, target: &mut Target) -> Result<()> {
        // With no backend noted, the engine configures one afresh. But it would also offer to move any
        // local state there, which may be another target's. So in that case a stage does it.
        let record = self.dir.join(BACKEND_RECORD);
        match &self.root.manifest.backend {
            Some(backend) if self.has_local_state()? => {
                let flags = self.given_flags();
                let content =
                    self.in_stage(target, |deployment| deployment.backend_record(backend, &flags))?;
                files::replace_with_mode(&record, &content, Some(0o600))?;
            }
            _ => files::remove(&record)?,
        }
        Owner::record(self.dir, &self.root.label, address)
    }

    /// A migration replaces whatever is at its destination, and with `-force-copy` it does not ask.
    fn protect_destination(
        &self,
        source: &BackendAddress,
        is_own_state: bool,
        target: &mut Target,
    ) -> Result<()> {
        // Nothing is lost there, and to look would create the workspace.
        if self.root.manifest.backend_traits().keeps_old_states {
            return Ok(());
        }
        let (destination, states) = match self.states_at_destination(target) {
            Ok(found) => found,
            Err(problem) if self.invocation.is_on("force-copy") => {
                return Err(problem.context(
                    "-force-copy would replace any state at the destination, which cannot be read",
                ));
            }
            // The engine may yet ask for a missing setting, and it asks before it replaces anything.
            Err(_) => return Ok(()),
        };

        for (workspace, state) in states {
            if self.is_same_state(source, &destination, &workspace) {
                continue;
            }
            let address = self.root.model_settings().locate(&destination, &workspace).shown;
            // The engine gives us the state decrypted, and that must not be left lying about.
            let can_keep_copy = !self.root.has_encryption();
            if (!is_own_state || !can_keep_copy) && self.invocation.is_on("force-copy") {
                let why = if is_own_state {
                    "no copy of an encrypted state can be kept"
                } else {
                    "the state that would replace it may be another target's"
                };
                let run = format!("bazel run {} --", self.root.label.shell_word());
                return Err(problem!("there is state at {address} already, and {why}")
                    .fix(format!(
                        "to use the state that is there: {run} init -reconfigure\nto replace it: leave out -force-copy, and answer the engine's question"
                    )));
            }
            if !can_keep_copy {
                console::warn(format_args!(
                    "there is state at {address} already, which a migration replaces for good"
                ));
                continue;
            }
            let rescue_dir = self.root.rescue_dir();
            os::create_private_dir(&rescue_dir.dir)?;
            let copy = rescue_dir.keep_file(
                &new_run_id(),
                "before-migration.tfstate",
                state.as_bytes(),
            )?;
            console::warn(format_args!(
                "there is state at {address} already. A copy of it is kept in {}",
                copy.display()
            ));
        }
        Ok(())
    }

    /// The destination as the engine resolves it, and the text of each workspace's state there.
    fn states_at_destination(
        &self,
        target: &mut Target,
    ) -> Result<(BackendAddress, Vec<(String, String)>)> {
        let Some(backend) = &self.root.manifest.backend else {
            let mut states = Vec::new();
            for (workspace, file) in self.local_states()? {
                states.push((workspace, fs_err::read_to_string(file)?));
            }
            return Ok((self.default_address()?, states));
        };
        let flags = self.given_flags();
        self.in_stage(target, |deployment| {
            let address =
                deployment.resolve_backend(&flags)?.address(&backend.kind, &self.root.env)?;
            Ok((address, deployment.connect()?.states_of_all_workspaces()?))
        })
    }

    /// The `-backend-config` flags that a stage's own `init` would not get.
    fn given_settings(&self) -> impl Iterator<Item = &Argument> {
        self.invocation
            .arguments()
            .iter()
            .filter(|flag| flag.is_flag("backend-config") && !flag.is_from_variable())
    }

    fn given_flags(&self) -> Vec<String> {
        self.given_settings().flat_map(Argument::words).collect()
    }

    fn in_stage<T>(
        &self,
        target: &mut Target,
        work: impl FnOnce(&mut Deployment) -> Result<T>,
    ) -> Result<T> {
        // For this command, the selected workspace need not exist.
        let listing = Invocation::internal(EngineCommand::WorkspaceList).with_flags_of(
            &self.invocation,
            |flag| {
                flag.sets_variables()
                    || (flag.is_flag("backend-config")
                        && flag.is_general_flag_for(EngineCommand::Init))
            },
        );
        target.deploy(Mode::ReadState, listing, work)
    }
}
