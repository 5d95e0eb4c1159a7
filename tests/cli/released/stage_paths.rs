//! State and saved plans of 8c1a7e4 that hold the stage's path, of roots that start programs.

use super::use_engine_of_the_plans;
use support::{Outcome, fixture::*, provider, released};

with_both_engines!(the_path_gives_no_diff);

fn the_path_gives_no_diff(context: &CliContext) {
    use_engine_of_the_plans(context);
    Outcome::of(&mut context.command("git", "init")).passes();
    context.hub("deps", Hub::new().lock("//printing:.terraform.lock.hcl"));
    context.lock("printing", [provider("local")]);
    for (dir, module) in [
        ("located", Module::new()),
        ("printing", Module::new().dep("@deps")),
        ("located_unit", Module::new().unit("", &[])),
    ] {
        released::copy(context, &format!("8c1a7e4/roots/{dir}"), &context.path(dir));
        context.declare(&format!("//{dir}:module"), module);
        let label = format!("//{dir}:run");
        context.declare(&label, Binary::new(":module"));
        context.build(&label);
        // The state holds a digest of the path too, so the stages must lie where they did.
        let run = |line: &str| {
            context.run(&label, &format!("XDG_STATE_HOME=/tmp/released-paths-$E {line}"))
        };
        let stored = context.expand(&format!("8c1a7e4/stage_paths/$E/{dir}"));
        released::copy(context, &stored, &context.path(dir));

        run("plan -detailed-exitcode").exits(0);
        let applied = run(&format!("apply {dir}/second.tfplan"));
        applied.passes().says("read by its absolute path").never_says("differ");
        run("plan -detailed-exitcode -var note=second").exits(0);
    }
}
