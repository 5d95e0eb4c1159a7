//! A stack leaves out the units that `run --all` does, by the files of filters above them.

use super::*;

#[test]
fn a_stack_leaves_out_what_a_file_of_filters_does() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "app", "", "", &[]);
    write_unit(context, "net", "", "", &[]);
    context.declare(STACK, Stack::new([APP, NET]));
    context.build(STACK);

    context.write("live/.terragrunt-excludes", "# By hand only.\r\nnet\r\n");
    assert_eq!(context.native_terragrunt("live", "find").passes().stdout, "app\n");
    let applied = context.run(STACK, "apply -auto-approve");
    applied
        .passes()
        .says(&format!("{NET} excluded"))
        .says("live/.terragrunt-excludes leaves it out");
    assert!(context.path("state/live/app.tfstate").exists());
    assert!(!context.path("state/live/net.tfstate").exists());
    context.build_and_run(NET, "plan").passes().says("1 to add");

    context.remove("live/.terragrunt-excludes");
    context.write(".terragrunt-filters", "./live/n*\n");
    context.run(STACK, "plan").passes().says(&format!("{APP} excluded")).says("1 to add");
    context.write(".terragrunt-filters", "name=\n");
    context.run(STACK, "plan").fails().says(".terragrunt-filters:1: Terragrunt cannot tell");
}
