//! One module, many deployments.

use super::{APP, RESOURCE, build_app};
use support::fixture::*;

with_both_engines!(
    the_targets_files_beat_an_auto_loaded_file_of_any_name,
    inputs_files_and_variables_reach_the_engine_as_they_are,
    a_partial_backend_is_completed_from_the_target_or_the_environment
);

fn inputs_files_and_variables_reach_the_engine_as_they_are(context: &CliContext) {
    let names = ["text", "shape", "first", "second", "from_env"];
    let main = names.map(|name| format!("variable \"{name}\" {{}}\n")).concat()
        + "output \"all\" { value = [var.text, var.shape, var.first, var.second, var.from_env, terraform.workspace] }";
    context.write("app/z.auto.tfvars", "first = \"module\"");
    context.write("vars/a.tfvars", "\u{feff}first = \"a\"\r\nsecond = \"a\"\r\n");
    context.write("vars/b.json", "{\"second\": \"b\"}");
    context.root("app", &main, Module::new().data("z.auto.tfvars").data("zz.auto.tfvars"));
    let binary = Binary::new(":module")
        .workspace("prod")
        .env("TF_VAR_from_env", "$(literal)")
        .var_file("//vars:a.tfvars")
        .var_file("//vars:b.json")
        .input("text", "${1} %{x} \"é\\\n")
        .input("shape", serde_json::json!({"list": [1, 2.5, true, null]}));
    context.declare(APP, binary.clone());
    context.build(APP);
    context
        .run(
            APP,
            "TF_WORKSPACE=other TF_VAR_from_env=weaker TF_DATA_DIR=/nowhere apply -auto-approve",
        )
        .passes();
    let all: serde_json::Value =
        serde_json::from_str(&context.run(APP, "output -json all").passes().stdout).unwrap();
    assert_eq!(
        all,
        serde_json::json!(["${1} %{x} \"é\\\n", {"list": [1, 2.5, true, null]}, "a", "b", "$(literal)", "prod"])
    );

    context.write("app/zz.auto.tfvars", "\ntext = \"repointed\"");
    context.declare(APP, binary.input("typo", 1));
    snapshot!(context, context.build_and_run(APP, "plan"), @r#"
    exit code: 1
    --- stderr
    error: the input "typo" is not a variable of //app:module
      fix: declare the variable, or remove it from the target's inputs or inputs_from
    error: app/zz.auto.tfvars:2: "text" is set here, and also by the target's inputs (inputs.auto.tfvars.json)
      fix: set it in one place only
    "#);
}

fn a_partial_backend_is_completed_from_the_target_or_the_environment(context: &CliContext) {
    let main = "terraform {\n  backend \"http\" {}\n}\nresource \"terraform_data\" \"a\" {}\n";
    context.write("app/a=b.tfbackend", "\u{feff}address = \"$URL/state/file\"\r\nusername = \"from-file\"\r\npassword = \"planted\"\r\n");
    context.write("caller.tfbackend", "address = \"$URL/state/caller\"\n");
    context.root("app", main, Module::new());
    context
        .build_and_run(APP, "plan")
        .exits(1)
        .says("the backend could not be initialised")
        .says("backend_config");
    context
        .run(APP, "TF_CLI_ARGS_init=-backend-config=caller.tfbackend apply -auto-approve")
        .passes()
        .says("/state/caller");

    let binary = Binary::new(":module").backend_config_file("a=b.tfbackend");
    context.declare(APP, binary.backend_config("address", "$URL/state/attribute"));
    context.build(APP);
    context.remote.take_requests();
    context.run(APP, "apply -auto-approve").passes().never_says("planted");
    assert!(
        context.remote.take_requests().iter().all(|request| request.path == "/state/attribute"
            && request.headers.contains_key("authorization"))
    );
    assert!(
        context.remote.state("caller").is_some() && context.remote.state("attribute").is_some()
    );

    context.write("app/main.tf", "");
    snapshot!(context, context.build_and_run(APP, "plan"), @r"
    exit code: 1
    --- stderr
    error: the target has backend settings, but //app:module has no backend block
      fix: add the block, or remove the settings
    ");
}

#[test]
fn inputs_reach_the_early_evaluation_of_a_backend() {
    let context = CliContext::new("tofu");
    let main = format!(
        "variable \"env\" {{}}\nterraform {{\n  backend \"http\" {{\n address = \"$URL/state/${{var.env}}\"\n}}\n}}\n{RESOURCE}"
    );
    build_app(&context, &main, Module::new());
    context.declare("//app:prod", Binary::new(":module").input("env", "prod"));
    context.build_and_run("//app:prod", "apply -auto-approve").passes().says("/state/prod,");
    context.run("//app:prod", "state list").passes().says("null_resource.a");
    context.run(APP, "apply -auto-approve -var env=flag").passes().says("/state/flag,");
}

fn the_targets_files_beat_an_auto_loaded_file_of_any_name(context: &CliContext) {
    let main =
        "variable \"a\" {}\nvariable \"b\" {}\noutput \"o\" { value = \"${var.a} ${var.b}\" }\n";
    context.root("app", main, Module::new());
    context.write("app/prod.tfvars", "a = \"target\"");
    context.declare(APP, Binary::new(":module").var_file("prod.tfvars"));
    context.build(APP);
    context.run(APP, "TF_VAR_a=weaker TF_VAR_b=b plan -out=saved").passes();
    context.run(APP, "TF_VAR_a=weaker TF_VAR_b=b apply saved").passes().says("target b");
    context.remove("app/terraform.tfstate");
    for name in ["~000-prod", "~~x", "équipe", "设置", "😀"] {
        context.write(&format!("app/{name}.auto.tfvars"), &format!("a = 1\nb = \"{name}\""));
        let native = context.native("app", "plan -var-file=prod.tfvars").passes().after("+ o = ");
        assert_eq!(context.run(APP, "plan -out=saved").passes().after("+ o = "), native);
    }
    context.run(APP, "apply saved").passes().says("target 😀").never_says("differ");
}
