//! The `provider_installation` block: which mirrors a provider may come from.

use super::{field, syntax::Item};
use hcl::eval::Evaluate;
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
    /// The provider's repository, with its host. In a [`Rule`] it is still a template.
    OciMirror(String),
}

pub struct Rule {
    method: Method,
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
            "oci_mirror" if engine.dialect().has_oci_mirrors => {
                Method::OciMirror(setting("repository_template")?.to_owned())
            }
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

    pub fn method_for(&self, provider: &ProviderAddress) -> Result<Method> {
        let Method::OciMirror(template) = &self.method else { return Ok(self.method.clone()) };
        let unfit = |why: String| {
            problem!(
                "the repository_template {template:?} gives no repository for {provider}: {why}"
            )
            .fix("write it like \"example.com/providers/${namespace}/${type}\"")
        };
        let mut parts = hcl::eval::Context::new();
        parts.declare_var("hostname", provider.host.as_str());
        parts.declare_var("namespace", provider.namespace.as_str());
        parts.declare_var("type", provider.name.as_str());
        let parsed: hcl::Template = template.parse().map_err(|why| unfit(format!("{why}")))?;
        let repository = parsed.evaluate(&parts).map_err(|why| unfit(why.to_string()))?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-./:_".contains(c);
        if repository.contains("//")
            || !repository.contains('/')
            || !repository.chars().all(is_plain)
        {
            return Err(unfit(format!("{repository:?} is not a host and a path")));
        }
        Ok(Method::OciMirror(repository))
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
