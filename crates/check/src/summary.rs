//! A plan as Markdown for a pull request. It holds addresses and attribute names, and never a value.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// Keeps the text within what a pull request's comment may hold.
const MAX_LISTING_BYTES: usize = 55_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    resource_changes: Vec<Resource>,
    resource_drift: Vec<Resource>,
    output_changes: BTreeMap<String, Change>,
}

#[derive(Deserialize)]
struct Resource {
    address: String,
    previous_address: Option<String>,
    deposed: Option<String>,
    change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    replace_paths: Vec<Vec<Value>>,
    importing: Option<Value>,
}

/// In the order of what a reviewer must not miss.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Destroy,
    Replace,
    Forget,
    Update,
    Create,
    Import,
    Move,
    Read,
    Other,
}

impl Action {
    fn of(resource: &Resource) -> Option<Self> {
        let actions: Vec<_> = resource.change.actions.iter().map(String::as_str).collect();
        Some(match actions[..] {
            ["no-op"] if resource.change.importing.is_some() => Self::Import,
            ["no-op"] if resource.previous_address.is_some() => Self::Move,
            ["no-op"] => return None,
            ["delete"] => Self::Destroy,
            ["delete" | "forget", "create"] | ["create", "delete" | "forget"] => Self::Replace,
            ["forget"] => Self::Forget,
            ["update"] => Self::Update,
            ["create"] => Self::Create,
            ["read"] => Self::Read,
            _ => Self::Other,
        })
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Destroy => "destroy",
            Self::Replace => "replace",
            Self::Forget => "forget",
            Self::Update => "update",
            Self::Create => "create",
            Self::Import => "import",
            Self::Move => "move",
            Self::Read => "read",
            Self::Other => "change otherwise",
        }
    }
}

pub fn markdown(label: &str, workspace: &str, plan_json: &str) -> Result<String> {
    let plan: Plan =
        serde_json::from_str(plan_json).context("cannot read the engine's plan.json")?;
    let mut by_action: BTreeMap<Action, Vec<String>> = BTreeMap::new();
    for resource in &plan.resource_changes {
        if let Some(action) = Action::of(resource) {
            by_action.entry(action).or_default().push(describe(resource));
        }
    }
    let outputs = plan.output_changes.iter().filter(|(_, change)| change.actions != ["no-op"]);
    let outputs: Vec<_> = outputs.map(|(name, _)| code(name)).collect();

    let mut counts: Vec<_> = by_action
        .iter()
        .map(|(action, lines)| format!("{} to {}", lines.len(), action.verb()))
        .collect();
    counts.extend((!outputs.is_empty()).then(|| {
        format!("{} output{} to change", outputs.len(), if outputs.len() == 1 { "" } else { "s" })
    }));
    let drifted: Vec<_> = plan
        .resource_drift
        .iter()
        .filter(|resource| resource.change.actions != ["no-op"])
        .map(describe)
        .collect();
    counts.extend(
        (!drifted.is_empty())
            .then(|| format!("{} changed outside the configuration", drifted.len())),
    );
    let counts = if counts.is_empty() { "No changes".to_owned() } else { counts.join(", ") };
    let mut text =
        format!("## Plan for {} in workspace {}\n\n**{counts}.**\n", code(label), code(workspace));

    let sections =
        by_action.into_iter().map(|(action, lines)| (format!("To {}", action.verb()), lines));
    for (heading, lines) in sections
        .chain([
            ("Outputs".to_owned(), outputs),
            ("Changed outside the configuration".to_owned(), drifted),
        ])
        .filter(|(_, lines)| !lines.is_empty())
    {
        text += &format!("\n### {heading}\n\n");
        for (index, line) in lines.iter().enumerate() {
            if text.len() + line.len() > MAX_LISTING_BYTES {
                text += &format!("- and {} more, listed in `plan.txt`\n", lines.len() - index);
                break;
            }
            text += &format!("- {line}\n");
        }
    }
    Ok(text)
}

fn describe(resource: &Resource) -> String {
    let mut text = code(&resource.address);
    if resource.deposed.is_some() {
        text += ", only the old object that a replacement left";
    }
    if resource.change.importing.is_some() && resource.change.actions != ["no-op"] {
        text += ", after importing it";
    }
    if let Some(previous) = &resource.previous_address {
        text += &format!(", moved from {}", code(previous));
    }
    // Deeper steps of a path may be the keys of a sensitive map.
    let mut causes: Vec<_> = resource
        .change
        .replace_paths
        .iter()
        .filter_map(|path| path.first()?.as_str())
        .map(code)
        .collect();
    causes.dedup();
    if !causes.is_empty() {
        text += &format!(", because of {}", causes.join(", "));
    }
    text
}

/// A code span, inside which nothing is markup. Its fence is longer than any run of backticks in it.
fn code(text: &str) -> String {
    let text: String = text
        .chars()
        .map(|c| if c.is_control() { c.escape_default().collect() } else { c.to_string() })
        .collect();
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn change(address: &str, actions: &[&str]) -> Value {
        json!({"address": address, "change": {"actions": actions, "after": {"password": "secret"}}})
    }

    #[test]
    fn destroys_come_first_and_text_stays_text() {
        let mut replaced = change("a.replaced", &["create", "delete"]);
        replaced["change"]["replace_paths"] = json!([["triggers", "secret"]]);
        let plan = json!({
            "resource_changes": [change("a.new[\"`<b>\n# x\"]", &["create"]), change("a.same", &["no-op"]), replaced, change("a.old", &["delete"])],
            "output_changes": {"token": {"actions": ["update"], "after": "secret"}},
        });
        let expected = "## Plan for `//app:plan` in workspace `prod`\n\n\
            **1 to destroy, 1 to replace, 1 to create, 1 output to change.**\n\n\
            ### To destroy\n\n- `a.old`\n\n### To replace\n\n- `a.replaced`, because of `triggers`\n\n\
            ### To create\n\n- `` a.new[\"`<b>\\n# x\"] ``\n\n### Outputs\n\n- `token`\n";
        assert_eq!(markdown("//app:plan", "prod", &plan.to_string()).unwrap(), expected);
    }

    #[test]
    fn drift_imports_and_deposed_objects_are_told_apart() {
        let [mut imported, mut deposed] =
            [change("a.imported", &["update"]), change("a.live", &["delete"])];
        imported["change"]["importing"] = json!({"id": "secret"});
        deposed["deposed"] = json!("1234");
        let plan = json!({"resource_changes": [imported, deposed], "resource_drift": [change("a.drifted", &["update"])]});
        let text = markdown("//a", "default", &plan.to_string()).unwrap();
        for expected in [
            "`a.imported`, after importing it",
            "`a.live`, only the old object",
            "1 changed outside the configuration",
        ] {
            assert!(text.contains(expected), "{text}");
        }
    }

    #[test]
    fn a_huge_plan_still_fits_in_a_comment() {
        let changes: Vec<_> =
            (0..20_000).map(|n| change(&format!("a.b[{n}]"), &["create"])).collect();
        let text = markdown("//a", "default", &json!({ "resource_changes": changes }).to_string())
            .unwrap();
        assert!(
            text.len() < 60_000
                && text.contains("20000 to create")
                && text.ends_with("more, listed in `plan.txt`\n")
        );
    }
}
