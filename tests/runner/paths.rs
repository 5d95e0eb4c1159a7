//! The stage's paths, and the caller's.

use super::{BACKEND, RESOURCE, build_app, left_behind};
use crate::bed::{Bed, Outcome, provider};
use std::process::Stdio;

with_both_engines!(
    a_plan_after_a_native_apply_shows_no_change,
    relative_files_are_the_callers_unless_the_module_has_them,
    concurrent_runs_leave_each_other_alone
);

fn a_plan_after_a_native_apply_shows_no_change(bed: &Bed) {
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
    bed.hub("deps", &format!("lock = {label}:.terraform.lock.hcl'"));
    bed.root("lib", "output \"path\" { value = path.module }", "");
    bed.root(
        dir,
        &format!("{BACKEND}{main}"),
        "deps = ['@deps', '//lib:module'], data = ['run me.sh', 'plain ü.txt']",
    );
    bed.add_targets(dir, "$E_plan_test(name = 'plan', root = ':module', expect_no_changes = True)");
    bed.lock(dir, [provider("local")]);
    bed.write_script(&format!("{dir}/run me.sh"), "");
    bed.write(&format!("{dir}/plain ü.txt"), "");
    bed.write("common.tf", "locals { linked = true }");
    std::os::unix::fs::symlink("../../common.tf", bed.path(dir).join("linked.tf")).unwrap();
    bed.native(dir, "init").passes();
    bed.native(dir, "apply -auto-approve").passes();

    let long = bed.home.path().join("t".repeat(150));
    fs_err::create_dir(&long).unwrap();
    bed.bazel(&format!(
        "run --run_env=TMPDIR={} {label}:run' -- plan -detailed-exitcode",
        long.display()
    ))
    .exits(0);
    bed.test(&format!("--test_env=TMPDIR={} {label}:plan'", bed.path(&"t".repeat(150)).display()))
        .passes();

    bed.write(&format!("{dir}/cwd.tf"), "resource \"terraform_data\" \"cwd\" { input = path.cwd }");
    bed.bazel(&format!("run {label}:run' -- apply -auto-approve")).passes();
    bed.bazel(&format!(
        "TMPDIR={} run {label}:run' -- plan -detailed-exitcode",
        bed.home.path().display()
    ))
    .exits(0);
}

fn relative_files_are_the_callers_unless_the_module_has_them(bed: &Bed) {
    bed.write("app/both.tfvars", "v = \"module's\"");
    bed.write("here/both.tfvars", "v = \"wrong\"");
    bed.write("here/mine.tfvars", "v = \"caller's\"");
    let main =
        "variable \"v\" { default = \"\" }\nresource \"terraform_data\" \"a\" { input = var.v }\n";
    bed.app(main, &["random"], "data = ['both.tfvars']");
    bed.build("//app:run");
    let run = |line: &str| {
        Outcome::of(bed.binary("app/run", line).env("BUILD_WORKING_DIRECTORY", bed.path("here")))
    };
    run("plan -var-file=both.tfvars").passes().says("module's");
    run("TF_CLI_ARGS_plan='-var-file mine.tfvars' plan").passes().says("caller's");
    run("plan -var-file mine.tfvars -out 'my plan'").passes();
    run("show 'my plan'").passes().says("caller's");
    run("show both.tfvars").exits(1).says("have a file both.tfvars fix: give its absolute path");
    run("apply -auto-approve -state=mine.tfstate").passes();
    run("plan -detailed-exitcode -state mine.tfstate").exits(0);
    run("-chdir=app plan").exits(1).says("-chdir cannot be used");
    assert_eq!(left_behind(bed), [""; 0]);

    bed.write("app/import.tf", "terraform {\n required_providers {\n random = {}\n}\n}\nimport {\n to = random_id.a\n id = \"AAAA\"\n}\n");
    bed.build("//app:run");
    let _ = run("plan -generate-config-out=generated.tf");
    assert!(bed.read("here/generated.tf").contains("resource \"random_id\" \"a\""));
}

fn concurrent_runs_leave_each_other_alone(bed: &Bed) {
    let meeting = bed.path("meeting");
    let command = format!(
        "echo ${{var.n}} > mine; touch {0}/${{var.n}}; for i in $(seq 900); do [ $(ls {0} | wc -l) = 8 ] && break; sleep 0.1; done; echo own=$(cat mine)/$(ls {0} | wc -l)",
        meeting.display()
    );
    build_app(
        bed,
        &format!(
            "variable \"n\" {{}}\nresource \"null_resource\" \"a\" {{\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
        ),
        "",
    );
    fs_err::create_dir(meeting).unwrap();
    let start = |n| {
        bed.binary("app/run", &format!("apply -auto-approve -var=n={n}"))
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
    let left = left_behind(bed);
    assert!(
        left.iter().all(|file| file.contains("/kept/"))
            && left.iter().filter(|file| file.ends_with(".tfstate")).count() == 8,
        "{left:?}"
    );
}

#[test]
fn the_executable_runs_by_itself_and_without_a_runfiles_tree() {
    let bed = Bed::new("terraform");
    bed.write("app/a file.txt", "");
    bed.app(RESOURCE, &["null"], "data = ['a file.txt']");
    std::os::unix::fs::symlink(bed.path("bazel-bin/app/run"), bed.home.path().join("shortcut"))
        .unwrap();
    for flag in ["", "--noenable_runfiles", "--nobuild_runfile_links"] {
        bed.remove("bazel-bin/app/run.runfiles");
        bed.build(&format!("{flag} //app:run"));
        for program in [bed.path("bazel-bin/app/run"), bed.home.path().join("shortcut")] {
            Outcome::of(bed.command(program, "plan").current_dir("/")).passes().says("1 to add");
        }
    }
    // It still knows its checkout.
    bed.write("app/forgotten.tf", "");
    Outcome::of(&mut bed.command(bed.path("bazel-bin/app/run"), "plan"))
        .exits(1)
        .says("app/forgotten.tf");
}
