//! No two roots may share a state address.

use super::*;

with_both_engines!(a_copied_directory_is_caught_offline_and_before_any_apply);

fn a_copied_directory_is_caught_offline_and_before_any_apply(context: &CliContext) {
    root(context, "staging", &[]);
    root(context, "prod", &[]);
    context.edit("prod/main.tf", "state/prod", "state/staging");
    build_stack(context, &["staging", "prod"]);
    let offline = context.test(STACK_TEST, "");
    snapshot!(context, offline, @r"
    exit code: 1
    --- stderr
    error: //staging:run and //prod:run keep their state in the same place (http address=[URL]/state/staging), so each would destroy what another made
      fix: give each its own address, in its backend block or backend_config, or its own workspace
    ");
    for line in ["apply -auto-approve", "destroy -auto-approve -only=//prod:run"] {
        stack(context, line).exits(1).says(&offline.stderr);
    }
    assert_eq!(context.requests(), [""; 0]);

    context.write("prod/prod.tfbackend", "\u{feff}address = \"$URL/state/prod\"\r\n");
    context.declare("//prod:run", binary(&[]).backend_config_file("prod.tfbackend"));
    context.test(STACK_TEST, "").passes();
}

#[test]
fn workspaces_local_paths_and_lasting_state_count_and_no_provider_is_fetched() {
    let context = CliContext::new("terraform");
    context.hub("deps", Hub::new().lock("//s3:.terraform.lock.hcl"));
    context.root(
        "s3",
        &format!(
            "{}terraform {{\nbackend \"s3\" {{ bucket = \"b\" }}\n}}",
            support::requiring(&[("acme/cloud", "1.0.0")])
        ),
        Module::new().dep("@deps"),
    );
    context.lock("s3", [&context.publish("acme/cloud", "1.0.0")]);
    for (name, key, workspace) in
        [("a", "k", "dev"), ("b", "k", "prod"), ("c", "other", "prod"), ("d", "k", "prod")]
    {
        let binary = Binary::new(":module").backend_config("key", key).workspace(workspace);
        context.declare(&format!("//s3:{name}"), binary);
    }
    for (dir, path) in
        [("x", "../shared.tfstate"), ("y/z", "../../shared.tfstate"), ("own", "shared.tfstate")]
    {
        context.root(
            dir,
            &format!("terraform {{\nbackend \"local\" {{ path = \"{path}\" }}\n}}"),
            Module::new(),
        );
    }
    for (dir, module) in
        [("lasting", Module::new()), ("disposable", Module::new().disposable_state())]
    {
        context.root(dir, "", module);
        context.declare(&format!("//{dir}:again"), Binary::new(":module"));
    }
    let binaries = [
        "//s3:a",
        "//s3:b",
        "//s3:c",
        "//s3:d",
        "//x:run",
        "//y/z:run",
        "//own:run",
        "//lasting:run",
        "//lasting:again",
        "//disposable:run",
        "//disposable:again",
    ];
    context.declare(STACK, Stack::new(binaries));
    context.declare(STACK_TEST, StackTest::new(STACK));
    snapshot!(context, context.test(STACK_TEST, ""), @r"
    exit code: 1
    --- stderr
    error: //lasting:run and //lasting:again keep their state in the same place (local path=lasting/terraform.tfstate), so each would destroy what another made
      fix: give each its own address, in its backend block or backend_config, or its own workspace
    error: //s3:b and //s3:d keep their state in the same place (s3 bucket=b key=k, workspace prod), so each would destroy what another made
      fix: give each its own address, in its backend block or backend_config, or its own workspace
    error: //x:run and //y/z:run keep their state in the same place (local path=shared.tfstate), so each would destroy what another made
      fix: give each its own address, in its backend block or backend_config, or its own workspace
    ");
    assert_eq!(context.requests(), [""; 0]);
}

#[test]
fn an_address_made_of_variables_is_evaluated_or_else_compared_once_the_engine_has_resolved_it() {
    let context = CliContext::new("tofu");
    for name in ["a", "b"] {
        root(&context, name, &[]);
        context.declare(&format!("//{name}:run"), binary(&[]).input("env", "Prod"));
        context.edit(&format!("{name}/main.tf"), &format!("state/{name}"), "state/${local.name}");
        append(&context, name, "variable \"env\" {}\nlocals { name = lower(var.env) }");
    }
    build_stack(&context, &["a", "b"]);
    snapshot!(context, context.test(STACK_TEST, ""), @r"
    exit code: 1
    --- stderr
    error: //a:run and //b:run keep their state in the same place (http address=[URL]/state/prod), so each would destroy what another made
      fix: give each its own address, in its backend block or backend_config, or its own workspace
    ");

    context.edit("b/main.tf", "lower(var.env)", "substr(\"prod${1 / 3}\", 0, 4)");
    snapshot!(context, context.test(STACK_TEST, ""), @r"
    exit code: 1
    --- stderr
    error: b/main.tf:21: where //b:run keeps its state cannot be known offline: the exact result of this arithmetic cannot be known before the engine runs
      fix: give that setting in the binary's backend_config, or its variable in inputs
    ");
    context
        .build_and_run(STACK, "apply -auto-approve -only=//b:run")
        .exits(1)
        .says("keep their state in the same place");
    assert_eq!(take_events(&context), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn an_output_can_choose_the_backend_of_an_opentofu_root() {
    let context = CliContext::new("tofu");
    root(&context, "net", &[]);
    context.edit("net/main.tf", "net()", "chosen");
    root(&context, "db", &["net"]);
    context.edit("db/main.tf", "state/db", "state/${var.net}");
    root(&context, "app", &["db"]);
    build_stack(&context, &["net", "db", "app"]);
    stack(&context, "apply -auto-approve").passes();
    assert!(context.remote.state("chosen").is_some());
    context.build_and_run("//db:run", "output").passes().says("db(chosen)");
    context.build_and_run(APP, "plan").passes().says("No changes");
}

#[test]
#[ignore = "slow"]
fn a_copy_whose_address_comes_from_an_output_never_takes_over_the_original() {
    let context = CliContext::new("tofu");
    root(&context, "net", &[]);
    context.edit("net/main.tf", "net()", "chosen");
    for name in ["prod", "staging"] {
        root(&context, name, &["net"]);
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

    context.build_and_run("//net:run", "destroy -auto-approve").passes();
    stack(&context, "destroy -auto-approve")
        .exits(1)
        .says("its state cannot be found")
        .says("-only");
}
