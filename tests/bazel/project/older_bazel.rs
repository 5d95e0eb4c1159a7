//! The main job on Bazel 8. Every other case runs on Bazel 9.

use super::snippet;
use crate::context::BazelContext;
use support::{
    adoption::DISCOVER,
    remote_modules::{call_and_show, publish, text_output},
};

#[test]
#[ignore = "slow"]
fn it_goes_from_no_build_file_to_a_reviewed_apply() {
    let context = &BazelContext::new("terraform");
    context.tags(DISCOVER);
    // The registry of Bazel 8 lacks the version that Bazel 9 asks for.
    context.edit("MODULE.bazel", "bazel_dep(name = 'platforms', version = '1.0.0')", "");
    for name in ["network/main.tf", "app/main.tf"] {
        context.write(name, &snippet("docs/tutorial.md", "hcl", &format!("# {name}")));
    }
    publish(context, "acme/greeting/null", "1.0.0", &text_output("hello"));
    let call = call_and_show("greeting", "acme/greeting/null", "# Pinned as a fact.");
    context.write("network/greeting.tf", &call);

    let checkout = context.checkout_with_older_bazel();
    let read = |name: &str| fs_err::read_to_string(checkout.path(name)).unwrap();
    let run = |line: &str| checkout.bazel(&format!("run @rules_terraform//$E:{line}"));
    checkout.bazel("info release").passes().says("release 8.");
    run("generate").passes();
    run("lock").passes().says("hashicorp/null 3.3.0 (new)");
    checkout.bazel("test --test_output=errors //...").passes().says("tests pass");
    checkout
        .bazel("run //network:$E -- plan")
        .passes()
        .says("1 to add")
        .says("greeting = \"hello\"");
    checkout.bazel("run //network:$E -- apply -auto-approve").passes().says("1 added");
    run("stack -- apply -auto-approve").passes();
    assert!(read("app/terraform.tfstate").contains("10.0.0.10"));

    let changed = read("network/main.tf").replace("10.0.0.0", "10.1.0.0");
    fs_err::write(checkout.path("network/main.tf"), changed).unwrap();
    run("stack -- plan -out=review").passes();
    let summary = read("review/summary.md");
    assert!(
        summary.contains("`null_resource.server`, because of `triggers` (preview)"),
        "{summary}"
    );
    run("stack -- apply review").passes();
    assert!(read("app/terraform.tfstate").contains("10.1.0.10"));
    checkout.bazel("test --lockfile_mode=error //...").passes();
}
