//! What a run costs beside the engine: staging, mirroring, evaluating and masking.

use super::{
    Bench, median,
    report::Report,
    site::{Site, seconds},
};
use anyhow::Result;
use std::process::Command;

const MODULE: &str = "terraform_module(name = 'module', srcs = glob(['*.tf']), deps = [DEPS])
terraform_binary(name = 'run', root = ':module')";

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let site = site_with_idle_engine(bench)?;
    staging(bench, &site, report)?;
    evaluation(bench, &site, report)?;
    drop(site);
    large_secret(bench, report)
}

/// The engine is `true`, so that all the time and memory are the runner's.
fn site_with_idle_engine<'a>(bench: &'a Bench) -> Result<Site<'a>> {
    let site = Site::new(
        bench,
        "terraform.discover(name = 'tf', dirs = ['app'])\nuse_repo(terraform, 'tf')\nregister_toolchains('//engine:toolchain')",
    )?;
    site.write("engine/BUILD.bazel", "load('@rules_terraform//terraform/private:toolchains.bzl', 'terraform_toolchain')
terraform_toolchain(name = 'idle', terraform = 'true', version = '0.0.0')
toolchain(name = 'toolchain', toolchain = ':idle', toolchain_type = '@rules_terraform//terraform:toolchain_type')")?;
    fs_err::copy("/usr/bin/true", site.path("engine/true"))?;
    Ok(site)
}

fn staging(bench: &Bench, site: &Site, report: &mut Report) -> Result<()> {
    for number in 0..200 {
        let resources = (0..20).map(|index| format!("resource \"aws_s3_bucket\" \"b{number}_{index}\" {{\n  bucket = \"b-{index}\"\n}}\n"));
        site.write(&format!("app/{number}.tf"), &resources.collect::<String>())?;
    }
    site.write("app/.terraform.lock.hcl", &bench.aws.lock_entry("registry.terraform.io"))?;
    site.write_build("app", &MODULE.replace("DEPS", "'@tf//app'"))?;
    site.bazel("build //app:run")?;
    for number in 0..100_000 {
        site.write(&format!("team{}/{}/{number}.txt", number % 50, number % 2000), "text")?;
    }

    let [time] = bench.medians("runner", |_| Ok([plan_seconds(site, "app")?]))?;
    report.at_most(
        "The runner's time on `plan`, with AWS in the lock and 200 staged files, in a checkout of 100,000",
        time * 1000.0,
        40.0,
        "ms",
    );
    // The relay starts the provider even for this engine, and that would be the largest process.
    site.bazel("build //app:run --@rules_terraform//terraform:cut_schemas=false")?;
    let [_, memory] = bench.medians("memory", |_| site.cost(&site.binary("app/run", "plan")))?;
    report.at_most("The runner's memory, without the relay", memory, 20.0, "MiB");
    site.bazel("build //app:run")?;
    programs(bench, site, report)?;

    for number in 0..10_000 {
        site.write(&format!("app/node_modules/{}/{number}.js", number % 500), &"x".repeat(2000))?;
    }
    let [time] = bench.medians("undeclared", |_| Ok([plan_seconds(site, "app")?]))?;
    report.at_most(
        "The runner's time on `plan`, when the module holds 10,000 undeclared files",
        time,
        1.0,
        "s",
    );
    Ok(())
}

/// The checkout becomes a git repository for as long as this takes.
fn programs(bench: &Bench, site: &Site, report: &mut Report) -> Result<()> {
    let main = "resource \"terraform_data\" \"a\" {\nprovisioner \"local-exec\" { command = \"true\" }\n}\n";
    site.write("scripted/main.tf", main)?;
    // As with any real lock, the stage has another, which has to be hidden from git.
    site.write("scripted/.terraform.lock.hcl", "# No providers.\n")?;
    site.write_build("scripted", &MODULE.replace("DEPS", ""))?;
    site.bazel("build //scripted:run")?;
    for line in [
        "init --quiet",
        "add --all",
        "-c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit --quiet --message all",
    ] {
        testkit::run(Command::new("git").current_dir(site.path("")).args(line.split(' ')))?;
    }
    let apply = || seconds(&mut site.binary("scripted/run", "apply -auto-approve"));
    report.note(
        "The runner's time on a first `apply` with a provisioner, in that checkout under git",
        apply()?,
        "s",
    );
    let [time] = bench
        .medians("programs", |_| Ok([median((0..5).map(|_| apply()).collect::<Result<_>>()?)]))?;
    report.at_most("That time on a repeated run", time, 1.0, "s");
    Ok(fs_err::remove_dir_all(site.path(".git"))?)
}

