//! Repeats in the user's checkout what a process has changed in the stage, and loses nothing on the way.
//!
//! A file that the run seems to replace may be one that `exclude` hid, or one that somebody has changed
//! since. Such a version is kept aside first. So is any file of the run's that the checkout refuses.

use crate::{
    Stage, WrittenFiles, fill, git, new_run_id, slot,
    snapshot::{Change, Stamp, may_be_shared},
};
use std::{
    io,
    path::{Path, PathBuf},
};
use tf_base::{Context, Problem, Result, console, digest, files, os, problem};
use tf_protocol::names;

const MOST_NAMES_SHOWN: usize = 10;

pub(crate) struct Delivery<'a> {
    stage: &'a Stage,
    run_id: String,
    problems: Vec<Problem>,
    /// False if a file of the run's is nowhere but in the stage.
    is_all_safe: bool,
    written: Vec<PathBuf>,
    removed: Vec<PathBuf>,
    /// The user's versions that were kept aside before they were replaced or removed.
    replaced: Vec<(PathBuf, PathBuf)>,
    /// The run's own files that were kept aside and not delivered.
    held_back: Vec<PathBuf>,
    has_changed_git: bool,
}

/// A change, and the user's file that it is about.
struct Item<'a> {
    change: &'a Change,
    to: PathBuf,
    /// Whether the run has made a directory that the checkout has already, perhaps with another mode.
    is_directory_there: bool,
}

impl<'a> Delivery<'a> {
    pub fn new(stage: &'a Stage) -> Self {
        Self {
            stage,
            run_id: new_run_id(),
            problems: Vec::new(),
            is_all_safe: true,
            written: Vec::new(),
            removed: Vec::new(),
            replaced: Vec::new(),
            held_back: Vec::new(),
            has_changed_git: false,
        }
    }

    /// A directory must come before what it holds.
    pub fn deliver(&mut self, changes: &[&Change]) {
        let (mut plain, mut gits) = (Vec::new(), Vec::new());
        for &change in changes {
            let Some(to) = self.destination(&change.path) else {
                self.hold_back(change);
                continue;
            };
            let is_new = !change.before.is_some_and(Stamp::is_directory);
            let is_directory_there = is_new && to.symlink_metadata().is_ok_and(|is| is.is_dir());
            let items = if self.is_gits(change) { &mut gits } else { &mut plain };
            items.push(Item { change, to, is_directory_there });
        }
        let has_new_index = gits.iter().any(|item| self.is_index(item));
        let has_every_commit = self.deliver_to_git(gits);
        self.repeat(&plain);
        if let Some(repository) = &self.stage.repository
            && has_every_commit
            && has_new_index
        {
            let outcome =
                repository.deliver_index().context("git's index in the checkout is out of date");
            self.problems.extend(outcome.fix("see git status").err());
        }
    }

    /// Says what has happened. Tells whether every file is safe, and what has gone wrong.
    pub fn finish(mut self) -> (bool, Result<()>) {
        self.announce();
        if let Some(checkout) = &self.stage.layout.checkout {
            let label = &self.stage.rescue_dir().label;
            self.problems
                .extend(WrittenFiles::add(&checkout.workspace, label, &self.written).err());
        }
        (self.is_all_safe, Problem::check(self.problems))
    }

    fn destination(&self, staged: &Path) -> Option<PathBuf> {
        let moves = self.stage.moved.iter();
        let moves =
            moves.filter_map(|(dir, source)| Some((staged.strip_prefix(dir).ok()?, source)));
        match moves.min_by_key(|(rest, _)| rest.components().count()) {
            Some((rest, source)) => Some(source.components().chain(rest.components()).collect()),
            None => self.stage.original_of(staged),
        }
    }

    /// Whether it lies in a `.git`.
    fn is_gits(&self, change: &Change) -> bool {
        change.path.strip_prefix(&self.stage.slot.dir).is_ok_and(git::is_inside)
    }

    /// Removals come first, because a directory may have taken the place of a file.
    fn repeat(&mut self, items: &[Item]) {
        for item in items.iter().rev() {
            let outcome = self.remove(item);
            self.problems.extend(outcome.err());
        }
        for item in items {
            if let Err(problem) = self.write(item) {
                // The file may be the only copy of a key.
                let kept = self.held_back.len();
                self.hold_back(item.change);
                self.problems.push(match self.held_back.split_off(kept).pop() {
                    Some(kept) => {
                        problem.fix(format!("the run's version is kept in {}", kept.display()))
                    }
                    None => problem,
                });
            }
        }
        // Only now, since a directory may no longer be one that can be written.
        for Item { change, to, is_directory_there } in items.iter().rev() {
            if let Some(Stamp::Directory { mode }) = change.now
                && !is_directory_there
                && to.is_dir()
            {
                self.problems.extend(os::set_mode(to, mode).err().map(Problem::from));
            }
        }
    }

