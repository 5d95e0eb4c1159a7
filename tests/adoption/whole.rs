//! The commands of the guide, on 200 roots with the irregularities of real repositories.

use super::{BACKEND, assert_buildifier_is_content, call, generate};
use crate::bed::{Bed, requiring};

fn write_repository(bed: &Bed) {
    bed.write(".gitignore", "*.secret.auto.tfvars\nscratch/\n");
    bed.write(".bazelignore", "attic\n");
    bed.write("attic/main.tf", "not configuration at all {");
    bed.write("main.tf", "output \"top\" {\n  value = 1\n}\n");
    bed.write(
        "modules/naming/main.tf",
        "output \"text\" {\n  value = file(\"${path.module}/../../policies/base.json\")\n}\n",
    );
    bed.write(
        "modules/pet/main.tf",
        &(requiring(&[("hashicorp/random", "~> 3.0")]) + &call("naming", "../naming")),
    );
    bed.write("modules/pet/examples/basic/main.tf", &format!("{BACKEND}{}", call("pet", "../..")));
    bed.write("policies/base.json", "{}");
    bed.write("teams/a/members.yml", "");
    bed.write("common.tf.in", "locals {\n  shared = true\n}\n");
    bed.write("envs/shared/.terraform.lock.hcl", "");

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
        bed.write(
            &format!("{dir}/main.tf"),
            &format!("{BACKEND}{extra}").replace('\n', if n % 7 == 0 { "\r\n" } else { "\n" }),
        );
        bed.write(&format!("{dir}/templates/a.tpl"), "text");
        std::os::unix::fs::symlink(
            format!("{up}common.tf.in"),
            bed.path(&format!("{dir}/common.tf")),
        )
        .unwrap();
    }
    bed.write("envs/outer/terraform/README", "A directory with the name of the binary.");
    bed.write(
        "envs/outer/tests/a.tftest.hcl",
        "run \"r\" {\n  module {\n    source = \"./tests/setup\"\n  }\n}\n",
    );
    bed.write("envs/outer/tests/setup/main.tf", "resource \"null_resource\" \"a\" {}\n");
    bed.write(
        "envs/open/main.tofu",
        &format!("{BACKEND}\nresource \"null_resource\" \"a\" {{}}\n"),
    );
    for unwanted in [
        "terraform.tfstate",
        "x.secret.auto.tfvars",
        ".terraform/modules/m/main.tf",
        "scratch/main.tf",
    ] {
        bed.write(&format!("envs/validate/{unwanted}"), "");
    }
}

#[test]
fn the_guides_commands_turn_two_hundred_roots_green() {
    let bed = Bed::new("terraform");
    write_repository(&bed);
    let guide =
        fs_err::read_to_string(testkit::checkout().join("docs/getting-started.md")).unwrap();
    let snippet = |language: &str| {
        guide.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    // The test bed has its own `use_extension`, for the engine's version.
    bed.tags(snippet("starlark").split_once('\n').unwrap().1);

    let outcomes: Vec<_> =
        snippet("sh").lines().map(|line| bed.bazel(line.strip_prefix("bazel ").unwrap())).collect();
    outcomes[0].passes().says("roots: 200, libraries: 4");
    outcomes[1]
        .passes()
        .says("registry.opentofu.org/hashicorp/null 3.3.0 (new), in 1 of the locks")
        .says("] envs/shared/.terraform.lock.hcl");
    outcomes[2].passes().says("613 tests pass");
    let mut downloads = bed.requests();
    downloads.retain(|path| path.ends_with("random_3.9.0_darwin_arm64.zip"));
    assert_eq!(downloads.len(), 1);
    assert_buildifier_is_content(&bed);
    generate(&bed, "-check").passes();

    bed.bazel("run '//envs/with space/eu west:terraform' -- plan")
        .passes()
        .says("terraform_data.team[\"a/members.yml\"]");
    bed.bazel("run //envs/outer:terraform.run -- plan").passes();
    let declared =
        bed.bazel("query 'labels(srcs, //envs/validate:*) + labels(data, //envs/validate:*)'");
    declared
        .passes()
        .says("templates/a.tpl")
        .never_says("tfstate")
        .never_says("secret")
        .never_says(".terraform/")
        .never_says("scratch");

    bed.write("envs/team0/app0/more.tf", "locals {}\n");
    bed.write("envs/new/main.tf", &format!("{BACKEND}{}", call("pet", "../../modules/pet")));
    generate(&bed, "-check")
        .fails()
        .says("out of date: envs/new/BUILD.bazel")
        .says("files to change: 1");
    generate(&bed, "").passes();
    super::lock(&bed, "//envs/new/...").passes().says("locks checked: 1, written: 1");
    let again = bed.bazel("test //...");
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
