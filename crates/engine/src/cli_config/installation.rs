//! The `provider_installation` block: which mirrors a provider may come from.

use super::{field, syntax::Item};
use std::path::{Path, PathBuf};
use tf_address::{ProviderAddress, SafeUrl};
use tf_base::{Result, problem};
use tf_protocol::Engine;

/// A way to install a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Method {
    Direct,
    FilesystemMirror(PathBuf),
    NetworkMirror(SafeUrl),
}

pub struct Rule {
    pub method: Method,
    include: Vec<String>,
    exclude: Vec<String>,
}

impl Rule {
    /// Gives `None` for a method that builds do not use.
    pub fn read(engine: Engine, workspace: &Path, block: &Item) -> Result<Option<Self>> {
        let kind = &block.key;
        let items = block.value.items().ok_or_else(|| problem!("{kind} must be a block"))?;
        let setting = |name: &str| {
            let text = field(&items, name).last().and_then(|value| value.text());
            text.filter(|text| !text.is_empty()).ok_or_else(|| {
                problem!("this {kind} block has no {name}").fix(format!("add {name} = \"...\""))
            })
        };
        let method = match kind.as_str() {
            "direct" => Method::Direct,
            "filesystem_mirror" => Method::FilesystemMirror(workspace.join(setting("path")?)),
            "network_mirror" => Method::NetworkMirror(SafeUrl::new(setting("url")?)),
            "dev_overrides" | "oci_mirror" => return Ok(None),
            _ => return Err(problem!("{kind:?} is no way to install providers")),
        };
        let patterns = |name: &str| -> Result<Vec<String>> {
            let lists: Option<Vec<_>> = field(&items, name).map(|list| list.texts()).collect();
            let lists = lists.ok_or_else(|| problem!("{name} must be a list of strings"))?;
            let with_host = |pattern: &String| match pattern.split('/').count() {
                3 => pattern.to_lowercase(),
                _ => format!("{}/{}", engine.registry(), pattern.to_lowercase()),
            };
            Ok(lists.iter().flatten().map(with_host).collect())
        };
        Ok(Some(Self { method, include: patterns("include")?, exclude: patterns("exclude")? }))
    }

    pub fn applies_to(&self, provider: &ProviderAddress) -> bool {
        let address = provider.to_string();
        let matches = |pattern: &String| {
            pattern.split('/').zip(address.split('/')).all(|(a, b)| a == "*" || a == b)
        };
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }
}
