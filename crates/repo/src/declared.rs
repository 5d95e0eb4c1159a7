//! What the BUILD files say of one binary.

use crate::{Inputs, Rule, TakenOutput, Target, Targets, Upstreams};
use std::{collections::BTreeMap, path::PathBuf};
use tf_address::path;
use tf_base::{Label, Problem, problem};
use tf_config::{file_names, unit};
use tf_protocol::{Engine, Generation, Template};

/// The attributes of a binary that decide where it keeps its state, and which states it reads.
const DECIDING_ATTRIBUTES: [&str; 8] = [
    "backend_config",
    "backend_config_files",
    "env",
    "inputs",
    "local_var_files",
    "root",
    "var_files",
    "workspace",
];

/// All paths count from the top of the workspace.
pub struct Declared {
    pub label: Label,
    pub engine: Engine,
    /// Absent if it cannot be loaded.
    pub module: Option<Module>,
    pub inputs: Inputs,
    pub upstreams: Upstreams,
    /// Whether it names a release, and so does not use the default.
    pub has_engine_version: bool,
    pub workspace: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Each value is JSON.
    pub variables: BTreeMap<String, String>,
    /// Weakest first.
    pub(crate) var_files: Vec<File>,
    pub local_var_files: Vec<String>,
    /// Patterns that count from the module's directory.
    pub writes: Vec<String>,
    pub backend_config: BTreeMap<String, String>,
    pub(crate) backend_config_files: Vec<File>,
    /// Present if only a build can tell its settings or its files.
    pub left_to_build: Option<Problem>,
}

#[derive(Clone)]
pub struct Module {
    pub label: Label,
    /// Absent for a module of another repository.
    pub dir: Option<String>,
    pub exclude: Vec<String>,
    pub has_lasting_state: bool,
    pub is_hermetic: bool,
    /// For a Terragrunt unit, its source. That is empty if it has none.
    pub unit_source: Option<String>,
    /// Present for a unit that a stack file generates. Its directory is then not in the checkout.
    pub generation: Option<Generation>,
    /// Its directory in its own repository.
    pub(crate) path: String,
    /// The files that the engine loads by itself: its configuration, and any variable files in its `data`.
    pub(crate) files: Vec<File>,
}

/// A file that a target names, with its path in its own repository.
#[derive(Clone)]
pub(crate) enum File {
    InWorkspace(String),
    /// It is generated, or another repository's.
    Elsewhere(String, PathBuf),
    /// All files of a target that has not been built, or cannot be loaded.
    Unbuilt(Label),
}

impl Declared {
    pub fn read(targets: &Targets, label: &Label) -> Self {
        let unloaded = Rule::default();
        let rule = targets.rule(label).unwrap_or(&unloaded);
        let module = rule.label("root").and_then(|root| Module::read(targets, &root));
        let own_engines_module = module
            .as_ref()
            .and_then(|module| targets.rule(&module.label))
            .filter(|module| module.kind.split('_').next() == rule.kind.split('_').next());
        let inputs = Inputs::of(targets, label, module.as_ref());
        Self {
            label: label.clone(),
            engine: rule
                .kind
                .split('_')
                .next()
                .and_then(Engine::named)
                .unwrap_or(Engine::Terraform),
            has_engine_version: own_engines_module
                .into_iter()
                .chain([rule])
                .any(|rule| rule.text("engine_version").is_some()),
            upstreams: upstreams(targets, rule),
            left_to_build: left_to_build(targets, label, rule, &inputs),
            inputs,
            module,
            workspace: rule.text("workspace").map(str::to_owned),
            env: rule.dict("env"),
            variables: rule.dict("inputs"),
            var_files: files_in(targets, rule, "var_files"),
            local_var_files: rule.texts("local_var_files"),
            writes: rule.texts("writes"),
            backend_config: rule.dict("backend_config"),
            backend_config_files: files_in(targets, rule, "backend_config_files"),
        }
    }

    /// The targets that generate its configuration or its settings.
    pub(crate) fn unbuilt_files(&self) -> Vec<Label> {
        let of_modules = self.inputs.modules.iter().flat_map(|module| &module.files);
        let mut labels = Vec::new();
        for file in of_modules.chain(&self.var_files).chain(&self.backend_config_files) {
            if let File::Unbuilt(label) = file
                && !self.inputs.unloaded.contains(label)
            {
                labels.push(label.clone());
            }
        }
        labels
    }
}

impl Module {
    /// Where the engine works. For a Terragrunt unit, that is the original of Terragrunt's copy, if that
    /// lies in the workspace.
    pub(crate) fn work_dir(&self) -> String {
        let (source, generation) = (self.unit_source.as_deref(), self.generation.as_ref());
        let module = source.and_then(|source| unit::module_of(source, &self.path, generation));
        let original = module.or_else(|| generation?.original_of(&self.path));
        original.as_ref().and_then(Template::local_dir).unwrap_or(&self.path).to_owned()
    }

