//! What a stack prints once its jobs have ended.

use crate::{
    graph::Graph,
    jobs::{Job, Jobs, Outcome},
};
use serde_json::Value;
use tf_engine::EXIT_HAS_CHANGES;
use tf_protocol::{
    member::{Status, Verdict},
    overview::Counts,
};

pub const IF_STATE_IS_EMPTY: &str =
    "Unless the root is new, its state address has changed and all of it would be created again.";

pub fn describe(graph: &Graph, outcome: &Outcome) -> String {
    let label = |&id: &usize| graph.roots[id].label.as_str();
    match outcome {
        Outcome::Read => "read",
        Outcome::Unchanged => "no changes",
        Outcome::Planned => "changes",
        Outcome::Applied => "applied",
        Outcome::Destroyed => "destroyed",
        Outcome::Waiting(ids) => {
            return format!("waiting on {}", ids.iter().map(label).collect::<Vec<_>>().join(", "));
        }
        Outcome::Skipped(id) => return format!("skipped because of {}", label(id)),
        Outcome::Excluded => "excluded",
        Outcome::Declined => "not approved",
        Outcome::Vetoed => "vetoed",
        Outcome::AppliedBefore => "applied before",
        Outcome::Left => "needs approval",
        Outcome::Unsettled => "out of date",
        Outcome::Stale => "stale plan",
        Outcome::SharesState => "shares its state address",
        Outcome::LeavesState => "state left behind",
        Outcome::Failed => "failed",
        Outcome::FailureIgnored => "failed, ignored",
        Outcome::Interrupted => "interrupted",
        Outcome::TimedOut => "timed out",
        Outcome::NotStarted => "not started",
    }
    .to_owned()
}

/// What the evidence says of a root that ended like this without being applied.
pub fn verdict(graph: &Graph, outcome: &Outcome) -> Verdict {
    let status = match outcome {
        Outcome::Waiting(_) => Status::Waiting,
        Outcome::Declined
        | Outcome::Vetoed
        | Outcome::Left
        | Outcome::Unsettled
        | Outcome::Stale
        | Outcome::LeavesState => Status::NotApplied,
        Outcome::Interrupted | Outcome::TimedOut => Status::Interrupted,
        Outcome::SharesState | Outcome::Failed => Status::Error,
        _ => Status::Skipped,
    };
    Verdict { status, reason: describe(graph, outcome) }
}

pub fn table(graph: &Graph, jobs: &Jobs) -> String {
    let mut rows: Vec<_> = jobs.all.iter().filter_map(|job| row(graph, job)).collect();
    let notes = if rows.iter().any(|[.., notes]| !notes.is_empty()) { "ALSO" } else { "" };
    rows.insert(
        0,
        ["ROOT", "RESULT", "ADDED", "CHANGED", "DESTROYED", "TIME", notes].map(str::to_owned),
    );
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let (first, second, last) = (width(0), width(1), width(5));
    let mut table = String::new();
    for [root, result, added, changed, destroyed, time, notes] in &rows {
        let line = format!(
            "\n{root:first$}  {result:second$}  {added:>5}  {changed:>7}  {destroyed:>9}  {time:>last$}  {notes}"
        );
        table += line.trim_end();
    }
    if jobs.all.iter().any(|job| {
        has_empty_state(job) && (job.outcome == Some(Outcome::Planned) || job.preview().is_some())
    }) {
        table += &format!("\n\nEmpty state: {IF_STATE_IS_EMPTY}");
    }
    if jobs.all.iter().any(|job| job.no_preview.is_some()) {
        table += "\n\nA root with no preview may have any changes. They show once the roots that it waits on are applied.";
    }
    if jobs.all.iter().any(|job| job.outcome == Some(Outcome::Left)) {
        table += "\n\nA root that needs approval has a plan that the review does not cover. Plan and review again, or apply again on a terminal.";
    }
    if jobs.all.iter().any(|job| job.outcome == Some(Outcome::Unsettled)) {
        table += "\n\nA root that is out of date reads states in a cycle, and still has changes after a second round. Apply again, or break the cycle.";
    }
    table
}

