//! Outputs, invocations, variables, and plans as a whole.

use super::*;

fn output(actions: &str, before: Value, after: Value) -> Value {
    json!({"output_changes": {"o": change(actions, before, after)}})
}

#[test]
fn outputs_follow_the_rules_for_resources() {
    let update = |after| output("update", json!(1), after);
    let (idle, delete) =
        (output("no-op", json!(1), json!(1)), output("delete", json!(1), json!(null)));
    let other_value = "output.o: it would get a value that the review does not have";
    check(&update(json!("?")), &update(json!(null)), WITHIN);
    check(&update(json!("?")), &idle, WITHIN);
    check(&delete, &delete, WITHIN);
    check(&update(json!({"secret": 1})), &update(json!({"secret": 2})), other_value);
    check(&update(json!(null)), &update(json!("?")), other_value);
    let drifted = output("update", json!(0), json!(2));
    check(&update(json!(2)), &drifted, "output.o: it has changed since the review");
    let destroyed = "output.o: it would be destroyed, but the review has";
    check(&update(json!("?")), &delete, &format!("{destroyed} it updated"));
    check(&idle, &delete, &format!("{destroyed} no change for it"));
    let odd = with(idle.clone(), "/output_changes/o/novel", json!(1));
    check(&odd, &idle, "output.o: the review has `novel` for it, which cannot be compared");

    let (approved, sorted) = (update(json!(["m", "?"])), update(json!(["a", "m"])));
    let typed = |kind| {
        with(
            sorted.clone(),
            "/planned_values",
            json!({"outputs": {"o": {"type": [kind, "string"]}}}),
        )
    };
    check(&approved, &typed("set"), WITHIN);
    check(&approved, &typed("list"), other_value);
    check(&approved, &sorted, other_value);
}

fn invoking(event: &str, values: &[Value]) -> Value {
    let invocation = |value: &Value| {
        let config = json!({"v": value});
        json!({
            "address": "action.y.a", "type": "y", "name": "a", "provider_name": "p",
            "config_values": known(&config), "config_unknown": marks(&config),
            "lifecycle_action_trigger": {"action_trigger_event": event},
        })
    };
    json!({"action_invocations": Vec::from_iter(values.iter().map(invocation))})
}

#[test]
fn each_invocation_was_approved() {
    let once = |value| invoking("AfterCreate", &[value]);
    let extra = "action.y.a: it would be invoked, but the review does not have this invocation";
    let other_values = "action.y.a: it would be invoked with values that the review does not have";
    check(&once(json!("?")), &once(json!(1)), WITHIN);
    check(&once(json!(1)), &json!({}), WITHIN);
    check(&once(json!(1)), &once(json!(2)), other_values);
    check(&once(json!(1)), &once(json!("?")), other_values);
    check(&json!({}), &once(json!(1)), extra);
    check(&once(json!(1)), &invoking("AfterUpdate", &[json!(1)]), extra);
    check(&once(json!(1)), &invoking("AfterCreate", &[json!(1), json!(1)]), extra);
    let odd = with(once(json!(1)), "/action_invocations/0/novel", json!(1));
    let unmodelled = "action.y.a: the review has `novel` for it, which cannot be compared";
    check(&odd, &once(json!(1)), unmodelled);

    let block = json!({"attributes": {"v": {"type": ["set", "string"]}}});
    let schemas = json!({"provider_schemas": {"p": {"action_schemas": {"y": {"block": block}}}}});
    let (approved, sorted) = (parse(&once(json!(["m", "?"]))), parse(&once(json!(["a", "m"]))));
    assert!(sorted.may_have_sorted_sets_anew(&approved));
    let types = ResourceTypes::parse(&schemas.to_string()).unwrap();
    assert_eq!(compare(&approved, &sorted, &types), WITHIN);
}

#[test]
fn a_plan_with_changes_has_the_approved_variables() {
    let given = |plan: &Value, name: &str, value: u8| {
        with(plan.clone(), "/variables", json!({name: {"value": value}}))
    };
    for changing in [
        plan(&[&resource("create", json!(null), json!({}))]),
        output("create", json!(null), json!(1)),
        invoking("AfterCreate", &[json!(1)]),
    ] {
        let approved = given(&changing, "v", 1);
        let refused = "var.v: its value is not the one in the review";
        check(&approved, &approved, WITHIN);
        check(&approved, &given(&changing, "v", 2), refused);
        check(&approved, &given(&changing, "other", 2), WITHIN);
        check(&approved, &given(&output("no-op", json!(1), json!(1)), "v", 2), WITHIN);
        check(&given(&changing, "ignored", 1), &given(&changing, "ignored", 2), WITHIN);
    }
}

#[test]
fn a_part_that_we_do_not_model_is_a_difference() {
    for name in ["errored", "deferred_changes"] {
        let refused = |side| format!("{side}: it has `{name}`, which cannot be compared");
        check(&json!({name: true}), &json!({}), &refused("the review"));
        check(&json!({}), &json!({name: [1]}), &refused("the plan"));
        check(&json!({name: false}), &json!({name: []}), WITHIN);
    }
}

#[test]
fn a_plan_that_is_nested_too_deeply_is_refused() {
    let nested = "[".repeat(10_000) + &"]".repeat(10_000);
    let text = parse(&invoking("AfterCreate", &[json!(777)])).json.replace("777", &nested);
    let (deep, empty) = (Plan::parse(&text).unwrap(), parse(&json!({})));
    let stored = Plan::parse(&deep.to_approved_json()).unwrap();
    for (planned, approved) in [(&deep, &empty), (&empty, &deep), (&empty, &stored)] {
        let types = ResourceTypes::default();
        assert_eq!(planned.differences_from(approved, &types, &BTreeSet::new()).len(), 1);
    }
}

#[test]
fn the_stored_form_leaves_out_what_is_not_compared() {
    let idle = resource("no-op", json!({"v": "secret"}), json!({"v": "secret"}));
    let whole = json!({
        "resource_changes": [
            idle,
            with(idle.clone(), "/novel", json!("secret")),
            with(resource("read", json!(null), json!("secret")), "/mode", json!("data")),
        ],
        "resource_drift": [idle],
        "output_changes": {"o": change("no-op", json!("secret"), json!("secret"))},
        "configuration": {"a": "secret"},
        "planned_values": {"outputs": {"o": {"value": "secret"}}},
        "prior_state": {"a": "secret"},
        "migrations": ["secret"],
    });
    let stored = parse(&whole).to_approved_json();
    assert!(!stored.contains("secret"), "{stored}");
    assert_eq!(Plan::parse(&stored).unwrap().to_approved_json(), stored);
}