    /// Does nothing unless the entry is gone, or is now of another kind.
    fn remove(&mut self, Item { change, to, .. }: &Item) -> Result<()> {
        let Some(before) = change.before else { return Ok(()) };
        let found = match fs_err::symlink_metadata(to) {
            Err(error) if files::is_absence(&error) => return Ok(()),
            found => found?,
        };
        let stays = match change.now {
            // A link of ours stands for a real file. What takes its place is a new version of that.
            Some(Stamp::File { .. }) => before.is_file() || found.is_file(),
            Some(Stamp::Directory { .. }) => before.is_directory(),
            Some(Stamp::Link { .. }) | None => false,
        };
        if stays {
            return Ok(());
        }
        if found.is_dir() {
            // It may hold what the run has not seen.
            return match fs_err::remove_dir(to) {
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
                outcome => Ok(outcome?),
            };
        }
        self.keep_if_unseen(change, to)?;
        fs_err::remove_file(to).fix("remove it yourself")?;
        if change.now.is_none() && !self.is_gits(change) {
            self.removed.push(to.clone());
        }
        Ok(())
    }

    fn write(&mut self, Item { change, to, .. }: &Item) -> Result<()> {
        let from = &change.path;
        match change.now {
            None => return Ok(()),
            Some(Stamp::Directory { .. }) if to.is_dir() => return Ok(()),
            Some(Stamp::Directory { .. }) => return Ok(os::create_private_dir(to)?),
            Some(Stamp::Link { .. }) => {
                let written = fs_err::read_link(from)?;
                // A program has copied or moved one of our own links, to the user's file or to our memory.
                let is_ours = written.iter().any(|part| part == slot::SCRATCH)
                    || os::is_path_in_memory(&written);
                if is_ours {
                    return Ok(());
                }
                // A link into the stage would lead nowhere once that is gone.
                let target = self.stage.original_of(&written).unwrap_or(written);
                if to.is_symlink() || to.is_file() {
                    self.keep_if_unseen(change, to)?;
                    fs_err::remove_file(to)?;
                }
                fill::link(&target, to)?;
            }
            Some(Stamp::File { mode, modified, .. }) => {
                if !has_same_content(from, to)? {
                    self.refuse_second_state(change, to)?;
                    self.keep_if_unseen(change, to)?;
                    replace(from, to)?;
                } else if os::mode(&fs_err::metadata(to)?) == mode {
                    // Tools such as `make` go by the time, but that alone is not worth a message.
                    if fs_err::metadata(to)?.modified()? < modified {
                        os::set_modified(to, modified)?;
                    }
                    return Ok(());
                } else {
                    os::set_mode(to, mode)?;
                }
            }
        }
        if self.is_gits(change) {
            self.has_changed_git = true;
        } else {
            self.written.push(to.clone());
        }
        Ok(())
    }

    /// Whether the stage started with a copy of the file as it is now.
    fn was_seen(&self, change: &Change, file: &Path) -> Result<bool> {
        match fs_err::metadata(file) {
            Ok(metadata) => Ok(match change.before {
                // Making a hard link counts as a change.
                Some(Stamp::File { size, modified, .. })
                    if may_be_shared(file.file_name().unwrap_or_default(), size) =>
                {
                    (metadata.len(), metadata.modified()?) == (size, modified)
                }
                Some(Stamp::File { .. }) => os::last_change(&metadata)? <= self.stage.created,
                _ => false,
            }),
            Err(error) if files::is_absence(&error) => Ok(change.before.is_none()),
            Err(error) => Err(error.into()),
        }
    }

    /// Each of the two may be the only record of some resources, so somebody has to look.
    fn refuse_second_state(&self, change: &Change, file: &Path) -> Result<()> {
        let is_state = file.ends_with(names::STATE_FILE);
        if is_state && files::has_content(file) && !self.was_seen(change, file)? {
            return Err(problem!(
                "both this run and something else have written the state {}",
                file.display()
            ));
        }
        Ok(())
    }

    fn keep_if_unseen(&mut self, change: &Change, file: &Path) -> Result<()> {
        let is_only_a_link = file.is_symlink() && !change.now.is_some_and(Stamp::is_file);
        if file.is_file() && !is_only_a_link && !self.was_seen(change, file)? {
            let name = self.stage.layout.name_of(&change.path);
            let kept = self.stage.rescue_dir().keep_copy(&self.run_id, "replaced", &name, file)?;
            self.replaced.push((file.to_owned(), kept));
        }
        Ok(())
    }

