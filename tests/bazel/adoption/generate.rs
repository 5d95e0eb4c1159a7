//! What the generator does with files that people have touched.

use super::{BACKEND, DISCOVER, assert_buildifier_is_content, call, generate};
use crate::context::BazelContext;

with_both_engines!(a_users_own_targets_and_attributes_survive_and_stale_targets_go);

fn a_users_own_targets_and_attributes_survive_and_stale_targets_go(context: &BazelContext) {
    context.tags(DISCOVER);
    context.write("app/main.tf", &format!("{BACKEND}{}", call("a", "../a")));
    ["a", "b", "extra"].iter().for_each(|dir| context.write(&format!("{dir}/main.tf"), ""));
    generate(context, "").passes();
    let build = "app/BUILD.bazel";
    context.edit(build, "    deps = [\n", "    exclude = [\"scratch.tf\"],  # Ours.\n    deps = [\n        \"//extra:module\",  # keep\n");
    context.edit(build, "\"$E_module\", ", "\"$E_module\", \"$E_plan_test\", ");
    let own = "\n# For reviews.\n$E_plan_test(\n    name = \"plan\",\n    root = \":app\",\n)\n";
    context.write(build, &format!("\u{feff}{}", (context.read(build) + own).replace('\n', "\r\n")));

    context.write("app/main.tf", &call("b", "../b"));
    context.remove("a/main.tf");
    generate(context, "")
        .passes()
        .says(&context.expand("app/BUILD.bazel loses \"//a\" from :app, the target :$E;"));
    let text = context.read(build);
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
    assert_buildifier_is_content(context);
    generate(context, "-check").passes();
}

#[test]
fn what_cannot_be_done_is_reported_and_the_rest_goes_on() {
    let context = BazelContext::new("terraform");
    let by_hand = "filegroup(name = 'mine')\n";
    for (name, text) in [
        (
            "fine/main.tf",
            format!(
                "{BACKEND}variable \"p\" {{}}\nlocals {{\n  a = file(var.p)\n  b = file(\"../docs/a.md\")\n}}\n{}",
                call("m", "../gone")
            ),
        ),
        ("docs/a.md", String::new()),
        ("docs/BUILD.bazel", by_hand.to_owned()),
        ("hand/main.tf", String::new()),
        ("hand/BUILD", by_hand.to_owned()),
        ("broken/main.tf", "locals {".to_owned()),
        ("größe/main.tf", String::new()),
        ("typo/BUILD.bazel", "# gazelle:tf_kind rot\n".to_owned()),
    ] {
        context.write(name, &text);
    }
    generate(&context, "")
        .fails()
        .says("warning: fine/main.tf:6: cannot work out what //fine reads here")
        .says("warning: fine/main.tf:11: there is no module at \"../gone\"")
        .says("hand/BUILD was written by hand, so it is left alone")
        .says("terraform_module( name = \"hand\",")
        .says("filegroup( name = \"tf_files.a.md\", srcs = [\"a.md\"],")
        .says("broken/main.tf:1: syntax error")
        .says("größe cannot be a Bazel package")
        .says(
            "typo/BUILD.bazel:1: gazelle:tf_kind cannot be \"rot\" fix: write root, module or auto",
        );
    assert!(
        context.read("fine/BUILD.bazel").contains("//docs:tf_files.a.md")
            && context.read("hand/BUILD") == by_hand
            && context.read("docs/BUILD.bazel") == by_hand
    );
}

#[test]
fn a_teams_macro_turns_one_root_into_its_environments() {
    let context = BazelContext::new("terraform");
    context.tags(DISCOVER);
    context.write(
        "BUILD.bazel",
        "# gazelle:map_kind terraform_binary environments //:envs.bzl\n# gazelle:tf_kind root\n",
    );
    context.write(
        "envs.bzl",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary')\ndef environments(name, root, names = ['dev']):\n    \
         [terraform_binary(name = env, root = root, inputs = {'env': env}) for env in names]\n",
    );
    context.write(
        "app/main.tf",
        "variable \"env\" {}\noutput \"o\" { value = \"in ${var.env}: ${file(\".motd\")}\" }\n",
    );
    context.write("app/.motd", "a dotfile that is read");
    generate(&context, "").passes();
    context.edit(
        "app/BUILD.bazel",
        "    root = \":app\",\n",
        "    names = [\"prod\"],\n    root = \":app\",\n",
    );
    generate(&context, "-check").passes();
    context.bazel("run //app:prod -- plan").passes().says("in prod: a dotfile that is read");
}

#[test]
fn regeneration_takes_nothing_that_is_the_users() {
    let context = BazelContext::new("terraform");
    ["app", "lib"].iter().for_each(|dir| context.write(&format!("{dir}/main.tf"), BACKEND));
    generate(&context, "").passes();
    let build = "app/BUILD.bazel";
    let own = "\nfilegroup(name = \"tf_files_for_docs\")\n\nterraform_test(\n    name = \"test\",\n    root = \"//lib\",\n)\n";
    context.write(build, &(context.read(build) + own));
    let kept = "exclude = TERRAFORM_IGNORED + [\n            \"key.pem\",  # keep\n        ],\n    ) + MORE,";
    context.edit(build, "exclude = TERRAFORM_IGNORED,\n    ),\n)", &format!("{kept}\n)"));
    context.edit(
        build,
        "    root = \":app\",\n",
        "    root = \":app\",\n    workspace = \"prod\",\n",
    );
    context.write("BUILD.bazel", "# gazelle:tf_engine tofu\n");
    context.write("app/main.tf", &format!("{BACKEND}{}", call("m", "../lib")));
    generate(&context, "").passes();
    for expected in [
        own,
        kept,
        "tofu_binary(\n    name = \"tofu\",\n    root = \":app\",\n    workspace = \"prod\",",
    ] {
        assert!(context.read(build).contains(expected), "{expected}\n{}", context.read(build));
    }
    assert!(context.read("lib/BUILD.bazel").contains("//visibility:public"));

    context.edit(build, "tofu_fmt_test(", "my_macro(");
    generate(&context, "-check")
        .fails()
        .says("app/BUILD.bazel has another kind of target under the generated name \"fmt\"");
}

#[test]
fn no_link_or_directory_smuggles_in_a_secret_and_no_read_goes_unmentioned() {
    let context = BazelContext::new("terraform");
    context.write(".gitignore", "*.secret\n");
    context.write("private/.gitignore", "key.pem\n");
    for file in [
        "vault/terraform.tfstate",
        "vault/a.secret",
        "app/keys.secret/id",
        "private/key.pem",
        "private/public.pem",
        "teams/.dot",
        ".config/x",
    ] {
        context.write(file, "");
    }
    for (link, target) in [
        ("state.json", "vault/terraform.tfstate"),
        ("v.txt", "vault/a.secret"),
        ("linked", "private"),
    ] {
        std::os::unix::fs::symlink(format!("../{target}"), context.path("app").join(link)).unwrap();
    }
    context.write(
        "app/main.tf",
        "locals {\n  a = fileset(\"../teams\", \"*\")\n  b = file(\"../.config/x\")\n}\n",
    );
    generate(&context, "")
        .passes()
        .says("app/main.tf:3: cannot work out what //app reads here: git or Bazel ignores it");
    let declared = context.bazel("query 'labels(data, //app)'");
    let expected =
        ["//app:linked/public.pem", "//app:main.tf", "//teams:tf_files", "//teams:tf_files..dot"];
    assert_eq!(declared.passes().stdout.lines().collect::<Vec<_>>(), expected);
}
