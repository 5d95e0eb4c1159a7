use serde::Deserialize;
use std::{collections::BTreeMap, fmt};

/// One line of the stream. Each type of event has its payload under a key of the same name.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "@message")]
    pub message: String,
    #[serde(rename = "@timestamp")]
    pub timestamp: String,
    #[serde(rename = "@testfile")]
    pub file: Option<String>,
    #[serde(rename = "@testrun")]
    pub run: Option<String>,
    pub test_abstract: Option<BTreeMap<String, Option<Vec<String>>>>,
    pub test_run: Option<RunProgress>,
    pub diagnostic: Option<Diagnostic>,
    /// Lists the resources that the engine failed to destroy.
    pub test_cleanup: Option<serde_json::Value>,
    pub test_interrupt: Option<serde_json::Value>,
    pub test_summary: Option<serde_json::Value>,
}

#[derive(Deserialize)]
pub(super) struct RunProgress {
    pub path: String,
    pub run: String,
    /// Present once the run is over.
    pub status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Diagnostic {
    pub severity: String,
    pub summary: String,
    pub detail: String,
    pub range: Option<Range>,
    snippet: Option<Snippet>,
}

#[derive(Deserialize)]
pub(super) struct Range {
    pub filename: String,
    pub start: Position,
}

#[derive(Deserialize)]
pub(super) struct Position {
    pub line: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snippet {
    code: String,
    values: Option<Vec<SnippetValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SnippetValue {
    traversal: String,
    statement: String,
}

impl Diagnostic {
    pub fn error(summary: &str, detail: &str) -> Self {
        Self {
            severity: "error".to_owned(),
            summary: summary.to_owned(),
            detail: detail.to_owned(),
            ..Self::default()
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// The place and the message, on one line.
    pub fn headline(&self) -> String {
        let place = self
            .range
            .as_ref()
            .map_or(String::new(), |range| format!("{}:{}: ", range.filename, range.start.line));
        match self.detail.lines().next() {
            Some(detail) => format!("{place}{}: {detail}", self.summary),
            None => format!("{place}{}", self.summary),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.severity, self.headline())?;
        let code = self
            .snippet
            .iter()
            .flat_map(|snippet| snippet.code.lines())
            .map(|line| format!("| {line}"));
        let values = self.snippet.iter().flat_map(|snippet| snippet.values.iter().flatten());
        let values = values.map(|value| format!("= {} {}", value.traversal, value.statement));
        let mut lines = self.detail.lines().skip(1).map(str::to_owned).chain(code).chain(values);
        lines.try_for_each(|line| write!(f, "\n    {line}"))
    }
}
