//! What `RULES_TERRAFORM_EVIDENCE` records, and the secrets that it must not.

use super::*;
use serde_json::{Value, json};
use std::path::PathBuf;
use support::{Terminal, files_below, send, wait_until};

with_both_engines!(
    a_secret_that_only_state_still_knows_is_masked,
    a_run_leaves_evidence_without_any_planted_secret,
);

/// The evidence of one root in one run.
struct Run(PathBuf);

impl Run {
    fn only(context: &CliContext, dir: &str) -> Self {
        let runs: Vec<_> =
            fs_err::read_dir(context.path(dir)).unwrap().map(|run| run.unwrap().path()).collect();
        assert_eq!(runs.len(), 1, "{runs:?}");
        Self(runs[0].clone())
    }

    fn json(&self, name: &str) -> Value {
        let content: Value =
            serde_json::from_str(&fs_err::read_to_string(self.0.join(name)).unwrap()).unwrap();
        assert_eq!(content["format"], 1, "{name}");
        content
    }

    /// The envelope of the last step with this command.
    fn step(&self, command: &str) -> Value {
        let steps = self.json("driver_result.json")["steps"].as_array().unwrap().clone();
        let name = steps
            .iter()
            .filter_map(Value::as_str)
            .rfind(|name| name.ends_with(&format!("_{command}.json")));
        self.json(name.unwrap())
    }

    fn log(&self, command: &str, stream: &str) -> String {
        fs_err::read_to_string(self.0.join(self.step(command)[stream]["file"].as_str().unwrap()))
            .unwrap()
    }

    fn everything(&self) -> String {
        files_below(&self.0)
            .iter()
            .map(|name| {
                format!("--- {name}\n{}", fs_err::read_to_string(self.0.join(name)).unwrap())
            })
            .collect()
    }
}

#[test]
fn a_failure_of_git_stops_the_run_and_a_missing_commit_does_not() {
    let context = &CliContext::new("terraform");
    context.root("app", "output \"a\" { value = 1 }", Module::new());
    context.build("//app:run");
    let plan =
        |dir: &str| context.run("//app:run", &format!("RULES_TERRAFORM_EVIDENCE={dir} plan"));
    Outcome::of(&mut context.command("git", "init --quiet")).passes();
    plan("first").passes();
    let meta = Run::only(context, "first/app/run").json("driver_meta.json");
    assert_eq!(meta["commit"], Value::Null);

    context.write(".git/index", "damaged");
    plan("second").fails().says("evidence cannot name the commit").never_says("a = 1");
}

const SECRETS: &str = r#"
variable "from_inputs" { sensitive = true }
variable "from_flag" { sensitive = true }
variable "from_env" { sensitive = true }
variable "from_file" { sensitive = true }
variable "region" {}
module "child" { source = "./child" }
resource "null_resource" "leak" {
  triggers = { made = upper("planted-output") }
  provisioner "local-exec" {
    command = "echo ${nonsensitive(join(" ", [var.from_inputs, var.from_flag, var.from_env, var.from_file.deep[0]]))} ${self.triggers.made} $TF_TOKEN_example_test $AWS_SECRET_ACCESS_KEY; echo PLANTED-BACKEND PLANTED-CLI-TOKEN"
  }
}
output "made" {
  value     = null_resource.leak.triggers.made
  sensitive = true
}
output "region" { value = var.region }
"#;

