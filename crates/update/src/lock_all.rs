//! `//terraform:lock`: the pins, and then the work of every updater in one process, so that updaters
//! that share a lock write it together, and each archive is downloaded once.

use crate::{
    checksums::Fetchers,
    flags,
    jobs::{merge_jobs, read_jobs},
    lock::{LockJob, Updated},
    outdated::List,
    pins::PinsRequest,
    targets::Targets,
};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
use tf_address::{SafeUrl, path};
use tf_base::{Label, Result, console, problem};
use tf_protocol::{
    Engine,
    names::LOCK_FILE,
    pins::{Action, Report, Usage},
};
use tf_workspace::{Bazel, Checkout, Launch};

#[derive(Deserialize)]
pub struct Request {
    /// A target from a repository of each engine's extension.
    extensions: BTreeMap<Engine, Label>,
}

/// Updates the pins and every provider lock. -upgrade takes providers and remote modules.
#[derive(Clone, clap::Parser)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    each: flags::Flags,
    /// Change nothing, and list the newer versions of providers, modules, engines and tools
    #[arg(long, conflicts_with_all = ["upgrade", "check", "prune", "accept_hashes", "patterns"])]
    outdated: bool,
    /// Print that list as JSON
    #[arg(long, requires = "outdated")]
    json: bool,
    /// The Bazel to call [default: $BAZEL_REAL, else bazel or bazelisk on PATH]
    #[arg(long)]
    bazel: Option<PathBuf>,
    /// Update only the locks that these targets use
    patterns: Vec<String>,
}

pub fn update(launch: &Launch, request: &Request, flags: &Flags) -> Result<i32> {
    let mut bazel = Bazel::find(launch, flags.bazel.as_deref())?;
    let mut flags = flags.with_patterns_apart();
    let moves_modules = flags.each.upgrades_everything() && flags.patterns.is_empty();
    if flags.each.upgrades_everything() && !moves_modules {
        console::note(
            "all targets share the pins of remote modules, so with a pattern only those that you name move",
        );
    }
    let action = if flags.each.check {
        Action::Check
    } else if moves_modules {
        Action::Upgrade
    } else {
        Action::Write
    };
    // Should the query lead to an extension, that must not record anything yet.
    let only_looking = PinsRequest::new(Action::Check, &Usage::default())?;
    let targets =
        Targets::of_workspace(&launch.require_workspace()?, &only_looking.attach_to(&bazel))?;
    if flags.outdated {
        return list_outdated(launch, request, &bazel, &targets, flags.json);
    }
    let names = flags.each.upgrade.clone().unwrap_or_default();
    // A module moves before the locks are looked at, so a typo beside its name has to be found first.
    if !names.is_empty() && names.len() + flags.patterns.len() > 1 {
        check_names_ahead(launch, request, &bazel, &targets, flags.clone())?;
    }
    let pins = PinsRequest::new(action, &targets.usage)?;
    pins.name(&names)?;
    let reports = pins.carry_out(&bazel, &request.extensions)?;
    if flags.each.check {
        // An ordinary command would record a missing pin as a fact.
        bazel = pins.attach_to(&bazel);
    }
    let modules = flags.leave_out_modules(&reports);
    update_locks(launch, &bazel, &targets, &flags, Some(&modules))?;
    Ok(i32::from(reports.values().any(|report| !report.problems.is_empty())))
}

/// Changes nothing, and fails if a name or a pattern stands for nothing.
fn check_names_ahead(
    launch: &Launch,
    request: &Request,
    bazel: &Bazel,
    targets: &Targets,
    mut flags: Flags,
) -> Result<()> {
    let trial = PinsRequest::new(Action::Check, &targets.usage)?;
    trial.name(flags.each.upgrade.as_deref().unwrap_or_default())?;
    let modules = flags.leave_out_modules(&trial.ask(bazel, &request.extensions)?);
    let bazel = trial.attach_to(bazel);
    let chosen = targets.updaters_among(&bazel, &flags.patterns)?;
    if flags.each.upgrade.is_none() {
        return Ok(());
    }
    let jobs = merge_jobs(read_jobs(launch, &bazel, &targets.updaters)?, &chosen);
    flags.each.check_names(&jobs.iter().collect::<Vec<_>>(), Some(&modules))
}

