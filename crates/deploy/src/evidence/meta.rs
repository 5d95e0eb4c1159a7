//! What was run, and with which inputs.

use super::{
    Evidence,
    format::{
        CalledModule, EngineRelease, GivenInputs, InputSource, Meta, ProviderRelease, UsedBackend,
    },
};
use crate::Root;

use std::collections::BTreeMap;
use tf_base::{Result, digest};
use tf_protocol::Settings;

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

impl Evidence<'_> {
    /// `address` is the backend's, once it is known.
    pub(super) fn write_meta(&self, root: &Root, address: Option<String>) -> Result<()> {
        let manifest = &root.manifest;
        let providers = manifest.installed.providers.iter().map(|provider| ProviderRelease {
            address: &provider.address,
            version: &provider.version,
            hash: &provider.h1,
        });
        let modules = manifest.calls.iter().map(|(key, call)| CalledModule {
            key,
            source: call.source.to_string(),
            version: call.version.as_deref(),
        });
        let is_relevant = |name: &String| {
            RELEVANT_VARIABLES.iter().any(|start| name.starts_with(start))
                || root.environment.env.contains_key(name)
        };
        let kind = manifest.backend.as_ref().map_or("none", |backend| &backend.kind);
        let meta = Meta {
            run_id: self.run_id,
            target: &root.label,
            module: &manifest.label,
            command: self.invocation.name(),
            started: self.started.to_string(),
            engine: EngineRelease { name: manifest.engine, version: &root.engine_version },
            providers: providers.collect(),
            modules: modules.collect(),
            backend: UsedBackend { kind, address },
            workspace: root.env.workspace(),
            environment: root.env.variables().into_keys().filter(is_relevant).collect(),
        };
        self.write("driver_meta.json", &meta)
    }

    pub(super) fn write_inputs(&self, root: &Root) -> Result<()> {
        let Settings { inputs, inputs_from, .. } = &root.settings;
        let mut digested = BTreeMap::new();
        for (name, value) in inputs {
            // A digest would let anyone test guesses at a weak password.
            let is_sensitive = root.manifest.sensitive_variables.contains(name);
            digested.insert(name, if is_sensitive { None } else { Some(value) });
        }
        let sources = inputs_from.iter().map(|(name, source)| {
            (name.as_str(), InputSource { target: &source.binary, output: &source.output })
        });
        let given = GivenInputs {
            names: inputs.keys().collect(),
            sha256: digest::hex_of_bytes(&serde_json::to_vec(&digested)?),
            from: sources.collect(),
            var_files: root.variable_files.iter().map(|file| file.name.as_str()).collect(),
        };
        self.write("inputs_tfvars.json", &given)
    }
}
