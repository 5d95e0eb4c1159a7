//! The ways in which a binary is started.

use crate::context::BazelContext;
use support::{Outcome, Terminal, wait_until};

const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}\n";

#[test]
fn the_executable_runs_by_itself_and_without_a_runfiles_tree() {
    let context = BazelContext::new("terraform");
    context.write("app/a file.txt", "");
    context.app("resource \"null_resource\" \"a\" {}\n", &["null"], "data = ['a file.txt']");
    let (executable, shortcut) =
        (context.path("bazel-bin/app/run"), context.home.path().join("shortcut"));
    std::os::unix::fs::symlink(&executable, &shortcut).unwrap();
    for flag in ["", "--noenable_runfiles", "--nobuild_runfile_links"] {
        context.remove("bazel-bin/app/run.runfiles");
        context.build(&format!("{flag} //app:run"));
        for program in [&executable, &shortcut] {
            Outcome::of(context.command(program, "plan").current_dir("/"))
                .passes()
                .says("1 to add");
        }
    }
    // It still knows its checkout.
    context.write("app/forgotten.tf", "");
    Outcome::of(&mut context.command(executable, "plan")).exits(1).says("app/forgotten.tf");
}

#[test]
fn odd_names_links_and_modes_survive_a_run_and_a_test() {
    let context = BazelContext::new("tofu");
    let dir = "my envs/staging.v1";
    let main = r#"
        resource "terraform_data" "a" {
          input = [file("plain ü.txt"), local.linked]
          provisioner "local-exec" { command = "'./run me.sh'" }
        }
    "#;
    context.root(dir, main, "data = ['run me.sh', 'plain ü.txt'], disposable_state = False");
    context.add_targets(
        dir,
        "$E_plan_test(name = 'plan', root = ':module', expect_no_changes = True)",
    );
    context.write_script(&format!("{dir}/run me.sh"), "echo the script ran");
    context.write(&format!("{dir}/plain ü.txt"), "");
    context.write("common.tf", "locals { linked = true }");
    std::os::unix::fs::symlink("../../common.tf", context.path(dir).join("linked.tf")).unwrap();

    context.bazel(&format!("run '//{dir}:run' -- plan -detailed-exitcode")).exits(2);
    context
        .bazel(&format!("run '//{dir}:run' -- apply -auto-approve"))
        .passes()
        .says("the script ran");
    assert!(context.path(&format!("{dir}/terraform.tfstate")).exists());
    // The test finds that state from inside its sandbox, where providers' sockets need a short path.
    let long = context.path(&"t".repeat(150));
    context.test(&format!("--test_env=TMPDIR={} '//{dir}:plan'", long.display())).passes();
}

#[test]
fn the_state_of_another_repositorys_module_lasts_in_the_workspace() {
    let context = BazelContext::new("terraform");
    context.tags("bazel_dep(name = 'library')\nlocal_path_override(module_name = 'library', path = 'library')");
    context.write(
        "library/MODULE.bazel",
        "module(name = 'library')\nbazel_dep(name = 'rules_terraform')\n",
    );
    context.write("library/app/main.tf", "resource \"terraform_data\" \"a\" {}\n");
    context.package(
        "library/app",
        "$E_module(name = 'app', srcs = ['main.tf'], visibility = ['//visibility:public'])",
    );
    context.package("live", "$E_binary(name = 'run', root = '@library//app')");

    context.bazel("run //live:run -- apply -auto-approve").passes().says("1 added");
    context.bazel("run //live:run -- plan -detailed-exitcode").exits(0);
    let state = context.read(".rules_terraform/state/library+/app/app/terraform.tfstate");
    assert!(state.contains("terraform_data"));
}

#[test]
fn bazel_hands_over_the_terminal_and_one_ctrl_c_is_one_interrupt() {
    let context = BazelContext::new("terraform");
    let main = r#"
        terraform {
          backend "http" {
            address        = "$URL/state/app"
            lock_address   = "$URL/state/app"
            unlock_address = "$URL/state/app"
          }
        }
        resource "terraform_data" "slow" {
          provisioner "local-exec" { command = "echo waiting-$((1 + 1)); exec sleep 120" }
        }
    "#;
    context.root("app", main, "");
    context.build("//app:run");
    let mut apply =
        Terminal::start(context.command(context.server().program(), "run //app:run -- apply"));
    apply.answer("Enter a value:", "yes\n");
    apply.answer("waiting-2", "\u{3}");
    assert_eq!(apply.child.wait().unwrap().code(), Some(1));
    wait_until("the last of the output", || apply.shows("Interrupt received"));
    assert!(!apply.shows("Two interrupts"));
    assert!(context.remote.state("app").unwrap().contains("terraform_data"));
    assert!(!context.remote.is_locked("app"));
}

#[test]
fn a_registered_toolchain_supplies_the_engine() {
    let context = BazelContext::new("terraform");
    context.write_script("engine/terraform", "echo the own engine");
    context.write("engine/BUILD.bazel", "load('@rules_terraform//terraform/private:toolchains.bzl', 'terraform_toolchain')
terraform_toolchain(name = 'own', terraform = 'terraform', version = '1.0.0')
toolchain(name = 'toolchain', toolchain = ':own', toolchain_type = '@rules_terraform//terraform:toolchain_type')");
    context.root("app", RESOURCE, "");
    context.build("--extra_toolchains=//engine:toolchain //app:run");
    context.run("plan").passes().says("the own engine");
}
