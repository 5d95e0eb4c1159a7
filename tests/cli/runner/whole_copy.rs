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
    let commit = applied.exits(1).says("both this run and something else").after("own commit is ");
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

#[test]
fn trimming_a_copy_of_another_root_never_reaches_its_caches() {
    let context = CliContext::new("terraform");
    let command =
        "cp -r ../svc ~/copy; rm -rf ~/copy/.terragrunt-cache/* ~/copy/.terraform/providers/*";
    context.root("app", &provisioner(command), Module::new());
    let files = ["svc/.terragrunt-cache/a/b/terraform.tfstate", "svc/.terraform/providers/one"];
    files.iter().for_each(|file| context.write(file, "precious"));
    context.build_and_run(APP, "apply -auto-approve").passes();
    assert_eq!(files.map(|file| context.read(file)), ["precious"; 2]);
}

#[test]
fn a_program_finds_each_local_state_as_the_live_file() {
    let context = CliContext::new("terraform");
    let other = context.path("other/terraform.tfstate");
    let command = format!(
        "echo second >> {}; cat ../other/terraform.tfstate; cp -a terraform.tfstate saved.json; git commit -am state",
        other.display()
    );
    context.root("app", &provisioner("true"), Module::new());
    context.build_and_run(APP, "apply -auto-approve").passes();
    context.root("app", &provisioner(&command), Module::new());
    commit_all(&context);
    context.write("other/terraform.tfstate", "first ");
    context.run(APP, "destroy -auto-approve").passes();

    context.build_and_run(APP, "apply -auto-approve").passes().says("first second");
    assert!(!context.path("app/saved.json").is_symlink());
    assert!(context.read("app/saved.json").contains("lineage"));
    assert_eq!(git(&context, "show --name-only --format=%s"), "state\n\napp/terraform.tfstate\n");
    assert_eq!(left_behind(&context), [""; 0]);
}

#[test]
fn a_path_that_a_run_has_written_down_leads_to_the_checkout_afterwards() {
    let context = CliContext::new("terraform");
    context.root("app", &provisioner("echo only > key; echo $PWD/key > ../where"), Module::new());
    context.build(APP);
    for line in ["apply -auto-approve", "plan", "destroy -auto-approve"] {
        context.run(APP, line).passes();
        assert_eq!(fs_err::read_to_string(context.read("where").trim()).unwrap(), "only\n");
    }
}

#[test]
fn what_a_process_writes_after_the_run_is_kept_by_the_next() {
    let context = CliContext::new("terraform");
    let job = "while [ ! -e ~/go ]; do sleep 0.1; done; echo token > result; touch ~/done";
    context.root(
        "app",
        &provisioner(&format!("nohup sh -c '{job}' >/dev/null 2>&1 &")),
        Module::new(),
    );
    context.build_and_run(APP, "apply -auto-approve").passes().says("lives on in");
    context.run(APP, "plan").passes().never_says("not free").never_says("is kept");
    fs_err::write(context.home.path().join("go"), "").unwrap();
    support::wait_until("the process", || context.home.path().join("done").exists());
    let kept = context.run(APP, "plan").passes().after("and is kept in ");
    assert_eq!(support::files_below(kept.as_ref()), ["app/result"]);
}

#[test]
fn git_changes_branches_in_a_linked_worktree_and_pulls_into_a_sparse_one() {
    let context = CliContext::new("terraform");
    let command = "git checkout -b other && git checkout work && git merge main";
    context.root("app", &format!("{BACKEND}{}", provisioner(command)), Module::new());
    context.write("web/page", "old");
    commit_all(&context);
    git(&context, "worktree add -b work ../work");
    git(&context, "-C ../work sparse-checkout set app");
    context.write("web/page", "new");
    git(&context, "commit -am second");
    context.build(APP);
    let mut apply = context.binary(APP, "apply -auto-approve");
    Outcome::of(apply.env("BUILD_WORKSPACE_DIRECTORY", context.path("../work"))).passes();
    assert_eq!(git(&context, "-C ../work status --porcelain --branch"), "## work\n");
    assert_eq!(git(&context, "-C ../work log --format=%s"), "second\nfirst\n");
}

#[test]
fn a_path_climbs_out_of_the_repository_as_it_does_natively() {
    let mut context = CliContext::new("terraform");
    context.move_workspace("a/b/c/ws");
    context.root(
        "app",
        &provisioner("up=..; cp $up/$up/$up/$up/given $up/$up/$up/made"),
        Module::new(),
    );
    context.write("../../../given", "far");
    context.build_and_run(APP, "apply -auto-approve").passes();
    assert_eq!(context.read("../../made"), "far");
}

#[test]
fn a_run_that_only_asks_git_leaves_large_files_and_submodules_as_git_knows_them() {
    let context = CliContext::new("terraform");
    context.root("app", &provisioner("git status; git describe --always --dirty"), Module::new());
    fs_err::File::create(context.path("large")).unwrap().set_len(17 << 20).unwrap();
    commit_all(&context);
    git(&context, "clone . ../library");
    git(&context, "-c protocol.file.allow=always submodule add ../library");
    git(&context, "commit -m second");
    // Git goes by whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    git(&context, "status");
    context.build_and_run(APP, "apply -auto-approve").passes().never_says("this run has");
    git(&context, "diff-index --quiet HEAD");
}

#[test]
fn a_state_that_appears_during_the_run_is_not_replaced() {
    let context = CliContext::new("terraform");
    let file = context.path("other/terraform.tfstate");
    let command =
        format!("echo theirs > {}; echo ours > ../other/terraform.tfstate", file.display());
    context.root("app", &provisioner(&command), Module::new());
    context.write("other/main.tf", "");
    let kept = context.build_and_run(APP, "apply -auto-approve").exits(1).after("is kept in ");
    assert_eq!(
        [file, kept.into()].map(|file| fs_err::read_to_string(file).unwrap()),
        ["theirs\n", "ours\n"]
    );
}
