//! Stacks, plan tests and Terragrunt units use the relay as a binary does.

use super::*;
use crate::terragrunt::{write_shared, write_unit};
use comparison::json_of_state;

with_both_engines!(
    a_stack_and_a_plan_test_give_the_native_plan,
    #[ignore = "slow"]
    a_unit_gives_what_terragrunt_gives
);

/// The lines that tell what a plan would change, without the label that a stack puts before them.
fn changes(text: &str) -> Vec<&str> {
    let (_, actions) = text.split_once("will perform the following actions").unwrap();
    let lines = actions.lines().map(|line| line.trim_start_matches("//app:run |").trim());
    let is_change =
        |line: &&str| ["+ ", "- ", "~ ", "# "].iter().any(|mark| line.starts_with(mark));
    let changes = Vec::from_iter(lines.filter(is_change));
    assert!(!changes.is_empty(), "{text}");
    changes
}

fn a_stack_and_a_plan_test_give_the_native_plan(context: &CliContext) {
    prepare(context, 6, REGIONS);
    context.declare(STACK, Stack::new([APP]));
    context.build(STACK);
    let expected = native(context, "plan -out=PLAN");
    let planned = ours(context, STACK, "plan");
    assert_eq!(changes(&planned.relayed().passes().stdout), changes(&expected.stdout));
    assert_eq!(planned.processes.0.len(), 3, "{:?}", planned.processes);
    ours(context, STACK, "apply -auto-approve").relayed().passes();
    native(context, "apply PLAN").passes();
    assert_same_state(context);

    // The disk is now only in state.
    change(context, &REGIONS.replace("sample_disk", "sample_volume"));
    let expected = native(context, "plan -out=PLAN");
    let expected_json = json_of_plan(&native(context, "show -json PLAN").stdout);
    let log = processes::start_log(context);
    let (name, file) = log.split_once('=').unwrap();
    context.declare("//app:plan", PlanTest::new(":module").env(name, file));
    context.test("//app:plan", "").passes();
    Processes::read(context).assert_relayed();
    let text = context.test_result("//app:plan", "test.outputs/plan.txt");
    assert_eq!(changes(&text), changes(&expected.stdout));
    processes::start_log(context);
    context.declare("//app:plan", PlanTest::new(":module").env(name, file).whole_schemas());
    context.test("//app:plan", "").passes();
    Processes::read(context).assert_plain();

    context.build(STACK);
    ours(context, STACK, "plan -out=review").relayed().passes();
    let reviewed =
        native(context, &format!("show -json {}", context.path("review/app/run.tfplan").display()));
    assert_eq!(json_of_plan(&reviewed.passes().stdout), expected_json);
    ours(context, STACK, "apply review").relayed().passes();
    native(context, "apply PLAN").passes().says("1 added, 0 changed, 1 destroyed");
    assert_same_state(context);
}

#[test]
fn roots_share_a_schema_only_if_they_have_the_same_environment() {
    let context = &CliContext::new("terraform");
    prepare(context, 6, "");
    let roots = ["a", "b", "c"];
    for dir in roots {
        let main = format!("resource \"sample_server\" \"a\" {{ name = \"the name in {dir}\" }}\n");
        context.root(dir, &(backend(dir) + &main), Module::new().dep("@deps"));
    }
    // Each has a type of its own, so what is shared has to be the whole schema.
    context.write("c/more.tf", "resource \"sample_queue\" \"a\" {}\n");
    // This makes `name` sensitive.
    context.declare("//b:run", Binary::new(":module").env("SAMPLE_BETA", "1"));
    context.declare(STACK, Stack::new(roots.map(|dir| format!("//{dir}:run"))));
    context.build(STACK);

    let temporary = context.scratch.path().join("tmp");
    fs_err::create_dir(&temporary).unwrap();
    let planned = ours(context, STACK, &format!("TMPDIR={} plan -jobs=1", temporary.display()));
    planned.relayed().passes().says("the name in a").says("the name in c").says("sample_queue.a");
    planned.never_says("the name in b");
    assert_eq!(planned.processes.count("GetProviderSchema"), 2, "{:?}", planned.processes);
    assert_eq!(fs_err::read_dir(temporary).unwrap().count(), 0);
}

fn a_unit_gives_what_terragrunt_gives(context: &CliContext) {
    const UNIT: &str = "//live/app:terragrunt";
    let sample = TOOLBOX.sample_provider(6).unwrap();
    context.remote.publish_provider(&sample).unwrap();
    write_shared(context);
    context.write("modules/echo/main.tf", REGIONS);
    // Only the run can know the constraint, and the type of this resource.
    let generated = requiring(&[("hashicorp/sample", "${get_env(\"WANTED\", \">= 6.0\")}")])
        + "resource \"sample_${lower(\"QUEUE\")}\" \"a\" {}\n";
    let block = format!(
        "generate \"more\" {{\npath = \"more.tf\"\nif_exists = \"overwrite\"\ncontents = <<-END\n{generated}END\n}}\n"
    );
    let binary = write_unit(context, "app", "", &block, &[]);
    let unit = Module::new().unit("../../modules//echo", &[]).data("//:root.hcl");
    context.declare("//live/app:unit", unit.dep("//modules/echo:module").dep("@deps"));
    context.hub("deps", Hub::new().lock("//live/app:.terraform.lock.hcl"));
    context.lock("live/app", [&sample]);
    context.build(UNIT);
    context.write("live/native/terragrunt.hcl", &context.read("live/app/terragrunt.hcl"));
    context.lock("live/native", [&sample]);

    let applied = ours(context, UNIT, "apply -auto-approve");
    let expected = context.native_terragrunt("live/native", "apply -auto-approve");
    assert_eq!(changes(&applied.relayed().passes().stdout), changes(&expected.passes().stdout));
    let [state, expected] = ["app", "native"]
        .map(|name| json_of_state(&context.read(&format!("state/live/{name}.tfstate"))));
    assert_eq!(state, expected);

    context.remove("live/native/.terragrunt-cache");
    let phrase = "does not match configured version constraint";
    context.native_terragrunt("live/native", "WANTED=7.0.0 plan").fails().says(phrase);
    let refused = ours(context, UNIT, "WANTED=7.0.0 plan");
    refused.fails().says("7.0.0");
    assert_eq!(refused.processes.count("Configure"), 0);

    context.declare(UNIT, binary.whole_schemas());
    context.build(UNIT);
    ours(context, UNIT, "plan").plain().passes().says("No changes");
}
