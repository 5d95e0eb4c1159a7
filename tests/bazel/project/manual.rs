//! The manual's snippets, messages and links are true.

use super::{snippet, snippets, source, sources};
use crate::context::BazelContext;
use support::{provider, requiring};

/// The snippets that come from no example, by a text in each. A test runs each, except Gazelle's,
/// which needs the Bazel Central Registry.
const RUN_BY_TESTS: [&str; 7] = [
    "git_override(",
    "terraform.discover(",
    "gazelle_binary(",
    "terraform_provider(",
    "terraform_external_module(",
    "vars = {",
    "backend_config_files",
];

fn pages() -> Vec<(String, String)> {
    sources(|name| name == "README.md" || (name.starts_with("docs/") && name.ends_with(".md")))
}

/// Without comments, and without what formatting may change.
fn bare(starlark: &str) -> String {
    let code = starlark.lines().flat_map(|line| line.split('#').next());
    code.flat_map(str::split_whitespace).collect::<String>().replace(",)", ")").replace(",]", "]")
}

#[test]
fn every_starlark_snippet_is_from_an_example_or_is_run() {
    let examples: String =
        sources(|name| name.starts_with("examples/")).iter().map(|(_, text)| bare(text)).collect();
    for (name, page) in pages().into_iter().filter(|(name, _)| name != "README.md") {
        for block in snippets(&page, "starlark") {
            let is_run = RUN_BY_TESTS.iter().any(|text| block.contains(text));
            assert!(is_run || examples.contains(&bare(&block)), "{name}:\n{block}");
        }
    }
    assert!(source("examples/testing/.bazelrc").contains(&snippet(
        "docs/testing.md",
        "text",
        "--aspects"
    )));
}

#[test]
fn the_snippets_that_no_example_has_work() {
    let context = BazelContext::new("tofu");
    let as_tofu = |page: &str, text: &str| {
        snippet(page, "starlark", text)
            .replace("terraform_", "tofu_")
            .replace("terraform.", "tofu.")
    };
    context.tags(&(as_tofu("docs/remote-modules.md", "vars = {") + "use_repo(tofu, 'deps')"));
    context.write(
        "acme_vpc/modules/vpc/main.tf",
        "output \"from\" { value = \"the external module\" }",
    );
    context.package("acme_vpc", &as_tofu("docs/remote-modules.md", "terraform_external_module("));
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
        as_tofu("docs/modules.md", "terraform_provider("),
        // A local backend has no key.
        as_tofu("docs/running.md", "backend_config_files").replace("\"key\"", "\"path\""),
    ));
    context.bazel("run //app:providers_lock.update").passes();
    context.bazel("run //app:prod -- plan").passes().says("a b 3 5.13.0 prod the external module");
}

#[test]
fn every_message_in_the_troubleshooting_page_exists() {
    let is_product = |name: &str| {
        ["crates/", "terraform/"].iter().any(|dir| name.starts_with(dir))
            && (name.ends_with(".rs") || name.ends_with(".bzl"))
    };
    let code: String = sources(is_product).into_iter().map(|(_, text)| text).collect();
    let page = source("docs/troubleshooting.md");
    let ours = page.split("## From Bazel").next().unwrap();
    let messages: Vec<_> =
        ours.lines().filter_map(|line| line.strip_prefix("| `")?.split("` |").next()).collect();
    assert!(messages.len() > 20);
    let missing: Vec<_> = messages
        .iter()
        .flat_map(|message| message.split('…'))
        .filter(|part| !code.contains(part.trim()))
        .collect();
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (name, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let this = testkit::checkout().join(&name);
            let target = if file.is_empty() { this } else { this.with_file_name(file) };
            assert!(target.exists(), "{name}: {link}");
            let is_anchor = |heading: &str| {
                let words = heading.trim_start_matches('#').trim().to_lowercase();
                heading.starts_with('#')
                    && words
                        .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
                        .replace(' ', "-")
                        == anchor
            };
            assert!(
                anchor.is_empty() || fs_err::read_to_string(target).unwrap().lines().any(is_anchor),
                "{name}: {link}"
            );
        }
    }
}
