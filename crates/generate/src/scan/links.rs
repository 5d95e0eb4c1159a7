//! The files that a glob must leave out because of where they lead.

use super::files::files_below;
use std::collections::BTreeSet;
use tf_address::path;
use tf_protocol::names;
use tf_workspace::Checkout;

/// The paths that lead, by a link, to state or to something that git ignores.
pub fn to_secrets(checkout: &Checkout) -> BTreeSet<String> {
    let mut linked = BTreeSet::new();
    for (dir, directory) in &checkout.directories {
        linked.extend(directory.file_links.iter().map(|name| path::child(dir, name)));
        for (name, real) in &directory.links {
            let behind = real.iter().flat_map(|real| files_below(checkout, real, |_| false));
            linked.extend(behind.map(|file| path::child(dir, &path::child(name, &file))));
        }
    }
    let is_secret =
        |real: String| names::is_named_like_state(&real) || checkout.ignored_by(&real).is_some();
    linked.retain(|file| checkout.real_path(file).is_some_and(is_secret));
    linked
}
