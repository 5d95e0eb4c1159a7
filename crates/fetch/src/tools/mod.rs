//! Releases of the engines and the other programs that the rules run: their checksums, and one
//! platform's executable.

pub mod configs;

use crate::{
    modules::read_archive,
    net::{Link, Network, download_failed},
    repository::Filled,
    step::{Step, StepResult, Stop},
    unpack::{Budget, read_zip},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::Path,
};
use tf_address::{SafeUrl, Version, path};
use tf_base::{Problem, Result, console, files, problem, text};
use tf_config::LintPlugin;
use tf_lockfile::hash;
use tf_protocol::Engine;

/// The SHA-256 of a release's archive, by platform.
pub type Checksums = BTreeMap<String, String>;

/// Stands for every platform, both as a key of [`Site::files`] and in that file's name.
const ANY_PLATFORM: &str = "{platform}";

/// One entry of `table.json`, which `cargo xtask versions` keeps current.
#[derive(Deserialize)]
pub struct Tool {
    /// On GitHub, with the host.
    pub repository: String,
    checksums_file: String,
    files: BTreeMap<String, String>,
    /// For a workspace whose `tool` tags name no version.
    pub default_version: String,
    /// By version. They come from the vendor's own list, or are left out.
    pub checksums: BTreeMap<String, Checksums>,
    /// The kinds of target that run the tool, without the engine's name.
    pub rules: Vec<String>,
    /// Texts in a BUILD file that suggest such a target. They count only until `lock` has run.
    pub used_by: Vec<String>,
}

/// Where a vendor publishes a tool. `{version}` stands for the release in each name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    /// The directory that holds a release's files.
    url: String,
    checksums_file: String,
    /// The file for each platform.
    files: BTreeMap<String, String>,
}

/// One release of an engine, a tool or a plugin, as the extension hands it to its repositories.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub engine: Engine,
    /// That of the executable.
    pub name: String,
    pub version: String,
    pub site: Site,
    /// Empty if the workspace is not seen to use it. They are then fetched only when it is.
    pub checksums: Checksums,
    /// Why the extension could not get the checksums, if it could not.
    pub problem: Option<Problem>,
}

#[derive(Deserialize)]
pub struct Request {
    platform: String,
    spec: Spec,
}

pub fn table() -> Result<BTreeMap<String, Tool>> {
    Ok(serde_json::from_str(include_str!("table.json"))?)
}

impl Tool {
    pub fn is_run_by(&self, engine: Engine, rules: &BTreeSet<String>) -> bool {
        self.rules.iter().any(|rule| rules.contains(&format!("{engine}_{rule}")))
    }

    pub fn site(&self) -> Site {
        Site {
            url: github_releases(&self.repository),
            checksums_file: self.checksums_file.clone(),
            files: self.files.clone(),
        }
    }
}

/// `repository` has its host, which may be another server that works like GitHub.
fn github_releases(repository: &str) -> String {
    format!("https://{repository}/releases/download/v{{version}}")
}

impl Site {
    pub fn of_engine(engine: Engine) -> Self {
        let file = format!("{engine}_{{version}}_{ANY_PLATFORM}.zip");
        Self {
            url: format!("{}{{version}}", engine.dialect().releases_url),
            checksums_file: format!("{engine}_{{version}}_SHA256SUMS"),
            files: [(ANY_PLATFORM.to_owned(), file)].into(),
        }
    }

    /// Where `tflint --init` would get the plugin.
    pub fn of_plugin(plugin: &LintPlugin, source: &str) -> Self {
        let platforms =
            ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];
        let file = |platform: &str| format!("{}_{platform}.zip", plugin.executable());
        Self {
            url: github_releases(source),
            checksums_file: "checksums.txt".to_owned(),
            files: platforms.map(|platform| (platform.to_owned(), file(platform))).into(),
        }
    }

    fn link(&self, version: &str, file: &str) -> Link {
        Link::written(SafeUrl::new(format!("{}/{file}", self.url).replace("{version}", version)))
    }

    fn file_for(&self, platform: &str) -> Option<String> {
        let file = self.files.get(platform).or(self.files.get(ANY_PLATFORM))?;
        Some(file.replace(ANY_PLATFORM, platform))
    }

    /// Picks this site's files from a list such as `sha256sum` prints.
    fn checksums_in(&self, listing: &str, version: &str) -> Checksums {
        let mut checksums = Checksums::new();
        for (digest, listed) in listing.lines().filter_map(|line| line.split_once(' ')) {
            let listed = listed.trim_matches([' ', '*']);
            for (platform, file) in &self.files {
                let file = file.replace("{version}", version);
                let platform = match file.split_once(ANY_PLATFORM) {
                    Some((start, end)) => {
                        listed.strip_prefix(start).and_then(|rest| rest.strip_suffix(end))
                    }
                    None if file == listed => Some(platform.as_str()),
                    None => None,
                };
                if let Some(platform) = platform
                    && hash::is_real(&format!("zh:{digest}"))
                {
                    checksums.insert(platform.to_owned(), digest.to_lowercase());
                }
            }
        }
        checksums
    }
}

