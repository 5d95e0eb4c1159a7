//! Outputs into inputs.

use super::*;

with_both_engines!(
    a_binary_reads_typed_outputs_by_itself,
    a_sensitive_output_reaches_its_variable_and_no_log
);

fn app(context: &BazelContext, line: &str) -> Outcome {
    Outcome::of(&mut context.binary("app/run", line))
}

fn a_binary_reads_typed_outputs_by_itself(context: &BazelContext) {
    const VALUE: &str =
        r#"{ big = 12345678901234567890123, list = [true, null, 1.5], text = "$${a} \"é\"\n" }"#;
    root(context, "net", &[], "");
    context.edit("net/main.tf", "value = terraform_data.a.output", &format!("value = {VALUE}"));
    root(context, "app", &["net"], "");
    context.edit(
        "app/main.tf",
        "\"app(${var.net})\"",
        &format!("var.net == {VALUE} ? \"same\" : \"differs\""),
    );
    context.add_targets("app", "$E_plan_test(name = 'plan', root = ':module', inputs_from = {'net': '//net:id'}, after = ['//net:run'])");
    context.build("//net:run //app:run");
    app(context, "plan")
        .exits(1)
        .says("var.net takes the output \"id\" of //net:run")
        .says("fix: bazel run //net:run -- apply");
    app(context, "validate").passes();
    app(context, "output").passes();

    Outcome::of(&mut context.binary("net/run", "apply -auto-approve")).passes();
    app(context, "plan -out=tfplan").passes().says("input = \"same\"");
    context.test("//app:plan").passes();
    assert!(context.read("bazel-testlogs/app/plan/test.outputs/plan.txt").contains("\"same\""));

    // The upstream's own runfiles are now stale, and the app has only a manifest.
    context.write("net/more.tf", "");
    context.bazel("run --noenable_runfiles //app:run -- plan").passes().says("input = \"same\"");

    context.edit("net/main.tf", "1.5", "2.5");
    context.bazel("run //net:run -- apply -auto-approve").passes();
    context
        .bazel("run //app:run -- apply tfplan")
        .exits(1)
        .says("of //net:run has changed since the plan was made");
    context.remote.intercept(|request| {
        (request.path == "/state/net").then(|| testkit::Response::status(403))
    });
    app(context, "plan")
        .exits(1)
        .says("//net:run | ")
        .says("the outputs of //net:run cannot be read");
}

fn a_sensitive_output_reaches_its_variable_and_no_log(context: &BazelContext) {
    root(context, "db", &[], "");
    context.edit(
        "db/main.tf",
        "{ value = terraform_data.a.output }",
        "{\nvalue = upper(\"planted-password\")\nsensitive = true\n}",
    );
    root(context, "app", &["db"], "");
    context.write("app.create", "ps -A -o args > $(dirname $0)/processes");
    build_stack(context, &["db", "app"]);
    let remedy = "but var.db of //app:run is not fix: add sensitive = true";
    stack(context, "apply -auto-approve").exits(1).says(remedy);
    context.test("//:all_test").fails().says(remedy);
    context.bazel("run //db:run -- apply -auto-approve").passes();
    context
        .bazel("run //app:run -- plan")
        .exits(1)
        .says("add sensitive = true")
        .never_says("PLANTED");

    context.edit("app/main.tf", "variable \"db\" {}", "variable \"db\" { sensitive = true }");
    context.edit("app/main.tf", "value = terraform_data.a.output", "value = 1");
    append(
        context,
        "app",
        "resource \"terraform_data\" \"leak\" {\nprovisioner \"local-exec\" { command = \"echo ${nonsensitive(var.db)}\" }\n}",
    );
    context.build("//:all");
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
    let context = BazelContext::new("terraform");
    root(&context, "net", &[], "");
    root(&context, "app", &["net"], "");
    build_stack(&context, &["net", "app"]);
    for (file, old, new, message) in [
        (
            "net/main.tf",
            "output \"id\"",
            "output \"name\"",
            "takes the output \"id\" of //net:run, which declares [name]",
        ),
        ("net/main.tf", &*backend("net"), "# none\n", "//net:run, which keeps no state"),
        ("app/BUILD.bazel", "//net:id", "//net:run", "inputs_from cannot take //net:run"),
        (
            "app/BUILD.bazel",
            "inputs_from",
            "after = [':module'], inputs_from",
            "after cannot take //app:module",
        ),
        ("BUILD.bazel", "//net:run", "//net:module", "binaries cannot take //net:module"),
        ("app/BUILD.bazel", "{'net':", "{'typo':", "//app:run has no variable \"typo\""),
        (
            "app/BUILD.bazel",
            "inputs_from",
            "inputs = {'net': 1}, inputs_from",
            "both inputs and inputs_from set \"net\"",
        ),
    ] {
        context.edit(file, old, new);
        context.bazel("run //:all -- apply -auto-approve").fails().says(message).says("fix: ");
        context.edit(file, new, old);
    }
    assert_eq!(take_events(&context), [""; 0]);
}

#[test]
fn a_stack_holds_stacks_and_gives_each_root_a_variable_file() {
    let context = BazelContext::new("tofu");
    root(&context, "net", &[], "");
    root(&context, "app", &["net"], "");
    append(&context, "app", "variable \"size\" {}\noutput \"size\" { value = var.size }");
    context.add_targets("net", "$E_stack(name = 'inner', binaries = [':run'])");
    context.package("", "$E_stack(name = 'all', binaries = ['//app:run', '//net:inner'])");
    context.write("my vars.tfvars", "\u{feff}size = 3\r\n");
    context
        .bazel("run --noenable_runfiles //:all -- apply -auto-approve '-var-file=my vars.tfvars'")
        .passes()
        .says("size = 3");
    assert_eq!(take_events(&context), ["create net", "create app"]);
}
