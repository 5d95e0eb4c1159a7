//! What a binary's configuration says, read straight from the checkout or from the base.

use super::{changes::Snapshot, declared::Declared};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
};
use tf_address::{ModuleSource, path};
use tf_base::{Place, Result, problem, text};
use tf_config::{
    ArchivedDir, Assignment, Assignments, Attributes, Expr, Found, Inputs, Loader, Reference,
    Resolver, Scope, Tests, Tree, Walk, read_attributes, unit,
};
use tf_deploy::{
    state_address::{self, Surroundings},
    state_reads,
};
use tf_engine::{EngineEnv, Invocation};
use tf_protocol::{
    Engine,
    member::{StateAddress, StateRead},
    names::UNIT_FILE,
};

const LARGEST_SEARCHED_FILE: u64 = 1 << 20;

pub struct RootFiles {
    /// `None` if the root keeps no state.
    pub state: Result<Option<StateAddress>>,
    pub reads: Vec<StateRead>,
    /// Where the engine works. For a Terragrunt unit, that is the original of Terragrunt's copy.
    pub work_dir: String,
    /// Paths from `work_dir` that it is seen to name, declared or not. One may be a directory.
    pub named: Vec<NamedPath>,
    /// Where it reads a file of whose path nothing is known.
    pub unknown_reads: Vec<Place>,
}

pub struct NamedPath {
    pub path: String,
    /// The pattern of a `fileset`.
    pub pattern: Option<String>,
    /// Whether a function or an archive reads it. Otherwise it is only a string that looks like a path.
    pub is_read: bool,
}

/// Reads each module once, however many roots call it.
pub struct Reader<'a> {
    pub workspace: &'a Path,
    tree: Snapshot<'a>,
    loaders: BTreeMap<Engine, Loader<Snapshot<'a>>>,
}

impl<'a> Reader<'a> {
    pub fn new(workspace: &'a Path, tree: Snapshot<'a>) -> Self {
        Self {
            workspace,
            tree,
            loaders: Engine::ALL.map(|engine| (engine, Loader::new(engine, tree))).into(),
        }
    }

    /// Whether somebody would plan this directory.
    pub fn is_root(&self, dir: &str) -> bool {
        self.workspace.join(dir).join(UNIT_FILE).exists()
            || self.loaders.values().any(|loader| loader.module(dir).backend.is_some())
    }

    pub fn read(&self, root: &Declared) -> RootFiles {
        let Some((module, dir)) =
            root.module.as_ref().and_then(|module| Some((module, module.dir.as_deref()?)))
        else {
            return RootFiles {
                state: Err(problem!("its module is not in the workspace")),
                reads: Vec::new(),
                work_dir: String::new(),
                named: Vec::new(),
                unknown_reads: Vec::new(),
            };
        };
        let mut env = EngineEnv::default();
        root.workspace.iter().for_each(|name| env.set("TF_WORKSPACE", name));
        root.env.iter().for_each(|(name, value)| env.set(name, value));
        let (workspace, loader) = (env.workspace(), &self.loaders[&root.engine]);

        let local_source =
            module.unit_source.as_ref().and_then(|source| unit::local_directories(source, dir));
        let work_dir = local_source.map_or(dir.to_owned(), |(_, module_dir)| module_dir);
        let mut calls = LocalCalls { loader, root, dir: &work_dir };
        let start = calls.enter(work_dir.clone());
        let mut walk = Walk::every_call(root.engine.registry(), &workspace);
        let inputs = if module.unit_source.is_some() {
            // Only Terragrunt knows them, and any of them may replace a default.
            Inputs::Unknown
        } else {
            Inputs::Root(Rc::new(self.assignments(root, dir, &env, start.module.variables.keys())))
        };
        walk.run(&mut calls, &start, inputs, &Tests::default());
        if work_dir != dir {
            // Terragrunt lays the unit's own files over its source.
            let own = Found { module: loader.module(dir), ..calls.enter(work_dir.clone()) };
            walk.run(&mut calls, &own, Inputs::Unknown, &Tests::default());
        }

        let surroundings =
            Surroundings { dir, checkout: Some(self.workspace.to_owned()), env: &env };
        let state = match &start.module.backend {
            _ if module.unit_source.is_some() => {
                Err(problem!("only Terragrunt can tell where it keeps its state"))
            }
            Some(block) => {
                self.address(root, &walk.scopes[0], &block.kind, &surroundings).map(Some)
            }
            None if module.has_generated_sources => {
                Err(problem!("its backend may be in a generated file"))
            }
            None if !start.module.problems.is_empty() => Err(start.module.problems[0].clone()),
            None if module.has_lasting_state => {
                Ok(Some(state_address::of_lasting_state(&module.label, &workspace)))
            }
            None => Ok(None),
        };
        let mut named: Vec<_> = walk.scopes.iter().flat_map(|scope| named_paths(scope)).collect();
        named.extend(self.named_inside(&work_dir, &named));
        let reaches = walk.scopes.iter().flat_map(|scope| scope.reaches());
        let unknown_reads =
            reaches.filter(|reach| reach.path.is_none()).map(|reach| reach.place).collect();
        RootFiles {
            state,
            reads: state_reads::in_scopes(&walk.scopes, &surroundings),
            work_dir,
            named,
            unknown_reads,
        }
    }