impl Spec {
    /// A permanent failure means that the version is no version at all.
    pub fn fetch_checksums(&self, network: &Network) -> StepResult<Checksums> {
        let Self { name, version, site, .. } = self;
        let remedy = format!(
            "give {} a released version of {name}, with all three numbers and no v",
            self.where_it_is_chosen()
        );
        if !version.parse::<Version>().is_ok_and(|parsed| parsed.to_string() == *version) {
            return Err(Stop::Permanent(
                problem!("{version:?} is not a version of {name}").fix(remedy),
            ));
        }
        let what = format!("the checksums of {name} {version}");
        let link = site.link(version, &site.checksums_file);
        let failed = || {
            Stop::Transient(
                problem!("cannot get {what} from {link}")
                    .fix(format!("{remedy}. If it is one, see Bazel's warning above")),
            )
        };
        let listing =
            text::decode(&fs_err::read(network.download(&what, &link, None)?.ok_or_else(failed)?)?);
        let checksums = site.checksums_in(&listing, version);
        if checksums.is_empty() { Err(failed()) } else { Ok(checksums) }
    }

    fn where_it_is_chosen(&self) -> String {
        if self.name.starts_with(LintPlugin::PREFIX) {
            return "the plugin's block in .tflint.hcl".to_owned();
        }
        let engine = self.engine;
        if self.name == engine.name() {
            return format!("{engine}.toolchain, {engine}.release or the version file");
        }
        format!("{engine}.tool in MODULE.bazel")
    }
}

/// Unpacks the program, or else leaves `problem.json`. The reply's only file is the executable.
pub fn install(step: &Step, Request { platform, spec }: Request) -> StepResult<Filled> {
    let what = format!("{} {} for {platform}", spec.name, spec.version);
    let reproducible = spec.checksums.contains_key(&platform);
    let (engine, has_pin) = (spec.engine, !spec.checksums.is_empty());
    match unpack(&Network::new(step, engine), spec, &platform, Path::new("files")) {
        Ok(executable) => {
            if !has_pin {
                console::note(format_args!(
                    "{what} has no pin yet; add it with: bazel run @rules_terraform//{engine}:lock"
                ));
            }
            Ok(Filled { files: vec![executable], reproducible, ..Filled::default() })
        }
        Err(Stop::Pending) => Err(Stop::Pending),
        Err(Stop::Permanent(problem) | Stop::Transient(problem)) => {
            files::write_json(Path::new("problem.json"), &problem)?;
            Ok(Filled::not_now(&what))
        }
    }
}

/// Puts the program into `dir`, and gives its name there.
pub fn unpack(network: &Network, mut spec: Spec, platform: &str, dir: &Path) -> StepResult<String> {
    let what = &format!("{} {} for {platform}", spec.name, spec.version);
    if let Some(problem) = spec.problem {
        return Err(problem.into());
    }
    // The checksums that the rules ship leave out the rare platforms.
    let file = spec.site.file_for(platform);
    if file.is_some() && !spec.checksums.contains_key(platform) {
        spec.checksums = spec.fetch_checksums(network)?;
    }
    let (Some(file), Some(sha256)) = (file, spec.checksums.get(platform)) else {
        return Err(problem!("{what} was never published")
            .fix(format!("choose another version in {}", spec.where_it_is_chosen()))
            .into());
    };
    let link = spec.site.link(&spec.version, &file);
    let archive = network
        .download(what, &link, Some(sha256))
        .and_then(|file| file.ok_or_else(|| download_failed(&link)))
        .map_err(|stop| stop.context(format!("cannot download {what}")))?;

    let executable = write_executable(&archive, &file, &spec.name, dir)
        .map_err(|problem| problem.context(what))?;
    Ok(executable.ok_or_else(|| problem!("{link} holds no {}", spec.name))?)
}

/// Puts `program` into `dir`, and gives its name there. `file` is the download's published name.
fn write_executable(
    download: &Path,
    file: &str,
    program: &str,
    dir: &Path,
) -> Result<Option<String>> {
    let mut executable = None;
    let mut write_if_program = |entry: &str, content: &mut dyn Read| -> Result<()> {
        let name = path::split(entry).1;
        if executable.is_none() && name.trim_end_matches(".exe") == program {
            files::write(&dir.join(name), content, true)?;
            executable = Some(name.to_owned());
        }
        Ok(())
    };
    if file.ends_with(".zip") {
        let budget = Budget::of_mebibytes(8192);
        read_zip(download, budget, |entry, _, content| write_if_program(&entry, content))?;
    } else if file.ends_with(".tar.gz") {
        for (entry, unpacked) in read_archive(download)? {
            write_if_program(&entry, &mut &unpacked.content[..])?;
        }
    } else {
        // It is published as a bare executable.
        let suffix = if file.ends_with(".exe") { ".exe" } else { "" };
        write_if_program(&format!("{program}{suffix}"), &mut fs_err::File::open(download)?)?;
    }
    Ok(executable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_zips_of_an_engines_release_count() {
        let digest = "ab".repeat(32);
        let listing = format!(
            "{digest}  tofu_1.9.1_linux_arm.zip\r\n{digest}  tofu_1.9.1_linux_arm.tar.gz\nxx  tofu_1.9.1_a_b.zip\n<html>"
        );
        let found = Site::of_engine(Engine::Tofu).checksums_in(&listing, "1.9.1");
        assert_eq!(found, [("linux_arm".to_owned(), digest)].into());
    }
}
