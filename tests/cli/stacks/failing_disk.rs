//! A disk that fills up or turns read-only. It is a small file system that only the run can see, and
//! holds the stages, the kept state and `TMPDIR`.

use super::*;
use support::{prefixed, skips_namespaces};
use testkit::Response;

const FILL: &str = r#"cat /dev/zero > "$DISK/filler" 2> /dev/null"#;
const MAKE_READ_ONLY: &str =
    r#"mount --bind "$DISK" "$DISK"; mount -o remount,bind,ro "$DISK"; cd "$PWD""#;

fn run_on_disk(context: &CliContext, target: &str, line: &str) -> Outcome {
    let disk = context.scratch.path().join("disk");
    fs_err::create_dir_all(&disk).unwrap();
    let script = r#"mount -t tmpfs -o size=2m tmpfs "$DISK" && exec "$@""#;
    let words = ["unshare", "-rm", "sh", "-c", script, "-"];
    let mut command = prefixed(&words, &context.binary(target, line));
    Outcome::of(command.envs(["DISK", "TMPDIR", "XDG_STATE_HOME"].map(|name| (name, &disk))))
}

fn has_resource(context: &CliContext, name: &str) -> bool {
    context.remote.state(name).is_some_and(|state| state.contains("terraform_data"))
}

/// Breaks the disk just before each start of the engine in turn.
fn break_each_step(context: &CliContext, breakage: &str) {
    if skips_namespaces(context) {
        return;
    }
    let steps = context.scratch.path().join("steps");
    context.wrap_engine(&format!(
        "echo \"$1\" >> {0}\nif [ $(wc -l < {0}) = \"$STEP\" ]; then {breakage}; fi\nengine \"$@\"",
        steps.display()
    ));
    root(context, "net", &[]);
    root(context, "app", &["net"]);
    build_stack(context, &["app", "net"]);

    let mut failures = 0;
    for step in 1.. {
        let mut has_reached_step = false;
        for (command, expected) in
            [("apply", ["create net", "create app"]), ("destroy", ["destroy app", "destroy net"])]
        {
            fs_err::write(&steps, "").unwrap();
            let line = format!("STEP={step} {command} -auto-approve");
            let outcome = run_on_disk(context, STACK, &line);
            has_reached_step |= fs_err::read_to_string(&steps).unwrap().lines().count() >= step;

            let mut events = take_events(context);
            for name in ["net", "app"] {
                let is_done = events.iter().any(|event| event.ends_with(name));
                let exists = is_done == (command == "apply");
                assert_eq!(has_resource(context, name), exists, "{line}: {name}\n{outcome}");
            }
            if outcome.code != Some(0) {
                failures += 1;
                stack(context, &format!("{command} -auto-approve")).passes();
                events.extend(take_events(context));
            }
            assert_eq!(events, expected, "{line}\n{outcome}");
        }
        if !has_reached_step {
            break;
        }
    }
    assert!(failures > 4, "the disk was hardly ever broken");
}

#[test]
#[ignore = "slow"]
fn a_disk_that_fills_at_any_step_loses_no_state_and_breaks_no_order() {
    break_each_step(&CliContext::new("terraform"), FILL);
}

#[test]
#[ignore = "slow"]
fn a_disk_that_turns_read_only_at_any_step_loses_no_state_and_breaks_no_order() {
    break_each_step(&CliContext::new("tofu"), MAKE_READ_ONLY);
}

with_both_engines!(state_that_can_be_stored_nowhere_is_printed);

fn state_that_can_be_stored_nowhere_is_printed(context: &CliContext) {
    if skips_namespaces(context) {
        return;
    }
    root(context, "net", &[]);
    append(context, "net", "output \"key\" {\nvalue = \"hunter22\"\nsensitive = true\n}");
    context.write("net.create", &format!("{FILL}; true"));
    build_stack(context, &["net"]);
    context.build("//net:run");
    context.remote.intercept(|request| (request.method == "POST").then(|| Response::status(403)));

    let evidence = format!("RULES_TERRAFORM_EVIDENCE={}", context.path("evidence").display());
    for (target, variables) in [("//net:run", ""), ("//net:run", &*evidence), (STACK, &*evidence)] {
        let failed = run_on_disk(context, target, &format!("{variables} apply -auto-approve"));
        let printed = &failed.exits(1).stderr;
        let start = printed.find("\n{").unwrap_or_else(|| panic!("{failed}"));
        let mut values = serde_json::Deserializer::from_str(&printed[start..]).into_iter();
        let state: serde_json::Value = values.next().unwrap().unwrap();
        assert_eq!(state["resources"][0]["type"], "terraform_data");
        assert_eq!(state["outputs"]["key"]["value"], "hunter22");
    }
    for file in support::files_below(&context.path("evidence")) {
        assert!(!context.read(&format!("evidence/{file}")).contains("hunter22"), "{file}");
    }
}
