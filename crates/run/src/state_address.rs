//! Where a root keeps its state, in a form that tells whether two roots share it.

use crate::{Target, invocation::Invocation, sources};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, path::Path};
use tf_address::{path, redact};
use tf_config::{Attributes, DiskTree, Expr, Scope};
use tf_engine::LocalState;
use tf_lockfile::hash;
use tf_manifest::{Problem, member::StateAddress};

/// For each backend, the settings that locate state, as `name[=default][@ENVIRONMENT_VARIABLE]`.
const LOCATING: [(&str, &[&str]); 13] = [
    ("azurerm", &["storage_account_name", "container_name", "key"]),
    (
        "cloud",
        &[
            "hostname=app.terraform.io@TF_CLOUD_HOSTNAME",
            "organization@TF_CLOUD_ORGANIZATION",
            "workspaces.name",
        ],
    ),
    ("consul", &["address@CONSUL_HTTP_ADDR", "datacenter", "path"]),
    ("cos", &["bucket", "prefix", "key=terraform.tfstate"]),
    ("gcs", &["bucket", "prefix"]),
    ("http", &["address@TF_HTTP_ADDRESS"]),
    (
        "kubernetes",
        &[
            "host@KUBE_HOST",
            "config_path@KUBE_CONFIG_PATH",
            "config_context@KUBE_CTX",
            "namespace=default@KUBE_NAMESPACE",
            "secret_suffix",
        ],
    ),
    ("local", &["path=terraform.tfstate", "workspace_dir=terraform.tfstate.d"]),
    ("oci", &["namespace", "bucket", "key=terraform.tfstate", "workspace_key_prefix=tf-state-env"]),
    ("oss", &["bucket", "prefix=env:", "key=terraform.tfstate"]),
    (
        "pg",
        &[
            "conn_str@PG_CONN_STR",
            "schema_name=terraform_remote_state@PG_SCHEMA_NAME",
            "table_name=states@PG_TABLE_NAME",
        ],
    ),
    (
        "remote",
        &["hostname=app.terraform.io", "organization", "workspaces.name", "workspaces.prefix"],
    ),
    (
        "s3",
        &[
            "endpoint",
            "endpoints.s3@AWS_ENDPOINT_URL_S3",
            "bucket",
            "key",
            "workspace_key_prefix=env:",
        ],
    ),
];

/// For a backend that is newer than this table.
const USUALLY_LOCATING: &[&str] = &["address", "bucket", "prefix", "key", "path"];

/// A backend's settings before `init` has seen them. Each may be unknown by itself.
pub struct Declared(BTreeMap<String, Result<Value, Problem>>);

impl Declared {
    /// Merges the block, `TF_CLI_ARGS_init` and the target's attributes, as `init` will.
    pub fn read(target: &Target, scope: &Scope) -> anyhow::Result<Self> {
        let evaluate = |expr: &Expr| {
            let variables = scope.module().variables_behind(expr);
            match variables.iter().find(|name| target.settings.inputs_from.contains_key(*name)) {
                Some(name) => {
                    Err(Problem::new(format!("var.{name} is another root's output"))
                        .at(expr.place()))
                }
                None => scope.evaluate(expr),
            }
        };
        let each = |attributes: &Attributes| -> Vec<_> {
            attributes.iter().map(|(name, expr)| (name.clone(), evaluate(expr))).collect()
        };
        let mut settings = BTreeMap::new();
        if let Some(block) = &scope.module().backend {
            settings.extend(each(&block.settings));
            for (kind, attributes) in &block.nested {
                settings.extend(
                    each(attributes)
                        .into_iter()
                        .map(|(name, value)| (format!("{kind}.{name}"), value)),
                );
            }
        }
        for flag in Invocation::parse(&["init".to_owned()], &target.env)?.values("backend-config") {
            match flag.split_once('=') {
                Some((name, value)) => drop(settings.insert(name.to_owned(), Ok(value.into()))),
                None => settings.extend(each(&sources::with_input_file(
                    target,
                    flag,
                    tf_config::read_attributes,
                )?)),
            }
        }
        for key in &target.settings.backend_config_files {
            let file = target.launch.runfiles.path(key)?;
            settings.extend(each(&tf_config::read_attributes(
                &DiskTree::default(),
                &file.to_string_lossy(),
            )?));
        }
        let given = target.settings.backend_config.iter();
        settings.extend(given.map(|(name, value)| (name.clone(), Ok(value.as_str().into()))));
        Ok(Self(settings))
    }

    /// The settings in the record that `init` wrote.
    pub fn resolved(record: &Value) -> Self {
        let settings = record["backend"]["config"].as_object().into_iter().flatten();
        Self(settings.map(|(name, value)| (name.clone(), Ok(value.clone()))).collect())
    }

    pub fn known(&self) -> Value {
        let known =
            self.0.iter().filter_map(|(name, value)| Some((name.clone(), value.clone().ok()?)));
        known.collect::<Map<_, _>>().into()
    }

