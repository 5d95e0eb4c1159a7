//! What the commands of `local-exec` find in a stage, and what they can do to the checkout.

use super::{APP, BACKEND, left_behind, provisioner};
use support::{Outcome, describe_tree, fixture::*, prefixed};

#[test]
fn a_provisioner_finds_the_repository_and_its_scripts() {
    let context = CliContext::new("terraform");
    context.root(
        "app",
        &provisioner("git rev-parse HEAD && $(echo ../tools)/greet"),
        Module::new(),
    );
    context.write_script("tools/greet", "echo greetings from $(cat ../VERSION)");
    context.write("VERSION", "1.2.3");
    let git = |line| Outcome::of(&mut context.command("git", line)).passes().stdout.clone();
    git("init");
    git("-c user.name=test -c user.email=test@example.com commit --allow-empty --message first");
    let applied = context.build_and_run(APP, "apply -auto-approve");
    applied.passes().says(git("rev-parse HEAD").trim()).says("greetings from 1.2.3");
}

#[test]
fn changing_a_copy_of_a_directory_does_not_change_the_original() {
    let context = CliContext::new("terraform");
    context.root("app", &format!("{BACKEND}{}", provisioner("sh build.sh")), Module::new());
    context.write(
        "app/build.sh",
        "set -e; cp -r ../src build; rm -r build/tests; echo prod > build/.env",
    );
    context.write("src/tests/a.test.js", "uncommitted work");
    context.write("src/.env", "dev");
    context.declare("//:all", Stack::new([APP]));
    let before = describe_tree(&context.path("src"));
    for target in [APP, "//:all"] {
        context.build_and_run(target, "apply -auto-approve ").passes().says("1 added");
        context.run(target, "destroy -auto-approve").passes();
        assert_eq!(context.read("app/build/.env"), "prod\n");
        context.remove("app/build");
        assert_eq!(describe_tree(&context.path("src")), before, "{target}");
    }
}

#[test]
fn a_command_in_another_directory_sees_the_stages_own_module() {
    let context = CliContext::new("terraform");
    let command = "(cd ../src && cp index.js ../app/dist/) && echo packing $(cat dist/index.js)";
    context.root("app", &provisioner(command), Module::new());
    context.write("app/dist/index.js", "old");
    context.write("src/index.js", "new");
    context.build_and_run(APP, "apply -auto-approve").passes().says("packing new");
    assert_eq!(context.read("app/dist/index.js"), "new");
}

#[test]
fn a_command_changes_the_real_state_of_other_roots_and_the_real_files_of_other_repositories() {
    let context = CliContext::new("terraform");
    context.root("app", &provisioner("sh nested.sh"), Module::new());
    let files = [
        "new/terraform.tfstate",
        "old/terraform.tfstate",
        "terraform.tfstate",
        "states/net.tfstate",
        "clone/values.yaml",
    ];
    context
        .write("app/nested.sh", &files.map(|file| format!("echo second > ../{file}\n")).concat());
    for file in files[1..].iter().chain(&["new/main.tf", "clone/.git/HEAD"]) {
        context.write(file, "");
    }
    context.build_and_run(APP, "apply -auto-approve").passes();
    for file in files {
        assert_eq!(context.read(file), "second\n", "{file}");
    }
}

#[test]
fn a_directory_that_cannot_be_read_loses_nothing_else() {
    let context = CliContext::new("terraform");
    if support::skips_namespaces(&context) {
        return;
    }
    let command = "echo only > key; mkdir database; chmod 000 database notes";
    context.root("app", &provisioner(command), Module::new().disposable_state());
    context.write("app/notes/mine", "");
    context.build(APP);
    // In a namespace of its own, not even root may read everything.
    let mut apply = prefixed(&["unshare", "-U"], &context.binary(APP, "apply -auto-approve"));
    Outcome::of(&mut apply).passes();
    assert_eq!(context.read("app/key"), "only\n");
    assert!(context.path("app/notes/mine").exists());
    assert!(left_behind(&context).iter().any(|file| file.ends_with("terraform.tfstate")));
}
