//! The second step: the target's `plan_checks`, which are programs that see a plan's JSON and can veto it.

use super::{MadePlan, PlanForm};
use crate::{Connected, Deployment, Streams};
use tf_base::{Result, files, problem};
use tf_engine::Plan;
use tf_protocol::{Program, overview::CheckResult};

/// A plan that every check has seen. Only [`Connected::check`] makes one.
pub struct CheckedPlan {
    made: MadePlan,
    results: Vec<CheckResult>,
}

impl Connected<'_, '_> {
    /// A check that cannot run has not passed.
    pub fn check(&mut self, made: MadePlan) -> Result<CheckedPlan> {
        let deployment = &mut *self.deployment;
        let command = &deployment.invocation;
        if let Some(plan) = made.details.as_ref().filter(|_| made.form == PlanForm::Local)
            && command.applies()
            && command.applied_plan().is_none()
        {
            let is_usual = deployment.stage.has_usual_path();
            deployment.refuse_plan_of_other_path(plan, deployment.known_top(), is_usual)?;
        }
        let mut results = Vec::new();
        for check in &deployment.root.settings.plan_checks {
            let outcome = match &made.details {
                Some(plan) => deployment.run_check(check, plan),
                None => Err(problem!("the plan of this remote run cannot be had as JSON")),
            };
            let (passed, output) = outcome
                .unwrap_or_else(|problem| (false, format!("the check cannot run: {problem}")));
            let output = deployment.mask_without_colour(&output);
            deployment.runner.recorder.add_check(&check.label, passed);
            results.push(CheckResult { label: check.label.clone(), passed, output });
        }
        Ok(CheckedPlan { made, results })
    }
}

impl Deployment<'_> {
    pub(crate) fn has_plan_checks(&self) -> bool {
        !self.root.settings.plan_checks.is_empty()
    }

    fn run_check(&mut self, check: &Program, plan: &Plan) -> Result<(bool, String)> {
        let (root, file) = (self.root, self.stage.scratch("plan.json"));
        // Afresh for each check, since the one before could have changed it.
        files::write_secret(&file, plan.json.as_bytes())?;
        let program = root.launch.runfiles.path(&check.executable)?;
        let mut command = root.env.command(&program, &self.stage.scratch(""));
        root.launch.runfiles.lend_to(&mut command, &check.executable);
        command.env_remove("PWD").env("RULES_TERRAFORM_TARGET", root.label.as_str());
        let printed = Streams::silent().run(&mut self.runner.process, command.arg(&file))?;
        Ok((printed.code == 0, printed.stdout + &printed.stderr))
    }
}

impl CheckedPlan {
    pub fn made(&self) -> &MadePlan {
        &self.made
    }

    pub fn results(&self) -> &[CheckResult] {
        &self.results
    }

    /// What the user is shown of the results, one check after the other.
    pub fn report(&self) -> String {
        let mut report = String::new();
        for CheckResult { label, passed, output } in &self.results {
            let verdict = if *passed { "passed" } else { "vetoes this plan" };
            report += &format!("rules_terraform: the check {label} {verdict}\n");
            report.extend(output.lines().map(|line| format!("  {line}\n")));
        }
        report
    }

    pub fn refuse_if_vetoed(&self) -> Result<()> {
        let vetoes = self.results.iter().filter(|result| !result.passed);
        let vetoes: Vec<_> = vetoes.map(|result| result.label.as_str()).collect();
        if vetoes.is_empty() {
            return Ok(());
        }
        Err(problem!("the plan is vetoed by {}", vetoes.join(", "))
            .fix("change the configuration or the check, and plan again"))
    }
}
