//! `terraform_fmt_test` and `terraform_validate_test`.

use support::fixture::*;

with_both_engines!(
    failures_name_workspace_paths_and_their_remedy,
    a_library_with_aliases_validates_offline
);

fn failures_name_workspace_paths_and_their_remedy(context: &CliContext) {
    context.root("shared/child", "output \"o\" {\nvalue=var.nope\n}\n", Module::new());
    let main = "module \"c\" {\n  source = \"./child\"\n}\n";
    context.root("envs/app", main, Module::new().dep("//shared/child:module"));
    context.root("unparsable", "locals {\n  a = 1 1\n}\n", Module::new());

    context
        .test("//envs/app:validate", "")
        .fails()
        .says("on shared/child/main.tf line 2")
        .never_says("on child/main.tf")
        .never_says("/workspace/");
    context
        .test("//unparsable:fmt", "")
        .fails()
        .says("on unparsable/main.tf line 2")
        .never_says("/workspace/");
    context.test("//envs/app:fmt", "").passes();
    snapshot!(context, context.test("//shared/child:fmt", ""), @r#"
    exit code: 1
    --- stdout
    --- a/shared/child/main.tf
    +++ b/shared/child/main.tf
    @@ -1,3 +1,3 @@
     output "o" {
    -value=var.nope
    +  value = var.nope
     }
    --- stderr
    error: the sources of //shared/child:module are not formatted
      fix: bazel run @rules_terraform//[ENGINE]:format -- //shared/child:module
    "#);

    context.build_and_run("//shared/child:run", "fmt").passes().says("main.tf");
    assert_eq!(context.read("shared/child/main.tf"), "output \"o\" {\n  value = var.nope\n}\n");
    context.test("//shared/child:fmt", "").passes();
}

fn a_library_with_aliases_validates_offline(context: &CliContext) {
    let main = r#"
        terraform {
          required_providers {
            null = { configuration_aliases = [null.east, null.west] }
          }
        }
        resource "null_resource" "a" { provider = null.east }
    "#;
    context.app(main, &["null"], Module::new());
    context.build("//app:validate");
    context.requests();
    context.test("//app:validate", "").passes().never_says("Warning");
    assert_eq!(context.requests(), [""; 0]);

    context.declare("//app:module", Module::new());
    snapshot!(context, context.failed_build("//app:validate"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:4: provider [HOST]/hashicorp/null is required here, but //app:module has no hub or lock
      fix: add a hub whose lock lists it to the module's deps. To make one, declare in MODULE.bazel
               [ENGINE].deps(name = "my_deps", lock = "//app:.terraform.lock.hcl")
               use_repo([ENGINE], "my_deps")
           then add "@my_deps" to deps, and run a [ENGINE]_providers_lock target for the module
    "#);
}
