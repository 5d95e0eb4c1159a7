//! The tools that a repository configures in a file, and what those files are called.

use tf_address::path;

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
