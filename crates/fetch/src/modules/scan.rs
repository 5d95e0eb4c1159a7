//! Finds the remote calls of one module and of its local children.

use super::{
    backend_host::BackendHosts,
    binaries::{Binaries, Candidate},
};
use crate::{
    hubs::{SourcePath, Tag},
    listings::Listings,
};
use serde::Serialize;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::{ModuleSource, path};
use tf_base::{Problem, Result, files};
use tf_config::{
    Assignments, DiskTree, Found, Inputs, Loader, Module, Reference, Resolver, Tests, Tree, Walk,
    read_attributes, unit::is_for_terragrunt,
};
use tf_protocol::{Engine, Variant, pins::GivenVariables};

/// What the scan of the sources read, whether or not it exists.
#[derive(Default, Serialize)]
pub struct Watched {
    pub directories: Listings,
    pub files: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub struct Scan {
    pub calls: Vec<Reference>,
    /// Whether the calls would be the same whatever the module's inputs.
    pub is_literal: bool,
    /// Whether calls may be missing. The build reports why, with more to say.
    pub has_problems: bool,
    /// The files and the calls that could not be read.
    pub problems: Vec<Problem>,
    /// The sources of local calls that lead to no configuration.
    pub missing: Vec<String>,
    /// As in `HubIndex::links`.
    pub links: BTreeMap<String, String>,
    pub backend_hosts: BackendHosts,
    uses_workspace: bool,
}

/// The scan of a root with one set of values.
pub struct RootScan {
    pub scan: Scan,
    /// Whether a variable file could not be read, so that some calls may be missing.
    pub has_broken_file: bool,
    module: Rc<Module>,
    assignments: Rc<Assignments>,
    workspace: String,
}

impl RootScan {
    /// Whether a call needs a variable that has no value.
    pub fn lacks_value(&self) -> bool {
        self.assignments.lacks_asked_value(&self.module)
    }

    pub fn variant(&self) -> Variant {
        let values = self.assignments.asked_values(&self.module).into_iter();
        Variant {
            values: values.map(|(name, value)| (name, value.to_string())).collect(),
            workspace: if self.scan.uses_workspace { &self.workspace } else { "default" }
                .to_owned(),
        }
    }
}

/// Finds the remote calls of the module in `dir` and of its local children.
pub fn scan<T: Tree>(loader: &Loader<T>, dir: &str, inputs: Inputs, default_host: &str) -> Scan {
    let walk = Walk::distinct(default_host, "default");
    scan_with_tests(loader, dir, loader.module(dir), inputs, walk, &Tests::default())
}

fn scan_with_tests<T: Tree>(
    loader: &Loader<T>,
    dir: &str,
    module: Rc<Module>,
    inputs: Inputs,
    mut walk: Walk,
    tests: &Tests,
) -> Scan {
    let mut collector = Collector { loader, start: dir, scan: Scan::default() };
    let start = Found { module, ..collector.enter(dir.to_owned()) };

    let is_literal = walk.run(&mut collector, &start, inputs, tests);
    let is_template = || loader.tree().list(dir).is_ok_and(|names| is_for_terragrunt(&names));
    Scan {
        is_literal,
        uses_workspace: walk.scopes.iter().any(|scope| scope.module().uses_workspace),
        backend_hosts: walk.scopes.first().map(|root| BackendHosts::of(root)).unwrap_or_default(),
        has_problems: !walk.problems.is_empty()
            || (start.module.files.is_empty() && tests.files.is_empty() && !is_template())
            || walk.scopes.iter().any(|scope| scope.module().has_unknown_blocks),
        problems: walk.problems,
        ..collector.scan
    }
}

struct Collector<'a, T> {
    loader: &'a Loader<T>,
    start: &'a str,
    scan: Scan,
}

impl<T: Tree> Collector<'_, T> {
    fn follow_links(&mut self, named: String) -> String {
        let real = self.loader.tree().real_dir(&named);
        if real != named {
            self.scan.links.insert(named, real.clone());
        }
        real
    }

    fn enter(&self, dir: String) -> Found<String> {
        let tree = self.loader.tree();
        let path = if tree.files().is_some_and(|files| files.is_package()) {
            // It only has to differ from that of every other package.
            let mount = tf_base::digest::fingerprint(&[&tree.describe("")]);
            path::child(&format!(".terraform/modules/{mount}"), &dir)
        } else {
            path::relative(self.start, &dir)
        };
        Found { module: self.loader.module(&dir), path, dir }
    }
}

impl<T: Tree> Resolver for Collector<'_, T> {
    type Dir = String;

    fn resolve(
        &mut self,
        caller: &String,
        reference: &Reference,
    ) -> Result<Option<Found<String>>, Problem> {
        let ModuleSource::Local(written) = &reference.parsed else {
            self.scan.calls.push(reference.clone());
            return Ok(None);
        };
        let found = path::join(caller, written)
            .map(|named| self.follow_links(named))
            .map(|dir| self.enter(dir))
            .filter(|found| !found.module.files.is_empty());
        if found.is_none() {
            self.scan.missing.push(written.clone());
        }
        Ok(found)
    }
}

/// Scans the directories that tags name, and notes all that it reads.
pub struct Sources {
    engine: Engine,
    loaders: HashMap<(PathBuf, Engine), Loader<WatchedTree>>,
    watched: Rc<RefCell<Watched>>,
}

