//! `terraform_test`, and its JUnit report.

use support::fixture::*;

use support::{Outcome, send, start_in_own_group, wait_until};

const TEST: &str = "//app:test";

with_both_engines!(
    each_run_is_a_case_on_every_release,
    filters_and_arguments_choose_what_runs_and_nothing_is_a_failure,
    a_timeout_is_an_error_case
);

/// Each case of `//app:test` as `file run outcome`, and its message.
fn cases(context: &CliContext) -> Vec<(String, String)> {
    let text = context.test_result(TEST, "test.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    let describe = |case: roxmltree::Node| {
        let outcome = case.first_element_child().filter(|child| !child.has_tag_name("system-out"));
        let name = format!(
            "{} {} {}",
            case.attribute("classname").unwrap(),
            case.attribute("name").unwrap(),
            outcome.map_or("passed", |child| child.tag_name().name())
        );
        (name, outcome.and_then(|child| child.attribute("message")).unwrap_or("").to_owned())
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(describe).collect()
}

fn names(context: &CliContext) -> Vec<String> {
    cases(context).into_iter().map(|(name, _)| name).collect()
}

fn start(context: &CliContext, main: &str) {
    let module = Module::new().data("tests").data("a.tftest.hcl").data("mocked.tftest.hcl");
    context.app(main, &["null", "random"], module);
    context.declare(TEST, NativeTest::new(":module"));
}

const MIXED: &str = r#"run "helper" {
  module {
    source = "./tests/setup"
  }
}
run "wrong" {
  assert {
    condition     = null_resource.a.id == "other"
    error_message = "<odd> & \u001b[31mred\u001b[0m \u0001 ]]> é"
  }
}
run "broken" {
  variables {
    n = "not a number"
  }
}
run "after" {}
"#;

const MOCKED: &str = r#"mock_provider "null" {
  mock_resource "null_resource" {
    defaults = { id = "mocked" }
  }
}
run "mocked" {
  assert {
    condition     = null_resource.a.id == "mocked"
    error_message = "not mocked"
  }
}
"#;

fn each_run_is_a_case_on_every_release(context: &CliContext) {
    let main = "terraform {\n  backend \"http\" {}\n}\nvariable \"n\" {\n  type    = number\n  default = 1\n}\nresource \"null_resource\" \"a\" {}\n";
    start(context, main);
    context.write("app/tests/mixed.tftest.hcl", MIXED);
    context.write(
        "app/tests/setup/main.tf",
        "resource \"random_pet\" \"a\" {}\noutput \"name\" { value = random_pet.a.id }\n",
    );
    context.write("app/mocked.tftest.hcl", MOCKED);

    for release in context.releases() {
        context.use_engine(&release.program, &release.version);
        context.write("app/main.tf", main);
        context
            .test(TEST, "")
            .fails()
            .says("\"wrong\"... fail")
            .says("error: app/tests/mixed.tftest.hcl:8: Test assertion failed")
            .never_says("@level");
        let mixed = ["helper passed", "wrong failure", "broken error", "after skipped"]
            .map(|case| format!("app/tests/mixed.tftest.hcl {case}"));
        assert_eq!(
            names(context),
            [&["app/mocked.tftest.hcl mocked passed".to_owned()][..], &mixed].concat(),
            "{}",
            release.version
        );
        // XML cannot hold the control character, so the report replaces it or leaves it out.
        assert_eq!(
            cases(context)[2].1.replace('\u{fffd}', ""),
            "app/tests/mixed.tftest.hcl:8: Test assertion failed: <odd> & red  ]]> é"
        );
        assert!(
            context
                .test_result(TEST, "test.outputs/events.jsonl")
                .contains(&format!("\"{}\":\"{}\"", context.engine, release.version))
        );

        context.write("app/main.tf", "\nnonsense \"block\" {}\n");
        context.test(TEST, "").fails();
        assert!(
            matches!(&cases(context)[..], [(name, message)] if name.ends_with(" error") && message.starts_with("app/main.tf:2: Unsupported block type")),
            "{:?}",
            cases(context)
        );
    }
}

fn filters_and_arguments_choose_what_runs_and_nothing_is_a_failure(context: &CliContext) {
    start(context, "variable \"v\" { default = 0 }\n");
    snapshot!(context, context.test(TEST, ""), @r#"
    exit code: 1
    --- stderr
    error: //app:module has no test files
      fix: add them to its data, as in data = glob(["*.tftest.hcl", "tests/**"])
    "#);
    assert_eq!(names(context), ["//app:test (outside any run) error"]);

    context.write("app/tests/a.tftest.hcl", "run \"a\" {\n assert {\n condition = tonumber(var.v) == 1\n error_message = \"no\"\n}\n}\n");
    context.write("app/tests/b.tftest.hcl", "run \"b\" {}\n");
    // Bazel passes `--test_filter` in this variable.
    for filter in ["b", "tests/b.tftest.hcl", "app/tests/b.tftest.hcl"] {
        context.test(TEST, &format!("TESTBRIDGE_TEST_ONLY={filter}")).passes();
        assert_eq!(names(context), ["app/tests/b.tftest.hcl b passed"]);
    }
    context.test(TEST, "TESTBRIDGE_TEST_ONLY=a,b -var=v=1").passes();
    assert_eq!(names(context).len(), 2);
    snapshot!(context, context.test(TEST, "TESTBRIDGE_TEST_ONLY=c"), @r"
    exit code: 1
    --- stderr
    error: --test_filter=c names no test file
      fix: choose among tests/a.tftest.hcl, tests/b.tftest.hcl
    ");
    context.test(TEST, "-filter=c.tftest.hcl").fails().says("no run block was executed");
}

fn a_timeout_is_an_error_case(context: &CliContext) {
    let command = format!("touch {}; exec sleep 120", context.path("running").display());
    start(
        context,
        &format!(
            "resource \"null_resource\" \"a\" {{\n provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
        ),
    );
    context.write("app/a.tftest.hcl", "run \"slow\" {}\nrun \"never\" {}\n");
    context.build(TEST);
    let child = start_in_own_group(context.test_command(TEST, ""));
    wait_until("the provisioner", || context.path("running").exists());
    // This is what Bazel does when the time is up.
    send(&child, libc::SIGTERM, true);
    Outcome::from_output("a test that timed out", &child.wait_with_output().unwrap()).fails();
    let names = names(context);
    assert!(
        names.iter().any(|name| name.ends_with(" error"))
            && names.iter().all(|name| !name.ends_with(" passed")),
        "{names:?}"
    );
}
