//! Each directory of configuration with the local modules that it calls, before there are any targets.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    io,
    path::PathBuf,
    rc::Rc,
};
use tf_address::{ModuleSource, path};
use tf_base::{Problem, Result, problem};
use tf_config::{
    Assignments, DeclaredFiles, Files, Found, Inputs, KnownArchive, Loader, MemoryTree, Module,
    Reach, Reference, Resolver, Tests, Tree, Walk,
};
use tf_protocol::Engine;
use tf_workspace::Checkout;

/// Stands for the workspace and for each variable in a second walk, which finds all that a path could name.
pub const ANY: &str = "\u{1}";

/// One directory of configuration.
pub struct ModuleDir {
    pub engine: Engine,
    pub is_root: bool,
    pub is_run_by_terragrunt: bool,
    pub source: Rc<Module>,
    /// By their paths from its directory.
    pub test_files: Vec<String>,
    /// Those of its directories of tests that need `-test-directory`.
    pub test_directories: Vec<String>,
    /// The directories of the modules that it calls itself.
    pub children: Vec<String>,
    /// Those of all modules below it, whose files come with them.
    pub descendants: Vec<String>,
    pub reaches: Vec<Reach>,
    /// The paths that depend on the workspace or on a variable, with [`ANY`] in its place.
    pub varying_reaches: Vec<Reach>,
    pub archives: Vec<KnownArchive>,
    /// The directories of called modules that are hidden, and so have no target.
    pub hidden_children: Vec<String>,
    /// Whether it or any module below it uses `terraform.workspace`.
    pub uses_workspace: bool,
    /// Patterns, from its directory, of the files that it and its children are seen to write.
    pub writes: BTreeSet<String>,
    /// Whether the `source` or `version` of any call is an expression.
    pub has_variable_calls: bool,
    /// Whether its own files could all be read.
    pub is_whole: bool,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl ModuleDir {
    /// Reads each of these directories, as its engine would.
    pub fn all(checkout: &Checkout, engines: &BTreeMap<String, Engine>) -> BTreeMap<String, Self> {
        let all = AllModules::new(checkout, engines);
        let mut test_directories =
            Engine::ALL.map(|engine| (engine, checkout.test_directories(engine)));
        let mut modules = BTreeMap::new();
        for (dir, engine) in engines {
            let of_engine = test_directories.iter_mut().find(|(other, _)| other == engine);
            let own = of_engine.and_then(|(_, found)| found.remove(dir)).unwrap_or_default();
            modules.insert(dir.clone(), ModuleDir::of(dir, *engine, own, &all));
        }
        modules
    }

    fn of(dir: &str, engine: Engine, test_directories: Vec<String>, all: &AllModules) -> Self {
        let loader = &all.loaders[&engine];
        let (module, tree) = (&loader.module(dir), loader.tree());
        let tests = loader.tests(dir, &test_directories);
        let walk_with = |assignments: Assignments, workspace: &'static str| {
            let mut follower = Follower::new(dir, all);
            let start =
                Found { dir: dir.to_owned(), module: Rc::clone(module), path: ".".to_owned() };
            let mut walk = Walk::every_call(engine.registry(), workspace);
            walk.run(&mut follower, &start, Inputs::Root(Rc::new(assignments)), &tests);
            (walk, follower)
        };
        let (walk, follower) = walk_with(Assignments::load(&BTreeMap::new(), tree, dir), "default");

        let mut varying_reaches = Vec::new();
        if walk.scopes.iter().any(|scope| scope.module().names_paths()) {
            let values =
                module.variables.keys().map(|name| (name.clone(), ANY.to_owned())).collect();
            let (walk, _) = walk_with(Assignments::load(&values, &MemoryTree::default(), ""), ANY);
            varying_reaches = reaches(&walk, &Tests::default());
            varying_reaches.retain(|reach| {
                reach.is_exact
                    && reach.path.iter().chain(&reach.pattern).any(|text| text.contains(ANY))
            });
        }

        let problems = [&module.problems[..], &tests.problems].concat();
        let Follower { children, descendants, hidden_children, mut warnings, .. } = follower;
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
            is_run_by_terragrunt: false,
            source: Rc::clone(module),
            reaches: reaches(&walk, &tests),
            varying_reaches,
            archives: walk.scopes.iter().flat_map(|scope| scope.known_archives()).collect(),
            uses_workspace: walk.scopes.iter().any(|scope| scope.module().uses_workspace),
            hidden_children,
            test_files: tests.files.clone(),
            test_directories,
            writes: written_files(dir, &walk),
            has_variable_calls: walk.scopes.iter().any(|scope| has_variable_calls(scope.module())),
            is_whole: problems.is_empty(),
            children,
            descendants,
            problems,
            warnings,
        }
    }
}

