//! An output that another root reads has to be declared.

use super::{
    STACK, STACK_TEST, append, build_stack, inferred_order::reading, plain_root, read_json, root,
    stack,
};
use serde_json::{Value, json};
use support::fixture::*;

const NET: &str = "output \"id\" { value = \"x\" }\n";

#[test]
#[ignore = "slow"]
fn renaming_an_output_that_is_read_fails_the_test_and_the_review() {
    let context = &CliContext::new("terraform");
    plain_root(context, "net", NET);
    plain_root(
        context,
        "app",
        &(reading("net") + "output \"a\" { value = data.terraform_remote_state.net.outputs.id }"),
    );
    root(context, "other", &[]);
    build_stack(context, &["app", "net", "other"]);
    stack(context, "apply -auto-approve").passes();
    let graph: Value =
        serde_json::from_str(&stack(context, "graph -json").passes().stdout).unwrap();
    assert_eq!(
        graph["edges"],
        json!([{"from": "//net:run", "to": "//app:run", "kind": "state", "outputs": ["id"], "gives_order": true}])
    );

    context.edit("net/main.tf", "\"id\"", "\"vpc_id\"");
    append(context, "other", "output \"more\" { value = 1 }");
    let message =
        "app/main.tf:12: //app:run reads the output \"id\" of //net:run, which declares [vpc_id]";
    context.test(STACK_TEST, "").fails().says(message);
    context.build_and_run(STACK, "check").fails().says(message);
    stack(context, "plan -out=review").fails().says("//other:run changes");
    let roots = read_json(context, "review/review.json")["roots"].clone();
    assert_eq!(
        [&roots["//app:run"]["status"], &roots["//net:run"]["status"]],
        ["failed", "failed"]
    );
    stack(context, "apply review").fails().says("//other:run applied");
    stack(context, "apply -auto-approve -only=//net:run")
        .fails()
        .says("its plan removes the output \"id\"");
    assert!(!context.remote.state("net").unwrap().contains("vpc_id"));

    context.edit("app/main.tf", "outputs.id", "outputs.vpc_id");
    context.build_and_run(STACK, "apply -auto-approve").passes();
}

with_both_engines!(a_missing_output_fails_the_check_exactly_if_it_fails_the_native_plan);

