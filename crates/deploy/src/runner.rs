//! Every start of an engine on a root goes through here.

use crate::{HookCall, Recorder, Root, cut_schemas::CutSchemas, prompts::Prompts};
use std::{
    io::{self, IsTerminal, Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tempfile::TempPath;
use tf_base::{
    Result,
    console::{self, Stream},
    files, os,
};
use tf_engine::{EngineCommand, EngineEnv, Invocation, RUNNING_PROVIDERS};
use tf_relay::Relay;
use tf_secrets::Secrets;
use tf_stage::{Captured, Supervised};

pub struct Runner<'a> {
    pub env: EngineEnv,
    /// The values of the saved plan that is applied, and those of a renewed login. They beat `env`, and what a driver adds to it.
    pub(crate) overrides: EngineEnv,
    pub secrets: &'a mut Secrets,
    pub recorder: &'a mut Recorder,
    /// As [`crate::Target::masks_output`].
    pub masks_output: bool,
    pub process: Supervised,
    /// The top of the stage, and another path to it by which the engine is to know it.
    pub(crate) other_path: Option<(PathBuf, PathBuf)>,
    /// Present if the root has a provider with a large schema.
    pub(crate) cut_schemas: Option<CutSchemas>,
    /// Whether the last plan was made with `-destroy`, which a driver may have added.
    pub(crate) has_planned_destroy: bool,
    program: PathBuf,
    /// Kept only so that the link is removed when the runner ends.
    _short_tmpdir: Option<TempPath>,
}

type Listener<'a> = Box<dyn Write + Send + 'a>;

/// What an engine reads, and where its output goes as it comes.
pub struct Streams<'a> {
    /// What it is told if it asks. `None` leaves it our own stdin.
    answers: Option<String>,
    /// `None` leaves it our own, uncaptured.
    stdout: Option<Listener<'a>>,
    stderr: Option<Listener<'a>>,
    /// Set if the engine gets the user's stdin while its stdout is hidden. It would wait for the answer
    /// to a question that nobody has seen.
    must_not_ask: bool,
}

impl<'a> Streams<'a> {
    /// The user's own. Unless `recorder` needs the output, the engine is left alone with them.
    pub fn of_user(recorder: &Recorder) -> Self {
        let streams = Self { answers: None, stdout: None, stderr: None, must_not_ask: false };
        if recorder.captures_output() { streams.with_stdout(io::stdout()) } else { streams }
    }

    /// No input, and nothing is shown.
    pub fn silent() -> Self {
        Self::to(io::sink(), io::sink())
    }

    /// Like [`Self::silent`], but a user at a terminal can see and answer a backend's login helper.
    pub(crate) fn hidden() -> Self {
        if !io::stderr().is_terminal() {
            return Self::silent();
        }
        let streams = Self::to(io::sink(), Prompts::to(io::stderr()));
        if io::stdin().is_terminal() {
            Self { answers: None, must_not_ask: true, ..streams }
        } else {
            streams
        }
    }

    /// No input.
    pub fn to(stdout: impl Write + Send + 'a, stderr: impl Write + Send + 'a) -> Self {
        Self {
            answers: Some(String::new()),
            stdout: Some(Box::new(stdout)),
            stderr: Some(Box::new(stderr)),
            must_not_ask: false,
        }
    }

    pub(crate) fn with_answers(self, answers: String) -> Self {
        Self { answers: Some(answers), ..self }
    }

    pub(crate) fn with_stdout(self, stdout: impl Write + Send + 'a) -> Self {
        Self { stdout: Some(Box::new(stdout)), ..self }
    }

    pub(crate) fn with_stderr(self, stderr: impl Write + Send + 'a) -> Self {
        Self { stderr: Some(Box::new(stderr)), ..self }
    }

    /// Where errors go. From now on they are captured too.
    pub fn stderr(&mut self) -> &mut (dyn Write + Send + 'a) {
        self.stderr.get_or_insert_with(|| Box::new(io::stderr()))
    }

    pub fn captures_output(&self) -> bool {
        self.stdout.is_some()
    }

    /// Adds to the errors of an engine that has ended.
    fn add_errors(&mut self, printed: &mut Captured, text: &str) {
        match &mut self.stderr {
            // Nobody may be listening any more.
            Some(listener) => drop(listener.write_all(text.as_bytes())),
            None => console::write(Stream::Stderr, text),
        }
        printed.stderr += text;
    }

    pub(crate) fn run(
        &mut self,
        process: &mut Supervised,
        command: &mut Command,
    ) -> Result<Captured> {
        if self.must_not_ask {
            command.env("TF_INPUT", "0");
        }
        match self.answers.as_deref() {
            None => {}
            Some("") => drop(command.stdin(Stdio::null())),
            Some(answers) => {
                let (reader, mut writer) = io::pipe()?;
                writer.write_all(answers.as_bytes())?;
                command.stdin(reader);
            }
        }
        match (&mut self.stdout, &mut self.stderr) {
            (None, None) => Ok(Captured { code: process.run(command)?, ..Captured::default() }),
            (None, Some(stderr)) => process.relay_errors(command, stderr),
            (Some(stdout), None) => process.relay(command, stdout, &mut io::stderr()),
            (Some(stdout), Some(stderr)) => process.relay(command, stdout, stderr),
        }
    }
}

