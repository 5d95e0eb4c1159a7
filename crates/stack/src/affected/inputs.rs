//! The targets and files that one binary is made from, and how they differ from those at the base.

use super::{
    changes::Changes,
    declared::{Declared, Module},
    targets::{Rule, Target, Targets},
};
use std::collections::BTreeSet;
use tf_base::{Label, digest, files};
use tf_protocol::HubIndex;

#[derive(Default)]
pub struct Inputs {
    /// The binary itself, and every rule that goes into it.
    rules: BTreeSet<Label>,
    /// Paths in the workspace, among them its lock.
    pub files: BTreeSet<String>,
    /// The source files of other repositories.
    foreign_files: BTreeSet<Label>,
    /// The files in which hubs list their remote modules.
    indexes: BTreeSet<Label>,
    /// The root module and its local children.
    pub modules: Vec<Module>,
    /// The binaries that come before it.
    pub upstreams: BTreeSet<Label>,
    pub unloaded: BTreeSet<Label>,
}

impl Inputs {
    pub fn of(targets: &Targets, binary: &Label, root: Option<&Module>) -> Self {
        let (mut inputs, mut seen) = (Self::default(), BTreeSet::new());
        // The flag is off below a child module, whose lock and providers do not count.
        let mut pending = vec![(binary.clone(), true)];
        while let Some((label, has_providers)) = pending.pop() {
            if !seen.insert((label.clone(), has_providers)) {
                continue;
            }
            match targets.get(&label) {
                None => {
                    inputs.unloaded.insert(label);
                }
                Some(Target::Other) => {}
                Some(Target::Generated(rule)) => pending.push((rule.clone(), has_providers)),
                Some(Target::Source(_)) if label.is_in_workspace() => {
                    inputs.files.insert(label.file_path());
                }
                Some(Target::Source(_)) => {
                    inputs.foreign_files.insert(label);
                }
                Some(Target::Rule(rule)) if rule.is("binary") && label != *binary => {
                    inputs.upstreams.insert(label);
                }
                Some(Target::Rule(rule)) if rule.is_hub() => {
                    inputs.indexes.extend(rule.label("index"));
                    if has_providers {
                        inputs.files.extend(
                            rule.text("lock_name")
                                .and_then(|name| name.strip_prefix("_main/"))
                                .map(str::to_owned),
                        );
                        let parts = rule.label("lock").into_iter().chain(rule.labels("providers"));
                        pending.extend(parts.map(|part| (part, true)));
                    }
                }
                Some(Target::Rule(rule)) => {
                    let is_child =
                        rule.is("module") && root.is_some_and(|root| root.label != label);
                    let unused_lock = rule.label("lock").filter(|_| is_child);
                    let used =
                        rule.inputs.iter().filter(|input| Some(*input) != unused_lock.as_ref());
                    pending.extend(used.map(|input| (input.clone(), has_providers && !is_child)));
                    if inputs.rules.insert(label.clone()) && rule.is("module") {
                        inputs.modules.extend(Module::read(targets, &label));
                    }
                }
            }
        }
        inputs
    }

    /// A digest of the remote modules that these modules reach, whatever else their hubs hold.
    fn remote_modules(&self, targets: &Targets, root: Option<&Module>) -> Option<BTreeSet<String>> {
        let mut indexes = Vec::new();
        for label in &self.indexes {
            let Target::Source(file) = targets.get(label)? else { return None };
            indexes.push(files::read_json::<HubIndex>(file).ok()?);
        }
        // A hub that has not scanned the root may still supply it with anything.
        let root_dir = root.and_then(|root| root.dir.as_ref());
        let is_scanned = root_dir
            .is_some_and(|dir| indexes.iter().any(|index| index.reached_from.contains_key(dir)));
        let mut parts = BTreeSet::new();
        for index in indexes {
            if is_scanned {
                let dirs = self.modules.iter().filter_map(|module| module.dir.as_ref());
                parts.extend(dirs.filter_map(|dir| index.reached_from.get(dir)).cloned());
            } else {
                parts.insert(serde_json::to_string(&index.modules).ok()?);
            }
            parts.insert(serde_json::to_string(&index.vars).ok()?);
        }
        Some(parts)
    }
}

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
    let (old, inputs) = (Declared::read(then, &root.label), &root.inputs);
    let mut reasons = Vec::new();
    // A rule that comes or goes shows in the attributes of the one that names it.
    for label in inputs.rules.intersection(&old.inputs.rules) {
        let (Some(new), Some(old)) = (now.rule(label), then.rule(label)) else { continue };
        let mut names = changed_attributes(new, old);
        if new.is("module") && root.module.as_ref().is_some_and(|module| module.label != *label) {
            names.retain(|name| *name != "engine_version");
        }
        if !names.is_empty() {
            reasons.push(format!("{label} has changed ({})", names.join(", ")));
        }
    }
    let content = |targets: &Targets, label: &Label| match targets.get(label)? {
        Target::Source(file) => digest::of_file(file).ok(),
        _ => None,
    };
    // A hub holds a copy of the lock, whose original gives the better reason.
    let is_changed_lock =
        |label: &&Label| label.name().strip_prefix(".locks/").is_some_and(|lock| changes.has(lock));
    for label in inputs.foreign_files.iter().filter(|label| !is_changed_lock(label)) {
        if content(now, label) != content(then, label) {
            reasons.push(format!("{label} has changed"));
        }
    }
    let modules = inputs.remote_modules(now, root.module.as_ref());
    if modules.is_none() || modules != old.inputs.remote_modules(then, old.module.as_ref()) {
        reasons.push("its remote modules, or its hub's vars, have changed".to_owned());
    }
    let [version, old_version] = [now, then]
        .map(|targets| targets.releases.get(&root.engine).map(|releases| &releases["default"]));
    if !root.has_engine_version && (version.is_none() || version != old_version) {
        reasons.push(format!("the version of {} has changed", root.engine));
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
