//! What Terragrunt takes and what it prints.

use crate::EngineEnv;
use serde::Deserialize;
use serde_json::Value;
use std::{collections::BTreeMap, path::Path};
use tf_protocol::{Engine, member::Outputs};

/// Each would have Terragrunt run something other than the one declared unit, or download providers.
const DIVERTING: [&str; 12] = [
    "ALL",
    "CONFIG",
    "DEPENDENCY_FETCH_OUTPUT_FROM_STATE",
    "FETCH_DEPENDENCY_OUTPUT_FROM_STATE",
    "FILTER",
    "GRAPH",
    "LOG_CUSTOM_FORMAT",
    "LOG_DISABLE",
    "NO_AUTO_INIT",
    "PROVIDER_CACHE",
    "SOURCE_UPDATE",
    "WORKING_DIR",
];

/// The names of a setting's variable: today's, and that of earlier releases.
pub fn variables_of(setting: &str) -> [String; 2] {
    [format!("TG_{setting}"), format!("TERRAGRUNT_{setting}")]
}

/// Has Terragrunt take `engine` for its engine, copy sources below `cache`, and log as JSON.
pub fn configure(env: &mut EngineEnv, engine: &Path, cache: &Path) {
    DIVERTING.into_iter().flat_map(variables_of).for_each(|name| env.remove(&name));
    env.set("TG_TF_PATH", engine);
    env.set("TG_DOWNLOAD_DIR", cache);
    env.set("TG_LOG_FORMAT", "json");
    // Only a warning tells of some mocks, so the user can ask for more than warnings but not for less.
    if !matches!(env.get("TG_LOG_LEVEL").as_deref(), Some("info" | "debug" | "trace")) {
        env.set("TG_LOG_LEVEL", "warn");
    }
    for name in ["TG_NO_AUTO_PROVIDER_CACHE_DIR", "TG_NO_CAS", "TG_NO_TIPS", "TG_TF_FORWARD_STDOUT"]
    {
        env.set(name, "true");
    }
}

/// The arguments that write a unit's evaluated configuration to a file.
pub fn render_arguments(file: &Path) -> [String; 4] {
    ["render".into(), "--json".into(), "--write".into(), format!("--out={}", file.display())]
}

/// What we say when Terragrunt exits with 0 and has not done its job. A panic can end like that, and in
/// silence, because its main thread does not wait for the panic to be reported.
pub const HAS_CRASHED: &str =
    "Terragrunt has ended early and given no reason, so it has probably crashed";

/// What Terragrunt reads from `-version`.
pub fn version_line(engine: Engine, version: &str) -> String {
    format!("{} v{version}\n", engine.dialect().title)
}

/// As `output -json` prints them.
pub fn outputs_as_json(outputs: &Outputs) -> String {
    let stored = outputs.iter().filter(|(_, output)| output.absence.is_none());
    let members = stored.map(|(name, output)| {
        let (name, sensitive) = (Value::from(name.as_str()), output.sensitive);
        format!(
            r#"{name}: {{"sensitive": {sensitive}, "type": {}, "value": {}}}"#,
            output.kind, output.value
        )
    });
    format!("{{{}}}\n", Vec::from_iter(members).join(", "))
}

/// One of Terragrunt's own messages. Any other line comes from a hook or a command.
#[derive(Deserialize)]
pub struct LogLine {
    pub level: String,
    #[serde(rename = "msg")]
    pub message: String,
}

impl LogLine {
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    pub fn is_about_using_mocks(&self) -> bool {
        self.message.contains("mock outputs provided and returning those")
    }
}

