//! Terragrunt's copy of a unit.
//!
//! Terragrunt names the copy after a digest of its absolute path. A saved plan must find its files on any
//! machine, so we keep the copy at a fixed place, and leave a link where Terragrunt has it.

use std::path::{Path, PathBuf};
use tf_address::path;
use tf_base::{Context, Result, files, os, problem};
use tf_protocol::{
    Unit,
    names::{
        LOCK_FILE, MODULES_DIR, TERRAGRUNT_CACHE, UNIT_FILE, UNIT_SOURCE_CALL, is_named_like_state,
    },
};
use tf_stage::Stage;

pub(crate) struct UnitCopy {
    ours: PathBuf,
    terragrunts: PathBuf,
    lock_file: PathBuf,
    /// While Terragrunt has the copy, the lock that was in it.
    lent: Option<Vec<u8>>,
}

pub(crate) fn is_fetched(unit: &Unit) -> bool {
    unit.package.ends_with(&format!("{MODULES_DIR}/{UNIT_SOURCE_CALL}"))
}

/// A source may be the directory of another unit, where we keep that one's local state. Natively it lies in a
/// cache that is not copied. So it is taken out of the stage, or this unit would take it for its own.
pub(crate) fn leave_out_state_of_source(unit: &Unit, stage: &Stage) -> Result<()> {
    let source = path::join(&unit.package, &unit.subdir).unwrap_or_default();
    let dir = stage.top.join(&source);
    let is_unit = [UNIT_FILE, &format!("{UNIT_FILE}.json")].iter().any(|it| dir.join(it).exists());
    if !is_unit || source == unit.dir || is_fetched(unit) {
        return Ok(());
    }
    // Further below a directory that holds this unit lie its own state, and those that it may read.
    let depth = if path::contains(&source, &unit.dir) { 1 } else { usize::MAX };
    let mut states = Vec::new();
    let mut entries = walkdir::WalkDir::new(dir).min_depth(1).max_depth(depth).into_iter();
    while let Some(entry) = entries.next().transpose()? {
        if is_named_like_state(&entry.file_name().to_string_lossy()) {
            states.push(files::slashed(entry.path().strip_prefix(&stage.top)?));
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
        }
    }
    Ok(stage.claim(&states)?.iter().try_for_each(|state| files::remove(state))?)
}

impl UnitCopy {
    /// `called_in` is the module's directory in a copy that Terragrunt has just made.
    pub fn take_over(unit: &Unit, stage: &Stage, called_in: &Path) -> Result<Self> {
        let depth = Path::new(&unit.subdir).components().count();
        let cache = stage.top.join(&unit.dir).join(TERRAGRUNT_CACHE);
        let made =
            called_in.ancestors().nth(depth).filter(|dir| dir.ancestors().nth(2) == Some(&cache));
        let made = made.ok_or_else(|| {
            problem!(
                "Terragrunt runs the engine in {}, which is not where it was expected",
                called_in.display()
            )
            .fix("use Terragrunt 1.0 or later")
        })?;
        let ours = stage.top.join(unit.copy_dir());
        files::create_parent(&ours)?;
        move_and_link(made, &ours)?;
        if is_fetched(unit) {
            add_hidden_files(&stage.top.join(&unit.package), &ours)?;
        }
        Ok(Self {
            ours,
            terragrunts: made.to_owned(),
            lock_file: stage.work_dir.join(LOCK_FILE),
            lent: None,
        })
    }

    /// Each start of Terragrunt copies the unit again, and it refuses to do so through a link.
    pub fn lend(&mut self) -> Result<()> {
        self.lent = Some(files::read_if_present(&self.lock_file)?.unwrap_or_default());
        move_and_link(&self.ours, &self.terragrunts)
    }

    pub fn take_back(&mut self) -> Result<()> {
        let Some(lock) = self.lent.take() else { return Ok(()) };
        move_and_link(&self.terragrunts, &self.ours)?;
        Ok(files::write(&self.lock_file, &lock[..], false)?)
    }
}

fn move_and_link(from: &Path, to: &Path) -> Result<()> {
    if to.is_symlink() {
        files::remove(to)?;
    }
    fs_err::rename(from, to)?;
    os::symlink(to, from).context("a Terragrunt unit needs symbolic links").fix("allow them")
}

/// Terragrunt leaves these out when it copies a directory, but not when it downloads.
fn add_hidden_files(package: &Path, copy: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(package) {
        let entry = entry?;
        let name = files::slashed(entry.path().strip_prefix(package)?);
        let is_hidden = name.split('/').any(|part| part.starts_with('.'));
        if is_hidden && entry.path().is_file() && !copy.join(&name).exists() {
            files::copy(entry.path(), &copy.join(name))?;
        }
    }
    Ok(())
}
