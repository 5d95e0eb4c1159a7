//! No two roots may share a state address.

use super::*;

with_both_engines!(a_copied_directory_is_caught_offline_and_before_any_apply);

fn a_copied_directory_is_caught_offline_and_before_any_apply(context: &BazelContext) {
    root(context, "staging", &[], "");
    root(context, "prod", &[], "");
    context.edit("prod/main.tf", "state/prod", "state/staging");
    build_stack(context, &["staging", "prod"]);
    let message = context.expand("//staging:run and //prod:run keep their state in the same place (http address=$URL/state/staging)");
    context.test("//:all_test").fails().says(&message).says("fix: give each its own address");
    stack(context, "apply -auto-approve").exits(1).says(&message);
    stack(context, "destroy -auto-approve -only=//prod:run").exits(1).says(&message);
    assert_eq!(context.requests(), [""; 0]);

    context.write("prod/prod.tfbackend", "\u{feff}address = \"$URL/state/prod\"\r\n");
    context.edit(
        "prod/BUILD.bazel",
        "inputs_from",
        "backend_config_files = ['prod.tfbackend'], inputs_from",
    );
    context.test("//:all_test").passes();
}

#[test]
fn workspaces_local_paths_and_lasting_state_count_and_no_provider_is_fetched() {
    let context = BazelContext::new("terraform");
    context.hub("deps", "lock = '//s3:.terraform.lock.hcl'");
    context.root(
        "s3",
        &format!(
            "{}terraform {{\nbackend \"s3\" {{ bucket = \"b\" }}\n}}",
            support::requiring(&[("acme/cloud", "1.0.0")])
        ),
        "deps = ['@deps']",
    );
    context.lock("s3", [&context.publish("acme/cloud", "1.0.0")]);
    for (name, key, workspace) in
        [("a", "k", "dev"), ("b", "k", "prod"), ("c", "other", "prod"), ("d", "k", "prod")]
    {
        context.add_targets("s3", &format!("$E_binary(name = '{name}', root = ':module', backend_config = {{'key': '{key}'}}, workspace = '{workspace}')"));
    }
    for (dir, path) in
        [("x", "../shared.tfstate"), ("y/z", "../../shared.tfstate"), ("own", "shared.tfstate")]
    {
        context.root(
            dir,
            &format!("terraform {{\nbackend \"local\" {{ path = \"{path}\" }}\n}}"),
            "",
        );
    }
    for (dir, attributes) in [("lasting", "disposable_state = False"), ("disposable", "")] {
        context.root(dir, "", attributes);
        context.add_targets(dir, "$E_binary(name = 'again', root = ':module')");
    }
    context.package("", "$E_stack(name = 'all', binaries = ['//s3:a', '//s3:b', '//s3:c', '//s3:d', '//x:run', '//y/z:run', '//own:run', '//lasting:run', '//lasting:again', '//disposable:run', '//disposable:again'])
        $E_stack_test(name = 'all_test', stack = ':all')");
    let outcome = context.test("//:all_test");
    outcome
        .fails()
        .says("error: //s3:b and //s3:d keep")
        .says("error: //lasting:run and //lasting:again keep");
    outcome.says("error: //x:run and //y/z:run keep their state in the same place (local path=shared.tfstate)");
    assert_eq!(outcome.stdout.matches("the same place").count(), 3);
    assert_eq!(context.requests(), [""; 0]);
}

#[test]
fn an_address_made_of_variables_is_evaluated_or_else_compared_once_the_engine_has_resolved_it() {
    let context = BazelContext::new("tofu");
    for name in ["a", "b"] {
        root(&context, name, &[], "inputs = {'env': 'Prod'}");
        context.edit(&format!("{name}/main.tf"), &format!("state/{name}"), "state/${local.name}");
        append(&context, name, "variable \"env\" {}\nlocals { name = lower(var.env) }");
    }
    build_stack(&context, &["a", "b"]);
    context.test("//:all_test").fails().says("state/prod), so each");

    context.edit("b/main.tf", "lower(var.env)", "strrev(\"dorp\")");
    context
        .test("//:all_test")
        .fails()
        .says("b/main.tf:")
        .says("where //b:run keeps its state cannot be known offline");
    context
        .bazel("run //:all -- apply -auto-approve -only=//b:run")
        .exits(1)
        .says("keep their state in the same place");
    assert_eq!(take_events(&context), [""; 0]);
}

#[test]
fn an_output_can_choose_the_backend_of_an_opentofu_root() {
    let context = BazelContext::new("tofu");
    root(&context, "net", &[], "");
    context.edit("net/main.tf", "net()", "chosen");
    root(&context, "db", &["net"], "");
    context.edit("db/main.tf", "state/db", "state/${var.net}");
    root(&context, "app", &["db"], "");
    build_stack(&context, &["net", "db", "app"]);
    stack(&context, "apply -auto-approve").passes();
    assert!(context.remote.state("chosen").is_some());
    context.bazel("run //db:run -- output").passes().says("db(chosen)");
    context.bazel("run //app:run -- plan").passes().says("No changes");
}

#[test]
fn a_copy_whose_address_comes_from_an_output_never_takes_over_the_original() {
    let context = BazelContext::new("tofu");
    root(&context, "net", &[], "");
    context.edit("net/main.tf", "net()", "chosen");
    for name in ["prod", "staging"] {
        root(&context, name, &["net"], "");
        context.edit(&format!("{name}/main.tf"), &format!("state/{name}"), "state/${var.net}");
    }
    build_stack(&context, &["net", "prod", "staging"]);
    // At first neither address exists.
    stack(&context, "apply -auto-approve -jobs=1")
        .exits(1)
        .says("//prod:run applied")
        .says("//staging:run shares its state address");
    stack(&context, "apply -auto-approve -only=//staging:run")
        .exits(1)
        .says("keep their state in the same place");
    assert!(context.remote.state("chosen").unwrap().contains("prod(chosen)"));

    context.bazel("run //net:run -- destroy -auto-approve").passes();
    stack(&context, "destroy -auto-approve")
        .exits(1)
        .says("its state cannot be found")
        .says("-only");
}
