//! Loading and analysis: the public surface, and the mistakes that it catches.

use crate::bed::{Bed, provider};

with_both_engines!(
    every_symbol_loads_from_its_own_file_and_from_defs,
    local_children_are_staged_where_their_callers_look
);

fn every_symbol_loads_from_its_own_file_and_from_defs(bed: &Bed) {
    let symbols = "module binary test plan_test validate_test fmt_test providers_lock providers_lock_test provider external_module validate_aspect fmt_aspect";
    let symbols: Vec<_> = symbols.split(' ').map(|symbol| format!("$E_{symbol}")).collect();
    let loads = symbols.iter().map(|name| {
        format!("load('@rules_terraform//$E:{name}.bzl', '{name}')\nload('@rules_terraform//$E:defs.bzl', {name}_2 = '{name}')\n")
    });
    let checks =
        symbols.iter().map(|name| format!("{name} == {name}_2")).collect::<Vec<_>>().join(", ");
    bed.write("all.bzl", &format!("{}SAME = all([{checks}])\n", loads.collect::<String>()));
    bed.write("BUILD.bazel", "load(':all.bzl', 'SAME')\nfilegroup(name = 'same_' + str(SAME))\n");
    let libraries = symbols
        .iter()
        .map(String::as_str)
        .chain(["defs", "extensions"])
        .map(|name| format!(" @rules_terraform//$E:{name}_bzl"));
    bed.build(&format!("//:same_True {}", libraries.collect::<String>()));
}

fn local_children_are_staged_where_their_callers_look(bed: &Bed) {
    let says = |text: &str| format!("output \"text\" {{ value = \"{text}\" }}\n");
    bed.root("lib", &says("ancestor"), "");
    bed.root(
        "lib/examples/au lait/inner",
        &says("${trimspace(file(\"${path.module}/nöte.txt\"))}"),
        "data = ['nöte.txt']",
    );
    bed.write("lib/examples/au lait/inner/nöte.txt", "data");
    bed.root("shared/greeter", &says("tail"), "");
    bed.write("lib/examples/au lait/plain/main.tf", &says("through data"));
    let main = r#"
        module "a" { source = "../.." }
        module "b" { source = "./inner/" }
        module "c" { source = "./greeter" }
        module "d" { source = "./plain" }
        output "all" { value = join("+", [module.a.text, module.b.text, module.c.text, module.d.text, local.generated]) }
    "#;
    bed.write("lib/examples/au lait/main.tf", &format!("\u{feff}{}", main.replace('\n', "\r\n")));
    bed.write("generate.bzl", "def _impl(ctx):\n    ctx.actions.write(ctx.outputs.out, ctx.attr.text)\ngenerate = rule(_impl, attrs = {'out': attr.output(), 'text': attr.string()})\n");
    bed.write("BUILD.bazel", "");
    bed.package(
        "lib/examples/au lait",
        r#"load('//:generate.bzl', 'generate')
           generate(name = 'generate', out = 'made.tf.json', text = '{"locals": {"generated": "made"}}')
           $E_module(name = 'module', srcs = ['main.tf', 'made.tf.json'], data = ['plain/main.tf'],
                     deps = ['//lib:module', '//lib/examples/au lait/inner:module', '//shared/greeter:module'])
           $E_binary(name = 'run', root = ':module', args = ['plan'])"#,
    );
    bed.bazel("run '//lib/examples/au lait:run'")
        .passes()
        .says("ancestor+data+tail+through data+made");
}

#[test]
fn either_engines_rules_take_either_kind_of_module() {
    let bed = Bed::new("tofu");
    bed.write("app/main.tf", "output \"by\" { value = \"shared\" }\n");
    bed.write("app/main.tofu", "output \"by\" { value = \"tofu only\" }\n");
    bed.package(
        "app",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary', 'terraform_module')
         tofu_module(name = 'both', srcs = ['main.tf', 'main.tofu'])
         terraform_module(name = 'plain', srcs = ['main.tf'])
         tofu_binary(name = 'tofu', root = ':both')
         terraform_binary(name = 'terraform', root = ':both')
         tofu_validate_test(name = 'validate', target = ':plain')",
    );
    bed.bazel("run //app:tofu -- plan").passes().says("tofu only");
    bed.bazel("run //app:terraform -- plan").passes().says("shared");
    bed.test("//app:validate").passes();
}

