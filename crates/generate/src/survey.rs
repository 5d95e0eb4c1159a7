//! What is known of a workspace before any target is chosen.

use crate::starlark;
use anyhow::{Context, Result};
use std::{collections::BTreeMap, io, path::Path, rc::Rc};
use tf_address::{ModuleSource, path};
use tf_config::{Assignments, Checkout, Inputs, Module, Reach, Tests, Tree};
use tf_graph::{Found, Reference, Resolver, Walk};
use tf_manifest::{Engine, Problem};

pub struct Survey {
    pub checkout: Checkout,
    pub modules: BTreeMap<String, Surveyed>,
    discovers: Vec<Discover>,
}

/// A `discover` tag of MODULE.bazel.
struct Discover {
    name: String,
    dirs: Vec<String>,
    is_tofu: bool,
}

/// One directory of configuration.
pub struct Surveyed {
    pub engine: Engine,
    pub is_root: bool,
    pub has_tests: bool,
    /// The directories of the modules that it calls itself.
    pub children: Vec<String>,
    /// Those of all modules below it, whose files come with them.
    pub descendants: Vec<String>,
    pub reaches: Vec<Reach>,
    /// Whether its own files could all be read.
    pub is_whole: bool,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Survey {
    pub fn of(top: &Path, default_engine: Engine) -> Result<Self> {
        let mut survey = Self {
            checkout: Checkout::survey(top, &[String::new()]),
            modules: BTreeMap::new(),
            discovers: discovers(top)?,
        };
        let engines: BTreeMap<_, _> = (survey.checkout.directories.keys())
            .filter_map(|dir| {
                let default = if survey.discover(dir).is_some_and(|tag| tag.is_tofu) {
                    Engine::Tofu
                } else {
                    default_engine
                };
                Some((dir.clone(), survey.checkout.engine_of(dir, default)?))
            })
            .collect();
        let tree = Visible(&survey.checkout);
        let loaded: BTreeMap<_, _> = engines
            .iter()
            .map(|(dir, engine)| (dir.as_str(), Rc::new(Module::load(*engine, &tree, dir))))
            .collect();
        let modules = engines
            .iter()
            .map(|(dir, engine)| (dir.clone(), Surveyed::of(dir, *engine, &tree, &loaded)))
            .collect();
        survey.modules = modules;
        Ok(survey)
    }

    /// The label of the hub package that `discover` gives a directory.
    pub fn discovered_hub(&self, dir: &str) -> Option<String> {
        self.discover(dir).map(|tag| {
            if dir.is_empty() { format!("@{}", tag.name) } else { format!("@{}//{dir}", tag.name) }
        })
    }

    fn discover(&self, dir: &str) -> Option<&Discover> {
        self.discovers
            .iter()
            .find(|tag| tag.dirs.iter().any(|covered| path::contains(covered, dir)))
    }
}

fn discovers(top: &Path) -> Result<Vec<Discover>> {
    let mut tags = Vec::new();
    let (mut pending, mut seen) = (vec!["MODULE.bazel".to_owned()], Vec::new());
    while let Some(file) = pending.pop() {
        let text = String::from_utf8_lossy(tf_engine::files::without_bom(
            &fs_err::read(top.join(&file)).unwrap_or_default(),
        ))
        .replace("\r\n", "\n");
        for statement in starlark::split(&text, '\n').unwrap_or_default() {
            match statement.as_call() {
                Some(("include", arguments)) => {
                    let included = arguments.iter().filter_map(|label| {
                        path::join("", &starlark::unquote(&label.code)?.replace(':', "/"))
                    });
                    pending.extend(included.filter(|included| !seen.contains(included)));
                }
                Some((function, _)) if function.ends_with(".discover") => {
                    let unreadable = || {
                        format!(
                            "{file}: cannot read the discover tag\n  fix: write its name and dirs out as plain strings"
                        )
                    };
                    let dirs = statement.argument("dirs").unwrap_or_else(|| "[\".\"]".to_owned());
                    let dirs =
                        starlark::items(&dirs).into_iter().filter(|dir| !dir.code.is_empty());
                    let dirs: Option<Vec<_>> =
                        dirs.map(|dir| path::join("", &starlark::unquote(&dir.code)?)).collect();
                    let dirs = dirs.filter(|dirs| !dirs.is_empty()).with_context(unreadable)?;
                    tags.push(Discover {
                        name: statement.name().with_context(unreadable)?,
                        dirs,
                        is_tofu: function.starts_with("tofu"),
                    });
                }
                _ => {}
            }
        }
        seen.push(file);
    }
    Ok(tags)
}

impl Surveyed {
    fn of(dir: &str, engine: Engine, tree: &Visible, loaded: &BTreeMap<&str, Rc<Module>>) -> Self {
        let module = &loaded[dir];
        let tests = Tests::load(engine, tree, dir, module);
        let mut follower = Follower {
            start: dir,
            checkout: tree.0,
            loaded,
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
            problem.place.as_ref().is_some_and(|place| path::split(&place.file).0 == dir)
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
            reaches: walk.scopes.iter().flat_map(|scope| scope.reaches()).collect(),
            is_whole: problems.is_empty(),
            children,
            descendants,
            problems,
            warnings,
        }
    }
}

struct Follower<'a> {
    start: &'a str,
    checkout: &'a Checkout,
    loaded: &'a BTreeMap<&'a str, Rc<Module>>,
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
        let dir = path::join(caller, written);
        // Through a link, the build finds a module whose path ends like the source.
        let linked = || {
            self.checkout.real_path(dir.as_deref()?).filter(|real| {
                written
                    .strip_prefix("./")
                    .is_some_and(|tail| real.ends_with(tail.trim_end_matches('/')))
            })
        };
        let found = dir
            .as_deref()
            .and_then(|dir| self.loaded.get_key_value(dir))
            .or_else(|| self.loaded.get_key_value(linked()?.as_str()));
        let Some((dir, module)) = found else {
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
        self.children.extend((caller == self.start && *dir != self.start).then(|| dir.to_string()));
        self.descendants.push(dir.to_string());
        Ok(Some(Found {
            dir: dir.to_string(),
            module: Rc::clone(module),
            path: path::relative(self.start, dir),
        }))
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
