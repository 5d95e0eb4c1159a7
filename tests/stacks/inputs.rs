//! Outputs into inputs.

use super::*;

with_both_engines!(
    a_binary_reads_typed_outputs_by_itself,
    a_sensitive_output_reaches_its_variable_and_no_log
);

fn app(bed: &Bed, line: &str) -> Outcome {
    Outcome::of(&mut bed.binary("app/run", line))
}

fn a_binary_reads_typed_outputs_by_itself(bed: &Bed) {
    const VALUE: &str =
        r#"{ big = 12345678901234567890123, list = [true, null, 1.5], text = "$${a} \"é\"\n" }"#;
    root(bed, "net", &[], "");
    bed.edit("net/main.tf", "value = terraform_data.a.output", &format!("value = {VALUE}"));
    root(bed, "app", &["net"], "");
    bed.edit(
        "app/main.tf",
        "\"app(${var.net})\"",
        &format!("var.net == {VALUE} ? \"same\" : \"differs\""),
    );
    bed.add_targets("app", "$E_plan_test(name = 'plan', root = ':module', inputs_from = {'net': '//net:id'}, after = ['//net:run'])");
    bed.build("//net:run //app:run");
    app(bed, "plan")
        .exits(1)
        .says("var.net takes the output \"id\" of //net:run")
        .says("fix: bazel run //net:run -- apply");
    app(bed, "validate").passes();
    app(bed, "output").passes();

    Outcome::of(&mut bed.binary("net/run", "apply -auto-approve")).passes();
    app(bed, "plan -out=tfplan").passes().says("input = \"same\"");
    bed.test("//app:plan").passes();
    assert!(bed.read("bazel-testlogs/app/plan/test.outputs/plan.txt").contains("\"same\""));

    // The upstream's own runfiles are now stale, and the app has only a manifest.
    bed.write("net/more.tf", "");
    bed.bazel("run --noenable_runfiles //app:run -- plan").passes().says("input = \"same\"");

    bed.edit("net/main.tf", "1.5", "2.5");
    bed.bazel("run //net:run -- apply -auto-approve").passes();
    bed.bazel("run //app:run -- apply tfplan")
        .exits(1)
        .says("of //net:run has changed since the plan was made");
    bed.remote.intercept(|request| {
        (request.path == "/state/net").then(|| testkit::Response::status(403))
    });
    app(bed, "plan").exits(1).says("//net:run | ").says("the outputs of //net:run cannot be read");
}

fn a_sensitive_output_reaches_its_variable_and_no_log(bed: &Bed) {
    root(bed, "db", &[], "");
    bed.edit(
        "db/main.tf",
        "{ value = terraform_data.a.output }",
        "{\nvalue = upper(\"planted-password\")\nsensitive = true\n}",
    );
    root(bed, "app", &["db"], "");
    bed.write("app.create", "ps -A -o args > $(dirname $0)/processes");
    build_stack(bed, &["db", "app"]);
    let remedy = "but var.db of //app:run is not fix: add sensitive = true";
    stack(bed, "apply -auto-approve").exits(1).says(remedy);
    bed.test("//:all_test").fails().says(remedy);
    bed.bazel("run //db:run -- apply -auto-approve").passes();
    bed.bazel("run //app:run -- plan").exits(1).says("add sensitive = true").never_says("PLANTED");

    bed.edit("app/main.tf", "variable \"db\" {}", "variable \"db\" { sensitive = true }");
    bed.edit("app/main.tf", "value = terraform_data.a.output", "value = 1");
    append(
        bed,
        "app",
        "resource \"terraform_data\" \"leak\" {\nprovisioner \"local-exec\" { command = \"echo ${nonsensitive(var.db)}\" }\n}",
    );
    bed.build("//:all");
    stack(bed, "apply -auto-approve")
        .passes()
        .says("(local-exec): (redacted)")
        .never_says("PLANTED");
    stack(bed, "output").passes().says("//db:run | id = <sensitive>").never_says("PLANTED");
    stack(bed, "output -json").passes().never_says("PLANTED");
    assert!(bed.remote.state("app").unwrap().contains("app(PLANTED-PASSWORD)"));
    assert!(
        bed.read("processes").contains("--as-member") && !bed.read("processes").contains("PLANTED")
    );
}

#[test]
fn inputs_that_do_not_fit_are_found_before_anything_runs() {
    let bed = Bed::new("terraform");
    root(&bed, "net", &[], "");
    root(&bed, "app", &["net"], "");
    build_stack(&bed, &["net", "app"]);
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
        bed.edit(file, old, new);
        bed.bazel("run //:all -- apply -auto-approve").fails().says(message).says("fix: ");
        bed.edit(file, new, old);
    }
    assert_eq!(take_events(&bed), [""; 0]);
}

#[test]
fn a_stack_holds_stacks_and_gives_each_root_a_variable_file() {
    let bed = Bed::new("tofu");
    root(&bed, "net", &[], "");
    root(&bed, "app", &["net"], "");
    append(&bed, "app", "variable \"size\" {}\noutput \"size\" { value = var.size }");
    bed.add_targets("net", "$E_stack(name = 'inner', binaries = [':run'])");
    bed.package("", "$E_stack(name = 'all', binaries = ['//app:run', '//net:inner'])");
    bed.write("my vars.tfvars", "\u{feff}size = 3\r\n");
    bed.bazel("run --noenable_runfiles //:all -- apply -auto-approve '-var-file=my vars.tfvars'")
        .passes()
        .says("size = 3");
    assert_eq!(take_events(&bed), ["create net", "create app"]);
}
