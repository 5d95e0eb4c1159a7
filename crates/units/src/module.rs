//! The root module that Terragrunt would put together for a unit, worked out from what it has rendered.
//! A built unit describes itself with this, and `affected` describes one that is not built.

use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use tf_address::path;
use tf_base::{Result, problem};
use tf_config::{Loader, MemoryTree, Scope, Tree, file_names, syntax};
use tf_engine::{EngineCommand, EngineEnv, Invocation, terragrunt::Rendered};
use tf_protocol::Engine;

/// The configuration and the variable files of a directory, by their names.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Reads a file by a path that is whole, or that counts from the module.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

/// For each backend, the settings that are for Terragrunt when it creates the bucket. The engines reject them.
const BUCKET_SETTINGS: [(&str, &str); 2] = [
    (
        "gcs",
        "enable_bucket_policy_only gcs_bucket_labels location project skip_bucket_creation skip_bucket_versioning",
    ),
    (
        "s3",
        "accesslogging_bucket_name accesslogging_bucket_tags accesslogging_target_object_partition_date_source \
         accesslogging_target_prefix bucket_sse_algorithm bucket_sse_kms_key_id disable_aws_client_checksums \
         disable_bucket_update dynamodb_table_tags enable_lock_table_ssencryption lock_table s3_bucket_tags \
         skip_accesslogging_bucket_acl skip_accesslogging_bucket_enforced_tls \
         skip_accesslogging_bucket_public_access_blocking skip_accesslogging_bucket_ssencryption \
         skip_bucket_accesslogging skip_bucket_enforced_tls skip_bucket_public_access_blocking \
         skip_bucket_root_access skip_bucket_ssencryption skip_bucket_versioning",
    ),
];

/// The files of a directory that the engine loads by itself.
pub fn read_files(tree: &dyn Tree, dir: &str) -> Result<Files> {
    let names = tree.list(dir)?;
    let configuration =
        names.iter().map(String::as_str).filter(|name| file_names::is_configuration(name));
    let mut found = Files::new();
    for name in configuration.chain(file_names::auto_variables(&names)) {
        found.insert(name.to_owned(), tree.read(&path::child(dir, name))?);
    }
    Ok(found)
}

/// Adds what Terragrunt generates to `files`, which are those of the unit and its source. Gives the
/// variables that it adds to `env` for an `init`. Its `-backend-config` flags are among those.
pub fn put_together(
    rendered: &Rendered,
    engine: Engine,
    files: &mut Files,
    env: &EngineEnv,
    read_file: ReadFile,
) -> Result<EngineEnv> {
    for file in rendered.generated_files() {
        let name = path::join("", &file.path).unwrap_or_default();
        if !name.contains('/') && (file.if_exists != "skip" || !files.contains_key(&name)) {
            files.insert(name, file.contents.clone().into());
        }
    }
    let mut settings = add_remote_state(rendered, engine, files);
    let read_file = |name: &str| match files.get(&path::join("", name).unwrap_or_default()) {
        Some(content) => Ok(content.clone()),
        None => read_file(name),
    };
    settings.extend(extra_backend_settings(rendered, &read_file)?);

    let mut added = EngineEnv::default();
    for (name, value) in rendered.inputs.iter().flatten() {
        let variable = format!("TF_VAR_{name}");
        if env.get(&variable).is_none() {
            added.set(&variable, as_text(value));
        }
    }
    for block in extra_arguments_of_init(rendered) {
        for (name, value) in block["env_vars"].as_object().into_iter().flatten() {
            added.set(name, as_text(value));
        }
    }
    let flags = settings.iter().map(|(name, value)| format!("-backend-config={name}={value}"));
    let mut init = Invocation::internal(EngineCommand::Init);
    init.prepend_to_all(&Vec::from_iter(flags));
    if let [(name, Some(text)), _] = init.variables() {
        let mut whole = env.clone();
        whole.extend(&added);
        added.set(&name, Vec::from_iter(whole.get(&name).into_iter().chain([text])).join(" "));
    }
    Ok(added)
}

