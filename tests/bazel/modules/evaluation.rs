//! Sources and versions that are expressions.

use super::{call, publish, saying, scanned, shown};
use crate::context::BazelContext;

with_both_engines!(values_come_from_where_the_engine_would_take_them);

fn values_come_from_where_the_engine_would_take_them(context: &BazelContext) {
    for (name, version) in [("a", "1.0.0"), ("a", "2.0.0"), ("a", "3.0.0"), ("b", "1.0.0")] {
        publish(
            context,
            &format!("early/{name}/null"),
            version,
            &saying(&format!("{name} {version}")),
        );
    }
    // Terraform evaluates early only what is marked, and OpenTofu does not know the mark.
    let mark = if context.engine == "terraform" { "const = true" } else { "" };
    let variable = |name: &str, default: &str| {
        format!("variable \"{name}\" {{\n  type = string\n  {mark}\n  {default}\n}}\n")
    };
    let main = [
        variable("by_default", "default = \"1.0.0\""),
        variable("by_file", "default = \"1.0.0\""),
        variable("by_tag", ""),
        "locals {\n  source = format(\"early/%s/null\", lower(var.by_tag))\n}\n".to_owned(),
        shown("one", "early/a/null", "version = var.by_default"),
        shown("two", "early/a/null", "version = var.by_file"),
        shown("three", "./child", "from = local.source"),
    ];
    scanned(context, &main.concat());
    context.write("app/child/main.tf", &(variable("from", "") + &shown("text", "${var.from}", "")));
    context.write("app/terraform.tfvars", "by_file = \"2.0.0\"\n");
    context.edit("MODULE.bazel", "roots =", "vars = {'by_tag': 'B', 'by_file': '3.0.0'}, roots =");
    context
        .bazel("run //app:run -- plan")
        .passes()
        .says("one = \"a 1.0.0\"")
        .says("two = \"a 2.0.0\"")
        .says("three = \"b 1.0.0\"");
    context.run("TF_VAR_by_tag=A plan").fails().says("Module source has changed");

    context.write("app/z.auto.tfvars.json", "{\"by_file\": \"3.0.0\"}");
    context.bazel("run //app:run -- plan").passes().says("two = \"a 3.0.0\"");
    context.test("//app:validate").passes();
}

#[test]
fn what_cannot_be_known_fails_its_own_root_with_place_and_remedy() {
    let context = BazelContext::new("tofu");
    let cases = [
        (
            "variable \"v\" {}",
            "var.v",
            "var.v has no value before the engine runs fix: give it a default",
        ),
        ("variable \"v\" { sensitive = true }", "var.v", "var.v is sensitive"),
        ("variable \"v\" { const = false }", "var.v", "var.v is declared with const = false"),
        ("", "data.http.v.body", "the data source data.http cannot be known"),
        ("", "provider::aws::arn_parse(1)", "the provider function arn_parse() cannot be known"),
    ];
    for ((declaration, expression, _), n) in cases.iter().zip(0..) {
        context.root(
            &format!("r{n}"),
            &format!("{declaration}\n{}", call("m", &format!("${{{expression}}}"), "")),
            "deps = ['@deps']",
        );
    }
    context.root("fine", "", "deps = ['@deps']");
    context.hub("deps", "roots = ['//r%d:main.tf' % n for n in range(5)]");
    let outcome = context.test("--keep_going //...");
    for ((_, _, message), n) in cases.iter().zip(0..) {
        outcome.says(&format!("error: r{n}/main.tf:3: the source of module \"m\" is needed before the engine runs, but {message}"));
    }
    outcome.fails().says("//fine:validate PASSED");
}
