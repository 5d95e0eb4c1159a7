//! A real Gazelle, built from its Go module with our language.

use super::{BACKEND, DISCOVER, assert_buildifier_is_content, call, lock};
use crate::context::{BazelContext, TESTS_FAILED};
use std::{path::PathBuf, sync::LazyLock};
use support::{HELPERS, Outcome, TOOLBOX, provider};

pub static GAZELLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = HELPERS.join("gazelle");
    Outcome::of(
        TOOLBOX
            .go("go")
            .unwrap()
            .args(["build", "-buildvcs=false", "-o"])
            .arg(&program)
            .arg("./tests/gazelle"),
    )
    .passes();
    program
});

pub fn gazelle(context: &BazelContext) -> Outcome {
    Outcome::of(&mut context.command(&*GAZELLE, ""))
}

/// The rules of a package as `kind:name`.
fn rules(context: &BazelContext, dir: &str) -> String {
    let text = context.read(&format!("{dir}/BUILD.bazel"));
    let starts = text.lines().zip(text.lines().skip(1)).filter_map(|(first, second)| {
        Some((first.strip_suffix('(')?, second.strip_prefix("    name = \"")?))
    });
    starts
        .map(|(kind, name)| format!("{kind}:{}", name.trim_end_matches("\",")))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn it_writes_the_usual_targets_and_keeps_them_current() {
    let context = BazelContext::new("terraform");
    context.hub("tf_envs_my_app_v1", "lock = '//envs/my-app.v1:.terraform.lock.hcl'");
    let (app, main) =
        ("envs/my-app.v1", format!("{BACKEND}resource \"null_resource\" \"a\" {{}}\n"));
    context.write(
        &format!("{app}/main.tf"),
        &format!("{main}{}{}", call("a", "../../modules/a"), call("gone", "./gone")),
    );
    for file in
        ["templates/a.tpl", "prod.tfvars", ".hidden", "terraform.tfstate", ".terraform/m/main.tf"]
    {
        context.write(&format!("{app}/{file}"), "");
    }
    context
        .write("modules/BUILD.bazel", "# gazelle:tf_default_visibility //envs:__subpackages__\n");
    ["a", "b"].iter().for_each(|name| context.write(&format!("modules/{name}/main.tf"), ""));
    gazelle(&context).passes().says("there is no module at \"./gone\"");
    assert_eq!(
        rules(&context, app),
        "terraform_module:my-app.v1 terraform_binary:terraform terraform_providers_lock:providers_lock.update"
    );
    assert!(
        context.read("modules/a/BUILD.bazel").contains("visibility = [\"//envs:__subpackages__\"]")
    );

    let build = format!("{app}/BUILD.bazel");
    context.edit(
        &build,
        "srcs = [\"main.tf\"],",
        "srcs = glob([\"*.tf\"]),\n    tags = [\"mine\"],",
    );
    context.edit(&build, "\"prod.tfvars\",", "\".hidden\",  # keep\n        \"prod.tfvars\",");
    context.write(&format!("{app}/main.tf"), &format!("{main}{}", call("b", "../../modules/b")));
    context.lock(app, [provider("null")]);
    context.remove("modules/a/main.tf");
    gazelle(&context).passes().never_says("could not merge");
    let module = "srcs = glob([\"*.tf\"]),\n    data = [\n        \".hidden\",  # keep\n        \"prod.tfvars\",\n        \"templates/a.tpl\",\n    ],\n    \
                  tags = [\"mine\"],\n    deps = [\n        \"//modules/b\",\n        \"@tf_envs_my_app_v1\",\n    ],\n";
    assert!(context.read(&build).contains(module), "{}", context.read(&build));
    assert_eq!(rules(&context, "modules/a"), "");
    context.test("//...").passes().says("1 test passes");
    context.bazel("run //envs/my-app.v1:terraform -- plan").passes().says("1 to add");

    let before = context.read(&build);
    gazelle(&context).passes();
    assert_eq!(context.read(&build), before);
}

#[test]
fn it_removes_only_the_targets_that_it_could_have_written() {
    let context = BazelContext::new("terraform");
    context.write("app/main.tf", "");
    context.write(
        "app/BUILD.bazel",
        r#"filegroup(name = "tf_files.unused", srcs = ["main.tf"])

filegroup(name = "tf_files_for_docs", srcs = ["main.tf"])

terraform_binary(name = "terraform", root = "//elsewhere")

terraform_binary(name = "tofu", root = ":app")
"#,
    );
    gazelle(&context).passes();
    let kept = "filegroup:tf_files_for_docs terraform_binary:terraform terraform_module:app";
    assert_eq!(rules(&context, "app"), kept);
}

#[test]
fn it_adds_to_writes_and_keeps_what_the_user_listed() {
    let context = BazelContext::new("terraform");
    let file = |name: &str| {
        format!("resource \"local_file\" \"{name}\" {{\n  filename = \"{name}.txt\"\n}}\n")
    };
    context.write("app/main.tf", &format!("{BACKEND}{}", file("first")));
    gazelle(&context).passes();
    context.edit("app/BUILD.bazel", "[\"first.txt\"]", "[\"first.txt\", \"mine\"]");

    context.write("app/more.tf", &file("second"));
    gazelle(&context).passes();
    let build: String = context.read("app/BUILD.bazel").split_whitespace().collect();
    assert!(build.contains(r#"writes=["first.txt","mine","second.txt",]"#), "{build}");
}

#[test]
fn directives_are_inherited_and_bad_values_are_errors() {
    let context = BazelContext::new("terraform");
    context.write("envs/app/main.tf", "");
    context.write("envs/plain/main.tf", BACKEND);
    context.write("envs/BUILD.bazel", "# gazelle:tf_kind root\n# gazelle:tf_deps_hub one two\n");
    context.write("envs/plain/BUILD.bazel", "# gazelle:tf_kind module\n# gazelle:tf_deps_hub\n");
    gazelle(&context).passes();
    assert!(
        context.read("envs/app/BUILD.bazel").contains("\"@one\",\n        \"@two\",")
            && !context.read("envs/plain/BUILD.bazel").contains("deps =")
    );
    assert_eq!(rules(&context, "envs/plain"), "terraform_module:plain");

    context.write("BUILD.bazel", "# gazelle:tf_engine tofu\n");
    gazelle(&context).passes();
    assert_eq!(
        rules(&context, "envs/app"),
        "tofu_module:app tofu_providers_lock:providers_lock.update tofu_binary:tofu"
    );
    assert!(!context.read("envs/app/BUILD.bazel").contains("//terraform:"));
    for directive in
        ["tf_engine pulumi", "tf_kind", "tf_deps_hub a/b", "tf_default_visibility public"]
    {
        context.write("BUILD.bazel", &format!("# gazelle:{directive}\n"));
        gazelle(&context).fails().says("BUILD.bazel:1: gazelle:tf_").says("fix: write");
    }
}

#[test]
fn under_discover_it_needs_no_hand_edit() {
    let context = BazelContext::new("tofu");
    context.tags(DISCOVER);
    context.write("app/main.tf", &format!("{BACKEND}resource \"null_resource\" \"a\" {{\n  triggers = {{ a = file(\"../common/a.txt\") }}\n}}\n"));
    context.write("common/a.txt", "from another package");
    context.write("texts/b.txt", "through a link");
    context.write("app/linked.tf", "output \"o\" {\n  value = file(\"link/b.txt\")\n}\n");
    std::os::unix::fs::symlink("../texts", context.path("app/link")).unwrap();
    super::write_account_with_directives(&context);
    gazelle(&context).passes();
    assert_buildifier_is_content(&context);
    lock(&context, "").passes();
    context.test("//...").passes();
    context
        .bazel("run //app:tofu -- plan")
        .passes()
        .says("from another package")
        .says("through a link");
    super::assert_account_runs_with_its_settings(&context);
}

#[test]
fn it_gives_binaries_the_same_settings_as_generate() {
    let context = BazelContext::new("terraform");
    context.write("BUILD.bazel", "# gazelle:tf_binary var_file=//z.tfvars plan_check=@policy wave=1 tag=z\n# gazelle:tf_binary var_file=//a.tfvars tag=a\n");
    context.write(
        "app/BUILD.bazel",
        "# gazelle:tf_environments dev\n# gazelle:tf_environment var_file={env}.tfvars\n",
    );
    context.write("app/main.tf", BACKEND);
    ["a.tfvars", "z.tfvars", "app/dev.tfvars"].iter().for_each(|file| context.write(file, ""));
    let own = "terraform_binary(\n    name = \"mine\",\n    plan_checks = [\":own\"] + MORE,\n    root = \"//app\",\n)\n";
    context.write("own/BUILD.bazel", own);
    let build = |dir: &str| {
        let text = context.read(&format!("{dir}/BUILD.bazel")).replace("  # tf_binary", "*");
        text.split_whitespace().collect::<String>()
    };
    gazelle(&context).passes().never_says("unknown directive");
    let dev = r#"name="dev",plan_checks=["@policy",*],root=":app",tags=["a",*"tf_environment","z",*],var_files=["//:tf_files.z.tfvars",*"//:tf_files.a.tfvars",*"dev.tfvars",],visibility=["//visibility:public"],wave=1,*)"#;
    assert!(build("app").contains(dev), "{}", build("app"));
    assert!(build("own").contains(r#"plan_checks=["@policy",*":own",]+MORE"#), "{}", build("own"));
    Outcome::of(&mut context.command(&*GAZELLE, "-mode=diff")).passes();

    context.write("old/BUILD.bazel", &format!("# gazelle:ignore\n{own}"));
    gazelle(&context).fails().says("old/BUILD.bazel:2: :mine lacks plan_check=@policy");

    context.write("BUILD.bazel", "");
    gazelle(&context).passes();
    let dev = r#"name="dev",root=":app",tags=["tf_environment"],var_files=["dev.tfvars"],visibility=["//visibility:public"],)"#;
    assert!(build("app").contains(dev), "{}", build("app"));
    assert!(context.read("own/BUILD.bazel").ends_with(own), "{}", build("own"));
}

#[test]
#[ignore = "slow"]
fn it_knows_the_directives_of_the_tools_and_lets_a_stack_name_its_binaries() {
    let context = BazelContext::new("terraform");
    context.remote.publish_tool(&TOOLBOX, "tflint").unwrap();
    context.write("ci/lint.hcl", "rule \"terraform_naming_convention\" {\n  enabled = true\n}\n");
    context.write("ci/docs.yml", "");
    context.write(
        "BUILD.bazel",
        "# gazelle:tf_lint_config ci/lint.hcl\n# gazelle:tf_docs_config ci/docs.yml\n",
    );
    for dir in ["new", "old", "own"] {
        context.write(
            &format!("{dir}/main.tf"),
            &format!("{BACKEND}output \"Bad\" {{ value = 1 }}\n"),
        );
    }
    let binary = |rest: &str| format!("terraform_binary(name = \"terraform\", {rest})\n");
    context.write("old/BUILD.bazel", &binary("root = \":old\""));
    context.write("own/BUILD.bazel", &binary("root = \":own\", visibility = [\"//all:__pkg__\"]"));
    context.package(
        "all",
        "terraform_stack(name = 'all', binaries = ['//new:terraform', '//old:terraform', '//own:terraform'])",
    );
    gazelle(&context).passes().never_says("directive");
    assert!(!context.read("own/BUILD.bazel").contains("public"));
    context.build("//all");

    // Gazelle writes no checks, and there is no `discover` tag here.
    let lint = "load('@rules_terraform//terraform:defs.bzl', 'terraform_lint_test')\n\
                terraform_lint_test(name = 'lint', target = ':new')\n";
    context.write("new/BUILD.bazel", &(context.read("new/BUILD.bazel") + lint));
    context.test("//new:lint").exits(TESTS_FAILED).says("terraform_naming_convention");

    context.remove("ci/docs.yml");
    gazelle(&context).says("BUILD.bazel:2: ci/docs.yml is not a file");
}

#[test]
#[ignore = "slow"]
fn it_follows_environments_and_version_files() {
    let context = BazelContext::new("terraform");
    context.tags(DISCOVER);
    context.write("app/BUILD.bazel", "# gazelle:tf_environments auto\n# gazelle:tf_environment workspace={env} var_file=z.tfvars var_file={env}.vars\n");
    context.write("app/main.tf", BACKEND);
    for file in ["z.tfvars", "dev.vars", "prod.vars"] {
        context.write(&format!("app/{file}"), "");
    }
    context.write("app/.terraform-version", "1.9.8\n");
    gazelle(&context).passes();
    let build = || context.read("app/BUILD.bazel").split_whitespace().collect::<String>();
    assert!(rules(&context, "app").contains("terraform_binary:dev terraform_binary:prod"));
    assert!(
        build().contains(r#"var_files=["z.tfvars","prod.vars",],visibility=["//visibility:public"],workspace="prod""#),
        "{}",
        build()
    );
    context.bazel("run //app:prod -- version").passes().says("v1.9.8");

    context.remove("app/dev.vars");
    context.remove("app/.terraform-version");
    context.edit("app/BUILD.bazel", "workspace={env} var_file=z.tfvars", "workspace={dir}-{env}");
    gazelle(&context).passes();
    assert!(
        build().contains(
            r#"var_files=["prod.vars"],visibility=["//visibility:public"],workspace="app-prod""#
        ),
        "{}",
        build()
    );
    assert!(!build().contains("\"dev\"") && !build().contains("engine_version"), "{}", build());
}
