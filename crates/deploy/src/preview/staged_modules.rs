//! Puts the rewritten modules of a preview into the stage, with their stand-ins.

use super::stand_ins::Values;
use crate::{Deployment, change::MadePlan};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_address::path;
use tf_base::{Place, Problem, Result, files, problem};
use tf_config::{
    DiskTree, Loader, Module,
    rewrite::{Replaced, STAND_IN_SOURCE, StandIn},
};
use tf_protocol::names::MODULES_DIR;

/// The modules as they were before any was rewritten. They are read from the stage, since a driver may have
/// added to them.
pub(super) struct StagedModules {
    /// The engine's list of them.
    records: Vec<Value>,
    /// By the directory, from the root's. Each has the keys of its calls.
    modules: BTreeMap<String, (Rc<Module>, Vec<String>)>,
}

#[derive(Default)]
pub(super) struct Written {
    pub guards: Vec<Guard>,
    pub reads_in_checks: BTreeSet<String>,
}

/// A [`StandIn::Guard`].
pub(super) struct Guard {
    pub provider: String,
    pub place: Place,
    /// The name of its directory.
    name: String,
    call: String,
}

impl Guard {
    pub fn has_stopped(&self, made: &MadePlan) -> bool {
        let errors = &made.printed.stderr;
        let is_unknown = errors.contains(&self.name) && errors.contains("Invalid count argument");
        // The engine lets nothing depend on whether an ephemeral value is known.
        let is_ephemeral = errors.contains(&format!("\"{}\"", self.call))
            && errors.to_lowercase().contains("ephemeral");
        !made.has_succeeded() && (is_unknown || is_ephemeral)
    }
}

impl StagedModules {
    pub fn read(deployment: &Deployment) -> Result<Self> {
        let work_dir = &deployment.stage.work_dir;
        let listing: Value = files::read_json(&work_dir.join(MODULES_DIR).join("modules.json"))?;
        let records = listing["Modules"].as_array().cloned().unwrap_or_default();
        let loader = Loader::new(deployment.root.manifest.engine, DiskTree(work_dir.clone()));
        let mut modules = BTreeMap::<_, (_, Vec<_>)>::new();
        for record in &records {
            let [key, dir] =
                ["Key", "Dir"].map(|name| record[name].as_str().unwrap_or("").to_owned());
            let module = loader.module(if key.is_empty() { "" } else { &dir });
            Problem::check(module.problems.clone())?;
            modules.entry(dir).or_insert((module, Vec::new())).1.push(key);
        }
        Ok(Self { records, modules })
    }

    /// `reads` are the names of the `terraform_remote_state` blocks that may read a changing state.
    pub fn rewrite(
        &self,
        deployment: &Deployment,
        reads: &BTreeSet<String>,
        values: &Values,
    ) -> Result<Written> {
        let (mut written, mut records) = (Written::default(), self.records.clone());
        let place_of = |dir: &str, name: &str| {
            let stage_path = path::join(&deployment.root.manifest.root, &format!("{dir}/{name}"));
            deployment
                .stage
                .own_path(&stage_path.ok_or_else(|| problem!("{dir} lies outside the workspace"))?)
        };
        for (dir, (module, keys)) in &self.modules {
            let is_root = keys.iter().any(String::is_empty);
            let variables =
                values.inputs.unknown_variables.keys().filter(|_| is_root).cloned().collect();
            let replaced = Replaced {
                reads: reads.clone(),
                variables,
                unknown_outputs: values.unknown_outputs(),
                has_unknowns: values.has_unknowns(),
                is_root,
            };
            let rewritten = module.rewritten(&replaced)?;
            written.reads_in_checks.extend(rewritten.reads_in_checks);
            for (name, new) in &rewritten.files {
                let file = place_of(dir, name)?;
                let content = with_line_ends_of(&fs_err::read(&file)?, new);
                files::remove(&file)?;
                files::write(&file, content.as_bytes(), false)?;
            }

            for (call, stand_in) in rewritten.stand_ins {
                let name = format!("preview.{}.stand-in", records.len());
                let own_dir = format!("{MODULES_DIR}/{name}");
                files::remove(&deployment.stage.work_dir.join(&own_dir))?;
                for (file, content) in values.files_of(&stand_in, module) {
                    files::write_secret(
                        &deployment.stage.work_dir.join(&own_dir).join(file),
                        content.as_bytes(),
                    )?;
                }
                for key in keys {
                    let key = if key.is_empty() { call.clone() } else { format!("{key}.{call}") };
                    records.push(json!({"Key": key, "Source": STAND_IN_SOURCE, "Dir": own_dir}));
                }
                if let StandIn::Guard { provider, mut place } = stand_in {
                    place.file =
                        path::join(&deployment.root.dir, &place.file).unwrap_or(place.file);
                    written.guards.push(Guard { provider, place, name, call });
                }
            }
        }
        let listing = deployment.stage.work_dir.join(MODULES_DIR).join("modules.json");
        files::write_json(&listing, &json!({ "Modules": records }))?;
        Ok(written)
    }
}

/// Gives each line of `new` the end that it has in `old`, since a heredoc's value holds those. The lines that are
/// added end as the last one does.
fn with_line_ends_of(old: &[u8], new: &str) -> String {
    let mut old_lines =
        old.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let (mut text, mut end) = (String::new(), "\n");
    for line in new.lines() {
        if let Some(old_line) = old_lines.next() {
            end = if old_line.ends_with(b"\r\n") { "\r\n" } else { "\n" };
        }
        text += line;
        text += end;
    }
    text
}
