//! A plan as Markdown for a pull request. It holds addresses and attribute names, and never a value.

use super::{Action, Plan, Resource};
use std::collections::BTreeMap;
use tf_base::Label;
use tf_protocol::member::Counts;

/// Keeps the text within what a pull request's comment may hold.
const MAX_LISTING_BYTES: usize = 55_000;

impl Action {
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

impl Plan {
    pub fn to_markdown(&self, target: &Label, workspace: &str) -> String {
        let mut by_action: BTreeMap<Action, Vec<String>> = BTreeMap::new();
        for resource in &self.resource_changes {
            if let Some(action) = resource.action() {
                by_action.entry(action).or_default().push(describe(resource));
            }
        }
        let (mut counts, mut sections) = (Vec::new(), Vec::new());
        for (action, lines) in by_action {
            counts.push(format!("{} to {}", lines.len(), action.verb()));
            sections.push((format!("To {}", action.verb()), lines));
        }
        let outputs: Vec<_> = self.changing_outputs().iter().map(|name| code(name)).collect();
        if !outputs.is_empty() {
            let noun = if outputs.len() == 1 { "output" } else { "outputs" };
            counts.push(format!("{} {noun} to change", outputs.len()));
            sections.push(("Outputs".to_owned(), outputs));
        }
        let drifted = self.resource_drift.iter().filter(|resource| !resource.change.is_no_op());
        let drifted: Vec<_> = drifted.map(describe).collect();
        if !drifted.is_empty() {
            counts.push(format!("{} changed outside the configuration", drifted.len()));
            sections.push(("Changed outside the configuration".to_owned(), drifted));
        }

        let counts = if counts.is_empty() { "No changes".to_owned() } else { counts.join(", ") };
        let mut text = head(target, workspace, &counts);
        for (heading, lines) in sections {
            add_section(&mut text, &heading, &lines);
        }
        text
    }

    /// For a remote run whose plan cannot be had as JSON. `counts` are those that it printed.
    pub fn markdown_without_details(
        target: &Label,
        workspace: &str,
        has_changes: bool,
        counts: Option<Counts>,
    ) -> String {
        let verdict = match counts {
            _ if !has_changes => "No changes".to_owned(),
            Some(Counts { added, changed, destroyed }) => {
                format!("{added} to add, {changed} to change, {destroyed} to destroy")
            }
            None => "Changes".to_owned(),
        };
        head(target, workspace, &verdict)
            + "\nThe plan ran remotely, and its details are only in `plan.txt`.\n"
    }
}

fn head(target: &Label, workspace: &str, verdict: &str) -> String {
    let (target, workspace) = (code(target.as_str()), code(workspace));
    format!("## Plan for {target} in workspace {workspace}\n\n**{verdict}.**\n")
}

fn add_section(text: &mut String, heading: &str, lines: &[String]) {
    *text += &format!("\n### {heading}\n\n");
    for (index, line) in lines.iter().enumerate() {
        if text.len() + line.len() > MAX_LISTING_BYTES {
            *text += &format!("- and {} more, listed in `plan.txt`\n", lines.len() - index);
            break;
        }
        *text += &format!("- {line}\n");
    }
}

fn describe(resource: &Resource) -> String {
    let mut text = code(&resource.address);
    if resource.deposed.is_some() {
        text += ", only the old object that a replacement left";
    }
    if resource.change.importing.is_some() && !resource.change.is_no_op() {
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
    use serde_json::{Value, json};

    fn markdown(label: &str, workspace: &str, plan: &Value) -> String {
        let mut plan = plan.clone();
        plan["format_version"] = "1.2".into();
        let plan: Plan = serde_json::from_value(plan).unwrap();
        plan.to_markdown(&Label::new(label), workspace)
    }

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
        assert_eq!(markdown("//app:plan", "prod", &plan), expected);
    }

    #[test]
    fn drift_imports_and_deposed_objects_are_told_apart() {
        let [mut imported, mut deposed] =
            [change("a.imported", &["update"]), change("a.live", &["delete"])];
        imported["change"]["importing"] = json!({"id": "secret"});
        deposed["deposed"] = json!("1234");
        let plan = json!({"resource_changes": [imported, deposed], "resource_drift": [change("a.drifted", &["update"])]});
        let text = markdown("//a", "default", &plan);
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
        let text = markdown("//a", "default", &json!({ "resource_changes": changes }));
        assert!(
            text.len() < 60_000
                && text.contains("20000 to create")
                && text.ends_with("more, listed in `plan.txt`\n")
        );
    }
}
