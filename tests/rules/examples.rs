use crate::bed::Bed;

fn copy(name: &str) -> Bed {
    let bed = Bed::new("terraform");
    testkit::copy_example(name, &bed.path("")).unwrap();
    bed
}

#[test]
fn basic_locks_tests_plans_and_applies_with_both_engines() {
    let bed = copy("basic");
    for (package, engine) in [("app", "terraform"), ("tofu_app", "tofu")] {
        bed.bazel(&format!("run //{package}:providers_lock.update"))
            .passes()
            .says("hashicorp/random 3.9.0 (new)");
        bed.bazel(&format!("test //{package}/...")).passes().says("3 tests pass");
        bed.bazel(&format!("run //{package}:{engine} -- plan")).passes().says("2 to add");
        bed.bazel(&format!("run //{package}:{engine} -- apply -auto-approve"))
            .passes()
            .says("greeting = \"Hello, ");
    }
}

#[test]
fn monorepo_shares_one_lock_among_three_environments() {
    let bed = copy("monorepo");
    bed.bazel("run //:providers_lock.update").passes();
    bed.bazel("test //...").passes();
    bed.bazel("run //envs/prod:terraform -- plan").passes().says("random_pet.replica[2]");
    bed.bazel("run //envs/dev:terraform -- plan").passes().never_says("random_pet.replica[1]");
}

#[test]
fn testing_passes_its_checks_and_keeps_a_plan() {
    let bed = copy("testing");
    bed.bazel("run //service:providers_lock.update").passes();
    bed.bazel("test //...").passes();
    assert!(bed.read("bazel-testlogs/service/plan/test.outputs/plan.md").contains("2 to create"));
    assert!(bed.path("bazel-bin/service/service.terraform_validate.ok").exists());
}

#[test]
fn stack_keeps_its_state_from_one_run_to_the_next() {
    let bed = copy("stack");
    bed.bazel("test //...").passes();
    bed.bazel("run //:all -- plan")
        .passes()
        .says("//database:terraform waiting on //network:terraform");
    bed.bazel("run //:all -- apply -auto-approve").passes();
    bed.bazel("run //:all -- plan -detailed-exitcode").passes();
    bed.bazel("run //:all -- output").passes().says("//app:tofu | url = \"http://10.0.1.10\"");
    assert!(bed.read("database/terraform.tfstate").contains("10.0.0.10"));
    bed.bazel("run //:all -- destroy -auto-approve")
        .passes()
        .says("//network:terraform destroyed 0 0 2");
}

/// The tests lock the examples afresh, so only this looks at the locks that users get.
#[test]
fn the_committed_locks_fit_the_examples() {
    let bed = copy("basic");
    for (name, locks) in
        [("basic", &["app", "tofu_app"][..]), ("monorepo", &["."]), ("testing", &["service"])]
    {
        fs_err::read_dir(bed.path(""))
            .unwrap()
            .for_each(|entry| crate::bed::remove_tree(&entry.unwrap().path()));
        testkit::copy_example(name, &bed.path("")).unwrap();
        for lock in locks.iter().map(|dir| format!("{dir}/.terraform.lock.hcl")) {
            fs_err::copy(
                testkit::checkout().join("examples").join(name).join(&lock),
                bed.path(&lock),
            )
            .unwrap();
        }
        let tests = bed.bazel("query 'kind(providers_lock_test, //...)'");
        bed.test(&tests.passes().stdout).passes();
    }
}
