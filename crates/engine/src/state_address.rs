//! Which of a backend's settings say where state is. Only those are ever shown, because any other
//! may be a credential, and only those decide whether two roots share their state.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, fmt};
use tf_address::SafeUrl;
use tf_base::{Result, digest};
use tf_protocol::{member::StateAddress, names};

/// A setting that is part of a state address.
struct Locating {
    /// A dot leads into a nested block or object.
    name: &'static str,
    /// The environment variable that the backend reads when the setting is not given.
    variable: Option<&'static str>,
    default: Option<&'static str>,
}

const fn setting(name: &'static str) -> Locating {
    Locating { name, variable: None, default: None }
}

impl Locating {
    const fn or_variable(self, variable: &'static str) -> Self {
        Self { variable: Some(variable), ..self }
    }

    const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }
}

/// By the backend's type. Saved plans and evidence hold the settings in this order.
const BACKENDS: &[(&str, &[Locating])] = &[
    ("azurerm", &[setting("storage_account_name"), setting("container_name"), setting("key")]),
    (
        "cloud",
        &[
            setting("hostname").or_variable("TF_CLOUD_HOSTNAME").or("app.terraform.io"),
            setting("organization").or_variable("TF_CLOUD_ORGANIZATION"),
            setting("workspaces.name"),
        ],
    ),
    (
        "consul",
        &[
            setting("address").or_variable("CONSUL_HTTP_ADDR"),
            setting("datacenter"),
            setting("path"),
        ],
    ),
    ("cos", &[setting("bucket"), setting("prefix"), setting("key").or("terraform.tfstate")]),
    ("gcs", &[setting("bucket"), setting("prefix")]),
    ("http", &[setting("address").or_variable("TF_HTTP_ADDRESS")]),
    (
        "kubernetes",
        &[
            setting("host").or_variable("KUBE_HOST"),
            setting("config_path").or_variable("KUBE_CONFIG_PATH"),
            setting("config_context").or_variable("KUBE_CTX"),
            setting("namespace").or_variable("KUBE_NAMESPACE").or("default"),
            setting("secret_suffix"),
        ],
    ),
    (
        "local",
        &[
            setting("path").or(names::STATE_FILE),
            setting("workspace_dir").or(names::WORKSPACES_DIR),
        ],
    ),
    (
        "oci",
        &[
            setting("bucket"),
            setting("namespace"),
            setting("workspace_key_prefix").or("tf-state-env"),
            setting("key").or("terraform.tfstate"),
        ],
    ),
    (
        "oss",
        &[setting("bucket"), setting("prefix").or("env:"), setting("key").or("terraform.tfstate")],
    ),
    (
        "pg",
        &[
            setting("conn_str").or_variable("PG_CONN_STR"),
            setting("schema_name").or_variable("PG_SCHEMA_NAME").or("terraform_remote_state"),
            setting("table_name").or_variable("PG_TABLE_NAME").or("states"),
        ],
    ),
    (
        "remote",
        &[
            setting("hostname").or("app.terraform.io"),
            setting("organization"),
            setting("workspaces.name"),
            setting("workspaces.prefix"),
        ],
    ),
    (
        "s3",
        &[
            setting("endpoint"),
            setting("endpoints.s3").or_variable("AWS_ENDPOINT_URL_S3"),
            setting("bucket"),
            setting("workspace_key_prefix").or("env:"),
            setting("key"),
        ],
    ),
];

/// For a backend that is newer than the table.
const UNKNOWN_BACKEND: &[Locating] =
    &[setting("address"), setting("bucket"), setting("prefix"), setting("key"), setting("path")];

/// All of a backend's settings. Before `init` has run, any one of them may be unknown.
#[derive(Default)]
pub struct BackendSettings(BTreeMap<String, Result<Value>>);

/// The settings of one backend that say where its state is.
#[derive(Clone)]
pub struct BackendAddress {
    kind: String,
    parts: Vec<AddressPart>,
}

#[derive(Clone)]
struct AddressPart {
    name: &'static str,
    value: String,
    is_default: bool,
}

/// An address as the user sees it, with no credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct ShownAddress {
    pub kind: String,
    /// Such as `bucket=b key=k`. It is empty if the backend has only its defaults.
    pub settings: String,
}

/// The paths of the local backend. They count from the module's directory unless they are absolute.
///
/// Saved plans store this, so its fields must keep their names.
#[derive(Clone, Serialize, Deserialize)]
pub struct LocalPaths {
    pub path: String,
    pub workspace_dir: String,
}

