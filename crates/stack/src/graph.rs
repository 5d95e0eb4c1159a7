//! The roots of a stack, and which must come before which.

use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Result, problem};
use tf_protocol::{OutputOf, RunfilesKey};

/// A position in `Graph::roots`.
pub type RootId = usize;

#[derive(Deserialize)]
#[serde(from = "Vec<Root>")]
pub struct Graph {
    /// Each comes after its upstreams. Bazel has refused any cycle.
    pub roots: Vec<Root>,
    ids: BTreeMap<Label, RootId>,
}

#[derive(Deserialize)]
pub struct Root {
    pub label: Label,
    pub executable: RunfilesKey,
    /// False for an upstream that the stack does not list, and so never changes.
    pub is_listed: bool,
    pub inputs_from: BTreeMap<String, OutputOf>,
    after: Vec<Label>,
}

impl From<Vec<Root>> for Graph {
    fn from(roots: Vec<Root>) -> Self {
        Self {
            ids: roots.iter().enumerate().map(|(id, root)| (root.label.clone(), id)).collect(),
            roots,
        }
    }
}

impl Graph {
    pub fn id(&self, label: &Label) -> RootId {
        self.ids[label]
    }

    /// The roots whose outputs this one takes.
    pub fn sources(&self, root: RootId) -> BTreeSet<RootId> {
        self.roots[root].inputs_from.values().map(|source| self.id(&source.binary)).collect()
    }

    pub fn upstreams(&self, root: RootId) -> BTreeSet<RootId> {
        let after = self.roots[root].after.iter().map(|label| self.id(label));
        after.chain(self.sources(root)).collect()
    }

    /// The nearest upstreams among `selected`. Order holds through the roots that are left out.
    pub fn upstreams_among(&self, root: RootId, selected: &BTreeSet<RootId>) -> BTreeSet<RootId> {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(self.upstreams(root)));
        while let Some(next) = pending.pop() {
            if seen.insert(next) && !selected.contains(&next) {
                pending.extend(self.upstreams(next));
            }
        }
        &seen & selected
    }

    /// The listed roots that match a pattern, or all of them if there is none.
    pub fn select(&self, patterns: &[String]) -> Result<BTreeSet<RootId>> {
        let listed = || (0..self.roots.len()).filter(|&id| self.roots[id].is_listed);
        if patterns.is_empty() {
            return Ok(listed().collect());
        }
        let mut selected = BTreeSet::new();
        for pattern in patterns {
            let found: Vec<_> =
                listed().filter(|&id| self.roots[id].label.matches(pattern)).collect();
            if found.is_empty() {
                let labels: Vec<_> = listed().map(|id| self.roots[id].label.as_str()).collect();
                return Err(problem!("-only={pattern} matches no root of the stack")
                    .fix(format!("give //dir/... or one of {}", labels.join(", "))));
            }
            selected.extend(found);
        }
        Ok(selected)
    }

    /// The selected roots and their direct upstreams. An arrow carries the variables that it sets.
    pub fn mermaid(&self, selected: &BTreeSet<RootId>) -> String {
        let shown: BTreeSet<_> =
            selected.iter().flat_map(|&id| self.upstreams(id).into_iter().chain([id])).collect();
        let mut text = "flowchart TD\n".to_owned();
        for id in shown {
            let note = if selected.contains(&id) { "" } else { " (not run)" };
            text += &format!("  n{id}[\"{}{note}\"]\n", escape(self.roots[id].label.as_str()));
        }
        for &id in selected {
            for upstream in self.upstreams(id) {
                let inputs = self.roots[id]
                    .inputs_from
                    .iter()
                    .filter(|(_, source)| self.id(&source.binary) == upstream);
                text += &match inputs.map(|(name, _)| escape(name)).collect::<Vec<_>>().join(", ") {
                    names if names.is_empty() => format!("  n{upstream} -.-> n{id}\n"),
                    names => format!("  n{upstream} -->|\"{names}\"| n{id}\n"),
                };
            }
        }
        text
    }
}

/// Mermaid reads markup even inside quotes, but not in an entity code.
fn escape(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/:_-.@+ ".contains(c);
    text.chars()
        .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}

/// From pairs of a label and its upstreams. One marked `~` gives order alone, and the others an output `id`.
#[cfg(test)]
pub fn example(roots: &[(&str, &[&str])]) -> Graph {
    let root = |(label, upstreams): &(&str, &[&str])| Root {
        label: Label::new(*label),
        executable: RunfilesKey::default(),
        is_listed: true,
        inputs_from: (upstreams.iter().filter(|binary| !binary.starts_with('~')).enumerate())
            .map(|(index, binary)| {
                (
                    format!("v{index}"),
                    OutputOf {
                        binary: Label::new(*binary),
                        executable: RunfilesKey::default(),
                        output: "id".to_owned(),
                    },
                )
            })
            .collect(),
        after: upstreams
            .iter()
            .filter_map(|binary| Some(Label::new(binary.strip_prefix('~')?)))
            .collect(),
    };
    roots.iter().map(root).collect::<Vec<_>>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_takes_labels_and_directories() {
        let graph =
            example(&[("//:top", &[]), ("//a:a", &[]), ("//a/b:run", &[]), ("//ab:run", &[])]);
        let select = |pattern: &str| graph.select(&[pattern.to_owned()]).map(Vec::from_iter);
        assert_eq!(select("//a").unwrap(), [1]);
        assert_eq!(select("@//a/b:run").unwrap(), [2]);
        assert_eq!(select("//a/...").unwrap(), [1, 2]);
        assert_eq!(select("//...").unwrap(), [0, 1, 2, 3]);
        assert!(select("//a/b").unwrap_err().to_string().contains("one of //:top, //a:a"));
    }

    #[test]
    fn a_label_stays_text_in_the_diagram() {
        let graph =
            example(&[("//:a\"]<b>#", &[]), ("//:c", &["//:a\"]<b>#"]), ("//:d", &["~//:c"])]);
        assert_eq!(
            graph.mermaid(&[1, 2].into()),
            "flowchart TD\n  n0[\"//:a#34;#93;#60;b#62;#35; (not run)\"]\n  n1[\"//:c\"]\n  n2[\"//:d\"]\n  n0 -->|\"v0\"| n1\n  n1 -.-> n2\n"
        );
    }
}
