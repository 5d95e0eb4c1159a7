//! Binaries of one root whose variables choose different modules.

use super::{app_hub, app_module, locking::lock_telling, resolve_request, write_app};
use serde_json::{Value, json};
use support::{
    Outcome,
    fixture::*,
    remote_modules::{call_and_show, publish, text_output},
};

with_both_engines!(
    each_gets_what_a_native_init_installs,
    lock_pins_what_only_bazel_knows_and_drops_what_was_guessed
);

const PINS: &str = "$E_pins.json";

fn variable(context: &CliContext, name: &str, default: &str) -> String {
    // Terraform evaluates early only what is marked, and OpenTofu does not know the mark.
    let mark = if context.engine == "terraform" { "const = true" } else { "" };
    format!("variable \"{name}\" {{\n  type = string\n  {mark}\n  {default}\n}}\n")
}

/// Publishes three versions, and gives a root that chooses among them with `var.pin`.
fn choosing(context: &CliContext, default: &str) -> String {
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        publish(context, "acme/vpc/null", version, &text_output(version));
    }
    variable(context, "pin", default) + &call_and_show("m", "acme/vpc/null", "version = var.pin")
}

fn environment(context: &CliContext, name: &str, variables: &str) {
    let file = format!("envs/{name}.tfvars");
    context.write(&format!("app/{file}"), variables);
    context.declare(&format!("//app:{name}"), Binary::new(":module").var_file(&file));
}

fn plan(context: &CliContext, name: &str) -> Outcome {
    context.build_and_run(&format!("//app:{name}"), "plan -input=false")
}

fn each_gets_what_a_native_init_installs(context: &CliContext) {
    write_app(context, &choosing(context, ""));
    // The constraint of dev allows the version of prod, but a fresh `init` takes the newest.
    environment(context, "dev", "\u{feff}pin = \"~> 1.0\"\r\n");
    environment(context, "prod", "pin = \"1.0.0\"\npassword = \"hunter2\"\n");
    environment(context, "absent", "pin = \"9.0.0\"\n");
    environment(context, "broken", "pin = \"2.0.0\n");
    for (name, expected) in [("dev", "m = \"1.1.0\""), ("prod", "m = \"1.0.0\"")] {
        let flag = format!("-var-file=envs/{name}.tfvars");
        context.native("app", &format!("init {flag}")).passes();
        context.native("app", &format!("plan {flag}")).passes().says(expected);
        context.remove("app/.terraform");
        plan(context, name).passes().says(expected);
    }
    plan(context, "absent").fails().says("app/main.tf:").says("9.0.0");
    plan(context, "broken").fails().says("broken");
    plan(context, "run").fails().says("pin");
    assert!(
        !context
            .read(context.bazel_bin().join("app/module.manifest.json").to_str().unwrap())
            .contains("hunter2")
    );

    context.test("//app:validate", "").passes();
    context.declare("//app:plan", PlanTest::new(":module").var_file("envs/prod.tfvars"));
    context.test("//app:plan", "").passes().says("m = \"1.0.0\"");
    context.build_and_run("//app:prod", "init").passes();
    context.native("app", "plan -var-file=envs/prod.tfvars").passes().says("m = \"1.0.0\"");

    // A flag may choose another environment's module, and the saved plan remembers which.
    context.run("//app:prod", "plan -var-file=app/envs/dev.tfvars -out=saved").passes();
    context
        .run("//app:prod", "apply saved")
        .passes()
        .says("m = \"1.1.0\"")
        .never_says("remote module");
    context.run("//app:run", "TF_VAR_pin=1.1.0 plan").passes().says("No changes");
    context.run("//app:prod", "plan -var=pin=<2").passes().says("\"1.0.0\"");
    context.run("//app:prod", "plan -var=pin=2.0.0").fails().says("which was not fetched");
}

