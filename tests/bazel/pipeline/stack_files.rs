//! From a repository of Terragrunt stack files to reviewed changes, with a catalog here and one in git.

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use support::{GitRepository, TOOLBOX, adoption::DISCOVER, snapshot};

const STACK: &str = "run @rules_terraform//terraform:stack --";
const GENERATE: &str = "run @rules_terraform//terraform:generate --";
const LIVE: &str = "live/terragrunt.stack.hcl";
const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n\n";
const ECHO: &str = "variable \"text\" {}\nresource \"terraform_data\" \"a\" { input = var.text }\noutput \"text\" { value = terraform_data.a.output }\n";

const ROOT_FILE: &str = r#"remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { address = "$URL/state/${path_relative_to_include()}" }
}
"#;

const STACK_FILE: &str = r#"locals {
  settings = read_terragrunt_config("../settings.hcl").locals
}

unit "own" {
  source = "../catalog/own"
  path   = "own"
  values = { text = local.settings.own }
}

unit "spare" {
  source = "../catalog/spare"
  path   = "more/späre"
}

stack "region" {
  source = "github.com/acme/catalog//stacks/region?ref=main"
  path   = "eu"
  values = { db = local.settings.db, web = "web" }
}
"#;

const REGION: &str = r#"unit "db" {
  source = "github.com/acme/catalog//units/db?ref=main"
  path   = "db"
  values = { text = values.db }
}

unit "web" {
  source = "./templates/web"
  path   = "web"
  values = { text = values.web }
}
"#;

const WEB: &str = r#"dependency "db" {
  config_path  = "../db"
  mock_outputs = { text = "mock" }
}

inputs = { text = "${values.text} on ${dependency.db.outputs.text}" }
"#;

fn adopt(context: &BazelContext) -> GitRepository<'_> {
    context.tags(DISCOVER);
    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    let catalog = GitRepository::new(context, "acme/catalog");
    let source = "terraform {\n  source = \"github.com/acme/catalog//modules/echo?ref=main\"\n}\n";
    catalog.commit(&[
        ("modules/echo/main.tf", ECHO),
        ("units/db/terragrunt.hcl", &format!("{INCLUDE}{source}inputs = values\n")),
        ("stacks/region/terragrunt.stack.hcl", REGION),
        ("stacks/region/templates/web/terragrunt.hcl", &format!("{INCLUDE}{WEB}")),
        ("stacks/region/templates/web/main.tf", "module \"a\" {\n  source = \"./echo\"\n  text = var.text\n}\nvariable \"text\" {}\noutput \"text\" { value = module.a.text }\n"),
        ("stacks/region/templates/web/echo/main.tf", ECHO),
    ]);
    catalog.serve_archives(&["main"]);
    context.write(".gitignore", "/bazel-*\n.terragrunt-stack\n.terragrunt-cache\n");
    context.write("root.hcl", ROOT_FILE);
    context.write("settings.hcl", "locals {\n  db  = \"db\"\n  own = \"own\"\n}\n");
    context.write(LIVE, STACK_FILE);
    let echo =
        format!("{INCLUDE}terraform {{\n  source = \"${{get_repo_root()}}/modules//echo\"\n}}\n\n");
    context.write("catalog/own/terragrunt.hcl", &format!("{echo}inputs = values\n"));
    context
        .write("catalog/spare/terragrunt.hcl", &format!("{echo}inputs = {{ text = \"spare\" }}\n"));
    let module = "variable \"text\" {}\n\nresource \"null_resource\" \"a\" {\n  triggers = { text = var.text }\n}\n";
    context.write("modules/echo/main.tf", module);
    git(context, "init --quiet --initial-branch=main");
    context.bazel(GENERATE).passes().says("units: 4, templates: 2");
    context.bazel("run @rules_terraform//terraform:lock").passes();
    commit_all(context);
    catalog
}

/// Each affected root with its reasons, then the orphans and what has no target. Undoes the change.
fn affected(context: &BazelContext) -> String {
    let outcome = context.bazel("run @rules_terraform//terraform:affected -- -base=main -json");
    let answer: Value = serde_json::from_str(&outcome.passes().stdout).unwrap();
    let list = |name: &str| answer[name].as_array().unwrap().iter();
    let mut lines =
        Vec::from_iter(list("affected").map(|it| format!("{} {}", it["label"], it["reasons"])));
    lines.extend(list("orphaned").map(|it| format!("orphaned {} {}", it["label"], it["state"])));
    lines.extend(list("without_target").map(|dir| format!("without target {dir}")));
    git(context, "checkout --quiet -- .");
    lines.join("\n")
}

