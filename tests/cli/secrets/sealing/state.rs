//! Sealed state, and the other files that a run keeps aside.

use super::*;
use testkit::Response;

const PUSH: &str = "push it before you apply again, with RULES_TERRAFORM_SEAL_KEY set: ";

with_both_engines!(state_that_can_be_stored_nowhere_is_printed_sealed);

/// Of the state of `app`.
pub fn refuse_writes(context: &CliContext) {
    context.remote.intercept(|request| {
        (request.method == "POST" && request.path == "/state/app").then(|| Response::status(403))
    });
}

/// A resource that runs `command` as it is created.
fn running(command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"run\" {{\nprovisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    )
}

#[test]
fn refused_state_is_sealed_and_stops_applies_until_it_is_pushed() {
    let context = &CliContext::new("terraform");
    watch_engine(context);
    root(context, "app", WITH_SECRET);
    context.build(APP);
    let [key, stranger] = ["ours", "stranger"].map(|name| Key::new(context, name));
    refuse_writes(context);
    run(context, APP, &format!("{} plan -out=saved", key.sealing())).passes();
    let failed = run(context, APP, &format!("{} apply saved", key.opening()));
    let kept = failed.exits(1).after("Its only copy is ");
    assert!(kept.ends_with("/errored.tfstate.age") && key.open(context, &kept).contains(SECRET));
    assert_nothing_is_clear(context);

    context.remote.intercept(|_| None);
    run(context, APP, "apply -auto-approve").exits(1).says("nothing is applied").says(&kept);
    let push = |key: &str| context.follow_advice(&format!("{key} {}", failed.after(PUSH)));
    push("").exits(1).says("is sealed, and RULES_TERRAFORM_SEAL_KEY is not set");
    push(&stranger.opening()).exits(1).says("no key in RULES_TERRAFORM_SEAL_KEY opens");
    with_each_damage(kept.as_ref(), || {
        push(&key.opening()).exits(1).says("is damaged or cut short");
    });
    push(&key.opening()).passes();
    run(context, APP, "plan -detailed-exitcode").exits(0).never_says("still lacks");
    assert_nothing_is_clear(context);
}

#[test]
fn the_state_of_a_killed_run_is_sealed_by_a_next_one_that_has_no_recipient() {
    let context = &CliContext::new("tofu");
    watch_engine(context);
    context.root("app", WITH_SECRET, Module::new().disposable_state());
    context.build(APP);
    let key = Key::new(context, "ours");
    kill_after(context, APP, &format!("{} apply -auto-approve", key.sealing()), "apply");

    let next = run(context, APP, "plan");
    let kept = next.passes().says("from an earlier run").after("which is kept in ");
    assert_nothing_is_clear(context);
    run(context, APP, &format!("plan -state={kept}")).exits(1).says("open it first: age --decrypt");

    let advice =
        next.after("to go on with it: age ").replace("<key file>", key.file.to_str().unwrap());
    let (open, plan) = advice.split_once(" && ").unwrap();
    run_program(context, "age", open).passes();
    context.follow_advice(&format!("{PASSWORD} {plan}")).passes().says("No changes");
}

#[test]
fn files_for_the_next_run_are_sealed_and_only_an_apply_needs_the_key() {
    let context = &CliContext::new("terraform");
    let writes = running("echo $TF_VAR_password > .terraform/made.pem");
    root(
        context,
        "app",
        &format!("{writes}output \"is_there\" {{ value = fileexists(\".terraform/made.pem\") }}"),
    );
    context.build(APP);
    let key = Key::new(context, "ours");
    let applied = run(context, APP, &format!("{} apply -auto-approve", key.sealing()));
    assert!(key.open(context, applied.passes().after("this run has written ")).contains(SECRET));

    for variable in [String::new(), Key::new(context, "stranger").opening()] {
        let run = |line: &str| run(context, APP, &format!("{variable} {line}"));
        run("state list").passes().never_says("warning");
        run("plan").passes().says("this run goes without some files");
        run("apply -auto-approve").exits(1).says("set RULES_TERRAFORM_SEAL_KEY");
    }
    let again = "TF_VAR_password=Hunter-22-again apply -auto-approve -replace=terraform_data.run";
    let applied = run(context, APP, &format!("{} {again}", key.opening()));
    applied.passes().says("is_there = true");
    assert!(key.open(context, applied.after("this run has written ")).contains("again"));
    assert_nothing_is_clear(context);
}

fn state_that_can_be_stored_nowhere_is_printed_sealed(context: &CliContext) {
    // The engine cannot write a file where a directory is.
    root(context, "app", &format!("{WITH_SECRET}{}", running("mkdir errored.tfstate")));
    build_stack(context, &["app"]);
    context.build(APP);
    let key = Key::new(context, "ours");
    refuse_writes(context);
    for (target, variable, flag) in
        [(APP, key.opening(), ""), (APP, key.sealing(), "-json"), (STACK, key.sealing(), "")]
    {
        let failed = run(context, target, &format!("{variable} apply -auto-approve {flag}"));
        let printed = &failed.exits(1).never_says(SECRET).stderr;
        let last_line = "-----END AGE ENCRYPTED FILE-----\n";
        let (Some(start), Some(end)) = (printed.find("-----BEGIN"), printed.find(last_line)) else {
            panic!("{failed}");
        };
        context.write("printed", &printed[start..end + last_line.len()]);
        assert!(key.open(context, "printed").contains(SECRET));
        context.remove("app/errored.tfstate");
    }
    context.remote.intercept(|_| None);
    context.write("printed", &format!("\n{}\n", context.read("printed")).replace('\n', "\r\n"));
    run(context, APP, &format!("{} state push printed", key.opening())).passes();
    assert!(context.remote.state("app").unwrap().contains(SECRET));
}
