//! From the events of `test -json` to a readable log and a JUnit report. Unlike `-junit-xml`, the
//! events exist on every version of both engines, and also when the configuration fails to load.

mod event;
mod junit;

use event::{Diagnostic, Event};
use jiff::Timestamp;

/// The cases so far. It is a whole report at every moment: a run with no result is an error.
pub struct TestReport<'a> {
    name: String,
    cases: Vec<Case>,
    /// From a path as the engine gives it to the one that the user knows.
    rename: &'a (dyn Fn(&str) -> String + Sync),
    has_summary: bool,
}

#[derive(Default)]
struct Case {
    file: String,
    name: String,
    status: CaseStatus,
    diagnostics: Vec<Diagnostic>,
    seconds: f64,
    started: Option<Timestamp>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum CaseStatus {
    #[default]
    Unfinished,
    Passed,
    Failed,
    Errored,
    Skipped,
}

/// The name of the case for errors that belong to no run.
const OUTSIDE_RUNS: &str = "(outside any run)";

impl<'a> TestReport<'a> {
    pub fn new(name: &str, rename: &'a (dyn Fn(&str) -> String + Sync)) -> Self {
        Self { name: name.to_owned(), cases: Vec::new(), rename, has_summary: false }
    }

    /// The report of a check that has no cases of its own.
    pub fn passed(name: &str) -> Self {
        let mut report = Self::new(name, &str::to_owned);
        report.case("", name).status = CaseStatus::Passed;
        report
    }

    /// Takes one line of the stream, and gives what the log should say for it.
    pub fn feed(&mut self, line: &str) -> String {
        let Ok(event) = serde_json::from_str::<Event>(line) else { return line.to_owned() };
        let time = event.timestamp.parse::<Timestamp>().ok();
        self.has_summary |= event.test_summary.is_some();
        for (file, runs) in event.test_abstract.iter().flatten() {
            for run in runs.iter().flatten() {
                self.case(file, run);
            }
        }
        if let Some(progress) = &event.test_run {
            let case = self.case(&progress.path, &progress.run);
            case.started = case.started.or(time);
            case.seconds = case
                .started
                .zip(time)
                .map_or(0.0, |(start, now)| now.duration_since(start).as_secs_f64().max(0.0));
            case.status = match progress.status.as_deref() {
                None => case.status,
                Some("pending") => CaseStatus::Unfinished,
                Some("pass") => CaseStatus::Passed,
                Some("fail") => CaseStatus::Failed,
                Some("skip") => CaseStatus::Skipped,
                Some(_) => CaseStatus::Errored,
            };
        }
        let left_behind = event
            .test_cleanup
            .as_ref()
            .or(event.test_interrupt.as_ref())
            .map(|resources| Diagnostic::error(&event.message, &resources.to_string()));
        let Some(mut diagnostic) = event.diagnostic.or(left_behind) else { return event.message };
        if let Some(range) = &mut diagnostic.range {
            range.filename = (self.rename)(&range.filename);
        }
        let text = diagnostic.to_string();
        self.attach(event.file.as_deref().unwrap_or(""), event.run.as_deref(), diagnostic);
        text
    }

    /// Ends the report, and gives the reason if it fails for one that the log has not told.
    pub fn finish(&mut self, exit_code: i32, was_interrupted: bool) -> Option<&'static str> {
        let has_told = self
            .cases
            .iter()
            .any(|case| matches!(case.status, CaseStatus::Failed | CaseStatus::Errored));
        let reason = if was_interrupted {
            "the tests were interrupted, perhaps by the test's timeout"
        } else if has_told {
            return None;
        } else if !self.has_summary || exit_code != 0 {
            "the engine stopped before the tests were over"
        } else if self.cases.is_empty() {
            "no run block was executed"
        } else {
            return None;
        };
        self.fail(reason);
        Some(reason)
    }

    /// Records a failure that did not come from the engine.
    pub fn fail(&mut self, reason: &str) {
        self.attach("", None, Diagnostic::error(reason, ""));
    }

    /// Records what another program has found. One that does not fail the check is a case that passes.
    pub fn add_finding(
        &mut self,
        file: &str,
        name: &str,
        summary: &str,
        detail: &str,
        fails: bool,
    ) {
        let case = self.case(file, name);
        case.status = if fails { CaseStatus::Failed } else { CaseStatus::Passed };
        case.diagnostics.push(Diagnostic::error(summary, detail));
    }

    pub fn has_passed(&self) -> bool {
        self.cases
            .iter()
            .all(|case| matches!(case.status, CaseStatus::Passed | CaseStatus::Skipped))
    }

    fn attach(&mut self, file: &str, run: Option<&str>, diagnostic: Diagnostic) {
        if run.is_none() && !diagnostic.is_error() {
            return;
        }
        let case = self.case(file, run.unwrap_or(OUTSIDE_RUNS));
        // A run that passed gets an error later if its resources cannot be destroyed.
        if diagnostic.is_error() && case.status != CaseStatus::Failed {
            case.status = CaseStatus::Errored;
        }
        case.diagnostics.push(diagnostic);
    }

    fn case(&mut self, file: &str, name: &str) -> &mut Case {
        let file = if file.is_empty() { self.name.clone() } else { (self.rename)(file) };
        let index = self
            .cases
            .iter()
            .position(|case| case.file == file && case.name == name)
            .unwrap_or_else(|| {
                self.cases.push(Case { file, name: name.to_owned(), ..Case::default() });
                self.cases.len() - 1
            });
        &mut self.cases[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn report(events: &[Value], exit_code: i32) -> (String, bool) {
        let rename = |path: &str| format!("app/{path}");
        let mut report = TestReport::new("//app:test", &rename);
        events.iter().for_each(|event| drop(report.feed(&event.to_string())));
        report.finish(exit_code, false);
        (report.to_xml().unwrap(), report.has_passed())
    }

    fn run(name: &str, status: Option<&str>, second: u8) -> Value {
        json!({"@timestamp": format!("2025-01-01T00:00:0{second}.5+01:00"), "test_run": {"path": "a.tftest.hcl", "run": name, "status": status}})
    }

    #[test]
    fn a_run_gets_its_time_and_the_diagnostics_that_follow_it() {
        let diagnostic = json!({"severity": "error", "summary": "Test assertion failed", "detail": "a <b> \u{1b}[31m\0\u{ffff}]]>",
            "range": {"filename": "a.tftest.hcl", "start": {"line": 7}}});
        let events = [
            run("one", None, 1),
            run("one", Some("fail"), 3),
            json!({"@testfile": "a.tftest.hcl", "@testrun": "one", "diagnostic": diagnostic}),
            json!({"type": "from_the_future"}),
            json!({"test_summary": {}}),
        ];
        let (xml, passed) = report(&events, 1);
        assert!(
            !passed && xml.contains(r#"name="one" classname="app/a.tftest.hcl" time="2.000""#),
            "{xml}"
        );
        assert!(
            xml.contains(
                "<failure message=\"app/a.tftest.hcl:7: Test assertion failed: a &lt;b&gt; ]]&gt;\""
            ),
            "{xml}"
        );
    }

    #[test]
    fn silence_is_never_success() {
        let announced = json!({"test_abstract": {"a.tftest.hcl": ["one", "two"]}});
        let (cut_short, passed) = report(&[announced, run("one", Some("pass"), 1)], 137);
        assert!(
            !passed && cut_short.contains(r#"tests="3" skipped="0" failures="0" errors="2""#),
            "{cut_short}"
        );
        let (empty, passed) = report(&[json!({"test_summary": {}})], 0);
        assert!(!passed && empty.contains("no run block was executed"));
    }
}
