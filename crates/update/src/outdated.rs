//! `lock -- -outdated`: what is pinned, beside what it could move to.

use crate::{checksums::Fetchers, lock::LockJob, targets::Targets};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};
use tf_address::{ModuleConstraint, ProviderAddress, Version};
use tf_base::{
    Result,
    console::{self, Stream},
    files, problem,
};
use tf_lockfile::{Lock, Need, Needs};
use tf_protocol::{
    Engine, Manifest,
    outdated::{Findings, Kind, Row},
};

/// In the table. `-json` has them all.
const USERS_SHOWN: usize = 3;

/// Rows that differ only in their users are one.
#[derive(Default)]
pub struct List(BTreeMap<Row, BTreeSet<String>>);

impl List {
    fn add(&mut self, mut row: Row) {
        let users = std::mem::take(&mut row.used_by);
        self.0.entry(row).or_default().extend(users);
    }

    /// `jobs` has one for each updater.
    pub fn add_findings<'a>(
        &mut self,
        engine: Engine,
        findings: Findings,
        targets: &Targets,
        jobs: impl Iterator<Item = &'a LockJob>,
    ) {
        findings.modules.into_iter().for_each(|row| self.add(row));
        for (mut row, rules) in findings.tools {
            let packages = rules.iter().filter_map(|rule| targets.packages_by_rule.get(rule));
            row.used_by = packages.flatten().map(|package| format!("//{package}")).collect();
            self.add(row);
        }

        let Some(offered) = &findings.offered else { return };
        let mut unused = findings.declared;
        for job in jobs {
            let Some(release) = job.engines.get(&engine) else { continue };
            unused.remove(&release.version);
            for manifest in &job.manifests {
                self.add(engine_row(engine, &release.version, offered, Some(manifest)));
            }
        }
        for version in unused {
            self.add(engine_row(engine, &version, offered, None));
        }
    }

    /// `job` has all the modules that share its lock.
    pub fn add_providers(
        &mut self,
        workspace: &Path,
        job: &LockJob,
        fetchers: &mut Fetchers,
    ) -> Result<()> {
        let content = files::read_if_present(&workspace.join(&job.name))?.unwrap_or_default();
        let lock = Lock::parse(&job.name, content)?;
        let needs = Needs::new(job.manifests.iter().flat_map(Manifest::all_requirements));
        for (address, need) in needs.0.iter().filter(|(address, _)| !job.is_built(address)) {
            let pinned = lock.get(address).map(|entry| entry.version.to_string());
            let mut row = Row::new(Kind::Provider, address.to_string(), pinned);
            match newer_providers(job, fetchers, address, need) {
                Ok([fitting, newest]) => {
                    (row.fitting, row.newest) =
                        (Some(fitting.to_string()), Some(newest.to_string()))
                }
                Err(problem) => row.error = Some(problem.text()),
            }
            let users = job.manifests.iter().filter(|manifest| {
                manifest.all_requirements().any(|required| required.address == *address)
            });
            row.used_by = users.map(user).collect();
            self.add(row);
        }
        Ok(())
    }

    /// Fails afterwards if something could not be looked up.
    pub fn print(self, as_json: bool) -> Result<()> {
        let rows: Vec<_> =
            self.0.into_iter().map(|(row, used_by)| Row { used_by, ..row }).collect();
        if as_json {
            console::write(Stream::Stdout, &(serde_json::to_string_pretty(&rows)? + "\n"));
        } else {
            console::write(Stream::Stdout, &table(&rows));
        }
        let failures = rows.iter().filter_map(|row| Some((&row.name, row.error.as_ref()?)));
        let lines: BTreeSet<_> =
            failures.map(|(name, why)| format!("\n    {name}: {why}")).collect();
        if lines.is_empty() {
            return Ok(());
        }
        Err(problem!("the newer versions of these are not known:{}", String::from_iter(lines))
            .fix("mend what is named, or run the command again once those hosts can be reached"))
    }
}

fn engine_row(
    engine: Engine,
    version: &str,
    offered: &Result<Vec<Version>>,
    manifest: Option<&Manifest>,
) -> Row {
    let mut row = Row::new(Kind::Engine, engine.name(), Some(version.to_owned()));
    row.used_by.extend(manifest.map(user));
    let required = manifest.iter().flat_map(|manifest| &manifest.required_versions);
    let constraints: Result<Vec<_>> =
        required.map(|it| ModuleConstraint::parse(&it.constraint, true)).collect();
    match offered.clone().and_then(|offered| Ok((offered, constraints?))) {
        Ok((offered, constraints)) => {
            let releases = || offered.iter().filter(|version| !version.is_prerelease());
            let fits = |version: &&Version| constraints.iter().all(|it| it.allows(version));
            row.fitting = releases().filter(fits).max().map(Version::to_string);
            row.newest = releases().max().map(Version::to_string);
        }
        Err(problem) => row.error = Some(problem.text()),
    }
    row
}

/// The newest that fits, and the newest of all.
fn newer_providers(
    job: &LockJob,
    fetchers: &mut Fetchers,
    address: &ProviderAddress,
    need: &Need,
) -> Result<[Version; 2]> {
    let (fetcher, origin) = job.fetcher_for(address, fetchers)?;
    // This comes first, so that a host which is down is asked once, whatever the constraints.
    let newest = fetcher.choose(&origin, "", &job.platforms)?;
    let fitting = fetcher.choose(&origin, &need.constraint().to_string(), &job.platforms)?;
    Ok([fitting.clone(), newest.max(fitting)])
}

fn user(manifest: &Manifest) -> String {
    format!("//{}", manifest.label.package())
}

fn table(rows: &[Row]) -> String {
    let heading = ["KIND", "NAME", "PINNED", "FITS", "NEWEST", "USED BY"].map(str::to_owned);
    let lines: Vec<_> = [heading].into_iter().chain(rows.iter().map(cells)).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..6).map(|column| width(column).unwrap_or(0)).collect();
    let mut text = String::new();
    for line in &lines {
        let cells = line.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        text += cells.collect::<String>().trim_end();
        text += "\n";
    }
    text
}

fn cells(row: &Row) -> [String; 6] {
    let kind = match row.kind {
        Kind::Engine => "engine",
        Kind::Tool => "tool",
        Kind::Provider => "provider",
        Kind::Module => "module",
    };
    let unknown = if row.error.is_some() { "?" } else { "-" };
    let or = |version: &Option<String>, other: &str| version.as_deref().unwrap_or(other).to_owned();
    let mut users = Vec::from_iter(row.used_by.iter().take(USERS_SHOWN).cloned()).join(", ");
    if row.used_by.len() > USERS_SHOWN {
        users += &format!(" and {} more", row.used_by.len() - USERS_SHOWN);
    }
    [
        kind.to_owned(),
        row.name.clone(),
        or(&row.pinned, "-"),
        or(&row.fitting, unknown),
        or(&row.newest, unknown),
        users,
    ]
}