/// Lists all that it can, and fails if that is not everything.
fn list_outdated(
    launch: &Launch,
    request: &Request,
    bazel: &Bazel,
    targets: &Targets,
    as_json: bool,
) -> Result<i32> {
    let reports = PinsRequest::new(Action::Outdated, &targets.usage)?
        .carry_out(bazel, &request.extensions)?;
    // An ordinary command would record a missing pin as a fact.
    let only_looking = PinsRequest::new(Action::Check, &targets.usage)?;
    let bazel = only_looking.attach_to(bazel);
    let jobs = read_jobs(launch, &bazel, &targets.updaters)?;
    let mut is_whole = targets.are_all_loaded && jobs.len() == targets.updaters.len();

    let mut list = List::default();
    for (engine, report) in reports {
        is_whole &= report.problems.is_empty();
        list.add_findings(engine, report.outdated, targets, jobs.values());
    }
    let workspace = launch.require_workspace()?;
    let mut fetchers = Fetchers::new(&workspace);
    for job in merge_jobs(jobs, &targets.updaters) {
        if let Err(problem) = list.add_providers(&workspace, &job, &mut fetchers) {
            console::error(&problem);
            is_whole = false;
        }
    }
    list.print(as_json)?;
    if !is_whole {
        return Err(problem!("the list lacks what could not be read").fix("mend the errors above"));
    }
    Ok(0)
}

/// Updates the lock of one updater, for all the modules that share it.
pub fn update_with_others(launch: &Launch, updater: &Label, each: &flags::Flags) -> Result<i32> {
    let flags = Flags {
        each: each.clone(),
        outdated: false,
        json: false,
        bazel: None,
        patterns: vec![updater.to_string()],
    };
    let bazel = Bazel::find(launch, None)?;
    let targets = Targets::of_workspace(&launch.require_workspace()?, &bazel)?;
    update_locks(launch, &bazel, &targets, &flags, None)?;
    Ok(0)
}

