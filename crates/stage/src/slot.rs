//! Hands each concurrent run of a target its own directory, and the usual one to a lone run.

use same_file::Handle;
use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use tf_base::{Label, Result, console, digest, files, os, problem};

const LOCK: &str = ".lock";

/// Held by the runner alone, whereas the engine and whatever it starts inherit the other lock.
const RUNNER_LOCK: &str = ".runner";

const CHILDREN_LOCK: &str = ".owner.children";

/// How long a process may take to end after the engine, and not count as living on.
const TIME_TO_END: Duration = Duration::from_millis(300);

pub(crate) const SCRATCH: &str = ".rules_terraform";

pub(crate) const BESIDE_WORK_DIR: &str = ".rules_terraform-side";

pub(crate) struct Slot {
    pub dir: PathBuf,
    /// False if the directory that a lone run of the target gets was in use, or its disk was full.
    pub is_usual: bool,
    lock: File,
    runner_lock: Option<File>,
    /// Only this run's processes inherit it, and no other run ever asks for it.
    children_lock: Option<File>,
}

/// What has become of a slot's last run.
#[derive(PartialEq)]
pub(crate) enum Leftover {
    /// Nothing runs there, so the slot can be emptied.
    Abandoned,
    /// The runner is dead, but a process that it started is not.
    Orphaned,
}

impl Slot {
    /// Takes the target's first free slot in the first usable home. `clear` is given every slot of
    /// the target that a dead run left behind.
    pub fn claim(
        homes: impl Iterator<Item = PathBuf>,
        label: &Label,
        clear: impl Fn(&Path, Leftover) -> Result<()>,
    ) -> Result<Self> {
        let mut failure = problem!("there is no directory to stage in");
        let mut is_usual_home_full = false;
        for home in homes {
            match Self::claim_in(&home, &stem(label), &clear) {
                Ok(slot) => {
                    return Ok(Self { is_usual: slot.is_usual && !is_usual_home_full, ..slot });
                }
                Err(error) => {
                    // A home that can never be written is no exception: every run passes it over.
                    is_usual_home_full |= matches!(
                        error.kind(),
                        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                    );
                    failure = error.into();
                }
            }
        }
        Err(failure
            .context("cannot make a directory to run in")
            .fix("make HOME or TMPDIR writable"))
    }

    fn claim_in(
        home: &Path,
        stem: &str,
        clear: &impl Fn(&Path, Leftover) -> Result<()>,
    ) -> io::Result<Self> {
        let take = |name: &str| -> io::Result<Option<Self>> {
            let Some(mut slot) = Self::lock(home, name)? else {
                let dir = home.join(name);
                if fs_err::File::open(dir.join(RUNNER_LOCK))
                    .is_ok_and(|lock| lock.file().try_lock_shared().is_ok())
                    && let Err(problem) = clear(&dir, Leftover::Orphaned)
                {
                    console::note(format_args!(
                        "{} may hold state of a run that was killed: {problem}",
                        dir.display()
                    ));
                }
                return Ok(None);
            };
            let cleared = clear(&slot.dir, Leftover::Abandoned).inspect_err(|error| {
                console::note(format_args!(
                    "{} may hold state and is left alone: {error}",
                    slot.dir.display()
                ));
            });
            let runner_lock = fs_err::File::create(slot.dir.join(RUNNER_LOCK))?.into_file();
            runner_lock.lock()?;
            slot.runner_lock = Some(runner_lock);
            Ok(if cleared.is_ok() { Some(slot) } else { None })
        };
        let mut number = 0;
        let (mut slot, name) = loop {
            let name = format!("{stem}.{number}");
            if let Some(slot) = take(&name)? {
                break (slot, name);
            }
            number += 1;
        };
        slot.is_usual = number == 0;
        for entry in fs_err::read_dir(home)? {
            let other = entry?.file_name().to_string_lossy().into_owned();
            let other_number = other
                .strip_prefix(stem)
                .and_then(|rest| rest.strip_prefix('.')?.parse::<u32>().ok());
            if other != name
                && other_number > Some(number)
                && let Some(abandoned) = take(&other)?
            {
                abandoned.release(&[]);
            }
        }
        Ok(slot)
    }

    /// Gives `None` if another run holds the slot.
    fn lock(home: &Path, name: &str) -> io::Result<Option<Self>> {
        // A run that ends removes its slot, and the home if it was the last, at any moment.
        for _ in 0..100 {
            match Self::try_lock(home, name) {
                Err(error) if is_race(&error) => {}
                outcome => return outcome,
            }
        }
        Self::try_lock(home, name)
    }

