//! A cold plan of ten Terragrunt units with the AWS provider on moto, beside Terragrunt itself.

use super::{
    Bench,
    report::Report,
    site::{Site, seconds},
};
use anyhow::Result;
use testkit::Moto;

const MODULE: &str = r#"
provider "aws" {
  skip_metadata_api_check = true
  s3_use_path_style       = true
}
variable "name" {}
resource "aws_s3_bucket" "assets" {
  bucket = var.name
}
"#;

const UNIT: &str = r#"
terraform {
  source = "../../module"
}
inputs = { name = basename(get_terragrunt_dir()) }
"#;

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let moto = Moto::start(bench.toolbox)?;
    bench.remote.publish_tool(bench.toolbox, "terragrunt")?;
    let [ours, theirs] = bench.medians("plan", |_| {
        let site = write_units(bench)?;
        let mut command = site.bazel_command("run //:stack -- plan -jobs=2");
        let ours = seconds(command.envs(moto.environment()))?;
        drop(site);

        let site = write_units(bench)?;
        let line = "run --all --provider-cache --parallelism 2 --non-interactive -- plan";
        let mut command = site.command(bench.programs.join("bin/terragrunt"), line);
        command.env("TG_TF_PATH", bench.toolbox.program("terraform")).envs(moto.environment());
        Ok([ours, seconds(&mut command)?])
    })?;
    report.note("A cold `plan` of the stack", ours, "s");
    report.note("`terragrunt run --all --provider-cache plan`, cold", theirs, "s");
    report.at_most("The first against the second", ours / theirs, 1.0, "×");
    Ok(())
}

fn write_units<'a>(bench: &'a Bench) -> Result<Site<'a>> {
    let site = Site::new(bench, "terraform.discover(name = 'tf')\nuse_repo(terraform, 'tf')")?;
    site.write("module/main.tf", MODULE)?;
    site.write_build("module", "terraform_module(name = 'module', srcs = ['main.tf'])")?;
    let mut binaries = Vec::new();
    for dir in (0..10).map(|number| format!("live/unit{number}")) {
        site.write(&format!("{dir}/terragrunt.hcl"), UNIT)?;
        site.write(
            &format!("{dir}/.terraform.lock.hcl"),
            &bench.aws.lock_entry("registry.terraform.io"),
        )?;
        site.write_build(&dir, &format!(
            "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\nterragrunt_binary(name = 'terragrunt', source = '../../module', deps = ['//module', '@tf//{dir}'])"
        ))?;
        binaries.push(format!("//{dir}:terragrunt"));
    }
    site.write_build(".", &format!("terraform_stack(name = 'stack', binaries = {binaries:?})"))?;
    Ok(site)
}
