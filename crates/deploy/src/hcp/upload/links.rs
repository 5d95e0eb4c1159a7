//! The engine matches what lies behind a link that leads out against the ignore rules as if that were
//! the top. So `secrets/` and even `.git/` would not hold. A whole copy has few such links of its own
//! making, and they are hidden from the upload.

use super::Hidden;
use crate::Deployment;
use std::path::Path;
use tf_address::path;
use tf_base::{Result, files};
use tf_root::source_of;

/// The links that must not be packed.
pub(super) fn to_hide(deployment: &Deployment) -> Result<Vec<Hidden>> {
    let Some(checkout) = &deployment.root.checkout else { return Ok(Vec::new()) };
    let mut hidden = Vec::new();
    for link in links_in(deployment)? {
        let source = source_of(&deployment.root.manifest, &link);
        let original = checkout.top.join(&source);
        if !original.is_symlink() {
            if !original.is_file() {
                hidden.push(Hidden::always(link));
            }
        } else if deployment.stage.top.join(&link).read_link()?.is_absolute() {
            // Natively the user's link is packed as a link if it stays inside the top. The stage's
            // leads out, so what lies behind it would be packed, even if that is ignored.
            if let Some(target) = target_in_checkout(&checkout.top, &source)? {
                hidden.push(Hidden { stage_path: link, only_beside: Some(target) });
            }
        }
    }
    Ok(hidden)
}

/// The stage paths of all links, except those to the providers.
fn links_in(deployment: &Deployment) -> Result<Vec<String>> {
    let (top, data_dir) = (&deployment.stage.top, deployment.stage.work_dir.join(".terraform"));
    let mut links = Vec::new();
    let walk = walkdir::WalkDir::new(top).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.path() != data_dir) {
        let entry = entry?;
        if entry.path_is_symlink() {
            links.push(files::slashed(entry.path().strip_prefix(top)?));
        }
    }
    Ok(links)
}

/// Where the checkout's link `source` leads by its text alone, unless that is outside.
fn target_in_checkout(checkout: &Path, source: &str) -> Result<Option<String>> {
    let written = fs_err::read_link(checkout.join(source))?;
    if written.is_relative() {
        return Ok(path::join(path::split(source).0, &files::slashed(&written)));
    }
    Ok(written
        .strip_prefix(checkout)
        .ok()
        .and_then(|inside| path::join("", &files::slashed(inside))))
}
