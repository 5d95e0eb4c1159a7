//! Outputs that `terraform_remote_state` reads, and that arrive without their marks.

use super::*;
use support::{TOOLBOX, describe_tree};
use testkit::Moto;

with_both_engines!(
    an_output_is_masked_whether_or_not_its_root_is_in_the_run,
    #[ignore = "slow"]
    a_mark_is_followed_through_a_chain_and_a_rotation,
    a_chain_of_local_states_is_asked_and_left_as_it_is,
    local_state_is_asked_from_the_top_and_in_a_workspace,
    state_in_s3_is_asked_and_no_workspace_comes_of_it,
    a_state_that_cannot_be_asked_stays_masked,
    another_workspace_of_the_same_local_root_is_asked,
    what_is_decoded_from_an_output_is_masked,
    a_failing_plan_quotes_no_output,
    a_harmless_value_that_only_the_apply_prints_is_shown,
);

const NOTE: &str = "cannot be asked which are sensitive";

pub const UPSTREAM: &str = r#"
variable "n" { default = 1 }
output "region" { value = "north-pole" }
output "key" {
  value     = "${title("hunter")}-key-${var.n}"
  sensitive = true
}
"#;

pub const USES_BOTH: &str =
    "resource \"terraform_data\" \"a\" { input = \"${local.up.region} ${local.up.key}\" }\n";
const PASSES_ON: &str = "output \"region\" { value = local.up.region }\noutput \"key\" { value = \"at/${local.up.key}\" }\n";
pub const ONLY_KEY_MASKED: &str = "north-pole (redacted)";
const LOCAL: &str = "terraform {\nbackend \"local\" {}\n}\n";

/// Makes the outputs of a state `local.up`.
fn reading(backend: &str, config: &str, workspace: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"up\" {{\nbackend = \"{backend}\"\nconfig = {{ {config} }}\nworkspace = \"{workspace}\"\n}}\n\
         locals {{ up = data.terraform_remote_state.up.outputs }}\n"
    )
}

pub fn reading_root(name: &str) -> String {
    reading("http", &format!("address = \"$URL/state/{name}\""), "default")
}

fn reading_file(path: &str) -> String {
    reading("local", &format!("path = \"{path}\""), "default")
}

fn an_output_is_masked_whether_or_not_its_root_is_in_the_run(context: &CliContext) {
    root(context, "net", UPSTREAM);
    context.root(
        "app",
        &(backend("app") + "module \"child\" { source = \"./child\" }"),
        Module::new().data("child/main.tf"),
    );
    context.write("app/child/main.tf", &(reading_root("net") + USES_BOTH));
    build_stack(context, &["app", "net"]);
    masked(context, STACK, "apply -auto-approve").exits(0).shows(ONLY_KEY_MASKED);
    natively(context, "app", "plan -destroy").passes().says("north-pole Hunter-key-1");
    masked(context, STACK, "plan -destroy").exits(0).shows(ONLY_KEY_MASKED);
    build_stack(context, &["app"]);
    context.build(APP);
    let state = context.remote.state("net");
    for target in [STACK, APP] {
        masked(context, target, "plan -destroy").exits(0).shows(ONLY_KEY_MASKED).hides(NOTE);
    }
    assert_eq!(context.remote.state("net"), state);
}

fn a_mark_is_followed_through_a_chain_and_a_rotation(context: &CliContext) {
    root(context, "net", UPSTREAM);
    root(context, "mid", &(reading_root("net") + PASSES_ON));
    root(context, "app", &(reading_root("mid") + USES_BOTH));
    build_stack(context, &["app"]);
    let apply = |name, flags| {
        natively(context, name, &format!("apply -auto-approve {flags}")).passes();
    };
    apply("net", "");
    apply("mid", "");
    masked(context, STACK, "apply -auto-approve").exits(0).shows("north-pole at/(redacted)");
    apply("net", "-var n=2");
    masked(context, STACK, "plan -destroy").exits(0).shows("north-pole at/(redacted)");
    apply("mid", "");
    natively(context, "app", "plan").passes().says("Hunter-key-1").says("Hunter-key-2");
    masked(context, STACK, "plan").exits(0).shows("north-pole at/(redacted)");
}