fn row(graph: &Graph, job: &Job) -> Option<[String; 7]> {
    let outcome =
        job.outcome.as_ref().filter(|outcome| job.is_asked_for || **outcome == Outcome::Failed)?;
    // How far a failed apply got is the next plan's to tell.
    let is_counted = !(outcome.is_failure() || *outcome == Outcome::FailureIgnored)
        || matches!(outcome, Outcome::Vetoed | Outcome::Stale | Outcome::LeavesState);
    let overview =
        job.planned.as_ref().and_then(|planned| planned.overview.as_ref()).filter(|_| is_counted);
    let counts = overview.map(|overview| overview.counts);
    let count = |field: fn(Counts) -> usize| {
        counts.map_or("-".to_owned(), |counts| field(counts).to_string())
    };
    let mut notes = counts.unwrap_or_default().others();
    if has_empty_state(job) {
        notes.insert(0, "empty state".to_owned());
    }
    if let Some(Counts { added, changed, destroyed, .. }) = job.applied_in_earlier_round() {
        notes.insert(
            0,
            format!(
                "{added} added, {changed} changed and {destroyed} destroyed in an earlier round"
            ),
        );
    }
    match job.preview() {
        Some(preview) if preview.is_vetoed() => notes.insert(0, "preview vetoed".to_owned()),
        Some(_) => notes.insert(0, "preview".to_owned()),
        None if job.no_preview.is_some() => notes.insert(0, "no preview".to_owned()),
        None => {}
    }
    Some([
        graph.roots[job.root].label.to_string(),
        if job.is_asked_for { describe(graph, outcome) } else { "outputs unreadable".to_owned() },
        count(|counts| counts.added),
        count(|counts| counts.changed),
        count(|counts| counts.destroyed),
        job.time.map_or("-".to_owned(), |time| format!("{:.1}s", time.as_secs_f64())),
        notes.join(", "),
    ])
}

fn has_empty_state(job: &Job) -> bool {
    job.planned.as_ref().is_some_and(|planned| planned.has_empty_state)
}

pub fn outputs(graph: &Graph, jobs: &Jobs, as_json: bool) -> String {
    let mut entries = Vec::new();
    for job in jobs.all.iter().filter(|job| job.outcome == Some(Outcome::Read)) {
        let label = graph.roots[job.root].label.as_str();
        let lines =
            job.outputs.iter().flatten().map(|(name, output)| match (as_json, output.sensitive) {
                (true, sensitive) => format!(
                    "\n    {}: {{\"sensitive\": {sensitive}, \"type\": {}, \"value\": {}}}",
                    Value::from(&**name),
                    output.kind,
                    if sensitive { "null" } else { &output.value }
                ),
                (false, true) => format!("{label} | {name} = <sensitive>\n"),
                (false, false) => format!("{label} | {name} = {}\n", output.value),
            });
        let lines: Vec<_> = lines.collect();
        entries.push(if as_json {
            format!("\n  {}: {{{}\n  }}", Value::from(label), lines.join(","))
        } else {
            lines.concat()
        });
    }
    if as_json { format!("{{{}\n}}\n", entries.join(",")) } else { entries.concat() }
}

pub fn exit_code(jobs: &Jobs, is_detailed: bool) -> i32 {
    let outcomes = || jobs.all.iter().filter_map(|job| job.outcome.as_ref());
    let mut previews = jobs.all.iter().filter_map(Job::preview);
    if outcomes().any(Outcome::is_failure) || previews.any(|preview| preview.is_vetoed()) {
        1
    } else if outcomes().any(|outcome| matches!(outcome, Outcome::Left | Outcome::Unsettled))
        || (is_detailed
            && outcomes().any(|outcome| matches!(outcome, Outcome::Planned | Outcome::Waiting(_))))
    {
        EXIT_HAS_CHANGES
    } else {
        0
    }
}
