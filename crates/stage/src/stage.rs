//! The stage: a private, locked directory in which a process runs on a copy of the sources.
//!
//! Its path depends on the target alone, because roots read `path.cwd` and store it in their state.
//! It is fresh for each run and removed afterwards, but only once any state in it is safe elsewhere.

use crate::{
    RescueDir,
    rescue::StageRecord,
    slot::{self, Leftover, Slot},
};
use std::path::{Path, PathBuf};
use tf_base::{Result, console, files, os};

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
        };
        match fill(&stage).and_then(|()| stage.save_record()) {
            Ok(()) => Ok(stage),
            Err(problem) => {
                stage.slot.release();
                Err(problem.context("cannot stage the module"))
            }
        }
    }

    pub fn rescue_dir(&self) -> &RescueDir {
        &self.record.rescue_dir
    }

    /// A place for a file of our own, where the configuration cannot stumble on it.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.slot.dir.join(format!(".{name}"))
    }

    /// Stages a copy of state that lives elsewhere, and so needs no rescue unless it changes.
    pub fn add_state_copy(&mut self, state: &Path, stage_path: &str) -> Result<()> {
        files::copy(state, &self.top.join(stage_path))?;
        self.save_record()
    }

    /// Moves any state to safety, then removes the stage. If the first fails, the stage stays.
    pub fn close(self) -> Result<()> {
        if let Err(problem) = self.record.rescue(&self.slot.dir, &self.rescue_dir().dir) {
            let place = self.work_dir.display();
            return Err(problem
                .context(format!("the state of this run could not be moved to safety, and is still in {place}"))
                .fix("copy it from there, or point RULES_TERRAFORM_STATE_DIR at a writable directory and run again"));
        }
        self.slot.release();
        Ok(())
    }

    fn save_record(&mut self) -> Result<()> {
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
