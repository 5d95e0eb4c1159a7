//! Files that an apply writes where the checkout has no place for them: beside a remote module in
//! `.terraform`, or in Terragrunt's copy of a unit. Natively they are still there in the next run. So
//! they are kept for the target, and put into each of its later stages.

use crate::{Deployment, Purpose};
use std::path::{Path, PathBuf};
use tf_base::{Result, console, files, os};
use tf_protocol::names;
use tf_stage::Snapshot;

impl Deployment<'_> {
    pub(crate) fn restore_lasting_files(&mut self) -> Result<()> {
        if self.root.purpose != Purpose::Run {
            return Ok(());
        }
        let (staged, kept) = (self.own_dir(), self.lasting_dir());
        for name in Snapshot::take(&kept)?.names_in(|_| true) {
            // The module may have got a file of that name since.
            if staged.join(&name).symlink_metadata().is_err() {
                copy(&kept.join(&name), &staged.join(&name))?;
            }
        }
        if self.invocation.applies() {
            self.before_apply = Some(Snapshot::take(&staged)?);
            self.stage.watch(&staged)?;
        }
        Ok(())
    }

    pub(crate) fn keep_lasting_files(&self) -> Result<()> {
        let Some(before) = &self.before_apply else { return Ok(()) };
        let (staged, kept) = (self.own_dir(), self.lasting_dir());
        let now = Snapshot::take(&staged)?;
        for name in now.removed_since(before) {
            files::remove(&kept.join(name))?;
        }
        let mut written = now.written_since(before);
        written.retain(|name| {
            let is_new = !before.has_file(name) || kept.join(name).exists();
            !is_engines_own(&staged.join(name)) && !self.driver.owns(name, is_new)
        });
        let Some(first) = written.first() else { return Ok(()) };
        os::create_private_dir(&kept)?;
        written.iter().try_for_each(|name| copy(&staged.join(name), &kept.join(name)))?;
        let more = match written.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more below {}", kept.display()),
        };
        console::note(format_args!("this run has written {}{more}", kept.join(first).display()));
        Ok(())
    }

    fn own_dir(&self) -> PathBuf {
        self.stage.top.join(self.driver.own_dir(self.declared))
    }

    fn lasting_dir(&self) -> PathBuf {
        self.stage.rescue_dir().dir.join("lasting")
    }
}

/// State is rescued by the stage, or is a hard link to the real one.
fn is_engines_own(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let others = [names::LOCK_FILE, names::SELECTED_WORKSPACE_FILE, ".terraform/plugin_path"];
    names::is_named_like_state(&name)
        || file.metadata().is_ok_and(|metadata| os::has_other_names(&metadata))
        || others.iter().any(|own| file.ends_with(own))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    files::replace_with_mode(to, &fs_err::read(from)?, Some(os::mode(&fs_err::metadata(from)?)))
}
