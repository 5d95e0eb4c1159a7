//! The state that 8c1a7e4 kept in `bazel-out`.

use support::{
    fixture::{Binary, CliContext, Module},
    released,
};

with_both_engines!(a_root_finds_the_state_of_each_workspace, a_unit_finds_its_state);

fn build_root(context: &CliContext) {
    build(context, "lasting", "module", Module::new().lasting_state());
}

fn build_unit(context: &CliContext) {
    build(context, "unit", "run.unit", Module::new().unit("", &[]));
}

fn build(context: &CliContext, dir: &str, module_name: &str, module: Module) {
    released::copy(context, &format!("8c1a7e4/roots/{dir}"), &context.path(dir));
    context.declare(&format!("//{dir}:{module_name}"), module);
    context.declare(&format!("//{dir}:run"), Binary::new(module_name));
    context.build(&format!("//{dir}:run"));
}

fn restore(context: &CliContext) {
    released::copy(context, &context.expand("8c1a7e4/lasting_state/$E"), &context.bazel_out());
}

fn a_root_finds_the_state_of_each_workspace(context: &CliContext) {
    build_root(context);
    restore(context);
    for workspace in ["default", "prod"] {
        let run =
            |line: &str| context.run("//lasting:run", &format!("TF_WORKSPACE={workspace} {line}"));
        run("plan -detailed-exitcode").exits(0);
        run("destroy -auto-approve")
            .passes()
            .says(&format!("lasting in {workspace}"))
            .says("1 destroyed");
    }
}

fn a_unit_finds_its_state(context: &CliContext) {
    build_unit(context);
    restore(context);
    context.run("//unit:run", "plan -detailed-exitcode").exits(0);
    let destroyed = context.run("//unit:run", "destroy -auto-approve");
    destroyed.passes().says("from the unit").says("1 destroyed");
}
