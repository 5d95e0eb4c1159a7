//! Brings one lock in line with what its modules require, and changes nothing else in it.

use crate::{
    change::{ChangeKind, ProviderChange},
    checksums::{Fetcher, Fetchers, Hashed, Programs},
    flags::{Flags, is_named},
    lock_all,
};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::{Platform, ProviderAddress, Version, path};
use tf_base::{Context, Label, Problem, Result, console, files, problem};
use tf_config::{DiskTree, Tree, file_names};
use tf_lockfile::{Entry, Lock, Need, Needs, hash, render, update_command};
use tf_protocol::{Engine, Manifest, RunfilesKey};
use tf_workspace::Launch;

#[derive(Deserialize)]
pub struct Request {
    pub label: Label,
    engine_name: Engine,
    engine: RunfilesKey,
    engine_version: String,
    /// The helper that reads OCI mirrors.
    fetch: RunfilesKey,
    manifests: Vec<RunfilesKey>,
    /// The key of the directory that `output` counts from.
    package: String,
    output: String,
    platforms: Vec<String>,
}

/// One lock, and the modules that it serves.
pub struct LockJob {
    /// The lock's path in the workspace.
    pub name: String,
    /// The target to name in advice.
    pub label: Label,
    pub manifests: Vec<Manifest>,
    pub engines: BTreeMap<Engine, Programs>,
    pub platforms: BTreeSet<Platform>,
    /// Whether the lock is the one that its hub gives the module, and no updater names it.
    pub is_borrowed: bool,
}

pub struct Updated {
    pub changes: Vec<ProviderChange>,
    /// Whether the file had to be written.
    pub is_written: bool,
}

struct Update<'a> {
    job: &'a LockJob,
    flags: &'a Flags,
    /// What was locked before. After a merge conflict, a provider may be here twice.
    previous: Vec<Entry>,
    fetchers: &'a mut Fetchers,
    changes: Vec<ProviderChange>,
}

pub fn update(launch: &Launch, request: Request, flags: &Flags) -> Result<i32> {
    let (job, workspace) = (LockJob::of(launch, request)?, launch.require_workspace()?);
    if flags.prune && job.is_borrowed && !job.has_owner() {
        return Err(problem!("other modules may need entries of {}", job.name)
            .fix("bazel run @rules_terraform//terraform:lock -- -prune"));
    }
    // A library alone would rewrite its caller's constraints, and might move beyond them.
    if job.is_borrowed && !flags.check && job.lacks_its_owner(&workspace)? {
        return lock_all::update_with_others(launch, &job.label, flags);
    }
    flags.check_names(&[&job], None)?;
    let Updated { changes, is_written } =
        job.run(&workspace, flags, &mut Fetchers::new(&workspace))?;
    changes.iter().for_each(console::note);
    console::note(if is_written {
        format!("wrote {}", job.name)
    } else {
        format!("{} is up to date", job.name)
    });
    Ok(0)
}

impl LockJob {
    pub fn of(launch: &Launch, request: Request) -> Result<Self> {
        let Request {
            label,
            engine_name,
            engine,
            engine_version,
            fetch,
            manifests,
            package,
            output,
            platforms,
        } = request;
        let key = if Path::new(&output).is_relative() {
            path::join(&package, &output).map(RunfilesKey::new)
        } else {
            None
        };
        let outside = || {
            Problem::new(format!("the output of {label} is outside the workspace"))
                .fix("give a path from its package")
        };
        let platforms =
            platforms.iter().map(|text| text.parse::<Platform>()).collect::<Result<_, _>>();
        let programs = Programs {
            engine: launch.runfiles.path(&engine)?,
            version: engine_version,
            fetch: launch.runfiles.path(&fetch)?,
        };
        Ok(Self {
            name: key
                .as_ref()
                .and_then(RunfilesKey::workspace_path)
                .ok_or_else(outside)?
                .to_owned(),
            platforms: platforms
                .map_err(|why| why.fix(format!("correct the platforms of {label}")))?,
            manifests: manifests
                .iter()
                .map(|key| launch.runfiles.read_json::<Manifest>(key)?.checked())
                .collect::<Result<_>>()?,
            is_borrowed: package.is_empty(),
            engines: [(engine_name, programs)].into(),
            label,
        })
    }

