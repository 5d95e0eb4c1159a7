//! Gives a stage a copy of the whole repository, `.git` included, for a run that starts programs.
//!
//! A program can tell a link from a file: `cp -r` copies the link, and trimming that copy would delete
//! the user's files. So here nearly everything is real. The copy may be one that an earlier run has
//! left, in which case only what differs is copied again.

use crate::{
    Stage, Treatment, fill,
    git::{self, Repository},
    layout, slot,
    snapshot::LARGE_FILE,
    spare,
};
use std::{
    collections::HashMap,
    ffi::OsString,
    fs::Metadata,
    io,
    path::{Component, Path, PathBuf},
};
use tf_base::{Result, files, os, os::FileIdentity};

/// Paths are `/`-separated. They count from the top of the workspace, and may start with `../`.
pub trait CopyRules: Sync {
    /// `inherited` is the treatment of the directory that holds the entry. Under [`Treatment::Copy`],
    /// a large file may be a hard link.
    fn treatment(&self, path: &str, kind: std::fs::FileType, inherited: Treatment) -> Treatment;

    /// Whether [`Self::treatment`] has to be asked about each file in the directory.
    fn has_special_files(&self, dir: &str) -> bool;

    /// Whether a directory of this name beside the repository is copied too. The others are links.
    fn copies_neighbour(&self, name: &str) -> bool;
}

/// A directory or file of the user's, and where it goes.
struct Entry {
    from: PathBuf,
    to: PathBuf,
    treatment: Treatment,
}

/// What has become of an entry.
enum Outcome {
    Copied,
    /// What it holds is still to be copied.
    Directory,
    /// The stage lacks it, or has a link of ours in its place.
    Differs,
}

/// What has been found in one directory, or in all.
#[derive(Default)]
struct Found {
    /// The entries that differ from the user's.
    differing: Vec<PathBuf>,
    /// Each file and its copy.
    copies: Vec<(FileIdentity, FileIdentity)>,
    /// Git's indexes, which can be copied only once all else is.
    indexes: Vec<Entry>,
}

struct Copier<'a> {
    rules: &'a dyn CopyRules,
    slot: &'a Path,
    top: &'a Path,
    base: &'a Path,
}

impl Stage {
    /// The stage must be empty. It needs native names if the workspace lies below the top of git.
    pub fn copy_repository(&mut self, rules: &dyn CopyRules) -> Result<()> {
        let layout = &self.layout;
        let Some(checkout) = &layout.checkout else { return Ok(()) };
        let (from, to) = (checkout.repository.clone(), self.repository_top().to_owned());
        fs_err::create_dir_all(&layout.base)?;
        spare::take(&layout.slot, &from, &to)?;
        let mut dirs = self.add_neighbours(&from, rules)?;
        dirs.push(Entry { from, to, treatment: Treatment::Copy });

        let copier = Copier { rules, slot: &layout.slot, top: &layout.top, base: &layout.base };
        let found = fill::visit_trees(dirs, |dir| copier.update_directory(dir))?;
        let mut copies = git::Copies::with_capacity(found.iter().map(|is| is.copies.len()).sum());
        copies.extend(found.iter().flat_map(|found| found.copies.iter().copied()));
        for index in found.iter().flat_map(|found| &found.indexes) {
            git::copy_index(&index.from, &index.to, &copies)?;
        }
        let (top, scratch) = (self.repository_top(), self.scratch("git"));
        self.repository = Repository::open(top, &checkout.repository, &scratch, &copies)?;
        self.is_whole_copy = true;
        self.hide(found.into_iter().flat_map(|found| found.differing).collect())
    }

    /// Links what lies beside the repository. Gives the directories that are to be copied instead.
    fn add_neighbours(&self, repository: &Path, rules: &dyn CopyRules) -> Result<Vec<Entry>> {
        let Some(parent) = repository.parent() else { return Ok(Vec::new()) };
        let (own, mut copied) = (self.repository_top(), Vec::new());
        let way_out = self.safe_link_to(parent, own)?;
        for from in layout::neighbours_of(repository)? {
            let name = from.file_name().unwrap_or_default();
            let to = own.with_file_name(name);
            let is_copied = rules.copies_neighbour(&name.to_string_lossy())
                && from.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
                && !self.slot.dir.starts_with(&from);
            if to == own {
                continue;
            } else if from == repository {
                fill::link(Path::new(own.file_name().unwrap_or_default()), &to)?;
            } else if is_copied {
                fs_err::create_dir(&to)?;
                copied.push(Entry { from, to, treatment: Treatment::Copy });
            } else {
                fill::link(&way_out.join(name), &to)?;
            }
        }
        Ok(copied)
    }
}

