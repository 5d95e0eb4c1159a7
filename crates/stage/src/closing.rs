//! The end of a stage. State is rescued, all else that a process has changed is delivered, and only
//! then is the stage emptied.

use crate::{
    Snapshot, Stage,
    delivery::Delivery,
    precious,
    snapshot::{Change, Stamp},
    spare,
};
use std::{path::PathBuf, time::SystemTime};
use tf_base::{Problem, Result, console, files};

impl Stage {
    /// Has it stay when it is closed, so that the next run rescues what [`Self::watch`] covers.
    pub fn leave_to_next_run(&mut self) {
        self.must_stay = true;
    }

    /// If anything can be neither delivered nor kept aside, the stage stays for the next run to rescue.
    pub fn close(mut self) -> Result<()> {
        // If that cannot be told, the stage may still be in use.
        let is_in_use = self.slot.has_living_process().unwrap_or(true);
        let ended = SystemTime::now();
        let place = self.fixed_top().join(self.work_dir.strip_prefix(&self.top)?);
        let place = place.display();
        let not_safe = |problem: Problem| {
            problem
                .context("the state of this run could not be moved to safety")
                .fix(format!("point RULES_TERRAFORM_STATE_DIR at a writable directory and run again. The state is still in {place}"))
        };
        let now = Snapshot::of_slot(&self.slot.dir).map_err(not_safe)?;
        let changes = now.changes_since(&self.baseline.borrow());
        let (delivered, others): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| self.is_delivered(change));
        let files = others.iter().filter(|change| change.now.is_some_and(Stamp::is_file));
        let files = files.map(|change| change.path.clone()).collect();
        let rescued = self.record.rescue_state(&self.top, files, &self.rescue_dir().dir);

        let mut delivery = Delivery::new(&self);
        delivery.deliver(&delivered);
        let (is_all_safe, outcome) = delivery.finish();
        let rescued = match rescued {
            Ok(originals) => originals,
            Err(problem) => return Problem::of_both(Err(not_safe(problem)), outcome),
        };
        // The stage may stay, and must not then hold in the clear what has just been sealed.
        let originals = rescued.iter().filter(|_| self.rescue_dir().sealed_to.is_some());
        let outcome = Problem::of_both(outcome, self.remove_all(originals));
        if !is_all_safe || self.must_stay {
            return outcome;
        }
        if is_in_use {
            return Problem::of_both(outcome, self.leave_to_process(ended));
        }
        if let Err(problem) = self.leave_copy(&changes, now.count()) {
            console::note(problem.context("the copy of the repository could not be kept"));
        }
        let is_path_known = self.may_tell_path && self.has_usual_path();
        self.slot.release(&if is_path_known {
            self.layout.links_to_checkout()
        } else {
            Vec::new()
        });
        outcome
    }

    /// A process in the background may yet write here. A later run keeps aside what it does after `ended`.
    fn leave_to_process(mut self, ended: SystemTime) -> Result<()> {
        self.remove_all(self.claimed.borrow().iter())?;
        self.note_state_copies(&self.layout.base.clone())?;
        precious::watch(&self.slot.dir, &self.layout.base, ended)?;
        let work_dir = self.work_dir.strip_prefix(&self.slot.dir)?.to_owned();
        console::note(format_args!(
            "a process that this run has started lives on in {}. The target's next run keeps aside what it writes there",
            self.slot.move_aside()?.join(work_dir).display()
        ));
        Ok(())
    }

    fn remove_all<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        for path in paths {
            // A process may have put a link where a directory was, and that may lead anywhere.
            let dir = path.parent().unwrap_or(path);
            if dir.starts_with(&self.slot.dir) && dir.canonicalize().is_ok_and(|real| real == dir) {
                files::remove(path)?;
            }
        }
        Ok(())
    }

    fn is_delivered(&self, change: &Change) -> bool {
        let path = &change.path;
        if !self.keeps_files && path.starts_with(&self.top) {
            return false;
        }
        // A Bazel that runs in the stage has other outputs than the one in the checkout.
        let is_bazels_link = path.parent() == Some(&self.top)
            && matches!(change.now.or(change.before), Some(Stamp::Link { .. }))
            && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("bazel-"));
        let claimed = self.claimed.borrow();
        !is_bazels_link && !path.ancestors().any(|part| claimed.contains(part))
    }

    /// Leaves the copy of a large repository to later runs, with nothing in it that this one has added.
    fn leave_copy(&self, changes: &[Change], entries: usize) -> Result<()> {
        if !self.is_whole_copy() {
            return Ok(());
        }
        spare::remove_unused(&self.slot.dir, &self.scratch(""))?;
        if entries < spare::FEWEST_ENTRIES {
            return Ok(());
        }
        let (hidden, claimed) = (self.hidden.borrow(), self.claimed.borrow());
        // A directory whose mode has changed gets the right one again when it is next brought up to date.
        let changed = changes.iter().filter(|is| !is.before.is_some_and(Stamp::is_directory));
        self.remove_all(changed.map(|change| &change.path).chain(&*hidden).chain(&*claimed))?;
        for (original, copy) in
            self.copied.iter().filter(|(_, copy)| copy.is_dir() && !copy.is_symlink())
        {
            spare::give_back(&self.slot.dir, original, copy)?;
        }
        Ok(())
    }
}
