//! What a binary's configuration says, read straight from the checkout or from the base.

use crate::{
    Declared, Module, Targets,
    calls::{Calls, Dir},
    copies::Copies,
    declared::File,
    modules::AllModules,
    unit_state::Candidate,
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Label, Problem, Result, problem, text};
use tf_config::{DiskTree, Found, Inputs, Scope, Tests, Tree, Walk, read_attributes};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::{
    Engine,
    member::{Description, OtherState, StateRead, VariableFile},
    names::{STACK_FILE, UNIT_FILE, UNIT_SOURCE_CALL},
};
use tf_root::{RootModel, RootSettings};

pub struct RootFiles {
    pub description: Description,
    /// How another root's binary can read that state, if that is known.
    pub state_for_others: Option<OtherState>,
    /// What state calls its resources and module calls. `None` if it may have any.
    pub names_in_state: Option<BTreeSet<String>>,
    /// Where the engine works. For a Terragrunt unit, that is the original of Terragrunt's copy.
    pub work_dir: String,
    /// The root module, and each call below it.
    pub scopes: Vec<Rc<Scope>>,
    /// Why a part of its configuration could not be read. That part may read any state and any file.
    pub gaps: Vec<Problem>,
    pub(crate) copies: Copies,
    /// Its own directory, and then the source of a unit, if that has been found.
    pub(crate) layers: Vec<Dir>,
}

/// Reads each module once, however many roots call it.
pub struct Reader {
    pub workspace: PathBuf,
    /// The workspace's files, as they are or as they were.
    pub tree: Rc<dyn Tree>,
    /// What each root is run in, before its target adds to it.
    pub env: EngineEnv,
    /// Those that a stack gives to every root.
    pub variable_files: Vec<VariableFile>,
    pub(crate) modules: AllModules,
    /// What has come of asking Terragrunt about each of these binaries.
    pub(crate) units: RefCell<BTreeMap<Label, Result<Vec<Candidate>>>>,
}

impl Reader {
    pub fn new(workspace: &Path, tree: Rc<dyn Tree>, targets: &Targets) -> Self {
        Self {
            workspace: workspace.to_owned(),
            modules: AllModules::new(targets.clone(), tree.clone()),
            tree,
            env: EngineEnv::default(),
            variable_files: Vec::new(),
            units: RefCell::default(),
        }
    }

    /// A reader of the same files, for roots that run in `env` and get no variable files from a stack.
    pub fn in_environment(&self, env: EngineEnv) -> Self {
        let plain = Self::new(&self.workspace, self.tree.clone(), &self.modules.targets);
        Self { env, units: self.units.clone(), ..plain }
    }

    /// Whether somebody would plan this directory.
    pub fn is_root(&self, dir: &str) -> bool {
        let has_backend = |engine| self.modules.in_workspace(engine).module(dir).backend.is_some();
        [UNIT_FILE, STACK_FILE].iter().any(|name| self.workspace.join(dir).join(name).exists())
            || Engine::ALL.into_iter().any(has_backend)
    }

    pub fn read(&self, root: &Declared) -> RootFiles {
        let Some(module) = &root.module else {
            let why = problem!("its module cannot be loaded");
            return RootFiles {
                description: Description::unknown(why.clone()),
                state_for_others: None,
                names_in_state: None,
                work_dir: String::new(),
                scopes: Vec::new(),
                gaps: vec![why],
                copies: Copies::default(),
                layers: Vec::new(),
            };
        };
        let work_dir = module.work_dir();
        let mut calls = Calls {
            all: &self.modules,
            root,
            work_dir: &work_dir,
            layers: Default::default(),
            gaps: Vec::new(),
        };
        let own = calls.declared(module, ".".to_owned());
        // Any file that is missing might have a backend, or override one.
        let own_gap = calls.gaps.first().cloned();
        let model = self.model(root, module, &own, &EngineEnv::default());

        let (scopes, mut gaps) = match &module.unit_source {
            Some(source) => walk_unit(&mut calls, &own, source, module, &model),
            None => model.walk_calls(&mut calls, own.clone()),
        };
        gaps.append(&mut calls.gaps);
        let mut description = model.description(&scopes, &gaps);
        let unknown_state = match module.unit_source {
            Some(_) => Some(problem!("only Terragrunt can tell where it keeps its state")),
            None => own_gap.or(root.left_to_build.clone()).or(hidden_backend(&model)),
        };
        if let Some(why) = unknown_state {
            (description.state, description.is_whole) = (Err(why), false);
        }
        if !description.reads.is_empty() {
            description.reads.extend(root.left_to_build.clone().map(StateRead::hidden_by));
        }
        if module.unit_source.is_some() {
            description.reads.extend(self.read_that_a_unit_generates(root));
        }
        let mut state_for_others = model.state_for_others().filter(|_| description.state.is_ok());
        if let Some(state) = self.unit_state(root) {
            state_for_others = state.as_ref().ok().and_then(|state| state.for_others.clone());
            description.state = state.map(|state| state.address);
        }
        RootFiles {
            state_for_others,
            copies: Copies::of(module, &own, &calls),
            names_in_state: names_in_state(module, &own, &calls),
            layers: [own].into_iter().chain(calls.layers.remove(UNIT_SOURCE_CALL)).collect(),
            description,
            work_dir,
            scopes,
            gaps,
        }
    }

