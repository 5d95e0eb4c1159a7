//! The summary as one comment on a pull request.
//!
//! Each part may take a share of the room that the parts before it have left. So what matters most
//! comes first and is cut last, and the plans' own text gets whatever remains.

use super::{RootStatus, RootSummary, Summary};
use crate::table::IF_STATE_IS_EMPTY;
use tf_engine::{
    markdown::{self, MOST_BYTES, code, code_in_table, fenced},
    printed::gist,
};
use tf_protocol::overview::{Action, Counts};

/// A root's details are not worth folding with less room than this.
const LEAST_ROOM_FOR_DETAILS: usize = 600;

impl Summary {
    pub(super) fn to_markdown(&self) -> String {
        let mut text = self.headline();
        let share = |text: &str, part: usize| MOST_BYTES.saturating_sub(text.len()) / part;
        if let Some(error) = &self.error {
            text += &format!("\n### The stack has failed\n\n{}", fenced(error, share(&text, 4)));
        }
        text += &section("Destroyed or replaced", &self.losses(), share(&text, 3));
        let findings = self.across_roots.iter().map(|finding| finding.describe(code));
        text += &section("Across roots", &Vec::from_iter(findings), share(&text, 5));
        text += &section("Beyond the review", &self.differences(), share(&text, 5));
        text += &section(
            "Left without a root",
            &Vec::from_iter(self.orphaned.iter().map(|orphan| orphan.describe(code))),
            share(&text, 6),
        );
        let not_planned =
            |dir: &String| format!("{} has changed, but has no target. Run `generate`", code(dir));
        text += &section(
            "Not planned",
            &Vec::from_iter(self.without_target.iter().map(not_planned)),
            share(&text, 6),
        );
        text += &self.table(share(&text, 3));
        text += &section("Needs attention", &self.notices(), share(&text, 4));

        let detailed: Vec<_> = self.roots.iter().filter(|root| root.has_details()).collect();
        let rooms = divide(
            share(&text, 1),
            &Vec::from_iter(detailed.iter().map(|root| root.details(MOST_BYTES).len())),
        );
        let mut left_out = 0;
        for (root, room) in detailed.iter().zip(rooms) {
            match root.details(room) {
                details if room > 0 && text.len() + details.len() <= MOST_BYTES => text += &details,
                _ => left_out += 1,
            }
        }
        if left_out > 0 {
            text += &format!(
                "\nThe details of {left_out} more do not fit here. The summary's JSON and the log have them.\n"
            );
        }
        text
    }

    fn losses(&self) -> Vec<String> {
        let mut items = Vec::new();
        for (action, [present, past]) in [
            (Action::Destroy, ["destroys", "has destroyed"]),
            (Action::Replace, ["replaces", "has replaced"]),
        ] {
            for root in &self.roots {
                let verb = if root.status == RootStatus::Applied { past } else { present };
                let mark = match root.status {
                    RootStatus::Waiting => " (preview)",
                    RootStatus::NeedsApproval => " (not applied)",
                    _ => "",
                };
                let lost = root.shown().changes.iter().filter(|change| change.action == action);
                items.extend(lost.map(|change| {
                    format!(
                        "{} {verb} {}{mark}",
                        code(root.label.as_str()),
                        markdown::describe(change)
                    )
                }));
            }
        }
        for root in self.roots.iter().filter(|root| root.shown().changes.is_empty()) {
            if let Some(Counts { destroyed: destroyed @ 1.., .. }) = root.shown().counts {
                items.push(format!(
                    "{} destroys or replaces {destroyed}, which only its plan's text names",
                    code(root.label.as_str())
                ));
            }
        }
        items
    }

    fn differences(&self) -> Vec<String> {
        let mut items = Vec::new();
        for root in &self.roots {
            let label = code(root.label.as_str());
            items.extend(root.differences.iter().map(|line| format!("{label}: {}", code(line))));
        }
        items
    }

