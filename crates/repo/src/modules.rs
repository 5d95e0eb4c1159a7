//! Finds the files of each module that a root uses: in the checkout, among generated files, in another
//! repository, or in a package that a hub has fetched.

use crate::{
    Module, Target, Targets,
    declared::{File, files_in},
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    io,
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::{ModuleConstraint, ModuleSource, SafeUrl, Version, path};
use tf_base::{Label, Result, files, problem};
use tf_config::{
    DeclaredFiles, DiskTree, Files, Loader, MemoryTree, PackageTree, Reference, Tree, call_id, unit,
};
use tf_protocol::{Engine, HubIndex, Template};
use tf_root::Patterns;

/// A tree, whose modules are each read once.
pub(crate) type Modules = Rc<Loader<Rc<dyn Tree>>>;

pub(crate) struct AllModules {
    pub targets: Targets,
    workspace: Rc<dyn Tree>,
    /// By the target that has the files. The workspace has none.
    opened: RefCell<HashMap<(Engine, Option<Label>), Modules>>,
    indexes: RefCell<HashMap<Label, Option<Rc<HubIndex>>>>,
}

impl AllModules {
    pub fn new(targets: Targets, workspace: Rc<dyn Tree>) -> Self {
        Self { targets, workspace, opened: RefCell::default(), indexes: RefCell::default() }
    }

    pub fn in_workspace(&self, engine: Engine) -> Modules {
        self.open(engine, None, || self.workspace.clone())
    }

    /// The tree in which a declared module lies at its own path.
    pub fn of_target(&self, engine: Engine, module: &Module) -> Modules {
        let mut elsewhere = BTreeMap::new();
        for file in &module.files {
            if let File::Elsewhere(path, real) = file {
                elsewhere.insert(path.clone(), real.clone());
            }
        }
        if module.dir.is_some() && elsewhere.is_empty() && module.exclude.is_empty() {
            return self.in_workspace(engine);
        }
        self.open(engine, Some(&module.label), || {
            let mut excluded = Patterns::default();
            // A run refuses a bad pattern, and until it is mended it hides nothing here.
            module.exclude.iter().for_each(|pattern| drop(excluded.add(&module.path, pattern)));
            let declared = module.files.iter().filter_map(File::path).map(str::to_owned).collect();
            let rest = if module.dir.is_some() {
                self.workspace.clone()
            } else {
                self.repository_of(module)
            };
            Rc::new(DeclaredTree { rest, elsewhere, declared, excluded })
        })
    }

    /// The tree that holds a remote module, and its directory there. `rules` are all that the root is made from.
    pub fn of_remote_call<'a>(
        &self,
        engine: Engine,
        reference: &Reference,
        rules: impl Iterator<Item = &'a Label>,
        hubs: &[Label],
    ) -> Result<(Modules, String)> {
        if let Some(label) = self.external_module(engine, reference, rules) {
            return self.of_external_module(engine, reference, label);
        }
        let id = call_id(&reference.source, reference.version.as_deref());
        let mut failure = problem!("no dep supplies module {:?}", reference.key);
        for hub in hubs {
            match self.index(hub).as_ref().and_then(|index| index.modules.get(&id)) {
                Some(Ok(fetched)) => {
                    let package = self.package(hub, &fetched.package, &reference.source)?;
                    let dir = package.1.expand(&fetched.subdir);
                    return Ok((self.open(engine, Some(&package.0), || Rc::new(package.1)), dir));
                }
                Some(Err(problem)) => failure = problem.clone(),
                None => {}
            }
        }
        Err(failure)
    }

    /// Unpacks the package of a remote template below `into`, unless it is there. Gives the template's directory.
    pub fn unpack(&self, template: &Template, hubs: &[Label], into: &Path) -> Result<PathBuf> {
        let (address, version) = unit::module_address(template, "");
        let source = SafeUrl::new(address);
        let id = call_id(&source, version);
        let answer = |hub| Some((hub, self.index(hub)?.modules.get(&id)?.clone()));
        let (hub, fetched) = (hubs.iter().find_map(answer))
            .ok_or_else(|| problem!("no target declares {source:?}"))?;
        let fetched = fetched?;
        let (_, package) = self.package(hub, &fetched.package, &source)?;
        let dir = into.join(&fetched.package);
        if !dir.exists() {
            package.unpack(&dir)?;
        }
        Ok(dir.join(package.expand(&fetched.subdir)))
    }

    pub fn index(&self, hub: &Label) -> Option<Rc<HubIndex>> {
        let read = || match self.targets.get(&self.targets.rule(hub)?.label("index")?)? {
            Target::Source(file) => files::read_json(file).ok().map(Rc::new),
            _ => None,
        };
        self.indexes.borrow_mut().entry(hub.clone()).or_insert_with(read).clone()
    }

    fn package(&self, hub: &Label, name: &str, source: &SafeUrl) -> Result<(Label, PackageTree)> {
        let packages = self.targets.rule(hub).map(|rule| rule.dict("packages")).unwrap_or_default();
        let label = packages
            .iter()
            .find(|(_, other)| *other == name)
            .map(|(label, _)| Label::from_canonical(label));
        let Some((Target::Source(file), label)) =
            label.and_then(|label| Some((self.targets.get(&label)?, label)))
        else {
            return Err(problem!("{source:?} has not been fetched"));
        };
        let shown = source.to_string();
        // A package that could not be fetched has left its problem in its place.
        let tree = PackageTree::open(file, shown.split('?').next().unwrap_or(""))
            .map_err(|error| files::read_json(file).unwrap_or(error))?;
        Ok((label, tree))
    }

    /// Of those that have the call's source, the one with the highest version that fits.
    fn external_module<'a>(
        &self,
        engine: Engine,
        reference: &Reference,
        rules: impl Iterator<Item = &'a Label>,
    ) -> Option<&'a Label> {
        let wanted = reference.version.as_ref().and_then(|text| {
            ModuleConstraint::parse(text, engine.dialect().v_pins_prerelease).ok()
        });
        let fitting = rules.filter_map(|label| {
            let rule = self.targets.rule(label).filter(|rule| rule.is("external_module"))?;
            let source = ModuleSource::parse(rule.text("source")?, engine.registry()).ok()?;
            let version = rule.text("version").and_then(|text| Version::parse_lenient(text).ok());
            let fits = wanted.as_ref().is_none_or(|wanted| {
                version.as_ref().is_some_and(|version| wanted.allows(version))
            });
            (source == reference.parsed && fits).then_some((version, label))
        });
        fitting.max().map(|(_, label)| label)
    }

    /// Its tree starts at the deepest directory that holds all of its files.
    fn of_external_module(
        &self,
        engine: Engine,
        reference: &Reference,
        label: &Label,
    ) -> Result<(Modules, String)> {
        let Some(rule) = self.targets.rule(label) else {
            return Err(problem!("{label} cannot be loaded"));
        };
        let all = files_in(&self.targets, rule, "srcs");
        let paths = all.iter().map(File::path).collect::<Option<Vec<_>>>();
        let paths = paths.ok_or_else(|| problem!("only a build can tell the files of {label}"))?;
        let mut top = paths.first().map_or("", |first| path::split(first).0);
        while !paths.iter().all(|file| path::below(top, file).is_some()) {
            top = path::split(top).0;
        }
        let modules = self.open(engine, Some(label), || {
            let elsewhere = all.iter().filter_map(|file| match file {
                File::Elsewhere(path, real) => Some((path.clone(), real.clone())),
                _ => None,
            });
            let rest = if label.is_in_workspace() {
                self.workspace.clone()
            } else {
                Rc::new(MemoryTree::default())
            };
            Rc::new(DeclaredTree {
                rest,
                elsewhere: elsewhere.collect(),
                declared: Vec::new(),
                excluded: Patterns::default(),
            })
        });
        // The files may have been cut down to the module's directory.
        let subdir = rule.text("subdir").unwrap_or(reference.parsed.subdir());
        let dir = path::join(top, subdir).filter(|dir| !modules.module(dir).files.is_empty());
        Ok((modules, dir.unwrap_or(top.to_owned())))
    }

    /// For a module of another repository. That is found from one of its source files.
    fn repository_of(&self, module: &Module) -> Rc<dyn Tree> {
        let top = module.files.iter().find_map(|file| match file {
            File::Elsewhere(path, real) => real.ancestors().nth(path.split('/').count()),
            _ => None,
        });
        match top {
            Some(top) => Rc::new(DiskTree(top.to_owned())),
            None => Rc::new(MemoryTree::default()),
        }
    }

    fn open(
        &self,
        engine: Engine,
        label: Option<&Label>,
        tree: impl FnOnce() -> Rc<dyn Tree>,
    ) -> Modules {
        let mut opened = self.opened.borrow_mut();
        opened
            .entry((engine, label.cloned()))
            .or_insert_with(|| Rc::new(Loader::new(engine, tree())))
            .clone()
    }
}

