//! Hooks and `run_cmd` that start Terragrunt again to read outputs.

use super::*;

fn output_of(unit: &str) -> String {
    format!("terragrunt output -raw text --working-dir ${{get_terragrunt_dir()}}/../{unit}")
}

fn without_backend(context: &CliContext, unit: &str) {
    context.edit(&format!("live/{unit}/terragrunt.hcl"), INCLUDE, "");
}

#[test]
fn a_hook_reads_the_outputs_of_its_own_unit() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let script = format!("echo \"got $({})\"", output_of("app"));
    write_unit(context, "app", &hook("after", "apply", &script), "", &[]);
    context.build_and_run(APP, "apply -auto-approve -var=text=one").passes().says("got one");
    without_backend(context, "app");
    context
        .run(APP, "apply -auto-approve -var=text=two")
        .passes()
        .says("got two")
        .never_says("is kept in");
}

#[test]
#[ignore = "slow"]
fn a_run_cmd_reads_the_outputs_of_another_unit_and_takes_no_unseen_state_for_an_empty_one() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "net", "", "", &[]);
    context.build_and_run(NET, "apply -auto-approve -var=text=far").passes();
    let script = output_of("net");
    let inputs = format!("inputs = {{ text = \"<${{run_cmd(\"sh\", \"-c\", {script:?})}}>\" }}");
    write_unit(context, "app", "", &inputs, &[]);
    context.build_and_run(APP, "plan").passes().says("<far>");

    let with_dependency =
        format!("dependency \"net\" {{\n  config_path = \"../net\"\n}}\n{inputs}");
    write_unit(context, "app", "", &with_dependency, &[NET]);
    context.build_and_run(APP, "plan").passes().says("<far>");

    context.edit("live/app/terragrunt.hcl", "output -raw text", "state list");
    context.run(APP, "plan").fails().says("has only the outputs of a dependency");

    write_unit(context, "app", "", &inputs, &[]);
    without_backend(context, "net");
    context.native_terragrunt("live/net", "apply -auto-approve -var=text=cached").passes();
    context
        .build_and_run(APP, "plan")
        .fails()
        .says("may lie in a cache that this run does not see");
    context.run(NET, "apply -auto-approve -var=text=cached").passes().says("0 added");
    context.run(APP, "plan").passes().says("<cached>").never_says("is kept in");
}
