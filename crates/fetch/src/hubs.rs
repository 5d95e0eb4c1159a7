//! From the locks of all hubs to one pool of provider repositories.

use crate::provider::Spec;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};
use tf_address::{ProviderAddress, SafeUrl, path};
use tf_base::digest;
use tf_lockfile::{Entry, Lock};
use tf_protocol::{Engine, address_in_registry};
use tf_workspace::{Checkout, DeclaredUnit, LockChoice, choose_locks};

/// A `deps` or `discover` tag, or one directory of the latter.
#[derive(Clone, Deserialize)]
pub struct Tag {
    pub name: String,
    /// The directories to discover modules in. Absent for a `deps` tag.
    pub dirs: Option<Vec<String>>,
    /// The package of the hub, for one discovered directory.
    #[serde(skip)]
    pub package: String,
    /// That directory's engine, which need not be the extension's.
    #[serde(skip)]
    pub engine: Option<Engine>,
    /// Its directories of test files, besides the usual ones.
    #[serde(skip)]
    pub test_directories: Vec<String>,
    /// Present if it is a Terragrunt unit.
    #[serde(skip)]
    pub unit: Option<DeclaredUnit>,
    /// For a library that borrows its caller's lock, the entries that it needs, if those are known.
    #[serde(skip)]
    only_providers: Option<BTreeSet<ProviderAddress>>,
    pub lock: Option<SourcePath>,
    /// Any file in each directory to scan.
    pub roots: Vec<SourcePath>,
    /// Empty for the engine's own.
    pub registry: String,
    pub vars: BTreeMap<String, String>,
    /// Sources that external modules supply.
    pub external: Vec<SafeUrl>,
}

/// A file in the workspace or in another repository.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourcePath {
    /// The repository's directory.
    pub top: PathBuf,
    pub path: String,
    /// The repository's canonical name, which is empty for the workspace.
    pub repository: String,
}

/// One entry of a hub's lock.
#[derive(Serialize)]
pub struct HubProvider {
    host: String,
    source: String,
    version: String,
    /// The hub's package for this provider, such as `hashicorp_aws`. When a lock has the same
    /// provider on two hosts, only the first gets one.
    package: Option<String>,
    /// The repositories' name without the platform. Absent if no download could be verified.
    repository: Option<String>,
}

/// By the repositories' name without the platform.
#[derive(Default, Serialize)]
pub struct Pool(BTreeMap<String, Spec>);

impl SourcePath {
    /// The file's directory, unless it is another repository's.
    pub fn workspace_dir(&self) -> Option<&str> {
        if self.repository.is_empty() { Some(path::split(&self.path).0) } else { None }
    }
}

impl Tag {
    pub fn registry(&self, engine: Engine) -> &str {
        if self.registry.is_empty() {
            self.engine.unwrap_or(engine).registry()
        } else {
            &self.registry
        }
    }

    /// One tag for each directory of configuration that a `discover` tag covers.
    pub fn discover(&self, checkout: &Checkout, dirs: &[String], default: Engine) -> Vec<Self> {
        let in_workspace = |path: String| SourcePath {
            top: checkout.top.clone(),
            path,
            repository: String::new(),
        };
        let mut test_directories = checkout.test_directories(default);
        let tag_of = |(dir, choice): (String, LockChoice)| Self {
            engine: (choice.generated.as_ref().map(|unit| unit.engine))
                .or_else(|| checkout.engine_of_hub(&dir, default)),
            unit: choice.generated.or_else(|| checkout.declared_unit(&dir)),
            lock: Some(in_workspace(choice.path)),
            only_providers: choice.only_providers,
            roots: vec![in_workspace(path::child(&dir, "main.tf"))],
            test_directories: test_directories.remove(&dir).unwrap_or_default(),
            package: dir,
            ..self.clone()
        };
        choose_locks(checkout, dirs, default).into_iter().map(tag_of).collect()
    }
}

impl Pool {
    /// Also tells whether the lock is sound. The builds that need one that is not will say so.
    pub fn add_lock(
        &mut self,
        engine: Engine,
        tag: &Tag,
        backend_host: Option<&str>,
    ) -> (Vec<HubProvider>, bool) {
        let Some(bytes) =
            tag.lock.as_ref().and_then(|file| fs_err::read(file.top.join(&file.path)).ok())
        else {
            return (Vec::new(), false);
        };
        // The targets of a damaged lock still exist, so that its updater can be built.
        let (mut entries, is_sound) = match Lock::parse("", bytes.clone()) {
            Ok(lock) => (lock.entries().cloned().collect(), true),
            Err(_) => (Lock::salvage(&bytes), false),
        };
        let mut seen = BTreeSet::new();
        entries.retain(|entry| seen.insert(entry.address.clone()));
        if let Some(needed) = &tag.only_providers {
            entries.retain(|entry| needed.contains(&entry.address));
        }
        entries.sort_by_key(|entry| entry.address.host != engine.registry());
        let mut packages = BTreeSet::new();
        let provider = |entry: &Entry| {
            let ProviderAddress { host, namespace, name } = &entry.address;
            let package = format!("{namespace}_{}", name.replace('-', "_"));
            HubProvider {
                host: host.clone(),
                source: entry.address.short(),
                version: entry.version.to_string(),
                package: packages.insert(package.clone()).then_some(package),
                repository: if is_sound {
                    self.add(engine, &tag.registry, backend_host, entry)
                } else {
                    None
                },
            }
        };
        (entries.iter().map(provider).collect(), is_sound)
    }

    fn add(
        &mut self,
        engine: Engine,
        registry: &str,
        backend_host: Option<&str>,
        entry: &Entry,
    ) -> Option<String> {
        let hashes = entry.deciding_hashes();
        if hashes.is_empty() {
            return None;
        }
        let is_redirected =
            !registry.is_empty() && Engine::of_registry(&entry.address.host).is_some();
        let address =
            if is_redirected { entry.address.on_host(registry) } else { entry.address.clone() };
        let version = entry.version.to_string();
        let readable = format!("{}.{version}", entry.address.name)
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let in_registry = address_in_registry(&address, backend_host);
        let backend_host = if in_registry == address { None } else { Some(in_registry.host) };
        let origin = format!("{address}{}", backend_host.as_deref().unwrap_or(""));
        let name =
            format!("provider.{readable}.{}", &digest::fingerprint(&[&origin, &version])[..8]);
        let spec = self.0.entry(name.clone()).or_insert_with(|| Spec {
            engine,
            address,
            backend_host,
            version,
            hashes: BTreeSet::new(),
        });
        spec.hashes.extend(hashes);
        Some(name)
    }
}
