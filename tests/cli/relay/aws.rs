//! The real AWS provider, against moto.

use super::*;
use testkit::Moto;

with_both_engines!(
    #[ignore = "slow"]
    three_regions_get_what_they_get_natively
);

/// Parameters have no random ids, so two runs give the same state.
fn region(alias: &str, region: &str) -> String {
    format!(
        r#"
        provider "aws" {{
          alias                   = "{alias}"
          region                  = "{region}"
          skip_metadata_api_check = true
        }}
        data "aws_region" "{alias}" {{ provider = aws.{alias} }}
        resource "aws_ssm_parameter" "{alias}" {{
          provider = aws.{alias}
          name     = "region"
          type     = "String"
          value    = data.aws_region.{alias}.name
        }}
        output "{alias}" {{ value = provider::aws::arn_parse(aws_ssm_parameter.{alias}.arn).region }}
        "#
    )
}

fn three_regions_get_what_they_get_natively(context: &CliContext) {
    let moto = Moto::start(&TOOLBOX).unwrap();
    let context = &mut CliContext::new(context.engine);
    context.add_environment(moto.environment());
    let aws = TOOLBOX.extra_provider("AWS_PROVIDER", "aws").unwrap();
    let regions = [("ireland", "eu-west-1"), ("mumbai", "ap-south-1"), ("oregon", "us-west-2")];
    prepare_with(context, &[&aws], &regions.map(|(alias, name)| region(alias, name)).concat());

    // Both roots would create the same parameters, so the native one goes first and cleans up.
    let planned = native(context, "plan -out=PLAN");
    let shown = native(context, "show -json PLAN");
    let applied = native(context, "apply PLAN");
    applied.passes().says("ireland = \"eu-west-1\"").says("oregon = \"us-west-2\"");
    let state = || comparison::json_of_state(&context.remote.state("app").unwrap());
    let expected_state = comparison::json_of_state(&context.remote.state("native").unwrap());
    let destroyed = native(context, "destroy -auto-approve");

    let plain_runs = context.scratch.path().join("plain_runs");
    context.wrap_engine(&format!(
        "[ -n \"$TF_REATTACH_PROVIDERS\" ] || echo \"$@\" >> {}\nengine \"$@\"",
        plain_runs.display()
    ));
    context.declare(STACK, Stack::new([APP]));
    context.build(APP);
    context.build(STACK);
    assert_same_output(&ours(context, APP, "plan -out=PLAN"), &planned);
    let our_json = json_of_plan(&ours(context, APP, "show -json PLAN").stdout);
    assert_eq!(our_json, json_of_plan(&shown.stdout));
    assert_same_output(&ours(context, APP, "apply PLAN"), &applied);
    assert_eq!(state(), expected_state);
    assert_same_output(&ours(context, APP, "destroy -auto-approve"), &destroyed);

    ours(context, STACK, "plan -out=review").passes();
    ours(context, STACK, "apply review").passes();
    assert_eq!(state(), expected_state);
    ours(context, STACK, "plan -destroy -out=review").passes();
    let reviewed = context.path("review/app/run.tfplan");
    native(context, &format!("apply {}", reviewed.display())).passes().says("3 destroyed");
    ours(context, STACK, "apply -auto-approve").passes();
    assert_eq!(state(), expected_state);

    let plain_runs = fs_err::read_to_string(plain_runs).unwrap();
    let is_relayed = |word: &str| ["plan", "show", "apply", "destroy"].contains(&word);
    assert!(!plain_runs.split_whitespace().any(is_relayed), "these ran plain:\n{plain_runs}");
}
