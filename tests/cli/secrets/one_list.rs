//! A secret is masked in every place, wherever it was learnt.

use super::*;

with_both_engines!(
    a_failing_plan_quotes_no_secret,
    our_own_error_quotes_no_secret,
    a_value_that_only_an_output_marks_is_masked,
    a_secret_that_an_apply_makes_is_masked,
    a_quoted_line_is_masked_as_it_is_spelled,
    a_mark_that_only_the_source_has_counts,
    a_computed_value_that_only_a_called_module_marks_is_masked,
    keys_and_short_words_of_a_sensitive_value_are_masked,
);

fn a_failing_plan_quotes_no_secret(context: &CliContext) {
    let main =
        backend("app") + "resource \"random_password\" \"a\" {\nlength = 20\nspecial = false\n}\n";
    context.app(&main, &["random"], Module::new());
    let binary = Binary::new(":module").backend_config("username", "me");
    context.declare(APP, binary.backend_config("password", "Hunter-backend"));
    context.remote.configure_cli("credentials \"other.test\" { token = \"Hunter-cli\" }").unwrap();
    context.build_and_run(APP, "apply -auto-approve").passes();
    let state: serde_json::Value =
        serde_json::from_str(&context.remote.state("app").unwrap()).unwrap();
    let password = state["resources"][0]["instances"][0]["attributes"]["result"].as_str().unwrap();
    append(
        context,
        "app",
        r#"resource "terraform_data" "a" {
          lifecycle {
            precondition {
              condition     = random_password.a.length == 0
              error_message = "north ${nonsensitive(random_password.a.result)} ${file("said")}"
            }
          }
        }"#,
    );
    let said = "Hunter-cli Hunter-env Hunter-backend";
    context.write("app/said", said);
    build_stack(context, &["app"]);
    natively(context, "app", "plan").exits(1).says(password).says("Hunter-cli");
    let ours = masked(context, STACK, "DB_PASSWORD=Hunter-env plan");
    ours.exits(1).hides(password).shows("north (redacted) (redacted) (redacted) (redacted)");
    ours.shows_in("summary.json", "north (redacted)");
}

fn our_own_error_quotes_no_secret(context: &CliContext) {
    let main = "terraform {\nbackend \"http\" { address = \"$URL/state/app\" }\n}\n";
    context.root("app", main, Module::new());
    context.write("app/backend.hcl", "password = \"Hunter-22\" north\n");
    natively(context, "app", "plan").passes();
    context.native("app", "init -backend-config=backend.hcl").exits(1).says("Hunter-22");
    context.remove("app/.terraform");
    context.declare(APP, Binary::new(":module").backend_config_file("backend.hcl"));
    build_stack(context, &["app"]);
    masked(context, STACK, "plan").exits(1).shows_in("screen", "backend.hcl");

    context.declare(APP, Binary::new(":module"));
    build_stack(context, &["app"]);
    let line = "TF_HTTP_PASSWORD=Hunter-22 TF_HTTP_LOCK_ADDRESS=north/Hunter-22/%";
    context.native("app", &format!("{line} init")).exits(1).says("north/Hunter-22");
    context.remove("app/.terraform");
    masked(context, STACK, &format!("{line} plan")).exits(1).shows("north/(redacted)");
}

fn a_value_that_only_an_output_marks_is_masked(context: &CliContext) {
    let main = r#"
        data "local_file" "key" { filename = "key.txt" }
        resource "terraform_data" "a" { input = "north ${data.local_file.key.content}" }
        output "key" {
          value     = data.local_file.key.content
          sensitive = true
        }"#;
    context.app(&(backend("app") + main), &["local"], Module::new());
    context.write("app/key.txt", "Hunter-22");
    build_stack(context, &["app"]);
    context.build(APP);
    natively(context, "app", "plan").passes().says("north Hunter-22");
    for target in [APP, STACK] {
        masked(context, target, "plan").exits(0).shows("north (redacted)");
    }
    masked(context, APP, "apply -auto-approve").exits(0).shows("north (redacted)");
}

fn a_secret_that_an_apply_makes_is_masked(context: &CliContext) {
    let main = r#"
        resource "terraform_data" "made" {}
        locals { key = "${title("hunter")}-${terraform_data.made.id}" }
        resource "terraform_data" "user" {
          provisioner "local-exec" { command = "echo north ${local.key}" }
        }
        output "key" {
          value     = local.key
          sensitive = true
        }"#;
    root(context, "app", main);
    build_stack(context, &["app"]);
    natively(context, "app", "apply -auto-approve").passes().says("north Hunter-");
    natively(context, "app", "destroy -auto-approve").passes();
    let ours = masked(context, STACK, "apply -auto-approve");
    ours.exits(0).shows("north (redacted)").shows("Creation complete").shows("Apply complete");
}