/// A repository as a run of one module sees it.
struct DeclaredTree {
    rest: Rc<dyn Tree>,
    /// The declared files that `rest` may lack.
    elsewhere: BTreeMap<String, PathBuf>,
    /// `excluded` does not hide these.
    declared: Vec<String>,
    excluded: Patterns,
}

impl Tree for DeclaredTree {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        let mut names = self.rest.list(dir)?;
        names.retain(|name| {
            let file = path::child(dir, name);
            let is_hidden = self.excluded.covers(&file) && !self.declared.contains(&file);
            !is_hidden && !self.elsewhere.contains_key(&file)
        });
        names.extend(path::names_in(&self.elsewhere, dir));
        Ok(names)
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        match self.elsewhere.get(file) {
            Some(real) => fs_err::read(real),
            None => self.rest.read(file),
        }
    }

    fn real_dir(&self, dir: &str) -> String {
        self.rest.real_dir(dir)
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        let (excluded, declared) = (self.excluded.clone(), self.declared.clone());
        let is_excluded = move |path: &str| {
            excluded.covers(path) && !declared.iter().any(|file| path::contains(path, file))
        };
        Some(Rc::new(DeclaredFiles {
            checkout: self.rest.files(),
            is_excluded: Box::new(is_excluded),
            ..DeclaredFiles::only(self.elsewhere.clone(), |real| Ok(real.clone()))
        }))
    }
}
