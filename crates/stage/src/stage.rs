//! The stage: a private, locked directory in which a process runs on a copy of the sources.
//!
//! Its path depends on the target alone, because roots read `path.cwd` and store it in their state.
//! It is fresh for each run and removed afterwards, but only once any state in it is safe elsewhere.

use crate::{
    RescueDir, mirror, precious,
    rescue::StageRecord,
    slot::{self, Leftover, Slot},
};
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};
use tf_address::path;
use tf_base::{Problem, Result, console, files, os};

pub struct StageOptions<'a> {
    /// Names the target, and says where its state goes if any is left in the stage.
    pub rescue_dir: RescueDir,
    /// Whether the stage must lie where a restart of the machine does not wipe it.
    pub survives_restart: bool,
    /// What the top directory is called.
    pub top_name: &'a str,
    /// The stage path in which the process runs.
    pub work_dir: &'a str,
}

pub struct Stage {
    slot: Slot,
    record: StageRecord,
    /// Stands for the top of the workspace.
    pub top: PathBuf,
    /// Where the process runs.
    pub work_dir: PathBuf,
    /// A moment before anything was copied into it.
    pub created: SystemTime,
}

impl Stage {
    /// Claims an empty stage, and has `fill` put the files into it.
    pub fn create(options: StageOptions, fill: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        let StageOptions { rescue_dir, survives_restart, top_name, work_dir } = options;
        let mut homes = Vec::new();
        if survives_restart && let Some(dir) = os::user_state_dir() {
            homes.push(dir.join("rules_terraform/stages"));
        }
        homes.push(os::fixed_temporary_dir());
        homes.push(std::env::temp_dir().join("rules_terraform-stages"));
        let clear = |dir: &Path, leftover| clear_leftover(dir, leftover, &rescue_dir);
        let slot = Slot::claim(homes.into_iter(), &rescue_dir.label, clear)?;

        let top = slot.dir.join(top_name);
        let mut stage = Self {
            record: StageRecord::new(rescue_dir, top_name, work_dir),
            work_dir: if work_dir.is_empty() { top.clone() } else { top.join(work_dir) },
            slot,
            top,
            created: SystemTime::now(),
        };
        let scratch = fs_err::create_dir(stage.scratch("")).map_err(Problem::from);
        match scratch.and_then(|()| fill(&stage)).and_then(|()| stage.save_record()) {
            Ok(()) => Ok(stage),
            Err(problem) => {
                stage.slot.release();
                Err(problem.context("cannot stage the module"))
            }
        }
    }

    /// Whether it has the path that a run of the target normally gets.
    pub fn has_usual_path(&self) -> bool {
        self.slot.is_usual
    }

    /// The path at which to write `stage_path` so that the write cannot reach the checkout. Each
    /// link on the way that leads out of the stage becomes a real directory of links.
    pub fn private_path(&self, stage_path: &str) -> Result<PathBuf> {
        let (parent, name) = path::split(stage_path);
        let mut dir = self.top.clone();
        for part in parent.split('/').filter(|part| !part.is_empty()) {
            dir.push(part);
            if !dir.is_symlink() {
                continue;
            }
            match dir.canonicalize() {
                Ok(real) if real.starts_with(&self.top) => dir = real,
                Ok(real) => {
                    fs_err::remove_file(&dir)?;
                    fs_err::create_dir(&dir)?;
                    for entry in fs_err::read_dir(real)? {
                        let entry = entry?;
                        mirror::link(&entry.path(), &dir.join(entry.file_name()))?;
                    }
                }
                // The link leads nowhere.
                Err(_) => fs_err::remove_file(&dir)?,
            }
        }
        fs_err::create_dir_all(&dir)?;
        Ok(dir.join(name))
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
        files::copy(state, &self.private_path(stage_path)?)?;
        self.save_record()
    }

    /// From now on, files that are written and that one of these glob patterns covers are rescued as
    /// state is, until [`Self::stop_watching_files`].
    pub fn watch_files(&self, patterns: &[&str]) -> Result<()> {
        precious::watch(&self.slot.dir, &self.top, patterns)
    }

    pub fn stop_watching_files(&self) -> Result<()> {
        precious::stop_watching(&self.slot.dir)
    }

    /// The files that were written one level above the top, each with its path from there. Those
    /// that the caller does not remove are rescued.
    pub fn files_beside_top(&self) -> Result<Vec<(String, PathBuf)>> {
        let top_name = self.top.file_name().unwrap_or_default().to_string_lossy();
        precious::beside_top(&self.slot.dir, &top_name)
    }

    /// Moves any state to safety, then removes the stage. If the first fails, the stage stays.
    pub fn close(self) -> Result<()> {
        if let Err(problem) = self.record.rescue(&self.slot.dir, &self.rescue_dir().dir) {
            let place = self.work_dir.display();
            return Err(problem
                .context("the state of this run could not be moved to safety")
                .fix(format!("point RULES_TERRAFORM_STATE_DIR at a writable directory and run again. The state is still in {place}")));
        }
        self.slot.release();
        Ok(())
    }

    /// Whatever state is in the stage now is a copy, and needs no rescue unless it changes.
    pub fn save_record(&mut self) -> Result<()> {
        self.record.note_staged_state(&self.top)?;
        self.record.save(&self.slot.dir)
    }
}

/// Saves the state of a stage whose runner was killed, and empties it unless it is still in use.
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