    /// Only Terragrunt can evaluate a `generate` block, so its files are searched for the words.
    fn read_that_a_unit_generates(&self, root: &Declared) -> Option<StateRead> {
        let mut candidates = root.inputs.files.iter().filter(|file| {
            let (dir, name) = path::split(file);
            let is_in_module = root.inputs.modules.iter().any(|module| module.path == dir);
            !is_in_module || !tf_config::file_names::is_configuration(name)
        });
        let file = candidates.find(|file| {
            let text = text::decode(&self.tree.read(file).unwrap_or_default());
            tf_config::STATE_READERS.iter().any(|name| text.contains(name))
        })?;
        Some(StateRead::hidden_by(problem!("only Terragrunt can tell what {file} generates")))
    }

    /// What its binary runs in.
    pub(crate) fn environment(&self, root: &Declared) -> EngineEnv {
        let mut env = self.env.clone();
        for index in root.inputs.hubs.iter().filter_map(|hub| self.modules.index(hub)) {
            for (name, value) in &index.vars {
                if env.get(&format!("TF_VAR_{name}")).is_none() {
                    env.set(&format!("TF_VAR_{name}"), value);
                }
            }
        }
        root.workspace.iter().for_each(|name| env.set("TF_WORKSPACE", name));
        root.env.iter().for_each(|(name, value)| env.set(name, value));
        env
    }

    /// The root as a `plan` of its binary would find it. `added` are Terragrunt's variables.
    pub(crate) fn model(
        &self,
        root: &Declared,
        module: &Module,
        own: &Dir,
        added: &EngineEnv,
    ) -> RootModel {
        let mut env = self.environment(root);
        env.extend(added);
        let plan = Invocation::parse(&["plan".to_owned()], &env);

        let mut variable_files =
            Vec::from_iter(root.var_files.iter().map(|file| self.settings_file(file)));
        let local = root.local_var_files.iter().filter(|file| self.workspace.join(file).exists());
        variable_files
            .extend(local.map(|file| self.settings_file(&File::InWorkspace(file.clone()))));
        variable_files.extend(self.variable_files.iter().cloned().map(Ok));
        // Either of these might set anything, as a file that cannot be read might.
        variable_files.extend(plan.clone().err().or(root.left_to_build.clone()).map(Err));
        let settings = RootSettings {
            engine: root.engine,
            module: module.label.clone(),
            dir: own.path.clone(),
            source_dir: own.path.clone(),
            checkout: Some(self.workspace.clone()),
            environment: env.variables(),
            inputs: root.variables.clone(),
            awaited_inputs: root.upstreams.inputs_from.keys().cloned().collect(),
            variable_files,
            backend_config_files: root
                .backend_config_files
                .iter()
                .map(|file| self.settings_file(file))
                .collect(),
            backend_config: root.backend_config.clone(),
            has_lasting_state: module.has_lasting_state,
        };
        let tree = own.tree.tree();
        let read_flag_file = |file: &str| match path::join(&own.path, file) {
            _ if Path::new(file).is_absolute() => read_attributes(&DiskTree::default(), file),
            Some(file) => read_attributes(tree, &file),
            None => Err(problem!("{file} lies outside the workspace")),
        };
        let plan = plan.unwrap_or_else(|_| Invocation::internal(EngineCommand::Plan));
        tf_root::describe(settings, own.tree.module(&own.path), tree, &read_flag_file, &plan)
    }

    fn settings_file(&self, file: &File) -> Result<VariableFile> {
        let (name, content) = match file {
            File::InWorkspace(name) => (name, self.tree.read(name)?),
            File::Elsewhere(name, real) => (name, fs_err::read(real)?),
            File::Unbuilt(label) => {
                return Err(problem!(
                    "{label}, which has some of its settings, has not been built"
                ));
            }
        };
        Ok(VariableFile { name: name.clone(), content })
    }
}

/// Terragrunt lays the unit's own files over its source. Only it knows the variables, and any of them may
/// replace a default.
fn walk_unit(
    calls: &mut Calls,
    own: &Dir,
    source: &str,
    unit: &Module,
    model: &RootModel,
) -> (Vec<Rc<Scope>>, Vec<Problem>) {
    let workspace = model.workspace();
    let mut walk = Walk::every_call(model.settings.engine.registry(), &workspace);
    let module = own.tree.unit(&own.path, source, unit.generation.as_ref());
    let start = Found { module, ..own.enter() };
    walk.run(calls, &start, Inputs::Unknown, &Tests::default());
    for dir in calls.root_layers() {
        let start = Dir { from_root: ".".to_owned(), ..dir }.enter();
        walk.run(calls, &start, Inputs::Unknown, &Tests::default());
    }
    (walk.scopes, walk.problems)
}

/// Why the backend may lie in a file that cannot be read, or be overridden there.
pub(crate) fn hidden_backend(model: &RootModel) -> Option<Problem> {
    let module = model.module();
    let may_hide = |problem: &&Problem| {
        let file = problem.place().map(|place| path::split(&place.file).1);
        module.backend.is_none() || file.is_none_or(tf_config::file_names::is_override)
    };
    module.problems.iter().find(may_hide).cloned()
}

fn names_in_state(module: &Module, own: &Dir, calls: &Calls) -> Option<BTreeSet<String>> {
    let lacks_source = module.unit_source.as_ref().is_some_and(|source| !source.is_empty())
        && !calls.layers.contains_key(UNIT_SOURCE_CALL);
    let layers = [vec![own.clone()], calls.root_layers()].concat();
    let layers = Vec::from_iter(layers.iter().map(|dir| dir.enter().module));
    if lacks_source
        || module.files.iter().any(|file| matches!(file, File::Unbuilt(_)))
        || layers.iter().any(|layer| !layer.problems.is_empty())
    {
        return None;
    }
    Some(layers.iter().flat_map(|layer| layer.names_in_state.clone()).collect())
}
