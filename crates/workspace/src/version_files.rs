//! The files in which tfenv, tofuenv, asdf and mise are told which release of an engine to run.

use crate::{Checkout, mise};
use std::collections::BTreeMap;
use tf_address::{Version, path};
use tf_base::{Context, Place, Result, files, problem, text};
use tf_config::{DiskTree, Tree};
use tf_protocol::Engine;

/// Lists many programs, each with its version.
const SHARED_FILE: &str = ".tool-versions";

/// What one file says of one engine.
pub(crate) struct NamedVersion {
    pub text: String,
    pub place: Place,
}

/// The version that the file `file` gives the engine, if it gives one.
fn read(engine: Engine, file: &str, content: &[u8]) -> Result<Option<NamedVersion>> {
    let text = text::decode_file(content).with_context(|| format!("cannot read {file}"))?;
    // UTF-16 need not start with a byte order mark.
    if text.contains('\0') {
        return Err(problem!("cannot read {file}, which is not text").fix("save it as UTF-8"));
    }
    if file.ends_with(".toml") {
        return mise::read(engine, file, &text);
    }
    for (line, number) in text.split(['\n', '\r']).zip(1..) {
        let mut words = line.split('#').next().unwrap_or("").split_whitespace();
        let is_for_engine = !file.ends_with(SHARED_FILE)
            || words.next().is_some_and(|tool| mise::is_engine(engine, tool));
        if is_for_engine && let Some(version) = words.next() {
            let place = Place { file: file.to_owned(), line: number };
            return Ok(Some(NamedVersion { text: version.to_owned(), place }));
        }
    }
    Ok(None)
}

/// The version in the form that tags and attributes take, if `text` names exactly one release.
pub(crate) fn exact(text: &str) -> Option<String> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let normal = text.parse::<Version>().ok()?.to_string();
    if normal == text { Some(normal) } else { None }
}

impl Checkout {
    /// The release that the nearest version file names. A `toolchain` tag beats the files at the top.
    /// `latest` leaves the choice to us, and so names none.
    pub fn engine_version(
        &self,
        dir: &str,
        engine: Engine,
        has_toolchain_tag: bool,
    ) -> Result<Option<String>> {
        let nearest = path::ancestors(dir)
            .filter(|above| !(above.is_empty() && has_toolchain_tag))
            .find_map(|above| self.directories.get(above)?.versions.get(&engine));
        let Some(nearest) = nearest else { return Ok(None) };
        let NamedVersion { text, place } = nearest.as_ref().map_err(Clone::clone)?;
        if text == "latest" {
            return Ok(None);
        }
        exact(text).map(Some).ok_or_else(|| {
            problem!("{text:?} is not one release of {engine}").at(place.clone()).fix(format!(
                "write a version with all three numbers, such as 1.9.8. A {engine}.toolchain tag overrules a file at the top of the workspace"
            ))
        })
    }

    /// What the files of `dir` itself say. `names` and `subdirs` are the names of its entries.
    pub(crate) fn read_versions(
        &mut self,
        dir: &str,
        names: &[String],
        subdirs: &[String],
    ) -> Result<BTreeMap<Engine, Result<NamedVersion>>> {
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let mut shared = Vec::new();
        if has(SHARED_FILE) {
            shared.push(path::child(dir, SHARED_FILE));
        }
        if subdirs.iter().any(|name| name == ".config") {
            let fragments_dir = path::child(dir, mise::FRAGMENTS_DIR);
            self.listed.push(self.top.join(&fragments_dir));
            let mut fragments = DiskTree(self.top.clone()).list(&fragments_dir)?;
            fragments.retain(|name| name.ends_with(".toml") && !name.starts_with('.'));
            fragments.sort();
            shared.extend(fragments.iter().map(|name| path::child(&fragments_dir, name)));
        }
        for name in mise::FILES {
            let file = path::child(dir, name);
            let is_there = match name.split_once('/') {
                None => has(name),
                Some((subdir, _)) if subdirs.iter().any(|name| name == subdir) => {
                    self.read.push(self.top.join(&file));
                    files::is_file(&self.top.join(&file))?
                }
                Some(_) => false,
            };
            if is_there {
                shared.push(file);
            }
        }
        shared.retain(|file| self.ignored_by(file).is_none());

        let mut versions = BTreeMap::new();
        for engine in Engine::ALL {
            let own = Some(engine.dialect().version_file).filter(|name| has(name));
            // The later one wins.
            for file in shared.iter().cloned().chain(own.map(|name| path::child(dir, name))) {
                if let Some(version) = read(engine, &file, &self.content(&file)?).transpose() {
                    versions.insert(engine, version);
                }
            }
        }
        Ok(versions)
    }
}