    /// Keeps the run's version of a file aside.
    fn hold_back(&mut self, change: &Change) {
        if change.now.is_some_and(Stamp::is_file) {
            let name = self.stage.layout.name_of(&change.path);
            match self.stage.rescue_dir().keep_copy(&self.run_id, "", &name, &change.path) {
                Ok(kept) => self.held_back.push(kept),
                Err(problem) => {
                    self.is_all_safe = false;
                    self.problems
                        .push(problem.fix(format!("it is still at {}", change.path.display())));
                }
            }
        }
    }

    fn is_index(&self, item: &Item) -> bool {
        self.stage.repository.as_ref().is_some_and(|git| git.index() == item.change.path)
    }

    /// Here the checkout wins if both have changed a file, so that nobody's commit drops off a branch.
    /// Tells whether each branch is now where the run has left it.
    fn deliver_to_git(&mut self, mut items: Vec<Item>) -> bool {
        items.retain(|item| !self.is_index(item) && !git::is_lock(&item.to));
        // Even `git status` writes a submodule's index anew.
        items.retain(|Item { change, to, .. }| {
            !(git::is_index(&change.path) && git::have_same_entries(&change.path, to))
        });
        let (mut objects, others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| git::is_object(&item.change.path));
        objects.retain(|Item { change, to, .. }| match change.now {
            Some(_) => !to.exists(),
            // Unless the whole repository is gone, a new commit of the user's may still need it.
            None => change.path.ancestors().any(|dir| dir.ends_with(".git") && !dir.exists()),
        });
        self.repeat(&objects);

        let (contested, free): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|item| self.is_contested(item));
        let mut has_every_commit = true;
        for Item { change, to, .. } in &contested {
            if git::is_branch(&change.path) {
                has_every_commit = false;
                let commit = fs_err::read_to_string(&change.path).unwrap_or_default();
                let problem =
                    problem!("both this run and something else have moved {}", to.display());
                self.problems.push(problem.fix(format!(
                    "the checkout has the run's files, so commit them again. The run's own commit is {}",
                    commit.trim()
                )));
            }
            self.hold_back(change);
        }
        self.repeat(&free);
        has_every_commit
    }

    /// Whether the checkout's version has changed during the run, and not in the same way.
    fn is_contested(&self, Item { change, to, .. }: &Item) -> bool {
        let is_file = change.now.or(change.before).is_some_and(Stamp::is_file);
        let is_same = match change.now {
            Some(_) => has_same_content(&change.path, to).unwrap_or(false),
            None => !to.exists(),
        };
        is_file && !is_same && !self.was_seen(change, to).unwrap_or(false)
    }

    fn announce(&self) {
        let workspace = self.stage.layout.checkout.as_ref().map(|checkout| &checkout.workspace);
        let shown = |path: &PathBuf| {
            workspace
                .and_then(|top| path.strip_prefix(top).ok())
                .unwrap_or(path)
                .display()
                .to_string()
        };
        for (what, paths) in [
            ("this run has written", &self.written),
            ("this run has removed", &self.removed),
            (
                "what this run has written cannot go to the checkout, and is kept in",
                &self.held_back,
            ),
        ] {
            let mut names = Vec::from_iter(paths.iter().take(MOST_NAMES_SHOWN).map(shown));
            if paths.len() > names.len() {
                names.push(format!("and {} more", paths.len() - names.len()));
            }
            if !names.is_empty() {
                console::note(format_args!("{what} {}", names.join(", ")));
            }
        }
        if self.has_changed_git {
            console::note("this run has changed the git repository");
        }
        let [(first, kept), others @ ..] = &self.replaced[..] else { return };
        console::note(format_args!(
            "this run has replaced or removed a version of {} that it had no copy of. That version is kept in {}",
            shown(first),
            kept.display()
        ));
        if !others.is_empty() {
            console::note(format_args!(
                "more such files are kept below the same `replaced` directory: {}",
                others.len()
            ));
        }
    }
}

fn has_same_content(file: &Path, other: &Path) -> Result<bool> {
    Ok(other.is_file()
        && fs_err::metadata(file)?.len() == fs_err::metadata(other)?.len()
        && digest::of_file(file)? == digest::of_file(other)?)
}

/// In one step, and through any link, as the process would have written it.
fn replace(from: &Path, to: &Path) -> Result<()> {
    let to = files::behind_links(to);
    let copy = || -> io::Result<()> {
        files::create_parent(&to)?;
        let temporary = tempfile::NamedTempFile::new_in(to.with_file_name(""))?.into_temp_path();
        fill::copy_with_time(from, &temporary, &fs_err::metadata(from)?)?;
        temporary.persist(&to).map_err(|failure| failure.error)
    };
    copy().with_context(|| format!("cannot write {}", to.display()))
}
