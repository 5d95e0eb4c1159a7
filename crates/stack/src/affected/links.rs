//! The other paths that links give a file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::path;
use tf_base::files;

/// A path that leads through more links than this is not found.
const MOST_LINKS: usize = 8;

/// Each path that leads to one of `changed`, or through it, with that file. All count from `top`.
pub fn ways_to<'a>(
    changed: impl Iterator<Item = &'a String>,
    links: &[String],
    top: &Path,
) -> BTreeMap<String, String> {
    let mut ways = BTreeMap::from_iter(changed.map(|name| (name.clone(), name.clone())));
    let targets =
        BTreeSet::from_iter(links.iter().filter_map(|link| Some((link, target_of(top, link)?))));
    let mut newest = ways.clone();
    for round in 0..MOST_LINKS {
        let mut found = BTreeMap::new();
        // A link to a directory above it would give ever longer paths.
        for (link, target) in
            targets.iter().filter(|(link, to)| round == 0 || !path::contains(to, link))
        {
            for (rest, file) in path::entries_below(&newest, target) {
                found.insert(path::child(link, rest), file.clone());
            }
            if let Some(file) = path::ancestors(target).find_map(|part| newest.get(part)) {
                found.insert((*link).clone(), file.clone());
            }
        }
        found.retain(|way, _| !ways.contains_key(way));
        if found.is_empty() {
            break;
        }
        ways.extend(found.clone());
        newest = found;
    }
    ways
}

/// Where a link leads in one step, which may be to another link or to nothing.
fn target_of(top: &Path, link: &str) -> Option<String> {
    let written = top.join(link).read_link().ok()?;
    if written.is_absolute() {
        let real = top.canonicalize().ok()?;
        return Some(files::slashed(
            written.strip_prefix(top).or(written.strip_prefix(real)).ok()?,
        ));
    }
    path::join(path::split(link).0, &files::slashed(&written))
}
