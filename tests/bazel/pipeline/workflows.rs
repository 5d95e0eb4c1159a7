//! The commands of `examples/pipeline`'s workflows, with S3 on moto.

use super::{commit_all, git};
use crate::context::BazelContext;
use serde_json::Value;
use support::{Outcome, TOOLBOX};
use testkit::Moto;

struct Runner {
    context: BazelContext,
    moto: Moto,
}

impl Runner {
    /// Runs a job's commands up to the first that fails, and gives the last outcome. `gh` needs GitHub.
    fn job(&self, workflow: &str, job: &str) -> Outcome {
        let context = &self.context;
        let text = context.read(&format!(".github/workflows/{workflow}.yaml"));
        let workflow: Value = serde_norway::from_str(&text).unwrap();
        let steps = workflow["jobs"][job]["steps"].as_array().unwrap();
        let scripts = steps.iter().filter_map(|step| step["run"].as_str());
        let script = Vec::from_iter(scripts.filter(|script| !script.starts_with("gh "))).join("\n");

        let mut command = context.command("bash", "GITHUB_BASE_REF=main -e -c");
        command.arg(format!("bazel() {{ \"$BAZEL_REAL\" \"$@\"; }}\n{script}"));
        command.env("GITHUB_STEP_SUMMARY", context.home.path().join("step_summary"));
        command.env("RULES_TERRAFORM_EVIDENCE", context.path("evidence"));
        Outcome::of(command.envs(self.moto.environment()))
    }

    /// Both jobs of a push to main.
    fn merge(&self) -> Outcome {
        git(&self.context, "push --quiet origin HEAD:main");
        git(&self.context, "fetch --quiet --force --tags origin");
        self.job("apply", "plan").passes();
        self.job("apply", "apply")
    }
}

#[test]
fn a_change_is_planned_reviewed_and_applied() {
    let runner =
        Runner { context: BazelContext::new("terraform"), moto: Moto::start(&TOOLBOX).unwrap() };
    let context = &runner.context;
    runner.moto.s3("PUT", "/acme-state", "").unwrap();
    context.remote.publish_tool(&TOOLBOX, "conftest").unwrap();
    testkit::copy_example("pipeline", &context.path("")).unwrap();
    let origin = context.home.path().join("origin.git");
    git(context, &format!("init --quiet --bare {}", origin.display()));
    git(context, "init --quiet --initial-branch=main");
    git(context, &format!("remote add origin {}", origin.display()));
    commit_all(context);

    runner.merge().passes().says("this plan is within the review").says("//app:terraform applied");
    runner.job("drift", "drift").passes();
    assert!(context.read("drift.md").contains("**No changes.** Roots: 3 unchanged."));

    context.edit("app/main.tf", "\"database\"", "\"renamed\"");
    commit_all(context);
    runner.job("pull_request", "plan").exits(1).says("holds data").never_says("//dns:terraform");
    assert!(context.read("review/summary.md").contains("is vetoed by `//policy:policy`"));

    context.edit("app/main.tf", "\"renamed\"", "\"database\"");
    context.edit("dns/main.tf", "example.com", "example.org");
    commit_all(context);
    runner.job("pull_request", "plan").passes().never_says("//app:terraform");
    git(context, "fetch --quiet --force --tags origin");
    runner.job("apply", "plan").passes();

    // The apply job has another checkout, at another path.
    let second = context.second_checkout();
    let mut apply = second.command("run @rules_terraform//terraform:stack -- apply review");
    Outcome::of(apply.envs(runner.moto.environment()))
        .passes()
        .says("//dns:terraform applied 0 1 0");
    assert!(runner.moto.s3("GET", "/acme-state/dns.tfstate", "").unwrap().contains("example.org"));
}
