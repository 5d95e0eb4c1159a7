//! What may change a check's result, and what may not.

use super::ASPECTS;
use crate::context::BazelContext;

with_both_engines!(the_machine_changes_no_result, workspace_and_environment_act_as_declared);

const STRICT: &str = "--nobuild_runfile_links --sandbox_default_allow_network=false --incompatible_disallow_empty_glob \
    --nolegacy_external_runfiles --incompatible_autoload_externally= --lockfile_mode=off";

/// A root with a child, a provider, and one target of every kind of check.
fn all_checks(context: &BazelContext) {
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

fn the_machine_changes_no_result(context: &BazelContext) {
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

fn workspace_and_environment_act_as_declared(context: &BazelContext) {
    // Validation evaluates locals, so this fails it in any other workspace.
    context.root("app", "locals {\n  only = { prod = 1 }[terraform.workspace]\n}\n\nvariable \"v\" {\n  default = \"\"\n}\n", "data = ['a.tftest.hcl']");
    context.write(
        "app/a.tftest.hcl",
        "run \"r\" {\n assert {\n condition = var.v == \"wanted\"\n error_message = \"no\"\n}\n}\n",
    );
    context.add_targets(
        "app",
        "$E_validate_test(name = 'forced', target = ':module', workspace = 'prod')
         $E_test(name = 'set', root = ':module', workspace = 'prod', env = {'TF_VAR_v': 'wanted', 'CHECKPOINT_DISABLE': 'yes'})
         $E_test(name = 'inherited', root = ':module', workspace = 'prod', env_inherit = ['TF_VAR_v'])
         $E_validate_test(name = 'forbidden', target = ':module', workspace = 'prod', env_inherit = ['TF_CLI_CONFIG_FILE'])",
    );
    context
        .test("--test_env=TF_WORKSPACE=dev --test_env=TF_VAR_v=other //app:all")
        .says("//app:validate FAILED")
        .says("//app:forced PASSED")
        .says("//app:set PASSED")
        .says("//app:inherited FAILED")
        .says("TF_CLI_CONFIG_FILE cannot be inherited");
    context
        .bazel("TF_VAR_v=wanted test --test_env=TF_WORKSPACE=prod //app:validate //app:inherited")
        .passes();
    context.bazel(&format!("build {ASPECTS} //app:module")).fails();
    context.build(&format!("--action_env=TF_WORKSPACE=prod {ASPECTS} //app:module"));
}

#[test]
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
fn a_second_checkout_gets_everything_but_the_plan_from_a_shared_cache() {
    let context = BazelContext::new("tofu");
    all_checks(&context);
    // No earlier case has built these, so the first run fills the cache.
    fs_err::rename(context.path("app"), context.path("cached")).unwrap();
    context.edit("MODULE.bazel", "//app:", "//cached:");
    // One more hash makes this server fetch the provider again. Its record names an earlier case's port.
    context.edit(
        "cached/.terraform.lock.hcl",
        "hashes = [",
        &format!("hashes = [\"zh:{}\",", "ab".repeat(32)),
    );
    let line = format!(
        "test --disk_cache={}/cache {ASPECTS} //cached:all -- -//cached:plan",
        context.home.path().display()
    );
    context.bazel(&line).passes();

    let second = context.second_checkout().bazel(&line);
    second.passes().says("Executed 0 out of 4 tests");
    let processes = second.after(" processes: ");
    assert!(
        processes
            .trim_end_matches('.')
            .split(", ")
            .all(|kind| kind.ends_with("disk cache hit") || kind.ends_with("internal")),
        "{processes}"
    );
}

#[test]
fn a_check_that_misses_an_undeclared_file_says_to_declare_it() {
    let context = BazelContext::new("terraform");
    context.root(
        "app",
        "output \"a\" {\n  value = file(\"a.txt\")\n}\n",
        "data = ['a.tftest.hcl']",
    );
    context.write("app/a.txt", "");
    context.write("app/a.tftest.hcl", "run \"a\" {}\n");
    context.add_targets(
        "app",
        "$E_test(name = 'test', root = ':module')\n$E_plan_test(name = 'plan', root = ':module')",
    );
    for test in ["validate", "test", "plan"] {
        context.test(&format!("//app:{test}")).fails().says("add it to the module's data");
    }
}
