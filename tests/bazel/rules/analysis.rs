//! Loading and analysis: where files are staged, and the mistakes that the rules catch.

use crate::context::BazelContext;
use support::provider;

#[test]
fn local_children_are_staged_where_their_callers_look() {
    let context = BazelContext::new("tofu");
    let says = |text: &str| format!("output \"text\" {{ value = \"{text}\" }}\n");
    context.root("lib", &says("ancestor"), "");
    context.root(
        "lib/examples/au lait/inner",
        &says("${trimspace(file(\"${path.module}/nöte.txt\"))}"),
        "data = ['nöte.txt']",
    );
    context.write("lib/examples/au lait/inner/nöte.txt", "data");
    context.root("shared/greeter", &says("tail"), "");
    context.write("lib/examples/au lait/plain/main.tf", &says("through data"));
    let main = r#"
        module "a" { source = "../.." }
        module "b" { source = "./inner/" }
        module "c" { source = "./greeter" }
        module "d" { source = "./plain" }
        output "all" { value = join("+", [module.a.text, module.b.text, module.c.text, module.d.text, local.generated]) }
    "#;
    context
        .write("lib/examples/au lait/main.tf", &format!("\u{feff}{}", main.replace('\n', "\r\n")));
    context.write("generate.bzl", "def _impl(ctx):\n    ctx.actions.write(ctx.outputs.out, ctx.attr.text)\ngenerate = rule(_impl, attrs = {'out': attr.output(), 'text': attr.string()})\n");
    context.write("BUILD.bazel", "");
    context.package(
        "lib/examples/au lait",
        r#"load('//:generate.bzl', 'generate')
           generate(name = 'generate', out = 'made.tf.json', text = '{"locals": {"generated": "made"}}')
           $E_module(name = 'module', srcs = ['main.tf', 'made.tf.json'], data = ['plain/main.tf'],
                     deps = ['//lib:module', '//lib/examples/au lait/inner:module', '//shared/greeter:module'])
           $E_binary(name = 'run', root = ':module', args = ['plan'])"#,
    );
    context
        .bazel("run '//lib/examples/au lait:run'")
        .passes()
        .says("ancestor+data+tail+through data+made");
}

#[test]
fn either_engines_rules_take_either_kind_of_module() {
    let context = BazelContext::new("tofu");
    context.write("app/main.tf", "output \"by\" { value = \"shared\" }\n");
    context.write("app/main.tofu", "output \"by\" { value = \"tofu only\" }\n");
    context.package(
        "app",
        "load('@rules_terraform//terraform:defs.bzl', 'terraform_binary', 'terraform_module')
         tofu_module(name = 'both', srcs = ['main.tf', 'main.tofu'])
         terraform_module(name = 'plain', srcs = ['main.tf'])
         tofu_binary(name = 'tofu', root = ':both')
         terraform_binary(name = 'terraform', root = ':both')
         tofu_validate_test(name = 'validate', target = ':plain')",
    );
    context.bazel("run //app:tofu -- plan").passes().says("tofu only");
    context.bazel("run //app:terraform -- plan").passes().says("shared");
    context.test("//app:validate").passes();
}

#[test]
fn mistakes_in_attributes_fail_analysis_with_a_remedy() {
    let context = BazelContext::new("terraform");
    context.app("", &["null"], "");
    context.hub("other", "lock = '//other:.terraform.lock.hcl'");
    context.lock("other", [provider("random")]);
    for name in [
        "bad/main.tf",
        "bad/sub/main.tf",
        "bad/a.tofu",
        "bad/.hidden.tf",
        "bad/terraform-provider-x",
    ] {
        context.write(name, "");
    }
    context.add_targets("app", "exports_files(['main.tf'])");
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
    context.package(
        "bad",
        &format!(
            "$E_module(name = 'good', srcs = ['sub/main.tf'])\n{}",
            targets.collect::<String>()
        ),
    );
    let outcome = context.bazel("build --keep_going //bad/...");
    for ((_, message), n) in cases.iter().zip(0..) {
        outcome.fails().says(&format!("error: //bad:case{n}: {message}"));
    }
    outcome.never_says("error: //bad:good");
}

#[test]
fn bad_sources_break_only_their_own_targets_and_say_where() {
    let context = BazelContext::new("terraform");
    context.app("resource \"null_resource\" \"a\" {}\n", &["null"], "");
    context.root("syntax", "locals {\n  a = \"open\n}\n", "");
    context.root("missing", "\nmodule \"m\" {\n  source = \"../nowhere\"\n}\n", "");
    context.root("unused", "", "deps = ['//app:module']");
    context.root("unlocked", "\n\nresource \"random_pet\" \"a\" {}\n", "deps = ['@deps']");
    context.root("hubless", "resource \"random_pet\" \"a\" {}\n", "");
    context.root("kept", "terraform {\n  backend \"http\" {}\n}\n", "disposable_state = True");
    context.test("--keep_going //...")
        .fails()
        .says("error: syntax/main.tf:2: syntax error: this string is never closed")
        .says("error: missing/main.tf:3: no dep supplies module \"m\" (source \"../nowhere\") fix: correct the source, or run generate, or add the terraform_module of //nowhere")
        .says("error: //unused:module depends on //app:module, but no module block uses it")
        .says("error: unlocked/main.tf:3: provider registry.terraform.io/hashicorp/random is required here, but app/.terraform.lock.hcl does not list it fix: bazel run //app:providers_lock.update")
        .says("error: hubless/main.tf:1: provider registry.terraform.io/hashicorp/random is required here, but //hubless:module has no hub or lock")
        .says("//kept:validate PASSED")
        .says("//app:validate PASSED")
        .says("//missing:fmt PASSED")
        .never_says("Traceback");
}
