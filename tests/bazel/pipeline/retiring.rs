//! A root that a change deletes is in the headline, and is destroyed only if that is asked for.

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use support::{Outcome, TOOLBOX, snapshot};

const STACK: &str = "external/rules_terraform+/terraform/stack";
const DESTROY: &str = "apply -affected=main -destroy-removed -auto-approve";

fn resource(name: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{}}\noutput \"id\" {{ value = 1 }}\n")
}

fn main_of(name: &str) -> String {
    format!("terraform {{\n backend \"http\" {{ address = \"$URL/state/{name}\" }}\n}}\n")
        + &resource(name)
}

fn reading(name: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\nbackend = \"http\"\nconfig = {{ address = \"$URL/state/{name}\" }}\n}}\n\
         output \"{name}\" {{ value = data.terraform_remote_state.{name}.outputs.id }}\n"
    )
}

fn set(context: &BazelContext, dir: &str, attribute: &str) {
    let with_attribute = format!("name = 'run', {attribute},");
    context.edit(&format!("{dir}/BUILD.bazel"), "name = 'run',", &with_attribute);
}

fn stack(context: &BazelContext, line: &str) -> Outcome {
    Outcome::of(&mut context.binary(STACK, line))
}

/// Commits all to main, and applies it.
fn start(context: &BazelContext, patterns: &str) {
    context.write(".gitignore", "/review\n/summary.*\n/bazel-*\n");
    git(context, "init --quiet --initial-branch=main");
    commit_all(context);
    let line = format!("run @rules_terraform//terraform:stack -- apply -auto-approve {patterns}");
    context.bazel(&line).passes();
    git(context, "switch --quiet --create change");
}

fn has_resources(context: &BazelContext, state: &str) -> bool {
    context.remote.state(state).is_some_and(|state| state.contains("terraform_data"))
}

/// The states that have been written since the last call, in order.
fn written_states(context: &BazelContext) -> String {
    let mut requests = context.remote.take_requests();
    requests.retain(|request| request.method == "POST");
    let mut names = Vec::from_iter(requests.iter().map(|is| is.path.replace("/state/", "")));
    names.dedup();
    names.join(" ")
}

