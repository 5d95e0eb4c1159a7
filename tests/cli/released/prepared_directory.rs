//! A module's directory as the `init` of 8c1a7e4 prepared it for one of two targets.

use support::{
    fixture::{Binary, CliContext, Module, WithSettings},
    released,
};

with_both_engines!(its_owner_is_known_and_no_state_moves);

fn build_targets(context: &CliContext) {
    released::copy(context, "8c1a7e4/roots/shared", &context.path("shared"));
    context.declare("//shared:module", Module::new());
    for name in ["dev", "prod"] {
        let binary = Binary::new(":module").backend_config("path", &format!("{name}.tfstate"));
        context.declare(&format!("//shared:{name}"), binary.input("name", name));
        context.build(&format!("//shared:{name}"));
    }
}

fn its_owner_is_known_and_no_state_moves(context: &CliContext) {
    build_targets(context);
    released::copy(context, &context.expand("8c1a7e4/prepared/$E"), &context.path("shared"));
    let states = || ["dev", "prod"].map(|name| context.read(&format!("shared/{name}.tfstate")));
    let before = states();
    let native_output = || context.native("shared", "output -raw name").passes().stdout.clone();
    assert_eq!(native_output(), "dev");

    context
        .run("//shared:prod", "init -migrate-state -force-copy")
        .fails()
        .says("this would migrate the state of //shared:dev to //shared:prod")
        .says("from: local path=shared/dev.tfstate");
    context.run("//shared:prod", "init").passes().says("was prepared for //shared:dev");
    assert_eq!(native_output(), "prod");
    assert_eq!(states(), before);
}
