//! Which of a backend's settings say where state is. Only those are ever shown, because any other
//! may be a credential, and only those decide whether two roots share their state.

mod identity;
mod table;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, fmt};
use tf_address::SafeUrl;
use tf_base::{Result, digest};
use tf_protocol::{member::StateAddress, names};

/// All of a backend's settings. Before `init` has run, any one of them may be unknown.
#[derive(Clone, Default)]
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
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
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
        let mut parts: Vec<AddressPart> = Vec::new();
        for setting in table::settings_of(kind) {
            let mut given = self.get(setting.name)?;
            if given.is_none() && !parts.iter().any(|part| part.overrides(setting.name)) {
                given = setting.variables.iter().find_map(|variable| env.get(variable));
            }
            let is_default = given.is_none();
            if let Some(value) = given.or(setting.default.map(str::to_owned)) {
                parts.push(AddressPart { name: setting.name, value, is_default });
            }
        }
        Ok(BackendAddress { kind: kind.to_owned(), parts })
    }

    /// Whether the backend is known to lock its state with these settings.
    pub fn locks_state(&self, kind: &str) -> bool {
        let is_set = |name| self.get(name).is_ok_and(|value| value.is_some_and(|it| it != "false"));
        match kind {
            "azurerm" | "gcs" | "kubernetes" | "local" | "pg" => true,
            "http" => is_set("lock_address"),
            "s3" => is_set("use_lockfile") || is_set("dynamodb_table"),
            _ => false,
        }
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
        // Who logs in differs between machines, and is no part of the address that a reader knows.
        let given = self.parts.iter().filter(|part| !part.is_default && part.name != "user");
        let settings: Vec<_> =
            given.map(|part| format!("{}={}", part.name, part.public())).collect();
        ShownAddress { kind: self.kind.clone(), settings: settings.join(" ") }
    }

    /// The address of one workspace's state, in a form that can be compared with other roots'.
    pub fn of_workspace(&self, workspace: &str) -> StateAddress {
        let mut shown = self.shown().to_string();
        if !matches!(self.kind.as_str(), "http" | "local") && self.get("workspaces.name").is_none()
        {
            shown += &format!(", workspace {workspace}");
        }
        let identity = self.identity(workspace);
        let identity = digest::fingerprint(&Vec::from_iter(identity.iter().map(String::as_str)));
        StateAddress { identity, shown }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.parts.iter().find(|part| part.name == name).map(|part| part.value.as_str())
    }
}

impl AddressPart {
    /// Whether it also settles the later setting `name`, whose environment variables are then not read.
    fn overrides(&self, name: &str) -> bool {
        match (self.name, name) {
            ("endpoint", "endpoints.s3") | ("config_path", "config_paths") => true,
            ("conn_str", _) => identity::postgres_connection(&self.value).contains_key(name),
            _ => false,
        }
    }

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
}

