//! What the BUILD files say of one binary.

use crate::{Inputs, Rule, Target, Targets};
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::Label;
use tf_protocol::Engine;

/// All paths count from the top of the workspace.
pub struct Declared {
    pub label: Label,
    pub engine: Engine,
    /// Absent if it cannot be loaded.
    pub module: Option<Module>,
    pub inputs: Inputs,
    /// Whether it names a release, and so does not use the default.
    pub has_engine_version: bool,
    pub workspace: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Each value is JSON.
    pub variables: BTreeMap<String, String>,
    pub variables_from_outputs: Vec<String>,
    /// Weakest first. `None` stands for a file that is generated, or lies in another repository.
    pub var_files: Vec<Option<String>>,
    pub local_var_files: Vec<String>,
    pub backend_config: BTreeMap<String, String>,
    pub backend_config_files: Vec<Option<String>>,
}

#[derive(Clone)]
pub struct Module {
    pub label: Label,
    /// Absent for a module of another repository.
    pub dir: Option<String>,
    pub exclude: Vec<String>,
    pub has_lasting_state: bool,
    pub has_generated_sources: bool,
    /// For a Terragrunt unit, its source. That is empty if it has none.
    pub unit_source: Option<String>,
}

impl Declared {
    pub fn read(targets: &Targets, label: &Label) -> Self {
        let unloaded =
            Rule { kind: String::new(), attributes: BTreeMap::new(), inputs: Vec::new() };
        let rule = targets.rule(label).unwrap_or(&unloaded);
        let files = |attribute: &str| {
            rule.labels(attribute).iter().flat_map(|label| files_of(targets, label)).collect()
        };
        let module = rule.label("root").and_then(|root| Module::read(targets, &root));
        let own_engines_module = module
            .as_ref()
            .and_then(|module| targets.rule(&module.label))
            .filter(|module| module.kind.split('_').next() == rule.kind.split('_').next());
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
            inputs: Inputs::of(targets, label, module.as_ref()),
            module,
            workspace: rule.text("workspace").map(str::to_owned),
            env: rule.dict("env"),
            variables: rule.dict("inputs"),
            variables_from_outputs: rule.dict("inputs_from").into_keys().collect(),
            var_files: files("var_files"),
            local_var_files: rule.texts("local_var_files"),
            backend_config: rule.dict("backend_config"),
            backend_config_files: files("backend_config_files"),
        }
    }
}

impl Module {
    /// `None` unless `label` is a module, or an alias of one.
    pub fn read(targets: &Targets, label: &Label) -> Option<Self> {
        let rule = targets.rule(label)?;
        if rule.kind == "alias" {
            return Self::read(targets, &rule.label("actual")?);
        }
        if !rule.is("module") {
            return None;
        }
        let sources: Vec<_> =
            rule.labels("srcs").iter().flat_map(|label| files_of(targets, label)).collect();
        let dir =
            sources.iter().flatten().next().map_or(label.package(), |first| path::split(first).0);
        Some(Self {
            label: label.clone(),
            dir: if label.is_in_workspace() { Some(dir.to_owned()) } else { None },
            exclude: rule.texts("exclude"),
            has_lasting_state: rule
                .attributes
                .get("disposable_state")
                .is_none_or(|flag| flag["booleanValue"] != true),
            has_generated_sources: sources.contains(&None),
            unit_source: rule.is("unit").then(|| rule.text("source").unwrap_or("").to_owned()),
        })
    }
}

fn files_of(targets: &Targets, label: &Label) -> Vec<Option<String>> {
    match targets.get(label) {
        Some(Target::Source(_)) if label.is_in_workspace() => vec![Some(label.file_path())],
        Some(Target::Rule(rule)) if rule.kind == "filegroup" => {
            rule.labels("srcs").iter().flat_map(|label| files_of(targets, label)).collect()
        }
        _ => vec![None],
    }
}
