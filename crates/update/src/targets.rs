//! What `//terraform:lock` asks Bazel about the workspace's targets.

use crate::given_variables;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_base::{Label, Result, console, problem};
use tf_protocol::pins::Usage;
use tf_workspace::{Bazel, Git, union_of_patterns};

/// A plan check may lie in another repository, or be an alias or a wrapper of one that does.
const OUR_TARGETS: &str =
    "kind('^(terraform|tofu)_.* rule', //... + deps(labels(plan_checks, //...), 1))";

pub struct Targets {
    pub updaters: BTreeSet<Label>,
    pub usage: Usage,
    /// Where each kind of our rules is used.
    pub packages_by_rule: BTreeMap<String, BTreeSet<String>>,
    /// Whether every package in the checkout could be loaded.
    pub are_all_loaded: bool,
}

impl Targets {
    /// Gives what it finds in the packages that can be loaded, and reports the others.
    pub fn of_workspace(workspace: &Path, bazel: &Bazel) -> Result<Self> {
        let answer = bazel.query(OUR_TARGETS, &["--output=label_kind", "--noimplicit_deps"])?;
        // Bazel also complains of a workspace that has no package yet.
        let errors = answer.errors.filter(|errors| !is_only_about_no_packages(errors));
        if let Some(errors) = &errors {
            console::error(&problem!(
                "some locks and tools may be missed, because not all targets can be loaded\n{errors}"
            ));
        }
        let is_sparse = match Git::find_if_any(workspace)? {
            Some(git) => git.is_sparse()?,
            None => false,
        };
        let are_all_loaded = errors.is_none();
        let usage = Usage {
            rules: BTreeSet::new(),
            variables: given_variables::by_root(bazel)?,
            is_whole: are_all_loaded && !is_sparse,
        };
        let mut targets = Self {
            updaters: BTreeSet::new(),
            usage,
            packages_by_rule: BTreeMap::new(),
            are_all_loaded,
        };
        for (rule, label) in answer.stdout.lines().filter_map(|line| line.split_once(" rule ")) {
            let label = Label::from_canonical(label);
            let packages = targets.packages_by_rule.entry(rule.to_owned()).or_default();
            packages.extend(label.is_in_workspace().then(|| label.package().to_owned()));
            if rule.ends_with("_providers_lock") && label.is_in_workspace() {
                targets.updaters.insert(label);
            }
            targets.usage.rules.insert(rule.to_owned());
        }
        Ok(targets)
    }

    /// The updaters that these patterns name.
    pub fn updaters_among(&self, bazel: &Bazel, patterns: &[String]) -> Result<BTreeSet<Label>> {
        if patterns.is_empty() {
            return Ok(self.updaters.clone());
        }
        let expression = format!(
            "kind('^(terraform|tofu)_providers_lock rule', {})",
            union_of_patterns(patterns)?
        );
        let answer = bazel.query(&expression, &["--output=label"])?;
        // If all packages can be loaded, it is a pattern that is wrong.
        if let Some(errors) = answer.errors
            && self.are_all_loaded
        {
            return Err(problem!("a pattern names no target\n{errors}").fix("correct it"));
        }
        Ok(answer.stdout.lines().map(Label::from_canonical).collect())
    }
}

fn is_only_about_no_packages(errors: &str) -> bool {
    let lines = Vec::from_iter(errors.lines().filter(|line| line.starts_with("ERROR")));
    let is_about_it = |line: &&str| line.contains("no targets found beneath ''");
    lines.iter().any(is_about_it)
        && lines.iter().all(|line| is_about_it(line) || line.contains("Evaluation of query"))
}
