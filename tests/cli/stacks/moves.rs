//! Objects that move from one root to another.

use super::{build_stack, inferred_order::reading, plain_root, stack};
use support::fixture::*;

with_both_engines!(what_another_root_imports_is_never_destroyed_and_is_forgotten_last);

const FORGET: &str = "removed {\nfrom = terraform_data.a\nlifecycle { destroy = false }\n}\n";
const NAME: &str = "output \"name\" { value = \"old\" }\n";

/// Applies `a_old`, and gives blocks that import its resource.
fn apply_old(context: &CliContext, more: &str) -> String {
    let main =
        "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }\n";
    plain_root(context, "a_old", &format!("{main}{NAME}{more}"));
    context.build_and_run("//a_old:run", "apply -auto-approve").passes();
    let id = context.run("//a_old:run", "output -raw id").stdout;
    format!(
        "import {{\nto = terraform_data.b\nid = \"{id}\"\n}}\nresource \"terraform_data\" \"b\" {{}}\n"
    )
}

fn build(context: &CliContext, old: &str, new: &str) {
    plain_root(context, "a_old", &format!("{NAME}{old}"));
    plain_root(context, "new", new);
    build_stack(context, &["a_old", "new"]);
}

fn across_roots(context: &CliContext) -> String {
    let summary = context.read("review/summary.md");
    summary.split("### Across roots\n\n").nth(1).unwrap().split("\n\n").next().unwrap().to_owned()
}

fn old_has_it(context: &CliContext) -> bool {
    context.remote.state("a_old").unwrap().contains("terraform_data")
}

/// The importer also reads the old root, so nothing but the move puts it first.
fn what_another_root_imports_is_never_destroyed_and_is_forgotten_last(context: &CliContext) {
    let new = apply_old(context, "")
        + &reading("a_old")
        + "output \"name\" { value = data.terraform_remote_state.a_old.outputs.name }\n";
    build(context, "", &new);
    let refusal = "its plan destroys terraform_data.a, which //new:run imports as terraform_data.b";
    stack(context, "plan -out=review").exits(1).says(refusal);
    snapshot!(context, across_roots(context), @r"- Refused: `terraform_data.a` in `//a_old:run` would be destroyed, but is imported as `terraform_data.b` in `//new:run`");
    assert!(!context.path("review/a_old/run.tfplan").exists());
    stack(context, "apply -auto-approve").exits(1).says(refusal);
    assert!(old_has_it(context));

    let gate = context.path("gate");
    let failing = format!(
        "resource \"terraform_data\" \"c\" {{\nprovisioner \"local-exec\" {{ command = \"test -e {}\" }}\n}}\n",
        gate.display()
    );
    build(context, FORGET, &(new + &failing));
    stack(context, "plan -out=review").passes();
    snapshot!(context, across_roots(context), @r"- `terraform_data.a` in `//a_old:run` moves to `terraform_data.b` in `//new:run`");
    stack(context, "apply review").exits(1).says("//a_old:run skipped because of //new:run");
    assert!(old_has_it(context));

    context.write("gate", "");
    stack(context, "apply review -auto-approve").passes();
    assert!(!old_has_it(context));
}

#[test]
#[ignore = "slow"]
fn an_import_that_is_done_still_protects_its_object() {
    let context = &CliContext::new("tofu");
    let new = apply_old(context, "");
    build(context, "resource \"terraform_data\" \"a\" {}", &new);
    stack(context, "plan -out=review").passes();
    snapshot!(context, across_roots(context), @r"- `terraform_data.b` in `//new:run` imports what stays as `terraform_data.a` in `//a_old:run`, so two roots will own it");
    stack(context, "apply review").passes();
    build(context, "", &new);
    for line in [
        "apply -auto-approve -jobs=1",
        "apply -auto-approve -only=//a_old:run",
        "plan -only=//a_old:run",
    ] {
        stack(context, line).exits(1).says("which //new:run imports");
    }
    assert!(old_has_it(context));
}

#[test]
fn what_only_looks_like_a_move_is_named() {
    let context = &CliContext::new("terraform");
    let copied = "resource \"terraform_data\" \"copied\" { input = \"the same\" }\n";
    let other = "import {\nto = terraform_data.b\nid = \"another\"\n}\nresource \"terraform_data\" \"b\" { triggers_replace = 1 }\n";
    apply_old(context, copied);
    build(context, FORGET, &format!("{copied}{other}"));
    stack(context, "plan -out=review").passes();
    snapshot!(context, across_roots(context), @r"
    - `terraform_data.b` in `//new:run` is imported and then replaced, which destroys what is imported
    - `terraform_data.copied` in `//a_old:run` is destroyed, and `terraform_data.copied` in `//new:run` is created with the same values. If it is to move, import it
    - `terraform_data.a` in `//a_old:run` is forgotten, and no root of this run imports it
    ");
    stack(context, "apply review").passes();
}

#[test]
#[ignore = "slow"]
fn an_importer_that_cannot_be_planned_holds_up_only_what_no_other_root_imports() {
    let context = &CliContext::new("tofu");
    let new = apply_old(context, "resource \"terraform_data\" \"other\" {}\n");
    plain_root(context, "broken", &format!("{new}output \"a\" {{ value = var.missing }}"));
    build(context, FORGET, &new);
    build_stack(context, &["a_old", "broken", "new"]);
    stack(context, "plan").exits(1).says(
        "terraform_data.other in //a_old:run is destroyed. A root that has no plan in this run may import it",
    );
    stack(context, "apply -auto-approve")
        .exits(1)
        .says("//a_old:run skipped because of //broken:run");

    stack(context, "apply -auto-approve -only=//a_old:run")
        .exits(1)
        .says("but cannot be planned to tell which");
    stack(context, "apply -only=//a_old:run")
        .exits(1)
        .says("Take care: this plan destroys terraform_data.other");

    build(context, &format!("{FORGET}resource \"terraform_data\" \"other\" {{}}"), &new);
    build_stack(context, &["a_old", "broken", "new"]);
    stack(context, "apply -auto-approve").exits(1).says("//a_old:run applied");
}
