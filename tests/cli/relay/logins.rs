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

const CREDENTIALS: &str =
    r#"echo '{"Version": 1, "AccessKeyId": "testing", "SecretAccessKey": "not-a-real-secret"}'"#;

/// A root whose backend runs `script` for each login. In the script, `$0.notes` is an empty file.
struct Login {
    context: CliContext,
    notes: String,
    _moto: Moto,
}

impl Login {
    fn with(script: &str) -> Self {
        let moto = Moto::start(&TOOLBOX).unwrap();
        let mut context = CliContext::new("tofu");
        let mut environment = moto.environment();
        environment.retain(|(name, _)| !name.to_string_lossy().contains("ACCESS_KEY"));
        context.add_environment(environment);
        prepare(&context, 6, SERVER);
        context.write("app/backend.tf", BACKEND);
        context.build(APP);

        let helper = context.home.path().join("login").display().to_string();
        context.write_script(&helper, &format!("{script}\n{CREDENTIALS}\n"));
        let notes = format!("{helper}.notes");
        context.write(&notes, "");
        let config = context.home.path().join(".aws/config").display().to_string();
        context.write(&config, &format!("[default]\ncredential_process = {helper}\n"));
        Self { context, notes, _moto: moto }
    }
}

#[test]
fn a_helper_can_ask_on_the_terminal() {
    every_question_can_be_seen_and_the_relay_adds_none("read code </dev/tty");
}

#[test]
fn a_helper_can_ask_on_stdin() {
    every_question_can_be_seen_and_the_relay_adds_none("read code");
}

fn every_question_can_be_seen_and_the_relay_adds_none(read: &str) {
    let Login { context, notes, .. } = &Login::with(&format!(
        r#"printf 'Code %s: ' $(wc -l < "$0.notes") >&2
        {read} || exit 1
        echo "$code" >> "$0.notes""#
    ));
    let line = format!("{} apply", processes::start_log(context));
    let mut terminal = Terminal::start(context.binary(APP, &line));
    // One is for the hidden `init`, and one for the apply.
    terminal.answer("Code 0: ", "first\n");
    terminal.answer("Code 1: ", "second\n");
    terminal.answer("Enter a value:", "yes\n");
    terminal.answer("Apply complete!", "");
    assert!(terminal.child.wait().unwrap().success());
    assert_eq!(context.read(notes), "first\nsecond\n");
    Processes::read(context).assert_relayed();
}

#[test]
fn a_helper_that_keeps_printing_is_seen() {
    let Login { context, notes, .. } = &Login::with(
        r#"printf 'Open the page and enter ABCD ' >&2
        while [ ! -s "$0.notes" ]; do printf . >&2; sleep 0.1; done"#,
    );
    let mut terminal = Terminal::start(context.binary(APP, "plan"));
    terminal.answer("enter ABCD", "");
    context.write(notes, "entered");
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn the_relay_does_not_repeat_a_slow_login() {
    let Login { context, notes, .. } = &Login::with(r#"echo login >> "$0.notes"; sleep 3"#);
    ours(context, APP, "plan -lock=false").relayed().passes().says("1 to add");
    // One is for the hidden `init`, and one for the plan.
    assert_eq!(context.read(notes), "login\nlogin\n");
}

/// On a busy machine, `init` may take so long that the relay does not try its pull.
fn prepare_without_init(context: &CliContext) {
    prepare(context, 6, SERVER);
    context.write("app/backend.tf", "");
    context.build(APP);
}

#[test]
fn a_pull_that_is_given_up_can_clean_up_first() {
    let context = &CliContext::new("terraform");
    let lock = context.scratch.path().join("helper.lock");
    let helper = format!("trap 'sleep 0.1; rmdir {0}' INT; mkdir {0}; sleep 600", lock.display());
    context.wrap_engine(&format!(
        "if [ \"$1\" = state ]; then sh -c \"{helper}\"; exit 1; fi\n[ ! -e {} ] && engine \"$@\"",
        lock.display()
    ));
    prepare_without_init(context);
    ours(context, APP, "plan -lock=false").relayed().passes().says("1 to add");
}

#[test]
fn a_pull_that_hangs_is_ended_with_all_that_it_has_started() {
    let context = &CliContext::new("terraform");
    let notes = context.scratch.path().join("helper.pid").display().to_string();
    context.wrap_engine(&format!(
        "if [ \"$1\" = state ]; then sleep 600 & echo $! > {notes}; wait; fi\nengine \"$@\""
    ));
    prepare_without_init(context);
    ours(context, APP, "plan").relayed().passes().says("1 to add");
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
