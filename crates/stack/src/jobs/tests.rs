use super::*;
use tf_protocol::member::OutputValue;

const DIAMOND: [(&str, &[&str]); 5] = [
    ("net", &[]),
    ("db", &["net"]),
    ("cache", &["net"]),
    ("app", &["db", "cache"]),
    ("dns", &["~app"]),
];

/// Ends each job as soon as it starts, with an output `id`, and tells what happened in order.
fn play(selected: &[RootId], goal: Goal, failing: &str, changing: &str) -> String {
    let graph = crate::graph::example(&DIAMOND);
    let (mut jobs, mut events) =
        (Jobs::new(&graph, &selected.iter().copied().collect(), goal), Vec::new());
    while let Some(next) = jobs.next(&graph, true) {
        let (Next::Start(id) | Next::Skip(id, _) | Next::Keep(id, _)) = next;
        let job = &mut jobs.all[id];
        let label = graph.roots[job.root].label.as_str();
        events.push(match &next {
            Next::Skip(_, outcome) | Next::Keep(_, outcome) => format!("{label}:{outcome:?}"),
            Next::Start(_) => format!("{}{label}", if job.only_reads { "?" } else { "" }),
        });
        if let Next::Skip(_, outcome) = next {
            job.outcome = Some(outcome);
            continue;
        }
        let output = OutputValue {
            sensitive: false,
            kind: String::new(),
            value: String::new(),
            absence: None,
            secrets: Vec::new(),
        };
        job.outputs = Some([("id".to_owned(), output)].into());
        let changing_outputs = (label == changing).then(|| "id".to_owned()).into_iter().collect();
        job.planned = (!job.only_reads).then(|| Planned { changing_outputs, ..Planned::default() });
        job.outcome = Some(if label == failing { Outcome::Failed } else { Outcome::Applied });
    }
    events.join(" ")
}

#[test]
fn destroy_reads_all_inputs_first_and_reverses_the_order() {
    assert_eq!(play(&[0, 1, 2, 3, 4], Goal::Apply, "", ""), "net db cache app dns");
    assert_eq!(
        play(&[0, 1, 2, 3, 4], Goal::Destroy, "", ""),
        "?net ?db ?cache dns app cache db net"
    );
}

#[test]
fn a_failure_skips_all_that_depends_on_it_and_nothing_else() {
    assert_eq!(
        play(&[0, 1, 2, 3, 4], Goal::Apply, "db", ""),
        "net db cache app:Skipped(1) dns:Skipped(1)"
    );
    assert_eq!(play(&[0, 4], Goal::Apply, "net", ""), "net dns:Skipped(0)");
    assert_eq!(play(&[0, 4], Goal::Destroy, "dns", ""), "dns net:Skipped(4)");
}

#[test]
fn waiting_spreads_along_outputs_but_not_along_order() {
    assert_eq!(
        play(&[0, 1, 2, 3, 4], Goal::Plan, "", "net"),
        "net db:Waiting({0}) cache:Waiting({0}) app:Waiting({1, 2}) dns"
    );
    assert_eq!(play(&[1, 3], Goal::Plan, "", "db"), "?net ?cache db app:Waiting({1})");
}
