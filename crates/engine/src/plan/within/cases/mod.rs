//! Tables of an approved plan, a final plan, and the differences between them.

mod plans;
mod resources;
mod values;

use super::*;
use serde_json::{Value, json};

/// What a row expects if the final plan is within the approved one.
const WITHIN: &str = "";

fn parse(plan: &Value) -> Plan {
    Plan::parse(&with(plan.clone(), "/format_version", json!("1.2")).to_string()).unwrap()
}

/// Sets the member at a JSON pointer.
fn with(mut object: Value, pointer: &str, member: Value) -> Value {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    object.pointer_mut(parent).unwrap()[name] = member;
    object
}

/// A change of `x.a`. `actions` are separated by spaces.
fn resource(actions: &str, before: Value, after: Value) -> Value {
    json!({
        "address": "x.a", "mode": "managed", "type": "x", "name": "a", "provider_name": "p",
        "change": change(actions, before, after),
    })
}

/// In `after`, the string `?` stands for an unknown.
fn change(actions: &str, before: Value, after: Value) -> Value {
    let actions = Vec::from_iter(actions.split(' '));
    json!({"actions": actions, "before": before, "after": known(&after), "after_unknown": marks(&after)})
}

fn known(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(known).collect(),
        Value::Object(members) => {
            let members = members.iter().filter(|(_, member)| *member != "?");
            members.map(|(name, member)| (name.clone(), known(member))).collect()
        }
        _ if value == "?" => Value::Null,
        _ => value.clone(),
    }
}

fn marks(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(marks).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), marks(member))).collect()
        }
        _ => json!(value == "?"),
    }
}

fn plan(resources: &[&Value]) -> Value {
    json!({"resource_changes": resources})
}

/// The differences, a line each. The stored form of the approved plan must give the same ones.
#[track_caller]
fn compare(approved: &Plan, planned: &Plan, types: &ResourceTypes) -> String {
    let ignored = BTreeSet::from(["ignored".to_owned()]);
    let differences = planned.differences_from(approved, types, &ignored);
    let stored = Plan::parse(&approved.to_approved_json()).unwrap();
    assert_eq!(planned.differences_from(&stored, types, &ignored), differences);
    Vec::from_iter(differences.iter().map(Difference::to_string)).join("\n")
}

#[track_caller]
fn check(approved: &Value, planned: &Value, expected: &str) {
    let found = compare(&parse(approved), &parse(planned), &ResourceTypes::default());
    assert_eq!(found, expected, "\napproved: {approved}\nfinal: {planned}");
}