/// `ONE` is a plain read of `net`, which lacks the output `gone`. `MANY` reads `net` and `old`, which has it.
const USES: [&str; 38] = [
    "output \"a\" { value = ONE.outputs.gone }",
    "output \"a\" { value = ONE.outputs[\"gone\"] }",
    "output \"a\" { value = \"a-${lower(ONE.outputs.gone)}\" }",
    "output \"a\" {\nvalue = <<EOT\n${ONE.outputs.gone}\nEOT\n}",
    "output \"a\" { value = lookup(ONE.outputs, \"gone\") }",
    "output \"a\" { value = lookup(ONE.outputs, \"gone\", 1) }",
    "output \"a\" { value = try(ONE.outputs.gone, ONE.outputs.id) }",
    "output \"a\" { value = try(ONE.outputs.id, ONE.outputs.gone) }",
    "output \"a\" { value = can(ONE.outputs.gone) ? ONE.outputs.gone : 1 }",
    "output \"a\" { value = contains(keys(ONE.outputs), \"gone\") ? ONE.outputs.gone : 1 }",
    "output \"a\" { value = var.no ? ONE.outputs.gone : 1 }",
    "output \"a\" { value = !var.no ? ONE.outputs.gone : 1 }",
    "# ONE.outputs.gone\noutput \"a\" { value = \"ONE.outputs.gone\" }",
    "locals {\na = local.b.gone\nb = local.c.outputs\nc = ONE\n}",
    "locals { b = ONE.outputs }\noutput \"a\" { value = try(local.b.gone, 1) }",
    "output \"a\" { value = [for name in [\"id\", \"gone\"] : ONE.outputs[name]] }",
    "output \"a\" { value = [for name in [\"id\", \"gone\"] : ONE.outputs[name] if name != \"gone\"] }",
    "resource \"terraform_data\" \"a\" {\ncount = 0\ninput = ONE.outputs.gone\n}",
    "resource \"terraform_data\" \"a\" {\ncount = 1\ninput = ONE.outputs.gone\n}",
    "output \"a\" { value = MANY[\"old\"].outputs.gone }",
    "output \"a\" { value = MANY[\"net\"].outputs.gone }",
    "output \"a\" { value = { for name, read in MANY : name => read.outputs.gone } }",
    "resource \"terraform_data\" \"a\" {\nfor_each = toset([\"old\"])\ninput = MANY[each.key].outputs.gone\n}",
    "resource \"terraform_data\" \"a\" {\nfor_each = toset([\"net\"])\ninput = MANY[each.key].outputs.gone\n}",
    "resource \"terraform_data\" \"a\" {\nfor_each = MANY\ninput = each.value.outputs.gone\n}",
    "output \"a\" { value = data.terraform_remote_state.counted[*].outputs.gone }",
    "resource \"terraform_data\" \"a\" {\ncount = can(ONE.outputs.gone) ? 1 : 0\ninput = ONE.outputs.gone\n}",
    "resource \"terraform_data\" \"a\" {\ncount = ONE.outputs.id == \"on\" ? 1 : 0\ninput = ONE.outputs.gone\n}",
    "resource \"terraform_data\" \"a\" {\nfor_each = try(ONE.outputs.gone, {})\ninput = ONE.outputs.gone\n}",
    "resource \"terraform_data\" \"a\" {\nfor_each = toset([ONE.outputs.id])\ninput = ONE.outputs.gone\n}",
    "locals {\nhas = can(ONE.outputs.gone)\non = local.has && !var.no\n}\nresource \"terraform_data\" \"a\" {\ncount = local.on ? 1 : 0\ninput = ONE.outputs.gone\n}",
    "output \"a\" { value = [for each in try(ONE.outputs.gone, []) : ONE.outputs.gone] }",
    "output \"a\" { value = one(data.terraform_remote_state.counted).outputs.gone }",
    "output \"a\" { value = values(MANY)[*].outputs.gone }",
    "output \"a\" { value = values(MANY)[1].outputs.gone }",
    "output \"a\" { value = [for read in [ONE] : read.outputs.gone] }",
    "check \"a\" {\nassert {\ncondition = ONE.outputs.gone == 1\nerror_message = \"No.\"\n}\n}",
    "output \"a\" { value = data.terraform_remote_state.covered.outputs.gone }",
];

fn a_missing_output_fails_the_check_exactly_if_it_fails_the_native_plan(context: &CliContext) {
    plain_root(context, "net", NET);
    plain_root(context, "old", "output \"gone\" { value = \"x\" }");
    let read = |name: &str, more: &str| {
        reading("net").replace("\"net\" {", &format!("\"{name}\" {{\n{more}"))
    };
    let reads = [
        read("one", ""),
        read("counted", "count = 1"),
        read("covered", "defaults = { gone = 1 }"),
        read("many", "for_each = toset([\"net\", \"old\"])")
            .replace("state/net", "state/${each.key}"),
        "variable \"no\" { default = false }\n".to_owned(),
    ];
    // Each use is a module, so that one plan has the engine's answers for all.
    let (mut calls, mut module) = (String::new(), Module::new());
    for (index, text) in USES.iter().enumerate() {
        let text = text
            .replace("ONE", "data.terraform_remote_state.one")
            .replace("MANY", "data.terraform_remote_state.many");
        context.root(&format!("app/use{index}"), &(reads.concat() + &text + "\n"), Module::new());
        calls += &format!("module \"use{index}\" {{ source = \"./use{index}\" }}\n");
        module = module.dep(&format!("//app/use{index}:module"));
    }
    plain_root(context, "app", &calls);
    context.declare("//app:module", module);
    build_stack(context, &["app", "net", "old"]);
    stack(context, "apply -auto-approve -only=//net:run -only=//old:run").passes();

    context.native("app", "init").passes();
    let (native, ours) = (context.native("app", "plan -no-color"), stack(context, "check"));
    let failing = |said: &str| {
        let named = USES
            .iter()
            .enumerate()
            .filter(|(index, _)| said.contains(&format!("use{index}/main.tf")));
        Vec::from_iter(named.map(|(_, text)| *text))
    };
    assert!(failing(&native.stderr).len() > 10, "{native}");
    assert_eq!(failing(&ours.stderr), failing(&native.stderr));
}
