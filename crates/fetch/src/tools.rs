//! Releases of the other programs that the rules run: their checksums, and one platform's executable.

use crate::{
    engines::Checksums,
    modules::read_archive,
    net::{Link, Network, download_failed},
    repository::Filled,
    step::{Step, StepResult, Stop},
};
use serde::{Deserialize, Serialize};
use std::path::Path;
use tf_address::{SafeUrl, Version, path};
use tf_base::{Problem, files, problem, text};
use tf_lockfile::hash;
use tf_protocol::Engine;

/// Where a tool's vendor publishes it. `{version}` stands for the release in each name.
pub struct Tool {
    pub name: &'static str,
    /// For a workspace with no `tool` tag.
    pub default_version: &'static str,
    /// On GitHub.
    repository: &'static str,
    checksums_file: &'static str,
    /// The file for each platform.
    files: &'static [(&'static str, &'static str)],
}

pub const TOOLS: &[Tool] = &[Tool {
    name: "conftest",
    default_version: "0.68.0",
    repository: "open-policy-agent/conftest",
    checksums_file: "checksums.txt",
    files: &[
        ("darwin_amd64", "conftest_{version}_Darwin_x86_64.tar.gz"),
        ("darwin_arm64", "conftest_{version}_Darwin_arm64.tar.gz"),
        ("linux_amd64", "conftest_{version}_Linux_x86_64.tar.gz"),
        ("linux_arm64", "conftest_{version}_Linux_arm64.tar.gz"),
        ("windows_amd64", "conftest_{version}_Windows_x86_64.zip"),
    ],
}];

/// One release of a tool, as the extension hands it to the tool's repositories.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub engine: Engine,
    pub name: String,
    pub version: String,
    /// Empty for a default release, whose checksums are fetched only when it is.
    pub checksums: Checksums,
    /// Why the extension could not get the checksums, if it could not.
    pub problem: Option<Problem>,
}

#[derive(Deserialize)]
pub struct Request {
    platform: String,
    spec: Spec,
}

impl Tool {
    pub fn named(engine: Engine, name: &str) -> StepResult<&'static Self> {
        TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
            let names: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
            Stop::Permanent(
                problem!("{engine}.tool knows no {name:?}")
                    .fix(format!("name one of {}", names.join(", "))),
            )
        })
    }

    /// A permanent failure means that `version` is no version at all.
    pub fn checksums(&self, network: &Network, version: &str) -> StepResult<Checksums> {
        let (name, engine) = (self.name, network.engine);
        let remedy = format!(
            "give {engine}.tool in MODULE.bazel a released version of {name}, with all three numbers and no v"
        );
        if !version.parse::<Version>().is_ok_and(|parsed| parsed.to_string() == version) {
            return Err(Stop::Permanent(
                problem!("{version:?} is not a version of {name}").fix(remedy),
            ));
        }
        let (what, link) =
            (format!("the checksums of {name} {version}"), self.link(version, self.checksums_file));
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
            let is_listed = |(_, name): &&(&str, &str)| {
                name.replace("{version}", version) == file.trim_matches([' ', '*'])
            };
            if let Some((platform, _)) = self.files.iter().find(is_listed)
                && hash::is_real(&format!("zh:{digest}"))
            {
                checksums.insert((*platform).to_owned(), digest.to_lowercase());
            }
        }
        if checksums.is_empty() { Err(failed()) } else { Ok(checksums) }
    }

    fn link(&self, version: &str, file: &str) -> Link {
        let file = file.replace("{version}", version);
        Link::written(SafeUrl::new(format!(
            "https://github.com/{}/releases/download/v{version}/{file}",
            self.repository
        )))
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

fn unpack(network: &Network, spec: Spec, platform: &str, what: &str) -> StepResult<String> {
    let Spec { engine, name, version, mut checksums, problem } = spec;
    if let Some(problem) = problem {
        return Err(problem.into());
    }
    let tool = Tool::named(engine, &name)?;
    if checksums.is_empty() {
        checksums = tool.checksums(network, &version)?;
    }
    let file = tool.files.iter().find(|(known, _)| *known == platform);
    let (Some((_, file)), Some(sha256)) = (file, checksums.get(platform)) else {
        return Err(problem!("{what} was never published")
            .fix(format!("choose another version with {engine}.tool"))
            .into());
    };
    let link = tool.link(&version, file);
    let archive = network
        .download(what, &link, Some(sha256))
        .and_then(|file| file.ok_or_else(|| download_failed(&link)))
        .map_err(|stop| stop.context(format!("cannot download {what}")))?;

    let entries = read_archive(&archive).map_err(|problem| problem.context(what))?;
    let is_tool = |entry: &str| path::split(entry).1.trim_end_matches(".exe") == name;
    let Some((entry, program)) = entries.iter().find(|(entry, _)| is_tool(entry)) else {
        return Err(problem!("{link} holds no {name}").into());
    };
    let executable = path::split(entry).1;
    files::write(&Path::new("files").join(executable), &program.content[..], true)?;
    Ok(executable.to_owned())
}
