//! The files that a root's plan may read, besides those that its targets declare.

use crate::{Declared, Reader, RootFiles};
use std::{collections::BTreeSet, path::Path, rc::Rc};
use tf_address::path;
use tf_base::files;
use tf_config::{PathRead, ReadKind, ReadSearch, Reads, Scope, file_names};
use tf_engine::{EngineEnv, Invocation};
use tf_protocol::{
    Generation,
    names::{LOCK_FILE, STACK_FILE, UNIT_FILE},
};

/// Its paths count from the top of the git repository.
pub struct FileReads {
    paths: Vec<PathRead>,
    /// The files that the target's settings name.
    settings: Vec<String>,
    /// Why it may read any file. Each starts with the line, where there is one.
    unbounded: Vec<String>,
    work_dir: String,
    is_hermetic: bool,
    /// Each directory that a stack file copies for the root, and the copy.
    copies: Vec<(String, String)>,
}

/// How a root reaches a file.
#[derive(Debug, PartialEq)]
pub enum Reach {
    Named,
    /// For this reason, it may read any file there.
    Unbounded(String),
}

impl Reader {
    /// `repository` is the top of git. If only files that [are for the tools](is_for_the_tools) will be
    /// asked about, most of the work can be spared.
    pub fn file_reads(
        &self,
        root: &Declared,
        files: &RootFiles,
        repository: &Path,
        only_for_the_tools: bool,
    ) -> FileReads {
        let module = root.module.as_ref();
        let dir = module.and_then(|module| module.dir.as_deref());
        let generated = |file: &str| files.copies.read(file);
        let search = ReadSearch {
            unit_dir: dir.filter(|_| module.is_some_and(|module| module.unit_source.is_some())),
            with_mentions: !only_for_the_tools,
            ..self.search(files, repository, &generated)
        };
        let mut reads = FileReads::of(&search, &files.scopes);
        reads.add_copies(&search, files);
        reads.is_hermetic = module.is_some_and(|module| module.is_hermetic);
        for gap in &files.gaps {
            let why = gap.text();
            let why = why.lines().next().unwrap_or("");
            reads.unbounded.push(format!("a part of its configuration is not known ({why})"));
        }
        // A flag's file is looked for where the user stands too, which is mostly the top.
        for file in named_by_settings(root) {
            for dir in [dir.unwrap_or(""), ""] {
                reads.settings.extend(in_repository(&search, &path::child(dir, &file)));
            }
        }
        for file in &self.variable_files {
            let inside = Path::new(&file.name).strip_prefix(&self.workspace).map(files::slashed);
            reads.settings.extend(inside.ok().and_then(|file| in_repository(&search, &file)));
        }
        reads
    }

    /// What the stack files that generate a unit may read, themselves included.
    pub fn stack_reads(
        &self,
        generation: &Generation,
        files: &RootFiles,
        repository: &Path,
    ) -> FileReads {
        let generated = |file: &str| files.copies.read(file);
        let search = self.search(files, repository, &generated);
        let copies = Vec::from_iter(generation.templates().map(|(dir, _)| dir));
        let above = copies.iter().flat_map(|copy| path::ancestors(path::split(copy).0));
        let is_nested = |dir: &&str| generated(&path::child(dir, STACK_FILE)).is_some();
        let dirs = BTreeSet::from_iter(above.filter(is_nested).chain([&*generation.stack_dir]));
        let mut reads = FileReads::new(&search, search.run_on_stacks(&Vec::from_iter(dirs)));
        reads.add_copies(&search, files);
        reads
    }

    fn search<'a>(
        &'a self,
        files: &'a RootFiles,
        repository: &'a Path,
        generated: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    ) -> ReadSearch<'a> {
        ReadSearch {
            workspace: &self.workspace,
            repository,
            work_dir: &files.work_dir,
            unit_dir: None,
            generated: Some(generated),
            files_matching: tf_workspace::files_matching,
            with_mentions: false,
        }
    }
}

impl FileReads {
    /// What the configuration alone tells.
    pub fn of(search: &ReadSearch, scopes: &[Rc<Scope>]) -> Self {
        let mut reads = Self::new(search, search.run(scopes));
        let required = scopes.iter().flat_map(|scope| &scope.module().requirements);
        for provider in required.filter(|is| !tf_root::only_calls_an_api(&is.address)) {
            let (place, address) = (&provider.place, &provider.address);
            let why = format!("{place} uses {address}, which may run programs while planning");
            reads.unbounded.push(why);
        }
        reads
    }

