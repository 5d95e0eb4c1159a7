//! Arguments and `TF_CLI_ARGS` reach the engine as they would natively.

use super::{APP, BACKEND};
use regex_lite::Regex;
use support::{Outcome, fixture::*, prefixed, start_in_own_group, wait_until};
use tf_engine::{EngineCommand, FlagKind};

with_both_engines!(
    #[ignore = "slow"]
    the_flag_table_has_all_that_the_engine_lists,
    arguments_mean_what_they_mean_natively,
    a_variable_file_may_be_a_pipe,
    a_run_waits_for_the_lock_on_local_state,
);

fn the_flag_table_has_all_that_the_engine_lists(context: &CliContext) {
    let flag = Regex::new(r"(?m)^ {1,4}-([a-z][a-z-]*)(=\S*| \S+)?").unwrap();
    let listed_command = Regex::new(r"(?m)^ {2,4}([a-z][a-z-]+) {2,}[A-Z]").unwrap();
    let (mut faults, mut flags_seen) = (Vec::new(), 0);
    for release in context.releases() {
        let help = |name: &str| {
            let line = format!("{name} -help");
            let outcome = Outcome::of(&mut context.command(&release.program, &line));
            outcome.stdout + &outcome.stderr
        };
        let mut names = vec![String::new()];
        while let Some(name) = names.pop() {
            let (command, text) = (EngineCommand::named(&name), help(&name));
            let mut fault = |what| faults.push(format!("{} {name}: {what}", release.version));
            // It hands all of its work to a plugin, for configurations of another kind.
            if name == "stacks" {
                continue;
            }
            if matches!(command, EngineCommand::Unknown | EngineCommand::UnknownState) {
                fault("the command is not known".to_owned());
            }
            let (_, commands) = text.split_once("commands:").unwrap_or_default();
            for found in listed_command.captures_iter(commands) {
                names.push(format!("{name} {}", &found[1]).trim().to_owned());
            }
            for found in flag.captures_iter(if name.is_empty() { "" } else { &text }) {
                flags_seen += 1;
                let is_shown_with_value = found.get(2).is_some_and(|value| {
                    value.as_str().starts_with('=')
                        && !["=true", "=false"].contains(&value.as_str())
                });
                match command.flag(&found[1]) {
                    None => fault(format!("-{} is not known", &found[1])),
                    Some(FlagKind::Switch) if is_shown_with_value => {
                        fault(format!("{} is taken for a switch", &found[0]));
                    }
                    Some(FlagKind::Switch) => {}
                    Some(_) if is_shown_with_value => {}
                    // The help shows some flags without their value, but the parser knows.
                    Some(_) => {
                        let line = format!("{name} -{}", &found[1]);
                        let alone = Outcome::of(&mut context.command(&release.program, &line));
                        // Some commands answer every mistake with their usage, which tells nothing.
                        if !alone.mentions("needs an argument") && !alone.mentions("Usage:") {
                            fault(format!("{} is taken to need a value", &found[0]));
                        }
                    }
                }
            }
        }
    }
    assert!(flags_seen > 200, "only {flags_seen} flags were found in the help");
    assert_eq!(faults, [""; 0]);
}

fn arguments_mean_what_they_mean_natively(context: &CliContext) {
    let main = "terraform {\nbackend \"local\" {}\n}\nvariable \"n\" { default = \"none\" }\n\
                resource \"terraform_data\" \"a\" {}\noutput \"n\" { value = var.n }\n";
    context.root("app", main, Module::new());
    context.build_and_run(APP, "import terraform_data.a --k3y").passes();
    context.native("app", "init").passes();
    context.native("app", "state show terraform_data.a").passes().says("\"--k3y\"");
    for line in [
        "TF_CLI_ARGS=-parallelism=2 plan",
        "TF_CLI_ARGS='-var n=general -compact-warnings' TF_CLI_ARGS_plan='-var n=own' plan",
        "TF_CLI_ARGS_plan=\"-var 'n=it is'\" plan",
        "plan --var n=-x --refresh=false",
        "plan -var n=a -var=n=b --",
        "plan extra",
        "show -state -json",
        "TF_CLI_ARGS=-json output",
        "state list -- terraform_data.a",
    ] {
        let (ours, native) = (context.run(APP, line), context.native("app", line));
        assert_eq!((ours.code, ours.stdout), (native.code, native.stdout), "{line}");
    }
}

