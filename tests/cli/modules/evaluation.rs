//! Sources and versions that are expressions.

use super::{app_hub, app_module, failures_of, plan, write_roots};
use support::{
    fixture::CliContext,
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};

with_both_engines!(values_come_from_where_the_engine_would_take_them);

fn values_come_from_where_the_engine_would_take_them(context: &CliContext) {
    for (name, version) in [("a", "1.0.0"), ("a", "2.0.0"), ("a", "3.0.0"), ("b", "1.0.0")] {
        publish(
            context,
            &format!("early/{name}/null"),
            version,
            &text_output(&format!("{name} {version}")),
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
        call_and_show("one", "early/a/null", "version = var.by_default"),
        call_and_show("two", "early/a/null", "version = var.by_file"),
        call_and_show("three", "./child", "from = local.source"),
    ];
    context.root(
        "app",
        &main.concat(),
        app_module().data("terraform.tfvars").data("z.auto.tfvars.json"),
    );
    context.write(
        "app/child/main.tf",
        &(variable("from", "") + &call_and_show("text", "${var.from}", "")),
    );
    context.write("app/terraform.tfvars", "by_file = \"2.0.0\"\n");
    context.hub("deps", app_hub().var("by_tag", "B").var("by_file", "3.0.0"));
    plan(context)
        .passes()
        .says("one = \"a 1.0.0\"")
        .says("two = \"a 2.0.0\"")
        .says("three = \"b 1.0.0\"");
    context
        .run("//app:run", "TF_VAR_by_tag=A plan")
        .fails()
        .says(r#"has the source "early/a/null", which was not fetched"#);

    context.write("app/z.auto.tfvars.json", "{\"by_file\": \"3.0.0\"}");
    plan(context).passes().says("two = \"a 3.0.0\"");
    context.test("//app:validate", "").passes();
}

#[test]
fn what_cannot_be_known_fails_its_own_root_with_place_and_remedy() {
    let context = &CliContext::new("tofu");
    let main = |declaration: &str, expression: &str| {
        format!("{declaration}\n{}", call("m", &format!("${{{expression}}}"), ""))
    };
    let broken = [
        ("unset", main("variable \"v\" {}", "var.v")),
        ("sensitive", main("variable \"v\" { sensitive = true }", "var.v")),
        ("not_const", main("variable \"v\" { const = false }", "var.v")),
        ("data", main("", "data.http.v.body")),
        ("function", main("", "provider::aws::arn_parse(1)")),
    ];
    write_roots(context, &[&broken[..], &[("fine", String::new())]].concat());
    snapshot!(context, failures_of(context, broken.map(|(dir, _)| dir)), @r#"
    error: unset/main.tf:3: the source of module "m" is needed before the engine runs, but var.v has no value before the engine runs
      fix: give it a default, or set it in a *.auto.tfvars file listed in data, or add vars = {"v": "..."} to the deps tag.
           If a binary sets it, run @rules_terraform//terraform:lock

    error: sensitive/main.tf:3: the source of module "m" is needed before the engine runs, but var.v is sensitive, and its value would be written to disk
      fix: keep secrets out of sources: use a credential helper, an SSH key or .netrc

    error: not_const/main.tf:3: the source of module "m" is needed before the engine runs, but var.v is declared with const = false
      fix: declare it const = true, or use a literal

    error: data/main.tf:3: the source of module "m" is needed before the engine runs, but the data source data.http cannot be known before the engine runs
      fix: use a literal, a local or a variable whose value is known

    error: function/main.tf:3: the source of module "m" is needed before the engine runs, but the provider function arn_parse() cannot be known before the engine runs
      fix: use a literal, a local or a variable whose value is known
    "#);
    context.test("//fine:validate", "").passes();
}

#[test]
fn a_version_may_come_from_a_file_of_the_root_or_of_a_remote_module() {
    let context = &CliContext::new("tofu");
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        publish(context, "early/a/null", version, &text_output(version));
    }
    let own = "version = trimspace(file(\"${path.module}/../VERSION\"))";
    let outer = call_and_show("text", "early/a/null", own);
    let url = serve_zip(context, "outer.zip", &[("sub/main.tf", &outer), ("VERSION", "3.0.0\n")]);
    let from_file = "version = trimprefix(yamldecode(file(\"versions.yaml\")).a, \"v\")";
    let main = call_and_show("one", "early/a/null", from_file)
        + &call_and_show("two", &format!("{url}//sub"), "");
    context.root("app", &main, app_module().data("versions.yaml"));
    context.hub("deps", app_hub());
    for (text, version) in [("a: v1.0.0\n", "1.0.0"), ("\u{feff}# New.\r\na: v2.0.0\r\n", "2.0.0")]
    {
        context.write("app/versions.yaml", text);
        plan(context).passes().says(&format!("one = \"{version}\"")).says("two = \"3.0.0\"");
    }
    context.test("//app:validate", "").passes();

    context.root("app", &main, app_module());
    context
        .failed_build("//app:run")
        .says("app/versions.yaml cannot be read before the engine runs");
}
