//! The addresses of the states that a root reads through data sources.

use crate::RootModel;
use std::rc::Rc;
use tf_base::{Result, problem};
use tf_config::{ReadSettings, Scope, SeenRead};
use tf_engine::{BackendSettings, StateSource};
use tf_protocol::member::{StateAddress, StateRead, StatesRead};

pub struct LocatedRead {
    /// Of the data source.
    pub name: String,
    pub settings: ReadSettings,
    pub state: StateAddress,
}

impl RootModel {
    /// `scopes` are those of [`Self::all_scopes`].
    pub fn state_reads(&self, scopes: &[Rc<Scope>]) -> Vec<StateRead> {
        let locate = |SeenRead { place, settings, outputs, .. }| StateRead {
            place: Some(place),
            state: settings.and_then(|settings| address_of(settings, self)),
            outputs: outputs.names,
            required: outputs.required,
        };
        seen_reads(scopes).map(locate).collect()
    }

    /// The addresses of the states that the engine has read. `None` stands for one that it has not told.
    pub fn locate_reads(&self, sources: Vec<Option<StateSource>>) -> StatesRead {
        let mut read = StatesRead::default();
        for source in sources {
            match source.map(|source| self.locate_read(source)) {
                Some(Ok(address)) => read.addresses.push(address),
                _ => read.is_partial = true,
            }
        }
        read
    }

    /// The address of one state that the engine has read.
    pub fn locate_read(&self, source: StateSource) -> Result<StateAddress> {
        address_of(self.scope.settings_of(source.backend, source.config, source.workspace), self)
    }

    /// The reads among `scopes` whose address is known.
    pub fn located_reads(&self, scopes: &[Rc<Scope>]) -> Vec<LocatedRead> {
        let locate = |read: SeenRead| {
            let settings = read.settings.ok()?;
            Some(LocatedRead {
                name: read.name,
                settings: settings.clone(),
                state: address_of(settings, self).ok()?,
            })
        };
        seen_reads(scopes).filter_map(locate).collect()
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
