//! The cases in `tests/cli` build their targets with a fixture. This shows that it makes the same
//! files as the rules, and so that every attribute of every rule reaches its helper.

use crate::{context::BazelContext, project::surface};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use support::{TestContext, fixture::*, provider};
use testkit::{Response, archive};

with_both_engines!(the_fixture_writes_what_the_rules_write);

const RUNNABLE: [&str; 21] = [
    "app:docs.write",
    "old:run",
    "unit:run",
    "unit:copy",
    "app:lint",
    "app:docs",
    "app:check",
    "net:run",
    "net:other_engine",
    "app:run",
    "app:everything",
    "app:validate",
    "app:fmt",
    "app:test",
    "app:plan",
    "app:policy",
    "app:lock",
    "app:providers_lock.update",
    "app:shared",
    ":all",
    ":all_test",
];

/// What the fixture cannot declare, by rule and attribute. Only cases with Bazel use these, such as
/// `project::manual::the_snippets_that_no_example_has_work`.
const NOT_IN_THE_FIXTURE: [&str; 6] = [
    "module lock",
    "provider files",
    "provider name",
    "provider platform",
    "provider source",
    "provider version",
];

fn write_sources(context: &TestContext) {
    let package = archive::zip(&[("main.tf", b"output \"fixture\" { value = 1 }\n")]).unwrap();
    context.remote.serve("/cdn.test/fixture.zip", Response::bytes(package));
    context.lock("app", [provider("null")]);
    context.write(
        "app/main.tf",
        r#"module "child" { source = "../child" }
        module "remote" { source = "https://cdn.test/fixture.zip" }
        module "external" { source = "acme/external/null" }
        resource "null_resource" "a" {}"#,
    );
    for name in [
        "app/a.tfbackend",
        "app/a.tfvars",
        "app/README.md",
        "app/a.rego",
        "app/e2e/a.tftest.hcl",
        "app/a.yaml",
        "app/tests/a.tftest.hcl",
        "child/main.tf",
        "dns/main.tf",
        "net/main.tf",
        "old/main.tf",
        "unit/common.hcl",
        "unit/terragrunt.hcl",
        "unit/terragrunt.stack.hcl",
        "vendor/inner/main.tf",
    ] {
        context.write(name, "");
    }
    context.write_script("app/check.sh", "true");
    context.write_script("app/login.sh", "echo {}");
}

fn other_engine(context: &TestContext) -> &'static str {
    if context.engine == "tofu" { "terraform" } else { "tofu" }
}

/// A release that is not the default.
fn older_version(context: &TestContext) -> &'static str {
    &context.releases().nth(1).unwrap().version
}

const UNIT: &str = "terragrunt_binary(name = 'run', source = '../child', data = ['common.hcl'],
    deps = ['//child:module', '@deps'], dependencies = ['//net:run'], after = ['//dns:run'],
    providers = {'hashicorp/null': '>= 3.0'}, engine = '$E', VERSION, exclude = ['*.log'], hermetic = True)
terragrunt_binary(name = 'copy', path = 'a/b', generated_from = {'a': '../absent'}, stack_data = ['terragrunt.stack.hcl'],
    after = ['//dns:run'], dependency_paths = {'//dns:run': 'c'}, engine = '$E')";

const ENVIRONMENT: &str = "workspace = 'prod', env = {'A': '$(literal)'}";

const SETTINGS: &str = r#"after = ['//dns:run'], dependencies = ['//old:run'], inputs_from = {'net': '//net:id'}, var_files = ['a.tfvars'],
    local_var_files = ['secrets/a.tfvars'], plan_checks = [':policy', 'check.sh'], env_from = 'login.sh',
    backend_config = {'key': 'value'}, backend_config_files = ['a.tfbackend'],
    inputs = {'text': '${1} %{x} "é\\\n', 'shape': {'list': [1, 2.5, True, None]}}"#;

