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

/// How many roots the chain has.
pub const CHAIN_LENGTH: usize = 4;

/// For MODULE.bazel. It gives each root its providers as `@tf//<directory>`.
pub const DISCOVERY: &str = "terraform.discover(name = 'tf')\nuse_repo(terraform, 'tf')";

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

/// A root of the chain. A new `local.upstream` and a new `var.round` each update the bucket and replace one
/// resource, but only the first changes the output.
const LINK: &str = r#"
variable "round" {}
resource "aws_s3_bucket" "assets" {
  bucket = "NAME"
  tags   = { round = var.round, upstream = local.upstream }
}
resource "terraform_data" "private" {
  triggers_replace = var.round
}
resource "terraform_data" "exported" {
  triggers_replace = local.upstream
}
output "id" {
  value = terraform_data.exported.id
}
"#;

const UPSTREAM_OF_FIRST_LINK: &str = r#"
variable "release" {}
locals {
  upstream = var.release
}
"#;

const UPSTREAM_OF_LATER_LINK: &str = r#"
data "terraform_remote_state" "previous" {
  backend = "local"
  config  = { path = "../PREVIOUS/terraform.tfstate" }
}
locals {
  upstream = data.terraform_remote_state.previous.outputs.id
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
        write_our_root(bench, site, &format!("roots/{root}"), &resources(&root, "ours"))?;
    }
    write_stack(site, "roots", stack_roots())
}

/// A stack in `chain`, each of whose roots reads the state of the one before.
pub fn write_chain(bench: &Bench, site: &Site) -> Result<()> {
    for number in 0..CHAIN_LENGTH {
        let upstream = match number {
            0 => UPSTREAM_OF_FIRST_LINK.to_owned(),
            _ => UPSTREAM_OF_LATER_LINK.replace("PREVIOUS", &link(number - 1)),
        };
        let root = link(number);
        let resources = upstream + &LINK.replace("NAME", &bucket(&root, "ours"));
        write_our_root(bench, site, &format!("chain/{root}"), &resources)?;
    }
    write_stack(site, "chain", (0..CHAIN_LENGTH).map(link))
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

/// The name of a root in the chain.
pub fn link(number: usize) -> String {
    format!("link{number}")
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

/// `roots` are directories in `dir`.
fn write_stack(site: &Site, dir: &str, roots: impl Iterator<Item = String>) -> Result<()> {
    let binaries: Vec<_> = roots.map(|root| format!("//{dir}/{root}:run")).collect();
    site.write_build(dir, &format!("terraform_stack(name = 'stack', binaries = {binaries:?})"))
}

fn write_our_root(bench: &Bench, site: &Site, dir: &str, resources: &str) -> Result<()> {
    write_root(bench, site, dir, resources)?;
    site.write_build(dir, &format!(
        "terraform_module(name = 'module', srcs = ['main.tf'], deps = ['@tf//{dir}'])\nterraform_binary(name = 'run', root = ':module')"
    ))
}

fn write_root(bench: &Bench, site: &Site, dir: &str, resources: &str) -> Result<()> {
    site.write(&format!("{dir}/main.tf"), &format!("{BACKEND}{PROVIDER}{resources}"))?;
    write_lock(bench, site, dir)
}

fn write_lock(bench: &Bench, site: &Site, dir: &str) -> Result<()> {
    let lock = bench.aws.lock_entry("registry.terraform.io");
    site.write(&format!("{dir}/.terraform.lock.hcl"), &lock)
}
