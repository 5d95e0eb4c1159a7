//! Answers one remote call: from the pins if they know it, and otherwise from the network.

use super::{LOOK_AGAIN, Origin, Spec, Upgrade, first_pin, location::Located};
use crate::{
    net::Network,
    pins::{PackageRecord, Pin, Pins},
    step::{StepResult, Stop},
};
use tf_address::{
    Location, ModuleConstraint, ModuleSource, Package, RegistryModule, SafeUrl, Version, path,
};
use tf_base::{Problem, Result, digest, problem};
use tf_protocol::names::BACKEND_HOST_ALIAS;

/// The hosts that a source can mean without spelling them out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hosts<'a> {
    /// For a source that names none.
    pub default: &'a str,
    /// For `localterraform.com`.
    pub backend: Option<&'a str>,
}

#[derive(Clone)]
pub struct Answer {
    /// The key in `Pins::versions` and the chosen version, for a registry module.
    pub choice: Option<(String, String)>,
    /// The key in `Pins::packages`.
    pub key: String,
    pub record: PackageRecord,
    pub spec: Spec,
    /// The module's directory inside the package.
    pub subdir: String,
}

impl Answer {
    /// The name of the repository, which every package with the same content shares.
    pub fn repository(&self) -> String {
        let content = self.record.pin.fingerprint();
        // Each directory on this machine has to be watched for itself.
        if self.record.pin.is_of_local_path() {
            return format!("module.{}", digest::fingerprint(&[&content, &self.key]));
        }
        format!("module.{content}")
    }
}

pub struct Pinner<'a> {
    pub network: &'a Network<'a>,
    /// An error if the file of pins cannot be read. No call is then answered, or a pin could move.
    pub known: &'a Result<Pins>,
    pub upgrade: &'a Upgrade,
}

impl Pinner<'_> {
    pub fn answer(
        &self,
        source: &SafeUrl,
        constraint: Option<&str>,
        hosts: Hosts,
    ) -> StepResult<Answer> {
        match ModuleSource::parse(source.expose(), hosts.default)
            .map_err(|why| Stop::Permanent(why.fix("correct the source")))?
        {
            ModuleSource::Registry { module, subdir } => self.in_registry(
                &self.with_real_host(module, constraint, hosts)?,
                &subdir,
                constraint,
            ),
            ModuleSource::Remote(location) => self.at_address(source, location),
            ModuleSource::Local(_) => {
                Err(Stop::Permanent(Problem::new("a local path is not a package")))
            }
        }
    }

    /// Puts the backend's host in place of `localterraform.com`.
    pub fn with_real_host(
        &self,
        mut module: RegistryModule,
        constraint: Option<&str>,
        hosts: Hosts,
    ) -> StepResult<RegistryModule> {
        // A pin under the alias itself was made through a `host` block, and must not move.
        if module.host == BACKEND_HOST_ALIAS
            && let Some(host) = hosts.backend
            && self.pinned_version(&module, constraint)?.is_none()
        {
            host.clone_into(&mut module.host);
        }
        Ok(module)
    }

    pub fn pinned_version(
        &self,
        module: &RegistryModule,
        constraint: Option<&str>,
    ) -> StepResult<Option<String>> {
        Ok(self.known()?.versions.get(&choice_key(module, constraint)).cloned())
    }

    pub fn known(&self) -> StepResult<&Pins> {
        self.known.as_ref().map_err(|problem| Stop::Permanent(problem.clone()))
    }

    fn in_registry(
        &self,
        module: &RegistryModule,
        subdir: &str,
        constraint: Option<&str>,
    ) -> StepResult<Answer> {
        let choice_key = choice_key(module, constraint);
        let parsed = constraint
            .map(|text| {
                ModuleConstraint::parse(text, self.network.engine.dialect().v_pins_prerelease)
            })
            .transpose();
        let parsed = parsed
            .map_err(|why| Stop::Permanent(why.fix("correct the version")))?
            .unwrap_or_default();
        let fits = |version: &str| {
            Version::parse_lenient(version).is_ok_and(|version| parsed.allows(&version))
        };
        let moves = self.upgrade.moves_module(module);
        let version = match self.known()?.versions.get(&choice_key).filter(|_| !moves) {
            Some(version) if fits(version) => version.clone(),
            Some(version) => {
                let problem = problem!("{choice_key} is pinned at {version:?}, which does not fit");
                let file = crate::pins::file_name(self.network.engine);
                return Err(Stop::Permanent(
                    problem.fix(format!("correct or delete that entry in {file}")),
                ));
            }
            None => self.choose(module, &parsed, constraint)?,
        };
        let key = format!("{module} {version}");
        // A published version is never pinned twice, not even by an upgrade.
        let record = match self.known()?.packages.get(&key) {
            Some(record) => record.clone(),
            None => {
                let (located, subdir) = Located::in_registry(self.network, module, &version)?;
                let is_mirror = self.network.config()?.services(&module.host)?.is_some();
                PackageRecord {
                    pin: first_pin::pin(self.network, &located, &key)?,
                    url: if is_mirror { None } else { located.public_address() },
                    subdir,
                    ..PackageRecord::default()
                }
            }
        };
        let RegistryModule { host, path } = module.clone();
        let origin = Origin::Registry { host, path, version: version.clone() };
        let subdir = path::child(&record.subdir, subdir);
        Ok(self.finish(Some((choice_key, version)), key, origin, subdir, record))
    }

    /// `constraint` is how `parsed` was written.
    fn choose(
        &self,
        module: &RegistryModule,
        parsed: &ModuleConstraint,
        constraint: Option<&str>,
    ) -> StepResult<String> {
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
        let key = package.key();
        let moves = self.upgrade.moves_package(&package);
        let is_redirect = matches!(package, Package::Redirect(_));
        let record = match self.known()?.packages.get(&key) {
            Some(record) if !moves => record.clone(),
            known => {
                let located = Located::written(self.network, package)?;
                let pin = first_pin::pin(self.network, &located, &SafeUrl::new(&key).to_string())?;
                let url = if is_redirect { located.public_address() } else { None };
                // An archive that was pinned while git was down may turn out to differ from a clone.
                let is_archive_unfit =
                    |old: &Pin| old.integrity.is_some() && pin.integrity.is_none();
                let unmoved = known.filter(|record| {
                    record.pin.has_same_content(&pin) && !is_archive_unfit(&record.pin)
                });
                unmoved.cloned().unwrap_or(PackageRecord { pin, url, ..PackageRecord::default() })
            }
        };
        Ok(self.finish(None, key, Origin::Address(address.clone()), subdir, record))
    }

    fn finish(
        &self,
        choice: Option<(String, String)>,
        key: String,
        origin: Origin,
        subdir: String,
        record: PackageRecord,
    ) -> Answer {
        let spec = Spec {
            engine: self.network.engine,
            name: key.clone(),
            origin,
            recorded: record.url.clone().map(SafeUrl::new),
            pin: record.pin.clone(),
            engine_release: record
                .pin
                .files
                .as_ref()
                .and(self.network.engine_release.get())
                .cloned(),
        };
        Answer { choice, key, record, spec, subdir }
    }
}

/// The key of a call in `Pins::versions`.
fn choice_key(module: &RegistryModule, constraint: Option<&str>) -> String {
    constraint.map_or_else(|| module.to_string(), |text| format!("{module} {text}"))
}
