//! Keeps what a preview has shown, and holds a new plan against that or against a saved plan.
//!
//! A preview's file is a zip with a part of the plan's JSON. It has no plan, so nothing can apply it.

use super::{is_zip, sealing};
use crate::{Deployment, change::MadePlan, preview, sealed_files};
use serde::{Deserialize, Serialize};
use std::{
    io::{Cursor, Read},
    path::Path,
};
use tf_base::{Context, Result, json, problem};
use tf_engine::{
    EngineCommand, Plan,
    within::{Difference, Readings, ResourceTypes},
};
use tf_protocol::{member::OutputNames, preview::Approved};
use tf_stage::seal;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

/// Users store reviews, so every later release has to read this format.
const FORMAT: u32 = 1;
const ENTRY: &str = "rules_terraform/preview.json";

#[derive(Serialize, Deserialize)]
struct Preview {
    format: u32,
    /// As JSON. Kept as text, a number loses none of its digits.
    plan: String,
    readings: Readings,
}

impl Deployment<'_> {
    /// `made` is the plan of a preview, whose details have been read.
    pub fn save_preview(&mut self, made: &MadePlan, file: &Path) -> Result<()> {
        let details =
            made.details.as_ref().ok_or_else(|| problem!("its plan cannot be had as JSON"))?;
        let readings = details.readings().into_iter();
        let readings =
            readings.map(|(address, values)| (preview::original_address(&address), values));
        let preview = Preview {
            format: FORMAT,
            plan: details.to_approved_json(),
            readings: readings.collect(),
        };
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(ENTRY, SimpleFileOptions::default())?;
        serde_json::to_writer(&mut zip, &preview)?;
        if !is_zip(&fs_err::read(&made.file)?) {
            let inner = std::mem::replace(&mut zip, ZipWriter::new(Cursor::new(Vec::new())));
            sealing::seal(&mut zip, inner, self, &made.file)
                .context("its preview cannot be encrypted")?;
        }
        sealed_files::write(file, &zip.finish()?.into_inner(), Some(0o600))
    }

    /// One line for each way in which the plan goes beyond what was approved, without secrets.
    pub fn differences_from(&mut self, approved: &Approved, made: &MadePlan) -> Vec<String> {
        let lines = self.compare(approved, made).unwrap_or_else(|cause| {
            vec![format!("it cannot be compared with the review: {}", cause.text())]
        });
        lines.iter().map(|line| self.mask(line)).collect()
    }

    fn compare(&mut self, approved: &Approved, made: &MadePlan) -> Result<Vec<String>> {
        let plan = made.details.as_ref().filter(|_| made.can_be_applied());
        let plan =
            plan.ok_or_else(|| problem!("its backend cannot save a plan and give it as JSON"))?;
        let (approved, readings) = match approved {
            Approved::Plan(file) => self.read_saved_plan(file)?,
            Approved::Preview(file) => self.read_preview(file)?,
        };
        let mut differences = self.differences_between(plan, &approved, false)?;
        let (model, mut used) = (self.root.model(&self.invocation), OutputNames::default());
        model
            .state_reads(&self.root.all_scopes(&model))
            .iter()
            .for_each(|read| used.add(&read.outputs));
        differences.extend(plan.changed_readings(&readings, &used)?);
        Ok(differences.iter().map(ToString::to_string).collect())
    }

    /// `has_begun` says that the apply of `approved` has.
    pub(crate) fn differences_between(
        &mut self,
        plan: &Plan,
        approved: &Plan,
        has_begun: bool,
    ) -> Result<Vec<Difference>> {
        let sensitive = &self.root.manifest.sensitive_variables;
        self.runner.secrets.add_plan(approved, sensitive);
        let compare = if has_begun { Plan::differences_from_begun } else { Plan::differences_from };
        let differences = compare(plan, approved, &ResourceTypes::default(), sensitive);
        if differences.is_empty() || !plan.may_have_sorted_sets_anew(approved) {
            return Ok(differences);
        }
        let query = self.query(EngineCommand::ProvidersSchema, &["-json"]);
        Ok(compare(plan, approved, &self.ask(&query, ResourceTypes::parse)?, sensitive))
    }

    fn read_saved_plan(&mut self, file: &Path) -> Result<(Plan, Readings)> {
        let lock = &self.root.manifest.installed.run_lock;
        let plan = self.with_lock(lock, |deployment| sealing::read_unrecorded(deployment, file))?;
        let readings = plan.readings();
        Ok((plan, readings))
    }

    fn read_preview(&mut self, file: &Path) -> Result<(Plan, Readings)> {
        let zip = ZipArchive::new(Cursor::new(seal::read(file)?))?;
        let mut content = Vec::new();
        sealing::unseal(zip, self)?.by_name(ENTRY)?.read_to_end(&mut content)?;
        let preview: Preview = json::read_numbered(&file.display().to_string(), &content, FORMAT)?;
        let plan =
            Plan::parse(&preview.plan).map_err(|_| problem!("{} is damaged", file.display()))?;
        Ok((plan, preview.readings))
    }
}