fn declare_with_the_rules(context: &BazelContext) {
    let version = format!("engine_version = '{}'", older_version(context));
    context.tags(&format!("$E.release(version = '{}')", older_version(context)));
    context.hub(
        "deps",
        "lock = '//app:.terraform.lock.hcl', root = '//app:main.tf', vars = {'v': '1'}, external = ['acme/external/null']",
    );
    context.package("child", "$E_module(name = 'module', srcs = ['main.tf'])");
    context.package(
        "vendor",
        "$E_external_module(name = 'module', srcs = ['inner/main.tf'], source = 'acme/external/null', subdir = 'inner', version = '1.0.0')",
    );
    context.package(
        "dns",
        "$E_module(name = 'module', srcs = ['main.tf'])
         $E_binary(name = 'run', root = ':module')",
    );
    context.package(
        "net",
        &"load('@rules_terraform//OTHER:defs.bzl', 'OTHER_binary')
          $E_module(name = 'module', srcs = ['main.tf'], disposable_state = True, hermetic = True)
          $E_binary(name = 'run', root = ':module')
          OTHER_binary(name = 'other_engine', root = ':module')
          $E_output(name = 'id', binary = ':run', output = 'network_id')
          $E_stack(name = 'inner', binaries = [':run', ':other_engine'])"
            .replace("OTHER", other_engine(context)),
    );
    context.package(
        "old",
        &format!(
            "$E_module(name = 'module', srcs = ['main.tf'], {version})
             $E_binary(name = 'run', root = ':module')"
        ),
    );
    let load = "load('@rules_terraform//terragrunt:defs.bzl', 'terragrunt_binary')";
    context.package("unit", &format!("{load}\n{}", UNIT.replace("VERSION", &version)));
    context.package(
        "app",
        &r#"$E_module(name = 'module', srcs = ['main.tf'], data = glob(['e2e/**', 'tests/**']), exclude = ['scratch*.tf'],
            test_directories = ['e2e'],
            deps = ['//child:module', '//vendor:module', '@deps'])
        $E_binary(name = 'run', root = ':module')
        $E_binary(name = 'everything', root = ':module', writes = ['out/*'], reads = [':run'], wave = 2, VERSION, ENVIRONMENT, SETTINGS)
        $E_validate_test(name = 'validate', target = ':module', env_inherit = ['B'], VERSION, ENVIRONMENT)
        $E_policy(name = 'policy', srcs = ['a.rego'], data = ['a.yaml'], namespaces = ['main'])
        $E_fmt_test(name = 'fmt', target = ':module', include_data = True, VERSION)
        $E_lint_test(name = 'lint', target = ':module', config = 'a.yaml', plugins = ['check.sh'],
            data = ['a.rego'], env = {'A': '1'})
        $E_docs_test(name = 'docs', target = ':module', config = 'a.yaml', data = ['a.rego'],
            documents = ['README.md'], env = {'A': '1'}, updater = ':docs.write')
        $E_docs(name = 'docs.write', target = ':module', config = 'a.yaml', data = ['a.rego'], env = {'A': '1'})
        $E_check_test(name = 'check', target = ':module', tool = 'check.sh', data = ['a.rego'],
            env = {'A': '1'}, env_inherit = ['B'])
        $E_test(name = 'test', root = ':module', test_directory = 'e2e', env_inherit = ['B'], VERSION, ENVIRONMENT)
        $E_plan_test(name = 'plan', root = ':module', expect_no_changes = True, lock = True, plan_args = ['-destroy'],
            env_inherit = ['B'], VERSION, ENVIRONMENT, SETTINGS)
        $E_providers_lock_test(name = 'lock', target = ':module', lock = '.terraform.lock.hcl', updater = '//:relock')
        $E_providers_lock(name = 'providers_lock.update', target = ':module', output = '.terraform.lock.hcl')
        $E_providers_lock(name = 'shared', targets = [':module', '//net:module'], output = '.terraform.lock.hcl',
            platforms = ['linux_arm64'], VERSION)"#.replace("VERSION", &version).replace("ENVIRONMENT", ENVIRONMENT).replace("SETTINGS", SETTINGS),
    );
    context.package(
        "",
        "$E_stack(name = 'all', binaries = ['//net:inner', '//app:everything'])
         $E_stack_test(name = 'all_test', stack = ':all')",
    );
}

fn environment<T: WithEnvironment>(target: T) -> T {
    target.workspace("prod").env("A", "$(literal)")
}