/// What `render --json` gives. Terragrunt writes `null` for most of what is not set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Rendered {
    terraform: Value,
    dependency: Option<BTreeMap<String, Dependency>>,
    dependencies: Value,
    generate: Option<BTreeMap<String, GeneratedFile>>,
    exclude: Value,
    pub inputs: Option<BTreeMap<String, Value>>,
    pub remote_state: Option<RemoteState>,
    pub prevent_destroy: Option<bool>,
    pub terraform_binary: Option<String>,
    /// All of it.
    #[serde(skip)]
    pub whole: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Dependency {
    pub config_path: String,
    enabled: Option<bool>,
    #[serde(alias = "skip_outputs")]
    skip: Option<bool>,
    mock_outputs: Value,
    mock_outputs_allowed_terraform_commands: Option<Vec<String>>,
    mock_outputs_merge_with_state: Option<bool>,
    mock_outputs_merge_strategy_with_state: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GeneratedFile {
    pub path: String,
    pub contents: String,
    pub if_exists: String,
    disable: bool,
}

#[derive(Deserialize)]
pub struct RemoteState {
    pub backend: String,
    pub config: Value,
}

impl Rendered {
    pub fn from_json(whole: Value) -> serde_json::Result<Self> {
        let parts = Self::deserialize(&whole)?;
        Ok(Self { whole, ..parts })
    }

    /// `None` if `render` has left the file empty.
    pub fn read(file: &Path) -> tf_base::Result<Option<Self>> {
        if fs_err::metadata(file)?.len() == 0 {
            return Ok(None);
        }
        Ok(Some(Self::from_json(tf_base::files::read_json(file)?)?))
    }

    pub fn has_exclude_block(&self) -> bool {
        !self.exclude.is_null()
    }

    /// Empty if the unit has none.
    pub fn source(&self) -> &str {
        self.terraform["source"].as_str().unwrap_or("")
    }

    /// Whether an `extra_arguments` block applies to `init`. One whose commands are unknown counts.
    pub fn may_add_to_init(&self) -> bool {
        let blocks = self.terraform["extra_arguments"].as_object().into_iter().flatten();
        let mut commands = blocks.map(|(_, block)| block["commands"].as_array());
        commands.any(|list| list.is_none_or(|list| list.contains(&"init".into())))
    }

    /// The `dependency` blocks that are enabled.
    pub fn dependencies(&self) -> impl Iterator<Item = &Dependency> {
        let all = self.dependency.iter().flat_map(BTreeMap::values);
        all.filter(|dependency| dependency.enabled != Some(false))
    }

    /// `None` if no `dependency` block has this name.
    pub fn is_disabled(&self, name: &str) -> Option<bool> {
        Some(self.dependency.as_ref()?.get(name)?.enabled == Some(false))
    }

    /// The names of the `dependency` blocks that have nothing but their mocks.
    pub fn disabled_with_mocks(&self) -> impl Iterator<Item = &str> {
        let all = self.dependency.iter().flatten();
        all.filter(|(_, block)| block.enabled == Some(false) && block.has_mocks())
            .map(|(name, _)| name.as_str())
    }

    /// The paths of the `dependencies` block.
    pub fn earlier_paths(&self) -> impl Iterator<Item = &str> {
        self.dependencies["paths"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn generated_files(&self) -> impl Iterator<Item = &GeneratedFile> {
        self.generate.iter().flat_map(BTreeMap::values).filter(|file| !file.disable)
    }

    /// The commands of `run --all` that leave out the unit's dependencies along with it.
    pub fn commands_without_dependencies(&self) -> Vec<String> {
        let is_meant = |command: &&str| {
            self.exclude["exclude_dependencies"] == true && self.is_excluded_from(command)
        };
        ["plan", "apply", "destroy"].into_iter().filter(is_meant).map(str::to_owned).collect()
    }

    /// Whether `run --all` would leave the unit out of this command.
    pub fn is_excluded_from(&self, command: &str) -> bool {
        let mut actions = self.exclude["actions"].as_array().into_iter().flatten();
        self.exclude["if"] == true
            && actions
                .any(|action| action == command || action == "all" || action == "all_except_output")
    }
}

impl Dependency {
    pub fn reads_outputs(&self) -> bool {
        self.skip != Some(true)
    }

    fn has_mocks(&self) -> bool {
        self.mock_outputs.as_object().is_some_and(|mocks| !mocks.is_empty())
    }

    /// Whether its mocks can stand in for the outputs in this command.
    pub fn has_mocks_for(&self, command: &str) -> bool {
        let allowed = self.mock_outputs_allowed_terraform_commands.as_deref().unwrap_or(&[]);
        self.has_mocks() && (allowed.is_empty() || allowed.iter().any(|name| name == command))
    }

    /// Whether Terragrunt gives the command a mock, if the dependency's state has these outputs.
    pub fn uses_mocks(&self, command: &str, outputs: &Outputs) -> bool {
        if !self.has_mocks_for(command) {
            return false;
        }
        let stored = outputs.iter().filter(|(_, output)| output.absence.is_none());
        let real = Value::from_iter(stored.map(|(name, output)| {
            (name.clone(), serde_json::from_str::<Value>(&output.value).unwrap_or_default())
        }));
        let strategy = self.mock_outputs_merge_strategy_with_state.as_deref();
        let merges = strategy
            .map_or(self.mock_outputs_merge_with_state == Some(true), |name| name != "no_merge");
        !self.reads_outputs()
            || real == serde_json::json!({})
            || (merges && lacks_keys(&real, &self.mock_outputs, strategy == Some("deep_map_only")))
    }
}

fn lacks_keys(real: &Value, mocks: &Value, is_deep: bool) -> bool {
    let (Some(real), Some(mocks)) = (real.as_object(), mocks.as_object()) else { return false };
    mocks.iter().any(|(name, mock)| match real.get(name) {
        Some(value) => is_deep && lacks_keys(value, mock, true),
        None => true,
    })
}
