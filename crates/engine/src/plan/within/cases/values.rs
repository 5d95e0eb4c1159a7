//! Which final values an approved value allows.

use super::*;

const REFUSED: &str = "x.a: it would get values that the review does not have (v)";

fn creating(value: &Value) -> Plan {
    parse(&plan(&[&resource("create", json!(null), json!({"v": value}))]))
}

fn types_of(block: Value) -> ResourceTypes {
    let schemas = json!({"provider_schemas": {"p": {"resource_schemas": {"x": {"block": block}}}}});
    ResourceTypes::parse(&schemas.to_string()).unwrap()
}

fn attribute(kind: Value) -> Value {
    json!({"attributes": {"v": {"type": kind, "description": "Skipped."}}})
}

#[track_caller]
fn check_values(types: &ResourceTypes, rows: &[(Value, Value, &str)]) {
    for (approved, planned, expected) in rows {
        let found = compare(&creating(approved), &creating(planned), types);
        assert_eq!(found, *expected, "{approved} and {planned}");
    }
}

#[test]
fn what_was_known_stays_known_and_equal() {
    let rows = [
        (json!(1), json!(1), WITHIN),
        (json!("?"), json!({"a": [1]}), WITHIN),
        (json!("?"), json!(null), WITHIN),
        (json!("?"), json!("?"), WITHIN),
        (json!({"a": "?", "b": [1, "?"]}), json!({"a": 1, "b": [1, 2]}), WITHIN),
        (json!(1), json!(2), REFUSED),
        (json!(1), json!("1"), REFUSED),
        (json!(null), json!("?"), REFUSED),
        (json!(null), json!([]), REFUSED),
        (json!([null]), json!(["?"]), REFUSED),
        (json!(["?"]), json!("?"), REFUSED),
        (json!(["?"]), json!([1, 2]), REFUSED),
        (json!(["?", "?"]), json!([1]), REFUSED),
        (json!([2, "?"]), json!([1, 2]), REFUSED),
        (json!({"secret": "?"}), json!({}), REFUSED),
        (json!({}), json!({"secret": null}), REFUSED),
        (json!({}), json!({"secret": "?"}), REFUSED),
    ];
    check_values(&ResourceTypes::default(), &rows);
}

#[test]
fn a_set_may_sort_anew_and_shrink() {
    let rows = [
        (json!(["m", "?"]), json!(["a", "m"]), WITHIN),
        (json!(["m", "?"]), json!(["m"]), WITHIN),
        (json!(["m", "?"]), json!(["?", "m"]), WITHIN),
        (json!(["m", "?"]), json!(["a", "b"]), REFUSED),
        (json!(["m", "?"]), json!(["a", "b", "m"]), REFUSED),
        (json!(["m", "n"]), json!(["m"]), REFUSED),
        (json!(["m"]), json!(["?"]), REFUSED),
        (json!(["?"]), json!([]), REFUSED),
        (json!([[1, "?"], [1, 2]]), json!([[1, 2], [3, 4]]), REFUSED),
        (json!([[2, "?"]]), json!([[1, 2]]), REFUSED),
    ];
    check_values(&types_of(attribute(json!(["set", "dynamic"]))), &rows);
}

#[test]
fn the_schema_tells_where_the_sets_are() {
    let set = json!(["set", "string"]);
    let block = |mode, inner| json!({"block_types": {"v": {"nesting_mode": mode, "block": inner}}});
    let nested = |mode, kind: &Value| {
        let nested_type = json!({"nesting_mode": mode, "attributes": {"v": {"type": kind}}});
        json!({"attributes": {"v": {"nested_type": nested_type}}})
    };
    // In each row's value, `@` is the array that sorts anew.
    for (schema, value, expected) in [
        (attribute(set.clone()), "@", WITHIN),
        (attribute(json!(["list", "string"])), "@", REFUSED),
        (attribute(json!("dynamic")), "@", REFUSED),
        (attribute(json!(["set"])), "@", REFUSED),
        (attribute(json!(["list", set])), "[@]", WITHIN),
        (attribute(json!(["map", set])), r#"{"k": @}"#, WITHIN),
        (attribute(json!(["object", {"k": set}, ["k"]])), r#"{"k": @}"#, WITHIN),
        (attribute(json!(["object", {"k": set}])), r#"{"other": @}"#, REFUSED),
        (attribute(json!(["tuple", ["number", set]])), "[1, @]", WITHIN),
        (attribute(json!(["tuple", ["dynamic", set]])), "[@, []]", REFUSED),
        (block("set", json!({})), "@", WITHIN),
        (block("list", json!({})), "@", REFUSED),
        (block("list", attribute(set.clone())), r#"[{"v": @}]"#, WITHIN),
        (block("single", attribute(set.clone())), r#"{"v": @}"#, WITHIN),
        (nested("set", &json!("string")), "@", WITHIN),
        (nested("list", &json!("string")), "@", REFUSED),
        (nested("map", &set), r#"{"k": {"v": @}}"#, WITHIN),
    ] {
        let [approved, planned] = [r#"[{"v": "m"}, {"v": "?"}]"#, r#"[{"v": "a"}, {"v": "m"}]"#]
            .map(|array| serde_json::from_str(&value.replace('@', array)).unwrap());
        check_values(&types_of(schema), &[(approved, planned, expected)]);
    }
    assert!(ResourceTypes::parse("no JSON").is_err());
}

#[test]
fn types_are_worth_getting_only_if_they_could_help() {
    for (planned, expected) in [
        (json!(["a", "m"]), true),
        (json!(["m"]), true),
        (json!(["m", "z"]), false),
        (json!(["a", "b"]), false),
    ] {
        let approved = creating(&json!(["m", "?"]));
        assert_eq!(creating(&planned).may_have_sorted_sets_anew(&approved), expected, "{planned}");
    }
}

#[test]
fn every_digit_of_a_number_counts() {
    let with_number =
        |digits: &str| Plan::parse(&creating(&json!(777)).json.replace("777", digits));
    for long in ["123456789012345678901234567890", "0.123456789012345678901234567890"] {
        let [one, two] = [1, 2].map(|last| with_number(&format!("{long}{last}")).unwrap());
        assert_eq!(compare(&one, &one, &ResourceTypes::default()), WITHIN);
        assert_eq!(compare(&one, &two, &ResourceTypes::default()), REFUSED);
    }
}

#[test]
fn marks_that_do_not_match_their_value_approve_nothing() {
    let sound = resource("create", json!(null), json!({"v": 1}));
    let odd = with(sound.clone(), "/change/after_unknown/v", json!([true]));
    check(&plan(&[&odd]), &plan(&[&sound]), "x.a: its values cannot be compared");
    check(&plan(&[&sound]), &plan(&[&odd]), "x.a: its values cannot be compared");
}
