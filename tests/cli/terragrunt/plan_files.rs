//! A plan file in `extra_arguments`.

use super::*;

#[test]
#[ignore = "slow"]
fn apply_takes_the_plan_that_plan_has_left() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let write = |file: &str| {
        let blocks =
            extra_arguments(
                "plan",
                &format!(r#"arguments = ["-out={file}", "-var", "text=planned"]"#),
            ) + &extra_arguments("apply", &format!(r#"arguments = ["{file}", "-no-color"]"#))
                + &hook("after", "plan", &format!("$TG_CTX_TF_PATH show {file}"));
        write_unit(context, "app", &blocks, "", &[])
    };
    let take_state = || {
        assert!(context.read("state/live/app.tfstate").contains("planned"));
        context.remove("state/live/app.tfstate");
    };
    context.declare(STACK, Stack::new([APP]));
    for file in ["in-the-copy", "${get_terragrunt_dir()}/default.tfplan"] {
        write(file);
        for line in ["plan", "apply"] {
            context.build_and_run(APP, line).passes().never_says("warning");
        }
        take_state();
    }
    for line in ["plan", "apply"] {
        context.native_terragrunt("live/app", line).passes();
    }
    take_state();

    context.build_and_run(STACK, "plan").passes();
    context.run(STACK, "apply -auto-approve").passes().says("will be created");
    context.run(STACK, "apply -auto-approve").fails().says("state has changed since");
    take_state();

    context.write_script("live/app/veto.sh", "false");
    context.declare(APP, write("${get_terragrunt_dir()}/default.tfplan").plan_check("veto.sh"));
    context.build_and_run(APP, "apply").fails().says("vetoed");
}
