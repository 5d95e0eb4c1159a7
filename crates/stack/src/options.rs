use crate::review::store::SUMMARY_FILES;
use clap::{ArgAction, Parser, ValueEnum, error::ErrorKind};
use std::{
    io::IsTerminal,
    num::NonZero,
    path::{Path, PathBuf},
    time::Duration,
};
use tf_base::{Label, Problem, Result, files, problem};
use tf_protocol::member::VariableFile;
use tf_repo::Wave;
use tf_workspace::Launch;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Command {
    /// Plan each root, or preview it if its inputs are about to change
    Plan,
    /// Plan, show, ask and apply each root once its upstreams are done. Or apply the plans in a directory
    Apply,
    /// The same for destroying, in reverse order
    Destroy,
    /// Print each root's outputs, except the sensitive ones
    Output,
    /// Print the order as a Mermaid diagram
    Graph,
    /// Fail if roots share a state, or if one reads an output that is not declared. It needs no credentials
    Check,
    /// Wait until the applies have ended that a killed stack has started in this checkout
    Wait,
}

/// Runs the roots of a stack in order. Flags may have one dash.
#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Options {
    pub command: Command,
    /// For apply, the directory that plan -out has written. For //terraform:stack, also target patterns
    #[arg(value_name = "DIR or PATTERN")]
    pub patterns: Vec<String>,
    /// The first of those, if it is a directory.
    #[arg(skip)]
    pub review: Option<PathBuf>,
    /// Run only the roots that differ from the merge base with this revision, and those downstream
    #[arg(long, value_name = "REV")]
    pub affected: Option<String>,
    /// Run only the roots that differ from what was last applied, and have apply record that in the git remote
    #[arg(long)]
    pub pending: bool,
    /// Run only the roots of this wave
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub wave: Option<Wave>,
    /// Interrupt a root that runs for longer than this, such as 30m. For wait, how long to wait
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// The Bazel to call [default: $BAZEL_REAL, else bazel or bazelisk on PATH]
    #[arg(long, value_name = "PATH")]
    pub bazel: Option<PathBuf>,
    /// How many roots run at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub jobs: NonZero<usize>,
    /// Run only this binary, or those below //dir/...; may be repeated
    #[arg(long, value_name = "LABEL")]
    pub only: Vec<String>,
    /// Apply or destroy without asking
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "false", default_missing_value = "true")]
    pub auto_approve: bool,
    /// Make apply plan afresh, and apply without asking each root that is within this review
    #[arg(long, value_name = "DIR")]
    pub approved: Option<PathBuf>,
    /// Make plan exit with 2 if a root has changes or is waiting
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Make plan show what destroy would do
    #[arg(long)]
    pub destroy: bool,
    /// With -affected or -pending, also destroy the roots that the change deletes
    #[arg(long)]
    pub destroy_removed: bool,
    /// Make plan save each plan as DIR/<package>/<name>.tfplan, with summary.md and summary.json
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Make plan, apply or destroy write a summary to this .md or .json file; may be repeated
    #[arg(long, value_name = "FILE")]
    pub summary: Vec<PathBuf>,
    /// Make output or graph print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Give every root this variable file; may be repeated
    #[arg(long, value_name = "FILE")]
    pub var_file: Vec<PathBuf>,
    /// With false, fail instead of asking
    #[arg(long, value_name = "BOOL")]
    input: Option<bool>,
    #[command(flatten, next_help_heading = "Passed on to the engines")]
    pub engine: EngineFlags,
}

#[derive(clap::Args)]
pub struct EngineFlags {
    #[arg(long, value_name = "BOOL")]
    lock: Option<bool>,
    #[arg(long, value_name = "DURATION")]
    lock_timeout: Option<String>,
    #[arg(long, value_name = "N")]
    parallelism: Option<NonZero<usize>>,
    #[arg(long, value_name = "BOOL")]
    pub refresh: Option<bool>,
    #[arg(long)]
    pub refresh_only: bool,
    #[arg(long)]
    compact_warnings: bool,
    #[arg(long)]
    no_color: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().filter(|parsed| parsed.is_positive());
    parsed.map(|parsed| parsed.unsigned_abs()).ok_or("it is no duration such as 90s, 30m or 1h30m")
}

/// The parser would take a pattern such as `-//legacy/...` for a flag. No label holds this character.
const EXCLUSION_MARK: char = '\u{1}';

