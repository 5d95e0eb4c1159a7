//! A target's `plan_checks`: programs that see a plan's JSON, and can veto it.

use crate::Deployment;
use std::path::Path;
use tf_base::{Problem, Result, files, problem, text};
use tf_engine::Plan;
use tf_protocol::{PlanCheck, overview::CheckResult};

impl Deployment<'_> {
    pub fn has_plan_checks(&self) -> bool {
        !self.root.settings.plan_checks.is_empty()
    }

    /// `plan` is `None` if its JSON cannot be had. A check that cannot run has not passed.
    pub fn check_plan(&mut self, plan: Option<&Plan>) -> Vec<CheckResult> {
        let mut results = Vec::new();
        if let Some(plan) = plan.filter(|_| self.has_plan_checks()) {
            self.runner.recorder.add_plan(plan, &self.root.manifest);
        }
        for check in &self.root.settings.plan_checks {
            let outcome = match plan {
                Some(plan) => self.run_check(check, plan),
                None => Err(problem!("the plan of this remote run cannot be had as JSON")),
            };
            let (passed, output) = outcome
                .unwrap_or_else(|problem| (false, format!("the check cannot run: {problem}")));
            let output =
                self.runner.recorder.without_secrets(self.root, &text::without_colour(&output));
            results.push(CheckResult { label: check.label.clone(), passed, output });
        }
        self.runner
            .recorder
            .checks
            .extend(results.iter().map(|result| (result.label.clone(), result.passed)));
        results
    }

    fn run_check(&mut self, check: &PlanCheck, plan: &Plan) -> Result<(bool, String)> {
        let (root, file) = (self.root, self.stage.scratch("plan.json"));
        // Afresh for each check, since the one before could have changed it.
        files::write(&file, plan.json.as_bytes(), false)?;
        let program = root.launch.runfiles.path(&check.executable)?;
        let mut command = root.env.command(&program, file.parent().unwrap_or(Path::new(".")));
        root.launch.runfiles.lend_to(&mut command, &check.executable);
        command.env_remove("PWD").env("RULES_TERRAFORM_TARGET", root.label.as_str());
        let printed = self.runner.capture_other(command.arg(&file))?;
        Ok((printed.code == 0, printed.stdout + &printed.stderr))
    }
}

/// What the user is shown of the results, one check after the other.
pub fn report(results: &[CheckResult]) -> String {
    let mut report = String::new();
    for CheckResult { label, passed, output } in results {
        let verdict = if *passed { "passed" } else { "vetoes this plan" };
        report += &format!("rules_terraform: the check {label} {verdict}\n");
        report.extend(output.lines().map(|line| format!("  {line}\n")));
    }
    report
}

/// Fails if a check has vetoed the plan.
pub fn enforce(results: &[CheckResult]) -> Result<()> {
    let vetoes: Vec<_> = results
        .iter()
        .filter(|result| !result.passed)
        .map(|result| result.label.as_str())
        .collect();
    if vetoes.is_empty() {
        return Ok(());
    }
    Err(Problem::new(format!("the plan is vetoed by {}", vetoes.join(", ")))
        .fix("change the configuration or the check, and plan again"))
}
