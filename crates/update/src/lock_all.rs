//! Does the work of every updater in the workspace in one process, so that updaters that share a
//! lock write it together, and each archive is downloaded once.

use crate::{
    Request,
    bazel::{self, Bazel},
    checksums::Fetchers,
    lock::{self, Job},
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    path::{Path, PathBuf},
};
use tf_config::Checkout;
use tf_engine::{
    Launch,
    report::{self, note},
};
use tf_manifest::Problem;

const LABEL: &str = "@rules_terraform//terraform:lock";

/// Updates every provider lock. With -upgrade and no provider, remote modules move too.
#[derive(clap::Parser)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    each: lock::Flags,
    /// The Bazel to call [default: $BAZEL_REAL, else bazel or bazelisk on PATH]
    #[arg(long)]
    bazel: Option<PathBuf>,
    /// Update only the locks that these targets use
    patterns: Vec<String>,
}

pub fn update(launch: &Launch, flags: &Flags) -> Result<i32> {
    let (workspace, bazel) =
        (launch.require_workspace()?, Bazel::find(launch, flags.bazel.as_deref())?);
    let flags = flags.with_patterns_apart();
    let updaters = |patterns: &[String]| -> Result<BTreeSet<String>> {
        let expression =
            format!("kind('^(terraform|tofu)_providers_lock rule', {})", bazel::union(patterns)?);
        Ok(bazel
            .output(&["query", "--keep_going", "--output=label", &expression])?
            .lines()
            .map(str::to_owned)
            .collect())
    };
    // All are built, because one outside the patterns may share a lock with one inside.
    let all = updaters(&["//...".to_owned()])?;
    let chosen = if flags.patterns.is_empty() { all.clone() } else { updaters(&flags.patterns)? };
    ensure!(
        !chosen.is_empty(),
        "there is no lock updater among these targets\n  fix: bazel run @rules_terraform//terraform:generate"
    );
    let built = build(&bazel, &all, flags.each.upgrades_everything())?;
    ensure!(
        !flags.each.prune || built == all,
        "-prune needs to know what every module requires\n  fix: mend the errors above first"
    );

    let jobs = jobs(launch, &bazel, &built, &chosen)?;
    flags.each.check_names(&jobs.iter().collect::<Vec<_>>())?;
    let checkout = Checkout::survey(
        &workspace,
        &jobs.iter().map(|job| tf_address::path::split(&job.name).0.to_owned()).collect::<Vec<_>>(),
    );
    let (mut fetchers, mut moves) = (Fetchers::new(&workspace), BTreeMap::<String, usize>::new());
    let (mut written, mut failed) = (0, chosen.difference(&built).count());
    for (job, number) in jobs.iter().zip(1..) {
        note(format_args!("[{number}/{}] {}", jobs.len(), job.name));
        match refuse_ignored(&checkout, job)
            .and_then(|()| job.run(&workspace, &flags.each, &mut fetchers))
        {
            Ok((changes, is_written)) => {
                written += usize::from(is_written);
                changes
                    .into_iter()
                    .filter(|change| !change.ends_with("(kept)"))
                    .for_each(|change| *moves.entry(change).or_default() += 1);
            }
            Err(error) => {
                failed += 1;
                report::print(format_args!("error: {error:#}"));
            }
        }
    }
    moves
        .iter()
        .for_each(|(change, count)| note(format_args!("{change}, in {count} of the locks")));
    note(format_args!("locks checked: {}, written: {written}", jobs.len()));
    ensure!(failed == 0, "locks that could not be updated: {failed}\n  fix: see the errors above");
    Ok(0)
}

impl Flags {
    /// `-upgrade //app/...` names targets, although the flag takes providers.
    fn with_patterns_apart(&self) -> Self {
        let mut flags =
            Self { each: self.each.clone(), bazel: None, patterns: self.patterns.clone() };
        if let Some(named) = &mut flags.each.upgrade {
            flags.patterns.extend(named.extract_if(.., |name| {
                name.starts_with("//")
                    || name.contains(':') && !name.contains('.')
                    || name.ends_with("...")
            }));
        }
        flags
    }
}

/// Gives the labels that could be built. A broken module fails only its own lock.
fn build(
    bazel: &Bazel,
    labels: &BTreeSet<String>,
    upgrade_modules: bool,
) -> Result<BTreeSet<String>> {
    let scratch = tempfile::tempdir()?;
    let (targets, events) = (scratch.path().join("targets"), scratch.path().join("events"));
    fs_err::write(&targets, labels.iter().map(|label| format!("{label}\n")).collect::<String>())?;
    let mut command = bazel.command();
    command.args([
        "build",
        "--keep_going",
        "--show_result=0",
        &format!("--target_pattern_file={}", targets.display()),
    ]);
    command.arg(format!("--build_event_json_file={}", events.display()));
    command
        .envs(upgrade_modules.then_some(("RULES_TERRAFORM_UPGRADE", "1")))
        .status()
        .context("cannot start Bazel")?;

    let events = fs_err::read_to_string(events).unwrap_or_default();
    let events =
        events.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let succeeded = events.filter(|event| event["completed"]["success"] == true);
    Ok(succeeded
        .filter_map(|event| labels.get(event["id"]["targetCompleted"]["label"].as_str()?).cloned())
        .collect())
}

/// One job for each lock that a chosen updater writes, with the modules of all that write it.
fn jobs(
    launch: &Launch,
    bazel: &Bazel,
    built: &BTreeSet<String>,
    chosen: &BTreeSet<String>,
) -> Result<Vec<Job>> {
    let outputs = bazel.output(&["info", "bazel-bin"])?;
    let (mut jobs, mut wanted) = (BTreeMap::<String, Job>::new(), BTreeSet::new());
    for label in built {
        let executable =
            label.trim_start_matches("//").replace(':', "/") + std::env::consts::EXE_SUFFIX;
        let updater =
            launch.other(&Path::new(outputs.trim_end()).join(executable.trim_start_matches('/')));
        let Request::Lock(request) = updater.request()? else {
            bail!("{label} is no lock updater")
        };
        let job = Job { label: LABEL.to_owned(), ..Job::of(&updater, request)? };
        wanted.extend(chosen.contains(label).then(|| job.name.clone()));
        match jobs.entry(job.name.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(job)),
            Entry::Occupied(mut entry) => {
                let shared = entry.get_mut();
                shared.manifests.extend(job.manifests);
                shared.engines.extend(job.engines);
                shared.platforms.extend(job.platforms);
            }
        }
    }
    Ok(jobs.into_values().filter(|job| wanted.contains(&job.name)).collect())
}

fn refuse_ignored(checkout: &Checkout, job: &Job) -> Result<()> {
    let is_needed = job.manifests.iter().any(|manifest| !manifest.requirements.is_empty());
    match checkout.ignored_by(&job.name).filter(|_| is_needed) {
        Some(place) => {
            Err(Problem::new(format!("git ignores {}, so CI would never see it", job.name))
                .at(place)
                .fix("remove that line, and commit the locks")
                .into())
        }
        None => Ok(()),
    }
}
