//! Outputs into inputs.

use super::*;

with_both_engines!(
    an_output_that_is_null_arrives_as_null,
    a_binary_reads_typed_outputs_by_itself,
    a_sensitive_output_reaches_its_variable_and_no_log
);

fn a_binary_reads_typed_outputs_by_itself(context: &CliContext) {
    const VALUE: &str =
        r#"{ big = 12345678901234567890123, list = [true, null, 1.5], text = "$${a} \"é\"\n" }"#;
    root(context, "net", &[]);
    context.edit("net/main.tf", "value = terraform_data.a.output", &format!("value = {VALUE}"));
    root(context, "app", &["net"]);
    context.edit(
        "app/main.tf",
        "\"app(${var.net})\"",
        &format!("var.net == {VALUE} ? \"same\" : \"differs\""),
    );
    context.declare(
        "//app:plan",
        PlanTest::new(":module").input_from("net", "//net:id").after("//net:run"),
    );
    context.build("//net:run");
    snapshot!(context, context.build_and_run(APP, "plan"), @r#"
    exit code: 1
    --- stderr
    error: var.net takes the output "id" of //net:run, whose state does not have it
      fix: bazel run //net:run -- apply
           If that is done, check the output's name and that the root keeps its state. A null output is never stored, and is passed only to a variable that has a default
    "#);
    context.run(APP, "validate").passes();
    context.run(APP, "output").passes();

    context.run("//net:run", "apply -auto-approve").passes();
    context.run(APP, "plan -out=tfplan").passes().says("input = \"same\"");
    context.test("//app:plan", "").passes();
    assert!(context.test_result("//app:plan", "test.outputs/plan.txt").contains("\"same\""));

    // The upstream's own runfiles are now stale.
    context.write("net/more.tf", "");
    context.build_and_run(APP, "plan").passes().says("input = \"same\"");

    context.edit("net/main.tf", "1.5", "2.5");
    context.build_and_run("//net:run", "apply -auto-approve").passes();
    snapshot!(context, context.build_and_run(APP, "apply tfplan"), @r#"
    exit code: 1
    --- stderr
    error: the output "id" of //net:run has changed since the plan was made
      fix: make it again with bazel run //app:run -- plan -out=<file>
    "#);
    context.remote.intercept(|request| {
        (request.path == "/state/net").then(|| testkit::Response::status(403))
    });
    context
        .run(APP, "plan")
        .exits(1)
        .says("//net:run | ")
        .says("the outputs of //net:run cannot be read");
}

fn a_sensitive_output_reaches_its_variable_and_no_log(context: &CliContext) {
    root(context, "db", &[]);
    context.edit(
        "db/main.tf",
        "{ value = terraform_data.a.output }",
        "{\nvalue = upper(\"planted-password\")\nsensitive = true\n}",
    );
    root(context, "app", &["db"]);
    context.write("app.create", "ps -A -o args > $(dirname $0)/processes");
    build_stack(context, &["db", "app"]);
    let offline = context.test(STACK_TEST, "");
    snapshot!(context, offline, @r#"
    exit code: 1
    --- stderr
    error: the output "id" of //db:run is sensitive, but var.db of //app:run is not
      fix: add sensitive = true to that variable, so that plans hide its value
    "#);
    stack(context, "apply -auto-approve").exits(1).says(&offline.stderr);
    context.build_and_run("//db:run", "apply -auto-approve").passes();
    snapshot!(context, context.build_and_run(APP, "plan").never_says("PLANTED"), @r#"
    exit code: 1
    --- stderr
    error: the output "id" of //db:run is sensitive, but var.db of //app:module is not
      fix: add sensitive = true to that variable, so that plans hide its value
    "#);

    context.edit("app/main.tf", "variable \"db\" {}", "variable \"db\" { sensitive = true }");
    context.edit("app/main.tf", "value = terraform_data.a.output", "value = 1");
    append(
        context,
        "app",
        "resource \"terraform_data\" \"leak\" {\nprovisioner \"local-exec\" { command = \"echo ${nonsensitive(var.db)}\" }\n}",
    );
    context.build(STACK);
    stack(context, "apply -auto-approve")
        .passes()
        .says("(local-exec): (redacted)")
        .never_says("PLANTED");
    stack(context, "output").passes().says("//db:run | id = <sensitive>").never_says("PLANTED");
    stack(context, "output -json").passes().never_says("PLANTED");
    assert!(context.remote.state("app").unwrap().contains("app(PLANTED-PASSWORD)"));
    assert!(
        context.read("processes").contains("--as-member")
            && !context.read("processes").contains("PLANTED")
    );
}

#[test]
fn inputs_that_do_not_fit_are_found_before_anything_runs() {
    let context = CliContext::new("terraform");
    root(&context, "net", &[]);
    root(&context, "app", &["net"]);
    build_stack(&context, &["net", "app"]);
    let apply = || context.build_and_run(STACK, "apply -auto-approve");
    let sound = context.read("net/main.tf");

    context.edit("net/main.tf", "output \"id\"", "output \"name\"");
    snapshot!(context, apply(), @r#"
    exit code: 1
    --- stderr
    error: //app:run takes the output "id" of //net:run, which declares [name]
      fix: declare it, or correct the output target
    "#);

    context.write("net/main.tf", &sound);
    context.edit("net/main.tf", &backend("net"), "");
    context.declare("//net:module", Module::new().disposable_state());
    snapshot!(context, apply(), @r"
    exit code: 1
    --- stderr
    error: //app:run takes an output of //net:run, which keeps no state
      fix: remove disposable_state from that module
    ");

    context.write("net/main.tf", &sound);
    context.declare(APP, Binary::new(":module").input_from("typo", "//net:id"));
    snapshot!(context, apply(), @r#"
    exit code: 1
    --- stderr
    error: //app:run has no variable "typo"
      fix: declare it, or remove it from inputs_from
    "#);
    assert_eq!(take_events(&context), [""; 0]);
}

#[test]
fn a_stack_holds_stacks_and_gives_each_root_a_variable_file() {
    let context = CliContext::new("tofu");
    root(&context, "net", &[]);
    root(&context, "app", &["net"]);
    append(&context, "app", "variable \"size\" {}\noutput \"size\" { value = var.size }");
    context.declare("//net:inner", Stack::new([":run"]));
    context.declare(STACK, Stack::new([APP, "//net:inner"]));
    context.write("my vars.tfvars", "\u{feff}size = 3\r\n");
    context
        .build_and_run(STACK, "apply -auto-approve '-var-file=my vars.tfvars'")
        .passes()
        .says("size = 3");
    assert_eq!(take_events(&context), ["create net", "create app"]);
}

/// State holds no output that is null.
fn an_output_that_is_null_arrives_as_null(context: &CliContext) {
    root(context, "net", &[]);
    context.edit("net/main.tf", "value = terraform_data.a.output", "value = null");
    root(context, "app", &["net"]);
    context.edit("app/main.tf", "${var.net}", "${jsonencode(var.net)}");
    context.edit("app/main.tf", "\"net\" {}", "\"net\" { default = 1 }");
    build_stack(context, &["app", "net"]);
    stack(context, "apply -auto-approve").passes().says("app(null)");
    stack(context, "plan -detailed-exitcode").exits(0);
}

#[test]
fn an_output_that_is_new_does_not_pass_for_null() {
    let context = &CliContext::new("terraform");
    root(context, "net", &[]);
    context.edit("net/main.tf", "terraform_data.a.output", "terraform_data.a.triggers_replace");
    root(context, "app", &["net"]);
    context.edit("app/main.tf", "${var.net}", "${jsonencode(var.net)}");
    context.edit("app/main.tf", "\"net\" {}", "\"net\" { default = 1 }");
    context.build_and_run("//net:run", "apply -auto-approve").passes();
    context.build_and_run(APP, "plan").passes().says("app(null)").never_says("warning");

    context.edit("net/main.tf", "terraform_data.a.triggers_replace", "terraform_data.a.id");
    build_stack(context, &["app", "net"]);
    context.build_and_run(APP, "apply -auto-approve").fails().says("has not been applied yet");
    stack(context, "apply -auto-approve -only=//app:run").fails().says("has not been applied yet");
    append(context, "net", "variable \"unset\" {}");
    context.build_and_run(APP, "apply -auto-approve").fails().says("null or new");
    assert_eq!(take_events(context), ["create net"]);
}