    fn new(search: &ReadSearch, found: Reads) -> Self {
        Self {
            paths: found.paths,
            settings: Vec::new(),
            unbounded: found.unbounded.iter().map(|(at, what)| format!("{at} {what}")).collect(),
            work_dir: in_repository(search, search.work_dir).unwrap_or_default(),
            is_hermetic: false,
            copies: Vec::new(),
        }
    }

    fn add_copies(&mut self, search: &ReadSearch, files: &RootFiles) {
        for (template, copy) in files.copies.of_workspace() {
            self.copies.extend(in_repository(search, template).zip(in_repository(search, copy)));
        }
    }

    /// `may_hold_files` is for an entry that is, or may have been, a link to a directory or a submodule.
    pub fn reach(&self, file: &str, may_hold_files: bool) -> Option<Reach> {
        let copy_of = |(template, copy): &(String, String)| {
            Some(path::child(copy, path::below(template, file)?))
        };
        let mut copies = self.copies.iter().filter_map(copy_of);
        if copies.any(|copy| self.reach_path(&copy, may_hold_files) == Some(Reach::Named)) {
            return Some(Reach::Named);
        }
        self.reach_path(file, may_hold_files)
    }

    fn reach_path(&self, file: &str, may_hold_files: bool) -> Option<Reach> {
        if self.settings.iter().any(|named| path::contains(file, named)) {
            return Some(Reach::Named);
        }
        let (is_for_the_tools, mut open) = (is_for_the_tools(path::split(file).1), None);
        for read in &self.paths {
            let is_reached = read.covers(file)
                || path::contains(file, read.start())
                || (may_hold_files && read.leads_through(file));
            if !is_reached || (self.is_hermetic && !read.is_certain(&self.work_dir)) {
                continue;
            }
            if read.is_open_around(&self.work_dir) {
                open = Some(format!("{} reads a path that is only known in part", read.place));
            } else if !(is_for_the_tools && read.kind == ReadKind::Mention) {
                return Some(Reach::Named);
            }
        }
        if is_for_the_tools || self.is_hermetic {
            return None;
        }
        self.unbounded.first().cloned().or(open).map(Reach::Unbounded)
    }
}

/// Whether a file of this name is configuration, a lock or Bazel's. Only a root that names it is taken
/// to read it, or each edit of one root would affect all that run a program.
pub fn is_for_the_tools(name: &str) -> bool {
    is_bazels(name)
        || file_names::is_configuration(name)
        || [LOCK_FILE, STACK_FILE, UNIT_FILE].contains(&name)
}

/// Whether a file of this name tells Bazel or our extensions what targets there are.
pub fn is_bazels(name: &str) -> bool {
    let endings = [".bazel", ".bzl", "bazelrc", "_pins.json"];
    let names =
        ["BUILD", "WORKSPACE", "MODULE.bazel.lock", ".bazelignore", ".bazelversion", ".gitignore"];
    names.contains(&name) || endings.iter().any(|ending| name.ends_with(ending))
}

/// `file` counts from the top of the workspace.
fn in_repository(search: &ReadSearch, file: &str) -> Option<String> {
    let workspace = search.workspace.canonicalize().ok()?;
    let inside = workspace.strip_prefix(search.repository.canonicalize().ok()?).ok()?;
    path::join(&files::slashed(inside), file)
}

/// The files of the flags in its `TF_CLI_ARGS`, and those that another of its variables may name.
fn named_by_settings(root: &Declared) -> Vec<String> {
    let mut env = EngineEnv::default();
    root.env.iter().for_each(|(name, value)| env.set(name, value));
    let values = root.env.values().chain(root.backend_config.values());
    let mut named = Vec::from_iter(values.filter(|value| value.contains('/')).cloned());
    if root.env.keys().any(|name| name.starts_with("TF_CLI_ARGS")) {
        for command in ["init", "plan", "apply"] {
            let Ok(command) = Invocation::parse(&[command.to_owned()], &env) else { continue };
            let files = command.values("var-file").chain(command.values("backend-config"));
            named.extend(files.map(str::to_owned));
        }
    }
    named.retain(|file| Path::new(file).is_relative());
    named
}
