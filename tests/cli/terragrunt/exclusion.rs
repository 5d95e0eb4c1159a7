//! `exclude` and `prevent_destroy` hold for saved plans.

use super::*;

fn is_there(context: &CliContext) -> bool {
    context.read("state/live/app.tfstate").contains("terraform_data")
}

#[test]
fn a_saved_destroy_spares_a_unit_that_is_excluded_or_protected() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let settings = "prevent_destroy = get_env(\"PROTECT\", \"\") != \"\"\nexclude {\n  if = true\n  actions = [get_env(\"SKIP\", \"none\")]\n}";
    write_unit(context, "app", "", settings, &[]);
    context.declare(STACK, Stack::new([APP]));
    context.build_and_run(APP, "apply -auto-approve").passes();
    context.run(APP, "plan -destroy -out=saved").passes();
    context.build_and_run(STACK, "plan -destroy -out=review").passes();
    context
        .run(STACK, "SKIP=destroy plan -destroy -out=spared")
        .passes()
        .says(&format!("{APP} excluded"));
    for (label, line) in [
        (STACK, "SKIP=destroy apply spared"),
        (STACK, "SKIP=destroy apply review"),
        (STACK, "SKIP=apply apply review"),
        (APP, "SKIP=destroy apply saved"),
        (APP, "SKIP=destroy apply -destroy -auto-approve"),
    ] {
        context.run(label, line).passes().says("exclude block leaves it out");
        assert!(is_there(context), "{line}");
    }
    for (label, line) in [(STACK, "PROTECT=1 apply review"), (APP, "PROTECT=1 apply saved")] {
        context.run(label, line).fails().says("protected by prevent_destroy");
        assert!(is_there(context), "{line}");
    }
    context.run(APP, "apply saved").passes();
    assert!(!is_there(context));
}

#[test]
#[ignore = "slow"]
fn a_unit_by_itself_goes_by_no_run_as_natively() {
    let context = &CliContext::new("tofu");
    write_shared(context);
    for (action, no_run) in
        [("plan", ""), ("all", ""), ("all", "no_run = true"), ("plan", "no_run = false")]
    {
        write_unit(
            context,
            "app",
            "",
            &format!("exclude {{\n  if = true\n  actions = [\"{action}\"]\n  {no_run}\n}}"),
            &[],
        );
        let [ours, native] =
            [context.build_and_run(APP, "plan"), context.native_terragrunt("live/app", "plan")]
                .map(|outcome| (outcome.code, outcome.mentions("to add")));
        assert_eq!(ours, native, "{action} {no_run}");
    }

    // Its dependents still get its outputs.
    write_unit(
        context,
        "net",
        "",
        "exclude {\n  if = get_env(\"SKIP\", \"\") != \"\"\n  actions = [\"all\"]\n  no_run = true\n}",
        &[],
    );
    write_unit(
        context,
        "app",
        "",
        "dependency \"net\" {\n  config_path = \"../net\"\n}\ninputs = dependency.net.outputs",
        &[NET],
    );
    context.build_and_run(NET, "apply -auto-approve -var=text=kept").passes();
    context.build_and_run(APP, "SKIP=1 plan").passes().says("kept");
}

#[test]
fn a_unit_that_excludes_all_but_output_gives_its_outputs() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let exclude = "exclude {\n  if = get_env(\"SKIP\", \"\") != \"\"\n  actions = [\"all_except_output\"]\n  no_run = true\n}";
    write_unit(context, "net", "", exclude, &[]);
    let takes =
        "dependency \"net\" {\n  config_path = \"../net\"\n}\ninputs = dependency.net.outputs";
    write_unit(context, "app", "", takes, &[NET]);
    context.build_and_run(NET, "apply -auto-approve -var=text=kept").passes();
    assert_eq!(context.run(NET, "SKIP=1 output -raw text").passes().stdout, "kept");
    context.build_and_run(APP, "SKIP=1 plan").passes().says("kept");

    // With no backend.
    context.edit("live/net/terragrunt.hcl", INCLUDE, "");
    context.run(NET, "apply -auto-approve -var=text=local").passes();
    assert_eq!(context.run(NET, "SKIP=1 output -raw text").passes().stdout, "local");
    context.run(APP, "SKIP=1 plan").passes().says("\"local\"");
}
