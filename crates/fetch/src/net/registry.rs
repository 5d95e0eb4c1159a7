//! The registry protocol: service discovery, providers and modules.

use super::Network;
use crate::step::{StepResult, Stop};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};
use tf_address::{Platform, ProviderAddress, RegistryModule, SafeUrl, Version};
use tf_base::Problem;
use tf_lockfile::hash;
use url::Url;

/// Where one provider package is.
#[derive(Serialize, Deserialize)]
pub enum ProviderArchive {
    Remote {
        url: SafeUrl,
        sha256: Option<String>,
    },
    /// A zip or an unpacked directory in a filesystem mirror.
    Local(PathBuf),
}

impl Network<'_> {
    /// Gives `None` if the registry does not have this version for this platform.
    pub fn provider_in_registry(
        &self,
        provider: &ProviderAddress,
        version: &str,
        platform: &Platform,
    ) -> StepResult<Option<ProviderArchive>> {
        #[derive(Deserialize)]
        struct Answer {
            download_url: String,
            shasum: String,
        }
        let path =
            format!("{}/{version}/download/{}/{}", provider.short(), platform.os, platform.arch);
        let Some(reply) =
            self.get(&self.endpoint(&provider.host, "providers.v1", &path)?, &provider.host)?
        else {
            return Ok(None);
        };
        let Answer { download_url, shasum } = reply.json()?;
        if !hash::is_real(&format!("zh:{shasum}")) {
            return Err(reply.unexpected("its shasum is not a SHA-256"));
        }
        Ok(Some(ProviderArchive::Remote {
            url: SafeUrl::new(reply.join(&download_url)?),
            sha256: Some(shasum.to_lowercase()),
        }))
    }

    pub fn module_versions(&self, module: &RegistryModule) -> StepResult<Vec<Version>> {
        #[derive(Deserialize)]
        struct Answer {
            modules: Vec<Listing>,
        }
        #[derive(Deserialize)]
        struct Listing {
            versions: Vec<Release>,
        }
        #[derive(Deserialize)]
        struct Release {
            version: String,
        }
        let listed: Vec<String> = self.step.once(&["versions", &module.to_string()], || {
            let url =
                self.endpoint(&module.host, "modules.v1", &format!("{}/versions", module.path))?;
            let reply = self
                .get(&url, &module.host)?
                .ok_or_else(|| self.no_such_module(module, "is not in the registry"))?;
            let listing = reply.json::<Answer>()?.modules.into_iter().take(1);
            Ok(listing
                .flat_map(|listing| listing.versions)
                .map(|release| release.version)
                .collect())
        })?;
        Ok(listed.iter().filter_map(|text| Version::parse_lenient(text).ok()).collect())
    }

    /// The address of a version's package, in the syntax of a module source.
    pub fn module_location(&self, module: &RegistryModule, version: &str) -> StepResult<SafeUrl> {
        #[derive(Deserialize)]
        struct Answer {
            location: String,
        }
        self.step.once(&["location", &module.to_string(), version], || {
            let url = self.endpoint(
                &module.host,
                "modules.v1",
                &format!("{}/{version}/download", module.path),
            )?;
            let missing =
                || self.no_such_module(module, &format!("has no download for version {version}"));
            let reply = self.get(&url, &module.host)?.ok_or_else(missing)?;
            let header = reply
                .headers
                .get("x-terraform-get")
                .and_then(|value| value.to_str().ok())
                .map(str::to_owned);
            let body = reply.json().ok().map(|Answer { location }| location);

            let location = if self.engine.dialect().prefers_location_in_body {
                body.or(header)
            } else {
                header.or(body)
            };
            let location = location.ok_or_else(|| reply.unexpected("it names no location"))?;
            if !["/", "./", "../"].iter().any(|start| location.starts_with(start)) {
                return Ok(SafeUrl::new(location));
            }
            // Unlike a provider's, this resolves against the URL before any redirect.
            let location =
                url.join(&location).map_err(|_| reply.unexpected("its location is not a URL"))?;
            Ok(SafeUrl::new(location))
        })
    }

    /// Some registries answer 404 to hide a private module.
    fn no_such_module(&self, module: &RegistryModule, what: &str) -> Stop {
        let problem = Problem::new(format!("{module} {what}"));
        Stop::Permanent(problem.fix(format!(
            "correct the source, or if the module is private, get a token for {}.\n{}",
            module.host,
            crate::modules::LOOK_AGAIN
        )))
    }

    fn endpoint(&self, host: &str, service: &str, path: &str) -> StepResult<Url> {
        let services = match self.config()?.services(host) {
            Some(services) => services.clone(),
            None => self.step.once(&["discovery", host], || self.discover(host))?,
        };
        let base = services.get(service).ok_or_else(|| {
            Stop::Permanent(
                Problem::new(format!("{host} is not a registry that offers {service}"))
                    .fix("correct the host name"),
            )
        })?;
        let url = Url::parse(&format!("{}/{path}", base.trim_end_matches('/')));
        url.map_err(|why| {
            let problem =
                Problem::new(format!("the {service} address of {host} is not a URL: {why}"));
            Stop::Transient(problem.fix("correct its host block in the CLI configuration"))
        })
    }

    fn discover(&self, host: &str) -> StepResult<BTreeMap<String, String>> {
        let url =
            Url::parse(&format!("https://{host}/.well-known/terraform.json")).map_err(|why| {
                Stop::Permanent(
                    Problem::new(format!("{host:?} is not a host: {why}"))
                        .fix("correct the host name"),
                )
            })?;
        let Some(reply) = self.get(&url, host)? else { return Ok(BTreeMap::new()) };
        let document: BTreeMap<String, serde_json::Value> = reply.json()?;
        let services = document
            .into_iter()
            .filter_map(|(id, base)| Some((id, reply.join(base.as_str()?).ok()?.into())));
        Ok(services.collect())
    }
}
