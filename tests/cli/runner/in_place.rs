//! `init`, which prepares the source directory for the native CLI.

use super::{APP, BACKEND, RESOURCE};
use support::fixture::*;
use support::{files_below, provider};
use testkit::Response;

const LOCK: &str = "app/.terraform.lock.hcl";

with_both_engines!(
    the_native_cli_then_plans_offline_and_the_lock_gains_only_its_h1,
    a_shared_lock_is_copied_or_linked_but_never_pruned,
    backend_flags_pass_through_and_the_builds_are_refused,
    roots_share_one_copy_of_a_provider_that_outlives_bazels_outputs
);

fn assert_plans_offline(context: &CliContext) {
    context
        .remote
        .intercept(|request| (!request.path.starts_with("/state")).then(|| Response::status(500)));
    context.native("app", "plan").passes().says("to add");
    context.remote.intercept(|_| None);
}

fn the_native_cli_then_plans_offline_and_the_lock_gains_only_its_h1(context: &CliContext) {
    context.root("shared/moved", RESOURCE, Module::new());
    context.app(
        &format!("{BACKEND}module \"m\" {{ source = \"./moved\" }}\n"),
        &["null", "random"],
        Module::new().dep("//shared/moved:module"),
    );
    let before = format!("# Mine.\n{}", context.read(LOCK)).replace('\n', "\r\n");
    context.write(LOCK, &before);
    context.build(APP);
    snapshot!(context, context.run(APP, "init -lockfile=readonly"), @r"
    exit code: 1
    --- stderr
    error: app/.terraform.lock.hcl lacks this platform's h1: hash for [HOST]/hashicorp/null, and -lockfile=readonly forbids adding it
      fix: bazel run //app:providers_lock.update
    ");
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

    snapshot!(context, context.run(APP, "init").passes().stderr, @r"
    rules_terraform: added this platform's h1: hash for [HOST]/hashicorp/null to app/.terraform.lock.hcl; commit it, or run bazel run //app:providers_lock.update
    rules_terraform: added this platform's h1: hash for [HOST]/hashicorp/random to app/.terraform.lock.hcl; commit it, or run bazel run //app:providers_lock.update
    ");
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
    assert_plans_offline(context);

    context.build_and_run(APP, "init").passes().never_says("added");
    assert_eq!(context.read(LOCK), after);
}

fn a_shared_lock_is_copied_or_linked_but_never_pruned(context: &CliContext) {
    context.hub("deps", Hub::new().lock("//:.terraform.lock.hcl"));
    context.lock(".", ["null", "random"].map(provider));
    context.root("app", RESOURCE, Module::new().dep("@deps"));
    let shared = context.read(".terraform.lock.hcl");
    snapshot!(context, context.build_and_run(APP, "init").passes().stderr, @r"rules_terraform: wrote app/.terraform.lock.hcl, a copy of the shared lock for the native CLI");
    assert_plans_offline(context);
    assert_eq!(context.read(".terraform.lock.hcl"), shared);

    context.lock(".", ["local", "null"].map(provider));
    context.build_and_run(APP, "init").passes();
    assert!(
        context.read(LOCK).contains("hashicorp/local")
            && !context.read(LOCK).contains("hashicorp/random")
    );

    context.remove(LOCK);
    std::os::unix::fs::symlink("../.terraform.lock.hcl", context.path(LOCK)).unwrap();
    context.run(APP, "init").passes();
    assert!(
        context.path(LOCK).is_symlink()
            && context.read(".terraform.lock.hcl").contains("hashicorp/local")
    );
    assert_plans_offline(context);
}

fn backend_flags_pass_through_and_the_builds_are_refused(context: &CliContext) {
    context.app(
        &format!("terraform {{\n  backend \"http\" {{}}\n}}\n{RESOURCE}"),
        &["null"],
        Module::new(),
    );
    context.build(APP);
    let refused = [
        "init -upgrade",
        "init --get=true",
        "init -plugin-dir x",
        "init -from-module=x",
        "-chdir=x init",
        "TF_CLI_ARGS_init=-upgrade init",
        "providers lock",
    ];
    let transcript =
        refused.map(|line| format!("$ {line}\n{}", context.run(APP, line).exits(1).stderr));
    snapshot!(context, transcript.concat(), @r"
    $ init -upgrade
    error: init -upgrade cannot be used, because the build fixes all versions
      fix: for providers, bazel run //app:providers_lock.update -- -upgrade
           for modules, RULES_TERRAFORM_UPGRADE=1 bazel fetch //...
    $ init --get=true
    error: init -get cannot be used, because the build installs the modules
      fix: leave it out
    $ init -plugin-dir x
    error: init -plugin-dir cannot be used, because the build installs the providers
      fix: leave it out, and configure a mirror in provider_installation
    $ init -from-module=x
    error: init -from-module cannot be used, because the target names the root module
      fix: declare a module target for those sources
    $ -chdir=x init
    error: -chdir cannot be used, because //app:run names the directory
      fix: run that directory's target, or use bazel run @[ENGINE]
    $ TF_CLI_ARGS_init=-upgrade init
    error: init -upgrade cannot be used, because the build fixes all versions
      fix: for providers, bazel run //app:providers_lock.update -- -upgrade
           for modules, RULES_TERRAFORM_UPGRADE=1 bazel fetch //...
    $ providers lock
    error: providers lock would change only a temporary copy of the lock
      fix: bazel run //app:providers_lock.update
    ");
    context.run(APP, "init -help").passes().says("-migrate-state");
    assert_eq!(files_below(&context.path("app")), [".terraform.lock.hcl", "main.tf"]);

    context
        .run(APP, "init -backend=false -no-color -input=false -lock=false -lock-timeout=1s -json")
        .passes();
    context.write("old.tfbackend", "address = \"$URL/state/old\"");
    context.run(APP, "init -backend-config old.tfbackend").passes();
    context.native("app", "apply -auto-approve").passes();
    context
        .run(APP, "init -migrate-state -force-copy -backend-config=address=$URL/state/new")
        .passes();
    assert!(context.remote.state("new").unwrap().contains("null_resource"));
    context
        .build_and_run(
            APP,
            "init -reconfigure -lockfile=readonly -backend-config=address=$URL/state/empty",
        )
        .passes();
    assert_plans_offline(context);
}

fn roots_share_one_copy_of_a_provider_that_outlives_bazels_outputs(context: &CliContext) {
    context.hub("deps", Hub::new().lock("//:.terraform.lock.hcl"));
    context.lock(".", [provider("null")]);
    let program = |dir: &str| {
        let package = format!(
            "{dir}/.terraform/providers/$HOST/hashicorp/null/3.3.0/{}",
            testkit::host_platform()
        );
        context.path(&package).join("terraform-provider-null_v3.3.0").canonicalize().unwrap()
    };
    for dir in ["other", "app"] {
        context.root(dir, RESOURCE, Module::new().dep("@deps"));
        context.build_and_run(&format!("//{dir}:run"), "init").passes();
    }
    assert_eq!(program("app"), program("other"));

    fs_err::write(program("app"), "damaged").unwrap();
    context.run("//other:run", "init").passes();
    support::remove_tree(&context.output_base());
    assert_plans_offline(context);
    context.native("app", "init").passes();
    context.native("other", "plan").passes();
}
