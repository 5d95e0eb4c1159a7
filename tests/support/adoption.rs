//! What the cases about generated BUILD files share.

use crate::{Outcome, TOOLBOX, TestContext, files_below, requiring};

/// The block that makes a directory a root.
pub const BACKEND: &str = "terraform {\n  backend \"local\" {}\n}\n";

/// The lines of MODULE.bazel that discover the whole workspace.
pub const DISCOVER: &str = "$E.discover(name = 'tf', dirs = ['.'])\nuse_repo($E, 'tf')";

pub fn call(name: &str, source: &str) -> String {
    format!("\nmodule \"{name}\" {{\n  source = \"{source}\"\n}}\n")
}

/// The files of the workspace that have a name which the generator writes.
pub fn build_files(context: &TestContext) -> Vec<String> {
    let mut files = files_below(&context.workspace);
    files.retain(|file| file.ends_with("BUILD.bazel") || file.ends_with("terraform_ignored.bzl"));
    files
}

#[track_caller]
pub fn assert_buildifier_is_content(context: &TestContext) {
    let mut buildifier =
        context.command(TOOLBOX.program("buildifier"), "-mode=diff -diff_command=diff -lint=warn");
    Outcome::of(buildifier.args(build_files(context))).passes();
}

/// Writes an account whose roots are run with the files in `prod/config`, and with one that git ignores.
pub fn write_account(context: &TestContext) {
    context.write(".gitignore", "common.tfvars\n");
    context.write("config/common.tfvars.example", "project = \"sample\"\n");
    context.write("prod/config/account.tfvars", "account = \"prod\"\n");
    context.write("prod/config/backend.tfvars", "path = \"prod.tfstate\"\n");
    let variables =
        ["account", "path", "project"].map(|name| format!("variable \"{name}\" {{}}\n"));
    let output = "output \"o\" { value = \"${var.project} in ${var.account}\" }\n";
    context.write("prod/eu/app/main.tf", &format!("{BACKEND}{}{output}", variables.concat()));
}

/// Writes a repository with the irregularities of real ones, and no BUILD file. It has four
/// libraries, ten odd roots, and `team_roots` more of the form `envs/team0/app0`.
pub fn write_irregular_repository(context: &TestContext, team_roots: usize) {
    context.write(".gitignore", "*.secret.auto.tfvars\nscratch/\n");
    context.write(".bazelignore", "attic\n");
    context.write("attic/main.tf", "not configuration at all {");
    context.write("main.tf", "output \"top\" {\n  value = 1\n}\n");
    context.write(
        "modules/naming/main.tf",
        "output \"text\" {\n  value = file(\"${path.module}/../../policies/base.json\")\n}\n",
    );
    context.write(
        "modules/pet/main.tf",
        &(requiring(&[("hashicorp/random", "~> 3.0")]) + &call("naming", "../naming")),
    );
    context
        .write("modules/pet/examples/basic/main.tf", &format!("{BACKEND}{}", call("pet", "../..")));
    context.write("policies/base.json", "{}");
    context.write("teams/a/members.yml", "");
    context.write("common.tf.in", "locals {\n  shared = true\n}\n");
    context.write("envs/shared/.terraform.lock.hcl", "");

    let odd = [
        "terraform",
        "with space/eu west",
        "v1.2/app",
        "outer",
        "outer/nested",
        "validate",
        "shared/one",
        "shared/two",
    ];
    let dirs = odd
        .map(str::to_owned)
        .into_iter()
        .chain((0..team_roots).map(|n| format!("team{}/app{n}", n % 10)));
    for (dir, n) in dirs.map(|dir| format!("envs/{dir}")).zip(0..) {
        let up = "../".repeat(dir.split('/').count());
        let constraint = format!(">= 3.{}", n % 3);
        let extra = match n % 8 {
            0 => call("pet", &format!("{up}modules/pet/")),
            1 => format!("\nresource \"terraform_data\" \"team\" {{\n  for_each = fileset(\"{up}teams\", \"*/members.yml\")\n}}\n"),
            2 => "\noutput \"text\" {\n  value = [templatefile(\"${path.module}/templates/a.tpl\", {}), local.shared]\n}\n".to_owned(),
            3 => format!("\n{}", requiring(&[("hashicorp/null", &constraint)])),
            4 => call("top", &up),
            _ => call("naming", &format!("{up}modules/naming")),
        };
        context.write(
            &format!("{dir}/main.tf"),
            &format!("{BACKEND}{extra}").replace('\n', if n % 7 == 0 { "\r\n" } else { "\n" }),
        );
        context.write(&format!("{dir}/templates/a.tpl"), "text");
        std::os::unix::fs::symlink(
            format!("{up}common.tf.in"),
            context.path(&format!("{dir}/common.tf")),
        )
        .unwrap();
    }
    context.write("envs/outer/terraform/README", "A directory with the name of the binary.");
    context.write(
        "envs/outer/tests/a.tftest.hcl",
        "run \"r\" {\n  module {\n    source = \"./tests/setup\"\n  }\n}\n",
    );
    context.write("envs/outer/tests/setup/main.tf", "resource \"null_resource\" \"a\" {}\n");
    context.write(
        "envs/open/main.tofu",
        &format!("{BACKEND}\nresource \"null_resource\" \"a\" {{}}\n"),
    );
    for unwanted in [
        "terraform.tfstate",
        "x.secret.auto.tfvars",
        ".terraform/modules/m/main.tf",
        "scratch/main.tf",
    ] {
        context.write(&format!("envs/validate/{unwanted}"), "");
    }
}
