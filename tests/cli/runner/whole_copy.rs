//! The copy of the repository in which programs run, and what becomes of it. `differential` has the rest.

use super::{APP, BACKEND, left_behind, provisioner};
use support::{Outcome, fixture::*};

fn git(context: &CliContext, line: &str) -> String {
    Outcome::of(&mut context.command("git", line)).passes().stdout.clone()
}

fn commit_all(context: &CliContext) {
    let user = "[user]\nname = test\nemail = test@example.com\n";
    fs_err::write(context.home.path().join(".gitconfig"), user).unwrap();
    context.write(".gitignore", "/bazel-*\n");
    for line in ["init -b main", "add -A", "commit -m first"] {
        git(context, line);
    }
}

#[test]
fn a_kept_copy_follows_the_checkout_and_holds_nothing_of_a_run() {
    let context = CliContext::new("terraform");
    let main = provisioner("cat ../notes ../*/only; head -c 3 ../large; echo issued > key");
    context.root("app", &format!("{BACKEND}variable \"x\" {{}}\n{main}"), Module::new());
    context.declare(APP, Binary::new(":module").input("x", "input"));
    (0..2100).for_each(|number| context.write(&format!("web/{number}"), ""));
    // Neither the size nor the time of these tells that they have changed.
    let write = |name: &str, text: &str, size| {
        context.remove(name);
        context.write(name, text);
        let file = fs_err::OpenOptions::new().write(true).open(context.path(name)).unwrap();
        file.set_len(size).unwrap();
        file.file().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    context.build(APP);
    for word in ["one", "two"] {
        write("notes", &format!("{word} "), 4);
        write("large", word, 20 << 20);
        context.write(&format!("{word}/only"), &format!("{word} "));
        let applied = context.run(APP, "apply -auto-approve -replace=terraform_data.a");
        applied.passes().says(&format!("(local-exec): {word} {word} {word}\n"));
        context.remove(word);
    }
    let mut left = left_behind(&context);
    left.retain(|file| !file.contains("/web/"));
    let names = Vec::from_iter(left.iter().map(|file| file.rsplit('/').next().unwrap()));
    assert_eq!(names, ["main.tf", "large", "notes", "only", "origin"]);

    // The next run of any checkout removes the copies of one that is gone.
    let other = context.scratch.path().join("other");
    fs_err::rename(&context.workspace, &other).unwrap();
    fs_err::create_dir_all(context.path("app")).unwrap();
    fs_err::copy(other.join("app/main.tf"), context.path("app/main.tf")).unwrap();
    let origin = context.home.path().join(".local").join(left.last().unwrap());
    fs_err::write(origin, other.join("gone").to_str().unwrap()).unwrap();
    let mut destroy = context.binary(APP, "destroy -auto-approve");
    Outcome::of(destroy.env("BUILD_WORKSPACE_DIRECTORY", &other)).passes();
    assert_eq!(left_behind(&context).iter().filter(|file| file.ends_with("/origin")).count(), 1);
}

#[test]
fn trimming_a_copy_of_a_neighbour_that_is_not_named_never_reaches_it() {
    let context = CliContext::new("terraform");
    let command = "cat $NEAR/src/lib.rs; cp -r $NEAR $HOME/copy; rm -r $HOME/copy/src; true";
    context.root("app", &format!("{BACKEND}{}", provisioner(command)), Module::new());
    context.write("../near/src/lib.rs", "precious");
    context.build_and_run(APP, "NEAR=../../near apply -auto-approve").passes().says("precious");
    assert_eq!(context.read("../near/src/lib.rs"), "precious");
}

#[test]
fn a_commit_in_the_checkout_during_a_run_that_commits_loses_neither() {
    let context = CliContext::new("terraform");
    let command = format!(
        "git -C {} commit --allow-empty -m theirs; echo new > made; git add made; git commit -m ours",
        context.workspace.display()
    );
    context.root("app", &format!("{BACKEND}{}", provisioner(&command)), Module::new());
    commit_all(&context);
    let applied = context.build_and_run(APP, "apply -auto-approve");
    let commit = applied.exits(1).says("both this run and something else").after("git merge ");
    assert_eq!(git(&context, "log --format=%s"), "theirs\nfirst\n");
    assert_eq!(git(&context, &format!("log --format=%s {commit}")), "ours\nfirst\n");
    assert_eq!(context.read("app/made"), "new\n");
}

#[test]
fn work_in_the_checkout_during_a_run_that_only_asks_git_is_left_alone() {
    let context = CliContext::new("terraform");
    let command = format!(
        "(cd {}; echo new > a; git add a; git commit -m theirs; echo new > b; git add b); touch main.tf; git status",
        context.workspace.display()
    );
    context.root("app", &format!("{BACKEND}{}", provisioner(&command)), Module::new());
    commit_all(&context);
    context.build_and_run(APP, "apply -auto-approve").passes().never_says("this run has");
    assert_eq!(git(&context, "status --porcelain"), "A  b\n");
    assert_eq!(git(&context, "log --format=%s"), "theirs\nfirst\n");
}

#[test]
fn a_repository_that_a_command_clones_anew_each_time_is_whole() {
    let context = CliContext::new("terraform");
    let command =
        "rm -rf clone && git clone -q .. clone && git -C clone commit --allow-empty -m $WORD";
    let gone = "resource \"terraform_data\" \"b\" {\nprovisioner \"local-exec\" {\nwhen = destroy\ncommand = \"rm -rf clone\"\n}\n}\n";
    context.root("app", &format!("{BACKEND}{gone}{}", provisioner(command)), Module::new());
    commit_all(&context);
    context.build(APP);
    for word in ["one", "two"] {
        context
            .run(APP, &format!("WORD={word} apply -auto-approve -replace=terraform_data.a"))
            .passes();
        assert_eq!(git(&context, "-C app/clone log --format=%s"), format!("{word}\nfirst\n"));
        assert_eq!(git(&context, "-C app/clone status --porcelain"), "");
    }
    context.run(APP, "destroy -auto-approve").passes();
    assert!(!context.path("app/clone").exists());
}

#[test]
fn trimming_a_copy_of_the_root_never_reaches_its_state() {
    let context = CliContext::new("terraform");
    let command =
        "cp -r . ~/copy; rm -rf ~/copy/terraform.tfstate.d/*; truncate -s 0 ~/copy/*; true";
    context.root("app", &provisioner(command), Module::new());
    context.build(APP);
    for workspace in ["default", "dev", "prod"] {
        context.run(APP, &format!("TF_WORKSPACE={workspace} apply -auto-approve")).passes();
        fs_err::remove_dir_all(context.home.path().join("copy")).unwrap();
    }
    for workspace in ["default", "dev", "prod"] {
        context
            .native("app", &format!("TF_WORKSPACE={workspace} plan -detailed-exitcode"))
            .exits(0);
    }
}
