//! State that a run knows of, but does not use. An apply would create all that it holds a second time.
//!
//! [`Connected::unused_states`] makes one list of such states, from all sources. [`UnusedStates`] then
//! decides whether a plan may be applied that nobody has been asked about.

use crate::{
    Connected, Purpose, Root, errored_state,
    owner::{self, Owner},
    state_file::StateFile,
};
use serde_json::json;
use std::path::Path;
use tf_base::{Label, Problem, Result, console, files, problem};
use tf_engine::{BackendSettings, LocalPaths, State, StateSource};
use tf_protocol::{
    member::StateVersion,
    names::{NEW_STATE_VARIABLE, SELECTED_WORKSPACE_FILE, STATE_FILE},
};
use tf_stage::{KeptState, seal};

/// One state that has resources, or is not known to have none.
struct LeftBehind {
    /// A path or an address.
    place: String,
    /// How to go on with it, or to be rid of it.
    remedy: String,
    version: Option<StateVersion>,
}

/// A state in a remote backend. To read it takes time and credentials.
struct RemoteState {
    source: StateSource,
    place: String,
    remedy: String,
    /// Whether nothing says that it exists. It then counts only if it can be read.
    is_guessed: bool,
}

pub struct UnusedStates {
    label: Label,
    left_behind: Vec<LeftBehind>,
    /// Whether the run's own state is not known to have any resource.
    starts_empty: bool,
    /// State that the backend has refused. The backend's own is then out of date, even if it is not empty.
    unpushed: Vec<LeftBehind>,
}

impl UnusedStates {
    /// For an apply that nobody is asked about, such as one with `-auto-approve` or a saved plan.
    pub fn refuse_unasked_apply(&self) -> Result<()> {
        let label = &self.label;
        if !self.unpushed.is_empty() {
            let (places, remedies) = places_and_remedies(&self.unpushed);
            return Err(problem!(
                "nothing is applied, because the backend of {label} lacks the state of an earlier run{places}"
            )
            .fix(remedies));
        }
        if self.left_behind.is_empty() || !self.starts_empty || may_start_empty(label) {
            return Ok(());
        }
        let (places, remedies) = places_and_remedies(&self.left_behind);
        Err(problem!(
            "nothing is applied, because {label} would start from an empty state, and leave this one behind{places}"
        )
        .fix(format!(
            "{remedies}\nto start from an empty state all the same: set {NEW_STATE_VARIABLE}={}",
            label.shell_word()
        )))
    }

    /// Every command has begun with a reminder of the unpushed states, so those are left out.
    pub(crate) fn warnings(&self) -> String {
        let line = |state: &LeftBehind| format!("rules_terraform: warning: {}\n", state.warning());
        self.left_behind.iter().map(line).collect()
    }
}

fn places_and_remedies(states: &[LeftBehind]) -> (String, String) {
    let places = states.iter().map(|state| format!("\n    {}", state.place)).collect();
    (places, Vec::from_iter(states.iter().map(|state| state.remedy.as_str())).join("\n"))
}

fn may_start_empty(label: &Label) -> bool {
    let confirmed = std::env::var(NEW_STATE_VARIABLE).unwrap_or_default();
    confirmed.split(',').map(str::trim).any(|word| !word.ends_with("...") && label.matches(word))
}

impl Connected<'_, '_> {
    /// This starts no engine unless there is a state to compare with.
    pub fn unused_states(&mut self) -> Result<UnusedStates> {
        let root = self.deployment.root;
        let mut unused = UnusedStates {
            label: root.label.clone(),
            left_behind: Vec::new(),
            starts_empty: false,
            unpushed: Vec::new(),
        };
        if root.purpose != Purpose::Run || self.deployment.invocation.has("state") {
            return Ok(unused);
        }
        for file in errored_state::unpushed_files(root)? {
            let (place, remedy) = (file.display().to_string(), remedy_for_file(root, &file, true));
            unused.unpushed.push(LeftBehind { place, remedy, version: None });
        }

        let (mut found, mut remote) = (local_states(root, self.state_file.as_deref())?, Vec::new());
        for dir in root.lasting_dir().iter().chain(&root.native_copies) {
            self.add_native_state(dir, &mut found, &mut remote)?;
        }
        self.add_states_of_earlier_names(&mut found, &mut remote)?;
        if found.is_empty() && remote.is_empty() {
            return Ok(unused);
        }

        let own = self.own_state();
        unused.starts_empty = own.as_ref().is_none_or(|state| !state.has_managed_resources());
        if unused.starts_empty {
            found.extend(remote.into_iter().filter_map(|state| self.look_into(state)));
        }
        let own_version = own.map(|state| state.version());
        for state in found {
            let is_listed = unused.left_behind.iter().any(|other| other.place == state.place);
            if !is_listed && !own_version.as_ref().is_some_and(|own| state.has_become(own)) {
                unused.left_behind.push(state);
            }
        }
        Ok(unused)
    }

    /// `None` if there is none, or if it cannot be read. The command itself will say why.
    fn own_state(&mut self) -> Option<State> {
        // A saved plan names its own backend, which the target's settings may not.
        let is_reached = self.deployment.init_backend().ok()?.address == self.location.address;
        if is_reached { self.pull_state().ok()? } else { None }
    }

