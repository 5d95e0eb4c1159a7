//! Which files a module needs beyond those of its own package.

use crate::{
    globs,
    scan::{ModuleDir, Scan},
};
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Problem, Result};
use tf_config::Reach;
use tf_protocol::names::LOCK_FILE;

/// The files and directories that the module reads and that do not come with it or its children.
pub fn needed(
    scan: &Scan,
    dir: &str,
    module: &ModuleDir,
    warnings: &mut Vec<Problem>,
) -> BTreeSet<String> {
    let mut needed = BTreeSet::new();
    for reach in &module.reaches {
        match resolve(scan, dir, reach) {
            Ok(paths) => needed.extend(paths),
            // What a library reads may depend on its caller, and is then judged there.
            Err(why) if reach.is_read && (module.is_root || reach.path.is_some()) => {
                let problem =
                    Problem::new(format!("cannot work out what //{dir} reads here: {why}"))
                        .at(reach.place.clone());
                warnings.push(problem.fix("if it lies outside the module's directory, add it to data with a `# keep` comment"));
            }
            Err(_) => {}
        }
    }
    let comes_along = |needed: &String| {
        let holder = path::ancestors(needed).find(|above| scan.modules.contains_key(*above));
        let has_modules_below =
            path::entries_below(&scan.modules, needed).any(|(name, _)| !name.is_empty());
        let is_plain = !path::split(needed).1.starts_with('.')
            && (!has_modules_below || holder == Some(needed));
        is_plain
            && holder.is_some_and(|holder| {
                holder == dir || module.descendants.iter().any(|child| child == holder)
            })
    };
    let is_within_another = |one: &String| {
        needed.iter().any(|other| {
            other != one
                && path::contains(other, one)
                && !comes_along(other)
                && !path::split(one).1.starts_with('.')
        })
    };
    needed.iter().filter(|one| !comes_along(one) && !is_within_another(one)).cloned().collect()
}

fn resolve(scan: &Scan, dir: &str, reach: &Reach) -> Result<Vec<String>, &'static str> {
    let written = reach.path.as_deref().ok_or("the path is not known before the engine runs")?;
    if written.starts_with(['/', '~']) {
        return Ok(Vec::new());
    }
    let (start, pattern) = reach.pattern.as_deref().map_or(("", None), |pattern| {
        let (start, rest) = path::split_pattern(pattern);
        (start, Some(rest))
    });
    let target =
        path::join(dir, &format!("{written}/{start}")).ok_or("it lies outside the workspace")?;
    let checkout = &scan.checkout;
    let (parent, name) = path::split(&target);
    if checkout
        .directories
        .get(parent)
        .is_some_and(|directory| directory.files.iter().any(|file| file == name))
    {
        return Ok(Vec::from_iter((!globs::is_never_declared(name)).then_some(target)));
    }
    if !checkout.directories.contains_key(&target) {
        return if checkout.top.join(&target).exists() {
            Err("git or Bazel ignores it")
        } else {
            Ok(Vec::new())
        };
    }
    let matching = || {
        let (matcher, mut files) =
            (pattern.and_then(globs::matcher)?, globs::files_below(checkout, &target, |_| false));
        files.retain(|file| {
            matcher.is_match(file) && !globs::is_never_declared(file) && !file.ends_with(LOCK_FILE)
        });
        Some(files.iter().map(|file| path::child(&target, file)).collect::<Vec<_>>())
    };
    if target == dir || !path::contains(&target, dir) {
        // The globs leave out dotfiles, which `fileset` finds.
        let dotfiles =
            matching().into_iter().flatten().filter(|file| path::split(file).1.starts_with('.'));
        return Ok(dotfiles.chain([target.clone()]).collect());
    }
    // The whole of a directory above the module would tie it to every one of its neighbours.
    matching().ok_or("it is a directory above the module")
}
