//! A unit's `errors` block.

use super::*;

const STATE: &str = "state/live/app.tfstate";

fn retry(pattern: &str) -> String {
    format!(
        "errors {{\n  retry \"a\" {{\n    retryable_errors = [\"{pattern}\"]\n    max_attempts = 2\n    sleep_interval_sec = 0\n  }}\n}}"
    )
}

const IGNORE: &str = "errors {\n  ignore \"a\" {\n    ignorable_errors = [\".*\"]\n    signals = { alert = true }\n  }\n}";

/// Its apply fails unless there is a file `tried`, which it then makes. `more` goes into the module.
fn write_flaky(context: &CliContext, errors: &str, more: &str) -> Binary {
    write_shared(context);
    let tried = context.path("tried").display().to_string();
    let flaky = format!(
        "resource \"terraform_data\" \"flaky\" {{\n  input = terraform_data.a.output\n  provisioner \"local-exec\" {{ command = \"test -e {tried} || {{ touch {tried}; false; }}\" }}\n}}\n"
    );
    let more = more.replace("TRIED", &tried);
    context.root("modules/echo", &format!("{ECHO}{flaky}{more}"), Module::new());
    context.declare(STACK, Stack::new([APP]));
    write_unit(context, "app", "", errors, &[])
}

fn start_over(context: &CliContext) {
    context.remove("tried");
    context.remove(STATE);
}

with_both_engines!(an_apply_that_fails_once_goes_on_from_a_new_plan);

fn an_apply_that_fails_once_goes_on_from_a_new_plan(context: &CliContext) {
    let binary = write_flaky(context, &retry(".*local-exec.*"), "");
    context.native_terragrunt("live", "run --all --non-interactive -- apply").passes();
    context.write_script("live/app/check.sh", "true");
    context.declare(APP, binary.plan_check("check.sh").input("text", "given"));
    context.build_and_run(STACK, "plan").passes();
    for line in ["apply -auto-approve", "apply review"] {
        start_over(context);
        if line == "apply review" {
            context.run(STACK, "plan -out=review").passes();
        }
        let outcome = context.run(STACK, line);
        outcome.passes().says("within the approved one").says(&format!("{APP} applied 2"));
        assert_eq!(outcome.stderr.matches("check.sh passed").count(), 2, "{outcome}");
        let state = context.read(STATE);
        assert!(state.contains("given") && !state.contains("unset") && !state.contains("tainted"));
    }
}

#[test]
fn a_new_plan_that_does_more_is_checked_and_needs_approval() {
    let context = &CliContext::new("terraform");
    let more =
        "resource \"terraform_data\" \"surprise\" { count = fileexists(\"TRIED\") ? 1 : 0 }\n";
    // The engine would notice that a function's result has changed during the apply.
    let more =
        more.replace("fileexists(\"TRIED\")", "length(fileset(dirname(\"TRIED\"), \"tried\")) > 0");
    let binary = write_flaky(context, &retry(".*local-exec.*"), &more);
    context.build_and_run(STACK, "plan -out=review").passes();
    let outcome = context.run(STACK, "apply review -auto-approve");
    outcome.exits(1).says("goes beyond the approved one").says("nobody has approved it");
    assert!(!context.read(STATE).contains("index_key"));

    start_over(context);
    context.write_script("live/app/veto.sh", "! grep -q 'surprise\\[0' \"$1\"");
    context.declare(APP, binary.plan_check("veto.sh"));
    context.build_and_run(APP, "apply -auto-approve").exits(1).says("vetoed by");
    assert!(!context.read(STATE).contains("index_key"));
}

#[test]
fn an_init_that_fails_is_tried_again() {
    let context = &CliContext::new("terraform");
    let mend = hook(
        "error",
        "init",
        &format!("rm -f {} ${{get_terragrunt_dir()}}/../../{STATE}", context.path(STATE).display()),
    )
    .replace("}\n", "  on_errors = [\".*\"]\n}\n");
    write_shared(context);
    write_unit(context, "app", &mend, &retry(".*state.*"), &[]);
    context.write(STATE, "no state");
    context.native_terragrunt("live/app", "plan").passes();
    context.write(STATE, "no state");
    context.build_and_run(APP, "plan").passes().says("retryable error").says("1 to add");
}

#[test]
fn an_ignored_failure_ends_as_natively_and_stays_in_sight() {
    let context = &CliContext::new("terraform");
    let binary = write_flaky(context, IGNORE, "");
    let signals = "live/app/error-signals.json";
    context.native_terragrunt("live/app", "apply -auto-approve").passes();
    let native = context.read(signals);
    context.remove(signals);
    start_over(context);
    context.build_and_run(APP, "apply -auto-approve").passes().says("errors block ignores");
    assert_eq!(context.read(signals), native);
    let broken = "plan -detailed-exitcode -var=unknown=1";
    assert_eq!(context.run(APP, broken).code, context.native_terragrunt("live/app", broken).code);

    start_over(context);
    let takes = "dependency \"a\" {\n  config_path = \"../app\"\n}\ninputs = dependency.a.outputs";
    write_unit(context, "net", "", takes, &[APP]);
    context.declare(STACK, Stack::new([APP, NET]));
    let outcome = context.build_and_run(STACK, "apply -auto-approve -summary=summary.md");
    outcome.passes().says(&format!("{APP} failed, ignored")).says(&format!("{NET} applied"));
    assert!(context.read("summary.md").contains("ignores the failure"));

    // A veto is no error of the unit's.
    write_unit(
        context,
        "app",
        &hook("before", "apply", "terraform apply -auto-approve"),
        IGNORE,
        &[],
    );
    context.write_script("live/app/veto.sh", "false");
    context.declare(APP, binary.plan_check("veto.sh"));
    context.build_and_run(APP, "apply -auto-approve").exits(1).says("vetoed");
}
