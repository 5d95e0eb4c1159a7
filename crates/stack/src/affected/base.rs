//! Asks a second Bazel server about a copy of the merge base.

use super::{base_copy::BaseCopy, changed_targets::BUILD_FILES, changes::Changes};
use std::collections::BTreeSet;
use tf_base::{Problem, Result, console, problem};
use tf_repo::{Subject, Targets};

pub struct Base {
    pub targets: Targets,
    _copy: BaseCopy,
}

/// `None` if the change cannot alter the targets. If the base cannot be loaded at all, this gives no targets,
/// so that every binary counts as new.
pub fn targets(subject: &Subject, changes: &Changes, now: &Targets) -> Result<Option<Base>> {
    let Subject { bazel, workspace, universe, releases, .. } = *subject;
    let packages = changes.changed_packages(now);
    if packages.as_ref().is_some_and(BTreeSet::is_empty) {
        return Ok(None);
    }
    console::note("the targets may have changed, so the merge base is loaded too");
    let copy = BaseCopy::make(bazel, changes)?;
    if !copy.workspace.join("MODULE.bazel").exists() {
        return Ok(Some(Base { targets: Targets::default(), _copy: copy }));
    }
    let mut second = copy.bazel(bazel, workspace)?;
    if packages.is_some() && universe.is_everything() {
        second = second.without_server();
    }
    let answer = match &packages {
        Some(packages) => {
            let exists = |package: &&String| {
                BUILD_FILES.iter().any(|name| copy.workspace.join(package).join(name).is_file())
            };
            let present = Vec::from_iter(packages.iter().filter(exists));
            now.with_packages_of([bazel, &second], packages, &present, universe)
        }
        None => Targets::query(&second, universe, releases),
    };
    second.shut_down();
    let targets = answer.unwrap_or_else(|problem| Targets::unloaded(problem.to_string()));
    Ok(Some(Base { targets, _copy: copy }))
}

/// Why the base's targets may lack a root, if they may.
pub fn gap_in(targets: &Targets) -> Option<Problem> {
    // A pattern that names a new directory finds nothing there, which hides nothing.
    let harmless =
        ["no targets found beneath", "no such package", "no such target", "Evaluation of query"];
    let is_serious = |line: &&str| {
        line.starts_with("ERROR") && !harmless.iter().any(|words| line.contains(words))
    };
    let line = targets.errors.iter().flat_map(|errors| errors.lines()).find(is_serious)?;
    Some(
        problem!("not all of the merge base can be loaded, so a removed root or a changed state address would go unnoticed\n  {line}")
            .fix("compare with a commit that loads, or name the roots yourself"),
    )
}
