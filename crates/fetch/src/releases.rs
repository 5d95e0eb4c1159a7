//! Which releases of the engine, the tools and their plugins a workspace has, and their checksums.

use crate::{
    hubs::SourcePath,
    net::Network,
    pins::Pins,
    step::{StepResult, Stop},
    tools::{
        self, Checksums, Site,
        configs::{ConfigFile, Findings},
    },
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tf_address::Version;
use tf_base::{Problem, Result, digest, problem};
use tf_config::LintConfig;
use tf_protocol::{Engine, pins::Usage};
use tf_workspace::ConfiguredTool;

/// How the key of a plugin's pin starts.
const PLUGIN_KEY: &str = "tflint plugin";

/// What the `tool` tags say of one tool.
#[derive(Deserialize)]
pub struct ToolTag {
    /// Empty for the default.
    version: String,
    pub configs: Vec<SourcePath>,
}

#[derive(Default, Serialize)]
pub struct Releases {
    /// By version.
    engines: BTreeMap<String, tools::Spec>,
    /// By the name of its target.
    tools: BTreeMap<String, tools::Spec>,
    /// By the tool's name.
    configs: BTreeMap<&'static str, Vec<ConfigFile>>,
}

/// A tool or a plugin that the workspace uses.
pub struct ToolInUse {
    pub name: String,
    pub version: String,
    /// On GitHub, with the host.
    pub repository: String,
    /// The kinds of target that run it, without the engine's name.
    pub rules: Vec<String>,
}

/// Looks up checksums, and collects what is to be pinned.
pub struct Lookup<'a> {
    network: &'a Network<'a>,
    known: &'a Result<Pins>,
    pub releases: Releases,
    pub pins: BTreeMap<String, Checksums>,
    pub failures: Vec<Problem>,
    pub tools_in_use: Vec<ToolInUse>,
    /// Whether a download is awaited. The lookup goes on, so that all share one round.
    pub is_pending: bool,
}

impl<'a> Lookup<'a> {
    pub fn new(network: &'a Network<'a>, known: &'a Result<Pins>) -> Self {
        let (releases, pins, failures, tools_in_use) = Default::default();
        Self { network, known, releases, pins, failures, tools_in_use, is_pending: false }
    }

    /// The newest of these versions, which knows the most kinds of module source.
    pub fn newest_engine(&self, versions: &BTreeSet<String>) -> Option<&tools::Spec> {
        let newest = versions.iter().max_by_key(|text| text.parse::<Version>().ok())?;
        self.releases.engines.get(newest)
    }

    pub fn add_engines(
        &mut self,
        versions: &BTreeSet<String>,
        shipped: &BTreeMap<String, Checksums>,
    ) -> StepResult<()> {
        let engine = self.network.engine;
        for version in versions {
            let mut spec = self.spec(engine.name(), version, Site::of_engine(engine));
            self.look_up(&mut spec, version, shipped.get(version))?;
            self.releases.engines.insert(version.clone(), spec);
        }
        Ok(())
    }

    /// Only a tool that is used gets a pin, so that nobody looks up one that they do not use.
    pub fn add_tools(
        &mut self,
        tags: &BTreeMap<String, ToolTag>,
        mut findings: Findings,
        usage: &Usage,
    ) -> StepResult<()> {
        let (engine, table) = (self.network.engine, tools::table()?);
        if let Some(name) = tags.keys().find(|name| !table.contains_key(*name)) {
            let names = Vec::from_iter(table.keys().cloned()).join(", ");
            return Err(Stop::Permanent(
                problem!("{engine}.tool knows no {name:?}").fix(format!("name one of {names}")),
            ));
        }
        for (name, tool) in &table {
            let is_mentioned = |build_file: &String| {
                // The calls of the other engine's rules are its extension's concern.
                let is_for_engine = if name == "terragrunt" {
                    Engine::ALL
                        .into_iter()
                        .find(|other| build_file.contains(&format!("engine = \"{other}\"")))
                        .unwrap_or(Engine::Terraform)
                        == engine
                } else {
                    build_file.contains(&format!("//{engine}:"))
                };
                is_for_engine && tool.used_by.iter().any(|text| build_file.contains(text))
            };
            let is_used = tags.contains_key(name)
                || tool.is_run_by(engine, &usage.rules)
                || findings.build_files.iter().any(is_mentioned);
            let chosen = tags.get(name).map(|tag| &tag.version).filter(|text| !text.is_empty());
            let version = chosen.unwrap_or(&tool.default_version);
            let mut spec = self.spec(name, version, tool.site());
            let shipped = tool.checksums.get(version);
            let key = format!("{name} {version}");
            if name == "terragrunt" && version.trim_start_matches('v').starts_with("0.") {
                spec.problem = Some(
                    problem!("Terragrunt {version} is not supported, because it is older than 1.0")
                        .fix(format!(
                            "choose 1.0 or later in {engine}.tool, or leave out the version to get {}",
                            tool.default_version
                        )),
                );
            } else if is_used || shipped.is_some() {
                self.look_up(&mut spec, &key, shipped)?;
            } else if !usage.is_whole {
                self.keep_pin(&mut spec, &key);
            }
            self.releases.tools.insert(name.clone(), spec);
            if is_used {
                self.tools_in_use.push(ToolInUse {
                    name: name.clone(),
                    version: version.clone(),
                    repository: tool.repository.clone(),
                    rules: tool.rules.clone(),
                });
            }

            if let Some(configured) = ConfiguredTool::named(name) {
                let files = findings.configs.remove(configured.name()).unwrap_or_default();
                let mut files: Vec<_> = files.into_values().collect();
                if configured == ConfiguredTool::Lint {
                    files.iter_mut().try_for_each(|file| self.add_plugins(file, is_used, usage))?;
                }
                self.releases.configs.insert(configured.name(), files);
            }
        }
        Ok(())
    }

