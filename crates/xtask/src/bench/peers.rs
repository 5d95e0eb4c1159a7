//! The other ways to validate ten roots.

use super::{
    Bench,
    checks::{Sample, Workload},
    site::{Site, seconds, size},
};
use anyhow::{Context, Result};
use std::{path::Path, process::Command, sync::Mutex, time::Instant};

/// Our checks run with this, so every other tool does too.
const GARBAGE_COLLECTION: (&str, &str) = ("GOGC", "400");

/// Runs the engine's `lines` in each root, two roots at a time, and gives the seconds for all.
fn in_each_root(
    bench: &Bench,
    site: &Site,
    roots: &[String],
    lines: &[&str],
    cache: Option<&Path>,
) -> Result<f64> {
    let (started, pending) = (Instant::now(), Mutex::new(roots.iter()));
    let work = || {
        while let Some(root) = pending.lock().ok().and_then(|mut pending| pending.next()) {
            for line in lines {
                let mut command = site.command(bench.toolbox.program("terraform"), line);
                seconds(
                    command
                        .current_dir(site.path(root))
                        .envs([GARBAGE_COLLECTION])
                        .envs(cache.map(|dir| ("TF_PLUGIN_CACHE_DIR", dir))),
                )?;
            }
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(work);
        work().and(other.join().ok().context("a job panicked")?)
    })?;
    Ok(started.elapsed().as_secs_f64())
}

pub fn native(bench: &Bench, workload: &Workload, with_cache: bool) -> Result<Sample> {
    let (site, cold) = native_cold(bench, workload, with_cache)?;
    Ok([cold, in_each_root(bench, &site, &workload.roots, &["validate"], None)?, size(&site.dir)])
}

pub fn native_cold<'a>(
    bench: &'a Bench,
    workload: &Workload,
    with_cache: bool,
) -> Result<(Site<'a>, f64)> {
    let (site, roots) = (workload.site(bench)?, &workload.roots);
    let cache = with_cache.then(|| site.dir.join("plugins"));
    cache.iter().try_for_each(fs_err::create_dir)?;
    // Two inits may not fill the cache at once.
    let (first, others) = roots.split_at(usize::from(with_cache));
    let cold = in_each_root(bench, &site, first, &["init"], cache.as_deref())?
        + in_each_root(bench, &site, others, &["init"], cache.as_deref())?
        + in_each_root(bench, &site, roots, &["validate"], None)?;
    Ok((site, cold))
}

pub fn terragrunt(bench: &Bench, workload: &Workload) -> Result<Sample> {
    let (site, mut command) = terragrunt_command(bench, workload)?;
    Ok([seconds(&mut command)?, seconds(&mut command)?, size(&site.dir)])
}

pub fn terragrunt_command<'a>(
    bench: &'a Bench,
    workload: &Workload,
) -> Result<(Site<'a>, Command)> {
    let site = workload.site(bench)?;
    for root in &workload.roots {
        // The engine runs in a copy, which must hold the shared module too.
        let source = format!("terraform {{\n  source = \"..//{root}\"\n}}\n");
        site.write(
            &format!("{root}/terragrunt.hcl"),
            if workload.has_module { &source } else { "" },
        )?;
    }
    let line = "run --all --provider-cache --parallelism 2 --non-interactive -- validate";
    let mut command = site.command(bench.programs.join("bin/terragrunt"), line);
    command.env("TG_TF_PATH", bench.toolbox.program("terraform")).envs([GARBAGE_COLLECTION]);
    Ok((site, command))
}

/// Seconds for the engine alone on prepared directories, with locks that spare it any hashing: for
/// all roots, and for one.
pub fn floor(bench: &Bench, workload: &Workload) -> Result<[f64; 2]> {
    let (site, roots) = (workload.site(bench)?, &workload.roots);
    let mut lock = String::new();
    for provider in &workload.providers {
        let (source, version) = (&provider.source, &provider.version);
        lock += &format!(
            "provider \"registry.terraform.io/{source}\" {{\n  version = \"{version}\"\n}}\n"
        );
        for root in roots {
            let dir = site.path(&format!(
                "{root}/.terraform/providers/registry.terraform.io/{source}/{version}"
            ));
            fs_err::create_dir_all(&dir)?;
            let installed = provider
                .program
                .as_deref()
                .and_then(Path::parent)
                .context("the provider is not real")?;
            fs_err::os::unix::fs::symlink(installed, dir.join(testkit::host_platform()))?;
        }
    }
    roots.iter().try_for_each(|root| site.write(&format!("{root}/.terraform.lock.hcl"), &lock))?;
    let one = || in_each_root(bench, &site, &roots[..1], &["validate"], None);
    // Brings the provider into memory, as the other tools' downloads do.
    one()?;
    Ok([in_each_root(bench, &site, roots, &["validate"], None)?, one()?])
}
