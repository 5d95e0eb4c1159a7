//! Where a Terragrunt unit keeps its state is known without building it, now and at the base.

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use std::collections::BTreeMap;
use support::{Outcome, TOOLBOX, snapshot};

const AFFECTED: &str = "run @rules_terraform//terraform:affected -- -base=main -json";
const STACK: &str = "run @rules_terraform//terraform:stack --";
const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = \"one\" }\n";
const INCLUDE: &str = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n";

fn remote_state(backend: &str, config: &str) -> String {
    format!(
        "remote_state {{\nbackend = \"{backend}\"\nconfig = {{ {config} }}\n\
         generate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n}}\n"
    )
}

fn at(key: &str) -> String {
    remote_state("http", &format!("address = \"$URL/state/{key}\""))
}

fn backend(settings: &str) -> String {
    format!("terraform {{\nbackend \"http\" {{\n{settings}\n}}\n}}\n")
}

fn generate(name: &str, contents: &str) -> String {
    format!(
        "generate \"{name}\" {{\npath = \"{name}.tf\"\nif_exists = \"overwrite\"\ncontents = <<EOT\n{contents}\nEOT\n}}\n"
    )
}

fn for_init(arguments: &str) -> String {
    format!(
        "terraform {{\nextra_arguments \"a\" {{\ncommands = [\"init\"]\narguments = [{arguments}]\n}}\n}}\n"
    )
}

fn unit(context: &BazelContext, dir: &str, config: &str, main: &str, attributes: &str) {
    context.write(&format!("{dir}/terragrunt.hcl"), config);
    context.write(&format!("{dir}/main.tf"), main);
    context.write(
        &format!("{dir}/BUILD.bazel"),
        &format!(
            "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\n\
             terragrunt_binary(name = 'run', visibility = ['//visibility:public'], {attributes})\n"
        ),
    );
}

fn repository() -> BazelContext {
    let context = BazelContext::new("terraform");
    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    context.write(".gitignore", "/bazel-*\n*.tfstate*\n");
    git(&context, "init --quiet --initial-branch=main");
    context
}

fn orphans(outcome: &Outcome) -> Vec<Value> {
    let answer: Value = serde_json::from_str(&outcome.passes().stdout).unwrap();
    answer["orphaned"].as_array().unwrap().clone()
}

/// A line for each orphan, with its old address, and its new one or its heir.
fn lines(orphans: &[Value]) -> String {
    let line = |orphan: &Value| {
        let fields = ["label", "state", "new_state", "taken_over_by"];
        Vec::from_iter(fields.iter().filter_map(|name| orphan[name].as_str())).join(" | ") + "\n"
    };
    orphans.iter().map(line).collect()
}

#[test]
fn a_new_key_orphans_a_state_and_a_taken_one_is_refused() {
    let context = &repository();
    context.write("live/root.hcl", &at("old/${path_relative_to_include()}"));
    unit(context, "live/app", INCLUDE, RESOURCE, "");
    unit(context, "other", &at("other"), RESOURCE, "");
    commit_all(context);

    context.edit("live/root.hcl", "old/", "new/");
    snapshot!(context, lines(&orphans(&context.bazel(AFFECTED))), @"//live/app:run | http address=[URL]/state/old/app | http address=[URL]/state/new/app");

    context.edit("live/root.hcl", "new/${path_relative_to_include()}", "other");
    context
        .bazel(&format!("{STACK} apply -affected=main -auto-approve"))
        .fails()
        .says("//live/app:run and //other:run keep their state in the same place");
    assert!(context.remote.state("other").is_none());
}

