//! Checks out a commit with the host's git, and so with the host's credentials.

mod repository;

use crate::{
    net::{Network, Patience},
    step::{StepResult, Stop},
};
use repository::Repository;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path, time::Instant};
use tf_address::{GitSource, SafeUrl};
use tf_base::problem;

/// Logging in over SSH takes longer than a request to a registry.
const TIME_FACTOR: u32 = 2;

const SHA256_LENGTH: usize = 64;

pub struct GitCheckout {
    repository: Repository,
    pub commit: String,
}

impl GitCheckout {
    pub fn dir(&self) -> &Path {
        self.repository.dir()
    }
}

/// A repository, and what its remote offers.
struct Remote {
    repository: Repository,
    /// Pairs of an object and its name.
    listed: Vec<(String, String)>,
}

/// What a remote has now.
#[derive(Serialize, Deserialize)]
pub struct Refs {
    /// The one that the source's ref names, unless that is no name.
    pub commit: Option<String>,
    /// Each with its commit.
    pub tags: Vec<(String, String)>,
}

pub fn is_full_commit(text: &str) -> bool {
    matches!(text.len(), 40 | SHA256_LENGTH) && is_hex(text)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether it is no name, but something that git works out: a commit, what `git describe` prints, or
/// steps to an ancestor.
fn needs_history(revision: &str) -> bool {
    let commit = revision.rsplit_once("-g").map_or(revision, |(_, commit)| commit);
    (commit.len() >= 4 && is_hex(commit)) || revision.contains(['~', '^'])
}

/// No revision means the default branch.
pub fn check_out(
    network: &Network,
    source: &GitSource,
    revision: Option<&str>,
) -> StepResult<GitCheckout> {
    let patience = network.patience(source.url().expose());
    let outcome = connect_and_check_out(network, source, revision.unwrap_or("HEAD"), &patience);
    match outcome {
        Err(Stop::Transient(_)) => patience.failed_after(patience.waited())?,
        _ => patience.succeeded()?,
    }
    outcome
}

/// Clones nothing.
pub fn list_refs(network: &Network, source: &GitSource) -> StepResult<Refs> {
    let (url, revision) = (source.url(), source.reference.as_deref().unwrap_or("HEAD"));
    network.step.once(&["refs", url.expose(), revision], || {
        let names = candidates(source, revision);
        let patterns = [&names[..], &["refs/tags/*".to_owned()]].concat();
        let listed = connect(network, source, &patterns, &network.patience(url.expose()))?.listed;
        // The commit of an annotated tag follows the tag, under its name and `^{}`.
        let commits: BTreeMap<_, _> = listed
            .iter()
            .map(|(object, name)| (name.trim_end_matches("^{}"), object.clone()))
            .collect();
        let tags = commits.iter().filter_map(|(name, commit)| {
            Some((name.strip_prefix("refs/tags/")?.to_owned(), commit.clone()))
        });
        let commit = names.iter().find_map(|name| commits.get(name.as_str())).cloned();
        Ok(Refs { commit, tags: tags.collect() })
    })
}

/// The names that a revision may stand for, in the order in which the engines' git would try them.
fn candidates(source: &GitSource, revision: &str) -> Vec<String> {
    let in_origin = ["origin/", "remotes/origin/", "refs/remotes/origin/"]
        .iter()
        .find_map(|start| revision.strip_prefix(start));
    if in_origin == Some("HEAD") {
        return vec!["HEAD".to_owned()];
    }
    let branch = format!("refs/heads/{}", in_origin.unwrap_or(revision));
    let mut names =
        vec![revision.to_owned(), format!("refs/{revision}"), format!("refs/tags/{revision}")];
    // `git checkout` prefers a tag. A shallow clone is made with `--branch`, which prefers a branch.
    names.insert(if source.is_shallow() { 0 } else { names.len() }, branch);
    names
}

fn connect_and_check_out(
    network: &Network,
    source: &GitSource,
    revision: &str,
    patience: &Patience,
) -> StepResult<GitCheckout> {
    let names = candidates(source, revision);
    let Remote { mut repository, listed } = connect(network, source, &names, patience)?;
    repository.stall_limit = patience.limit * TIME_FACTOR;
    let missing = || {
        let problem = problem!("{} has no tag, branch or commit {revision:?}", source.remote);
        Stop::Permanent(problem.fix("correct the ref, or push it").fix_also(super::LOOK_AGAIN))
    };

    let found = names.iter().find_map(|name| listed.iter().find(|(_, listed)| listed == name));
    let (object, name) = match found {
        Some((object, name)) if !is_full_commit(revision) => (object.as_str(), name.as_str()),
        _ if needs_history(revision) => (revision, revision),
        _ => return Err(missing()),
    };
    let commit = fetch(&repository, name, object)?.ok_or_else(missing)?;
    repository.git(&["checkout", "--quiet", "--detach", &commit])?;
    if repository.dir().join(".gitmodules").exists() {
        repository.git(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
    }
    Ok(GitCheckout { repository, commit })
}

/// Asks the remote for these names. Unlike a fetch this is always quick, so it can have a deadline.
fn connect(
    network: &Network,
    source: &GitSource,
    names: &[String],
    patience: &Patience,
) -> StepResult<Remote> {
    let url = source.url();
    let limit = patience.limit * TIME_FACTOR;
    let list = |url: &SafeUrl| -> StepResult<Option<Remote>> {
        let scratch = &network.step.scratch;
        let mut repository = Repository::new(scratch, source, url, "sha1")?;
        let mut arguments = vec!["ls-remote", "--", "origin", "HEAD"];
        arguments.extend(names.iter().map(String::as_str));
        let Some(listing) = repository.git_within(&arguments, limit)? else { return Ok(None) };
        let lines = listing.lines().filter_map(|line| line.split_once('\t'));
        let listed: Vec<_> =
            lines.map(|(object, name)| (object.to_owned(), name.to_owned())).collect();
        if listed.iter().any(|(object, _)| object.len() == SHA256_LENGTH) {
            repository = Repository::new(scratch, source, url, "sha256")?;
        }
        Ok(Some(Remote { repository, listed }))
    };

    let mut outcome = list(&url);
    // `git@host:path` may also mean a path from the user's home, which the first release fetched.
    if outcome.is_err()
        && url != source.remote
        && !source.remote.expose().contains("://")
        && let Ok(Some(remote)) = list(&source.remote)
    {
        outcome = Ok(Some(remote));
    }
    outcome?.ok_or_else(|| {
        patience.advise(problem!("git ls-remote timed out for {}", source.remote)).into()
    })
}

/// Fetches `name`, and gives the commit that `object` is or tags.
fn fetch(repository: &Repository, name: &str, object: &str) -> StepResult<Option<String>> {
    let find = |object: &str| {
        let commit = format!("{object}^{{commit}}");
        let said = repository.git(&["rev-parse", "--verify", "--quiet", &commit]);
        said.ok().map(|commit| commit.trim().to_owned())
    };
    let start = Instant::now();
    match repository.git(&["fetch", "--quiet", "--depth=1", "--", "origin", name]) {
        Ok(_) => {
            if let Some(commit) = find(object) {
                return Ok(Some(commit));
            }
        }
        // The server has stalled, and a second try would only double the wait.
        Err(stop) if start.elapsed() >= repository.stall_limit => return Err(stop),
        Err(_) => {}
    }
    // Not every server hands out one commit, and none knows it by a short name.
    repository.git(&["fetch", "--quiet", "--tags", "--", "origin"])?;
    Ok(find(object).or_else(|| find(&format!("refs/remotes/origin/{object}"))))
}