impl Copier<'_> {
    /// Also gives the directories below.
    fn update_directory(&self, dir: &Entry) -> Result<(Found, Vec<Entry>)> {
        let mut copies = list(&dir.to)?;
        let (mut found, mut below) = (Found::default(), Vec::new());
        let originals = match list(&dir.from) {
            Ok(originals) => originals,
            // Something else has removed it since its parent was listed.
            Err(error) if files::is_absence(&error) => HashMap::new(),
            // Through a link, the process meets the same refusal if it ever looks there.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                files::remove(&dir.to)?;
                fill::link(&dir.from, &dir.to)?;
                return Ok((Found { differing: vec![dir.to.clone()], ..found }, below));
            }
            Err(error) => return Err(error.into()),
        };
        let name_of = |path: &Path| {
            if path == self.top {
                String::new()
            } else {
                layout::name_in(self.slot, self.top, path)
            }
        };
        let has_special_files = self.rules.has_special_files(&name_of(&dir.to));
        let is_gits = git::is_inside(dir.to.strip_prefix(self.base)?);
        let is_plain = !has_special_files && !is_gits;
        let identities =
            |original: &Metadata, copy: &Metadata| os::identity(original).zip(os::identity(copy));
        for (name, original) in originals {
            let copy = copies.remove(&name);
            if let Some(copy) = copy.as_ref().filter(|copy| is_plain && is_current(copy, &original))
            {
                found.copies.extend(identities(&original, copy));
                continue;
            }
            let (from, to) = (dir.from.join(&name), dir.to.join(&name));
            let treatment = if is_gits && git::is_lock(&from) {
                Treatment::LeaveOut
            } else if has_special_files || original.is_dir() {
                self.rules.treatment(&name_of(&to), original.file_type(), dir.treatment)
            } else {
                dir.treatment
            };
            let entry = Entry { from, to, treatment };
            if is_gits && git::is_index(&entry.from) {
                found.indexes.push(entry);
                continue;
            }
            match self.update(&entry, &original, copy.as_ref())? {
                Outcome::Copied => {
                    let copy = entry.to.symlink_metadata().ok();
                    found.copies.extend(copy.and_then(|copy| identities(&original, &copy)));
                }
                Outcome::Directory => below.push(entry),
                Outcome::Differs => found.differing.push(entry.to),
            }
        }
        for name in copies.keys() {
            files::remove(&dir.to.join(name))?;
        }
        Ok((found, below))
    }

    fn update(
        &self,
        entry: &Entry,
        original: &Metadata,
        copy: Option<&Metadata>,
    ) -> Result<Outcome> {
        let Entry { from, to, treatment } = entry;
        if *treatment == Treatment::LeaveOut {
            files::remove(to)?;
            return Ok(Outcome::Differs);
        }
        if let Some(target) = self.link_instead(entry, original)? {
            update_link(&target, to, copy)?;
            return Ok(Outcome::Differs);
        }
        if original.is_symlink() {
            update_link(&fs_err::read_link(from)?, to, copy)?;
            return Ok(Outcome::Copied);
        }
        if original.is_dir() {
            if !copy.is_some_and(Metadata::is_dir) {
                files::remove(to)?;
                fs_err::create_dir(to)?;
            }
            // The process must be able to work in it, and we to remove it.
            let mode = os::mode(original) | 0o700;
            if copy.is_none_or(|copy| !copy.is_dir() || os::mode(copy) != mode) {
                os::set_mode(to, mode)?;
            }
            return Ok(Outcome::Directory);
        }
        match update_file(entry, original, copy) {
            Ok(()) => Ok(Outcome::Copied),
            Err(error) if files::is_absence(&error) && !from.exists() => Ok(Outcome::Copied),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                files::remove(to)?;
                fill::link(from, to).map(|()| Outcome::Differs)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The text of the link that has to stand for an entry which is not copied.
    fn link_instead(&self, entry: &Entry, original: &Metadata) -> Result<Option<PathBuf>> {
        let Entry { from, to, treatment } = entry;
        if self.top.starts_with(to) {
            return Ok(None);
        }
        // The stages themselves may lie in the checkout.
        let holds_stage = self.slot.starts_with(from);
        let is_linked = if original.is_symlink() {
            let depth = to.strip_prefix(self.base)?.components().count() - 1;
            let written = fs_err::read_link(from)?;
            written.components().take_while(|part| *part == Component::ParentDir).count() > depth
        } else {
            // A socket or a pipe cannot be copied.
            *treatment == Treatment::Link
                || holds_stage
                || !(original.is_file() || original.is_dir())
        };
        Ok(is_linked.then(|| from.clone()))
    }
}

/// Whether a small file was copied after its original last changed, and has been left alone since.
fn is_current(copy: &Metadata, original: &Metadata) -> bool {
    original.len() < LARGE_FILE && has_same_content(copy, original)
}

fn has_same_content(copy: &Metadata, original: &Metadata) -> bool {
    let summary = |file: &Metadata| Some((file.len(), os::mode(file), file.modified().ok()?));
    let is_newer = matches!((os::last_change(copy), os::last_change(original)),
        (Ok(copied), Ok(changed)) if copied > changed);
    copy.is_file() && original.is_file() && is_newer && summary(copy) == summary(original)
}

fn update_file(file: &Entry, original: &Metadata, copy: Option<&Metadata>) -> io::Result<()> {
    let Entry { from, to, treatment } = file;
    let is_large = original.len() >= LARGE_FILE;
    // To a program a hard link is the file itself. It cannot lead to another disk.
    if is_large && *treatment == Treatment::Copy {
        if copy.is_some_and(Metadata::is_file) && same_file::is_same_file(from, to)? {
            return Ok(());
        }
        let shared = files::with_suffix(to, slot::SCRATCH);
        if fs_err::hard_link(from, &shared).is_ok() {
            files::remove(to)?;
            return fs_err::rename(shared, to);
        }
    }
    let is_own_copy = |copy: &&Metadata| !(is_large && os::has_other_names(copy));
    if copy.filter(is_own_copy).is_some_and(|copy| has_same_content(copy, original)) {
        return Ok(());
    }
    if copy.is_some() {
        files::remove(to)?;
    }
    fill::copy_with_time(from, to, original)
}

fn update_link(target: &Path, link: &Path, copy: Option<&Metadata>) -> Result<()> {
    if copy.is_some_and(Metadata::is_symlink) && fs_err::read_link(link)? == target {
        return Ok(());
    }
    files::remove(link)?;
    fill::link(target, link)
}

fn list(dir: &Path) -> io::Result<HashMap<OsString, Metadata>> {
    let mut found = HashMap::new();
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        match entry.metadata() {
            Ok(metadata) => drop(found.insert(entry.file_name(), metadata)),
            // Something else has removed it since it was listed.
            Err(error) if files::is_absence(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}
