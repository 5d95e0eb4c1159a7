//! When the extension runs again because a directory has changed, and when it must not.

use crate::context::{BazelContext, QUERY_FAILED};
use std::os::unix::fs::symlink;
use support::remote_modules::call;
use testkit::Response;

/// A workspace with the discovered roots `live/a` and `live/b`.
fn discovering() -> BazelContext {
    let context = BazelContext::new("terraform");
    context.tags("$E.discover(name = 'tf')\nuse_repo($E, 'tf')");
    context.write("live/a/main.tf", "");
    context.write("live/b/main.tf", "");
    context
}

/// Asserts which roots the hub has, and tells whether the extension ran.
#[track_caller]
fn expect_roots(context: &BazelContext, flags: &str, roots: &[&str]) -> bool {
    let log = context.scratch.path().join("repository.log");
    let outcome = context.bazel(&format!(
        "query @tf//... --output=package --experimental_workspace_rules_log_file={} {flags}",
        log.display()
    ));
    let expected: Vec<_> = roots.iter().map(|root| format!("@tf//live/{root}")).collect();
    assert_eq!(outcome.passes().stdout.lines().collect::<Vec<_>>(), expected, "with {flags:?}");
    // The log holds the arguments of each program that was started, such as `tf-fetch resolve`.
    String::from_utf8_lossy(&fs_err::read(log).unwrap()).contains("resolve")
}

#[test]
fn every_lockfile_mode_sees_each_change_once() {
    let context = &discovering();
    for flags in ["--lockfile_mode=update", "--lockfile_mode=error", "--lockfile_mode=off"] {
        // Bazel stores a result only in the default mode. The second run sees the lock of the first.
        expect_roots(context, "", &["a", "b"]);
        expect_roots(context, "", &["a", "b"]);

        context.remove("live/b");
        assert!(expect_roots(context, flags, &["a"]));
        assert!(!expect_roots(context, flags, &["a"]), "with {flags}");
        context.write("live/b/notes.txt", "");
        assert!(expect_roots(context, flags, &["a"]));
        context.write("live/b/main.tf", "");
        assert!(expect_roots(context, flags, &["a", "b"]));
        assert!(!expect_roots(context, flags, &["a", "b"]), "with {flags}");
    }
}

#[test]
fn a_new_server_reuses_the_result_unless_a_directory_has_changed() {
    let context = &discovering();
    expect_roots(context, "", &["a", "b"]);
    expect_roots(context, "", &["a", "b"]);

    // Like a restart, `clean` makes the server forget all that it holds in memory.
    context.bazel("clean").passes();
    assert!(!expect_roots(context, "", &["a", "b"]));

    context.bazel("clean").passes();
    context.remove("live/b");
    expect_roots(context, "--nofetch", &["a", "b"]);
    expect_roots(context, "", &["a"]);

    let record = context.server().home.join("output_base/rules_terraform_listings.terraform.json");
    fs_err::write(record, "damaged").unwrap();
    context.write("live/c/main.tf", "");
    expect_roots(context, "", &["a", "c"]);
}

#[test]
fn a_stored_result_is_not_reused_for_a_directory_that_changed_in_between() {
    let context = &discovering();
    let cover = |dirs: &str| {
        context.tags(&format!("$E.discover(name = 'tf', dirs = {dirs})\nuse_repo($E, 'tf')"));
    };
    context.write("live/b/main.tf.disabled", "");
    context.remove("live/b/main.tf");
    cover("['live']");
    expect_roots(context, "", &["a"]);
    expect_roots(context, "", &["a"]);

    // This evaluation does not list `live/b`, and does not replace the stored one.
    cover("['live/a']");
    expect_roots(context, "--lockfile_mode=error", &["a"]);
    context.write("live/b/main.tf", "");
    cover("['live']");
    expect_roots(context, "--lockfile_mode=error", &["a", "b"]);
}

