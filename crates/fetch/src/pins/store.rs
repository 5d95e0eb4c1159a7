//! Where pins are kept: in the workspace's file of pins if it has one, and otherwise as facts.
//!
//! With a file, the facts hold only what it still lacks. So a merge has one file to reconcile, and an
//! entry that is deleted from it is really gone.

use super::{
    Pins,
    conflict::{self, Merged},
    facts::Facts,
    file::{self, Entries, file_name},
};
use std::path::{Path, PathBuf};
use tf_base::{Place, Problem, Result, files, problem, text};
use tf_protocol::{
    Engine,
    pins::{Action, Report},
};
use tf_workspace::Checkout;

/// Why the extension is being evaluated.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Build,
    /// `RULES_TERRAFORM_UPGRADE`, which moves the file but never creates it.
    Upgrade,
    Lock(Action),
}

pub struct PinStore {
    engine: Engine,
    purpose: Purpose,
    workspace: PathBuf,
    facts: Facts,
    /// Absent if there is no file.
    file: Option<Result<Merged>>,
}

impl PinStore {
    pub fn open(
        engine: Engine,
        workspace: &Path,
        facts: Option<serde_json::Value>,
        purpose: Purpose,
    ) -> Result<Self> {
        let (facts, workspace) = (Facts::read(facts)?, workspace.to_owned());
        let mut store = Self { engine, purpose, workspace, facts, file: None };
        let text = files::read_text_if_present(&store.path()).transpose();
        store.file = text.map(|text| store.read(&text?));
        // Only a command that is meant to choose versions may do so afresh.
        if store.file.is_none() && store.facts.has_file && purpose == Purpose::Build {
            let remedy =
                format!("restore it. To choose all versions afresh: {}", store.lock_command());
            store.file = Some(Err(problem!("{} is gone", file_name(engine)).fix(remedy)));
        }
        Ok(store)
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn path(&self) -> PathBuf {
        self.workspace.join(file_name(self.engine))
    }

    /// The file's pins, and then the facts.
    pub fn known(&self) -> Result<Pins> {
        let mut pins = match &self.file {
            Some(Ok(merged)) => merged.pins.clone(),
            Some(Err(problem)) => return Err(problem.clone()),
            None => Pins::default(),
        };
        pins.fill_from(&self.facts.pins);
        Ok(pins)
    }

    /// Keeps `used` and drops all other pins. Gives the new facts.
    pub fn save(self, mut used: Pins, report: &mut Report) -> Result<Option<Facts>> {
        let name = file_name(self.engine);
        let file = match &self.file {
            Some(Err(_)) => return Ok(self.facts.stored()),
            Some(Ok(merged)) => Some(merged),
            None => None,
        };
        if file.is_none() && self.facts.has_file && !used.is_empty() {
            report.warnings.push(problem!(
                "{name} is gone, so what it pinned is chosen afresh. If you did not mean that, restore it"
            ));
        }
        let wanted = file::entries(self.engine, &used);
        match (self.purpose, file) {
            (Purpose::Lock(Action::Check), _) => {
                report.problems.extend(self.differences(file, &wanted));
                Ok(self.facts.stored())
            }
            (Purpose::Lock(Action::Outdated), _) => Ok(self.facts.stored()),
            (Purpose::Build | Purpose::Upgrade, None) => Ok(Facts::new(used, false).stored()),
            (Purpose::Build, Some(file)) => {
                used.subtract(&file.pins);
                if !used.is_empty() {
                    report.notes.push(format!(
                        "{name} lacks some pins; add them with: {}",
                        self.lock_command()
                    ));
                }
                Ok(Facts::new(used, true).stored())
            }
            (Purpose::Lock(_), None) if used.is_empty() => Ok(None),
            (Purpose::Upgrade | Purpose::Lock(_), _) => match self.write(file, &wanted, report) {
                Ok(()) => Ok(Facts::new(Pins::default(), true).stored()),
                Err(problem) => {
                    report.problems.push(problem);
                    Ok(Facts::new(used, file.is_some()).stored())
                }
            },
        }
    }

    /// Only `lock` mends a conflict.
    fn read(&self, text: &str) -> Result<Merged> {
        let merged = conflict::read(self.engine, text)?;
        match merged.conflict {
            Some(line)
                if !matches!(self.purpose, Purpose::Lock(Action::Write | Action::Upgrade)) =>
            {
                let problem = problem!("the pins have a merge conflict").at(self.place(line));
                Err(problem.fix(format!("to keep those of both sides: {}", self.lock_command())))
            }
            _ => Ok(merged),
        }
    }

    fn write(&self, file: Option<&Merged>, wanted: &Entries, report: &mut Report) -> Result<()> {
        let name = file_name(self.engine);
        if file.is_none() {
            let checkout = Checkout::scan(&self.workspace, &[]);
            if let Some(place) = checkout.ignored_by(&name) {
                checkout.check_git()?;
                let problem = problem!("git ignores {name}, so CI would never see it").at(place);
                return Err(problem.fix(format!("add the line !{name} after that one")));
            }
        }
        let is_current = |file: &Merged| {
            file.conflict.is_none() && file::entries(self.engine, &file.pins) == *wanted
        };
        if file.is_some_and(is_current) {
            report.notes.push(format!("{name} is up to date"));
            return Ok(());
        }
        let old = files::read_if_present(&self.path())?.unwrap_or_default();
        files::replace(&self.path(), &text::encode_like(&name, &old, &file::render(wanted))?)?;
        report.notes.extend(file.iter().flat_map(|file| file.choices.clone()));
        report.notes.push(format!("wrote {name}; commit it"));
        Ok(())
    }

    fn differences(&self, file: Option<&Merged>, wanted: &Entries) -> Option<Problem> {
        let name = file_name(self.engine);
        let present = file.map(|file| file::entries(self.engine, &file.pins)).unwrap_or_default();
        let mut lines = String::new();
        for (key, value) in wanted {
            match present.get(key) {
                None => lines += &format!("\n    missing: {key}"),
                Some(other) if other != value => lines += &format!("\n    stale:   {key}"),
                Some(_) => {}
            }
        }
        for key in present.keys().filter(|key| !wanted.contains_key(*key)) {
            lines += &format!("\n    unused:  {key}");
        }
        if lines.is_empty() {
            return None;
        }
        let state = if file.is_some() { "is out of date" } else { "does not exist" };
        Some(problem!("{name} {state}{lines}").fix(self.lock_command()))
    }

    fn place(&self, line: usize) -> Place {
        Place { file: file_name(self.engine), line }
    }

    fn lock_command(&self) -> String {
        format!("bazel run @rules_terraform//{}:lock", self.engine)
    }
}