fn a_variable_file_may_be_a_pipe(context: &CliContext) {
    let main = "variable \"n\" { default = 0 }\nresource \"terraform_data\" \"a\" {\ncount = var.n\ninput = fileexists(\"x${var.n}\")\n}\n";
    context.root("app", &format!("{BACKEND}{main}"), Module::new());
    context.root("other", &format!("{}{main}", BACKEND.replace("/app", "/other")), Module::new());
    context.declare("//:all", Stack::new([APP, "//other:run"]));
    context.build("//:all");
    context.build(APP);
    for (target, script, expected) in [
        (APP, r#""$@" -var-file=<(echo n=3)"#, 1),
        (APP, r#"echo n=3 | "$@" -var-file /dev/stdin"#, 1),
        (APP, r#"exec 9< <(echo n=3); TF_CLI_ARGS_plan=-var-file=/dev/fd/9 "$@""#, 1),
        ("//:all", r#""$@" -var-file=<(echo n=3)"#, 2),
        ("//:all", r#"exec 9< <(echo n=3); TF_CLI_ARGS_plan=-var-file=/dev/fd/9 "$@""#, 2),
    ] {
        let mut command = prefixed(&["bash", "-c", script, "-"], &context.binary(target, "plan"));
        let planned = Outcome::of(&mut command);
        assert_eq!(planned.passes().stdout.matches("3 to add").count(), expected, "{script}");
    }
}

#[test]
fn a_const_variable_reaches_the_steps_that_need_it() {
    let context = CliContext::new("terraform");
    let main = "variable \"channel\" {\ntype = string\nconst = true\n}\noutput \"o\" { value = var.channel }\n";
    context.root("app", &format!("{BACKEND}{main}"), Module::new());
    context.declare("//:all", Stack::new([APP]));
    context.build("//:all");
    context.build(APP);
    context.run(APP, "plan -var=channel=stable").passes().says("\"stable\"");
    context.run("//:all", "TF_CLI_ARGS_apply=-var=channel=beta apply -auto-approve").passes();
    assert!(context.remote.state("app").unwrap().contains("beta"));
}

fn a_run_waits_for_the_lock_on_local_state(context: &CliContext) {
    let marker = context.home.path().join("running");
    let command = format!("touch {0}; while [ -e {0} ]; do sleep 0.1; done", marker.display());
    let main = format!(
        "terraform {{\nbackend \"local\" {{}}\n}}\nresource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    );
    context.root("app", &main, Module::new());
    context.build(APP);
    let first = start_in_own_group(context.binary(APP, "apply -auto-approve"));
    wait_until("the provisioner", || marker.exists());
    let refused = context.run(APP, "plan");
    let mut waiting = support::Terminal::start(context.binary(APP, "plan -lock-timeout=60s"));
    wait_until("the second run", || {
        waiting.shows("Acquiring state lock") || waiting.shows("Error")
    });
    fs_err::remove_file(marker).unwrap();

    refused.exits(1).says("OperationTypeApply");
    Outcome::from_output("apply", &first.wait_with_output().unwrap()).passes();
    assert!(waiting.child.wait().unwrap().success());
    wait_until("the plan", || waiting.shows("No changes"));
    assert!(!context.path("app/.terraform.tfstate.lock.info").exists());
}

#[test]
fn tf_cli_args_are_split_by_the_engine() {
    let context = CliContext::new("terraform");
    context.root("app", "variable \"x\" {}\noutput \"o\" { value = var.x }\n", Module::new());
    context.build(APP);
    for text in [r#"-var="x=C:\dir\new""#, r"-var=x=a\ b", "-var=x=a;b", "-var=x=1 #c"] {
        let program = &context.releases().next().unwrap().program;
        let mut native = context.command(program, "plan -no-color");
        let native =
            Outcome::of(native.current_dir(context.path("app")).env("TF_CLI_ARGS_plan", text));
        let ours = Outcome::of(context.binary(APP, "plan -no-color").env("TF_CLI_ARGS_plan", text));
        let lines = ours.stderr.split_inclusive('\n');
        let of_engine: String = lines.filter(|line| !line.contains("plan: backend")).collect();
        assert_eq!((ours.stdout, of_engine), (native.stdout, native.stderr), "{text}");
    }
}
