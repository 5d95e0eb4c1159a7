//! The commands of the guide, on 200 roots with the irregularities of real repositories.

use super::{BACKEND, assert_buildifier_is_content, call, generate};
use crate::context::BazelContext;
use support::requiring;

fn write_repository(context: &BazelContext) {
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
        .chain((0..190).map(|n| format!("team{}/app{n}", n % 10)));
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

#[test]
fn the_guides_commands_turn_two_hundred_roots_green() {
    let context = BazelContext::new("terraform");
    write_repository(&context);
    let guide =
        fs_err::read_to_string(testkit::checkout().join("docs/getting-started.md")).unwrap();
    let snippet = |language: &str| {
        guide.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    // The test context has its own `use_extension`, for the engine's version.
    context.tags(snippet("starlark").split_once('\n').unwrap().1);

    let outcomes: Vec<_> = snippet("sh")
        .lines()
        .map(|line| context.bazel(line.strip_prefix("bazel ").unwrap()))
        .collect();
    outcomes[0].passes().says("roots: 200, libraries: 4");
    outcomes[1]
        .passes()
        .says("registry.opentofu.org/hashicorp/null 3.3.0 (new), in 1 of the locks")
        .says("] envs/shared/.terraform.lock.hcl");
    outcomes[2].passes().says("613 tests pass");
    let mut downloads = context.requests();
    downloads.retain(|path| path.ends_with("random_3.9.0_darwin_arm64.zip"));
    assert_eq!(downloads.len(), 1);
    assert_buildifier_is_content(&context);
    generate(&context, "-check").passes();

    context
        .bazel("run '//envs/with space/eu west:terraform' -- plan")
        .passes()
        .says("terraform_data.team[\"a/members.yml\"]");
    context.bazel("run //envs/outer:terraform.run -- plan").passes();
    let declared =
        context.bazel("query 'labels(srcs, //envs/validate:*) + labels(data, //envs/validate:*)'");
    declared
        .passes()
        .says("templates/a.tpl")
        .never_says("tfstate")
        .never_says("secret")
        .never_says(".terraform/")
        .never_says("scratch");

    context.write("envs/team0/app0/more.tf", "locals {}\n");
    context.write("envs/new/main.tf", &format!("{BACKEND}{}", call("pet", "../../modules/pet")));
    generate(&context, "-check")
        .fails()
        .says("out of date: envs/new/BUILD.bazel")
        .says("files to change: 1");
    generate(&context, "").passes();
    super::lock(&context, "//envs/new/...").passes().says("locks checked: 1, written: 1");
    let again = context.bazel("test //...");
    let rerun = again
        .passes()
        .stdout
        .lines()
        .filter(|line| line.contains("PASSED") && !line.contains("(cached)"));
    assert!(
        rerun.clone().count() > 3
            && rerun
                .clone()
                .all(|line| line.starts_with("//envs/new:")
                    || line.starts_with("//envs/team0/app0:")),
        "{:?}",
        rerun.collect::<Vec<_>>()
    );
}
