//! The states of other roots that a module reads, and which of their outputs it may use.

use super::{Scope, Value, mistyped, to_number, to_string, unknown};
use crate::{Expr, syntax::Block};
use hcl::edit::expr::Expression;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};
use tf_base::{Place, Problem, Result};

const MOST_INSTANCES: f64 = 1000.0;

/// One instance of a `terraform_remote_state` or a `tfe_outputs`.
pub struct SeenRead {
    pub place: Place,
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

type Instance = HashMap<&'static str, Rc<Value>>;

impl Scope {
    /// `root` is where the providers are configured.
    pub fn state_reads(&self, root: &Self) -> Vec<SeenRead> {
        let mut reads = Vec::new();
        for block in &self.module.state_readers {
            let outputs = used_outputs(&self.module.text, block);
            let mut add = |settings| {
                reads.push(SeenRead { place: block.place(), settings, outputs: outputs.clone() })
            };
            match self.instances(block) {
                Ok(instances) => {
                    for instance in instances {
                        self.instance.replace(instance);
                        add(self.read_settings(block, root));
                    }
                }
                // The address may be the same for every instance.
                Err(problem) => add(self.read_settings(block, root).and_then(|settings| {
                    if block.get("for_each").is_some() { Err(problem) } else { Ok(settings) }
                })),
            }
            self.instance.take();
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

    fn instances(&self, block: &Block) -> Result<Vec<Instance>> {
        if let Some(count) = block.get("count") {
            let count = to_number(self.evaluate(count)?)?;
            if count > MOST_INSTANCES {
                return Err(unknown("a count this large"));
            }
            let instance = |index: usize| [("count.index", Rc::new(index.into()))].into();
            return Ok((0..count as usize).map(instance).collect());
        }
        let Some(for_each) = block.get("for_each") else { return Ok(vec![Instance::new()]) };
        let pairs: Vec<(Value, Value)> = match self.collection(for_each)? {
            Value::Object(members) => {
                members.into_iter().map(|(key, value)| (key.into(), value)).collect()
            }
            Value::Array(items) => items.into_iter().map(|item| (item.clone(), item)).collect(),
            other => return Err(mistyped("a map or a set", &other)),
        };
        let instance =
            |(key, value)| [("each.key", Rc::new(key)), ("each.value", Rc::new(value))].into();
        Ok(pairs.into_iter().map(instance).collect())
    }

    /// Here, but not in general, a set may stand for the list that it is made from.
    fn collection(&self, expr: &Expr) -> Result<Value> {
        if let Expression::FuncCall(call) = expr.parse(true)?
            && matches!(call.name.name.as_str(), "toset" | "tomap")
            && let Some(argument) = call.args.get(0)
        {
            return self.expression(argument, 0).map_err(|problem| problem.at(expr.place()));
        }
        self.evaluate(expr)
    }

    fn read_settings(&self, block: &Block, root: &Self) -> Result<ReadSettings> {
        let text = |name: &str| -> Result<Option<String>> {
            match block.get(name).map(|expr| self.evaluate(expr)).transpose()? {
                None | Some(Value::Null) => Ok(None),
                Some(value) => to_string(value).map(Some),
            }
        };
        let missing = |name: &str| Problem::new(format!("it has no {name}"));
        if block.label() == "terraform_remote_state" {
            return Ok(ReadSettings {
                kind: text("backend")?.ok_or_else(|| missing("backend"))?,
                config: block
                    .get("config")
                    .map(|config| self.members(config))
                    .transpose()?
                    .unwrap_or_default(),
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

    /// Evaluates each member by itself, so that an unknown credential does not hide the address.
    fn members(&self, expr: &Expr) -> Result<BTreeMap<String, Result<Value>>> {
        let at_expr = |problem: Problem| problem.at(expr.place());
        let Expression::Object(members) = expr.parse(true)? else {
            return match self.evaluate(expr)? {
                Value::Object(members) => {
                    Ok(members.into_iter().map(|(name, value)| (name, Ok(value))).collect())
                }
                other => Err(at_expr(mistyped("an object", &other))),
            };
        };
        let mut values = BTreeMap::new();
        for (key, value) in &members {
            // Only a local path can be made from the working directory, and it counts from there anyway.
            let value = self.expression(value.expr(), 0).map(|value| match value.as_str() {
                Some(text) => text.replacen(super::WORKING_DIRECTORY, ".", 1).into(),
                None => value,
            });
            values.insert(self.key(key, 0).map_err(at_expr)?, value.map_err(at_expr));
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
