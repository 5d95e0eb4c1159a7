//! `terraform_plan_test`, and its artefacts.

use crate::context::BazelContext;

with_both_engines!(a_plan_is_kept_for_review_and_never_cached, a_plan_sees_lasting_local_state);

const MAIN: &str = r#"
terraform {
  backend "http" {}
}
variable "round" {}
variable "password" { sensitive = true }
resource "null_resource" "old" { count = 2 - var.round }
resource "null_resource" "new" { for_each = toset(var.round == 2 ? ["`<b>|x"] : []) }
resource "null_resource" "replaced" { triggers = { secret = "${var.password}${var.round}" } }
"#;

fn a_plan_is_kept_for_review_and_never_cached(context: &BazelContext) {
    context.app(MAIN, &["null"], "");
    context.write("app/secret.tfvars", "password = \"planted\"");
    context.add_targets(
        "app",
        &"$E_binary(name = 'first', inputs = {'round': 1}, SHARED)
         $E_plan_test(name = 'drift', inputs = {'round': 1}, expect_no_changes = True, lock = True, SHARED)
         $E_plan_test(name = 'next', inputs = {'round': 2}, tags = ['mine', 'external'], SHARED)
         $E_plan_test(name = 'teardown', inputs = {'round': 1}, plan_args = ['-destroy'], SHARED)"
            .replace("SHARED", "root = ':module', var_files = ['secret.tfvars'], backend_config = {key: '$URL/state/app' for key in ['address', 'lock_address', 'unlock_address']}"),
    );
    let test = |name: &str| {
        context.test(&format!("--disk_cache={}/cache //app:{name}", context.home.path().display()))
    };
    let artefact = |name: &str, file: &str| {
        context.read(&format!("bazel-testlogs/app/{name}/test.outputs/{file}"))
    };
    test("drift").fails().says("the plan has changes, but //app:drift expects none");
    assert!(artefact("drift", "plan.txt").contains("2 to add"));
    context.bazel("run //app:first -- apply -auto-approve").passes();
    let took_lock = |name| {
        context.remote.take_requests();
        test(name).passes().never_says("(cached)");
        context.remote.take_requests().iter().any(|request| request.method == "LOCK")
    };
    assert_eq!(
        [took_lock("drift"), took_lock("drift"), took_lock("next"), took_lock("teardown")],
        [true, true, false, false]
    );
    assert!(
        artefact("drift", "plan.md").contains("**No changes.**")
            && artefact("teardown", "plan.md").contains("**2 to destroy.**")
    );

    assert_eq!(
        artefact("next", "plan.md"),
        "## Plan for `//app:next` in workspace `default`\n\n**1 to destroy, 1 to replace, 1 to create.**\n\n\
         ### To destroy\n\n- `null_resource.old[0]`\n\n### To replace\n\n- `null_resource.replaced`, because of `triggers`\n\n\
         ### To create\n\n- `` null_resource.new[\"`<b>|x\"] ``\n"
    );
    assert!(
        artefact("next", "plan.json").contains("\"resource_changes\"")
            && artefact("next", "plan.tfplan").starts_with("PK")
    );
    assert!(
        !artefact("next", "plan.txt").contains("planted")
            && !context.read("bazel-testlogs/app/next/test.log").contains("Saved the plan")
    );
    let cache = context.home.path().join("cache");
    assert!(
        !support::files_below(&cache)
            .iter()
            .any(|file| fs_err::read(cache.join(file)).unwrap().starts_with(b"## Plan"))
    );
    context
        .bazel("query --output=build //app:next")
        .passes()
        .says(r#"tags = ["external", "mine", "no-cache", "no-remote", "requires-network"]"#);
}

fn a_plan_sees_lasting_local_state(context: &BazelContext) {
    for (dir, backend, attributes) in [
        ("lasting", "", "disposable_state = False"),
        ("local", "terraform {\n backend \"local\" {}\n}\n", ""),
    ] {
        context.root(
            dir,
            &format!("{backend}resource \"terraform_data\" \"a\" {{}}\n"),
            attributes,
        );
        context.add_targets(dir, "$E_plan_test(name = 'plan', root = ':module', workspace = 'prod', expect_no_changes = True)");
        context.test(&format!("//{dir}:plan")).fails();
        context
            .bazel(&format!("TF_WORKSPACE=prod run //{dir}:run -- apply -auto-approve"))
            .passes();
        context.test(&format!("//{dir}:plan")).passes().never_says("kept in");
    }
}

#[test]
fn variables_in_plan_args_reach_the_early_evaluation_of_a_backend() {
    let context = BazelContext::new("tofu");
    context.root("app", "variable \"e\" {}\nterraform {\n backend \"http\" { address = \"$URL/state/${var.e}\" }\n}\n", "");
    context.add_targets(
        "app",
        "$E_plan_test(name = 'plan', root = ':module', plan_args = ['-var', 'e=prod'])",
    );
    context.test("//app:plan").passes();
    assert!(context.requests().contains(&"/state/prod".to_owned()));
}
