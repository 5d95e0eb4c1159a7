//! In-place `init` is the one command that can move state. This decides, before the engine starts,
//! whether it may.

use super::owner::{self, Owner};
use std::path::Path;
use tf_base::{Result, console, files, os, problem};
use tf_deploy::{Deployment, Recorder, Root, state_address, unused_state::has_content};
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
    pub fn prepare(&self, recorder: &mut Recorder) -> Result<String> {
        let destination = self.destination();
        let shown = match &destination {
            Ok(address) => self.show(address),
            Err(_) => "an address that only the engine can work out".to_owned(),
        };
        let owner = Owner::of(self.dir)?;
        if let Some(other) = owner.as_ref().filter(|owner| owner.target != self.root.label) {
            self.take_over(other, &shown, recorder)?;
            return Ok(shown);
        }

        let Some(source) = self.source()? else { return Ok(shown) };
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
            return Ok(shown);
        }
        let verb = if self.asks_to_migrate() { "migrates" } else { "may offer to migrate" };
        console::note(format_args!(
            "{} init {verb} state\n  from: {from}\n  to:   {shown}",
            self.root.label
        ));
        self.protect_destination(&source, owner.is_some(), recorder)?;
        Ok(shown)
    }

    fn asks_to_migrate(&self) -> bool {
        self.invocation.is_on("migrate-state") || self.invocation.is_on("force-copy")
    }

    /// Whether the engine will go by the backend that the directory has now.
    fn has_backend(&self) -> Result<bool> {
        Ok(owner::backend_record(self.dir)?["backend"]["type"].is_string()
            && !self.invocation.is_on("reconfigure"))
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
        if self.asks_to_migrate() || (kind == "cloud") != self.root.manifest.has_cloud_block() {
            return BackendSettings::from_record(&record).address(kind, &self.root.env).map(Some);
        }
        Ok(None)
    }

    fn destination(&self) -> Result<BackendAddress> {
        let Some(backend) = &self.root.manifest.backend else { return self.default_address() };
        let given: Vec<_> =
            self.given_settings().filter_map(|flag| flag.value.as_deref()).collect();
        let scope = self.root.scope(&self.invocation);
        state_address::declared_settings_with(self.root, &scope, &given)?
            .address(&backend.kind, &self.root.env)
    }

    /// Where the native CLI keeps the state of a module with no backend.
    fn default_address(&self) -> Result<BackendAddress> {
        BackendSettings::default().address("local", &self.root.env)
    }

    fn has_local_state(&self) -> Result<bool> {
        let mut states = vec![self.dir.join(STATE_FILE)];
        if self.dir.join(WORKSPACES_DIR).is_dir() {
            for workspace in fs_err::read_dir(self.dir.join(WORKSPACES_DIR))? {
                states.push(workspace?.path().join(STATE_FILE));
            }
        }
        Ok(states.iter().any(|file| has_content(file)))
    }

    /// A migration moves every workspace, so none is named.
    fn show(&self, address: &BackendAddress) -> String {
        match address.local_paths() {
            Some(_) => state_address::in_workspace(self.root, address, "default").shown,
            None => address.shown().to_string(),
        }
    }

    fn is_same_state(
        &self,
        first: &BackendAddress,
        second: &BackendAddress,
        workspace: &str,
    ) -> bool {
        let [first, second] = [first, second]
            .map(|address| state_address::in_workspace(self.root, address, workspace));
        first.identity == second.identity
    }

    /// Configures this target's backend in place of `other`'s, and leaves both states where they are.
    fn take_over(&self, other: &Owner, address: &str, recorder: &mut Recorder) -> Result<()> {
        let (label, previous) = (&self.root.label, &other.target);
        if self.asks_to_migrate() {
            let (run, run_previous) = (label.shell_word(), previous.shell_word());
            return Err(problem!(
                "this would migrate the state of {previous} to {label}\n    from: {}\n    to:   {address}",
                other.address
            )
            .fix(format!(
                "to switch the directory to {label}, leave out -migrate-state and -force-copy\n\
                 to really move that state, use bazel run {run_previous} -- state pull, and then bazel run {run} -- state push"
            )));
        }
        console::note(format_args!(
            "the directory was prepared for {previous}, and now is for {label}. No state moves"
        ));

        // With no backend noted, the engine configures one afresh. But it would also offer to move any
        // local state there, which may be the other target's. So in that case a stage does it.
        let record = self.dir.join(BACKEND_RECORD);
        match &self.root.manifest.backend {
            Some(backend) if self.has_local_state()? => {
                let flags = self.given_flags();
                let content = self
                    .in_stage(recorder, |deployment| deployment.backend_record(backend, &flags))?;
                files::replace_with_mode(&record, &content, Some(0o600))?;
            }
            _ => files::remove(&record)?,
        }
        Owner::record(self.dir, label, address)
    }

    /// A migration replaces whatever is at its destination, and with `-force-copy` it does not ask.
    fn protect_destination(
        &self,
        source: &BackendAddress,
        is_own_state: bool,
        recorder: &mut Recorder,
    ) -> Result<()> {
        // HCP Terraform keeps every version of a state, and to look there would create the workspace.
        let Some(backend) = self.root.manifest.backend.as_ref().filter(|backend| !backend.is_hcp())
        else {
            return Ok(());
        };
        let flags = self.given_flags();
        let found = self.in_stage(recorder, |deployment| {
            let location = deployment.init_backend_with(&flags)?;
            deployment.connect(&location, &deployment.invocation.clone())?;
            let address = deployment.backend_settings()?.address(&backend.kind, &self.root.env)?;
            Ok((address, deployment.states_of_all_workspaces()?))
        });
        let (destination, states) = match found {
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
            let address = state_address::in_workspace(self.root, &destination, &workspace).shown;
            if !is_own_state && self.invocation.is_on("force-copy") {
                let run = format!("bazel run {} --", self.root.label.shell_word());
                return Err(problem!("there is state at {address} already, and the state that would replace it may be another target's")
                    .fix(format!(
                        "to use the state that is there: {run} init -reconfigure\nto replace it: leave out -force-copy, and answer the engine's question"
                    )));
            }
            let rescue_dir = self.root.rescue_dir();
            os::create_private_dir(&rescue_dir.dir)?;
            let copy = rescue_dir.keep_file(
                &new_run_id(),
                "before-migration.tfstate",
                state.as_bytes(),
            )?;
            console::note(format_args!(
                "warning: there is state at {address} already. A copy of it is kept in {}",
                copy.display()
            ));
        }
        Ok(())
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
        recorder: &mut Recorder,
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
        Deployment::open(self.root, recorder, listing, work)
    }
}
