//! What `bazel query` says of all binaries, and of all that they depend on.

use crate::OwnToolchains;
use serde::Deserialize;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::PathBuf,
    rc::Rc,
};
use tf_base::{Context, Label, Result};
use tf_protocol::Engine;

/// These change nothing that a target makes.
const IDLE_ATTRIBUTES: [&str; 9] = [
    "applicable_licenses",
    "deprecation",
    "generator_function",
    "generator_location",
    "generator_name",
    "package_metadata",
    "tags",
    "testonly",
    "visibility",
];

#[derive(Clone, Default)]
pub struct Targets {
    all: HashMap<Label, Rc<Target>>,
    /// The binaries that the command is about.
    pub asked_for: BTreeSet<Label>,
    /// Those that only a wildcard names, and that it leaves out because they are tagged `manual`.
    pub manual: BTreeSet<Label>,
    /// What each engine's extension says of its releases.
    pub releases: BTreeMap<Engine, Value>,
    /// The targets that have their executables are in `all`.
    pub toolchains: OwnToolchains,
    /// Bazel's errors, if a binary that the command is about may be missing.
    pub errors: Option<String>,
    /// Whether a package anywhere in the workspace cannot be loaded.
    pub may_lack_roots: bool,
    /// For each generated target that has been built, where its files lie, by their paths in their repository.
    pub(crate) built: BTreeMap<Label, BTreeMap<String, PathBuf>>,
}

pub enum Target {
    Rule(Rule),
    Source(PathBuf),
    /// With the rule that makes it.
    Generated(Label),
    Other,
}

#[derive(Default)]
pub struct Rule {
    pub kind: String,
    /// Each as Bazel describes it.
    pub attributes: BTreeMap<String, Value>,
    pub inputs: Vec<Label>,
    /// The files that it is known to make before it is analysed.
    pub outputs: Vec<Label>,
    pub is_manual: bool,
}

/// One line of `--output=streamed_jsonproto`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    rule: Option<Entry>,
    source_file: Option<Entry>,
    generated_file: Option<Entry>,
    package_group: Option<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    name: String,
    location: String,
    rule_class: String,
    attribute: Vec<Value>,
    rule_input: Vec<String>,
    rule_output: Vec<String>,
    generating_rule: String,
}

impl Targets {
    /// `printed` is the answer to a query.
    pub(crate) fn add_answer(&mut self, printed: &str) -> Result<()> {
        for line in printed.lines() {
            self.add(serde_json::from_str(line).context("cannot read what bazel query prints")?);
        }
        Ok(())
    }

    /// `packages` are directories of the workspace.
    pub(crate) fn forget_packages(&mut self, packages: &BTreeSet<String>) {
        self.all.retain(|label, _| !label.is_in_workspace() || !packages.contains(label.package()));
    }

    /// For another version of the workspace, whose generated files may differ from these.
    pub fn without_built_files(&self) -> Self {
        Self { built: BTreeMap::new(), ..self.clone() }
    }

    pub fn unloaded(errors: String) -> Self {
        Self { errors: Some(errors), ..Self::default() }
    }

    fn add(&mut self, line: Line) {
        let (name, target) = match line {
            Line { rule: Some(rule), .. } => (rule.name.clone(), Target::Rule(Rule::from(rule))),
            // A location ends in a line and a column.
            Line { source_file: Some(file), .. } => (
                file.name,
                Target::Source(file.location.rsplitn(3, ':').last().unwrap_or("").into()),
            ),
            Line { generated_file: Some(file), .. } => {
                (file.name, Target::Generated(Label::from_canonical(&file.generating_rule)))
            }
            Line { package_group: Some(group), .. } => (group.name, Target::Other),
            _ => return,
        };
        self.all.entry(Label::from_canonical(&name)).or_insert_with(|| Rc::new(target));
    }

