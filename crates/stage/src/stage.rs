//! The stage: a private, locked directory in which a process runs on a copy of the sources.
//!
//! Its path depends on the target alone, because roots read `path.cwd` and store it in their state.
//! It is emptied after each run, but only once all that the run has written is safe elsewhere.

use crate::{
    Checkout, RescueDir, Snapshot, fill,
    git::Repository,
    layout::Layout,
    precious,
    rescue::StageRecord,
    seal::Recipients,
    slot::{self, Leftover, Slot},
    snapshot::Listings,
};
use std::{
    cell::RefCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};
use tf_address::path;
use tf_base::{Problem, Result, console, digest, files, os};

pub struct StageOptions<'a> {
    /// Names the target, and says where its state goes if any is left in the stage.
    pub rescue_dir: RescueDir,
    /// Whether the stage must lie where a restart of the machine does not wipe it.
    pub survives_restart: bool,
    /// The last part of [`Stage::fixed_top`].
    pub top_name: &'a str,
    /// The stage path in which the process runs.
    pub work_dir: &'a str,
    /// What the stage stands for, if the run may see and change that.
    pub checkout: Option<Checkout>,
    /// Whether the directories above the top must have the names that they have in the repository.
    pub has_native_names: bool,
    /// Whether what is written in the workspace must outlast the stage. State always does.
    pub keeps_files: bool,
    /// Whether the run may write the stage's path into files or outputs. That path then leads to the
    /// checkout once the run has ended.
    pub may_tell_path: bool,
}

pub struct Stage {
    pub(crate) slot: Slot,
    pub(crate) record: StageRecord,
    pub(crate) layout: Layout,
    /// Stands for the top of the workspace.
    pub top: PathBuf,
    /// Where the process runs.
    pub work_dir: PathBuf,
    /// A moment before anything was copied into it.
    pub(crate) created: SystemTime,
    pub(crate) keeps_files: bool,
    pub(crate) may_tell_path: bool,
    /// In a whole copy, each directory that has been copied, and its copy.
    pub(crate) copied: Vec<(PathBuf, PathBuf)>,
    /// Whether it may hold the only copy of a file, even after it has been closed.
    pub(crate) must_stay: bool,
    /// The directories that were read while the stage was filled, and need not be for [`Self::baseline`].
    pub(crate) listed: Listings,
    /// Present in a whole copy of a git repository.
    pub(crate) repository: Option<Repository>,
    /// The stage as it would be if no process had run. All that differs from it is delivered.
    pub(crate) baseline: RefCell<Snapshot>,
    /// What is ours, with all below it, and so is never delivered.
    pub(crate) claimed: RefCell<BTreeSet<PathBuf>>,
    /// What we have made differ from the checkout.
    pub(crate) hidden: RefCell<BTreeSet<PathBuf>>,
    /// Each directory that stands for one of the user's that lies elsewhere, and that one.
    pub(crate) moved: Vec<(PathBuf, PathBuf)>,
}

