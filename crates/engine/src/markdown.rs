//! Plans as Markdown for a pull request. Whatever comes from a user goes into a code span or a fenced
//! block, where nothing is markup.

use std::collections::BTreeMap;
use tf_protocol::overview::{Action, CheckResult, PlannedChange};

/// GitHub takes a comment of up to 65,536 characters. This leaves room for a heading of the caller's.
pub const MOST_BYTES: usize = 60_000;

/// One list for each action, under a heading that starts with `marks`.
pub fn changes_by_action(changes: &[PlannedChange], marks: &str, room: usize) -> String {
    let mut by_action: BTreeMap<Action, Vec<String>> = BTreeMap::new();
    for change in changes {
        by_action.entry(change.action).or_default().push(describe(change));
    }
    let mut text = String::new();
    for (action, items) in by_action {
        text += &format!("\n{marks} {} {}\n\n", items.len(), heading(action));
        text += &list(&items, room.saturating_sub(text.len()));
    }
    text
}

fn heading(action: Action) -> &'static str {
    match action {
        Action::Destroy => "to destroy",
        Action::Replace => "to replace",
        Action::Forget => "to forget",
        Action::Other => "of a kind that is not known here",
        Action::Invoke => "to invoke",
        Action::Update => "to update",
        Action::Create => "to create",
        Action::Import => "to import",
        Action::Move => "to move",
        Action::Read => "to read",
        Action::Output => "of the outputs to change",
        Action::Drift => "changed outside the configuration",
    }
}

/// As many of the items as fit in `room` bytes, and then how many do not.
pub fn list(items: &[String], room: usize) -> String {
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        if text.len() + item.len() > room {
            return text + &format!("- and {} more\n", items.len() - index);
        }
        text += &format!("- {item}\n");
    }
    text
}

pub fn describe(change: &PlannedChange) -> String {
    let mut text = code(&change.address);
    if change.is_deposed {
        text += ", only the old object that a replacement left";
    }
    if change.is_imported && change.action != Action::Import {
        text += ", after importing it";
    }
    if let Some(previous) = &change.moved_from {
        text += &format!(", moved from {}", code(previous));
    }
    if !change.causes.is_empty() {
        let causes: Vec<_> = change.causes.iter().map(|cause| code(cause)).collect();
        text += &format!(", because of {}", causes.join(", "));
    }
    text
}

/// Each check's verdict with what it printed, in about `room` bytes.
pub fn checks(results: &[CheckResult], room: usize) -> String {
    let mut text = String::new();
    for CheckResult { label, passed, output } in results {
        let verdict = if *passed { "passed" } else { "**vetoes this plan**" };
        text += &format!("\nThe check {} {verdict}.\n", code(label.as_str()));
        if !output.trim().is_empty() {
            text += &format!("\n{}", fenced(output, room / results.len()));
        }
    }
    text
}

/// A code span. Its fence is longer than any run of backticks in it.
pub fn code(text: &str) -> String {
    let text: String = text
        .chars()
        .map(|c| if c.is_control() { c.escape_default().collect() } else { c.to_string() })
        .collect();
    let longest_run = longest_run_of_backticks(&text);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A code span for a table, where even there a bar would end the cell.
pub fn code_in_table(text: &str) -> String {
    code(text).replace('|', "\\|")
}

/// A fenced block with as much of the start of `text` as fits in about `room` bytes.
pub fn fenced(text: &str, room: usize) -> String {
    let text = text.trim_matches('\n').trim_end();
    // The two fences count too, and a text can make them as long as itself.
    let room = room.saturating_sub(2 * longest_run_of_backticks(text));
    let end = (0..=room.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    let (kept, rest) = text.split_at(end);
    let fence = "`".repeat(longest_run_of_backticks(kept).max(2) + 1);
    let cut = if rest.is_empty() {
        String::new()
    } else {
        format!("\n[{} more lines are left out]", rest.lines().count())
    };
    format!("{fence}text\n{kept}{cut}\n{fence}\n")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plan;
    use serde_json::{Value, json};

    fn markdown(mut plan: Value) -> String {
        plan["format_version"] = "1.2".into();
        changes_by_action(
            &Plan::parse(&plan.to_string()).unwrap().overview(true).changes,
            "###",
            5000,
        )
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
        let expected = "\n### 1 to destroy\n\n- `a.old`\n\n### 1 to replace\n\n- `a.replaced`, because of `triggers`\n\n\
            ### 1 to create\n\n- `` a.new[\"`<b>\\n# x\"] ``\n\n### 1 of the outputs to change\n\n- `token`\n";
        assert_eq!(markdown(plan), expected);
    }

    #[test]
    fn drift_imports_and_deposed_objects_are_told_apart() {
        let [mut imported, mut deposed] =
            [change("a.imported", &["update"]), change("a.live", &["delete"])];
        imported["change"]["importing"] = json!({"id": "secret"});
        deposed["deposed"] = json!("1234");
        let text = markdown(
            json!({"resource_changes": [imported, deposed], "resource_drift": [change("a.drifted", &["update"])]}),
        );
        for expected in [
            "`a.imported`, after importing it",
            "`a.live`, only the old object",
            "1 changed outside the configuration",
        ] {
            assert!(text.contains(expected), "{text}");
        }
    }

    #[test]
    fn a_huge_plan_keeps_to_its_room() {
        let changes: Vec<_> =
            (0..20_000).map(|n| change(&format!("a.b[{n}]"), &["create"])).collect();
        let text = markdown(json!({ "resource_changes": changes }));
        assert!(text.len() < 5100 && text.contains("20000 to create") && text.ends_with(" more\n"));
    }

    #[test]
    fn a_block_cannot_be_closed_from_inside_and_is_cut_between_characters() {
        assert_eq!(fenced("a\n```\n</details>", 100), "````text\na\n```\n</details>\n````\n");
        assert_eq!(fenced("éé\nb", 3), "```text\né\n[2 more lines are left out]\n```\n");
        assert!(fenced(&"`".repeat(1000), 300).len() < 400);
    }
}
