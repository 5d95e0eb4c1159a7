//! What a unit, its hooks and its `run_cmd` find of the repository, and what they do to it.

use super::{APP, NET, changes, hook, write_shared, write_unit};
use support::{Outcome, fixture::*};

fn git(context: &CliContext, line: &str) -> String {
    Outcome::of(&mut context.command("git", line)).passes().stdout.clone()
}

fn in_repository(workspace: &str) -> CliContext {
    let mut context = CliContext::new("terraform");
    context.move_workspace(workspace);
    let user = "[user]\nname = test\nemail = test@example.com\n";
    fs_err::write(context.home.path().join(".gitconfig"), user).unwrap();
    git(&context, &format!("init {}", context.scratch.path().join("ws").display()));
    context.write(".gitignore", "/bazel-*\n/state\n.terragrunt-cache\n");
    write_shared(&context);
    context
}

#[test]
fn values_that_count_from_the_top_are_the_native_ones() {
    for workspace in ["ws", "ws/teams/infra"] {
        let context = in_repository(workspace);
        let text = "${basename(get_repo_root())} ${get_path_from_repo_root()} ${get_path_to_repo_root()} \
                    ${run_cmd(\"--terragrunt-quiet\", \"git\", \"rev-parse\", \"--show-prefix\")}";
        write_unit(&context, "app", "", &format!("inputs = {{ text = \"{text}\" }}"), &[]);
        let ours = context.build_and_run(APP, "plan -no-color");
        ours.says("\"ws ");
        assert_eq!(
            changes(&ours),
            changes(&context.native_terragrunt("live/app", "plan -no-color"))
        );
    }
}

#[test]
fn state_below_the_top_of_git_lies_in_the_real_repository() {
    let context = in_repository("ws/infra");
    context.edit("root.hcl", "get_parent_terragrunt_dir()", "get_repo_root()");
    write_unit(&context, "app", "", "", &[]);
    let file = context.scratch.path().join("ws/state/live/app.tfstate");
    context
        .build_and_run(APP, "apply -auto-approve")
        .passes()
        .says(&format!("path={}", file.display()));
    context.native_terragrunt("live/app", "plan -detailed-exitcode").exits(0);
}

#[test]
fn a_hook_commits_its_one_file_and_trims_only_its_copy() {
    let context = in_repository("ws");
    write_unit(&context, "net", "", "", &[]);
    let script = "top=$(git rev-parse --show-toplevel); cp -r $top/service $HOME/code; rm $HOME/code/*; \
                  git describe --always --dirty; echo deployed >> $top/log; git commit -am deployed; echo only > key";
    let dependency =
        "dependency \"net\" { config_path = \"../net\" }\ninputs = dependency.net.outputs";
    write_unit(&context, "app", &hook("after", "apply", script), dependency, &[NET]);
    context.write("service/main.py", "mine");
    context.write("log", "");
    git(&context, "add -A");
    git(&context, "commit -m first");
    context.build_and_run(NET, "apply -auto-approve").passes();

    let applied = context.build_and_run(APP, "apply -auto-approve");
    applied.passes().never_says("-dirty");
    assert_eq!(git(&context, "show --name-status --format=%s"), "deployed\n\nM\tlog\n");
    assert_eq!(git(&context, "status --porcelain"), "");
    assert_eq!(fs_err::read_to_string(applied.after("has written ")).unwrap(), "only\n");
}

#[test]
fn state_under_the_stages_name_is_not_left_behind_unasked() {
    for (workspace, value, earlier, native) in [
        ("ws", "${basename(get_repo_root())}/app", "workspace/app", "ws/app"),
        ("ws/infra", "${get_path_from_repo_root()}", "workspace/live/app", "infra/live/app"),
    ] {
        let context = in_repository(workspace);
        let use_key = |key: &str| {
            let config = format!("config = {{ address = \"$URL/state/{key}\" }}");
            let generate = "generate = { path = \"backend.tf\", if_exists = \"overwrite\" }";
            context.write(
                "root.hcl",
                &format!("remote_state {{\nbackend = \"http\"\n{generate}\n{config}\n}}\n"),
            );
            context.build(APP);
        };
        write_unit(&context, "app", "", "", &[]);
        use_key(earlier);
        context.run(APP, "apply -auto-approve").passes();
        let state = context.run(APP, "state pull").passes().stdout.clone();

        use_key(value);
        context.run(APP, "plan -out=saved").passes().says(&format!("/state/{native}, workspace"));
        for line in ["apply -auto-approve", "apply saved"] {
            context
                .run(APP, line)
                .exits(1)
                .says("leave this one behind")
                .says(&format!("/state/{earlier}"));
        }
        context.write("moving", &state);
        context.run(APP, "state push moving").passes();
        context.run(APP, "apply -auto-approve").passes().says("0 added");
        context.native_terragrunt("live/app", "plan -detailed-exitcode").exits(0);
    }
}

#[test]
fn a_hook_finds_the_state_that_the_apply_has_just_written() {
    for file in ["${get_repo_root()}/state/app.json", "${get_terragrunt_dir()}/terraform.tfstate"] {
        let context = in_repository("ws");
        context.edit(
            "root.hcl",
            "${get_parent_terragrunt_dir()}/state/${path_relative_to_include()}.tfstate",
            file,
        );
        write_unit(
            &context,
            "app",
            &hook("after", "apply", &format!("cp {file} ~/backup")),
            "",
            &[],
        );
        context.build(APP);
        for text in ["one", "two"] {
            context.run(APP, &format!("apply -auto-approve -var text={text}")).passes();
            let backup = fs_err::read_to_string(context.home.path().join("backup")).unwrap();
            assert!(backup.contains(&format!("\"{text}\"")), "{file}");
        }
    }
}
