//! Which of the files that a module reads it has to name.

use std::collections::{BTreeMap, BTreeSet};
use tf_address::path;
use tf_repo::directories::{ModuleDir, is_hidden};

/// Leaves out what the globs of the module or of its children take in anyway.
pub fn without_what_comes_along<T>(
    needed: &BTreeSet<String>,
    packages: &BTreeMap<String, T>,
    dir: &str,
    module: &ModuleDir,
) -> BTreeSet<String> {
    let comes_along = |needed: &String| {
        let Some(holder) = path::ancestors(needed).find(|above| packages.contains_key(*above))
        else {
            return false;
        };
        let has_packages_below =
            path::entries_below(packages, needed).any(|(name, _)| !name.is_empty());
        !is_hidden(path::below(holder, needed).unwrap_or(""))
            && (!has_packages_below || holder == needed)
            && (holder == dir || module.descendants.iter().any(|child| child == holder))
    };
    let is_within_another = |one: &String| {
        path::ancestors(one)
            .skip(1)
            .filter_map(|above| needed.get(above))
            .any(|other| !comes_along(other) && !is_hidden(path::below(other, one).unwrap_or("")))
    };
    needed.iter().filter(|one| !comes_along(one) && !is_within_another(one)).cloned().collect()
}
