//! The files that differ from the merge base, and which binaries they concern.

use super::links;
use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Result, text};
use tf_config::{DiskTree, Tree, file_names};
use tf_protocol::names::{LOCK_FILE, STACK_FILE, UNIT_FILE, is_named_like_state};
use tf_repo::{Declared, FileReads, Module, Reach, Reader, RootFiles, is_bazels, is_for_the_tools};
use tf_root::Patterns;
use tf_workspace::{FileChange, Git};

const BAZELS_LOCK: &str = "MODULE.bazel.lock";
const MOST_FILES_NAMED: usize = 20;

/// Unless it says otherwise, a path counts from the top of the git repository.
pub struct Changes {
    pub git: Git,
    /// The merge base.
    pub base: String,
    workspace: PathBuf,
    pub files: BTreeMap<String, FileChange>,
    /// Each path by which a changed file can be reached, through links too, with the file's own.
    ways: BTreeMap<String, String>,
    /// The changed entries that are directories to a reader, or may have been: links and submodules.
    may_hold_files: BTreeSet<String>,
    pub submodules: Vec<String>,
    /// The files of the workspace that a sparse checkout does not have.
    pub left_out: Vec<String>,
}

/// The workspace as it was at the base.
#[derive(Clone)]
struct Snapshot {
    changes: Rc<Changes>,
}

impl Changes {
    pub fn since(workspace: &Path, revision: &str) -> Result<Self> {
        let git = Git::find(workspace)?;
        let base = git.merge_base(revision)?;
        Self::from_commit(git, workspace, base)
    }

    pub fn from_commit(git: Git, workspace: &Path, base: String) -> Result<Self> {
        let mut files = git.changes_since(&base)?;
        // What Bazel and the engines leave behind, where git has not been told to ignore it.
        files.retain(|name, change| {
            let inside = path::below(&git.workspace, name).unwrap_or(name);
            let is_left_behind = inside == BAZELS_LOCK
                || (inside.starts_with("bazel-") && git.top.join(name).is_symlink())
                || name.split('/').any(|part| part == ".terraform");
            *change != FileChange::Added || !is_left_behind
        });

        let [mut links, submodules] = git.links_and_submodules()?;
        links.extend(files.keys().filter(|name| git.top.join(name).is_symlink()).cloned());
        let (ways, left_out) = (links::ways_to(files.keys(), &links, &git.top), git.left_out()?);
        let may_hold_files = |(name, change): &(&String, &FileChange)| match change {
            FileChange::Deleted => Path::new(name).extension().is_none(),
            _ => git.top.join(name).is_dir(),
        };
        let may_hold_files = files.iter().filter(may_hold_files).map(|is| is.0.clone()).collect();
        let workspace = workspace.to_owned();
        Ok(Self { git, base, workspace, files, ways, may_hold_files, submodules, left_out })
    }

    pub fn base_tree(self: &Rc<Self>) -> Rc<dyn Tree> {
        Rc::new(Snapshot { changes: self.clone() })
    }

    /// `file` counts from the top of the workspace.
    pub fn has(&self, file: &str) -> bool {
        self.files.contains_key(&path::child(&self.git.workspace, file))
    }

    /// The directories of the workspace that have changed configuration, but no BUILD file.
    pub fn outside_packages(&self) -> BTreeSet<&str> {
        let mut dirs = BTreeSet::new();
        for file in self.files.keys().filter_map(|file| path::below(&self.git.workspace, file)) {
            let (dir, name) = path::split(file);
            let has = |name: &&str| self.workspace.join(dir).join(name).is_file();
            if (file_names::is_configuration(name) || [UNIT_FILE, STACK_FILE].contains(&name))
                && self.workspace.join(file).exists()
                && !["BUILD", "BUILD.bazel"].iter().any(has)
            {
                dirs.insert(dir);
            }
        }
        dirs
    }

    /// Whether a bazelrc differs in more than its comments.
    pub fn has_new_flags(&self) -> bool {
        let flags = |content: Option<Vec<u8>>| {
            let text = text::decode(&content.unwrap_or_default());
            Vec::from_iter(
                text.lines()
                    .map(str::trim)
                    .filter(|line| !line.is_empty() && !line.starts_with('#'))
                    .map(str::to_owned),
            )
        };
        let mut settings = self.files.keys().filter(|name| name.ends_with("bazelrc"));
        settings.any(|name| {
            flags(self.git.read(&self.base, name).ok())
                != flags(fs_err::read(self.git.top.join(name)).ok())
        })
    }

