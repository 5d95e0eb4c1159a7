//! The tools that a repository configures in a file, and how that file is found.

use tf_address::path;
use tf_base::{Place, Problem, Result, problem};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfiguredTool {
    Docs,
    Lint,
}

impl ConfiguredTool {
    pub const ALL: [Self; 2] = [Self::Docs, Self::Lint];

    pub fn name(self) -> &'static str {
        match self {
            Self::Docs => "terraform-docs",
            Self::Lint => "tflint",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    /// The directive that names its configuration, for a file that has another name or place.
    pub fn directive(self) -> &'static str {
        match self {
            Self::Docs => "tf_docs_config",
            Self::Lint => "tf_lint_config",
        }
    }

    /// From the directory that the file is for, the preferred one first.
    fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Docs => &[
                ".terraform-docs.yaml",
                ".terraform-docs.yml",
                ".config/.terraform-docs.yaml",
                ".config/.terraform-docs.yml",
            ],
            Self::Lint => &[".tflint.hcl"],
        }
    }

    /// The path of the configuration of `dir` itself, and what `read` gives for that path.
    pub fn find_config<T>(
        self,
        dir: &str,
        mut read: impl FnMut(&str) -> Option<T>,
    ) -> Option<(String, T)> {
        let mut files = self.file_names().iter().map(|name| path::child(dir, name));
        files.find_map(|file| read(&file).map(|content| (file, content)))
    }
}

/// A configuration that a directive names. It counts as if it lay beside the directive's BUILD file.
#[derive(Clone)]
pub struct NamedConfig {
    /// From the top of the workspace.
    pub path: String,
    place: Place,
}

impl NamedConfig {
    /// `text` is what follows the directive's name.
    pub(crate) fn parse(tool: ConfiguredTool, text: &str, place: &Place) -> Result<Self> {
        let text = text.trim();
        let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let written = quoted.unwrap_or(text);
        let is_one_word = quoted.is_some() || !text.contains(char::is_whitespace);
        let is_outside = written.starts_with(['/', '~', '@']) && !written.starts_with("//");
        let is_path = is_one_word && !is_outside && !written.contains([':', '\\', '"']);
        match path::join("", written).filter(|path| is_path && !path.is_empty()) {
            Some(path) => Ok(Self { path, place: place.clone() }),
            None => Err(problem!("gazelle:{} cannot be {text:?}", tool.directive()).fix(
                "write one file's path from the top of the workspace, with slashes. Put a path with spaces in double quotes",
            )),
        }
    }

    /// Whether its directive stands in the BUILD file of `dir`.
    pub(crate) fn is_named_in(&self, dir: &str) -> bool {
        path::split(&self.place.file).0 == dir
    }

    pub(crate) fn missing_file(&self) -> Problem {
        problem!("{} is not a file", self.path)
            .at(self.place.clone())
            .fix("create it, or correct its path, which counts from the top of the workspace")
    }
}
