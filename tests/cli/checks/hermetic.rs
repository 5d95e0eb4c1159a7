//! What may change a check's result, and what may not.

use support::fixture::*;

with_both_engines!(the_machine_changes_no_result, workspace_and_environment_act_as_declared);

fn the_machine_changes_no_result(context: &CliContext) {
    context.root("child", "", Module::new());
    context.app(
        "resource \"null_resource\" \"a\" {}\n\nmodule \"c\" {\n  source = \"../child\"\n}\n",
        &["null"],
        Module::new().dep("//child:module").data("a.tftest.hcl"),
    );
    context.write("app/a.tftest.hcl", "run \"r\" {}\n");
    context.declare("//app:test", NativeTest::new(":module"));
    context.declare("//app:plan", PlanTest::new(":module"));
    context.declare("//app:lock", LockTest::new(":module", ".terraform.lock.hcl"));

    let overrides =
        "provider_installation {\n  dev_overrides { \"hashicorp/null\" = \"/nowhere\" }\n}\n";
    for name in [".terraformrc", ".tofurc", ".terraform.d/a.tfrc"] {
        context.write(&format!("hostile/{name}"), overrides);
    }
    let variables = format!(
        "HOME={home} TF_CLI_CONFIG_FILE={home}/.terraformrc TF_PLUGIN_CACHE_DIR=/nowhere \
         TF_DATA_DIR=/nowhere TF_CLI_ARGS=-no-such-flag TF_CLI_ARGS_validate=-no-such-flag",
        home = context.path("hostile").display()
    );
    for test in ["fmt", "validate", "test", "plan", "lock"] {
        context.test(&format!("//app:{test}"), &variables).passes();
    }
}

fn workspace_and_environment_act_as_declared(context: &CliContext) {
    // Validation evaluates locals, so this fails it in any other workspace.
    let main = r#"
        locals { only = { prod = 1 }[terraform.workspace] }
        variable "v" { default = "" }
    "#;
    context.root("app", main, Module::new().data("a.tftest.hcl"));
    context.write(
        "app/a.tftest.hcl",
        "run \"r\" {\n assert {\n condition = var.v == \"wanted\"\n error_message = \"no\"\n}\n}\n",
    );
    let validate = ValidateTest::new(":module").workspace("prod");
    context.declare("//app:forced", validate.clone());
    context.declare("//app:forbidden", validate.env_inherit("TF_CLI_CONFIG_FILE"));
    let test = NativeTest::new(":module").workspace("prod");
    context.declare(
        "//app:set",
        test.clone().env("TF_VAR_v", "wanted").env("CHECKPOINT_DISABLE", "yes"),
    );
    context.declare("//app:inherited", test.env_inherit("TF_VAR_v"));

    let wrong = "TF_WORKSPACE=dev TF_VAR_v=other";
    context.test("//app:validate", wrong).fails().says("Invalid index");
    context.test("//app:forced", wrong).passes();
    context.test("//app:set", wrong).passes();
    context.test("//app:inherited", wrong).fails().says("Test assertion failed");
    snapshot!(context, context.test("//app:forbidden", wrong), @r"
    exit code: 1
    --- stderr
    error: TF_CLI_CONFIG_FILE cannot be inherited, because the result would depend on the machine
      fix: remove it from env_inherit, and set it in env if you need it
    ");

    let right = "TF_WORKSPACE=prod TF_VAR_v=wanted";
    context.test("//app:validate", right).passes();
    context.test("//app:inherited", right).passes();
}

#[test]
fn a_check_that_misses_an_undeclared_file_says_to_declare_it() {
    let context = CliContext::new("terraform");
    let main = "output \"a\" {\n  value = file(\"a.txt\")\n}\n";
    context.root("app", main, Module::new().data("a.tftest.hcl"));
    context.write("app/a.txt", "");
    context.write("app/a.tftest.hcl", "run \"a\" {}\n");
    context.declare("//app:test", NativeTest::new(":module"));
    context.declare("//app:plan", PlanTest::new(":module"));
    for test in ["validate", "test", "plan"] {
        context.test(&format!("//app:{test}"), "").fails().says("add it to the module's data");
    }
}