    /// Whether one of its modules lies in the lock's own directory.
    pub fn has_owner(&self) -> bool {
        self.manifests.iter().any(|manifest| manifest.root == path::split(&self.name).0)
    }

    /// Whether there is a module in the lock's directory, and this job does not know what that needs.
    pub fn lacks_its_owner(&self, workspace: &Path) -> Result<bool> {
        let names = DiskTree(workspace.to_owned()).list(path::split(&self.name).0)?;
        Ok(!self.has_owner() && names.iter().any(|name| file_names::is_configuration(name)))
    }

    pub fn run(&self, workspace: &Path, flags: &Flags, fetchers: &mut Fetchers) -> Result<Updated> {
        let (name, file) = (&self.name, workspace.join(&self.name));
        let needs = Needs::new(self.manifests.iter().flat_map(Manifest::all_requirements));
        let mut variants = self.manifests.iter().flat_map(|manifest| &manifest.variants);
        if flags.prune
            && let Some(failure) = variants.find_map(|variant| variant.failure.clone())
        {
            return Err(failure.context("-prune needs to know what every module requires"));
        }
        let original = files::read_if_present(&file)?;
        if flags.check {
            self.check(original.unwrap_or_default(), &needs, flags)?;
            return Ok(Updated { changes: Vec::new(), is_written: false });
        }
        let empty = || {
            let engine = self.engines.keys().next().copied().unwrap_or(Engine::Terraform);
            // A lock that is rebuilt keeps its line ends.
            let had_crlf = original.iter().any(|bytes| bytes.contains(&b'\r'));
            let line_end = if had_crlf { "\r\n" } else { "\n" };
            Lock::parse(name, render(engine, []).replace('\n', line_end).into())
        };
        let (mut lock, previous, damage) = match original
            .clone()
            .filter(|bytes| !bytes.is_empty())
            .map(|bytes| Lock::parse(name, bytes))
        {
            None => (empty()?, Vec::new(), None),
            Some(Ok(lock)) => (lock.clone(), lock.entries().cloned().collect(), None),
            Some(Err(damage)) => {
                (empty()?, Lock::salvage(original.as_deref().unwrap_or_default()), Some(damage))
            }
        };
        if damage.is_some() {
            for entry in &previous {
                lock.set(entry)?;
            }
        }

        let mut update = Update { job: self, flags, previous, fetchers, changes: Vec::new() };
        for (address, need) in &needs.0 {
            lock.set(&update.entry(address, need)?)?;
        }
        update.handle_surplus(&mut lock, &needs)?;

        if let (Some(damage), Some(original)) = (damage, &original) {
            files::replace(&file.with_file_name(format!("{}.bak", path::split(name).1)), original)?;
            console::note(format_args!(
                "{damage}\n  it was rebuilt with the versions that could be made out, and the damaged file is kept as {name}.bak"
            ));
        }
        // A module that needs no provider needs no lock.
        let is_written =
            original.as_deref().map_or(!needs.0.is_empty(), |original| original != lock.bytes());
        if is_written {
            files::replace(&file, lock.bytes())?;
        }
        Ok(Updated { changes: update.changes, is_written })
    }

    /// Asks no registry, so it cannot tell whether a lock has every platform.
    fn check(&self, content: Vec<u8>, needs: &Needs, flags: &Flags) -> Result<()> {
        let updater = update_command(&self.name, Some(&self.label));
        let lock = Lock::parse(&self.name, content).fix(&updater)?;
        let mut problems = needs.drift(&lock, &updater);
        for entry in lock.entries().filter(|entry| !self.is_built(&entry.address)) {
            let address = &entry.address;
            let problem = match needs.0.contains_key(address) {
                true if entry.deciding_hashes().is_empty() => {
                    problem!("the entry for {address} has no hash to verify a download with")
                        .fix(&updater)
                }
                false if flags.prune => {
                    problem!("{address} is no longer required").fix(format!("{updater} -- -prune"))
                }
                _ => continue,
            };
            problems.push(problem.at(lock.place_of(address)));
        }
        Problem::check(problems)
    }

