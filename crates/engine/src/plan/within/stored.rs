//! Cuts a plan down to what the approved side of a comparison needs.

use super::{
    Plan,
    contents::{CHANGE, Contents, INVOCATION, Members, RESOURCE, Step, is_left_alone, step},
    json::Json,
};
use std::collections::BTreeMap;

type Object = BTreeMap<String, Json>;

impl Plan {
    /// Only what [`Plan::differences_from`] needs of an approved plan. [`Plan::parse`] reads it back,
    /// and comparing with that gives the same answer as comparing with the whole plan.
    ///
    /// Users store this text, so later releases must still be able to read it. It holds the root's
    /// variables and the values of all that changes, with sensitive ones in the clear, so it needs
    /// the same protection as a plan file.
    pub fn to_approved_json(&self) -> String {
        // A plan that cannot be read gets a part that we do not model, and so approves nothing.
        let contents = Contents::read(self).unwrap_or_else(|| Contents {
            unknown_parts: vec!["unreadable".to_owned()],
            ..Contents::default()
        });
        let resources = contents.resources.iter().filter_map(stored_resource);
        let outputs = contents.outputs.members().filter_map(stored_output);
        let invocations = contents.invocations.iter();
        let invocations = invocations.map(|invocation| Json::Object(cut(invocation, &INVOCATION)));
        let variables = contents.variables.members();
        let variables = variables.map(|(name, variable)| (name.clone(), variable.clone()));

        let mut plan = Object::from([
            ("format_version".into(), Json::Text(self._format_version.clone())),
            ("resource_changes".into(), Json::Array(resources.collect())),
            ("output_changes".into(), Json::Object(outputs.collect())),
            ("action_invocations".into(), Json::Array(invocations.collect())),
            ("variables".into(), Json::Object(variables.collect())),
        ]);
        plan.extend(contents.unknown_parts.iter().map(|name| (name.clone(), Json::Bool(true))));
        // This cannot fail. If it did, `Plan::parse` would refuse the empty text.
        serde_json::to_string(&plan).unwrap_or_default()
    }
}

fn stored_resource(resource: &Json) -> Option<Json> {
    let change = resource.get("change");
    let is_idle = is_left_alone(resource);
    if is_idle && RESOURCE.unmodelled(resource).is_empty() && CHANGE.unmodelled(change).is_empty() {
        return None;
    }
    let mut stored = cut(resource, &RESOURCE);
    stored.insert("change".into(), stored_change(change, is_idle));
    Some(Json::Object(stored))
}

fn stored_output((name, change): (&String, &Json)) -> Option<(String, Json)> {
    let is_idle = step(change) == Step::Nothing;
    if is_idle && CHANGE.unmodelled(change).is_empty() {
        return None;
    }
    Some((name.clone(), stored_change(change, is_idle)))
}

/// A change that does nothing is stored only for its unmodelled members, and needs no values.
fn stored_change(change: &Json, is_idle: bool) -> Json {
    let mut stored = cut(change, &CHANGE);
    if is_idle {
        stored.retain(|name, _| name == "actions" || !CHANGE.compared.contains(&name.as_str()));
    }
    Json::Object(stored)
}

/// Keeps the members that are compared. An unmodelled one keeps its name, so that it still counts.
fn cut(object: &Json, members: &Members) -> Object {
    let mut kept = Object::new();
    for (name, member) in object.members() {
        if members.compared.contains(&name.as_str()) {
            kept.insert(name.clone(), member.clone());
        }
    }
    for name in members.unmodelled(object) {
        kept.insert(name.to_owned(), Json::Bool(true));
    }
    kept
}
