//! What the generator does with files that people have touched.

use super::{contents, generate, write_discover_tag};
use support::{
    adoption::{BACKEND, assert_buildifier_is_content, call},
    fixture::CliContext,
};

with_both_engines!(a_users_own_targets_and_attributes_survive_and_stale_targets_go);

fn a_users_own_targets_and_attributes_survive_and_stale_targets_go(context: &CliContext) {
    write_discover_tag(context);
    context.write("app/main.tf", &format!("{BACKEND}{}", call("a", "../a")));
    ["a", "b", "extra"].iter().for_each(|dir| context.write(&format!("{dir}/main.tf"), ""));
    generate(context, "").passes();
    let build = "app/BUILD.bazel";
    context.edit(build, "    deps = [\n", "    exclude = [\"scratch.tf\"],  # Ours.\n    deps = [\n        \"//extra:module\",  # keep\n");
    context.edit(build, "\"$E_module\")", "\"$E_module\", \"$E_plan_test\")");
    let own = "\n# For reviews.\n$E_plan_test(\n    name = \"plan\",\n    root = \":app\",\n)\n";
    context.write(build, &format!("\u{feff}{}", (context.read(build) + own).replace('\n', "\r\n")));

    context.write("app/main.tf", &call("b", "../b"));
    context.remove("a/main.tf");
    snapshot!(context, generate(context, ""), @r#"
    exit code: 0
    --- stderr
    rules_terraform: a/BUILD.bazel loses the target :a, its checks; a `# keep` comment keeps what is yours
    rules_terraform: app/BUILD.bazel loses "//a" from :app, the target :[ENGINE]; a `# keep` comment keeps what is yours
    rules_terraform: roots: 0, libraries: 3, files changed: 2
    "#);
    let text = context.read(build).replace("\r\n", "\n");
    context.write(build, &text);
    for kept in [
        &context.expand(own),
        "\"//extra:module\",  # keep",
        "exclude = [\"scratch.tf\"],  # Ours.",
        "\"//b\",",
    ] {
        assert!(text.contains(kept), "{kept}\n{text}");
    }
    assert!(
        !text.contains("\"//a\"")
            && !text.contains("_binary")
            && !context.path("a/BUILD.bazel").exists(),
        "{text}"
    );
    insta::assert_snapshot!(format!("edited_for_{}", context.engine), text);
    assert_buildifier_is_content(context);
    generate(context, "-check").passes();
}

#[test]
fn a_root_stays_hermetic() {
    let context = CliContext::new("terraform");
    context.write("app/main.tf", BACKEND);
    context.write("lib/main.tf", "");
    generate(&context, "").passes();
    context.edit(
        "app/BUILD.bazel",
        "terraform_module(\n",
        "terraform_module(\n    hermetic = True,\n",
    );
    context.write("app/more.tf", &call("lib", "../lib"));
    generate(&context, "").passes();
    let text = context.read("app/BUILD.bazel");
    assert!(text.contains("\"//lib\"") && text.contains("hermetic = True"), "{text}");
}

#[test]
fn regeneration_takes_nothing_that_is_the_users() {
    let context = CliContext::new("terraform");
    ["app", "lib"].iter().for_each(|dir| context.write(&format!("{dir}/main.tf"), BACKEND));
    generate(&context, "").passes();
    let build = "app/BUILD.bazel";
    let own = "\nfilegroup(name = \"tf_files_for_docs\")\n\nterraform_test(\n    name = \"test\",\n    root = \"//lib\",\n)\n";
    context.write(build, &(context.read(build) + own));
    let kept = "terraform_files(exclude = [\n        \"key.pem\",  # keep\n    ]) + MORE,";
    context.edit(build, "terraform_files(),", kept);
    context.edit(
        build,
        "    root = \":app\",\n",
        "    root = \":app\",\n    workspace = \"prod\",\n",
    );
    context.write("BUILD.bazel", "# gazelle:tf_engine tofu\n");
    context.write("app/main.tf", &format!("{BACKEND}{}", call("m", "../lib")));
    snapshot!(context, generate(&context, ""), @r#"
    exit code: 0
    --- stderr
    rules_terraform: app/BUILD.bazel loses "[ENGINE]" from :tofu; a `# keep` comment keeps what is yours
    rules_terraform: lib/BUILD.bazel loses "[ENGINE]" from :tofu; a `# keep` comment keeps what is yours
    rules_terraform: roots: 2, libraries: 0, files changed: 2
    "#);
    for expected in [
        own,
        kept,
        "tofu_binary(\n    name = \"tofu\",\n    root = \":app\",\n    visibility = [\"//visibility:public\"],\n    workspace = \"prod\",",
    ] {
        assert!(context.read(build).contains(expected), "{expected}\n{}", context.read(build));
    }
    assert!(context.read("lib/BUILD.bazel").contains("//visibility:public"));
    insta::assert_snapshot!("after_a_change_of_engine", contents(&context, &[build]));

    context.write(build, &(context.read(build) + "\nmy_macro(name = \"fmt\")\n"));
    snapshot!(context, generate(&context, "-check"), @r#"
    exit code: 1
    --- stderr
    rules_terraform: roots: 2, libraries: 0, files to change: 0
    error: app/BUILD.bazel has a target of your own under the generated name "fmt", so it was left alone
      fix: rename or delete that target, or put `# keep` above it to use it in place of the generated one
    "#);
}

#[test]
fn a_mapped_kind_calls_the_teams_macro_and_keeps_its_arguments() {
    let context = &CliContext::new("terraform");
    context.write(
        "BUILD.bazel",
        "# gazelle:map_kind terraform_binary environments //:envs.bzl\n# gazelle:tf_kind root\n",
    );
    context.write("app/main.tf", "output \"o\" { value = file(\".motd\") }\n");
    context.write("app/.motd", "a dotfile that is read");
    generate(context, "").passes();
    let root = "    root = \":app\",\n";
    context.edit("app/BUILD.bazel", root, &format!("    names = [\"prod\"],\n{root}"));
    generate(context, "-check").passes();
    insta::assert_snapshot!("mapped_kind", contents(context, &["app/BUILD.bazel"]));
}

#[test]
fn a_new_file_needs_no_regeneration_but_a_new_root_does() {
    let context = &CliContext::new("terraform");
    context.write("app/main.tf", BACKEND);
    generate(context, "").passes();
    context.write("app/more.tf", "locals {}\n");
    context.write("new/main.tf", BACKEND);
    snapshot!(context, generate(context, "-check"), @"
    exit code: 1
    --- stderr
    out of date: new/BUILD.bazel
    rules_terraform: roots: 2, libraries: 0, files to change: 1
    error: the BUILD files are out of date
      fix: bazel run @rules_terraform//[ENGINE]:generate
    ");
    assert!(!context.path("new/BUILD.bazel").exists());
    snapshot!(context, generate(context, ""), @"
    exit code: 0
    --- stderr
    rules_terraform: roots: 2, libraries: 0, files changed: 1
    ");
}

#[test]
fn the_files_that_a_root_is_seen_to_write_are_added_to_its_writes() {
    let context = CliContext::new("terraform");
    write_discover_tag(&context);
    let file = |kind: &str, name: &str| {
        format!("resource \"{kind}\" \"a\" {{\n  filename = \"{name}\"\n}}\n")
    };
    let own = file("local_file", "${path.module}/kubeconfig");
    let absolute = file("local_sensitive_file", "/etc/key");
    context.write("app/main.tf", &format!("{BACKEND}{own}{absolute}{}", call("a", "../a")));
    context
        .write("a/main.tf", &file("local_sensitive_file", "${path.module}/keys/${each.key}.pem"));
    generate(&context, "").passes();
    context.edit("app/BUILD.bazel", "\"kubeconfig\",", "\"mine.log\",");
    generate(&context, "").passes();
    let build = context.read("app/BUILD.bazel");
    let binary = build.split("\n\n").find(|rule| rule.starts_with("terraform_binary")).unwrap();
    snapshot!(context, binary, @r#"
    [ENGINE]_binary(
        name = "[ENGINE]",
        root = ":app",
        visibility = ["//visibility:public"],
        writes = [
            "../a/keys/*.pem",
            "kubeconfig",
            "mine.log",
        ],
    )
    "#);
    assert_buildifier_is_content(&context);
}

#[test]
fn a_file_that_a_root_has_written_is_not_taken_for_its_data() {
    let context = CliContext::new("terraform");
    write_discover_tag(&context);
    let file = "resource \"local_file\" \"a\" {\n  filename = \"${path.module}/../ansible/hosts.ini\"\n}\n";
    context.write("app/main.tf", &format!("{BACKEND}{file}"));
    context.write("ansible/site.yml", "");
    generate(&context, "").passes();
    context.write("ansible/hosts.ini", "web");
    generate(&context, "-check").passes();
}
