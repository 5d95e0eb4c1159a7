//! `init`, which prepares the source directory for the native CLI.

use super::{BACKEND, RESOURCE};
use crate::bed::{Bed, files_below, provider};
use testkit::Response;

const LOCK: &str = "app/.terraform.lock.hcl";

with_both_engines!(
    the_native_cli_then_plans_offline_and_the_lock_gains_only_its_h1,
    a_shared_lock_is_copied_or_linked_but_never_pruned,
    backend_flags_pass_through_and_the_builds_are_refused
);

fn assert_plans_offline(bed: &Bed) {
    bed.remote
        .intercept(|request| (!request.path.starts_with("/state")).then(|| Response::status(500)));
    bed.native("app", "plan").passes().says("to add");
    bed.remote.intercept(|_| None);
}

fn the_native_cli_then_plans_offline_and_the_lock_gains_only_its_h1(bed: &Bed) {
    bed.root("shared/moved", RESOURCE, "");
    bed.app(
        &format!("{BACKEND}module \"m\" {{ source = \"./moved\" }}\n"),
        &["null", "random"],
        "",
    );
    bed.edit("app/BUILD.bazel", "'@deps'", "'@deps', '//shared/moved:module'");
    let before = format!("# Mine.\n{}", bed.read(LOCK)).replace('\n', "\r\n");
    bed.write(LOCK, &before);
    bed.build("//app:run");
    bed.run("init -lockfile=readonly")
        .exits(1)
        .says("forbids adding it fix: bazel run //app:providers_lock.update");
    assert!(bed.read(LOCK) == before && !bed.path("app/.terraform").exists());

    // What an earlier native init with a plugin cache leaves.
    bed.write("cache/terraform-provider-null_v3.3.0", "the cache's own");
    let package = bed.path(&format!(
        "app/.terraform/providers/$HOST/hashicorp/null/3.3.0/{}",
        testkit::host_platform()
    ));
    fs_err::create_dir_all(package.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(bed.path("cache"), package).unwrap();
    bed.write("app/.terraform/environment", "default");

    bed.run("init").passes().says("added this platform's h1: hash for");
    let after = bed.read(LOCK);
    assert_eq!(
        after.split_inclusive('\n').filter(|line| !line.contains("h1:")).collect::<String>(),
        before
    );
    assert_eq!(after.matches("h1:").count(), 2);
    assert_eq!(
        [bed.read("cache/terraform-provider-null_v3.3.0"), bed.read("app/.terraform/environment")],
        ["the cache's own", "default"]
    );
    assert!(
        !walkdir::WalkDir::new(bed.path("app/.terraform"))
            .into_iter()
            .flatten()
            .any(|entry| entry.path_is_symlink())
    );
    assert_plans_offline(bed);

    bed.bazel("run //app:run -- init").passes().never_says("added");
    assert_eq!(bed.read(LOCK), after);
}

fn a_shared_lock_is_copied_or_linked_but_never_pruned(bed: &Bed) {
    bed.hub("deps", "lock = '//:.terraform.lock.hcl'");
    bed.lock(".", ["null", "random"].map(provider));
    bed.root("app", RESOURCE, "deps = ['@deps']");
    let shared = bed.read(".terraform.lock.hcl");
    bed.bazel("run //app:run -- init")
        .passes()
        .says("wrote app/.terraform.lock.hcl, a copy of the shared lock");
    assert_plans_offline(bed);
    assert_eq!(bed.read(".terraform.lock.hcl"), shared);

    bed.lock(".", ["local", "null"].map(provider));
    bed.bazel("run //app:run -- init").passes();
    assert!(
        bed.read(LOCK).contains("hashicorp/local") && !bed.read(LOCK).contains("hashicorp/random")
    );

    bed.remove(LOCK);
    std::os::unix::fs::symlink("../.terraform.lock.hcl", bed.path(LOCK)).unwrap();
    bed.run("init").passes();
    assert!(
        bed.path(LOCK).is_symlink() && bed.read(".terraform.lock.hcl").contains("hashicorp/local")
    );
    assert_plans_offline(bed);
}

fn backend_flags_pass_through_and_the_builds_are_refused(bed: &Bed) {
    bed.app(&format!("terraform {{\n  backend \"http\" {{}}\n}}\n{RESOURCE}"), &["null"], "");
    bed.build("//app:run");
    for (flag, remedy) in [
        ("init -upgrade", "bazel run //app:providers_lock.update -- -upgrade"),
        ("init --get=true", "the build installs the modules"),
        ("init -plugin-dir x", "the build installs the providers"),
        ("init -from-module=x", "the target names the root module"),
        ("-chdir=x init", "//app:run names the directory"),
        ("TF_CLI_ARGS_init=-upgrade init", "init -upgrade cannot be used"),
        ("providers lock", "bazel run //app:providers_lock.update"),
    ] {
        bed.run(flag).exits(1).says(remedy);
    }
    bed.run("init -help").passes().says("-migrate-state");
    assert_eq!(files_below(&bed.path("app")), [".terraform.lock.hcl", "BUILD.bazel", "main.tf"]);

    bed.run("init -backend=false -no-color -input=false -lock=false -lock-timeout=1s -json")
        .passes();
    bed.write("old.tfbackend", "address = \"$URL/state/old\"");
    bed.run("init -backend-config old.tfbackend").passes();
    bed.native("app", "apply -auto-approve").passes();
    bed.run("init -migrate-state -force-copy -backend-config=address=$URL/state/new").passes();
    assert!(bed.remote.state("new").unwrap().contains("null_resource"));
    bed.bazel("run //app:run -- init -reconfigure -lockfile=readonly -backend-config=address=$URL/state/empty").passes();
    assert_plans_offline(bed);
}
