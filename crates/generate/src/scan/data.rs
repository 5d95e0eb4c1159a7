//! Which files a module reads, or needs for its tests and tools.

use super::{files, modules::Scan};
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Problem, Result};
use tf_config::{Reach, file_names};
use tf_protocol::names::LOCK_FILE;
use tf_repo::directories::{ANY, is_hidden};
use tf_workspace::Checkout;

/// The files and directories that the module reads.
pub fn needed(scan: &Scan, dir: &str, warnings: &mut Vec<Problem>) -> BTreeSet<String> {
    let (checkout, module) = (&scan.checkout, &scan.modules[dir]);
    let mut needed: BTreeSet<_> =
        module.test_files.iter().map(|name| path::child(dir, name)).collect();
    let variable_files = file_names::auto_variables(&checkout.directories[dir].files);
    needed.extend(
        variable_files.iter().filter(|name| is_hidden(name)).map(|name| path::child(dir, name)),
    );
    let mut explained = BTreeSet::new();
    for reach in &module.varying_reaches {
        let found = all_it_could_name(checkout, dir, reach);
        explained.extend(found.first().map(|_| &reach.place));
        needed.extend(found);
    }
    for child in &module.hidden_children {
        needed.extend(hidden_files(checkout, child));
    }
    for reach in &module.reaches {
        match resolve(checkout, dir, reach.path.as_deref(), reach.pattern.as_deref()) {
            Ok(paths) => needed.extend(paths),
            Err(_) if explained.contains(&reach.place) => {}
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
    needed
}

/// The files that the configuration of a tool names for a module.
pub fn named_by_tool(scan: &Scan, dir: &str, config: &str) -> BTreeSet<String> {
    // The configuration holds a template, so each word that names an existing file counts.
    let words = config.split(|c: char| c.is_whitespace() || "\"'\\`".contains(c));
    let named =
        words.filter(|word| word.contains('/') || word.starts_with('.')).filter_map(|word| {
            let file =
                path::join(dir, word).filter(|file| scan.checkout.top.join(file).is_file())?;
            resolve(&scan.checkout, "", Some(&file), None).ok()
        });
    named.flatten().collect()
}

fn resolve(
    checkout: &Checkout,
    dir: &str,
    written: Option<&str>,
    pattern: Option<&str>,
) -> Result<Vec<String>, &'static str> {
    let written = written.ok_or("the path is not known before the engine runs")?;
    if written.starts_with(['/', '~']) {
        return Ok(Vec::new());
    }
    let (start, pattern) = pattern.map_or(("", None), |pattern| {
        let (start, rest) = path::split_pattern(pattern);
        (start, Some(rest))
    });
    let target =
        path::join(dir, &format!("{written}/{start}")).ok_or("it lies outside the workspace")?;
    let (parent, name) = path::split(&target);
    if checkout
        .directories
        .get(parent)
        .is_some_and(|directory| directory.files.iter().any(|file| file == name))
    {
        return Ok(Vec::from_iter((!files::is_never_declared(name)).then_some(target)));
    }
    if !checkout.directories.contains_key(&target) {
        let hidden = hidden_files(checkout, &target);
        if hidden.is_empty() && checkout.top.join(&target).exists() {
            return Err("git or Bazel ignores it");
        }
        return Ok(hidden);
    }
    let matching = || {
        let (matcher, mut files) = (
            tf_base::glob::matcher(pattern?).ok()?,
            files::files_below(checkout, &target, |_| false),
        );
        files.extend(in_hidden_directories(checkout, &target));
        files.retain(|file| matcher.is_match(file) && can_be_data(file));
        Some(files.iter().map(|file| path::child(&target, file)).collect::<Vec<_>>())
    };
    if target == dir || !path::contains(&target, dir) {
        // The globs leave out dotfiles, which `fileset` finds.
        let is_left_out = |file: &String| path::below(&target, file).is_some_and(is_hidden);
        let dotfiles = matching().into_iter().flatten().filter(is_left_out);
        return Ok(dotfiles.chain([target.clone()]).collect());
    }
    // The whole of a directory above the module would tie it to every one of its neighbours.
    matching().ok_or("it is a directory above the module")
}

/// What a path names for any workspace, and for any values of the module's variables.
fn all_it_could_name(checkout: &Checkout, dir: &str, reach: &Reach) -> Vec<String> {
    let pattern = reach.pattern.as_ref().map(|pattern| pattern.replace(ANY, "*"));
    let Some(written) = reach.path.as_deref().filter(|path| !path.starts_with(['/', '~'])) else {
        return Vec::new();
    };
    let Some((known, _)) = written.split_once(ANY) else {
        return resolve(checkout, dir, Some(written), pattern.as_deref()).unwrap_or_default();
    };
    // With no known start, the path could lie anywhere.
    let (Some(start), Some(whole), false) =
        (path::join(dir, path::split(known).0), path::join(dir, written), known.is_empty())
    else {
        return Vec::new();
    };
    let wildcard = globset::escape(&whole).replace(ANY, "*");
    let Ok(matcher) = tf_base::glob::matcher(&wildcard) else { return Vec::new() };

    if !checkout.directories.contains_key(&start) {
        return hidden_files(checkout, &start)
            .into_iter()
            .filter(|file| matcher.is_match(file))
            .collect();
    }
    let mut found = Vec::new();
    for below in files::dirs_below(checkout, &start, |_| false) {
        if pattern.is_some() && matcher.is_match(below) {
            let written = path::relative(dir, below);
            found.extend(
                resolve(checkout, dir, Some(&written), pattern.as_deref()).unwrap_or_default(),
            );
        }
        let files = checkout.directories[below].files.iter().map(|name| path::child(below, name));
        found.extend(
            files.filter(|file| pattern.is_none() && matcher.is_match(file) && can_be_data(file)),
        );
    }
    found
}

/// The files in the hidden directories below `dir`, by their paths from it.
fn in_hidden_directories(checkout: &Checkout, dir: &str) -> Vec<String> {
    let mut files = Vec::new();
    for below in files::dirs_below(checkout, dir, |_| false) {
        for entry in fs_err::read_dir(checkout.top.join(below)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let hidden = path::child(below, &name);
            if is_hidden(&name) && entry.path().is_dir() && checkout.ignored_by(&hidden).is_none() {
                files.extend(hidden_files(checkout, &hidden));
            }
        }
    }
    files.iter().map(|file| path::relative(dir, file)).collect()
}

/// The file at `target`, or those below it, if it lies in a hidden directory and git does not ignore it.
fn hidden_files(checkout: &Checkout, target: &str) -> Vec<String> {
    let on_disk = checkout.top.join(target);
    let is_others = |part: &str| matches!(part, ".git" | ".terraform" | ".terragrunt-cache");
    if !is_hidden(target) || !on_disk.exists() || target.split('/').any(is_others) {
        return Vec::new();
    }
    let dir = if on_disk.is_dir() { target } else { path::split(target).0 };
    let inside = checkout.scan_also(dir);
    let files =
        files::files_below(&inside, dir, |_| false).into_iter().map(|name| path::child(dir, &name));
    files
        .filter(|file| {
            path::contains(target, file) && can_be_data(file) && inside.ignored_by(file).is_none()
        })
        .collect()
}

fn can_be_data(file: &str) -> bool {
    !files::is_never_declared(file) && !file.ends_with(LOCK_FILE)
}