/// Each unit is applied, so the real Terragrunt and engine show where its state is.
#[test]
#[ignore = "slow"]
fn a_removed_unit_has_the_address_at_which_it_was_applied() {
    let context = &repository();
    let address = |key: &str| format!("address = \"$URL/state/{key}\"");
    let with_backend = |settings: &str| backend(settings) + RESOURCE;
    let named = "${basename(get_repo_root())}-${get_path_from_repo_root()}";
    unit(context, "u/named", &at(named), RESOURCE, "");
    unit(context, "u/generated", &generate("b", &backend(&address("generated"))), RESOURCE, "");
    unit(context, "u/own", "", &with_backend(&address("own")), "");
    let merged = "remote_state {\nbackend = \"http\"\nconfig = { retry_max = 1 }\n}\n";
    unit(context, "u/merged", merged, &with_backend(&address("merged")), "");
    let flag = for_init("\"-backend-config=address=$URL/state/flag\"");
    unit(context, "u/flag", &(at("beaten") + &flag), RESOURCE, "");
    let file = for_init("\"-backend-config\", \"${get_terragrunt_dir()}/state.conf\"");
    unit(context, "u/file", &file, &with_backend(""), "");
    context.write("u/file/state.conf", &address("file"));
    unit(context, "u/env", &at("${get_env(\"KEY\")}"), RESOURCE, "env = {'KEY': 'env'}");
    unit(context, "u/none", "", RESOURCE, "workspace = 'blue'");
    let whole = remote_state("local", "path = \"${get_repo_root()}/whole.tfstate\"");
    unit(context, "u/whole", &whole, RESOURCE, "");
    context.write("module/main.tf", &with_backend(&address("source")));
    context.package("module", "$E_module(name = 'module', srcs = ['main.tf'])");
    let source = "terraform { source = \"../../module\" }\n";
    unit(context, "u/source", source, "", "source = '../../module', deps = ['//module']");
    context.remove("u/source/main.tf");
    let dependent = remote_state("local", "path = \"${get_repo_root()}/dependent.tfstate\"")
        + "dependency \"a\" { config_path = \"../../plain\" }\n\
           inputs = { a = dependency.a.outputs.id }\n"
        + &generate("more", "locals { a = \"${dependency.a.outputs.id}\" }");
    unit(context, "u/dependent", &dependent, RESOURCE, "dependencies = ['//plain:run']");
    context.root("plain", &with_backend(&address("plain")), "");
    unit(context, "u/empty", &at("empty"), "output \"a\" { value = 1 }\n", "");
    unit(context, "u/moved", &at("moved"), RESOURCE, "");
    commit_all(context);
    context.bazel(&format!("{STACK} apply -auto-approve")).passes();
    let checked = context.bazel(&format!("{STACK} check //u/...")).passes().stdout.clone();
    let built = BTreeMap::from_iter(checked.lines().filter_map(|line| line.split_once(": ")));

    git(context, "mv u/moved heir");
    git(context, "rm --quiet -r u");
    let found = orphans(&context.bazel(AFFECTED));
    assert_eq!(found.len(), built.len());
    for orphan in &found {
        let [label, state] = ["label", "state"].map(|name| orphan[name].as_str().unwrap());
        assert_eq!(state, built[label]);
        let stored = match state.strip_prefix("local path=") {
            Some(file) => Some(context.read(file)),
            None => context.remote.state(state.split_once("/state/").unwrap().1),
        };
        assert!(stored.is_some_and(|state| state.contains("outputs")), "{label}: {state}");
    }

    let planned = context.bazel(&format!("{STACK} plan -affected=main"));
    planned.passes().never_says("cannot be read").never_says("unknown address");
    planned.says("//u/moved:run is removed. //heir:run takes over its state");
    planned.says("/state/empty has no resources");
    for state in
        ["/state/flag", "path=dependent.tfstate", "path=whole.tfstate", "blue/terraform.tfstate"]
    {
        planned.says(&format!("{state} still has resources"));
    }
}

