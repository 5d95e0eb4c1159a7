//! What a run leaves in `RULES_TERRAFORM_EVIDENCE`.
//!
//! Logs stay in memory until the run ends, because only then is every sensitive output known.

use crate::{
    Target,
    invocation::Invocation,
    secrets::{Redactor, Secrets},
    sources,
    state_address::Declared,
};
use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use std::{collections::BTreeMap, path::PathBuf};
use tf_config::CliConfig;
use tf_engine::{Step, Transcript, files, os};
use tf_lockfile::hash;
use tf_manifest::member::{Outputs, Refusal};

/// Users store evidence, so a later release may add members but must keep these.
const FORMAT: u32 = 1;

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

/// What a run learns as it goes.
#[derive(Default)]
pub struct Findings {
    /// The values of sensitive variables and outputs.
    pub sensitive: Secrets,
    pub credentials: Secrets,
    /// The backend's type, and then its address.
    pub backend: Option<String>,
    pub outputs: Option<Outputs>,
    /// How the run ended, where the exit code does not tell.
    pub verdict: Option<Refusal>,
}

/// Does `work`, and leaves evidence of it if that is wanted and there is a `run_id`.
pub fn around(
    mut target: Target,
    invocation: Invocation,
    run_id: Option<String>,
    work: impl FnOnce(&mut Target, Invocation) -> Result<i32>,
) -> Result<i32> {
    let Some((run_id, base)) = run_id.zip(tf_engine::evidence_dir()) else {
        return work(&mut target, invocation);
    };
    let dir =
        target.launch.caller.join(base).join(tf_engine::label_path(&target.label)).join(&run_id);
    let evidence =
        Evidence { dir, run_id, invocation: invocation.clone(), started: jiff::Timestamp::now() };
    let unwritable = "cannot write evidence\n  fix: point RULES_TERRAFORM_EVIDENCE at a writable directory\n  cause";
    // Before the engine starts, so that no run goes unrecorded.
    evidence.start(&target).context(unwritable)?;

    target.transcript = Some(Transcript::default());
    let outcome = work(&mut target, invocation);
    let written = evidence.finish(&target, &outcome).context(unwritable);
    if let (Err(error), Err(_)) = (&outcome, &written) {
        tf_engine::report::print(format_args!("error: {error:#}"));
    }
    written.and(outcome)
}

struct Evidence {
    dir: PathBuf,
    run_id: String,
    invocation: Invocation,
    started: jiff::Timestamp,
}

impl Evidence {
    fn start(&self, target: &Target) -> Result<()> {
        os::create_private_dir(&self.dir)?;
        self.write_meta(target, &Secrets::default().redactor()?)
    }

    fn finish(&self, target: &Target, outcome: &Result<i32>) -> Result<()> {
        let steps = target.transcript.as_ref().map(|steps| steps.take()).unwrap_or_default();
        let (mut secrets, knows_all) = self.secrets(target);
        steps
            .iter()
            .flat_map(|step| step.said.iter().flatten())
            .for_each(|text| secrets.add_found_in(text));
        let redactor = secrets.redactor()?;
        self.write_meta(target, &redactor)?;
        self.write_inputs(target)?;
        let mut envelopes = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let name = step
                .arguments
                .first()
                .filter(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
            let stem =
                format!("{:02}_{}", index + 1, name.map_or("other", |name| name.trim_matches('-')));
            self.write_step(&stem, step, &redactor, knows_all)?;
            envelopes.push(format!("{stem}.json"));
        }

        let findings = target.findings.borrow();
        let code = *outcome.as_ref().unwrap_or(&1);
        let is_ok = code == 0 || (code == 2 && self.invocation.has("detailed-exitcode"));
        let interrupted = (!is_ok && os::has_been_interrupted())
            .then(|| Refusal::new("interrupted", "a signal came"));
        let (status, reason) = match (findings.verdict.as_ref().or(interrupted.as_ref()), outcome) {
            (Some(Refusal { status, reason }), _) => (status.as_str(), Some(reason.clone())),
            // It may quote the engine.
            (_, Err(error)) => ("error", knows_all.then(|| format!("{error:#}"))),
            (None, _) => (if is_ok { "ok" } else { "error" }, None),
        };
        let outputs = findings.outputs.as_ref().map(|outputs| masked(outputs, &redactor));
        self.write(
            "driver_result.json",
            json!({
                "status": status,
                "reason": reason.map(|reason| redactor.redact(&reason)),
                "exit_code": code,
                "finished": jiff::Timestamp::now().to_string(),
                "steps": envelopes,
                "outputs": outputs,
            }),
        )
    }

