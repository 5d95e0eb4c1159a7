//! What a binary's configuration says, read straight from the checkout or from the base.

use super::{
    changes::Snapshot,
    declared::{Declared, Module},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::{ModuleSource, path};
use tf_base::{Place, Problem, Result, problem, text};
use tf_config::{
    ArchivedDir, Found, Inputs, Loader, Reference, Resolver, Scope, Tests, Tree, Walk,
    read_attributes, unit,
};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::{
    Engine,
    member::{OtherState, StateAddress, StateRead, VariableFile},
    names::UNIT_FILE,
};
use tf_root::{RootModel, RootSettings};

const LARGEST_SEARCHED_FILE: u64 = 1 << 20;

pub struct RootFiles {
    /// `None` if the root keeps no state.
    pub state: Result<Option<StateAddress>>,
    /// How another root's binary can read that state, if that is known.
    pub state_for_others: Option<OtherState>,
    /// What state calls its resources and module calls. `None` if it may have any.
    pub names_in_state: Option<BTreeSet<String>>,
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
                state_for_others: None,
                names_in_state: None,
                reads: Vec::new(),
                work_dir: String::new(),
                named: Vec::new(),
                unknown_reads: Vec::new(),
            };
        };
        let (model, loader) = (self.model(root, module, dir), &self.loaders[&root.engine]);

        let local_source =
            module.unit_source.as_ref().and_then(|source| unit::local_directories(source, dir));
        let work_dir = local_source.map_or(dir.to_owned(), |(_, module_dir)| module_dir);
        let mut calls = LocalCalls { loader, root, dir: &work_dir };
        let scopes = if module.unit_source.is_none() {
            model.all_scopes(&mut calls, work_dir.clone())
        } else {
            let workspace = model.workspace();
            let mut walk = Walk::every_call(root.engine.registry(), &workspace);
            // Terragrunt lays the unit's own files over its source. Only it knows the variables, and any
            // of them may replace a default.
            let layers = if work_dir == dir { vec![dir] } else { vec![&work_dir, dir] };
            for layer in layers {
                let start = Found { module: loader.module(layer), ..calls.enter(work_dir.clone()) };
                walk.run(&mut calls, &start, Inputs::Unknown, &Tests::default());
            }
            walk.scopes
        };

        let state = match (&model.module().backend, model.module().problems.first()) {
            _ if module.unit_source.is_some() => {
                Err(problem!("only Terragrunt can tell where it keeps its state"))
            }
            (None, _) if module.has_generated_sources => {
                Err(problem!("its backend may be in a generated file"))
            }
            (None, Some(problem)) => Err(problem.clone()),
            _ => model.state(),
        };
        let mut named: Vec<_> = scopes.iter().flat_map(|scope| named_paths(scope)).collect();
        named.extend(self.named_inside(&work_dir, &named));
        let reaches = scopes.iter().flat_map(|scope| scope.reaches());
        let unknown_reads =
            reaches.filter(|reach| reach.path.is_none()).map(|reach| reach.place).collect();
        RootFiles {
            state_for_others: model.state_for_others().filter(|_| state.is_ok()),
            state,
            names_in_state: self.names_in_state(root.engine, module, [dir, &work_dir]),
            reads: model.state_reads(&scopes),
            work_dir,
            named,
            unknown_reads,
        }
    }

    /// The two `dirs` differ for a unit whose source lies in the workspace.
    fn names_in_state(
        &self,
        engine: Engine,
        module: &Module,
        dirs: [&str; 2],
    ) -> Option<BTreeSet<String>> {
        let layers = dirs.map(|dir| self.loaders[&engine].module(dir));
        if module.has_generated_sources || layers.iter().any(|layer| !layer.problems.is_empty()) {
            return None;
        }
        let mut names =
            BTreeSet::from_iter(layers.iter().flat_map(|layer| layer.names_in_state.clone()));
        // A remote source is not read, so its address without the version stands for all that it has.
        if let Some(source) = module.unit_source.as_deref().filter(|_| dirs[0] == dirs[1]) {
            names.extend(
                source.split('?').next().filter(|name| !name.is_empty()).map(str::to_owned),
            );
        }
        Some(names)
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
                found.extend(tf_root::paths_in_command(&text).map(|word| NamedPath {
                    path: word.to_owned(),
                    pattern: None,
                    is_read: false,
                }));
            }
        }
        found
    }

    /// The root as a `plan` of its binary would find it.
    fn model(&self, root: &Declared, module: &Module, dir: &str) -> RootModel {
        let mut env = EngineEnv::default();
        root.workspace.iter().for_each(|name| env.set("TF_WORKSPACE", name));
        root.env.iter().for_each(|(name, value)| env.set(name, value));
        let plan = Invocation::parse(&["plan".to_owned()], &env);

        let mut variable_files =
            Vec::from_iter(root.var_files.iter().map(|file| self.settings_file(file.as_deref())));
        let local = root.local_var_files.iter().filter(|file| self.workspace.join(file).exists());
        variable_files.extend(local.map(|file| self.settings_file(Some(file))));
        // A `TF_CLI_ARGS` that cannot be read might set anything, as such a file might.
        variable_files.extend(plan.clone().err().map(Err));
        let settings = RootSettings {
            engine: root.engine,
            module: module.label.clone(),
            dir: dir.to_owned(),
            source_dir: dir.to_owned(),
            checkout: Some(self.workspace.to_owned()),
            environment: env.variables(),
            inputs: root.variables.clone(),
            awaited_inputs: root.variables_from_outputs.iter().cloned().collect(),
            variable_files,
            backend_config_files: root
                .backend_config_files
                .iter()
                .map(|file| self.settings_file(file.as_deref()))
                .collect(),
            backend_config: root.backend_config.clone(),
            has_lasting_state: module.has_lasting_state,
        };
        let read_flag_file = |file: &str| {
            let file = path::join(dir, file).filter(|_| Path::new(file).is_relative());
            read_attributes(&self.tree, &file.ok_or_else(not_a_source)?)
        };
        let plan = plan.unwrap_or_else(|_| Invocation::internal(EngineCommand::Plan));
        tf_root::describe(
            settings,
            self.loaders[&root.engine].module(dir),
            &self.tree,
            &read_flag_file,
            &plan,
        )
    }

    fn settings_file(&self, file: Option<&str>) -> Result<VariableFile> {
        let name = file.ok_or_else(not_a_source)?;
        Ok(VariableFile { name: name.to_owned(), content: self.tree.read(name)? })
    }
}

fn not_a_source() -> Problem {
    problem!("one of its files of settings is not a source file of the workspace")
}

fn named_paths(scope: &Scope) -> Vec<NamedPath> {
    let mut named = Vec::new();
    for reach in scope.reaches() {
        let Some(text) = reach.path else { continue };
        if !reach.is_read {
            let words = tf_root::paths_in_command(&text);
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
