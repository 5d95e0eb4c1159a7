//! A target's root module and settings, before anything is staged.

use crate::{checkout::SourceCheckout, login::Login};
use std::{cell::OnceCell, collections::BTreeMap, path::PathBuf, rc::Rc};
use tf_base::{Label, Problem, Result, digest, files, os, problem};
use tf_config::Module;
use tf_engine::EngineEnv;
use tf_protocol::{
    Backend, Environment, Manifest, RootRequest, RunfilesKey, Settings, member::VariableFile,
    names::OTHER_REPOSITORIES_STATE_DIR,
};
use tf_root::{AddedFile, Patterns};
use tf_stage::RescueDir;
use tf_workspace::Launch;

/// Why a root is opened. It decides how much of the user's machine the engine may see and change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A binary or a stack's member. It runs in the user's environment and may change state.
    Run,
    /// Reads state but never writes it, in an environment that the machine cannot affect.
    PlanTest,
    /// `validate` or `test`. It needs no state, and only the providers that the sources require.
    Check,
}

#[derive(Clone)]
pub struct Root<'a> {
    pub launch: &'a Launch,
    pub purpose: Purpose,
    /// The runnable target. The module's own label is in the manifest.
    pub label: Label,
    pub engine_version: String,
    pub manifest: Manifest,
    /// Its variants, one of which `choose_modules` may put in its place.
    pub(crate) other_manifests: Vec<Manifest>,
    /// What the target's attributes add to the environment.
    pub environment: Environment,
    /// The whole environment of the engine.
    pub env: EngineEnv,
    pub settings: Settings,
    /// The target's `var_files`, its `local_var_files`, and then any that a stack adds. A later one wins.
    pub variable_files: Vec<VariableFile>,
    /// The path of its directory in the workspace.
    pub dir: String,
    /// What the command line has set for the roots that this one starts too: the `TF_CLI_ARGS` variables
    /// that name the copy of a pipe, and a unit's features.
    pub shared_variables: EngineEnv,
    /// As [`tf_protocol::member::Request::first_command`]. Present once the root has been entered.
    pub first_command: Option<String>,
    /// Present if the driver has put the root together from something other than the real outputs of other
    /// roots, and its state address may follow from that.
    pub doubt_about_address: Option<Problem>,
    /// Whether the driver's program, when the user runs it, starts the engine in a copy of the directory.
    pub is_copied_natively: bool,
    /// Those of its copies that exist. Each may hold state.
    pub native_copies: Vec<PathBuf>,
    /// As [`tf_protocol::member::Description::disabled_dependencies`].
    pub disabled_dependencies: Vec<Label>,
    /// As [`tf_protocol::member::Planned::mocked_dependencies`].
    pub mocked_dependencies: Vec<String>,
    /// As [`tf_protocol::member::Change::shared_schemas`].
    pub shared_schemas: Option<PathBuf>,
    /// As [`tf_protocol::member::Change::counts_as`]. It is empty unless a stack plans or applies the root.
    pub counts_as: Vec<String>,
    /// As [`tf_protocol::member::Change::allows_own_plan_file`].
    pub allows_own_plan_file: bool,
    /// The files that the engine loads from the root module, although they are not declared.
    pub(crate) undeclared_files: Vec<AddedFile>,
    /// Those of `local_var_files` that are not there.
    pub(crate) missing_variable_files: Vec<String>,
    pub(crate) writes: Patterns,
    /// Present once the target's `env_from` has run.
    pub(crate) login: Option<Login>,
    /// Present once `use_checkout` has found one.
    pub(crate) checkout: Option<SourceCheckout>,
    /// Read when it is first needed.
    pub(crate) module: OnceCell<Rc<Module>>,
    /// As [`tf_protocol::RootRef::schemas`].
    pub(crate) saved_schemas: BTreeMap<RunfilesKey, RunfilesKey>,
    engine_program: RunfilesKey,
}

impl<'a> Root<'a> {
    pub fn open(launch: &'a Launch, request: RootRequest, purpose: Purpose) -> Result<Self> {
        let RootRequest { root, environment, settings, writes } = request;
        let mut manifest = launch.runfiles.read_json::<Manifest>(&root.manifest)?.checked()?;
        let env = match purpose {
            Purpose::Run => EngineEnv::for_run(&manifest, &environment, &launch.caller)?,
            Purpose::PlanTest | Purpose::Check => EngineEnv::for_check(&manifest, &environment)?,
        };
        let mut variable_files = Vec::new();
        for key in &settings.var_files {
            let name = key.source_path().to_owned();
            variable_files.push(VariableFile { name, content: launch.runfiles.read(key)? });
        }
        Ok(Self {
            writes: Patterns::of_writes(&writes, &manifest.root, &root.label)?,
            dir: manifest.root.clone(),
            shared_variables: EngineEnv::default(),
            first_command: None,
            doubt_about_address: None,
            is_copied_natively: false,
            disabled_dependencies: Vec::new(),
            mocked_dependencies: Vec::new(),
            native_copies: Vec::new(),
            shared_schemas: None,
            counts_as: Vec::new(),
            allows_own_plan_file: false,
            undeclared_files: Vec::new(),
            missing_variable_files: Vec::new(),
            login: None,
            checkout: None,
            module: OnceCell::new(),
            other_manifests: std::mem::take(&mut manifest.variants),
            launch,
            purpose,
            label: root.label,
            engine_version: root.engine_version,
            saved_schemas: root.schemas,
            engine_program: root.engine_program,
            manifest,
            environment,
            env,
            settings,
            variable_files,
        })
    }

