//! The targets that have been chosen, and what those of modules and of units share.

use super::packages::Packages;
use crate::{
    rule::{EXPORT_PREFIX, Setting, Value},
    scan::{Findings, modules::Scan},
};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_base::{Problem, problem};
use tf_protocol::Engine;

pub struct Targets<'a> {
    pub findings: &'a Findings,
    pub scan: &'a Scan,
    pub packages: Packages<'a>,
    /// For each directory that has binaries or is to get some.
    pub binary_settings: BTreeMap<String, Vec<Setting<'a>>>,
    pub problems: Vec<Problem>,
    /// The directories whose targets would run on another release than a version file asks for, and why.
    pub unknown_versions: BTreeMap<String, Problem>,
    pub warnings: Vec<Problem>,
    /// The directories of which it is unknown what they need, so that their BUILD files must stay as they are.
    pub unsure: BTreeSet<String>,
}

impl Targets<'_> {
    pub fn labels<'p>(
        &mut self,
        user: &str,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Vec<String> {
        paths.into_iter().flat_map(|needed| self.packages.export(user, needed)).collect()
    }

    /// The name of the module target in `dir`: that of one already there, or the directory's own.
    pub fn module_name(&self, dir: &str) -> String {
        self.findings.existing[dir].module_name.clone().unwrap_or_else(|| {
            let name = Some(path::split(dir).1).filter(|name| !name.is_empty()).unwrap_or("root");
            let is_taken = [
                "terraform",
                "tofu",
                "validate",
                "fmt",
                "test",
                "providers_lock",
                "all",
                "terragrunt",
            ]
            .contains(&name)
                || name.starts_with(EXPORT_PREFIX);
            if is_taken || self.scan.checkout.directories[dir].files.iter().any(|file| file == name)
            {
                format!("{name}_module")
            } else {
                name.to_owned()
            }
        })
    }

    /// `None` leaves the attribute to the user.
    pub fn engine_version(&mut self, dir: &str, engine: Engine) -> Option<Value> {
        let tags = &self.scan.tags;
        let existing = &self.findings.existing[dir];
        match self.scan.checkout.engine_version(dir, engine, tags.toolchains.contains(&engine)) {
            Ok(Some(version)) => {
                self.require_release(dir, engine, &version);
                Some(Value::Text(version))
            }
            // One that no tag names came from a file that is gone, or that a toolchain tag now beats.
            Ok(None) if tags.strings.contains(existing.engine_version.as_ref()?) => None,
            Ok(None) => Some(Value::Absent),
            Err(problem) => {
                if !existing.has_own_version {
                    self.unknown_versions.insert(dir.to_owned(), problem);
                }
                None
            }
        }
    }

    /// `discover` declares a release only in the extension that has the tag.
    pub fn require_release(&mut self, dir: &str, engine: Engine, version: &str) {
        let is_discovered = self.scan.discover(dir).is_some_and(|tag| tag.engine == engine);
        if !is_discovered && !self.scan.tags.strings.contains(version) {
            self.warnings.push(
                problem!("some targets use {engine} {version}, which no tag declares")
                    .fix(format!("add {engine}.release(version = {version:?}) to MODULE.bazel")),
            );
        }
    }
}
