//! Rules as `bazel query` describes them.

use serde::Deserialize;
use std::collections::BTreeMap;
use tf_base::{Context, Label, Result};

pub const OUTPUT: &str = "--output=streamed_jsonproto";

#[derive(Deserialize)]
struct Target {
    rule: Rule,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub name: Label,
    pub rule_class: String,
    #[serde(default)]
    attribute: Vec<Attribute>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attribute {
    name: String,
    string_list_value: Vec<String>,
    string_dict_value: Vec<Member>,
    string_value: String,
    pub boolean_value: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Member {
    key: String,
    value: String,
}

/// Reads the answer to a query that asks only for rules.
pub fn parse(answer: &str) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for line in answer.lines() {
        let Target { rule } = serde_json::from_str(line).context("cannot read Bazel's answer")?;
        rules.push(rule);
    }
    Ok(rules)
}

impl Rule {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).map_or("", |attribute| &attribute.string_value)
    }

    pub fn list(&self, name: &str) -> &[String] {
        self.get(name).map_or(&[], |attribute| &attribute.string_list_value)
    }

    pub fn dict(&self, name: &str) -> BTreeMap<String, String> {
        let members = self.get(name).into_iter().flat_map(|attribute| &attribute.string_dict_value);
        members.map(|member| (member.key.clone(), member.value.clone())).collect()
    }
}