impl<'a> Runner<'a> {
    /// From now on an interrupt goes to the engine, and does not end this process.
    pub(crate) fn start(
        root: &Root,
        secrets: &'a mut Secrets,
        recorder: &'a mut Recorder,
        masks_output: bool,
    ) -> Result<Self> {
        let process = Supervised::start()?;
        let program = fs_err::canonicalize(root.engine_program()?)?;
        let mut env = root.env.clone();
        let short_tmpdir = env.get("TMPDIR").and_then(|dir| os::short_link_to(Path::new(&dir)));
        if let Some(link) = &short_tmpdir {
            env.set("TMPDIR", link.as_os_str());
        }
        Ok(Self {
            env,
            overrides: EngineEnv::default(),
            secrets,
            recorder,
            masks_output,
            process,
            other_path: None,
            cut_schemas: None,
            has_planned_destroy: false,
            program,
            _short_tmpdir: short_tmpdir,
        })
    }

    /// Runs the engine as one step of the evidence.
    pub fn run(
        &mut self,
        dir: &Path,
        command: &Invocation,
        mut streams: Streams,
    ) -> Result<Captured> {
        self.run_with(dir, command, &mut streams)
    }

    /// The same, for streams that are needed again.
    pub fn run_with(
        &mut self,
        dir: &Path,
        command: &Invocation,
        streams: &mut Streams,
    ) -> Result<Captured> {
        let started = jiff::Timestamp::now();
        let printed = self.run_unrecorded(dir, &EngineEnv::default(), command, streams)?;
        self.recorder.add_step(command, started, &printed, streams.captures_output());
        Ok(printed)
    }

    /// For a start that is part of another step, or that is about some other root. The engine gets
    /// `added` in its environment.
    pub fn run_unrecorded(
        &mut self,
        dir: &Path,
        added: &EngineEnv,
        command: &Invocation,
        streams: &mut Streams,
    ) -> Result<Captured> {
        let (command, _clear_copies) = &crate::sealed_files::open_for_engine(command, dir)?;
        if command.command() == EngineCommand::Plan {
            self.has_planned_destroy = command.destroys();
        }
        let (known_dir, env) = self.surroundings(dir, added);
        let mut engine = env.command(&self.program, &known_dir);
        command.apply_to(&mut engine);

        let start_relay = |cut_schemas: &mut CutSchemas| {
            let relaying = cut_schemas.prepare(&self.program, dir, command, &env)?;
            let like_engine = |program: &Path| {
                let mut relay = env.command(program, &known_dir);
                command.apply_variables_to(&mut relay);
                relay.stdin(if streams.answers.is_some() {
                    Stdio::null()
                } else {
                    Stdio::inherit()
                });
                relay
            };
            Some((Relay::start(like_engine, &relaying.setup).ok()?, relaying))
        };
        let started = self.cut_schemas.as_mut().and_then(start_relay);
        let (Some((relay, relaying)), Some(cut_schemas)) = (started, &mut self.cut_schemas) else {
            return streams.run(&mut self.process, &mut engine);
        };
        let setting = relay.attach(&mut engine);
        let mut printed = streams.run(&mut self.process, engine.env(RUNNING_PROVIDERS, setting))?;
        // The engine's verdict stands, whatever has become of the relay.
        let explanation = match relay.finish() {
            Ok(outcome) => cut_schemas.finish(relaying, outcome),
            Err(_) => "\nThe relay to the providers was killed, and so were they.\n".to_owned(),
        };
        if printed.code != 0 {
            streams.add_errors(&mut printed, &explanation);
        }
        Ok(printed)
    }

    /// Runs what a hook asks for, if that changes nothing. Anything else is for [`crate::change`].
    pub fn look_for_hook(&mut self, call: &HookCall) -> Result<Captured> {
        if call.command.may_change_something() {
            return Err(tf_base::problem!("{} has not been approved", call.describe()));
        }
        self.run_for_hook(call, &call.command)
    }

    /// Runs the plain engine where the hook would, as one step of the evidence, and shows nothing.
    pub(crate) fn run_for_hook(
        &mut self,
        call: &HookCall,
        command: &Invocation,
    ) -> Result<Captured> {
        let (started, (dir, env)) =
            (jiff::Timestamp::now(), self.surroundings(&call.dir, &call.variables));
        let (mut engine, mut streams) = (env.command(&self.program, &dir), Streams::silent());
        command.apply_to(&mut engine);
        if !call.input.is_empty() {
            let mut input = tempfile::tempfile()?;
            input.write_all(call.input.as_bytes())?;
            input.rewind()?;
            engine.stdin(input);
            streams.answers = None;
        }
        let printed = streams.run(&mut self.process, &mut engine)?;
        self.recorder.add_step(command, started, &printed, true);
        self.recorder.name_last_step_after("hook");
        Ok(printed)
    }

    /// The path by which the engine is to know `dir`, and its environment.
    fn surroundings(&self, dir: &Path, added: &EngineEnv) -> (PathBuf, EngineEnv) {
        let mut env = self.env.clone();
        env.extend(added);
        let mut dir = dir.to_owned();
        if let Some((top, other)) = &self.other_path {
            // The engine believes `PWD`, as long as that leads to where it runs.
            if let Ok(below) = dir.strip_prefix(top) {
                dir = other.components().chain(below.components()).collect();
            }
            for (name, value) in inputs_with_path(&env, top) {
                env.set(&name, value.replace(&files::slashed(top), &files::slashed(other)));
            }
        }
        env.extend(&self.overrides);
        (dir, env)
    }
}

/// The variables of the configuration whose values hold `top`, as those from Terragrunt may.
pub(crate) fn inputs_with_path(env: &EngineEnv, top: &Path) -> Vec<(String, String)> {
    let (top, all) = (files::slashed(top), env.variables().into_iter());
    all.filter(|(name, value)| name.starts_with("TF_VAR_") && value.contains(&top)).collect()
}