/// `web` reads `queue`, which takes an output of `db`, which reads `net`.
#[test]
fn deleted_roots_are_destroyed_in_order_and_only_when_asked() {
    let context = &BazelContext::new("terraform");
    context.root("net", &main_of("net"), "");
    context.root("db", &(main_of("db") + &reading("net")), "");
    context.add_targets("db", "$E_output(name = 'id', binary = ':run')");
    context.root("queue", &(main_of("queue") + "variable \"db\" {}\n"), "");
    set(context, "queue", "inputs_from = {'db': '//db:id'}");
    context.root("web", &(main_of("web") + &reading("queue")), "");
    start(context, "");

    git(context, "rm --quiet -r db queue");
    let line = "plan -affected=main -detailed-exitcode -summary=summary.md -only=//db:run";
    stack(context, line).exits(2).says("there is no root to run");
    snapshot!(context, context.read("summary.md"), @r"
    ## Plan

    **2 deleted roots still have resources.**

    Commit `[ID]`, with uncommitted edits.

    ### Left without a root

    - `//db:run` is removed. Its state at `http address=[URL]/state/db` still has resources. Destroy them with a stack's `-destroy-removed`, or move the state to another root
    - `//queue:run` is removed. Its state at `http address=[URL]/state/queue` still has resources. Destroy them with a stack's `-destroy-removed`, or move the state to another root
    ");

    context.write("web/main.tf", &main_of("web"));
    context.edit("net/main.tf", "value = 1", "value = 2");
    commit_all(context);
    written_states(context);
    stack(context, "plan -affected=main -destroy-removed -out=review").passes().never_says("cycle");
    let summary = context.read("review/summary.md");
    assert!(summary.contains("2 to destroy") && !summary.contains("still ha"), "{summary}");

    stack(context, "apply review").passes().says("//db:run destroyed");
    assert_eq!(written_states(context), "web queue db net");
    assert!(!has_resources(context, "db") && !has_resources(context, "queue"));
    assert!(!context.path("db").exists());
}

#[test]
#[ignore = "slow"]
fn local_state_and_local_files_are_those_of_the_real_checkout() {
    let context = &BazelContext::new("tofu");
    let backup = "variable \"word\" {}\nresource \"terraform_data\" \"backup\" {\ninput = var.word\n\
        provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"echo ${self.input} > backup.txt\"\n}\n}\n";
    context.root("plain", backup, "");
    context.write("plain/.gitignore", "*.auto.tfvars\n");
    context.write("plain/mine.auto.tfvars", "word = \"kept\"\n");
    let local =
        |settings: &str| format!("terraform {{\n backend \"local\" {{\n{settings}\n}}\n}}\n");
    context.root("beside", &(local("path = \"../states/beside\"") + &resource("beside")), "");
    let settings = "path = \"../states/far\"\nworkspace_dir = \"../states/all\"";
    context.root("far", &(local(settings) + &resource("far")), "");
    context.root("own", &(resource("own") + "variable \"word\" {}\n"), "");
    set(context, "own", "local_var_files = ['own/mine.tfvars']");
    context.write("own/mine.tfvars", "word = \"a\"\n");
    context.root("lost", &resource("lost"), "");
    context.root("stays", &main_of("stays"), "");
    git(context, "init --quiet --initial-branch=main");
    context.write(".git/info/exclude", "mine.tfvars\n");
    start(context, "");

    git(context, "rm --quiet -r plain beside far own lost");
    context.remove("lost");
    stack(context, "plan -affected=main -destroy-removed -out=review")
        .fails()
        .says("its local state is not in this checkout");
    assert!(context.read("review/summary.md").contains("1 deleted root still has resources"));
    let applied = stack(context, "apply review");
    applied.fails().says("//lost:run failed");
    let states =
        ["plain/terraform.tfstate", "states/beside", "states/far", "own/terraform.tfstate"];
    for (root, state) in ["plain", "beside", "far", "own"].into_iter().zip(states) {
        applied.says(&format!("//{root}:run destroyed"));
        assert!(!context.read(state).contains("terraform_data"), "{state}");
    }
    assert_eq!(context.read("plain/backup.txt"), "kept\n");
    assert!(!context.path("beside").exists());

    let line = "plan -affected=main -destroy-removed -detailed-exitcode //beside/... //own/...";
    stack(context, line).passes().says("has no resources").never_says("are built from");
}

#[test]
#[ignore = "slow"]
fn a_unit_is_destroyed_unless_another_has_its_state() {
    let context = &BazelContext::new("tofu");
    context.remote.publish_tool(&TOOLBOX, "terragrunt").unwrap();
    let load = "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')\n";
    let binary = |name: &str| format!("terragrunt_binary(name = '{name}', engine = 'tofu')\n");
    let http = "backend \"http\" { address = \"$URL/state/${get_path_from_repo_root()}\" }";
    let local = "backend \"local\" { path = \"${get_terragrunt_dir()}/terraform.tfstate\" }";
    for (name, backend) in [("old", http), ("shared", http), ("disk", local), ("both", local)] {
        let contents = format!("terraform {{\n{backend}\n}}\n{}", resource(name));
        context.write(
            &format!("{name}/terragrunt.hcl"),
            &format!("generate \"all\" {{\npath = \"all.tf\"\nif_exists = \"overwrite\"\ncontents = <<EOT\n{contents}EOT\n}}\n"),
        );
        context.write(&format!("{name}/BUILD.bazel"), &(load.to_owned() + &binary("run")));
    }
    start(context, "");
    for name in ["shared", "both"] {
        context.add_targets(name, &binary("twin"));
    }
    commit_all(context);
    git(context, "branch --force main");

    git(context, "rm --quiet -r old disk");
    for name in ["shared", "both"] {
        context.edit(&format!("{name}/BUILD.bazel"), &binary("twin"), "");
    }
    stack(
        context,
        &format!(
            "{DESTROY} -only=//old:run -only=//disk:run -only=//shared:twin -only=//both:twin"
        ),
    )
    .passes()
    .says("//old:run destroyed")
    .says("//disk:run destroyed")
    .says("//shared:run takes over its state")
    .says("//both:run takes over its state");
    assert!(!has_resources(context, "old") && has_resources(context, "shared"));
    assert!(!context.read("disk/terraform.tfstate").contains("terraform_data"));
    assert!(context.read("both/terraform.tfstate").contains("terraform_data"));

    context.remove("disk");
    stack(context, &format!("{DESTROY} -only=//disk:run"))
        .fails()
        .says("its local state is not in this checkout");
}

#[test]
#[ignore = "slow"]
fn a_listed_stack_destroys_only_what_it_has_listed_and_is_gone() {
    let context = &BazelContext::new("terraform");
    for name in ["stays", "leaves", "old", "upstream"] {
        context.root(name, &main_of(name), "");
    }
    set(context, "old", "after = ['//upstream:run']");
    context.package(
        "",
        "$E_stack(name = 'inner', binaries = ['//stays:run', '//old:run'])
         $E_stack(name = 'infra', binaries = [':inner', '//leaves:run'])",
    );
    start(context, "");

    git(context, "rm --quiet -r old upstream");
    context.edit("BUILD.bazel", ", '//old:run'", "");
    context.edit("BUILD.bazel", ", '//leaves:run'", "");
    context
        .bazel("run //:infra -- plan -affected=main -destroy-removed -out=review")
        .passes()
        .says("//upstream:run is left out, because //:infra did not list it")
        .never_says("//leaves:run");
    let summary: Value = serde_json::from_str(&context.read("review/summary.json")).unwrap();
    assert_eq!(summary["orphaned"][0]["is_being_destroyed"], true);
    assert_eq!(summary["orphaned"][1]["resources"], "some");

    let apply = || Outcome::of(&mut context.binary("infra", "apply review"));
    let base = git(context, "rev-parse main");
    context.edit("review/review.json", base.trim(), &"1".repeat(40));
    apply().fails().says("this clone does not have it").says("git fetch origin 1111");
    context.edit("review/review.json", &"1".repeat(40), base.trim());

    context.root("late", &(main_of("late") + &reading("old")), "");
    apply().fails().says("its state is still read by //late:run");
    context.remove("late");

    apply().passes().says("//old:run destroyed");
    assert!(!has_resources(context, "old"));
    assert!(has_resources(context, "leaves") && has_resources(context, "upstream"));
    apply().passes().never_says("//old:run destroyed");
}

#[test]
#[ignore = "slow"]
fn a_root_that_may_still_be_needed_is_not_destroyed() {
    let context = &BazelContext::new("terraform");
    let deleted = ["read", "used", "moved", "renamed", "rare"];
    for name in deleted {
        context.root(name, &main_of(name), "");
    }
    set(context, "rare", "tags = ['manual']");
    context.root("reader", &(main_of("reader") + &reading("read")), "");
    context.root("user", &(main_of("user") + &reading("used")), "");
    set(context, "user", "tags = ['manual']");
    start(context, "//... //rare:run");

    git(context, &format!("rm --quiet -r {}", deleted.join(" ")));
    context.write("user/main.tf", &main_of("user"));
    context.root("new/moved", &main_of("moved").replace("state/moved", "state/new"), "");
    context.root("new/renamed", &main_of("renamed"), "");
    stack(context, DESTROY)
        .fails()
        .says("its state is still read by //reader:run")
        .says("//user:run may still use it, and is not in this run")
        .says("//new/moved:run seems to take over its resources")
        .says("//new/renamed:run takes over its state")
        .says("tagged manual: //rare:run");

    context.write("broken/BUILD.bazel", "broken(");
    stack(context, &format!("{DESTROY} //rare:run")).fails().says("nothing is applied");
    context.remove("broken");
    assert!(deleted.iter().all(|name| has_resources(context, name)));

    stack(context, &format!("{DESTROY} //rare:run")).passes().says("//rare:run destroyed");
    assert!(!has_resources(context, "rare"));
}

#[test]
#[ignore = "slow"]
fn a_root_goes_with_its_hub_and_still_reads_local_state() {
    let context = &BazelContext::new("terraform");
    context.root("net", &resource("net"), "");
    context.add_targets("net", "$E_output(name = 'id', binary = ':run')");
    let without_hub = context.read("MODULE.bazel");
    let main = "variable \"net\" {}\n\
        data \"terraform_remote_state\" \"net\" {\nbackend = \"local\"\nconfig = { path = \"../net/terraform.tfstate\" }\n}\n\
        resource \"null_resource\" \"a\" {\ntriggers = { a = var.net, b = data.terraform_remote_state.net.outputs.id }\n}\n";
    context.app(main, &["null"], "");
    set(context, "app", "inputs_from = {'net': '//net:id'}");
    start(context, "");

    git(context, "rm --quiet -r app");
    context.write("MODULE.bazel", &without_hub);
    context.edit("net/main.tf", "value = 1", "value = 2");
    stack(context, "plan -affected=main -destroy-removed -out=review").passes();
    stack(context, "apply review").passes().says("//app:run destroyed").says("//net:run applied");
    assert!(!context.read("app/terraform.tfstate").contains("null_resource"));
    assert_eq!(git(context, "ls-files --others --exclude-standard app net"), "");
}

#[test]
#[ignore = "slow"]
fn a_deleted_root_is_not_destroyed_if_another_imports_its_object_in_this_change_or_an_earlier_one()
{
    let context = &BazelContext::new("terraform");
    for name in ["given", "keeper"] {
        context.root(name, &main_of(name), "");
    }
    start(context, "");
    let state: Value = serde_json::from_str(&context.remote.state("given").unwrap()).unwrap();
    let id = &state["resources"][0]["instances"][0]["attributes"]["id"];
    let import = format!(
        "import {{\nto = terraform_data.taken\nid = {id}\n}}\nresource \"terraform_data\" \"taken\" {{}}\n"
    );
    context.write("keeper/main.tf", &(main_of("keeper") + &import));
    commit_all(context);
    git(context, "rm --quiet -r given");
    stack(context, "plan -affected=main -destroy-removed -out=review")
        .exits(1)
        .says("which //keeper:run imports");
    assert!(context.read("review/summary.md").contains("**1 deleted root still has resources.**"));
    stack(context, "apply review").exits(1).says("//keeper:run applied");

    git(context, "branch --force main");
    stack(context, DESTROY).exits(1).says("which //keeper:run imports");
    // The same holds if only the block is dropped.
    git(context, "reset --quiet --hard");
    context.write("given/main.tf", &main_of("given").replace(&resource("given"), ""));
    stack(context, "apply -affected=main -auto-approve")
        .exits(1)
        .says("which //keeper:run imports");
    assert!(has_resources(context, "given"));
}

#[test]
#[ignore = "slow"]
fn a_file_that_a_destroy_writes_is_kept_even_if_the_checkout_has_no_place_for_it() {
    let context = &BazelContext::new("terraform");
    let backup = "resource \"terraform_data\" \"db\" {\nprovisioner \"local-exec\" {\nwhen = destroy\ncommand = \"echo rows > backup\"\n}\n}\n";
    context.root("old", &(main_of("old") + backup), "");
    context.root("other", &main_of("other"), "");
    start(context, "");
    git(context, "rm --quiet -r old");
    context.write("old", "A file has taken the directory's name.");
    let outcome = stack(context, DESTROY);
    let kept = outcome.says("//old:run destroyed").after("fix: take it from ");
    assert_eq!(fs_err::read_to_string(format!("{kept}/old/backup")).unwrap(), "rows\n");
}
