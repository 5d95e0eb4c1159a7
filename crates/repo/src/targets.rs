//! What `bazel query` says of some binaries, and of all that they depend on.

use crate::Universe;
use serde::Deserialize;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};
use tf_base::{Context, Label, Result, files};
use tf_protocol::Engine;
use tf_workspace::{Bazel, union_of_patterns};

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

/// For each engine, the file in which its extension says which releases it has.
pub type ReleaseFiles = BTreeMap<Engine, String>;

#[derive(Default)]
pub struct Targets {
    all: HashMap<Label, Target>,
    /// The binaries of the universe. The others in `all` are their upstreams.
    pub asked_for: BTreeSet<Label>,
    /// What each engine's extension says of its releases.
    pub releases: BTreeMap<Engine, Value>,
    /// Bazel's errors, if some targets could not be loaded.
    pub errors: Option<String>,
    /// Whether any binary may be an upstream, and not all of them could be loaded.
    pub may_lack_upstreams: bool,
}

pub enum Target {
    Rule(Rule),
    Source(PathBuf),
    /// With the rule that makes it.
    Generated(Label),
    Other,
}

pub struct Rule {
    pub kind: String,
    /// Each as Bazel describes it, which for a `select` is every branch at once.
    pub attributes: BTreeMap<String, Value>,
    pub inputs: Vec<Label>,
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
    generating_rule: String,
}

impl Targets {
    /// With `with_all`, any binary of the workspace may be an upstream.
    pub fn query(
        bazel: &Bazel,
        universe: &Universe,
        with_all: bool,
        releases: &ReleaseFiles,
    ) -> Result<Self> {
        let mut binaries = universe.binaries()?;
        let listing = bazel.query(&binaries, &["--output=label"])?;
        let asked_for = listing.stdout.lines().map(Label::from_canonical).collect();
        let mut targets = Self { asked_for, errors: listing.errors, ..Self::default() };

        if with_all {
            let all = Universe::patterns(&[]).binaries()?;
            targets.may_lack_upstreams = bazel.query(&all, &["--output=label"])?.errors.is_some();
            binaries = format!("{binaries} + {all}");
        }
        // The BUILD and .bzl files are there to show which other repositories play a part.
        let release_files = union_of_patterns(&Vec::from_iter(releases.values().cloned()))?;
        let expression =
            format!("let all = deps({binaries}) in $all + buildfiles($all) + ({release_files})");
        let flags = [
            "--output=streamed_jsonproto",
            "--noproto:default_values",
            "--nonodep_deps",
            "--implicit_deps",
            "--tool_deps",
            "--norelative_locations",
        ];
        // What cannot be loaded here is missing from the answer, and the binaries that need it say so.
        for line in bazel.query(&expression, &flags)?.stdout.lines() {
            targets.add(serde_json::from_str(line).context("cannot read what bazel query prints")?);
        }
        for (engine, label) in releases {
            if let Some(Target::Source(file)) = targets.all.get(&Label::from_canonical(label)) {
                targets.releases.insert(*engine, files::read_json(file)?);
            }
        }
        Ok(targets)
    }

    pub fn unloaded(errors: String) -> Self {
        Self { errors: Some(errors), ..Self::default() }
    }

    fn add(&mut self, line: Line) {
        let (name, target) = match line {
            Line { rule: Some(rule), .. } => {
                let named = rule.attribute.into_iter().map(|attribute| {
                    (attribute["name"].as_str().unwrap_or("").to_owned(), attribute)
                });
                let attributes =
                    named.filter(|(name, _)| !IDLE_ATTRIBUTES.contains(&name.as_str())).collect();
                let inputs =
                    rule.rule_input.iter().map(|label| Label::from_canonical(label)).collect();
                (rule.name, Target::Rule(Rule { kind: rule.rule_class, attributes, inputs }))
            }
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
        self.all.entry(Label::from_canonical(&name)).or_insert(target);
    }

    pub fn get(&self, label: &Label) -> Option<&Target> {
        self.all.get(label)
    }

    pub fn rule(&self, label: &Label) -> Option<&Rule> {
        if let Target::Rule(rule) = self.get(label)? { Some(rule) } else { None }
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.all.keys()
    }

    /// Those of the universe, and their upstreams.
    pub fn binaries(&self) -> impl Iterator<Item = &Label> {
        let upstreams =
            self.labels().filter(|label| self.rule(label).is_some_and(|rule| rule.is("binary")));
        BTreeSet::from_iter(upstreams.chain(&self.asked_for)).into_iter()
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

    pub fn text(&self, attribute: &str) -> Option<&str> {
        self.attributes.get(attribute)?["stringValue"].as_str().filter(|text| !text.is_empty())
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

    /// A dict whose values are strings or labels.
    pub fn dict(&self, attribute: &str) -> BTreeMap<String, String> {
        let entries = self
            .items(attribute, "stringDictValue")
            .chain(self.items(attribute, "labelDictUnaryValue"));
        let [key, value] = ["key", "value"]
            .map(|field| move |entry: &Value| entry[field].as_str().unwrap_or("").to_owned());
        entries.map(|entry| (key(entry), value(entry))).collect()
    }

    fn items(&self, attribute: &str, field: &str) -> impl Iterator<Item = &Value> {
        self.attributes
            .get(attribute)
            .and_then(|attribute| attribute[field].as_array())
            .into_iter()
            .flatten()
    }
}

/// A binary that has left the universe may only have been taken off a stack's list, or lie in a
/// package that is broken for now.
pub fn those_that_do_not_exist(
    bazel: &Bazel,
    mut labels: BTreeSet<Label>,
    workspace: &Path,
) -> Result<BTreeSet<Label>> {
    let has_package = |label: &&Label| {
        ["BUILD", "BUILD.bazel"]
            .iter()
            .any(|name| workspace.join(label.package()).join(name).is_file())
    };
    let packages: BTreeSet<_> =
        labels.iter().filter(has_package).map(|label| label.package().to_owned()).collect();
    if packages.is_empty() {
        return Ok(labels);
    }
    let patterns = Vec::from_iter(packages.iter().map(|package| format!("//{package}:all")));
    let answer = bazel.query(&Universe::Patterns(patterns).binaries()?, &["--output=label"])?;
    for label in answer.stdout.lines() {
        labels.remove(&Label::from_canonical(label));
    }
    if let Some(errors) = answer.errors {
        labels.retain(|label| {
            !packages.contains(label.package())
                || !errors.contains(&format!("//{}:all", label.package()))
        });
    }
    Ok(labels)
}