#[test]
fn a_failed_evaluation_is_tried_again() {
    let context = &discovering();
    expect_roots(context, "", &["a", "b"]);
    context.remote.serve("/v1/modules/is/down/null/versions", Response::status(401));
    context.write("live/c/main.tf", &call("m", "is/down/null", ""));
    context.bazel("query @tf//...").passes().says("1 of the downloads failed");
    context.remove("live/c");
    expect_roots(context, "", &["a", "b"]);
}

#[test]
fn a_missing_entry_of_dirs_is_empty_until_it_appears() {
    let context = &discovering();
    context.tags("$E.discover(name = 'tf', dirs = ['live'])\nuse_repo($E, 'tf')");
    context.app("", &[], "");
    expect_roots(context, "", &["a", "b"]);
    context.remove("live");
    context.bazel("query @deps//:all").passes().says("names \"live\", which is no directory");
    context.bazel("query @tf//live/a:all").exits(QUERY_FAILED).says("no such package");
    context.write("live/c/main.tf", "");
    expect_roots(context, "", &["c"]);
}

#[test]
fn a_listed_directory_can_become_a_link_to_itself() {
    let context = &discovering();
    context.write("live/a/child/notes.txt", "");
    expect_roots(context, "", &["a", "b"]);
    expect_roots(context, "", &["a", "b"]);
    context.remove("live/a/child");
    symlink("child", context.path("live/a/child")).unwrap();
    expect_roots(context, "", &["a", "b"]);

    // A call makes the extension list the link itself.
    context.write("live/a/main.tf", &call("child", "./child", ""));
    expect_roots(context, "", &["a", "b"]);
    expect_roots(context, "", &["a", "b"]);

    fs_err::remove_file(context.path("live/a/child")).unwrap();
    symlink("../b", context.path("live/a/child")).unwrap();
    assert!(expect_roots(context, "", &["a", "b"]));
    assert!(!expect_roots(context, "", &["a", "b"]));
}

#[test]
fn a_repository_that_no_tag_names_any_more_may_be_broken() {
    let context = &discovering();
    let other = context.scratch.path().join("other");
    let tags = format!(
        "local = use_repo_rule('@bazel_tools//tools/build_defs/repo:local.bzl', 'local_repository')
local(name = 'other', path = '{}')
$E.discover(name = 'tf')
use_repo($E, 'tf')",
        other.display()
    );
    context.tags(&tags);
    context.hub("deps", "roots = ['@other//:sub/main.tf']");
    fs_err::create_dir_all(other.join("sub")).unwrap();
    for name in ["REPO.bazel", "BUILD.bazel", "sub/main.tf"] {
        fs_err::write(other.join(name), "").unwrap();
    }
    expect_roots(context, "", &["a", "b"]);
    expect_roots(context, "", &["a", "b"]);

    context.tags(&tags);
    support::remove_tree(&other);
    expect_roots(context, "", &["a", "b"]);
}

#[test]
fn a_child_in_another_repository_can_change_and_go() {
    let context = &discovering();
    context.tags(
        "bazel_dep(name = 'library')\nlocal_path_override(module_name = 'library', path = 'library')",
    );
    context.hub("deps", "root = '@library//app:main.tf'");
    context.write("library/MODULE.bazel", "module(name = 'library')\n");
    context.write("library/app/BUILD.bazel", "");
    context.write("library/app/main.tf", "module \"child\" {\n  source = \"./child\"\n}\n");
    context.write("library/app/child/main.tf", "");
    let requests_of_two_queries = || {
        context.bazel("query @deps//:all").passes();
        context.bazel("query @deps//:all").passes();
        context.requests()
    };
    assert_eq!(requests_of_two_queries(), [""; 0]);

    context.write("library/app/child/new.tf", "module \"m\" {\n  source = \"in/child/null\"\n}\n");
    assert!(requests_of_two_queries().contains(&"/v1/modules/in/child/null/versions".to_owned()));
    context.remove("library/app/child");
    assert_eq!(requests_of_two_queries(), [""; 0]);

    // The record still names directories of the repository.
    context.remove("library");
    context.tags("$E.discover(name = 'tf')\nuse_repo($E, 'tf')");
    expect_roots(context, "", &["a", "b"]);
}
