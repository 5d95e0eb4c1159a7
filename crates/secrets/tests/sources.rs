//! What each source makes secret, and what it leaves readable.

use serde_json::{Value, json};
use std::{collections::BTreeSet, rc::Rc};
use tf_config::{Assignments, Inputs, Loader, MemoryTree, Scope};
use tf_engine::{EngineEnv, Invocation, Plan, State, StateSource, parse_outputs};
use tf_protocol::Engine;
use tf_secrets::Secrets;

const SECRET: &str = "Hunter-22";

fn command(line: &str) -> Invocation {
    let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
    Invocation::parse(&words, &EngineEnv::only([].into())).expect("a command")
}

fn names() -> BTreeSet<String> {
    ["pw".to_owned()].into()
}

fn scope(main: &str, variables: &str) -> Rc<Scope> {
    let tree = MemoryTree::from_iter([("main.tf", main), ("terraform.tfvars", variables)]);
    let inputs = Inputs::Root(Rc::new(Assignments::load(&[].into(), &tree, "")));
    Scope::new(Loader::new(Engine::Terraform, &tree).module(""), inputs, ".", "default")
}

fn state(mut members: Value) -> State {
    members["version"] = 4.into();
    serde_json::from_value(members).expect("a state")
}

fn plan(mut members: Value) -> Plan {
    members["format_version"] = "1.2".into();
    Plan::parse(&members.to_string()).expect("a plan")
}

const VARIABLE: &str = "variable \"pw\" { sensitive = true }";

type Source = fn(&mut Secrets);

#[test]
fn every_source_makes_its_secret_masked_and_nothing_else() {
    let sources: [(&str, Source); 12] = [
        ("environment", |secrets| {
            let variables =
                [("AWS_SECRET_ACCESS_KEY", SECRET), ("USE_AUTH", "true"), ("A", "north")];
            secrets.add_environment(&variables.map(|(a, b)| (a.to_owned(), b.to_owned())).into());
        }),
        ("backend", |secrets| secrets.add_settings(&json!({"password": SECRET, "key": "north"}))),
        ("flag", |secrets| {
            secrets.add_command(&command("init -backend-config=token=Hunter-22"), &names());
        }),
        ("mistyped flag", |secrets| {
            secrets.add_command(&command("plan -var pw Hunter-22"), &names())
        }),
        ("variable", |secrets| {
            secrets.add_variables(&scope(VARIABLE, "pw = \"Hunter-22\"\nregion = \"north\""));
        }),
        ("output", |secrets| {
            let outputs = json!({
                "a": {"sensitive": true, "type": "string", "value": SECRET},
                "b": {"sensitive": false, "type": "string", "value": "north"},
            });
            secrets.add_outputs(&parse_outputs(&outputs.to_string()).expect("outputs"));
        }),
        ("attribute in state", |secrets| {
            let instance = json!({
                "attributes": {"result": SECRET, "id": "north"},
                "sensitive_attributes": [[{"type": "get_attr", "value": "result"}]],
            });
            secrets.add_state(&state(json!({"resources": [{"instances": [instance]}]})));
        }),
        ("variable of a plan", |secrets| {
            let variables = json!({"pw": {"value": SECRET}, "region": {"value": "north"}});
            secrets.add_plan(&plan(json!({ "variables": variables })), &names());
        }),
        ("planned output", |secrets| {
            let change = json!({"after": SECRET, "after_sensitive": true});
            secrets.add_plan(&plan(json!({"output_changes": {"a": change}})), &names());
        }),
        ("drift", |secrets| {
            let change =
                json!({"after": {"a": SECRET, "b": "north"}, "after_sensitive": {"a": true}});
            let drift = json!([{"address": "a.b", "change": change}]);
            secrets.add_plan(&plan(json!({ "resource_drift": drift })), &names());
        }),
        ("data source", |secrets| {
            let read =
                json!({"values": {"a": SECRET, "b": "north"}, "sensitive_values": {"a": true}});
            let modules = json!({"root_module": {"child_modules": [{"resources": [read]}]}});
            secrets.add_plan(&plan(json!({"prior_state": {"values": modules}})), &names());
        }),
        ("login that was printed", |secrets| {
            secrets.add_step(&command("init"), ["", "GET https://me:Hunter-22@north/state"]);
        }),
    ];
    for (name, add) in sources {
        let mut secrets = Secrets::default();
        add(&mut secrets);
        assert_eq!(secrets.mask("true north Hunter-22"), "true north (redacted)", "{name}");
        assert!(secrets.is_complete(), "{name}");
    }
}

