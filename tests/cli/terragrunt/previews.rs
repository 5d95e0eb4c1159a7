//! Previews of units whose dependencies are about to change.

use super::*;

const DEPENDENCY: &str =
    "dependency \"net\" {\n  config_path = \"../net\"\n  mock_outputs = { text = \"mock\" }\n}\n";

#[test]
#[ignore = "slow"]
fn an_input_is_unknown_leaf_by_leaf_and_no_placeholder_reaches_a_plan() {
    let context = &CliContext::new("tofu");
    write_shared(context);
    let typed = "variable \"list\" {\ntype = list(string)\ndefault = []\n}\n\
                 resource \"terraform_data\" \"list\" { input = var.list }\noutput \"name\" { value = \"plain\" }\n";
    let many = "variable \"many\" {\ntype = list(string)\ndefault = []\n}\n\
                resource \"terraform_data\" \"many\" { count = length(var.many) }\n";
    context.write("modules/echo/more.tf", &format!("{typed}{many}"));
    write_unit(context, "net", "", "", &[]);
    let mut labels = vec![NET.to_owned()];
    for (name, rest) in [
        (
            "app",
            "inputs = { list = [dependency.net.outputs.name, upper(dependency.net.outputs.text)] }",
        ),
        (
            "asks",
            "inputs = {\ntext = dependency.net.outputs.text == \"a\" ? \"b\" : \"c\"\nlist = [<<E\n${dependency.net.outputs.text}\nE\n, split(\"s\", dependency.net.outputs.text)[1]]\n}",
        ),
        ("counts", "inputs = merge({ many = flatten([dependency.net.outputs.text]) }, {})"),
        (
            "writes",
            "generate \"a\" {\npath = \"a.tf\"\nif_exists = \"overwrite\"\ncontents = \"# ${dependency.net.outputs.text}\"\n}",
        ),
    ] {
        write_unit(context, name, "", &format!("{DEPENDENCY}{rest}"), &[NET]);
        labels.push(format!("//live/{name}:terragrunt"));
    }
    context.declare(STACK, Stack::new(labels));
    context
        .build_and_run(STACK, "plan -out=review")
        .passes()
        .says("+ \"plain\",")
        .says("+ (known after apply),")
        .never_says("UNKNOWN")
        .never_says("mock")
.never_says("= \"c\"")
        .says("//live/counts:terragrunt | it has no preview, so its changes are unknown: Error: Invalid count")
        .says("its generate block depends on an output that is not known yet");
    context
        .run(STACK, "apply review -only=//live/net/... -only=//live/app/... -only=//live/asks/...")
        .passes();
    assert!(context.read("state/live/app.tfstate").contains("UNSET"));
}