    fn get(&self, name: &str) -> Result<Option<String>, Problem> {
        let value = match (self.0.get(name), name.split_once('.')) {
            (Some(value), _) => value.clone()?,
            (None, Some((outer, inner))) => {
                let outer = self.0.get(outer).cloned().transpose()?.unwrap_or_default();
                outer.get(0).unwrap_or(&outer)[inner].clone()
            }
            (None, None) => Value::Null,
        };
        Ok(match value {
            Value::Null => None,
            Value::String(text) => Some(text).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        })
    }

    /// `None` if state goes with the run.
    pub fn address(&self, target: &Target) -> Result<Option<StateAddress>, Problem> {
        let (manifest, workspace) = (&target.manifest, target.env.workspace());
        let Some(backend) = &manifest.backend else {
            let shown =
                format!("the lasting local state of {}, workspace {workspace}", manifest.label);
            return Ok((!manifest.disposable_state)
                .then(|| StateAddress { identity: shown.clone(), shown }));
        };
        let mut settings = self.locating(&backend.kind, |name| target.env.get(name))?;
        if let [(_, path), (_, workspace_dir)] = &settings[..]
            && backend.kind == "local"
        {
            let file = LocalState { path: path.clone(), workspace_dir: workspace_dir.clone() }
                .file_of(&workspace);
            settings = vec![(
                "path",
                local_file(&manifest.root, target.launch.workspace().as_deref(), &file),
            )];
        }
        Ok(Some(identify(&backend.kind, settings, &workspace)))
    }

    fn locating(
        &self,
        kind: &str,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Vec<(&'static str, String)>, Problem> {
        let names = LOCATING
            .iter()
            .find(|(known, _)| *known == kind)
            .map_or(USUALLY_LOCATING, |(_, names)| names);
        let mut settings = Vec::new();
        for entry in names {
            let (rest, variable) = entry
                .split_once('@')
                .map_or((*entry, None), |(rest, variable)| (rest, Some(variable)));
            let (name, default) =
                rest.split_once('=').map_or((rest, None), |(name, default)| (name, Some(default)));
            let value =
                self.get(name)?.or_else(|| environment(variable?)).or(default.map(str::to_owned));
            settings.extend(value.map(|value| (name, value)));
        }
        Ok(settings)
    }
}

/// The file's path in the workspace, unless it lies outside.
fn local_file(root: &str, checkout: Option<&Path>, file: &str) -> String {
    let checkout = tf_engine::files::slashed(checkout.unwrap_or(Path::new("/")));
    let base =
        if Path::new(file).is_absolute() { String::new() } else { format!("{checkout}/{root}") };
    let normal = |path: &str| {
        path::join("", path.trim_start_matches('/')).unwrap_or_else(|| path.to_owned())
    };
    let file = normal(&format!("{base}/{file}"));
    path::below(&normal(&checkout), &file).map_or_else(|| format!("/{file}"), str::to_owned)
}

fn identify(kind: &str, mut settings: Vec<(&str, String)>, workspace: &str) -> StateAddress {
    // The prefix plays no part in the default workspace.
    settings.retain(|(name, _)| workspace != "default" || *name != "workspace_key_prefix");
    let has_workspaces = !matches!(kind, "http" | "local")
        && !settings.iter().any(|(name, _)| *name == "workspaces.name");
    let (mut identity, mut shown) = (String::new(), kind.to_owned());
    for (name, value) in settings {
        let (public, query) = match name {
            "conn_str" if !value.contains("://") => {
                let is_address = |word: &&str| {
                    ["host", "port=", "dbname="].iter().any(|start| word.starts_with(start))
                };
                (value.split_whitespace().filter(is_address).collect::<Vec<_>>().join(" "), "")
            }
            // A query may be what tells two states apart, and may also be a token.
            _ => (redact(&value), value.split_once('?').map_or("", |(_, query)| query)),
        };
        identity += &format!(" {name}={:?}?{query:?}", public.trim_end_matches('/'));
        shown += &format!(" {name}={public}");
    }
    if has_workspaces {
        identity += workspace;
        shown += &format!(", workspace {workspace}");
    }
    // These two reach the same workspaces.
    let kind = if kind == "cloud" { "remote" } else { kind };
    StateAddress { identity: hash::fingerprint(&[kind, &identity]), shown }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn address(kind: &str, settings: Value, workspace: &str) -> StateAddress {
        let declared = Declared::resolved(&json!({"backend": {"config": settings}}));
        let environment =
            |name: &str| (name == "TF_HTTP_ADDRESS").then(|| "https://h/a".to_owned());
        identify(kind, declared.locating(kind, environment).unwrap(), workspace)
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
    fn a_local_file_is_the_same_by_any_path() {
        let checkout = Some(Path::new("/src/repo"));
        for (root, file) in
            [("a", "../s/x"), ("b/c", "./../../s/x"), ("", "s/x"), ("a", "/src/repo/s/x")]
        {
            assert_eq!(local_file(root, checkout, file), "s/x");
        }
        assert_eq!(local_file("a", checkout, "../../x"), "/src/x");
    }
}
