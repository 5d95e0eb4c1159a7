//! `//terraform:lock`: the pins, and then the work of every updater in one process, so that updaters
//! that share a lock write it together, and each archive is downloaded once.

use crate::{
    checksums::Fetchers,
    lock::{self, LockJob, Updated},
    pins::PinsRequest,
};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    path::{Path, PathBuf},
};
use tf_address::path;
use tf_base::{Label, Result, console, problem};
use tf_protocol::{Engine, pins::Action};
use tf_workspace::{Bazel, Checkout, Launch, union_of_patterns};

const LABEL: &str = "@rules_terraform//terraform:lock";

#[derive(Deserialize)]
pub struct Request {
    /// A target from a repository of each engine's extension.
    extensions: BTreeMap<Engine, Label>,
}

/// Updates the pins and every provider lock. With -upgrade alone, remote modules move too.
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

pub fn update(launch: &Launch, request: &Request, flags: &Flags) -> Result<i32> {
    let mut bazel = Bazel::find(launch, flags.bazel.as_deref())?;
    let flags = flags.with_patterns_apart();
    let moves_modules = flags.each.upgrades_everything() && flags.patterns.is_empty();
    if flags.each.upgrades_everything() && !moves_modules {
        console::note(
            "all targets share the pins of remote modules, so only -upgrade with no pattern moves them",
        );
    }
    let pins = PinsRequest::new(if flags.each.check {
        Action::Check
    } else if moves_modules {
        Action::Upgrade
    } else {
        Action::Write
    })?;
    let are_pins_well = pins.carry_out(&bazel, &request.extensions)?;
    if flags.each.check {
        // An ordinary command would record a missing pin as a fact.
        bazel = pins.attach_to(&bazel);
    }
    update_locks(launch, &bazel, &flags)?;
    Ok(i32::from(!are_pins_well))
}

fn update_locks(launch: &Launch, bazel: &Bazel, flags: &Flags) -> Result<()> {
    let workspace = launch.require_workspace()?;
    let updaters = |patterns: &[String]| {
        let expression = format!(
            "kind('^(terraform|tofu)_providers_lock rule', {})",
            union_of_patterns(patterns)?
        );
        bazel.query_labels(&expression)
    };
    // All are built, because one outside the patterns may share a lock with one inside.
    let all = updaters(&["//...".to_owned()])?;
    let chosen = if flags.patterns.is_empty() { all.clone() } else { updaters(&flags.patterns)? };
    let generate = "bazel run @rules_terraform//terraform:generate";
    if chosen.is_empty() && flags.patterns.is_empty() {
        flags.each.check_names(&[])?;
        console::note(format_args!(
            "no target updates a provider lock; to get such targets: {generate}"
        ));
        return Ok(());
    }
    if chosen.is_empty() {
        return Err(problem!("there is no lock updater among these targets").fix(generate));
    }
    // A broken module fails only its own lock.
    let own_jobs = read_jobs(launch, bazel, &bazel.build_what_it_can(&all)?)?;
    let built: BTreeSet<_> = own_jobs.keys().cloned().collect();
    if flags.each.prune && built != all {
        return Err(problem!("-prune needs to know what every module requires")
            .fix("mend the errors above first"));
    }

    let jobs = merge_jobs(own_jobs, &chosen);
    flags.each.check_names(&jobs.iter().collect::<Vec<_>>())?;
    let checkout = Checkout::scan(
        &workspace,
        &jobs.iter().map(|job| path::split(&job.name).0.to_owned()).collect::<Vec<_>>(),
    );
    let (mut fetchers, mut moves) = (Fetchers::new(&workspace), BTreeMap::<_, usize>::new());
    let (mut written, mut failed) = (0, chosen.difference(&built).count());
    for (job, number) in jobs.iter().zip(1..) {
        console::note(format_args!("[{number}/{}] {}", jobs.len(), job.name));
        match refuse_ignored(&checkout, job)
            .and_then(|()| job.run(&workspace, &flags.each, &mut fetchers))
        {
            Ok(Updated { changes, is_written }) => {
                written += usize::from(is_written);
                changes
                    .into_iter()
                    .filter(|change| !change.is_kept())
                    .for_each(|change| *moves.entry(change).or_default() += 1);
            }
            Err(problem) => {
                failed += 1;
                console::error(&problem);
            }
        }
    }
    moves.iter().for_each(|(change, count)| {
        console::note(format_args!("{change}, in {count} of the locks"))
    });
    console::note(format_args!("locks checked: {}, written: {written}", jobs.len()));
    if failed > 0 {
        let state = if flags.each.check { "failed the check" } else { "could not be updated" };
        return Err(problem!("locks that {state}: {failed}").fix("see the errors above"));
    }
    Ok(())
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

/// The job of each updater. One that lacks a module is reported and left out.
fn read_jobs(
    launch: &Launch,
    bazel: &Bazel,
    built: &BTreeSet<Label>,
) -> Result<BTreeMap<Label, LockJob>> {
    let outputs = bazel.output("info", &["bazel-bin"])?;
    let mut jobs = BTreeMap::new();
    for label in built {
        let executable = label.file_path() + std::env::consts::EXE_SUFFIX;
        let updater = launch.other(&Path::new(outputs.trim_end()).join(executable));
        let crate::Request::Lock(request) = updater.request()? else {
            return Err(problem!("{label} is no lock updater"));
        };
        match LockJob::of(&updater, request) {
            Ok(job) => {
                drop(jobs.insert(label.clone(), LockJob { label: Label::new(LABEL), ..job }))
            }
            Err(problem) => console::error(&problem),
        }
    }
    Ok(jobs)
}

/// One job for each lock that a chosen updater writes, with the modules of all that write it.
fn merge_jobs(own_jobs: BTreeMap<Label, LockJob>, chosen: &BTreeSet<Label>) -> Vec<LockJob> {
    let (mut jobs, mut wanted) = (BTreeMap::<String, LockJob>::new(), BTreeSet::new());
    for (label, job) in own_jobs {
        if chosen.contains(&label) {
            wanted.insert(job.name.clone());
        }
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
    jobs.into_values().filter(|job| wanted.contains(&job.name)).collect()
}

fn refuse_ignored(checkout: &Checkout, job: &LockJob) -> Result<()> {
    if job.manifests.iter().all(|manifest| manifest.requirements.is_empty()) {
        return Ok(());
    }
    checkout.check_readable(&job.name)?;
    match checkout.ignored_by(&job.name) {
        Some(place) => Err(problem!("git ignores {}, so CI would never see it", job.name)
            .at(place)
            .fix("remove that line, and commit the locks")),
        None => Ok(()),
    }
}
