//! The values that the `tf_binary` directives give the binaries of each package.

use super::targets::Targets;
use crate::rule::{Setting, role_of};
use tf_workspace::{BinaryKey, BinarySetting, UNIT_RULE};

/// A unit's backend comes from its `remote_state`, which a file for plain roots must not move.
pub fn holds_for(key: BinaryKey, rule: &str) -> bool {
    rule != UNIT_RULE || key != BinaryKey::BackendConfigFile
}

impl Targets<'_> {
    /// Call it once all other targets are chosen.
    pub fn choose_binary_settings(&mut self) {
        self.findings.binary_files.iter().for_each(|file| self.packages.offer(file));
        for (dir, directory) in &self.scan.checkout.directories {
            let directives = &directory.directives;
            let planned = self.packages.rules.get(dir).into_iter().flatten().map(|rule| &rule.kind);
            let mut rules = Vec::from_iter(
                planned
                    .filter(|kind| matches!(role_of(kind, directives), Some("binary" | UNIT_RULE)))
                    .cloned(),
            );
            rules.extend_from_slice(&self.findings.existing[dir].binary_rules);
            for directive in &directives.binaries.given {
                if rules.iter().any(|rule| holds_for(directive.key, rule)) {
                    let value = self.value_for(dir, directive);
                    let settings = self.binary_settings.entry(dir.clone()).or_default();
                    settings.push(Setting { directive, value });
                }
            }
        }
    }

    fn value_for(&mut self, dir: &str, directive: &BinarySetting) -> String {
        let file = directive.path().filter(|file| self.findings.binary_files.contains(*file));
        let label = file.and_then(|file| self.packages.export(dir, file).pop());
        label.unwrap_or_else(|| directive.value.clone())
    }
}
