//! Compares the actions that two plans invoke.

use super::{Difference, ResourceTypes, contents::Contents, json::Json, values::fits};

/// Together these say which action is invoked, and by what.
const IDENTITY: [&str; 5] =
    ["address", "invoke_action_trigger", "lifecycle_action_trigger", "provider_name", "type"];

pub fn differences(
    planned: &Contents,
    approved: &Contents,
    types: &ResourceTypes,
) -> Vec<Difference> {
    // An approved invocation approves one final invocation, and no second one.
    let mut unused = Vec::from_iter(&approved.invocations);
    let mut differences = Vec::new();
    for invocation in &planned.invocations {
        let is_same =
            |other: &&Json| IDENTITY.iter().all(|name| invocation.get(name) == other.get(name));
        let approves = |other: &&Json| {
            is_same(other)
                && match (configuration(invocation), configuration(other)) {
                    (Some(own), Some(other)) => fits(&own, &other, types.of_action(invocation)),
                    _ => false,
                }
        };
        if let Some(position) = unused.iter().position(approves) {
            unused.remove(position);
            continue;
        }
        let text = if unused.iter().any(is_same) {
            "it would be invoked with values that the review does not have"
        } else {
            "it would be invoked, but the review does not have this invocation"
        };
        differences.push(Difference::new(invocation.get("address").text(), text));
    }
    differences
}

fn configuration(invocation: &Json) -> Option<Json> {
    let marks = invocation.get("config_unknown");
    match invocation.get("config_values") {
        // The engine may leave out a configuration of which nothing is known.
        Json::Null => Json::Object(Default::default()).with_unknowns(marks),
        values => values.with_unknowns(marks),
    }
}
