//! The steps of a change, with a driver that starts no engine and an audience that answers as it is told.

use serde_json::json;
use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
};
use tf_base::Result;
use tf_deploy::{
    Connected, Driver, Mode, Purpose, Root, Runner, Streams, Target, Turn,
    change::{Audience, CheckedPlan, Ending},
};
use tf_engine::{Argument, EngineCommand, Invocation};
use tf_protocol::member::{Approval, ApprovalKind, Report, Status, Verdict};
use tf_stage::Captured;
use tf_workspace::{Launch, Runfiles};

#[derive(Clone, Copy)]
struct Case {
    line: &'static str,
    has_terminal: bool,
    /// No check can run here, so any check vetoes.
    has_check: bool,
    plan_code: i32,
    is_approved: bool,
    apply_error: &'static str,
}

const APPLY: Case = Case {
    line: "apply",
    has_terminal: false,
    has_check: false,
    plan_code: 2,
    is_approved: true,
    apply_error: "",
};

/// Both the driver and the audience. It notes each thing that happens to it.
#[derive(Clone)]
struct Fake {
    case: Case,
    events: Arc<Mutex<Vec<String>>>,
}

impl Fake {
    fn note(&self, event: &str) {
        self.events.lock().expect("no other thread has panicked").push(event.to_owned());
    }
}

impl Driver for Fake {
    fn run(
        &mut self,
        _: &Path,
        command: &Invocation,
        _: &mut Runner,
        _: &mut Streams,
    ) -> Result<Turn> {
        let mut words = command.command_line(Argument::words);
        words.retain(|word| !word.starts_with("-out=") && word != "-detailed-exitcode");
        let words = words.iter().map(|word| if word.ends_with("tfplan") { "<plan>" } else { word });
        self.note(&Vec::from_iter(words).join(" "));
        if command.command() == EngineCommand::Plan {
            return Ok(Turn::Done(Captured { code: self.case.plan_code, ..Captured::default() }));
        }
        let stderr = self.case.apply_error.to_owned();
        Ok(Turn::Done(Captured {
            code: i32::from(!stderr.is_empty()),
            stdout: String::new(),
            stderr,
        }))
    }

    fn leave(&mut self, _: &mut Runner, is_refused: bool) -> Result<()> {
        self.note(if is_refused { "left refused" } else { "left" });
        Ok(())
    }
}

impl Audience for Fake {
    fn has_terminal(&self) -> bool {
        self.case.has_terminal
    }

    fn wants_every_plan(&self) -> bool {
        false
    }

    fn tell(&self, _: Report) {}

    fn see(&self, _: &mut Connected, _: &CheckedPlan) -> Result<()> {
        self.note("seen");
        Ok(())
    }

    fn decide(&self, _: &Connected, _: &CheckedPlan) -> Result<Approval> {
        self.note("asked");
        let refusal = Verdict { status: Status::NotApplied, reason: "declined".to_owned() };
        Ok(if self.case.is_approved {
            Approval::Apply(ApprovalKind::Prompt)
        } else {
            Approval::Refuse(refusal)
        })
    }
}

