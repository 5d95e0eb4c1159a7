//! Which directories are Bazel packages, and how one gets at the files of another.

use super::{collected::Collectors, globs::Excludes};
use crate::{
    rule::{EXPORT_PREFIX, Files, Glob, PUBLIC, Rule, Value, Writer, is_package_name, label},
    scan::{Findings, files, modules::Scan},
};
use std::collections::BTreeMap;
use tf_address::path;

pub struct Packages<'a> {
    findings: &'a Findings,
    scan: &'a Scan,
    writer: Writer,
    pub excludes: Excludes,
    /// The files of local backends whose names do not tell that they are state.
    states: Vec<String>,
    pub collectors: Collectors,
    /// Every directory that has a BUILD file or is to get one, with its targets.
    pub rules: BTreeMap<String, Vec<Rule>>,
    /// The directories whose BUILD file only exports files, and is deployed with them. It is to go.
    pub abandoned: Vec<String>,
}

impl<'a> Packages<'a> {
    /// Starts with the packages that exist, and one for each module.
    pub fn of(findings: &'a Findings, writer: Writer) -> Self {
        let scan = &findings.scan;
        let (collectors, mut rules, mut abandoned) =
            (Collectors::of(scan), BTreeMap::new(), Vec::new());
        for (dir, existing) in &findings.existing {
            if scan.modules.contains_key(dir) && is_package_name(dir) {
                rules.insert(dir.clone(), Vec::new());
            } else if writer == Writer::Generate
                && !dir.is_empty()
                && existing.only_exports_files
                && collectors.may_take_build_file(dir)
            {
                abandoned.push(dir.clone());
            } else if existing.has_file {
                rules.insert(dir.clone(), Vec::new());
            }
        }
        let (excludes, states) = (Excludes::of(&scan.checkout), scan.local_states());
        let states = states.into_iter().filter(|file| excludes.is_declared(file)).collect();
        Self { findings, scan, writer, excludes, states, collectors, rules, abandoned }
    }

    /// At the top, `**` would follow Bazel's own links.
    pub fn everything_in(&self, dir: &str) -> Glob {
        if !dir.is_empty() {
            return Glob::Patterns(vec!["**".to_owned()]);
        }
        let subdirs = self.scan.checkout.directories.keys().filter(|subdir| {
            !subdir.is_empty()
                && !subdir.starts_with('.')
                && !subdir.contains('/')
                && !self.rules.contains_key(*subdir)
        });
        Glob::Patterns(
            ["*".to_owned()]
                .into_iter()
                .chain(subdirs.map(|subdir| format!("{subdir}/**")))
                .collect(),
        )
    }

    /// The files of `package` below its subdirectory `inside` that `is_wanted`.
    pub fn files(
        &self,
        package: &str,
        inside: &str,
        glob: Glob,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Files {
        let (checkout, is_package) =
            (&self.scan.checkout, |dir: &str| self.rules.contains_key(dir));
        let found = files::files_below(checkout, &path::child(package, inside), is_package)
            .into_iter()
            .map(|file| path::child(inside, &file));
        let wanted = found
            .filter(|file| !self.is_state(&path::child(package, file)))
            .filter(|file| self.excludes.is_declared(file) && is_wanted(file));
        let (secret, matched): (Vec<_>, Vec<_>) = wanted
            .partition(|file| self.findings.links_to_secrets.contains(&path::child(package, file)));
        let mut excludes =
            self.excludes.own(checkout, package, &files::dirs_below(checkout, package, is_package));
        excludes.extend(secret);
        let own_states = self.states.iter().filter_map(|file| path::below(package, file));
        excludes.extend(own_states.flat_map(|file| [file.to_owned(), format!("{file}.*backup")]));
        Files {
            listed: self.excludes.wrongly_dropped(&excludes, &matched).cloned().collect(),
            glob: Some(glob),
            excludes,
            matched,
        }
    }

    fn is_state(&self, file: &str) -> bool {
        let mut rests = self.states.iter().filter_map(|state| file.strip_prefix(state));
        rests.any(|rest| rest.is_empty() || (rest.starts_with('.') && rest.ends_with("backup")))
    }

    fn owner<'p>(&self, needed: &'p str) -> Option<&'p str> {
        path::ancestors(needed).find(|dir| self.rules.contains_key(*dir))
    }

    /// Makes sure that some package can export a needed path.
    ///
    /// A BUILD file among a module's data might be deployed with it, so the package above does that
    /// wherever it can. If that one is written by hand and seems not to use those files, a new one starts.
    pub fn make_room_for(&mut self, needed: &str) {
        let Some(owner) = self.owner(needed) else {
            self.rules.insert(String::new(), Vec::new());
            return;
        };
        let existing = &self.findings.existing;
        let first =
            path::below(owner, needed).and_then(|inside| inside.split('/').next()).unwrap_or("");
        if self.writer == Writer::Gazelle
            || existing[owner].is_editable
            || self.scan.modules.contains_key(owner)
            || existing.get(&path::child(owner, first)).is_none_or(|below| below.may_be_used_above)
        {
            return;
        }
        let mut candidates = path::ancestors(needed).take_while(|dir| *dir != owner);
        let is_fit = |dir: &&str| {
            existing.contains_key(*dir)
                && is_package_name(dir)
                && !self.collectors.may_take_build_file(dir)
        };
        if let Some(dir) = candidates.find(is_fit) {
            self.rules.insert(dir.to_owned(), Vec::new());
        }
    }

    /// Exports a file whether or not another package needs it now, unless the user would have to do that.
    pub fn offer(&mut self, file: &str) {
        let is_ours = |owner: &str| self.findings.existing[owner].is_editable;
        if self.writer == Writer::Gazelle || self.owner(file).is_some_and(is_ours) {
            // No package has the path of a file, so this stands for any other package.
            self.export(file, file);
        }
    }

    /// Has each package that holds part of `needed` export it, and gives the labels for `user`.
    pub fn export(&mut self, user: &str, needed: &str) -> Vec<String> {
        let is_dir = self.scan.checkout.directories.contains_key(needed);
        let own = self.owner(needed).map(|owner| {
            (
                owner.to_owned(),
                if owner == needed { "" } else { path::below(owner, needed).unwrap_or("") }
                    .to_owned(),
            )
        });
        let below = path::entries_below(&self.rules, needed)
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
            if self.rules[&package].iter().all(|rule| rule.name != name) {
                let srcs = match (is_dir, inside.as_str()) {
                    (false, _) => Files { listed: [inside].into(), ..Files::default() },
                    (true, "") => self.files(&package, "", self.everything_in(&package), |_| true),
                    (true, _) => self.files(
                        &package,
                        &inside,
                        Glob::Patterns(vec![format!("{inside}/**")]),
                        |_| true,
                    ),
                };
                let rule = Rule {
                    kind: "filegroup".to_owned(),
                    name,
                    attributes: vec![("srcs", Value::Files(srcs))],
                    visibility: vec![PUBLIC.to_owned()],
                    declares: Vec::new(),
                };
                self.rules.entry(package).or_default().push(rule);
            }
        }
        labels
    }
}