fn a_run_leaves_evidence_without_any_planted_secret(context: &CliContext) {
    context.app(
        &format!("{}{SECRETS}", backend("app")),
        &["null"],
        Module::new().data("child/main.tf"),
    );
    context.write("app/child/main.tf", "");
    let binary =
        Binary::new(":module").input("from_inputs", "PLANTED-INPUT").input("region", "north");
    context.declare(
        APP,
        binary.backend_config("username", "me").backend_config("password", "PLANTED-BACKEND"),
    );
    context.write("secret.tfvars", "from_file = { deep = [\"PLANTED-FILE\"] }\n");
    context
        .remote
        .configure_cli("credentials \"other.test\" { token = \"PLANTED-CLI-TOKEN\" }")
        .unwrap();
    context.build(APP);
    let sources = files_below(&context.path("app"));
    let run = |dir: &str, line: &str| {
        let outcome = context.run(APP, &format!("RULES_TERRAFORM_EVIDENCE={dir} TF_VAR_from_env=PLANTED-ENV TF_TOKEN_example_test=PLANTED-TOKEN AWS_SECRET_ACCESS_KEY=PLANTED-KEY {line}"));
        let evidence = Run::only(context, &format!("{dir}/app/run"));
        assert!(!evidence.everything().contains("PLANTED"), "{}", evidence.everything());
        (outcome, evidence)
    };
    let flags = "-var from_flag=PLANTED-FLAG -var-file=secret.tfvars";

    run("planned", &format!("plan -detailed-exitcode -out=tfplan {flags}")).0.exits(2);
    assert_eq!(Run::only(context, "planned/app/run").json("driver_result.json")["status"], "ok");
    let (applied, evidence) = run("applied", "TF_LOG=debug apply tfplan");
    applied.passes().says("PLANTED-INPUT PLANTED-FLAG PLANTED-ENV PLANTED-FILE PLANTED-OUTPUT PLANTED-TOKEN PLANTED-KEY");
    assert!(evidence.log("apply", "stdout").contains("Apply complete"));
    let (meta, result) = (evidence.json("driver_meta.json"), evidence.json("driver_result.json"));
    assert_eq!(meta["target"], "//app:run");
    assert_eq!(
        meta["engine"],
        json!({"name": context.engine, "version": context.releases().next().unwrap().version})
    );
    assert_eq!(meta["providers"][0]["version"], "3.3.0");
    assert_eq!(meta["modules"][0]["source"], "./child");
    assert_eq!(
        meta["backend"],
        json!({"type": "http", "address": context.expand("address=$URL/state/app")})
    );
    assert!(meta["environment"].as_array().unwrap().contains(&"AWS_SECRET_ACCESS_KEY".into()));
    assert_eq!(result["status"], "ok");
    assert_eq!(
        result["outputs"],
        json!({"made": {"sensitive": true, "value": "(sensitive)"}, "region": {"sensitive": false, "value": "north"}})
    );
    let inputs = evidence.json("inputs_tfvars.json");
    assert_eq!(
        (&inputs["names"], inputs["sha256"].as_str().unwrap().len()),
        (&json!(["from_inputs", "region"]), 64)
    );

    assert_eq!(run("raw", "output -raw made").0.passes().stdout, "PLANTED-OUTPUT");
    run("pulled", "state pull").0.passes().says("PLANTED-OUTPUT");
    run("destroyed", &format!("destroy -auto-approve {flags}")).0.passes().says("PLANTED-OUTPUT");
    // The engine quotes the broken line.
    context.write("secret.tfvars", "from_file = \"PLANTED-FILE\n");
    run("broken", &format!("plan {flags}")).0.exits(1).says("PLANTED-FILE");

    context.remote.intercept(|_| Some(testkit::Response::status(403)));
    let (failed, evidence) = run("failed", "output");
    failed.exits(1);
    assert_eq!(
        (&evidence.json("driver_result.json")["status"], &evidence.step("init")["exit_code"]),
        (&"error".into(), &1.into())
    );
    assert!(evidence.log("init", "stderr").contains("HTTP remote state endpoint"));
    assert_eq!(files_below(&context.path("app")), sources);
}

