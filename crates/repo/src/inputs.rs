//! The targets and files that one binary is made from.

use crate::{Module, Target, Targets};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use tf_base::{Label, files};
use tf_protocol::HubIndex;

#[derive(Default)]
pub struct Inputs {
    /// The binary itself, and every rule that goes into it.
    pub rules: BTreeSet<Label>,
    /// Paths in the workspace, among them its lock.
    pub files: BTreeSet<String>,
    /// For a generated unit, the paths that count only through what is generated from them.
    pub stack_files: BTreeSet<String>,
    /// The source files of other repositories.
    pub foreign_files: BTreeSet<Label>,
    /// The files in which hubs list their remote modules.
    pub indexes: BTreeSet<Label>,
    /// The hubs themselves, with the nearest first.
    pub(crate) hubs: Vec<Label>,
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
        let mut pending = VecDeque::from([(binary.clone(), true)]);
        while let Some((label, has_providers)) = pending.pop_front() {
            if !seen.insert((label.clone(), has_providers)) {
                continue;
            }
            match targets.get(&label) {
                None => {
                    inputs.unloaded.insert(label);
                }
                Some(Target::Other) => {}
                Some(Target::Generated(rule)) => pending.push_back((rule.clone(), has_providers)),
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
                    inputs.hubs.push(label);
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
                    let mut unused = Vec::from_iter(rule.label("lock").filter(|_| is_child));
                    let data = rule.labels("data");
                    for input in rule.labels("stack_data").into_iter().filter(|_| rule.is("unit")) {
                        let of_stack = Self::of(targets, &input, None);
                        inputs.stack_files.extend(of_stack.files);
                        inputs.unloaded.extend(of_stack.unloaded);
                        if !data.contains(&input) {
                            unused.push(input);
                        }
                    }
                    let used = rule.inputs.iter().filter(|input| !unused.contains(input));
                    pending.extend(used.map(|input| (input.clone(), has_providers && !is_child)));
                    if inputs.rules.insert(label.clone()) && rule.is("module") {
                        inputs.modules.extend(Module::read(targets, &label));
                    }
                }
            }
        }
        inputs
    }

    /// The answer to each call that the variables of the root's binaries lead to. A binary that comes to
    /// make another call has changed itself, so only a new answer to the same call counts.
    pub fn modules_of_binaries(
        &self,
        targets: &Targets,
        root: Option<&Module>,
    ) -> BTreeMap<String, String> {
        let of_index = |label| {
            let Target::Source(file) = targets.get(label)? else { return None };
            let mut index = files::read_json::<HubIndex>(file).ok()?;
            index.reached_by_binaries.remove(root?.dir.as_ref()?)
        };
        self.indexes.iter().filter_map(of_index).flatten().collect()
    }

    /// A digest of the remote modules that these modules reach, whatever else their hubs hold.
    pub fn remote_modules(
        &self,
        targets: &Targets,
        root: Option<&Module>,
    ) -> Option<BTreeSet<String>> {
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
