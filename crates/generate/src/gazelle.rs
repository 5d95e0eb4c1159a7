//! Describes the whole workspace to the Gazelle language, as one JSON document on stdout.

use crate::{
    plan::{Plan, Rule, Value},
    survey::Survey,
};
use anyhow::Result;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use tf_manifest::{Problem, Problems};

pub fn describe(survey: &Survey) -> Result<i32> {
    // A bad directive would put the wrong targets into every directory below it.
    Problems::check(
        survey
            .checkout
            .directories
            .values()
            .flat_map(|directory| directory.problems.clone())
            .collect(),
    )?;
    let plan = Plan::of(survey, |_| true);
    let is_gazelles =
        |rule: &&Rule| !rule.kind.ends_with("_test") || rule.kind.ends_with("_providers_lock_test");
    let packages: BTreeMap<_, _> = (plan.packages.iter())
        .map(|(dir, rules)| {
            let is_whole = survey.modules.get(dir).is_none_or(|module| module.is_whole);
            (dir, json!({"is_whole": is_whole, "rules": rules.iter().filter(is_gazelles).map(describe_rule).collect::<Vec<_>>()}))
        })
        .collect();
    let notes: BTreeSet<_> =
        plan.problems.iter().chain(&plan.warnings).map(Problem::to_string).collect();
    serde_json::to_writer(
        std::io::BufWriter::new(std::io::stdout()),
        &json!({"notes": notes, "packages": packages}),
    )?;
    Ok(0)
}

fn describe_rule(rule: &Rule) -> serde_json::Value {
    let (mut strings, mut lists) = (BTreeMap::new(), BTreeMap::new());
    for (name, value) in &rule.attributes {
        match value {
            Value::Text(text) => drop(strings.insert(name, text)),
            Value::Files(files) => {
                drop(lists.insert(
                    name,
                    files.matched.iter().chain(&files.listed).collect::<BTreeSet<_>>(),
                ))
            }
        }
    }
    json!({"kind": rule.kind, "name": rule.name, "strings": strings, "lists": lists, "visibility": rule.visibility})
}