impl Stage {
    /// Claims an empty stage, and has `fill` put the files into it.
    pub fn create(
        options: StageOptions,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Self> {
        let StageOptions { mut rescue_dir, work_dir, checkout, .. } = options;
        rescue_dir.sealed_to = Recipients::for_kept_files()?;
        let mut homes = Vec::new();
        if options.survives_restart
            && let Some(dir) = os::user_state_dir()
        {
            homes.push(dir.join("rules_terraform/stages"));
        }
        homes.push(os::fixed_temporary_dir());
        homes.push(std::env::temp_dir().join("rules_terraform-stages"));
        let clear = |dir: &Path, leftover| clear_leftover(dir, leftover, &rescue_dir);
        let slot = Slot::claim(homes.into_iter(), &rescue_dir.label, clear)?;

        let layout = Layout::new(&slot.dir, options.top_name, checkout, options.has_native_names);
        let top = layout.top.clone();
        let top_in_slot = files::slashed(top.strip_prefix(&slot.dir)?);
        let mut stage = Self {
            record: StageRecord::new(rescue_dir, &top_in_slot, work_dir),
            work_dir: if work_dir.is_empty() { top.clone() } else { top.join(work_dir) },
            slot,
            layout,
            top,
            created: SystemTime::now(),
            keeps_files: options.keeps_files,
            may_tell_path: options.may_tell_path,
            copied: Vec::new(),
            listed: Listings::new(),
            must_stay: false,
            repository: None,
            baseline: RefCell::default(),
            claimed: RefCell::default(),
            hidden: RefCell::default(),
            moved: Vec::new(),
        };
        let scratch = fs_err::create_dir(stage.scratch("")).map_err(Problem::from);
        match scratch.and_then(|()| fill(&mut stage)).and_then(|()| stage.start_watching()) {
            Ok(()) => Ok(stage),
            Err(problem) => {
                stage.slot.release(&[]);
                Err(problem.context("cannot stage the module"))
            }
        }
    }

    fn start_watching(&mut self) -> Result<()> {
        self.layout.link_fixed_path()?;
        // We only ever replace a file, and that shows in its directory. The clock of a disk is a coarse one.
        let long_ago = self.created - Duration::from_millis(50);
        let mut listed = std::mem::take(&mut self.listed);
        listed.retain(|dir, _| {
            dir.metadata().and_then(|dir| os::last_change(&dir)).is_ok_and(|time| time < long_ago)
        });
        let baseline = Snapshot::of_slot_with(&self.slot.dir, listed)?;
        self.record.note_staged_state(&self.top, &baseline)?;
        self.baseline.replace(baseline);
        self.record.save(&self.slot.dir)?;
        if self.keeps_files { self.watch(&self.layout.base) } else { Ok(()) }
    }

    /// Whether it has the path that a run of the target normally gets.
    pub fn has_usual_path(&self) -> bool {
        self.slot.is_usual
    }

    /// Another path to the top, or the same one. It does not depend on the checkout or on the release.
    pub fn fixed_top(&self) -> &Path {
        &self.layout.fixed_top
    }

    /// The user's file that a path in the stage stands for, by either way to the top.
    pub fn original_of(&self, staged: &Path) -> Option<PathBuf> {
        self.layout.original_of(staged)
    }

    /// The way down to the top from the highest directory that stands for one of the user's.
    pub fn path_of_top(&self) -> String {
        files::slashed(self.top.strip_prefix(&self.layout.base).unwrap_or(&self.top))
    }

    /// The directory that stands for the top of the git repository, if the stage has native names.
    /// Otherwise the top.
    pub fn repository_top(&self) -> &Path {
        let checkout = self.layout.checkout.as_ref();
        checkout.and_then(|is| self.layout.staged_above(&is.repository)).unwrap_or(&self.top)
    }

    /// Whether no link stands for a part of the workspace.
    pub fn is_whole_copy(&self) -> bool {
        !self.copied.is_empty()
    }

    /// The name and the value of a setting that each git in the stage needs.
    pub fn git_setting(&self) -> Option<(String, PathBuf)> {
        self.repository.as_ref().map(Repository::setting)
    }

    /// Links the checkout's neighbours beside the top of the stage, for paths that climb out of it.
    pub fn link_neighbours(&self) -> Result<()> {
        self.layout.link_neighbours()
    }

    /// The text for a link at `link` that leads to the user's `original`, but only from there. `cp -r`
    /// copies a link's text, so a program that trims its copy cannot reach the original through it.
    pub fn safe_link_to(&self, original: &Path, link: &Path) -> Result<PathBuf> {
        let way_out = self.scratch(&digest::fingerprint(&[&original.to_string_lossy()]));
        if !way_out.is_symlink() {
            fill::link(original, &way_out)?;
        }
        let dir = link.parent().unwrap_or(link);
        Ok(path::relative(&files::slashed(dir), &files::slashed(&way_out)).into())
    }

    /// For a reader that takes a link's text from its own directory, and not from the link's.
    pub fn make_fixed_path_absolute(&self) -> Result<()> {
        if self.fixed_top() != self.top {
            fs_err::remove_file(self.fixed_top())?;
            fill::link(&self.top, self.fixed_top())?;
        }
        Ok(())
    }

    /// Has what is written below `stage_path` delivered to `source`, another directory of the checkout.
    pub fn note_moved(&mut self, stage_path: &str, source: &str) {
        let original = self.original_of(&self.top.join(source));
        self.moved.extend(original.map(|original| (self.top.join(stage_path), original)));
    }

    /// The path at which to write `stage_path` so that the write cannot reach the checkout before the
    /// run ends. Each link on the way that leads out of the stage becomes a real directory of links.
    pub fn private_path(&self, stage_path: &str) -> Result<PathBuf> {
        let (parent, name) = path::split(stage_path);
        let mut dir = self.top.clone();
        for part in parent.split('/').filter(|part| !part.is_empty()) {
            if part == ".." {
                dir.pop();
                continue;
            }
            dir.push(part);
            if !dir.is_symlink() {
                continue;
            }
            let real = dir.canonicalize().ok();
            if let Some(real) = real.as_ref().filter(|real| real.starts_with(&self.layout.base)) {
                dir.clone_from(real);
                continue;
            }
            fs_err::remove_file(&dir)?;
            fs_err::create_dir(&dir)?;
            // A link that leads nowhere leaves the directory empty.
            for entry in real.map(fs_err::read_dir).transpose()?.into_iter().flatten() {
                let entry = entry?;
                fill::link(&entry.path(), &dir.join(entry.file_name()))?;
            }
            self.take_as_given(vec![dir.clone()])?;
        }
        fs_err::create_dir_all(&dir)?;
        Ok(dir.join(name))
    }

    /// Says that whatever lies at these stage paths, now or later, is ours. It is not delivered, and git
    /// does not see it. Gives each one's [`Self::private_path`].
    pub fn claim<S: AsRef<str>>(&self, stage_paths: &[S]) -> Result<Vec<PathBuf>> {
        let paths = stage_paths.iter().map(|name| self.private_path(name.as_ref()));
        let paths = paths.collect::<Result<Vec<_>>>()?;
        precious::note_claims(&self.slot.dir, &paths)?;
        self.claimed.borrow_mut().extend(paths.clone());
        self.hide(paths.clone())?;
        Ok(paths)
    }

    /// [`Self::claim`] for one path.
    pub fn own_path(&self, stage_path: &str) -> Result<PathBuf> {
        Ok(self.claim(&[stage_path])?.swap_remove(0))
    }

    /// Keeps from git that these paths differ from the checkout. What a process writes there is delivered.
    pub fn hide(&self, mut paths: Vec<PathBuf>) -> Result<()> {
        paths.retain(|path| self.hidden.borrow_mut().insert(path.clone()));
        self.repository.as_ref().map_or(Ok(()), |repository| repository.hide(&paths))
    }

    /// Makes `staged` the very file that `original` is, also to git, and tells whether it could. That
    /// takes a whole copy on the same disk.
    pub fn share(&self, original: &Path, staged: &Path) -> Result<bool> {
        if !self.is_whole_copy()
            || fs_err::hard_link(files::behind_links(original), staged).is_err()
        {
            return Ok(false);
        }
        if self.hidden.borrow_mut().remove(staged)
            && let Some(repository) = &self.repository
        {
            repository.show(staged)?;
        }
        Ok(true)
    }

    /// The stage path of one of the user's files, if a whole copy has a place for it. It may start with `../`.
    pub fn stage_path_of(&self, original: &Path) -> Option<String> {
        let (repository, copy) = self.copied.first()?;
        Some(self.layout.name_of(&copy.join(original.strip_prefix(repository).ok()?)))
    }

    /// Does `work`, whose changes to the stage are ours and no process's.
    pub fn rearrange(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let before = Snapshot::of_slot(&self.slot.dir)?;
        let outcome = work();
        let mut changed = Vec::<PathBuf>::new();
        for change in Snapshot::of_slot(&self.slot.dir)?.changes_since(&before) {
            if !changed.last().is_some_and(|dir| change.path.starts_with(dir)) {
                changed.push(change.path);
            }
        }
        Problem::of_both(outcome, self.take_as_given(changed))
    }

    /// Removes a file, as if the stage had never had a copy of it.
    pub fn forget(&self, file: &Path) -> Result<()> {
        if file.is_file() && !file.is_symlink() {
            fs_err::remove_file(file)?;
            self.baseline.borrow_mut().refresh(file)?;
        }
        Ok(())
    }

    fn take_as_given(&self, paths: Vec<PathBuf>) -> Result<()> {
        paths.iter().try_for_each(|path| self.baseline.borrow_mut().refresh(path))?;
        self.hide(paths)
    }

    pub fn rescue_dir(&self) -> &RescueDir {
        &self.record.rescue_dir
    }

    /// A place for a file of our own, where the configuration cannot stumble on it.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.slot.dir.join(slot::SCRATCH).join(name)
    }