    fn add_plugins(
        &mut self,
        file: &mut ConfigFile,
        is_used: bool,
        usage: &Usage,
    ) -> StepResult<()> {
        // The lint test reads the file again, and reports what is wrong with it.
        let Ok(config) = LintConfig::parse(&file.path, &file.text) else {
            // Any pin of a plugin may be this file's.
            for (key, checksums) in self.known.iter().flat_map(|pins| &pins.engines) {
                if key.starts_with(PLUGIN_KEY) {
                    self.pins.insert(key.clone(), checksums.clone());
                }
            }
            return Ok(());
        };
        for plugin in &config.plugins {
            let Some((source, version)) = &plugin.release else { continue };
            let name = plugin.executable();
            let key = format!("{PLUGIN_KEY} {source} {} {version}", plugin.name);
            let target = format!("plugin.{}", &digest::fingerprint(&[&key])[..8]);
            let mut spec = self.spec(&name, version, Site::of_plugin(plugin, source));
            if is_used {
                let (version, repository) = (version.clone(), source.clone());
                let rules = vec!["lint_test".to_owned()];
                self.tools_in_use.push(ToolInUse { name, version, repository, rules });
                match self.look_up(&mut spec, &key, None) {
                    Err(Stop::Permanent(problem)) => {
                        spec.problem = Some(problem.at(plugin.place.clone()))
                    }
                    outcome => outcome?,
                }
            } else if !usage.is_whole {
                self.keep_pin(&mut spec, &key);
            }
            file.plugins.insert(plugin.path(), target.clone());
            self.releases.tools.insert(target, spec);
        }
        Ok(())
    }

    fn spec(&self, name: &str, version: &str, site: Site) -> tools::Spec {
        tools::Spec {
            engine: self.network.engine,
            name: name.to_owned(),
            version: version.to_owned(),
            site,
            checksums: Checksums::new(),
            problem: None,
        }
    }

    /// For a release that may or may not be in use. If it has a pin, that stays and holds.
    fn keep_pin(&mut self, spec: &mut tools::Spec, key: &str) {
        match self.known.as_ref().map(|pins| pins.engines.get(key)) {
            Ok(Some(checksums)) => {
                self.pins.insert(key.to_owned(), checksums.clone());
                spec.checksums = checksums.clone();
            }
            Ok(None) => {}
            Err(problem) => spec.problem = Some(problem.clone()),
        }
    }

    /// Gives `spec` its checksums, or why there are none. That fails only the targets that need it.
    /// `key` is the release's among the pins.
    fn look_up(
        &mut self,
        spec: &mut tools::Spec,
        key: &str,
        shipped: Option<&Checksums>,
    ) -> StepResult<()> {
        let pinned = self.known.as_ref().map(|pins| pins.engines.get(key));
        let found = match (pinned, shipped) {
            // The pin stays when the rules come to ship this release, so that upgrading them changes no file.
            (Ok(Some(checksums)), _) => Ok(checksums.clone()),
            (_, Some(checksums)) => {
                spec.checksums = checksums.clone();
                return Ok(());
            }
            (Ok(None), None) => spec.fetch_checksums(self.network),
            (Err(problem), None) => Err(Stop::Transient(problem.clone())),
        };
        match found {
            Ok(checksums) => {
                self.pins.insert(key.to_owned(), checksums.clone());
                spec.checksums = checksums;
            }
            Err(Stop::Transient(problem)) => {
                self.failures.push(problem.clone());
                spec.problem = Some(problem);
            }
            Err(Stop::Pending) => self.is_pending = true,
            Err(permanent) => return Err(permanent),
        }
        Ok(())
    }
}
