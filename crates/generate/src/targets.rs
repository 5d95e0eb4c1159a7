//! The targets of every directory.

use crate::{
    data,
    globs::{self, Excludes},
    scan::{ModuleDir, Scan},
    starlark,
};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_base::Problem;
use tf_protocol::{Engine, names::LOCK_FILE};

pub const EXPORT_PREFIX: &str = "tf_files";
const PUBLIC: &str = "//visibility:public";

#[derive(Clone)]
pub struct Rule {
    /// Before any `map_kind`.
    pub kind: String,
    pub name: String,
    pub attributes: Vec<(&'static str, Value)>,
    /// Written only when the target has none.
    pub visibility: Vec<String>,
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    Files(Files),
    /// Strings for a list that is also the user's. They are added, and nothing is ever removed.
    Additions(BTreeSet<String>),
}

/// Labels and file names, of which `matched` can be written as a glob instead.
#[derive(Clone, Default)]
pub struct Files {
    pub patterns: Vec<String>,
    pub excludes: BTreeSet<String>,
    pub matched: Vec<String>,
    pub listed: BTreeSet<String>,
}

pub struct Targets<'a> {
    scan: &'a Scan,
    pub excludes: Excludes,
    /// Every directory that has a BUILD file or is to get one, with its targets.
    pub packages: BTreeMap<String, Vec<Rule>>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl<'a> Targets<'a> {
    /// `can_edit` tells whether a directory's existing BUILD file will get the targets planned for it.
    pub fn of(scan: &'a Scan, can_edit: impl Fn(&str) -> bool) -> Self {
        let checkout = &scan.checkout;
        let existing =
            checkout.directories.iter().filter(|(_, directory)| directory.build_file.is_some());
        let packages = existing.map(|(dir, _)| (dir.clone(), Vec::new())).collect();
        let problems = checkout
            .directories
            .values()
            .flat_map(|directory| directory.problems.clone())
            .collect();
        let mut targets = Self {
            scan,
            excludes: Excludes::of(checkout),
            packages,
            problems,
            warnings: Vec::new(),
        };

        let mut needs = BTreeMap::new();
        for (dir, module) in &scan.modules {
            targets.problems.extend_from_slice(&module.problems);
            targets.warnings.extend_from_slice(&module.warnings);
            if is_package_name(dir) {
                targets.packages.entry(dir.clone()).or_default();
                needs.insert(dir.as_str(), data::needed(scan, dir, module, &mut targets.warnings));
            } else {
                targets.problems.push(
                    Problem::new(format!("{dir} cannot be a Bazel package"))
                        .fix("give it an ASCII name without : or \\"),
                );
            }
        }
        for needed in needs.values().flatten() {
            targets.make_room_for(needed, &can_edit);
        }
        let called: BTreeSet<_> =
            scan.modules.values().flat_map(|module| &module.children).collect();
        for (dir, needed) in needs {
            let outside = needed.iter().flat_map(|needed| targets.export(dir, needed)).collect();
            let rules = targets.module_rules(
                dir,
                &scan.modules[dir],
                outside,
                called.contains(&dir.to_owned()),
            );
            targets.packages.entry(dir.to_owned()).or_default().splice(..0, rules);
        }
        targets
    }

    /// The name of the module target in `dir`: that of one already there, or the directory's own.
    pub fn module_name(&self, dir: &str) -> String {
        let directory = &self.scan.checkout.directories[dir];
        let statements = directory
            .build_file
            .as_ref()
            .and_then(|(_, text)| starlark::split(text, '\n'))
            .unwrap_or_default();
        let kinds = Engine::ALL.map(|engine| format!("{engine}_module"));
        let is_module = |function: &str| {
            kinds.iter().any(|kind| {
                kind == function
                    || directory
                        .directives
                        .mapped_kinds
                        .get(kind)
                        .is_some_and(|(mapped, _)| mapped == function)
            })
        };
        let existing = statements
            .iter()
            .filter(|statement| {
                statement.as_call().is_some_and(|(function, _)| is_module(function))
            })
            .find_map(|statement| statement.name());
        existing.unwrap_or_else(|| {
            let name = Some(path::split(dir).1).filter(|name| !name.is_empty()).unwrap_or("root");
            let is_taken =
                ["terraform", "tofu", "validate", "fmt", "test", "providers_lock", "all"]
                    .contains(&name)
                    || name.starts_with(EXPORT_PREFIX);
            if is_taken || directory.files.iter().any(|file| file == name) {
                format!("{name}_module")
            } else {
                name.to_owned()
            }
        })
    }

    /// An executable cannot share its name with a file or a directory of its package.
    pub fn free_name(&self, dir: &str, name: &str) -> String {
        let checkout = &self.scan.checkout;
        let is_taken = checkout.directories.contains_key(&path::child(dir, name))
            || checkout.directories[dir].files.iter().any(|file| file == name);
        if is_taken { format!("{name}.run") } else { name.to_owned() }
    }

    fn module_rules(
        &self,
        dir: &str,
        module: &ModuleDir,
        outside: BTreeSet<String>,
        is_called: bool,
    ) -> Vec<Rule> {
        let (engine, directory) = (module.engine, &self.scan.checkout.directories[dir]);
        let discovered =
            if directory.directives.hubs.is_none() { self.scan.discovered_hub(dir) } else { None };
        let module_rule = self.module_rule(dir, module, discovered.as_deref(), outside, is_called);
        let module_label = format!(":{}", module_rule.name);
        let on_module = |attribute| (attribute, Value::Text(module_label.clone()));

        let mut rules = vec![module_rule];
        let mut add = |kind: &str, name: &str, attributes| {
            let (kind, name) = (format!("{engine}_{kind}"), self.free_name(dir, name));
            rules.push(Rule { kind, name, attributes, visibility: Vec::new() });
        };
        if module.is_root {
            let mut attributes = vec![on_module("root")];
            if !module.writes.is_empty() {
                attributes.push(("writes", Value::Additions(module.writes.clone())));
            }
            add("binary", engine.name(), attributes);
        }
        add("validate_test", "validate", vec![on_module("target")]);
        add("fmt_test", "fmt", vec![on_module("target")]);
        if module.has_tests {
            add("test", "test", vec![on_module("root")]);
        }
        // Under `discover` the hub knows the lock, so these stay the same wherever the lock moves.
        if let Some(hub) = discovered {
            add(
                "providers_lock_test",
                "providers_lock",
                vec![("lock", Value::Text(hub)), on_module("target")],
            );
            add("providers_lock", "providers_lock.update", vec![on_module("target")]);
            return rules;
        }
        let own_lock =
            |attribute| vec![(attribute, Value::Text(LOCK_FILE.to_owned())), on_module("target")];
        if directory.has_lock {
            add("providers_lock_test", "providers_lock", own_lock("lock"));
        }
        if module.is_root || directory.has_lock {
            add("providers_lock", "providers_lock.update", own_lock("output"));
        }
        rules
    }

    /// `outside` are the labels of the files that it reads from other packages.
    fn module_rule(
        &self,
        dir: &str,
        module: &ModuleDir,
        discovered_hub: Option<&str>,
        outside: BTreeSet<String>,
        is_called: bool,
    ) -> Rule {
        let (engine, directory) = (module.engine, &self.scan.checkout.directories[dir]);
        let mut deps = Files::default();
        for child in module.children.iter().filter(|child| is_package_name(child)) {
            deps.listed.insert(label(child, &self.module_name(child)));
        }
        if let Some(names) = &directory.directives.hubs {
            deps.listed.extend(names.iter().map(|name| format!("@{name}")));
        } else if let Some(hub) = discovered_hub {
            deps.listed.insert(hub.to_owned());
        } else if module.is_root && directory.has_lock {
            deps.listed.insert(format!("@tf_{}", dir.replace(['/', '-', '.', ' '], "_")));
        }

        let is_source = |file: &str| !file.contains('/') && engine.reads(file);
        let patterns = engine.dialect().source_suffixes.iter().map(|suffix| format!("*{suffix}"));
        let srcs = self.files(dir, "", patterns.collect(), is_source);
        let mut data = self.files(dir, "", self.everything_in(dir), |file| !is_source(file));
        data.listed.extend(outside);

        let visibility = match &directory.directives.visibility[..] {
            _ if module.is_root && !is_called => Vec::new(),
            [] => vec![PUBLIC.to_owned()],
            labels => labels.to_vec(),
        };
        Rule {
            kind: format!("{engine}_module"),
            name: self.module_name(dir),
            attributes: vec![
                ("srcs", Value::Files(srcs)),
                ("data", Value::Files(data)),
                ("deps", Value::Files(deps)),
            ],
            visibility,
        }
    }

    /// At the top, `**` would follow Bazel's own links.
    fn everything_in(&self, dir: &str) -> Vec<String> {
        if !dir.is_empty() {
            return vec!["**".to_owned()];
        }
        let subdirs = self.scan.checkout.directories.keys().filter(|subdir| {
            !subdir.is_empty() && !subdir.contains('/') && !self.packages.contains_key(*subdir)
        });
        ["*".to_owned()].into_iter().chain(subdirs.map(|subdir| format!("{subdir}/**"))).collect()
    }

    /// The files of `package` below its subdirectory `inside` that `is_wanted`.
    fn files(
        &self,
        package: &str,
        inside: &str,
        patterns: Vec<String>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Files {
        let (checkout, is_package) =
            (&self.scan.checkout, |dir: &str| self.packages.contains_key(dir));
        let found = globs::files_below(checkout, &path::child(package, inside), is_package)
            .into_iter()
            .map(|file| path::child(inside, &file));
        let wanted = found.filter(|file| self.excludes.is_declared(file) && is_wanted(file));
        let (secret, matched): (Vec<_>, Vec<_>) = wanted
            .partition(|file| Excludes::is_linked_to_secret(checkout, &path::child(package, file)));
        let mut excludes =
            self.excludes.own(checkout, package, &globs::dirs_below(checkout, package, is_package));
        excludes.extend(secret);
        Files {
            listed: self.excludes.wrongly_dropped(&excludes, &matched).cloned().collect(),
            patterns,
            excludes,
            matched,
        }
    }

    fn owner<'p>(&self, needed: &'p str) -> Option<&'p str> {
        path::ancestors(needed).find(|dir| self.packages.contains_key(*dir))
    }

