//! A secret inside a plain output stays one in the roots and units that take that output.

use super::{remote_states::*, *};
use crate::terragrunt::{write_shared, write_unit};

with_both_engines!(
    what_a_unit_decodes_from_a_dependency_is_masked,
    a_secret_follows_inputs_from,
    #[ignore = "slow"]
    a_secret_follows_a_dependency_of_a_unit
);

const TAKES_TEXT: &str =
    "variable \"text\" {}\nresource \"terraform_data\" \"a\" { input = var.text }";
const GIVES_TEXT: &str = "output \"text\" { value = \"${local.up.region} ${local.up.key}\" }";

fn apply_net(context: &CliContext) {
    root(context, "net", UPSTREAM);
    natively(context, "net", "apply -auto-approve").passes();
}

fn a_secret_follows_inputs_from(context: &CliContext) {
    apply_net(context);
    root(context, "mid", &(reading_root("net") + GIVES_TEXT));
    natively(context, "mid", "apply -auto-approve").passes().says("north-pole Hunter-key-1");
    root(context, "app", TAKES_TEXT);
    context.declare("//mid:text", Output::new(":run"));
    context.declare(APP, Binary::new(":module").input_from("text", "//mid:text"));
    context.build(APP);
    masked(context, APP, "plan").exits(0).shows(ONLY_KEY_MASKED);
    for roots in [&["app"][..], &["app", "mid"]] {
        build_stack(context, roots);
        masked(context, STACK, "plan").exits(0).shows(ONLY_KEY_MASKED);
    }
    masked(context, STACK, "apply -auto-approve").exits(0).shows(ONLY_KEY_MASKED);
    masked(context, STACK, "output").exits(0);
}

fn a_secret_follows_a_dependency_of_a_unit(context: &CliContext) {
    const MID: &str = "//live/mid:terragrunt";
    const UNIT: &str = "//live/app:terragrunt";
    apply_net(context);
    write_shared(context);
    let main = format!(
        "variable \"text\" {{ default = null }}\n{}\
         resource \"terraform_data\" \"a\" {{ input = coalesce(var.text, try(\"${{local.up.region}} ${{local.up.key}}\", null)) }}\n\
         output \"text\" {{ value = terraform_data.a.output }}",
        reading_root("${var.text == null ? \"net\" : \"other\"}")
    );
    context.write("modules/echo/main.tf", &main);
    root(context, "other", "output \"a\" { value = 1 }");
    natively(context, "other", "apply -auto-approve").passes();
    write_unit(context, "mid", "", "", &[]);
    let takes = "dependency \"mid\" { config_path = \"../mid\" }\ninputs = { text = \"app ${dependency.mid.outputs.text}\" }";
    write_unit(context, "app", "", takes, &[MID]);
    context.declare(STACK, Stack::new([MID, UNIT]));
    [STACK, UNIT].iter().for_each(|label| context.build(label));
    let expected = format!("app {ONLY_KEY_MASKED}");
    masked(context, STACK, "apply -auto-approve").exits(0).shows(&expected);
    let alone = masked(context, UNIT, "plan -destroy");
    alone.exits(0).shows(&expected).outcome.says("app north-pole Hunter-key-1");
}

fn what_a_unit_decodes_from_a_dependency_is_masked(context: &CliContext) {
    write_shared(context);
    let output =
        "output \"json\" {\nvalue = jsonencode({ key = title(\"hunter\") })\nsensitive = true\n}";
    append(context, "modules/echo", output);
    write_unit(context, "mid", "", "", &[]);
    let takes = "dependency \"mid\" { config_path = \"../mid\" }\n\
                 inputs = { text = \"north ${jsondecode(dependency.mid.outputs.json).key}\" }";
    write_unit(context, "app", "", takes, &["//live/mid:terragrunt"]);
    context.declare(STACK, Stack::new(["//live/app:terragrunt", "//live/mid:terragrunt"]));
    context.build(STACK);
    masked(context, STACK, "apply -auto-approve").exits(0).shows("north (redacted)");
    context.native_terragrunt("live/app", "output text").passes().says("north Hunter");
}
