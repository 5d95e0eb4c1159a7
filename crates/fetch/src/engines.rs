//! Engine releases: their checksums, and one platform's executable.

use crate::{
    step::{Step, StepResult, Stop, download_failed},
    unpack,
};
use serde::Deserialize;
use std::{collections::BTreeMap, path::Path};
use tf_address::{SafeUrl, Version};
use tf_base::{Problem, text};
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
}

/// Unpacks the engine into `files`, and gives the executable's path.
pub fn install(
    step: &Step,
    Request { engine, version, platform, mut sha256 }: Request,
) -> StepResult<String> {
    let what = format!("{engine} {version} for {platform}");
    if sha256.is_empty() {
        let unpublished = || {
            Stop::Permanent(
                Problem::new(format!("{what} was never published"))
                    .fix("choose another version in the toolchain tag"),
            )
        };
        sha256 = checksums(step, engine, &version)?.remove(&platform).ok_or_else(unpublished)?;
    }
    let url = release_url(engine, &version, &format!("{platform}.zip"));
    let archive =
        step.download(&what, &url, Some(&sha256))?.ok_or_else(|| download_failed(&what, &url))?;
    let is_engine = |name: &str| name.trim_end_matches(".exe") == engine.name();
    let files = unpack::install(&archive, Path::new("files"), is_engine)
        .map_err(|error| Stop::from(error).context(&what))?;
    let executable = files.into_keys().find(|name| is_engine(name));
    Ok(format!(
        "files/{}",
        executable
            .ok_or_else(|| Stop::Transient(Problem::new(format!("{url} holds no {engine}"))))?
    ))
}

pub fn checksums(step: &Step, engine: Engine, version: &str) -> StepResult<Checksums> {
    let remedy = format!(
        "give {engine}.toolchain in MODULE.bazel a released version, with all three numbers"
    );
    if !version.parse::<Version>().is_ok_and(|parsed| parsed.to_string() == version) {
        return Err(Stop::Permanent(
            Problem::new(format!("{version:?} is not a version of {engine}")).fix(remedy),
        ));
    }
    let (what, url) = (
        format!("the checksums of {engine} {version}"),
        release_url(engine, version, "SHA256SUMS"),
    );
    let failed = || {
        Stop::Transient(
            Problem::new(format!("cannot get {what} from {url}"))
                .fix(format!("{remedy}. If it is one, see Bazel's warning above")),
        )
    };
    let content = fs_err::read(step.download(&what, &url, None)?.ok_or_else(failed)?)?;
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

fn release_url(engine: Engine, version: &str, ending: &str) -> SafeUrl {
    let base = engine.dialect().releases_url;
    SafeUrl::new(format!("{base}{version}/{engine}_{version}_{ending}"))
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
