//! Roots that read each other's states.

use super::{
    STACK, assert_settled, build_stack, inferred_order::reading, plain_root, stack, summary,
};
use support::fixture::*;

with_both_engines!(a_cycle_is_applied_in_a_fixed_order_and_then_once_more);

/// Each has an output `own`, and an output `seen` that `seen` makes of `local.other`: the outputs of the other.
fn write_cycle(context: &CliContext, own: &str, seen: &str) {
    for (name, other) in [("a", "b"), ("b", "a")] {
        let rest = format!(
            "locals {{ other = data.terraform_remote_state.{other}.outputs }}\n\
             output \"own\" {{ value = \"{name} {own}\" }}\noutput \"seen\" {{ value = {seen} }}"
        );
        plain_root(context, name, &(reading(other) + &rest));
    }
    context.build(STACK);
}

/// A cycle cannot start from nothing, so both roots get a state first.
fn build_applied_roots(context: &CliContext) {
    for name in ["a", "b"] {
        plain_root(
            context,
            name,
            "output \"own\" { value = \"\" }\noutput \"seen\" { value = \"\" }",
        );
    }
    plain_root(
        context,
        "c",
        &(reading("a") + "output \"seen\" { value = data.terraform_remote_state.a.outputs.seen }"),
    );
    build_stack(context, &["a", "b", "c"]);
    stack(context, "apply -auto-approve").passes();
}

fn a_cycle_is_applied_in_a_fixed_order_and_then_once_more(context: &CliContext) {
    build_applied_roots(context);
    write_cycle(context, "1", "local.other.own");
    snapshot!(context, summary(stack(context, "apply -auto-approve").passes()), @r"
    ROOT     RESULT   ADDED  CHANGED  DESTROYED  TIME  ALSO
    //a:run  applied      0        0          0  [TIME]  2 outputs to change
    //b:run  applied      0        0          0  [TIME]  2 outputs to change
    //c:run  applied      0        0          0  [TIME]  1 output to change
    ");
    assert_settled(context, &["a", "b", "c"]);

    // This grows with each round.
    write_cycle(context, "1", "\"${local.other.seen}+\"");
    stack(context, "apply -auto-approve")
        .exits(2)
        .says("//a:run out of date")
        .says("break the cycle");
}

#[test]
fn after_chooses_where_a_cycle_starts() {
    let context = &CliContext::new("terraform");
    build_applied_roots(context);
    write_cycle(context, "1", "local.other.own");
    stack(context, "graph").passes().says(r#"n1 -.->|"state, in a cycle"| n0"#);
    context.declare("//a:run", Binary::new(":module").after("//b:run"));
    context.build_and_run(STACK, "plan").passes().says("//a:run waiting on //b:run");
}

#[test]
#[ignore = "slow"]
fn the_second_round_of_a_review_needs_its_own_approval_and_is_not_forgotten() {
    let context = &CliContext::new("terraform");
    build_applied_roots(context);
    write_cycle(context, "1", "local.other.own");
    stack(context, "apply -auto-approve").passes();

    context.edit("b/main.tf", "b 1", "b 2");
    context.build_and_run(STACK, "plan -out=review -only=//a:run -only=//b:run").passes();
    assert!(context.read("review/summary.md").contains("comes after it in a cycle"));
    for _ in 0..2 {
        stack(context, "apply review").exits(2).says("//a:run needs approval");
    }
    stack(context, "apply review -auto-approve")
        .passes()
        .says("//a:run applied")
        .says("//b:run applied before");
    assert_settled(context, &["a", "b"]);
    stack(context, "apply review").passes().never_says("planned again");
}