fn update_locks(
    launch: &Launch,
    bazel: &Bazel,
    targets: &Targets,
    flags: &Flags,
    modules: Option<&BTreeSet<String>>,
) -> Result<()> {
    let workspace = launch.require_workspace()?;
    // All are built, because one outside the patterns may share a lock with one inside.
    let all = &targets.updaters;
    let chosen = targets.updaters_among(bazel, &flags.patterns)?;
    let some_are_missed = || {
        problem!("the locks of the targets that cannot be loaded were passed over")
            .fix("mend the errors above")
    };
    if chosen.is_empty() && !targets.are_all_loaded {
        return Err(some_are_missed());
    }
    let generate = "bazel run @rules_terraform//terraform:generate";
    if chosen.is_empty() && flags.patterns.is_empty() {
        flags.each.check_names(&[], modules)?;
        console::note(format_args!(
            "no target updates a provider lock; to get such targets: {generate}"
        ));
        return Ok(());
    }
    if chosen.is_empty() {
        return Err(problem!("there is no lock updater among these targets").fix(generate));
    }
    // A broken module fails only its own lock.
    let own_jobs = read_jobs(launch, bazel, all)?;
    let built: BTreeSet<_> = own_jobs.keys().cloned().collect();
    if flags.each.prune && (built != *all || !targets.usage.is_whole) {
        return Err(problem!("-prune needs to know what every module requires")
            .fix("mend any errors above first, and run it in a checkout that is not sparse"));
    }

    let mut jobs = merge_jobs(own_jobs, &chosen);
    flags.each.check_names(&jobs.iter().collect::<Vec<_>>(), modules)?;
    let (count, ignored) = (jobs.len(), set_ignored_aside(&workspace, &mut jobs)?);
    let (mut fetchers, mut moves) = (Fetchers::new(&workspace), BTreeMap::<_, usize>::new());
    let (mut written, mut failed) = (0, ignored + chosen.difference(&built).count());
    for (job, number) in jobs.iter().zip(1..) {
        console::note(format_args!("[{number}/{}] {}", jobs.len(), job.name));
        match require_owner(&workspace, job, flags)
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
    console::note(format_args!("locks checked: {count}, written: {written}"));
    if failed > 0 {
        let state = if flags.each.check { "failed the check" } else { "could not be updated" };
        return Err(problem!("locks that {state}: {failed}").fix("see the errors above"));
    }
    if !targets.are_all_loaded {
        return Err(some_are_missed());
    }
    Ok(())
}

impl Flags {
    /// `-upgrade //app/...` names targets, although the flag takes addresses.
    fn with_patterns_apart(&self) -> Self {
        let mut flags = self.clone();
        if let Some(named) = &mut flags.each.upgrade {
            flags.patterns.extend(named.extract_if(.., |name| {
                name.starts_with("//")
                    || name.contains(':')
                        && !name.contains('.')
                        && !name.contains(":/")
                        && !name.contains("git@")
                    || name.ends_with("...")
            }));
        }
        flags
    }

    /// Takes the modules out of what `-upgrade` has named. If that was all, no provider moves. Gives all
    /// modules that could have been named.
    fn leave_out_modules(&mut self, reports: &BTreeMap<Engine, Report>) -> BTreeSet<String> {
        if let Some(names) = self.each.upgrade.as_mut().filter(|names| !names.is_empty()) {
            names.retain(|name| {
                !reports.values().any(|it| it.matched.contains(&SafeUrl::new(name)))
            });
            if names.is_empty() {
                self.each.upgrade = None;
            }
        }
        reports.values().flat_map(|report| report.modules.clone()).collect()
    }
}

/// Without the module that a lock belongs to, its entries would be judged by its libraries alone.
fn require_owner(workspace: &Path, job: &LockJob, flags: &Flags) -> Result<()> {
    let may_move = flags.each.prune || flags.each.upgrade.is_some();
    if may_move && job.is_borrowed && job.lacks_its_owner(workspace)? {
        return Err(problem!(
            "{} belongs to a module whose updater is missing or broken",
            job.name
        )
        .fix("give that module an updater, or mend the error above"));
    }
    Ok(())
}

/// Takes out the jobs whose locks git ignores, says so once for all, and gives their number.
fn set_ignored_aside(workspace: &Path, jobs: &mut Vec<LockJob>) -> Result<usize> {
    let dirs: Vec<_> = jobs.iter().map(|job| path::split(&job.name).0.to_owned()).collect();
    let checkout = Checkout::scan(workspace, &dirs);
    let (before, mut ignored) = (jobs.len(), Vec::new());
    jobs.retain(|job| {
        if job.manifests.iter().all(|manifest| manifest.all_requirements().next().is_none()) {
            return true;
        }
        if let Err(problem) = checkout.check_readable(&job.name) {
            console::error(&problem);
            return false;
        }
        let line = checkout.ignored_by(&job.name);
        ignored.extend(line.clone().map(|line| (job.name.clone(), line)));
        line.is_none()
    });
    checkout.check_git()?;
    if let Some((first, line)) = ignored.first() {
        let problem = match ignored.len() {
            1 => problem!("git ignores {first}, so CI would never see it"),
            count => {
                problem!("git ignores {count} locks, such as {first}, so CI would never see them")
            }
        };
        let remedy = if first == LOCK_FILE {
            format!("add the line !/{LOCK_FILE} at the end of .gitignore, and commit that lock")
        } else {
            format!(
                "the way with the fewest files is one lock at the top, which all discovered directories share:\n    \
                 touch {LOCK_FILE}\n    \
                 printf '\\n!/{LOCK_FILE}\\n' >> .gitignore\n\
                 Or remove that line, and commit a lock for each root. Then run this command again"
            )
        };
        console::error(&problem.at(line.clone()).fix(remedy));
    }
    Ok(before - jobs.len())
}
