//! Gives a stage a copy of the whole repository, `.git` included, for a run that starts programs.
//!
//! A program can tell a link from a file: `cp -r` copies the link, and trimming that copy would delete
//! the user's files. So here nearly everything is real. The copy may be one that an earlier run has
//! left, in which case only what differs is copied again.

use crate::{
    Stage, Treatment, fill,
    git::{self, Repository},
    layout::{self, Layout},
    slot,
    snapshot::{Listing, Stamp, may_be_shared},
    spare,
};
use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    fs::Metadata,
    io,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};
use tf_address::path;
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
    /// The directory and what it holds, if it has only files that were all up to date.
    unchanged: Option<(PathBuf, Listing)>,
}

struct Copier<'a> {
    rules: &'a dyn CopyRules,
    layout: &'a Layout,
    /// A link to the top of the file system, through which our other links lead.
    way_out: PathBuf,
    /// The files that git's index knows as they are. A hard link would make it doubt them.
    tracked: LazyLock<HashSet<FileIdentity>, Box<dyn FnOnce() -> HashSet<FileIdentity> + Send>>,
}

impl Stage {
    /// The stage must be empty. It needs native names if the workspace lies below the top of git.
    pub fn copy_repository(&mut self, rules: &dyn CopyRules) -> Result<()> {
        let Some(checkout) = self.layout.checkout.clone() else { return Ok(()) };
        self.copied.push((checkout.repository.clone(), self.repository_top().to_owned()));
        let outside = git::OutsideDir::of(&checkout, &self.slot.dir)?;
        if let Some(outside) = &outside {
            self.copied.push((outside.original.clone(), outside.copy.clone()));
            self.moved.push((outside.copy.clone(), outside.original.clone()));
        }
        let index = git::own_dir(&checkout.git_top)?.unwrap_or_default().join("index");
        let copier = Copier {
            rules,
            layout: &self.layout,
            way_out: self.scratch("outside"),
            tracked: LazyLock::new(Box::new(move || git::files_known_to(&index))),
        };
        fill::link(
            checkout.repository.ancestors().last().unwrap_or(Path::new("/")),
            &copier.way_out,
        )?;

        let mut dirs = Vec::new();
        for (from, to) in self.copied.clone() {
            files::create_parent(&to)?;
            spare::take(&self.slot.dir, &from, &to)?;
            dirs.push(Entry { from, to, treatment: Treatment::Copy });
        }
        let above = self.repository_top().ancestors().take_while(|dir| *dir != self.layout.base);
        for (staged, original) in above.zip(checkout.repository.ancestors()) {
            dirs.extend(copier.add_neighbours(staged, original)?);
        }
        let mut found = fill::visit_trees(dirs, |dir| copier.update_directory(dir))?;
        drop(copier);

        let mut copies = git::Copies::with_capacity(found.iter().map(|is| is.copies.len()).sum());
        copies.extend(found.iter().flat_map(|found| found.copies.iter().copied()));
        for index in found.iter().flat_map(|found| &found.indexes) {
            git::copy_index(&index.from, &index.to, &copies)?;
        }
        let git_top = self.layout.staged_above(&checkout.git_top).unwrap_or(&self.top).to_owned();
        if let Some(outside) = outside {
            outside.point_at_copy(&git_top)?;
        }
        self.repository = Repository::open(&git_top, &checkout.git_top, &self.scratch("git"))?;
        self.listed = found.iter_mut().filter_map(|found| found.unchanged.take()).collect();
        self.hide(found.into_iter().flat_map(|found| found.differing).collect())?;
        Ok(self.slot.follow_processes()?)
    }
}

