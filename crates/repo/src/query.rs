//! Asks Bazel about the targets.

use crate::{Declared, OwnToolchains, Target, Targets, Universe};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_base::{Label, Result, files};
use tf_protocol::Engine;
use tf_workspace::{Bazel, union_of_patterns};

const WHOLE_RULES: [&str; 7] = [
    "--output=streamed_jsonproto",
    "--noproto:default_values",
    "--noproto:flatten_selects",
    "--nonodep_deps",
    "--implicit_deps",
    "--tool_deps",
    "--norelative_locations",
];

/// For each engine, the file in which its extension says which releases it has.
pub type ReleaseFiles = BTreeMap<Engine, String>;

impl Targets {
    /// All binaries of the workspace, because any of them may read or share the state of one in `universe`.
    pub fn query(bazel: &Bazel, universe: &Universe, releases: &ReleaseFiles) -> Result<Self> {
        let everything = Universe::patterns(&[]);
        let mut binaries = everything.binaries()?;
        if !universe.is_everything() {
            binaries += &format!(" + {}", universe.binaries()?);
        }
        let toolchains = OwnToolchains::query(bazel)?;
        binaries += &format!(" + ({})", toolchains.implementations()?);
        // The .bzl files are there to show which other repositories play a part.
        let release_files = union_of_patterns(&Vec::from_iter(releases.values().cloned()))?;
        let expression =
            format!("let all = deps({binaries}) in $all + loadfiles($all) + ({release_files})");
        // What cannot be loaded here is missing from the answer, and the binaries that need it say so.
        let answer = bazel.query(&expression, &WHOLE_RULES)?;
        let mut targets = Self::default();
        targets.toolchains = toolchains;
        targets.add_answer(&answer.stdout)?;
        if answer.errors.is_some() {
            targets.errors = list(bazel, &everything)?.1;
            targets.may_lack_roots = targets.errors.is_some();
        }
        targets.choose(bazel, universe)?;
        for (engine, label) in releases {
            if let Some(Target::Source(file)) = targets.get(&Label::from_canonical(label)) {
                targets.releases.insert(*engine, files::read_json(file)?);
            }
        }
        Ok(targets)
    }

    /// The targets of another version of the workspace, in which only these packages differ. `other` is
    /// asked about them alone, which spares it the extensions and all hubs. It lacks those not in `present`.
    pub fn with_packages_of(
        &self,
        [own, other]: [&Bazel; 2],
        packages: &BTreeSet<String>,
        present: &[&String],
        universe: &Universe,
    ) -> Result<Self> {
        let mut targets = self.clone();
        targets.asked_for.clear();
        targets.forget_packages(packages);
        let patterns = Vec::from_iter(present.iter().map(|package| format!("//{package}:*")));
        let answer = other.query(&union_of_patterns(&patterns)?, &WHOLE_RULES)?;
        targets.add_answer(&answer.stdout)?;
        targets.errors = answer.errors;

        // A binary may have used a target there that none uses here.
        let is_replaced =
            |label: &Label| label.is_in_workspace() && packages.contains(label.package());
        let is_toolchain =
            |label: &Label| targets.rule(label).is_some_and(|is| is.kind == "toolchain");
        if targets.labels().any(|label| is_replaced(label) && is_toolchain(label))
            || self.toolchains.toolchains.keys().any(is_replaced)
        {
            targets.toolchains = OwnToolchains::query(other)?;
        }
        let mut missing = BTreeSet::new();
        for label in targets.binaries() {
            let unloaded = Declared::read(&targets, label).inputs.unloaded;
            missing
                .extend(unloaded.iter().filter(|label| !is_replaced(label)).map(Label::to_string));
        }
        if !missing.is_empty() {
            let replaced = Vec::from_iter(packages.iter().map(|package| format!("//{package}:*")));
            let expression = format!(
                "deps({}) - ({})",
                union_of_patterns(&Vec::from_iter(missing))?,
                union_of_patterns(&replaced)?
            );
            targets.add_answer(&own.query(&expression, &WHOLE_RULES)?.stdout)?;
        }
        targets.choose(other, universe)?;
        Ok(targets)
    }

    /// Builds generated files, so that they can be read. Tells whether any could be built.
    pub(crate) fn build(&mut self, bazel: &Bazel, labels: &BTreeSet<Label>) -> Result<bool> {
        if labels.is_empty() {
            return Ok(false);
        }
        let built = bazel.build_what_it_can(labels)?;
        if !built.is_empty() {
            self.built = bazel.files_of(&built)?;
        }
        Ok(!built.is_empty())
    }

    /// Fills in which binaries the command is about.
    fn choose(&mut self, bazel: &Bazel, universe: &Universe) -> Result<()> {
        if universe.is_everything() {
            self.asked_for =
                self.binaries().filter(|label| label.is_in_workspace()).cloned().collect();
        } else {
            let (labels, errors) = list(bazel, universe)?;
            (self.asked_for, self.errors) = (labels, errors);
        }
        let is_manual = |label: &&Label| self.rule(label).is_some_and(|rule| rule.is_manual);
        self.manual = self.asked_for.iter().filter(is_manual).cloned().collect();
        if !self.manual.is_empty()
            && let Some(named) = universe.without_wildcards()
        {
            self.manual = &self.manual - &list(bazel, &named)?.0;
        }
        self.asked_for = &self.asked_for - &self.manual;
        Ok(())
    }
}

/// The binaries, and Bazel's errors if there may be more.
fn list(bazel: &Bazel, universe: &Universe) -> Result<(BTreeSet<Label>, Option<String>)> {
    let answer = bazel.query(&universe.binaries()?, &["--output=label"])?;
    Ok((answer.stdout.lines().map(Label::from_canonical).collect(), answer.errors))
}

/// A binary that a query has not found may lie in a package that is broken for now.
pub fn those_that_do_not_exist(
    bazel: &Bazel,
    mut labels: BTreeSet<Label>,
    workspace: &Path,
) -> Result<BTreeSet<Label>> {
    // One of another repository is found only for as long as a target here names it.
    let external = labels.iter().filter(|label| !label.is_in_workspace());
    let external = Vec::from_iter(external.map(Label::to_string));
    if !external.is_empty() {
        labels = &labels - &list(bazel, &Universe::Patterns(external))?.0;
    }
    let has_package = |label: &&Label| {
        let dir = workspace.join(label.package());
        label.is_in_workspace()
            && ["BUILD", "BUILD.bazel"].iter().any(|name| dir.join(name).is_file())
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
