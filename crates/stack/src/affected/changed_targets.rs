//! Whether a change can alter the targets, so that Bazel has to be asked about the base.

use super::changes::{Changes, is_bazels};
use std::collections::BTreeSet;
use tf_address::path;
use tf_config::file_names;
use tf_protocol::names::LOCK_FILE;
use tf_repo::Targets;
use tf_workspace::FileChange;

/// Repositories that read nothing of the workspace's except what is covered here.
const HARMLESS_REPOSITORIES: [&str; 5] =
    ["bazel_skylib", "bazel_tools", "platforms", "+terraform+", "+tofu+"];

impl Changes {
    /// Whether Bazel could see other targets at the base than `now`.
    pub fn may_change_targets(&self, now: &Targets) -> bool {
        let packages: BTreeSet<_> = now
            .labels()
            .filter(|label| label.is_in_workspace())
            .map(|label| path::child(&self.git.workspace, label.package()))
            .collect();
        // Another repository's rule may read any file of the workspace.
        let is_harmless = |name: &str| {
            name.is_empty()
                || name.starts_with("rules_terraform")
                || HARMLESS_REPOSITORIES.iter().any(|start| name.starts_with(start))
        };
        let has_other_repositories = !now.labels().all(|label| is_harmless(label.repository()));

        self.files.iter().any(|(name, change)| {
            let file_name = path::split(name).1;
            let is_edited_configuration = file_names::is_configuration(file_name)
                || file_name.contains(".tfvars")
                || file_name == LOCK_FILE;
            // A glob sees a file come or go, and a macro may make a binary of each.
            let is_seen_by_globs = match change {
                FileChange::Deleted => true,
                FileChange::Added => {
                    self.package_of(name).is_some_and(|package| packages.contains(package))
                }
                FileChange::Modified => false,
            };
            is_bazels(file_name)
                || is_seen_by_globs
                || self.git.top.join(name).is_dir()
                || (has_other_repositories && !is_edited_configuration)
        })
    }

    fn package_of<'a>(&self, file: &'a str) -> Option<&'a str> {
        let packages = path::ancestors(path::split(file).0).filter(|dir| {
            ["BUILD", "BUILD.bazel"].iter().any(|name| self.git.top.join(dir).join(name).is_file())
        });
        packages.max_by_key(|dir| dir.len())
    }
}