#[test]
#[ignore = "slow"]
fn generated_units_are_applied_at_their_native_keys_and_a_change_affects_only_its_own() {
    let context = &BazelContext::new("terraform");
    let catalog = adopt(context);
    context.bazel("test //...").passes();
    context.bazel(&format!("{STACK} apply -auto-approve")).passes();
    let web = context.remote.state("live/.terragrunt-stack/eu/.terragrunt-stack/web").unwrap();
    assert!(web.to_string().contains("web on db"), "{web}");
    assert_eq!(git(context, "status --porcelain"), "");

    context.edit(LIVE, "web = \"web\"", "web = \"www\"");
    context.edit("settings.hcl", "\"own\"", "\"mine\"");
    snapshot!(context, affected(context), @r#"
    "//live:eu.web" ["live/terragrunt.stack.hcl gives it other values"]
    "//live:own" ["live/terragrunt.stack.hcl gives it other values"]
    "#);
    context.edit("catalog/spare/terragrunt.hcl", "\"spare\"", "\"extra\"");
    let new = "unit \"new\" {\n  source = \"../catalog/spare\"\n  path = \"new\"\n}\n";
    context.write(LIVE, &format!("{STACK_FILE}{new}"));
    snapshot!(context, affected(context), @r#"
    "//live:more.sp_re" ["catalog/spare/terragrunt.hcl has changed"]
    without target "live/.terragrunt-stack/new"
    "#);

    // The other units do not need the source of this one.
    context.edit(LIVE, "region?ref=main", "region?ref=other");
    snapshot!(context, affected(context), @r#"
    "//live:eu.db" ["live/terragrunt.stack.hcl has changed, and its source is not the declared one, or cannot be generated here"]
    "//live:eu.web" ["live/terragrunt.stack.hcl has changed, and its source is not the declared one, or cannot be generated here"]
    orphaned "//live:eu.db" "http address=[URL]/state/live/.terragrunt-stack/eu/.terragrunt-stack/db"
    orphaned "//live:eu.web" "http address=[URL]/state/live/.terragrunt-stack/eu/.terragrunt-stack/web"
    "#);

    // Neither a run nor generate follows the branch.
    catalog.commit(&[("stacks/region/terragrunt.stack.hcl", "broken {")]);
    context.bazel(&format!("{GENERATE} -check")).passes().never_says("warning");
}

#[test]
#[ignore = "slow"]
fn a_unit_that_its_stack_file_has_lost_is_a_removed_root() {
    let context = &BazelContext::new("terraform");
    adopt(context);
    context.bazel(&format!("{STACK} apply -auto-approve")).passes();
    // This leaves copies of the templates' BUILD files in the checkout.
    context.native_terragrunt("live", "stack generate").passes();
    let web = "live/.terragrunt-stack/eu/.terragrunt-stack/web";
    context.native_terragrunt(web, "plan -detailed-exitcode").exits(0);
    context.bazel("build //...").passes();

    let spare = "unit \"spare\" {\n  source = \"../catalog/spare\"\n  path   = \"more/späre\"\n}\n";
    context.edit(LIVE, spare, "");
    context.bazel(GENERATE).passes().says("units: 3, templates: 2");
    context
        .bazel(&format!("{STACK} plan -affected=main"))
        .says("//live:more.sp_re is removed")
        .says("still has resources")
        .never_says("//live:own");
    context
        .bazel(&format!("{STACK} apply -affected=main -destroy-removed -auto-approve"))
        .passes()
        .says("1 destroyed");
    let state = context.remote.state("live/.terragrunt-stack/more/sp%C3%A4re").unwrap();
    assert!(!state.to_string().contains("null_resource"), "{state}");
}

#[test]
#[ignore = "slow"]
fn a_new_block_is_named_and_a_lost_one_leaves_the_state_in_terragrunts_own_cache() {
    let context = &BazelContext::new("terraform");
    context.tags(DISCOVER);
    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    context.write(".gitignore", "/bazel-*\n.terragrunt-stack\n.terragrunt-cache\n");
    context.write("catalog/terragrunt.hcl", "inputs = values\n");
    context.write("catalog/main.tf", ECHO);
    let write = |paths: &[&str]| {
        let block = |path| {
            format!(
                "unit {path:?} {{\n  source = \"../catalog\"\n  path = {path:?}\n  values = {{ text = \"a\" }}\n}}\n"
            )
        };
        context.write(LIVE, &String::from_iter(paths.iter().map(block)));
    };
    write(&["kept", "lost"]);
    git(context, "init --quiet --initial-branch=main");
    context.bazel(GENERATE).passes();
    context.bazel("run @rules_terraform//terraform:lock").passes();
    commit_all(context);
    context.native_terragrunt("live", "stack run --non-interactive -- apply").passes();

    write(&["kept", "lost", "new"]);
    context.bazel(&format!("{STACK} plan")).says("live/.terragrunt-stack/new, which has no target");

    write(&["kept", "renamed"]);
    context.bazel(GENERATE).passes();
    context
        .bazel(&format!("{STACK} apply -affected=main -auto-approve"))
        .fails()
        .says("//live:lost is removed")
        .says("still has resources")
        .never_says("1 added");

    write(&["kept"]);
    context.bazel(GENERATE).passes();
    context
        .bazel(&format!("{STACK} apply -affected=main -destroy-removed -auto-approve"))
        .passes()
        .says("1 destroyed");
    context.bazel(&format!("{STACK} plan -affected=main")).says("has no resources");
}
