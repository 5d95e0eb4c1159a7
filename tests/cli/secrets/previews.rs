//! A preview holds the secrets that a plan would, and those that are yet to reach a state.

use super::{sealed_files::file_holds_secret, *};

fn build_reader(context: &CliContext, more: &str) {
    let outputs = "resource \"terraform_data\" \"a\" {}\n\
                   output \"login\" {\nvalue = { id = terraform_data.a.id, key = \"Hunter-22\" }\nsensitive = true\n}\n\
                   output \"name\" { value = \"a plain name\" }";
    root(context, "net", outputs);
    let reader = "data \"terraform_remote_state\" \"net\" {\nbackend = \"http\"\nconfig = { address = \"$URL/state/net\" }\n}\n\
                  resource \"terraform_data\" \"a\" { input = data.terraform_remote_state.net.outputs }\n";
    root(context, "app", &format!("{reader}{more}"));
    build_stack(context, &["app", "net"]);
}

#[test]
fn a_preview_is_masked_although_the_mark_does_not_cross() {
    let context = &CliContext::new("terraform");
    build_reader(context, "");
    masked(context, STACK, "plan -out=review")
        .exits(0)
        .shows_in("screen", "so this is a preview")
        .shows("a plain name");
    assert!(file_holds_secret(context, "review/app/run.preview"));
    masked(context, STACK, "apply review").exits(0);
}

#[test]
fn the_preview_of_a_root_with_encrypted_plans_is_sealed() {
    let context = &CliContext::new("tofu");
    build_reader(context, &encryption("plan", "\"a passphrase for the test\"", ""));
    context.run(STACK, "plan -out=review").passes().never_says("no preview");
    assert!(!file_holds_secret(context, "review/app/run.preview"));
    context.run(STACK, "apply review").passes().says("this plan is within the review");
}
