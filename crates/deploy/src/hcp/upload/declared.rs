//! A stage can hold a file at another path than its real one. The ignore rules for the real path would
//! then miss it.

use super::Hidden;
use crate::Deployment;
use std::{collections::BTreeMap, path::Path};
use tf_address::path;
use tf_base::{Result, files, os};

/// In a test's stage, a declared file that lies behind a link is a copy. This makes it a link again,
/// and puts the copy where the link leads.
pub(super) fn restore_links(deployment: &Deployment) -> Result<()> {
    let (stage, manifest) = (&deployment.stage, &deployment.root.manifest);
    let Some(checkout) = deployment.root.launch.workspace() else { return Ok(()) };
    let checkout = fs_err::canonicalize(checkout)?;

    let mut behind_links: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for name in manifest.files.keys() {
        let links = path::ancestors(name)
            .filter(|part| !part.is_empty() && checkout.join(part).is_symlink());
        if let Some(link) = links.min_by_key(|part| part.len()) {
            behind_links.entry(link).or_default().push(name);
        }
    }
    for (link, names) in behind_links {
        // The engine must find a module where the manifest has it.
        let holds_module =
            manifest.sources.iter().any(|module| path::contains(link, &module.stage));
        let Some(target) = real_path(&checkout, link).filter(|_| !holds_module) else { continue };
        for name in names {
            let real = path::child(&target, path::below(link, name).unwrap_or(""));
            if !stage.top.join(&real).exists() {
                files::copy(&stage.top.join(name), &stage.private_path(&real)?)?;
            }
        }
        let staged = stage.private_path(link)?;
        files::remove(&staged)?;
        os::symlink(Path::new(&path::relative(path::split(link).0, &target)), &staged)?;
    }
    Ok(())
}

/// `None` if the link leads out of the checkout.
fn real_path(checkout: &Path, link: &str) -> Option<String> {
    let real = checkout.join(link).canonicalize().ok()?;
    Some(files::slashed(real.strip_prefix(checkout).ok()?))
}

/// The undeclared files of the modules that the stage has moved. The native CLI cannot run such a
/// layout, so it never sends them from there.
pub(super) fn strays_of_moved_modules(deployment: &Deployment) -> Result<Vec<Hidden>> {
    let (top, manifest) = (&deployment.stage.top, &deployment.root.manifest);
    let mut strays = Vec::new();
    for moved in manifest.sources.iter().filter(|module| module.source != module.stage) {
        let mut walk = walkdir::WalkDir::new(top.join(&moved.stage)).min_depth(1).into_iter();
        while let Some(entry) = walk.next().transpose()? {
            let name = files::slashed(entry.path().strip_prefix(top)?);
            let is_declared = path::ancestors(&name).any(|part| manifest.files.contains_key(part));
            if is_declared || path::entries_below(&manifest.files, &name).next().is_some() {
                continue;
            }
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
                strays.push(Hidden::always(name + "/"));
            } else {
                strays.push(Hidden::always(name));
            }
        }
    }
    Ok(strays)
}