#[test]
#[ignore = "slow"]
fn a_stack_leaves_evidence_for_every_root_under_one_run_id() {
    let context = &CliContext::new("terraform");
    build_diamond(context);
    context.write("db.create", "exit 1");
    stack(context, "RULES_TERRAFORM_EVIDENCE=first plan").passes();
    assert_eq!(Run::only(context, "first/db/run").json("driver_result.json")["status"], "waiting");

    stack(context, "RULES_TERRAFORM_EVIDENCE=second apply -auto-approve").exits(1);
    let runs =
        ["net", "db", "cache", "app"].map(|name| Run::only(context, &format!("second/{name}/run")));
    assert_eq!(
        runs.each_ref().map(|run| run.json("driver_result.json")["status"].clone()),
        ["ok", "error", "ok", "skipped"]
    );
    assert!(runs.iter().all(|run| run.0.file_name() == runs[0].0.file_name()));
    assert!(runs[1].log("apply", "stderr").contains("local-exec provisioner error"));
    assert!(runs[2].log("plan", "stdout").contains("1 to add"));
    assert_eq!(runs[2].json("driver_result.json")["outputs"]["id"]["value"], "cache(net())");
    assert_eq!(
        runs[2].json("inputs_tfvars.json")["from"],
        json!({"net": {"target": "//net:run", "output": "id"}})
    );
}

