//! Follows a registry's reply and any `X-Terraform-Get` to where a package really is.

use crate::{
    net::{Link, ModuleLocation, Network},
    step::StepResult,
};
use serde::Serialize;
use tf_address::{
    Checksum, EngineSource, GitSource, Location, Package, RegistryModule, SafeUrl, path,
};
use tf_base::{Problem, problem};

/// As many as the engines follow.
const MAX_REDIRECTS: usize = 10;

#[derive(Serialize)]
pub enum Content {
    Git(GitSource),
    Archive {
        link: Link,
        checksum: Option<Checksum>,
    },
    /// The link tells whether a message may name the source.
    ForEngine {
        source: EngineSource,
        link: Link,
    },
}

#[derive(Serialize)]
pub struct Located {
    pub content: Content,
    /// The directory that a redirect named. The engines install nothing outside it.
    pub root: String,
}

impl Located {
    /// For a package that the user's own source names.
    pub fn written(network: &Network, package: Package) -> StepResult<Self> {
        follow(network, package, Link::written)
    }

    /// For an address that a server named. Also gives the subdirectory in it.
    pub fn received(network: &Network, address: &SafeUrl) -> StepResult<(Self, String)> {
        let Location { package, subdir } = parse_received(address)?;
        Ok((follow(network, package, Link::received)?, subdir))
    }

    /// Also gives the subdirectory that the registry named.
    pub fn in_registry(
        network: &Network,
        module: &RegistryModule,
        version: &str,
    ) -> StepResult<(Self, String)> {
        match network.module_location(module, version)? {
            ModuleLocation::Source(address) => Self::received(network, &address),
            ModuleLocation::Archive(link) => {
                let content = Content::Archive { link, checksum: None };
                Ok((Self { content, root: String::new() }, String::new()))
            }
        }
    }

    /// The address, if it is fit for a committed file.
    pub fn public_address(&self) -> Option<String> {
        let address = match &self.content {
            Content::Git(source) => format!("git::{}", source.url().expose()),
            Content::Archive { link, .. } if link.token_host.is_none() => {
                link.url.expose().to_owned()
            }
            Content::Archive { .. } | Content::ForEngine { .. } => return None,
        };
        Some(address).filter(|address| is_recordable(address))
    }
}

/// A git remote over https with no login, or an archive on a public site.
pub fn is_recordable(address: &str) -> bool {
    match Location::read(address).map(|location| location.package) {
        Ok(Package::Git(source)) => {
            source.remote.is_public()
                && address.starts_with("git::https://")
                && !address.contains('?')
        }
        Ok(Package::Archive { url, .. }) => url.is_on_public_site(),
        _ => false,
    }
}

fn follow(
    network: &Network,
    mut package: Package,
    mut link_to: fn(SafeUrl) -> Link,
) -> StepResult<Located> {
    let mut root = String::new();
    for _ in 0..=MAX_REDIRECTS {
        let content = match package {
            Package::Git(source) => Content::Git(source),
            Package::Archive { url, checksum } => Content::Archive { link: link_to(url), checksum },
            Package::ForEngine(source) => {
                Content::ForEngine { link: link_to(source.address().clone()), source }
            }
            Package::Redirect(url) => {
                let next = parse_received(&network.redirect(&link_to(url))?)?;
                root = path::child(&next.subdir, &root);
                (package, link_to) = (next.package, Link::received);
                continue;
            }
        };
        return Ok(Located { content, root });
    }
    let problem = problem!("X-Terraform-Get leads through more than {MAX_REDIRECTS} addresses");
    Err(problem.fix("tell those who run the server").into())
}

fn parse_received(address: &SafeUrl) -> StepResult<Location> {
    let problem =
        |why: Problem| why.context("the server names a location that is no module source");
    Ok(Location::read(address.expose()).map_err(|why| problem(why).fix("tell those who run it"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_git_remotes_and_public_sites_are_recorded() {
        assert!(is_recordable("git::https://h.test/r"));
        assert!(is_recordable("https://github.com/o/r/archive/v1.zip"));
        for address in [
            "https://h.test/m.zip",
            "https://github.com/o/r/archive/v1.zip?token=1",
            "https://github.com.h.test/m.zip",
            "https://u@github.com/m.zip",
            "git::https://u@h.test/r",
            "git::https://h.test/r?token=1",
            "git::file:///srv/r",
            "git@h.test:r",
        ] {
            assert!(!is_recordable(address), "{address}");
        }
    }
}
