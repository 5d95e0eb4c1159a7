//! One module, many deployments.

use super::{RESOURCE, build_app};
use crate::context::BazelContext;
use support::Outcome;

with_both_engines!(
    inputs_files_and_variables_reach_the_engine_as_they_are,
    a_partial_backend_is_completed_from_the_target_or_the_environment
);

fn with_binary(context: &BazelContext, main: &str, attributes: &str, binary: &str) {
    context.root("app", main, attributes);
    context.edit("app/BUILD.bazel", "root = ':module')", &format!("root = ':module', {binary})"));
    context.build("//app:run");
}

fn inputs_files_and_variables_reach_the_engine_as_they_are(context: &BazelContext) {
    let names = ["text", "shape", "first", "second", "from_env"];
    let main = names.map(|name| format!("variable \"{name}\" {{}}\n")).concat()
        + "output \"all\" { value = [var.text, var.shape, var.first, var.second, var.from_env, terraform.workspace] }";
    context.write("app/z.auto.tfvars", "first = \"module\"");
    context.write("vars/a.tfvars", "\u{feff}first = \"a\"\r\nsecond = \"a\"\r\n");
    context.write("vars/b.json", "{\"second\": \"b\"}");
    context.write("vars/BUILD.bazel", "exports_files(['a.tfvars', 'b.json'])");
    let binary = r#"workspace = 'prod', env = {'TF_VAR_from_env': '$(literal)'}, var_files = ['//vars:a.tfvars', '//vars:b.json'],
        inputs = {'text': '${1} %{x} "é\\\n', 'shape': {'list': [1, 2.5, True, None]}}"#;
    with_binary(context, &main, "data = glob(['*.tfvars']), disposable_state = False", binary);
    context
        .run("TF_WORKSPACE=other TF_VAR_from_env=weaker TF_DATA_DIR=/nowhere apply -auto-approve")
        .passes();
    let all: serde_json::Value =
        serde_json::from_str(&context.run("output -json all").passes().stdout).unwrap();
    assert_eq!(
        all,
        serde_json::json!(["${1} %{x} \"é\\\n", {"list": [1, 2.5, true, null]}, "a", "b", "$(literal)", "prod"])
    );

    context.write("app/zz.auto.tfvars", "\ntext = \"repointed\"");
    context.edit("app/BUILD.bazel", "'shape':", "'typo': 1, 'shape':");
    context.bazel("run //app:run -- plan")
        .exits(1)
        .says("app/zz.auto.tfvars:2: \"text\" is set here, and also by the target's inputs (inputs.auto.tfvars.json)")
        .says("the input \"typo\" is not a variable of //app:module");
}

fn a_partial_backend_is_completed_from_the_target_or_the_environment(context: &BazelContext) {
    let main = "terraform {\n  backend \"http\" {}\n}\nresource \"terraform_data\" \"a\" {}\n";
    context.write("app/a=b.tfbackend", "\u{feff}address = \"$URL/state/file\"\r\nusername = \"from-file\"\r\npassword = \"planted\"\r\n");
    context.write("caller.tfbackend", "address = \"$URL/state/caller\"\n");
    with_binary(context, main, "", "");
    context
        .run("plan")
        .exits(1)
        .says("the backend could not be initialised")
        .says("backend_config");
    context
        .run("TF_CLI_ARGS_init=-backend-config=caller.tfbackend apply -auto-approve")
        .passes()
        .says("/state/caller");

    with_binary(
        context,
        main,
        "",
        "backend_config_files = ['a=b.tfbackend'], backend_config = {'address': '$URL/state/attribute'}",
    );
    context.remote.take_requests();
    context.run("apply -auto-approve").passes().never_says("planted");
    assert!(
        context.remote.take_requests().iter().all(|request| request.path == "/state/attribute"
            && request.headers.contains_key("authorization"))
    );
    assert!(
        context.remote.state("caller").is_some() && context.remote.state("attribute").is_some()
    );

    context.write("app/main.tf", "");
    context.bazel("run //app:run -- plan").exits(1).says("has no backend block");
}

#[test]
fn inputs_reach_the_early_evaluation_of_a_backend() {
    let context = BazelContext::new("tofu");
    let main = format!(
        "variable \"env\" {{}}\nterraform {{\n  backend \"http\" {{\n address = \"$URL/state/${{var.env}}\"\n}}\n}}\n{RESOURCE}"
    );
    build_app(&context, &main, "");
    context
        .add_targets("app", "$E_binary(name = 'prod', root = ':module', inputs = {'env': 'prod'})");
    context.bazel("run //app:prod -- apply -auto-approve").passes().says("/state/prod,");
    Outcome::of(&mut context.binary("app/prod", "state list")).passes().says("null_resource.a");
    context.run("apply -auto-approve -var env=flag").passes().says("/state/flag,");
}
