//! A hermetic root sees only declared files.

use super::{APP, provisioner};
use support::{fixture::*, snapshot};

with_both_engines!(
    a_program_finds_only_declared_files_and_its_writes_arrive,
    a_read_that_misses_an_undeclared_file_is_refused
);

fn a_program_finds_only_declared_files_and_its_writes_arrive(context: &CliContext) {
    context.root("net", "output \"id\" { value = \"of net\" }\n", Module::new());
    context.build_and_run("//net:run", "apply -auto-approve").passes();
    let main = r#"
        variable "a" {}
        variable "b" {}
        data "terraform_remote_state" "net" {
          backend = "local"
          config  = { path = "../net/terraform.tfstate" }
        }
        resource "local_file" "own" {
          filename = "../out/own.txt"
          content  = "${var.a} ${var.b} ${data.terraform_remote_state.net.outputs.id}"
        }
    "#;
    let command = "ls -A .. ../data > seen.txt; ls notes.txt >> seen.txt || true";
    let module = Module::new().hermetic().data("//:data/a.txt");
    context.app(&(provisioner(command) + main), &["local"], module);
    for name in ["data/a.txt", "data/b.txt", "README.md", "app/notes.txt"] {
        context.write(name, "");
    }
    context.write("secrets/a.tfvars", "a = \"local\"\n");
    context.write("app/b.tfvars", "b = \"typed\"\n");
    context.declare(APP, Binary::new(":module").local_var_file("secrets/a.tfvars"));
    context.build_and_run(APP, "apply -auto-approve -var-file=b.tfvars").passes();

    let seen = context.read("app/seen.txt").replace("\nout\n", "\n");
    assert_eq!(seen, "..:\napp\ndata\nnet\n\n../data:\na.txt\n");
    assert_eq!(context.read("out/own.txt"), "local typed of net");
    assert!(context.read("app/terraform.tfstate").contains("local_file"));
    context.run(APP, "plan -detailed-exitcode -var-file=b.tfvars").passes();
}

fn a_read_that_misses_an_undeclared_file_is_refused(context: &CliContext) {
    let main = r#"
        module "child" { source = "../child" }
        resource "terraform_data" "a" { for_each = fileset("../users", "*.yaml") }
        resource "terraform_data" "b" { count = length([for name in ["on"] : 1 if fileexists("../flags/${name}")]) }
    "#;
    context.root("child", "", Module::new().hermetic());
    let module = Module::new().dep("//child:module").data("//:users/ann.yaml");
    for name in ["users/ann.yaml", "users/bob.yaml", "users/README.md", "flags/on"] {
        context.write(name, "");
    }
    context.write("app/terraform.tfvars", "");
    context.root("app", main, module.clone());
    context.build_and_run(APP, "apply -auto-approve").passes().says("3 added");

    context.root("app", main, module.clone().hermetic());
    snapshot!(context, context.build_and_run(APP, "apply -auto-approve").fails().stderr, @r"
    error: the native CLI would load app/terraform.tfvars, but //app:module is hermetic and does not declare it
      fix: add it to that module's data or exclude, or to the binary's local_var_files
    error: app/main.tf:3: this reads users/bob.yaml, but //app:module is hermetic and does not declare that
      fix: add it to that module's data, or to its exclude if it is to count as absent
    error: app/main.tf:4: this reads flags/on, but //app:module is hermetic and does not declare that
      fix: add it to that module's data, or to its exclude if it is to count as absent
    ");

    let module = module.hermetic().data("//:users/bob.yaml").data("terraform.tfvars");
    context.root("app", main, module.exclude("../flags"));
    context.build_and_run(APP, "plan").passes().says("0 to change, 1 to destroy");
}
