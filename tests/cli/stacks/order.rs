//! Order, honest plans, approvals and failures.

use super::*;
use support::{Terminal, files_below};

with_both_engines!(
    a_diamond_is_planned_applied_and_destroyed_in_order,
    #[ignore = "slow"]
    a_plan_waits_for_outputs_that_are_about_to_change
);

fn a_diamond_is_planned_applied_and_destroyed_in_order(context: &CliContext) {
    build_diamond(context);
    snapshot!(context, stack(context, "graph"), @r#"
    exit code: 0
    --- stdout
    flowchart TD
      n0["//net:run"]
      n1["//db:run"]
      n2["//cache:run"]
      n3["//app:run"]
      n0 -->|"net"| n1
      n0 -->|"net"| n2
      n1 -->|"db"| n3
      n2 -->|"cache"| n3
    "#);
    snapshot!(context, summary(stack(context, "plan -detailed-exitcode").exits(2)), @r"
    ROOT         RESULT                            ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run    changes                               1        0          0  [TIME]  empty state, 1 output to change
    //db:run     waiting on //net:run                  1        0          0  [TIME]  preview, empty state, 1 output to change
    //cache:run  waiting on //net:run                  1        0          0  [TIME]  preview, empty state, 1 output to change
    //app:run    waiting on //db:run, //cache:run      1        0          0  [TIME]  preview, empty state, 1 output to change
    ");

    // Each ends only once the other has started.
    context.write("db.create", &waiting_script(context, "db.started", "[ ! -e cache.started ]"));
    context.write("cache.create", &waiting_script(context, "cache.started", "[ ! -e db.started ]"));
    let applied = stack(context, "apply -auto-approve -jobs=2");
    applied.passes().says("//db:run | Apply complete!");
    snapshot!(context, summary(&applied), @r"
    ROOT         RESULT   ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run    applied      1        0          0  [TIME]  empty state, 1 output to change
    //db:run     applied      1        0          0  [TIME]  empty state, 1 output to change
    //cache:run  applied      1        0          0  [TIME]  empty state, 1 output to change
    //app:run    applied      1        0          0  [TIME]  empty state, 1 output to change
    ");
    assert!(applied.stdout.lines().all(|line| line.starts_with("//") && line.contains(" |")));
    let events = take_events(context);
    assert_eq!((&*events[0], &*events[3]), ("create net", "create app"));

    stack(context, "plan -detailed-exitcode").passes().says("//app:run no changes 0 0 0");
    let outputs: serde_json::Value =
        serde_json::from_str(&stack(context, "output -json").passes().stdout).unwrap();
    assert_eq!(outputs["//app:run"]["id"]["value"], "app(db(net()),cache(net()))");
    assert_eq!(
        stack(context, "output -only=//db:run").passes().stdout,
        "//db:run | id = \"db(net())\"\n"
    );

    stack(context, "plan -destroy -only=//net:run")
        .passes()
        .says("//net:run changes 0 0 1")
        .says("//db:run depends on //net:run, and is not being destroyed");
    stack(context, "destroy -auto-approve -jobs=1").passes().says("//net:run destroyed 0 0 1");
    assert_eq!(take_events(context), ["destroy app", "destroy cache", "destroy db", "destroy net"]);
    assert_eq!(files_below(&context.home.path().join(".local")), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn a_failure_midway_skips_its_dependents_and_a_rerun_converges() {
    let context = &CliContext::new("tofu");
    build_diamond(context);
    context.write(
        "db.create",
        &waiting_script(context, "db.started", "[ ! -e cache.started ]")
            .replace("exit 0", "exit 1"),
    );
    // The cache is still being created when the database's failure is saved.
    context.write("cache.create", &waiting_script(context, "cache.started", "[ ! -e db.saved ]"));
    let (started, saved) = (context.path("db.started"), context.path("db.saved"));
    context.remote.intercept(move |request| {
        if request.method == "UNLOCK" && request.path == "/state/db" && started.exists() {
            fs_err::write(&saved, "").unwrap();
        }
        None
    });
    let failed = stack(context, "apply -auto-approve");
    failed.exits(1).says("//db:run | Error: local-exec provisioner error");
    snapshot!(context, summary(&failed), @r"
    ROOT         RESULT                       ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run    applied                          1        0          0  [TIME]  empty state, 1 output to change
    //db:run     failed                           -        -          -  [TIME]  empty state
    //cache:run  applied                          1        0          0  [TIME]  empty state, 1 output to change
    //app:run    skipped because of //db:run      -        -          -  -
    ");
    assert_eq!(take_events(context), ["create net", "create cache"]);
    context.remove("db.create");
    stack(context, "apply -auto-approve")
        .passes()
        .says("//net:run no changes")
        .says("//db:run applied 1 0 1");
    assert_eq!(take_events(context), ["create db", "create app"]);

    // By the second try, the outputs that the app was made from are gone.
    context.write("net.destroy", "exit 1");
    stack(context, "destroy -auto-approve")
        .exits(1)
        .says("//db:run destroyed")
        .says("//net:run failed");
    context.remove("net.destroy");
    stack(context, "destroy -auto-approve")
        .passes()
        .says("//app:run no changes")
        .says("//net:run destroyed");
}

fn a_plan_waits_for_outputs_that_are_about_to_change(context: &CliContext) {
    root(context, "net", &[]);
    root(context, "db", &["net"]);
    root(context, "dns", &[]);
    context.declare("//dns:run", binary(&[]).after("//db:run"));
    build_stack(context, &["net", "db", "dns"]);
    stack(context, "plan -only=//db:run").passes().says("//db:run waiting on //net:run");
    stack(context, "apply -auto-approve -only=//db:run")
        .exits(1)
        .says("fix: bazel run //net:run -- apply");
    stack(context, "apply -auto-approve").passes();
    assert_eq!(take_events(context), ["create net", "create db", "create dns"]);

    // A change that leaves the output alone holds nothing up.
    append(context, "net", "resource \"terraform_data\" \"b\" {}");
    append(context, "db", "resource \"terraform_data\" \"b\" {}");
    context.build(STACK);
    context.build("//db:run");
    stack(context, "plan -out=plans").passes().says("//db:run changes 1 0 0");
    assert_eq!(
        files_below(&context.path("plans")),
        [
            "db/run.tfplan",
            "dns/run.tfplan",
            "net/run.tfplan",
            "review.json",
            "summary.json",
            "summary.md"
        ]
    );
    context.run("//db:run", "apply plans/db/run.tfplan").passes().says("1 added");

    context.edit("net/main.tf", "net()", "other()");
    stack(context, "plan -out=plans -detailed-exitcode")
        .exits(2)
        .says("//db:run waiting on //net:run")
        .says("\"db(net())\" -> (known after apply)");
    assert_eq!(
        files_below(&context.path("plans")),
        [
            "db/run.preview",
            "dns/run.tfplan",
            "net/run.tfplan",
            "review.json",
            "summary.json",
            "summary.md"
        ]
    );
    stack(context, "apply -auto-approve")
        .passes()
        .says("//db:run applied 0 1 0")
        .says("db(other())");
}

#[test]
fn each_plan_is_shown_and_approved_by_itself_on_a_terminal() {
    let context = CliContext::new("terraform");
    root(&context, "net", &[]);
    root(&context, "db", &["net"]);
    root(&context, "app", &["db"]);
    build_stack(&context, &["net", "db", "app"]);
    stack(&context, "apply")
        .exits(1)
        .says("fix: pass -auto-approve")
        .says("//net:run not approved");
    snapshot!(context, stack(&context, "apply -input=false"), @r"
    exit code: 1
    --- stderr
    error: with -input=false nobody can approve the plans
      fix: add -auto-approve
    ");
    snapshot!(context, stack(&context, "plan -target=a"), @r"
    exit code: 1
    --- stderr
    error: unexpected argument '-target' found
      fix: give a flag that concerns one root to that root's own binary, and set variables with -var-file or TF_VAR_<name>. -help lists the stack's flags
    ");
    snapshot!(context, stack(&context, "plan -only=//typo"), @r"
    exit code: 1
    --- stderr
    error: -only=//typo matches no root of the stack
      fix: give //dir/... or one of //app:run, //db:run, //net:run
    ");
    assert!(context.remote.state("net").is_none());

    let mut terminal = Terminal::start(context.binary(STACK, "apply"));
    terminal.answer("Apply this plan to //net:run? It has 1 to add", "");
    assert!(
        terminal.shows("terraform_data.a will be created") && terminal.shows("planning //net:run")
    );
    // What is applied is the plan that was shown, whatever happens to the sources meanwhile.
    context.edit("net/main.tf", "net()", "edited()");
    terminal.answer("approves: ", "yes\n");
    terminal.answer("Apply this plan to //db:run?", "no\n");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
    terminal.answer("skipped because of //db:run  ", "");
    assert!(terminal.shows("1 of 3 done") && !terminal.shows("Saved the plan"));
    assert!(
        context.remote.state("net").unwrap().contains("net()")
            && context.remote.state("db").is_none()
    );
}

#[test]
#[ignore = "slow"]
fn a_hundred_roots_are_applied_in_order() {
    let context = CliContext::new("tofu");
    let names: Vec<_> = (0..100).map(|number| format!("r{number}")).collect();
    for (number, name) in names.iter().enumerate() {
        let parent = number.checked_sub(1).map(|number| &*names[number / 2]);
        root(&context, name, parent.as_slice());
    }
    build_stack(&context, &names.iter().rev().map(String::as_str).collect::<Vec<_>>());
    context.test(STACK_TEST, "").passes();
    stack(&context, "apply -auto-approve -jobs=8").passes().says("//r99:run applied 1 0 0");
    assert_eq!(take_events(&context).len(), 100);
    assert!(context.remote.state("r99").unwrap().contains("r99(r49(r24(r11(r5(r2(r0()))))))"));
}

#[test]
fn the_flags_in_the_environment_are_those_of_the_command_that_was_typed() {
    let context = CliContext::new("terraform");
    root(&context, "app", &[]);
    append(
        &context,
        "app",
        "variable \"size\" { default = 1 }\nresource \"terraform_data\" \"b\" { input = var.size }",
    );
    build_stack(&context, &["app"]);
    let flags =
        "TF_CLI_ARGS_plan=-destroy 'TF_CLI_ARGS_apply=-var size=77 -auto-approve -parallelism=1'";
    stack(&context, &format!("{flags} apply -auto-approve=true"))
        .passes()
        .says("applied 2 0 0")
        .says("77");
    stack(&context, "TF_CLI_ARGS_destroy=-target=terraform_data.b destroy -auto-approve")
        .passes()
        .says("destroyed 0 0 1");
    stack(&context, "TF_CLI_ARGS=-target=terraform_data.a apply -auto-approve")
        .passes()
        .says("no changes");
    stack(&context, "TF_CLI_ARGS_apply=-state=x apply -auto-approve")
        .exits(1)
        .says("cannot pass on -state");
}