fn a_chain_of_local_states_is_asked_and_left_as_it_is(context: &CliContext) {
    let roots = [
        ("base/net", UPSTREAM.to_owned()),
        ("base/mid", reading_file("../net/terraform.tfstate") + PASSES_ON),
        ("app", reading_file("../base/mid/terraform.tfstate") + USES_BOTH),
    ];
    for (dir, main) in roots {
        context.root(dir, &format!("{LOCAL}{main}"), Module::new());
        natively(context, dir, "apply -auto-approve").passes().says("north-pole");
    }
    build_stack(context, &["app"]);
    let before = describe_tree(&context.path("base"));
    masked(context, STACK, "plan -destroy").exits(0).shows("north-pole at/(redacted)").hides(NOTE);
    assert_eq!(describe_tree(&context.path("base")), before);
}

fn local_state_is_asked_from_the_top_and_in_a_workspace(context: &CliContext) {
    context.root("net", &format!("{LOCAL}{UPSTREAM}"), Module::new());
    natively(context, "net", "TF_WORKSPACE=prod apply -auto-approve").passes();
    let read = reading("local", "workspace_dir = \"net/terraform.tfstate.d\"", "prod");
    context.root("", &format!("{}{read}{USES_BOTH}", backend("top")), Module::new());
    build_stack(context, &[""]);
    natively(context, "", "plan").passes().says("north-pole Hunter-key-1");
    let before = describe_tree(&context.path("net"));
    masked(context, STACK, "plan").exits(0).shows(ONLY_KEY_MASKED);
    assert_eq!(describe_tree(&context.path("net")), before);
}

fn state_in_s3_is_asked_and_no_workspace_comes_of_it(context: &CliContext) {
    let moto = Moto::start(&TOOLBOX).unwrap();
    let mut context = CliContext::new(context.engine);
    context.add_environment(moto.environment());
    let (context, settings) =
        (&context, "bucket = \"state\", key = \"net\", use_path_style = true");
    let s3 = format!("terraform {{\nbackend \"s3\" {{\n{}\n}}\n}}\n", settings.replace(", ", "\n"));
    context.root("net", &(s3 + UPSTREAM), Module::new());
    context.native("net", "init").passes();
    context.native("net", "workspace new prod").passes();
    context.native("net", "apply -auto-approve").passes();
    root(context, "app", &(reading("s3", settings, "prod") + USES_BOTH));
    build_stack(context, &["app"]);
    masked(context, STACK, "apply -auto-approve").exits(0).shows(ONLY_KEY_MASKED);

    // Only the state of `app` still names the workspace, and an engine makes one that it is asked for.
    moto.s3("DELETE", "/state/env:/prod/net", "").unwrap();
    root(context, "app", "");
    build_stack(context, &["app"]);
    natively(context, "app", "plan").passes().says("north-pole Hunter-key-1");
    masked(context, STACK, "plan").exits(0).shows_in("screen", NOTE);
    let objects = moto.s3("GET", "/state", "").unwrap();
    assert!(!objects.contains("prod"), "{objects}");
}

fn another_workspace_of_the_same_local_root_is_asked(context: &CliContext) {
    context.root("app", &format!("{LOCAL}{UPSTREAM}"), Module::new());
    natively(context, "app", "TF_WORKSPACE=shared apply -auto-approve").passes();
    context.write("app/main.tf", &format!("{LOCAL}{}{USES_BOTH}", reading("local", "", "shared")));
    build_stack(context, &["app"]);
    context.native("app", "init -force-copy").passes();
    context.native("app", "plan").passes().says("north-pole Hunter-key-1");
    masked(context, STACK, "plan").exits(0).shows(ONLY_KEY_MASKED);
}