    /// `None` unless `label` is a module, or an alias of one.
    pub fn read(targets: &Targets, label: &Label) -> Option<Self> {
        let label = behind_aliases(targets, label);
        let rule = targets.rule(&label).filter(|rule| rule.is("module"))?;
        let mut files = files_in(targets, rule, "srcs");
        let generation = rule.text("path").map(|path| Generation {
            stack_dir: label.package().to_owned(),
            path: path.to_owned(),
            copies: rule.dict("generated_from"),
        });
        let first = files.iter().find_map(File::path);
        let path = match &generation {
            Some(generation) => generation.unit_dir(),
            None => first.map_or(label.package(), |first| path::split(first).0).to_owned(),
        };
        for data in rule.labels("data") {
            // A rule may be slow to build, so it is asked only for the outputs that it names.
            let outputs =
                targets.rule(&data).map_or(vec![data.clone()], |rule| rule.outputs.clone());
            for file in outputs.iter().filter(|file| path::split(&file.file_path()).0 == path) {
                let name = [path::split(file.name()).1.to_owned()];
                if !file_names::auto_variables(&name).is_empty() {
                    files.extend(files_of(targets, file));
                }
            }
        }
        Some(Self {
            dir: label.is_in_workspace().then(|| path.clone()),
            exclude: rule.texts("exclude"),
            has_lasting_state: rule
                .attributes
                .get("disposable_state")
                .is_none_or(|flag| flag["booleanValue"] != true),
            is_hermetic: (rule.attributes.get("hermetic"))
                .is_some_and(|flag| flag["booleanValue"] == true),
            unit_source: rule.is("unit").then(|| rule.text("source").unwrap_or("").to_owned()),
            generation,
            label,
            path,
            files,
        })
    }
}

impl File {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::InWorkspace(path) | Self::Elsewhere(path, _) => Some(path),
            Self::Unbuilt(_) => None,
        }
    }
}

fn upstreams(targets: &Targets, binary: &Rule) -> Upstreams {
    let binaries = |attribute| {
        Vec::from_iter(binary.labels(attribute).iter().map(|label| behind_aliases(targets, label)))
    };
    let mut inputs_from = BTreeMap::new();
    for (variable, label) in binary.dict("inputs_from") {
        let label = behind_aliases(targets, &Label::from_canonical(&label));
        let rule = targets.rule(&label);
        // If the output's target cannot be loaded, it stands for its binary.
        let binary = rule.and_then(|rule| rule.label("binary")).unwrap_or(label.clone());
        let output = rule.and_then(|rule| rule.text("output")).unwrap_or(label.name()).to_owned();
        inputs_from
            .insert(variable, TakenOutput { binary: behind_aliases(targets, &binary), output });
    }
    Upstreams {
        after: binaries("after"),
        dependencies: binaries("dependencies"),
        inputs_from,
        reads: binaries("reads"),
        wave: binary.attributes.get("wave").and_then(|wave| wave["intValue"].as_i64()).unwrap_or(0),
    }
}

/// A query gives all branches of a `select`, and cannot tell which one a build takes.
fn left_to_build(
    targets: &Targets,
    label: &Label,
    binary: &Rule,
    inputs: &Inputs,
) -> Option<Problem> {
    let selects = |label: &Label, name: &str| problem!("a select chooses the {name} of {label}");
    if let Some(name) = DECIDING_ATTRIBUTES.into_iter().find(|name| binary.is_selected(name)) {
        return Some(selects(label, name));
    }
    let files = ["root", "var_files", "backend_config_files"].map(|name| binary.labels(name));
    let mut pending = files.concat();
    pending.extend(inputs.modules.iter().map(|module| module.label.clone()));
    while let Some(label) = pending.pop() {
        let Some(rule) = targets.rule(&label) else { continue };
        if rule.is("module") || ["alias", "filegroup"].contains(&&*rule.kind) {
            for name in ["actual", "srcs"] {
                if rule.is_selected(name) {
                    return Some(selects(&label, name));
                }
            }
            pending.extend(rule.labels("srcs").into_iter().chain(rule.label("actual")));
        }
    }
    None
}

fn behind_aliases(targets: &Targets, label: &Label) -> Label {
    // Bazel refuses a cycle of aliases only once it builds them.
    const MOST_ALIASES: usize = 64;
    let actual =
        |label: &Label| targets.rule(label).filter(|rule| rule.kind == "alias")?.label("actual");
    let chain = std::iter::successors(Some(label.clone()), actual);
    chain.take(MOST_ALIASES).last().unwrap_or_default()
}

pub(crate) fn files_in(targets: &Targets, rule: &Rule, attribute: &str) -> Vec<File> {
    rule.labels(attribute).iter().flat_map(|label| files_of(targets, label)).collect()
}

fn files_of(targets: &Targets, label: &Label) -> Vec<File> {
    let label = behind_aliases(targets, label);
    if let Some(built) = targets.built.get(&label) {
        return built
            .iter()
            .map(|(path, file)| File::Elsewhere(path.clone(), file.clone()))
            .collect();
    }
    match targets.get(&label) {
        Some(Target::Source(_)) if label.is_in_workspace() => {
            vec![File::InWorkspace(label.file_path())]
        }
        Some(Target::Source(file)) => vec![File::Elsewhere(label.file_path(), file.clone())],
        Some(Target::Rule(rule)) if rule.kind == "filegroup" => files_in(targets, rule, "srcs"),
        _ => vec![File::Unbuilt(label)],
    }
}