    /// The changed files among these of the workspace. One may be a directory, or lie in a submodule.
    pub fn among<'a>(&self, files: impl IntoIterator<Item = &'a String>) -> BTreeSet<&String> {
        let mut found = BTreeSet::new();
        for file in files.into_iter().map(|file| path::child(&self.git.workspace, file)) {
            found.extend(path::ancestors(&file).filter_map(|part| self.ways.get(part)));
            found.extend(path::entries_below(&self.ways, &file).map(|(_, changed)| changed));
        }
        found
    }

    /// One reason for each changed file that the binary declares, has in a module's directory, or may read.
    pub fn among_files_of(
        &self,
        root: &Declared,
        files: &RootFiles,
        reader: &Reader,
    ) -> Vec<String> {
        if self.ways.is_empty() {
            return Vec::new();
        }
        let mut found = self.among(root.inputs.files.iter().chain(&root.local_var_files));
        let mut excluded = Patterns::default();
        for (dir, module) in self.modules_of(root) {
            // A run refuses a bad pattern, and until it is mended it hides nothing here.
            module.exclude.iter().for_each(|pattern| drop(excluded.add(&dir, pattern)));
        }
        found.extend(self.beside_modules_of(root, &excluded));

        let only_for_the_tools = self.ways.keys().all(|way| is_for_the_tools(path::split(way).1));
        let reads = reader.file_reads(root, files, &self.git.top, only_for_the_tools);
        let mut unbounded = BTreeMap::<_, BTreeSet<_>>::new();
        for (way, changed) in self.ways.iter().filter(|(way, _)| !excluded.covers(way)) {
            match reads.reach(way, self.may_hold_files.contains(changed)) {
                Some(Reach::Named) => {
                    found.insert(changed);
                }
                Some(Reach::Unbounded(why)) => {
                    unbounded.entry(why).or_default().insert(changed);
                }
                None => {}
            }
        }
        let mut reasons = self.describe(&found);
        for (why, changed) in unbounded {
            let changed = &changed - &found;
            let (Some(first), Some(module)) =
                (self.describe(&changed).into_iter().next(), &root.module)
            else {
                continue;
            };
            let more = match changed.len() {
                1 => String::new(),
                count => format!(", as well as {} more", count - 1),
            };
            reasons.push(format!(
                "{why}, and {first}{more}. With hermetic = True on {}, only its declared files count",
                module.label
            ));
        }
        reasons
    }

    /// The changed files that `reads` may reach.
    pub fn reached_by(&self, reads: &FileReads) -> BTreeSet<&String> {
        let is_reached = |(way, changed): &(&String, &String)| {
            reads.reach(way, self.may_hold_files.contains(*changed)).is_some()
        };
        self.ways.iter().filter(is_reached).map(|(_, changed)| changed).collect()
    }

    fn modules_of<'a>(&self, root: &'a Declared) -> Vec<(String, &'a Module)> {
        let with_dir = |module: &'a Module| {
            Some((path::child(&self.git.workspace, module.dir.as_ref()?), module))
        };
        root.inputs.modules.iter().filter_map(with_dir).collect()
    }

    /// The changed files that a run finds in its modules' directories, declared or not.
    fn beside_modules_of(&self, root: &Declared, excluded: &Patterns) -> BTreeSet<&String> {
        let is_hermetic = root.module.as_ref().is_some_and(|module| module.is_hermetic);
        let mut found = BTreeSet::new();
        for (dir, module) in self.modules_of(root) {
            let is_root = root.module.as_ref().is_some_and(|root| root.label == module.label);
            for (name, changed) in path::entries_below(&self.ways, &dir) {
                let (way, file_name) = (path::child(&dir, name), path::split(name).1);
                // A child's lock is not used, and changes to the targets are found by comparing those.
                let is_idle = is_bazels(file_name)
                    || is_named_like_state(name)
                    || (file_name == LOCK_FILE && !is_root);
                let counts = if is_hermetic {
                    // The run refuses these, and a review should say so.
                    let is_loaded =
                        is_root && !file_names::auto_variables(&[name.to_owned()]).is_empty();
                    name == file_name && (is_loaded || file_names::is_configuration(name))
                } else {
                    !self.is_in_nested_module(&dir, &way) || self.is_mentioned_in(&dir, name)
                };
                if counts && !is_idle && !excluded.covers(&way) {
                    found.insert(changed);
                }
            }
            if is_root && is_hermetic {
                let mut written = Patterns::default();
                root.writes.iter().for_each(|pattern| drop(written.add(&dir, pattern)));
                found
                    .extend(self.ways.iter().filter(|(way, _)| written.covers(way)).map(|is| is.1));
            }
        }
        found
    }

    /// Whether a directory between the module's and the file has configuration of its own.
    fn is_in_nested_module(&self, module: &str, file: &str) -> bool {
        let mut between =
            path::ancestors(path::split(file).0).filter(|dir| dir.len() > module.len());
        between.any(|dir| {
            let names = DiskTree(self.git.top.clone()).list(dir).unwrap_or_default();
            names
                .iter()
                .chain(&path::names_in(&self.files, dir))
                .any(|name| file_names::is_configuration(name))
        })
    }

    /// Whether the configuration in `dir` has this text anywhere, as a command that names a script does.
    fn is_mentioned_in(&self, dir: &str, words: &str) -> bool {
        let tree = DiskTree(self.git.top.clone());
        let names = tree.list(dir).unwrap_or_default();
        names.iter().filter(|name| file_names::is_configuration(name)).any(|name| {
            tree.read(&path::child(dir, name))
                .is_ok_and(|content| text::decode(&content).contains(words))
        })
    }

    pub fn describe(&self, found: &BTreeSet<&String>) -> Vec<String> {
        let describe = |name: &&String| {
            let verb = match self.files[*name] {
                FileChange::Added => "is new",
                FileChange::Modified => "has changed",
                FileChange::Deleted => "is deleted",
            };
            format!("{} {verb}", path::relative(&self.git.workspace, name))
        };
        let mut reasons: Vec<_> = found.iter().take(MOST_FILES_NAMED).map(describe).collect();
        if found.len() > MOST_FILES_NAMED {
            reasons.push(format!("{} more files differ", found.len() - MOST_FILES_NAMED));
        }
        reasons
    }
}

