use super::*;
use tf_protocol::member::{Absence, OutputValue};

const DIAMOND: [(&str, &[&str]); 5] = [
    ("net", &[]),
    ("db", &["net"]),
    ("cache", &["net"]),
    ("app", &["db", "cache"]),
    ("dns", &["~app"]),
];

fn outputs(id: &str) -> Outputs {
    let (kind, value) = (String::new(), id.to_owned());
    [(
        "id".to_owned(),
        OutputValue { kind, value, absence: None, ..OutputValue::absent(Absence::IsNull) },
    )]
    .into()
}

/// Ends each job as soon as it starts, with an output `id`, and tells what happened in order.
fn play(
    roots: &[(&str, &[&str])],
    selected: &[RootId],
    goal: Goal,
    failing: &str,
    changing: &str,
) -> String {
    let graph = crate::graph::example(roots);
    let (mut jobs, mut events) =
        (Jobs::new(&graph, &selected.iter().copied().collect(), goal), Vec::new());
    while let Some(next) = jobs.next(&graph, true) {
        let (Next::Start(id) | Next::Preview(id, _) | Next::Skip(id, _) | Next::Keep(id, _)) = next;
        let job = &mut jobs.all[id];
        let label = graph.roots[job.root].label.as_str();
        if let Next::Skip(_, outcome) = next {
            events.push(format!("{label}:{outcome:?}"));
            job.outcome = Some(outcome);
            continue;
        }
        events.push(format!("{}{label}", if job.only_reads { "?" } else { "" }));
        job.outputs = Some(outputs(""));
        let changing_outputs = (label == changing).then(|| "id".to_owned()).into_iter().collect();
        job.planned = (!job.only_reads).then(|| Planned { changing_outputs, ..Planned::default() });
        job.outcome = Some(if label == failing { Outcome::Failed } else { Outcome::Applied });
    }
    events.join(" ")
}

#[test]
fn destroy_reads_all_inputs_first_and_reverses_the_order() {
    assert_eq!(play(&DIAMOND, &[0, 1, 2, 3, 4], Goal::Apply, "", ""), "net db cache app dns");
    assert_eq!(
        play(&DIAMOND, &[0, 1, 2, 3, 4], Goal::Destroy, "", ""),
        "?net ?db ?cache dns app cache db net"
    );
}

#[test]
fn a_failure_skips_all_that_depends_on_it_and_nothing_else() {
    assert_eq!(
        play(&DIAMOND, &[0, 1, 2, 3, 4], Goal::Apply, "db", ""),
        "net db cache app:Skipped(1) dns:Skipped(1)"
    );
    assert_eq!(play(&DIAMOND, &[0, 4], Goal::Apply, "net", ""), "net dns:Skipped(0)");
    assert_eq!(play(&DIAMOND, &[0, 4], Goal::Destroy, "dns", ""), "dns net:Skipped(4)");
}

#[test]
fn waiting_spreads_along_outputs_but_not_along_order() {
    assert_eq!(
        play(&DIAMOND, &[0, 1, 2, 3, 4], Goal::Plan, "", "net"),
        "net db:Waiting({0}) cache:Waiting({0}) app:Waiting({1, 2}) dns"
    );
    assert_eq!(play(&DIAMOND, &[1, 3], Goal::Plan, "", "db"), "?net ?cache db app:Waiting({1})");
}

#[test]
fn nothing_is_destroyed_before_a_root_that_may_read_it() {
    let roots: [(&str, &[&str]); 4] =
        [("any", &["<?"]), ("b", &[]), ("c", &["<any"]), ("d", &["<b"])];
    assert_eq!(play(&roots, &[0, 1, 2, 3], Goal::Destroy, "", ""), "c any d b");
    assert_eq!(
        play(&roots, &[0, 1, 2, 3], Goal::Destroy, "any", ""),
        "c any d:Skipped(0) b:Skipped(0)"
    );
}