    fn table(&self, room: usize) -> String {
        if self.roots.is_empty() {
            return String::new();
        }
        let mut text =
            "\n| Root | Result | Add | Change | Destroy | Also |\n|---|---|--:|--:|--:|---|\n"
                .to_owned();
        for (index, root) in self.roots.iter().enumerate() {
            let [added, changed, destroyed] = match root.shown().counts {
                Some(counts) => {
                    [counts.added, counts.changed, counts.destroyed].map(|count| count.to_string())
                }
                None => Default::default(),
            };
            let (label, result) = (code_in_table(root.label.as_str()), root.result());
            let others = root.shown().counts.unwrap_or_default().others().join(", ");
            let row =
                format!("| {label} | {result} | {added} | {changed} | {destroyed} | {others} |\n");
            if text.len() + row.len() > room {
                return text + &format!("| and {} more | | | | | |\n", self.roots.len() - index);
            }
            text += &row;
        }
        text
    }

    fn notices(&self) -> Vec<String> {
        let mut items = Vec::new();
        for root in &self.roots {
            let label = code(root.label.as_str());
            for check in root.shown().checks.iter().filter(|check| !check.passed) {
                items.push(format!("{label} is vetoed by {}.", code(check.label.as_str())));
            }
            match (root.status, &root.reason) {
                (RootStatus::Failed, Some(reason)) => {
                    items.push(format!("{label} has failed: {}", code(gist(reason))))
                }
                (RootStatus::Excluded, _) | (_, None) => {}
                _ if root.preview.is_some() => {}
                (_, Some(reason)) => {
                    items.push(format!("{label} has no plan yet: {}", code(reason)))
                }
            }
            if let Some(why) = &root.no_preview {
                items.push(format!("{label} has no preview: {}", code(gist(why))));
            }
            if root.empty_state {
                items.push(format!("{label} has an empty state. {IF_STATE_IS_EMPTY}"));
            }
            for name in root.mocked_dependencies.iter().map(|name| code(name)) {
                items.push(format!("{label} takes mocks for the outputs of its dependency {name}, which is disabled."));
            }
            items.extend(root.warnings.iter().map(|warning| format!("{label}: {}", code(warning))));
        }
        items
    }
}

impl RootSummary {
    fn has_details(&self) -> bool {
        let has_spoken_check =
            self.shown().checks.iter().any(|check| !check.output.trim().is_empty());
        matches!(self.status, RootStatus::Changes | RootStatus::Vetoed | RootStatus::Failed)
            || self.no_preview.as_ref().is_some_and(|why| why.contains('\n'))
            || !self.shown().changes.is_empty()
            || has_spoken_check
            || self.shown().text.contains("Warning: ")
    }

    /// Folded, in about `room` bytes.
    fn details(&self, room: usize) -> String {
        let label =
            self.label.as_str().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let mut text =
            format!("\n<details><summary><code>{label}</code>: {}</summary>\n", self.result());
        // Fences, headings and the notes on what is cut need some room too.
        let rest = |text: &str| room.saturating_sub(text.len() + LEAST_ROOM_FOR_DETAILS / 2);
        text += &markdown::checks(&self.shown().checks, rest(&text) / 3);
        let reason = self.no_preview.as_ref().or(self.reason.as_ref());
        let plan = reason.filter(|_| self.preview.is_none()).unwrap_or(&self.shown().text);
        if let (Some(_), Some(waiting)) = (&self.preview, reason) {
            text +=
                &format!("\nIt is {}, and this is what it will do after that.\n", code(waiting));
        }
        // The plan's text says all that the lists do, except for drift that it does not depend on.
        let is_cut = plan.is_empty() || plan.len() > rest(&text);
        let listed: Vec<_> = self
            .shown()
            .changes
            .iter()
            .filter(|change| is_cut || change.action == Action::Drift)
            .cloned()
            .collect();
        text += &markdown::changes_by_action(&listed, "####", rest(&text) / 3);
        if !plan.is_empty() {
            text += &format!("\n{}", fenced(plan, rest(&text)));
        }
        text + "\n</details>\n"
    }
}

