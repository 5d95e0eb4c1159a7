//! A root's own binary and sealed plans.

use super::*;
use crate::terragrunt::{write_shared, write_unit};
use testkit::{HCP_HOST, HcpWorkspace};

with_both_engines!(a_binary_seals_its_plan_and_opens_one_of_a_review);

fn a_binary_seals_its_plan_and_opens_one_of_a_review(context: &CliContext) {
    watch_engine(context);
    root(context, "app", WITH_SECRET);
    build_stack(context, &["app"]);
    context.build(APP);
    let key = Key::new(context, "ours");
    let (sealing, opening) = (key.sealing(), key.opening());

    run(context, APP, &format!("{sealing} plan -out=saved -detailed-exitcode"))
        .exits(2)
        .says("1 to add")
        .says("the plan is sealed in");
    assert!(key.open(context, "saved").starts_with("PK"));
    assert_nothing_is_clear(context);
    run(context, APP, &format!("{sealing} plan -out=/dev/stdout")).exits(1).says("a plain file");
    for line in ["show saved", "apply saved"] {
        run(context, APP, line).exits(1).says("saved is sealed, and RULES_TERRAFORM_SEAL_KEY");
    }
    run(context, APP, &format!("{opening} show saved")).passes().says("1 to add");
    run(context, APP, &format!("{opening} apply saved")).passes().says("1 added");

    run(context, STACK, &format!("{sealing} plan -destroy -out=review")).passes();
    let apply = || run(context, APP, &format!("{opening} apply review/app/run.tfplan.age"));
    with_each_damage(&context.path("review/app/run.tfplan.age"), || {
        apply().exits(1).says("run.tfplan.age is damaged or cut short");
    });
    apply().passes().says("1 destroyed");
    assert_nothing_is_clear(context);
}

/// Plans the stack into a sealed review, and applies that.
fn review_and_apply(context: &CliContext) -> Outcome {
    let key = Key::new(context, "ours");
    run(context, STACK, &format!("{} plan -out=review", key.sealing())).passes();
    assert_nothing_is_clear(context);
    run(context, STACK, &format!("{} apply review", key.opening()))
}

#[test]
fn a_unit_is_applied_from_a_sealed_plan_and_its_hooks_get_no_key() {
    let context = &CliContext::new("tofu");
    write_shared(context);
    let seen = context.scratch.path().join("seen");
    let hook = format!(
        "before_hook \"h\" {{\ncommands = [\"apply\"]\nexecute = [\"sh\", \"-c\", \"env > {}\"]\n}}",
        seen.display()
    );
    write_unit(context, "app", &hook, "", &[]);
    context.declare(STACK, Stack::new(["//live/app:terragrunt"]));
    context.build(STACK);
    review_and_apply(context).passes().says("1 added");
    let seen = fs_err::read_to_string(seen).unwrap();
    assert!(seen.contains("TF_VAR_password") && !seen.contains("AGE-SECRET-KEY"), "{seen}");
}

#[test]
#[ignore = "slow"]
fn the_bookmark_of_a_remote_run_is_sealed() {
    let context = &CliContext::new("terraform");
    let hcp = context.remote.start_hcp(&context.releases().next().unwrap().program).unwrap();
    hcp.add("app", HcpWorkspace { runs_remotely: true, ..HcpWorkspace::default() });
    let main = format!(
        "terraform {{\ncloud {{\nhostname = \"{HCP_HOST}\"\norganization = \"acme\"\nworkspaces {{ name = \"app\" }}\n}}\n}}\n\
         resource \"terraform_data\" \"a\" {{}}\n"
    );
    context.root("app", &main, Module::new());
    build_stack(context, &["app"]);
    review_and_apply(context).passes();
    let bookmark = fs_err::read(context.path("review/app/run.tfplan.age")).unwrap();
    assert!(bookmark.starts_with(b"age-encryption.org/"));
    assert!(hcp.state("app").contains("terraform_data"));
}

#[test]
#[ignore = "slow"]
fn a_sealed_plan_goes_through_the_relay() {
    let context = &CliContext::new("terraform");
    let provider = TOOLBOX.sample_provider(6).unwrap();
    context.remote.publish_provider(&provider).unwrap();
    context.app("", &[], Module::new());
    let required = support::requiring(&[(&provider.source, &provider.version)]);
    let main = "provider \"sample\" {\nregion = \"north\"\nkey = var.password\n}\n\
                resource \"sample_server\" \"a\" {}\n";
    context.write("app/main.tf", &format!("{}{required}{WITH_SECRET}{main}", backend("app")));
    context.lock("app", [&provider]);
    build_stack(context, &["app"]);
    review_and_apply(context).passes().says("2 added");
    assert_nothing_is_clear(context);
}
