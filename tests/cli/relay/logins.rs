//! A backend whose login helper asks the user for a code.

use super::*;
use support::Terminal;
use testkit::Moto;

const BACKEND: &str = r#"
terraform {
  backend "s3" {
    bucket         = "state"
    key            = "app"
    use_path_style = true
    use_lockfile   = true
  }
}
"#;

const HELPER: &str = r#"
count=$(cat "$0.answers" | wc -l)
printf 'Code %s: ' "$count" >&2
read code REDIRECTION || exit 1
echo "$code" >> "$0.answers"
echo '{"Version": 1, "AccessKeyId": "testing", "SecretAccessKey": "not-a-real-secret"}'
"#;

#[test]
fn a_helper_can_ask_on_the_terminal() {
    every_question_can_be_seen_and_the_relay_adds_none("</dev/tty");
}

#[test]
fn a_helper_can_ask_on_stdin() {
    every_question_can_be_seen_and_the_relay_adds_none("");
}

fn every_question_can_be_seen_and_the_relay_adds_none(redirection: &str) {
    let moto = Moto::start(&TOOLBOX).unwrap();
    let mut context = CliContext::new("tofu");
    let mut environment = moto.environment();
    environment.retain(|(name, _)| !name.to_string_lossy().contains("ACCESS_KEY"));
    context.add_environment(environment);
    let context = &context;
    prepare(context, 6, SERVER);
    context.write("app/backend.tf", BACKEND);
    context.build(APP);

    let helper = context.home.path().join("login").display().to_string();
    context.write_script(&helper, &HELPER.replace("REDIRECTION", redirection));
    context.write(&format!("{helper}.answers"), "");
    let config = context.home.path().join(".aws/config").display().to_string();
    context.write(&config, &format!("[default]\ncredential_process = {helper}\n"));

    let line = format!("{} apply", processes::start_log(context));
    let mut terminal = Terminal::start(context.binary(APP, &line));
    // One is for the hidden `init`, and one for the apply.
    terminal.answer("Code 0: ", "first\n");
    terminal.answer("Code 1: ", "second\n");
    terminal.answer("Enter a value:", "yes\n");
    terminal.answer("Apply complete!", "");
    assert!(terminal.child.wait().unwrap().success());
    assert_eq!(context.read(&format!("{helper}.answers")), "first\nsecond\n");
    Processes::read(context).assert_relayed();
}

#[test]
fn a_pull_that_hangs_is_ended_with_all_that_it_has_started() {
    let context = &CliContext::new("terraform");
    let notes = context.scratch.path().join("helper.pid").display().to_string();
    context.wrap_engine(&format!(
        "if [ \"$1\" = state ]; then sleep 600 & echo $! > {notes}; wait; fi\nengine \"$@\""
    ));
    prepare(context, 6, SERVER);
    compare(context, "plan").relayed().passes();
    let helper = context.read(&notes);
    support::wait_until("the helper's end", || !processes::is_running(helper.trim()));
}

#[test]
fn an_interrupt_of_the_hidden_init_is_no_fault_of_the_backend() {
    let context = &CliContext::new("terraform");
    context.wrap_engine("kill -INT $PPID; sleep 1; exit 1");
    context.app(&backend("app"), &[], Module::new());
    let outcome = context.build_and_run(APP, "plan");
    outcome.fails().says("interrupted").never_says("could not be initialised");
}

/// OpenTofu would ask for the variable on its stdout, which is hidden.
#[test]
fn a_hidden_step_itself_asks_nothing() {
    let context = &CliContext::new("tofu");
    let log = context.scratch.path().join("hidden.log").display().to_string();
    context.wrap_engine(&format!(
        "if [ -t 0 ] && [ ! -t 1 ]; then echo \"$1 TF_INPUT=$TF_INPUT\" >> {log}; fi\nengine \"$@\""
    ));
    let main = "variable \"file\" {}\nterraform {\n  backend \"local\" { path = var.file }\n}\n";
    context.app(main, &[], Module::new());
    context.build(APP);
    let mut terminal = Terminal::start(context.binary(APP, "plan"));
    terminal.answer("var.file", "");
    assert!(!terminal.child.wait().unwrap().success());
    assert_eq!(context.read(&log), "init TF_INPUT=0\n");
}