#[test]
fn a_cycle_through_a_root_that_is_left_out_breaks_no_read_among_the_others() {
    let roots: [(&str, &[&str]); 3] = [("a", &["<b"]), ("b", &["<c"]), ("c", &["<a"])];
    assert_eq!(play(&roots, &[0, 1], Goal::Apply, "", ""), "b a");
}

/// Applies random estates, several roots at a time. Each root's output is one more than the largest that it reads,
/// so a cycle never settles and everything else must. Some reads are hidden until the plan, and fail without a state.
#[test]
fn no_apply_succeeds_and_leaves_a_reader_behind() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let mut endings = BTreeSet::new();
    for seed in 0..3000_u64 {
        let mut state = seed;
        let mut random = |limit: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % limit
        };
        let (mut reads, mut named) =
            (vec![BTreeSet::new(); names.len()], vec![Vec::new(); names.len()]);
        for _ in 0..random(9) {
            let (reader, writer) = (random(names.len()), random(names.len()));
            if reader != writer {
                reads[reader].insert(writer);
                named[reader].push(if random(2) == 0 {
                    "<?".to_owned()
                } else {
                    format!("<{}", names[writer])
                });
            }
        }
        let named =
            Vec::from_iter(named.iter().map(|all| Vec::from_iter(all.iter().map(String::as_str))));
        let graph = crate::graph::example(&Vec::from_iter(
            names.into_iter().zip(named.iter().map(Vec::as_slice)),
        ));
        let wanted = |root: usize, values: &[Option<usize>]| {
            reads[root].iter().try_fold(1, |most, &writer| Some(most.max(values[writer]? + 1)))
        };
        let mut values = vec![Some(0).filter(|_| seed % 2 == 0); names.len()];
        let mut ideal = vec![None; names.len()];
        (0..names.len().pow(2))
            .for_each(|step| ideal[step % names.len()] = wanted(step % names.len(), &ideal));

        let mut jobs = Jobs::new(&graph, &(0..names.len()).collect(), Goal::Apply);
        let (mut running, room) = (Vec::new(), 1 + random(3));
        loop {
            match jobs.next(&graph, running.len() < room) {
                Some(Next::Start(id)) => {
                    jobs.start(id, false);
                    running.push((id, wanted(jobs.all[id].root, &values)));
                }
                Some(Next::Skip(id, outcome) | Next::Keep(id, outcome)) => {
                    jobs.all[id].outcome = Some(outcome)
                }
                Some(Next::Preview(..)) => panic!("an apply makes no preview"),
                None if !running.is_empty() => {
                    let (id, planned) = running.remove(random(running.len()));
                    let root = jobs.all[id].root;
                    let Some(value) = planned else {
                        jobs.all[id].outcome = (!jobs.defer_failure(id)).then_some(Outcome::Failed);
                        continue;
                    };
                    jobs.learn(&graph, id, Some(&reads[root]));
                    if !jobs.reasons_to_drop_plan(&graph, id).is_empty() {
                        jobs.repeat(id);
                    } else if values[root] != planned && jobs.is_last_round() {
                        jobs.all[id].outcome = Some(Outcome::Unsettled);
                    } else {
                        jobs.all[id].outputs = values[root].map(|old| outputs(&old.to_string()));
                        jobs.note_applied(id, &outputs(&value.to_string()));
                        (values[root], jobs.all[id].outcome) = (planned, Some(Outcome::Applied));
                    }
                }
                None if jobs.go_on(&graph) => {}
                None => break,
            }
        }
        let code = crate::table::exit_code(&jobs, false);
        assert!(jobs.all.iter().all(|job| job.outcome.is_some()), "{seed}");
        if ideal.contains(&None) {
            assert_ne!(code, 0, "{seed}");
        } else {
            assert_eq!((code, &values), (0, &ideal), "{seed}");
        }
        endings.insert(code);
    }
    assert_eq!(endings, [0, 1, 2].into());
}
