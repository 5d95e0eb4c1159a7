//! Files that an apply writes where the checkout has no place for them: beside a remote module in
//! `.terraform`, or in Terragrunt's copy of a unit. Natively they are still there in the next run. So
//! they are kept for the target, and put into each of its later stages. Those that are sealed lie
//! in a directory of their own, since a clear file may have any name.

use crate::{Deployment, Purpose, sealed_files};
use std::path::{Path, PathBuf};
use tf_base::{Result, console, files, os, problem, seal_key};
use tf_protocol::names;
use tf_stage::{
    Snapshot,
    seal::{self, Recipients},
};

impl Deployment<'_> {
    pub(crate) fn restore_lasting_files(&mut self) -> Result<()> {
        if self.root.purpose != Purpose::Run {
            return Ok(());
        }
        let (staged, kept) = (self.own_dir(), self.lasting_dir());
        for name in Snapshot::take(&kept)?.names_in(|_| true) {
            // The module may have got a file of that name since.
            if staged.join(&name).symlink_metadata().is_err() {
                let file = kept.join(&name);
                files::replace_with_mode(
                    &staged.join(&name),
                    &fs_err::read(&file)?,
                    mode_of(&file)?,
                )?;
            }
        }
        self.restore_sealed_files(&staged)?;
        if self.invocation.applies() {
            self.before_apply = Some(Snapshot::take(&staged)?);
            self.stage.watch(&staged)?;
        }
        Ok(())
    }

    /// A job that only plans may have no key that opens them, and plans as it would on another machine. An
    /// apply might replace them.
    fn restore_sealed_files(&self, staged: &Path) -> Result<()> {
        let (kept, mut unopened) = (self.sealed_lasting_dir(), None);
        let names = Snapshot::take(&kept)?.names_in(|_| true);
        for name in names.iter().filter_map(|name| name.strip_suffix(seal::SUFFIX)) {
            if staged.join(name).symlink_metadata().is_err() {
                let file = seal::name_of(&kept.join(name));
                match seal::read(&file) {
                    Ok(content) => {
                        files::replace_with_mode(&staged.join(name), &content, mode_of(&file)?)?
                    }
                    Err(cause) => unopened = unopened.or(Some(cause)),
                }
            }
        }
        let Some(cause) = unopened else { return Ok(()) };
        let problem =
            problem!("a file that an earlier apply has written cannot be opened: {}", cause.text())
                .fix(format!(
                    "set {} to a key that opens it, or remove {} if its files are not needed",
                    seal_key::VARIABLE,
                    kept.display()
                ));
        if self.invocation.applies() {
            return Err(problem);
        }
        if self.invocation.command().acts_on_configuration() {
            console::warn(problem.context("this run goes without some files"));
        }
        Ok(())
    }

    pub(crate) fn keep_lasting_files(&self) -> Result<()> {
        let Some(before) = &self.before_apply else { return Ok(()) };
        let (staged, recipients) = (self.own_dir(), Recipients::for_kept_files()?);
        let is_sealing = recipients.is_some();
        let kept = if is_sealing { self.sealed_lasting_dir() } else { self.lasting_dir() };
        // Where this run keeps a file, and where an earlier one may have.
        let places = |name: &str| {
            let clear = self.lasting_dir().join(name);
            let sealed = seal::name_of(&self.sealed_lasting_dir().join(name));
            if is_sealing { [sealed, clear] } else { [clear, sealed] }
        };
        let now = Snapshot::take(&staged)?;
        for name in now.removed_since(before) {
            places(&name).iter().try_for_each(|file| files::remove(file))?;
        }
        let mut written = now.written_since(before);
        written.retain(|name| {
            let is_new = !before.has_file(name) || places(name).iter().any(|file| file.exists());
            !is_engines_own(&staged.join(name)) && !self.driver.owns(name, is_new)
        });
        let Some(first) = written.first() else { return Ok(()) };
        os::create_private_dir(&kept)?;
        for name in &written {
            let (file, [place, other_place]) = (staged.join(name), places(name));
            sealed_files::write_for(
                recipients.as_ref(),
                &place,
                &fs_err::read(&file)?,
                mode_of(&file)?,
            )?;
            files::remove(&other_place)?;
        }
        let more = match written.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more below {}", kept.display()),
        };
        console::note(format_args!("this run has written {}{more}", places(first)[0].display()));
        Ok(())
    }

    fn own_dir(&self) -> PathBuf {
        self.stage.top.join(self.driver.own_dir(self.declared))
    }

    fn lasting_dir(&self) -> PathBuf {
        self.stage.rescue_dir().dir.join("lasting")
    }

    fn sealed_lasting_dir(&self) -> PathBuf {
        self.stage.rescue_dir().dir.join("lasting-sealed")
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

fn mode_of(file: &Path) -> Result<Option<u32>> {
    Ok(Some(os::mode(&fs_err::metadata(file)?)))
}
