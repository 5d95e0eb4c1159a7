//! GitHub's archive of a commit. Where it holds what a clone would, it spares later fetches the need
//! for git, and Bazel can cache it.

use super::{
    archive::{self, Files},
    git,
};
use crate::{
    net::{Link, Network},
    step::StepResult,
};
use std::path::PathBuf;
use tf_address::{GitSource, SafeUrl, path};
use tf_base::text;

/// Attributes that make an archive differ from a clone.
const ARCHIVE_ATTRIBUTES: [&str; 3] = ["export-ignore", "export-subst", "filter="];

/// Gives `None` if the repository is private or elsewhere.
pub fn download(
    network: &Network,
    source: &GitSource,
    revision: &str,
    sha256: Option<&str>,
) -> StepResult<Option<PathBuf>> {
    match archive_url(source, revision) {
        Some(url) => network.download(&source.remote.to_string(), &Link::written(url), sha256),
        None => Ok(None),
    }
}

/// The commit that the source's reference names today.
pub fn find_commit(network: &Network, source: &GitSource) -> StepResult<Option<String>> {
    let reference = source.reference.as_deref().unwrap_or("HEAD");
    if git::is_full_commit(reference) {
        return Ok(Some(reference.to_lowercase()));
    }
    let is_partial = reference.starts_with("tags/") || reference.starts_with("heads/");
    let name = if is_partial { format!("refs/{reference}") } else { reference.to_owned() };
    Ok(download(network, source, &name, None)?.and_then(|file| archive::commit_of(&file)))
}

/// Whether these files show that only a clone has the right content. An archive need not show it,
/// because a `.gitattributes` can leave itself out.
pub fn need_git(files: &Files) -> bool {
    let changes_archive = |line: &str| {
        let mut attributes = line.split_whitespace().skip(1);
        !line.trim_start().starts_with('#')
            && attributes.any(|word| ARCHIVE_ATTRIBUTES.iter().any(|name| word.starts_with(name)))
    };
    files.iter().any(|(name, file)| match path::split(name).1 {
        ".gitmodules" => true,
        ".gitattributes" => text::decode(&file.content).lines().any(changes_archive),
        _ => false,
    })
}

fn archive_url(source: &GitSource, revision: &str) -> Option<SafeUrl> {
    let repository = source.remote.expose().strip_prefix("https://github.com/")?;
    let repository = repository.trim_end_matches('/').trim_end_matches(".git");
    let mut url = url::Url::parse(&format!("https://github.com/{repository}/archive")).ok()?;
    url.path_segments_mut().ok()?.extend(format!("{revision}.tar.gz").split('/'));
    Some(SafeUrl::new(url))
}
