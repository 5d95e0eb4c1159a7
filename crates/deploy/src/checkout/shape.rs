//! Chooses the kind of stage that a run gets, and the names of its directories.

use crate::{Purpose, Root};
use std::path::Path;
use tf_config::{DiskTree, Tree};
use tf_root::NamedPaths;
use tf_stage::Checkout;

#[derive(Default)]
pub(super) struct Shape {
    /// Whether it is a whole copy, and not a mirror.
    pub is_whole: bool,
    /// Whether its files lie under the repository's own names, and the fixed path is a link.
    pub has_native_names: bool,
    /// Whether the configuration itself would get another value from the fixed path.
    pub configuration_needs_names: bool,
}

/// The last part of the stage's fixed path. A root at the top of the workspace can see the name of its
/// directory, and natively that is the checkout's name.
pub(super) fn top_name(root: &Root) -> String {
    let is_at_top = root.purpose == Purpose::Run && root.manifest.root.is_empty();
    match root.launch.workspace().as_deref().and_then(Path::file_name) {
        Some(name) if is_at_top => name.to_string_lossy().into_owned(),
        _ => "workspace".to_owned(),
    }
}

impl Shape {
    /// `has_driver` says that another program puts the module together, and asks git for names.
    pub fn of(
        root: &Root,
        checkout: &Checkout,
        named: &NamedPaths,
        needs_copy: bool,
        has_driver: bool,
    ) -> Self {
        let (dir, top_name) = (&root.manifest.root, top_name(root));
        // A mirror has a real directory in place of that link, and `../` would lead elsewhere.
        let climbs_from_link =
            named.climbs && DiskTree(checkout.workspace.clone()).real_dir(dir) != *dir;
        let is_whole = needs_copy || climbs_from_link;

        let has_other_names = checkout.native_path() != Path::new(&top_name);
        // Only the native path has room above it.
        let configuration_needs_names = (named.takes_names && has_other_names) || named.climbs_far;
        // With native names, a program that is handed the absolute path of the top would meet a link.
        let is_top_handed_on = named.has_absolute_top && !has_driver;
        let git_needs_names =
            checkout.workspace != checkout.repository || (has_other_names && !is_top_handed_on);
        let would_hide_neighbour =
            has_other_names && checkout.workspace.with_file_name(&top_name).exists();
        let has_native_names =
            configuration_needs_names || would_hide_neighbour || (is_whole && git_needs_names);
        Self { is_whole, has_native_names, configuration_needs_names }
    }
}
