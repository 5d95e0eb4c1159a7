//! A target's `inputs` and `var_files`. They are staged as auto-loaded files rather than passed as
//! flags, so that they reach every command, OpenTofu's early evaluation included.

use crate::{Runfiles, Session, files};
use anyhow::Result;
use tf_address::path;
use tf_config::MemoryTree;
use tf_manifest::{Manifest, Problem, Problems, Settings, source_path};

pub const INPUTS_FILE: &str = "inputs.auto.tfvars.json";

impl Session {
    pub fn stage_variables(
        &self,
        manifest: &Manifest,
        settings: &Settings,
        runfiles: &Runfiles,
    ) -> Result<()> {
        check_inputs(manifest, settings, runfiles)?;
        for (name, content) in variable_files(settings, runfiles)? {
            files::write(&self.stage.root.join(name), &content[..], false)?;
        }
        Ok(())
    }
}

/// The files to add to the root module, by name, weakest first.
pub fn variable_files(settings: &Settings, runfiles: &Runfiles) -> Result<Vec<(String, Vec<u8>)>> {
    let mut added = Vec::new();
    if !settings.inputs.is_empty() {
        let members = settings
            .inputs
            .iter()
            .map(|(name, json)| format!("{}: {json}", serde_json::json!(name)));
        added.push((
            INPUTS_FILE.to_owned(),
            format!("{{{}}}\n", members.collect::<Vec<_>>().join(", ")).into(),
        ));
    }
    for (index, key) in settings.var_files.iter().enumerate() {
        // The engine loads these in the order of their names, and the last one wins.
        let stem = path::split(key).1.split('.').next().unwrap_or("");
        let name = format!(
            "~{index:03}-{stem}.auto.tfvars{}",
            if key.ends_with(".json") { ".json" } else { "" }
        );
        added.push((name, files::without_bom(&fs_err::read(runfiles.path(key)?)?).to_vec()));
    }
    Ok(added)
}

/// An input may choose the backend, so nothing may override it unnoticed.
pub fn check_inputs(manifest: &Manifest, settings: &Settings, runfiles: &Runfiles) -> Result<()> {
    if settings.inputs.is_empty() {
        return Ok(());
    }
    let mut problems = Vec::new();
    for name in settings.inputs.keys().filter(|name| !manifest.variables.contains(*name)) {
        let problem =
            Problem::new(format!("the input {name:?} is not a variable of {}", manifest.label));
        problems.push(
            problem
                .fix("declare the variable, or remove it from the target's inputs or inputs_from"),
        );
    }
    let names = path::names_in(&manifest.files, &manifest.root);
    if names.iter().any(|name| name == INPUTS_FILE) {
        let problem = Problem::new(format!(
            "{} has its own {INPUTS_FILE}, which the target's inputs would replace",
            manifest.label
        ));
        problems.push(problem.fix("rename that file"));
    }
    let auto_loaded = tf_config::files::auto_variables(&names);
    let auto_loaded = auto_loaded
        .iter()
        .filter_map(|name| manifest.files.get(&path::child(&manifest.root, name)));
    for key in auto_loaded.chain(&settings.var_files) {
        let file = source_path(key);
        let tree = MemoryTree {
            prefix: String::new(),
            files: [(file.to_owned(), fs_err::read(runfiles.path(key)?)?)].into(),
        };
        for (name, value) in tf_config::read_attributes(&tree, file)? {
            if settings.inputs.contains_key(&name) {
                let message = format!(
                    "{name:?} is set here, and also by the target's inputs ({INPUTS_FILE})"
                );
                problems
                    .push(Problem::new(message).at(value.place()).fix("set it in one place only"));
            }
        }
    }
    Ok(Problems::check(problems)?)
}