fn section(heading: &str, items: &[String], room: usize) -> String {
    if items.is_empty() {
        String::new()
    } else {
        format!("\n### {heading}\n\n{}", markdown::list(items, room))
    }
}

/// Shares out `room`. A small wish is met whole, and the large ones get equal parts of the rest. If
/// those would be too small to be of use, the last wishes get nothing.
fn divide(room: usize, wishes: &[usize]) -> Vec<usize> {
    let served = wishes.len().min(room / LEAST_ROOM_FOR_DETAILS);
    let mut by_size: Vec<_> = (0..served).collect();
    by_size.sort_by_key(|&index| wishes[index]);
    let (mut rooms, mut left) = (vec![0; wishes.len()], room);
    for (position, index) in by_size.into_iter().enumerate() {
        let part = left / (served - position);
        // With just its own size, a text would be cut for the sake of the margins.
        rooms[index] = if wishes[index] <= part { MOST_BYTES } else { part };
        left -= wishes[index].min(part);
    }
    rooms
}

#[cfg(test)]
mod tests {
    use super::{super::root::Contents, *};
    use tf_base::Label;
    use tf_protocol::overview::PlannedChange;

    fn root(name: &str, action: Action, resources: usize) -> RootSummary {
        let changes: Vec<_> = (0..resources)
            .map(|number| PlannedChange::new(action, &format!("a.b[{number}]")))
            .collect();
        RootSummary {
            label: Label::of(name, "run"),
            status: RootStatus::Changes,
            reason: None,
            state: None,
            empty_state: false,
            contents: Contents {
                counts: Some(Counts::default()),
                text: "  + resource \"a\" \"é\" {}\n".repeat(resources * 10),
                changes,
                checks: Vec::new(),
            },
            preview: None,
            no_preview: None,
            differences: Vec::new(),
            warnings: Vec::new(),
            mocked_dependencies: Vec::new(),
            plan: None,
        }
    }

    fn markdown_of(roots: Vec<RootSummary>) -> String {
        Summary {
            other_waves: Vec::new(),
            exit_code: 0,
            format: 1,
            mode: "plan",
            commit: None,
            error: None,
            across_roots: Vec::new(),
            totals: Counts::default(),
            roots,
            orphaned: Vec::new(),
            without_target: Vec::new(),
        }
        .to_markdown()
    }

    #[test]
    fn any_summary_fits_in_a_comment_and_keeps_its_destroys() {
        for (count, resources) in [(1, 20_000), (30, 100), (1000, 5), (3000, 1)] {
            let mut roots: Vec<_> = (0..count)
                .map(|number| root(&format!("r{number}"), Action::Create, resources))
                .collect();
            roots.push(root("last", Action::Destroy, 1));
            let text = markdown_of(roots);
            assert!((30_000..61_000).contains(&text.len()), "{count}: {}", text.len());
            assert!(text.contains("`//last:run` destroys `a.b[0]`"));
            assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
        }
    }

    #[test]
    fn a_small_plan_is_whole_beside_a_huge_one() {
        let text = markdown_of(vec![
            root("huge", Action::Create, 20_000),
            root("small", Action::Create, 20),
        ]);
        assert_eq!(text.matches("more lines are left out").count(), 1);
        assert!(
            text.contains("<code>//huge:run</code>") && text.contains("<code>//small:run</code>")
        );
    }

    #[test]
    fn a_label_stays_text() {
        let text = markdown_of(vec![root("a|<b>", Action::Create, 1)]);
        assert!(
            text.contains("| `//a\\|<b>:run` |") && text.contains("<code>//a|&lt;b&gt;:run</code>"),
            "{text}"
        );
    }
}
