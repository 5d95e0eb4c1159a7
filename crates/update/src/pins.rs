//! Has the extensions write or check the files of pins. Only they know the tags.

use std::collections::BTreeMap;
use tempfile::TempDir;
use tf_base::{Label, Result, console, files, problem};
use tf_protocol::{
    Engine,
    pins::{self, Action, Report, Usage},
};
use tf_workspace::{Bazel, union_of_patterns};

/// The directory through which the extensions learn the action, and answer.
pub struct PinsRequest(TempDir);

impl PinsRequest {
    pub fn new(action: Action, usage: &Usage) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        files::write_json(&dir.path().join(pins::ACTION_FILE), &action)?;
        files::write_json(&dir.path().join(pins::USAGE_FILE), usage)?;
        Ok(Self(dir))
    }

    /// Has the modules with these names moved.
    pub fn name(&self, names: &[String]) -> Result<()> {
        files::write_json(&self.0.path().join(pins::NAMES_FILE), &names)
    }

    /// A Bazel whose extensions carry out the action.
    pub fn attach_to(&self, bazel: &Bazel) -> Bazel {
        bazel.with_variable(pins::VARIABLE, &self.0.path().to_string_lossy())
    }

    /// Gives what the extensions report. `extensions` has a target
    /// from a repository of each.
    pub fn ask(
        &self,
        bazel: &Bazel,
        extensions: &BTreeMap<Engine, Label>,
    ) -> Result<BTreeMap<Engine, Report>> {
        let labels: Vec<_> = extensions.values().map(Label::to_string).collect();
        self.attach_to(bazel).output("query", &["--keep_going", &union_of_patterns(&labels)?])?;
        let mut reports = BTreeMap::new();
        for &engine in extensions.keys() {
            let file = self.0.path().join(pins::report_file(engine));
            if !file.exists() {
                return Err(problem!("Bazel could not evaluate the {engine} extension")
                    .fix("see its message above"));
            }
            reports.insert(engine, files::read_json(&file)?);
        }
        Ok(reports)
    }

    /// The same, and prints it.
    pub fn carry_out(
        &self,
        bazel: &Bazel,
        extensions: &BTreeMap<Engine, Label>,
    ) -> Result<BTreeMap<Engine, Report>> {
        let reports = self.ask(bazel, extensions)?;
        for report in reports.values() {
            report.warnings.iter().for_each(console::warn);
            report.notes.iter().for_each(console::note);
            report.problems.iter().for_each(console::error);
        }
        Ok(reports)
    }
}
