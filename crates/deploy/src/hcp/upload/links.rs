//! The engine packs a link to a file as it would pack the file. But it matches what lies behind a
//! link to a directory against the ignore rules as if that directory were the top. So `secrets/` and
//! even `.git/` would not hold. Each such link of the mirror has to become a real directory, or be
//! hidden from the upload.

use super::Hidden;
use crate::Deployment;
use std::{fs::FileType, path::Path};
use tf_address::path;
use tf_base::{Result, console, files, problem};
use tf_root::source_of;
use tf_stage::{Mirror, MirrorRules, Treatment};

/// How many links to make for directories that the configuration is not seen to use. Most runs
/// upload none of those, so a large checkout must not slow them down.
const MOST_ENTRIES: usize = 20_000;

/// Gives the links that are left and must not be packed. `needed` are stage paths that must be there.
pub(super) fn make_safe(deployment: &Deployment, needed: &[String]) -> Result<Vec<Hidden>> {
    let Some(checkout) = &deployment.root.checkout else { return Ok(Vec::new()) };
    replace_links_to_directories(deployment, &checkout.top, needed)?;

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

fn replace_links_to_directories(
    deployment: &Deployment,
    checkout: &Path,
    needed: &[String],
) -> Result<()> {
    let (stage, manifest) = (&deployment.stage, &deployment.root.manifest);
    let rules = FileLinks { checkout, stage_top: &stage.top };
    let mut links = links_in(deployment)?;
    // The nearer to the root, the likelier it is to be needed.
    links.sort_by_cached_key(|link| path::relative(&manifest.root, link).matches("../").count());

    let (mut room, mut left_out) = (MOST_ENTRIES, Vec::new());
    for link in links {
        let source = source_of(manifest, &link);
        let original = checkout.join(&source);
        if original.is_symlink()
            || fs_err::read_dir(&original).is_err()
            || !rules.may_differ_below(&source)
        {
            continue;
        }
        let is_needed = manifest.sources.iter().any(|module| path::contains(&module.stage, &link))
            || needed.iter().any(|needed| path::contains(needed, &link))
            || deployment.mirrored.named.names(&manifest.root, &link);
        if !is_needed {
            let entries = walkdir::WalkDir::new(&original).into_iter().take(room + 1).count();
            if entries > room {
                left_out.push(link);
                continue;
            }
            room -= entries;
        }
        fs_err::remove_file(stage.top.join(&link))?;
        fs_err::create_dir(stage.top.join(&link))?;
        Mirror { checkout, stage, rules: &rules }.fill(&source, &link, Treatment::Link)?;
    }
    if !left_out.is_empty() && deployment.mirrored.named.climbs {
        console::note(
            problem!("the checkout is large, so a remote run does not get {}", left_out.join(", "))
                .fix(format!(
                    "if it reads files there, add them to the data of {}",
                    manifest.label
                )),
        );
    }
    Ok(())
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

/// Mirrors a tree as real directories that hold links to its files.
struct FileLinks<'a> {
    checkout: &'a Path,
    stage_top: &'a Path,
}

impl MirrorRules for FileLinks<'_> {
    fn treatment(&self, _: &str, _: FileType, _: Treatment) -> Treatment {
        Treatment::Link
    }

    /// Git works only on the real `.git`, and the stages themselves may lie in the checkout.
    fn may_differ_below(&self, dir: &str) -> bool {
        path::split(dir).1 != ".git" && !self.stage_top.starts_with(self.checkout.join(dir))
    }

    fn must_be_real(&self, _: &str) -> bool {
        true
    }

    fn is_only_in_checkout(&self, file: &str) -> bool {
        file.starts_with("bazel-")
    }
}