    /// The paths that a template, a script or a file of settings names in turn.
    fn named_inside(&self, dir: &str, named: &[NamedPath]) -> Vec<NamedPath> {
        let mut found = Vec::new();
        for file in
            BTreeSet::from_iter(named.iter().filter_map(|named| path::join(dir, &named.path)))
        {
            let size = fs_err::metadata(self.workspace.join(&file)).map_or(0, |file| file.len());
            if (1..LARGEST_SEARCHED_FILE).contains(&size)
                && let Ok(content) = self.tree.read(&file)
            {
                let text = text::decode(&content);
                found.extend(tf_deploy::paths_in_command(&text).map(|word| NamedPath {
                    path: word.to_owned(),
                    pattern: None,
                    is_read: false,
                }));
            }
        }
        found
    }

    fn assignments<'b>(
        &self,
        root: &Declared,
        dir: &str,
        env: &EngineEnv,
        names: impl Iterator<Item = &'b String>,
    ) -> Assignments {
        let from_environment =
            names.filter_map(|name| Some((name.clone(), env.get(&format!("TF_VAR_{name}"))?)));
        let mut assignments = Assignments::load(&from_environment.collect(), &self.tree, dir);
        for file in &root.var_files {
            assignments.add_file(self.attributes(file.as_deref()));
        }
        for file in root.local_var_files.iter().filter(|file| self.workspace.join(file).exists()) {
            assignments.add_file(self.attributes(Some(file)));
        }
        for (name, json) in &root.variables {
            let place = Place { file: format!("the inputs of {}", root.label), line: 1 };
            assignments.set(name, Assignment::File(Expr::from_json(place, json)));
        }
        root.variables_from_outputs
            .iter()
            .for_each(|name| assignments.set_unknown(name, "is another root's output"));
        assignments
    }

    /// The settings are merged as `init` will merge them.
    fn address(
        &self,
        root: &Declared,
        scope: &Scope,
        kind: &str,
        surroundings: &Surroundings,
    ) -> Result<StateAddress> {
        let mut settings = state_address::settings_of_block(scope, |expr| scope.evaluate(expr));
        for given in
            Invocation::parse(&["init".to_owned()], surroundings.env)?.values("backend-config")
        {
            match given.split_once('=') {
                Some((name, value)) => settings.set(name.to_owned(), Ok(value.into())),
                None => {
                    let attributes =
                        self.attributes(path::join(surroundings.dir, given).as_deref())?;
                    attributes
                        .into_iter()
                        .for_each(|(name, expr)| settings.set(name, scope.evaluate(&expr)));
                }
            }
        }
        for file in &root.backend_config_files {
            self.attributes(file.as_deref())?
                .into_iter()
                .for_each(|(name, expr)| settings.set(name, scope.evaluate(&expr)));
        }
        for (name, value) in &root.backend_config {
            settings.set(name.clone(), Ok(value.as_str().into()));
        }
        Ok(surroundings
            .locate(&settings.address(kind, surroundings.env)?, &surroundings.env.workspace()))
    }

    fn attributes(&self, file: Option<&str>) -> Result<Attributes> {
        read_attributes(
            &self.tree,
            file.ok_or_else(|| {
                problem!("one of its files of settings is not a source file of the workspace")
            })?,
        )
    }
}

fn named_paths(scope: &Scope) -> Vec<NamedPath> {
    let mut named = Vec::new();
    for reach in scope.reaches() {
        let Some(text) = reach.path else { continue };
        if !reach.is_read {
            let words = tf_deploy::paths_in_command(&text);
            named.extend(words.map(|word| NamedPath {
                path: word.to_owned(),
                pattern: None,
                is_read: false,
            }));
        }
        named.push(NamedPath { path: text, pattern: reach.pattern, is_read: reach.is_read });
    }
    for archived in scope.archived_directories() {
        if let ArchivedDir::Known(path) | ArchivedDir::SkipsLinksBelow(Some(path)) = archived {
            named.push(NamedPath { path, pattern: None, is_read: true });
        }
    }
    named
}

struct LocalCalls<'a, 'b> {
    loader: &'a Loader<Snapshot<'b>>,
    root: &'a Declared,
    dir: &'a str,
}

impl LocalCalls<'_, '_> {
    fn enter(&self, dir: String) -> Found<String> {
        Found { module: self.loader.module(&dir), path: path::relative(self.dir, &dir), dir }
    }
}

impl Resolver for LocalCalls<'_, '_> {
    type Dir = String;

    fn resolve(&mut self, caller: &String, reference: &Reference) -> Result<Option<Found<String>>> {
        let ModuleSource::Local(written) = &reference.parsed else { return Ok(None) };
        let found =
            path::join(caller, written).map(|dir| self.enter(self.loader.tree().real_dir(&dir)));
        if found.as_ref().is_some_and(|found| !found.module.files.is_empty()) {
            return Ok(found);
        }
        // The build matches such a call with a dep that lies elsewhere.
        let mut dirs = self.root.inputs.modules.iter().filter_map(|module| module.dir.as_ref());
        Ok(dirs.find(|dir| path::ends_like_source(dir, written)).map(|dir| self.enter(dir.clone())))
    }
}
