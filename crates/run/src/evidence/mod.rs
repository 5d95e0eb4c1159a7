//! What a run leaves in `RULES_TERRAFORM_EVIDENCE`.
//!
//! Logs stay in memory until the run ends, because only then is every sensitive output known.

mod step;
mod subject;

use crate::{
    Target,
    invocation::Invocation,
    secrets::{Redactor, Secrets},
    sources,
    state_address::Declared,
};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::PathBuf};
use tf_config::CliConfig;
use tf_engine::{Transcript, files, os};
use tf_manifest::member::{Outputs, Refusal};

/// Users store evidence, so a later release may add members but must keep these.
const FORMAT: u32 = 1;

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

    fn write(&self, name: &str, mut content: Value) -> Result<()> {
        content["format"] = FORMAT.into();
        files::replace(&self.dir.join(name), format!("{content:#}\n").as_bytes())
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
