//! `plan -out=<dir>`, and then `apply <dir>`.

use super::{
    STACK, append, binary, build_stack, inferred_order::reading, read_json, root, stack, summary,
    take_events,
};
use support::{Outcome, Terminal, files_below, fixture::*};

with_both_engines!(
    a_retry_does_not_undo_the_work_of_another_job,
    a_reader_is_refused_once_its_writer_has_moved_on,
    reviewed_plans_are_applied_and_a_root_with_no_preview_needs_its_own_approval,
    nothing_is_applied_if_any_root_differs_from_its_plan,
    a_second_run_goes_on_after_a_failure,
    a_plan_that_has_gone_stale_is_not_made_again,
    evidence_says_what_was_applied_and_by_whom
);

fn reviewed_plans_are_applied_and_a_root_with_no_preview_needs_its_own_approval(
    context: &CliContext,
) {
    root(context, "net", &[]);
    root(context, "app", &["net"]);
    append(context, "app", "resource \"terraform_data\" \"b\" { count = var.net == \"\" ? 1 : 0 }");
    root(context, "dns", &[]);
    context.declare("//dns:run", binary(&[]).after("//net:run"));
    build_stack(context, &["app", "dns", "net"]);
    stack(context, "plan -out=review").passes();
    snapshot!(context, files_below(&context.path("review")).join("\n"), @r"
    dns/run.tfplan
    net/run.tfplan
    review.json
    summary.json
    summary.md
    ");

    snapshot!(context, summary(stack(context, "apply review").exits(2)), @r"
    ROOT       RESULT          ADDED  CHANGED  DESTROYED  TIME  ALSO
    //net:run  applied             1        0          0  [TIME]  empty state, 1 output to change
    //app:run  needs approval      1        0          0  [TIME]  empty state, 1 output to change
    //dns:run  applied             1        0          0  [TIME]  empty state, 1 output to change
    ");
    assert_eq!(take_events(context), ["create net", "create dns"]);

    let mut terminal = Terminal::start(context.binary(STACK, "apply review"));
    terminal.answer("Only 'yes' approves", "yes\n");
    assert!(terminal.child.wait().unwrap().success() && terminal.shows("app(net())"));
    assert_eq!(take_events(context), ["create app"]);
    stack(context, "plan -detailed-exitcode").exits(0);

    stack(context, "plan -destroy -out=review").passes();
    stack(context, "apply review -jobs=1").passes();
    assert_eq!(take_events(context).last().unwrap(), "destroy net");
}

fn nothing_is_applied_if_any_root_differs_from_its_plan(context: &CliContext) {
    root(context, "a", &[]);
    root(context, "b", &[]);
    context.write("b/setup.sh", "one");
    context.write("b/cache/first.pyc", "");
    context.write(".gitignore", "cache/\n");
    Outcome::of(&mut context.command("git", "init --quiet")).passes();
    build_stack(context, &["a", "b"]);
    stack(context, "plan -out=review").passes();
    let refuses = |text: &str| {
        context.build_and_run(STACK, "apply review -auto-approve").exits(1).says(text);
        assert_eq!(take_events(context), [""; 0]);
    };

    let main = context.read("b/main.tf");
    append(context, "b", "locals { new = 1 }");
    refuses("b/main.tf");
    context.write("b/main.tf", &main);
    context.write("b/setup.sh", "two");
    refuses("b/setup.sh");
    context.write("b/setup.sh", "one");
    context.write("b/hooks/new.sh", "");
    refuses("b/hooks/new.sh (new)");
    context.remove("b/hooks");
    context.declare("//b:run", binary(&[]).env("REGION", "other"));
    refuses("//b:run is not as it was planned");
    context.declare("//b:run", binary(&[]).backend_config("address", "$URL/state/other"));
    refuses("/state/other");
    context.declare("//b:run", binary(&[]));

    let plan = fs_err::read(context.path("review/b/run.tfplan")).unwrap();
    fs_err::copy(context.path("review/a/run.tfplan"), context.path("review/b/run.tfplan")).unwrap();
    refuses("is not the plan that the summary shows");
    fs_err::write(context.path("review/b/run.tfplan"), plan).unwrap();
    let record = context.read("review/review.json");
    context.write("review/review.json", &record[..record.len() / 2]);
    refuses("is damaged");
    context.write("review/review.json", &format!("\u{feff}{record}\r\n"));

    stack(context, "apply elsewhere").exits(1).says("is not a directory that a stack's plan -out");
    stack(context, "apply review //b:run").exits(1).says("either one directory of plans");
    stack(context, "apply review -only=//typo:run").exits(1).says("matches no root of the review");
    context.remove("b/cache");
    context.write("b/cache/second.pyc", "");
    stack(context, "apply review").passes();
    assert_eq!(take_events(context).len(), 2);
}

fn a_second_run_goes_on_after_a_failure(context: &CliContext) {
    for name in ["a", "b", "c"] {
        root(context, name, &[]);
    }
    context.declare("//b:run", binary(&[]).after("//a:run"));
    context.declare("//c:run", binary(&[]).after("//b:run"));
    build_stack(context, &["a", "b", "c"]);
    stack(context, "plan -out=review").passes();
    context.write("b.create", "exit 1");
    stack(context, "apply review").exits(1).says("//c:run skipped because of //b:run");
    assert_eq!(take_events(context), ["create a"]);

    // What is left of the failed root is a plan that nobody has seen.
    context.remove("b.create");
    snapshot!(context, summary(stack(context, "apply review").exits(2)), @r"
    ROOT     RESULT              ADDED  CHANGED  DESTROYED  TIME  ALSO
    //a:run  applied before          -        -          -  [TIME]
    //b:run  needs approval          1        0          1  [TIME]  1 replacement, 1 output to change
    //c:run  waiting on //b:run      -        -          -  -
    ");
    stack(context, "apply review -auto-approve").passes();
    assert_eq!(take_events(context), ["create b", "create c"]);
}

fn a_plan_that_has_gone_stale_is_not_made_again(context: &CliContext) {
    root(context, "net", &[]);
    build_stack(context, &["net"]);
    stack(context, "apply -auto-approve").passes();
    append(context, "net", "resource \"terraform_data\" \"b\" {}");
    context.build_and_run(STACK, "plan -out=review").passes();
    context.build_and_run("//net:run", "taint terraform_data.a").passes();
    take_events(context);
    for _ in 0..2 {
        stack(context, "apply review -auto-approve").exits(1).says("//net:run stale plan");
    }
    assert_eq!(take_events(context), [""; 0]);
}

fn evidence_says_what_was_applied_and_by_whom(context: &CliContext) {
    let git = |line: &str| Outcome::of(&mut context.command("git", line)).passes().stdout.clone();
    root(context, "net", &[]);
    context.write(".gitignore", "/bazel-*\n/review\n/events\n");
    git("init --quiet");
    git("add .");
    git("-c user.name=test -c user.email=test@example.com commit --quiet --message first");
    build_stack(context, &["net"]);
    stack(context, "plan -out=review").passes();
    let people = "GITHUB_ACTOR=author RULES_TERRAFORM_APPROVED_BY=reviewer";
    stack(context, &format!("{people} RULES_TERRAFORM_EVIDENCE=first apply review")).passes();
    context.write("notes.txt", "");
    stack(context, "RULES_TERRAFORM_EVIDENCE=second destroy -auto-approve").passes();

    let read = |dir: &str, name: &str| {
        let file = files_below(&context.path(dir)).into_iter().find(|file| file.ends_with(name));
        read_json(context, &format!("{dir}/{}", file.unwrap()))
    };
    let (meta, result) = (read("first", "driver_meta.json"), read("first", "driver_result.json"));
    assert_eq!(meta["commit"], git("rev-parse HEAD").trim());
    assert_eq!((&meta["is_dirty"], &meta["run_by"]), (&false.into(), &"author".into()));
    snapshot!(context, result["approval"].to_string(), @r#"{"by":"reviewer","how":"saved_plan"}"#);
    assert_eq!(
        result["plan_sha256"],
        read_json(context, "review/summary.json")["roots"][0]["plan"]["sha256"]
    );

    assert_eq!(read("second", "driver_meta.json")["is_dirty"], true);
    let destroyed = read("second", "driver_result.json");
    assert_eq!(destroyed["state_serial_before"], result["state_serial_after"]);
    let state: serde_json::Value =
        serde_json::from_str(&context.remote.state("net").unwrap()).unwrap();
    assert_eq!(destroyed["state_serial_after"], state["serial"]);
}

fn a_retry_does_not_undo_the_work_of_another_job(context: &CliContext) {
    for name in ["locked", "failed"] {
        root(context, name, &[]);
    }
    build_stack(context, &["failed", "locked"]);
    stack(context, "plan -out=review").passes();
    context.write("failed.create", "exit 1");
    let request = |method: &str| {
        let line =
            format!(r#"--silent --request {method} --data '{{"ID": "1"}}' $URL/state/locked"#);
        Outcome::of(&mut context.command("curl", &line)).passes();
    };
    request("LOCK");
    stack(context, "apply review -auto-approve").exits(1).says("Error acquiring the state lock");
    request("UNLOCK");
    context.remove("failed.create");

    for name in ["locked", "failed"] {
        let main = super::backend(name) + "resource \"terraform_data\" \"other\" {}\n";
        context.root(&format!("other_{name}"), &main, Module::new());
        context.build_and_run(&format!("//other_{name}:run"), "apply -auto-approve").passes();
    }
    let retried = stack(context, "apply review -auto-approve");
    retried.exits(1).says("//locked:run stale plan").says("//failed:run stale plan");
    assert_eq!(take_events(context), [""; 0]);
}

fn a_reader_is_refused_once_its_writer_has_moved_on(context: &CliContext) {
    root(context, "net", &[]);
    root(context, "app", &[]);
    context.build_and_run("//net:run", "apply -auto-approve").passes();
    append(
        context,
        "app",
        &(reading("net") + "locals { id = data.terraform_remote_state.net.outputs.id }"),
    );
    build_stack(context, &["app", "net"]);
    stack(context, "plan -out=review").passes();
    stack(context, "apply review -only=//net:run").passes();

    context.root("newer", &context.read("net/main.tf").replace("net()", "moved"), Module::new());
    context.build_and_run("//newer:run", "apply -auto-approve").passes();
    stack(context, "apply review").exits(1).says("an output that it uses of //net:run has changed");
    assert_eq!(take_events(context), ["create net"]);
}

#[test]
fn a_review_may_lie_among_a_modules_data() {
    let context = &CliContext::new("terraform");
    root(context, "a", &[]);
    build_stack(context, &["a"]);
    stack(context, "plan -out=a/review").passes();
    // A glob would now find it.
    context.declare("//a:module", Module::new().data("review/review.json"));
    context.build_and_run(STACK, "apply a/review").passes();
    assert_eq!(take_events(context), ["create a"]);
}

#[test]
fn variable_files_that_a_saved_plan_would_ignore_are_refused() {
    let context = &CliContext::new("terraform");
    root(context, "a", &[]);
    append(context, "a", "variable \"size\" { default = 0 }");
    build_stack(context, &["a"]);
    context.write("one.tfvars", "size = 1\n");
    context.write("same.json", "\u{feff}{\"size\": 1, \"of_another_root\": 2}\r\n");
    context.write("two.tfvars", "size = 2\n");
    stack(context, "plan -out=review").passes();
    stack(context, "apply review -var-file=one.tfvars").fails().says("planned without -var-file");

    stack(context, "plan -out=review -var-file=one.tfvars").passes();
    stack(context, "apply review -var-file=two.tfvars").fails().says("the values in -var-file");
    assert_eq!(take_events(context), [""; 0]);
    stack(context, "apply review -var-file=same.json").passes();
    assert_eq!(take_events(context), ["create a"]);
}

#[test]
fn progress_is_kept_when_the_review_cannot_be_written() {
    let context = &CliContext::new("terraform");
    root(context, "a", &[]);
    build_stack(context, &["a"]);
    stack(context, "plan -out=review").passes();
    // Unlike a mode, this stops a superuser too.
    let in_the_way = context.path("review/progress.json/file");
    context.write("a.create", &format!("mkdir -p '{}'", in_the_way.display()));
    stack(context, "apply review").passes().never_says("cannot be noted");
    stack(context, "apply review").passes().says("applied before");
    assert_eq!(take_events(context), ["create a"]);
}
