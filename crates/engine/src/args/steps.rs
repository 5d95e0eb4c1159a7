//! `apply`, `destroy` and `refresh` in two steps: a plan that is saved, and then the apply of that plan.
//! Only this file says which flags go to which step.

use super::{Argument, EngineCommand, Invocation, flags};
use std::path::Path;
use tf_base::{Result, problem};

impl Invocation {
    /// Whether the command applies a plan: a saved one, or one that it makes first.
    pub fn applies(&self) -> bool {
        use EngineCommand::{Apply, Destroy, Refresh};
        matches!(self.command(), Apply | Destroy | Refresh)
    }

    pub fn destroys(&self) -> bool {
        self.command() == EngineCommand::Destroy || self.is_on("destroy")
    }

    /// Whether it may change infrastructure or what a state holds. A new workspace holds nothing.
    pub fn may_change_something(&self) -> bool {
        match self.command() {
            _ if self.is_only_about_the_engine() => false,
            EngineCommand::WorkspaceNew => self.has("state"),
            EngineCommand::Init => self.is_on("migrate-state") || self.is_on("force-copy"),
            EngineCommand::Test | EngineCommand::Unknown => true,
            other => other.writes_state(),
        }
    }

    /// The first step. Its exit code tells whether the plan has changes.
    pub fn plan_step(&self) -> Result<Self> {
        // The engine would refuse these, but they would pass as flags of our own `plan`.
        for flag in ["out", "detailed-exitcode", "generate-config-out"] {
            if self.has(flag) {
                return Err(problem!("{} has no flag -{flag}", self.name()).fix("give it to plan"));
            }
        }
        let plan = Self::internal(EngineCommand::Plan)
            .with_flags_of(self, Argument::is_for_plan_step)
            .with_words(&["-detailed-exitcode"]);
        Ok(match self.command() {
            EngineCommand::Destroy => plan.with_words(&["-destroy"]),
            EngineCommand::Refresh => plan.with_words(&["-refresh-only"]),
            _ => plan,
        })
    }

    /// The second step. `needs_variables` says whether there are values that the plan cannot give.
    #[must_use]
    pub fn apply_step(&self, plan: &Path, needs_variables: bool) -> Self {
        Self::internal(EngineCommand::Apply)
            .with_flags_of(self, |flag| flag.is_for_apply_step(needs_variables))
            .with_words(&[plan.to_string_lossy()])
    }

    /// The second step where the first could not save its plan. `self` is that first step.
    #[must_use]
    pub fn apply_step_with_new_plan(&self) -> Self {
        Self::internal(EngineCommand::Apply)
            .with_flags_of(self, |flag| !flag.is_flag("detailed-exitcode"))
            .with_words(&["-auto-approve"])
    }

    /// Whether this release of OpenTofu takes `-var` and `-var-file` when it applies a saved plan.
    pub fn takes_variables_beside_plan(version: &str) -> bool {
        let mut numbers =
            version.split('.').map(|number| number.parse::<u32>().unwrap_or(u32::MAX));
        (numbers.next(), numbers.next()) >= (Some(1), Some(11))
    }
}

impl Argument {
    pub fn is_for_plan_step(&self) -> bool {
        !self.is_flag("auto-approve")
    }

    pub fn is_for_apply_step(&self, needs_variables: bool) -> bool {
        self.flag.as_deref().is_some_and(flags::counts_for_saved_plan)
            || (needs_variables && self.sets_variables())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EngineEnv;

    fn steps(line: &str, needs_variables: bool) -> [String; 2] {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let typed = Invocation::parse(&words, &EngineEnv::only([].into())).unwrap();
        [typed.plan_step().unwrap(), typed.apply_step(Path::new("p"), needs_variables)]
            .map(|step| step.command_line(Argument::words).join(" "))
    }

    #[test]
    fn each_flag_reaches_the_steps_that_take_it() {
        for (line, needs_variables, plan, apply) in [
            ("apply -auto-approve -target=a.b", false, "-target=a.b -detailed-exitcode", "p"),
            (
                "destroy -lock=false",
                false,
                "-lock=false -detailed-exitcode -destroy",
                "-lock=false p",
            ),
            ("refresh -state=s", false, "-state=s -detailed-exitcode -refresh-only", "-state=s p"),
            ("apply -var a=b -json", false, "-var a=b -json -detailed-exitcode", "-json p"),
            ("apply -var-file=f", true, "-var-file=f -detailed-exitcode", "-var-file=f p"),
        ] {
            let expected = [format!("plan {plan}"), format!("apply {apply}")];
            assert_eq!(steps(line, needs_variables), expected, "{line}");
        }
    }
}
