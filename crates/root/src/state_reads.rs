//! The addresses of the states that a root reads through data sources.

use crate::RootModel;
use std::rc::Rc;
use tf_base::{Result, problem};
use tf_config::{ReadSettings, Scope, SeenRead};
use tf_engine::{BackendSettings, StateSource};
use tf_protocol::member::{StateAddress, StateRead};

impl RootModel {
    /// `scopes` are those of [`Self::all_scopes`].
    pub fn state_reads(&self, scopes: &[Rc<Scope>]) -> Vec<StateRead> {
        let locate = |SeenRead { place, settings, outputs }| StateRead {
            place,
            state: settings.and_then(|settings| address_of(settings, self)),
            outputs,
        };
        seen_reads(scopes).map(locate).collect()
    }

    /// How each `terraform_remote_state` among `scopes` reaches its state, credentials included.
    pub fn remote_states(scopes: &[Rc<Scope>]) -> Result<Vec<StateSource>> {
        let mut sources = Vec::new();
        for read in seen_reads(scopes) {
            let ReadSettings { kind: backend, config, workspace } = read.settings?;
            if backend != "tfe" {
                let config = config.into_iter().map(|(name, value)| Ok((name, value?)));
                sources.push(StateSource {
                    backend,
                    config: config.collect::<Result<_>>()?,
                    workspace,
                });
            }
        }
        Ok(sources)
    }
}

fn seen_reads(scopes: &[Rc<Scope>]) -> impl Iterator<Item = SeenRead> {
    scopes.iter().flat_map(|scope| scope.state_reads(&scopes[0]))
}

fn address_of(read: ReadSettings, reader: &RootModel) -> Result<StateAddress> {
    let ReadSettings { mut kind, mut config, workspace } = read;
    if kind == "tfe" {
        "remote".clone_into(&mut kind);
        for (name, variable) in [("hostname", "TFE_HOSTNAME"), ("organization", "TFE_ORGANIZATION")]
        {
            if let Some(value) = reader.env.get(variable) {
                config.entry(name.to_owned()).or_insert(Ok(value.into()));
            }
        }
        if !config.contains_key("organization") {
            return Err(problem!("it names no organization").fix("set that in the block"));
        }
    }
    let mut settings = BackendSettings::default();
    config.into_iter().for_each(|(name, value)| settings.set(name, value));
    Ok(reader.settings.locate(&settings.address(&kind, &reader.env)?, &workspace))
}
