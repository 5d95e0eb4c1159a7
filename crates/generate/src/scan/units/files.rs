//! The files that a unit includes, reads or names.

use crate::scan::files::is_never_declared;
use std::{collections::BTreeSet, path::Path};
use tf_address::path;
use tf_base::{Result, files};
use tf_config::{UnitOutline, unit};
use tf_protocol::names::{STACK_FILE, UNIT_FILE};
use tf_units::Listed;

/// What the unit in `dir` may need in any environment.
pub fn outline(top: &Path, dir: &str) -> UnitOutline {
    UnitOutline::of(top, dir, files_of_no_unit)
}

/// A variable in the name of a file hardly chooses another unit, or a lock.
fn files_of_no_unit(dir: &Path, pattern: &str) -> Result<Vec<String>> {
    let mut names = tf_workspace::files_matching(dir, pattern)?;
    names.retain(|name| !name.ends_with(UNIT_FILE) && !path::split(name).1.starts_with('.'));
    Ok(names)
}

/// Those that exist, as paths from `top`.
pub fn of_unit(top: &Path, dir: &str, listed: &Listed, outline: &UnitOutline) -> BTreeSet<String> {
    let seen = listed.include.values().chain(&listed.reading).chain(outline.files());
    let seen = seen.filter_map(|file| unit::path_in_workspace(file, top, ""));
    let mut files = BTreeSet::from_iter(seen.chain([path::child(dir, UNIT_FILE)]));
    files.extend(Vec::from_iter(files.iter().flat_map(|file| named_in(top, dir, file))));
    files.retain(|file| top.join(file).is_file());
    files
}

/// The stack files in `dirs`, and what they read or name.
pub fn of_stacks(top: &Path, dirs: &[String]) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for dir in dirs {
        let outline = UnitOutline::of_stack(top, dir, files_of_no_unit);
        for file in outline.files().chain([&path::child(dir, STACK_FILE)]) {
            files.extend(unit::path_in_workspace(file, top, ""));
            files.extend(named_in(top, dir, file));
        }
    }
    files
}

/// The files that a configuration file may name. `find` misses those of `file()`, `templatefile()`,
/// hooks and `optional_var_files`. So each word counts that names a file beside it or above the unit.
fn named_in(top: &Path, dir: &str, file: &str) -> Vec<String> {
    let text = files::read_text_if_present(&top.join(file))
        .ok()
        .flatten()
        .filter(|_| file.ends_with(".hcl"))
        .unwrap_or_default();
    let code = text.lines().filter(|line| !line.trim_start().starts_with(['#', '/']));
    let words =
        code.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'{}(),=".contains(c)));
    let mut found = Vec::new();
    for word in words
        .map(|word| word.trim_start_matches('/'))
        .filter(|word| word.contains('.') && !word.ends_with(UNIT_FILE))
    {
        let candidates = path::ancestors(dir)
            .chain([path::split(file).0])
            .filter_map(|base| path::join(base, word));
        found
            .extend(candidates.filter(|file| {
                top.join(file).is_file() && !is_never_declared(path::split(file).1)
            }));
    }
    found
}
