//! Has the engine choose a provider's version and hash its archives, so that signatures are checked
//! exactly as `providers lock` checks them.

use crate::oci;
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};
use tf_address::{Platform, ProviderAddress, SafeUrl, Version, redact_message};
use tf_base::{
    Problem, Result, console, files, parallel, problem,
    timed::{self, TRANSFER_LIMIT},
};
use tf_engine::{CliConfig, EngineEnv, Method};
use tf_lockfile::{Entry, Lock};
use tf_protocol::{
    Engine, address_in_registry,
    names::{BACKEND_HOST_ALIAS, LOCK_FILE},
    unknown_backend_host,
};

/// No provider is published for it, so the engine chooses a version and names it without a download.
const NO_PLATFORM: &str = "plan9_mips";

/// One fetcher for each engine, for the length of a command.
pub struct Fetchers {
    workspace: PathBuf,
    /// By the engine, and by what `localterraform.com` stands for.
    by_engine: BTreeMap<(Engine, Option<String>), Fetcher>,
}

/// What an updater runs.
#[derive(Clone)]
pub struct Programs {
    pub engine: PathBuf,
    /// The engine's.
    pub version: String,
    pub fetch: PathBuf,
}

/// Remembers its answers, so that many locks cost one download of each archive.
pub struct Fetcher {
    programs: Programs,
    env: EngineEnv,
    config: CliConfig,
    backend_host: Option<String>,
    answers: Mutex<BTreeMap<Question, Result<Answer, Problem>>>,
}

/// A provider, a constraint and a platform.
type Question = (ProviderAddress, String, String);

/// What a version's archives hash to.
#[derive(Default)]
pub struct Hashed {
    pub hashes: BTreeSet<String>,
    /// The platforms for which there is no archive.
    pub unpublished: Vec<String>,
}

#[derive(Clone)]
enum Answer {
    Locked(Entry),
    /// The version that fits exists, but not for this platform. The engine may have named it.
    Unpublished(Option<Version>),
}

impl Fetchers {
    pub fn new(workspace: &Path) -> Self {
        Self { workspace: workspace.to_owned(), by_engine: BTreeMap::new() }
    }

    pub fn of(
        &mut self,
        name: Engine,
        programs: &Programs,
        backend_host: Option<&str>,
    ) -> Result<&Fetcher> {
        let key = (name, backend_host.map(str::to_owned));
        if !self.by_engine.contains_key(&key) {
            let mut env = EngineEnv::for_operator(&self.workspace);
            ["TF_CLI_ARGS", "TF_CLI_ARGS_providers_lock", "TF_WORKSPACE"]
                .into_iter()
                .for_each(|name| env.remove(name));
            let fetcher = Fetcher {
                programs: programs.clone(),
                env,
                config: CliConfig::from_environment(name)?,
                backend_host: key.1.clone(),
                answers: Mutex::default(),
            };
            self.by_engine.insert(key.clone(), fetcher);
        }
        Ok(&self.by_engine[&key])
    }
}

impl Fetcher {
    /// The newest version that fits `constraint`.
    pub fn choose(
        &self,
        provider: &ProviderAddress,
        constraint: &str,
        platforms: &BTreeSet<Platform>,
    ) -> Result<Version, Problem> {
        if let Ok(Answer::Unpublished(Some(version))) =
            self.ask(provider, constraint, NO_PLATFORM).0
        {
            return Ok(version);
        }
        for platform in platforms {
            if let Answer::Locked(Entry { version, .. }) | Answer::Unpublished(Some(version)) =
                self.ask(provider, constraint, &platform.to_string()).0?
            {
                return Ok(version);
            }
        }
        Err(published_nowhere())
    }

    /// A version's hashes on all platforms that have it. One start of the engine for each platform
    /// downloads no more than one for all would, and lets an unpublished platform fail alone.
    pub fn hashes(
        &self,
        provider: &ProviderAddress,
        version: &Version,
        platforms: &BTreeSet<Platform>,
    ) -> Result<Hashed, Problem> {
        let pinned = &version.to_string();
        let platforms: Vec<_> = platforms.iter().map(Platform::to_string).collect();
        let answers = parallel::map(&platforms, platforms.len(), |platform| {
            self.ask(provider, pinned, platform)
        });
        let mut hashed = Hashed::default();
        for (platform, (answer, is_new)) in platforms.iter().zip(answers) {
            if let Answer::Locked(entry) = answer? {
                hashed.hashes.extend(entry.hashes);
                continue;
            }
            hashed.unpublished.push(platform.clone());
            if is_new {
                console::warn(format_args!(
                    "{provider} {pinned} is not published for {platform}, so it cannot be used there"
                ));
            }
        }
        if hashed.hashes.is_empty() { Err(published_nowhere()) } else { Ok(hashed) }
    }

    /// Also tells whether the answer is new.
    fn ask(
        &self,
        provider: &ProviderAddress,
        constraint: &str,
        platform: &str,
    ) -> (Result<Answer, Problem>, bool) {
        let key = (provider.clone(), constraint.to_owned(), platform.to_owned());
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = answers().get(&key) {
            return (known.clone(), false);
        }
        let answer = self.try_methods(provider, constraint, platform);
        answers().insert(key, answer.clone());
        (answer, true)
    }

