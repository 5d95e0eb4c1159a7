//! The helpers' own costs: hashing and scanning.

use super::{
    Bench,
    report::Report,
    site::{Site, seconds, stdout},
};
use anyhow::{Context, Result};
use std::process::Command;

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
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