    /// `None` if it has no resources.
    fn look_into(&mut self, remote: RemoteState) -> Option<LeftBehind> {
        let RemoteState { source, place, remedy, is_guessed } = remote;
        match self.deployment.read_other_state(&source) {
            Ok(state) if !state.has_managed_resources() => None,
            Ok(state) => Some(LeftBehind { place, remedy, version: Some(state.version()) }),
            Err(_) if is_guessed => None,
            Err(_) => {
                let place = format!("{place}, which cannot be read");
                Some(LeftBehind { place, remedy, version: None })
            }
        }
    }

    /// Adds the state that the native CLI would use in `dir`, going by the backend and the workspace
    /// that it has noted there.
    fn add_native_state(
        &mut self,
        dir: &Path,
        found: &mut Vec<LeftBehind>,
        remote: &mut Vec<RemoteState>,
    ) -> Result<()> {
        let (root, own_workspace) = (self.deployment.root, self.deployment.state_workspace());
        let selected = other_selection(root, dir, &own_workspace)?;
        let workspace = selected.clone().unwrap_or_else(|| own_workspace.clone());
        let run = format!("bazel run {} --", root.label.shell_word());

        let (kind, settings, remedy) = match (self.other_backend(dir)?, &selected) {
            (Some((kind, settings)), _) if root.is_copied_natively => {
                let remedy = "to go on with it: change the backend back, or move it with state pull and state push";
                (kind, settings, remedy.to_owned())
            }
            (Some((kind, settings)), _) => {
                (kind, settings, format!("to move it here: {run} init -migrate-state"))
            }
            (None, Some(selected)) => {
                console::warn(format_args!(
                    "the native CLI has {selected:?} selected here, but this run uses {own_workspace:?}\n  set TF_WORKSPACE to choose"
                ));
                self.deployment.init_backend()?;
                let kind = root.manifest.backend.as_ref().map_or("local", |backend| &backend.kind);
                let remedy =
                    format!("to go on with it: set TF_WORKSPACE={}", console::shell_word(selected));
                (kind.to_owned(), self.deployment.backend_settings()?, remedy)
            }
            (None, None) => return Ok(()),
        };

        let address = settings.address(&kind, &root.env)?;
        if let Some(paths) = address.local_paths() {
            let file = dir.join(paths.file_of(&workspace));
            let state = unused_file(&file, self.state_file.as_deref())?;
            found.extend(state.map(|state| LeftBehind::of_file(state, remedy)));
            return Ok(());
        }
        let mut config = settings.known().as_object().cloned().unwrap_or_default();
        config.retain(|_, value| !value.is_null());
        let place = address.of_workspace(&workspace).shown;
        let source = StateSource { backend: kind, config, workspace };
        remote.push(RemoteState { source, place, remedy, is_guessed: false });
        Ok(())
    }

    fn add_states_of_earlier_names(
        &mut self,
        found: &mut Vec<LeftBehind>,
        remote: &mut Vec<RemoteState>,
    ) -> Result<()> {
        // A saved plan brings its own backend, so the target's may be out of reach.
        if !self.deployment.may_use_repository_names() || self.deployment.init_backend().is_err() {
            return Ok(());
        }
        let (deployment, root) = (&*self.deployment, self.deployment.root);
        let Some(backend) = &root.manifest.backend else { return Ok(()) };
        let mut own =
            deployment.backend_settings()?.known().as_object().cloned().unwrap_or_default();
        own.retain(|_, value| !value.is_null());
        for config in deployment.settings_with_earlier_names(&own) {
            let (kind, workspace) = (backend.kind.clone(), deployment.state_workspace());
            let settings = BackendSettings::from_record(&json!({"backend": {"config": config}}));
            let address = settings.address(&kind, &root.env)?;
            if let Some(paths) = address.local_paths() {
                let file = root.lasting_dir()?.join(paths.file_of(&workspace));
                let (state, remedy) =
                    (unused_file(&file, None)?, remedy_for_file(root, &file, true));
                found.extend(state.map(|state| LeftBehind::of_file(state, remedy)));
                continue;
            }
            let remedy = "to move it here: write that address out in the backend, run state pull, change it back and run state push";
            remote.push(RemoteState {
                place: address.of_workspace(&workspace).shown,
                source: StateSource { backend: kind, config, workspace },
                remedy: remedy.to_owned(),
                is_guessed: true,
            });
        }
        Ok(())
    }

    /// The backend that `init` has noted in `dir`, unless it is this run's or another target's.
    fn other_backend(&self, dir: &Path) -> Result<Option<(String, BackendSettings)>> {
        let (root, record) = (self.deployment.root, owner::backend_record(dir)?);
        let Some(kind) = record["backend"]["type"].as_str() else { return Ok(None) };
        let settings = BackendSettings::from_record(&record);
        let is_own = Some(settings.address(kind, &root.env)?.shown()) == self.location.address;
        let is_anothers = Owner::of(dir)?.is_some_and(|owner| owner.target != root.label);
        Ok(if is_own || is_anothers { None } else { Some((kind.to_owned(), settings)) })
    }
}

