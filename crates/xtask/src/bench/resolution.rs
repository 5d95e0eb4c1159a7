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
    let host = bench.remote.secure_host();
    bench.remote.intercept(|_| {
        std::thread::sleep(LATENCY);
        None
    });
    let [time, build, in_series] = bench.medians("resolution", |run| {
        let mut calls = String::new();
        for name in (0..MODULES).map(|number| format!("m{run}x{number}")) {
            let zip = archive::zip(&[("main.tf", format!("variable \"{name}\" {{\n  default = 1\n}}\n").as_bytes())])?;
            bench.remote.serve(&format!("/cdn.test/{name}.zip"), Response::bytes(zip));
            bench.remote.publish_module(&format!("acme/{name}/aws"), "1.0.0", &format!("https://cdn.test/{name}.zip"));
            calls += &format!("module \"{name}\" {{\n  source  = \"{host}/acme/{name}/aws\"\n  version = \"~> 1.0\"\n}}\n");
        }
        site.write("app/main.tf", &calls)?;
        bench.remote.take_requests();
        let resolved = site.bazel("fetch --repo=@deps")?;
        let in_series = bench.remote.take_requests().len() as f64 * LATENCY.as_secs_f64();
        Ok([resolved, site.bazel("build //app")?, in_series])
    })?;
    bench.remote.intercept(|_| None);
    report.at_most(
        "First resolution of 80 registry modules at 100 ms latency, against its requests in series",
        time / in_series,
        0.2,
        "×",
    );
    report.note("The first build after that", build, "s");
    Ok(())
}
