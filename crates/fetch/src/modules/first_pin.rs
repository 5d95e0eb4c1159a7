//! Gets a package from git, an archive or the engine for the first time, and so pins it.

use super::{
    archive, checksum, engine, git, github,
    location::{Content, Located},
    stored::{
        below_root, content_of, hash_of, integrity_of, sha256_of, store, store_git_archive,
        stored_path, unreadable,
    },
};
use crate::{
    net::{Link, Network, download_failed},
    pins::Pin,
    step::{StepResult, Stop},
};
use tf_address::{Checksum, EngineSource, GitSource};
use tf_base::{Problem, problem};

/// Finds out what the package is today.
pub fn pin(network: &Network, located: &Located, what: &str) -> StepResult<Pin> {
    // Printed, two packages that differ only in their tokens would look the same.
    let identity = serde_json::to_string(located).map_err(Problem::from)?;
    let blank = Pin { root: located.root.clone(), ..Pin::default() };
    network.step.once(&["pin", &identity], || match &located.content {
        Content::Archive { link, checksum } => {
            let sha256 = checksum.as_ref().and_then(Checksum::sha256);
            let file = match network.download(what, link, sha256)? {
                Some(file) => file,
                None if sha256.is_some() => network.download_whatever_is_there(what, link)?,
                None => return Err(download_failed(link)),
            };
            if let Some(checksum) = checksum {
                checksum::verify(network, link, &file, checksum)?;
            }
            let pin = Pin { integrity: Some(integrity_of(&file)?), ..blank };
            store(network.step, &pin, || archive::read(&file))?;
            Ok(pin)
        }
        Content::Git(source) => pin_git(network, source, blank, &identity),
        Content::ForEngine { source, link } => pin_with_engine(network, source, link, blank),
    })
}

/// Leaves our zip of the files in Bazel's cache, so that later fetches need no engine and no login.
pub fn pin_with_engine(
    network: &Network,
    source: &EngineSource,
    link: &Link,
    blank: Pin,
) -> StepResult<Pin> {
    let mut pin = network.step.once(&["get", source.address().expose(), &blank.root], || {
        let files = engine::get(network, source, link)?;
        let pin = Pin { files: Some(hash_of(&below_root(&files, &blank.root))), ..blank.clone() };
        store(network.step, &pin, || Ok(files))?;
        Ok(pin)
    })?;
    // A path on this machine is read anew each time.
    if !source.is_local() {
        let zip = stored_path(network.step, &pin);
        let integrity = integrity_of(&zip)?;
        network.put_into_cache(&link.to_string(), &zip, &sha256_of(&integrity)?)?;
        pin.integrity = Some(integrity);
    }
    Ok(pin)
}

/// A clone is what the engines install. GitHub's archive is pinned too, if it has the same files.
fn pin_git(network: &Network, source: &GitSource, blank: Pin, identity: &str) -> StepResult<Pin> {
    let step = network.step;
    let cloned = step.once(&["clone", identity], || {
        let checkout = git::check_out(network, source, source.reference.as_deref())?;
        let files = archive::read_checkout(checkout.dir()).map_err(unreadable)?;
        let pin = Pin { commit: Some(checkout.commit), ..blank.clone() };
        let needs_git = github::need_git(&files);
        store(step, &pin, || Ok(files))?;
        Ok((pin, needs_git))
    });
    match cloned {
        Ok((clone, true)) => Ok(clone),
        Ok((clone, false)) => match pin_on_github(network, source, clone.clone()) {
            Ok(Some(pin)) if content_of(step, &pin)? == content_of(step, &clone)? => Ok(pin),
            Err(Stop::Pending) => Err(Stop::Pending),
            _ => Ok(clone),
        },
        Err(Stop::Transient(problem)) => {
            let commit = github::find_commit(network, source)?;
            let pin = pin_on_github(network, source, Pin { commit, ..blank })?.ok_or(problem)?;
            network.warn(
                &problem!("git cannot read {}, so GitHub's archive is pinned unchecked", source.remote)
                    .fix("if the repository marks files export-ignore, upgrade or delete the pin where git works"),
            )?;
            Ok(pin)
        }
        Err(other) => Err(other),
    }
}

/// Adds the integrity of the commit's archive. Gives `None` if only git will do.
fn pin_on_github(network: &Network, source: &GitSource, pin: Pin) -> StepResult<Option<Pin>> {
    // An archive's bytes depend on the name it was asked for by, and only a commit's name stays.
    let Some(commit) = &pin.commit else { return Ok(None) };
    let file = github::download(network, source, commit, None)?;
    let Some(file) = file.filter(|file| archive::commit_of(file) == pin.commit) else {
        return Ok(None);
    };
    let pin = Pin { integrity: Some(integrity_of(&file)?), ..pin };
    Ok(if store_git_archive(network.step, &pin, &file)? { Some(pin) } else { None })
}
