//! Releases of the other programs that the rules run: their checksums, and one platform's executable.

pub mod configs;

use crate::{
    engines::Checksums,
    modules::read_archive,
    net::{Link, Network, download_failed},
    repository::Filled,
    step::{Step, StepResult, Stop},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};
use tf_address::{SafeUrl, Version, path};
use tf_base::{Problem, Result, files, problem, text};
use tf_config::LintPlugin;
use tf_lockfile::hash;
use tf_protocol::Engine;

/// One entry of `table.json`, which `cargo xtask versions` keeps current.
#[derive(Deserialize)]
pub struct Tool {
    #[serde(flatten)]
    pub site: Site,
    /// For a workspace whose `tool` tags name no version.
    pub default_version: String,
    /// By version. They come from the vendor's own list, or are left out.
    pub checksums: BTreeMap<String, Checksums>,
    /// A BUILD file with one of these texts uses the tool.
    pub used_by: Vec<String>,
}

/// Where a vendor publishes a tool. `{version}` stands for the release in each name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    /// On GitHub or a server like it, with the host.
    repository: String,
    checksums_file: String,
    /// The file for each platform.
    files: BTreeMap<String, String>,
}

/// One release of a tool or a plugin, as the extension hands it to its repositories.
#[derive(Serialize, Deserialize)]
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

impl Site {
    /// Where `tflint --init` would get the plugin.
    pub fn of_plugin(plugin: &LintPlugin, source: &str) -> Self {
        let platforms =
            ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];
        let file = |platform: &str| format!("{}_{platform}.zip", plugin.executable());
        Self {
            repository: source.to_owned(),
            checksums_file: "checksums.txt".to_owned(),
            files: platforms.map(|platform| (platform.to_owned(), file(platform))).into(),
        }
    }

    fn link(&self, version: &str, file: &str) -> Link {
        let (repository, file) = (&self.repository, file.replace("{version}", version));
        Link::written(SafeUrl::new(format!(
            "https://{repository}/releases/download/v{version}/{file}"
        )))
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

        let mut checksums = Checksums::new();
        for (digest, file) in listing.lines().filter_map(|line| line.split_once(' ')) {
            for (platform, name) in &site.files {
                if name.replace("{version}", version) == file.trim_matches([' ', '*'])
                    && hash::is_real(&format!("zh:{digest}"))
                {
                    checksums.insert(platform.clone(), digest.to_lowercase());
                }
            }
        }
        if checksums.is_empty() { Err(failed()) } else { Ok(checksums) }
    }

    fn where_it_is_chosen(&self) -> String {
        if self.name.starts_with(LintPlugin::PREFIX) {
            return "the plugin's block in .tflint.hcl".to_owned();
        }
        format!("{}.tool in MODULE.bazel", self.engine)
    }
}

/// Unpacks the tool, or else leaves `problem.json`. The reply's only file is the executable.
pub fn install(step: &Step, Request { platform, spec }: Request) -> StepResult<Filled> {
    let what = format!("{} {} for {platform}", spec.name, spec.version);
    let reproducible = spec.checksums.contains_key(&platform);
    match unpack(&Network::new(step, spec.engine), spec, &platform, &what) {
        Ok(executable) => Ok(Filled { files: vec![executable], reproducible, ..Filled::default() }),
        Err(Stop::Pending) => Err(Stop::Pending),
        Err(Stop::Permanent(problem) | Stop::Transient(problem)) => {
            files::write_json(Path::new("problem.json"), &problem)?;
            Ok(Filled::not_now(&what))
        }
    }
}

fn unpack(network: &Network, mut spec: Spec, platform: &str, what: &str) -> StepResult<String> {
    if let Some(problem) = spec.problem {
        return Err(problem.into());
    }
    if spec.checksums.is_empty() {
        spec.checksums = spec.fetch_checksums(network)?;
    }
    let (Some(file), Some(sha256)) = (spec.site.files.get(platform), spec.checksums.get(platform))
    else {
        return Err(problem!("{what} was never published")
            .fix(format!("choose another version in {}", spec.where_it_is_chosen()))
            .into());
    };
    let link = spec.site.link(&spec.version, file);
    let archive = network
        .download(what, &link, Some(sha256))
        .and_then(|file| file.ok_or_else(|| download_failed(&link)))
        .map_err(|stop| stop.context(format!("cannot download {what}")))?;

    if !file.ends_with(".zip") && !file.ends_with(".tar.gz") {
        // It is published as a bare executable.
        let executable = spec.name + if file.ends_with(".exe") { ".exe" } else { "" };
        files::write(&Path::new("files").join(&executable), fs_err::File::open(archive)?, true)?;
        return Ok(executable);
    }
    let entries = read_archive(&archive).map_err(|problem| problem.context(what))?;
    let is_tool = |entry: &str| path::split(entry).1.trim_end_matches(".exe") == spec.name;
    let Some((entry, program)) = entries.iter().find(|(entry, _)| is_tool(entry)) else {
        return Err(problem!("{link} holds no {}", spec.name).into());
    };
    let executable = path::split(entry).1;
    files::write(&Path::new("files").join(executable), &program.content[..], true)?;
    Ok(executable.to_owned())
}
