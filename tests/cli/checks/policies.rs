//! Which values of a Rego rule veto a plan.

use support::{Outcome, fixture::*};

fn start() -> CliContext {
    let context = CliContext::new("terraform");
    context.write("plan.json", r#"{"errored": true}"#);
    context.write("policy/guard.rego", "");
    context.write("policy/child.rego", "package guard.deny_more\nexception(a) := a\n");
    context.declare("//policy:guard", Policy::new("guard.rego").src("child.rego"));
    context.build("//policy:guard");
    context
}

fn check(context: &CliContext, rules: &str) -> Outcome {
    context.write("policy/guard.rego", &format!("package guard\n{rules}\n"));
    context.run("//policy:guard", "plan.json")
}

#[test]
fn a_rule_vetoes_even_if_it_gives_no_message() {
    let context = &start();
    for (rules, said) in [
        ("deny if input.errored", "guard.deny gives true"),
        ("violation if input.errored", "guard.violation gives true"),
        ("deny_a_1 if input.errored", "guard.deny_a_1 gives true"),
        ("default violation_a := true", "guard.violation_a gives true"),
        (r#"deny := "no""#, r#"guard.deny gives "no""#),
        ("deny := 0", "guard.deny gives 0"),
        (r#"deny := {"msg": "no"}"#, r#"guard.deny gives {"msg":"no"}"#),
        ("deny contains 1", "guard.deny gives 1"),
        ("deny contains false", "guard.deny gives false"),
        (r#"deny contains """#, r#"guard.deny gives """#),
        (r#"deny contains ["no"]"#, r#"guard.deny gives ["no"]"#),
        (r#"deny contains {"msg": ""}"#, r#"guard.deny gives {"msg":""}"#),
        ("deny contains null", "guard.deny gives null"),
        ("deny.a contains 1\nwarn if false", r#"guard.deny gives {"a":[1]}"#),
        ("deny_a if true\nexception contains [\"b\"]", "guard.deny_a gives true"),
        // conftest reports these itself, and they are not told twice.
        (r#"deny contains "no""#, "no"),
        (r#"violation contains {"msg": "no", "id": 1}"#, "no"),
    ] {
        assert_eq!(check(context, rules).exits(1).stdout, format!("denied: {said}\n"), "{rules}");
    }
    for refused in [r#"deny contains {"id": 1}"#, r#"deny[m] if m := "no""#, "deny(a) if a"] {
        check(context, refused).exits(1).says("conftest failed");
    }
}

#[test]
fn a_rule_that_is_false_undefined_empty_or_excepted_passes() {
    let context = &start();
    for rules in [
        "deny if not input.errored",
        "default deny := false",
        "default deny := null",
        r#"default deny := """#,
        "deny := []",
        r#"deny := {"a": false}"#,
        r#"deny contains "no" if input.absent"#,
        "deny if true\nexception contains [\"\"]",
        "violation_a_b if true\nexception contains [\"a_b\"]",
        // None of these is a rule of conftest's.
        "deny if false\ndenylist := [1]\ndeny_ := true\nnot_deny := true # deny_more, deny_absent",
    ] {
        assert_eq!(check(context, rules).passes().stdout, "", "{rules}");
    }
}

#[test]
fn a_warning_with_no_message_is_printed_and_passes() {
    let outcome = check(&start(), "warn_a if input.errored");
    assert_eq!(outcome.passes().stdout, "warning: guard.warn_a gives true\n");
}

#[test]
fn only_the_chosen_namespaces_count() {
    let context = &start();
    context.write("policy/child.rego", "package other\ndeny if true\n");
    check(context, "deny if false").exits(1).says("other.deny gives true");
    context
        .declare("//policy:guard", Policy::new("guard.rego").src("child.rego").namespace("guard"));
    context.build("//policy:guard");
    check(context, "deny if false").passes();
    check(context, "deny if true").exits(1).says("guard.deny gives true");
}
