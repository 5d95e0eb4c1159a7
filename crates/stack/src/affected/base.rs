//! Asks a second Bazel server about a copy of the merge base.
//!
//! The copy and that server's output base lie inside the user's own output base. The second is kept,
//! so that the next command need not fetch its repositories again.

use super::{changed_targets::BUILD_FILES, changes::Changes};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Problem, Result, console, files, os, problem};
use tf_repo::{Subject, Targets};
use tf_workspace::FileChange;

pub struct Base {
    pub targets: Targets,
    _guard: Guard,
}

/// `None` if the change cannot alter the targets. If the base cannot be loaded at all, this gives no targets,
/// so that every binary counts as new.
pub fn targets(subject: &Subject, changes: &Changes, now: &Targets) -> Result<Option<Base>> {
    let Subject { bazel, workspace, universe, releases, .. } = *subject;
    let packages = changes.changed_packages(now);
    if packages.as_ref().is_some_and(BTreeSet::is_empty) {
        return Ok(None);
    }
    console::note("the targets may have changed, so the merge base is loaded too");
    let home = PathBuf::from(bazel.output("info", &["output_base"])?.trim_end())
        .join("rules_terraform_base");
    fs_err::create_dir_all(&home)?;
    let turn = fs_err::File::create(home.join("lock"))?;
    turn.file().lock()?;
    let guard = Guard { tree: home.join("tree"), _turn: turn };

    let copy = copy_base(changes, &guard.tree)?.join(&changes.git.workspace);
    if !copy.join("MODULE.bazel").exists() {
        return Ok(Some(Base { targets: Targets::default(), _guard: guard }));
    }
    let mut second = bazel.in_copy(workspace, &copy, home.join("output"))?;
    if packages.is_some() && universe.is_everything() {
        second = second.without_server();
    }
    let answer = match &packages {
        Some(packages) => {
            let exists = |package: &&String| {
                BUILD_FILES.iter().any(|name| copy.join(package).join(name).is_file())
            };
            let present = Vec::from_iter(packages.iter().filter(exists));
            now.with_packages_of([bazel, &second], packages, &present, universe)
        }
        None => Targets::query(&second, universe, releases),
    };
    second.shut_down();
    let targets = answer.unwrap_or_else(|problem| Targets::unloaded(problem.to_string()));
    Ok(Some(Base { targets, _guard: guard }))
}

/// Why the base's targets may lack a root, if they may.
pub fn gap_in(targets: &Targets) -> Option<Problem> {
    // A pattern that names a new directory finds nothing there, which hides nothing.
    let harmless =
        ["no targets found beneath", "no such package", "no such target", "Evaluation of query"];
    let is_serious = |line: &&str| {
        line.starts_with("ERROR") && !harmless.iter().any(|words| line.contains(words))
    };
    let line = targets.errors.iter().flat_map(|errors| errors.lines()).find(is_serious)?;
    Some(
        problem!("not all of the merge base can be loaded, so a removed root or a changed state address would go unnoticed\n  {line}")
            .fix("compare with a commit that loads, or name the roots yourself"),
    )
}

/// The base's files can be read for as long as this lives.
struct Guard {
    tree: PathBuf,
    _turn: fs_err::File,
}

impl Drop for Guard {
    fn drop(&mut self) {
        // The next command removes whatever is left.
        let _ = files::remove(&self.tree);
    }
}

/// Gives the copy's top.
fn copy_base(changes: &Changes, tree: &Path) -> Result<PathBuf> {
    let git = &changes.git;
    files::remove(tree)?;
    let top = make_surroundings(&git.top, tree)?;
    git.export(&changes.base, &top)?;
    // What a sparse checkout leaves out is not gone, so both sides must lack it.
    changes.left_out.iter().try_for_each(|name| files::remove(&top.join(name)))?;
    // If Bazel's links were committed, the second server would look for packages behind them.
    if top.join(&git.workspace).is_dir() {
        for entry in fs_err::read_dir(top.join(&git.workspace))? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with("bazel-")
                && entry.path().read_link().is_ok_and(|target| target.is_absolute())
            {
                fs_err::remove_file(entry.path())?;
            }
        }
    }

    // Git does not know what these were, so they are taken to have been as they are.
    let unchanged_submodules =
        changes.submodules.iter().filter(|name| !changes.files.contains_key(*name));
    for name in git.ignored()?.iter().chain(unchanged_submodules) {
        let (original, copy) = (git.top.join(name), top.join(name));
        let is_bazels_link = path::split(name).1.starts_with("bazel-") && original.is_symlink();
        // An empty directory stands for a submodule.
        let _ = fs_err::remove_dir(&copy);
        if !is_bazels_link
            && !name.ends_with("MODULE.bazel.lock")
            && !copy.exists()
            && changes.files.get(name) != Some(&FileChange::Deleted)
        {
            files::create_parent(&copy)?;
            os::symlink(&original, &copy)?;
        }
    }
    // Bazel writes to this one. Without it, the base would choose the newest version of each module.
    let lock = path::child(&git.workspace, "MODULE.bazel.lock");
    if !top.join(&lock).exists() && git.top.join(&lock).exists() {
        files::copy(&git.top.join(&lock), &top.join(&lock))?;
    }
    Ok(top)
}

/// Makes a directory below `tree` from which each path that leads out of the repository, as that of a
/// `local_path_override` may, ends where it does from `original`.
fn make_surroundings(original: &Path, tree: &Path) -> Result<PathBuf> {
    let mut above: Vec<_> = original.ancestors().collect();
    above.reverse();
    let mut dir = tree.to_owned();
    for pair in above.windows(2) {
        fs_err::create_dir_all(&dir)?;
        // A directory that may only be passed through has no neighbours that we could know of.
        for neighbour in fs_err::read_dir(pair[0])
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path() != pair[1])
        {
            os::symlink(&neighbour.path(), &dir.join(neighbour.file_name()))?;
        }
        dir.push(pair[1].file_name().unwrap_or_default());
    }
    fs_err::create_dir_all(&dir)?;
    Ok(dir)
}
