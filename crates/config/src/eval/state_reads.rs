//! The states of other roots that a module reads, and which of their outputs it may use.

use super::{Names, Outcome, Scope, Typed, Value, WORKING_DIRECTORY, instances::check_count};
use crate::{Expr, syntax::Block};
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_base::{Place, Problem, Result};

/// One instance of a `terraform_remote_state` or a `tfe_outputs`, in one instance of its module.
pub struct SeenRead {
    pub place: Place,
    /// The block's own `each.key` or `count.index`. It is absent if the block has neither, or if its
    /// instances cannot be known, so that this read stands for all of them.
    pub key: Option<Value>,
    pub settings: Result<ReadSettings>,
    /// `None` if it may use any.
    pub outputs: Option<BTreeSet<String>>,
}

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
        let scopes = self.module_instances();
        for block in &self.module.state_readers {
            let outputs = used_outputs(&self.module.text, block);
            let mut add = |key, settings| {
                reads.push(SeenRead {
                    place: block.place(),
                    key,
                    settings,
                    outputs: outputs.clone(),
                })
            };
            let mut instances = scopes.iter().flat_map(|scope| {
                scope.instances(&block.body.attributes).into_iter().map(move |each| (scope, each))
            });
            let mut count = 0;
            let walked = instances.try_for_each(|(scope, instance)| {
                count += 1;
                check_count(count)?;
                let key = instance.key.and_then(|key| key.to_json().ok());
                add(key, scope.read_settings(block, &instance.names, root));
                Outcome::Ok(())
            });
            if let Err(stop) = walked {
                add(None, Err(stop.at(block.place()).into()));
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

/// Searches the module's text, so a mention in a comment counts too.
fn used_outputs(text: &str, block: &Block) -> Option<BTreeSet<String>> {
    let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let reference = block.labels.join(".");
    let mut outputs = BTreeSet::new();
    for (at, _) in text.match_indices(&reference) {
        let mut rest = &text[at + reference.len()..];
        if rest.starts_with(is_in_name) {
            continue;
        }
        if let Some(index) = rest.strip_prefix('[') {
            rest = index.split_once(']')?.1;
        }
        let rest = [".outputs", ".values", ".nonsensitive_values"]
            .iter()
            .find_map(|name| rest.strip_prefix(name))?;
        let name = match rest.strip_prefix("[\"") {
            Some(quoted) => {
                quoted.split_once("\"]").filter(|(name, _)| name.chars().all(is_in_name))?.0
            }
            None => rest
                .strip_prefix('.')?
                .split(|c| !is_in_name(c))
                .next()
                .filter(|name| !name.is_empty())?,
        };
        outputs.insert(name.to_owned());
    }
    // A use that is spelled in some way that we do not see must not pass for none.
    if outputs.is_empty() { None } else { Some(outputs) }
}
