//! The helpers' own costs: staging, hashing and scanning.

use super::{
    Bench, median,
    report::Report,
    site::{Site, seconds, stdout},
};
use anyhow::{Context, Result};
use std::process::Command;

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    runner(bench, report)?;
    hashing(bench, report)?;
    let scan = || {
        stdout(testkit::cargo().args([
            "bench",
            "--locked",
            "--quiet",
            "--package",
            "tf-config",
            "--bench",
            "scan",
        ]))
    };
    let [speed] = bench.medians("scanning", |_| Ok([scan()?.trim().parse()?]))?;
    report.at_least("Scanning `.tf` files on one core", speed, 100.0, "MB/s");
    Ok(())
}

/// The engine is `true`, so that all the time and memory are the runner's.
fn runner(bench: &Bench, report: &mut Report) -> Result<()> {
    let site = Site::new(
        bench,
        "terraform.discover(name = 'tf')\nuse_repo(terraform, 'tf')\nregister_toolchains('//engine:toolchain')",
    )?;
    site.write("engine/BUILD.bazel", "load('@rules_terraform//terraform/private:toolchains.bzl', 'terraform_toolchain')
terraform_toolchain(name = 'idle', terraform = 'true', version = '0.0.0')
toolchain(name = 'toolchain', toolchain = ':idle', toolchain_type = '@rules_terraform//terraform:toolchain_type')")?;
    fs_err::copy("/usr/bin/true", site.path("engine/true"))?;
    for number in 0..200 {
        let resources = (0..20).map(|index| format!("resource \"aws_s3_bucket\" \"b{number}_{index}\" {{\n  bucket = \"b-{index}\"\n}}\n"));
        site.write(&format!("app/{number}.tf"), &resources.collect::<String>())?;
    }
    site.write("app/.terraform.lock.hcl", &bench.aws.lock_entry("registry.terraform.io"))?;
    site.write_build("app", "terraform_module(name = 'module', srcs = glob(['*.tf']), deps = ['@tf//app'])\nterraform_binary(name = 'run', root = ':module')")?;
    site.bazel("build //app:run")?;

    let [time, memory] = bench.medians("runner", |_| {
        let times = (0..21).map(|_| seconds(&mut site.binary("app/run", "plan")));
        Ok([median(times.collect::<Result<_>>()?), site.cost(&site.binary("app/run", "plan"))?[1]])
    })?;
    report.at_most(
        "The runner's time on `plan`, with AWS in the lock and 200 files",
        time * 1000.0,
        30.0,
        "ms",
    );
    report.at_most("The runner's memory", memory, 20.0, "MiB");
    Ok(())
}

fn hashing(bench: &Bench, report: &mut Report) -> Result<()> {
    let (site, program) =
        (Site::new(bench, "")?, bench.aws.program.as_ref().context("the provider is not real")?);
    let mut hash =
        site.command(bench.helpers.join("tf-assemble"), "provider record.json linux_amd64");
    let bytes = fs_err::metadata(program)?.len() as f64;
    // Brings the file into memory.
    seconds(hash.arg(program))?;
    let [ours, openssl, memory] = bench.medians("hashing", |_| {
        let mut speed = Command::new(bench.programs.join("bin/openssl"));
        let said = stdout(
            speed.args(["speed", "-mr", "-elapsed", "-seconds", "1", "-bytes", "16384", "sha256"]),
        )?;
        let openssl = said.lines().find_map(|line| line.strip_prefix("+F:")?.rsplit(':').next());
        let [time, memory] = site.cost(&hash)?;
        Ok([bytes / time, openssl.context("openssl gave no figure")?.parse()?, memory])
    })?;
    report.at_least(
        "`h1:` of the AWS provider, against `openssl speed sha256`",
        ours / openssl,
        0.8,
        "×",
    );
    report.at_most("Memory for that", memory, 20.0, "MiB");
    Ok(())
}
