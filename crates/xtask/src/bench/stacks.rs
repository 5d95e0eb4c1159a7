//! What a stack's apply costs beside the native CLI and Terragrunt, with the AWS provider on moto.

use super::{
    Bench,
    report::Report,
    site::{Site, seconds},
};
use anyhow::Result;
use std::{cell::Cell, process::Command};
use testkit::Moto;

const ROOTS: [&str; 2] = ["a", "b"];

const MAIN: &str = r#"
terraform {
  backend "local" {}
}
provider "aws" {
  skip_metadata_api_check = true
  s3_use_path_style       = true
}
variable "round" {}
resource "aws_s3_bucket" "assets" {
  bucket = "assets-NAME"
  tags   = { round = var.round }
}
"#;

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let moto = Moto::start(bench.toolbox)?;
    let site = Site::new(
        bench,
        "terraform.discover(name = 'tf', dirs = ['ours'])\nuse_repo(terraform, 'tf')",
    )?;
    write_roots(bench, &site)?;
    site.bazel("build //ours:stack")?;

    // Each command gives every bucket a new tag, so that there is always something to apply.
    let round = Cell::new(0);
    let cost = |mut command: Command| {
        round.set(round.get() + 1);
        command.envs(moto.environment()).env("TF_VAR_round", round.get().to_string());
        site.processor_time(&command)
    };
    let terraform = bench.toolbox.program("terraform");
    let engine = |root: &str, line: &str| {
        let mut command = site.command(&terraform, &format!("-chdir=native/{root} {line}"));
        command.env("TF_PLUGIN_CACHE_DIR", site.dir.join("home"));
        command
    };
    ROOTS.iter().try_for_each(|root| seconds(&mut engine(root, "init")).map(drop))?;
    let native = |root: &&str| {
        let planning = cost(engine(root, "plan -out=plan"))?;
        // The engine refuses another value beside a saved plan.
        round.set(round.get() - 1);
        anyhow::Ok(planning + cost(engine(root, "apply plan"))?)
    };
    let ours = |evidence: Option<&str>| {
        let mut command = site.binary("ours/stack", "apply -auto-approve -jobs=2");
        command.envs(evidence.map(|dir| ("RULES_TERRAFORM_EVIDENCE", dir)));
        cost(command)
    };
    let terragrunt = || {
        let line = "run --all --provider-cache --parallelism 2 --non-interactive -- apply";
        let mut command = site.command(bench.programs.join("bin/terragrunt"), line);
        command.env("TG_TF_PATH", &terraform).current_dir(site.path("terragrunt"));
        cost(command)
    };
    let sample = |_| {
        let native = ROOTS.iter().map(native).sum::<Result<f64>>()?;
        let others = [ours(None)?, ours(Some("evidence"))?, terragrunt()?];
        Ok([native, others[0] / native, others[1] / native, others[2] / native])
    };
    // The first round creates the buckets, and lets Terragrunt download.
    sample(0)?;
    let [native, plain, with_evidence, terragrunt] = bench.medians("apply", sample)?;
    report.note("Processor time of the native `plan -out` and `apply`", native, "s");
    report.at_most("A stack's `apply`, against that", plain, 1.2, "×");
    report.at_most("The same with evidence", with_evidence, 1.5, "×");
    report.note("`terragrunt run --all apply`, against that", terragrunt, "×");
    Ok(())
}

fn write_roots(bench: &Bench, site: &Site) -> Result<()> {
    let lock = bench.aws.lock_entry("registry.terraform.io");
    for root in ROOTS {
        for tool in ["native", "ours", "terragrunt"] {
            let main = MAIN.replace("NAME", &format!("{tool}-{root}"));
            site.write(&format!("{tool}/{root}/main.tf"), &main)?;
            site.write(&format!("{tool}/{root}/.terraform.lock.hcl"), &lock)?;
        }
        site.write(&format!("terragrunt/{root}/terragrunt.hcl"), "")?;
        site.write_build(
            &format!("ours/{root}"),
            &format!(
                "terraform_module(name = 'module', srcs = ['main.tf'], deps = ['@tf//ours/{root}'])\nterraform_binary(name = 'run', root = ':module')"
            ),
        )?;
    }
    let binaries = ROOTS.map(|root| format!("//ours/{root}:run"));
    site.write_build("ours", &format!("terraform_stack(name = 'stack', binaries = {binaries:?})"))
}
