use crate::context::BazelContext;

fn copy(name: &str) -> BazelContext {
    let context = BazelContext::new("terraform");
    testkit::copy_example(name, &context.path("")).unwrap();
    context
}

#[test]
fn basic_locks_tests_plans_and_applies_with_both_engines() {
    let context = copy("basic");
    for (package, engine) in [("app", "terraform"), ("tofu_app", "tofu")] {
        context
            .bazel(&format!("run //{package}:providers_lock.update"))
            .passes()
            .says("hashicorp/random 3.9.0 (new)");
        context.bazel(&format!("test //{package}/...")).passes().says("3 tests pass");
        context.bazel(&format!("run //{package}:{engine} -- plan")).passes().says("2 to add");
        context
            .bazel(&format!("run //{package}:{engine} -- apply -auto-approve"))
            .passes()
            .says("greeting = \"Hello, ");
    }
}

#[test]
fn monorepo_shares_one_lock_among_three_environments() {
    let context = copy("monorepo");
    context.bazel("run //:providers_lock.update").passes();
    context.bazel("test //...").passes();
    context.bazel("run //envs/prod:terraform -- plan").passes().says("random_pet.replica[2]");
    context.bazel("run //envs/dev:terraform -- plan").passes().never_says("random_pet.replica[1]");
}

#[test]
fn testing_passes_its_checks_and_keeps_a_plan() {
    let context = copy("testing");
    context.bazel("run //service:providers_lock.update").passes();
    context.bazel("test //...").passes();
    assert!(
        context.read("bazel-testlogs/service/plan/test.outputs/plan.md").contains("2 to create")
    );
    assert!(context.path("bazel-bin/service/service.terraform_validate.ok").exists());
}

#[test]
fn stack_keeps_its_state_from_one_run_to_the_next() {
    let context = copy("stack");
    context.bazel("test //...").passes();
    context
        .bazel("run //:infra -- plan")
        .passes()
        .says("//database:terraform waiting on //network:terraform");
    context.bazel("run //:infra -- apply -auto-approve").passes();
    context.bazel("run //:infra -- plan -detailed-exitcode").passes();
    context
        .bazel("run //:infra -- output")
        .passes()
        .says("//app:tofu | url = \"http://10.0.1.10\"");
    assert!(context.read("database/terraform.tfstate").contains("10.0.0.10"));
    context
        .bazel("run //:infra -- destroy -auto-approve")
        .passes()
        .says("//network:terraform destroyed 0 0 2");
}

#[test]
fn terragrunt_is_as_generated_and_applies_its_units_in_order() {
    let context = copy("terragrunt");
    context.remote.publish_tool(&support::TOOLBOX, "terragrunt").unwrap();
    context.bazel("run @rules_terraform//terraform:generate -- -check").passes();
    context.bazel("test //...").passes();
    context.bazel("run //live/app:terragrunt -- plan").passes().says("192.0.2.10");
    context
        .bazel("run @rules_terraform//terraform:stack -- apply -auto-approve")
        .passes()
        .says("10.0.1.10");

    context.write(".gitignore", "/bazel-*\n/state\n");
    for line in ["init", "add .", "-c user.name=a -c user.email=a@example.com commit -m a"] {
        support::Outcome::of(&mut context.command("git", line)).passes();
    }
    let affected = || {
        context
            .bazel("run @rules_terraform//terraform:affected -- -base=HEAD")
            .passes()
            .stdout
            .clone()
    };
    context.edit("modules/app/main.tf", "10", "11");
    assert_eq!(affected(), "//live/app:terragrunt\n");
    context.edit("live/network/terragrunt.hcl", "10.0", "10.1");
    assert_eq!(affected(), "//live/app:terragrunt\n//live/network:terragrunt\n");
}

/// The tests lock the examples afresh, so only this looks at the locks that users get.
#[test]
fn the_committed_locks_fit_the_examples() {
    let context = copy("basic");
    for (name, locks) in
        [("basic", &["app", "tofu_app"][..]), ("monorepo", &["."]), ("testing", &["service"])]
    {
        fs_err::read_dir(context.path(""))
            .unwrap()
            .for_each(|entry| support::remove_tree(&entry.unwrap().path()));
        testkit::copy_example(name, &context.path("")).unwrap();
        for lock in locks.iter().map(|dir| format!("{dir}/.terraform.lock.hcl")) {
            fs_err::copy(
                testkit::checkout().join("examples").join(name).join(&lock),
                context.path(&lock),
            )
            .unwrap();
        }
        let tests = context.bazel("query 'kind(providers_lock_test, //...)'");
        context.test(&tests.passes().stdout).passes();
    }
}