    /// A place for a directory of our own from which `../` leads where it does from the working one.
    pub fn beside_work_dir(&self) -> PathBuf {
        self.work_dir.with_file_name(slot::BESIDE_WORK_DIR)
    }

    /// Stages a copy of state that lives elsewhere, and so needs no rescue unless it changes.
    pub fn add_state_copy(&mut self, state: &Path, stage_path: &str) -> Result<()> {
        let copy = self.private_path(stage_path)?;
        files::copy(state, &copy)?;
        self.note_state_copies(&copy.with_file_name(""))
    }

    /// Whatever state is below `dir` now is a copy, and needs no rescue unless it changes.
    pub fn note_state_copies(&mut self, dir: &Path) -> Result<()> {
        self.record.note_staged_state(&self.top, &Snapshot::take(dir)?)?;
        self.record.save(&self.slot.dir)
    }

    /// From now on, the next run rescues what is written below `dir` if this one is killed, although
    /// that directory is ours.
    pub fn watch(&self, dir: &Path) -> Result<()> {
        precious::watch(&self.slot.dir, dir, SystemTime::now())
    }
}

/// Saves what a killed runner has left in its stage, and empties that unless it is still in use.
fn clear_leftover(dir: &Path, leftover: Leftover, current: &RescueDir) -> Result<()> {
    // The record is saved before any process starts, so a stage without one holds no state.
    if let Some(record) = StageRecord::load(dir)? {
        let has_rescued = record
            .rescue(dir, &record.rescue_dir.dir)
            .or_else(|_| record.rescue(dir, &current.dir))?;
        if has_rescued && leftover == Leftover::Abandoned {
            console::note(
                "that state is from an earlier run, which was killed or could not save it",
            );
        } else if has_rescued {
            console::note(format_args!(
                "that is a copy from a run that was killed. One of its processes lives on in {}, and may yet change the original",
                dir.display()
            ));
        }
    }
    if leftover == Leftover::Abandoned {
        slot::empty(dir)?;
    }
    Ok(())
}
