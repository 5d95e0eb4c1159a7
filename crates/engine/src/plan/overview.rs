//! Lists and counts what a plan does.

use super::{Plan, Resource};
use tf_protocol::overview::{Action, Counts, Overview, PlannedChange};

impl Plan {
    /// `has_changes` is what the engine's exit code has said. It is believed even if we find none.
    pub fn overview(&self, has_changes: bool) -> Overview {
        let (mut counts, mut changes) = (Counts::default(), Vec::new());
        for resource in &self.resource_changes {
            let Some(action) = resource.action() else { continue };
            if resource.mode != "data" {
                let count = |planned: &str| {
                    usize::from(resource.change.actions.iter().any(|action| action == planned))
                };
                counts.added += count("create");
                counts.changed += count("update");
                counts.destroyed += count("delete");
                counts.forgotten += count("forget");
                counts.replaced += usize::from(action == Action::Replace);
            }
            counts.imported += usize::from(resource.change.importing.is_some());
            counts.moved += usize::from(resource.previous_address.is_some());
            changes.push(describe(action, resource));
        }
        let drifted = self.resource_drift.iter().filter(|resource| !resource.change.is_no_op());
        changes.extend(drifted.map(|resource| describe(Action::Drift, resource)));
        changes.extend(
            self.action_invocations
                .iter()
                .map(|invoked| PlannedChange::new(Action::Invoke, &invoked.address)),
        );
        changes.extend(
            self.changing_outputs().iter().map(|name| PlannedChange::new(Action::Output, name)),
        );
        changes
            .extend(self.unknown_parts.iter().map(|name| PlannedChange::new(Action::Other, name)));

        let count = |action| changes.iter().filter(|change| change.action == action).count();
        counts.actions = count(Action::Invoke);
        counts.outputs = count(Action::Output);
        counts.other = count(Action::Other);
        counts.drifted = count(Action::Drift);
        if has_changes && counts == Counts::default() {
            counts.other = 1;
        }
        changes.sort_by_key(|change| change.action);
        Overview { counts, changes }
    }
}

impl Resource {
    /// `None` if the plan leaves the resource alone.
    pub(super) fn action(&self) -> Option<Action> {
        let actions: Vec<_> = self.change.actions.iter().map(String::as_str).collect();
        Some(match actions[..] {
            // It is opened and closed in every run, and nothing of it lasts.
            _ if self.mode == "ephemeral" => return None,
            ["no-op"] if self.change.importing.is_some() => Action::Import,
            ["no-op"] if self.previous_address.is_some() => Action::Move,
            ["no-op"] => return None,
            ["delete"] => Action::Destroy,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Action::Replace,
            ["forget"] => Action::Forget,
            ["update"] => Action::Update,
            ["create"] => Action::Create,
            ["read"] => Action::Read,
            _ => Action::Other,
        })
    }
}

fn describe(action: Action, resource: &Resource) -> PlannedChange {
    // Deeper steps of a path may be the keys of a sensitive map.
    let paths = resource.change.replace_paths.iter();
    let mut causes: Vec<_> =
        paths.filter_map(|path| path.first()?.as_str()).map(str::to_owned).collect();
    causes.dedup();
    PlannedChange {
        moved_from: resource.previous_address.clone(),
        is_imported: resource.change.importing.is_some(),
        is_deposed: resource.deposed.is_some(),
        causes,
        ..PlannedChange::new(action, &resource.address)
    }
}

/// What a plan's last line says, for a plan that cannot be had as JSON.
pub fn printed_overview(stdout: &str) -> Option<Overview> {
    let line = stdout.lines().rfind(|line| line.contains("Plan:") && line.contains(" to add"))?;
    let count = |verb: &str| {
        let before = line.split_once(&format!(" to {verb}"))?.0;
        before.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    let mut counts = Counts {
        added: count("add")?,
        changed: count("change")?,
        destroyed: count("destroy")?,
        imported: count("import").unwrap_or(0),
        forgotten: count("forget").unwrap_or(0),
        actions: count("invoke").unwrap_or(0),
        ..Counts::default()
    };
    counts.other = usize::from(!counts.has_changes());
    Some(Overview { counts, changes: Vec::new() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn counts(mut plan: Value, has_changes: bool) -> String {
        plan["format_version"] = "1.2".into();
        Plan::parse(&plan.to_string()).unwrap().overview(has_changes).counts.others().join(", ")
    }

    #[test]
    fn what_we_do_not_model_is_a_change() {
        let novel = json!({"address": "a.b", "mode": "managed", "change": {"actions": ["adopt"]}});
        for plan in [
            json!({"deferred_changes": [{"reason": "unknown"}]}),
            json!({"migrations": {"a": 1}}),
            json!({"errored": true}),
            json!({"resource_changes": [novel]}),
        ] {
            assert_eq!(counts(plan, false), "1 other change");
        }
        assert_eq!(counts(json!({}), true), "1 other change");
        assert_eq!(
            counts(json!({"migrations": [], "errored": false, "timestamp": "now"}), false),
            ""
        );
    }

    #[test]
    fn actions_are_counted() {
        let plan =
            json!({"action_invocations": [{"address": "action.a.b"}, {"address": "action.a.c"}]});
        assert_eq!(counts(plan, true), "2 actions to invoke");
    }
}
