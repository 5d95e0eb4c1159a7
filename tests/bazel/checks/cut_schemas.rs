//! Saved schemas as build outputs.

use crate::context::BazelContext;
use support::{large_provider, requiring};

pub const SECRET: &str = "resource \"kubernetes_secret_v1\" \"a\" {\n  metadata {}\n}\n";

#[test]
fn one_action_serves_all_roots_and_one_flag_does_without() {
    let context = &BazelContext::new("tofu");
    let (release, older) =
        (large_provider("kubernetes"), &context.releases().nth(1).unwrap().version);
    context.remote.publish_provider(&release).unwrap();
    context.tags(&format!("tofu.release(version = '{older}')"));
    for dir in ["a", "b"] {
        context.hub(dir, &format!("lock = '//{dir}:.terraform.lock.hcl'"));
        context.root(dir, SECRET, &format!("deps = ['@{dir}']"));
        context.lock(dir, [&release]);
    }
    context.add_targets(
        "b",
        &format!(
            "tofu_validate_test(name = 'older', target = ':module', engine_version = '{older}')"
        ),
    );
    context.root(
        "own",
        &(requiring(&[("example/kubernetes", "1.0.0")]) + SECRET),
        "lock = '.terraform.lock.hcl', deps = [':provider']",
    );
    context.add_targets("own", "tofu_provider(name = 'provider', files = ['terraform-provider-kubernetes'], source = 'example/kubernetes', version = '1.0.0')");
    context.link("own/terraform-provider-kubernetes", release.program.as_ref().unwrap());
    context.write("own/.terraform.lock.hcl", "");
    context.bazel("run //own:providers_lock.update").passes();

    let tests = "--test_output=all --nosandbox_default_allow_network //a:validate //b:validate //b:older //own:validate";
    let outcome = context.test(tests);
    assert_eq!(
        outcome.passes().stdout.matches("validated with cut-down schemas").count(),
        4,
        "{outcome}"
    );
    let actions = context.bazel(
        "aquery 'mnemonic(TerraformProviderSchema, deps(//a:all + //b:all))' --output=summary",
    );
    actions.passes().says("1 total action");

    context
        .write("a/main.tf", &SECRET.replace("metadata {}", "metadata { name = \"NOT A NAME\" }"));
    let aspect = "--aspects=@rules_terraform//tofu:defs.bzl%tofu_validate_aspect --output_groups=tofu_validate_checks";
    context.bazel(&format!("build {aspect} //a:module")).fails().says("a/main.tf line 2");
    context
        .bazel(&format!("aquery {aspect} --include_aspects //b:module"))
        .passes()
        .says("package.schema");
    context.build(&format!("{aspect} //b:module"));
    context
        .test("--test_output=all --@rules_terraform//tofu:cut_schemas=false //b:validate")
        .passes()
        .never_says("cut-down");

    // Only a plan that has gone through the relay holds its schemas.
    for (flag, is_relayed) in [("--@rules_terraform//tofu:cut_schemas=false", false), ("", true)] {
        context.bazel(&format!("run {flag} //b:run -- plan -out=plan")).passes();
        let plan =
            String::from_utf8_lossy(&fs_err::read(context.path("plan")).unwrap()).into_owned();
        assert_eq!(plan.contains("rules_terraform/schemas.json"), is_relayed, "{flag}");
    }
}