fn a_quoted_line_is_masked_as_it_is_spelled(context: &CliContext) {
    let variable =
        |more: &str| format!("variable \"db\" {{\ntype = number\nsensitive = true\n{more}\n}}");
    root(context, "app", &variable(r#"default = "Hunter-22\u00e9""#));
    build_stack(context, &["app"]);
    context.build(APP);
    context.native("app", "init").exits(1).says(r"Hunter-22\u00e9");
    masked(context, STACK, "plan").exits(1).shows_in("screen", "default = \"(redacted)\"");

    root(context, "app", &variable("default = <<END\nfirst line\nHunter-$${22}\nEND"));
    build_stack(context, &["app"]);
    context.native("app", "init").exits(1).says("Hunter-$${22}");
    masked(context, STACK, "plan").exits(1);

    root(context, "app", &variable(""));
    build_stack(context, &["app"]);
    context.build(APP);
    let mut quoted = 0;
    for (file, text) in [
        ("db.tfvars", r#"db = "Hunter-22\u00e9""#),
        ("db.tfvars", "db = \"Hunter-22"),
        ("db.tfvars", "db = 1 # was Hunter-22\ndb = 2 # was Hunter-23"),
        ("db.tfvars", "db: Hunter-22"),
        ("db.tfvars.json", r#"{"db": "Hunter-22\u00e9",}"#),
    ] {
        context.write(file, &format!("{text}\n"));
        let native = natively(context, "app", &format!("plan -input=false -var-file=../{file}"));
        quoted += usize::from(native.exits(1).mentions(SECRET));
        for target in [APP, STACK] {
            masked(context, target, &format!("plan -input=false -var-file={file}")).exits(1);
        }
    }
    assert!(quoted >= 3, "{quoted}");
}

fn a_mark_that_only_the_source_has_counts(context: &CliContext) {
    let child = "variable \"given\" { sensitive = true }\n\
                 variable \"own\" {\nsensitive = true\ndefault = \"Hunter-default\"\n}\n\
                 output \"own\" { value = nonsensitive(var.own) }\n";
    context.write("app/child/main.tf", child);
    let call = "locals { pw = \"Hunter-given\" }\nmodule \"child\" {\nsource = \"./child\"\ngiven = local.pw\n}\n";
    for (value, code, printed) in [
        ("\"${local.pw} ${module.child.own}\"", 0, "Hunter-given Hunter-default"),
        ("sensitive(\"Hunter-literal\") + 1", 1, "Hunter-literal"),
    ] {
        let main = format!("{}{call}output \"a\" {{ value = {value} }}\n", backend("app"));
        context.root("app", &main, Module::new().data("child/main.tf"));
        build_stack(context, &["app"]);
        natively(context, "app", "plan").exits(code).says(printed);
        masked(context, STACK, "plan").exits(code).shows("(redacted)");
    }
}

fn a_computed_value_that_only_a_called_module_marks_is_masked(context: &CliContext) {
    let child = r#"
        variable "given" { sensitive = true }
        resource "terraform_data" "made" { input = title("hunter-made") }
        resource "terraform_data" "user" {
          provisioner "local-exec" { command = "echo south ${terraform_data.made.output}" }
        }
        output "key" {
          value     = terraform_data.made.output
          sensitive = true
        }"#;
    let main = r#"
        data "local_file" "key" { filename = "key.txt" }
        locals { key = data.local_file.key.content }
        resource "terraform_data" "a" { input = "north ${local.key} ${data.local_file.key.filename}" }
        module "child" {
          source   = "./child"
          for_each = toset(["a]\"b"])
          given    = local.key
        }"#;
    context.write("app/child/main.tf", child);
    context.write("app/key.txt", "Hunter-22");
    context.app(&(backend("app") + main), &["local"], Module::new().data("child/main.tf"));
    build_stack(context, &["app"]);
    natively(context, "app", "plan").passes().says("north Hunter-22");
    let ours = masked(context, STACK, "plan");
    ours.outcome.passes();
    ours.hides("Hunter-22").shows("north (redacted) key.txt");
    let ours = masked(context, STACK, "apply -auto-approve");
    ours.outcome.passes();
    ours.hides("Hunter-22").hides("south Hunter").shows("south (redacted)");
}

fn keys_and_short_words_of_a_sensitive_value_are_masked(context: &CliContext) {
    let upstream = r#"output "db" {
        value     = { password = "swordfish", pin = "x7q", tokens = tomap({ "Hunter-key" = 1, acme = 2 }) }
        sensitive = true
    }"#;
    root(context, "net", upstream);
    natively(context, "net", "apply -auto-approve").passes();
    let main = r#"resource "terraform_data" "a" {
        input = ["north ${local.up.db.password} ${local.up.db.pin}", local.up.db.tokens]
    }"#;
    root(context, "app", &(super::remote_states::reading_root("net") + main));
    build_stack(context, &["app"]);
    natively(context, "app", "plan").passes().says("north swordfish x7q").says("Hunter-key");
    let ours = masked(context, STACK, "plan");
    ours.exits(0).shows("north (redacted) (redacted)").shows("1 to add").hides("acme");
}
