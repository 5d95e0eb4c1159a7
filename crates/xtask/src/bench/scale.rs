//! Many roots, and deep sharing of modules.

use super::{
    Bench,
    report::Report,
    site::{self, MIB, Site},
};
use anyhow::{Context, Result, ensure};
use std::ops::Range;

const GENERATE: &str = "external/rules_terraform+/terraform/generate";
const DISCOVER: &str = "terraform.discover(name = 'tf')\nuse_repo(terraform, 'tf')";

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let (few, many) = (roots(bench, 100)?, roots(bench, 1000)?);
    report.at_most("`generate` on 1,000 roots", many.generate[0], 2.0, "s");
    report.at_most("What one `.tf` edit adds to a one-target build there", many.edit, 2.0, "s");
    report.at_most("Requests made by either", many.requests, 0.0, "");
    report.at_most("`affected` there after one edit, on a warm server", many.affected[0], 3.0, "s");
    report.at_most("The same after an edit to a BUILD file", many.affected[1], 8.0, "s");
    report.at_most(
        "Processor time of `graph` there, with no server and no outputs",
        many.graph,
        15.0,
        "s",
    );
    report.at_most(
        "Bytes that Bazel reads for 900 new roots, by their size",
        new_roots(bench)?,
        10.0,
        "×",
    );
    growth(report, "`generate` on ten times the roots", few.generate, many.generate);
    report.at_most(
        "Building ten times the roots: growth of time",
        many.build / few.build,
        10.0,
        "×",
    );
    growth(
        report,
        "Building a root with ten times the modules",
        diamonds(bench, 10)?,
        diamonds(bench, 100)?,
    );
    Ok(())
}

/// Seconds, MiB of memory and MiB of output.
type Cost = [f64; 3];

/// Neither time nor memory may grow faster than the output does.
fn growth(report: &mut Report, what: &str, small: Cost, large: Cost) {
    for (index, resource) in ["time", "memory"].iter().enumerate() {
        report.at_most(
            &format!("{what}: growth of {resource}"),
            large[index] / small[index],
            large[2] / small[2],
            "×",
        );
    }
}

struct Roots {
    generate: Cost,
    edit: f64,
    build: f64,
    /// After an edit to a `.tf` file, and to a BUILD file.
    affected: [f64; 2],
    graph: f64,
    requests: f64,
}

/// Each root has four files, a lock and a call of a shared module. Gives their directories.
fn write_roots(bench: &Bench, site: &Site, numbers: Range<usize>) -> Result<Vec<String>> {
    let null = bench
        .toolbox
        .providers
        .iter()
        .find(|provider| provider.name() == "null")
        .context("no null provider")?;
    let dirs: Vec<_> = numbers.map(|number| format!("team{}/root{number}", number / 20)).collect();
    site.write("shared/main.tf", "variable \"name\" {}\nresource \"null_resource\" \"a\" {}\n")?;
    site.write("shared/.terraform.lock.hcl", &null.lock_entry("registry.terraform.io"))?;
    for dir in &dirs {
        for (name, text) in [
            ("backend.tf", "terraform {\n  backend \"local\" {}\n}\n"),
            (
                "main.tf",
                "module \"shared\" {\n  source = \"../../shared\"\n  name   = var.name\n}\n",
            ),
            ("variables.tf", "variable \"name\" {\n  default = \"a\"\n}\n"),
            ("outputs.tf", "output \"name\" {\n  value = var.name\n}\n"),
            (".terraform.lock.hcl", &null.lock_entry("registry.terraform.io")),
        ] {
            site.write(&format!("{dir}/{name}"), text)?;
        }
    }
    Ok(dirs)
}

/// What a running server reads in the first command after 100 roots have become 1,000, by the size of the new ones.
fn new_roots(bench: &Bench) -> Result<f64> {
    let site = Site::new(bench, DISCOVER)?;
    let line = "query @tf//team0/root0";
    write_roots(bench, &site, 0..100)?;
    // It takes the server a few commands to settle, since the first ones write files that it watches.
    (0..3).try_for_each(|_| site.bazel(line).map(drop))?;
    let pid = fs_err::read_to_string(site.output_base().join("server/server.pid.txt"))?;
    let read = || -> Result<f64> {
        let figures = fs_err::read_to_string(format!("/proc/{}/io", pid.trim()))?;
        let bytes = figures.lines().find_map(|line| line.strip_prefix("rchar: "));
        Ok(bytes.context("no count of the bytes read")?.parse::<f64>()? / MIB)
    };
    let added = write_roots(bench, &site, 100..1000)?;
    let before = read()?;
    site.bazel(line)?;
    Ok((read()? - before) / added.iter().map(|dir| site::size(&site.path(dir))).sum::<f64>())
}

