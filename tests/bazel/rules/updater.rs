//! The targets that must work while the lock is wrong. The updater itself is in `tests/cli/updater.rs`.

use crate::context::BazelContext;
use support::requiring;

const LOCK: &str = "app/.terraform.lock.hcl";

fn start(context: &BazelContext, source: &str) {
    context.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    context.root("app", &requiring(&[(source, ">= 1.0")]), "deps = ['@deps']");
}

#[test]
fn a_corrupt_lock_breaks_builds_but_not_the_updater_or_the_format_check() {
    let context = BazelContext::new("terraform");
    context.publish("acme/kept", "1.0.0");
    start(&context, "acme/kept");
    context.bazel("build //app:run").fails().says("app/.terraform.lock.hcl does not exist");
    context.test("//app:fmt").passes();
    context.bazel("run //app:providers_lock.update").passes();
    let good = context.read(LOCK);

    context.edit("app/BUILD.bazel", "'@deps'", "'@deps', '@deps//acme_kept'");
    context.edit(LOCK, "  hashes = [", "<<<<<<< HEAD\n  hashes = [");
    context
        .bazel("build //app:run")
        .fails()
        .says("it holds a merge conflict")
        .never_says("Traceback");
    context.test("//app:fmt").passes();
    context.bazel("run //app:providers_lock.update").passes();
    assert_eq!(context.read(LOCK), good);
    context.build("//app:run");
}

#[test]
fn the_updater_and_the_offline_checks_fetch_no_provider() {
    let context = BazelContext::new("terraform");
    start(&context, "acme/unfetched");
    context.lock("app", [&context.publish("acme/unfetched", "1.0.0")]);
    context.add_targets(
        "app",
        "$E_providers_lock_test(name = 'lock', target = ':module', lock = '.terraform.lock.hcl')
         $E_stack(name = 'all', binaries = [':run'])
         $E_stack_test(name = 'all_test', stack = ':all')",
    );
    context.build("//app:providers_lock.update");
    context.test("//app:fmt //app:lock //app:all_test").passes();
    assert_eq!(context.requests(), [""; 0]);
    // Neither an engine nor a provider is among the lock test's runfiles.
    assert!(!context.read("bazel-bin/app/lock.runfiles_manifest").contains("/files/"));
}
