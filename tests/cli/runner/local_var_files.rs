//! Variable files that Bazel knows nothing of.

use support::{files_below, fixture::*};

with_both_engines!(each_root_reads_its_own_when_it_runs);

const MAIN: &str = r#"
    variable "password" { sensitive = true }
    variable "size" {}
    output "all" { value = "${var.size} ${length(nonsensitive(var.password))}" }
"#;

fn each_root_reads_its_own_when_it_runs(context: &CliContext) {
    context.root("app", MAIN, Module::new().disposable_state());
    context.write("app/shared.tfvars", "size = 1\npassword = \"weakest\"\n");
    for name in ["dev", "prod"] {
        let binary = Binary::new(":module").var_file("shared.tfvars");
        context.declare(
            &format!("//app:{name}"),
            binary.local_var_file(&format!("secrets/{name}.tfvars")),
        );
    }
    context.declare("//:both", Stack::new(["//app:dev", "//app:prod"]));
    let missing = context.build_and_run("//app:dev", "plan");
    snapshot!(context, missing, @r"
    exit code: 1
    --- stderr
    error: secrets/dev.tfvars, which is in the local_var_files of //app:dev, does not exist
      fix: create it, or correct the path. It counts from the top of the workspace
    ");
    context.run("//app:dev", "validate").passes();

    context.write("secrets/dev.tfvars", "\u{feff}password = \"hunter2dev\"\r\n");
    context.write("secrets/prod.tfvars", "password = \"hunter2production\"\nsize = 3\n");
    context.run("//app:dev", "plan").passes().says("all = \"1 10\"");
    context.run("//app:dev", "plan -var=password=typed").passes().says("all = \"1 5\"");
    context
        .build_and_run("//:both", "RULES_TERRAFORM_EVIDENCE=evidence plan -summary=evidence/a.md")
        .passes()
        .says("\"3 17\"")
        .says("\"1 10\"");

    for broken in ["password = \"hunter2\" oops\n", "password = \"hunter2\\q\"\n"] {
        context.write("secrets/dev.tfvars", broken);
        context.run("//:both", "plan -summary=evidence/broken.md").says("auto.tfvars line 1");
        assert!(!context.read("evidence/broken.md").contains("hunter2"));
    }
    for dir in [context.bazel_bin(), context.path("evidence")] {
        for name in files_below(&dir).iter().filter(|name| !name.contains(".runfiles")) {
            let text = fs_err::read_to_string(dir.join(name)).unwrap_or_default();
            assert!(!text.contains("hunter2"), "{name}");
        }
    }
}
