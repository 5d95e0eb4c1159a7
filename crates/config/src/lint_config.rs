//! What we need to know of a `.tflint.hcl`: the plugins to fetch, and where tflint looks for them.

use crate::{
    Expr, Scope,
    syntax::{Block, File},
};
use tf_base::{Place, Result, problem};

pub struct LintConfig {
    /// Those that are enabled.
    pub plugins: Vec<LintPlugin>,
    /// It beats `TFLINT_PLUGIN_DIR`.
    pub plugin_dir: Option<Expr>,
}

pub struct LintPlugin {
    pub name: String,
    /// Its source and version, unless it is installed by hand or comes with tflint.
    pub release: Option<(String, String)>,
    pub place: Place,
}

impl LintConfig {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let schema = |parent: &str, key: &str| match (parent, key) {
            ("", "plugin") => Some(1),
            ("", "config") => Some(0),
            _ => None,
        };
        let body = File::parse(name, text.into(), schema)?.body;
        let mut plugins = Vec::new();
        for block in body.blocks_of("plugin") {
            if block.get("enabled").map(Scope::constant).transpose()? != Some(false.into()) {
                plugins.push(LintPlugin::read(block)?);
            }
        }
        let plugin_dir = body.blocks_of("config").find_map(|block| block.get("plugin_dir"));
        Ok(Self { plugins, plugin_dir: plugin_dir.cloned() })
    }
}

impl LintPlugin {
    pub const PREFIX: &str = "tflint-ruleset-";

    fn read(block: &Block) -> Result<Self> {
        let (name, place) = (block.label().to_owned(), block.place());
        let text = |attribute: &str| -> Result<Option<String>> {
            let value = block.get(attribute).map(Scope::constant).transpose()?;
            Ok(value.and_then(|value| Some(value.as_str()?.to_owned())))
        };
        let release = text("source")?.zip(text("version")?);

        // All of these become parts of a path and of a URL.
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+:".contains(c))
        };
        if let Some((source, version)) = &release {
            let parts: Vec<_> = source.split('/').collect();
            if parts.len() != 3 || !parts.into_iter().chain([&*name, &**version]).all(is_plain) {
                return Err(problem!("the plugin {name:?} names no release that can be fetched")
                    .at(place)
                    .fix("give it a source such as github.com/<owner>/<repository>, and a version such as 1.2.3"));
            }
        }
        Ok(Self { name, release, place })
    }

    pub fn executable(&self) -> String {
        format!("{}{}", Self::PREFIX, self.name)
    }

    /// Where tflint looks for it, below its directory of plugins.
    pub fn path(&self) -> String {
        match &self.release {
            Some((source, version)) => format!("{source}/{version}/{}", self.executable()),
            None => self.executable(),
        }
    }
}
