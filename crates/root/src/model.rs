use crate::WithAdded;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};
use tf_base::{Label, Problem, Result};
use tf_config::{
    Assignment, Assignments, Attributes, Found, Inputs, Module, Resolver, Scope, Tests, Tree, Walk,
};
use tf_engine::{BackendSettings, EngineEnv, Invocation};
use tf_protocol::{Engine, member::VariableFile};

/// All that decides what a root means, besides its own files.
#[derive(Clone)]
pub struct RootSettings {
    pub engine: Engine,
    /// The root module's target.
    pub module: Label,
    /// Its directory among the files that [`describe`] is given.
    pub dir: String,
    /// Its directory in the workspace, from which the paths of local state count.
    pub source_dir: String,
    pub checkout: Option<PathBuf>,
    /// All variables of the engine's environment.
    pub environment: BTreeMap<String, String>,
    /// Each value is JSON.
    pub inputs: BTreeMap<String, String>,
    /// The variables that take another root's output, which has not been read.
    pub awaited_inputs: BTreeSet<String>,
    /// Weakest first. One that cannot be read might set anything.
    pub variable_files: Vec<Result<VariableFile>>,
    /// Weakest first.
    pub backend_config_files: Vec<Result<VariableFile>>,
    pub backend_config: BTreeMap<String, String>,
    /// Whether state outlasts a run although the module has no backend.
    pub has_lasting_state: bool,
}

/// Reads the file that a `-var-file` or a `-backend-config` names.
pub type ReadFlagFile<'a> = &'a dyn Fn(&str) -> Result<Attributes>;

pub struct RootModel {
    pub settings: RootSettings,
    /// The root module with this run's variables.
    pub scope: Rc<Scope>,
    /// The backend's settings, merged as `init` will merge them.
    pub backend: Result<BackendSettings>,
    pub(crate) env: EngineEnv,
    pub(crate) assignments: Rc<Assignments>,
}

/// `module` is the root module among `files`, and `command` is what the engine is to run.
pub fn describe(
    settings: RootSettings,
    module: Rc<Module>,
    files: &dyn Tree,
    read_flag_file: ReadFlagFile,
    command: &Invocation,
) -> RootModel {
    let env = EngineEnv::only(settings.environment.clone());
    let assignments = Rc::new(assignments(&settings, &module, files, read_flag_file, command));
    let scope = Scope::new(module, Inputs::Root(assignments.clone()), ".", &env.workspace());
    let backend = settings.merge_backend(&scope, read_flag_file, command);
    RootModel { settings, scope, backend, env, assignments }
}

impl RootModel {
    pub fn module(&self) -> &Rc<Module> {
        self.scope.module()
    }

    pub fn workspace(&self) -> String {
        self.env.workspace()
    }

    /// The root module, and then each call below it that `calls` can find. `start` is where `calls` has
    /// the root module. A call that cannot be evaluated is passed over.
    pub fn all_scopes<R: Resolver>(&self, calls: &mut R, start: R::Dir) -> Vec<Rc<Scope>> {
        self.walk_calls(calls, start).0
    }

    /// The same, with why each part that is missing there could not be read.
    pub fn walk_calls<R: Resolver>(
        &self,
        calls: &mut R,
        start: R::Dir,
    ) -> (Vec<Rc<Scope>>, Vec<Problem>) {
        let start = Found { dir: start, module: self.module().clone(), path: ".".to_owned() };
        let workspace = self.workspace();
        let mut walk = Walk::every_call(self.settings.engine.registry(), &workspace);
        walk.run(calls, &start, Inputs::Root(self.assignments.clone()), &Tests::default());
        (walk.scopes, walk.problems)
    }
}

/// The values of the root's variables, in the order that `variables.rs` describes.
fn assignments(
    settings: &RootSettings,
    module: &Module,
    files: &dyn Tree,
    read_flag_file: ReadFlagFile,
    command: &Invocation,
) -> Assignments {
    let from_environment = module.variables.keys().filter_map(|name| {
        Some((name.clone(), settings.environment.get(&format!("TF_VAR_{name}"))?.clone()))
    });
    let tree = WithAdded { tree: files, dir: &settings.dir, added: settings.added_files(files) };
    let mut assignments = Assignments::load(&from_environment.collect(), &tree, &settings.dir);
    for problem in settings.variable_files.iter().filter_map(|file| file.as_ref().err()) {
        assignments.add_file(Err(problem.clone()));
    }
    for argument in command.arguments() {
        let Some(value) = &argument.value else { continue };
        if argument.is_flag("var-file") {
            assignments.add_file(read_flag_file(value));
        } else if argument.is_flag("var")
            && let Some((name, text)) = value.split_once('=')
        {
            assignments.set(name, Assignment::Text(text.to_owned()));
        }
    }
    // Until it has been read, another root's output must not pass for the variable's default.
    for name in &settings.awaited_inputs {
        assignments.set_unknown(name, "is another root's output");
    }
    assignments
}
