//! `terraform_providers_lock_test`.

use crate::bed::{Bed, provider, requiring};
use testkit::{Response, archive};

with_both_engines!(drift_is_found_anywhere_in_the_tree_with_no_engine_or_provider);

fn drift_is_found_anywhere_in_the_tree_with_no_engine_or_provider(bed: &Bed) {
    let package = archive::zip(&[("main.tf", b"\ndata \"local_file\" \"a\" {}\n")]).unwrap();
    bed.remote.serve("/cdn.test/drift.zip", Response::bytes(package));
    bed.hub("deps", "lock = '//app:.terraform.lock.hcl', root = '//app:main.tf'");
    bed.root("child", &requiring(&[("hashicorp/null", "~> 3.0")]), "");
    let main = "module \"c\" { source = \"../child\" }\nmodule \"r\" { source = \"https://cdn.test/drift.zip\" }\n";
    bed.root("app", main, "deps = ['@deps', '//child:module'], data = glob(['tests/**'])");
    bed.write("app/tests/a.tftest.hcl", "run \"r\" {\n module { source = \"./tests/setup\" }\n}\n");
    bed.write("app/tests/setup/main.tf", "resource \"random_pet\" \"a\" {}\n");
    bed.add_targets(
        "app",
        "$E_providers_lock_test(name = 'lock', target = ':module', lock = '.terraform.lock.hcl')
         $E_providers_lock_test(name = 'named', target = ':module', lock = '.terraform.lock.hcl', updater = '//:relock')",
    );
    let surplus = bed.publish("acme/surplus", "1.0.0");
    bed.lock("app", [provider("local"), provider("null"), provider("random"), &surplus]);
    bed.test("//app:lock").passes();
    assert_eq!(bed.requests(), ["/cdn.test/drift.zip"]);
    assert!(!bed.read("bazel-bin/app/lock.runfiles_manifest").contains("/files/"));

    bed.lock("app", [provider("null"), provider("random")]);
    bed.edit("app/.terraform.lock.hcl", "3.3.0", "2.0.0");
    let other =
        if bed.engine == "tofu" { "registry.terraform.io" } else { "registry.opentofu.org" };
    bed.edit(
        "app/.terraform.lock.hcl",
        "$HOST/hashicorp/random",
        &format!("{other}/hashicorp/random"),
    );
    bed.test("//app:lock")
        .fails()
        .says(&bed.expand("https://cdn.test/drift.zip//main.tf:2: provider $HOST/hashicorp/local is required here, but app/.terraform.lock.hcl does not list it"))
        .says(&bed.expand("child/main.tf:3: provider $HOST/hashicorp/null must be \"~> 3.0\" here, but app/.terraform.lock.hcl has 2.0.0"))
        .says(&bed.expand(&format!("app/tests/setup/main.tf:1: provider $HOST/hashicorp/random is required here, but app/.terraform.lock.hcl has it only under {other}")))
        .says("fix: bazel run //app:providers_lock.update");
    bed.test("//app:named").fails().says("fix: bazel run //:relock");
}
