//! The lock updater.

use crate::bed::{Bed, Outcome, requiring};
use testkit::{ProviderRelease, Response};

const LOCK: &str = "app/.terraform.lock.hcl";

with_both_engines!(
    it_writes_what_the_engine_would_and_covers_tests,
    changed_archives_stop_it_until_they_are_accepted,
    an_unpublished_platform_is_a_warning_and_an_outage_an_error,
);

fn start(bed: &Bed, providers: &[(&str, &str)]) {
    bed.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    bed.root("app", &requiring(providers), "deps = ['@deps']");
}

fn update(bed: &Bed, flags: &str) -> Outcome {
    bed.bazel(&format!("run //app:providers_lock.update -- {flags}"))
}

fn versions(bed: &Bed) -> Vec<String> {
    bed.read(LOCK)
        .lines()
        .filter(|line| line.starts_with("  version"))
        .map(|line| line.split('"').nth(1).unwrap().to_owned())
        .collect()
}

fn it_writes_what_the_engine_would_and_covers_tests(bed: &Bed) {
    let release = bed.publish("acme/one", "1.2.3");
    bed.publish("acme/two", "0.1.0");
    bed.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    bed.root(
        "child",
        &requiring(&[("Acme/One", "~> 1, != 1.0, <2, ~>1.2.0, > 1.0, <= 2, >= 1")]),
        "",
    );
    let main =
        requiring(&[("acme/one", ">=1, = 1.2.3")]) + "module \"c\" {\n  source = \"../child\"\n}\n";
    bed.root(
        "app",
        &main,
        "deps = ['@deps', '//child:module'], data = glob(['tests/**'], allow_empty = True)",
    );
    update(bed, "").passes();
    let downloads = bed.requests().into_iter().filter(|path| path.ends_with(".zip")).count();
    assert_eq!(downloads, release.archives.len());

    let ours = bed.read(LOCK);
    bed.remove(LOCK);
    bed.native("app", "get").passes();
    let platforms: String =
        release.archives.keys().map(|platform| format!(" -platform={platform}")).collect();
    bed.native("app", &format!("providers lock{platforms}")).passes();
    assert_eq!(ours, bed.read(LOCK));

    bed.write(
        "app/tests/a.tftest.hcl",
        "run \"r\" {\n  module {\n    source = \"./tests/setup\"\n  }\n}\n",
    );
    bed.write("app/tests/setup/main.tf", &requiring(&[("acme/two", "0.1.0")]));
    update(bed, "").passes().says("acme/one 1.2.3 (kept)").says("acme/two 0.1.0 (new)");
}

#[test]
fn versions_move_only_when_they_must_or_are_asked_to() {
    let bed = &Bed::new("terraform");
    let publish = |version| ["acme/a", "acme/b"].map(|source| bed.publish(source, version));
    publish("1.0.0");
    start(bed, &[("acme/a", ">= 1.0"), ("acme/b", ">= 1")]);
    update(bed, "").passes();
    publish("1.1.0");
    update(bed, "").passes().says("is up to date");
    update(bed, "-upgrade acme/b").passes().says("acme/b 1.0.0 -> 1.1.0");
    assert_eq!(versions(bed), ["1.0.0", "1.1.0"]);
    update(bed, "-upgrade typo")
        .fails()
        .says("no required provider is called \"typo\" fix: choose among acme/a, acme/b");

    publish("2.0.0");
    bed.edit("app/main.tf", "\">= 1.0\"", "\"~> 1.1\"");
    bed.bazel("build //app:run")
        .fails()
        .says("must be \"~> 1.1\" here")
        .says("fix: bazel run //app:providers_lock.update");
    update(bed, "").passes();
    assert_eq!(versions(bed), ["1.1.0", "1.1.0"]);
    update(bed, "--upgrade").passes();
    assert_eq!(versions(bed), ["1.1.0", "2.0.0"]);

    bed.write("app/main.tf", &requiring(&[("acme/a", "> 5")]));
    update(bed, "").fails().says("cannot lock").says("app/main.tf:3 asks for \"> 5.0.0\"");
    bed.write("app/main.tf", &requiring(&[("acme/a", "~> 1.1")]));
    update(bed, "").passes().says("acme/b is no longer required");
    assert_eq!(versions(bed).len(), 2);
    update(bed, "-prune").passes();
    assert_eq!(versions(bed), ["1.1.0"]);
}

fn changed_archives_stop_it_until_they_are_accepted(bed: &Bed) {
    bed.publish("acme/changed", "1.0.0");
    start(bed, &[("acme/changed", "1.0.0")]);
    update(bed, "").passes();
    let before = bed.read(LOCK);
    bed.remote
        .publish_provider(&ProviderRelease::inert("acme/changed", "1.0.0", bed.engine).unwrap())
        .unwrap();
    update(bed, "-upgrade").fails().says("may have been tampered with");
    let refusal = update(bed, "");
    assert_eq!(bed.read(LOCK), before);

    bed.bazel(&refusal.fails().after("To trust them: bazel ")).passes();
    assert!(
        before
            .lines()
            .filter(|line| line.contains("h1:") || line.contains("zh:"))
            .all(|hash| !bed.read(LOCK).contains(hash))
    );
    bed.build("//app:run");
}

