//! A root's own binary, and a plan test.

use super::*;

#[test]
fn each_command_logs_in_once_for_what_it_can_do() {
    let context = &CliContext::new("tofu");
    root(context, "app", "resource \"terraform_data\" \"a\" {}\n", "echo {}");
    context.build(APP);
    for (line, expected) in [
        ("version", None),
        ("fmt", None),
        ("apply -help", None),
        ("plan", Some("plan")),
        ("apply -auto-approve", Some("apply")),
        ("state list", Some("plan")),
        ("state rm terraform_data.a", Some("apply")),
        ("init -backend=false", Some("plan")),
        ("init", Some("apply")),
    ] {
        context.run(APP, line).passes();
        let expected = Vec::from_iter(expected.map(|access| format!("{APP} {access}")));
        assert_eq!(take_logins(context), expected, "{line}");
    }
}

#[test]
fn its_variables_beat_the_callers_and_env_beats_them() {
    let context = &CliContext::new("tofu");
    let script = printing(r#"{"A": "login", "B": "login", "C": null, "D": "saw-$B-$C"}"#);
    let binary = root(
        context,
        "app",
        &running("echo got $A $B ${C-none} $D $F").replace("${", "$${"),
        &script,
    );
    context.declare(APP, binary.env("B", "env"));
    let applied =
        context.build_and_run(APP, "A=caller B=caller C=caller F=caller apply -auto-approve");
    applied.passes().says("got login env none saw-env-caller caller");
}

#[test]
fn a_plan_test_logs_in_for_planning() {
    let context = &CliContext::new("tofu");
    let main =
        "variable \"who\" { sensitive = true }\noutput \"who\" { value = nonsensitive(var.who) }\n";
    root(context, "app", main, &printing(r#"{"TF_VAR_who": "role-$1"}"#));
    context.declare("//app:plan", PlanTest::new(":module").env_from("login.sh"));
    context.test("//app:plan", "").passes().says("role-plan");
}

#[test]
fn a_login_that_fails_shows_nothing_and_starts_no_engine() {
    let context = &CliContext::new("tofu");
    for (script, error) in [
        ("echo '{\"A\": \"hunter2\"}'; exit 3", "has failed with the exit code 3"),
        ("echo '{}'; echo hunter2", "its output is no JSON at line 2, column 1"),
        ("echo '{\"A\": [\"hunter2\"]}'", "member 1 is neither a string nor null"),
        ("true", "it has printed nothing"),
    ] {
        root(context, "app", "", &format!("echo hunter2 >&2; {script}"));
        let outcome = context.build_and_run(APP, "RULES_TERRAFORM_EVIDENCE=evidence plan");
        outcome.fails().says("//app:login.sh, the env_from of //app:run,").says(error);
        outcome.says("RULES_TERRAFORM_SHOW_LOGIN=plan bazel run //app:run -- plan");
        outcome.never_says("hunter2");
    }
    let advice = context.run(APP, "apply").fails().after("To see it: ");
    let shown = context.follow_advice(&format!("RULES_TERRAFORM_EVIDENCE=evidence {advice}"));
    shown.fails().says("hunter2").says("nothing else was run");
    assert_eq!(take_logins(context).last().unwrap(), "//app:run apply");
    build_stack(context, &["app"]);
    context.run(STACK, "RULES_TERRAFORM_SHOW_LOGIN=plan plan").fails().never_says("hunter2");
    assert_no_file_has(context, "evidence", "hunter2");
    assert_eq!(context.requests(), [""; 0]);

    context.set_mode("app/login.sh", 0o644);
    context.build_and_run(APP, "plan").fails().says("a script must be executable");
}

#[test]
fn it_cannot_change_what_a_stack_works_out_without_it() {
    let context = &CliContext::new("tofu");
    let main = r#"terraform {
          backend "http" {}
        }
        variable "other" { default = "net" }
        variable "plain" { default = "" }
        data "terraform_remote_state" "other" {
          count   = var.other == "net" ? 0 : 1
          backend = "http"
          config  = { address = "$URL/state/${var.other}" }
        }"#;
    let plan_with = |json: &str| {
        root(context, "app", "", &printing(json));
        context.write("app/main.tf", main);
        context.build_and_run(APP, "TF_HTTP_ADDRESS=$URL/state/app TF_WORKSPACE=default plan")
    };
    for (json, error) in [
        (r#"{"TF_WORKSPACE": "hunter2"}"#, "changes TF_WORKSPACE"),
        (r#"{"TF_WORKSPACE": null}"#, "changes TF_WORKSPACE"),
        (r#"{"TF_CLI_ARGS_plan": "-var=a=hunter2"}"#, "changes TF_CLI_ARGS_plan"),
        (r#"{"TF_DATA_DIR": "hunter2"}"#, "changes TF_DATA_DIR"),
        (r#"{"RULES_TERRAFORM_EVIDENCE": "hunter2"}"#, "changes RULES_TERRAFORM_EVIDENCE"),
        (r#"{"TF_HTTP_ADDRESS": "$URL/state/hunter2"}"#, "changes where the root keeps its state"),
        (r#"{"TF_VAR_other": "hunter2"}"#, "changes which states the root reads"),
        (r#"{"TF_VAR_plain": "hunter2"}"#, "app/main.tf:5: var.plain is not sensitive"),
    ] {
        plan_with(json).fails().says(error).never_says("hunter2");
    }
    assert_eq!(context.requests(), [""; 0]);

    let with_password = context.expand("$URL/state/app").replace("://", "://me:hunter2@");
    plan_with(&format!(r#"{{"TF_HTTP_ADDRESS": "{with_password}", "TF_WORKSPACE": "default", "TF_VAR_plain": null, "TF_VAR_undeclared": "x"}}"#))
        .passes();
}

#[test]
fn it_can_ask_on_the_terminal_unless_other_roots_may() {
    let context = &CliContext::new("tofu");
    let ask = "set -e; printf 'Code: ' > /dev/tty; read code < /dev/tty\n";
    let main = "variable \"code\" { sensitive = true }\noutput \"code\" { value = \"is ${nonsensitive(var.code)}\" }\n";
    root(context, "app", main, &(ask.to_owned() + &printing(r#"{"TF_VAR_code": "$code"}"#)));
    context.build(APP);
    let mut terminal = Terminal::start(context.binary(APP, "plan"));
    terminal.answer("Code: ", "4711\n");
    terminal.answer("is 4711", "");
    assert!(terminal.child.wait().unwrap().success());

    build_stack(context, &["app"]);
    let mut terminal = Terminal::start(context.binary(STACK, "plan"));
    terminal.answer("It has no terminal", "");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
    assert!(!terminal.shows("Code: "));
}