pub fn hide_exclusions(words: Vec<String>) -> Vec<String> {
    let is_exclusion = |word: &str| word.starts_with("-//") || word.starts_with("-@");
    words
        .into_iter()
        .map(|word| if is_exclusion(&word) { format!("{EXCLUSION_MARK}{word}") } else { word })
        .collect()
}

pub fn restore_exclusions(patterns: &mut [String]) {
    patterns.iter_mut().for_each(|pattern| pattern.retain(|c| c != EXCLUSION_MARK));
}

impl Options {
    /// Gives `None` once help has been printed.
    pub fn read(launch: &Launch, takes_patterns: bool) -> Result<Option<Self>> {
        // The parser would exit with 2, which a script takes for a plan with changes.
        match Self::try_parse_from(hide_exclusions(launch.long_flags())) {
            Ok(mut options) => {
                options.read_operands(takes_patterns)?;
                options.check().map(|()| Some(options))
            }
            Err(error) if !error.use_stderr() => Ok(error.print().map(|()| None)?),
            Err(error) => {
                let text = error.to_string();
                let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or("");
                // Show a flag as the engines spell it.
                let cause = cause.replace("'--", "'-");
                let remedy = match error.kind() {
                    ErrorKind::UnknownArgument => {
                        "give a flag that concerns one root to that root's own binary, and set variables with -var-file or TF_VAR_<name>. -help lists the stack's flags"
                    }
                    _ => {
                        "a stack takes plan, apply, destroy, output, graph, check or wait, and the flags that -help lists"
                    }
                };
                Err(Problem::new(cause).fix(remedy))
            }
        }
    }

    fn read_operands(&mut self, takes_patterns: bool) -> Result<()> {
        restore_exclusions(&mut self.patterns);
        let is_pattern = |word: &str| {
            word.starts_with(['-', '@', ':'])
                || word.starts_with("//")
                || word.ends_with("...")
                || word.contains(":all")
        };
        if self.command == Command::Apply && self.patterns.iter().any(|word| !is_pattern(word)) {
            self.review = self.patterns.pop().map(PathBuf::from);
            if !self.patterns.is_empty() {
                return Err(problem!(
                    "apply takes either one directory of plans, or target patterns"
                )
                .fix("choose among a review's roots with -only, and start a pattern with //"));
            }
        }
        match self.patterns.first() {
            Some(word) if !takes_patterns => Err(problem!("unexpected argument {word:?}")
                .fix("choose among a listed stack's roots with -only. Only apply takes a directory of plans")),
            _ => Ok(()),
        }
    }

    fn check(&self) -> Result<()> {
        let is_plan = self.command == Command::Plan;
        for (flag, is_given, fits, commands) in [
            ("detailed-exitcode", self.detailed_exitcode, is_plan, "plan"),
            ("out", self.out.is_some(), is_plan, "plan"),
            (
                "summary",
                !self.summary.is_empty(),
                is_plan || self.applies(),
                "plan, apply and destroy",
            ),
            ("approved", self.approved.is_some(), self.command == Command::Apply, "apply"),
            ("destroy", self.destroy, is_plan, "plan"),
            ("auto-approve", self.auto_approve, self.applies(), "apply and destroy"),
            (
                "json",
                self.json,
                matches!(self.command, Command::Output | Command::Graph),
                "output and graph",
            ),
        ] {
            if is_given && !fits {
                return Err(problem!("-{flag} is only for {commands}").fix("leave it out"));
            }
        }
        let is_ordinary_change = matches!(self.command, Command::Plan | Command::Apply)
            && !self.destroy
            && !self.engine.refresh_only;
        if self.destroy_removed && (!self.runs_only_changed() || !is_ordinary_change) {
            return Err(problem!("-destroy-removed is only for a plan or an apply with -affected or -pending")
                .fix("give both flags, and neither -destroy nor -refresh-only. For a review, give them to its plan and not to its apply"));
        }
        self.check_pending()?;
        let is_known_kind = |file: &&PathBuf| {
            file.extension().is_some_and(|ending| ending == "md" || ending == "json")
        };
        if let Some(file) = self.summary.iter().find(|file| !is_known_kind(file)) {
            return Err(problem!("-summary={} says neither Markdown nor JSON", file.display())
                .fix("end the name in .md or .json"));
        }
        let EngineFlags { refresh, refresh_only, .. } = &self.engine;
        if self.review.is_some() && (self.runs_only_changed() || refresh.is_some() || *refresh_only)
        {
            return Err(problem!(
                "saved plans have settled which roots run, and what is refreshed"
            )
            .fix("give -affected, -pending, -refresh and -refresh-only to plan"));
        }
        if self.approved.is_some() && (self.review.is_some() || self.auto_approve || *refresh_only)
        {
            return Err(problem!("-approved cannot go with a directory of plans, -auto-approve or -refresh-only")
                .fix("give apply either -approved=<dir> or <dir>. To apply more than a review covers, leave -approved out"));
        }
        if !self.may_leave_unapproved()
            && self.applies()
            && !self.auto_approve
            && self.input == Some(false)
        {
            return Err(
                problem!("with -input=false nobody can approve the plans").fix("add -auto-approve")
            );
        }
        Ok(())
    }

