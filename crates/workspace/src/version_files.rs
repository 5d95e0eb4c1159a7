//! The files in which tfenv, tofuenv, asdf and mise are told which release of an engine to run.

use crate::Checkout;
use tf_address::{Version, path};
use tf_base::{Place, Result, problem};
use tf_protocol::Engine;

/// Lists many programs, each with its version.
pub(crate) const SHARED_FILE: &str = ".tool-versions";

/// What one file says of one engine.
#[derive(Clone)]
pub(crate) struct NamedVersion {
    text: String,
    place: Place,
}

/// The version that the file `file` gives the engine, if it gives one.
pub(crate) fn read(engine: Engine, file: &str, text: &str) -> Option<NamedVersion> {
    for (line, number) in text.lines().zip(1..) {
        let mut words = line.split('#').next().unwrap_or("").split_whitespace();
        let is_for_engine =
            !file.ends_with(SHARED_FILE) || words.next() == Some(engine.dialect().package_name);
        if is_for_engine && let Some(version) = words.next() {
            let place = Place { file: file.to_owned(), line: number };
            return Some(NamedVersion { text: version.to_owned(), place });
        }
    }
    None
}

/// The version in the form that tags and attributes take, if `text` names exactly one release.
pub(crate) fn exact(text: &str) -> Option<String> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let normal = text.parse::<Version>().ok()?.to_string();
    if normal == text { Some(normal) } else { None }
}

impl Checkout {
    /// The release that the nearest version file names. A `toolchain` tag beats the file at the top.
    pub fn engine_version(
        &self,
        dir: &str,
        engine: Engine,
        has_toolchain_tag: bool,
    ) -> Result<Option<String>> {
        let nearest = path::ancestors(dir)
            .filter(|above| !(above.is_empty() && has_toolchain_tag))
            .find_map(|above| self.directories.get(above)?.versions.get(&engine));
        let Some(NamedVersion { text, place }) = nearest else { return Ok(None) };
        exact(text).map(Some).ok_or_else(|| {
            problem!("{text:?} is not one release of {engine}, so the default is used in its place")
                .at(place.clone())
                .fix("write a version with all three numbers, such as 1.9.8")
        })
    }
}
