//! The summary as one comment on a pull request.
//!
//! Each part may take a share of the room that the parts before it have left. So what matters most
//! comes first and is cut last, and the plans' own text gets whatever remains.

use super::{RootStatus, RootSummary, Summary};
use crate::table::IF_STATE_IS_EMPTY;
use tf_engine::markdown::{self, MOST_BYTES, code, code_in_table, fenced};
use tf_protocol::overview::{Action, Counts};

/// A root's details are not worth folding with less room than this.
const LEAST_ROOM_FOR_DETAILS: usize = 600;

impl Summary {
    pub(super) fn to_markdown(&self) -> String {
        let mut text = self.headline();
        match self.abandoned() {
            0 => {}
            1 => text += "\n**1 deleted root still has resources.**\n",
            count => text += &format!("\n**{count} deleted roots still have resources.**\n"),
        }
        let share = |text: &str, part: usize| MOST_BYTES.saturating_sub(text.len()) / part;
        if let Some(error) = &self.error {
            text += &format!("\n### The stack has failed\n\n{}", fenced(error, share(&text, 4)));
        }
        text += &section("Destroyed or replaced", &self.losses(), share(&text, 3));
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

    fn headline(&self) -> String {
        let title = match self.mode {
            "destroy" => "Plan to destroy",
            "drift" => "Drift",
            _ => "Plan",
        };
        let mut statuses: Vec<_> = self.roots.iter().map(|root| root.status).collect();
        statuses.sort();
        let tally = statuses
            .chunk_by(|a, b| a == b)
            .map(|same| format!("{} {}", same.len(), same[0].words()));
        let is_settled =
            self.error.is_none() && statuses.iter().all(|status| *status == RootStatus::NoChanges);
        let verdict = match self.totals {
            _ if statuses.is_empty()
                && (self.error.is_some()
                    || !self.without_target.is_empty()
                    || self.abandoned() > 0) =>
            {
                return format!("## {title}\n");
            }
            _ if statuses.is_empty() => return format!("## {title}\n\n**No root is affected.**\n"),
            totals if is_settled && totals == Counts::default() => "No changes".to_owned(),
            totals => totals.to_string(),
        };
        format!("## {title}\n\n**{verdict}.** Roots: {}.\n", Vec::from_iter(tally).join(", "))
    }

    fn abandoned(&self) -> usize {
        self.orphaned.iter().filter(|orphan| orphan.is_abandoned()).count()
    }

    fn losses(&self) -> Vec<String> {
        let mut items = Vec::new();
        for (action, verb) in [(Action::Destroy, "destroys"), (Action::Replace, "replaces")] {
            for root in &self.roots {
                let lost = root.changes.iter().filter(|change| change.action == action);
                items.extend(lost.map(|change| {
                    format!("{} {verb} {}", code(root.label.as_str()), markdown::describe(change))
                }));
            }
        }
        for root in self.roots.iter().filter(|root| root.changes.is_empty()) {
            if let Some(Counts { destroyed: destroyed @ 1.., .. }) = root.counts {
                items.push(format!(
                    "{} destroys or replaces {destroyed}, which only its plan's text names",
                    code(root.label.as_str())
                ));
            }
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
            let [added, changed, destroyed] = match root.counts {
                Some(counts) => {
                    [counts.added, counts.changed, counts.destroyed].map(|count| count.to_string())
                }
                None => Default::default(),
            };
            let (label, result) = (code_in_table(root.label.as_str()), root.status.words());
            let others = root.counts.unwrap_or_default().others().join(", ");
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
            for check in root.checks.iter().filter(|check| !check.passed) {
                items.push(format!("{label} is vetoed by {}.", code(check.label.as_str())));
            }
            match (root.status, &root.reason) {
                (RootStatus::Failed, Some(reason)) => {
                    items.push(format!("{label} has failed: {}", code(gist(reason))))
                }
                (RootStatus::Excluded, _) | (_, None) => {}
                (_, Some(reason)) => {
                    items.push(format!("{label} has no plan yet: {}", code(reason)))
                }
            }
            if root.empty_state {
                items.push(format!("{label} has an empty state. {IF_STATE_IS_EMPTY}"));
            }
            items.extend(root.warnings.iter().map(|warning| format!("{label}: {}", code(warning))));
        }
        items
    }
}

impl RootSummary {
    fn has_details(&self) -> bool {
        let has_spoken_check = self.checks.iter().any(|check| !check.output.trim().is_empty());
        matches!(self.status, RootStatus::Changes | RootStatus::Vetoed | RootStatus::Failed)
            || !self.changes.is_empty()
            || has_spoken_check
            || self.text.contains("Warning: ")
    }

    /// Folded, in about `room` bytes.
    fn details(&self, room: usize) -> String {
        let label =
            self.label.as_str().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let mut text = format!(
            "\n<details><summary><code>{label}</code>: {}</summary>\n",
            self.status.words()
        );
        // Fences, headings and the notes on what is cut need some room too.
        let rest = |text: &str| room.saturating_sub(text.len() + LEAST_ROOM_FOR_DETAILS / 2);
        text += &markdown::checks(&self.checks, rest(&text) / 3);
        let plan = self.reason.as_ref().unwrap_or(&self.text);
        // The plan's text says all that the lists do, except for drift that it does not depend on.
        let is_cut = plan.len() > rest(&text);
        let listed: Vec<_> = self
            .changes
            .iter()
            .filter(|change| is_cut || change.action == Action::Drift)
            .cloned()
            .collect();
        text += &markdown::changes_by_action(&listed, "####", rest(&text) / 3);
        text += &format!("\n{}", fenced(plan, rest(&text)));
        text + "\n</details>\n"
    }
}

impl RootStatus {
    fn words(self) -> &'static str {
        match self {
            Self::Vetoed => "vetoed",
            Self::Failed => "failed",
            Self::Changes => "with changes",
            Self::Waiting => "waiting",
            Self::Skipped => "skipped",
            Self::Excluded => "excluded",
            Self::NoChanges => "unchanged",
        }
    }
}

fn section(heading: &str, items: &[String], room: usize) -> String {
    if items.is_empty() {
        String::new()
    } else {
        format!("\n### {heading}\n\n{}", markdown::list(items, room))
    }
}

/// The line of an error that says most.
fn gist(reason: &str) -> &str {
    let mut lines = reason.lines().map(|line| line.trim_start_matches(['│', '╷', ' ']));
    let first = lines.clone().find(|line| !line.is_empty());
    lines.find(|line| line.starts_with("Error: ")).or(first).unwrap_or_default()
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
    use super::*;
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
            counts: Some(Counts::default()),
            text: "  + resource \"a\" \"é\" {}\n".repeat(resources * 10),
            changes,
            checks: Vec::new(),
            warnings: Vec::new(),
            plan: None,
        }
    }

    fn markdown_of(roots: Vec<RootSummary>) -> String {
        Summary {
            format: 1,
            mode: "plan",
            error: None,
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
