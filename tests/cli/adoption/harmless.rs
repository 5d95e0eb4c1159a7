//! Generated files are small, and change nothing that is deployed.

use super::{generate, write_discover_tag};
use support::{
    adoption::{BACKEND, assert_buildifier_is_content, build_files, call},
    fixture::CliContext,
};

with_both_engines!(native_plans_are_the_same_before_and_after);

fn archive(name: &str, dir: &str, more: &str) -> String {
    format!(
        "data \"archive_file\" \"{name}\" {{\n  type = \"zip\"\n  source_dir = \"{dir}\"\n  output_path = \"OUT/{name}.zip\"\n{more}}}\n\
         output \"{name}\" {{ value = data.archive_file.{name}.output_md5 }}\n"
    )
}

fn native_plans_are_the_same_before_and_after(context: &CliContext) {
    write_discover_tag(context);
    let scratch = context.scratch.path().display().to_string();
    let archive = |name, dir, more| archive(name, dir, more).replace("OUT", &scratch);
    let pages = "output \"pages\" { value = [fileset(\"../pages\", \"**\"), fileset(\"../${lower(var.dir)}\", \"*\")] }\nvariable \"dir\" { default = \"texts\" }\n";
    let own = archive(
        "own",
        "${path.module}",
        "  excludes = [\"BUILD.bazel\", \".terraform\", \".terraform.lock.hcl\"]\n",
    );
    context.write(
        "app/main.tf",
        &format!("{BACKEND}{pages}{}{own}", archive("handler", "../handler", "")),
    );
    context.write("app/nested.tf", &archive("site", "../site", ""));
    for file in [
        "handler/main.py",
        "pages/a/index.html",
        "texts/a.txt",
        "site/index.html",
        "site/infra/main.tf",
    ] {
        context.write(file, "");
    }
    context.native("app", "init").passes();
    let plan = || {
        let text = context.native("app", "plan -no-color -lock=false").passes().stdout.clone();
        text.split_once("Changes to Outputs").unwrap().1.to_owned()
    };
    let before = plan();
    snapshot!(context, generate(context, ""), @"
    exit code: 1
    --- stderr
    rules_terraform: roots: 1, libraries: 1, files changed: 3
    error: app/nested.tf:3: site/infra/BUILD.bazel would become part of what is deployed from here
      fix: add **/BUILD.bazel to the archive's excludes, or narrow the fileset's pattern. To accept the change, create an empty site/infra/BUILD.bazel
    ");
    assert_eq!(plan(), before);
    assert_eq!(build_files(context), ["BUILD.bazel", "app/BUILD.bazel", "terraform_ignored.bzl"]);
}

#[test]
fn only_an_exclude_that_fits_the_build_file_lets_it_be_written() {
    let per_workspace = "locals {\n  a = fileset(\"../site/${terraform.workspace}\", \"**\")\n}\n";
    for (main, is_refused) in [
        (archive("a", "../site", "  excludes = [\"BUILD.md\", \"BUILD.bazel\"]\n"), true),
        (archive("a", "../site", "  excludes = [\"**/BUILD.bazel\"]\n"), false),
        (archive("a", "../site", "  excludes = [\"prod/infra\"]\n"), false),
        (per_workspace.to_owned(), true),
    ] {
        let context = &CliContext::new("terraform");
        context.write("app/main.tf", &format!("{BACKEND}{main}"));
        context.write("site/prod/infra/main.tf", "");
        generate(context, "").exits(i32::from(is_refused));
        assert_eq!(context.path("site/prod/infra/BUILD.bazel").exists(), !is_refused, "{main}");
    }
}

#[test]
fn checks_get_their_hidden_inputs_and_none_is_written_that_cannot_pass() {
    let context = &CliContext::new("terraform");
    let pages = "locals {\n  a = fileset(\"site\", \"**\")\n}\n";
    context.write("docs/main.tf", &format!("{BACKEND}{pages}{}", call("a", "./vendor/a")));
    context.write(".gitignore", "vendor\n");
    context.write(".tflint.hcl", "config {\n  varfile = [\"../all.tfvars\"]\n}\n");
    context.write(".terraform-docs.yml", "header-from: .header.md\n");
    let inputs = ["site/.well-known/a.txt", ".local.auto.tfvars", ".header.md"];
    for file in inputs.iter().chain(&["../all.tfvars", "tests/a.tftest.hcl", "tests/helper.tf"]) {
        context.write(&format!("docs/{file}"), "");
    }
    context.write("open/main.tofu", "");
    generate(context, "")
        .passes()
        .says("git ignores the module at \"./vendor/a\", by .gitignore:1");
    let build = context.read("docs/BUILD.bazel");
    for expected in inputs.iter().chain(&["all.tfvars", "updater = \"docs.update\"", "test = True"])
    {
        assert!(build.contains(expected), "{expected} is not in {build}");
    }
    let helper = context.read("docs/tests/BUILD.bazel");
    assert!(!helper.contains("test = True") && !helper.contains("terraform_test("), "{helper}");
    assert!(!context.read("open/BUILD.bazel").contains("lint"));
}

#[test]
fn a_build_file_that_the_release_put_among_deployed_files_is_taken_out() {
    let context = &CliContext::new("terraform");
    context.write("app/main.tf", &format!("{BACKEND}{}", archive("a", "../handler", "")));
    context.write("handler/main.py", "");
    let released = support::released::read(context, "generated/teams/BUILD.bazel");
    context.write("handler/BUILD.bazel", &released);
    generate(context, "").passes();
    assert!(!context.path("handler/BUILD.bazel").exists());
    assert!(context.read("app/BUILD.bazel").contains("//:tf_files.handler"));
}

#[test]
fn an_ordinary_directory_gets_26_lines_and_no_ignore_pattern() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    context.write("envs/.gitignore", "*.pem\n/app/secret\n");
    context.write("envs/app/main.tf", &format!("{BACKEND}{}", call("lib", "../../lib")));
    context.write("lib/main.tf", "");
    generate(context, "").passes();
    let build = context.read("envs/app/BUILD.bazel");
    assert_eq!(build.lines().count(), 26, "{build}");
    snapshot!(context, context.read("terraform_ignored.bzl").split_once("\n]\n").unwrap().1, @r#"

    # For the packages in each of these directories and below it.
    _BELOW = {
        "envs": [
            "**/*.pem",
            "**/*.pem/**/*",
        ],
    }

    # For one package alone.
    _IN_PACKAGE = {
        "envs/app": [
            "secret",
            "secret/**/*",
        ],
    }

    def terraform_files(patterns = ["**"], exclude = []):
        """Lists files of the package, except those that the tables above leave out.

        Args:
            patterns: As in `glob`.
            exclude: More patterns to leave out.

        Returns:
            Their paths.
        """
        parts = native.package_name().split("/")
        inherited = [pattern for count in range(len(parts)) for pattern in _BELOW.get("/".join(parts[:count + 1]), [])]
        own = _IN_PACKAGE.get(native.package_name(), [])
        return native.glob(patterns, allow_empty = True, exclude = TERRAFORM_IGNORED + inherited + own + exclude)

    def terraform_srcs():
        return terraform_files(["*.tf", "*.tf.json"])

    def tofu_srcs():
        return terraform_files(["*.tf", "*.tf.json", "*.tofu", "*.tofu.json"])
    "#);
    assert_buildifier_is_content(context);

    // A check that the user declares takes the place of the macro's.
    let own = "\nterraform_validate_test(\n    name = \"validate\",\n    target = \":app\",\n    workspace = \"prod\",\n)\n";
    context.write("envs/app/BUILD.bazel", &(build + own));
    generate(context, "").passes();
    let build = context.read("envs/app/BUILD.bazel");
    assert!(build.contains(own) && build.contains("skip = [\"validate\"]"), "{build}");
    context.edit("envs/app/BUILD.bazel", own, "");
    generate(context, "").passes();
    assert!(!context.read("envs/app/BUILD.bazel").contains("skip"));
}

#[test]
fn local_state_is_never_declared_whatever_its_name() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    context.write("app/main.tf", "terraform {\n  backend \"local\" { path = \"s/app.json\" }\n}\n");
    generate(context, "").passes();
    let before = context.read("terraform_ignored.bzl");
    assert!(before.contains("\"s/app.json\"") && before.contains("\"s/app.json.*backup\""));

    for name in ["s/app.json", "s/app.json.backup", "terraform.tfstate"] {
        context.write(&format!("app/{name}"), "{}");
    }
    generate(context, "-check").passes();
}