fn has_variable_calls(module: &Module) -> bool {
    let mut settings =
        module.calls.iter().flat_map(|call| call.version.iter().chain([&call.source]));
    settings.any(|setting| setting.plain_string().is_none())
}

/// The directories of the modules that the root in `dir` calls itself, when it is run with these variable
/// files in this workspace. Also gives what is wrong with its calls.
pub fn children_with(
    checkout: &Checkout,
    engines: &BTreeMap<String, Engine>,
    dir: &str,
    var_files: &[String],
    workspace: &str,
) -> (Vec<String>, Vec<Problem>) {
    let (all, engine) = (AllModules::new(checkout, engines), engines[dir]);
    let loader = &all.loaders[&engine];
    let mut assignments = Assignments::load(&BTreeMap::new(), loader.tree(), dir);
    for file in var_files {
        assignments.add_file(tf_config::read_attributes(loader.tree(), file));
    }
    let start = Found { dir: dir.to_owned(), module: loader.module(dir), path: ".".to_owned() };
    let (mut follower, inputs) = (Follower::new(dir, &all), Inputs::Root(Rc::new(assignments)));
    let mut walk = Walk::every_call(engine.registry(), workspace);
    walk.run(&mut follower, &start, inputs, &Tests::default());
    walk.problems.retain(|problem| !start.module.problems.contains(problem));
    (follower.children, [follower.warnings, walk.problems].concat())
}

/// Whether the name of a file, or that of a directory above it, starts with a dot.
pub fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.'))
}

/// The name of a file that the module writes is no reason to declare it. A destroy removes it.
fn reaches(walk: &Walk, tests: &Tests) -> Vec<Reach> {
    let mut reaches = walk.scopes.first().map(|root| root.reaches_of(tests)).unwrap_or_default();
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

impl<'a> AllModules<'a> {
    fn new(checkout: &'a Checkout, engines: &'a BTreeMap<String, Engine>) -> Self {
        let loaders = Engine::ALL
            .map(|engine| (engine, Loader::new(engine, Visible(checkout, OnceCell::new()))));
        Self { checkout, engines, loaders: loaders.into() }
    }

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
    hidden_children: Vec<String>,
    warnings: Vec<Problem>,
}

impl<'a> Follower<'a> {
    fn new(start: &'a str, all: &'a AllModules<'a>) -> Self {
        let (children, descendants, hidden_children, warnings) = Default::default();
        Self { start, all, children, descendants, hidden_children, warnings }
    }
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
            let hidden = path::join(caller, written)
                .filter(|dir| is_hidden(dir) && self.all.checkout.top.join(dir).is_dir());
            if let Some(dir) = hidden {
                self.hidden_children.push(dir);
            } else if caller == self.start {
                let ignored = path::join(caller, written)
                    .and_then(|dir| self.all.checkout.ignored_by(&path::child(&dir, "main.tf")));
                let problem = match ignored {
                    Some(line) => problem!("git ignores the module at {written:?}, by {line}").fix(
                        "commit it, or call it by its remote source, which Bazel then fetches",
                    ),
                    None => problem!("there is no module at {written:?}").fix(
                        "write the module's real path, or add the dep with a `# keep` comment",
                    ),
                };
                self.warnings.push(problem.at(reference.place.clone()));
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
struct Visible<'a>(&'a Checkout, OnceCell<Rc<dyn Files>>);

impl Tree for Visible<'_> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok(self.0.directories.get(dir).map(|directory| directory.files.clone()).unwrap_or_default())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs_err::read(self.0.top.join(path))
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        let gather = || -> Rc<dyn Files> {
            let paths = self.0.directories.iter().flat_map(|(dir, directory)| {
                directory.files.iter().map(|name| path::child(dir, name))
            });
            let real = paths.map(|path| (path.clone(), self.0.top.join(path)));
            Rc::new(DeclaredFiles::only(real.collect(), |real: &PathBuf| Ok(real.clone())))
        };
        Some(self.1.get_or_init(gather).clone())
    }
}