    fn check_pending(&self) -> Result<()> {
        if !self.pending {
            return Ok(());
        }
        if self.affected.is_some() || self.destroys() || self.engine.refresh_only {
            return Err(problem!("-pending cannot go with -affected, -refresh-only or a destroy")
                .fix("leave one of them out"));
        }
        if !self.var_file.is_empty() {
            return Err(problem!("-pending cannot go with -var-file, because no commit tells what such a file has held")
                .fix("name the file in the binaries' var_files, or in a tf_binary directive"));
        }
        Ok(())
    }

    pub fn runs_only_changed(&self) -> bool {
        self.affected.is_some() || self.pending
    }

    /// Whether an apply does what needs no further approval, and leaves the rest if nobody can be asked.
    pub fn may_leave_unapproved(&self) -> bool {
        self.review.is_some() || self.approved.is_some() || self.pending
    }

    pub fn name(&self) -> String {
        self.command
            .to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    pub fn applies(&self) -> bool {
        matches!(self.command, Command::Apply | Command::Destroy)
    }

    pub fn destroys(&self) -> bool {
        self.destroy || self.command == Command::Destroy
    }

    /// The commands that the run amounts to, for a root that it `destroys` or does not. A plan that is
    /// saved counts as what it will do.
    pub fn counts_as(&self, destroys: bool) -> Vec<String> {
        let will_destroy = destroys && (self.applies() || self.out.is_some());
        [self.name()].into_iter().chain(will_destroy.then(|| "destroy".to_owned())).collect()
    }

    /// Whether `-only` leaves this root in.
    pub fn includes(&self, label: &Label) -> bool {
        self.only.is_empty() || self.only.iter().any(|pattern| label.matches(pattern))
    }

    /// Whether a person is there to answer. Only then is a plan that nobody has reviewed asked about.
    pub fn can_ask(&self) -> bool {
        self.input != Some(false) && std::io::stdin().is_terminal()
    }

    /// Where the summary goes, from the caller's directory.
    pub fn summary_files(&self) -> Vec<PathBuf> {
        let beside_plans = self.out.iter().flat_map(|dir| SUMMARY_FILES.map(|name| dir.join(name)));
        beside_plans.chain(self.summary.iter().cloned()).collect()
    }

    pub fn read_variable_files(&self, caller: &Path) -> Result<Vec<VariableFile>> {
        let mut read = Vec::new();
        for file in self.var_file.iter().map(|file| caller.join(file)) {
            let Some(content) = files::read_if_present(&file)? else {
                return Err(
                    problem!("there is no variable file {}", file.display()).fix("check the path")
                );
            };
            read.push(VariableFile { name: files::slashed(&file), content });
        }
        Ok(read)
    }

    pub fn engine_flags(&self) -> Vec<String> {
        let EngineFlags {
            lock,
            lock_timeout,
            parallelism,
            refresh,
            refresh_only,
            compact_warnings,
            no_color,
        } = &self.engine;
        let flags = [
            lock.map(|lock| format!("-lock={lock}")),
            lock_timeout.as_ref().map(|timeout| format!("-lock-timeout={timeout}")),
            parallelism.map(|count| format!("-parallelism={count}")),
            refresh.map(|refresh| format!("-refresh={refresh}")),
            refresh_only.then(|| "-refresh-only".to_owned()),
            compact_warnings.then(|| "-compact-warnings".to_owned()),
            (*no_color || !std::io::stdout().is_terminal()).then(|| "-no-color".to_owned()),
        ];
        flags.into_iter().flatten().collect()
    }
}
