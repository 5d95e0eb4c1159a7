//! Takes up local state that lies in another place than the root's own directory.
//!
//! There are two such places. Releases up to 8c1a7e4 kept state in `bazel-out`, and it is moved out of
//! there. A program that drives the engine natively keeps it in its copy of the module. That state is
//! copied, because the program may be used again.
//!
//! A file is complete in its new place before the old one goes. So after a kill there are at worst two
//! equal files, and the next run finishes the move.

use crate::{Root, state_file::StateFile};
use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Context, Problem, Result, console, digest, files, os, problem};
use tf_engine::LocalPaths;
use tf_workspace::ignore_state_in_git;

/// Runs that take state out of one directory wait for each other on this file in it.
const MOVE_LOCK: &str = ".rules_terraform.lock";

/// The older places of one root's state, and its own.
pub struct OlderState<'a> {
    home: &'a Path,
    paths: &'a LocalPaths,
    bazel_out: Option<PathBuf>,
    copies: &'a [PathBuf],
}

impl<'a> OlderState<'a> {
    /// `home` is the directory from which `paths` count.
    pub fn of(root: &'a Root, home: &'a Path, paths: &'a LocalPaths) -> Self {
        let is_inside =
            |name: &String| Path::new(name).is_relative() && path::join("", name).is_some();
        let are_inside = is_inside(&paths.path) && is_inside(&paths.workspace_dir);
        Self {
            home,
            paths,
            bazel_out: root.state_dir_in_bazel_out().filter(|_| *paths == LocalPaths::default()),
            copies: if are_inside { &root.native_copies } else { &[] },
        }
    }

    /// The directory that has the workspace's state now. Nothing is changed.
    pub(crate) fn current_dir(&self, workspace: &str) -> Result<PathBuf> {
        let chosen = self.choose(workspace)??;
        Ok(chosen.map_or(self.home, |(dir, _)| dir).to_owned())
    }

