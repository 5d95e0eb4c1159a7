//! The states of other roots that a module reads, and which of their outputs it may use.

use super::{
    Names, OutputUses, Scope, Typed, Value, WORKING_DIRECTORY,
    instances::{Instance, check_count},
};
use crate::{Expr, syntax::Block};
use std::{collections::BTreeMap, rc::Rc};
use tf_base::{Place, Problem, Result};

/// One instance of a `terraform_remote_state` or a `tfe_outputs`, in one instance of its module.
pub struct SeenRead {
    /// Of the data source.
    pub name: String,
    pub place: Place,
    pub settings: Result<ReadSettings>,
    pub outputs: OutputUses,
}

#[derive(Clone)]
pub struct ReadSettings {
    /// The backend's type. It is `tfe` for a `tfe_outputs`.
    pub kind: String,
    /// One that cannot be known matters only if it is part of the address.
    pub config: BTreeMap<String, Result<Value>>,
    pub workspace: String,
}

impl Scope {
    /// `root` is where the providers are configured.
    pub fn state_reads(self: &Rc<Self>, root: &Self) -> Vec<SeenRead> {
        let mut reads = Vec::new();
        if !self.module.reads_state() {
            return reads;
        }
        for scope in self.module_instances() {
            let uses = scope.output_uses();
            for (position, block) in self.module.state_readers.iter().enumerate() {
                let name = block.labels.last().cloned().unwrap_or_default();
                let instances = scope.instances(&block.body.attributes);
                if let Err(stop) = check_count(reads.len() + instances.len()) {
                    let settings = Err(stop.at(block.place()).into());
                    reads.push(SeenRead {
                        name,
                        place: block.place(),
                        settings,
                        outputs: OutputUses::any(),
                    });
                    return reads;
                }
                for Instance { key, names } in &instances {
                    let key = key.as_ref().and_then(|key| key.text().ok());
                    let mut outputs = uses.of(position, key.as_deref(), instances.len() == 1);
                    outputs.required.retain(|name, _| !scope.has_default(block, names, name));
                    let settings = scope.read_settings(block, names, root);
                    reads.push(SeenRead {
                        name: name.clone(),
                        place: block.place(),
                        settings,
                        outputs,
                    });
                }
            }
        }
        reads
    }

    /// For a read that an engine has made for this root module. It does not tell how `tfe` was configured.
    pub fn settings_of(
        &self,
        kind: String,
        told: serde_json::Map<String, serde_json::Value>,
        workspace: String,
    ) -> ReadSettings {
        let mut config = if kind == "tfe" { self.tfe_settings() } else { BTreeMap::new() };
        config.extend(told.into_iter().map(|(name, value)| (name, Ok(value))));
        ReadSettings { kind, config, workspace }
    }

    fn tfe_settings(&self) -> BTreeMap<String, Result<serde_json::Value>> {
        let mut config = BTreeMap::new();
        for name in ["hostname", "organization"] {
            if let Some(expr) =
                self.module.tfe_provider.as_ref().and_then(|provider| provider.get(name))
            {
                config.insert(name.to_owned(), self.evaluate(expr));
            }
        }
        config
    }

    fn read_settings(&self, block: &Block, names: &Names, root: &Self) -> Result<ReadSettings> {
        let text = |name: &str| -> Result<Option<String>> {
            let Some(expr) = block.get(name) else { return Ok(None) };
            match self.evaluate_with(expr, names)? {
                Typed::Null(_) => Ok(None),
                value => Ok(Some(value.text().map_err(|stop| stop.at(expr.place()))?)),
            }
        };
        let missing = |name: &str| Problem::new(format!("it has no {name}"));
        if block.label() == "terraform_remote_state" {
            let kind = text("backend")?.ok_or_else(|| missing("backend"))?;
            let config = block.get("config").map(|config| self.members(config, names));
            return Ok(ReadSettings {
                kind,
                config: config.transpose()?.unwrap_or_default(),
                workspace: text("workspace")?.unwrap_or_else(|| "default".to_owned()),
            });
        }

        let mut config = root.tfe_settings();
        if let Some(organization) = text("organization")? {
            config.insert("organization".to_owned(), Ok(organization.into()));
        }
        let workspace = text("workspace")?.ok_or_else(|| missing("workspace"))?;
        Ok(ReadSettings { kind: "tfe".to_owned(), config, workspace })
    }

    /// Each member has its own outcome, so that an unknown credential does not hide the address.
    fn members(&self, expr: &Expr, names: &Names) -> Result<BTreeMap<String, Result<Value>>> {
        let config = self.evaluate_with(expr, names)?;
        let mut values = BTreeMap::new();
        if config.is_null() {
            return Ok(values);
        }
        for (name, value) in config.members().map_err(|stop| stop.at(expr.place()))? {
            let value = match value {
                // Only a local path can be made from the working directory, and it counts from there anyway.
                Typed::String(text) if text.starts_with(WORKING_DIRECTORY) => {
                    Typed::from(text.replacen(WORKING_DIRECTORY, ".", 1)).to_json()
                }
                other => other.to_json(),
            };
            values.insert(name.clone(), value.map_err(|stop| stop.at(expr.place()).into()));
        }
        Ok(values)
    }
}
