//! Looks up what the extension has pinned. `crates/fetch/src/pins` defines both formats, and reports
//! a file that is damaged.

use serde_json::Value;
use std::{collections::BTreeMap, path::Path};
use tf_base::{Result, files};
use tf_protocol::Engine;

/// The commit of each pinned git package, by its key.
pub fn pinned_commits(top: &Path, engine: Engine) -> Result<BTreeMap<String, String>> {
    let read = |name: &str| -> Result<Value> {
        let text = files::read_text_if_present(&top.join(name))?.unwrap_or_default();
        Ok(serde_json::from_str(&text).unwrap_or_default())
    };
    let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let mut records = BTreeMap::new();
    for (extension, facts) in members(&read("MODULE.bazel.lock")?["facts"]) {
        if extension.ends_with(&format!("%{engine}")) {
            records.extend(members(&facts["pins"]["packages"]));
        }
    }
    for (key, record) in members(&read(&format!("{engine}_pins.json"))?) {
        records.extend(key.strip_prefix("dependency ").map(|key| (key.to_owned(), record)));
    }
    let commit =
        |(key, record): (String, Value)| Some((key, record["commit"].as_str()?.to_owned()));
    Ok(records.into_iter().filter_map(commit).collect())
}
