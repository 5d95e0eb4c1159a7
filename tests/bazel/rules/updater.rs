//! The lock updater.

use crate::context::BazelContext;
use support::{Outcome, requiring};
use testkit::{ProviderRelease, Response};

const LOCK: &str = "app/.terraform.lock.hcl";

with_both_engines!(
    it_writes_what_the_engine_would_and_covers_tests,
    changed_archives_stop_it_until_they_are_accepted,
    an_unpublished_platform_is_a_warning_and_an_outage_an_error,
);

fn start(context: &BazelContext, providers: &[(&str, &str)]) {
    context.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    context.root("app", &requiring(providers), "deps = ['@deps']");
}

fn update(context: &BazelContext, flags: &str) -> Outcome {
    context.bazel(&format!("run //app:providers_lock.update -- {flags}"))
}

fn versions(context: &BazelContext) -> Vec<String> {
    context
        .read(LOCK)
        .lines()
        .filter(|line| line.starts_with("  version"))
        .map(|line| line.split('"').nth(1).unwrap().to_owned())
        .collect()
}

fn it_writes_what_the_engine_would_and_covers_tests(context: &BazelContext) {
    let release = context.publish("acme/one", "1.2.3");
    context.publish("acme/two", "0.1.0");
    context.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    context.root(
        "child",
        &requiring(&[("Acme/One", "~> 1, != 1.0, <2, ~>1.2.0, > 1.0, <= 2, >= 1")]),
        "",
    );
    let main =
        requiring(&[("acme/one", ">=1, = 1.2.3")]) + "module \"c\" {\n  source = \"../child\"\n}\n";
    context.root(
        "app",
        &main,
        "deps = ['@deps', '//child:module'], data = glob(['tests/**'], allow_empty = True)",
    );
    update(context, "").passes();
    let downloads = context.requests().into_iter().filter(|path| path.ends_with(".zip")).count();
    assert_eq!(downloads, release.archives.len());

    let ours = context.read(LOCK);
    context.remove(LOCK);
    context.native("app", "get").passes();
    let platforms: String =
        release.archives.keys().map(|platform| format!(" -platform={platform}")).collect();
    context.native("app", &format!("providers lock{platforms}")).passes();
    assert_eq!(ours, context.read(LOCK));

    context.write(
        "app/tests/a.tftest.hcl",
        "run \"r\" {\n  module {\n    source = \"./tests/setup\"\n  }\n}\n",
    );
    context.write("app/tests/setup/main.tf", &requiring(&[("acme/two", "0.1.0")]));
    update(context, "").passes().says("acme/one 1.2.3 (kept)").says("acme/two 0.1.0 (new)");
}

#[test]
fn versions_move_only_when_they_must_or_are_asked_to() {
    let context = &BazelContext::new("terraform");
    let publish = |version| ["acme/a", "acme/b"].map(|source| context.publish(source, version));
    publish("1.0.0");
    start(context, &[("acme/a", ">= 1.0"), ("acme/b", ">= 1")]);
    update(context, "").passes();
    publish("1.1.0");
    update(context, "").passes().says("is up to date");
    update(context, "-upgrade acme/b").passes().says("acme/b 1.0.0 -> 1.1.0");
    assert_eq!(versions(context), ["1.0.0", "1.1.0"]);
    update(context, "-upgrade typo")
        .fails()
        .says("no required provider is called \"typo\" fix: choose among acme/a, acme/b");

    publish("2.0.0");
    context.edit("app/main.tf", "\">= 1.0\"", "\"~> 1.1\"");
    context
        .bazel("build //app:run")
        .fails()
        .says("must be \"~> 1.1\" here")
        .says("fix: bazel run //app:providers_lock.update");
    update(context, "").passes();
    assert_eq!(versions(context), ["1.1.0", "1.1.0"]);
    update(context, "--upgrade").passes();
    assert_eq!(versions(context), ["1.1.0", "2.0.0"]);

    context.write("app/main.tf", &requiring(&[("acme/a", "> 5")]));
    update(context, "").fails().says("cannot lock").says("app/main.tf:3 asks for \"> 5.0.0\"");
    context.write("app/main.tf", &requiring(&[("acme/a", "~> 1.1")]));
    update(context, "").passes().says("acme/b is no longer required");
    assert_eq!(versions(context).len(), 2);
    update(context, "-prune").passes();
    assert_eq!(versions(context), ["1.1.0"]);
}