/// Carries out the case on an empty module, and gives all that has happened in order.
fn play(case: Case) -> Result<String> {
    let dir = tempfile::tempdir()?;
    let manifest = json!({
        "engine": "tofu", "label": "//app:module", "root": "", "files": {}, "packages": [], "calls": {},
        "sources": [], "names_paths": false, "uses_absolute_path": false, "runs_commands": false,
        "runs_commands_in_plans": false,
        "reads_state": false, "requirements": [], "required_versions": [], "test_directories": [],
        "has_variable_calls": false, "built_providers": {}, "disposable_state": true, "vars": {},
        "hermetic": false,
        "installed": tf_protocol::Installed::default(), "variables": [], "sensitive_variables": [],
        "early_variables": [], "has_const_variables": false, "has_ephemeral_variables": false,
        "configuration_aliases": [],
    });
    let file = dir.path().join("manifest");
    fs_err::write(&file, manifest.to_string())?;
    let launch =
        Launch::of_action(Runfiles::from_paths(HashMap::from([("file".to_owned(), file)])))?;
    let checks = Vec::from_iter(
        case.has_check.then(|| json!({"label": "//policy", "executable": "absent"})),
    );
    let request = json!({
        "subject": {"label": "//fake:driver", "engine": "file", "manifest": "file"},
        "environment": {},
        "settings": {"plan_checks": checks},
    });
    let root = Root::open(&launch, serde_json::from_value(request)?, Purpose::PlanTest)?;

    let fake = Fake { case, events: Arc::default() };
    let words: Vec<_> = case.line.split(' ').map(str::to_owned).collect();
    let command = Invocation::parse(&words, &root.env)?;
    let ending =
        Target::new(root, Box::new(fake.clone()))
            .deploy(Mode::Command, command, |deployment| deployment.connect()?.carry_out(&fake));
    fake.note(&match ending {
        Ok(Ending::NotApplied(code)) => format!("not applied {code}"),
        Ok(Ending::Applied { code, .. }) => format!("applied {code}"),
        Ok(Ending::Stale) => "stale".to_owned(),
        Ok(Ending::LockedOut) => "locked out".to_owned(),
        Err(problem) => problem.text(),
    });
    Ok(fake.events.lock().expect("no other thread has panicked").join(", "))
}

#[test]
fn only_a_plan_that_is_checked_and_approved_is_applied() {
    for (case, expected) in [
        (APPLY, "plan, seen, asked, apply <plan>, left, applied 0"),
        (Case { plan_code: 0, ..APPLY }, "plan, seen, asked, apply <plan>, left, applied 0"),
        (Case { plan_code: 1, ..APPLY }, "plan, left, not applied 1"),
        (Case { is_approved: false, ..APPLY }, "plan, seen, asked, left refused, not applied 0"),
        (
            Case { has_check: true, ..APPLY },
            "plan, seen, asked, left refused, the plan is vetoed by //policy",
        ),
        (Case { line: "plan", ..APPLY }, "plan, seen, left, not applied 2"),
        (Case { line: "plan", has_check: true, ..APPLY }, "plan, seen, left, not applied 2"),
        (Case { line: "apply -out=a", ..APPLY }, "left refused, apply has no flag -out"),
    ] {
        assert_eq!(play(case).unwrap(), expected);
    }
}

#[test]
fn every_command_that_applies_goes_the_same_way() {
    for (line, plan, apply) in [
        (
            "apply -auto-approve -target=a.b -lock=false",
            "plan -target=a.b -lock=false",
            "apply -lock=false <plan>",
        ),
        ("destroy -auto-approve", "plan -destroy", "apply <plan>"),
        ("refresh", "plan -refresh-only", "apply <plan>"),
    ] {
        let case = Case { line, ..APPLY };
        assert_eq!(play(case).unwrap(), format!("{plan}, seen, asked, {apply}, left, applied 0"));
        let on_terminal = Case { has_terminal: true, ..case };
        assert_eq!(play(on_terminal).unwrap(), format!("{line}, left, applied 0"));
        let checked = play(Case { has_check: true, ..on_terminal }).unwrap();
        assert_eq!(
            checked,
            format!("{plan}, seen, asked, left refused, the plan is vetoed by //policy")
        );
    }
}

#[test]
fn a_failed_apply_is_never_repeated_and_tells_whether_it_began() {
    for (apply_error, ending) in [
        ("Error: the provider has failed", "applied 1"),
        ("Error: Error acquiring the state lock", "locked out"),
        ("Error: local-exec provisioner error\nError: Error acquiring the state lock", "applied 1"),
    ] {
        let expected = format!("plan, seen, asked, apply <plan>, left, {ending}");
        assert_eq!(play(Case { apply_error, ..APPLY }).unwrap(), expected);
    }
}