    pub fn get(&self, label: &Label) -> Option<&Target> {
        self.all.get(label).map(Rc::as_ref)
    }

    pub fn rule(&self, label: &Label) -> Option<&Rule> {
        if let Target::Rule(rule) = self.get(label)? { Some(rule) } else { None }
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.all.keys()
    }

    /// In order.
    pub fn binaries(&self) -> impl Iterator<Item = &Label> {
        let loaded =
            self.labels().filter(|label| self.rule(label).is_some_and(|rule| rule.is("binary")));
        BTreeSet::from_iter(loaded.chain(&self.asked_for)).into_iter()
    }
}

impl From<Entry> for Rule {
    fn from(entry: Entry) -> Self {
        let labels =
            |texts: &[String]| texts.iter().map(|text| Label::from_canonical(text)).collect();
        let name_of = |attribute: &Value| attribute["name"].as_str().unwrap_or("").to_owned();
        let mut rule = Self {
            kind: entry.rule_class,
            attributes: entry.attribute.into_iter().map(|one| (name_of(&one), one)).collect(),
            inputs: labels(&entry.rule_input),
            outputs: labels(&entry.rule_output),
            is_manual: false,
        };
        rule.is_manual = rule.texts("tags").iter().any(|tag| tag == "manual");
        rule.attributes.retain(|name, _| !IDLE_ATTRIBUTES.contains(&name.as_str()));
        rule
    }
}

impl Rule {
    /// Whether it is our rule of this name, for either engine. A unit counts as a module too.
    pub fn is(&self, name: &str) -> bool {
        let Some((engine, rest)) = self.kind.split_once('_') else { return false };
        Engine::named(engine).is_some() && (rest == name || (rest == "unit" && name == "module"))
    }

    pub fn is_hub(&self) -> bool {
        self.kind == "_hub"
    }

    /// Whether a `select` gives the attribute its value. The methods below give all branches at once.
    pub fn is_selected(&self, attribute: &str) -> bool {
        self.attributes.get(attribute).is_some_and(|value| value.get("selectorList").is_some())
    }

    pub fn text(&self, attribute: &str) -> Option<&str> {
        let mut texts =
            self.branches(attribute).filter_map(|branch| branch["stringValue"].as_str());
        texts.find(|text| !text.is_empty())
    }

    pub fn label(&self, attribute: &str) -> Option<Label> {
        self.text(attribute).map(Label::from_canonical)
    }

    pub fn texts(&self, attribute: &str) -> Vec<String> {
        self.items(attribute, "stringListValue")
            .filter_map(|item| Some(item.as_str()?.to_owned()))
            .collect()
    }

    pub fn labels(&self, attribute: &str) -> Vec<Label> {
        self.texts(attribute).iter().map(|label| Label::from_canonical(label)).collect()
    }

    /// A dict of strings or labels.
    pub fn dict(&self, attribute: &str) -> BTreeMap<String, String> {
        let entries = self
            .items(attribute, "stringDictValue")
            .chain(self.items(attribute, "labelDictUnaryValue"))
            .chain(self.items(attribute, "labelKeyedStringDictValue"));
        let [key, value] = ["key", "value"]
            .map(|field| move |entry: &Value| entry[field].as_str().unwrap_or("").to_owned());
        entries.map(|entry| (key(entry), value(entry))).collect()
    }

    fn items<'a>(&'a self, attribute: &str, field: &'a str) -> impl Iterator<Item = &'a Value> {
        self.branches(attribute).flat_map(move |branch| items_of(&branch[field]))
    }

    /// An attribute with no `select` is its own only branch.
    fn branches(&self, attribute: &str) -> impl Iterator<Item = &Value> {
        let value = self.attributes.get(attribute).unwrap_or(&Value::Null);
        let selects = items_of(&value["selectorList"]["elements"]).iter();
        selects.flat_map(|select| items_of(&select["entries"])).chain([value])
    }
}

fn items_of(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