    /// Whether all of the state is still in the copies.
    pub(crate) fn is_only_in_copies(&self) -> Result<bool> {
        for dir in [self.home].into_iter().chain(self.bazel_out.as_deref()) {
            if !self.workspaces_in(dir)?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Brings the state of every workspace home. Fails if `needed` has two states. Any other workspace
    /// that has two is left as it is, until a run needs it.
    pub fn take_up(&self, needed: &str) -> Result<()> {
        let (mut locks, mut workspaces) = (Vec::new(), BTreeSet::new());
        for dir in self.older_dirs() {
            let found = self.workspaces_in(dir)?;
            if !found.is_empty() {
                let lock = fs_err::File::create(dir.join(MOVE_LOCK))?.into_file();
                lock.lock().with_context(|| format!("cannot lock {}", dir.display()))?;
                locks.push(lock);
            }
            workspaces.extend(found);
        }
        for workspace in workspaces {
            match self.choose(&workspace)? {
                Ok(chosen) => self.take(&workspace, chosen)?,
                Err(conflict) if workspace == needed => return Err(conflict),
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn older_dirs(&self) -> impl Iterator<Item = &Path> {
        self.bazel_out.iter().chain(self.copies).map(PathBuf::as_path)
    }

    /// A workspace other than the default one exists as soon as its directory does.
    fn workspaces_in(&self, dir: &Path) -> Result<Vec<String>> {
        let mut workspaces = names_in(&dir.join(&self.paths.workspace_dir))?;
        workspaces.retain(|name| dir.join(&self.paths.workspace_dir).join(name).is_dir());
        let default = dir.join(&self.paths.path);
        if files::has_content(&default) || !backups_of(&default)?.is_empty() {
            workspaces.push("default".to_owned());
        }
        Ok(workspaces)
    }

    /// The state to go on with, and its directory. The inner error says that there are two.
    fn choose(&self, workspace: &str) -> Result<Result<Option<(&Path, StateFile)>>> {
        let name = self.paths.file_of(workspace);
        // The old place comes first, so that a move which another run makes meanwhile cannot hide the state.
        let mut older = Vec::new();
        for dir in self.older_dirs() {
            if let Some(state) = StateFile::read(&dir.join(&name))?
                && !is_seen(&state)?
            {
                older.push((dir, state));
            }
        }
        let mut chosen = StateFile::read(&self.home.join(&name))?.map(|own| (self.home, own));
        for (dir, other) in older {
            let Some((chosen_dir, best)) = &chosen else {
                chosen = Some((dir, other));
                continue;
            };
            let is_copy_of_own = *chosen_dir == self.home && Some(dir) != self.bazel_out.as_deref();
            let is_of_no_use = !other.may_have_resources && !other.has_lineage_of(best);
            if other.content == best.content || is_of_no_use {
                continue;
            }
            if !is_copy_of_own || !follows(&other, best)? {
                return Ok(Err(two_states(workspace, best, &other)));
            }
            chosen = Some((dir, other));
        }
        Ok(Ok(chosen))
    }

    fn take(&self, workspace: &str, chosen: Option<(&Path, StateFile)>) -> Result<()> {
        let name = self.paths.file_of(workspace);
        let own = self.home.join(&name);
        files::create_parent(&own)?;
        let newer = chosen.filter(|(dir, _)| *dir != self.home).map(|(_, state)| state);
        let in_bazel_out = self.bazel_out.as_ref().map(|dir| dir.join(&name));
        if newer.is_some() || in_bazel_out.as_ref().is_some_and(|old| old.exists()) {
            for dir in self.older_dirs().chain([self.home]) {
                refuse_if_locked(&dir.join(&name))?;
            }
        }

        if let Some(old) = &in_bazel_out {
            for backup in backups_of(old)? {
                keep_backup(&own, &backup, &fs_err::read(&backup)?)?;
                fs_err::remove_file(backup)?;
            }
        }
        if let Some(state) = newer {
            if let Some(replaced) = StateFile::read(&own)? {
                keep_backup(&own, &files::with_suffix(&own, ".backup"), &replaced.content)?;
            }
            write_whole(&own, &own, &state.content)?;
            let (from, to) = (state.path.display(), own.display());
            console::note(format_args!("the state in {from} is now kept in {to}"));
        }
        if let Some(old) = &in_bazel_out {
            files::remove(old)?;
            if workspace != "default" {
                // This fails if anything that we do not know is left in it.
                let _ = fs_err::remove_dir(old.with_file_name(""));
            }
        }
        for dir in self.copies {
            if let Some(copy) = StateFile::read(&dir.join(&name))?
                && StateFile::read(&own)?.is_some_and(|own| own.content == copy.content)
                && !is_seen(&copy)?
            {
                let mark = digest::hex_of_bytes(&copy.content);
                files::replace(&seen_mark(&copy.path), mark.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// Whether a native run has made `copy` from `own`. The program copies the root's directory before it
/// runs, so it did if `own` has not changed since.
fn follows(copy: &StateFile, own: &StateFile) -> Result<bool> {
    let written = |state: &StateFile| fs_err::metadata(&state.path)?.modified();
    Ok(copy.has_lineage_of(own) && copy.serial() > own.serial() && written(copy)? >= written(own)?)
}

/// Holds the digest that a copy's state had when it was last the same as the root's own.
fn seen_mark(state: &Path) -> PathBuf {
    let name = state.file_name().unwrap_or_default().to_string_lossy();
    state.with_file_name(format!(".{name}.seen"))
}

/// Whether the root's own state has once been this one, and so has gone on from it.
fn is_seen(state: &StateFile) -> Result<bool> {
    let mark = files::read_if_present(&seen_mark(&state.path))?;
    Ok(mark.is_some_and(|mark| mark == digest::hex_of_bytes(&state.content).as_bytes()))
}

fn two_states(workspace: &str, first: &StateFile, second: &StateFile) -> Problem {
    let describe = |state: &StateFile| match &state.version {
        Some(version) => format!("{} (serial {})", state.path.display(), version.serial),
        None => format!("{} (not readable as state)", state.path.display()),
    };
    let set_aside = |state: &StateFile| {
        let aside = backup_named_by_content(&state.path, &state.content);
        format!("mv {} {}", console::shell_path(&state.path), console::shell_path(&aside))
    };
    problem!(
        "the workspace {workspace:?} has two states, and they differ\n    {}\n    {}",
        describe(first),
        describe(second)
    )
    .fix(format!(
        "see what each holds with state list -state=<file>, and set the other aside\n\
         to go on with the first: {}\nto go on with the second: {}",
        set_aside(second),
        set_aside(first)
    ))
}

fn refuse_if_locked(state: &Path) -> Result<()> {
    if state.try_exists()? && os::is_locked(state)? {
        return Err(problem!("{} has to be moved, but another run has locked it", state.display())
            .fix("wait until that run has ended"));
    }
    Ok(())
}

/// Keeps `content` beside `state`, under the name that `backup` has unless another backup has taken that.
fn keep_backup(state: &Path, backup: &Path, content: &[u8]) -> Result<()> {
    let mut file = state.with_file_name(backup.file_name().unwrap_or_default());
    if files::read_if_present(&file)?.is_some_and(|other| other != content) {
        file = backup_named_by_content(state, content);
    }
    write_whole(state, &file, content)
}

fn backup_named_by_content(state: &Path, content: &[u8]) -> PathBuf {
    files::with_suffix(state, &format!(".{}.backup", &digest::hex_of_bytes(content)[..8]))
}

/// Writes `state` or one of its backups in one step. The unfinished file is named like a backup, so that
/// git ignores even that.
fn write_whole(state: &Path, file: &Path, content: &[u8]) -> Result<()> {
    ignore_state_in_git(state);
    let unfinished = files::with_suffix(state, ".unfinished.backup");
    let mut written = files::create(&unfinished, false)?;
    os::set_mode(&unfinished, 0o600)?;
    written.write_all(content)?;
    written.sync_all()?;
    fs_err::rename(unfinished, file)?;
    // Otherwise a power cut could undo this, and not the removal that follows. Not every system can do it.
    let _ = fs_err::File::open(file.with_file_name("")).and_then(|dir| dir.sync_all());
    Ok(())
}

/// Those that the `state` commands make have the time in their names.
fn backups_of(state: &Path) -> Result<Vec<PathBuf>> {
    let prefix = format!("{}.", state.file_name().unwrap_or_default().to_string_lossy());
    let mut names = names_in(&state.with_file_name(""))?;
    names.retain(|name| name.starts_with(&prefix) && name.ends_with(".backup"));
    Ok(names.iter().map(|name| state.with_file_name(name)).collect())
}

fn names_in(dir: &Path) -> Result<Vec<String>> {
    let entries = match fs_err::read_dir(dir) {
        Err(error) if files::is_absence(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
