//! Reads whose address only the engine can work out.

use super::{
    STACK, append, assert_settled, build_stack, inferred_order::reading, plain_root, read_json,
    root, stack, summary, take_events,
};
use support::fixture::*;

with_both_engines!(a_plan_tells_what_it_has_read_and_no_reader_ends_stale);

/// A read of the root `name`, which passes its output `id` on as its own.
fn hidden_read(name: &str) -> String {
    reading(name).replace("state/", "state/${substr(plantimestamp(), 0, 0)}")
        + &format!("output \"id\" {{ value = data.terraform_remote_state.{name}.outputs.id }}\n")
}

fn write_net(context: &CliContext, id: &str) {
    plain_root(context, "net", &format!("output \"id\" {{ value = \"{id}\" }}"));
}

/// The labels sort against the order: `a` reads `b`, which reads `net`.
fn build_chain(context: &CliContext) {
    plain_root(context, "a", &hidden_read("b"));
    plain_root(context, "b", &hidden_read("net"));
    write_net(context, "first");
    build_stack(context, &["a", "b", "net"]);
}

fn a_plan_tells_what_it_has_read_and_no_reader_ends_stale(context: &CliContext) {
    build_chain(context);
    // The first plan of `a` fails, since `b` has no state yet.
    stack(context, "apply -auto-approve -jobs=1").passes().says("it may lack a state");
    assert_settled(context, &["a"]);

    write_net(context, "second");
    context.build(STACK);
    snapshot!(context, summary(stack(context, "plan -jobs=1 -out=review").passes()), @r"
    ROOT       RESULT                ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run  changes                   0        0          0  [TIME]  1 output to change
    //a:run    waiting on //b:run        0        0          0  [TIME]  preview, 1 output to change
    //b:run    waiting on //net:run      0        0          0  [TIME]  preview, 1 output to change
    ");
    assert!(
        !context.path("review/a/run.tfplan").exists()
            && !context.path("review/b/run.tfplan").exists()
    );

    // Without its upstream, `a` has no changes.
    stack(context, "apply review -auto-approve -jobs=1")
        .passes()
        .says("its plan is dropped, because it has turned out to depend on //b:run");
    assert!(context.remote.state("a").unwrap().contains("second"));
    assert_settled(context, &["a", "b"]);
}

#[test]
fn only_the_roots_that_have_really_read_a_failed_one_are_skipped() {
    let context = &CliContext::new("terraform");
    build_chain(context);
    root(context, "other", &[]);
    // Only the apply can tell this address.
    plain_root(context, "late", &hidden_read("net").replace("plantimestamp", "timestamp"));
    build_stack(context, &["a", "b", "late", "net", "other"]);
    context.write("other.create", "exit 1");
    stack(context, "apply -auto-approve")
        .fails()
        .says("//a:run applied")
        .says("//late:run skipped because of //other:run");

    context.remove("other.create");
    append(context, "net", "resource \"terraform_data\" \"bad\" { input = file(\"missing\") }");
    context
        .build_and_run(STACK, "apply -auto-approve")
        .fails()
        .says("//other:run applied")
        .says("//a:run skipped because of //net:run")
        .says("//b:run skipped because of //net:run");
}

#[test]
#[ignore = "slow"]
fn a_saved_plan_keeps_its_place_and_a_destroy_learns_the_order_from_state() {
    let context = &CliContext::new("tofu");
    for (name, upstream) in [("a", None), ("b", Some("c")), ("c", Some("a"))] {
        root(context, name, &[]);
        if let Some(upstream) = upstream {
            append(context, name, &hidden_read(upstream).replace("output \"id", "output \"read"));
        }
    }
    build_stack(context, &["a", "b", "c"]);
    stack(context, "apply -auto-approve -jobs=1").passes();
    assert_eq!(take_events(context), ["create a", "create c", "create b"]);

    append(
        context,
        "c",
        "resource \"terraform_data\" \"more\" {\nprovisioner \"local-exec\" { command = \"exit 1\" }\n}",
    );
    context.build_and_run(STACK, "plan -out=review").passes();
    assert_eq!(read_json(context, "review/review.json")["roots"]["//b:run"]["reads"][0], "//c:run");
    stack(context, "apply review").fails().says("//b:run skipped because of //c:run");

    stack(context, "destroy -only=//c:run -auto-approve=false")
        .fails()
        .says("warning: //b:run depends on //c:run, and is not being destroyed")
        .says("Take care: //b:run depends on //c:run");
    stack(context, "destroy -auto-approve").passes();
    assert_eq!(take_events(context), ["destroy b", "destroy c", "destroy a"]);
}

#[test]
fn reads_gives_the_order_and_fails_a_plan_that_reads_another_root() {
    let context = &CliContext::new("terraform");
    build_chain(context);
    let declare = |name: &str, upstream: &str| {
        context.declare(
            &format!("//{name}:run"),
            Binary::new(":module").reads(&format!("//{upstream}:run")),
        );
    };
    declare("a", "b");
    context.build(STACK);
    snapshot!(context, stack(context, "graph").passes().says("//b:run: b/main.tf:").stdout, @r#"
    flowchart TD
      n0["//a:run"]
      n1["//b:run"]
      n2["//net:run"]
      n1 -->|"state"| n0
      unknown1(("?")) -.->|"state"| n1
    "#);
    declare("b", "net");
    context.build_and_run(STACK, "plan").passes().says("//a:run waiting on //b:run");
    stack(context, "apply -auto-approve").passes().never_says("planned again");

    declare("a", "net");
    context
        .build_and_run(STACK, "plan -out=review")
        .fails()
        .says("its plan has read the state of //b:run, which is not among its reads");
    assert!(!context.path("review/a/run.tfplan").exists());
}

#[test]
fn a_destroy_goes_by_what_was_applied_even_if_the_files_now_say_otherwise() {
    let context = &CliContext::new("terraform");
    root(context, "net", &[]);
    root(context, "app", &[]);
    append(
        context,
        "app",
        &(reading("net") + "output \"net\" { value = data.terraform_remote_state.net.outputs.id }"),
    );
    build_stack(context, &["app", "net"]);
    stack(context, "apply -auto-approve").passes();

    let sound = context.read("app/main.tf");
    for (old, new) in [
        ("state/net", "state/nett"),
        ("data \"terraform_remote_state", "data \"terraform_remote_stat"),
    ] {
        context.write("app/main.tf", &sound.replace(old, new));
        context
            .build_and_run(STACK, "destroy -auto-approve")
            .fails()
            .says("//net:run skipped because of //app:run");
    }
}