    fn try_lock(home: &Path, name: &str) -> io::Result<Option<Self>> {
        os::create_private_dir(home)?;
        if !os::is_private_dir(home)? {
            return Err(io::Error::other(format!(
                "{} is not this user's private directory",
                home.display()
            )));
        }
        let dir = fs_err::canonicalize(home)?.join(name);
        os::create_private_dir(&dir)?;
        let path = dir.join(LOCK);
        let lock = fs_err::OpenOptions::new().write(true).create(true).open(&path)?.into_parts().0;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        if Handle::from_path(&path)? != Handle::from_file(lock.try_clone()?)? {
            return Err(io::ErrorKind::NotFound.into());
        }
        os::share_with_children(&lock);
        Ok(Some(Self { dir, is_usual: true, lock, runner_lock: None, children_lock: None }))
    }

    /// From now on, [`Self::has_living_process`] knows of each process that is started.
    pub fn follow_processes(&mut self) -> io::Result<()> {
        let lock = fs_err::File::create(self.dir.join(CHILDREN_LOCK))?.into_file();
        lock.lock()?;
        os::share_with_children(&lock);
        self.children_lock = Some(lock);
        Ok(())
    }

    /// Whether a process that the run has started lives on. This can be asked only once.
    pub fn has_living_process(&mut self) -> io::Result<bool> {
        if self.children_lock.take().is_none() {
            return Ok(false);
        }
        let (lock, asked) = (fs_err::File::open(self.dir.join(CHILDREN_LOCK))?, Instant::now());
        while lock.file().try_lock().is_err() {
            if asked.elapsed() > TIME_TO_END {
                return Ok(true);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(false)
    }

    /// Frees the slot's path, and leaves what it holds under a number that no run asks for. A later run
    /// finds it there, as it finds the slot of one that was killed.
    pub fn move_aside(self) -> io::Result<PathBuf> {
        let mut names = (1000..).map(|number: u32| self.dir.with_extension(number.to_string()));
        let aside = names.find(|dir| !dir.exists()).unwrap_or_default();
        fs_err::rename(&self.dir, &aside).map(|()| aside)
    }

    /// Empties the slot, except for these links. Each comes with its target.
    pub fn release(self, links: &[(PathBuf, PathBuf)]) {
        let add_link = |(link, target): &(PathBuf, PathBuf)| {
            files::create_parent(link).and_then(|()| os::symlink(target, link))
        };
        let emptied = empty(&self.dir).and_then(|()| links.iter().try_for_each(add_link));
        if let Err(error) = emptied.and_then(|()| fs_err::remove_file(self.dir.join(LOCK))) {
            console::note(format_args!("the stage could not be removed: {error}"));
        }
        drop((self.lock, self.runner_lock));
        // These fail, as they should, while another run uses the directory.
        for dir in self.dir.ancestors().take(2) {
            let _ = fs_err::remove_dir(dir);
        }
    }
}

/// Whether a file of this name in a slot is one of ours.
pub(crate) fn is_reserved(name: &std::ffi::OsStr) -> bool {
    name == crate::layout::TREE || is_record(name)
}

/// Whether it is one of ours, and holds none of the user's files.
pub(crate) fn is_record(name: &std::ffi::OsStr) -> bool {
    [LOCK, RUNNER_LOCK, SCRATCH, BESIDE_WORK_DIR, tf_protocol::names::IGNORE_FILE]
        .iter()
        .any(|own| name == *own)
        || name.to_string_lossy().starts_with(".owner.")
}

/// Removes everything from a slot but its lock.
pub(crate) fn empty(dir: &Path) -> io::Result<()> {
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        if entry.file_name() != LOCK {
            files::remove(&entry.path())?;
        }
    }
    Ok(())
}

fn is_race(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists)
}

/// Users' state may hold a stage's path, so this must give the same name in every release.
fn stem(label: &Label) -> String {
    let name: String = label.name().chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    format!("{name}-{}", digest::fingerprint(&[label.as_str()]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{collections::HashSet, sync::Mutex};

    fn claim(home: &Path) -> Slot {
        Slot::claim([home.to_owned()].into_iter(), &Label::new("//app:terraform"), |_, _| Ok(()))
            .unwrap()
    }

    #[test]
    fn no_two_runs_share_a_slot_and_none_is_left() {
        let parent = tempfile::tempdir().unwrap();
        let (home, in_use) = (parent.path().join("stages"), Mutex::new(HashSet::new()));
        let run_often = || {
            for _ in 0..200 {
                let slot = claim(&home);
                assert!(in_use.lock().unwrap().insert(slot.dir.clone()));
                fs_err::write(slot.dir.join("file"), "").unwrap();
                in_use.lock().unwrap().remove(&slot.dir);
                slot.release(&[]);
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(run_often))));
        claim(&home).release(&[]);
        assert!(!home.exists());
    }

    #[test]
    fn a_slot_that_cannot_be_cleared_is_passed_over_and_kept() {
        let parent = tempfile::tempdir().unwrap();
        let home = parent.path().join("stages");
        let stuck = claim(&home).dir;
        let refuse = |dir: &Path, _| if dir == stuck { Err(problem!("disk full")) } else { Ok(()) };
        let slot = Slot::claim([home].into_iter(), &Label::new("//app:terraform"), refuse).unwrap();
        assert!(slot.dir != stuck && stuck.exists());
    }
}