impl BackendSettings {
    /// Reads the file in which `init` has noted the backend.
    pub fn from_record(record: &Value) -> Self {
        let settings = record["backend"]["config"].as_object().into_iter().flatten();
        Self(settings.map(|(name, value)| (name.clone(), Ok(value.clone()))).collect())
    }

    /// A later value beats an earlier one.
    pub fn set(&mut self, name: String, value: Result<Value>) {
        self.0.insert(name, value);
    }

    /// The settings whose values are known, as one object.
    pub fn known(&self) -> Value {
        let mut known = Map::new();
        for (name, value) in &self.0 {
            if let Ok(value) = value {
                known.insert(name.clone(), value.clone());
            }
        }
        known.into()
    }

    /// Fails if a setting that is part of the address is unknown.
    pub fn address(&self, kind: &str, env: &crate::EngineEnv) -> Result<BackendAddress> {
        let table = BACKENDS.iter().find(|(known, _)| *known == kind);
        let mut parts = Vec::new();
        for setting in table.map_or(UNKNOWN_BACKEND, |(_, settings)| settings) {
            let given = self.get(setting.name)?.or_else(|| env.get(setting.variable?));
            let is_default = given.is_none();
            if let Some(value) = given.or(setting.default.map(str::to_owned)) {
                parts.push(AddressPart { name: setting.name, value, is_default });
            }
        }
        Ok(BackendAddress { kind: kind.to_owned(), parts })
    }

    fn get(&self, name: &str) -> Result<Option<String>> {
        let value = match (self.0.get(name), name.split_once('.')) {
            (Some(value), _) => value.clone()?,
            (None, Some((outer, inner))) => {
                let outer = self.0.get(outer).cloned().transpose()?.unwrap_or_default();
                // A nested block may be recorded as a list with one item.
                outer.get(0).unwrap_or(&outer)[inner].clone()
            }
            (None, None) => Value::Null,
        };
        Ok(match value {
            Value::Null => None,
            Value::String(text) if text.is_empty() => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        })
    }
}

impl BackendAddress {
    /// The address of one file of local state.
    pub fn of_local_file(path: String) -> Self {
        let part = AddressPart { name: "path", value: path, is_default: false };
        Self { kind: "local".to_owned(), parts: vec![part] }
    }

    /// `None` unless this is the local backend.
    pub fn local_paths(&self) -> Option<LocalPaths> {
        match &self.parts[..] {
            [path, workspace_dir] if self.kind == "local" => Some(LocalPaths {
                path: path.value.clone(),
                workspace_dir: workspace_dir.value.clone(),
            }),
            _ => None,
        }
    }

    /// The short form, which leaves out the defaults.
    pub fn shown(&self) -> ShownAddress {
        let given = self.parts.iter().filter(|part| !part.is_default);
        let settings: Vec<_> =
            given.map(|part| format!("{}={}", part.name, part.public())).collect();
        ShownAddress { kind: self.kind.clone(), settings: settings.join(" ") }
    }

    /// The address of one workspace's state, in a form that can be compared with other roots'.
    pub fn of_workspace(&self, workspace: &str) -> StateAddress {
        let (mut identity, mut shown) = (String::new(), self.kind.clone());
        for part in &self.parts {
            if part.name == "workspace_key_prefix" && workspace == "default" {
                continue;
            }
            // A URL's query may be what tells two states apart, and may also be a token.
            let query = part.query();
            let (name, public) = (part.name, part.public());
            identity += &format!(" {name}={:?}?{query:?}", public.trim_end_matches('/'));
            shown += &format!(" {name}={public}");
        }
        let has_workspaces = !matches!(self.kind.as_str(), "http" | "local")
            && self.parts.iter().all(|part| part.name != "workspaces.name");
        if has_workspaces {
            identity += workspace;
            shown += &format!(", workspace {workspace}");
        }
        // These two reach the same workspaces.
        let kind = if self.kind == "cloud" { "remote" } else { &self.kind };
        StateAddress { identity: digest::fingerprint(&[kind, &identity]), shown }
    }
}

impl AddressPart {
    /// PostgreSQL also takes words such as `host=h password=p` in place of a URL.
    fn is_list_of_keywords(&self) -> bool {
        let is_url = ["postgres://", "postgresql://"].iter().any(|url| self.value.starts_with(url));
        self.name == "conn_str" && !is_url
    }