/// Terragrunt either writes `remote_state` into a file, or gives it to `init`, which merges it with the
/// module's own block. This gives the settings that are yet to be merged.
fn add_remote_state(
    rendered: &Rendered,
    engine: Engine,
    files: &mut Files,
) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    let Some(state) = &rendered.remote_state else { return settings };
    let mut config: Map<_, _> = state.config.as_object().cloned().unwrap_or_default();
    for (_, names) in BUCKET_SETTINGS.iter().filter(|(kind, _)| *kind == state.backend) {
        config.retain(|name, _| !names.split_whitespace().any(|other| other == name));
    }

    let generate = &rendered.whole["remote_state"]["generate"];
    if let Some(name) = generate["path"].as_str() {
        let name = path::join("", name).unwrap_or_default();
        if generate["if_exists"] == "skip" && files.contains_key(&name) {
            return settings;
        }
    } else if has_backend_settings(engine, files) {
        config.iter().for_each(|(name, value)| add_setting(&mut settings, name, value));
        return settings;
    }
    let blocks = json!({"terraform": {"backend": {&state.backend: config}}});
    let name = file_names::sorting_last("remote_state_override.tf.json", files.keys());
    files.insert(name, blocks.to_string().into());
    settings
}

fn has_backend_settings(engine: Engine, files: &Files) -> bool {
    let tree = MemoryTree { prefix: String::new(), files: files.clone() };
    let module = Loader::new(engine, tree).module("");
    module.backend.iter().any(|block| !block.settings.is_empty() || !block.nested.is_empty())
}

fn extra_arguments_of_init(rendered: &Rendered) -> impl Iterator<Item = &Value> {
    let blocks = rendered.whole["terraform"]["extra_arguments"].as_object().into_iter().flatten();
    blocks.map(|(_, block)| block).filter(|block| texts(&block["commands"]).any(|is| is == "init"))
}

/// What the `-backend-config` flags in `extra_arguments` set. Their files are read now, since they lie
/// in a copy that does not last.
fn extra_backend_settings(
    rendered: &Rendered,
    read_file: ReadFile,
) -> Result<BTreeMap<String, String>> {
    let mut all = BTreeMap::new();
    for block in extra_arguments_of_init(rendered) {
        let words = ["init"].into_iter().chain(texts(&block["arguments"])).map(str::to_owned);
        let init = Invocation::parse(&Vec::from_iter(words), &EngineEnv::only(BTreeMap::new()))?;
        let mut settings = BTreeMap::new();
        for given in init.values("backend-config") {
            if let Some((name, value)) = given.split_once('=') {
                settings.insert(name.to_owned(), value.to_owned());
                continue;
            }
            for (name, expr) in syntax::parse_attributes(given, read_file(given)?)? {
                add_setting(&mut settings, &name, &Scope::constant(&expr)?);
            }
        }
        for (name, value) in settings {
            // The later block wins, but Terragrunt does not render their order.
            if all.insert(name.clone(), value.clone()).is_some_and(|other| other != value) {
                return Err(problem!("two extra_arguments blocks set the backend's {name}")
                    .fix("set it in only one"));
            }
        }
    }
    Ok(all)
}

/// The members of an object get names such as `endpoints.s3`.
fn add_setting(settings: &mut BTreeMap<String, String>, name: &str, value: &Value) {
    match value {
        Value::Null => {}
        Value::Object(members) => {
            for (inner, value) in members {
                add_setting(settings, &format!("{name}.{inner}"), value);
            }
        }
        _ => drop(settings.insert(name.to_owned(), as_text(value))),
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(crate) fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(whole: Value, files: &mut Files) -> Result<EngineEnv> {
        let (rendered, env) = (Rendered::from_json(whole)?, EngineEnv::only(BTreeMap::new()));
        put_together(&rendered, Engine::Terraform, files, &env, &|_| Err(problem!("no file")))
    }

    #[test]
    fn the_backend_gets_no_setting_that_is_for_terragrunt() {
        let config = json!({"key": "k", "s3_bucket_tags": {"a": "b"}});
        let mut files = Files::new();
        put(json!({"remote_state": {"backend": "s3", "config": config}}), &mut files).unwrap();
        let written: Value = serde_json::from_slice(files.values().next().unwrap()).unwrap();
        assert_eq!(written["terraform"]["backend"]["s3"], json!({"key": "k"}));
    }

    #[test]
    fn flags_whose_order_or_file_is_not_known_give_no_backend() {
        let block =
            |flag: &str| json!({"commands": ["init"], "arguments": ["-backend-config", flag]});
        let is_known = |first: &str, second: &str| {
            let blocks = json!({"a": block(first), "b": block(second)});
            put(json!({"terraform": {"extra_arguments": blocks}}), &mut Files::new()).is_ok()
        };
        assert!(is_known("key=a", "bucket=b"));
        assert!(!is_known("key=a", "key=b"));
        assert!(!is_known("key=a", "missing.conf"));
    }
}
