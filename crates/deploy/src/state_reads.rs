//! The addresses of the states that a root reads through data sources.

use crate::{Root, state_address::Surroundings};
use std::rc::Rc;
use tf_base::{Result, problem};
use tf_config::{ReadSettings, Scope, SeenRead};
use tf_engine::{BackendSettings, Invocation};
use tf_protocol::member::{StateAddress, StateRead};

pub fn of(root: &Root, invocation: &Invocation) -> Vec<StateRead> {
    if !root.manifest.reads_state {
        return Vec::new();
    }
    let mut reads = in_scopes(&root.all_scopes(invocation), &Surroundings::of(root));
    for read in &mut reads {
        if let Some(key) = root.manifest.files.get(&read.place.file) {
            key.source_path().clone_into(&mut read.place.file);
        }
    }
    reads
}

/// `scopes` start with that of the root module.
pub fn in_scopes(scopes: &[Rc<Scope>], surroundings: &Surroundings) -> Vec<StateRead> {
    let seen = scopes.iter().flat_map(|scope| scope.state_reads(&scopes[0]));
    let locate = |SeenRead { place, settings, outputs }| StateRead {
        place,
        state: settings.and_then(|settings| address_of(settings, surroundings)),
        outputs,
    };
    seen.map(locate).collect()
}

fn address_of(read: ReadSettings, surroundings: &Surroundings) -> Result<StateAddress> {
    let ReadSettings { mut kind, mut config, workspace } = read;
    if kind == "tfe" {
        "remote".clone_into(&mut kind);
        for (name, variable) in [("hostname", "TFE_HOSTNAME"), ("organization", "TFE_ORGANIZATION")]
        {
            if let Some(value) = surroundings.env.get(variable) {
                config.entry(name.to_owned()).or_insert(Ok(value.into()));
            }
        }
        if !config.contains_key("organization") {
            return Err(problem!("it names no organization").fix("set that in the block"));
        }
    }
    let mut settings = BackendSettings::default();
    config.into_iter().for_each(|(name, value)| settings.set(name, value));
    Ok(surroundings.locate(&settings.address(&kind, surroundings.env)?, &workspace))
}
