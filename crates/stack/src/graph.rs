//! The roots of a stack, and which must come before which.

use crate::new_state::LeftState;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use tf_base::{Label, Result, problem};
use tf_protocol::{OutputOf, RunfilesKey, member::StateAddress};

/// A position in `Graph::roots`.
pub type RootId = usize;

#[derive(Deserialize)]
#[serde(from = "Vec<Root>")]
pub struct Graph {
    /// Bazel has refused any cycle among the declared edges, and no inferred one closes a cycle.
    pub roots: Vec<Root>,
    /// The states of roots that the stack does not hold, as far as they are known.
    pub other_states: BTreeMap<Label, StateAddress>,
    ids: BTreeMap<Label, RootId>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Root {
    pub label: Label,
    pub executable: RunfilesKey,
    /// False for an upstream that the stack does not list, and so never changes.
    pub is_listed: bool,
    pub inputs_from: BTreeMap<String, OutputOf>,
    pub after: Vec<Label>,
    /// Whether Bazel has failed to build it, so that nothing more is known of it.
    pub is_unbuilt: bool,
    /// Known with `-affected`, and from a review that was made with it.
    pub left_states: Vec<LeftState>,
    /// This and the rest is what the root says of itself.
    pub state: Option<StateAddress>,
    pub optional_variables: BTreeSet<String>,
    pub commands_without_dependencies: Vec<String>,
    /// The roots whose state it reads, each with the outputs that it uses. `None` stands for any.
    pub reads: BTreeMap<RootId, Option<BTreeSet<String>>>,
    /// What the order cannot take into account.
    pub warnings: Vec<String>,
}

impl Root {
    pub fn new(label: Label, is_listed: bool) -> Self {
        Self { label, is_listed, ..Self::default() }
    }

    pub fn declared_upstreams(&self) -> impl Iterator<Item = &Label> {
        self.after.iter().chain(self.inputs_from.values().map(|source| &source.binary))
    }
}

/// Fails if a pattern of `-only` matches none of the stack's roots.
pub fn require_matches(patterns: &[String], roots: &[&Label]) -> Result<()> {
    const MOST_NAMED: usize = 20;
    let is_idle = |pattern: &&String| !roots.iter().any(|label| label.matches(pattern));
    let Some(pattern) = patterns.iter().find(is_idle) else { return Ok(()) };
    let named = Vec::from_iter(roots.iter().take(MOST_NAMED).map(|label| label.as_str()));
    let more = if roots.len() > MOST_NAMED { " and so on" } else { "" };
    Err(problem!("-only={pattern} matches no root of the stack")
        .fix(format!("give //dir/... or one of {}{more}", named.join(", "))))
}

impl From<Vec<Root>> for Graph {
    fn from(roots: Vec<Root>) -> Self {
        let ids = roots.iter().enumerate().map(|(id, root)| (root.label.clone(), id)).collect();
        Self { roots, other_states: BTreeMap::new(), ids }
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
        let declared = self.roots[root].declared_upstreams().map(|label| self.id(label));
        declared.chain(self.roots[root].reads.keys().copied()).collect()
    }

    pub fn lists(&self, label: &Label) -> bool {
        self.ids.get(label).is_some_and(|&id| self.roots[id].is_listed)
    }

    pub fn holds(&self, label: &Label) -> bool {
        self.ids.contains_key(label)
    }

    /// Orders `reader` after `writer`. Gives false, and does nothing, if that would close a cycle.
    pub fn add_read(
        &mut self,
        reader: RootId,
        writer: RootId,
        outputs: Option<&BTreeSet<String>>,
    ) -> bool {
        if self.upstreams_among(writer, &[reader].into()).contains(&reader) {
            return false;
        }
        let used = self.roots[reader].reads.entry(writer).or_insert(Some(BTreeSet::new()));
        *used = used.take().zip(outputs).map(|(used, more)| &used | more);
        true
    }

    /// The selected roots, each after its upstreams.
    pub fn in_order(&self, selected: &BTreeSet<RootId>) -> Vec<RootId> {
        let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
        // The flag says that the root's upstreams have been dealt with.
        let mut pending: Vec<_> = selected.iter().rev().map(|&id| (id, false)).collect();
        while let Some((id, is_ready)) = pending.pop() {
            if is_ready {
                ordered.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                pending
                    .extend(self.upstreams(id).into_iter().rev().map(|upstream| (upstream, false)));
            }
        }
        ordered.retain(|id| selected.contains(id));
        ordered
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
        require_matches(patterns, &Vec::from_iter(listed().map(|id| &self.roots[id].label)))?;
        Ok(listed()
            .filter(|&id| patterns.iter().any(|pattern| self.roots[id].label.matches(pattern)))
            .collect())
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
                    names if names.is_empty() && self.roots[id].reads.contains_key(&upstream) => {
                        format!("  n{upstream} -->|\"state\"| n{id}\n")
                    }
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
        ..Root::default()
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
