//! What may happen to a resource.

use super::*;

fn doing(actions: &str) -> Value {
    resource(actions, json!({"n": 1}), json!({"n": if actions == "no-op" { 1 } else { 2 }}))
}

/// Each row has the approved change of `x.a`, the final one, and the difference's text.
#[track_caller]
fn check_rows(rows: &[(&Value, &Value, &str)]) {
    for (approved, planned, text) in rows {
        let expected = if text.is_empty() { String::new() } else { format!("x.a: {text}") };
        check(&plan(&[approved]), &plan(&[planned]), &expected);
    }
}

#[test]
fn the_actions_are_equal_or_do_less() {
    let replacements = ["delete create", "create delete", "forget create", "create forget"];
    let all = [&["no-op", "create", "update", "delete", "forget"], &replacements[..]].concat();
    for approved in &all {
        for planned in &all {
            let is_within = approved == planned
                || *planned == "no-op"
                || (*planned == "update" && replacements.contains(approved));
            let [approved, planned] = [approved, planned].map(|actions| plan(&[&doing(actions)]));
            let found = compare(&parse(&approved), &parse(&planned), &ResourceTypes::default());
            assert_eq!(found.is_empty(), is_within, "{approved} {planned} {found}");
        }
    }
    let (update, replace) = (doing("update"), doing("delete create"));
    check_rows(&[
        (&update, &replace, "it would be replaced, but the review has it updated"),
        (&doing("no-op"), &update, "it would be updated, but the review has no change for it"),
    ]);
    check(&plan(&[&update]), &plan(&[]), WITHIN);
    check(&plan(&[]), &plan(&[&doing("no-op")]), WITHIN);
}

#[test]
fn it_is_the_same_object() {
    let update = doing("update");
    let edited = |pointer, value| with(update.clone(), pointer, value);
    let other_provider = "its provider or type is not the one in the review";
    let other_identity = "its identity has changed since the review";
    check_rows(&[
        (&update, &edited("/change/before/n", json!(0)), "it has changed since the review (n)"),
        (&update, &edited("/change/before", json!(null)), "it has changed since the review"),
        (&update, &edited("/change/before_identity", json!({"id": 1})), other_identity),
        (&update, &edited("/provider_name", json!("q")), other_provider),
        (&update, &edited("/action_reason", json!("any")), WITHIN),
    ]);

    let deposed = |key: &str| plan(&[&with(doing("delete"), "/deposed", json!(key))]);
    let refused =
        "x.a (deposed object 2): it would be destroyed, but the review has no change for it";
    check(&deposed("2"), &deposed("2"), WITHIN);
    check(&deposed("1"), &deposed("2"), refused);
    check(&plan(&[&doing("delete")]), &deposed("2"), refused);
}

#[test]
fn imports_and_moves_are_changes() {
    let import = |actions, id: &str| with(doing(actions), "/change/importing", json!({"id": id}));
    let moved = |actions, from: &str| with(doing(actions), "/previous_address", json!(from));
    let (idle, imported, renamed) = (doing("no-op"), import("no-op", "1"), moved("no-op", "x.b"));
    check_rows(&[
        (&imported, &imported, WITHIN),
        (&imported, &idle, WITHIN),
        (&import("update", "1"), &imported, WITHIN),
        (&idle, &imported, "it would be imported, but the review has no change for it"),
        (&imported, &import("no-op", "2"), "it would not be imported as in the review"),
        (&import("update", "1"), &doing("update"), "it would not be imported as in the review"),
        (&renamed, &renamed, WITHIN),
        (&moved("delete create", "x.b"), &renamed, WITHIN),
        (&idle, &renamed, "it would be moved, but the review has no change for it"),
        (&renamed, &moved("no-op", "x.c"), "it would not be moved as in the review"),
        (&doing("update"), &renamed, "it would not be moved as in the review"),
    ]);
}

#[test]
fn an_update_in_place_of_a_replacement_is_compared_where_it_changes() {
    let before = json!({"kept": "old", "n": 1});
    let replace = resource("delete create", before.clone(), json!({"kept": null, "n": 2}));
    let update = |after| resource("update", before.clone(), after);
    let refused = |names| format!("it would get values that the review does not have{names}");
    let keeping = update(json!({"kept": "old", "n": 2}));
    check_rows(&[
        (&replace, &keeping, WITHIN),
        (&replace, &update(json!({"kept": "old", "n": 3})), &refused(" (n)")),
        (&replace, &update(json!({"kept": "?", "n": 2})), &refused(" (kept)")),
        (&replace, &update(json!({"n": 2})), &refused(" (kept)")),
        (&replace, &update(json!("?")), &refused("")),
        (&update(json!({"kept": null, "n": 2})), &keeping, &refused(" (kept)")),
    ]);
}

#[test]
fn a_removal_needs_the_creates_that_were_approved_with_it() {
    let create = resource("create", json!(null), json!({}));
    for (actions, described) in [("delete", "destroyed"), ("forget", "forgotten")] {
        let removal = with(doing(actions), "/address", json!("x.b"));
        let approved = plan(&[&create, &removal]);
        let refused = format!(
            "x.a: the review has it created, but it would not be, while x.b would still be {described}"
        );
        check(&approved, &plan(&[&removal]), &refused);
        check(&approved, &approved, WITHIN);
        check(&approved, &plan(&[&create]), WITHIN);
        check(&approved, &plan(&[&doing("no-op"), &removal]), WITHIN);
        let state = json!({"values": {"root_module": {"resources": [{"address": "x.a"}]}}});
        check(&approved, &with(plan(&[&removal]), "/prior_state", state), WITHIN);
    }
    let replace = with(doing("delete create"), "/address", json!("x.b"));
    check(&plan(&[&create, &replace]), &plan(&[&replace]), WITHIN);
}

#[test]
fn data_and_ephemeral_resources_are_not_compared() {
    for (mode, actions) in [("data", "read"), ("ephemeral", "open")] {
        let other = plan(&[&with(doing(actions), "/mode", json!(mode))]);
        check(&plan(&[]), &other, WITHIN);
        check(&other, &plan(&[]), WITHIN);
    }
}

#[test]
fn what_we_do_not_model_is_a_difference_on_either_side() {
    let idle = |pointer, value| with(doing("no-op"), pointer, value);
    for (resource, name) in [
        (doing("adopt"), "[adopt]"),
        (doing("update delete"), "[update, delete]"),
        (idle("/novel", json!("secret")), "novel"),
        (idle("/change/novel", json!([1])), "novel"),
    ] {
        let odd = plan(&[&resource]);
        let line = |side| format!("x.a: {side} has `{name}` for it, which cannot be compared");
        check(&odd, &plan(&[]), &line("the review"));
        check(&odd, &odd, &format!("{}\n{}", line("the plan"), line("the review")));
    }
    for empty in [json!(null), json!(false), json!(""), json!([]), json!({})] {
        check(&plan(&[]), &plan(&[&idle("/change/novel", empty)]), WITHIN);
    }
}