fn what_is_decoded_from_an_output_is_masked(context: &CliContext) {
    let outputs = r#"
        output "plain" { value = jsonencode({ region = "north-pole" }) }
        output "json" {
          value     = jsonencode({ password = "Hunter-json" })
          sensitive = true
        }
        output "both" {
          value     = { file = base64encode(jsonencode({ key = "Hunter-both" })) }
          sensitive = true
        }"#;
    root(context, "net", outputs);
    natively(context, "net", "apply -auto-approve").passes();
    let decodes = r#"resource "terraform_data" "a" {
          input = join(" ", [
            jsondecode(local.up.plain).region,
            jsondecode(local.up.json).password,
            jsondecode(base64decode(local.up.both.file)).key,
          ])
        }"#;
    root(context, "app", &(reading_root("net") + decodes));
    build_stack(context, &["app"]);
    natively(context, "app", "plan").passes().says("north-pole Hunter-json Hunter-both");
    masked(context, STACK, "plan").exits(0).shows("north-pole (redacted) (redacted)");
}

fn a_state_that_cannot_be_asked_stays_masked(context: &CliContext) {
    root(context, "net", UPSTREAM);
    natively(context, "net", "apply -auto-approve").passes();
    root(context, "app", &(reading_root("net") + USES_BOTH));
    natively(context, "app", "apply -auto-approve").passes();
    root(context, "app", "");
    build_stack(context, &["app"]);
    context.remote.intercept(|request| {
        request.path.ends_with("state/net").then(|| testkit::Response::status(403))
    });
    masked(context, STACK, "plan").exits(0).shows("(redacted) (redacted)").shows_in("screen", NOTE);
}

fn a_failing_plan_quotes_no_output(context: &CliContext) {
    root(context, "net", UPSTREAM);
    natively(context, "net", "apply -auto-approve").passes();
    let failing = "output \"o\" { value = file(\"${local.up.region}/${local.up.key}\") }";
    root(context, "app", &(reading_root("net") + failing));
    build_stack(context, &["app"]);
    context.build(APP);
    natively(context, "app", "plan").exits(1).says("north-pole/Hunter-key-1");
    for (target, line) in [(STACK, "plan"), (APP, "plan"), (APP, "apply -auto-approve")] {
        masked(context, target, line).exits(1).shows("north-pole/(redacted)");
    }
}

#[test]
fn encrypted_state_is_asked_with_the_key_that_reads_it() {
    let context = &CliContext::new("tofu");
    let passphrase = "\"a passphrase for the test\"";
    root(context, "net", &(encryption("state", passphrase, "") + UPSTREAM));
    natively(context, "net", "apply -auto-approve").passes();
    let reads = "remote_state_data_sources {\ndefault { method = method.aes_gcm.m }\n}";
    let main = encryption("state", passphrase, reads) + &reading_root("net") + USES_BOTH;
    root(context, "app", &main);
    build_stack(context, &["app"]);
    natively(context, "app", "plan").passes().says("north-pole Hunter-key-1");
    let state = context.remote.state("net");
    masked(context, STACK, "plan").exits(0).shows(ONLY_KEY_MASKED);
    assert_eq!(context.remote.state("net"), state);
}

fn a_harmless_value_that_only_the_apply_prints_is_shown(context: &CliContext) {
    root(context, "net", UPSTREAM);
    let echo = "resource \"terraform_data\" \"a\" {\nprovisioner \"local-exec\" { command = \"echo ${local.up.region} ${local.up.key}\" }\n}";
    root(context, "app", &(reading_root("net") + echo));
    build_stack(context, &["app", "net"]);
    masked(context, STACK, "apply -auto-approve").exits(0).shows(ONLY_KEY_MASKED);
}
