//! Where a relay could change the result, the engine starts its providers itself.

use super::*;
use testkit::{HCP_HOST, HcpWorkspace};

with_both_engines!(
    a_provisioner_sees_nothing_of_ours,
    settings_that_a_relay_would_defeat_still_work,
    a_backend_that_may_run_remotely_gets_whole_schemas
);

fn a_provisioner_sees_nothing_of_ours(context: &CliContext) {
    let main = r#"
    resource "sample_server" "a" {
      provisioner "local-exec" { command = "echo attached: [$(printenv TF_REATTACH_PROVIDERS)]" }
    }
    "#;
    prepare(context, 6, main);
    compare(context, "apply -auto-approve").plain().says("attached: []");

    context.declare(STACK, Stack::new([APP]));
    change(context, &main.replace("\"a\"", "\"b\""));
    context.build(STACK);
    let applied = ours(context, STACK, "apply -auto-approve");
    applied.passes().says("attached: []");
    applied.processes.assert_only_planning_was_relayed();
}

fn settings_that_a_relay_would_defeat_still_work(context: &CliContext) {
    prepare(context, 6, SERVER);
    ours(context, APP, "plan").relayed().passes();
    ours(context, APP, "TF_LOG=debug plan").plain().passes().says("plugin started");
    ours(context, APP, "TOFU_X_SOMETHING=1 plan").plain().passes();
    ours(context, APP, "TF_REATTACH_PROVIDERS={} plan").plain().passes();
    ours(context, APP, "plan -state=other.tfstate").plain().passes();
    ours(context, APP, "import sample_server.a found").plain().passes();

    context.declare("//app:whole", Binary::new(":module").whole_schemas());
    context.build("//app:whole");
    ours(context, "//app:whole", "plan").plain().passes();

    // The overriding program speaks the other protocol.
    let program = TOOLBOX.sample_provider(5).unwrap().program.unwrap();
    context.link("override/terraform-provider-sample_v5.0.0", program);
    let config = context.home.path().join("overrides.tfrc");
    let overrides = format!(
        "provider_installation {{\ndev_overrides {{ \"hashicorp/sample\" = {:?} }}\ndirect {{}}\n}}\n",
        context.path("override")
    );
    fs_err::write(&config, overrides).unwrap();
    let overridden = ours(context, APP, &format!("TF_CLI_CONFIG_FILE={} plan", config.display()));
    overridden.plain().passes().says("development overrides");
    assert_eq!(overridden.processes.count("ConfigureProvider"), 0);
}

/// The engine also sends such a state as JSON, for which it needs the schema of every type.
fn a_backend_that_may_run_remotely_gets_whole_schemas(context: &CliContext) {
    prepare(context, 6, SERVER);
    let hcp = context.remote.start_hcp(&context.releases().next().unwrap().program).unwrap();
    for (block, name) in [("cloud", "one"), ("backend \"remote\"", "other")] {
        hcp.add(name, HcpWorkspace::default());
        let settings = format!(
            "hostname = {HCP_HOST:?}\norganization = \"acme\"\nworkspaces {{ name = {name:?} }}"
        );
        context.write("app/backend.tf", &format!("terraform {{\n{block} {{\n{settings}\n}}\n}}\n"));
        context.build(APP);
        ours(context, APP, "apply -auto-approve").plain().passes();
        assert!(hcp.state(name).contains("sample_server"));
    }
}

#[test]
#[ignore = "slow"]
fn encrypted_plans_and_state_hide_no_type() {
    let context = &CliContext::new("tofu");
    let encryption = r#"
    terraform {
      encryption {
        key_provider "pbkdf2" "k" {
          passphrase = "a passphrase for the test"
          iterations = 200000
          hash_function = "sha256"
        }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        state { method = method.aes_gcm.m }
        plan { method = method.aes_gcm.m }
      }
    }
    "#;
    prepare(context, 6, &format!("{encryption}{SERVER}resource \"sample_queue\" \"a\" {{}}\n"));
    // Encrypted states always differ, so the engine decrypts them.
    let compare = |line: &str| {
        let run = ours(context, APP, line);
        if let Some((_, warning)) = run.stderr.split_once("rules_terraform: the plan is encrypted")
        {
            assert_eq!(warning.lines().count(), 1, "{}", run.outcome);
            assert_eq!(
                comparison::report(&run.stdout),
                comparison::report(&native(context, line).stdout)
            );
        } else {
            assert_same_output(&run, &native(context, line));
        }
        run
    };
    compare("apply -auto-approve").relayed().says("2 added");
    assert!(!context.remote.state("app").unwrap().contains("sample_queue"));

    change(context, &format!("{encryption}{SERVER}resource \"sample_disk\" \"a\" {{}}\n"));
    compare("plan -out=PLAN").relayed().passes().says("1 to add, 0 to change, 1 to destroy");
    compare("show PLAN").passes().says("sample_queue.a will be destroyed");
    compare("apply PLAN").plain().says("1 added, 0 changed, 1 destroyed");
    let [state, expected] =
        [ours(context, APP, "state pull").outcome, native(context, "state pull")]
            .map(|pulled| comparison::json_of_state(&pulled.passes().stdout));
    assert_eq!(state, expected);
}

fn aliases(declared: usize, used: usize) -> String {
    let provider =
        |n| format!("provider \"sample\" {{\nalias = \"r{n}x\"\nregion = \"r{n}\"\n}}\n");
    let server = |n| format!("resource \"sample_server\" \"s{n}\" {{ provider = sample.r{n}x }}\n");
    (0..declared).map(provider).chain((0..used).map(server)).collect()
}

#[test]
#[ignore = "slow"]
fn unused_aliases_do_not_double_the_processes() {
    let context = &CliContext::new("terraform");
    prepare(context, 6, &aliases(8, 4));
    compare(context, "plan").relayed().passes();
    compare(context, "apply -auto-approve").plain().passes();
    change(context, &aliases(5, 4));
    compare(context, "destroy -auto-approve").relayed().passes();
}

#[test]
fn a_low_limit_of_open_files_fails_no_run() {
    let context = &CliContext::new("terraform");
    prepare(context, 6, &aliases(12, 12));
    let run_with = |limit: &str, line: &str| {
        let command = context.binary(APP, &format!("{} {line}", processes::start_log(context)));
        let script = format!("ulimit {limit}; exec \"$@\"");
        Outcome::of(&mut support::prefixed(&["bash", "-c", &script, "-"], &command)).passes();
        Processes::read(context)
    };
    run_with("-Sn 64", "apply -auto-approve").assert_relayed();
    run_with("-n 96", "destroy -auto-approve").assert_plain();
}