fn lock_pins_what_only_bazel_knows_and_drops_what_was_guessed(context: &CliContext) {
    let lock = |action: &str, given: &Value| {
        lock_telling(context, action, resolve_request(context), json!({"app": given}))
    };
    write_app(context, &choosing(context, "default = \"1.0.0\""));
    context.write("app/old.tfvars", "pin = \"1.1.0\"\n");
    context.write("app/example.tfvars", "pin = \"CHANGE ME\"\n");
    context.link("app/loop.tfvars", "loop.tfvars");
    context.declare("//app:input", Binary::new(":module").input("pin", ">= 1.0"));
    context.declare("//app:env", Binary::new(":module").env("TF_VAR_pin", "2.0.0"));
    // The default's version would fit, and be the wrong one.
    snapshot!(context, plan(context, "input"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:7: with this run's variables, module "m" has version ">= 1.0", which was not fetched
      fix: set the value in a binary's inputs, env or workspace, or in a source file among its var_files. Then: bazel run @rules_terraform//[ENGINE]:lock
           A [ENGINE].discover tag, or the roots of a [ENGINE].deps tag, must cover the root
    "#);

    let given =
        json!([{"inputs": {"pin": "\">= 1.0\""}}, {"env": {"pin": "2.0.0", "token": "hunter2"}}]);
    assert!(!lock("write", &given).contains("error"));
    assert_eq!(lock("check", &given), "");
    let pins = context.read(PINS);
    assert!(!pins.contains("1.1.0") && !pins.contains("hunter2"), "{pins}");
    publish(context, "acme/vpc/null", "3.0.0", &text_output("3.0.0"));
    for (name, version) in [("input", "2.0.0"), ("env", "2.0.0"), ("run", "1.0.0")] {
        plan(context, name).passes().says(&format!("m = \"{version}\""));
    }
    assert_eq!(context.facts(), json!({"format": 1, "has_file": true}));

    assert!(lock("check", &json!([])).contains("unused:  environments of //app"));
    lock("write", &json!([]));
    assert!(!context.read(PINS).contains("2.0.0"));
}

#[test]
fn a_workspace_or_an_argument_to_a_remote_module_may_choose() {
    let context = &CliContext::new("tofu");
    publish(
        context,
        "acme/outer/null",
        "1.0.0",
        &choosing(context, "").replace("output \"m\"", "output \"text\""),
    );
    let argument = "pin = terraform.workspace == \"prod\" ? \"1.0.0\" : var.pin";
    let main = variable(context, "pin", "default = \"1.1.0\"");
    write_app(context, &(main + &call_and_show("m", "acme/outer/null", argument)));
    environment(context, "dev", "pin = \"2.0.0\"\n");
    context.declare("//app:prod", Binary::new(":module").workspace("prod"));
    context.write("app/BUILD.bazel", "tofu_binary(name = 'prod', workspace = 'prod')\n");
    for (name, version) in [("run", "1.1.0"), ("dev", "2.0.0"), ("prod", "1.0.0")] {
        plan(context, name).passes().says(&format!("m = \"{version}\""));
    }
    context.native("app", "TF_WORKSPACE=prod init").passes().says("acme/vpc/null 1.0.0");
}

#[test]
fn the_lock_covers_a_provider_that_only_one_version_requires() {
    let context = &CliContext::new("tofu");
    write_app(context, &choosing(context, "default = \"1.0.0\""));
    let main = text_output("3.0.0") + "resource \"null_resource\" \"a\" {}\n";
    publish(context, "acme/vpc/null", "3.0.0", &main);
    context.hub("deps", app_hub().lock("//app:.terraform.lock.hcl"));
    context.write("app/.terraform.lock.hcl", "");
    let updater = LockUpdater::new(&[":module"]).platform(&testkit::host_platform());
    context.declare("//app:providers_lock.update", updater);
    context.declare("//app:lock", LockTest::new(":module", ".terraform.lock.hcl"));
    environment(context, "dev", "pin = \"3.0.0\"\n");

    plan(context, "run").passes();
    plan(context, "dev").fails().says("hashicorp/null is required here");
    context.test("//app:lock", "").fails().says("hashicorp/null is required here");
    context.build_and_run("//app:providers_lock.update", "-prune").passes();
    context.test("//app:lock", "").passes();
    plan(context, "dev").passes().says("1 to add");

    context.write("app/envs/dev.tfvars", "pin = \"9.0.0\"\n");
    context.build_and_run("//app:providers_lock.update", "-prune").fails().says("9.0.0");
    assert!(context.read("app/.terraform.lock.hcl").contains("hashicorp/null"));
}

#[test]
fn a_dep_counts_as_used_if_one_environment_calls_it() {
    let context = &CliContext::new("tofu");
    let main = variable(context, "kind", "") + &call_and_show("m", "../${var.kind}", "");
    for name in ["small", "large"] {
        context.root(name, &text_output(name), Module::new());
        environment(context, name, &format!("kind = \"{name}\"\n"));
    }
    context.hub("deps", app_hub());
    context.root("app", &main, app_module().dep("//small:module").dep("//large:module"));
    for name in ["small", "large"] {
        plan(context, name).passes().says(&format!("m = \"{name}\""));
    }
}

#[test]
fn a_stack_plans_and_applies_each_with_its_own_version() {
    let context = &CliContext::new("tofu");
    write_app(context, &choosing(context, ""));
    for (name, version) in [("dev", "2.0.0"), ("prod", "1.0.0")] {
        environment(context, name, &format!("pin = \"{version}\"\n"));
        let binary = Binary::new(":module").var_file(&format!("envs/{name}.tfvars"));
        context.declare(&format!("//app:{name}"), binary.workspace(name));
    }
    context.declare("//:stack", Stack::new(["//app:dev", "//app:prod"]));
    context.build_and_run("//:stack", "plan -out=review").passes();
    context.run("//:stack", "apply -auto-approve review").passes();
    context.build_and_run("//app:dev", "output").passes().says("m = \"2.0.0\"");
    context.build_and_run("//app:prod", "output").passes().says("m = \"1.0.0\"");
}