impl ShownAddress {
    /// Releases differ in which settings they show, so only those that both have are compared.
    pub fn contradicts(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|address| {
            BTreeMap::from_iter(address.settings.split(' ').filter_map(|word| word.split_once('=')))
        });
        self.kind != other.kind
            || own.iter().any(|(name, value)| others.get(name).is_some_and(|other| other != value))
    }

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

    /// `line` is the backend's type and then `name=value` words. A name in capitals is an
    /// environment variable, and `+` stands for a space.
    fn address(line: &str) -> StateAddress {
        let mut words = line.split(' ');
        let kind = words.next().unwrap();
        let (mut settings, mut env) = (BackendSettings::default(), clean_environment(kind));
        for (name, value) in words.map(|word| word.split_once('=').unwrap()) {
            if name.starts_with(char::is_uppercase) {
                env.set(name, value);
            } else {
                settings.set(name.to_owned(), Ok(value.replace('+', " ").into()));
            }
        }
        settings.address(kind, &env).unwrap().of_workspace(&env.workspace())
    }

    fn clean_environment(kind: &str) -> crate::EngineEnv {
        let mut env = crate::EngineEnv::default();
        let variables = table::settings_of(kind).iter().flat_map(|setting| setting.variables);
        variables.chain(&["TF_WORKSPACE"]).for_each(|name| env.remove(name));
        env
    }

    fn backend(kind: &str, settings: Value) -> BackendAddress {
        let record = json!({"backend": {"config": settings}});
        BackendSettings::from_record(&record).address(kind, &clean_environment(kind)).unwrap()
    }

    #[test]
    fn settings_that_lead_to_the_same_state_have_one_identity() {
        let pairs = "
            s3 key=k | s3 key=k region=r profile=p workspace_key_prefix=x
            s3 key=k TF_WORKSPACE=prod | s3 key=env:/prod/k
            s3 key=k | s3 key=k endpoints.s3=https://s3.eu-west-1.amazonaws.com
            s3 endpoint=https://a AWS_ENDPOINT_URL=https://b | s3 endpoints.s3=https://a/
            s3 AWS_S3_ENDPOINT=https://a AWS_ENDPOINT_URL=https://b | s3 AWS_ENDPOINT_URL=https://a
            gcs prefix=/p/ | gcs prefix=p
            azurerm key=k TF_WORKSPACE=prod | azurerm key=kenv:prod environment=public
            consul path=p TF_WORKSPACE=prod | consul path=p-env:prod CONSUL_HTTP_ADDR=http://127.0.0.1:8500
            cos prefix=a key=b/k | cos prefix=a/ key=k TF_WORKSPACE=b
            oss prefix=./a/ | oss key=terraform.tfstate prefix=a
            oci key=k TF_WORKSPACE=prod | oci key=tf-state-env/prod/k
            kubernetes config_path=a KUBE_CONFIG_PATHS=b | kubernetes KUBE_CONFIG_PATH=a
            http TF_HTTP_ADDRESS=https://h/a | http address=https://user:pass@h/a
            pg conn_str=host=h+password=a+dbname=d | pg conn_str=postgres://u:pass@h:5432/d?sslmode=disable
            pg PGHOST=h PGDATABASE=d | pg conn_str=postgres://d@h PGHOST=other
            cloud workspaces.name=w | remote workspaces.name=w hostname=App.Terraform.io
            cloud TF_WORKSPACE=app-prod | remote workspaces.prefix=app- TF_WORKSPACE=prod
            remote workspaces.name=app-prod | remote workspaces.prefix=app- TF_WORKSPACE=app-prod";
        for (first, second) in pairs.lines().filter_map(|line| line.trim().split_once(" | ")) {
            assert_eq!(address(first).identity, address(second).identity, "{first} | {second}");
            assert!(!address(second).shown.contains("pass"), "{second}");
        }
    }

    #[test]
    fn every_setting_that_locates_state_tells_two_roots_apart() {
        let changes = "
            s3 key=k TF_WORKSPACE=prod | workspace_key_prefix=x TF_WORKSPACE=dev bucket=b key=l
            s3 key=k | endpoint=https://a endpoints.s3=https://a AWS_ENDPOINT_URL=https://a AWS_S3_ENDPOINT=https://a
            gcs prefix=p | prefix=q TF_WORKSPACE=dev GOOGLE_STORAGE_CUSTOM_ENDPOINT=https://a universe_domain=a
            azurerm key=k | ARM_ENVIRONMENT=china metadata_host=a storage_account_name=a container_name=a
            consul path=p | datacenter=a CONSUL_NAMESPACE=a CONSUL_PARTITION=a CONSUL_HTTP_ADDR=a
            cos bucket=b | TENCENTCLOUD_ENDPOINT=a prefix=a key=a
            oci bucket=b | region=a namespace=a
            kubernetes secret_suffix=s | config_context_cluster=a KUBE_CTX_CLUSTER=a config_paths=a KUBE_CONFIG_PATHS=a in_cluster_config=true
            http address=https://h?s=a | address=https://h?s=b
            pg conn_str=sslmode=disable | PGHOST=a PGPORT=1 PGDATABASE=a PGUSER=a schema_name=a TF_WORKSPACE=dev
            remote workspaces.prefix=a- TF_WORKSPACE=prod | TF_WORKSPACE=dev organization=a hostname=a.test
            future key=k | key=l TF_WORKSPACE=dev";
        for (base, changes) in changes.lines().filter_map(|line| line.trim().split_once(" | ")) {
            for change in changes.split(' ') {
                let changed = format!("{base} {change}");
                assert_ne!(address(base).identity, address(&changed).identity, "{changed}");
            }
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
            (
                "cloud",
                json!({"token": "secret", "workspaces": [{"name": "w"}]}),
                "cloud workspaces.name=w",
            ),
        ] {
            assert_eq!(backend(kind, settings).shown().to_string(), expected);
        }
    }
}
