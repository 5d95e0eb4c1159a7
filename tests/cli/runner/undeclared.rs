//! A file that the native CLI would read, and the target does not declare.

use super::APP;
use support::{Outcome, fixture::*};

with_both_engines!(
    undeclared_configuration_stops_the_run,
    an_undeclared_variable_file_is_used_but_overrides_no_input
);

fn undeclared_configuration_stops_the_run(context: &CliContext) {
    context.root("shared/child", "", Module::new());
    context.root(
        "app",
        "module \"c\" { source = \"./child\" }\n",
        Module::new().src("main.tf").dep("//shared/child:module").exclude("scratch*.tf"),
    );
    for harmless in ["app/scratch1.tf", "app/.hidden.tf", "app/docs/example.tf"] {
        context.write(harmless, "not configuration");
    }
    context.write("app/a.tftest.hcl", "run \"a\" {\nmodule { source = \"./unknown\" }\n}\n");
    context.build_and_run(APP, "plan").passes();

    for (file, remedy) in [
        ("app/more.tf.json", "srcs of //app:module"),
        ("shared/child/new.tf", "srcs of //shared/child:module"),
    ] {
        context.write(file, "");
        for command in ["plan", "apply", "destroy", "refresh", "import a.b c"] {
            context.run(APP, command).exits(1).says(&format!("the native CLI would read {file}, but this target does not stage it fix: add it to the {remedy}, or to its exclude"));
        }
        context.run(APP, "validate").passes();
        context.remove(file);
    }
    context.write("app/only.tofu", "");
    context.run(APP, "plan").exits(i32::from(context.engine == "tofu"));
}

fn an_undeclared_variable_file_is_used_but_overrides_no_input(context: &CliContext) {
    let main = "variable \"size\" { default = \"none\" }\noutput \"size\" { value = var.size }\n";
    context.root("app", main, Module::new().data("b.auto.tfvars").exclude("z.auto.tfvars"));
    context.write("app/terraform.tfvars", "\u{feff}size = \"weakest\"\r\n");
    context.write("app/z.auto.tfvars", "size = \"excluded\"");
    let planned = context.build_and_run(APP, "plan");
    planned.passes().says("size = \"weakest\"");
    snapshot!(context, planned.stderr, @r"
    rules_terraform: app/terraform.tfvars is used but not declared: add it to the data of //app:module, unless it holds secrets
    rules_terraform: //app:run plan: backend local path=[WORKSPACE]/app/terraform.tfstate, workspace default
    ");

    context.write("app/b.auto.tfvars", "size = \"declared\"");
    context.write("app/a.auto.tfvars", "size = \"early\"");
    context.build_and_run(APP, "plan").passes().says("size = \"declared\"");
    context.write("app/c.auto.tfvars.json", "{\"size\": \"late\"}");
    context.run(APP, "plan").passes().says("size = \"late\"");

    for file in ["terraform.tfvars", "a.auto.tfvars", "b.auto.tfvars"] {
        context.remove(&format!("app/{file}"));
    }
    context.declare(APP, Binary::new(":module").input("size", "input"));
    snapshot!(context, context.build_and_run(APP, "plan"), @r#"
    exit code: 1
    --- stderr
    rules_terraform: app/c.auto.tfvars.json is used but not declared: add it to the data of //app:module, unless it holds secrets
    error: app/c.auto.tfvars.json:1: "size" is set here, and also by the target's inputs (inputs.auto.tfvars.json)
      fix: set it in one place only
    "#);
}

#[test]
fn a_file_that_a_function_reads_is_used_with_advice_unless_it_is_excluded() {
    let context = CliContext::new("terraform");
    let child = "variable \"dir\" {}\nresource \"terraform_data\" \"each\" {\n  for_each = fileset(var.dir, \"**/*.yml\")\n}\n";
    context.root("lib", child, Module::new());
    let main = "variable \"env\" { default = \"dev\" }\nmodule \"c\" {\n source = \"../lib\"\n dir = \"../teams/${var.env}\"\n}\n\
                output \"o\" { value = [for e in [\"txt\"] : fileset(path.module, \"*.${e}\")] }\n";
    context.root(
        "app",
        main,
        Module::new().dep("//lib:module").data("//teams:dev/a.yml").exclude("../teams/dev/drafts"),
    );
    for file in ["dev/a.yml", "dev/README", "dev/drafts/b.yml", "prod/a.yml", "prod/deep/b.yml"] {
        context.write(&format!("teams/{file}"), "");
    }
    context.write("app/BUILD.bazel", "");
    snapshot!(context, context.build_and_run(APP, "plan").passes().says("1 to add").stderr, @"rules_terraform: //app:run plan: backend local path=[WORKSPACE]/app/terraform.tfstate, workspace default");

    let by_flag = context.run(APP, "plan -var env=prod");
    snapshot!(context, by_flag.passes().says("2 to add").stderr, @r"
    rules_terraform: lib/main.tf:3 reads teams/prod/a.yml and 1 more, which are not declared: add them to the data of //app:module
    rules_terraform: //app:run plan: backend local path=[WORKSPACE]/app/terraform.tfstate, workspace default
    ");
    assert_eq!(context.run(APP, "TF_VAR_env=prod plan").passes().stderr, by_flag.stderr);

    fs_err::remove_file(context.output_base().join("DO_NOT_BUILD_HERE")).unwrap();
    let mut without_checkout = context.binary(APP, "plan -var env=prod");
    without_checkout.env_remove("BUILD_WORKSPACE_DIRECTORY").env_remove("BUILD_WORKING_DIRECTORY");
    Outcome::of(&mut without_checkout).passes().never_says("to add");
}

#[test]
fn a_read_of_bazels_outputs_is_the_native_one_and_one_far_above_is_refused() {
    let mut context = CliContext::new("terraform");
    context.move_workspace("a/b/c/d/e/f/ws");
    context.root("app", "output \"o\" { value = file(\"../bazel-bin/x\") }", Module::new());
    context.build(APP);
    context.write("bazel-bin/x", "built");
    context.run(APP, "plan").passes().says("\"built\"");

    context.root(
        "app",
        "output \"o\" { value = fileexists(\"../../../../../../../x\") }",
        Module::new(),
    );
    context.build_and_run(APP, "plan").passes();
    context.write("../../../../../../x", "");
    snapshot!(context, context.run(APP, "plan"), @r"
    exit code: 1
    --- stderr
    error: app/main.tf:1: natively this reads app/../../../../../../../x, which a run cannot see
      fix: give its absolute path. If a Bazel target makes it, add that target to the data of //app:module
    ");
}
