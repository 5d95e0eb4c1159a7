use crate::{Location, normalize_host, path};
use std::fmt;
use tf_base::{Problem, Result};

/// What a `module` block's `source` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleSource {
    /// A path from the calling module, with `/` for its separators.
    Local(String),
    Registry {
        module: RegistryModule,
        subdir: String,
    },
    Remote(Location),
}

/// A module package in a registry. Unlike a provider's address, it keeps its case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegistryModule {
    pub host: String,
    /// `namespace/name/system`
    pub path: String,
}

impl ModuleSource {
    pub fn parse(source: &str, default_host: &str) -> Result<Self> {
        if ["./", "../", ".\\", "..\\"].iter().any(|prefix| source.starts_with(prefix)) {
            return Ok(Self::Local(source.replace('\\', "/")));
        }
        let (package, subdir) = source.split_once("//").unwrap_or((source, ""));
        match RegistryModule::parse(package, default_host) {
            Some(module) => Ok(Self::Registry { module, subdir: clean_subdir(subdir)? }),
            None => Location::parse(source).map(Self::Remote),
        }
    }

    /// The module's directory inside its package.
    pub fn subdir(&self) -> &str {
        match self {
            Self::Local(_) => "",
            Self::Registry { subdir, .. } | Self::Remote(Location { subdir, .. }) => subdir,
        }
    }
}

impl RegistryModule {
    fn parse(text: &str, default_host: &str) -> Option<Self> {
        let (host, namespace, name, system) = match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name, system] => (default_host, namespace, name, system),
            [host, namespace, name, system] if host.contains('.') => {
                (host, namespace, name, system)
            }
            _ => return None,
        };
        let host = normalize_host(host).ok()?;
        let is_name = |part: &str| {
            let ends = |c: char| c.is_ascii_alphanumeric();
            part.starts_with(ends)
                && part.ends_with(ends)
                && part.chars().all(|c| ends(c) || c == '-' || c == '_')
        };
        let is_system = !system.is_empty()
            && system.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        let is_shorthand = matches!(host.as_str(), "github.com" | "bitbucket.org");
        (is_name(namespace) && is_name(name) && is_system && !is_shorthand)
            .then(|| Self { host, path: format!("{namespace}/{name}/{system}") })
    }
}

impl fmt::Display for RegistryModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

pub(crate) fn clean_subdir(subdir: &str) -> Result<String> {
    path::join("", subdir).ok_or_else(|| {
        Problem::new(format!("the subdirectory {subdir:?} leads out of the package"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn registry(source: &str) -> Option<String> {
        match ModuleSource::parse(source, "default.test") {
            Ok(ModuleSource::Registry { module, subdir }) => Some(format!("{module}//{subdir}")),
            _ => None,
        }
    }

    #[test]
    fn registry_addresses_keep_case_except_in_the_host() {
        assert_eq!(registry("A/B/c").unwrap(), "default.test/A/B/c//");
        assert_eq!(registry("Example.COM:443/a/b/c//x/../y/").unwrap(), "example.com/a/b/c//y");
        assert_eq!(registry("github.com/o/r/sub"), None);
        assert_eq!(registry("github.com/o/r"), None);
        assert_eq!(registry("a/b/c//../x"), None);
    }

    #[test]
    fn only_dot_paths_are_local() {
        let local =
            |source| matches!(ModuleSource::parse(source, "h.test"), Ok(ModuleSource::Local(_)));
        assert!(["./m", "../..", ".\\m"].into_iter().all(local));
        assert!(!["/abs/m", "modules/m", "."].into_iter().any(local));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_subdirectory_never_leaves_its_package(
            source in r"(a/b/c|git::https://h/r|github\.com/o/r|git@h:r|https://h/x\.zip)(/|//|\.\.|x|é|\?ref=v|%){0,6}",
        ) {
            let parsed = ModuleSource::parse(&source, "h.test");
            let subdir = parsed.as_ref().map_or("", ModuleSource::subdir);
            prop_assert!(!subdir.starts_with('/') && subdir.split('/').all(|part| part != ".."));
        }
    }
}
