//! Text is withheld where a secret cannot be worked out, and only there.

use super::*;

with_both_engines!(
    an_apply_that_fails_before_it_stores_a_mark_is_withheld,
    #[ignore = "slow"]
    an_everyday_failure_is_shown,
    a_failure_that_hides_a_mark_is_withheld
);

const WITH_KEY: &str = r#"
resource "terraform_data" "a" { input = "north" }
output "key" {
  value     = "${title("hunter")}-${terraform_data.a.id}"
  sensitive = true
}
"#;

fn an_everyday_failure_is_shown(context: &CliContext) {
    let failing = "resource \"terraform_data\" \"b\" {\nlifecycle {\nprecondition {\n\
                   condition = terraform_data.a.input == 1\nerror_message = \"It is not one.\"\n}\n}\n}";
    for is_applied in [false, true] {
        if is_applied {
            root(context, "app", WITH_KEY);
            context.build_and_run(APP, "apply -auto-approve").passes();
        }
        for (mistake, error) in [
            ("locals { a = 1 + }", "Invalid expression"),
            ("output \"o\" { value = var.missing }", "undeclared input variable"),
            ("resource \"terraform_data\" \"b\" { wrong = 1 }", "Unsupported argument"),
            ("variable \"unset\" {}", "No value for required variable"),
            ("variable \"unset\" { sensitive = true }", "No value for required variable"),
            ("output \"o\" { value = file(\"missing\") }", "Invalid function argument"),
            (failing, "It is not one."),
        ] {
            root(context, "app", &format!("{WITH_KEY}{mistake}"));
            build_stack(context, &["app"]);
            masked(context, STACK, "plan").exits(1).shows(error).hides(WITHHELD);
        }
    }
}

fn a_failure_that_hides_a_mark_is_withheld(context: &CliContext) {
    let main = r#"
        data "local_file" "key" { filename = "key.txt" }
        data "local_file" "other" { filename = "no/${data.local_file.key.content}" }
        output "key" {
          value     = [data.local_file.key.content, data.local_file.other.content]
          sensitive = true
        }"#;
    context.app(&(backend("app") + main), &["local"], Module::new());
    context.write("app/key.txt", "Hunter-22");
    build_stack(context, &["app"]);
    natively(context, "app", "plan").exits(1).says("no/Hunter-22");
    let mut ours = masked(context, STACK, "plan");
    // The screen is then the only place that tells what went wrong.
    ours.places.retain(|(place, _)| *place != "screen");
    ours.exits(1).shows(WITHHELD).shows_in("summary.json", WITHHELD);
}

fn an_apply_that_fails_before_it_stores_a_mark_is_withheld(context: &CliContext) {
    let main = r#"
        resource "terraform_data" "made" {}
        locals { key = "${title("hunter")}-${terraform_data.made.id}" }
        resource "terraform_data" "user" {
          provisioner "local-exec" { command = "echo north ${local.key}; exit 1" }
        }
        output "key" {
          value      = local.key
          sensitive  = true
          depends_on = [terraform_data.user]
        }"#;
    root(context, "app", main);
    build_stack(context, &["app"]);
    natively(context, "app", "apply -auto-approve").exits(1).says("north Hunter-");
    natively(context, "app", "destroy -auto-approve").passes();
    let mut ours = masked(context, STACK, "apply -auto-approve");
    ours.places.retain(|(place, _)| *place != "screen");
    ours.exits(1).shows(WITHHELD);

    // Now the output is stored, although the apply fails.
    natively(context, "app", "destroy -auto-approve").passes();
    context.edit("app/main.tf", "depends_on = [terraform_data.user]", "");
    build_stack(context, &["app"]);
    masked(context, STACK, "apply -auto-approve").exits(1).shows("north (redacted)");
}