/// The workspace that the native CLI has selected in `dir`, if it is not `own` and nothing overrides it.
fn other_selection(root: &Root, dir: &Path, own: &str) -> Result<Option<String>> {
    if root.env.get("TF_WORKSPACE").is_some() {
        return Ok(None);
    }
    let selected = files::read_text_if_present(&dir.join(SELECTED_WORKSPACE_FILE))?;
    let selected = selected.as_deref().unwrap_or("").trim();
    Ok(if selected.is_empty() || selected == own { None } else { Some(selected.to_owned()) })
}

impl LeftBehind {
    fn of_file(state: StateFile, remedy: String) -> Self {
        Self { place: state.path.display().to_string(), remedy, version: state.version }
    }

    /// Whether the run's own state has gone on from this one, as it has after a copy.
    fn has_become(&self, own: &StateVersion) -> bool {
        self.version.as_ref().is_some_and(|left| {
            !left.lineage.is_empty() && left.lineage == own.lineage && left.serial <= own.serial
        })
    }

    fn warning(&self) -> Problem {
        problem!("this run does not use the state in {}", self.place).fix(&self.remedy)
    }
}

/// For a command that has no stage. `in_use` is the root's own state file.
pub fn warn_of_local_states(root: &Root, in_use: Option<&Path>) -> Result<()> {
    local_states(root, in_use)?.iter().for_each(|state| console::warn(state.warning()));
    Ok(())
}

/// The states from a time when the module had no backend.
fn local_states(root: &Root, in_use: Option<&Path>) -> Result<Vec<LeftBehind>> {
    let mut names = vec![LocalPaths::default().file_of(&root.env.workspace())];
    // The workspace may have come with the backend, which may have no default one.
    let has_left_default =
        root.manifest.backend_traits().chooses_workspace || !root.environment.workspace.is_empty();
    if has_left_default && in_use.is_none() && names[0] != STATE_FILE {
        names.push(STATE_FILE.to_owned());
    }
    let mut dirs = Vec::from_iter(root.home_without_backend());
    dirs.extend(root.state_dir_in_bazel_out());
    dirs.extend(root.native_copies.iter().cloned());

    let (mut found, has_own_state) =
        (Vec::new(), root.manifest.backend.is_some() || in_use.is_some());
    for name in &names {
        for dir in &dirs {
            if let Some(state) = unused_file(&dir.join(name), in_use)? {
                let remedy = remedy_for_file(root, &state.path, has_own_state);
                found.push(LeftBehind::of_file(state, remedy));
            }
        }
        if !root.manifest.disposable_state {
            found.extend(newest_kept(root, name, has_own_state)?);
        }
    }
    Ok(found)
}

/// Each run with disposable state has started afresh and left a state of its own. The newest is the
/// one to go on with.
fn newest_kept(root: &Root, name: &str, has_own_state: bool) -> Result<Option<LeftBehind>> {
    let rescue_dir = root.rescue_dir();
    let kept = errored_state::kept_states(&rescue_dir, name)?;
    if kept.iter().any(KeptState::is_pushed) {
        return Ok(None);
    }
    let mut states = Vec::new();
    for one in kept {
        states.extend(unused_file(&one.file, None)?);
    }
    let Some(newest) = states.pop() else { return Ok(None) };
    let mut remedy = remedy_for_file(root, &newest.path, has_own_state);
    if !states.is_empty() {
        remedy += &format!(
            "\nthat is the newest; {} holds {} more",
            rescue_dir.dir.display(),
            states.len()
        );
    }
    Ok(Some(LeftBehind::of_file(newest, remedy)))
}

/// `None` if the file is the one `in_use`, or has no resources.
fn unused_file(file: &Path, in_use: Option<&Path>) -> Result<Option<StateFile>> {
    if in_use.is_some_and(|own| same_file::is_same_file(own, file).unwrap_or(false)) {
        return Ok(None);
    }
    Ok(StateFile::read(file)?.filter(|state| state.may_have_resources))
}

fn remedy_for_file(root: &Root, file: &Path, has_own_state: bool) -> String {
    let (sealed, hint) = (Some(file).filter(|file| seal::is_sealed(file)), seal::hint_on_key(file));
    let file = console::shell_path(file);
    let workspace = match root.env.workspace().as_str() {
        "default" => String::new(),
        other => format!("TF_WORKSPACE={} ", console::shell_word(other)),
    };
    if has_own_state {
        let push = format!("{workspace}bazel run {} -- state push {file}", root.label.shell_word());
        return format!(
            "to go on with it{hint}: {push}\nafter that, or if it is not needed: rm {file}"
        );
    }
    let way = if root.manifest.disposable_state {
        format!("remove disposable_state from {}", root.manifest.label)
    } else if let Some(sealed) = sealed {
        format!(
            "run {}, and add -state={}",
            seal::command_to_open_state(sealed),
            seal::OPENED_STATE
        )
    } else {
        format!("add -state={file}")
    };
    format!("to go on with it: {way}\nif it is not needed: rm {file}")
}