    /// Also gives the address under which the provider is looked up.
    pub fn fetcher_for<'a>(
        &self,
        address: &ProviderAddress,
        fetchers: &'a mut Fetchers,
    ) -> Result<(&'a Fetcher, ProviderAddress)> {
        let registry = self.manifests.iter().find_map(|manifest| manifest.registry.as_deref());
        let origin = match registry {
            Some(host) if Engine::of_registry(&address.host).is_some() => address.on_host(host),
            _ => address.clone(),
        };
        // Each public registry is asked by its own engine, if the lock's modules use it.
        let own = Engine::of_registry(&address.host)
            .and_then(|engine| self.engines.get_key_value(&engine));
        let (engine, programs) = own
            .or(self.engines.first_key_value())
            .ok_or_else(|| problem!("the updater has no engine"))?;
        let backend_host =
            self.manifests.iter().find_map(|manifest| manifest.backend_host.as_deref());
        Ok((fetchers.of(*engine, programs, backend_host)?, origin))
    }

    pub fn is_built(&self, address: &ProviderAddress) -> bool {
        self.manifests
            .iter()
            .any(|manifest| manifest.built_providers.contains_key(&address.short()))
    }
}

impl Update<'_> {
    fn entry(&mut self, address: &ProviderAddress, need: &Need) -> Result<Entry> {
        let previous = || self.previous.iter().filter(|entry| entry.address == *address);
        if let Some(version) = self
            .job
            .manifests
            .iter()
            .find_map(|manifest| manifest.built_providers.get(&address.short()))
        {
            let version = version
                .parse()
                .fix(format!("correct the version of the target that builds {address}"))?;
            let new = Entry {
                address: address.clone(),
                version,
                constraints: None,
                hashes: [hash::PLACEHOLDER.to_owned()].into(),
            };
            return Ok(previous().next_back().cloned().unwrap_or(new));
        }

        let constraint = need.constraint();
        let upgrades = self.flags.upgrade.as_ref().is_some_and(|named| {
            named.is_empty() || named.iter().any(|name| is_named(address, name))
        });
        // When a lock goes from one engine to the other, its versions go along.
        let is_new = previous().next().is_none();
        let is_public = |address: &ProviderAddress| Engine::of_registry(&address.host).is_some();
        let twins = self.previous.iter().filter(|entry| {
            is_new
                && is_public(address)
                && is_public(&entry.address)
                && entry.address.short() == address.short()
        });
        let earlier: Vec<_> = previous().chain(twins).map(|entry| &entry.version).collect();
        let kept =
            earlier.iter().copied().filter(|version| !upgrades && constraint.allows(version)).max();
        let (fetcher, origin) = self.job.fetcher_for(address, self.fetchers)?;
        let platforms = &self.job.platforms;
        let fetched = kept
            .cloned()
            .map_or_else(|| fetcher.choose(&origin, &constraint.to_string(), platforms), Ok);
        let fetched = fetched
            .and_then(|version| Ok((fetcher.hashes(&origin, &version, platforms)?, version)));
        let (fresh, version) =
            fetched.map_err(|problem| self.explain(problem, address, need, kept))?;

        let hashes = &fresh.hashes | &self.hashes_to_keep(address, &version, &fresh)?;
        let kind = match earlier.last().copied().cloned() {
            None => ChangeKind::New(version.clone()),
            Some(from) if from != version => ChangeKind::Moved { from, to: version.clone() },
            Some(same) => ChangeKind::Kept(same),
        };
        self.changes.push(ProviderChange { address: address.clone(), kind });
        Ok(Entry {
            address: address.clone(),
            version,
            constraints: if constraint.is_empty() { None } else { Some(constraint.to_string()) },
            hashes,
        })
    }

    /// The hashes that were locked for this version and still hold beside the `fresh` ones.
    fn hashes_to_keep(
        &self,
        address: &ProviderAddress,
        version: &Version,
        fresh: &Hashed,
    ) -> Result<BTreeSet<String>> {
        let same_version = self
            .previous
            .iter()
            .filter(|entry| entry.address == *address && entry.version == *version);
        let locked = same_version
            .flat_map(|entry| &entry.hashes)
            .filter(|hash| hash::is_real(hash))
            .cloned()
            .collect();
        if !have_changed(&locked, &fresh.hashes) {
            return Ok(locked);
        }
        // A lock does not say which platform a hash is for. With no `zh:` to go by, those that match
        // nothing may belong to the platforms that are missing.
        let has_zh = fresh.hashes.iter().any(|hash| hash.starts_with("zh:"));
        let is_undecided = !fresh.unpublished.is_empty() && !has_zh;
        if self.flags.accept_hashes.iter().any(|name| is_named(address, name)) {
            return Ok(if is_undecided { locked } else { BTreeSet::new() });
        }
        let accept = format!(
            "bazel run {} -- -accept-hashes {}",
            self.job.label.shell_word(),
            address.short()
        );
        if is_undecided {
            return Err(problem!(
                "some archives of {address} {version} match no locked hash, so nothing was written. Either they have changed, or the lock was made for {}, which the mirror lacks",
                fresh.unpublished.join(" or ")
            )
            .fix(format!("update the lock where the registry can be reached. To trust the mirror: {accept}")));
        }
        Err(problem!("the archives of {address} {version} are not the ones that were locked. They may have been tampered with, so nothing was written")
            .fix(format!("find out why they changed. To trust them: {accept}")))
    }

    fn explain(
        &self,
        problem: Problem,
        address: &ProviderAddress,
        need: &Need,
        kept: Option<&Version>,
    ) -> Problem {
        let constrained = need.0.iter().filter(|(_, constraint)| !constraint.is_empty());
        let places: String = constrained
            .map(|(place, constraint)| format!("\n    {place} asks for \"{constraint}\""))
            .collect();
        let remedy = match kept {
            Some(version) => format!(
                "if {version} has been withdrawn: bazel run {} -- -upgrade {}",
                self.job.label.shell_word(),
                address.short()
            ),
            None => "correct its source or its constraints in required_providers".to_owned(),
        };
        let problem = problem
            .reword(|why| format!("cannot lock {address}, so nothing was written: {why}{places}"));
        need.blame(problem)
            .fix(format!("{remedy}.\nIf the registry could not be reached, run the command again"))
    }

    fn handle_surplus(&mut self, lock: &mut Lock, needs: &Needs) -> Result<()> {
        let addresses = lock.entries().map(|entry| entry.address.clone());
        for address in addresses
            .filter(|address| !needs.0.contains_key(address) && !self.job.is_built(address))
            .collect::<Vec<_>>()
        {
            let mut kind = ChangeKind::NoLongerRequired;
            if self.flags.prune {
                lock.remove(&address)?;
                kind = ChangeKind::Pruned;
            }
            self.changes.push(ProviderChange { address, kind });
        }
        Ok(())
    }
}

