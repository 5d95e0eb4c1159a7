//! The first resolution of many registry modules, from a registry that is far away.

use super::{Bench, report::Report, site::Site};
use anyhow::Result;
use std::time::Duration;
use testkit::{Response, archive};

const MODULES: usize = 80;
const LATENCY: Duration = Duration::from_millis(100);

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let site = Site::new(
        bench,
        "terraform.deps(name = 'deps', roots = ['//app:main.tf'])\nuse_repo(terraform, 'deps')",
    )?;
    site.write("app/main.tf", "")?;
    site.write_build(
        "app",
        "terraform_module(name = 'app', srcs = ['main.tf'], deps = ['@deps'])",
    )?;
    site.bazel("build //app")?;
    bench.remote.intercept(|_| {
        std::thread::sleep(LATENCY);
        None
    });
    let [time, build, in_series, clone] = bench.medians("resolution", |run| {
        call_new_modules(bench, &site, &format!("m{run}"))?;
        bench.remote.take_requests();
        let resolved = site.bazel("fetch --repo=@deps")?;
        let in_series = bench.remote.take_requests().len() as f64 * LATENCY.as_secs_f64();
        let build = site.bazel("build //app")?;

        call_new_modules(bench, &site, &format!("cloned{run}"))?;
        site.bazel("fetch --repo=@deps")?;
        site.forget_downloads()?;
        Ok([resolved, build, in_series, site.bazel("build //app")?])
    })?;
    bench.remote.intercept(|_| None);
    report.at_most(
        "First resolution of 80 registry modules at 100 ms latency, against its requests in series",
        time / in_series,
        0.2,
        "×",
    );
    report.at_most("The first build after that", build, 5.0, "s");
    report.note("The first build with those pins and no cache", clone, "s");
    Ok(())
}

/// Publishes modules that no cache has seen, and has the root call them.
fn call_new_modules(bench: &Bench, site: &Site, prefix: &str) -> Result<()> {
    let (host, mut calls) = (bench.remote.secure_host(), String::new());
    for name in (0..MODULES).map(|number| format!("{prefix}x{number}")) {
        let main = format!("variable \"{name}\" {{\n  default = 1\n}}\n");
        let zip = archive::zip(&[("main.tf", main.as_bytes())])?;
        bench.remote.serve(&format!("/cdn.test/{name}.zip"), Response::bytes(zip));
        let location = format!("https://cdn.test/{name}.zip");
        bench.remote.publish_module(&format!("acme/{name}/aws"), "1.0.0", &location);
        calls += &format!(
            "module \"{name}\" {{\n  source  = \"{host}/acme/{name}/aws\"\n  version = \"~> 1.0\"\n}}\n"
        );
    }
    site.write("app/main.tf", &calls)
}
