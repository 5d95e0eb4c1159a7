//! What was run, and with which inputs.

use super::Evidence;
use crate::{Target, secrets::Redactor};
use anyhow::Result;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use tf_lockfile::hash;

/// How the names of variables start that steer the engines or choose a cloud identity.
const RELEVANT_VARIABLES: [&str; 12] = [
    "TF_",
    "TOFU_",
    "RULES_TERRAFORM_",
    "AWS_",
    "ARM_",
    "AZURE_",
    "GOOGLE_",
    "CLOUDSDK_",
    "KUBE",
    "CONSUL_",
    "VAULT_",
    "PG",
];

impl Evidence {
    pub(super) fn write_meta(&self, target: &Target, redactor: &Redactor) -> Result<()> {
        let Target { manifest, environment, .. } = target;
        let providers = manifest.installed.providers.iter().map(|provider| {
            json!({"address": provider.address, "version": provider.dir.rsplit('/').nth(1), "hash": provider.h1})
        });
        let listing: Value = serde_json::from_str(&manifest.modules_json)?;
        let modules = listing["Modules"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|module| module["Key"] != "");
        let modules = modules.map(|module| {
            let source = tf_address::redact(module["Source"].as_str().unwrap_or(""));
            json!({"key": module["Key"], "source": source, "version": module["Version"]})
        });
        let is_relevant = |name: &String| {
            RELEVANT_VARIABLES.iter().any(|start| name.starts_with(start))
                || environment.env.contains_key(name)
        };
        let resolved =
            target.findings.borrow().backend.clone().filter(|address| !address.starts_with("none"));
        let address = resolved
            .as_ref()
            .and_then(|resolved| Some(redactor.redact(resolved.split_once(' ')?.1)));
        self.write("driver_meta.json", json!({
            "run_id": self.run_id,
            "target": target.label,
            "module": manifest.label,
            "command": self.invocation.command(),
            "started": self.started.to_string(),
            "engine": {"name": manifest.engine, "version": target.engine_version},
            "providers": providers.collect::<Value>(),
            "modules": modules.collect::<Value>(),
            "backend": {"type": manifest.backend.as_ref().map_or("none", |backend| &backend.kind), "address": address},
            "workspace": target.env.workspace(),
            "environment": target.env.variables().into_keys().filter(is_relevant).collect::<Value>(),
        }))
    }

    pub(super) fn write_inputs(&self, target: &Target) -> Result<()> {
        let Target { settings, manifest, .. } = target;
        // A digest would let anyone test guesses at a weak password.
        let is_sensitive = |name: &String| manifest.sensitive_variables.contains(name);
        let values = settings
            .inputs
            .iter()
            .map(|(name, value)| (name, (!is_sensitive(name)).then_some(value)));
        let digest =
            hash::of_bytes(json!(values.collect::<BTreeMap<_, _>>()).to_string().as_bytes());
        let sources = settings.inputs_from.iter();
        let sources = sources.map(|(name, source)| {
            (name.clone(), json!({"target": source.binary, "output": source.output}))
        });
        self.write("inputs_tfvars.json", json!({
            "names": Vec::from_iter(settings.inputs.keys()),
            "sha256": hex::encode(digest),
            "from": sources.collect::<Map<_, _>>(),
            "var_files": Vec::from_iter(settings.var_files.iter().map(|key| tf_manifest::source_path(key))),
        }))
    }
}