impl Sources {
    pub fn new(engine: Engine) -> Self {
        Self { engine, loaders: HashMap::new(), watched: Rc::default() }
    }

    fn loader(&mut self, tag: &Tag, root: &SourcePath) -> &Loader<WatchedTree> {
        let engine = tag.engine.unwrap_or(self.engine);
        self.loaders.entry((root.top.clone(), engine)).or_insert_with(|| {
            let tree = WatchedTree {
                disk: DiskTree(root.top.clone()),
                repository: root.repository.clone(),
                watched: Rc::clone(&self.watched),
            };
            Loader::new(engine, tree)
        })
    }

    /// What the binaries of a root may give it. Only those of the workspace are known.
    pub fn candidates(
        &mut self,
        tag: &Tag,
        root: &SourcePath,
        binaries: &Binaries,
    ) -> Vec<Candidate> {
        let Some(dir) = root.workspace_dir() else { return Vec::new() };
        let tree = self.loader(tag, root).tree();
        binaries.of_root(dir, tree, &|dir| tree.subdirs(dir))
    }

    pub fn scan(&mut self, tag: &Tag, root: &SourcePath, given: &GivenVariables) -> RootScan {
        let registry = tag.registry(self.engine);
        let (loader, dir) = (self.loader(tag, root), path::split(&root.path).0);
        let environment = tag.vars.clone().into_iter().chain(given.env.clone()).collect();
        let mut assignments = Assignments::load(&environment, loader.tree(), dir);
        let mut has_broken_file = false;
        for file in given.var_files.iter().filter(|file| can_be_watched(&root.top, file)) {
            match read_attributes(loader.tree(), file) {
                Ok(attributes) => assignments.add_file(Ok(attributes)),
                // The engine reports it to the binaries that use it. One that is not there may be generated.
                Err(_) => has_broken_file |= root.top.join(file).exists(),
            }
        }
        if !given.inputs.is_empty() {
            assignments.add_json(&given.inputs);
        }
        let assignments = Rc::new(assignments);

        let tests = loader.tests(dir, &tag.test_directories);
        let module = match &tag.unit {
            Some(unit) => loader.unit(dir, &unit.source, unit.generation.as_ref()),
            None => loader.module(dir),
        };
        let workspace = if given.workspace.is_empty() { "default" } else { &given.workspace };
        let (inputs, walk) =
            (Inputs::Root(Rc::clone(&assignments)), Walk::distinct(registry, workspace));
        let mut scan = scan_with_tests(loader, dir, Rc::clone(&module), inputs, walk, &tests);
        // The build may match such a call with a module elsewhere, which the tag then lists itself.
        let is_listed = |written: &str| {
            tag.roots.iter().any(|root| path::ends_like_source(path::split(&root.path).0, written))
        };
        scan.missing.retain(|written| !is_listed(written));
        RootScan { scan, module, assignments, workspace: workspace.to_owned(), has_broken_file }
    }

    pub fn into_watched(self) -> Watched {
        self.watched.take()
    }
}

/// Bazel would fail every command over a path outside the workspace, or a link to itself.
fn can_be_watched(top: &Path, file: &str) -> bool {
    let is_inside = Path::new(file).is_relative() && path::join("", file).as_deref() == Some(file);
    let found = fs_err::metadata(top.join(file));
    is_inside && found.map_or_else(|error| files::is_absence(&error), |found| found.is_file())
}

#[derive(Clone)]
struct WatchedTree {
    disk: DiskTree,
    repository: String,
    watched: Rc<RefCell<Watched>>,
}

impl WatchedTree {
    /// Without links, which may lead out of the workspace. `list` watches the directory.
    fn subdirs(&self, dir: &str) -> Vec<String> {
        let entries = fs_err::read_dir(self.disk.0.join(dir)).into_iter().flatten().flatten();
        let subdirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        subdirs.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }
}

impl Tree for WatchedTree {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        self.watched.borrow_mut().directories.add(self.disk.0.join(dir));
        self.disk.list(dir)
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.watched.borrow_mut().files.insert(self.disk.0.join(path));
        self.disk.read(path)
    }

    fn real_dir(&self, dir: &str) -> String {
        // Another repository may be nothing but links, and the build knows its files by those.
        if !self.repository.is_empty() {
            return dir.to_owned();
        }
        // The link may be pointed elsewhere.
        self.watched.borrow_mut().directories.add(self.disk.0.join(dir));
        self.disk.real_dir(dir)
    }

    fn describe(&self, path: &str) -> String {
        path::child(&self.repository, path)
    }

    fn files(&self) -> Option<Rc<dyn tf_config::Files>> {
        Some(Rc::new(self.clone()))
    }
}

impl tf_config::Files for WatchedTree {
    fn entry(&self, path: &str) -> io::Result<tf_config::Entry> {
        let entry = self.disk.entry(path)?;
        self.watched.borrow_mut().files.insert(self.disk.0.join(path));
        Ok(entry)
    }

    fn content(&self, file: &str) -> io::Result<Vec<u8>> {
        self.read(file)
    }

    fn names(&self, dir: &str) -> io::Result<Vec<String>> {
        self.watched.borrow_mut().directories.add(self.disk.0.join(dir));
        self.disk.names(dir)
    }
}