#[test]
fn mistakes_in_attributes_fail_analysis_with_a_remedy() {
    let bed = Bed::new("terraform");
    bed.app("", &["null"], "");
    bed.hub("other", "lock = '//other:.terraform.lock.hcl'");
    bed.lock("other", [provider("random")]);
    for name in [
        "bad/main.tf",
        "bad/sub/main.tf",
        "bad/a.tofu",
        "bad/.hidden.tf",
        "bad/terraform-provider-x",
    ] {
        bed.write(name, "");
    }
    bed.add_targets("app", "exports_files(['main.tf'])");
    let cases = [
        ("$E_module(srcs = [])", "srcs is empty"),
        (
            "$E_module(srcs = ['a.tofu'])",
            "Terraform does not read bad/a.tofu as configuration fix: move it from srcs to data",
        ),
        ("$E_module(srcs = ['.hidden.tf'])", "Terraform skips bad/.hidden.tf"),
        ("$E_module(srcs = ['main.tf', 'sub/main.tf'])", "a module is one directory"),
        ("$E_module(srcs = ['//app:main.tf'])", "app/main.tf is outside this package"),
        ("$E_module(srcs = ['main.tf'], deps = ['@deps', '@other'])", "a module has one lock"),
        (
            "$E_module(srcs = ['main.tf'], deps = ['@deps//hashicorp_null'])",
            "it depends on the provider hashicorp/null but has no lock",
        ),
        (
            "$E_module(srcs = ['main.tf'], deps = ['@deps', '@other//hashicorp_random'])",
            "the hub's lock does not list the provider hashicorp/random",
        ),
        (
            "$E_provider(files = ['terraform-provider-x'], source = 'h/a/x', version = '1')",
            "source is \"h/a/x\"",
        ),
        (
            "$E_provider(files = ['terraform-provider-x'], source = 'a/y', version = '1')",
            "none of its files is called terraform-provider-y",
        ),
        (
            "$E_binary(root = ':good', env = {'RULES_TERRAFORM_X': ''})",
            "RULES_TERRAFORM_X is the rules' own variable",
        ),
        (
            "$E_test(root = ':good', env_inherit = ['RULES_TERRAFORM_Y'])",
            "RULES_TERRAFORM_Y is the rules' own variable",
        ),
        (
            "$E_binary(root = ':good', workspace = 'a', env = {'TF_WORKSPACE': 'b'})",
            "workspace and env's TF_WORKSPACE disagree",
        ),
        ("$E_providers_lock(output = 'x')", "it names no module"),
    ];
    let targets = cases
        .iter()
        .zip(0..)
        .map(|((target, _), n)| target.replacen('(', &format!("(name = 'case{n}', "), 1) + "\n");
    bed.package(
        "bad",
        &format!(
            "$E_module(name = 'good', srcs = ['sub/main.tf'])\n{}",
            targets.collect::<String>()
        ),
    );
    let outcome = bed.bazel("build --keep_going //bad/...");
    for ((_, message), n) in cases.iter().zip(0..) {
        outcome.fails().says(&format!("error: //bad:case{n}: {message}"));
    }
    outcome.never_says("error: //bad:good");
}

#[test]
fn bad_sources_break_only_their_own_targets_and_say_where() {
    let bed = Bed::new("terraform");
    bed.app("resource \"null_resource\" \"a\" {}\n", &["null"], "");
    bed.root("syntax", "locals {\n  a = \"open\n}\n", "");
    bed.root("missing", "\nmodule \"m\" {\n  source = \"../nowhere\"\n}\n", "");
    bed.root("unused", "", "deps = ['//app:module']");
    bed.root("unlocked", "\n\nresource \"random_pet\" \"a\" {}\n", "deps = ['@deps']");
    bed.root("hubless", "resource \"random_pet\" \"a\" {}\n", "");
    bed.root("kept", "terraform {\n  backend \"http\" {}\n}\n", "disposable_state = False");
    bed.test("--keep_going //...")
        .fails()
        .says("error: syntax/main.tf:2: syntax error: this string is never closed")
        .says("error: missing/main.tf:3: no dep supplies module \"m\" (source \"../nowhere\") fix: correct the source, or add the terraform_module of //nowhere")
        .says("error: //unused:module depends on //app:module, but no module block uses it")
        .says("error: unlocked/main.tf:3: provider registry.terraform.io/hashicorp/random is required here, but app/.terraform.lock.hcl does not list it fix: bazel run //app:providers_lock.update")
        .says("error: hubless/main.tf:1: provider registry.terraform.io/hashicorp/random is required here, but //hubless:module has no hub or lock")
        .says("error: kept/main.tf:2: //kept:module sets disposable_state = False")
        .says("//app:validate PASSED")
        .says("//missing:fmt PASSED")
        .never_says("Traceback");
}