fn changed_archives_stop_it_until_they_are_accepted(context: &BazelContext) {
    context.publish("acme/changed", "1.0.0");
    start(context, &[("acme/changed", "1.0.0")]);
    update(context, "").passes();
    let before = context.read(LOCK);
    context
        .remote
        .publish_provider(&ProviderRelease::inert("acme/changed", "1.0.0", context.engine).unwrap())
        .unwrap();
    update(context, "-upgrade").fails().says("may have been tampered with");
    let refusal = update(context, "");
    assert_eq!(context.read(LOCK), before);

    context.bazel(&refusal.fails().after("To trust them: bazel ")).passes();
    assert!(
        before
            .lines()
            .filter(|line| line.contains("h1:") || line.contains("zh:"))
            .all(|hash| !context.read(LOCK).contains(hash))
    );
    context.build("//app:run");
}

fn an_unpublished_platform_is_a_warning_and_an_outage_an_error(context: &BazelContext) {
    let mut release = ProviderRelease::inert("acme/template", "2.2.0", "old").unwrap();
    release
        .archives
        .retain(|platform, _| !platform.starts_with("linux_amd") && platform != "darwin_arm64");
    context.remote.publish_provider(&release).unwrap();
    start(context, &[("acme/template", ">= 2")]);
    let broken = release.lookup_path("windows_amd64");
    context
        .remote
        .intercept(move |request| (request.path == broken).then(|| Response::status(403)));
    update(context, "").fails().says("nothing was written");
    assert!(!context.path(LOCK).exists());

    context.remote.intercept(|_| None);
    update(context, "").passes().says(
        "warning: $HOST/acme/template 2.2.0 is not published for darwin_arm64"
            .replace("$HOST", &context.expand("$HOST"))
            .as_str(),
    );
    assert_eq!(context.read(LOCK).matches("h1:").count(), 3);
}

#[test]
fn a_corrupt_lock_breaks_builds_but_not_the_updater_or_the_format_check() {
    let context = BazelContext::new("terraform");
    context.publish("acme/kept", "1.0.0");
    start(&context, &[("acme/kept", ">= 1.0")]);
    context.bazel("build //app:run").fails().says("app/main.tf:3: provider registry.terraform.io/acme/kept is required here, but app/.terraform.lock.hcl does not exist");
    context.test("//app:fmt").passes();
    update(&context, "").passes();
    let good = context.read(LOCK);

    context.publish("acme/kept", "2.0.0");
    context.edit("app/BUILD.bazel", "'@deps'", "'@deps', '@deps//acme_kept'");
    context.edit(LOCK, "  hashes = [", "<<<<<<< HEAD\n  hashes = [");
    let damaged = context.read(LOCK);
    context.bazel("build //app:run")
        .fails()
        .says("error: app/.terraform.lock.hcl:7: the lock cannot be read: it holds a merge conflict fix: bazel run //app:providers_lock.update")
        .never_says("Traceback");
    context.test("//app:fmt").passes();
    update(&context, "").passes().says("the damaged file is kept as app/.terraform.lock.hcl.bak");
    assert_eq!([context.read(LOCK), context.read("app/.terraform.lock.hcl.bak")], [good, damaged]);
}

#[test]
fn neither_the_updater_nor_the_format_check_fetches_a_provider_through_bazel() {
    let context = BazelContext::new("terraform");
    let stale = ProviderRelease::inert("acme/stale", "0.1.0", "withdrawn").unwrap();
    context.publish("acme/stale", "1.0.0");
    start(&context, &[("acme/stale", ">= 1.0")]);
    context.lock("app", [&stale]);
    context.build("//app:fmt //app:providers_lock.update");
    assert_eq!(context.requests(), [""; 0]);
}

#[test]
fn one_lock_serves_many_roots_on_chosen_platforms_and_keeps_its_link_and_comments() {
    let context = BazelContext::new("terraform");
    for (source, version) in
        [("acme/x", "1.0.0"), ("acme/x", "1.5.0"), ("acme/x", "2.0.0"), ("acme/y", "1.0.0")]
    {
        context.publish(source, version);
    }
    context.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    context.root("a", &requiring(&[("acme/x", ">= 1.0")]), "deps = ['@deps']");
    context.root("b", &requiring(&[("acme/x", "< 2.0"), ("acme/y", "1.0.0")]), "deps = ['@deps']");
    context.package("app", "$E_providers_lock(name = 'providers_lock.update', targets = ['//a:module', '//b:module'], output = '.terraform.lock.hcl', platforms = ['linux_arm64'])");
    context.write("real.hcl", "# Ours.\r\n");
    std::os::unix::fs::symlink("../real.hcl", context.path(LOCK)).unwrap();
    update(&context, "").passes();

    assert_eq!(versions(&context), ["1.5.0", "1.0.0"]);
    let written = context.read("real.hcl");
    assert!(
        written.starts_with("# Ours.\r\n\r\nprovider")
            && written.contains("\">= 1.0.0, < 2.0.0\"\r\n")
            && written.matches("h1:").count() == 2,
        "{written}"
    );
    context.build("//a:run //b:run");
}
