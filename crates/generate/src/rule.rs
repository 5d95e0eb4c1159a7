//! A target that is to be written.

use std::collections::{BTreeMap, BTreeSet};
use tf_protocol::Engine;

#[derive(Clone, Default)]
pub struct Rule {
    /// Before any `map_kind`.
    pub kind: String,
    pub name: String,
    pub attributes: Vec<(&'static str, Value)>,
    /// Written only when the target has none.
    pub visibility: Vec<String>,
    /// For the macro of the usual checks, the names of the targets that it declares.
    pub declares: Vec<String>,
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    True,
    Files(Files),
    /// A list whose order matters.
    Ordered(Vec<String>),
    /// Strings for a list that is also the user's. They are added, and nothing is ever removed.
    Additions(BTreeSet<String>),
    /// A dict of strings, which is left out when it is empty.
    Table(BTreeMap<String, String>),
    /// The attribute is removed.
    Absent,
}

/// Labels and file names, of which `matched` can be written as a glob instead.
#[derive(Clone, Default)]
pub struct Files {
    pub glob: Option<Glob>,
    pub excludes: BTreeSet<String>,
    pub matched: Vec<String>,
    pub listed: BTreeSet<String>,
}

#[derive(Clone)]
pub enum Glob {
    SourcesOf(Engine),
    Patterns(Vec<String>),
}

impl Rule {
    pub fn new(
        engine: Engine,
        kind: &str,
        name: &str,
        attributes: Vec<(&'static str, Value)>,
    ) -> Self {
        Self {
            kind: format!("{engine}_{kind}"),
            name: name.to_owned(),
            attributes,
            ..Self::default()
        }
    }

    pub fn get(&self, attribute: &str) -> Option<&Value> {
        self.attributes.iter().find(|(name, _)| *name == attribute).map(|(_, value)| value)
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    /// A sorted list, which is left out when it is empty.
    pub fn list(items: impl IntoIterator<Item = String>) -> Self {
        Self::Files(Files { listed: items.into_iter().collect(), ..Files::default() })
    }

    pub fn flag(is_set: bool) -> Self {
        if is_set { Self::True } else { Self::Absent }
    }
}