    /// Starts a package for a needed path, unless that would take files from one that may use them.
    fn make_room_for(&mut self, needed: &str, can_edit: impl Fn(&str) -> bool) {
        let directories = &self.scan.checkout.directories;
        let dir = if directories.contains_key(needed) { needed } else { path::split(needed).0 };
        let is_served = self.owner(needed).is_some_and(|owner| {
            let first =
                path::below(owner, dir).and_then(|inside| inside.split('/').next()).unwrap_or("");
            let may_use = |(_, text): &(String, String)| {
                text.contains("glob(") || text.contains(&format!("{first}/"))
            };
            can_edit(owner)
                || self.scan.modules.contains_key(owner)
                || directories[owner].build_file.as_ref().is_none_or(may_use)
        });
        if !is_served && is_package_name(dir) {
            self.packages.entry(dir.to_owned()).or_default();
        }
    }

    /// Has each package that holds part of `needed` export it, and gives the labels for `user`.
    fn export(&mut self, user: &str, needed: &str) -> Vec<String> {
        let is_dir = self.scan.checkout.directories.contains_key(needed);
        let own = self.owner(needed).map(|owner| {
            (
                owner.to_owned(),
                if owner == needed { "" } else { path::below(owner, needed).unwrap_or("") }
                    .to_owned(),
            )
        });
        let below = path::entries_below(&self.packages, needed)
            .map(|(rest, _)| (path::child(needed, rest), String::new()));
        let mut labels = Vec::new();
        for (package, inside) in own.into_iter().chain(below).collect::<Vec<_>>() {
            if package == user {
                if !is_dir {
                    labels.push(inside);
                }
                continue;
            }
            let name = if inside.is_empty() {
                EXPORT_PREFIX.to_owned()
            } else {
                format!("{EXPORT_PREFIX}.{}", inside.replace('/', "+"))
            };
            labels.push(label(&package, &name));
            if self.packages[&package].iter().all(|rule| rule.name != name) {
                let srcs = match (is_dir, inside.as_str()) {
                    (false, _) => Files { listed: [inside].into(), ..Files::default() },
                    (true, "") => self.files(&package, "", self.everything_in(&package), |_| true),
                    (true, _) => {
                        self.files(&package, &inside, vec![format!("{inside}/**")], |_| true)
                    }
                };
                let rule = Rule {
                    kind: "filegroup".to_owned(),
                    name,
                    attributes: vec![("srcs", Value::Files(srcs))],
                    visibility: vec![PUBLIC.to_owned()],
                };
                self.packages.entry(package).or_default().push(rule);
            }
        }
        labels
    }
}

fn label(package: &str, name: &str) -> String {
    if path::split(package).1 == name {
        format!("//{package}")
    } else {
        format!("//{package}:{name}")
    }
}

fn is_package_name(dir: &str) -> bool {
    dir.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b':' && byte != b'\\')
}
