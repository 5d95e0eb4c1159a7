//! A file that the native CLI would read, and the target does not stage.

use crate::context::BazelContext;

with_both_engines!(configuration_that_is_not_staged_stops_the_run);

fn configuration_that_is_not_staged_stops_the_run(context: &BazelContext) {
    context.root("shared/child", "", "");
    context.root(
        "app",
        "variable \"secret\" { default = \"\" }\nmodule \"c\" { source = \"./child\" }\n",
        "deps = ['//shared/child:module']",
    );
    context.edit("app/BUILD.bazel", "glob(['*.tf'])", "['main.tf'], exclude = ['scratch*.tf']");
    for harmless in [
        "app/scratch1.tf",
        "app/prod.tfvars",
        "app/.hidden.tf",
        "app/docs/example.tf",
        "shared/child/terraform.tfvars",
    ] {
        context.write(harmless, "");
    }
    context.bazel("run //app:run -- plan").passes();

    for (file, remedy) in [
        ("app/more.tf.json", "srcs of //app:module"),
        ("shared/child/new.tf", "srcs of //shared/child:module"),
        ("app/secret.auto.tfvars", "data of //app:module"),
    ] {
        context.write(file, "");
        for command in ["plan", "apply", "destroy", "refresh", "import a.b c"] {
            context.run(command).exits(1).says(&format!("the native CLI would read {file}, but this target does not stage it fix: add it to the {remedy}, or to its exclude"));
        }
        context.run("validate").passes();
        context.remove(file);
    }
    context.write("app/secret.auto.tfvars", "secret = 1");
    context.run("plan").says("pass it with -var-file");
    context.run("plan -var-file=app/secret.auto.tfvars -out=p").passes();
    context.run("apply p").passes();
    context.remove("app/secret.auto.tfvars");

    context.write("app/only.tofu", "");
    context.run("plan").exits(i32::from(context.engine == "tofu"));
}

#[test]
fn files_that_a_function_would_find_must_be_staged_too() {
    let context = BazelContext::new("terraform");
    let child = "variable \"dir\" {}\nresource \"terraform_data\" \"each\" {\n  for_each = fileset(var.dir, \"**/*.yml\")\n}\n";
    context.root("lib", child, "");
    let main = "variable \"env\" { default = \"dev\" }\nmodule \"c\" {\n source = \"../lib\"\n dir = \"../teams/${var.env}\"\n}\n\
                output \"o\" { value = [fileexists(\"${path.module}/flag\"), fileset(abspath(path.module), \"../notes/**\"), try(file(\"x\"), 0)] }\n";
    context.root(
        "app",
        main,
        "deps = ['//lib:module'], data = ['//teams:dev'], exclude = ['../teams/dev/drafts']",
    );
    context.write(
        "teams/BUILD.bazel",
        "filegroup(name = 'dev', srcs = ['dev/a.yml'], visibility = ['//visibility:public'])",
    );
    for file in ["dev/a.yml", "dev/README", "dev/drafts/b.yml", "prod/a.yml", "prod/deep/b.yml"] {
        context.write(&format!("teams/{file}"), "");
    }
    context.bazel("run //app:run -- plan").passes().says("1 to add");
    for line in ["plan -var env=prod", "TF_VAR_env=prod plan"] {
        context
            .run(line)
            .exits(1)
            .says("error: lib/main.tf:3: natively fileset() would find teams/prod/a.yml and 1 more")
            .says("add them to the data of //app:module");
    }
    context.write("app/flag", "");
    context.write("app/x", "");
    context.write("notes/bazel-tips/today", "");
    context
        .run("plan")
        .exits(1)
        .says("app/main.tf:6: natively fileexists() would find app/flag")
        .says("fileset() would find notes/bazel-tips/today")
        .says("file() would find app/x");
}
