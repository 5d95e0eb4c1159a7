//! A state address that comes from the output of a dependency.

use super::*;

const WEB: &str = "//live/web:terragrunt";

/// `name` takes the output of `other`, and its state lies in the file that `expression` names.
fn write_taker(context: &CliContext, name: &str, other: &str, mocks: &str, expression: &str) {
    let state = context.path("state").display().to_string();
    let rest = format!(
        r#"
dependency "it" {{
  config_path = "../{other}"
  {mocks}
}}
remote_state {{
  backend  = "local"
  generate = {{ path = "backend.tf", if_exists = "overwrite" }}
  config   = {{ path = "{state}/${{{expression}}}.tfstate" }}
}}
generate "other" {{
  path      = "other.tf"
  if_exists = "overwrite"
  contents  = "locals {{ a = \"${{dependency.it.outputs.text}}\" }}"
}}"#
    );
    write_unit(context, name, "", &rest, &[&format!("//live/{other}:terragrunt")]);
}

const MOCKS: &str = "mock_outputs = { text = \"mock\" }";
const OUTPUT: &str = "dependency.it.outputs.text";

fn start() -> CliContext {
    let context = CliContext::new("terraform");
    write_shared(&context);
    write_unit(&context, "net", "", "inputs = { text = \"one\" }", &[]);
    write_unit(&context, "db", "", "inputs = { text = \"two\" }", &[]);
    context
}

#[test]
fn neither_a_mock_nor_a_gap_passes_for_an_address() {
    let context = &start();
    context.declare(STACK, Stack::new([APP, NET]));
    let chosen = format!("{OUTPUT} == \"one\" ? \"a\" : \"b\"");
    for (mocks, expression) in [(MOCKS, OUTPUT), ("", OUTPUT), (MOCKS, &chosen)] {
        write_taker(context, "app", "net", mocks, expression);
        context.build_and_run(STACK, "check").fails().says("cannot be known offline");
    }
    write_taker(context, "app", "net", "", "\"fixed\"");
    context.build_and_run(STACK, "check").passes().says("fixed.tfstate");
}

#[test]
#[ignore = "slow"]
fn the_real_outputs_tell_whether_two_units_share_a_state() {
    let context = &start();
    write_taker(context, "app", "net", MOCKS, OUTPUT);
    write_taker(context, "web", "db", MOCKS, OUTPUT);
    context.declare(STACK, Stack::new([APP, WEB, NET, "//live/db:terragrunt"]));
    context.build_and_run(STACK, "apply -auto-approve").passes();
    assert!(["one", "two"].iter().all(|it| context.path(&format!("state/{it}.tfstate")).exists()));

    write_taker(context, "web", "net", &MOCKS.replace("\"mock\"", "\"other\""), OUTPUT);
    context.build_and_run(STACK, "plan").fails().says("in the same place");
}
