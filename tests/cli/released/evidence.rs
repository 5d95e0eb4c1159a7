//! The evidence that the release wrote. Users' tools read it, so today's may add to it and no more.

use super::{apply_network, copy_root};
use serde_json::{Value, json};
use std::path::Path;
use support::{
    files_below,
    fixture::{Binary, CliContext, Hub, Module, WithSettings},
    provider, released,
};

/// The members whose values depend on the time, the machine or the engines' versions.
const VARYING: [&str; 7] =
    ["environment", "finished", "hash", "run_id", "seconds", "started", "version"];

#[test]
fn the_same_runs_leave_every_file_and_member_and_the_same_digest() {
    let context = &CliContext::new("terraform");
    apply_network(context);
    context.hub("deps", Hub::new().lock("//audited:.terraform.lock.hcl"));
    context.lock("audited", [provider("null")]);
    let binary = Binary::new(":module")
        .input("region", "north")
        .input("sizes", json!({"large": [1, 2.5], "small": true}))
        .input("password", "not-for-the-record")
        .input_from("network", "//network:id")
        .var_file("owner.tfvars");
    copy_root(context, "audited", Module::new().data("child").dep("@deps"), binary);
    context.build("//audited:run");

    for (name, line, code) in [
        ("plan", "plan -var=exit_code=0 -out=tfplan", 0),
        ("apply", "apply tfplan", 0),
        ("failed", "apply -auto-approve -var=exit_code=1", 1),
    ] {
        context
            .run("//audited:run", &format!("RULES_TERRAFORM_EVIDENCE={name} {line}"))
            .exits(code);
        let frozen = context.scratch.path().join("released").join(name);
        released::copy(context, &format!("evidence/{name}"), &frozen);
        assert_run_keeps(&frozen.join("audited/run"), &context.path(name).join("audited/run"));
    }
}

/// Each of the two directories holds one run, under its id.
fn assert_run_keeps(frozen: &Path, today: &Path) {
    let only_run = |dir: &Path| {
        let mut runs: Vec<_> = fs_err::read_dir(dir).unwrap().collect();
        assert_eq!(runs.len(), 1);
        runs.remove(0).unwrap().path()
    };
    let read =
        |path: &Path| -> Value { serde_json::from_slice(&fs_err::read(path).unwrap()).unwrap() };
    let (frozen, today) = (only_run(frozen), only_run(today));
    for name in files_below(&frozen) {
        let file = today.join(&name);
        assert!(file.exists(), "{name} is not among {:?}", files_below(&today));
        if name.ends_with(".json") {
            assert_keeps(&read(&frozen.join(&name)), &read(&file), &file.to_string_lossy());
        }
    }
}

/// Every member of `frozen` is in `today`, with the same value, or the same type if it varies.
fn assert_keeps(frozen: &Value, today: &Value, place: &str) {
    match (frozen, today) {
        (Value::Object(frozen), Value::Object(today)) => {
            for (name, old) in frozen {
                let place = format!("{place} > {name}");
                let new = today.get(name).unwrap_or_else(|| panic!("{place} is gone"));
                if VARYING.contains(&name.as_str()) {
                    assert_eq!(type_of(new), type_of(old), "{place}");
                } else {
                    assert_keeps(old, new, &place);
                }
            }
        }
        (Value::Array(frozen), Value::Array(today)) if frozen.len() == today.len() => {
            for (old, new) in frozen.iter().zip(today) {
                assert_keeps(old, new, place);
            }
        }
        _ => assert_eq!(today, frozen, "{place}"),
    }
}

fn type_of(value: &Value) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::Bool(_) => "boolean".to_owned(),
        Value::Number(_) => "number".to_owned(),
        Value::String(_) => "string".to_owned(),
        Value::Array(items) => format!("list of {}", type_of(&items[0])),
        Value::Object(_) => "object".to_owned(),
    }
}
