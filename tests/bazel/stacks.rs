//! What stacks and `inputs_from` need of Bazel. What the helpers then do is in `tests/cli/stacks`.

use crate::context::BazelContext;

/// Writes `//:all`, in which `//app:run` takes an output of `//net:run`.
fn write_stack(context: &BazelContext) {
    let backend = |name: &str| {
        format!("terraform {{\n backend \"http\" {{ address = \"$URL/state/{name}\" }}\n}}\n")
    };
    context.root("net", &(backend("net") + "output \"id\" { value = \"from-net\" }\n"), "");
    context.add_targets(
        "net",
        "$E_output(name = 'id', binary = ':run')
         $E_stack(name = 'inner', binaries = [':run'])",
    );
    let main = "variable \"net\" {}\nresource \"terraform_data\" \"a\" { input = var.net }\n";
    context.write("app/main.tf", &(backend("app") + main));
    context.package(
        "app",
        "$E_module(name = 'module', srcs = ['main.tf'])
         $E_binary(name = 'run', root = ':module', inputs_from = {'net': '//net:id'})
         $E_plan_test(name = 'plan', root = ':module', inputs_from = {'net': '//net:id'})",
    );
    context.package(
        "",
        "$E_stack(name = 'all', binaries = ['//app:run', '//net:inner'])
         $E_stack_test(name = 'all_test', stack = ':all')",
    );
}

#[test]
fn a_target_finds_the_other_roots_in_its_own_runfiles() {
    let context = BazelContext::new("tofu");
    write_stack(&context);
    context.bazel("run //net:run -- apply -auto-approve").passes();
    context.test("//:all_test //app:plan").passes();
    assert!(context.read("bazel-testlogs/app/plan/test.outputs/plan.txt").contains("from-net"));

    // The upstream's own runfiles are now stale, and the others have only a manifest.
    context.write("net/more.tf", "");
    context
        .bazel("run --noenable_runfiles //app:run -- plan")
        .passes()
        .says("input = \"from-net\"");
    context
        .bazel("run --noenable_runfiles //:all -- apply -auto-approve")
        .passes()
        .says("//app:run applied 1 0 0");
}

#[test]
fn a_target_of_the_wrong_kind_is_refused_in_analysis() {
    let context = BazelContext::new("terraform");
    write_stack(&context);
    for (file, old, new, message) in [
        ("app/BUILD.bazel", "//net:id", "//net:run", "inputs_from cannot take //net:run"),
        (
            "app/BUILD.bazel",
            "inputs_from",
            "after = [':module'], inputs_from",
            "after cannot take //app:module",
        ),
        ("BUILD.bazel", "//net:inner", "//net:module", "binaries cannot take //net:module"),
        (
            "app/BUILD.bazel",
            "inputs_from",
            "inputs = {'net': 1}, inputs_from",
            "both inputs and inputs_from set \"net\"",
        ),
    ] {
        context.edit(file, old, new);
        context.bazel("build //:all").fails().says(message).says("fix: ");
        context.edit(file, new, old);
    }
}
