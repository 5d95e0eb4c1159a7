//! `terraform_providers_lock_test`.

use support::fixture::*;
use support::{provider, requiring};
use testkit::{Response, archive};

with_both_engines!(drift_is_found_anywhere_in_the_tree_with_no_engine_or_provider);

fn drift_is_found_anywhere_in_the_tree_with_no_engine_or_provider(context: &CliContext) {
    let package = archive::zip(&[("main.tf", b"\ndata \"local_file\" \"a\" {}\n")]).unwrap();
    context.remote.serve("/cdn.test/drift.zip", Response::bytes(package));
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl").root("//app:main.tf"));
    context.root("child", &requiring(&[("hashicorp/null", "~> 3.0")]), Module::new());
    let main = "module \"c\" { source = \"../child\" }\nmodule \"r\" { source = \"https://cdn.test/drift.zip\" }\n";
    context.root("app", main, Module::new().dep("@deps").dep("//child:module").data("tests"));
    context.write(
        "app/tests/a.tftest.hcl",
        "run \"r\" {\n module { source = \"./tests/setup\" }\n}\n",
    );
    context.write("app/tests/setup/main.tf", "resource \"random_pet\" \"a\" {}\n");
    let test = LockTest::new(":module", ".terraform.lock.hcl");
    context.declare("//app:lock", test.clone());
    context.declare("//app:named", test.updater("//:relock"));
    let surplus = context.publish("acme/surplus", "1.0.0");
    context.lock("app", [provider("local"), provider("null"), provider("random"), &surplus]);
    context.test("//app:lock", "").passes();
    // The fixture has no repository cache, so it downloads the package to pin it and again to use it.
    assert_eq!(context.requests(), ["/cdn.test/drift.zip"; 2]);

    context.lock("app", [provider("null"), provider("random")]);
    context.edit("app/.terraform.lock.hcl", "3.3.0", "2.0.0");
    let (other_engine, other) = match context.engine {
        "tofu" => ("terraform", "registry.terraform.io"),
        _ => ("tofu", "registry.opentofu.org"),
    };
    context.edit(
        "app/.terraform.lock.hcl",
        "$HOST/hashicorp/random",
        &format!("{other}/hashicorp/random"),
    );
    let drifted = context.test("//app:lock", "").to_string();
    let other_registry = format!("{other}, the registry of {other_engine}");
    snapshot!(context, drifted.replace(&other_registry, "[THE OTHER REGISTRY]"), @r#"
    exit code: 1
    --- stderr
    error: app/tests/setup/main.tf:1: provider [HOST]/hashicorp/random is required here, but app/.terraform.lock.hcl has it only under [THE OTHER REGISTRY]
      fix: bazel run //app:providers_lock.update
    error: child/main.tf:3: provider [HOST]/hashicorp/null must be "~> 3.0" here, but app/.terraform.lock.hcl has 2.0.0
      fix: bazel run //app:providers_lock.update
    error: https://cdn.test/drift.zip//main.tf:2: provider [HOST]/hashicorp/local is required here, but app/.terraform.lock.hcl does not list it
      fix: bazel run //app:providers_lock.update
    "#);
    context.test("//app:named", "").fails().says("fix: bazel run //:relock");
}
