//! A file that the native CLI would read, and the target does not stage.

use super::APP;
use support::fixture::*;

with_both_engines!(configuration_that_is_not_staged_stops_the_run);

fn configuration_that_is_not_staged_stops_the_run(context: &CliContext) {
    context.root("shared/child", "", Module::new());
    context.root(
        "app",
        "variable \"secret\" { default = \"\" }\nmodule \"c\" { source = \"./child\" }\n",
        Module::new().src("main.tf").dep("//shared/child:module").exclude("scratch*.tf"),
    );
    for harmless in [
        "app/scratch1.tf",
        "app/prod.tfvars",
        "app/.hidden.tf",
        "app/docs/example.tf",
        "shared/child/terraform.tfvars",
    ] {
        context.write(harmless, "");
    }
    context.build_and_run(APP, "plan").passes();

    for (file, remedy) in [
        ("app/more.tf.json", "srcs of //app:module"),
        ("shared/child/new.tf", "srcs of //shared/child:module"),
        ("app/secret.auto.tfvars", "data of //app:module"),
    ] {
        context.write(file, "");
        for command in ["plan", "apply", "destroy", "refresh", "import a.b c"] {
            context.run(APP, command).exits(1).says(&format!("the native CLI would read {file}, but this target does not stage it fix: add it to the {remedy}, or to its exclude"));
        }
        context.run(APP, "validate").passes();
        context.remove(file);
    }
    context.write("app/secret.auto.tfvars", "secret = 1");
    snapshot!(context, context.run(APP, "plan"), @r"
    exit code: 1
    --- stderr
    error: the native CLI would read app/secret.auto.tfvars, but this target does not stage it
      fix: add it to the data of //app:module, or to its exclude if it is left out on purpose.
           If it holds secrets, keep it out of the build and pass it with -var-file
    ");
    context.run(APP, "plan -var-file=app/secret.auto.tfvars -out=p").passes();
    context.run(APP, "apply p").passes();
    context.remove("app/secret.auto.tfvars");

    context.write("app/only.tofu", "");
    context.run(APP, "plan").exits(i32::from(context.engine == "tofu"));
}

#[test]
fn files_that_a_function_would_find_must_be_staged_too() {
    let context = CliContext::new("terraform");
    let child = "variable \"dir\" {}\nresource \"terraform_data\" \"each\" {\n  for_each = fileset(var.dir, \"**/*.yml\")\n}\n";
    context.root("lib", child, Module::new());
    let main = "variable \"env\" { default = \"dev\" }\nmodule \"c\" {\n source = \"../lib\"\n dir = \"../teams/${var.env}\"\n}\n\
                output \"o\" { value = [fileexists(\"${path.module}/flag\"), fileset(abspath(path.module), \"../notes/**\"), try(file(\"x\"), 0)] }\n";
    context.root(
        "app",
        main,
        Module::new().dep("//lib:module").data("//teams:dev/a.yml").exclude("../teams/dev/drafts"),
    );
    for file in ["dev/a.yml", "dev/README", "dev/drafts/b.yml", "prod/a.yml", "prod/deep/b.yml"] {
        context.write(&format!("teams/{file}"), "");
    }
    context.build_and_run(APP, "plan").passes().says("1 to add");
    let by_flag = context.run(APP, "plan -var env=prod");
    snapshot!(context, by_flag, @r"
    exit code: 1
    --- stderr
    error: lib/main.tf:3: natively fileset() would find teams/prod/a.yml and 1 more, which this target does not stage
      fix: add them to the data of //app:module, or to its exclude if they are left out on purpose
    ");
    assert_eq!(context.run(APP, "TF_VAR_env=prod plan").exits(1).stderr, by_flag.stderr);
    context.write("app/flag", "");
    context.write("app/x", "");
    context.write("notes/bazel-tips/today", "");
    snapshot!(context, context.run(APP, "plan"), @r"
    exit code: 1
    --- stderr
    error: app/main.tf:6: natively file() would find app/x, which this target does not stage
      fix: add them to the data of //app:module, or to its exclude if they are left out on purpose
    error: app/main.tf:6: natively fileexists() would find app/flag, which this target does not stage
      fix: add them to the data of //app:module, or to its exclude if they are left out on purpose
    error: app/main.tf:6: natively fileset() would find notes/bazel-tips/today, which this target does not stage
      fix: add them to the data of //app:module, or to its exclude if they are left out on purpose
    ");
}
