//! Connects a stage to its state. For a remote backend `init` has done that already.
//!
//! A run reaches local state that must outlive the stage through links in it. So the engine writes
//! and locks the real file, and a saved plan names only relative paths, which also hold in another
//! checkout or output base. A test may not write outside its sandbox, so it gets a copy.

use crate::{
    Deployment, OlderState, Purpose,
    backend::{NO_BACKEND, StateLocation},
};
use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Context, Result, console, files, os};
use tf_engine::{EngineCommand, LocalPaths, ShownAddress};
use tf_protocol::names::WORKSPACES_DIR;
use tf_workspace::ignore_state_in_git;

/// The local state file of the current workspace.
pub(crate) struct StateLink {
    pub staged: PathBuf,
    pub real: PathBuf,
    /// Another link, for programs, if the engine reaches the state by its absolute path.
    second: Option<PathBuf>,
}

/// The file beside local state in which the engine notes who holds the lock.
pub(crate) struct LockInfo {
    file: PathBuf,
    state: PathBuf,
    /// A native run would then copy an empty state file over its own state, so none may stay.
    is_copied_natively: bool,
}

impl LockInfo {
    /// The engine removes only our link to it. A stale one does no harm, so a failure is no error.
    pub fn remove_if_stale(&self) {
        if !os::is_locked(&self.state).unwrap_or(false) {
            let _ = fs_err::remove_file(&self.file);
            let is_empty = self.state.symlink_metadata().is_ok_and(|state| state.len() == 0);
            if is_empty && self.is_copied_natively {
                let _ = fs_err::remove_file(&self.state);
            }
        }
    }
}

