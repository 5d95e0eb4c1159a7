//! The log in which each process of the sample provider notes what happens to it.

use std::path::PathBuf;
use support::{fixture::CliContext, wait_until};

#[derive(Debug)]
pub struct Process {
    pub id: String,
    pub parent_id: String,
    pub parent_name: String,
    /// The calls that it has got, `waiting` and `exit`, each with its line in the log.
    pub events: Vec<(usize, String)>,
}

impl Process {
    /// The lines of the events whose names start like this.
    pub fn lines_of(&self, start: &str) -> Vec<usize> {
        let events = self.events.iter().filter(|(_, event)| event.starts_with(start));
        events.map(|(line, _)| *line).collect()
    }

    pub fn has(&self, start: &str) -> bool {
        !self.lines_of(start).is_empty()
    }

    fn is_relayed(&self) -> bool {
        self.parent_name == "provider-relay"
    }

    fn is_of_an_engine(&self) -> bool {
        ["terraform", "tofu"].contains(&&*self.parent_name)
    }
}

/// In the order of their starts.
#[derive(Debug)]
pub struct Processes(pub Vec<Process>);

fn log_file(context: &CliContext) -> PathBuf {
    context.scratch.path().join("providers.log")
}

/// Empties the log, and gives the `NAME=value` word that has a command write to it.
pub fn start_log(context: &CliContext) -> String {
    fs_err::write(log_file(context), "").unwrap();
    format!("SAMPLE_LOG={}", log_file(context).display())
}

pub fn is_running(id: &str) -> bool {
    fs_err::read_to_string(format!("/proc/{id}/status")).is_ok_and(|text| !text.contains("zombie"))
}

impl Processes {
    pub fn read(context: &CliContext) -> Self {
        let mut processes: Vec<Process> = Vec::new();
        for (number, line) in fs_err::read_to_string(log_file(context)).unwrap().lines().enumerate()
        {
            match Vec::from_iter(line.split(' '))[..] {
                [id, "start", parent_id, parent_name] => processes.push(Process {
                    id: id.to_owned(),
                    parent_id: parent_id.to_owned(),
                    parent_name: parent_name.to_owned(),
                    events: Vec::new(),
                }),
                [id, event] => {
                    let process = processes.iter_mut().rfind(|process| process.id == id);
                    process.unwrap().events.push((number, event.to_owned()));
                }
                _ => panic!("the log has the line {line:?}"),
            }
        }
        Self(processes)
    }

    pub fn count(&self, event: &str) -> usize {
        self.0.iter().filter(|process| process.has(event)).count()
    }

    /// The most processes that were in use at one time, each from its first call to its exit.
    pub fn most_at_once(&self) -> usize {
        let in_use_at = |line: usize| {
            let spans = self.0.iter().map(|process| process.lines_of(""));
            spans.filter(|lines| lines[0] <= line && line <= lines[lines.len() - 1]).count()
        };
        self.0.iter().map(|process| in_use_at(process.events[0].0)).max().unwrap()
    }

    /// No engine has started a provider, none has had two configurations, and none is left.
    #[track_caller]
    pub fn assert_relayed(&self) {
        assert!(self.0.iter().any(Process::is_relayed), "no relay was used: {self:?}");
        assert!(!self.0.iter().any(Process::is_of_an_engine), "a step ran plain: {self:?}");
        self.assert_sound();
    }

    #[track_caller]
    pub fn assert_plain(&self) {
        assert!(self.0.iter().any(Process::is_of_an_engine), "no step ran plain: {self:?}");
        assert!(!self.0.iter().any(Process::is_relayed), "a relay was used: {self:?}");
    }

    /// The relay has served the plan, and the engine's own providers the apply.
    #[track_caller]
    pub fn assert_only_planning_was_relayed(&self) {
        assert!(self.0.iter().any(Process::is_relayed), "no relay was used: {self:?}");
        let mut applying = self.0.iter().filter(|process| process.has("Apply")).peekable();
        assert!(applying.peek().is_some() && applying.all(Process::is_of_an_engine), "{self:?}");
    }

    #[track_caller]
    pub fn assert_none(&self) {
        assert!(self.0.is_empty(), "a provider was started: {self:?}");
    }

    /// No process has had two configurations, and neither a provider nor a relay is left.
    #[track_caller]
    pub fn assert_sound(&self) {
        for process in &self.0 {
            assert!(process.lines_of("Configure").len() <= 1, "configured twice: {process:?}");
            wait_until("the provider's end", || !is_running(&process.id));
            wait_until("its parent's end", || !is_running(&process.parent_id));
        }
    }
}