/// Whether a version's archives differ from the locked ones. More or fewer platforms, or a mirror
/// that gives fewer hashes, is no change.
fn have_changed(locked: &BTreeSet<String>, fresh: &BTreeSet<String>) -> bool {
    let has =
        |hashes: &BTreeSet<String>, scheme| hashes.iter().any(|hash| hash.starts_with(scheme));
    let scheme = if has(locked, "zh:") && has(fresh, "zh:") { "zh:" } else { "h1:" };
    let was_one_replaced = has(&(locked - fresh), scheme) && has(&(fresh - locked), scheme);
    !locked.is_empty() && (locked.is_disjoint(fresh) || was_one_replaced)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_archive_is_a_change_and_a_new_platform_is_not() {
        let changed = |locked: &str, fresh: &str| {
            let set = |text: &str| text.split_whitespace().map(str::to_owned).collect();
            have_changed(&set(locked), &set(fresh))
        };
        assert!(changed("h1:a zh:a", "h1:b zh:b") && changed("zh:a zh:b", "zh:a zh:c"));
        assert!(
            !changed("", "zh:a")
                && !changed("h1:a", "h1:a h1:b zh:a")
                && !changed("h1:a zh:a zh:b", "h1:a")
        );
        assert!(!changed("zh:a", "zh:a zh:b") && changed("h1:a h1:b", "h1:a h1:c"));
    }
}
