//! The stage: a private, locked directory in which the engine runs on a copy of the sources.
//!
//! Its path depends on the target alone, because roots read `path.cwd`. It is fresh for each run
//! and removed afterwards, but only once any state in it is safe elsewhere.

mod fill;
mod keeper;
mod slot;

pub use fill::{install_modules, install_providers};
pub use keeper::{Keeper, KeptState, new_run_id};

use crate::{Runfiles, files, os, report};
use anyhow::{Context, Result};
use keeper::Owner;
use slot::{Leftover, Slot};
use std::path::{Path, PathBuf};
use tf_manifest::Manifest;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// May change state. The stage lies where a restart does not wipe it.
    Run,
    /// Reads state, so needs the same providers and lock as a run.
    PlanTest,
    /// Needs only the providers that the sources require.
    Check,
}

pub struct Stage {
    slot: Slot,
    owner: Owner,
    /// Mirrors the top of the workspace.
    pub top: PathBuf,
    /// Where the engine runs.
    pub root: PathBuf,
}

impl Stage {
    /// `top_name` is what the top directory is called, which a root at the top can see.
    pub fn create(
        manifest: &Manifest,
        runfiles: &Runfiles,
        purpose: Purpose,
        keeper: Keeper,
        top_name: &str,
    ) -> Result<Self> {
        let lasting = os::user_state_dir()
            .filter(|_| purpose == Purpose::Run)
            .map(|dir| dir.join("rules_terraform/stages"));
        let homes = lasting.into_iter().chain([
            os::fixed_temporary_dir(),
            std::env::temp_dir().join("rules_terraform-stages"),
        ]);
        let slot =
            Slot::claim(homes, &keeper.label, |dir, leftover| clear(dir, leftover, &keeper))?;

        let top = slot.dir.join(top_name);
        let root = if manifest.root.is_empty() { top.clone() } else { top.join(&manifest.root) };
        let mut stage =
            Self { owner: Owner::new(keeper, top_name, &manifest.root), slot, top, root };
        let filled = fill::fill(&stage.top, &stage.root, manifest, runfiles, purpose)
            .and_then(|()| stage.owner.note_staged_state(&stage.top))
            .and_then(|()| stage.owner.save(&stage.slot.dir));
        match filled {
            Ok(()) => Ok(stage),
            Err(error) => {
                stage.slot.release();
                Err(error.context("cannot stage the module"))
            }
        }
    }

    /// A place for our own files that the configuration cannot stumble on.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.slot.dir.join(format!(".{name}"))
    }

    /// Stages a copy of state that lives elsewhere, and so needs no rescue unless it changes.
    pub fn add_state_copy(&mut self, state: &Path, stage_path: &str) -> Result<()> {
        files::copy(state, &self.top.join(stage_path))?;
        self.owner.note_staged_state(&self.top)?;
        self.owner.save(&self.slot.dir)
    }

    /// Moves any state to safety, then removes the stage. If the first fails, the stage stays.
    pub fn close(self) -> Result<()> {
        self.owner.rescue(&self.slot.dir, &self.owner.keeper.dir).with_context(|| {
            format!(
                "the state of this run could not be moved to safety, and is still in {}\n  \
                 fix: copy it from there, or point RULES_TERRAFORM_STATE_DIR at a writable directory and run again\n  \
                 cause",
                self.root.display()
            )
        })?;
        self.slot.release();
        Ok(())
    }
}

/// Saves the state of a stage whose runner was killed, and empties it unless it is still in use.
fn clear(dir: &Path, leftover: Leftover, current: &Keeper) -> Result<()> {
    // The owner is recorded before any engine starts, so a stage without one holds no state.
    if let Some(owner) = Owner::load(dir)? {
        let rescued =
            owner.rescue(dir, &owner.keeper.dir).or_else(|_| owner.rescue(dir, &current.dir))?;
        if rescued && leftover == Leftover::Abandoned {
            report::note(
                "that state is from an earlier run, which was killed or could not save it",
            );
        } else if rescued {
            report::note(format_args!(
                "that is a copy from a run that was killed. One of its processes lives on in {}, and may yet change the original",
                dir.display()
            ));
        }
    }
    if leftover == Leftover::Orphaned {
        return Ok(());
    }
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        if entry.file_name() != slot::LOCK {
            files::remove(&entry.path())?;
        }
    }
    Ok(())
}