fn an_unpublished_platform_is_a_warning_and_an_outage_an_error(bed: &Bed) {
    let mut release = ProviderRelease::inert("acme/template", "2.2.0", "old").unwrap();
    release
        .archives
        .retain(|platform, _| !platform.starts_with("linux_amd") && platform != "darwin_arm64");
    bed.remote.publish_provider(&release).unwrap();
    start(bed, &[("acme/template", ">= 2")]);
    let broken = release.lookup_path("windows_amd64");
    bed.remote.intercept(move |request| (request.path == broken).then(|| Response::status(403)));
    update(bed, "").fails().says("nothing was written");
    assert!(!bed.path(LOCK).exists());

    bed.remote.intercept(|_| None);
    update(bed, "").passes().says(
        "warning: $HOST/acme/template 2.2.0 is not published for darwin_arm64"
            .replace("$HOST", &bed.expand("$HOST"))
            .as_str(),
    );
    assert_eq!(bed.read(LOCK).matches("h1:").count(), 3);
}

#[test]
fn a_corrupt_lock_breaks_builds_but_not_the_updater_or_the_format_check() {
    let bed = Bed::new("terraform");
    bed.publish("acme/kept", "1.0.0");
    start(&bed, &[("acme/kept", ">= 1.0")]);
    bed.bazel("build //app:run").fails().says("app/main.tf:3: provider registry.terraform.io/acme/kept is required here, but app/.terraform.lock.hcl does not exist");
    bed.test("//app:fmt").passes();
    update(&bed, "").passes();
    let good = bed.read(LOCK);

    bed.publish("acme/kept", "2.0.0");
    bed.edit("app/BUILD.bazel", "'@deps'", "'@deps', '@deps//acme_kept'");
    bed.edit(LOCK, "  hashes = [", "<<<<<<< HEAD\n  hashes = [");
    let damaged = bed.read(LOCK);
    bed.bazel("build //app:run")
        .fails()
        .says("error: app/.terraform.lock.hcl:7: the lock cannot be read: it holds a merge conflict fix: bazel run //app:providers_lock.update")
        .never_says("Traceback");
    bed.test("//app:fmt").passes();
    update(&bed, "").passes().says("the damaged file is kept as app/.terraform.lock.hcl.bak");
    assert_eq!([bed.read(LOCK), bed.read("app/.terraform.lock.hcl.bak")], [good, damaged]);
}

#[test]
fn neither_the_updater_nor_the_format_check_fetches_a_provider_through_bazel() {
    let bed = Bed::new("terraform");
    let stale = ProviderRelease::inert("acme/stale", "0.1.0", "withdrawn").unwrap();
    bed.publish("acme/stale", "1.0.0");
    start(&bed, &[("acme/stale", ">= 1.0")]);
    bed.lock("app", [&stale]);
    bed.build("//app:fmt //app:providers_lock.update");
    assert_eq!(bed.requests(), [""; 0]);
}

#[test]
fn one_lock_serves_many_roots_on_chosen_platforms_and_keeps_its_link_and_comments() {
    let bed = Bed::new("terraform");
    for (source, version) in
        [("acme/x", "1.0.0"), ("acme/x", "1.5.0"), ("acme/x", "2.0.0"), ("acme/y", "1.0.0")]
    {
        bed.publish(source, version);
    }
    bed.hub("deps", "lock = '//app:.terraform.lock.hcl'");
    bed.root("a", &requiring(&[("acme/x", ">= 1.0")]), "deps = ['@deps']");
    bed.root("b", &requiring(&[("acme/x", "< 2.0"), ("acme/y", "1.0.0")]), "deps = ['@deps']");
    bed.package("app", "$E_providers_lock(name = 'providers_lock.update', targets = ['//a:module', '//b:module'], output = '.terraform.lock.hcl', platforms = ['linux_arm64'])");
    bed.write("real.hcl", "# Ours.\r\n");
    std::os::unix::fs::symlink("../real.hcl", bed.path(LOCK)).unwrap();
    update(&bed, "").passes();

    assert_eq!(versions(&bed), ["1.5.0", "1.0.0"]);
    let written = bed.read("real.hcl");
    assert!(
        written.starts_with("# Ours.\r\n\r\nprovider")
            && written.contains("\">= 1.0.0, < 2.0.0\"\r\n")
            && written.matches("h1:").count() == 2,
        "{written}"
    );
    bed.build("//a:run //b:run");
}
