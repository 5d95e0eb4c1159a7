//! Previewing a chain of roots, against planning the same roots when none waits.

use super::roots::{self, CHAIN_LENGTH};
use crate::bench::{
    Bench,
    report::Report,
    site::{Site, Times},
};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::process::Command;
use testkit::Moto;

/// What is to be planned. Either way, each root updates one resource and replaces another.
#[derive(Clone, Copy)]
enum Change {
    /// The first root's output becomes unknown, and through it that of each later root.
    ThroughTheChain,
    /// No output changes, so no root waits.
    WithinEachRoot,
}

struct Chain<'a> {
    moto: Moto,
    site: Site<'a>,
}

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let chain = Chain::applied(bench)?;
    let [previewed, planned, wall_ratio, processor_ratio] = bench.medians("previews", |run| {
        // They take turns at going first, so that a machine that gets busier favours neither.
        let (previewed, planned);
        if run % 2 == 0 {
            previewed = chain.plan(Change::ThroughTheChain)?;
            planned = chain.plan(Change::WithinEachRoot)?;
        } else {
            planned = chain.plan(Change::WithinEachRoot)?;
            previewed = chain.plan(Change::ThroughTheChain)?;
        }
        Ok([
            previewed.wall,
            planned.wall,
            previewed.wall / planned.wall,
            previewed.processor / planned.processor,
        ])
    })?;
    report.note("`plan -out` of a chain of four roots, three of them previewed", previewed, "s");
    report.note("`plan -out` of that chain when no root waits", planned, "s");
    report.at_most("Previewing, against planning", wall_ratio, 1.3, "×");
    report.note("The same in processor time", processor_ratio, "×");
    Ok(())
}

impl<'a> Chain<'a> {
    /// Builds the roots and creates their resources. Nothing is applied after that, so all plans start alike.
    fn applied(bench: &'a Bench) -> Result<Self> {
        let (moto, site) = (Moto::start(bench.toolbox)?, Site::new(bench, roots::DISCOVERY)?);
        roots::write_chain(bench, &site)?;
        site.bazel("build //chain:stack")?;
        site.bazel("shutdown")?;
        let chain = Self { moto, site };
        chain.site.times(&chain.stack("apply -auto-approve"))?;
        Ok(chain)
    }

    fn plan(&self, change: Change) -> Result<Times> {
        let variable = match change {
            Change::ThroughTheChain => "TF_VAR_release",
            Change::WithinEachRoot => "TF_VAR_round",
        };
        let review = self.site.dir.join("review");
        let mut command = self.stack("plan");
        command.arg(format!("-out={}", review.display())).env(variable, "new");
        let times = self.site.times(&command)?;
        let summary = fs_err::read_to_string(review.join("summary.json"))?;
        check_summary(&serde_json::from_str(&summary)?, change)?;
        testkit::remove_tree(&review)?;
        Ok(times)
    }

    fn stack(&self, line: &str) -> Command {
        let mut command = self.site.binary("chain/stack", &format!("{line} -jobs=2"));
        command.envs(self.moto.environment());
        command.envs([("TF_VAR_release", "old"), ("TF_VAR_round", "old")]);
        command
    }
}

/// A root whose preview fails just goes on waiting, and the run would pass and look fast.
fn check_summary(summary: &Value, change: Change) -> Result<()> {
    let roots = summary["roots"].as_array().context("the summary has no roots")?;
    ensure!(roots.len() == CHAIN_LENGTH, "the summary has {} roots", roots.len());
    for root in roots {
        let is_first = root["label"] == format!("//chain/{}:run", roots::link(0));
        let should_wait = matches!(change, Change::ThroughTheChain) && !is_first;
        let (status, shown) =
            if should_wait { ("waiting", &root["preview"]) } else { ("changes", root) };
        ensure!(root["status"] == status, "the status should be `{status}`: {root:#}");
        ensure!(root["preview"].is_object() == should_wait, "wrong about its preview: {root:#}");

        let changes = shown["changes"].as_array().into_iter().flatten();
        let actions = changes.filter_map(|change| change["action"].as_str());
        let mut actions: Vec<_> = actions.filter(|&action| action != "output").collect();
        actions.sort_unstable();
        ensure!(actions == ["replace", "update"], "these are not the intended changes: {root:#}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_run_counts_only_if_each_later_root_has_its_preview() {
        let changes = json!([{"action": "update"}, {"action": "replace"}, {"action": "output"}]);
        let first = json!({"label": "//chain/link0:run", "status": "changes", "changes": changes});
        let later = json!({"status": "waiting", "preview": {"changes": changes}});
        let mut summary = json!({"roots": [first, later, later, later]});
        assert!(check_summary(&summary, Change::ThroughTheChain).is_ok());
        assert!(check_summary(&summary, Change::WithinEachRoot).is_err());

        summary["roots"][3]["preview"] = Value::Null;
        assert!(check_summary(&summary, Change::ThroughTheChain).is_err());
    }
}
