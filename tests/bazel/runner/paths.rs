//! The stage's paths, and the caller's.

use super::{BACKEND, RESOURCE, build_app, left_behind};
use crate::context::BazelContext;
use std::process::Stdio;
use support::{Outcome, provider};

with_both_engines!(
    a_plan_after_a_native_apply_shows_no_change,
    relative_files_are_the_callers_unless_the_module_has_them,
    concurrent_runs_leave_each_other_alone
);

fn a_plan_after_a_native_apply_shows_no_change(context: &BazelContext) {
    let (dir, label) = ("my envs/staging.v1", "'//my envs/staging.v1");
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
    context.hub("deps", &format!("lock = {label}:.terraform.lock.hcl'"));
    context.root("lib", "output \"path\" { value = path.module }", "");
    context.root(
        dir,
        &format!("{BACKEND}{main}"),
        "deps = ['@deps', '//lib:module'], data = ['run me.sh', 'plain ü.txt']",
    );
    context.add_targets(
        dir,
        "$E_plan_test(name = 'plan', root = ':module', expect_no_changes = True)",
    );
    context.lock(dir, [provider("local")]);
    context.write_script(&format!("{dir}/run me.sh"), "");
    context.write(&format!("{dir}/plain ü.txt"), "");
    context.write("common.tf", "locals { linked = true }");
    std::os::unix::fs::symlink("../../common.tf", context.path(dir).join("linked.tf")).unwrap();
    context.native(dir, "init").passes();
    context.native(dir, "apply -auto-approve").passes();

    let long = context.home.path().join("t".repeat(150));
    fs_err::create_dir(&long).unwrap();
    context
        .bazel(&format!(
            "run --run_env=TMPDIR={} {label}:run' -- plan -detailed-exitcode",
            long.display()
        ))
        .exits(0);
    context
        .test(&format!(
            "--test_env=TMPDIR={} {label}:plan'",
            context.path(&"t".repeat(150)).display()
        ))
        .passes();

    context.write(
        &format!("{dir}/cwd.tf"),
        "resource \"terraform_data\" \"cwd\" { input = path.cwd }",
    );
    context.bazel(&format!("run {label}:run' -- apply -auto-approve")).passes();
    context
        .bazel(&format!(
            "TMPDIR={} run {label}:run' -- plan -detailed-exitcode",
            context.home.path().display()
        ))
        .exits(0);
}

fn relative_files_are_the_callers_unless_the_module_has_them(context: &BazelContext) {
    context.write("app/both.tfvars", "v = \"module's\"");
    context.write("here/both.tfvars", "v = \"wrong\"");
    context.write("here/mine.tfvars", "v = \"caller's\"");
    let main =
        "variable \"v\" { default = \"\" }\nresource \"terraform_data\" \"a\" { input = var.v }\n";
    context.app(main, &["random"], "data = ['both.tfvars']");
    context.build("//app:run");
    let run = |line: &str| {
        Outcome::of(
            context.binary("app/run", line).env("BUILD_WORKING_DIRECTORY", context.path("here")),
        )
    };
    run("plan -var-file=both.tfvars").passes().says("module's");
    run("TF_CLI_ARGS_plan='-var-file mine.tfvars' plan").passes().says("caller's");
    run("plan -var-file mine.tfvars -out 'my plan'").passes();
    run("show 'my plan'").passes().says("caller's");
    run("show both.tfvars").exits(1).says("have a file both.tfvars fix: give its absolute path");
    run("apply -auto-approve -state=mine.tfstate").passes();
    run("plan -detailed-exitcode -state mine.tfstate").exits(0);
    run("-chdir=app plan").exits(1).says("-chdir cannot be used");
    assert_eq!(left_behind(context), [""; 0]);

    context.write("app/import.tf", "terraform {\n required_providers {\n random = {}\n}\n}\nimport {\n to = random_id.a\n id = \"AAAA\"\n}\n");
    context.build("//app:run");
    let _ = run("plan -generate-config-out=generated.tf");
    assert!(context.read("here/generated.tf").contains("resource \"random_id\" \"a\""));
}

fn concurrent_runs_leave_each_other_alone(context: &BazelContext) {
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
        "",
    );
    fs_err::create_dir(meeting).unwrap();
    let start = |n| {
        context
            .binary("app/run", &format!("apply -auto-approve -var=n={n}"))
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

#[test]
fn the_executable_runs_by_itself_and_without_a_runfiles_tree() {
    let context = BazelContext::new("terraform");
    context.write("app/a file.txt", "");
    context.app(RESOURCE, &["null"], "data = ['a file.txt']");
    std::os::unix::fs::symlink(
        context.path("bazel-bin/app/run"),
        context.home.path().join("shortcut"),
    )
    .unwrap();
    for flag in ["", "--noenable_runfiles", "--nobuild_runfile_links"] {
        context.remove("bazel-bin/app/run.runfiles");
        context.build(&format!("{flag} //app:run"));
        for program in [context.path("bazel-bin/app/run"), context.home.path().join("shortcut")] {
            Outcome::of(context.command(program, "plan").current_dir("/"))
                .passes()
                .says("1 to add");
        }
    }
    // It still knows its checkout.
    context.write("app/forgotten.tf", "");
    Outcome::of(&mut context.command(context.path("bazel-bin/app/run"), "plan"))
        .exits(1)
        .says("app/forgotten.tf");
}
