//! What `generate` cannot read is an error, and what it rewrites loses nothing.

use super::{generate, write_discover_tag};
use support::{Outcome, adoption::BACKEND, fixture::CliContext};

fn context_with_root() -> CliContext {
    let context = CliContext::new("terraform");
    write_discover_tag(&context);
    context.write("app/main.tf", BACKEND);
    context
}

fn git(context: &CliContext, line: &str) {
    Outcome::of(&mut context.command("git", line)).passes();
}

#[test]
fn a_failure_of_git_is_not_taken_for_no_repository() {
    let context = &context_with_root();
    context.write(".gitignore", "*.json\n");
    context.write("shared/a.json", "{}");
    context.write("app/more.tf", "locals {\n  a = file(\"../shared/a.json\")\n}\n");
    let without_git = format!("PATH={}", context.home.path().display());
    generate(context, &without_git).passes().says("git or Bazel ignores it");

    git(context, "init --quiet");
    git(context, "add --force shared/a.json");
    generate(context, "").passes().never_says("ignores it");
    let before = context.read("app/BUILD.bazel");
    assert!(before.contains("tf_files"), "{before}");

    generate(context, &without_git).fails().says("cannot start git");
    generate(context, "GIT_TEST_ASSUME_DIFFERENT_OWNER=1").fails().says("dubious ownership");
    for file in [".git/index", ".git/HEAD"] {
        context.write(file, "damaged");
        generate(context, "").fails().says("cannot tell which files git tracks");
    }
    assert_eq!(context.read("app/BUILD.bazel"), before);
}

#[test]
fn a_repository_beyond_gits_ceiling_is_none() {
    let context = &context_with_root();
    context.write(".gitignore", "*.json\n");
    context.write("app/a.json", "{}");
    git(context, "init --quiet ..");
    let ceiling = format!("GIT_CEILING_DIRECTORIES={}", context.scratch.path().display());
    generate(context, &ceiling).passes();
}

#[test]
fn a_directive_counts_wherever_it_stands_or_is_an_error() {
    let context = &context_with_root();
    let directive = "# gazelle:tf_engine tofu";
    let places = [
        format!("  {directive}\n"),
        format!("X = 1  # One.\n\t{directive}\nY = 2\n"),
        format!("X = 1  {directive}\n"),
        format!("load(\"//:x.bzl\", \"x\")  {directive}\n"),
    ];
    generate(context, "").passes();
    let header = context.read("app/BUILD.bazel").lines().next().unwrap().to_owned();
    for text in places {
        context.write("app/BUILD.bazel", &format!("{header}\n{text}"));
        generate(context, "").passes();
        let build = context.read("app/BUILD.bazel");
        assert!(build.contains("tofu_module(") && build.contains(directive), "{build}");
        assert_eq!(build.contains("# One."), text.contains("# One."));
        generate(context, "-check").passes();
    }

    context.write("app/BUILD.bazel", &format!("{header}\nX = \"\"\"\n{directive}\n\"\"\"\n"));
    generate(context, "").passes();
    assert!(context.read("app/BUILD.bazel").contains("terraform_module("));

    for (text, message) in [
        (
            format!("X = [\n    {directive}\n]\n"),
            "app/BUILD.bazel:3: gazelle:tf_engine stands inside",
        ),
        (
            "# gazelle:tf-engine tofu\n".to_owned(),
            "app/BUILD.bazel:2: gazelle:tf-engine is misspelt",
        ),
    ] {
        context.write("app/BUILD.bazel", &format!("{header}\n{text}"));
        generate(context, "").fails().says(message);
    }
}

#[test]
fn line_ends_are_kept_but_not_the_byte_order_mark_that_bazel_refuses() {
    let context = &context_with_root();
    generate(context, "").passes();
    let files = ["app/BUILD.bazel", "terraform_ignored.bzl"];
    let clean = files.map(|file| context.read(file));
    let with_crlf = |text: &str| text.replace('\n', "\r\n");

    context.write("lib/main.tf", "");
    context.write("app/more.tf", "module \"lib\" {\n  source = \"../lib\"\n}\n");
    context.write(".gitignore", "*.secret\n");
    generate(context, "").passes();
    let wanted = files.map(|file| with_crlf(&context.read(file)));
    for (file, text) in files.iter().zip(&clean) {
        context.write(file, &format!("\u{feff}{}", with_crlf(text)));
    }
    generate(context, "").passes().says("files changed: 2");
    assert_eq!(files.map(|file| context.read(file)), wanted);
    generate(context, "-check").passes();
}

#[test]
fn a_file_that_is_not_utf_8_is_never_rewritten() {
    let context = &context_with_root();
    generate(context, "").passes();
    let file = context.path("app/BUILD.bazel");
    let latin_1 = [&fs_err::read(&file).unwrap()[..], b"\nPLACE = \"K\xf6ln\"\n"].concat();
    fs_err::write(&file, &latin_1).unwrap();
    generate(context, "").passes();

    context.write("lib/main.tf", "");
    context.write("app/more.tf", "module \"lib\" {\n  source = \"../lib\"\n}\n");
    let line = context.read("app/BUILD.bazel").lines().count();
    generate(context, "").fails().says(&format!("app/BUILD.bazel:{line}: this line is not UTF-8"));
    assert_eq!(fs_err::read(&file).unwrap(), latin_1);
    assert!(context.path("lib/BUILD.bazel").exists());
}

#[test]
fn the_top_gets_no_build_file_that_would_be_deployed() {
    let context = &context_with_root();
    context.write("app/more.tf", "output \"all\" {\n  value = fileset(\"..\", \"*\")\n}\n");
    generate(context, "").fails().says("BUILD.bazel would become part of what is deployed");
    assert!(!context.path("BUILD.bazel").exists());
    context.write("BUILD.bazel", "");
    generate(context, "").passes();
}

#[test]
fn an_environment_whose_files_cannot_be_seen_keeps_its_binary() {
    let context = &context_with_root();
    context.write(
        "BUILD.bazel",
        "# gazelle:tf_environments auto\n# gazelle:tf_environment workspace={env} var_file=../vars/{env}/all.tfvars\n",
    );
    context.write("vars/dev/all.tfvars", "");
    context.write("vars/prod/all.tfvars", "");
    generate(context, "").passes();
    let before = context.read("app/BUILD.bazel");
    assert!(before.contains("name = \"prod\""), "{before}");
    fs_err::write(context.path("vars/prod/.gitignore"), b"\xff\xfea\0").unwrap();
    generate(context, "").fails().says("the environments of //app are unknown");
    assert_eq!(context.read("app/BUILD.bazel"), before);
}

#[test]
fn environments_may_not_share_a_state_unless_their_binaries_set_them_apart() {
    let context = &context_with_root();
    context.write(
        "BUILD.bazel",
        "# gazelle:tf_environments auto\n# gazelle:tf_environment var_file={env}.tfvars\n",
    );
    context.write("app/dev.tfvars", "");
    context.write("app/prod.tfvars", "");
    generate(context, "").fails().says("they share one state");
    let own = "name = \"prod\",\n    backend_config = {\"path\": \"prod.tfstate\"},";
    context.edit("app/BUILD.bazel", "name = \"prod\",", own);
    generate(context, "").passes();
}