    /// All that must not appear, and whether that could be worked out.
    fn secrets(&self, target: &Target) -> (Secrets, bool) {
        let findings = target.findings.borrow();
        let mut secrets = findings.sensitive.clone();
        secrets.extend(&findings.credentials);
        secrets.add_settings(&json!(target.env.variables()));
        if let Ok(config) = CliConfig::from_environment(target.manifest.engine) {
            config.tokens().for_each(|token| secrets.add(token));
        }
        let given =
            self.invocation.values("backend-config").filter_map(|flag| flag.split_once('='));
        secrets.add_settings(&json!(given.collect::<BTreeMap<_, _>>()));
        let scope = sources::scope(target, &self.invocation);
        let declared =
            Declared::read(target, &scope).map(|declared| secrets.add_settings(&declared.known()));
        let variables =
            scope.secrets().map(|values| values.iter().for_each(|value| secrets.add_value(value)));
        (secrets, declared.is_ok() && variables.is_ok())
    }

    fn write_meta(&self, target: &Target, redactor: &Redactor) -> Result<()> {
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

    fn write_inputs(&self, target: &Target) -> Result<()> {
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

    fn write_step(
        &self,
        stem: &str,
        step: &Step,
        redactor: &Redactor,
        knows_all: bool,
    ) -> Result<()> {
        let words: Vec<_> = step.arguments.iter().map(String::as_str).collect();
        let prints_values =
            matches!(
                words[..],
                ["output" | "console" | "show", ..] | ["state", "pull" | "show", ..]
            ) || ["json", "show-sensitive"].iter().any(|flag| self.invocation.has(flag));
        let mut streams = Map::new();
        for (index, stream) in ["stdout", "stderr"].into_iter().enumerate() {
            let withheld = |why| json!({ "withheld": why });
            let entry = match &step.said {
                None => withheld("the step talked to a terminal"),
                Some(_) if !knows_all => withheld("a file that may hold secrets cannot be read"),
                Some(_) if prints_values && stream == "stdout" => {
                    withheld("the step prints values unmasked")
                }
                Some(said) => {
                    let file = format!("{stem}.{stream}.txt");
                    files::write(
                        &self.dir.join(&file),
                        redactor.redact(&said[index]).as_bytes(),
                        false,
                    )?;
                    json!({ "file": file })
                }
            };
            streams.insert(stream.to_owned(), entry);
        }
        self.write(&format!("{stem}.json"), json!({
            "arguments": words.iter().map(|word| redactor.redact(&without_value(word))).collect::<Value>(),
            "started": step.started.to_string(),
            "seconds": step.duration.as_secs_f64(),
            "exit_code": step.code,
            "stdout": streams["stdout"],
            "stderr": streams["stderr"],
        }))
    }

    fn write(&self, name: &str, mut content: Value) -> Result<()> {
        content["format"] = FORMAT.into();
        files::replace(&self.dir.join(name), format!("{content:#}\n").as_bytes())
    }
}

/// Leaves only the name of a variable or a backend setting that a flag sets.
fn without_value(word: &str) -> String {
    match word.splitn(3, '=').collect::<Vec<_>>()[..] {
        [flag @ ("-var" | "-backend-config"), name, _] => format!("{flag}={name}=(withheld)"),
        _ => word.to_owned(),
    }
}

fn masked(outputs: &Outputs, redactor: &Redactor) -> Value {
    let entries = outputs.iter().map(|(name, output)| {
        // `nonsensitive()` can put a secret into a plain output.
        let is_masked = output.sensitive || redactor.finds(&output.value);
        let value = if is_masked {
            "(sensitive)".into()
        } else {
            serde_json::from_str(&output.value).unwrap_or(Value::Null)
        };
        (name.clone(), json!({"sensitive": is_masked, "value": value}))
    });
    entries.collect()
}
