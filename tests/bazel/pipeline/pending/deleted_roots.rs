//! Roots that are deleted or renamed, and stay in the record while other changes are applied.

use super::*;

const DESTROY: &str = "apply -pending -auto-approve -destroy-removed";

fn delete(context: &BazelContext, name: &str) {
    git(context, &format!("rm --quiet -r {name}"));
    merge(context);
}

fn has_resources(context: &BazelContext, name: &str) -> bool {
    live(context, name).contains("terraform_data")
}

#[test]
#[ignore = "slow"]
fn roots_that_are_deleted_one_by_one_are_destroyed_in_order() {
    let context = &BazelContext::new("terraform");
    start(context, &[("app", ""), ("kept", ""), ("m", "tags = ['manual'],"), ("net", "")]);
    connect(context, "net", "app");
    let first = merge(context);
    stack(context, &format!("{APPLY} //... //m:run")).passes();
    for name in ["app", "net", "m"] {
        delete(context, name);
        stack(context, APPLY).passes();
    }
    stack(context, &format!("{DESTROY} -only=//net:run"))
        .exits(1)
        .says("//app:run may still use it");

    // A root that only has the same names as a deleted one is none of its business.
    context.root("fresh", &main_of("app").replace("state/app", "state/fresh"), "");
    merge(context);
    context.remote.take_requests();
    stack(context, DESTROY).passes().says("//fresh:run applied").says("tagged manual: //m:run");
    let mut writes = context.remote.take_requests();
    writes.retain(|request| request.method == "POST" && request.path != "/state/fresh");
    assert_eq!([&writes[0].path, &writes[writes.len() - 1].path], ["/state/app", "/state/net"]);
    assert!(!has_resources(context, "net") && has_resources(context, "m"));

    git(context, &format!("switch --quiet --detach {first}"));
    stack(context, APPLY).exits(1).says("this is the older");
}

#[test]
#[ignore = "slow"]
fn a_state_that_has_been_moved_is_never_destroyed_and_blocks_nothing() {
    let context = &BazelContext::new("tofu");
    start(context, &[("old", "")]);
    stack(context, APPLY).passes();
    context.write("summary.tfstate", &live(context, "old"));
    git(context, "mv old new");
    context.edit("new/main.tf", "state/old", "state/new");
    merge(context);
    context.bazel("run //new:run -- state push summary.tfstate").passes();
    stack(context, APPLY).passes().says("//new:run no changes");

    context.write("new/main.tf", &main_of("new"));
    merge(context);
    stack(context, DESTROY).passes().says("those of //new:run now").never_says("//old:run |");
    assert!(has_resources(context, "old"));
}

#[test]
#[ignore = "slow"]
fn a_rename_that_is_reverted_and_a_root_of_no_commit_are_not_forgotten() {
    let context = &BazelContext::new("terraform");
    start(context, &[("a", "")]);
    stack(context, APPLY).passes();
    git(context, "mv a b");
    context.edit("b/main.tf", "\"true\"", "\"echo bad\"");
    merge(context);
    stack(context, &format!("{APPLY} //b/...")).passes();
    git(context, "revert --no-edit HEAD");
    stack(context, APPLY).passes().says("it takes over the state of //b:run");
    assert!(!live(context, "a").contains("echo bad"));
    assert_eq!(record(context).get("//b:run"), None);

    context.root("draft", &main_of("draft"), "");
    stack(context, APPLY).passes().says("//draft:run stays pending");
    context.remove("draft");
    stack(context, "plan -pending -detailed-exitcode")
        .exits(2)
        .says("//draft:run is removed")
        .says("remove its entry");
}
