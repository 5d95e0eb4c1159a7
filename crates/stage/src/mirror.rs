//! Fills the rest of a stage from a checkout, so that every path leads to what it does there. This is
//! quick however large the checkout is, but it is only for a run that starts no program.
//!
//! What is already in the stage stays. Where the process is likely to write, files are copied, so
//! that its writes stay private. Everything else is a link into the checkout, beside the real
//! directories that lead down to the copies.

use crate::{
    Stage,
    fill::{copy_with_time, link},
};
use std::{
    collections::HashMap,
    ffi::OsString,
    fs::Metadata,
    io,
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Result, files, os};

/// A directory with more than this below it is linked, because copying it would slow every run down.
const MOST_ENTRIES_TO_COPY: usize = 12_000;
const MOST_BYTES_TO_COPY: u64 = 256 << 20;

/// What to do with a file, or with a directory and by default everything below it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    LeaveOut,
    Link,
    /// Copy it, unless it is too large.
    Copy,
    /// Copy it whatever its size.
    CopyWhole,
}

/// Paths are `/`-separated, and count from the top of the checkout.
pub trait MirrorRules {
    /// `inherited` is the treatment of the directory that holds the entry.
    fn treatment(&self, path: &str, kind: std::fs::FileType, inherited: Treatment) -> Treatment;

    /// Whether something below the directory may need a treatment of its own.
    fn may_differ_below(&self, dir: &str) -> bool;

    /// Whether the directory has to be a real one, even if it holds nothing but links.
    fn must_be_real(&self, dir: &str) -> bool;

    /// Whether a link to this path must lead out of the stage, since the stage has nothing there.
    fn is_only_in_checkout(&self, path: &str) -> bool;
}

pub struct Mirror<'a> {
    pub checkout: &'a Path,
    pub stage: &'a Stage,
    pub rules: &'a dyn MirrorRules,
}

/// One thing to create in the stage. A directory comes before what it holds.
enum Step {
    Directory { to: PathBuf, mode: u32 },
    Copy { from: PathBuf, to: PathBuf, metadata: Box<Metadata> },
    Link { target: PathBuf, to: PathBuf },
    SetMode { of: PathBuf, mode: u32 },
}

/// A directory or file of the checkout, and where it goes.
struct Entry {
    path: String,
    from: PathBuf,
    to: PathBuf,
    treatment: Treatment,
    /// Whether `to` lies at another place in the stage than `from` really does in the checkout.
    is_displaced: bool,
}

/// What the steps for one directory add up to.
#[derive(Default)]
struct Tally {
    entries: usize,
    bytes: u64,
    /// Whether one link to the whole directory would be wrong.
    must_be_real: bool,
}

impl Tally {
    fn is_too_large(&self) -> bool {
        self.entries > MOST_ENTRIES_TO_COPY || self.bytes > MOST_BYTES_TO_COPY
    }
}