impl Deployment<'_> {
    /// Makes the state at `location` reachable, and gives the link if that takes one. An engine that
    /// finds no state removes the link as it unlocks, so a command that writes needs this done again.
    pub(crate) fn link_state(
        &mut self,
        location: &StateLocation,
        writes: bool,
    ) -> Result<Option<StateLink>> {
        let Some(paths) = &location.local else { return Ok(None) };
        if self.root.purpose != Purpose::Run {
            return self.copy_state(paths).map(|()| None);
        }
        let Some(home) = self.root.local_state_home()? else { return Ok(None) };
        let dir = self.gather_state(paths, &home)?;
        self.link_files(paths, &dir, writes).map(Some)
    }

    /// Brings older state into `home`, and gives the directory whose state the command is to use.
    fn gather_state(&self, paths: &LocalPaths, home: &Path) -> Result<PathBuf> {
        // With that flag the user can look into each of two states.
        if self.invocation.has("state") {
            return Ok(home.to_owned());
        }
        let (older, workspace) = (OlderState::of(self.root, home, paths), self.workspace());
        // Once there is state in `home`, native runs start from that. Merely to look must not change them.
        if !self.invocation.command().writes_state() && older.is_only_in_copies()? {
            return older.current_dir(&workspace);
        }
        older.take_up(&workspace)?;
        Ok(home.to_owned())
    }

    /// Says which state the deployment's command is about to plan from or to write, if it does either.
    pub(crate) fn announce_state(&mut self, location: &StateLocation, link: Option<&StateLink>) {
        let address = match (self.invocation.values("state").last(), link) {
            (Some(file), _) if location.local.is_some() => Some(ShownAddress::of_local_file(file)),
            (_, Some(link)) => Some(ShownAddress::of_local_file(link.real.display())),
            (_, None) => location.address.clone(),
        };
        let command = self.invocation.command();
        if self.root.purpose == Purpose::Run
            && (command.writes_state() || command == EngineCommand::Plan)
        {
            let shown = match &address {
                Some(address) => self.mask_address(&address.to_string()),
                None if self.root.manifest.disposable_state => NO_BACKEND.to_owned(),
                None => "none (with no checkout, state is disposable)".to_owned(),
            };
            let (label, command) = (&self.root.label, self.invocation.name());
            let workspace = self.state_workspace();
            console::note(format_args!(
                "{label} {command}: backend {shown}, workspace {workspace}"
            ));
        }
        self.runner.recorder.state_address = address;
    }

    fn link_files(&mut self, paths: &LocalPaths, home: &Path, writes: bool) -> Result<StateLink> {
        let (work_dir, workspace) = (self.stage.work_dir.clone(), self.workspace());
        let file = paths.file_of(&workspace);
        let mut link = StateLink::new(work_dir.join(&file), home.join(&file));
        if writes && workspace != "default" {
            fs_err::create_dir_all(home.join(&paths.workspace_dir))?;
        }
        if writes || link.real.try_exists()? {
            ignore_state_in_git(&link.real);
        }
        // A state among the module's files has been read so far, and the link is about to replace it.
        let is_among_files = self.stage_path_of(&file).is_some()
            && link.staged.symlink_metadata().is_ok_and(|staged| staged.is_file());
        if writes && is_among_files && !link.real.try_exists()? {
            files::replace_with_mode(&link.real, &fs_err::read(&link.staged)?, Some(0o600))?;
        }

        // A command that only reads must not leave empty files behind, so it links only what exists.
        let writes_default = writes && workspace == "default";
        self.link_file(home, &paths.workspace_dir, false)?;
        // A link to nothing would fail `fileset` and `archive_file`. So a first backup is made in the
        // stage and moved later, and the other two files are those that taking the lock creates.
        self.link_file(home, &format!("{}.backup", paths.path), false)?;
        let takes_lock = self.invocation.command() != EngineCommand::Console
            && self.invocation.values("lock").last() != Some("false");
        let is_linked = self.link_file(home, &paths.path, writes_default)?;
        if is_linked && !takes_lock && !home.join(&paths.path).try_exists()? {
            fs_err::OpenOptions::new().append(true).create(true).open(home.join(&paths.path))?;
        }
        if is_linked {
            let (dir, name) = path::split(&paths.path);
            let info =
                path::child(dir, &format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(name)));
            if takes_lock {
                // A run that waits for the lock gives up unless it can read who holds it.
                self.link_file(home, &info, true)?;
            }
            self.lock_info = Some(LockInfo {
                file: home.join(info),
                state: home.join(&paths.path),
                is_copied_natively: self.root.is_copied_natively,
            });
        }
        if writes && self.invocation.applies() {
            link.second = self.share_in_own_place(&link)?;
        }
        Ok(link)
    }

    /// A program may also look for the state where it lies in the checkout, and not beside the engine.
    fn share_in_own_place(&self, link: &StateLink) -> Result<Option<PathBuf>> {
        let place = self.stage.stage_path_of(&link.real);
        let Some(place) = place.filter(|_| link.staged == link.real) else { return Ok(None) };
        files::create_parent(&link.real)?;
        fs_err::OpenOptions::new().append(true).create(true).open(&link.real)?;
        let staged = self.stage.own_path(&place)?;
        files::remove(&staged)?;
        if !self.stage.share(&link.real, &staged)? {
            os::symlink(&self.stage.safe_link_to(&link.real, &staged)?, &staged)?;
        }
        Ok(Some(staged))
    }

    /// Links `name`, which counts from the module's directory, and tells whether it did.
    fn link_file(&self, home: &Path, name: &str, even_if_absent: bool) -> Result<bool> {
        let real = home.join(name);
        let Some(stage_path) = self.stage_path_of(name) else { return Ok(false) };
        if !even_if_absent && !real.try_exists()? {
            // The engine may yet make it in the stage, and git must not take it in.
            self.stage.hide(vec![self.stage.top.join(stage_path)])?;
            return Ok(false);
        }
        // Through a link to a directory of the checkout, this would remove the real state.
        let staged = self.stage.own_path(&stage_path)?;
        files::remove(&staged)?;
        files::create_parent(&real)?;
        // A program may back the state up, or commit it. The engine writes the file in place.
        if self.stage.is_whole_copy() && !name.ends_with(".lock.info") {
            if even_if_absent {
                fs_err::OpenOptions::new().append(true).create(true).open(&real)?;
            }
            if self.stage.share(&real, &staged)? {
                return Ok(true);
            }
        }
        os::symlink(&self.stage.safe_link_to(&real, &staged)?, &staged)
            .context("local state needs symbolic links")
            .fix("allow them, or use a remote backend")?;
        Ok(true)
    }

    fn copy_state(&mut self, paths: &LocalPaths) -> Result<()> {
        let file = self.without_stage(&paths.file_of(&self.workspace()));
        // The engine reads any other path where it is.
        if let Some(stage_path) = self.stage_path_of(&file)
            && let Some(home) = self.root.local_state_home()?
        {
            let dir = OlderState::of(self.root, &home, paths).current_dir(&self.workspace())?;
            if dir.join(&file).try_exists()? {
                self.stage.add_state_copy(&dir.join(&file), &stage_path)?;
            }
        }
        Ok(())
    }

    /// Turns a path that was made from `path.cwd` into one from the module's directory.
    fn without_stage(&self, file: &str) -> String {
        match Path::new(file).strip_prefix(&self.stage.top) {
            Ok(inside) => path::relative(&self.root.manifest.root, &files::slashed(inside)),
            Err(_) => file.to_owned(),
        }
    }

    /// `None` if the path is absolute, or climbs out of the workspace.
    fn stage_path_of(&self, file: &str) -> Option<String> {
        if Path::new(file).is_absolute() {
            return None;
        }
        path::join(&self.root.manifest.root, &file.replace('\\', "/"))
    }
}