impl Snapshot {
    fn disk(&self) -> DiskTree {
        DiskTree(self.changes.workspace.clone())
    }
}

/// The base is the working tree with its changes undone.
impl Tree for Snapshot {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let mut names = BTreeSet::from_iter(self.disk().list(dir)?);
        let (files, dir) = (&self.changes.files, path::child(&self.changes.git.workspace, dir));
        for (name, change) in
            path::entries_below(files, &dir).filter(|(name, _)| !name.contains('/'))
        {
            if *change == FileChange::Added {
                names.remove(name)
            } else {
                names.insert(name.to_owned())
            };
        }
        Ok(names.into_iter().collect())
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        let Changes { git, base, ways, .. } = &*self.changes;
        match ways.get(&path::child(&git.workspace, file)) {
            Some(changed) => {
                git.read(base, changed).map_err(|problem| io::Error::other(problem.text()))
            }
            None => self.disk().read(file),
        }
    }

    fn real_dir(&self, dir: &str) -> String {
        self.disk().real_dir(dir)
    }

    fn files(&self) -> Option<Rc<dyn tf_config::Files>> {
        Some(Rc::new(self.clone()))
    }
}

impl tf_config::Files for Snapshot {
    fn entry(&self, path: &str) -> io::Result<tf_config::Entry> {
        use tf_config::Entry;
        let (files, name) = (&self.changes.files, path::child(&self.changes.git.workspace, path));
        if path::ancestors(&name).any(|part| part != name && files.contains_key(part)) {
            return Err(io::Error::other("a link on the way to it has changed"));
        }
        let mut below = path::entries_below(files, &name);
        match files.get(&name) {
            _ if below.any(|(_, change)| *change != FileChange::Added) => Ok(Entry::Directory),
            Some(FileChange::Added) => Ok(Entry::Absent),
            Some(FileChange::Deleted) => Ok(Entry::File),
            _ => self.disk().entry(path),
        }
    }

    fn content(&self, file: &str) -> io::Result<Vec<u8>> {
        self.read(file)
    }

    /// Some of them may turn out to be absent.
    fn names(&self, dir: &str) -> io::Result<Vec<String>> {
        let is_there = self.disk().entry(dir)? == tf_config::Entry::Directory;
        let mut names = if is_there { self.disk().names(dir)? } else { Vec::new() };
        let dir = path::child(&self.changes.git.workspace, dir);
        let changed = path::entries_below(&self.changes.files, &dir);
        names.extend(changed.filter_map(|(name, _)| name.split('/').next()).map(str::to_owned));
        Ok(names)
    }
}
