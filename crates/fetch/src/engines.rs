//! Engine releases: their checksums, and one platform's executable.

use crate::{
    net::{Link, Network, download_failed},
    repository::Filled,
    step::{Step, StepResult, Stop},
    unpack,
};
use serde::Deserialize;
use std::{collections::BTreeMap, path::Path};
use tf_address::{SafeUrl, Version};
use tf_base::{Problem, files, problem, text};
use tf_lockfile::hash;
use tf_protocol::Engine;

/// The SHA-256 of a release's archive, by platform.
pub type Checksums = BTreeMap<String, String>;

#[derive(Deserialize)]
pub struct Request {
    engine: Engine,
    version: String,
    platform: String,
    /// Empty on a platform that the shipped table leaves out.
    sha256: String,
    /// Why the extension could not get the release's checksums, if it could not.
    problem: Option<Problem>,
}

/// Unpacks the engine, or else leaves `problem.json`. The reply's only file is the executable.
pub fn install(step: &Step, request: Request) -> StepResult<Filled> {
    let what = format!("{} {} for {}", request.engine, request.version, request.platform);
    let reproducible = !request.sha256.is_empty();
    match unpack_release(&Network::new(step, request.engine), request, &what) {
        Ok(executable) => Ok(Filled { files: vec![executable], reproducible, ..Filled::default() }),
        Err(Stop::Pending) => Err(Stop::Pending),
        Err(Stop::Permanent(problem) | Stop::Transient(problem)) => {
            files::write_json(Path::new("problem.json"), &problem)?;
            Ok(Filled::not_now(&what))
        }
    }
}

fn unpack_release(network: &Network, request: Request, what: &str) -> StepResult<String> {
    let Request { engine, version, platform, mut sha256, problem } = request;
    if let Some(problem) = problem {
        return Err(problem.into());
    }
    if sha256.is_empty() {
        sha256 = checksums(network, &version)?
            .remove(&platform)
            .ok_or_else(|| problem!("{what} was never published").fix("choose another version"))?;
    }
    let link = release_link(engine, &version, &format!("{platform}.zip"));
    let archive = network
        .download(what, &link, Some(&sha256))
        .and_then(|file| file.ok_or_else(|| download_failed(&link)))
        .map_err(|stop| stop.context(format!("cannot download {what}")))?;
    let is_engine = |name: &str| name.trim_end_matches(".exe") == engine.name();
    let files = unpack::install(&archive, Path::new("files"), is_engine)
        .map_err(|problem| problem.context(what))?;
    let executable = files.into_keys().find(|name| is_engine(name));
    Ok(executable.ok_or_else(|| problem!("{link} holds no {engine}"))?)
}

/// A permanent failure means that `version` is no version at all.
pub fn checksums(network: &Network, version: &str) -> StepResult<Checksums> {
    let engine = network.engine;
    let remedy = format!(
        "give {engine}.toolchain, {engine}.release or the version file a released version, with all three numbers"
    );
    if !version.parse::<Version>().is_ok_and(|parsed| parsed.to_string() == version) {
        return Err(Stop::Permanent(
            Problem::new(format!("{version:?} is not a version of {engine}")).fix(remedy),
        ));
    }
    let (what, link) = (
        format!("the checksums of {engine} {version}"),
        release_link(engine, version, "SHA256SUMS"),
    );
    let failed = || {
        Stop::Transient(
            Problem::new(format!("cannot get {what} from {link}"))
                .fix(format!("{remedy}. If it is one, see Bazel's warning above")),
        )
    };
    let content = fs_err::read(network.download(&what, &link, None)?.ok_or_else(failed)?)?;
    let checksums = parse_sums(&text::decode(&content), &format!("{engine}_{version}_"));
    if checksums.is_empty() { Err(failed()) } else { Ok(checksums) }
}

fn parse_sums(text: &str, prefix: &str) -> Checksums {
    let entry = |line: &str| {
        let (digest, name) = line.split_once(' ')?;
        let platform = name.trim_matches([' ', '*']).strip_prefix(prefix)?.strip_suffix(".zip")?;
        hash::is_real(&format!("zh:{digest}")).then(|| (platform.to_owned(), digest.to_lowercase()))
    };
    text.lines().filter_map(entry).collect()
}

fn release_link(engine: Engine, version: &str, ending: &str) -> Link {
    let base = engine.dialect().releases_url;
    Link::written(SafeUrl::new(format!("{base}{version}/{engine}_{version}_{ending}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_zips_of_the_release_count() {
        let digest = "ab".repeat(32);
        let text = format!(
            "{digest}  tofu_1.9.1_linux_arm.zip\r\n{digest}  tofu_1.9.1_linux_arm.tar.gz\nxx  tofu_1.9.1_a_b.zip\n<html>"
        );
        assert_eq!(parse_sums(&text, "tofu_1.9.1_"), [("linux_arm".to_owned(), digest)].into());
    }
}
