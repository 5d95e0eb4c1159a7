//! What is known of a workspace before any target is chosen.

use crate::discover::{self, DiscoverTag};
use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
    rc::Rc,
};
use tf_address::{ModuleSource, path};
use tf_base::{Problem, Result};
use tf_config::{
    Assignments, Found, Inputs, Loader, Module, Reach, Reference, Resolver, Tree, Walk,
};
use tf_protocol::Engine;
use tf_workspace::Checkout;

pub struct Scan {
    pub checkout: Checkout,
    pub modules: BTreeMap<String, ModuleDir>,
    discovers: Vec<DiscoverTag>,
}

/// One directory of configuration.
pub struct ModuleDir {
    pub engine: Engine,
    pub is_root: bool,
    pub has_tests: bool,
    /// The directories of the modules that it calls itself.
    pub children: Vec<String>,
    /// Those of all modules below it, whose files come with them.
    pub descendants: Vec<String>,
    pub reaches: Vec<Reach>,
    /// Patterns, from its directory, of the files that it and its children are seen to write.
    pub writes: BTreeSet<String>,
    /// Whether its own files could all be read.
    pub is_whole: bool,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Scan {
    pub fn of(top: &Path, default_engine: Engine) -> Result<Self> {
        let mut scan = Self {
            checkout: Checkout::scan(top, &[String::new()]),
            modules: BTreeMap::new(),
            discovers: discover::read_tags(top)?,
        };
        let engines: BTreeMap<_, _> = (scan.checkout.directories.keys())
            .filter_map(|dir| {
                // An OpenTofu tag decides for the directories that it covers. Under Terraform's own, the
                // generator that was run decides.
                let default = match scan.discover(dir).map(|tag| tag.engine) {
                    Some(Engine::Tofu) => Engine::Tofu,
                    Some(Engine::Terraform) | None => default_engine,
                };
                Some((dir.clone(), scan.checkout.engine_of(dir, default)?))
            })
            .collect();
        let loaders =
            Engine::ALL.map(|engine| (engine, Loader::new(engine, Visible(&scan.checkout))));
        let all =
            AllModules { checkout: &scan.checkout, engines: &engines, loaders: loaders.into() };
        let modules = engines
            .iter()
            .map(|(dir, engine)| (dir.clone(), ModuleDir::of(dir, *engine, &all)))
            .collect();
        scan.modules = modules;
        Ok(scan)
    }

    /// The label of the hub package that `discover` gives a directory.
    pub fn discovered_hub(&self, dir: &str) -> Option<String> {
        self.discover(dir).map(|tag| {
            if dir.is_empty() { format!("@{}", tag.name) } else { format!("@{}//{dir}", tag.name) }
        })
    }

    fn discover(&self, dir: &str) -> Option<&DiscoverTag> {
        self.discovers
            .iter()
            .find(|tag| tag.dirs.iter().any(|covered| path::contains(covered, dir)))
    }
}

impl ModuleDir {
    fn of(dir: &str, engine: Engine, all: &AllModules) -> Self {
        let loader = &all.loaders[&engine];
        let (module, tests, tree) = (&loader.module(dir), loader.tests(dir), loader.tree());
        let mut follower = Follower {
            start: dir,
            all,
            children: Vec::new(),
            descendants: Vec::new(),
            warnings: Vec::new(),
        };
        let inputs = Inputs::Root(Rc::new(Assignments::load(&BTreeMap::new(), tree, dir)));
        let mut walk = Walk::every_call(engine.registry(), "default");
        walk.run(
            &mut follower,
            &Found { dir: dir.to_owned(), module: Rc::clone(module), path: ".".to_owned() },
            inputs,
            &tests,
        );

        let problems = [&module.problems[..], &tests.problems].concat();
        let Follower { children, descendants, mut warnings, .. } = follower;
        let is_own = |problem: &Problem| {
            problem.place().is_some_and(|place| path::split(&place.file).0 == dir)
        };
        warnings.extend(
            walk.problems
                .iter()
                .filter(|problem| is_own(problem) && !problems.contains(problem))
                .cloned(),
        );
        Self {
            engine,
            is_root: tree.0.directories[dir].directives.is_root.unwrap_or(module.backend.is_some()),
            has_tests: !tests.files.is_empty(),
            reaches: reaches(&walk),
            writes: written_files(dir, &walk),
            is_whole: problems.is_empty(),
            children,
            descendants,
            problems,
            warnings,
        }
    }
}

/// The name of a file that the module writes is no reason to declare it. A destroy removes it.
fn reaches(walk: &Walk) -> Vec<Reach> {
    let mut reaches = Vec::new();
    for scope in &walk.scopes {
        let written = scope.written_files();
        let is_written = |path: &String| written.contains(&globset::escape(path));
        let all = scope.reaches().into_iter();
        reaches.extend(
            all.filter(|reach| reach.is_read || !reach.path.as_ref().is_some_and(is_written)),
        );
    }
    reaches
}

/// A file outside the workspace is written where it belongs, and needs no `writes`.
fn written_files(dir: &str, walk: &Walk) -> BTreeSet<String> {
    let patterns = walk.scopes.iter().flat_map(|scope| scope.written_files());
    let relative = patterns.filter(|pattern| !pattern.starts_with(['/', '~']));
    relative.filter_map(|pattern| Some(path::relative(dir, &path::join(dir, &pattern)?))).collect()
}

/// The modules of the checkout, each as its own engine reads it.
struct AllModules<'a> {
    checkout: &'a Checkout,
    engines: &'a BTreeMap<String, Engine>,
    loaders: BTreeMap<Engine, Loader<Visible<'a>>>,
}

impl AllModules<'_> {
    /// The directory and module that a local `source` names from the directory `caller`.
    fn called(&self, caller: &str, source: &str) -> Option<(String, Rc<Module>)> {
        let mut dir = path::join(caller, source)?;
        if !self.engines.contains_key(&dir) {
            dir = self.checkout.real_path(&dir)?;
        }
        let module = self.loaders[self.engines.get(&dir)?].module(&dir);
        Some((dir, module))
    }
}

struct Follower<'a> {
    start: &'a str,
    all: &'a AllModules<'a>,
    children: Vec<String>,
    descendants: Vec<String>,
    warnings: Vec<Problem>,
}

impl Resolver for Follower<'_> {
    type Dir = String;

    fn resolve(
        &mut self,
        caller: &String,
        reference: &Reference,
    ) -> Result<Option<Found<String>>, Problem> {
        let ModuleSource::Local(written) = &reference.parsed else { return Ok(None) };
        let Some((dir, module)) = self.all.called(caller, written) else {
            if caller == self.start {
                let problem = Problem::new(format!("there is no module at {written:?}"))
                    .at(reference.place.clone());
                self.warnings.push(
                    problem.fix(
                        "write the module's real path, or add the dep with a `# keep` comment",
                    ),
                );
            }
            return Ok(None);
        };
        if caller == self.start && dir != self.start {
            self.children.push(dir.clone());
        }
        self.descendants.push(dir.clone());
        Ok(Some(Found { module, path: path::relative(self.start, &dir), dir }))
    }
}

/// The checkout without what git ignores, so that the result is the same on every machine.
struct Visible<'a>(&'a Checkout);

impl Tree for Visible<'_> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok(self.0.directories.get(dir).map(|directory| directory.files.clone()).unwrap_or_default())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs_err::read(self.0.top.join(path))
    }
}
