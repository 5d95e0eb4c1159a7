//! No setting of a unit is passed over in silence.

use super::*;

#[test]
fn a_wrapper_is_refused_and_a_real_engine_is_not() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let real = context.releases().next().unwrap().program.display().to_string();
    context.write_script("tools/terraform", &format!("AWS_PROFILE=prod exec {real} \"$@\""));
    let takes = |name: &str| {
        format!(
            "dependency \"a\" {{\n  config_path = \"../{name}\"\n}}\ninputs = dependency.a.outputs\n"
        )
    };
    write_unit(context, "first", "", "", &[]);
    let setting = "terraform_binary = get_env(\"PROGRAM\", \"terraform\")";
    write_unit(context, "net", "", &(takes("first") + setting), &["//live/first:terragrunt"]);
    write_unit(context, "app", "", &takes("net"), &[NET]);
    context.build_and_run("//live/first:terragrunt", "apply -auto-approve").passes();
    context
        .build_and_run(NET, &format!("PROGRAM={real} apply -auto-approve"))
        .passes()
        .never_says("warning");
    context.build(APP);

    let wrapper = context.path("tools/terraform").display().to_string();
    for (label, line) in [
        (NET, "PROGRAM=../../tools/terraform apply -auto-approve"),
        (NET, "PROGRAM=sh output"),
        (NET, &format!("TG_TF_PATH={wrapper} plan")),
        (APP, "PROGRAM=../../tools/terraform plan"),
    ] {
        context.run(label, line).fails().says("is not terraform itself").says("env_from");
    }
    context.run(NET, "PROGRAM=tofu plan").passes().says("terraform_binary names tofu");
}

#[test]
#[ignore = "slow"]
fn other_settings_work_or_are_refused() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let plan = |settings: &str, before: &str| {
        write_unit(context, "app", "", settings, &[]);
        context.build_and_run(APP, &format!("{before} plan"))
    };
    let engine = "engine {\n  source = \"/no/such/plugin\"\n}";
    // Terragrunt crashes on this block, and about every other time it then exits with 0.
    for _ in 0..10 {
        plan(engine, "").fails().says("has an engine block");
    }
    let engine = &engine.replace("\n}", "\n  meta = {}\n}");
    plan(engine, "").fails().says("has an engine block");
    plan(engine, "TG_NO_ENGINE=true").passes();
    plan("", "TG_CONFIG=other.hcl").fails().says("TG_CONFIG would choose");
    plan("terraform_version_constraint = \"< 1.0\"", "").fails().says("< 1.0");
    plan("terragrunt_version_constraint = \"> 99.0\"", "").fails().says("> 99.0");
    let feature = "feature \"a\" { default = \"off\" }\ninputs = { text = feature.a.value }";
    plan(feature, "TG_FEATURE=a=switched").passes().says("switched");

    context.write("root.hcl", "");
    let elsewhere = "download_dir = \"${get_terragrunt_dir()}/../../copies\"";
    plan(elsewhere, "").passes();
    assert!(!context.path("copies").exists());
    context.native_terragrunt("live/app", "apply -auto-approve").passes();
    plan(elsewhere, "").fails().says("which this run would not find");
}

#[test]
fn a_release_before_the_first_is_refused_without_a_download() {
    let context = &CliContext::new("terraform");
    context.write("app/main.tf", "");
    let mut request = crate::modules::resolve_request(context);
    request["tools"] = serde_json::json!({"terragrunt": {"configs": [], "version": "0.85.1"}});
    let result =
        context.run_fetch_job(&context.output_base().join("extension"), "resolve", &request);
    let result = result.unwrap_or_else(|outcome| panic!("{outcome}")).to_string();
    assert!(result.contains("Terragrunt 0.85.1 is not supported"), "{result}");
    let requests = context.remote.take_requests();
    assert!(requests.iter().all(|request| !request.path.contains("terragrunt")), "{requests:?}");
}
