//! Starts Terragrunt in a staged unit, and answers those of its calls that need no engine.

use crate::{
    by_name,
    calls::{ADDRESS_VARIABLE, Call, HOOK_VARIABLE, Listener, STAND_IN},
    nested::Nested,
    stubs::Stubs,
};
use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};
use tf_base::{Result, WholeLines, files, problem};
use tf_deploy::{Root, install};
use tf_engine::{
    EngineEnv,
    terragrunt::{self, LogLine},
};
use tf_protocol::{Engine, Unit, names::TERRAGRUNT_CACHE};
use tf_stage::{Background, Stage, Supervised};

const POLL: Duration = Duration::from_millis(3);

/// Stands before and after the engine's errors, which Terragrunt must see and the user has seen already.
pub(crate) const ECHO_MARK: &str = "rules_terraform-echo";

pub(crate) enum Event {
    /// A call that is meant for the real engine.
    Called(Call),
    /// Terragrunt wants the outputs of a dependency, and they are not known.
    NeedsOutputs,
    Ended(i32),
}

pub(crate) struct Terragrunt {
    /// The unit's directory in the stage.
    pub(crate) dir: PathBuf,
    pub(crate) env: EngineEnv,
    pub(crate) stubs: Stubs,
    /// Whether it has said so since it was started.
    pub(crate) has_used_mocks: bool,
    /// Whether it has said since it was started that its `errors` block ignores one.
    pub(crate) has_ignored_an_error: bool,
    /// Whether it has logged one since it was started. `render` succeeds all the same, and leaves gaps.
    pub(crate) has_logged_an_error: bool,
    /// Whether a hook was refused a change with an engine that is not the unit's.
    pub(crate) has_refused_a_stranger: bool,
    pub(crate) program: PathBuf,
    /// Where it makes its copies. We give it by a flag, which no hook inherits.
    pub(crate) download_dir: PathBuf,
    nested: Nested,
    engine: Engine,
    engine_program: PathBuf,
    top: PathBuf,
    version_line: String,
    listener: Listener,
    process: Option<Background>,
    /// What it has printed of a line that is not whole yet.
    unfinished: WholeLines,
    is_in_echo: bool,
}

impl Terragrunt {
    pub(crate) fn new(root: &Root, unit: &Unit, stage: &Stage, mut env: EngineEnv) -> Result<Self> {
        let (dir, listener) = (stage.top.join(&unit.dir), Listener::open()?);
        let stand_in = stage.scratch(&format!("{STAND_IN}{}", std::env::consts::EXE_SUFFIX));
        if !stand_in.exists() {
            install::link_or_copy(&std::env::current_exe()?, &stand_in)?;
        }
        let download_dir = dir.join(TERRAGRUNT_CACHE);
        let nested = Nested::new(&download_dir, stage.work_dir.clone());
        terragrunt::configure(&mut env, &stand_in, &nested.dir);
        env.set(ADDRESS_VARIABLE, &listener.address);
        // This run may itself be a hook's.
        env.remove(HOOK_VARIABLE);
        let program = fs_err::canonicalize(root.launch.runfiles.path(&unit.program)?)?;
        by_name::put_on_path(&mut env, root.manifest.engine, &program, stage)?;
        // A toolchain of the user's need not tell its version.
        let version = if root.engine_version.is_empty() { "1.9.0" } else { &root.engine_version };
        Ok(Self {
            program,
            download_dir,
            nested,
            engine: root.manifest.engine,
            engine_program: fs_err::canonicalize(root.engine_program()?)?,
            has_ignored_an_error: false,
            has_logged_an_error: false,
            has_refused_a_stranger: false,
            top: stage.top.clone(),
            version_line: terragrunt::version_line(root.manifest.engine, version),
            stubs: Stubs::default(),
            has_used_mocks: false,
            process: None,
            unfinished: WholeLines::default(),
            is_in_echo: false,
            dir,
            env,
            listener,
        })
    }

    /// Ends any earlier start. The first of the `arguments` is its command.
    pub(crate) fn start(&mut self, dir: &Path, arguments: &[String]) -> Result<()> {
        self.stop();
        self.has_used_mocks = false;
        self.has_ignored_an_error = false;
        self.has_logged_an_error = false;
        let mut command = self.env.command(&self.program, dir);
        command.args(&arguments[..1]).arg("--download-dir").arg(&self.download_dir);
        self.process = Some(Background::start(command.args(&arguments[1..]))?);
        Ok(())
    }

