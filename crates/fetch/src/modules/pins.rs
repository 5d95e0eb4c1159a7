//! Answers one remote call: from the facts if they know it, and otherwise from the network.

use super::{LOOK_AGAIN, Origin, Spec, source};
use crate::{
    facts::{Facts, PackageFact},
    net::Network,
    step::{StepResult, Stop},
};
use tf_address::{
    Location, ModuleConstraint, ModuleSource, Package, RegistryModule, SafeUrl, path,
};
use tf_base::{Problem, digest};

#[derive(Clone)]
pub struct Answer {
    /// The key in `Facts::versions` and the chosen version, for a registry module.
    pub choice: Option<(String, String)>,
    /// The key in `Facts::packages`.
    pub key: String,
    pub fact: PackageFact,
    pub spec: Spec,
    /// The module's directory inside the package.
    pub subdir: String,
}

impl Answer {
    /// The name of the repository, which every package with the same content shares.
    pub fn repository(&self) -> String {
        let pin = &self.fact.pin;
        format!(
            "module.{}",
            digest::fingerprint(&[pin
                .integrity
                .as_deref()
                .or(pin.commit.as_deref())
                .unwrap_or("")])
        )
    }
}

pub struct Pinner<'a> {
    pub network: &'a Network<'a>,
    pub known: &'a Facts,
    pub upgrade: bool,
}

impl Pinner<'_> {
    pub fn answer(
        &self,
        source: &SafeUrl,
        constraint: Option<&str>,
        default_host: &str,
    ) -> StepResult<Answer> {
        match ModuleSource::parse(source.expose(), default_host)
            .map_err(|why| Stop::Permanent(why.fix("correct the source")))?
        {
            ModuleSource::Registry { module, subdir } => {
                self.in_registry(&module, &subdir, constraint)
            }
            ModuleSource::Remote(location) => self.at_address(source, location),
            ModuleSource::Local(_) => {
                Err(Stop::Permanent(Problem::new("a local path is not a package")))
            }
        }
    }

    fn in_registry(
        &self,
        module: &RegistryModule,
        subdir: &str,
        constraint: Option<&str>,
    ) -> StepResult<Answer> {
        let choice_key =
            constraint.map_or_else(|| module.to_string(), |text| format!("{module} {text}"));
        let version = match self.known.versions.get(&choice_key) {
            Some(version) if !self.upgrade => version.clone(),
            _ => self.choose(module, constraint)?,
        };
        let key = format!("{module} {version}");
        // A published version is never pinned twice, not even by an upgrade.
        let fact = match self.known.packages.get(&key) {
            Some(fact) => fact.clone(),
            None => {
                let Location { package, subdir } = source::locate(self.network, module, &version)?;
                let is_mirror = self.network.config()?.services(&module.host).is_some();
                let url = if is_mirror { None } else { public_address(&package) };
                PackageFact {
                    pin: source::pin(self.network.step, &package, &key)?,
                    url,
                    subdir,
                    ..PackageFact::default()
                }
            }
        };
        let RegistryModule { host, path } = module.clone();
        let origin = fact.url.clone().map_or_else(
            || Origin::Registry { host, path, version: version.clone() },
            |url| Origin::Address(SafeUrl::new(url)),
        );
        Ok(self.finish(
            Some((choice_key, version)),
            key,
            origin,
            path::child(&fact.subdir, subdir),
            fact,
        ))
    }

    fn choose(&self, module: &RegistryModule, constraint: Option<&str>) -> StepResult<String> {
        let parsed = constraint
            .map(|text| {
                ModuleConstraint::parse(text, self.network.engine.dialect().v_pins_prerelease)
            })
            .transpose();
        let parsed = parsed
            .map_err(|why| Stop::Permanent(why.fix("correct the version")))?
            .unwrap_or_default();
        let mut offered = self.network.module_versions(module)?;
        if let Some(best) = parsed.best(&offered) {
            return Ok(best.to_string());
        }
        offered.sort();
        let newest: Vec<_> = offered.iter().rev().take(5).map(ToString::to_string).collect();
        let wanted = constraint
            .map_or_else(|| "is a release".to_owned(), |text| format!("matches {text:?}"));
        let problem = Problem::new(format!(
            "no version of {module} {wanted}; the newest are [{}]",
            newest.join(", ")
        ));
        Err(Stop::Permanent(
            problem.fix(format!("change the version, or publish it.\n{LOOK_AGAIN}")),
        ))
    }

    fn at_address(
        &self,
        address: &SafeUrl,
        Location { package, subdir }: Location,
    ) -> StepResult<Answer> {
        let (key, can_move) = match &package {
            Package::Git { remote, reference } => {
                let query = reference
                    .as_ref()
                    .map_or(String::new(), |reference| format!("?ref={reference}"));
                (format!("git::{remote}{query}"), true)
            }
            // The query may choose the content, and may as well be a secret.
            Package::Archive { url, sha256, .. } => {
                match (url.expose().split_once('?').map(|(_, query)| query), sha256.as_deref()) {
                    (None, None) => (url.to_string(), false),
                    (query, sha256) => (
                        format!(
                            "{url}#{}",
                            digest::fingerprint(&[query.unwrap_or(""), sha256.unwrap_or("")])
                        ),
                        false,
                    ),
                }
            }
            Package::Unsupported(why) => return Err(Stop::Permanent(Problem::new(why))),
        };
        let fact = match self.known.packages.get(&key) {
            Some(fact) if !(can_move && self.upgrade) => fact.clone(),
            known => {
                let pin = source::pin(self.network.step, &package, &key)?;
                let unmoved = known.filter(|fact| fact.pin.commit == pin.commit);
                unmoved.cloned().unwrap_or(PackageFact { pin, ..PackageFact::default() })
            }
        };
        Ok(self.finish(None, key, Origin::Address(address.clone()), subdir, fact))
    }

    fn finish(
        &self,
        choice: Option<(String, String)>,
        key: String,
        origin: Origin,
        subdir: String,
        fact: PackageFact,
    ) -> Answer {
        let spec =
            Spec { engine: self.network.engine, name: key.clone(), origin, pin: fact.pin.clone() };
        Answer { choice, key, fact, spec, subdir }
    }
}

/// The package's address if it is fit for a committed file: https, with no login and no query.
fn public_address(package: &Package) -> Option<String> {
    let (getter, url) = match package {
        Package::Git { remote, .. } => ("git::", remote),
        Package::Archive { url, .. } => ("", url),
        Package::Unsupported(_) => return None,
    };
    if !url.is_public() || !url.expose().starts_with("https://") || url.expose().contains('?') {
        return None;
    }
    let address = format!("{getter}{url}");
    let says_it_all = match (package, Location::parse(&address).ok()?.package) {
        (Package::Archive { format, .. }, Package::Archive { format: by_name, .. }) => {
            *format == by_name
        }
        (_, parsed) => matches!(parsed, Package::Git { .. }),
    };
    if says_it_all { Some(address) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_https_locations_become_facts() {
        let kept = |location| public_address(&Location::parse(location).unwrap().package);
        assert_eq!(kept("git::https://h.test/r//sub?ref=v1").unwrap(), "git::https://h.test/r");
        assert_eq!(kept("https://h.test/m.zip").unwrap(), "https://h.test/m.zip");
        for location in [
            "https://h.test/m.zip?sig=1",
            "https://u@h.test/m.zip",
            "https://h.test/m?archive=zip",
            "git::file:///srv/r",
            "git@h.test:r",
        ] {
            assert_eq!(kept(location), None, "{location}");
        }
    }
}
