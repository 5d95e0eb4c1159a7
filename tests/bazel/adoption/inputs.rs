//! The generated checks run all that the native CLI would, with all the files that it would see.

use super::{BACKEND, DISCOVER, assert_buildifier_is_content, call, generate, lock};
use crate::context::{BazelContext, TESTS_FAILED};
use support::{Outcome, adoption::build_files};

with_both_engines!(
    #[ignore = "slow"]
    tests_run_wherever_they_lie,
    tracked_hidden_and_varying_files_are_declared,
    each_environment_is_a_binary
);

fn run_block(source: &str, condition: &str) -> String {
    format!(
        "run \"a\" {{\n  module {{\n    source = \"{source}\"\n  }}\n\n  assert {{\n    condition     = {condition}\n    error_message = \"It is wrong.\"\n  }}\n}}\n"
    )
}

fn tests_run_wherever_they_lie(context: &BazelContext) {
    context.tags(DISCOVER);
    let answer = "output \"answer\" {\n  value = \"42\"\n}\n";
    context.write("lib/main.tf", answer);
    context.write(
        "lib/tests/setup/main.tf",
        &format!("{answer}\nresource \"null_resource\" \"a\" {{}}\n"),
    );
    context.write(
        "lib/tests/unit/a.tftest.hcl",
        &run_block("./tests/setup", "output.answer == file(\"../fixtures/answer\")"),
    );
    context.write(
        "lib/integration/a.tftest.hcl",
        &run_block("./tests/setup", "output.answer == \"42\""),
    );
    context.write("e2e/a.tftest.hcl", &run_block("../lib", "output.answer == \"42\""));
    context.write("fixtures/answer", "42");
    generate(context, "").passes();
    assert_buildifier_is_content(context);
    lock(context, "").passes();
    context
        .test("//...")
        .passes()
        .says("//e2e:test ")
        .says("//lib:test ")
        .says("//lib:test.tests+unit ");
    generate(context, "-check").passes();
    // OpenTofu's own `init` installs nothing in a directory without configuration.
    let native_runs = [("lib", "-test-directory=tests/unit"), ("e2e", "")];
    for (dir, flag) in &native_runs[..if context.engine == "tofu" { 1 } else { 2 }] {
        context.native(dir, &format!("init {flag}")).passes();
        context.native(dir, &format!("test {flag}")).passes().says("1 passed");
    }

    context.write("fixtures/answer", "43");
    context.write("lib/integration/prod.tfvars", "a=1\n");
    context.edit("e2e/a.tftest.hcl", "condition     =", "condition =");
    context
        .test("//...")
        .exits(TESTS_FAILED)
        .says("It is wrong.")
        .says("+++ b/lib/integration/prod.tfvars")
        .says("+++ b/e2e/a.tftest.hcl");
    context.bazel("run @rules_terraform//$E:format").passes();
    context.test("//lib:fmt //e2e:fmt").passes();
}

fn tracked_hidden_and_varying_files_are_declared(context: &BazelContext) {
    context.tags(&DISCOVER.replace("['.']", "['.', '.infra']"));
    context.write(".gitignore", "*.json\nbuild/\nbazel-*\n");
    context.write(".infra/.gitignore", "*.pem\n");
    let reads = [
        "policy.json",
        "build/out.txt",
        ".templates/a.tpl",
        "../../.github/CODEOWNERS",
        "../../settings/${terraform.workspace}.txt",
    ];
    let values: String = reads.iter().map(|path| format!("    file(\"{path}\"),\n")).collect();
    context.write(
        ".infra/app/main.tf",
        &format!(
            "{BACKEND}\noutput \"all\" {{\n  value = [\n{values}  ]\n}}\n{}",
            call("m", "./.inner")
        ),
    );
    for file in [
        "policy.json",
        "build/out.txt",
        ".templates/a.tpl",
        ".inner/main.tf",
        "secret.json",
        "build/secret",
        "key.pem",
    ] {
        context.write(&format!(".infra/app/{file}"), "");
    }
    for file in
        [".github/CODEOWNERS", "settings/default.txt", "settings/prod.txt", "build/lib/main.tf"]
    {
        context.write(file, "");
    }
    for line in
        ["init -q", "add -f .infra/app/policy.json .infra/app/build/out.txt build/lib/main.tf"]
    {
        Outcome::of(&mut context.command("git", line)).passes();
    }

    generate(context, "")
        .passes()
        .says("roots: 1, libraries: 1")
        .says("git add --force build/lib/BUILD.bazel");
    assert_eq!(
        build_files(context),
        [".infra/app/BUILD.bazel", "BUILD.bazel", "build/lib/BUILD.bazel", "terraform_ignored.bzl"]
    );
    context.test("//...").passes().says("6 tests pass");
    context.test("--test_env=TF_WORKSPACE=prod //.infra/app:validate").passes();
    context
        .bazel("query 'labels(data, //.infra/app)'")
        .passes()
        .never_says("secret")
        .never_says("key.pem");
}

fn each_environment_is_a_binary(context: &BazelContext) {
    context.tags(DISCOVER);
    context.write(
        "envs/BUILD.bazel",
        "# gazelle:tf_environments auto\n# gazelle:tf_environment workspace={dir}-{env} var_file=../vars/{env}.tfvars backend_config_file={env}.tfbackend\n",
    );
    let outputs =
        "variable \"size\" {}\noutput \"all\" { value = \"${terraform.workspace} ${var.size}\" }\n";
    context.write("envs/app/main.tf", &format!("{BACKEND}{outputs}"));
    for (name, size) in [("dev", 1), ("prod", 9)] {
        context.write(&format!("envs/vars/{name}.tfvars"), &format!("size = {size}\n"));
        context.write(
            &format!("envs/app/{name}.tfbackend"),
            &format!("workspace_dir = \"{name}.d\"\n"),
        );
    }
    generate(context, "").passes();
    assert_buildifier_is_content(context);
    context.bazel("run @rules_terraform//$E:stack -- apply -auto-approve").passes();
    context.bazel("run //envs/app:prod -- output").passes().says("app-prod 9");
    assert!(context.read("envs/app/dev.d/app-dev/terraform.tfstate").contains("app-dev 1"));
}
