//! The flags that the updater and `//terraform:lock` share.

use crate::lock::LockJob;
use std::collections::BTreeSet;
use tf_address::{ProviderAddress, SafeUrl};
use tf_base::{Result, problem};
use tf_lockfile::Needs;
use tf_protocol::Manifest;

/// Updates a provider lock. Locked versions that still fit are kept.
#[derive(Clone, clap::Parser)]
pub struct Flags {
    /// Move what is named, or all, to the newest versions that fit
    #[arg(long, num_args = 0.., value_name = "ADDRESS")]
    pub upgrade: Option<Vec<String>>,
    /// Change nothing, and fail if something is missing or stale
    #[arg(long, conflicts_with_all = ["upgrade", "accept_hashes"])]
    pub check: bool,
    /// Drop the entries that nothing requires. State may still need them
    #[arg(long)]
    pub prune: bool,
    /// Trust the archives of these providers although they differ from the locked hashes
    #[arg(long, num_args = 1.., value_name = "PROVIDER")]
    pub accept_hashes: Vec<String>,
}

impl Flags {
    pub fn upgrades_everything(&self) -> bool {
        self.upgrade.as_ref().is_some_and(Vec::is_empty)
    }

    /// `modules` has those that could have been named instead. Only `//terraform:lock` knows them.
    pub fn check_names(&self, jobs: &[&LockJob], modules: Option<&BTreeSet<String>>) -> Result<()> {
        let needs = Needs::new(
            jobs.iter().flat_map(|job| &job.manifests).flat_map(Manifest::all_requirements),
        );
        let is_unknown = |name: &&String| !needs.0.keys().any(|address| is_named(address, name));
        let mut choices: Vec<_> = needs.0.keys().map(ProviderAddress::short).collect();
        let (name, what, advice) = match (self.upgrade.iter().flatten().find(is_unknown), modules) {
            (Some(name), Some(modules)) => {
                choices.extend(modules.iter().cloned());
                (name, "required provider or remote module", None)
            }
            (Some(name), None) => {
                let advice = "To move a module: bazel run @rules_terraform//terraform:lock -- -upgrade <its source>";
                (name, "required provider", Some(advice))
            }
            (None, _) => match self.accept_hashes.iter().find(is_unknown) {
                Some(name) => (name, "required provider", None),
                None => return Ok(()),
            },
        };
        let mut problem = problem!("no {what} is called {:?}", SafeUrl::new(name));
        problem = if choices.is_empty() {
            problem.fix("leave it out, since there is none")
        } else {
            problem.fix(format!("choose among {}", choices.join(", ")))
        };
        Err(advice.into_iter().fold(problem, |problem, advice| problem.fix_also(advice)))
    }
}

/// Whether `name` is the address, or its last one or two parts.
pub fn is_named(address: &ProviderAddress, name: &str) -> bool {
    format!("/{address}").ends_with(&format!("/{}", name.to_lowercase()))
}
