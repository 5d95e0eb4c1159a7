//! Compares what two plans do to resources and to outputs.

use super::{
    Difference, Plan, ResourceTypes,
    contents::{Contents, Step, actions, label, step},
    json::Json,
    types::Shape,
    values::{differing_attributes, fits},
};
use std::collections::{BTreeMap, BTreeSet};

pub fn of_resources(
    planned: &Contents,
    approved: &Contents,
    types: &ResourceTypes,
    has_begun: bool,
) -> Vec<Difference> {
    let approved: BTreeMap<_, _> =
        approved.changing_resources().map(|resource| (label(resource), resource)).collect();
    let mut differences = Vec::new();
    for resource in planned.changing_resources() {
        let address = label(resource);
        let text = match approved.get(&address) {
            Some(approved) => compare_resource(resource, approved, types, has_begun),
            None => Some(not_reviewed(resource.get("change"))),
        };
        differences.extend(text.map(|text| Difference::new(address, text)));
    }
    differences
}

/// The first way in which the change of a resource goes beyond the approved one.
fn compare_resource(
    resource: &Json,
    approved: &Json,
    types: &ResourceTypes,
    has_begun: bool,
) -> Option<String> {
    let (change, approved_change) = (resource.get("change"), approved.get("change"));
    let does_less = matches!(
        (step(approved_change), step(change)),
        (Step::Replace, Step::Update | Step::Nothing) | (Step::Update, Step::Nothing)
    );
    // A create that fails leaves nothing, or a tainted object.
    let finishes_create = has_begun
        && matches!(step(approved_change), Step::Create | Step::Replace)
        && (step(change) == Step::Create
            || (step(change) == Step::Replace
                && resource.get("action_reason").text() == "replace_because_tainted"));
    if !does_less && !finishes_create && actions(change) != actions(approved_change) {
        return Some(other_actions(change, approved_change));
    }
    if ["provider_name", "type"].iter().any(|name| resource.get(name) != approved.get(name)) {
        return Some("its provider or type is not the one in the review".into());
    }
    if resource.get("previous_address") != approved.get("previous_address") {
        return Some("it would not be moved as in the review".into());
    }
    if change.get("importing") != approved_change.get("importing") {
        return Some("it would not be imported as in the review".into());
    }

    let (before, approved_before) = (change.get("before"), approved_change.get("before"));
    if !finishes_create && before != approved_before {
        let names = differing_attributes(before, approved_before, &Shape::NoSets);
        return Some(format!("it has changed since the review{}", in_brackets(&names)));
    }
    if !finishes_create && change.get("before_identity") != approved_change.get("before_identity") {
        return Some("its identity has changed since the review".into());
    }

    let (Some(after), Some(approved_after)) = (after(change), after(approved_change)) else {
        return Some("its values cannot be compared".into());
    };
    let shape = types.of_resource(resource);
    if fits(&after, &approved_after, shape) {
        return None;
    }
    let mut names = differing_attributes(&after, &approved_after, shape);
    if does_less && !names.is_empty() {
        // The approved values may be those of a new object. The object that stays keeps some of
        // its own instead, and nobody needs to approve that.
        names.retain(|name| after.member(name) != before.member(name));
        if names.is_empty() {
            return None;
        }
    }
    Some(format!("it would get values that the review does not have{}", in_brackets(&names)))
}

pub fn of_outputs(planned: &Contents, approved: &Contents) -> Vec<Difference> {
    let approved: BTreeMap<_, _> = approved.changing_outputs().collect();
    let mut differences = Vec::new();
    for (name, change) in planned.changing_outputs() {
        let shape = Shape::of_type(planned.planned_outputs.get(name).get("type"));
        let text = match approved.get(name) {
            Some(approved) => compare_output(change, approved, &shape),
            None => Some(not_reviewed(change)),
        };
        differences.extend(text.map(|text| Difference::new(format!("output.{name}"), text)));
    }
    differences
}

/// An output has no attributes to name: even the keys at the top of its value may be secret.
fn compare_output(change: &Json, approved: &Json, shape: &Shape) -> Option<String> {
    if actions(change) != actions(approved) {
        return Some(other_actions(change, approved));
    }
    if change.get("before") != approved.get("before") {
        return Some("it has changed since the review".into());
    }
    match (after(change), after(approved)) {
        (Some(after), Some(approved_after)) if fits(&after, &approved_after, shape) => None,
        _ => Some("it would get a value that the review does not have".into()),
    }
}

/// Doing less is not always safe. A create and a delete at two addresses may be a pair, in which
/// the new object takes over from the old one.
pub fn missing_creates(planned: &Contents, approved: &Contents, plan: &Plan) -> Vec<Difference> {
    let is_removed =
        |resource: &&Json| matches!(step(resource.get("change")), Step::Delete | Step::Forget);
    let Some(removed) = planned.resources.iter().find(is_removed) else { return Vec::new() };

    // What the plan lists either exists or will be created. A targeted plan does not list all that
    // exists, so its state counts too.
    let mut present: BTreeSet<_> = planned.resources.iter().map(label).collect();
    let in_state = plan.prior_state.values.root_module.all_resources();
    present.extend(in_state.iter().map(|resource| resource.address.clone()));

    let mut differences = Vec::new();
    for resource in &approved.resources {
        let address = label(resource);
        if actions(resource.get("change")).contains(&"create") && !present.contains(&address) {
            let text = format!(
                "the review has it created, but it would not be, while {} would still be {}",
                label(removed),
                describe(removed.get("change"))
            );
            differences.push(Difference::new(address, text));
        }
    }
    differences
}

fn after(change: &Json) -> Option<Json> {
    change.get("after").with_unknowns(change.get("after_unknown"))
}

fn not_reviewed(change: &Json) -> String {
    format!("it would be {}, but the review has no change for it", describe(change))
}

fn other_actions(change: &Json, approved: &Json) -> String {
    format!("it would be {}, but the review has it {}", describe(change), describe(approved))
}

/// Completes "it would be …" for a change that does something.
fn describe(change: &Json) -> &'static str {
    match actions(change)[..] {
        ["no-op"] if *change.get("importing") != Json::Null => "imported",
        ["no-op"] => "moved",
        ["create"] => "created",
        ["update"] => "updated",
        ["delete"] => "destroyed",
        ["forget"] => "forgotten",
        ["delete", "create"] => "replaced",
        ["create", "delete"] => "replaced (creating the new one first)",
        ["forget", "create"] => "forgotten and then created anew",
        ["create", "forget"] => "created anew and then forgotten",
        _ => "changed in an unknown way",
    }
}

fn in_brackets(names: &[&str]) -> String {
    if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) }
}
