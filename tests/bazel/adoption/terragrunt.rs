//! From a Terragrunt repository with no BUILD file to a reviewed apply.

use super::*;
use crate::context::TESTS_FAILED;
use support::{GitRepository, TOOLBOX, remote_modules::publish};

with_both_engines!(
    #[ignore = "slow"]
    remote_sources_are_fetched_once_and_plan_as_they_do_natively
);

fn write_unit(context: &BazelContext, name: &str, source: &str, rest: &str) {
    let include = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
    context.write(
        &format!("live/{name}/terragrunt.hcl"),
        &format!("{include}\nterraform {{\n  source = \"{source}\"\n}}\n{rest}"),
    );
}

fn remote_sources_are_fetched_once_and_plan_as_they_do_natively(context: &BazelContext) {
    context.tags(DISCOVER);
    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    context.write(
        "root.hcl",
        r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_parent_terragrunt_dir()}/state/${path_relative_to_include()}.tfstate" }
}
"#,
    );
    publish(context, "acme/name/null", "1.0.0", "output \"path\" { value = path.module }\n");
    let main = r#"
        module "near" { source = "../near" }
        module "far" { source = "acme/name/null" }
        resource "null_resource" "a" {}
        output "all" { value = [module.near.path, module.far.path, file(".hidden")] }
    "#;
    let repository = GitRepository::new(context, "acme/modules");
    repository.commit(&[
        ("net/main.tf", main),
        ("net/.hidden", "seen"),
        ("near/main.tf", "output \"path\" { value = path.module }\n"),
    ]);
    repository.git("tag v1");
    repository.serve_archives(&["v1"]);
    write_unit(context, "net", "git::https://github.com/acme/modules.git//net?ref=v1", "");
    write_unit(
        context,
        "named",
        "tfr:///acme/name/null?version=1.0.0",
        "\ndependency \"net\" {\n  config_path = \"../net\"\n}\n",
    );

    generate(context, "").passes().says("units: 2");
    lock(context, "").passes();
    assert!(context.read("live/net/.terraform.lock.hcl").contains("hashicorp/null"));
    context.bazel("test //...").passes().says("5 tests pass");
    context.bazel("build //...").passes();
    context.requests();
    let changes = |outcome: Outcome| {
        outcome
            .passes()
            .stdout
            .split_once("Changes to Outputs")
            .unwrap()
            .1
            .split("\n\n")
            .next()
            .unwrap()
            .to_owned()
    };
    let ours = changes(context.bazel("run //live/net:terragrunt -- plan -no-color"));
    context
        .bazel("run @rules_terraform//$E:stack -- apply -auto-approve")
        .passes()
        .says("//live/named:terragrunt applied");
    assert_eq!(context.requests(), [""; 0]);
    context.remove("state");
    assert_eq!(ours, changes(context.native_terragrunt("live/net", "plan -no-color")));

    // Terragrunt's own copy now holds a BUILD file too.
    context.edit("root.hcl", "backend  =", "backend =");
    context
        .bazel("test //... --test_output=errors")
        .exits(TESTS_FAILED)
        .says("+  backend  = \"local\"")
        .never_says(".terragrunt-cache");
    context.bazel("run @rules_terraform//$E:terragrunt -- hcl fmt").passes();
    assert!(context.read("root.hcl").contains("backend  ="));
}
