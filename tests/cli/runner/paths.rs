//! The stage's paths, and the caller's.

use super::{APP, BACKEND, build_app, left_behind};
use std::{path::Path, process::Stdio};
use support::fixture::*;
use support::{Outcome, provider};

with_both_engines!(
    a_plan_after_a_native_apply_shows_no_change,
    relative_files_are_the_callers_unless_the_module_has_them,
    concurrent_runs_leave_each_other_alone
);

fn a_plan_after_a_native_apply_shows_no_change(context: &CliContext) {
    let dir = "my envs/staging.v1";
    let (binary, plan_test) = (&format!("//{dir}:run"), &format!("//{dir}:plan"));
    let main = r#"
        data "local_command" "modes" {
          command   = "stat"
          arguments = ["-L", "-c", "%a", "run me.sh", "plain ü.txt", "linked.tf"]
        }
        module "child" { source = "../../lib" }
        resource "terraform_data" "seen" {
          input = [basename(abspath(path.root)), basename(dirname(path.cwd)), data.local_command.modes.stdout, module.child.path, local.linked]
        }
    "#;
    context.hub("deps", Hub::new().lock(&format!("//{dir}:.terraform.lock.hcl")));
    context.root("lib", "output \"path\" { value = path.module }", Module::new());
    let module =
        Module::new().dep("@deps").dep("//lib:module").data("run me.sh").data("plain ü.txt");
    context.root(dir, &format!("{BACKEND}{main}"), module);
    context.declare(plan_test, PlanTest::new(":module").expect_no_changes());
    context.lock(dir, [provider("local")]);
    context.write_script(&format!("{dir}/run me.sh"), "");
    context.write(&format!("{dir}/plain ü.txt"), "");
    context.write("common.tf", "locals { linked = true }");
    std::os::unix::fs::symlink("../../common.tf", context.path(dir).join("linked.tf")).unwrap();
    context.native(dir, "init").passes();
    context.native(dir, "apply -auto-approve").passes();

    let long = context.home.path().join("t".repeat(150));
    fs_err::create_dir(&long).unwrap();
    let plan_with_tmpdir = |dir: &Path| format!("TMPDIR={} plan -detailed-exitcode", dir.display());
    context.build_and_run(binary, &plan_with_tmpdir(&long)).exits(0);
    context.test(plan_test, &format!("TMPDIR={}", long.display())).passes();

    context.write(
        &format!("{dir}/cwd.tf"),
        "resource \"terraform_data\" \"cwd\" { input = path.cwd }",
    );
    context.build_and_run(binary, "apply -auto-approve").passes();
    context.run(binary, &plan_with_tmpdir(context.home.path())).exits(0);
}

fn relative_files_are_the_callers_unless_the_module_has_them(context: &CliContext) {
    context.write("app/both.tfvars", "v = \"module's\"");
    context.write("here/both.tfvars", "v = \"wrong\"");
    context.write("here/mine.tfvars", "v = \"caller's\"");
    let main =
        "variable \"v\" { default = \"\" }\nresource \"terraform_data\" \"a\" { input = var.v }\n";
    context.app(main, &["random"], Module::new().data("both.tfvars"));
    context.build(APP);
    let run = |line: &str| {
        Outcome::of(context.binary(APP, line).env("BUILD_WORKING_DIRECTORY", context.path("here")))
    };
    run("plan -var-file=both.tfvars").passes().says("module's");
    run("TF_CLI_ARGS_plan='-var-file mine.tfvars' plan").passes().says("caller's");
    run("plan -var-file mine.tfvars -out 'my plan'").passes();
    run("show 'my plan'").passes().says("caller's");
    snapshot!(context, run("show both.tfvars"), @r"
    exit code: 1
    --- stderr
    error: both the module and [WORKSPACE]/here have a file both.tfvars
      fix: give its absolute path
    ");
    run("apply -auto-approve -state=mine.tfstate").passes();
    run("plan -detailed-exitcode -state mine.tfstate").exits(0);
    snapshot!(context, run("-chdir=app plan"), @r"
    exit code: 1
    --- stderr
    error: -chdir cannot be used, because //app:run names the directory
      fix: run that directory's target, or use bazel run @[ENGINE]
    ");
    assert_eq!(left_behind(context), [""; 0]);

    context.write("app/import.tf", "terraform {\n required_providers {\n random = {}\n}\n}\nimport {\n to = random_id.a\n id = \"AAAA\"\n}\n");
    context.build(APP);
    let _ = run("plan -generate-config-out=generated.tf");
    assert!(context.read("here/generated.tf").contains("resource \"random_id\" \"a\""));
}

fn concurrent_runs_leave_each_other_alone(context: &CliContext) {
    let meeting = context.path("meeting");
    let command = format!(
        "echo ${{var.n}} > mine; touch {0}/${{var.n}}; for i in $(seq 900); do [ $(ls {0} | wc -l) = 8 ] && break; sleep 0.1; done; echo own=$(cat mine)/$(ls {0} | wc -l)",
        meeting.display()
    );
    build_app(
        context,
        &format!(
            "variable \"n\" {{}}\nresource \"null_resource\" \"a\" {{\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
        ),
        Module::new().disposable_state(),
    );
    fs_err::create_dir(meeting).unwrap();
    let start = |n| {
        context
            .binary(APP, &format!("apply -auto-approve -var=n={n}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for (n, child) in (0..8).map(start).collect::<Vec<_>>().into_iter().enumerate() {
        Outcome::from_output("a concurrent apply", &child.wait_with_output().unwrap())
            .passes()
            .says(&format!("own={n}/8"));
    }
    let left = left_behind(context);
    assert!(
        left.iter().all(|file| file.contains("/kept/"))
            && left.iter().filter(|file| file.ends_with(".tfstate")).count() == 8,
        "{left:?}"
    );
}
