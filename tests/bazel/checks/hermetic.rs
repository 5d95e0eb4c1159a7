//! What may change a check's result, and what may not.

use super::ASPECTS;
use crate::context::{BazelContext, TESTS_FAILED};

const STRICT: &str = "--nobuild_runfile_links --sandbox_default_allow_network=false --incompatible_disallow_empty_glob \
    --nolegacy_external_runfiles --incompatible_autoload_externally= --lockfile_mode=off";

/// A root with a child, a provider, and one target of every kind of check.
pub(super) fn all_checks(context: &BazelContext) {
    context.root("child", "", "");
    context.app(
        "resource \"null_resource\" \"a\" {}\n\nmodule \"c\" {\n  source = \"../child\"\n}\n",
        &["null"],
        "data = ['a.tftest.hcl']",
    );
    context.edit("app/BUILD.bazel", "'@deps'", "'@deps', '//child:module'");
    context.write("app/a.tftest.hcl", "run \"r\" {}\n");
    context.add_targets(
        "app",
        "$E_test(name = 'test', root = ':module')
         $E_plan_test(name = 'plan', root = ':module')
         $E_providers_lock_test(name = 'lock', target = ':module', lock = '.terraform.lock.hcl')",
    );
}

#[test]
fn the_machine_changes_no_result() {
    let context = &BazelContext::new("tofu");
    all_checks(context);
    let overrides =
        "provider_installation {\n  dev_overrides { \"hashicorp/null\" = \"/nowhere\" }\n}\n";
    let home = context.path("hostile");
    ["hostile/.terraformrc", "hostile/.tofurc", "hostile/.terraform.d/a.tfrc"]
        .iter()
        .for_each(|name| context.write(name, overrides));
    let variables = [
        format!("HOME={}", home.display()),
        format!("TF_CLI_CONFIG_FILE={}/.terraformrc", home.display()),
        "TF_PLUGIN_CACHE_DIR=/nowhere".to_owned(),
        "TF_DATA_DIR=/nowhere".to_owned(),
        "TF_CLI_ARGS=-no-such-flag".to_owned(),
        "TF_CLI_ARGS_validate=-no-such-flag".to_owned(),
    ];
    let flags: String = variables
        .iter()
        .map(|variable| format!(" --test_env={variable} --action_env={variable}"))
        .collect();
    context.test(&format!("{flags} {ASPECTS} //app:all")).passes().says("5 tests pass");
}

#[test]
fn bazel_passes_on_the_workspace_and_the_inherited_variables() {
    let context = BazelContext::new("terraform");
    // Validation evaluates locals, so this fails it in any other workspace.
    context.root("app", "locals {\n  only = { prod = 1 }[terraform.workspace]\n}\n\nvariable \"v\" {\n  default = \"\"\n}\n", "data = ['a.tftest.hcl']");
    context.write(
        "app/a.tftest.hcl",
        "run \"r\" {\n assert {\n condition = var.v == \"wanted\"\n error_message = \"no\"\n}\n}\n",
    );
    context.add_targets(
        "app",
        "$E_test(name = 'inherited', root = ':module', workspace = 'prod', env_inherit = ['TF_VAR_v'])");
    context.test("//app:validate //app:inherited").exits(TESTS_FAILED).says("2 fail locally");
    context
        .bazel("TF_VAR_v=wanted test --test_env=TF_WORKSPACE=prod //app:validate //app:inherited")
        .passes();
    context.bazel(&format!("build {ASPECTS} //app:module")).fails();
    context.build(&format!("--action_env=TF_WORKSPACE=prod {ASPECTS} //app:module"));
}

#[test]
#[ignore = "slow"]
fn everything_passes_under_strict_flags() {
    let context = BazelContext::new("terraform");
    all_checks(&context);
    for flags in [
        "",
        "--noenable_runfiles",
        "--noenable_runfiles --spawn_strategy=local",
        "--experimental_output_paths=strip",
    ] {
        context
            .test(&format!("--nocache_test_results {STRICT} {flags} {ASPECTS} //app:all"))
            .passes()
            .says("5 tests pass");
        context.bazel(&format!("run {STRICT} {flags} //app:run -- plan")).passes();
    }
    context
        .bazel(&format!("run {STRICT} --noenable_runfiles //app:providers_lock.update"))
        .passes();
}

#[test]
#[ignore = "slow"]
fn a_second_checkout_gets_everything_but_the_plan_from_a_shared_cache() {
    let context = BazelContext::new("tofu");
    all_checks(&context);
    let cache = context.home.path().join("cache");
    let line = format!("test --disk_cache={} {ASPECTS} //app:all -- -//app:plan", cache.display());

    context.bazel(&line).passes().says("Executed 4 out of 4 tests");

    let checkout = context.second_checkout();
    let second = checkout.bazel(&line);
    second.passes().says("Executed 0 out of 4 tests");
    assert!(checkout.path("bazel-testlogs/app/test/test.xml").exists());
    let processes = second.after(" processes: ");
    assert!(
        processes
            .trim_end_matches('.')
            .split(", ")
            .all(|kind| kind.ends_with("disk cache hit") || kind.ends_with("internal")),
        "{processes}"
    );
}
