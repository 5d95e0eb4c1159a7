//! Finds a provider package by the methods that the CLI configuration allows.

use super::{Network, ProviderArchive};
use crate::step::{Outcome, Stop};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tf_address::{Platform, ProviderAddress, redact};
use tf_config::Method;
use tf_manifest::Problem;
use url::Url;

impl Network<'_> {
    /// A lasting failure means that no method has the package.
    pub fn locate_provider(
        &self,
        provider: &ProviderAddress,
        version: &str,
        platform: &Platform,
    ) -> Outcome<ProviderArchive> {
        let mut absences = Vec::new();
        for method in self.config()?.methods(provider).map_err(Stop::Lasting)? {
            let (found, absence) = match &method {
                Method::Direct => (
                    self.provider_in_registry(provider, version, platform)?,
                    "was never published for that platform".to_owned(),
                ),
                Method::NetworkMirror(base) => (
                    self.provider_in_mirror(base, provider, version, platform)?,
                    format!("is not in the mirror {}", redact(base)),
                ),
                Method::FilesystemMirror(dir) => {
                    let found = mirror_paths(dir, provider, version, platform)
                        .into_iter()
                        .find(|path| path.exists());
                    (
                        found.map(ProviderArchive::Local),
                        format!("is not in the mirror {}", dir.display()),
                    )
                }
            };
            match found {
                Some(archive) => return Ok(archive),
                None => absences.push(absence),
            }
        }
        Err(Stop::Lasting(Problem::new(format!("that version {}", absences.join(", and ")))))
    }

    /// The local paths whose change could make an absent package available.
    pub fn provider_lookup_inputs(
        &self,
        provider: &ProviderAddress,
        version: &str,
        platform: &Platform,
    ) -> Outcome<Vec<PathBuf>> {
        let mut paths = self.config()?.files.clone();
        for method in self.config()?.methods(provider).unwrap_or_default() {
            if let Method::FilesystemMirror(dir) = method {
                paths.extend(mirror_paths(&dir, provider, version, platform));
            }
        }
        Ok(paths.into_iter().filter(|path| path.is_absolute()).collect())
    }

    fn provider_in_mirror(
        &self,
        base: &str,
        provider: &ProviderAddress,
        version: &str,
        platform: &Platform,
    ) -> Outcome<Option<ProviderArchive>> {
        #[derive(Deserialize)]
        struct Answer {
            archives: BTreeMap<String, Archive>,
        }
        #[derive(Deserialize)]
        struct Archive {
            url: String,
            hashes: Option<Vec<String>>,
        }
        let url = Url::parse(&format!("{}/{provider}/{version}.json", base.trim_end_matches('/')));
        let url = url.ok().filter(|url| url.scheme() == "https").ok_or_else(|| {
            Stop::Passing(
                Problem::new(format!("the mirror {} is not an https URL", redact(base)))
                    .fix("correct the CLI configuration"),
            )
        })?;
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let Some(reply) = self.get(&url, host)? else { return Ok(None) };
        let Some(archive) = reply.json::<Answer>()?.archives.remove(&platform.to_string()) else {
            return Ok(None);
        };
        let hashes = archive.hashes.unwrap_or_default();
        let sha256 = hashes
            .iter()
            .filter(|hash| tf_lockfile::hash::is_real(hash))
            .find_map(|hash| hash.strip_prefix("zh:"));
        Ok(Some(ProviderArchive::Remote {
            url: reply.join(&archive.url)?.into(),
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
