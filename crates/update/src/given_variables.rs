//! Asks Bazel which variables the binaries and plan tests give their roots, since those may choose modules.

use crate::rules::{self, Rule};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tf_address::path;
use tf_base::{Label, Result};
use tf_protocol::pins::GivenVariables;
use tf_workspace::Bazel;

const QUERY: &str =
    "kind('^((terraform|tofu)_(binary|plan_test|module)|alias|filegroup) rule', //...)";
const ATTRIBUTES: &str =
    "--proto:output_rule_attrs=actual,env,inputs,root,srcs,var_files,workspace";

/// Bazel refuses a cycle of aliases, but a query that does not follow them does not.
const MAX_DEPTH: usize = 16;

/// By the directory of the root. What cannot be loaded is left out.
pub fn by_root(bazel: &Bazel) -> Result<BTreeMap<String, BTreeSet<GivenVariables>>> {
    let rules = rules::parse(&bazel.query(QUERY, &[rules::OUTPUT, ATTRIBUTES])?.stdout)?;
    let by_label = Rules(rules.iter().map(|rule| (rule.name.as_str(), rule)).collect());
    let mut by_root = BTreeMap::<_, BTreeSet<_>>::new();
    for rule in &rules {
        let mut given = GivenVariables {
            inputs: rule.dict("inputs"),
            workspace: rule.text("workspace").to_owned(),
            ..GivenVariables::default()
        };
        given.add_env(rule.dict("env"));
        for label in rule.list("var_files") {
            given.var_files.extend(by_label.files(label, 0));
        }
        // A module is the directory of its files.
        if given != GivenVariables::default()
            && let Some(file) = by_label.files(rule.text("root"), 0).first()
        {
            by_root.entry(path::split(file).0.to_owned()).or_default().insert(given);
        }
    }
    Ok(by_root)
}

struct Rules<'a>(HashMap<&'a str, &'a Rule>);

impl Rules<'_> {
    /// The paths in the workspace that a label stands for.
    fn files(&self, label: &str, depth: usize) -> Vec<String> {
        let Some(rule) = self.0.get(label).filter(|_| depth < MAX_DEPTH) else {
            let label = Label::from_canonical(label);
            return if label.is_in_workspace() { vec![label.file_path()] } else { Vec::new() };
        };
        if rule.rule_class == "alias" {
            return self.files(rule.text("actual"), depth + 1);
        }
        rule.list("srcs").iter().flat_map(|label| self.files(label, depth + 1)).collect()
    }
}
