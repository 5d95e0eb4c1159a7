//! What `graph` prints.

use serde_json::{Value, json};
use std::collections::BTreeSet;
use tf_protocol::member::OutputNames;
use tf_repo::{Order, Repository, RootId};

/// Of what `-json` prints.
const FORMAT: u32 = 1;

/// The selected roots and their direct upstreams. An arrow carries the variables that it sets.
pub fn mermaid(repo: &Repository, selected: &BTreeSet<RootId>) -> String {
    let shown: BTreeSet<_> =
        selected.iter().flat_map(|&id| repo.upstreams(id).into_iter().chain([id])).collect();
    let mut text = "flowchart TD\n".to_owned();
    for id in shown {
        let note = if selected.contains(&id) { "" } else { " (not run)" };
        text += &format!("  n{id}[\"{}{note}\"]\n", escape(repo.label(id).as_str()));
    }
    let order = Order::of(repo, selected);
    for &id in selected {
        for upstream in repo.upstreams(id) {
            let variables =
                Vec::from_iter(inputs(repo, upstream, id).map(|(variable, _)| escape(variable)));
            let arrow = if !variables.is_empty() {
                format!("-->|\"{}\"|", variables.join(", "))
            } else if !order.has_edge(upstream, id) {
                "-.->|\"state, in a cycle\"|".to_owned()
            } else if repo.reads(id).known.contains_key(&upstream) {
                "-->|\"state\"|".to_owned()
            } else {
                "-.->".to_owned()
            };
            text += &format!("  n{upstream} {arrow} n{id}\n");
        }
        if !repo.reads(id).doubts.is_empty() {
            text += &format!("  unknown{id}((\"?\")) -.->|\"state\"| n{id}\n");
        }
    }
    text
}

/// The selected roots, and every edge that starts or ends at one. The roots at their other ends are listed too.
pub fn json(repo: &Repository, selected: &BTreeSet<RootId>) -> String {
    let (order, mut shown, mut edges) = (Order::of(repo, selected), selected.clone(), Vec::new());
    for id in repo.ids() {
        for upstream in repo.upstreams(id) {
            if selected.contains(&id) || selected.contains(&upstream) {
                shown.extend([upstream, id]);
                edges.push(edge(repo, &order, upstream, id));
            }
        }
    }
    let root = |&id: &RootId| {
        let root = &repo.roots()[id];
        json!({
            "label": root.label,
            "is_selected": selected.contains(&id),
            "wave": repo.wave(id),
            "state": root.state().map(|state| &state.shown),
            "unknown_state": root.description.state.as_ref().err().map(|why| why.text()),
            "unknown_reads": Vec::from_iter(repo.reads(id).doubts.iter().map(ToString::to_string)),
        })
    };
    let roots = Vec::from_iter(shown.iter().map(root));
    format!("{:#}\n", json!({"format": FORMAT, "roots": roots, "edges": edges}))
}

fn edge(repo: &Repository, order: &Order, upstream: RootId, id: RootId) -> Value {
    let read = repo.reads(id).known.get(&upstream);
    let taken = BTreeSet::from_iter(inputs(repo, upstream, id).map(|(_, output)| output.clone()));
    let kind = match read {
        Some(_) => "state",
        None if !taken.is_empty() => "inputs_from",
        None => "after",
    };
    let mut outputs = read.cloned().unwrap_or_default();
    outputs.add(&OutputNames::Only(taken));
    json!({
        "from": repo.label(upstream),
        "to": repo.label(id),
        "kind": kind,
        "outputs": if let OutputNames::Only(names) = outputs { Some(names) } else { None },
        "gives_order": order.has_edge(upstream, id),
    })
}

/// Each variable of the root that takes an output of `upstream`, with that output.
fn inputs(
    repo: &Repository,
    upstream: RootId,
    id: RootId,
) -> impl Iterator<Item = (&String, &String)> {
    let all = repo.roots()[id].upstreams.inputs_from.iter();
    let taken = all.filter(move |(_, taken)| taken.binary == *repo.label(upstream));
    taken.map(|(variable, taken)| (variable, &taken.output))
}

/// Mermaid reads markup even inside quotes, but not in an entity code.
fn escape(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/:_-.@+ ".contains(c);
    text.chars()
        .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::graph::example;

    #[test]
    fn a_label_stays_text() {
        let graph =
            example(&[("//:a\"]<b>#", &[]), ("//:c", &["//:a\"]<b>#"]), ("//:d", &["~//:c"])]);
        assert_eq!(
            super::mermaid(&graph.repo, &[1, 2].into()),
            "flowchart TD\n  n0[\"//:a#34;#93;#60;b#62;#35; (not run)\"]\n  n1[\"//:c\"]\n  n2[\"//:d\"]\n  n0 -->|\"v0\"| n1\n  n1 -.-> n2\n"
        );
    }
}
