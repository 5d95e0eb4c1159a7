//! The commands of the guide, on a repository with the irregularities of real ones.

use super::{BACKEND, assert_buildifier_is_content, call, generate};
use crate::context::BazelContext;
use support::adoption::write_irregular_repository;

#[test]
#[ignore = "slow"]
fn the_guides_commands_turn_eleven_roots_green() {
    follow_the_guide(11);
}

#[test]
#[ignore = "slow"]
fn the_guides_commands_turn_two_hundred_roots_green() {
    follow_the_guide(200);
}

fn follow_the_guide(roots: usize) {
    let context = BazelContext::new("terraform");
    write_irregular_repository(&context, roots - 10);
    let guide = fs_err::read_to_string(testkit::checkout().join("docs/adopting.md")).unwrap();
    let snippet = |language: &str| {
        guide.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    // The test context has its own `use_extension`, for the engine's version.
    context.tags(snippet("starlark").split_once('\n').unwrap().1);

    let outcomes: Vec<_> = snippet("sh")
        .lines()
        .map(|line| context.bazel(line.strip_prefix("bazel ").unwrap()))
        .collect();
    outcomes[0].passes().says(&format!("roots: {roots}, libraries: 4"));
    outcomes[1]
        .passes()
        .says("registry.opentofu.org/hashicorp/null 3.3.0 (new), in 1 of the locks")
        .says("] envs/shared/.terraform.lock.hcl");
    // Each root and library has three tests, and one root has a test file too.
    outcomes[2].passes().says(&format!("{} tests pass", 3 * (roots + 4) + 1));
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
            && rerun.clone().all(|line| line.starts_with("//envs/new:")
                    || line.starts_with("//envs/team0/app0:")
// The libraries now borrow the new root's lock.
|| (line.starts_with("//modules/") && line.contains(":providers_lock "))),
        "{:?}",
        rerun.collect::<Vec<_>>()
    );
}