fn settings<T: WithSettings>(target: T) -> T {
    target
        .after("//dns:run")
        .dependency("//old:run")
        .input_from("net", "//net:id")
        .var_file("a.tfvars")
        .local_var_file("secrets/a.tfvars")
        .plan_check(":policy")
        .plan_check("check.sh")
        .env_from("login.sh")
        .backend_config("key", "value")
        .backend_config_file("a.tfbackend")
        .input("text", "${1} %{x} \"é\\\n")
        .input("shape", json!({"list": [1, 2.5, true, null]}))
}

fn declare_with_the_fixture(context: &CliContext) {
    let version = older_version(context);
    let hub = Hub::new().lock("//app:.terraform.lock.hcl").root("//app:main.tf");
    context.hub("deps", hub.var("v", "1").external("acme/external/null"));
    context.declare("//child:module", Module::new());
    let external = ExternalModule::new("acme/external/null").subdir("inner").version("1.0.0");
    context.declare("//vendor:module", external);
    context.root("dns", "", Module::new());

    context.root("net", "", Module::new().disposable_state().hermetic());
    context.declare("//net:other_engine", Binary::new(":module").engine(other_engine(context)));
    context.declare("//net:id", Output::new(":run").output("network_id"));
    context.declare("//net:inner", Stack::new([":run", ":other_engine"]));

    context.root("old", "", Module::new().engine_version(version));

    let unit = Module::new().unit("../child", &["net"]).unit_after(&["dns"]);
    let unit = unit.unit_provider("hashicorp/null", ">= 3.0").engine_version(version);
    let unit = unit.data("common.hcl").dep("//child:module").dep("@deps").exclude("*.log");
    context.declare("//unit:run.unit", unit.hermetic());
    let binary = Binary::new(":run.unit").after("//dns:run").dependency("//net:run");
    context.declare("//unit:run", binary);
    let copy = Module::new().unit("", &[]).generated_at("a/b", &[("a", "../absent")]);
    let copy = copy.unit_after(&["dns/c"]).unit_directory("//dns:run", "dns/c");
    context.declare("//unit:copy.unit", copy);
    context.declare("//unit:copy", Binary::new(":copy.unit").after("//dns:run"));

    let module = Module::new().data("e2e").data("tests").test_directory("e2e");
    let module = module.exclude("scratch*.tf");
    let module = module.dep("//child:module").dep("//vendor:module").dep("@deps");
    context.root("app", &context.read("app/main.tf"), module);
    let binary = Binary::new(":module").writes("out/*").reads(":run").engine_version(version);
    context.declare("//app:everything", settings(environment(binary.wave(2))));
    let validate = ValidateTest::new(":module").engine_version(version);
    context.declare("//app:validate", environment(validate).env_inherit("B"));
    let test = NativeTest::new(":module").test_directory("e2e").engine_version(version);
    context.declare("//app:test", environment(test).env_inherit("B"));
    context.declare("//app:fmt", FormatTest::new(":module").include_data().engine_version(version));
    context.declare("//app:policy", Policy::new("a.rego").data("a.yaml").namespace("main"));

    let staged = |check: ToolCheck| check.data("a.rego").env("A", "1");
    let lint = staged(ToolCheck::lint(":module")).config("a.yaml").plugin("check.sh");
    context.declare("//app:lint", lint);
    let docs = staged(ToolCheck::docs_test(":module")).config("a.yaml").data("README.md");
    context.declare("//app:docs", docs.updater(":docs.write"));
    context.declare("//app:docs.write", staged(ToolCheck::docs(":module")).config("a.yaml"));
    context.declare("//app:check", staged(ToolCheck::script(":module", "check.sh")));

    let plan = PlanTest::new(":module").expect_no_changes().lock().plan_arg("-destroy");
    let plan = plan.engine_version(version);
    context.declare("//app:plan", settings(environment(plan)).env_inherit("B"));
    let lock = LockTest::new(":module", ".terraform.lock.hcl").updater("//:relock");
    context.declare("//app:lock", lock);
    let shared = LockUpdater::new(&[":module", "//net:module"]).platform("linux_arm64");
    context.declare("//app:shared", shared.engine_version(version));

    context.declare("//:all", Stack::new(["//net:inner", "//app:everything"]));
    context.declare("//:all_test", StackTest::new(":all"));
}

