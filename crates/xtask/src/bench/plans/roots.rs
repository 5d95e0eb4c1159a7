//! The configurations that are planned and applied.

use crate::bench::{Bench, site::Site};
use anyhow::Result;

const COUNT: usize = 10;

/// The first root of the stack.
pub const FIRST: &str = "root0";
/// A root with 300 resources.
pub const LARGE: &str = "large";
/// A root with three provider configurations.
pub const REGIONS: &str = "regions";

const BACKEND: &str = "terraform {\n  backend \"local\" {}\n}\n";

const PROVIDER: &str = r#"
provider "aws" {
  skip_metadata_api_check = true
  s3_use_path_style       = true
}
"#;

const BUCKET: &str = r#"
variable "round" {}
resource "aws_s3_bucket" "assets" {
  bucket = "NAME"
  tags   = { round = var.round }
}
"#;

const BUCKET_IN_REGION: &str = r#"
provider "aws" {
  alias                   = "REGION"
  region                  = "REGION"
  skip_metadata_api_check = true
  s3_use_path_style       = true
}
resource "aws_s3_bucket" "REGION" {
  provider = aws.REGION
  bucket   = "NAME-REGION"
  tags     = { round = var.round }
}
"#;

/// Each of these takes two or three requests to read. With buckets, we would be timing moto.
const MANY_RESOURCES: &str = r#"
resource "aws_cloudwatch_log_group" "all" {
  count = 100
  name  = "logs-${count.index}"
}
resource "aws_sns_topic" "all" {
  count = 100
  name  = "topic-${count.index}"
}
resource "aws_ssm_parameter" "all" {
  count = 100
  name  = "parameter-${count.index}"
  type  = "String"
  value = aws_sns_topic.all[count.index].arn
}
"#;

const UNIT_MODULE: &str = r#"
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

/// The units in `live`, and their stack at the top.
pub fn write_units(bench: &Bench, site: &Site) -> Result<()> {
    site.write("module/main.tf", &format!("{PROVIDER}{UNIT_MODULE}"))?;
    site.write_build("module", "terraform_module(name = 'module', srcs = ['main.tf'])")?;
    let mut binaries = Vec::new();
    for dir in (0..COUNT).map(|number| format!("live/unit{number}")) {
        site.write(&format!("{dir}/terragrunt.hcl"), UNIT)?;
        write_lock(bench, site, &dir)?;
        site.write_build(&dir, &format!(
            "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\nterragrunt_binary(name = 'terragrunt', source = '../../module', deps = ['//module', '@tf//{dir}'])"
        ))?;
        binaries.push(format!("//{dir}:terragrunt"));
    }
    site.write_build(".", &format!("terraform_stack(name = 'stack', binaries = {binaries:?})"))
}

/// All roots in `roots`, and a stack of the ten.
pub fn write_ours(bench: &Bench, site: &Site) -> Result<()> {
    for root in stack_roots().chain([LARGE, REGIONS].map(String::from)) {
        let dir = format!("roots/{root}");
        write_root(bench, site, &dir, &resources(&root, "ours"))?;
        site.write_build(&dir, &format!(
            "terraform_module(name = 'module', srcs = ['main.tf'], deps = ['@tf//{dir}'])\nterraform_binary(name = 'run', root = ':module')"
        ))?;
    }
    let binaries: Vec<_> = stack_roots().map(|root| format!("//roots/{root}:run")).collect();
    site.write_build("roots", &format!("terraform_stack(name = 'stack', binaries = {binaries:?})"))
}

/// The ten roots in `roots` for Terragrunt, and three in `native`.
pub fn write_theirs(bench: &Bench, site: &Site) -> Result<()> {
    for root in stack_roots() {
        write_root(bench, site, &format!("roots/{root}"), &resources(&root, "theirs"))?;
        site.write(&format!("roots/{root}/terragrunt.hcl"), "")?;
    }
    for (root, owner) in [(FIRST, "ours"), (LARGE, "ours"), (REGIONS, "theirs")] {
        write_root(bench, site, &format!("native/{root}"), &resources(root, owner))?;
    }
    Ok(())
}

/// Those of our stack, and those of Terragrunt's.
pub fn buckets() -> impl Iterator<Item = String> {
    stack_roots().flat_map(|root| ["ours", "theirs"].map(|owner| bucket(&root, owner)))
}

fn stack_roots() -> impl Iterator<Item = String> {
    (0..COUNT).map(|number| format!("root{number}"))
}

fn bucket(root: &str, owner: &str) -> String {
    format!("{owner}-{root}")
}

fn resources(root: &str, owner: &str) -> String {
    let text = match root {
        LARGE => MANY_RESOURCES.to_owned(),
        REGIONS => {
            let others =
                ["eu-west-1", "ap-south-1"].map(|name| BUCKET_IN_REGION.replace("REGION", name));
            format!("{BUCKET}{}", others.concat())
        }
        _ => BUCKET.to_owned(),
    };
    text.replace("NAME", &bucket(root, owner))
}

fn write_root(bench: &Bench, site: &Site, dir: &str, resources: &str) -> Result<()> {
    site.write(&format!("{dir}/main.tf"), &format!("{BACKEND}{PROVIDER}{resources}"))?;
    write_lock(bench, site, dir)
}

fn write_lock(bench: &Bench, site: &Site, dir: &str) -> Result<()> {
    let lock = bench.aws.lock_entry("registry.terraform.io");
    site.write(&format!("{dir}/.terraform.lock.hcl"), &lock)
}
