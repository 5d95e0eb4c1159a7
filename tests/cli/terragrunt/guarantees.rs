//! A unit has the guarantees of any root.

use super::*;
use serde_json::Value;
use support::{TOOLBOX, files_below, send, start_in_own_group, wait_until};
use testkit::Moto;

with_both_engines!(a_saved_plan_applies_elsewhere_with_the_files_that_it_made);

fn a_saved_plan_applies_elsewhere_with_the_files_that_it_made(context: &CliContext) {
    write_shared(context);
    let uses = "resource \"terraform_data\" \"b\" {\n  provisioner \"local-exec\" { command = \"cat made.txt\" }\n}\n";
    context.root("modules/echo", &format!("{ECHO}{uses}"), Module::new());
    let binary = write_unit(
        context,
        "app",
        &hook("before", "plan", "echo made by the plan > made.txt"),
        "",
        &[],
    );
    context.write("mine.tfvars", "text = \"from the caller\"\n");
    context
        .build_and_run(APP, "plan -var-file=mine.tfvars -out=saved")
        .passes()
        .says("from the caller");
    let elsewhere = context.scratch.path().join("another home");
    let applied =
        context.run(APP, &format!("'XDG_STATE_HOME={}' apply saved", elsewhere.display()));
    applied.passes().says("made by the plan").never_says("warning").never_says("the apply wrote");
    assert!(context.read("state/live/app.tfstate").contains("from the caller"));

    context.write_script("live/app/veto.sh", "! grep -q vetoed \"$1\"");
    context.declare(APP, binary.plan_check("veto.sh"));
    context
        .build_and_run(APP, "apply -auto-approve -var text=vetoed")
        .fails()
        .never_says("Apply complete");
    context
        .run(APP, "apply -auto-approve -var text=fine")
        .passes()
        .says("1 changed")
        .never_says("backend.tf");
}

#[test]
fn an_interrupt_reaches_the_engine_once_and_never_terragrunt() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let running = context.path("running").display().to_string();
    let wait = format!("touch {running}; sleep 60");
    let slow = format!(
        "resource \"terraform_data\" \"b\" {{\n  input = terraform_data.a.id\n  provisioner \"local-exec\" {{ command = \"echo saved > early.tfstate; {wait}\" }}\n}}\n"
    );
    context.root("modules/echo", &format!("{ECHO}{slow}"), Module::new());
    let after = hook("after", "apply", "echo Terragrunt goes on")
        .replace("}\n", "  run_on_error = true\n}\n");
    let interrupt = |to_group: bool| {
        context.remove("running");
        context.build(APP);
        let child = start_in_own_group(context.binary(APP, "apply -auto-approve"));
        wait_until("the command", || context.path("running").exists());
        send(&child, libc::SIGINT, to_group);
        Outcome::from_output("apply", &child.wait_with_output().unwrap())
    };
    write_unit(context, "app", &after, "", &[]);
    for to_group in [true, false] {
        let outcome = interrupt(to_group);
        outcome.exits(1).says("Interrupt received").never_says("Two interrupts");
        outcome.says("Terragrunt goes on").says("early.tfstate");
        assert!(context.read("state/live/app.tfstate").contains("terraform_data"));
    }

    write_unit(context, "app", &hook("before", "apply", &wait), "", &[]);
    // Terragrunt exits with the code of a failed hook, which is 255 after a signal.
    interrupt(false).exits(255).never_says("Plan:");
}

#[test]
fn evidence_has_terragrunts_steps_also_when_one_fails() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let secret = "variable \"word\" { sensitive = true }\n";
    context.root("modules/echo", &format!("{ECHO}{secret}"), Module::new());
    let leaks = hook("after", "apply", "echo leaked $TF_VAR_word");
    let binary = write_unit(context, "app", &leaks, "inputs = { word = \"open-sesame\" }", &[]);
    context.declare(APP, binary.input("text", "given"));
    let run = |dir: &str| {
        context
            .build_and_run(APP, &format!("RULES_TERRAFORM_EVIDENCE={dir} apply -auto-approve"))
            .exits(i32::from(dir == "bad"));
        let names = files_below(&context.path(dir));
        let read = |name: &String| {
            (name.rsplit('/').next().unwrap().to_owned(), context.read(&format!("{dir}/{name}")))
        };
        std::collections::BTreeMap::from_iter(names.iter().map(read))
    };
    let files = run("good");
    let json = |text: &String| serde_json::from_str::<Value>(text).unwrap();
    snapshot!(context, json(&files["driver_result.json"])["steps"].to_string(), @r#"["terragrunt_init.json","terragrunt_init.02.json","03_output.json","04_state.json","terragrunt_apply.json","terragrunt_output.json","07_state.json"]"#);
    assert!(files.values().all(|text| !text.contains("open-sesame")));
    assert!(files["terragrunt_apply.stderr.txt"].contains("leaked"));
    assert_eq!(json(&files["driver_meta.json"])["terragrunt"]["source"], SOURCE);
    assert!(
        json(&files["inputs_tfvars.json"])["path"]
            .as_str()
            .unwrap()
            .ends_with("/echo/inputs.auto.tfvars.json")
    );

    write_unit(context, "app", &hook("before", "init", "exit 1"), "", &[]);
    let files = run("bad");
    assert_eq!(json(&files["driver_result.json"])["status"], "error");
    assert_eq!(json(&files["terragrunt_init.json"])["exit_code"], 1);
}

#[test]
fn state_in_s3_is_shared_with_terragrunt_itself() {
    let (moto, mut context) = (Moto::start(&TOOLBOX).unwrap(), CliContext::new("tofu"));
    context.add_environment(moto.environment());
    write_shared(&context);
    context.root(
        "modules/echo",
        &format!("terraform {{\n  backend \"s3\" {{}}\n}}\n{ECHO}"),
        Module::new(),
    );
    let config = r#"bucket = "state", key = path_relative_to_include(), region = "us-east-1", use_path_style = true, skip_bucket_versioning = true"#;
    context.write(
        "root.hcl",
        &format!("remote_state {{\n  backend = \"s3\"\n  config = {{ {config} }}\n}}\n"),
    );
    let takes = |dir: &str| {
        format!(
            "dependency \"a\" {{\n  config_path = \"../{dir}\"\n}}\ninputs = dependency.a.outputs"
        )
    };
    write_unit(&context, "first", "", "inputs = { text = \"through S3\" }", &[]);
    write_unit(&context, "net", "", &takes("first"), &["//live/first:terragrunt"]);
    write_unit(&context, "app", "", &takes("net"), &[NET]);
    context.declare(STACK, Stack::new([APP, NET, "//live/first:terragrunt"]));
    context.build_and_run(STACK, "apply -auto-approve").passes().says("key=live/app");
    assert!(moto.s3("GET", "/state/live/app", "").unwrap().contains("through S3"));
    context.native_terragrunt("live/app", "plan -detailed-exitcode").exits(0);
}
