//! Where a change can alter the targets, so that Bazel has to be asked about the base.

use super::changes::Changes;
use std::collections::BTreeSet;
use tf_address::path;
use tf_config::file_names;
use tf_protocol::names::LOCK_FILE;
use tf_repo::{Targets, is_bazels};
use tf_workspace::FileChange;

/// Repositories that read nothing of the workspace's except what is covered here.
const HARMLESS_REPOSITORIES: [&str; 5] =
    ["bazel_skylib", "bazel_tools", "platforms", "+terraform+", "+tofu+"];

pub const BUILD_FILES: [&str; 2] = ["BUILD", "BUILD.bazel"];

impl Changes {
    /// The packages of the workspace in which Bazel could see other targets at the base than `now`. `None`
    /// stands for any, and for other repositories too.
    pub fn changed_packages(&self, now: &Targets) -> Option<BTreeSet<String>> {
        let in_use: BTreeSet<_> = now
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

        let mut packages = BTreeSet::new();
        for (name, change) in &self.files {
            let (dir, file_name) = path::split(name);
            if BUILD_FILES.contains(&file_name) {
                packages.insert(dir);
                // A package that comes or goes moves the border of the one above it.
                packages.extend(self.package_of(dir).filter(|_| *change != FileChange::Modified));
                continue;
            }
            let is_edited_configuration = file_names::is_configuration(file_name)
                || file_name.contains(".tfvars")
                || file_name == LOCK_FILE;
            // Without its lock or its version file, a directory may get those of another.
            let alters_hubs = *change == FileChange::Deleted && file_name.starts_with('.');
            if is_bazels(file_name)
                || alters_hubs
                || self.git.top.join(name).is_dir()
                || (has_other_repositories && !is_edited_configuration)
            {
                return None;
            }
            // A glob sees a file come or go, and a macro may make a binary of each.
            packages.extend(self.package_of(name).filter(|package| match change {
                FileChange::Deleted => true,
                FileChange::Added => in_use.contains(*package),
                FileChange::Modified => false,
            }));
        }
        // One outside the workspace may be that of a repository which is only overridden.
        let workspace = &self.git.workspace;
        let inside = |dir: &str| {
            if dir == workspace {
                Some(String::new())
            } else {
                path::below(workspace, dir).map(str::to_owned)
            }
        };
        packages.into_iter().map(inside).collect()
    }

    fn package_of<'a>(&self, file: &'a str) -> Option<&'a str> {
        let packages = path::ancestors(path::split(file).0).filter(|dir| {
            BUILD_FILES.iter().any(|name| self.git.top.join(dir).join(name).is_file())
        });
        packages.max_by_key(|dir| dir.len())
    }
}