/// The `init` flags that send a local backend straight to the checkout, if neither links nor a copy
/// can reach its state.
pub(crate) fn flags_for_absolute_paths(
    deployment: &Deployment,
    location: &StateLocation,
) -> Result<Option<Vec<String>>> {
    let Some(paths) = &location.local else { return Ok(None) };
    let (root, stage) = (deployment.root, &deployment.stage);
    let is_outside_stage = |value: &str| {
        let path = Path::new(value);
        path.is_absolute() && !path.starts_with(&stage.top) && stage.original_of(path).is_none()
    };
    let is_reachable = if root.purpose == Purpose::Run {
        // The two links must not lie inside one another.
        let can_link_path = (deployment.stage_path_of(&paths.path))
            .is_some_and(|staged| staged.split('/').all(|part| part != WORKSPACES_DIR));
        (can_link_path || is_outside_stage(&paths.path))
            && (paths.workspace_dir == WORKSPACES_DIR || is_outside_stage(&paths.workspace_dir))
    } else {
        let file = deployment.without_stage(&paths.file_of(&deployment.workspace()));
        deployment.stage_path_of(&file).is_some()
            || is_outside_stage(&file)
            || !root.source_dir()?.join(&file).try_exists()?
    };
    if is_reachable {
        return Ok(None);
    }

    let (checkout, home) = (root.launch.require_workspace()?, root.lasting_dir()?);
    let flag = |name: &str, value: &str| {
        let original = match Path::new(value).strip_prefix(&stage.top) {
            Ok(inside) => Some(checkout.join(inside)),
            Err(_) => stage.original_of(Path::new(value)),
        };
        let real = original.map_or_else(|| home.join(value), |is| root.launch.lasting_path(&is));
        format!("-backend-config={name}={}", real.display())
    };
    let reconfigure = "-reconfigure".to_owned();
    Ok(Some(vec![
        flag("path", &paths.path),
        flag("workspace_dir", &paths.workspace_dir),
        reconfigure,
    ]))
}

impl StateLink {
    pub fn new(staged: PathBuf, real: PathBuf) -> Self {
        Self { staged, real, second: None }
    }

    /// For when a command that writes has ended. A driver must not find the second link, and copy it.
    pub fn finish(&self) -> Result<()> {
        self.move_backups()?;
        Ok(self.second.iter().try_for_each(|link| files::remove(link))?)
    }

    /// The engine puts backups beside the link. Those of the `state` commands have the time in their names.
    fn move_backups(&self) -> Result<()> {
        let staged_dir = self.staged.with_file_name("");
        if !staged_dir.try_exists()? {
            return Ok(());
        }
        let prefix = format!("{}.", self.real.file_name().unwrap_or_default().to_string_lossy());
        for entry in fs_err::read_dir(staged_dir)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let kept = self.real.with_file_name(&name);
            if entry.file_type()?.is_file()
                && name.starts_with(&prefix)
                && name.ends_with(".backup")
                && !kept.exists()
            {
                fs_err::copy(entry.path(), kept)?;
                fs_err::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