#[test]
#[ignore = "slow"]
fn an_address_that_only_a_run_can_tell_is_not_guessed() {
    let context = &repository();
    // Where a dependency cannot be evaluated, Terragrunt renders its mocks.
    unit(context, "net", &at("${get_env(\"KEY\")}"), RESOURCE, "env = {'KEY': 'net'}");
    let dependency =
        |more: &str| format!("dependency \"a\" {{\nconfig_path = \"../../net\"\n{more}\n}}\n");
    let mocks = "mock_outputs = { id = \"mock\" }";
    let merged = format!("{mocks}\nmock_outputs_merge_strategy_with_state = \"shallow\"");
    let key = "${dependency.a.outputs.id}";
    let in_file = generate("b", &backend(&format!("address = \"$URL/state/{key}\"")));
    let in_flag =
        at("beaten") + &for_init(&format!("\"-backend-config=address=$URL/state/{key}\""));
    for (name, config) in [
        ("output", dependency("") + &at(key)),
        ("mock", dependency(mocks) + &at(key)),
        ("merged", dependency(&merged) + &at(key)),
        ("nested", dependency("") + &at("${dependency.a.outputs.id.inner}")),
        ("fallback", dependency("") + &at("${try(dependency.a.outputs.id, \"none\")}")),
        ("file", dependency(mocks) + &in_file),
        ("flag", dependency("") + &in_flag),
        ("known", dependency(mocks) + &at("known") + "inputs = { a = dependency.a.outputs.id }\n"),
    ] {
        unit(context, &format!("u/{name}"), &config, RESOURCE, "dependencies = ['//net:run']");
    }
    unit(context, "u/failing", &at("${run_cmd(\"false\")}"), RESOURCE, "");
    context.write("tools/login.sh", "#!/bin/sh\necho '{\"ACCOUNT\": \"right\"}'\n");
    context.package("tools", "exports_files(['login.sh'])");
    let login = "env_from = '//tools:login.sh'";
    unit(context, "u/account", &at("${get_env(\"ACCOUNT\")}"), RESOURCE, login);
    unit(context, "u/login", &at("login"), RESOURCE, login);
    commit_all(context);

    git(context, "rm --quiet -r u");
    context.build("@rules_terraform//terraform:affected");
    let mut command =
        context.binary("external/rules_terraform+/terraform/affected", "-base=main -json");
    snapshot!(context, lines(&orphans(&Outcome::of(command.env("ACCOUNT", "wrong")))), @r"
    //u/account:run | an unknown address (Terragrunt cannot evaluate it without its login)
    //u/failing:run | an unknown address (Terragrunt cannot evaluate it here)
    //u/fallback:run | an unknown address (its address may depend on a dependency's outputs, or on its login)
    //u/file:run | an unknown address (its address may depend on a dependency's outputs, or on its login)
    //u/flag:run | an unknown address (its address may depend on a dependency's outputs, or on its login)
    //u/known:run | http address=[URL]/state/known
    //u/login:run | http address=[URL]/state/login
    //u/merged:run | an unknown address (its address may depend on a dependency's outputs, or on its login)
    //u/mock:run | an unknown address (its address may depend on a dependency's outputs, or on its login)
    //u/nested:run | an unknown address (its address may depend on a dependency's outputs, or on its login)
    //u/output:run | an unknown address (its address may depend on a dependency's outputs, or on its login)
    ");
    assert_eq!(git(context, "status --short --ignored net"), "");
}

#[test]
#[ignore = "slow"]
fn a_shared_address_is_refused_whichever_root_is_selected() {
    let context = &repository();
    unit(context, "unit", &at("shared"), RESOURCE, "");
    context.root("plain", &(backend("address = \"$URL/state/shared\"") + RESOURCE), "");
    context.package("", "$E_stack(name = 'infra', binaries = ['//plain:run'])");
    commit_all(context);
    context.edit("plain/main.tf", "one", "two");
    for line in [
        format!("{STACK} plan //plain:run"),
        format!("{STACK} plan //unit:run"),
        format!("{STACK} check //plain:run"),
        format!("{STACK} plan -affected=main"),
        "run //:infra -- plan -affected=main".to_owned(),
    ] {
        context
            .bazel(&line)
            .fails()
            .says("//plain:run and //unit:run keep their state in the same");
    }
}
