//! `terraform_providers_lock_test`.

use crate::context::BazelContext;
use support::{provider, requiring};
use testkit::{Response, archive};

with_both_engines!(drift_is_found_anywhere_in_the_tree_with_no_engine_or_provider);

fn drift_is_found_anywhere_in_the_tree_with_no_engine_or_provider(context: &BazelContext) {
    let package = archive::zip(&[("main.tf", b"\ndata \"local_file\" \"a\" {}\n")]).unwrap();
    context.remote.serve("/cdn.test/drift.zip", Response::bytes(package));
    context.hub("deps", "lock = '//app:.terraform.lock.hcl', root = '//app:main.tf'");
    context.root("child", &requiring(&[("hashicorp/null", "~> 3.0")]), "");
    let main = "module \"c\" { source = \"../child\" }\nmodule \"r\" { source = \"https://cdn.test/drift.zip\" }\n";
    context.root("app", main, "deps = ['@deps', '//child:module'], data = glob(['tests/**'])");
    context.write(
        "app/tests/a.tftest.hcl",
        "run \"r\" {\n module { source = \"./tests/setup\" }\n}\n",
    );
    context.write("app/tests/setup/main.tf", "resource \"random_pet\" \"a\" {}\n");
    context.add_targets(
        "app",
        "$E_providers_lock_test(name = 'lock', target = ':module', lock = '.terraform.lock.hcl')
         $E_providers_lock_test(name = 'named', target = ':module', lock = '.terraform.lock.hcl', updater = '//:relock')",
    );
    let surplus = context.publish("acme/surplus", "1.0.0");
    context.lock("app", [provider("local"), provider("null"), provider("random"), &surplus]);
    context.test("//app:lock").passes();
    assert_eq!(context.requests(), ["/cdn.test/drift.zip"]);
    assert!(!context.read("bazel-bin/app/lock.runfiles_manifest").contains("/files/"));

    context.lock("app", [provider("null"), provider("random")]);
    context.edit("app/.terraform.lock.hcl", "3.3.0", "2.0.0");
    let other =
        if context.engine == "tofu" { "registry.terraform.io" } else { "registry.opentofu.org" };
    context.edit(
        "app/.terraform.lock.hcl",
        "$HOST/hashicorp/random",
        &format!("{other}/hashicorp/random"),
    );
    context.test("//app:lock")
        .fails()
        .says(&context.expand("https://cdn.test/drift.zip//main.tf:2: provider $HOST/hashicorp/local is required here, but app/.terraform.lock.hcl does not list it"))
        .says(&context.expand("child/main.tf:3: provider $HOST/hashicorp/null must be \"~> 3.0\" here, but app/.terraform.lock.hcl has 2.0.0"))
        .says(&context.expand(&format!("app/tests/setup/main.tf:1: provider $HOST/hashicorp/random is required here, but app/.terraform.lock.hcl has it only under {other}")))
        .says("fix: bazel run //app:providers_lock.update");
    context.test("//app:named").fails().says("fix: bazel run //:relock");
}
