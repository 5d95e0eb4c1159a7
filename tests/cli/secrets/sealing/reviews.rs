//! Sealed reviews.

use super::*;

/// `.infra/app` reads the state of `net`, so it is previewed. Its apply fails while there is a file `fail`.
fn build_roots(context: &CliContext, more: &str) {
    watch_engine(context);
    let output = "output \"id\" { value = terraform_data.secret.id }";
    root(context, "net", &format!("{WITH_SECRET}{output}\n{more}"));
    let reader = format!(
        "data \"terraform_remote_state\" \"net\" {{\nbackend = \"http\"\nconfig = {{ address = \"$URL/state/net\" }}\n}}\n\
         resource \"terraform_data\" \"a\" {{\ninput = data.terraform_remote_state.net.outputs.id\n\
         provisioner \"local-exec\" {{ command = \"test ! -e {}\" }}\n}}\n",
        context.scratch.path().join("fail").display()
    );
    context.root(".infra/app", &format!("{}{WITH_SECRET}{reader}", backend("app")), Module::new());
    build_stack(context, &[".infra/app", "net"]);
}

fn files_of_review(context: &CliContext) -> String {
    files_below(&context.path("review")).join("\n")
}

#[test]
fn a_sealed_review_is_applied_over_several_runs_with_only_a_key() {
    let context = &CliContext::new("terraform");
    build_roots(context, "");
    let [old, new, stranger] = ["old", "new", "stranger"].map(|name| Key::new(context, name));
    run(context, STACK, "plan -out=review").passes();
    fs_err::copy(context.path("review/net/run.tfplan"), context.path("review/gone.tfplan"))
        .unwrap();

    let sealing = format!("RULES_TERRAFORM_SEAL_TO='{}, {}'", old.public, new.public);
    run(context, STACK, &format!("{sealing} plan -out=review")).passes();
    snapshot!(context, files_of_review(context), @r"
    %2Einfra/app/run.preview.age
    net/run.tfplan.age
    review.json.age
    summary.json
    summary.md
    ");
    assert!(context.read("review/summary.md").contains("3 to add"));
    assert!(new.open(context, "review/net/run.tfplan.age").starts_with("PK"));
    assert_nothing_is_clear(context);

    let apply = |key: &str| run(context, STACK, &format!("{key} apply review"));
    snapshot!(context, apply("").exits(1).stderr, @r"
    error: [WORKSPACE]/review/review.json.age is sealed, and RULES_TERRAFORM_SEAL_KEY is not set
      fix: set it to the secret key of one of the recipients that it was sealed for
    ");
    apply(&stranger.opening()).exits(1).says("no key in RULES_TERRAFORM_SEAL_KEY opens");
    with_each_damage(&context.path("review/review.json.age"), || {
        apply(&old.opening()).exits(1).says("review.json.age is damaged or cut short");
    });
    context.write("review/review.json", "{}");
    apply(&old.opening()).exits(1).says("holds two reviews");
    context.remove("review/review.json");
    let plan = context.path("review/net/run.tfplan.age");
    let whole = fs_err::read(&plan).unwrap();
    fs_err::write(&plan, &whole[..whole.len() - 1]).unwrap();
    apply(&old.opening()).exits(1).says("is not the plan that the summary shows");
    fs_err::write(&plan, whole).unwrap();
    assert!(context.remote.state("net").is_none_or(|state| !state.contains(SECRET)));

    let fail = context.scratch.path().join("fail");
    fs_err::write(&fail, "").unwrap();
    apply(&old.opening()).exits(1).says("this plan is within the review");
    assert!(new.open(context, "review/progress.json.age").contains(r#""//net:run":"applied""#));
    with_each_damage(&context.path("review/progress.json.age"), || {
        apply(&old.opening()).exits(1).says("progress.json.age is damaged").says("remove it");
    });

    // The next job has two keys in one file from Windows, and gets the directory under another name.
    fs_err::remove_file(fail).unwrap();
    fs_err::rename(context.path("review"), context.path("download")).unwrap();
    let keys = (stranger.text() + &new.text()).replace('\n', "\r\n");
    let line = "RULES_TERRAFORM_EVIDENCE=evidence apply download -auto-approve -summary=done.md";
    let mut last = command(context, STACK, line);
    Outcome::of(last.env("RULES_TERRAFORM_SEAL_KEY", keys)).passes().says("applied before");
    assert!(context.remote.state("app").unwrap().contains(SECRET));
    assert_nothing_is_clear(context);
    for file in files_below(&context.path("evidence")) {
        assert!(!context.read(&format!("evidence/{file}")).contains("AGE-SECRET-KEY"), "{file}");
    }
}

#[test]
#[ignore = "slow"]
fn a_sealed_review_approves_new_plans_even_if_they_are_encrypted_too() {
    let context = &CliContext::new("tofu");
    build_roots(context, &encryption("plan", "\"a passphrase for the test\"", ""));
    let key = Key::with_flags(context, "ours", "-pq");
    run(context, STACK, &format!("{} plan -out=review", key.sealing())).passes();
    assert!(key.open(context, "review/net/run.tfplan.age.rules_terraform").starts_with("PK"));
    run(context, STACK, "apply -approved=review").exits(1).says("is sealed");
    run(context, STACK, &format!("{} apply -approved=review", key.opening())).passes();
    assert!(context.remote.state("app").unwrap().contains(SECRET));
    assert_nothing_is_clear(context);
}

#[test]
fn progress_and_rescued_state_are_sealed_where_the_review_cannot_be_written() {
    let context = &CliContext::new("tofu");
    build_roots(context, "");
    let key = Key::new(context, "ours");
    run(context, STACK, &format!("{} plan -out=review", key.sealing())).passes();
    // Unlike a mode, this stops the superuser too.
    context.link("review/progress.json.age", "summary.md/unwritable");

    state::refuse_writes(context);
    let failed = run(context, STACK, &format!("{} apply review", key.opening()));
    assert!(key.open(context, failed.exits(1).after("Its only copy is ")).contains(SECRET));
    let spares = context.home.path().join(".local/state/rules_terraform/progress");
    let [spare] = &files_below(&spares)[..] else { panic!("{failed}") };
    assert!(key.open(context, spares.join(spare)).contains(r#""//net:run":"applied""#));
    assert_nothing_is_clear(context);
}

#[test]
fn a_killed_plan_leaves_nothing_clear_and_a_plan_of_somebody_else_is_not_removed() {
    let context = &CliContext::new("terraform");
    watch_engine(context);
    root(context, "app", WITH_SECRET);
    build_stack(context, &["app"]);
    let line = format!("{} plan -out=review", Key::new(context, "ours").sealing());
    context.write("review/native.tfplan", "PK");
    run(context, STACK, &line).exits(1).says("native.tfplan would lie in the clear");
    fs_err::remove_file(context.path("review/native.tfplan")).unwrap();

    kill_after(context, STACK, &line, "show");
    assert_nothing_is_clear(context);
}
