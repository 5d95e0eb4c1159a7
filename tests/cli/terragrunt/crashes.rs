//! A Terragrunt that panics often exits with 0, and prints nothing. That is never taken for success.

use super::{generating::generate, *};
use crate::adoption::write_discover_tag;
use support::TOOLBOX;

/// `render` panics on this, and about every other time it then exits with 0.
const CRASHING_BLOCK: &str = "engine {\n  source = \"/no/such/plugin\"\n}\n";

#[test]
fn generate_names_each_unit_on_which_terragrunt_crashes() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    let units = Vec::from_iter((0..10).map(|number| format!("live/unit{number}")));
    for unit in &units {
        context.write(&format!("{unit}/terragrunt.hcl"), CRASHING_BLOCK);
    }
    let outcome = generate(context, "");
    outcome.fails().says("files changed: 0").never_says("cannot read").never_says("goroutine");
    for unit in &units {
        outcome.says(unit);
    }
}

#[test]
fn a_unit_is_not_excluded_because_terragrunt_has_ended_in_silence() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    write_unit(context, "app", "", "", &[]);
    context.declare(STACK, Stack::new([APP]));

    // We know no configuration that renders well and panics later, so a script ends as a panic would.
    let real = TOOLBOX.tool("terragrunt").unwrap();
    let script = format!("if [ \"$1\" != run ]; then exec {} \"$@\"; fi", real.display());
    context.write_script("crashing", &script);
    for label in [APP, STACK] {
        context.build(label);
        let runfiles = context.bazel_bin().join(context.executable(label) + ".runfiles");
        let tool =
            format!("rules_terraform++terraform+tool.terragrunt.{}", testkit::host_platform());
        let link = runfiles.join(tool).join("files/terragrunt");
        fs_err::remove_file(&link).unwrap();
        fs_err::copy(context.path("crashing"), &link).unwrap();

        let outcome = context.run(label, "apply -auto-approve");
        outcome.fails().says("probably crashed").never_says("exclude");
    }
}
