//! How the targets that a binary is made from differ from those at the base.

use super::changes::Changes;
use std::collections::BTreeSet;
use tf_base::{Label, digest};
use tf_repo::{Declared, Inputs, Module, Rule, Target, Targets};

/// One reason for each way in which the binary differs from that at the base, besides the content of
/// the workspace's files.
pub fn differences(
    root: &Declared,
    now: &Targets,
    then: &Targets,
    changes: &Changes,
) -> Vec<String> {
    if then.rule(&root.label).is_none() {
        return vec![
            if then.errors.is_some() {
                "it is new, or could not be loaded at the base"
            } else {
                "it is new"
            }
            .to_owned(),
        ];
    }
    if now.asked_for.contains(&root.label)
        && !then.asked_for.contains(&root.label)
        && !then.manual.contains(&root.label)
    {
        return vec!["it is new".to_owned()];
    }
    let (old, inputs) = (Declared::read(then, &root.label), &root.inputs);
    let mut reasons = of_inputs([inputs, &old.inputs], root.module.as_ref(), [now, then], changes);
    let modules = inputs.remote_modules(now, root.module.as_ref());
    let chosen_before = old.inputs.modules_of_binaries(then, old.module.as_ref());
    let has_new_answer = (inputs.modules_of_binaries(now, root.module.as_ref()).iter())
        .any(|(call, answer)| chosen_before.get(call).is_some_and(|before| before != answer));
    if modules.is_none()
        || has_new_answer
        || modules != old.inputs.remote_modules(then, old.module.as_ref())
    {
        reasons.push("its remote modules, or its hub's vars, have changed".to_owned());
    }
    let [version, old_version] = [now, then]
        .map(|targets| targets.releases.get(&root.engine).map(|releases| &releases["default"]));
    if !root.has_engine_version && (version.is_none() || version != old_version) {
        reasons.push(format!("the version of {} has changed", root.engine));
    }
    reasons
}

/// How the rules and other repositories' files that a target is made from differ. `root` is a binary's module.
pub fn of_inputs(
    [inputs, old]: [&Inputs; 2],
    root: Option<&Module>,
    [now, then]: [&Targets; 2],
    changes: &Changes,
) -> Vec<String> {
    let mut reasons = Vec::new();
    // A rule that comes or goes shows in the attributes of the one that names it.
    for label in inputs.rules.intersection(&old.rules) {
        let (Some(new), Some(old)) = (now.rule(label), then.rule(label)) else { continue };
        let mut names = changed_attributes(new, old);
        if new.is("module") && root.is_some_and(|module| module.label != *label) {
            names.retain(|name| !["engine_version", "hermetic"].contains(name));
        }
        if !names.is_empty() {
            reasons.push(format!("{label} has changed ({})", names.join(", ")));
        }
    }
    let is_same = |label: &Label| match (now.get(label), then.get(label)) {
        (Some(Target::Source(new)), Some(Target::Source(old))) => {
            new == old
                || matches!((digest::of_file(new), digest::of_file(old)), (Ok(new), Ok(old)) if new == old)
        }
        _ => false,
    };
    // A hub holds a copy of the lock, whose original gives the better reason.
    let is_changed_lock =
        |label: &&Label| label.name().strip_prefix(".locks/").is_some_and(|lock| changes.has(lock));
    for label in inputs.foreign_files.iter().filter(|label| !is_changed_lock(label)) {
        if !is_same(label) {
            reasons.push(format!("{label} has changed"));
        }
    }
    // Flags reach a binary only through a `select`, or through a rule that is not ours.
    let is_plain = |rule: &Rule| {
        ["alias", "filegroup"].contains(&&*rule.kind)
            || ["binary", "module", "output", "policy"].iter().any(|name| rule.is(name))
    };
    if changes.has_new_flags()
        && inputs
            .rules
            .iter()
            .any(|label| label.is_in_workspace() && !now.rule(label).is_some_and(is_plain))
    {
        reasons.push(
            "Bazel's flags have changed, and it has an input that may depend on them".to_owned(),
        );
    }
    reasons
}

fn changed_attributes<'a>(new: &'a Rule, old: &'a Rule) -> Vec<&'a str> {
    let names: BTreeSet<_> = new.attributes.keys().chain(old.attributes.keys()).collect();
    let changed =
        names.into_iter().filter(|name| new.attributes.get(*name) != old.attributes.get(*name));
    let mut names: Vec<_> = changed
        .map(|name| if name.starts_with('$') { "its rule" } else { name.as_str() })
        .collect();
    if new.kind != old.kind {
        names.insert(0, "its rule");
    }
    names.dedup();
    names
}
