//! An engine that answers badly or dies, and what else a member has to tell.

use super::*;
use testkit::Response;

with_both_engines!(an_ephemeral_variable_reaches_the_apply);

fn build_pair(context: &CliContext) {
    root(context, "net", &[]);
    root(context, "app", &["net"]);
    build_stack(context, &["app", "net"]);
    context.build(APP);
    context.build("//net:run");
}

#[test]
#[ignore = "slow"]
fn an_answer_that_is_empty_or_cut_short_stops_a_destroy() {
    let context = CliContext::new("terraform");
    context.wrap_engine(
        r#"case "$PWD $*" in */app\ $BROKEN*) engine "$@" | $FILTER ;; *) engine "$@" ;; esac"#,
    );
    build_pair(&context);
    stack(&context, "BROKEN=none apply -auto-approve").passes();
    take_events(&context);
    for filter in ["tail -c 0", "cut -c 1-1"] {
        let line = format!("BROKEN=show FILTER='{filter}' destroy -auto-approve");
        stack(&context, &line).exits(1).says("terraform show -json printed");
        assert_eq!(take_events(&context), [""; 0]);
    }

    // With its input gone, `app` cannot be planned, and only its state tells whether it still exists.
    context.run("//net:run", "BROKEN=none destroy -auto-approve").passes();
    let cut_short = stack(&context, "BROKEN=state FILTER='cut -c 1-40' destroy -auto-approve");
    cut_short.exits(1).says("terraform state pull printed something unexpected");
    let empty = stack(&context, "BROKEN=state FILTER='tail -c 0' destroy -auto-approve");
    empty.exits(1).never_says("no changes");
}

#[test]
fn warnings_around_the_outputs_are_passed_over_but_no_outputs_are_an_error() {
    let context = CliContext::new("terraform");
    context.wrap_engine(
        r#"[ "$1" = output ] || { engine "$@"; exit; }
        [ -z "$SILENT" ] || exit 0
        echo 'Warning: {before}'; engine "$@"; printf '\nWarning: Deprecated\n\n{ after }\n'"#,
    );
    build_pair(&context);
    stack(&context, "apply -auto-approve").passes();
    context.run(APP, "output -raw id").passes().says("app(net())");
    snapshot!(context, context.run(APP, "SILENT=1 plan"), @r"
    exit code: 1
    --- stderr
    //net:run | error: [ENGINE] output -json printed nothing
    //net:run |   fix: try that command yourself, with bazel run //net:run --
    error: the outputs of //net:run cannot be read
      fix: see the message above, and try bazel run //net:run -- output
    ");
}

#[test]
fn a_killed_engine_or_member_is_named_with_its_signal() {
    let context = CliContext::new("terraform");
    context.wrap_engine(r#"[ "$1" != apply ] || eval "kill -9 $VICTIMS"; engine "$@""#);
    build_pair(&context);
    stack(&context, "VICTIMS='$$' apply -auto-approve")
        .exits(1)
        .says("terraform was killed by SIGKILL");
    stack(&context, "VICTIMS='$PPID $$' apply -auto-approve").exits(1).says("killed by SIGKILL");
    assert_eq!(take_events(&context), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn a_dependent_says_that_its_upstream_has_unpushed_state() {
    let context = CliContext::new("terraform");
    build_pair(&context);
    stack(&context, "apply -auto-approve").passes();
    context.remote.intercept(|request| (request.method == "POST").then(|| Response::status(403)));
    context.run("//net:run", "apply -auto-approve -replace=terraform_data.a").exits(1);
    context.remote.intercept(|_| None);
    snapshot!(context, context.run(APP, "plan").passes().stderr, @r"
    //net:run | rules_terraform: the backend still lacks the state of an earlier run
    //net:run |   push it: bazel run //net:run -- state push [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/net/run/[RUN ID]/errored.tfstate
    //net:run |   or, if it is no longer needed: rm [HOME]/.local/state/rules_terraform/kept/checkout-[ID]/net/run/[RUN ID]/errored.tfstate
    rules_terraform: //app:run plan: backend http address=[URL]/state/app, workspace default
    ");
    stack(&context, "plan").says("the backend still lacks the state of an earlier run");
}

fn an_ephemeral_variable_reaches_the_apply(context: &CliContext) {
    root(context, "net", &[]);
    append(context, "net", "variable \"token\" {\ntype = string\nephemeral = true\n}");
    build_stack(context, &["net"]);
    stack(context, "TF_CLI_ARGS_apply=-var=token=abc apply -auto-approve").passes();
    stack(context, "TF_CLI_ARGS='-var token=abc -parallelism=2' destroy -auto-approve").passes();
    assert_eq!(take_events(context), ["create net", "destroy net"]);
}

#[test]
fn an_apply_cannot_be_turned_into_a_destroy_in_the_wrong_order() {
    let context = CliContext::new("terraform");
    root(&context, "net", &[]);
    root(&context, "app", &["net"]);
    build_stack(&context, &["app", "net"]);
    stack(&context, "apply -auto-approve").passes();
    take_events(&context);
    for variable in ["TF_CLI_ARGS", "TF_CLI_ARGS_apply"] {
        stack(&context, &format!("{variable}=-destroy apply -auto-approve"))
            .exits(1)
            .says("use the stack's destroy");
    }
    assert_eq!(take_events(&context), Vec::<String>::new());
}