#[test]
fn a_source_that_cannot_be_read_leaves_the_secrets_incomplete() {
    let sources: [(&str, Source); 5] = [
        ("broken file", |secrets| secrets.add_variables(&scope(VARIABLE, "pw = \"a"))),
        ("computed value", |secrets| secrets.add_variables(&scope(VARIABLE, "pw = novel()"))),
        ("CLI configuration", |secrets| secrets.add_tokens(&Err(tf_base::problem!("broken")))),
        ("prompt", |secrets| {
            secrets.add_variables(&scope(VARIABLE, ""));
            secrets.add_step(&command("plan"), ["", ""]);
        }),
        ("printed state", |secrets| {
            secrets.add_step(&command("apply"), ["", r#"{"lineage": "a"}"#])
        }),
    ];
    for (name, add) in sources {
        let mut secrets = Secrets::default();
        add(&mut secrets);
        assert!(!secrets.is_complete(), "{name}");
    }
}

#[test]
fn a_quoted_line_is_masked_as_it_is_spelled() {
    let mut secrets = Secrets::default();
    let main = "variable \"pw\" {\nsensitive = true\ndefault = \"a\\\"Hunter\\u00e9\"\n}";
    secrets.add_variables(&scope(main, ""));
    for (printed, masked) in [
        (
            "on main.tf line 3:\n 3: default = \"a\\\"Hunter\\u00e9\"",
            "on main.tf line 3:\n 3: default = \"(redacted)\"",
        ),
        (
            "  on a.tfvars line 1:\n   1: x = \"y\n\n10: am",
            "  on a.tfvars line 1:\n   1: (redacted)\n\n10: am",
        ),
        (
            "\u{1b}[31m│\u{1b}[0m on b.hcl line 1:\n│  1: x = 1\n",
            "\u{1b}[31m│\u{1b}[0m on b.hcl line 1:\n│  1: (redacted)\n",
        ),
    ] {
        assert_eq!(secrets.mask(printed), masked);
    }
}

/// The state of a root that has read `read` from the state called `from`, and has these outputs.
fn reader(from: &str, read: &Value, outputs: &Value) -> State {
    let attributes = json!({"backend": "http", "config": {"address": from}, "outputs": read});
    let resource =
        json!({"type": "terraform_remote_state", "instances": [{"attributes": attributes}]});
    state(json!({"resources": [resource], "outputs": outputs}))
}

#[test]
fn a_value_from_another_state_is_secret_until_that_state_says_otherwise() {
    let pull = |source: &StateSource| match source.config["address"].as_str() {
        Some("net") => Some(state(json!({"outputs": {
            "pw": {"value": SECRET, "sensitive": true},
            "id": {"value": "vpc-1"},
        }}))),
        Some("db") => {
            let outputs = json!({"url": {"value": "db:Hunter-22@vpc-1"}});
            Some(reader("net", &json!({"pw": SECRET, "id": "vpc-1"}), &outputs))
        }
        _ => None,
    };
    for (from, read, text, masked, pulls) in [
        ("net", json!({"pw": SECRET, "id": "vpc-1"}), "vpc-1 Hunter-22", "vpc-1 (redacted)", 1),
        ("net", json!({"pw": SECRET, "id": "vpc-1"}), "No changes", "No changes", 0),
        (
            "net",
            json!({"pw": "Earlier-1", "id": "vpc-0"}),
            "vpc-0 Earlier-1",
            "vpc-0 (redacted)",
            1,
        ),
        ("net", json!({"gone": "Earlier-1"}), "Earlier-1", "(redacted)", 1),
        ("closed", json!({"id": "vpc-1"}), "vpc-1", "(redacted)", 1),
        (
            "db",
            json!({"url": "db:Hunter-22@vpc-1"}),
            "db:Hunter-22@vpc-1",
            "db:(redacted)@vpc-1",
            2,
        ),
        ("db", json!({"url": "db:Earlier-1@vpc-1"}), "db:Earlier-1@vpc-1", "(redacted)", 2),
    ] {
        let (mut secrets, mut pulled) = (Secrets::default(), 0);
        secrets.add_state(&reader(from, &read, &json!({})));
        assert!(pulls == 0 || !secrets.mask(text).contains('-'), "{text}");
        secrets.settle(text, &mut |source| {
            pulled += 1;
            pull(source)
        });
        assert_eq!((secrets.mask(text).as_str(), pulled), (masked, pulls), "{from}: {read}");
    }
}

#[test]
fn a_secret_inside_a_plain_value_is_found_for_the_root_that_takes_it() {
    let mut secrets = Secrets::default();
    secrets.add_settings(&json!({"password": "Hunter\"22"}));
    let value = json!({"hosts": ["north", "db:Hunter\"22@north"], "port": 5432});
    assert_eq!(secrets.found_in_value(&value.to_string()), ["Hunter\"22"]);
}
