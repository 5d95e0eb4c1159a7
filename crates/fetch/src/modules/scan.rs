//! Finds the remote calls of one module and of its local children.

use super::backend_host::BackendHosts;
use crate::{
    hubs::{SourcePath, Tag},
    listings::Listings,
};
use serde::Serialize;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
    path::PathBuf,
    rc::Rc,
};
use tf_address::{ModuleSource, path};
use tf_base::{Problem, Result};
use tf_config::{
    Assignments, DiskTree, Found, Inputs, Loader, Module, Reference, Resolver, Tests, Tree, Walk,
};
use tf_protocol::Engine;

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
}

/// Finds the remote calls of the module in `dir` and of its local children.
pub fn scan<T: Tree>(loader: &Loader<T>, dir: &str, inputs: Inputs, default_host: &str) -> Scan {
    scan_with_tests(loader, dir, loader.module(dir), inputs, default_host, &Tests::default())
}

fn scan_with_tests<T: Tree>(
    loader: &Loader<T>,
    dir: &str,
    module: Rc<Module>,
    inputs: Inputs,
    default_host: &str,
    tests: &Tests,
) -> Scan {
    let mut collector = Collector { loader, start: dir, scan: Scan::default() };
    let start = Found { module, path: ".".to_owned(), dir: dir.to_owned() };

    let mut walk = Walk::distinct(default_host);
    let is_literal = walk.run(&mut collector, &start, inputs, tests);
    Scan {
        is_literal,
        backend_hosts: walk.scopes.first().map(|root| BackendHosts::of(root)).unwrap_or_default(),
        has_problems: !walk.problems.is_empty()
            || (start.module.files.is_empty() && tests.files.is_empty())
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
        Found { module: self.loader.module(&dir), path: path::relative(self.start, &dir), dir }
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

    pub fn scan(&mut self, tag: &Tag, root: &SourcePath) -> Scan {
        let engine = tag.engine.unwrap_or(self.engine);
        let loader = self.loaders.entry((root.top.clone(), engine)).or_insert_with(|| {
            let tree = WatchedTree {
                disk: DiskTree(root.top.clone()),
                repository: root.repository.clone(),
                watched: Rc::clone(&self.watched),
            };
            Loader::new(engine, tree)
        });
        let dir = path::split(&root.path).0;
        let inputs = Inputs::Root(Rc::new(Assignments::load(&tag.vars, loader.tree(), dir)));
        let tests = loader.tests(dir, &tag.test_directories);
        let module = match &tag.unit_source {
            Some(source) => loader.unit(dir, source),
            None => loader.module(dir),
        };
        let mut scan =
            scan_with_tests(loader, dir, module, inputs, tag.registry(self.engine), &tests);
        // The build may match such a call with a module elsewhere, which the tag then lists itself.
        let is_listed = |written: &str| {
            tag.roots.iter().any(|root| path::ends_like_source(path::split(&root.path).0, written))
        };
        scan.missing.retain(|written| !is_listed(written));
        scan
    }

    pub fn into_watched(self) -> Watched {
        self.watched.take()
    }
}

struct WatchedTree {
    disk: DiskTree,
    repository: String,
    watched: Rc<RefCell<Watched>>,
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
}
