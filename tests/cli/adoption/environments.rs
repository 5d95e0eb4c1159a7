//! One binary for each environment, and the hints that lead there.

use super::{generate, write_discover_tag};
use support::{adoption::BACKEND, fixture::CliContext};

const WHOLE_BACKEND: &str =
    "terraform {\n  backend \"local\" { path = \"a\" }\n}\nvariable \"a\" {}\n";

fn binaries(context: &CliContext, dir: &str) -> String {
    let build = context.read(&format!("{dir}/BUILD.bazel"));
    Vec::from_iter(build.split("\n\n").filter(|rule| rule.starts_with("terraform_binary")))
        .join("\n")
}

#[test]
fn layouts_are_pointed_out_and_the_suggested_directives_work() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    for dir in ["files", "backends", "shared/app"] {
        context.write(&format!("{dir}/main.tf"), WHOLE_BACKEND);
    }
    context
        .write("spaces/main.tf", &format!("{BACKEND}locals {{\n  a = terraform.workspace\n}}\n"));
    context.write("local/main.tf", "provider \"null\" {}\n");
    context.write("local/examples/a/main.tf", "provider \"null\" {}\n");
    context.write("files/terraform.tfvars", "");
    for name in ["dev", "prod"] {
        for file in
            ["files/NAME.tfvars", "backends/NAME.s3.tfbackend", "shared/variables/NAME/all.tfvars"]
        {
            context.write(&file.replace("NAME", name), "");
        }
    }
    let outcome = generate(context, "");
    snapshot!(context, &outcome, @"
    exit code: 0
    --- stderr
    rules_terraform: these roots seem to have several environments: //spaces
      fix: for a binary for each, put this in their BUILD files or in one above them:
           # gazelle:tf_environments <the names of the workspaces>
    rules_terraform: these roots seem to have several environments: //backends
      fix: for a binary for each, put this in their BUILD files or in one above them:
           # gazelle:tf_environments auto
           # gazelle:tf_environment backend_config_file={env}.s3.tfbackend
    rules_terraform: these roots seem to have several environments: //shared/app
      fix: for a binary for each, put this in their BUILD files or in one above them:
           # gazelle:tf_environments auto
           # gazelle:tf_environment workspace={env} var_file=../variables/{env}/all.tfvars
           This takes each for a workspace. `workspace list` shows whether that is so
    rules_terraform: these roots seem to have several environments: //files
      fix: for a binary for each, put this in their BUILD files or in one above them:
           # gazelle:tf_environments auto
           # gazelle:tf_environment workspace={env} var_file={env}.tfvars
           This takes each for a workspace. `workspace list` shows whether that is so
    rules_terraform: these directories look deployed, but have no backend and so get no binary: //local
      fix: put `# gazelle:tf_kind root` in the BUILD file of each that is, or in one above them. `# gazelle:tf_kind module` ends this note
    rules_terraform: roots: 4, libraries: 2, files changed: 8
    ");

    for hint in outcome
        .stderr
        .split("several environments: //")
        .skip(1)
        .filter(|hint| hint.contains(" auto"))
    {
        let dir = hint.lines().next().unwrap();
        let directives = hint.lines().map(str::trim).filter(|line| line.starts_with("# gazelle:"));
        let build = format!("{dir}/BUILD.bazel");
        context.write(
            &build,
            &format!("{}\n{}\n", context.read(&build), Vec::from_iter(directives).join("\n")),
        );
        generate(context, "").passes();
        assert_eq!(binaries(context, dir).matches("terraform_binary").count(), 2, "{dir}");
    }
    snapshot!(context, binaries(context, "shared/app"), @r#"
    [ENGINE]_binary(
        name = "dev",
        root = ":app",
        tags = ["tf_environment"],
        var_files = ["//:tf_files.shared+variables+dev+all.tfvars"],
        visibility = ["//visibility:public"],
        workspace = "dev",
    )
    [ENGINE]_binary(
        name = "prod",
        root = ":app",
        tags = ["tf_environment"],
        var_files = ["//:tf_files.shared+variables+prod+all.tfvars"],
        visibility = ["//visibility:public"],
        workspace = "prod",
    )
    "#);
}

#[test]
fn binaries_come_and_go_with_their_environments_and_keep_their_guards() {
    let context = &CliContext::new("terraform");
    context.write("app/main.tf", BACKEND);
    context.write("app/a.tftest.hcl", "");
    generate(context, "").passes();
    context.edit(
        "app/BUILD.bazel",
        "name = \"terraform\",",
        "name = \"terraform\",\n    plan_checks = [\"//:policy\"],",
    );
    context.write("BUILD.bazel", "\u{feff}# gazelle:tf_environments dev test app\r\n");
    generate(context, "").passes();
    context.edit("BUILD.bazel", "dev ", "");
    snapshot!(context, generate(context, ""), @"
    exit code: 0
    --- stderr
    rules_terraform: app/BUILD.bazel loses the target :dev; a `# keep` comment keeps what is yours
    rules_terraform: roots: 1, libraries: 0, files changed: 1
    ");
    snapshot!(context, binaries(context, "app"), @r#"
    [ENGINE]_binary(
        name = "app.run",
        plan_checks = ["//:policy"],
        root = ":app",
        tags = ["tf_environment"],
        visibility = ["//visibility:public"],
        workspace = "app",
    )
    [ENGINE]_binary(
        name = "test.run",
        plan_checks = ["//:policy"],
        root = ":app",
        tags = ["tf_environment"],
        visibility = ["//visibility:public"],
        workspace = "test",
    )
    "#);
    generate(context, "-check").passes();
}

#[test]
fn an_environment_that_cannot_work_is_reported() {
    let context = &CliContext::new("terraform");
    context.write(".gitignore", "prod.tfvars\n");
    for (dir, directives) in [
        (
            "missing",
            "tf_environments dev prod\ntf_environment workspace={env} var_file={env}.tfvars",
        ),
        ("one_state", "tf_environments auto\ntf_environment var_file={env}.tfvars"),
        ("no_files", "tf_environments auto"),
        (
            "typos",
            "tf_environments a/b\ntf_environment varfile={env}\ntf_environment workspace={name}\ntf_environment workspace=a",
        ),
    ] {
        let lines: String = directives.lines().map(|line| format!("# gazelle:{line}\n")).collect();
        context.write(&format!("{dir}/BUILD.bazel"), &lines);
        context.write(&format!("{dir}/main.tf"), BACKEND);
    }
    for file in ["missing/dev", "missing/prod", "one_state/a", "one_state/b"] {
        context.write(&format!("{file}.tfvars"), "");
    }
    snapshot!(context, generate(context, ""), @r#"
    exit code: 1
    --- stderr
    rules_terraform: roots: 4, libraries: 0, files changed: 4
    error: missing/BUILD.bazel:1: //missing gets no binary for prod, because prod.tfvars does not exist there, or git ignores it
      fix: add the file, or give //missing a tf_environments directive of its own. With auto, each root gets those that it has
    error: no_files/BUILD.bazel:1: gazelle:tf_environments auto finds environments by their files, but none is named
      fix: list the names, or add a line such as # gazelle:tf_environment var_file={env}.tfvars
    error: one_state/BUILD.bazel:1: these environments differ only in their variables, so they share one state and would undo each other
      fix: add workspace={env} or a backend_config_file to gazelle:tf_environment, or give each binary a backend_config yourself
    error: typos/BUILD.bazel:1: gazelle:tf_environments cannot be "a/b"
      fix: write auto, or names of letters, digits, _, - and ., with spaces between them
    error: typos/BUILD.bazel:2: gazelle:tf_environment cannot be "varfile={env}"
      fix: write only workspace=, var_file= and backend_config_file=
    error: typos/BUILD.bazel:3: gazelle:tf_environment cannot be "workspace={name}"
      fix: write only {env} and {dir} between braces
    error: typos/BUILD.bazel:4: gazelle:tf_environment cannot be "workspace=a"
      fix: write {env} in one of the settings, or all environments are the same
    "#);
    assert!(
        binaries(context, "missing").contains("dev")
            && !binaries(context, "missing").contains("prod")
    );
}

#[test]
fn a_suggestion_invents_no_environment_and_no_workspace() {
    let suggestion = |main: &str, files: &str| {
        let context = &CliContext::new("terraform");
        context.write("roots/app/main.tf", main);
        context.write("roots/other/main.tf", BACKEND);
        files.split(' ').for_each(|file| context.write(&format!("roots/{file}"), ""));
        let said = generate(context, "").passes().stderr.clone();
        let lines = said.lines().filter(|line| line.starts_with("     "));
        format!("{files}\n{}", String::from_iter(lines.map(|line| format!("  {}\n", line.trim()))))
    };
    let partial = format!("{BACKEND}variable \"a\" {{}}\n");
    let all = [
        suggestion(&partial, "app/env/prod/backend.tfvars app/env/prod/terraform.tfvars"),
        suggestion(&partial, "app/a.tfvars app/a.backend.hcl app/b.tfvars app/b.backend.hcl"),
        suggestion(&partial, "app/a.tfvars app/b.tfvars app/common.tfvars"),
        suggestion(WHOLE_BACKEND, "vars/prod.tfvars e6/prod.tfvars"),
        suggestion(WHOLE_BACKEND, "vars/a/app.tfvars vars/a/other.tfvars vars/b/app.tfvars"),
    ];
    snapshot!(&CliContext::new("terraform"), all.concat(), @"
    app/env/prod/backend.tfvars app/env/prod/terraform.tfvars
      # gazelle:tf_environments auto
      # gazelle:tf_environment var_file=env/{env}/terraform.tfvars backend_config_file=env/{env}/backend.tfvars
    app/a.tfvars app/a.backend.hcl app/b.tfvars app/b.backend.hcl
      # gazelle:tf_environments auto
      # gazelle:tf_environment var_file={env}.tfvars backend_config_file={env}.backend.hcl
    app/a.tfvars app/b.tfvars app/common.tfvars
      # gazelle:tf_environments a b
      # gazelle:tf_environment var_file=common.tfvars var_file={env}.tfvars
      Then give each binary the backend_config or the workspace that you use today
    vars/prod.tfvars e6/prod.tfvars
    vars/a/app.tfvars vars/a/other.tfvars vars/b/app.tfvars
      # gazelle:tf_environments auto
      # gazelle:tf_environment workspace={env} var_file=../vars/{env}/{dir}.tfvars
      This takes each for a workspace. `workspace list` shows whether that is so
    ");
}

#[test]
fn no_setting_of_a_binary_is_lost_in_silence() {
    let context = &CliContext::new("terraform");
    context.write("app/main.tf", BACKEND);
    generate(context, "").passes();
    context.edit(
        "app/BUILD.bazel",
        "name = \"terraform\",",
        "name = \"terraform\",\n    env = {},",
    );
    let own = "\nterraform_binary(name = \"prod\", root = \":app\", workspace = \"production\")\n";
    let build = context.read("app/BUILD.bazel") + own;
    context.write("app/BUILD.bazel", &build);
    context.write("BUILD.bazel", "# gazelle:tf_environments dev prod\n");
    generate(context, "").fails().says("a target of your own under the generated name \"prod\"");
    assert_eq!(context.read("app/BUILD.bazel"), build);

    context.edit("app/BUILD.bazel", own, &format!("\n# keep{own}"));
    generate(context, "").passes().says("loses the target :terraform with its env;");
    assert!(context.read("app/BUILD.bazel").contains(own));
}

#[test]
fn a_directive_may_stand_above_the_header_and_a_mistake_in_one_removes_nothing() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    context.write("app/main.tf", WHOLE_BACKEND);
    context.write("app/dev.tfvars", "");
    generate(context, "").passes();
    let directives = "# gazelle:tf_environments auto\n# gazelle:tf_environment var_file={env}.tfvars workspace={env}\n";
    for file in ["BUILD.bazel", "app/BUILD.bazel"] {
        let above = if file == "BUILD.bazel" { directives } else { "# Copyright\n\n" };
        context.write(file, &(above.to_owned() + &context.read(file)));
    }
    generate(context, "-check").fails();
    generate(context, "").passes();
    generate(context, "-check").passes();
    let build = context.read("app/BUILD.bazel");
    assert!(
        build.starts_with("# Copyright\n\n# Generated") && build.contains("dev.tfvars"),
        "{build}"
    );

    context.edit("BUILD.bazel", "tf_environment ", "tf_enviroment ");
    generate(context, "").fails().says("BUILD.bazel:2: gazelle:tf_enviroment is misspelt");
    assert_eq!(context.read("app/BUILD.bazel"), build);
    context.edit("BUILD.bazel", "tf_enviroment ", "tf_environment ");
    context.edit("BUILD.bazel", "auto", "dev,prod");
    generate(context, "").fails().says("cannot be");
    assert_eq!(context.read("app/BUILD.bazel"), build);
}
