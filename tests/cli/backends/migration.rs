//! In-place `init` on a module that several targets share.

use super::{PARTIAL_BACKEND, RESOURCE};
use support::{files_below, fixture::*};

with_both_engines!(
    switching_reconfigures_and_migrating_between_targets_is_refused,
    switching_leaves_another_targets_local_state_alone,
    state_of_an_unknown_owner_is_never_forced_over_other_state,
    a_targets_own_migration_names_both_addresses_and_keeps_what_it_replaces,
    reconfiguring_never_moves_another_targets_default_state,
    each_of_two_targets_can_migrate_its_own_state
);

const DEV: &str = "//app:dev";
const PROD: &str = "//app:prod";

/// Both targets are applied, and each state holds its target's name.
fn apply_both(context: &CliContext, backend: &str, setting: &str, values: [&str; 2]) {
    let main =
        format!("{backend}{RESOURCE}variable \"env\" {{}}\noutput \"env\" {{ value = var.env }}\n");
    context.root("app", &main, Module::new());
    for (label, value) in [DEV, PROD].into_iter().zip(values) {
        context.declare(
            label,
            Binary::new(":module").backend_config(setting, value).input("env", label),
        );
        let apply = format!("RULES_TERRAFORM_NEW_STATE={label} apply -auto-approve");
        context.build_and_run(label, &apply).passes();
    }
}

fn apply_both_remotely(context: &CliContext) {
    apply_both(context, PARTIAL_BACKEND, "address", ["$URL/state/dev", "$URL/state/prod"]);
}

#[track_caller]
fn assert_nothing_has_moved(context: &CliContext) {
    for label in [DEV, PROD] {
        assert_eq!(context.run(label, "output -raw env").passes().stdout, label);
    }
}

