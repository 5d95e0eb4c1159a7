//! The manual's snippets that come from no example.

use super::snippet;
use crate::context::BazelContext;
use support::{provider, requiring};

#[test]
fn the_snippets_that_no_example_has_work() {
    let context = BazelContext::new("tofu");
    let as_tofu = |page: &str, text: &str| {
        snippet(page, "starlark", text)
            .replace("terraform_", "tofu_")
            .replace("terraform.", "tofu.")
    };
    let external = "external = ['s3::https://s3.amazonaws.com/acme/vpc.zip'], vars =";
    let tag = as_tofu("docs/modules.md", "vars = {").replace("vars =", external);
    context.tags(&(tag + "use_repo(tofu, 'deps')"));
    context.write(
        "acme_vpc/modules/vpc/main.tf",
        "output \"from\" { value = \"the external module\" }",
    );
    context.package("acme_vpc", &as_tofu("docs/modules.md", "terraform_external_module("));
    context.write("app/main.tf", &(requiring(&[("example/custom", "1.0.0")]) + r#"
        terraform {
          backend "local" {}
        }
        variable "zones" {}
        variable "size" {}
        variable "vpc_version" {}
        module "vpc" { source = "s3::https://s3.amazonaws.com/acme/vpc.zip" }
        resource "null_resource" "a" { provider = custom }
        output "all" { value = join(" ", concat(var.zones, [var.size, var.vpc_version, terraform.workspace, module.vpc.from])) }
    "#));
    fs_err::copy(
        provider("null").program.as_ref().unwrap(),
        context.path("app/terraform-provider-custom"),
    )
    .unwrap();
    context.write("app/.terraform.lock.hcl", "");
    context.write("app/state.tfbackend", "");
    context.write("vars/prod.tfvars", "size = 3");
    context.write("vars/BUILD.bazel", "exports_files(['prod.tfvars'])");
    context.package("app", &format!(
        "{}{}tofu_module(name = 'app', srcs = ['main.tf'], lock = '.terraform.lock.hcl', deps = [':custom', '//acme_vpc:module', '@deps'])
         tofu_providers_lock(name = 'providers_lock.update', target = ':app')",
        as_tofu("docs/providers.md", "terraform_provider("),
        // A local backend has no key.
        as_tofu("docs/running.md", "backend_config_files").replace("\"key\"", "\"path\""),
    ));
    context.bazel("run //app:providers_lock.update").passes();
    context.bazel("run //app:prod -- plan").passes().says("a b 3 5.13.0 prod the external module");
}

#[test]
fn the_files_of_an_apply_reach_the_checkout() {
    let context = BazelContext::new("terraform");
    let main = r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" {
            command = "mkdir ../ansible && echo host > ../ansible/hosts.ini && echo key > kubeconfig"
          }
        }
    "#;
    context.write("app/main.tf", main);
    let binary = "terraform_binary(name = 'terraform', root = ':app', writes = ['kubeconfig'])\n";
    context.package("app", &format!("{binary}terraform_module(name = 'app', srcs = ['main.tf'])"));
    context.bazel("run //app:terraform -- apply -auto-approve").passes();
    let kept = ["ansible/hosts.ini", "app/kubeconfig"].map(|name| context.read(name));
    assert_eq!(kept, ["host\n", "key\n"]);
}

#[test]
fn the_snippet_for_another_release_runs_that_release() {
    let context = BazelContext::new("terraform");
    let text = snippet("docs/providers.md", "starlark", "terraform.release(");
    let (tag, module) = text.split_once('\n').unwrap();
    context.tags(tag);
    context.write("app/main.tf", "");
    context.package("app", &format!("{module}terraform_binary(name = 'run', root = ':app')"));
    context.bazel("run //app:run -- version").passes().says("v1.9.8");
}