fn evaluation(bench: &Bench, site: &Site, report: &mut Report) -> Result<()> {
    for (what, [small, large]) in [
        ("Ten times the module depth: growth of the runner's time", [(3, 12), (30, 12)]),
        ("Ten times the references: growth of the runner's time", [(6, 100), (6, 1000)]),
    ] {
        let (small, large) = (build_chain(site, small)?, build_chain(site, large)?);
        let growth = |_| Ok([plan_seconds(site, &large)? / plan_seconds(site, &small)?]);
        let [growth] = bench.medians("evaluation", growth)?;
        report.at_most(what, growth, 10.0, "×");
    }
    Ok(())
}

/// Each module hands an object to the next, key by key, and the last asks for a file by each key.
/// Gives the first one's directory.
fn build_chain(site: &Site, (depth, keys): (usize, usize)) -> Result<String> {
    let dir = |level: usize| format!("chain_{depth}_{keys}/{level}");
    let object = |value: &str| -> String {
        (0..keys)
            .map(|key| format!("k{key} = {}\n", value.replace('N', &key.to_string())))
            .collect()
    };
    for level in 0..=depth {
        let mut main = format!("variable \"all\" {{\ndefault = {{\n{}}}\n}}\n", object("\"N\""));
        let mut deps = String::new();
        if level == depth {
            main += &format!("locals {{\n{}}}\n", object("fileexists(var.all.kN)"));
        } else {
            let (next, all) = (level + 1, object("var.all.kN"));
            main += &format!("module \"m\" {{\nsource = \"../{next}\"\nall = {{\n{all}}}\n}}\n");
            deps = format!("'//{}:module'", dir(next));
        }
        site.write(&format!("{}/main.tf", dir(level)), &main)?;
        site.write_build(&dir(level), &MODULE.replace("DEPS", &deps))?;
    }
    site.bazel(&format!("build //{}:run", dir(0)))?;
    Ok(dir(0))
}

fn plan_seconds(site: &Site, dir: &str) -> Result<f64> {
    let times = (0..21).map(|_| seconds(&mut site.binary(&format!("{dir}/run"), "plan")));
    Ok(median(times.collect::<Result<_>>()?))
}

/// One root's sensitive output is another's input. The engine is real, and its memory counts too.
fn large_secret(bench: &Bench, report: &mut Report) -> Result<()> {
    let site = Site::new(bench, "")?;
    let backend = "terraform {\nbackend \"local\" {}\n}\n";
    let secret: String =
        (0..16_384_u32).map(|number| testkit::archive::sha256(&number.to_le_bytes())).collect();
    let output = format!("output \"key\" {{\nvalue = \"{secret}\"\nsensitive = true\n}}\n");
    site.write("keys/main.tf", &format!("{backend}{output}"))?;
    let user = "variable \"key\" { sensitive = true }\nresource \"terraform_data\" \"a\" { input = var.key }\n";
    site.write("app/main.tf", &format!("{backend}{user}"))?;
    let module = MODULE.replace("DEPS", "");
    site.write_build(
        "keys",
        &format!("{module}\nterraform_output(name = 'key', binary = ':run', output = 'key')"),
    )?;
    site.write_build(
        "app",
        &module.replace("root =", "inputs_from = {'key': '//keys:key'}, root ="),
    )?;
    site.write_build(
        "all",
        "terraform_stack(name = 'run', binaries = ['//app:run', '//keys:run'])",
    )?;
    site.bazel("build //all:run")?;

    let [time, memory] = bench.medians("secret", |_| {
        let cost = site.cost(&site.binary("all/run", "apply -auto-approve"))?;
        seconds(&mut site.binary("all/run", "destroy -auto-approve"))?;
        Ok(cost)
    })?;
    report.at_most(
        "A stack's `apply` with a secret of 1 MiB: its largest process",
        memory,
        190.0,
        "MiB",
    );
    report.note("The time of that `apply`", time, "s");
    Ok(())
}