fn switching_reconfigures_and_migrating_between_targets_is_refused(context: &CliContext) {
    apply_both_remotely(context);
    context.run(DEV, "init").passes();
    // The native CLI's own `init` changes no setting, and so not the owner either.
    context.native("app", "init -backend-config=address=$URL/state/dev").passes();
    snapshot!(context, context.run(PROD, "init -migrate-state -force-copy"), @r"
    exit code: 1
    --- stderr
    error: this would migrate the state of //app:dev to //app:prod
        from: http address=[URL]/state/dev
        to:   http address=[URL]/state/prod
      fix: to switch the directory to //app:prod, leave out -migrate-state and -force-copy
           to migrate its own state, run init with its old backend settings first, and then again with the new ones
    ");
    for line in ["init -force-copy", "TF_CLI_ARGS_init=-migrate-state init"] {
        context.run(PROD, line).exits(1).says("would migrate the state of //app:dev");
    }
    context.run(PROD, "init -backend=false").passes();
    context.native("app", "output -raw env").passes().says(DEV);

    snapshot!(context, context.run(PROD, "init").passes().stderr, @r"
    rules_terraform: the directory was prepared for //app:dev, and now is for //app:prod. No state moves
    rules_terraform: the native CLI will not see the target's inputs
    ");
    context.native("app", "output -raw env").passes().says(PROD);
    context.run(DEV, "init -reconfigure").passes();
    context.native("app", "output -raw env").passes().says(DEV);
    assert_nothing_has_moved(context);
}

fn switching_leaves_another_targets_local_state_alone(context: &CliContext) {
    apply_both(
        context,
        "terraform {\n backend \"local\" {}\n}\n",
        "path",
        ["terraform.tfstate", "prod.tfstate"],
    );
    context
        .run(PROD, "init -force-copy")
        .exits(1)
        .says("there is state at local path=app/prod.tfstate already");
    for label in [DEV, PROD, DEV] {
        context.run(label, "init").passes().never_says("migrate");
        context.native("app", "output -raw env").passes().says(label);
    }
    assert_nothing_has_moved(context);
}

fn state_of_an_unknown_owner_is_never_forced_over_other_state(context: &CliContext) {
    apply_both_remotely(context);
    context.run(PROD, "init").passes();
    context.native("app", "init -reconfigure -backend-config=address=$URL/state/dev").passes();
    snapshot!(context, context.run(PROD, "init -migrate-state -force-copy"), @r"
    exit code: 1
    --- stderr
    rules_terraform: //app:prod init migrates state
      from: http address=[URL]/state/dev
      to:   http address=[URL]/state/prod
    error: there is state at http address=[URL]/state/prod already, and the state that would replace it may be another target's
      fix: to use the state that is there: bazel run //app:prod -- init -reconfigure
           to replace it: leave out -force-copy, and answer the engine's question
    ");
    assert_nothing_has_moved(context);

    context
        .run(PROD, "init -force-copy -backend-config=address=$URL/state/empty")
        .passes()
        .says("to: http address=");
    assert!(context.remote.state("empty").unwrap().contains(DEV));
}

fn a_targets_own_migration_names_both_addresses_and_keeps_what_it_replaces(context: &CliContext) {
    apply_both_remotely(context);
    context.run(DEV, "init").passes();
    context.declare(DEV, Binary::new(":module").backend_config("address", "$URL/state/prod"));
    context.build_and_run(DEV, "init").exits(1).says("Backend configuration changed");
    snapshot!(context, context.run(DEV, "init -migrate-state -force-copy").passes().stderr, @r"
    rules_terraform: //app:dev init migrates state
      from: http address=[URL]/state/dev
      to:   http address=[URL]/state/prod
    rules_terraform: warning: there is state at http address=[URL]/state/prod already. A copy of it is kept in [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/app/dev/[RUN ID]/files/before-migration.tfstate
    ");
    assert!(context.remote.state("prod").unwrap().contains(DEV));

    let kept = context.home.path().join(".local/state/rules_terraform/kept");
    let [copy] = &files_below(&kept)[..] else { panic!("expected one file in {kept:?}") };
    assert!(fs_err::read_to_string(kept.join(copy)).unwrap().contains(PROD));
}

/// Natively, `-reconfigure` takes a `terraform.tfstate` in the directory for state to be migrated.
fn reconfiguring_never_moves_another_targets_default_state(context: &CliContext) {
    let backend = "terraform {\n backend \"local\" {}\n}\n";
    apply_both(context, backend, "path", ["terraform.tfstate", "prod.tfstate"]);
    context.run(DEV, "init").passes();
    context.run(PROD, "init -reconfigure -input=false").passes().never_says("migrat");
    context.run(PROD, "init -reconfigure -force-copy").exits(1);
    assert_nothing_has_moved(context);
}

fn each_of_two_targets_can_migrate_its_own_state(context: &CliContext) {
    apply_both_remotely(context);
    for (label, name) in [(DEV, "dev"), (PROD, "prod")] {
        context.run(label, "init").passes();
        let binary =
            Binary::new(":module").backend_config("address", &format!("$URL/state/new_{name}"));
        context.declare(label, binary.input("env", label));
        context.build_and_run(label, "init -migrate-state -force-copy").passes();
    }
    assert_nothing_has_moved(context);
}

#[test]
fn encrypted_state_is_not_copied_in_the_clear() {
    let context = &CliContext::new("tofu");
    let encryption = r#"
        terraform {
          encryption {
            key_provider "pbkdf2" "k" {
              passphrase    = "0123456789abcdefghij"
              iterations    = 200000
              hash_function = "sha256"
            }
            method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
            state { method = method.aes_gcm.m }
          }
        }
    "#;
    let backend = format!("{PARTIAL_BACKEND}{encryption}");
    apply_both(context, &backend, "address", ["$URL/state/dev", "$URL/state/prod"]);
    context.run(DEV, "init").passes();
    context.declare(DEV, Binary::new(":module").backend_config("address", "$URL/state/prod"));
    context.build_and_run(DEV, "init -migrate-state -force-copy").exits(1).says("encrypt");
    assert!(!context.home.path().join(".local/state/rules_terraform/kept").exists());
    assert_eq!(context.run(PROD, "output -raw env").passes().stdout, PROD);
}