fn roots(bench: &Bench, count: usize) -> Result<Roots> {
    let site = Site::new(bench, DISCOVER)?;
    let dirs = write_roots(bench, &site, 0..count)?;
    let one_target = "build //team0/root0:terraform";
    site.bazel("run @rules_terraform//terraform:generate")?;
    site.bazel(one_target)?;
    bench.remote.take_requests();

    let generate = bench.medians(&format!("generate, {count} roots"), |_| {
        dirs.iter().try_for_each(|dir| fs_err::remove_file(site.path(dir).join("BUILD.bazel")))?;
        let [time, memory] = site.cost(&site.binary(GENERATE, ""))?;
        let written = site::files(&site.path("")).filter(|(name, _)| name == "BUILD.bazel");
        Ok([time, memory, written.map(|(_, size)| size).sum()])
    })?;
    site.bazel(one_target)?;
    let [edited, unchanged] = bench.medians(&format!("edit, {count} roots"), |_| {
        site.edit("team0/root0/main.tf")?;
        Ok([site.bazel(one_target)?, site.bazel(one_target)?])
    })?;
    let requests = bench.remote.take_requests().len() as f64;
    let binaries = dirs.iter().map(|dir| format!("//{dir}:terraform\n"));
    site.write("targets", &binaries.collect::<String>())?;
    site.bazel("build --target_pattern_file=targets")?;
    let [build] = bench.medians(&format!("build, {count} roots"), |_| {
        site.edit("shared/main.tf")?;
        Ok([site.bazel("build --target_pattern_file=targets")?])
    })?;
    let affected = affected(bench, &site)?;
    Ok(Roots {
        generate,
        edit: edited - unchanged,
        build,
        affected,
        graph: graph(bench, &site)?,
        requests,
    })
}

fn affected(bench: &Bench, site: &Site) -> Result<[f64; 2]> {
    let git = |line: &str| {
        let identity = "-c user.name=bench -c user.email=bench@example.com";
        site::seconds(&mut site.command("git", &format!("{identity} {line}")))
    };
    site.write(".gitignore", "/bazel-*\n")?;
    for line in ["init", "add --all", "commit --message base"] {
        git(line)?;
    }
    let line = "run @rules_terraform//terraform:affected -- -base=HEAD";
    site.bazel(line)?;
    bench.medians("affected", |_| {
        site.edit("team0/root0/main.tf")?;
        let after_edit = site.bazel(line)?;
        let build_file = "team0/root1/BUILD.bazel";
        let text = fs_err::read_to_string(site.path(build_file))?;
        site.write(
            build_file,
            &text
                .replace("terraform_binary(\n", "terraform_binary(\n    workspace = \"edited\",\n"),
        )?;
        ensure!(
            fs_err::read_to_string(site.path(build_file))? != text,
            "the edit has changed nothing"
        );
        let after_build_edit = site.bazel(line)?;
        git("checkout .")?;
        Ok([after_edit, after_build_edit])
    })
}

/// The processor's seconds for the client, and for a new server with all that it starts.
fn graph(bench: &Bench, site: &Site) -> Result<f64> {
    let [seconds] = bench.medians("graph", |_| {
        site.bazel("clean --expunge")?;
        let command = site.bazel_command("run @rules_terraform//terraform:stack -- graph");
        Ok([site.times(&command)?.processor + site.server_processor_time()?])
    })?;
    Ok(seconds)
}

/// A root calls `count` modules. Each calls two more, which both call the same ladder of three diamonds.
fn diamonds(bench: &Bench, count: usize) -> Result<Cost> {
    let site = Site::new(bench, "")?;
    let module = |name: &str, children: &[String]| {
        let calls = children
            .iter()
            .map(|child| format!("module \"{child}\" {{\n  source = \"../{child}\"\n}}\n"));
        site.write(&format!("{name}/main.tf"), &calls.collect::<String>())?;
        let deps: Vec<_> = children.iter().map(|child| format!("//{child}")).collect();
        site.write_build(
            name,
            &format!("terraform_module(name = '{name}', srcs = ['main.tf'], deps = {deps:?})"),
        )
    };
    let diamond = |top: &str, bottom: &str| {
        let sides = ["left", "right"].map(|side| format!("{top}_{side}"));
        sides.iter().try_for_each(|side| module(side, &[bottom.to_owned()]))?;
        module(top, &sides)
    };
    module("step3", &[])?;
    (0..3).try_for_each(|step| diamond(&format!("step{step}"), &format!("step{}", step + 1)))?;
    let tops: Vec<_> = (0..count).map(|number| format!("top{number}")).collect();
    tops.iter().try_for_each(|top| diamond(top, "step0"))?;
    module("root", &tops)?;
    site.write_build("run", "terraform_binary(name = 'run', root = '//root')")?;
    site.bazel("build --materialize_param_files --spawn_strategy=local //run")?;

    // The action by itself, since Bazel's own cost would hide it.
    let (request, _) = site::files(&site.path("bazel-bin/root"))
        .find(|(name, _)| name.ends_with(".params"))
        .context("Bazel kept no request")?;
    let (mut assemble, manifest) =
        (site.command(bench.helpers.join("tf-assemble"), "module"), site.dir.join("manifest.json"));
    assemble.arg(&manifest).arg(site.path("bazel-bin/root").join(request));
    bench.medians(&format!("{count} diamonds"), |_| {
        let [time, memory] = site.cost(&assemble)?;
        Ok([time, memory, fs_err::metadata(&manifest)?.len() as f64 / MIB])
    })
}