impl Mirror<'_> {
    /// Mirrors the checkout's directory `source` into the stage's directory `stage_path`, which exists.
    pub fn fill(&self, source: &str, stage_path: &str, treatment: Treatment) -> Result<()> {
        let dir = Entry {
            path: source.to_owned(),
            from: self.checkout.join(source),
            to: self.stage.top.join(stage_path),
            treatment,
            is_displaced: source != stage_path,
        };
        let mut steps = Vec::new();
        self.plan_entries(&dir, true, &mut steps)?;
        carry_out(&steps)
    }

    fn plan_entries(
        &self,
        dir: &Entry,
        is_staged: bool,
        steps: &mut Vec<Step>,
    ) -> io::Result<Tally> {
        let staged = if is_staged { list_staged(&dir.to)? } else { HashMap::new() };
        let can_give_up = !is_staged && !self.rules.may_differ_below(&dir.path);
        let mut found = fs_err::read_dir(&dir.from)?.collect::<io::Result<Vec<_>>>()?;
        // In order, so that the same files are linked in every run if there are too many to copy.
        found.sort_by_cached_key(fs_err::DirEntry::file_name);

        let mut tally = Tally::default();
        for found in found {
            let (name, kind) = (found.file_name(), found.file_type()?);
            let is_over_limit = dir.treatment == Treatment::Copy && tally.is_too_large();
            if is_over_limit && can_give_up {
                break;
            }
            let path = path::child(&dir.path, &name.to_string_lossy());
            let inherited = if is_over_limit { Treatment::Link } else { dir.treatment };
            let mut entry = Entry {
                treatment: self.rules.treatment(&path, kind, inherited),
                from: found.path(),
                to: dir.to.join(&name),
                is_displaced: dir.is_displaced,
                path,
            };
            let planned = match staged.get(&name) {
                Some(&is_dir) => {
                    entry.is_displaced |= kind.is_symlink();
                    self.plan_staged(&entry, is_dir, steps)
                }
                None if entry.treatment == Treatment::LeaveOut => {
                    Ok(Tally { must_be_real: true, ..Tally::default() })
                }
                None if kind.is_dir() => self.plan_directory(&entry, steps),
                None if kind.is_symlink() => plan_link_like_original(&entry, self.rules, steps),
                None => plan_file(&entry, steps),
            };
            match planned {
                Ok(planned) => {
                    tally.entries += planned.entries + 1;
                    tally.bytes += planned.bytes;
                    tally.must_be_real |= planned.must_be_real;
                }
                // Something else has removed it since it was listed, or it is a link to nothing.
                Err(error) if files::is_absence(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(tally)
    }

    /// A declared file only gets the mode that it has in the checkout. A directory gets the rest of
    /// its entries, unless it is left out.
    fn plan_staged(&self, entry: &Entry, is_dir: bool, steps: &mut Vec<Step>) -> io::Result<Tally> {
        let metadata = fs_err::metadata(&entry.from)?;
        if entry.treatment == Treatment::LeaveOut || is_dir != metadata.is_dir() {
            return Ok(Tally::default());
        }
        if is_dir {
            return self.plan_entries(entry, true, steps);
        }
        if !matches!(os::mode(&metadata), 0o644 | 0o755) {
            steps.push(Step::SetMode { of: entry.to.clone(), mode: os::mode(&metadata) });
        }
        Ok(Tally::default())
    }

    fn plan_directory(&self, dir: &Entry, steps: &mut Vec<Step>) -> io::Result<Tally> {
        let as_link = Step::Link { target: dir.from.clone(), to: dir.to.clone() };
        // The stages themselves may lie in the checkout.
        let is_linked = dir.treatment == Treatment::Link || self.stage.top.starts_with(&dir.from);
        if is_linked
            && (dir.treatment != Treatment::Link || !self.rules.may_differ_below(&dir.path))
        {
            steps.push(as_link);
            return Ok(Tally::default());
        }
        let first_step = steps.len();
        // The process must be able to work in it, and we to remove it.
        let mode = os::mode(&fs_err::metadata(&dir.from)?) | 0o700;
        steps.push(Step::Directory { to: dir.to.clone(), mode });
        let tally = match self.plan_entries(dir, false, steps) {
            // Through a link, the process meets the same refusal if it ever looks there.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            tally => Some(tally?),
        };
        if let Some(mut tally) = tally {
            tally.must_be_real |= self.rules.must_be_real(&dir.path);
            let is_copied = match dir.treatment {
                Treatment::Copy => !tally.is_too_large(),
                other => other == Treatment::CopyWhole,
            };
            if is_copied || tally.must_be_real {
                return Ok(tally);
            }
        }
        steps.truncate(first_step);
        steps.push(as_link);
        Ok(Tally::default())
    }
}

/// The names in a directory of the stage, and whether each is a directory.
fn list_staged(dir: &Path) -> io::Result<HashMap<OsString, bool>> {
    let mut staged = HashMap::new();
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        staged.insert(entry.file_name(), entry.file_type()?.is_dir());
    }
    Ok(staged)
}

fn plan_file(file: &Entry, steps: &mut Vec<Step>) -> io::Result<Tally> {
    let (from, to) = (file.from.clone(), file.to.clone());
    if file.treatment != Treatment::Link {
        let metadata = fs_err::metadata(&from)?;
        let bytes = metadata.len();
        // A socket or a pipe cannot be copied.
        if metadata.is_file()
            && (bytes <= MOST_BYTES_TO_COPY || file.treatment == Treatment::CopyWhole)
        {
            steps.push(Step::Copy { from, to, metadata: Box::new(metadata) });
            return Ok(Tally { bytes, ..Tally::default() });
        }
    }
    steps.push(Step::Link { target: from, to });
    Ok(Tally::default())
}

/// A link that stays inside the checkout is made again as it is, and so leads to the stage's own
/// version of its target. Any other has to lead to the original link.
fn plan_link_like_original(
    entry: &Entry,
    rules: &dyn MirrorRules,
    steps: &mut Vec<Step>,
) -> io::Result<Tally> {
    let written = fs_err::read_link(&entry.from)?;
    let leads_to = path::join(path::split(&entry.path).0, &files::slashed(&written));
    let stays_inside = leads_to.is_some_and(|path| !rules.is_only_in_checkout(&path));
    let means_the_same = written.is_absolute() || (stays_inside && !entry.is_displaced);
    let target = if means_the_same { written } else { entry.from.clone() };
    steps.push(Step::Link { target, to: entry.to.clone() });
    Ok(Tally::default())
}

fn carry_out(steps: &[Step]) -> Result<()> {
    for step in steps {
        if let Step::Directory { to, mode } = step {
            fs_err::create_dir(to)?;
            os::set_mode(to, *mode)?;
        }
    }
    crate::fill::on_two_threads(steps, |step| match step {
        Step::Directory { .. } => Ok(()),
        Step::Copy { from, to, metadata } => copy(from, to, metadata),
        Step::Link { target, to } => link(target, to),
        Step::SetMode { of, mode } => Ok(os::set_mode(of, *mode)?),
    })
}

fn copy(from: &Path, to: &Path, metadata: &Metadata) -> Result<()> {
    match copy_with_time(from, to, metadata) {
        Err(error) if files::is_absence(&error) && !from.exists() => Ok(()),
        // Through a link, the process meets the same refusal if it ever reads the file.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => link(from, to),
        outcome => Ok(outcome?),
    }
}