    /// The same target with another module, which a driver has put together from `files`.
    pub fn with_module(&self, manifest: Manifest, files: Vec<AddedFile>) -> Self {
        let (module, other_manifests) = Default::default();
        Self { manifest, undeclared_files: files, module, other_manifests, ..self.clone() }
    }

    /// Fails if the state address in the root's files may be a guess.
    pub fn trust_address(&self) -> Result<()> {
        self.doubt_about_address.clone().map_or(Ok(()), Err)
    }

    pub fn has_checkout(&self) -> bool {
        self.checkout.is_some()
    }

    /// This is looked up only when needed, because a stack's test has no engine in its runfiles.
    pub fn engine_program(&self) -> Result<PathBuf> {
        self.launch.runfiles.path(&self.engine_program)
    }

    /// The root module's directory in the checkout.
    pub fn source_dir(&self) -> Result<PathBuf> {
        let manifest = &self.manifest;
        if !manifest.sources.iter().any(|dir| dir.stage == manifest.root) {
            return Err(problem!(
                "this needs the module's directory in the checkout, but {} is another repository's",
                manifest.label
            ));
        }
        Ok(self.launch.require_workspace()?.join(&self.dir).components().collect())
    }

    /// Like [`Self::source_dir`], but never in a temporary copy of the checkout. Local state lies here.
    pub(crate) fn lasting_dir(&self) -> Result<PathBuf> {
        Ok(self.launch.lasting_path(&self.source_dir()?))
    }

    /// The directory from which the local backend's paths count. `None` if each run starts afresh.
    pub fn local_state_home(&self) -> Result<Option<PathBuf>> {
        if self.manifest.backend.as_ref().is_some_and(Backend::is_local) {
            return self.lasting_dir().map(Some);
        }
        if self.manifest.disposable_state {
            return Ok(None);
        }
        Ok(self.home_without_backend())
    }

    /// Where lasting state lies if the module has no backend. `None` if there is no checkout.
    pub fn home_without_backend(&self) -> Option<PathBuf> {
        let others = self.launch.lasting_workspace()?.join(OTHER_REPOSITORIES_STATE_DIR);
        Some(self.lasting_dir().unwrap_or_else(|_| others.join(self.manifest.label.to_directory())))
    }

    /// Where state goes that a run leaves in its stage.
    pub fn rescue_dir(&self) -> RescueDir {
        let base = if self.purpose == Purpose::Run {
            self.kept_state_dir()
        } else {
            test_outputs_dir().unwrap_or_else(os::fixed_temporary_dir).join("state")
        };
        RescueDir::new(&base, &self.label, &self.env.workspace())
    }

    /// Each checkout has its own.
    fn kept_state_dir(&self) -> PathBuf {
        if let Some(dir) = std::env::var_os("RULES_TERRAFORM_STATE_DIR")
            && !dir.is_empty()
        {
            return self.launch.caller.join(dir);
        }
        let checkout = self.launch.lasting_workspace().unwrap_or_default();
        let checkout = checkout.canonicalize().unwrap_or(checkout);
        let name = checkout.file_name().unwrap_or_default().to_string_lossy();
        let fingerprint = digest::fingerprint(&[&checkout.to_string_lossy()]);
        let base = match os::user_state_dir() {
            Some(dir) => dir.join("rules_terraform"),
            None => os::fixed_temporary_dir(),
        };
        base.join("kept").join(format!("{name}-{}", &fingerprint[..8]))
    }

    /// Where releases up to 8c1a7e4 kept lasting state.
    pub(crate) fn state_dir_in_bazel_out(&self) -> Option<PathBuf> {
        let dir = self.launch.bazel_out()?.join("rules_terraform");
        Some(dir.join(self.manifest.label.to_directory()))
    }
}

/// Where Bazel collects a test's artefacts.
pub fn test_outputs_dir() -> Option<PathBuf> {
    files::path_from_environment("TEST_UNDECLARED_OUTPUTS_DIR")
}