impl Copier<'_> {
    /// Links beside `staged` what lies beside `original`. Gives the directories to copy instead.
    fn add_neighbours(&self, staged: &Path, original: &Path) -> Result<Vec<Entry>> {
        let is_repository =
            self.layout.checkout.as_ref().is_some_and(|is| is.repository == original);
        let mut copied = Vec::new();
        for from in layout::neighbours_of(original)? {
            let name = from.file_name().unwrap_or_default();
            let to = staged.with_file_name(name);
            let is_copied = is_repository
                && self.rules.copies_neighbour(&name.to_string_lossy())
                && from.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
                && !self.layout.slot.starts_with(&from);
            // Git would take the stage for that repository's work tree, with most of its files gone.
            if to == staged || name == ".git" {
                continue;
            }
            if from == original {
                fill::link(Path::new(staged.file_name().unwrap_or_default()), &to)?;
            } else if is_copied {
                fs_err::create_dir(&to)?;
                copied.push(Entry { from, to, treatment: Treatment::Copy });
            } else {
                fill::link(&self.safe_link(&from, &to), &to)?;
            }
        }
        Ok(copied)
    }

    /// As [`Stage::safe_link_to`].
    fn safe_link(&self, original: &Path, link: &Path) -> PathBuf {
        let dir = files::slashed(link.parent().unwrap_or(link));
        let names = original.components().filter(|part| matches!(part, Component::Normal(_)));
        let way_out = PathBuf::from(path::relative(&dir, &files::slashed(&self.way_out)));
        way_out.components().chain(names).collect()
    }

    /// Also gives the directories below.
    fn update_directory(&self, dir: &Entry) -> Result<(Found, Vec<Entry>)> {
        if git::holds_loose_objects(&dir.to) && update_objects(dir).is_ok() {
            return Ok(Default::default());
        }
        let mut copies = list(&dir.to)?;
        let (mut found, mut below) = (Found::default(), Vec::new());
        let originals = match list(&dir.from) {
            Ok(originals) => originals,
            // Something else has removed it since its parent was listed.
            Err(error) if files::is_absence(&error) => HashMap::new(),
            // Through a link, the process meets the same refusal if it ever looks there.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                files::remove(&dir.to)?;
                fill::link(&self.safe_link(&dir.from, &dir.to), &dir.to)?;
                return Ok((Found { differing: vec![dir.to.clone()], ..found }, below));
            }
            Err(error) => return Err(error.into()),
        };
        let name_of = |path: &Path| {
            if path == self.layout.top { String::new() } else { self.layout.name_of(path) }
        };
        let has_special_files = self.rules.has_special_files(&name_of(&dir.to));
        let is_gits = git::is_inside(dir.to.strip_prefix(&self.layout.slot)?);
        let is_plain = !has_special_files && !is_gits;
        let identities =
            |original: &Metadata, copy: &Metadata| os::identity(original).zip(os::identity(copy));
        let (count, mut unchanged) = (originals.len(), Vec::new());
        for (name, original) in originals {
            let copy = copies.remove(&name);
            if let Some(copy) = &copy
                && is_plain
                && !may_be_shared(&name, original.len())
                && has_same_content(copy, &original)
            {
                found.copies.extend(identities(&original, copy));
                unchanged.extend(Stamp::of(&name, copy)?.map(|stamp| (name, stamp)));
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
        if unchanged.len() == count {
            found.unchanged = Some((dir.to.clone(), unchanged.into_iter().collect()));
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
        if self.must_be_linked(entry, original)? {
            update_link(&self.safe_link(from, to), to, copy)?;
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
        match self.update_file(entry, original, copy) {
            Ok(()) => Ok(Outcome::Copied),
            Err(error) if files::is_absence(&error) && !from.exists() => Ok(Outcome::Copied),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                files::remove(to)?;
                fill::link(&self.safe_link(from, to), to).map(|()| Outcome::Differs)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn must_be_linked(&self, entry: &Entry, original: &Metadata) -> Result<bool> {
        let (Entry { from, to, treatment }, Layout { slot, top, base, .. }) = (entry, self.layout);
        if top.starts_with(to) {
            return Ok(false);
        }
        if original.is_symlink() {
            let depth = to.strip_prefix(base)?.components().count() - 1;
            let written = fs_err::read_link(from)?;
            return Ok(
                written.components().take_while(|is| *is == Component::ParentDir).count() > depth
            );
        }
        // The stages themselves may lie in the checkout, and a socket or a pipe cannot be copied.
        Ok(*treatment == Treatment::Link
            || slot.starts_with(from)
            || !(original.is_file() || original.is_dir()))
    }

    fn update_file(
        &self,
        file: &Entry,
        original: &Metadata,
        copy: Option<&Metadata>,
    ) -> io::Result<()> {
        let (Entry { from, to, treatment }, name) =
            (file, file.from.file_name().unwrap_or_default());
        let size_to_save = if *treatment == Treatment::Copy { original.len() } else { 0 };
        let is_shared = may_be_shared(name, size_to_save)
            && !os::identity(original).is_some_and(|identity| self.tracked.contains(&identity));
        // To a program a hard link is the file itself. It cannot lead to another disk.
        if is_shared {
            if copy.is_some_and(Metadata::is_file) && same_file::is_same_file(from, to)? {
                return Ok(());
            }
            let shared = files::with_suffix(to, slot::SCRATCH);
            if fs_err::hard_link(from, &shared).is_ok() {
                files::remove(to)?;
                return fs_err::rename(shared, to);
            }
        }
        if copy.is_some_and(|copy| has_same_content(copy, original)) {
            return Ok(());
        }
        if copy.is_some() {
            files::remove(to)?;
        }
        fill::copy_with_time(from, to, original)
    }
}

/// Whether a file was copied after its original last changed, and has been left alone since.
fn has_same_content(copy: &Metadata, original: &Metadata) -> bool {
    let summary = |file: &Metadata| Some((file.len(), os::mode(file), file.modified().ok()?));
    let is_newer = matches!((os::last_change(copy), os::last_change(original)),
        (Ok(copied), Ok(changed)) if copied > changed);
    copy.is_file()
        && original.is_file()
        && !os::has_other_names(copy)
        && is_newer
        && summary(copy) == summary(original)
}

/// The quick way for a directory of git's objects. If it fails, the usual way deals with the reason.
fn update_objects(dir: &Entry) -> io::Result<()> {
    let names = |dir: &Path| -> io::Result<HashSet<OsString>> {
        fs_err::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    };
    let (originals, copies) = (names(&dir.from)?, names(&dir.to)?);
    for name in originals.difference(&copies) {
        fs_err::copy(dir.from.join(name), dir.to.join(name))?;
    }
    copies.difference(&originals).try_for_each(|name| files::remove(&dir.to.join(name)))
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
