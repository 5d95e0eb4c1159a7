//! The tools' configuration files in the workspace, and the BUILD files that hint at which tools are used.

use crate::{hubs::SourcePath, modules::Watched};
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::path;
use tf_base::{Context, Result, files, text};
use tf_workspace::{Checkout, ConfiguredTool, Directives};

#[derive(Default)]
pub struct Findings {
    /// For each tool, its files by their paths.
    pub configs: BTreeMap<&'static str, BTreeMap<String, ConfigFile>>,
    pub build_files: Vec<String>,
}

#[derive(Serialize)]
pub struct ConfigFile {
    pub path: String,
    /// It is for these directories and all below. A file that only a tag names is for none.
    directories: BTreeSet<String>,
    /// A directive names it in vain. Its checks then fail, or they would pass on the configuration above.
    is_missing: bool,
    pub text: String,
    /// From the path of each plugin in tflint's directory to the name of its target.
    pub plugins: BTreeMap<String, String>,
}

impl Findings {
    pub fn add_checkout(&mut self, checkout: &Checkout) {
        for (dir, directory) in &checkout.directories {
            for tool in ConfiguredTool::ALL {
                if let Some((file, text)) = directory.tool_configs.get(&tool) {
                    self.add(tool, file, Some(dir), Some(text.clone()));
                } else if let Some(named) = directory.directives.named_config(dir, tool) {
                    self.add(tool, &named.path, Some(dir), None);
                }
            }
            self.build_files.extend(directory.build_file.iter().map(|(_, text)| text.clone()));
        }
    }

    /// Looks in the directories that `deps` tags name and in those above them, for files and for directives.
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
        let mut build_files = Vec::new();
        for dir in above.into_iter().chain([""]) {
            let mut names = ["BUILD.bazel", "BUILD"].into_iter().map(|name| path::child(dir, name));
            let mut directives = Directives::default();
            // Bazel reports one that cannot be read.
            if let Some((file, Ok(text))) =
                names.find_map(|file| Some((file.clone(), read(&file)?)))
            {
                directives = Directives::of_file(&file, &text);
                build_files.extend(dirs.contains(dir).then_some(text));
            }
            for tool in ConfiguredTool::ALL {
                if let Some(named) = directives.named_config(dir, tool) {
                    let text = read(&named.path).and_then(Result::ok);
                    self.add(tool, &named.path, Some(dir), text);
                } else if let Some((file, text)) = tool.find_config(dir, &mut read) {
                    // Without this one, a check would pass on the configuration above it.
                    self.add(tool, &file, Some(dir), Some(text.fix("make it a readable file")?));
                }
            }
        }
        if !self.configs.is_empty() {
            self.build_files.extend(build_files);
        }
        Ok(())
    }

    pub fn add_lint_config(&mut self, file: &SourcePath, watch: &mut Watched) -> Result<()> {
        watch.files.insert(file.top.join(&file.path));
        if let Some(content) = files::read_if_present(&file.top.join(&file.path))? {
            self.add(ConfiguredTool::Lint, &file.path, None, Some(text::decode(&content)));
        }
        Ok(())
    }

    /// Without `text`, the file is missing.
    fn add(&mut self, tool: ConfiguredTool, file: &str, dir: Option<&str>, text: Option<String>) {
        let configs = self.configs.entry(tool.name()).or_default();
        let config = configs.entry(file.to_owned()).or_insert_with(|| ConfigFile {
            path: file.to_owned(),
            directories: BTreeSet::new(),
            is_missing: text.is_none(),
            text: text.unwrap_or_default(),
            plugins: BTreeMap::new(),
        });
        config.directories.extend(dir.map(str::to_owned));
    }
}
