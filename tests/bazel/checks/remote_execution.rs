//! The checks on a real server for remote execution and caching.

use super::{ASPECTS, hermetic::all_checks};
use crate::context::BazelContext;
use serde_json::Value;
use std::{collections::BTreeSet, path::Path};
use support::{
    TOOLBOX, TestContext,
    remote_modules::{call, publish},
};
use testkit::Executor;

with_both_engines!(
    #[ignore = "slow"]
    checks_run_remotely_and_reach_another_machine_from_the_cache
);

/// Each kind of action in a command's execution log, with where it ran. A test goes by its label.
fn actions(context: &BazelContext, log: &Path) -> String {
    let text = fs_err::read_to_string(log).unwrap();
    let mut lines = BTreeSet::new();
    for action in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        let action = action.unwrap();
        let name = if action["mnemonic"] == "TestRunner" {
            &action["targetLabel"]
        } else {
            &action["mnemonic"]
        };
        let runner = action["runner"].as_str().unwrap();
        let place = if runner.starts_with("remote") { runner } else { "local" };
        let title = if context.engine == "tofu" { "Tofu" } else { "Terraform" };
        lines.insert(format!(
            "{}: {place}\n",
            name.as_str().unwrap().trim_start_matches(title).trim_start_matches("Terraform")
        ));
    }
    lines.into_iter().collect()
}

fn checks_run_remotely_and_reach_another_machine_from_the_cache(context: &BazelContext) {
    let Some(executor) = Executor::start(&TOOLBOX).unwrap() else { return };
    all_checks(context);
    context.edit("MODULE.bazel", "lock = ", "roots = ['//app:main.tf'], lock = ");
    context.write("child/main.tf", &call("remote", "acme/net/null", "").replace("  \n", ""));
    context.edit("child/BUILD.bazel", "glob(['*.tf']), ", "glob(['*.tf']), deps = ['@deps']");

    let large = support::large_provider("kubernetes");
    context.hub("large", "lock = '//large:.terraform.lock.hcl'");
    context.root("large", super::cut_schemas::SECRET, "deps = ['@large']");
    context.lock("large", [&large]);

    // Each machine downloads from a mirror of its own. The server knows no other digest than SHA-256.
    let run_on_new_machine = || {
        let machine = TestContext::new(context.engine);
        publish(&machine, "acme/net/null", "1.0.0", "output \"o\" {\n  value = 1\n}\n");
        machine.remote.publish_provider(&large).unwrap();
        let (checkout, log) = (context.checkout_on(&machine), machine.path("execution.json"));
        let flags = format!(
            "--remote_executor={} --execution_log_json_file={}",
            executor.url(),
            log.display()
        );
        let outcome = checkout.bazel(&format!(
            "--digest_function=sha256 test --test_output=errors {flags} {ASPECTS} //app:all //large:validate"
        ));
        outcome.passes().says("6 tests pass");
        let said = fs_err::read_to_string(checkout.path("bazel-testlogs/large/validate/test.log"));
        assert!(said.unwrap().contains("validated with cut-down schemas"));
        assert!(checkout.path("bazel-testlogs/app/test/test.xml").exists());
        actions(context, &log)
    };
    snapshot!(context, run_on_new_machine(), @"
    //app:fmt: remote
    //app:lock: remote
    //app:plan: local
    //app:test: remote
    //app:validate: remote
    //large:validate: remote
    Assemble: remote
    Fmt: remote
    ProviderSchema: remote
    Validate: remote
    ");
    snapshot!(context, run_on_new_machine(), @"
    //app:fmt: remote cache hit
    //app:lock: remote cache hit
    //app:plan: local
    //app:test: remote cache hit
    //app:validate: remote cache hit
    //large:validate: remote cache hit
    Assemble: remote cache hit
    Fmt: remote cache hit
    ProviderSchema: remote cache hit
    Validate: remote cache hit
    ");
}
