//! How far one approval goes: to a previewed root, and with `-approved` to plans that are made anew.

use super::{
    STACK, append, apply_later_commit, build_stack, inferred_order::reading, plain_root, read_json,
    stack,
};
use support::{Terminal, fixture::*};

with_both_engines!(
    an_approval_carries_over_to_new_plans_that_are_within_it,
    an_unknown_does_not_hide_that_a_data_source_has_changed
);

/// `app` uses an output of `net`, and a file outside the checkout, which stands for the rest of the world.
fn build_pair(context: &CliContext) {
    plain_root(
        context,
        "net",
        "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }",
    );
    let world = context.path("../world");
    let main = format!(
        "resource \"terraform_data\" \"a\" {{ input = [data.terraform_remote_state.net.outputs.id, file(\"{}\")] }}",
        world.display()
    );
    plain_root(context, "app", &(reading("net") + &main));
    context.write("../world", "reviewed");
    build_stack(context, &["app", "net"]);
}

#[test]
fn a_plan_beyond_its_preview_shows_the_difference_and_needs_its_own_approval() {
    let context = &CliContext::new("terraform");
    build_pair(context);
    stack(context, "plan -out=review").passes();
    let preview = fs_err::read(context.path("review/app/run.preview")).unwrap();
    context.write("review/app/run.preview", "another");
    stack(context, "apply review").exits(1).says("run.preview is missing, or is not the plan");
    fs_err::write(context.path("review/app/run.preview"), preview).unwrap();
    context.build_and_run("//app:run", "apply review/app/run.preview").fails();

    context.write("../world", "changed");
    stack(context, "apply review -summary=applied.json")
        .exits(2)
        .says("this plan goes beyond the review")
        .says("//app:run needs approval");
    let applied = read_json(context, "applied.json");
    snapshot!(context, applied["roots"][0]["differences"].to_string(), @r#"["terraform_data.a: it would get values that the review does not have (input)"]"#);
    assert_eq!(
        [&applied["roots"][0]["status"], &applied["roots"][1]["status"]],
        ["needs_approval", "applied"]
    );
    assert!(context.remote.state("app").is_none());

    let mut terminal = Terminal::start(context.binary(STACK, "apply review"));
    terminal.answer("Only 'yes' approves", "no\n");
    assert!(terminal.shows("goes beyond the review"));
    drop(terminal);

    // Not even this flag undoes a colleague's work.
    apply_later_commit(context, "app", "");
    stack(context, "apply review -auto-approve")
        .exits(1)
        .says("terraform_data.later")
        .says("stale plan");
}

fn an_approval_carries_over_to_new_plans_that_are_within_it(context: &CliContext) {
    build_pair(context);
    let one = "resource \"terraform_data\" \"a\" {}";
    ["edited", "late", "touched"].iter().for_each(|name| plain_root(context, name, one));
    build_stack(context, &["app", "edited", "net", "touched"]);
    stack(context, "plan -out=review").passes();

    append(context, "edited", "# Another pull request has been merged.");
    apply_later_commit(context, "touched", "");
    build_stack(context, &["app", "edited", "late", "net", "touched"]);
    stack(context, "apply -approved=review -auto-approve")
        .exits(1)
        .says("-approved cannot go with");
    let evidence = context.path("evidence");
    let line = format!(
        "RULES_TERRAFORM_EVIDENCE={} apply -approved=review -input=false -jobs=1 -summary=applied.md",
        evidence.display()
    );
    stack(context, &line).exits(2);
    snapshot!(context, context.read("applied.md").split("\n<details>").next().unwrap(), @r"
    ## Apply

    **2 added, 0 changed and 0 destroyed.** Roots: 3 in need of approval, 2 applied.

    ### Destroyed or replaced

    - `//touched:run` destroys `terraform_data.later` (not applied)

    ### Beyond the review

    - `//touched:run`: `terraform_data.later: it would be destroyed, but the review has no change for it`
    - `//edited:run`: `edited/main.tf is not as it was reviewed`
    - `//late:run`: `the review has no plan or preview of it`

    | Root | Result | Add | Change | Destroy | Also |
    |---|---|--:|--:|--:|---|
    | `//touched:run` | in need of approval | 0 | 0 | 1 |  |
    | `//edited:run` | in need of approval | 1 | 0 | 0 |  |
    | `//late:run` | in need of approval | 1 | 0 | 0 |  |
    | `//net:run` | applied | 1 | 0 | 0 | 1 output to change |
    | `//app:run` | applied | 1 | 0 | 0 |  |

    ### Needs attention

    - `//edited:run` has an empty state. Unless the root is new, its state address has changed and all of it would be created again.
    - `//late:run` has an empty state. Unless the root is new, its state address has changed and all of it would be created again.
    ");
    let result = support::files_below(&evidence)
        .into_iter()
        .find(|file| file.starts_with("app/") && file.ends_with("driver_result.json"));
    assert_eq!(
        read_json(context, &format!("evidence/{}", result.unwrap()))["approval"]["how"],
        "within_review"
    );
}

#[test]
fn a_summary_names_its_commit_and_says_when_that_is_behind() {
    let context = &CliContext::new("terraform");
    plain_root(context, "net", "");
    build_stack(context, &["net"]);
    let git = |line: &str| {
        let line = format!("-c user.name=test -c user.email=test@example.com {line}");
        support::Outcome::of(&mut context.command("git", &line)).passes().stdout.trim().to_owned()
    };
    for line in [
        "init",
        "add net",
        "commit -m first",
        "commit --allow-empty -m merged",
        "update-ref refs/remotes/origin/HEAD HEAD",
        "checkout HEAD~",
    ] {
        git(line);
    }
    stack(context, "plan -out=review").passes();
    let id = git("rev-parse HEAD");
    let line = format!("Commit `{}`. **It is 1 commit behind `origin/HEAD`**", &id[..12]);
    assert!(
        context.read("review/summary.md").contains(&line),
        "{}",
        context.read("review/summary.md")
    );
    assert_eq!(read_json(context, "review/summary.json")["commit"]["id"], id);
}

/// Only the provider's schema tells that `source` is a set. Its unknown member comes last in the preview.
#[test]
#[ignore = "slow"]
fn a_set_that_sorts_anew_is_within_its_preview_and_a_plan_with_providers_can_be_carried_over() {
    let context = &CliContext::new("terraform");
    plain_root(
        context,
        "net",
        "resource \"terraform_data\" \"a\" { input = \"a\" }\noutput \"name\" { value = terraform_data.a.output }",
    );
    let source = |content: &str| {
        format!("source {{\ncontent = {content}\nfilename = \"${{{content}}}.txt\"\n}}\n")
    };
    let archive = format!(
        "resource \"archive_file\" \"a\" {{\ntype = \"zip\"\noutput_path = \"{}\"\n{}{}}}\n",
        context.path("../a.zip").display(),
        source("\"z\""),
        source("data.terraform_remote_state.net.outputs.name")
    );
    context.app(&(super::backend("app") + &reading("net") + &archive), &["archive"], Module::new());
    build_stack(context, &["app", "net"]);
    stack(context, "plan -out=review").passes();
    stack(context, "apply review").passes().says("this plan is within the review");

    context.edit("app/main.tf", "\"z\"\n", "\"y\"\n");
    context.build(STACK);
    stack(context, "plan -out=review").passes().says("//app:run changes");
    stack(context, "apply -approved=review").passes().says("//app:run applied");
}

/// `outside` is in no stack. One block reads both it and `net`, and `unused` concerns no change.
fn an_unknown_does_not_hide_that_a_data_source_has_changed(context: &CliContext) {
    let apply_outside = |admin: &str, unused: u32| {
        plain_root(
            context,
            "outside",
            &format!(
                "output \"admin\" {{ value = {admin} }}\noutput \"unused\" {{ value = {unused} }}"
            ),
        );
        context.build_and_run("//outside:run", "apply -auto-approve").passes();
    };
    apply_outside("1 / 3", 1);
    build_pair(context);
    let both = reading("all")
        .replace("state/all", "state/${each.key}")
        .replace("backend =", "for_each = toset([\"net\", \"outside\"])\nbackend =");
    let policy = "locals { outside = data.terraform_remote_state.all[\"outside\"].outputs }\n\
                  resource \"terraform_data\" \"number\" { input = local.outside.admin }\n\
                  resource \"terraform_data\" \"policy\" {\n\
                  input = jsonencode([data.terraform_remote_state.all[\"net\"].outputs.id, local.outside.admin])\n}";
    plain_root(context, "app", &(both.clone() + policy));
    plain_root(context, "hidden", &(both + &policy.replace("input = local.outside.admin", "")));
    build_stack(context, &["app", "hidden", "net"]);
    stack(context, "plan -out=review").passes();

    apply_outside("1 / 3", 2);
    stack(context, "apply review -only=//net:run -only=//app:run").passes();
    apply_outside("\"anybody\"", 2);
    stack(context, "apply review")
        .exits(2)
        .says("all[\"outside\"]: it gives other values than it did for the review");
}
