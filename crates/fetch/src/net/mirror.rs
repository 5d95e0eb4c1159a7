//! Finds a provider package by the methods that the CLI configuration allows.

use super::{Link, Network, ProviderArchive, http::Expect, oci::Layer};
use crate::step::{StepResult, Stop};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_address::{Platform, ProviderAddress, SafeUrl};
use tf_base::Problem;
use tf_engine::{CliConfig, Method};
use tf_lockfile::hash;
use tf_protocol::{Engine, address_in_registry};
use url::Url;

impl Network<'_> {
    /// A permanent failure means that no method has the package.
    pub fn locate_provider(
        &self,
        provider: &ProviderAddress,
        backend_host: Option<&str>,
        version: &str,
        platform: &Platform,
    ) -> StepResult<ProviderArchive> {
        let methods = self.config()?.methods(provider)?;
        if methods.is_empty() {
            return Err(Stop::Permanent(CliConfig::no_method(provider)));
        }
        let mut absences = Vec::new();
        for method in methods {
            let (found, absence) = match &method {
                Method::Direct => (
                    self.provider_in_registry(
                        &address_in_registry(provider, backend_host),
                        version,
                        platform,
                    )?,
                    "was never published for that platform".to_owned(),
                ),
                Method::NetworkMirror(base) => (
                    self.provider_in_mirror(base, provider, version, platform)?,
                    format!("is not in the mirror {base} for that platform"),
                ),
                Method::OciMirror(repository) => {
                    let named_by = format!("the mirror {repository}");
                    let absence = format!("is not in {named_by} for that platform");
                    let layer = self.oci_layer(repository, version, platform)?;
                    let archive = layer.map(|Layer { link, sha256 }| ProviderArchive::Remote {
                        link,
                        named_by,
                        sha256: Some(sha256),
                    });
                    (archive, absence)
                }
                Method::FilesystemMirror(dir) => {
                    let found = mirror_paths(dir, provider, version, platform)
                        .into_iter()
                        .find(|path| path.exists());
                    (
                        found.map(ProviderArchive::Local),
                        format!("is not in the mirror {} for that platform", dir.display()),
                    )
                }
            };
            match found {
                Some(archive) => return Ok(archive),
                None => absences.push(absence),
            }
        }
        Err(Stop::Permanent(Problem::new(format!("that version {}", absences.join(", and ")))))
    }

    /// A private registry may answer 404 to a caller with no token, or while it is being deployed.
    pub fn may_hide(&self, provider: &ProviderAddress) -> StepResult<bool> {
        let methods = self.config()?.methods(provider)?;
        let is_asked = methods.iter().any(|method| matches!(method, Method::Direct));
        Ok(is_asked && Engine::of_registry(&provider.host).is_none())
    }

    /// The local paths whose change could make an absent package available.
    pub fn provider_lookup_inputs(
        &self,
        provider: &ProviderAddress,
        version: &str,
        platform: &Platform,
    ) -> StepResult<Vec<PathBuf>> {
        let mut paths = self.config()?.files.clone();
        for method in self.config()?.methods(provider)? {
            if let Method::FilesystemMirror(dir) = method {
                paths.extend(mirror_paths(&dir, provider, version, platform));
            }
        }
        Ok(paths.into_iter().filter(|path| path.is_absolute()).collect())
    }

    fn provider_in_mirror(
        &self,
        base: &SafeUrl,
        provider: &ProviderAddress,
        version: &str,
        platform: &Platform,
    ) -> StepResult<Option<ProviderArchive>> {
        #[derive(Deserialize)]
        struct Answer {
            archives: BTreeMap<String, Archive>,
        }
        #[derive(Deserialize)]
        struct Archive {
            url: String,
            hashes: Option<Vec<String>>,
        }
        let url = Url::parse(&format!(
            "{}/{provider}/{version}.json",
            base.expose().trim_end_matches('/')
        ));
        let url = url.ok().filter(|url| url.scheme() == "https").ok_or_else(|| {
            Stop::Transient(
                Problem::new(format!("the mirror {base} is not an https URL"))
                    .fix("correct the CLI configuration"),
            )
        })?;
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let Some(reply) = self.get(&Link::api(&url, host), Expect::Metadata)? else {
            return Ok(None);
        };
        let Some(archive) = reply.json::<Answer>()?.archives.remove(&platform.to_string()) else {
            return Ok(None);
        };
        let hashes = archive.hashes.unwrap_or_default();
        let sha256 = hashes
            .iter()
            .filter(|hash| hash::is_real(hash))
            .find_map(|hash| hash.strip_prefix("zh:"));
        Ok(Some(ProviderArchive::Remote {
            link: Link::received(SafeUrl::new(reply.join(&archive.url)?)),
            named_by: format!("the mirror {base}"),
            sha256: sha256.map(str::to_lowercase),
        }))
    }
}

/// The packed layout, then the unpacked one.
fn mirror_paths(
    dir: &Path,
    provider: &ProviderAddress,
    version: &str,
    platform: &Platform,
) -> [PathBuf; 2] {
    let dir = dir.join(provider.to_string());
    [
        dir.join(format!("terraform-provider-{}_{version}_{platform}.zip", provider.name)),
        dir.join(format!("{version}/{platform}")),
    ]
}
