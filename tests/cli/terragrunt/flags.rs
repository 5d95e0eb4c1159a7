//! Terragrunt's own flags on a unit's command line.

use super::*;

#[test]
fn features_work_as_natively_and_other_flags_name_their_variable() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let features = "feature \"a\" {\n  default = 1\n}\nfeature \"b\" {\n  default = \"x\"\n}\n";
    let inputs = "inputs = { text = \"${feature.a.value}-${feature.b.value}\" }";
    write_unit(context, "app", "", &format!("{features}{inputs}"), &[]);
    let line = "plan --feature a=7 -no-color --feature=b=y";
    let ours = context.build_and_run(APP, line);
    ours.says("7-y");
    assert_eq!(changes(&ours), changes(&context.native_terragrunt("live/app", line)));
    context.run(APP, "TG_FEATURE=b=z plan --feature a=2").passes().says("2-x");

    for (line, said) in [
        ("apply --feature", "--feature name=value"),
        ("apply --feature b=y,z", "a comma"),
        ("apply --log-level debug", "TG_LOG_LEVEL"),
        ("--terragrunt-non-interactive apply", "TG_NON_INTERACTIVE"),
        ("apply --all", "use a stack"),
        ("apply --source ../other", "leave it out"),
    ] {
        context.run(APP, line).fails().says(said);
    }
}
