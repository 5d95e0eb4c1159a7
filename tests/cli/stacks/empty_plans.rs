//! A plan with no changes is applied like any other, because the engine may still write state.

use super::*;
use support::files_below;

with_both_engines!(
    nobody_is_asked_about_an_empty_plan,
    a_reviewed_empty_plan_goes_stale,
    a_failed_check_block_is_in_the_summary
);

fn nobody_is_asked_about_an_empty_plan(context: &CliContext) {
    root(context, "net", &[]);
    build_stack(context, &["net"]);
    stack(context, "apply -auto-approve").passes();
    stack(context, "plan -out=review -detailed-exitcode").exits(0);
    for (dir, line) in [("direct", "apply"), ("reviewed", "apply review")] {
        let applied = stack(context, &format!("RULES_TERRAFORM_EVIDENCE={dir} {line}"));
        applied.passes().says("Apply complete!").says("//net:run no changes 0 0 0");
        let files = files_below(&context.path(dir));
        let file = files.iter().find(|file| file.ends_with("driver_result.json")).unwrap();
        let result = read_json(context, &format!("{dir}/{file}"));
        assert_eq!(result["approval"]["how"], "no_changes", "{line}");
    }
    stack(context, "apply review").passes().says("//net:run no changes");
}

fn a_reviewed_empty_plan_goes_stale(context: &CliContext) {
    root(context, "net", &[]);
    build_stack(context, &["net"]);
    stack(context, "apply -auto-approve").passes();
    stack(context, "plan -out=review").passes().says("//net:run no changes");
    apply_later_commit(context, "net", "");
    let state = context.remote.state("net");

    stack(context, "apply review -auto-approve").fails().says("//net:run stale plan");
    context.native("net", "init").passes();
    context.native("net", "apply ../review/net/run.tfplan").fails().says("Saved plan is stale");
    assert_eq!(context.remote.state("net"), state);
}

/// Encrypts state with the first key, and falls back on the second.
fn encryption(keys: &[&str]) -> String {
    let mut text = "terraform {\nencryption {\n".to_owned();
    for key in keys {
        text += &format!(
            "key_provider \"pbkdf2\" \"{key}\" {{\npassphrase = \"the passphrase called {key}\"\niterations = 200000\n\
             hash_function = \"sha256\"\n}}\n\
             method \"aes_gcm\" \"{key}\" {{ keys = key_provider.pbkdf2.{key} }}\n"
        );
    }
    text += &format!("state {{\nmethod = method.aes_gcm.{}\n", keys[0]);
    if let Some(old) = keys.get(1) {
        text += &format!("fallback {{ method = method.aes_gcm.{old} }}\n");
    }
    text + "}\n}\n}\n"
}

#[test]
#[ignore = "slow"]
fn state_takes_up_a_new_encryption_key() {
    let context = &CliContext::new("tofu");
    root(context, "net", &[]);
    let use_keys = |keys: &[&str]| {
        context.write("net/encryption.tf", &encryption(keys));
        build_stack(context, &["net"]);
    };
    use_keys(&["a"]);
    context.native("net", "init").passes();
    context.native("net", "apply -auto-approve").passes();

    let natively = || {
        context.native("net", "apply").passes();
    };
    let directly = || {
        stack(context, "apply").passes().says("//net:run no changes");
    };
    let reviewed = || {
        stack(context, "plan -out=review").passes();
        stack(context, "apply review").passes().says("//net:run no changes");
    };
    let ways: [(_, &dyn Fn()); 3] =
        [(["b", "a"], &natively), (["c", "b"], &directly), (["d", "c"], &reviewed)];
    for (keys, apply) in ways {
        use_keys(&keys);
        apply();
        use_keys(&keys[..1]);
        context.native("net", "state list").passes().says("terraform_data.a");
    }
}

#[test]
fn an_ephemeral_resource_is_no_change() {
    let context = &CliContext::new("tofu");
    let main = backend("app") + "ephemeral \"random_password\" \"a\" { length = 8 }\n";
    context.app(&main, &["random"], Module::new());
    build_stack(context, &["app"]);
    stack(context, "apply").passes().says("//app:run no changes");
    stack(context, "plan -out=review -detailed-exitcode").exits(0).never_says("other change");
    stack(context, "apply review").passes().says("//app:run no changes");

    context.native("app", "init").passes();
    context.native("app", "plan -detailed-exitcode").exits(0).says("Opening");
}

fn a_failed_check_block_is_in_the_summary(context: &CliContext) {
    let check = "check \"health\" {\nassert {\ncondition = terraform.workspace == \"\"\nerror_message = \"It is down.\"\n}\n}\n";
    context.root("app", &(backend("app") + check), Module::new());
    build_stack(context, &["app"]);
    stack(context, "plan -out=review -detailed-exitcode").exits(0).says("It is down.");
    let summary = context.read("review/summary.md");
    assert!(summary.contains("check.health has failed: It is down."), "{summary}");

    context.native("app", "init").passes();
    context.native("app", "plan -detailed-exitcode").exits(0).says("It is down.");
}
