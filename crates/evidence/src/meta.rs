//! What was run, and with which inputs.

use crate::{
    Evidence,
    format::{
        CalledModule, EngineRelease, GivenInputs, InputSource, Meta, ProviderRelease, RunUnit,
        UsedBackend,
    },
};
use std::{collections::BTreeMap, path::Path};
use tf_address::SafeUrl;
use tf_base::{Result, digest};
use tf_deploy::Root;
use tf_protocol::{Settings, member::ApprovalKind};
use tf_root::INPUTS_FILE;
use tf_workspace::Git;

/// How the names of variables start that steer the engines or choose a cloud identity.
const RELEVANT_VARIABLES: [&str; 13] = [
    "TG_",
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

/// What the checkout held when the run started.
#[derive(Default)]
pub(crate) struct Revision {
    commit: Option<String>,
    is_dirty: Option<bool>,
}

impl Revision {
    /// What lies in `evidence_dir` does not make the checkout dirty.
    pub fn of(root: &Root, evidence_dir: &Path) -> Result<Self> {
        let Some(checkout) = root.launch.workspace() else { return Ok(Self::default()) };
        let Some(git) = Git::find_if_any(&checkout)? else { return Ok(Self::default()) };
        Ok(Self { commit: git.head()?, is_dirty: Some(git.is_dirty(evidence_dir)?) })
    }
}

/// Who has started the run. A CI system knows the person behind its own account.
pub(crate) fn runner_name() -> Option<String> {
    first_set(&[
        "GITHUB_TRIGGERING_ACTOR",
        "GITHUB_ACTOR",
        "GITLAB_USER_LOGIN",
        "BUILDKITE_BUILD_CREATOR",
        "USER",
        "LOGNAME",
        "USERNAME",
    ])
}

/// Whoever runs an apply approves it, unless a pipeline that has asked somebody else says so.
pub(crate) fn approver_name(how: ApprovalKind) -> Option<String> {
    let named = first_set(&["RULES_TERRAFORM_APPROVED_BY"]);
    if how == ApprovalKind::Prompt { runner_name() } else { named.or_else(runner_name) }
}

fn first_set(variables: &[&str]) -> Option<String> {
    variables.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

impl Evidence<'_> {
    /// `address` is the backend's, once it is known. `made_dir` is where a driver has the engine run.
    pub(crate) fn write_meta(
        &self,
        root: &Root,
        address: Option<String>,
        made_dir: Option<&Path>,
    ) -> Result<()> {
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
            run_by: runner_name(),
            commit: self.revision.commit.as_deref(),
            is_dirty: self.revision.is_dirty,
            engine: EngineRelease { name: manifest.engine, version: &root.engine_version },
            providers: providers.collect(),
            modules: modules.collect(),
            backend: UsedBackend { kind, address },
            workspace: root.env.workspace(),
            environment: root.env.variables().into_keys().filter(is_relevant).collect(),
            terragrunt: manifest.unit.as_ref().map(|unit| RunUnit {
                unit: &unit.dir,
                source: SafeUrl::new(&unit.source).to_string(),
                work_dir: made_dir,
            }),
        };
        self.write("driver_meta.json", &meta)
    }

    pub(crate) fn write_inputs(&self, root: &Root, made_dir: Option<&Path>) -> Result<()> {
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
            path: made_dir.filter(|_| !inputs.is_empty()).map(|dir| dir.join(INPUTS_FILE)),
        };
        self.write("inputs_tfvars.json", &given)
    }
}
