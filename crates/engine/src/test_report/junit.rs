use super::{Case, CaseStatus, TestReport};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use std::{collections::BTreeMap, time::Duration};
use tf_base::Result;

impl TestReport<'_> {
    /// JUnit XML, with a suite for each file and a case for each `run` block.
    pub fn to_xml(&self) -> Result<String> {
        let mut suites = BTreeMap::new();
        for case in &self.cases {
            let suite = suites.entry(&case.file).or_insert_with(|| TestSuite::new(&case.file));
            suite.add_test_case(case.to_junit());
        }
        let mut report = quick_junit::Report::new(&self.name);
        report.add_test_suites(suites.into_values());
        // quick-junit drops colours and control characters, but not these two, which XML also forbids.
        Ok(report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], ""))
    }
}

impl Case {
    fn to_junit(&self) -> TestCase {
        let details: Vec<_> = self.diagnostics.iter().map(ToString::to_string).collect();
        let details = details.join("\n");
        let mut status = match self.status {
            CaseStatus::Passed => TestCaseStatus::success(),
            CaseStatus::Skipped => TestCaseStatus::skipped(),
            CaseStatus::Failed => self.failure(NonSuccessKind::Failure, "the run failed"),
            CaseStatus::Errored | CaseStatus::Unfinished => {
                self.failure(NonSuccessKind::Error, "the run did not finish")
            }
        };
        status.set_description(&details);

        let mut case = TestCase::new(&self.name, status);
        case.set_classname(&self.file).set_time(Duration::from_secs_f64(self.seconds));
        if self.status == CaseStatus::Passed && !details.is_empty() {
            case.set_system_out(details);
        }
        case
    }

    fn failure(&self, kind: NonSuccessKind, default_message: &str) -> TestCaseStatus {
        let mut status = TestCaseStatus::non_success(kind);
        match self.diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
            Some(first_error) => status.set_message(first_error.headline()),
            None => status.set_message(default_message),
        };
        status
    }
}
