//! The first lines of a summary. Somebody who reads no further must not be misled.

use super::{Commit, RootStatus, RootSummary, Summary};
use tf_engine::markdown::code;
use tf_protocol::overview::Counts;

impl Summary {
    pub(super) fn headline(&self) -> String {
        let title = match self.mode {
            "apply" => "Apply",
            "destroy" => "Plan to destroy",
            "drift" => "Drift",
            _ => "Plan",
        };
        let mut paragraphs = vec![format!("## {title}")];
        let lines = Vec::from_iter(self.verdict().into_iter().chain(self.gaps()));
        if !lines.is_empty() {
            paragraphs.push(lines.join(" "));
        }
        paragraphs.extend(self.commit.as_ref().map(Commit::describe));
        paragraphs.join("\n\n") + "\n"
    }

    fn verdict(&self) -> Option<String> {
        if self.roots.is_empty() {
            let is_whole =
                self.error.is_none() && self.without_target.is_empty() && self.gaps().is_empty();
            return is_whole.then(|| "**No root is affected.**".to_owned());
        }
        let mut results =
            Vec::from_iter(self.roots.iter().map(|root| (root.status, root.result())));
        results.sort();
        let tally =
            results.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0].1));
        let is_settled = self.error.is_none()
            && results.iter().all(|(status, _)| *status == RootStatus::NoChanges);
        let verdict = match self.totals {
            totals if is_settled && totals == Counts::default() => "No changes".to_owned(),
            Counts { added, changed, destroyed, .. } if self.mode == "apply" => {
                format!("{added} added, {changed} changed and {destroyed} destroyed")
            }
            totals => totals.to_string(),
        };
        Some(format!("**{verdict}.** Roots: {}.", Vec::from_iter(tally).join(", ")))
    }

    /// What the numbers leave out.
    fn gaps(&self) -> Vec<String> {
        let unknown = match self.roots.iter().filter(|root| root.no_preview.is_some()).count() {
            0 => None,
            1 => Some("**The changes of 1 root are unknown.**".to_owned()),
            count => Some(format!("**The changes of {count} roots are unknown.**")),
        };
        let abandoned = match self.orphaned.iter().filter(|orphan| orphan.is_abandoned()).count() {
            0 => None,
            1 => Some("**1 deleted root still has resources.**".to_owned()),
            count => Some(format!("**{count} deleted roots still have resources.**")),
        };
        let other_waves = match self.other_waves.len() {
            0 => None,
            1 => Some("1 root is left for another wave.".to_owned()),
            count => Some(format!("{count} roots are left for other waves.")),
        };
        unknown.into_iter().chain(abandoned).chain(other_waves).collect()
    }
}

impl Commit {
    fn describe(&self) -> String {
        let edits = if self.has_edits { ", with uncommitted edits" } else { "" };
        let mut text = format!("Commit {}{edits}.", code(self.id.get(..12).unwrap_or(&self.id)));
        if let Some(base) = self.base.as_ref().filter(|_| self.behind > 0) {
            let commits = if self.behind == 1 { "commit" } else { "commits" };
            text += &format!(
                " **It is {} {commits} behind {}**, so its plans may undo what has been merged since.",
                self.behind,
                code(base)
            );
        }
        text
    }
}

impl RootSummary {
    pub(super) fn result(&self) -> &'static str {
        match self.status {
            RootStatus::Vetoed => "vetoed",
            RootStatus::Failed => "failed",
            RootStatus::NeedsApproval => "in need of approval",
            RootStatus::Applied => "applied",
            RootStatus::Changes => "with changes",
            RootStatus::Waiting if self.shown().checks.iter().any(|check| !check.passed) => {
                "previewed and vetoed"
            }
            RootStatus::Waiting if self.preview.is_some() => "previewed",
            RootStatus::Waiting => "waiting",
            RootStatus::Skipped => "skipped",
            RootStatus::Excluded => "excluded",
            RootStatus::NoChanges => "unchanged",
        }
    }
}
