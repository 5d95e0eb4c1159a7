//! The registry protocol: service discovery, providers and modules.

use super::{
    Link, Network,
    http::{Expect, Reply},
    redirect,
};
use crate::step::{StepResult, Stop};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};
use tf_address::{Platform, ProviderAddress, RegistryModule, SafeUrl, Version};
use tf_base::Problem;
use tf_lockfile::hash;
use tf_protocol::{Engine, names, unknown_backend_host};
use url::Url;

const MODULE_SERVICE: &str = "modules.v1";

/// Where one provider package is.
#[derive(Serialize, Deserialize)]
pub enum ProviderArchive {
    Remote {
        link: Link,
        /// The registry or the mirror, as messages call it.
        named_by: String,
        sha256: Option<String>,
    },
    /// A zip or an unpacked directory in a filesystem mirror.
    Local(PathBuf),
}

/// Where a registry says that a module's package is.
#[derive(Serialize, Deserialize)]
pub enum ModuleLocation {
    /// In the syntax of a module source.
    Source(SafeUrl),
    /// An archive, whatever its name. OpenTofu 1.12 added this form.
    Archive(Link),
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
            self.ask(&self.endpoint(&provider.host, "providers.v1", &path)?, &provider.host)?
        else {
            return Ok(None);
        };
        let Answer { download_url, shasum } = reply.json()?;
        if !hash::is_real(&format!("zh:{shasum}")) {
            return Err(reply.unexpected("its shasum is not a SHA-256"));
        }
        Ok(Some(ProviderArchive::Remote {
            link: Link::received(SafeUrl::new(reply.join(&download_url)?)),
            named_by: format!("the registry {}", provider.host),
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
            let url = self.module_endpoint(module, "versions")?;
            let reply = self
                .ask(&url, &module.host)?
                .ok_or_else(|| self.no_such_module(module, "is not in the registry"))?;
            let listing = reply.json::<Answer>()?.modules.into_iter().take(1);
            Ok(listing
                .flat_map(|listing| listing.versions)
                .map(|release| release.version)
                .collect())
        })?;
        Ok(listed.iter().filter_map(|text| Version::parse_lenient(text).ok()).collect())
    }

    pub fn module_location(
        &self,
        module: &RegistryModule,
        version: &str,
    ) -> StepResult<ModuleLocation> {
        self.step.once(&["location", &module.to_string(), version], || {
            let rest = format!("{version}/download");
            let Some(noted) = self.noted_module_endpoint(module, &rest)? else {
                return self.module_location_at(
                    &self.module_endpoint(module, &rest)?,
                    module,
                    version,
                );
            };
            // The registry may have moved since the note was made.
            self.module_location_at(&noted, module, version).or_else(|failure| {
                match self.module_endpoint(module, &rest) {
                    Ok(url) if url != noted => self.module_location_at(&url, module, version),
                    _ => Err(failure),
                }
            })
        })
    }

    fn module_location_at(
        &self,
        url: &Url,
        module: &RegistryModule,
        version: &str,
    ) -> StepResult<ModuleLocation> {
        #[derive(Deserialize)]
        struct Answer {
            location: String,
            use_registry_credentials: Option<bool>,
        }
        let missing =
            || self.no_such_module(module, &format!("has no download for version {version}"));
        let reply = self.ask(url, &module.host)?.ok_or_else(missing)?;
        let header = reply
            .terraform_get()
            .map(|location| Answer { location, use_registry_credentials: None });
        let body = reply.json().ok().filter(|body: &Answer| !body.location.is_empty());
        let answer = if self.engine.dialect().prefers_location_in_body {
            body.or(header)
        } else {
            header.or(body)
        };
        let answer = answer.ok_or_else(|| reply.unexpected("it names no location"))?;

        // Unlike a provider's, the location resolves against the URL before any redirect.
        let Some(needs_token) = answer.use_registry_credentials else {
            return Ok(ModuleLocation::Source(redirect::absolute(url, answer.location)));
        };
        let url = url
            .join(&answer.location)
            .map_err(|_| reply.unexpected("its location is not a URL"))?;
        let mut link = Link::received(SafeUrl::new(url));
        if needs_token {
            link.token_host = Some(module.host.clone());
        }
        Ok(ModuleLocation::Archive(link))
    }

    /// Some registries answer 404 to hide a private module. So without a token, it may be there after all.
    fn no_such_module(&self, module: &RegistryModule, what: &str) -> Stop {
        let problem = Problem::new(format!("{module} {what}"));
        let remedy = format!(
            "correct the source, or if the module is private, get a token for {}",
            module.host
        );
        match self.token(&module.host) {
            Err(stop) => stop,
            Ok(Err(cause)) => Stop::Transient(problem.caused_by(cause).fix(remedy)),
            Ok(Ok(None)) if Engine::of_registry(&module.host).is_none() => {
                Stop::Transient(problem.fix(remedy))
            }
            Ok(Ok(_)) => Stop::Permanent(problem.fix(remedy).fix_also(crate::modules::LOOK_AGAIN)),
        }
    }

    /// Gives `None` for a 404.
    fn ask(&self, url: &Url, host: &str) -> StepResult<Option<Reply>> {
        self.get(&Link::api(url, host), Expect::Metadata)
    }

    /// What a host offers does not follow from the workspace's files, so a failure is never remembered.
    fn module_endpoint(&self, module: &RegistryModule, rest: &str) -> StepResult<Url> {
        match self.endpoint(&module.host, MODULE_SERVICE, &format!("{}/{rest}", module.path)) {
            Err(Stop::Permanent(problem)) => Err(Stop::Transient(problem)),
            other => other,
        }
    }

    /// What `module_endpoint` would have given a moment ago, if that spares a request.
    fn noted_module_endpoint(
        &self,
        module: &RegistryModule,
        rest: &str,
    ) -> StepResult<Option<Url>> {
        if !self.is_all_pinned || self.config()?.services(&module.host)?.is_some() {
            return Ok(None);
        }
        let base = self.noted_module_registry(&module.host);
        Ok(base.and_then(|base| below(&base, &format!("{}/{rest}", module.path)).ok()))
    }

    fn endpoint(&self, host: &str, service: &str, path: &str) -> StepResult<Url> {
        let services = match self.config()?.services(host)? {
            Some(services) => services.clone(),
            None if host == names::BACKEND_HOST_ALIAS => {
                return Err(Stop::Transient(unknown_backend_host()));
            }
            None => self.step.once(&["discovery", host], || {
                let services = self.discover(host)?;
                self.note_module_registry(host, services.get(MODULE_SERVICE))?;
                Ok(services)
            })?,
        };
        let base = services.get(service).ok_or_else(|| {
            Stop::Permanent(
                Problem::new(format!("{host} is not a registry that offers {service}"))
                    .fix("correct the host name"),
            )
        })?;
        below(base, path).map_err(|why| {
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
        let Some(reply) = self.ask(&url, host)? else { return Ok(BTreeMap::new()) };
        let document: BTreeMap<String, serde_json::Value> = reply.json()?;
        let services = document
            .into_iter()
            .filter_map(|(id, base)| Some((id, reply.join(base.as_str()?).ok()?.into())));
        Ok(services.collect())
    }
}

fn below(base: &str, path: &str) -> Result<Url, url::ParseError> {
    Url::parse(&format!("{}/{path}", base.trim_end_matches('/')))
}