    fn try_methods(
        &self,
        provider: &ProviderAddress,
        constraint: &str,
        platform: &str,
    ) -> Result<Answer, Problem> {
        let (mut unpublished, mut failures) = (None, Vec::new());
        let methods = self.config.methods(provider)?;
        if methods.is_empty() {
            return Err(CliConfig::no_method(provider));
        }
        for method in methods {
            if let Method::OciMirror(repository) = &method {
                match self.ask_oci_mirror(repository, provider, constraint, platform)? {
                    Some(Answer::Unpublished(version)) => {
                        unpublished = unpublished.max(Some(version))
                    }
                    Some(locked) => return Ok(locked),
                    None => {
                        failures.push(format!("the mirror {repository} has no version that fits"))
                    }
                }
                continue;
            }
            let asked_for = self.address_for(provider, &method)?;
            let said = match self.run_engine(&asked_for, constraint, platform, &method)? {
                Ok(entry) => return Ok(Answer::Locked(entry)),
                Err(said) => said,
            };
            match before_missing_platform(&said, platform) {
                Some(before) => {
                    let word = before.rsplit(' ').next().unwrap_or("");
                    unpublished = unpublished.max(Some(word.trim_start_matches('v').parse().ok()));
                }
                None if is_absence(&said) => failures.push(said),
                // An outage or a bad signature must not pass for a missing platform.
                None => return Err(Problem::new(said)),
            }
        }
        unpublished.map(Answer::Unpublished).ok_or_else(|| Problem::new(failures.join("; ")))
    }

    fn ask_oci_mirror(
        &self,
        repository: &str,
        provider: &ProviderAddress,
        constraint: &str,
        platform: &str,
    ) -> Result<Option<Answer>> {
        let question = tf_protocol::oci::Question {
            repository: repository.to_owned(),
            constraint: if constraint.is_empty() { None } else { Some(constraint.parse()?) },
            platform: platform.parse()?,
        };
        let Some(found) = oci::ask(&self.programs.fetch, &question)? else { return Ok(None) };
        if found.hashes.is_empty() {
            return Ok(Some(Answer::Unpublished(Some(found.version))));
        }
        let (address, version, hashes) = (provider.clone(), found.version, found.hashes);
        Ok(Some(Answer::Locked(Entry { address, version, constraints: None, hashes })))
    }

    /// `providers lock` knows no backend, and would take `localterraform.com` for a real host.
    fn address_for(&self, provider: &ProviderAddress, method: &Method) -> Result<ProviderAddress> {
        if *method != Method::Direct {
            return Ok(provider.clone());
        }
        let address = address_in_registry(provider, self.backend_host.as_deref());
        if address.host == BACKEND_HOST_ALIAS && self.config.services(&address.host)?.is_none() {
            return Err(unknown_backend_host());
        }
        Ok(address)
    }

    /// The inner error is what the engine said.
    fn run_engine(
        &self,
        provider: &ProviderAddress,
        constraint: &str,
        platform: &str,
        method: &Method,
    ) -> Result<Result<Entry, String>> {
        let dir = tempfile::tempdir()?;
        let mut entry = json!({"source": provider.to_string()});
        if !constraint.is_empty() {
            entry["version"] = constraint.into();
        }
        files::write_json(
            &dir.path().join("main.tf.json"),
            &json!({"terraform": {"required_providers": {"wanted": entry}}}),
        )?;
        let mut command = self.env.command(&self.programs.engine, dir.path());
        command.args(["providers", "lock", "-no-color", &format!("-platform={platform}")]);
        // `providers lock` ignores the CLI configuration's mirrors unless it is handed one.
        match method {
            Method::Direct | Method::OciMirror(_) => &mut command,
            Method::FilesystemMirror(mirror) => {
                command.arg(format!("-fs-mirror={}", mirror.display()))
            }
            Method::NetworkMirror(url) => command.arg(format!("-net-mirror={}", url.expose())),
        };
        let output =
            timed::foreground_output_within(&mut command, TRANSFER_LIMIT)?.ok_or_else(|| {
                problem!("the download for {platform} did not end in {TRANSFER_LIMIT:?}")
            })?;
        if !output.status.success() {
            let said = without_locations(&String::from_utf8_lossy(&output.stderr), method);
            return Ok(Err(said.replace("Error: Could not retrieve providers for locking ", "")));
        }
        let lock = Lock::parse("the engine's lock", fs_err::read(dir.path().join(LOCK_FILE))?)?;
        Ok(lock.get(provider).cloned().ok_or_else(|| "the engine did not lock it".to_owned()))
    }
}

/// If the engine says that the version exists but not for this platform, gives what it says up to
/// that version. A registry and a mirror have different words for it.
fn before_missing_platform<'a>(said: &'a str, platform: &str) -> Option<&'a str> {
    let (before, _) = said.rsplit_once(&format!(" for {platform}"))?;
    match before.strip_suffix(" is not available") {
        Some(before) => Some(before),
        None => Some(before).filter(|before| before.contains("does not have a package of")),
    }
}

/// The engine's message on one line, without the URLs that a registry named, which may be signed.
fn without_locations(said: &str, method: &Method) -> String {
    let word = |word: &str| {
        let url = SafeUrl::new(word.trim_matches(['"', ':', ',', '.']));
        let is_mirror = matches!(method, Method::NetworkMirror(base) if *base == url);
        let is_discovery = url.expose().ends_with("/.well-known/terraform.json");
        if !word.contains("://") || url.is_on_public_site() || is_mirror || is_discovery {
            redact_message(word)
        } else {
            "<URL>".to_owned()
        }
    };
    said.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}

fn published_nowhere() -> Problem {
    Problem::new("that version is published for none of the updater's platforms")
}

/// Whether the engine says that this source lacks the provider or the version, so the next may have it.
fn is_absence(said: &str) -> bool {
    [
        "was not found in any of the search locations",
        "no available releases match",
        "does not have a provider named",
        "does not offer a",
    ]
    .iter()
    .any(|phrase| said.contains(phrase))
}
