//! Has the engine choose a provider's version and hash its archives, so that signatures are checked
//! exactly as `providers lock` checks them.

use anyhow::Result;
use serde_json::json;
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Stdio,
};
use tf_address::{Platform, ProviderAddress, Version, redact_message};
use tf_config::{CliConfig, Method};
use tf_engine::{EngineEnv, files, report::note};
use tf_lockfile::{Entry, Lock};
use tf_manifest::{Engine, LOCK_FILE, Problem};

pub struct Fetcher {
    engine: PathBuf,
    env: EngineEnv,
    config: CliConfig,
    platforms: Vec<Platform>,
}

impl Fetcher {
    pub fn new(
        name: Engine,
        engine: PathBuf,
        platforms: Vec<Platform>,
        workspace: &Path,
    ) -> Result<Self> {
        let mut env = EngineEnv::for_operator(workspace);
        ["TF_CLI_ARGS", "TF_CLI_ARGS_providers_lock", "TF_WORKSPACE"]
            .into_iter()
            .for_each(|name| env.remove(name));
        Ok(Self { engine, env, config: CliConfig::from_environment(name)?, platforms })
    }

    /// Gives the newest version that fits `constraint`, and its hashes on all platforms that have it.
    ///
    /// One start of the engine for each platform downloads no more than one for all would, and lets
    /// an unpublished platform fail alone.
    pub fn fetch(
        &self,
        provider: &ProviderAddress,
        constraint: &str,
    ) -> Result<(Version, BTreeSet<String>), Problem> {
        let methods = self.config.methods(provider)?;
        let mut platforms = self.platforms.iter();
        let mut unpublished = Vec::new();
        let mut entry = loop {
            let Some(platform) = platforms.next() else {
                return Err(Problem::new(
                    "the version that fits is published for none of the platforms",
                )
                .fix("change the updater's platforms"));
            };
            match self.lock(provider, constraint, platform, &methods)? {
                Some(entry) => break entry,
                None => unpublished.push(platform),
            }
        };

        let (pinned, methods) = (&entry.version.to_string(), &methods);
        let others: Vec<_> = std::thread::scope(|scope| {
            let start = |platform| {
                (platform, scope.spawn(move || self.lock(provider, pinned, platform, methods)))
            };
            let started: Vec<_> = platforms.map(start).collect();
            started.into_iter().map(|(platform, thread)| (platform, thread.join())).collect()
        });
        for (platform, outcome) in others {
            match outcome.map_err(|_| Problem::new("a download stopped unexpectedly"))?? {
                Some(other) => entry.hashes.extend(other.hashes),
                None => unpublished.push(platform),
            }
        }
        for platform in unpublished {
            note(format_args!(
                "warning: {provider} {pinned} is not published for {platform}, so it cannot be used there"
            ));
        }
        Ok((entry.version, entry.hashes))
    }

    /// Gives `None` if the version exists, but not for this platform.
    fn lock(
        &self,
        provider: &ProviderAddress,
        constraint: &str,
        platform: &Platform,
        methods: &[Method],
    ) -> Result<Option<Entry>, Problem> {
        let (mut is_unpublished, mut failures) = (false, Vec::new());
        for method in methods {
            match self
                .run_engine(provider, constraint, platform, method)
                .map_err(|error| Problem::new(format!("{error:#}")))?
            {
                Ok(entry) => return Ok(Some(entry)),
                Err(said) if said.contains(&format!("is not available for {platform}")) => {
                    is_unpublished = true
                }
                Err(said) if is_absence(&said) => failures.push(said),
                // An outage or a bad signature must not pass for a missing platform.
                Err(said) => return Err(Problem::new(said)),
            }
        }
        if is_unpublished { Ok(None) } else { Err(Problem::new(failures.join("; "))) }
    }

    /// The inner error is what the engine said.
    fn run_engine(
        &self,
        provider: &ProviderAddress,
        constraint: &str,
        platform: &Platform,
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
        let mut command = self.env.command(&self.engine, dir.path());
        command.args(["providers", "lock", "-no-color", &format!("-platform={platform}")]);
        // `providers lock` ignores the CLI configuration's mirrors unless it is handed one.
        match method {
            Method::Direct => &mut command,
            Method::FilesystemMirror(mirror) => {
                command.arg(format!("-fs-mirror={}", mirror.display()))
            }
            Method::NetworkMirror(url) => command.arg(format!("-net-mirror={url}")),
        };
        let output = command.stdin(Stdio::null()).output()?;
        if !output.status.success() {
            let said = redact_message(&String::from_utf8_lossy(&output.stderr));
            return Ok(Err(said.replace("Error: Could not retrieve providers for locking ", "")));
        }
        let lock = Lock::parse("the engine's lock", fs_err::read(dir.path().join(LOCK_FILE))?)?;
        Ok(lock.get(provider).cloned().ok_or_else(|| "the engine did not lock it".to_owned()))
    }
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
