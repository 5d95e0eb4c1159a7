//! `init`, which prepares the source directory for the native CLI.

use super::{BACKEND, RESOURCE};
use crate::context::BazelContext;
use support::{files_below, provider};
use testkit::Response;

const LOCK: &str = "app/.terraform.lock.hcl";

with_both_engines!(
    the_native_cli_then_plans_offline_and_the_lock_gains_only_its_h1,
    a_shared_lock_is_copied_or_linked_but_never_pruned,
    backend_flags_pass_through_and_the_builds_are_refused
);

fn assert_plans_offline(context: &BazelContext) {
    context
        .remote
        .intercept(|request| (!request.path.starts_with("/state")).then(|| Response::status(500)));
    context.native("app", "plan").passes().says("to add");
    context.remote.intercept(|_| None);
}

fn the_native_cli_then_plans_offline_and_the_lock_gains_only_its_h1(context: &BazelContext) {
    context.root("shared/moved", RESOURCE, "");
    context.app(
        &format!("{BACKEND}module \"m\" {{ source = \"./moved\" }}\n"),
        &["null", "random"],
        "",
    );
    context.edit("app/BUILD.bazel", "'@deps'", "'@deps', '//shared/moved:module'");
    let before = format!("# Mine.\n{}", context.read(LOCK)).replace('\n', "\r\n");
    context.write(LOCK, &before);
    context.build("//app:run");
    context
        .run("init -lockfile=readonly")
        .exits(1)
        .says("forbids adding it fix: bazel run //app:providers_lock.update");
    assert!(context.read(LOCK) == before && !context.path("app/.terraform").exists());

    // What an earlier native init with a plugin cache leaves.
    context.write("cache/terraform-provider-null_v3.3.0", "the cache's own");
    let package = context.path(&format!(
        "app/.terraform/providers/$HOST/hashicorp/null/3.3.0/{}",
        testkit::host_platform()
    ));
    fs_err::create_dir_all(package.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(context.path("cache"), package).unwrap();
    context.write("app/.terraform/environment", "default");

    context.run("init").passes().says("added this platform's h1: hash for");
    let after = context.read(LOCK);
    assert_eq!(
        after.split_inclusive('\n').filter(|line| !line.contains("h1:")).collect::<String>(),
        before
    );
    assert_eq!(after.matches("h1:").count(), 2);
    assert_eq!(
        [
            context.read("cache/terraform-provider-null_v3.3.0"),
            context.read("app/.terraform/environment")
        ],
        ["the cache's own", "default"]
    );
    assert!(
        !walkdir::WalkDir::new(context.path("app/.terraform"))
            .into_iter()
            .flatten()
            .any(|entry| entry.path_is_symlink())
    );
    assert_plans_offline(context);

    context.bazel("run //app:run -- init").passes().never_says("added");
    assert_eq!(context.read(LOCK), after);
}

fn a_shared_lock_is_copied_or_linked_but_never_pruned(context: &BazelContext) {
    context.hub("deps", "lock = '//:.terraform.lock.hcl'");
    context.lock(".", ["null", "random"].map(provider));
    context.root("app", RESOURCE, "deps = ['@deps']");
    let shared = context.read(".terraform.lock.hcl");
    context
        .bazel("run //app:run -- init")
        .passes()
        .says("wrote app/.terraform.lock.hcl, a copy of the shared lock");
    assert_plans_offline(context);
    assert_eq!(context.read(".terraform.lock.hcl"), shared);

    context.lock(".", ["local", "null"].map(provider));
    context.bazel("run //app:run -- init").passes();
    assert!(
        context.read(LOCK).contains("hashicorp/local")
            && !context.read(LOCK).contains("hashicorp/random")
    );

    context.remove(LOCK);
    std::os::unix::fs::symlink("../.terraform.lock.hcl", context.path(LOCK)).unwrap();
    context.run("init").passes();
    assert!(
        context.path(LOCK).is_symlink()
            && context.read(".terraform.lock.hcl").contains("hashicorp/local")
    );
    assert_plans_offline(context);
}

fn backend_flags_pass_through_and_the_builds_are_refused(context: &BazelContext) {
    context.app(&format!("terraform {{\n  backend \"http\" {{}}\n}}\n{RESOURCE}"), &["null"], "");
    context.build("//app:run");
    for (flag, remedy) in [
        ("init -upgrade", "bazel run //app:providers_lock.update -- -upgrade"),
        ("init --get=true", "the build installs the modules"),
        ("init -plugin-dir x", "the build installs the providers"),
        ("init -from-module=x", "the target names the root module"),
        ("-chdir=x init", "//app:run names the directory"),
        ("TF_CLI_ARGS_init=-upgrade init", "init -upgrade cannot be used"),
        ("providers lock", "bazel run //app:providers_lock.update"),
    ] {
        context.run(flag).exits(1).says(remedy);
    }
    context.run("init -help").passes().says("-migrate-state");
    assert_eq!(
        files_below(&context.path("app")),
        [".terraform.lock.hcl", "BUILD.bazel", "main.tf"]
    );

    context
        .run("init -backend=false -no-color -input=false -lock=false -lock-timeout=1s -json")
        .passes();
    context.write("old.tfbackend", "address = \"$URL/state/old\"");
    context.run("init -backend-config old.tfbackend").passes();
    context.native("app", "apply -auto-approve").passes();
    context.run("init -migrate-state -force-copy -backend-config=address=$URL/state/new").passes();
    assert!(context.remote.state("new").unwrap().contains("null_resource"));
    context.bazel("run //app:run -- init -reconfigure -lockfile=readonly -backend-config=address=$URL/state/empty").passes();
    assert_plans_offline(context);
}