/// The names in a target's runfiles. The fixture leaves out what only Bazel itself needs: its own
/// lists, the helper behind the link, and the executable of a stack inside another.
fn runfiles(context: &TestContext, path: &str) -> BTreeSet<String> {
    let top = context.path(&format!("bazel-bin/{path}.runfiles"));
    let mut keys = BTreeSet::new();
    for entry in walkdir::WalkDir::new(&top).min_depth(2) {
        let entry = entry.unwrap();
        let key = entry.path().strip_prefix(&top).unwrap().to_str().unwrap();
        let is_left_out = key.contains("/tf-") || key.starts_with("_main/net/inner");
        if entry.path().is_file() && !is_left_out {
            keys.insert(key.to_owned());
        }
    }
    keys
}

/// A provider's record may name the loopback server, whose port differs between contexts.
fn read_json(context: &TestContext, name: &str) -> Value {
    let port = regex_lite::Regex::new(r"127\.0\.0\.1:\d+").unwrap();
    serde_json::from_str(&port.replace_all(&context.read(name), "loopback")).unwrap()
}

fn the_fixture_writes_what_the_rules_write(rules: &BazelContext) {
    let fixture = &CliContext::new(rules.engine);
    for tool in ["conftest", "terraform-docs", "terragrunt", "tflint"] {
        rules.remote.publish_tool(&support::TOOLBOX, tool).unwrap();
    }
    write_sources(rules);
    write_sources(fixture);
    declare_with_the_rules(rules);
    declare_with_the_fixture(fixture);
    rules.build("//...");

    for target in RUNNABLE {
        fixture.build(&format!("//{target}"));
        let path = fixture.executable(&format!("//{target}"));
        let request = format!("bazel-bin/{path}.request.json");
        assert_eq!(read_json(fixture, &request), read_json(rules, &request), "{request}");

        let keys = runfiles(rules, &path);
        assert_eq!(runfiles(fixture, &path), keys, "the runfiles of {path}");
        // Equal manifests show that `tf-assemble` was asked for the same.
        for key in keys.iter().filter(|key| key.ends_with(".manifest.json")) {
            let manifest = format!("bazel-bin/{path}.runfiles/{key}");
            assert_eq!(read_json(fixture, &manifest), read_json(rules, &manifest), "{manifest}");
        }
    }
}

/// The comparison above proves nothing about an attribute that no target sets.
#[test]
fn the_compared_targets_set_every_attribute_of_every_rule() {
    let context = &BazelContext::new("terraform");
    let mut symbols = BTreeSet::new();
    surface::add_symbols(context, &mut symbols);
    write_sources(context);
    declare_with_the_rules(context);

    let mut set = BTreeSet::new();
    for line in context.bazel("query --output=streamed_jsonproto //...").passes().stdout.lines() {
        let rule = &serde_json::from_str::<Value>(line).unwrap()["rule"];
        for attribute in rule["attribute"].as_array().unwrap() {
            if attribute["explicitlySpecified"] == true {
                let [rule, name] = [&rule["ruleClass"], &attribute["name"]].map(Value::as_str);
                set.insert(format!("{} {}", rule.unwrap(), name.unwrap()));
            }
        }
    }

    let unit = UNIT.replace("VERSION", "engine_version = ''");
    let mut left_out = Vec::new();
    for line in &symbols {
        match Vec::from_iter(line.split(' '))[..] {
            ["attribute", owner, name, _] => {
                if let Some(rule) = owner.strip_prefix("terraform_")
                    && !set.contains(&format!("{owner} {name}"))
                {
                    left_out.push(format!("{rule} {name}"));
                }
            }
            ["parameter", "terragrunt_binary()", name]
                if name != "kwargs" && !unit.contains(&format!("{name} = ")) =>
            {
                left_out.push(format!("terragrunt_binary {name}"));
            }
            _ => {}
        }
    }
    assert_eq!(left_out, NOT_IN_THE_FIXTURE, "set each in this file, and add it to the fixture");
}