#[test]
fn a_secret_split_across_two_reads_is_masked_and_a_terminal_is_not_captured() {
    let context = CliContext::new("terraform");
    // No real engine can be made to pause in the middle of a word.
    context.wrap_engine(
        r#"if [ "$1" = plan ]; then printf 'before PLANTED-'; sleep 0.3; echo 'SECRET after'; else engine "$@"; fi"#,
    );
    context.root("app", "variable \"a\" { sensitive = true }", Module::new());
    context.build(APP);
    context
        .run(APP, "RULES_TERRAFORM_EVIDENCE=piped TF_VAR_a=PLANTED-SECRET plan")
        .passes()
        .says("before PLANTED-SECRET after");
    assert_eq!(
        Run::only(&context, "piped/app/run").log("plan", "stdout"),
        "before (redacted) after\n"
    );

    let mut terminal = Terminal::start(context.binary(APP, "RULES_TERRAFORM_EVIDENCE=seen plan"));
    assert!(terminal.child.wait().unwrap().success());
    assert_eq!(
        Run::only(&context, "seen/app/run").step("plan")["stdout"],
        json!({"withheld": "the step talked to a terminal"})
    );

    context.write("occupied", "");
    snapshot!(context, context.run(APP, "RULES_TERRAFORM_EVIDENCE=occupied apply"), @r"
    exit code: 1
    --- stderr
    error: cannot write evidence: cannot create [WORKSPACE]/occupied/app/run/[RUN ID]: Not a directory (os error 20)
      fix: point RULES_TERRAFORM_EVIDENCE at a writable directory
    ");
}

fn a_secret_that_only_state_still_knows_is_masked(context: &CliContext) {
    root(context, "app", &[]);
    append(
        context,
        "app",
        r#"variable "password" { sensitive = true }
        resource "terraform_data" "login" { input = var.password }
        output "url" { value = "db://${nonsensitive(var.password)}" }"#,
    );
    root(context, "plain", &[]);
    build_stack(context, &["app", "plain"]);
    context.build(APP);
    context.write("broken.tfvars", "password = \"PLANTED-BROKEN\" oops\n");
    let mut number = 0;
    let mut run = |program: &str, line: &str| {
        number += 1;
        let outcome = context.run(program, &format!("RULES_TERRAFORM_EVIDENCE=e{number} {line}"));
        let all = Run(context.path(&format!("e{number}"))).everything();
        assert!(all.contains("driver_result") && !all.contains("PLANTED"), "{line}\n{all}");
        outcome
    };
    run(STACK, "TF_VAR_password=PLANTED-OLD apply -auto-approve").passes().never_says("PLANTED");
    stack(context, "TF_VAR_password=PLANTED-NEW plan").passes().says("0 1 0").never_says("PLANTED");
    run(STACK, "output").passes().says("url = <sensitive>").never_says("PLANTED");
    run(STACK, "plan -var-file=broken.tfvars").exits(1);
    for line in [
        "show",
        "state list",
        "TF_CLI_ARGS_plan=-json TF_VAR_password=PLANTED-NEW plan",
        "TF_VAR_password=PLANTED-NEW plan",
    ] {
        run(APP, line).passes();
    }
}

#[test]
fn evidence_changes_nothing_about_a_saved_plan_whose_backend_settings_are_gone() {
    let context = CliContext::new("terraform");
    context.root(
        "app",
        "terraform {\nbackend \"http\" {}\n}\noutput \"a\" { value = 1 }",
        Module::new(),
    );
    context.build(APP);
    context
        .run(APP, "TF_CLI_ARGS_init=-backend-config=address=$URL/state/app plan -out=tfplan")
        .passes();
    context.run(APP, "RULES_TERRAFORM_EVIDENCE=evidence apply tfplan").passes().never_says("Error");
    let result = Run::only(&context, "evidence/app/run").json("driver_result.json");
    assert_eq!((&result["status"], &result["outputs"]), (&"ok".into(), &Value::Null));
}

#[test]
fn an_interrupt_while_reading_an_upstream_leaves_a_result() {
    let context = CliContext::new("terraform");
    root(&context, "net", &[]);
    root(&context, "app", &["net"]);
    context.build(APP);
    let (asked, released) = (context.path("asked"), context.path("released"));
    context.remote.intercept(move |_| {
        fs_err::write(&asked, "").unwrap();
        wait_until("the signal", || released.exists());
        None
    });
    let mut child = context
        .binary(APP, "RULES_TERRAFORM_EVIDENCE=evidence plan")
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the upstream's request", || context.path("asked").exists());
    send(&child, libc::SIGTERM, false);
    context.write("released", "");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(
        Run::only(&context, "evidence/app/run").json("driver_result.json")["status"],
        "interrupted"
    );
}

#[test]
#[ignore = "slow"]
fn a_secret_that_is_typed_mistyped_or_replaced_stays_out() {
    let context = CliContext::new("terraform");
    let file = context.path("secret.tfvars");
    let main = format!(
        "variable \"pw\" {{ sensitive = true }}\noutput \"o\" {{ value = nonsensitive(var.pw) }}\n\
         resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{ command = \"echo 'pw = 123456' > {}\" }}\n}}\n",
        file.display()
    );
    context.root("app", &main, Module::new());
    context.build(APP);
    context.write("typed", "PLANTED-22\n");
    context.write("secret.tfvars", "pw = \"PLANTED-22\"\n");
    for line in [
        "plan",
        "plan -input=false -var pw PLANTED-22",
        "plan -input=false -var pw:PLANTED-22",
        "plan -input=false -var 'pw =PLANTED-22'",
        "plan -input=false -vra=pw=PLANTED-22",
        "plan -input=false pw=PLANTED-22",
        "plan -input=false -var pw= PLANTED-22",
        "plan -input=false -var pw = PLANTED-22",
        "plan -input=false '-var pw=PLANTED-22'",
        "plan -input=false -pw=PLANTED-22",
        "plan -input=false -var PLANTED-22",
        "apply -auto-approve -var-file=secret.tfvars",
    ] {
        let mut command = context.binary(APP, &format!("RULES_TERRAFORM_EVIDENCE=evidence {line}"));
        command.stdin(fs_err::File::open(context.path("typed")).unwrap().into_file());
        let outcome = Outcome::from_output(line, &command.output().unwrap());
        if !line.contains("-input=false") {
            outcome.passes().says("PLANTED-22");
        }
        let evidence = Run::only(&context, "evidence/app/run").everything();
        assert!(!evidence.contains("PLANTED"), "{line}: {evidence}");
        context.remove("evidence");
    }
}
