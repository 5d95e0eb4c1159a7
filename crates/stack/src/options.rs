use clap::{ArgAction, Parser, ValueEnum, error::ErrorKind};
use std::{
    io::IsTerminal,
    num::NonZero,
    path::{Path, PathBuf},
};
use tf_base::{Problem, Result, files, problem};
use tf_protocol::member::VariableFile;
use tf_workspace::Launch;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Command {
    /// Plan each root whose inputs are settled
    Plan,
    /// Plan, show, ask and apply each root once its upstreams are done
    Apply,
    /// The same for destroying, in reverse order
    Destroy,
    /// Print each root's outputs, except the sensitive ones
    Output,
    /// Print the order as a Mermaid diagram
    Graph,
}

/// Runs the roots of a stack in order. Flags may have one dash.
#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Options {
    pub command: Command,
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
    /// Make plan exit with 2 if a root has changes or is waiting
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Make plan show what destroy would do
    #[arg(long)]
    destroy: bool,
    /// Make plan save each plan as DIR/<package>/<name>.tfplan
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Make output print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Give every root this variable file; may be repeated
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// With false, fail instead of asking
    #[arg(long, value_name = "BOOL")]
    input: Option<bool>,
    #[command(flatten, next_help_heading = "Passed on to the engines")]
    engine: EngineFlags,
}

#[derive(clap::Args)]
struct EngineFlags {
    #[arg(long, value_name = "BOOL")]
    lock: Option<bool>,
    #[arg(long, value_name = "DURATION")]
    lock_timeout: Option<String>,
    #[arg(long, value_name = "N")]
    parallelism: Option<NonZero<usize>>,
    #[arg(long, value_name = "BOOL")]
    refresh: Option<bool>,
    #[arg(long)]
    refresh_only: bool,
    #[arg(long)]
    compact_warnings: bool,
    #[arg(long)]
    no_color: bool,
}

impl Options {
    /// Gives `None` once help has been printed.
    pub fn read(launch: &Launch) -> Result<Option<Self>> {
        // The parser would exit with 2, which a script takes for a plan with changes.
        match Self::try_parse_from(launch.long_flags()) {
            Ok(options) => options.check().map(|()| Some(options)),
            Err(error) if !error.use_stderr() => Ok(error.print().map(|()| None)?),
            Err(error) => {
                let text = error.to_string();
                let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or("");
                let remedy = match error.kind() {
                    ErrorKind::UnknownArgument => {
                        "give a saved plan, or a flag that concerns one root, to that root's own binary, and set variables with -var-file or TF_VAR_<name>. -help lists the stack's flags"
                    }
                    _ => {
                        "a stack takes plan, apply, destroy, output or graph, and the flags that -help lists"
                    }
                };
                Err(Problem::new(cause).fix(remedy))
            }
        }
    }

    fn check(&self) -> Result<()> {
        let is_plan = self.command == Command::Plan;
        for (flag, is_given, fits, commands) in [
            ("detailed-exitcode", self.detailed_exitcode, is_plan, "plan"),
            ("out", self.out.is_some(), is_plan, "plan"),
            ("destroy", self.destroy, is_plan, "plan"),
            ("auto-approve", self.auto_approve, self.applies(), "apply and destroy"),
            ("json", self.json, self.command == Command::Output, "output"),
        ] {
            if is_given && !fits {
                return Err(problem!("-{flag} is only for {commands}").fix("leave it out"));
            }
        }
        if self.applies() && !self.auto_approve && self.input == Some(false) {
            return Err(
                problem!("with -input=false nobody can approve the plans").fix("add -auto-approve")
            );
        }
        Ok(())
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

    pub fn apply_flags(&self) -> Vec<String> {
        let EngineFlags { lock, lock_timeout, parallelism, compact_warnings, no_color, .. } =
            &self.engine;
        let flags = [
            lock.map(|lock| format!("-lock={lock}")),
            lock_timeout.as_ref().map(|timeout| format!("-lock-timeout={timeout}")),
            parallelism.map(|count| format!("-parallelism={count}")),
            compact_warnings.then(|| "-compact-warnings".to_owned()),
            (*no_color || !std::io::stdout().is_terminal()).then(|| "-no-color".to_owned()),
        ];
        flags.into_iter().flatten().collect()
    }

    pub fn plan_flags(&self) -> Vec<String> {
        let mut flags = self.apply_flags();
        flags.extend(self.engine.refresh.map(|refresh| format!("-refresh={refresh}")));
        flags.extend(self.engine.refresh_only.then(|| "-refresh-only".to_owned()));
        flags
    }
}
