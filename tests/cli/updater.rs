//! The lock updater.

use support::fixture::*;
use support::{Outcome, requiring};
use testkit::{ProviderRelease, Response};

const APP: &str = "//app:run";
const UPDATER: &str = "//app:providers_lock.update";
const LOCK: &str = "app/.terraform.lock.hcl";

with_both_engines!(
    it_writes_what_the_engine_would_and_covers_tests,
    changed_archives_stop_it_until_they_are_accepted,
    an_unpublished_platform_is_a_warning_and_an_outage_an_error,
    a_platform_that_a_mirror_lacks_is_unpublished,
    a_lock_of_the_other_engine_keeps_its_versions,
    a_failed_download_does_not_print_its_location,
);

fn start(context: &CliContext, providers: &[(&str, &str)]) {
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl"));
    context.root("app", &requiring(providers), Module::new().dep("@deps"));
}

fn update(context: &CliContext, flags: &str) -> Outcome {
    context.build_and_run(UPDATER, flags)
}

fn versions(context: &CliContext) -> Vec<String> {
    context
        .read(LOCK)
        .lines()
        .filter(|line| line.starts_with("  version"))
        .map(|line| line.split('"').nth(1).unwrap().to_owned())
        .collect()
}

fn it_writes_what_the_engine_would_and_covers_tests(context: &CliContext) {
    let release = context.publish("acme/one", "1.2.3");
    context.publish("acme/two", "0.1.0");
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl"));
    context.root(
        "child",
        &requiring(&[("Acme/One", "~> 1, != 1.0, <2, ~>1.2.0, > 1.0, <= 2, >= 1")]),
        Module::new(),
    );
    let main =
        requiring(&[("acme/one", ">=1, = 1.2.3")]) + "module \"c\" {\n  source = \"../child\"\n}\n";
    context.root("app", &main, Module::new().dep("@deps").dep("//child:module").data("tests"));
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
    snapshot!(context, update(context, ""), @r"
    exit code: 0
    --- stderr
    rules_terraform: [HOST]/acme/one 1.2.3 (kept)
    rules_terraform: [HOST]/acme/two 0.1.0 (new)
    rules_terraform: wrote app/.terraform.lock.hcl
    ");
}

#[test]
fn versions_move_only_when_they_must_or_are_asked_to() {
    let context = &CliContext::new("terraform");
    let publish = |version| ["acme/a", "acme/b"].map(|source| context.publish(source, version));
    publish("1.0.0");
    start(context, &[("acme/a", ">= 1.0"), ("acme/b", ">= 1")]);
    update(context, "").passes();
    publish("1.1.0");
    snapshot!(context, update(context, ""), @r"
    exit code: 0
    --- stderr
    rules_terraform: [HOST]/acme/a 1.0.0 (kept)
    rules_terraform: [HOST]/acme/b 1.0.0 (kept)
    rules_terraform: app/.terraform.lock.hcl is up to date
    ");
    snapshot!(context, update(context, "-upgrade acme/b"), @r"
    exit code: 0
    --- stderr
    rules_terraform: [HOST]/acme/a 1.0.0 (kept)
    rules_terraform: [HOST]/acme/b 1.0.0 -> 1.1.0
    rules_terraform: wrote app/.terraform.lock.hcl
    ");
    assert_eq!(versions(context), ["1.0.0", "1.1.0"]);
    snapshot!(context, update(context, "-upgrade typo"), @r#"
    exit code: 1
    --- stderr
    error: no required provider is called "typo"
      fix: choose among acme/a, acme/b.
           To move a module: bazel run @rules_terraform//[ENGINE]:lock -- -upgrade <its source>
    "#);

    publish("2.0.0");
    context.edit("app/main.tf", "\">= 1.0\"", "\"~> 1.1\"");
    snapshot!(context, context.failed_build(APP), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:3: provider [HOST]/acme/a must be "~> 1.1" here, but app/.terraform.lock.hcl has 1.0.0
      fix: bazel run //app:providers_lock.update
    "#);
    update(context, "").passes();
    assert_eq!(versions(context), ["1.1.0", "1.1.0"]);
    update(context, "--upgrade").passes();
    assert_eq!(versions(context), ["1.1.0", "2.0.0"]);

    context.write("app/main.tf", &requiring(&[("acme/a", "> 5")]));
    update(context, "").fails().says("cannot lock").says("app/main.tf:3 asks for \"> 5.0.0\"");
    context.write("app/main.tf", &requiring(&[("acme/a", "~> 1.1")]));
    snapshot!(context, update(context, ""), @r"
    exit code: 0
    --- stderr
    rules_terraform: [HOST]/acme/a 1.1.0 (kept)
    rules_terraform: [HOST]/acme/b is no longer required; once no state needs it, drop it with -prune
    rules_terraform: app/.terraform.lock.hcl is up to date
    ");
    assert_eq!(versions(context).len(), 2);
    update(context, "-prune").passes();
    assert_eq!(versions(context), ["1.1.0"]);
}

fn changed_archives_stop_it_until_they_are_accepted(context: &CliContext) {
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

    snapshot!(context, refusal, @r"
    exit code: 1
    --- stderr
    error: the archives of [HOST]/acme/changed 1.0.0 are not the ones that were locked. They may have been tampered with, so nothing was written
      fix: find out why they changed. To trust them: bazel run //app:providers_lock.update -- -accept-hashes acme/changed
    ");
    context.follow_advice(&refusal.after("To trust them: ")).passes();
    assert!(
        before
            .lines()
            .filter(|line| line.contains("h1:") || line.contains("zh:"))
            .all(|hash| !context.read(LOCK).contains(hash))
    );
    context.build(APP);
}

fn an_unpublished_platform_is_a_warning_and_an_outage_an_error(context: &CliContext) {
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
    update(context, "").passes().says(&context.expand("warning: $HOST/acme/template 2.2.0 is not published for darwin_arm64, so it cannot be used there"));
    assert_eq!(context.read(LOCK).matches("h1:").count(), 3);
}

#[test]
fn a_corrupt_lock_breaks_builds_but_not_the_updater_or_the_format_check() {
    let context = CliContext::new("terraform");
    context.publish("acme/kept", "1.0.0");
    start(&context, &[("acme/kept", ">= 1.0")]);
    snapshot!(context, context.failed_build(APP), @r"
    exit code: 1
    --- stderr
    error: app/main.tf:3: provider [HOST]/acme/kept is required here, but app/.terraform.lock.hcl does not exist
      fix: bazel run //app:providers_lock.update
    ");
    context.test("//app:fmt", "").passes();
    update(&context, "").passes();
    let good = context.read(LOCK);

    context.publish("acme/kept", "2.0.0");

    context.edit(LOCK, "  hashes = [", "<<<<<<< HEAD\n  hashes = [");
    let damaged = context.read(LOCK);
    snapshot!(context, context.failed_build(APP), @r"
    exit code: 1
    --- stderr
    error: app/.terraform.lock.hcl:7: the lock cannot be read: it holds a merge conflict
      fix: bazel run //app:providers_lock.update
    ");
    context.test("//app:fmt", "").passes();
    snapshot!(context, update(&context, ""), @r"
    exit code: 0
    --- stderr
    rules_terraform: app/.terraform.lock.hcl:7: the lock cannot be read: it holds a merge conflict
      it was rebuilt with the versions that could be made out, and the damaged file is kept as app/.terraform.lock.hcl.bak
    rules_terraform: [HOST]/acme/kept 1.0.0 (kept)
    rules_terraform: wrote app/.terraform.lock.hcl
    ");
    assert_eq!([context.read(LOCK), context.read("app/.terraform.lock.hcl.bak")], [good, damaged]);
}

#[test]
fn one_lock_serves_many_roots_on_chosen_platforms_and_keeps_its_link_and_comments() {
    let context = CliContext::new("terraform");
    for (source, version) in
        [("acme/x", "1.0.0"), ("acme/x", "1.5.0"), ("acme/x", "2.0.0"), ("acme/y", "1.0.0")]
    {
        context.publish(source, version);
    }
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl"));
    context.root("a", &requiring(&[("acme/x", ">= 1.0")]), Module::new().dep("@deps"));
    context.root(
        "b",
        &requiring(&[("acme/x", "< 2.0"), ("acme/y", "1.0.0")]),
        Module::new().dep("@deps"),
    );
    context
        .declare(UPDATER, LockUpdater::new(&["//a:module", "//b:module"]).platform("linux_arm64"));
    fs_err::create_dir(context.path("app")).unwrap();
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
    snapshot!(context, written.replace('\r', ""), @r#"
    # Ours.

    provider "[HOST]/acme/x" {
      version     = "1.5.0"
      constraints = ">= 1.0.0, < 2.0.0"
      hashes = [
        "h1:[HASH]",
        "zh:[ID]",
        "zh:[ID]",
        "zh:[ID]",
        "zh:[ID]",
        "zh:[ID]",
      ]
    }

    provider "[HOST]/acme/y" {
      version     = "1.0.0"
      constraints = "1.0.0"
      hashes = [
        "h1:[HASH]",
        "zh:[ID]",
        "zh:[ID]",
        "zh:[ID]",
        "zh:[ID]",
        "zh:[ID]",
      ]
    }
    "#);
    context.build("//a:run");
    context.build("//b:run");
}

fn a_platform_that_a_mirror_lacks_is_unpublished(context: &CliContext) {
    let mut release = ProviderRelease::inert("acme/partial", "1.0.0", "").unwrap();
    release.archives.remove("darwin_amd64");
    context.remote.publish_provider(&release).unwrap();
    let url = format!("https://{}/mirror/", context.remote.secure_host());
    let mirror = format!("provider_installation {{\n  network_mirror {{ url = \"{url}\" }}\n}}\n");
    context.remote.configure_cli(&mirror).unwrap();
    start(context, &[("acme/partial", ">= 1.0")]);
    update(context, "").passes().says("acme/partial 1.0.0 is not published for darwin_amd64");
    assert_eq!(context.read(LOCK).matches("h1:").count(), 4);
    context.build(APP);

    // As if it had been made for the missing platform alone.
    let other = format!("h1:{}A=", "B".repeat(42));
    let hashes = regex_lite::Regex::new(r"(?s)hashes = \[.*\]").unwrap();
    context.write(LOCK, &hashes.replace(&context.read(LOCK), format!("hashes = [\"{other}\"]")));
    update(context, "").fails().says("the lock was made for darwin_amd64").never_says("tampered");
    update(context, "-accept-hashes partial").passes();
    assert!(context.read(LOCK).contains(&other));
    context.build(APP);
}

fn a_lock_of_the_other_engine_keeps_its_versions(context: &CliContext) {
    let locked = context.publish("hashicorp/moved", "3.1.0");
    context.publish("hashicorp/moved", "3.3.0");
    start(context, &[("hashicorp/moved", ">= 3.0")]);
    let other =
        if context.engine == "tofu" { "registry.terraform.io" } else { "registry.opentofu.org" };
    if context.engine == "tofu" {
        context.write(LOCK, &locked.lock_entry(other));
        context.native("app", "init").passes();
        assert_eq!(versions(context), ["3.1.0"]);
    }
    context.write(LOCK, &locked.lock_entry(other));
    update(context, "-prune").passes().says(&context.expand("$HOST/hashicorp/moved 3.1.0 (kept)"));
    assert_eq!(versions(context), ["3.1.0"]);
    context.build(APP);

    context.write(LOCK, &locked.lock_entry(other));
    update(context, "-prune -upgrade").passes().says("3.1.0 -> 3.3.0");
}

fn a_failed_download_does_not_print_its_location(context: &CliContext) {
    context.publish("acme/signed", "1.0.0");
    start(context, &[("acme/signed", "1.0.0")]);
    context
        .remote
        .intercept(|request| request.path.ends_with(".zip").then(|| Response::status(403)));
    update(context, "").fails().says("403").never_says("/files/");
}

#[test]
fn a_check_changes_nothing_and_asks_no_registry() {
    let context = &CliContext::new("terraform");
    ["acme/one", "acme/two"].iter().for_each(|source| drop(context.publish(source, "1.0.0")));
    start(context, &[("acme/one", "1.0.0")]);
    update(context, "-check").fails().says("does not list it");
    assert!(!context.path(LOCK).exists());
    update(context, "").passes();
    let before = context.read(LOCK);
    context.requests();
    update(context, "-check").passes().says("is up to date");

    start(context, &[("acme/one", "2.0.0"), ("acme/two", "1.0.0")]);
    snapshot!(context, update(context, "-check"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:3: provider [HOST]/acme/one must be "2.0.0" here, but app/.terraform.lock.hcl has 1.0.0
      fix: bazel run //app:providers_lock.update
    error: app/main.tf:7: provider [HOST]/acme/two is required here, but app/.terraform.lock.hcl does not list it
      fix: bazel run //app:providers_lock.update
    "#);
    start(context, &[]);
    update(context, "-check").passes();
    snapshot!(context, update(context, "-check -prune"), @"
    exit code: 1
    --- stderr
    error: app/.terraform.lock.hcl:4: [HOST]/acme/one is no longer required
      fix: bazel run //app:providers_lock.update -- -prune
    ");
    assert_eq!((context.read(LOCK), context.requests()), (before, vec![]));
}
