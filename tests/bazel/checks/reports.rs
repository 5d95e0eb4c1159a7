//! What passes between `bazel test` and a check: filters, arguments, timeouts, reports and artefacts.

use crate::context::{BazelContext, TESTS_FAILED};
use support::files_below;

#[test]
fn bazels_filter_arguments_and_timeout_reach_a_native_test() {
    let context = BazelContext::new("tofu");
    let main = r#"
        variable "seconds" { default = 120 }
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "exec sleep ${var.seconds}" }
        }
    "#;
    context.root("app", main, "data = glob(['*.tftest.hcl'])");
    context.add_targets("app", "$E_test(name = 'test', root = ':module')");
    context.write("app/a.tftest.hcl", "run \"left_out\" {}\n");
    context.write("app/b.tftest.hcl", "run \"chosen\" {}\n");
    let report = || context.read("bazel-testlogs/app/test/test.xml");

    context.test("--test_filter=b --test_arg=-var=seconds=0 //app:test").passes();
    assert!(report().contains("name=\"chosen\"") && !report().contains("left_out"), "{}", report());

    context.test("--test_timeout=4 //app:test").exits(TESTS_FAILED).says("TIMEOUT");
    assert!(report().contains("<error"), "{}", report());
}

#[test]
fn a_plan_is_kept_for_review_and_never_cached() {
    let context = BazelContext::new("terraform");
    context.root(
        "app",
        "terraform {\n backend \"http\" { address = \"$URL/state/app\" }\n}\nresource \"terraform_data\" \"a\" {}\n",
        "",
    );
    context.add_targets(
        "app",
        "$E_plan_test(name = 'plan', root = ':module', tags = ['mine', 'external'])",
    );
    let cache = context.home.path().join("cache");
    for _ in 0..2 {
        context
            .test(&format!("--disk_cache={} //app:plan", cache.display()))
            .passes()
            .never_says("(cached)");
        assert!(context.requests().contains(&"/state/app".to_owned()));
    }
    assert!(context.read("bazel-testlogs/app/plan/test.outputs/plan.md").starts_with("## Plan"));
    for file in files_below(&cache) {
        assert!(!fs_err::read(cache.join(&file)).unwrap().starts_with(b"## Plan"), "{file}");
    }
    context
        .bazel("query --output=build //app:plan")
        .passes()
        .says(r#"tags = ["external", "mine", "no-cache", "no-remote", "requires-network"]"#);
}

#[test]
fn a_plan_test_finds_the_local_backends_state_in_the_checkout() {
    let context = BazelContext::new("tofu");
    context.root(
        "app",
        "terraform {\n backend \"local\" {}\n}\nresource \"terraform_data\" \"a\" {}\n",
        "",
    );
    context.add_targets(
        "app",
        "$E_plan_test(name = 'plan', root = ':module', expect_no_changes = True)",
    );
    context.test("//app:plan").exits(TESTS_FAILED).says("the plan has changes");
    context.bazel("run //app:run -- apply -auto-approve").passes();
    context.test("//app:plan").passes();
}