    pub(crate) fn stop(&mut self) {
        (self.process, self.unfinished, self.is_in_echo) = (None, WholeLines::default(), false);
        self.stubs.forget_waiting();
        while self.listener.next().is_some() {}
    }

    /// Waits for the next thing that we have to decide. What Terragrunt and its hooks print goes to `said`.
    pub(crate) fn next(
        &mut self,
        supervised: &mut Supervised,
        said: &mut dyn Write,
    ) -> Result<Event> {
        loop {
            let call = self.listener.next();
            let process =
                self.process.as_mut().ok_or_else(|| problem!("Terragrunt does not run"))?;
            // No engine runs now, so an interrupt is for Terragrunt and its hooks.
            if supervised.has_new_interrupt() {
                process.interrupt();
            }
            let mut printed = Vec::new();
            let code = process.poll(&mut printed)?;
            let mut text = self.unfinished.add(&printed);
            if code.is_some() {
                text += &self.unfinished.rest();
            }
            self.pass_on_lines(&text, said);
            match (call, code) {
                (_, Some(code)) => return Ok(Event::Ended(code)),
                (None, None) if self.stubs.are_due() => return Ok(Event::NeedsOutputs),
                (None, None) => std::thread::sleep(POLL),
                (Some(call), None) if self.is_from_stranger(&call) => {
                    let name = call.asked.name.clone().unwrap_or_default();
                    let path = call.asked.env.get("PATH").map_or("", String::as_str);
                    let program = by_name::find(&name, path);
                    self.has_refused_a_stranger |= by_name::serve_stranger(call, &name, program);
                }
                (Some(call), None) if call.command() == "-version" => {
                    call.answer(0, &self.version_line, "")
                }
                (Some(call), None) => {
                    if let Some(call) = self.stubs.take(call).and_then(|it| self.serve_nested(it)) {
                        return Ok(Event::Called(call));
                    }
                }
            }
        }
    }

    /// Gives the call back, unless it comes from another Terragrunt and needs nothing of ours.
    fn serve_nested(&mut self, call: Call) -> Option<Call> {
        if !self.nested.has_made(&call) {
            return Some(call);
        }
        match self.nested.supply_state(&call) {
            Err(problem) => call.fail(&problem),
            Ok(()) if call.is_from_hook() => return Some(call),
            Ok(()) => {
                by_name::serve_stranger(call, "terragrunt", Some(self.engine_program.clone()));
            }
        }
        None
    }

    /// Whether an engine was called by its name, unless a hook has called the unit's own.
    fn is_from_stranger(&self, call: &Call) -> bool {
        let name = call.asked.name.as_deref();
        name.is_some_and(|name| name != self.engine.name() || !call.is_from_hook())
    }

    /// What Terragrunt has added to the engine's environment: the inputs, and any credentials.
    pub(crate) fn added_variables(&self, call: &Call) -> EngineEnv {
        let (given, mut added): (BTreeMap<_, _>, _) = (self.env.variables(), EngineEnv::default());
        for (name, value) in &call.asked.env {
            let is_ours_to_set =
                matches!(name.as_str(), "PWD" | "TF_DATA_DIR" | "TF_PLUGIN_CACHE_DIR");
            if given.get(name) == Some(value) || is_ours_to_set {
                continue;
            }
            if name == "PATH" {
                added.set(name, by_name::without_stand_ins(value));
            } else {
                added.set(name, value);
            }
        }
        added
    }

    fn pass_on_lines(&mut self, text: &str, said: &mut dyn Write) {
        for line in text.lines() {
            let shown = match LogLine::parse(line) {
                _ if line == ECHO_MARK => {
                    self.is_in_echo = !self.is_in_echo;
                    continue;
                }
                None if self.is_in_echo => continue,
                None => line.to_owned(),
                // The first repeats the engine's errors, and the second is about an `init` that we have done.
                Some(log)
                    if log.message.contains(STAND_IN)
                        || log.message.contains("Auto-Init is disabled") =>
                {
                    continue;
                }
                Some(log) => {
                    self.has_logged_an_error |= log.level == "error";
                    self.has_used_mocks |= log.is_about_using_mocks();
                    self.has_ignored_an_error |= log.message.starts_with("Ignoring error, reason:");
                    let message =
                        log.message.replace(&format!("{}/", files::slashed(&self.top)), "");
                    format!("terragrunt: {}: {}", log.level, message.trim_end())
                }
            };
            // Terragrunt goes on whether or not anybody still listens.
            let _ = writeln!(said, "{shown}");
        }
    }
}
