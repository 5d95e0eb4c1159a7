//! The tools' configuration files in the workspace, and the BUILD files that hint at which tools are used.

use crate::{hubs::SourcePath, modules::Watched};
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::path;
use tf_base::{Context, Result, files, text};
use tf_workspace::{Checkout, ConfiguredTool};

#[derive(Default)]
pub struct Findings {
    /// For each tool, its files by their paths.
    pub configs: BTreeMap<&'static str, BTreeMap<String, ConfigFile>>,
    pub build_files: Vec<String>,
}

#[derive(Serialize)]
pub struct ConfigFile {
    pub path: String,
    /// It is for this directory and all below. A file that a tag names is for none.
    directory: Option<String>,
    pub text: String,
    /// From the path of each plugin in tflint's directory to the name of its target.
    pub plugins: BTreeMap<String, String>,
}

impl Findings {
    pub fn add_checkout(&mut self, checkout: &Checkout) {
        for (dir, directory) in &checkout.directories {
            for (tool, (file, text)) in &directory.tool_configs {
                self.add(*tool, file, Some(dir), text.clone());
            }
            self.build_files.extend(directory.build_file.iter().map(|(_, text)| text.clone()));
        }
    }

    /// Looks in the directories that `deps` tags name, and in those above them.
    pub fn add_directories(
        &mut self,
        top: &Path,
        dirs: &BTreeSet<&str>,
        watch: &mut Watched,
    ) -> Result<()> {
        let mut read = |file: &str| {
            watch.files.insert(top.join(file));
            let content = files::read_if_present(&top.join(file)).transpose()?;
            Some(content.map(|content| text::decode(&content)))
        };
        let above: BTreeSet<_> = dirs.iter().flat_map(|dir| path::ancestors(dir)).collect();
        for dir in above.into_iter().chain([""]) {
            for tool in ConfiguredTool::ALL {
                if let Some((file, text)) = tool.find_config(dir, &mut read) {
                    // Without this one, a check would pass on the configuration above it.
                    self.add(tool, &file, Some(dir), text.fix("make it a readable file")?);
                }
            }
        }
        // Without a configuration there is no reason to run again after each edit of a BUILD file.
        if !self.configs.is_empty() {
            for dir in dirs {
                let names = ["BUILD.bazel", "BUILD"];
                let text = names.iter().find_map(|name| read(&path::child(dir, name)));
                // Bazel reports one that cannot be read.
                self.build_files.extend(text.and_then(Result::ok));
            }
        }
        Ok(())
    }

    pub fn add_lint_config(&mut self, file: &SourcePath, watch: &mut Watched) -> Result<()> {
        watch.files.insert(file.top.join(&file.path));
        if let Some(content) = files::read_if_present(&file.top.join(&file.path))? {
            self.add(ConfiguredTool::Lint, &file.path, None, text::decode(&content));
        }
        Ok(())
    }

    fn add(&mut self, tool: ConfiguredTool, file: &str, dir: Option<&str>, text: String) {
        let configs = self.configs.entry(tool.name()).or_default();
        configs.entry(file.to_owned()).or_insert_with(|| ConfigFile {
            path: file.to_owned(),
            directory: dir.map(str::to_owned),
            text,
            plugins: BTreeMap::new(),
        });
    }
}