    /// The value without any credentials in it.
    fn public(&self) -> String {
        if !self.is_list_of_keywords() {
            return SafeUrl::new(&self.value).to_string();
        }
        let is_address = |word: &&str| {
            ["host=", "hostaddr=", "port=", "dbname="].iter().any(|start| word.starts_with(start))
        };
        self.value.split_whitespace().filter(is_address).collect::<Vec<_>>().join(" ")
    }

    fn query(&self) -> &str {
        match self.value.split_once('?') {
            Some((_, query)) if !self.is_list_of_keywords() => query,
            _ => "",
        }
    }
}

impl ShownAddress {
    pub fn of_local_file(path: impl fmt::Display) -> Self {
        Self { kind: "local".to_owned(), settings: format!("path={path}") }
    }
}

impl fmt::Display for ShownAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.kind, self.settings).trim_end())
    }
}

impl Default for LocalPaths {
    fn default() -> Self {
        Self { path: names::STATE_FILE.to_owned(), workspace_dir: names::WORKSPACES_DIR.to_owned() }
    }
}

impl LocalPaths {
    pub fn file_of(&self, workspace: &str) -> String {
        match workspace {
            "default" => self.path.clone(),
            other => format!("{}/{other}/{}", self.workspace_dir, names::STATE_FILE),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn backend(kind: &str, settings: Value) -> BackendAddress {
        let mut env = crate::EngineEnv::default();
        env.set("TF_HTTP_ADDRESS", "https://h/a");
        env.remove("AWS_ENDPOINT_URL_S3");
        let record = json!({"backend": {"config": settings}});
        BackendSettings::from_record(&record).address(kind, &env).unwrap()
    }

    fn address(kind: &str, settings: Value, workspace: &str) -> StateAddress {
        backend(kind, settings).of_workspace(workspace)
    }

    #[test]
    fn only_what_locates_state_tells_two_roots_apart() {
        let s3 = |more: Value| {
            let mut settings = json!({"bucket": "b", "key": "k"});
            settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            settings
        };
        let named = json!({"organization": "o", "workspaces": [{"name": "w"}]});
        for (kind, first, second, workspaces, is_shared) in [
            (
                "s3",
                s3(json!({})),
                s3(json!({"region": "r", "profile": "p", "workspace_key_prefix": "x"})),
                ["default"; 2],
                true,
            ),
            ("s3", s3(json!({})), s3(json!({"workspace_key_prefix": "env:"})), ["prod"; 2], true),
            ("s3", s3(json!({})), s3(json!({"workspace_key_prefix": "x"})), ["prod"; 2], false),
            (
                "s3",
                s3(json!({})),
                s3(json!({"endpoints": {"s3": "https://other"}})),
                ["default"; 2],
                false,
            ),
            ("s3", s3(json!({})), s3(json!({})), ["dev", "prod"], false),
            (
                "gcs",
                json!({"bucket": "b", "prefix": "p/"}),
                json!({"bucket": "b", "prefix": "p"}),
                ["default"; 2],
                true,
            ),
            ("http", json!({}), json!({"address": "https://user:pass@h/a"}), ["default"; 2], true),
            (
                "http",
                json!({"address": "https://h?s=a"}),
                json!({"address": "https://h?s=b"}),
                ["default"; 2],
                false,
            ),
            (
                "pg",
                json!({"conn_str": "host=h password=a"}),
                json!({"conn_str": "host=h password=b"}),
                ["default"; 2],
                true,
            ),
            ("cloud", named.clone(), named, ["default", "w"], true),
        ] {
            let (first, second) =
                (address(kind, first, workspaces[0]), address(kind, second, workspaces[1]));
            assert_eq!(first.identity == second.identity, is_shared, "{first:?} {second:?}");
            assert!(!second.shown.contains("pass"), "{second:?}");
        }
    }

    #[test]
    fn the_short_form_names_the_state_and_no_credentials() {
        for (kind, settings, expected) in [
            (
                "http",
                json!({"address": "https://me:secret@h/state?token=secret", "password": "secret"}),
                "http address=https://h/state",
            ),
            (
                "pg",
                json!({"conn_str": "postgres://me:secret@h/one"}),
                "pg conn_str=postgres://h/one",
            ),
            (
                "pg",
                json!({"conn_str": "host=h password=secret dbname=two"}),
                "pg conn_str=host=h dbname=two",
            ),
            ("pg", json!({"conn_str": "host=h password=a://secret"}), "pg conn_str=host=h"),
            ("s3", json!({"bucket": "b", "key": "k", "secret_key": "secret"}), "s3 bucket=b key=k"),
            ("local", json!({}), "local"),
        ] {
            assert_eq!(backend(kind, settings).shown().to_string(), expected);
        }
    }
}
