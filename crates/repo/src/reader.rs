//! What a binary's configuration says, read straight from the checkout or from the base.

use crate::{Declared, Module};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::{ModuleSource, path};
use tf_base::{Problem, Result, problem};
use tf_config::{
    Found, Inputs, Loader, Reference, Resolver, Scope, Tests, Tree, Walk, read_attributes, unit,
};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::{
    Engine,
    member::{OtherState, StateAddress, StateRead, VariableFile},
    names::UNIT_FILE,
};
use tf_root::{RootModel, RootSettings};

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
    /// The root module, and each call below it.
    pub scopes: Vec<Rc<Scope>>,
    /// Why a part of its configuration could not be read. That part may read any state and any file.
    pub gaps: Vec<Problem>,
}

/// Reads each module once, however many roots call it.
pub struct Reader {
    pub workspace: PathBuf,
    /// The workspace's files, as they are or as they were.
    pub tree: Rc<dyn Tree>,
    loaders: BTreeMap<Engine, Loader<Rc<dyn Tree>>>,
}

impl Reader {
    pub fn new(workspace: &Path, tree: Rc<dyn Tree>) -> Self {
        let loaders = Engine::ALL.map(|engine| (engine, Loader::new(engine, tree.clone())));
        Self { workspace: workspace.to_owned(), tree, loaders: loaders.into() }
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
                scopes: Vec::new(),
                gaps: Vec::new(),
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
        RootFiles {
            state_for_others: model.state_for_others().filter(|_| state.is_ok()),
            state,
            names_in_state: self.names_in_state(root.engine, module, [dir, &work_dir]),
            reads: model.state_reads(&scopes),
            work_dir,
            scopes,
            gaps: Vec::new(),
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
            checkout: Some(self.workspace.clone()),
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

struct LocalCalls<'a> {
    loader: &'a Loader<Rc<dyn Tree>>,
    root: &'a Declared,
    dir: &'a str,
}

impl LocalCalls<'_> {
    fn enter(&self, dir: String) -> Found<String> {
        Found { module: self.loader.module(&dir), path: path::relative(self.dir, &dir), dir }
    }
}

impl Resolver for LocalCalls<'_> {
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
