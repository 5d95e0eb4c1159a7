//! Terragrunt's engine is a stand-in, which only tells us what it was asked and waits for our answer.
//!
//! So the real engine is our own child, as for any root. It has the user's terminal, gets each interrupt
//! once, and is out of reach of the timers after which Terragrunt kills an engine.

use crate::by_name;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    env,
    io::{self, BufRead, BufReader, Read, Seek, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};
use tf_base::{
    Context, Problem, Result,
    console::{self, Stream},
    os, problem, random,
};
use tf_engine::{EngineCommand, EngineEnv, Invocation};
use tf_protocol::{Engine, names::UNIT_FILE};

/// The name of the link through which Terragrunt starts our own program.
pub(crate) const STAND_IN: &str = "rules_terraform-engine";

/// Holds our port, and a word that only the processes we start know.
pub(crate) const ADDRESS_VARIABLE: &str = "RULES_TERRAFORM_ENGINE_AT";

/// Terragrunt gives each hook its name in this.
pub(crate) const HOOK_VARIABLE: &str = "TG_CTX_HOOK_NAME";

/// One start of the stand-in.
#[derive(Serialize, Deserialize)]
pub(crate) struct Asked {
    pub arguments: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The name by which it was found in `PATH`, if it was.
    pub name: Option<String>,
    /// Its stdin, if the engine would read that.
    pub input: String,
}

impl Asked {
    pub fn command(&self) -> Result<Invocation> {
        self.command_of(&self.arguments)
    }

    pub fn command_of(&self, words: &[String]) -> Result<Invocation> {
        Invocation::parse(words, &EngineEnv::only(self.env.clone()))
    }

    /// The rest of a script may need its stdin, so that is left alone otherwise.
    fn reads_input(&self) -> bool {
        self.command().is_ok_and(|command| {
            let asks = matches!(command.command(), EngineCommand::Apply | EngineCommand::Destroy)
                && !command.is_on("auto-approve")
                && command.applied_plan().is_none();
            asks || command.command() == EngineCommand::Console
                || (command.command() == EngineCommand::ForceUnlock && !command.is_on("force"))
                || command.operands().any(|operand| operand == "-")
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Answer {
    code: i32,
    stdout: String,
    stderr: String,
    /// The program that the stand-in is to run in its own place.
    instead: Option<PathBuf>,
}

pub(crate) struct Call {
    pub asked: Asked,
    connection: TcpStream,
}

pub(crate) struct Listener {
    socket: TcpListener,
    pub address: String,
}

impl Listener {
    pub fn open() -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .context("a Terragrunt unit needs a loopback port")?;
        socket.set_nonblocking(true)?;
        let address = format!("{}:{}", socket.local_addr()?.port(), random::hex(16)?);
        Ok(Self { socket, address })
    }

    /// The next call, if one is waiting. A connection that is not the stand-in's is dropped.
    pub fn next(&self) -> Option<Call> {
        let (connection, _) = self.socket.accept().ok()?;
        connection.set_nonblocking(false).ok()?;
        connection.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
        let mut line = String::new();
        BufReader::new(&connection).read_line(&mut line).ok()?;
        let asked: Asked = serde_json::from_str(&line).ok()?;
        if asked.env.get(ADDRESS_VARIABLE) == Some(&self.address) {
            Some(Call { asked, connection })
        } else {
            None
        }
    }
}

impl Call {
    pub fn command(&self) -> &str {
        self.asked.arguments.first().map_or("", String::as_str)
    }

    /// The hook that has made it, itself or through another program.
    pub fn hook(&self) -> Option<&str> {
        self.asked.env.get(HOOK_VARIABLE).map(String::as_str)
    }

    pub fn is_from_hook(&self) -> bool {
        self.hook().is_some()
    }

    /// Whether it is the `init` of a directory that has nothing but the backend of some unit.
    pub fn is_for_outputs_only(&self) -> bool {
        let has_no_modules = self.asked.arguments.iter().any(|word| word == "-get=false");
        self.command() == "init" && has_no_modules && !self.asked.dir.join(UNIT_FILE).exists()
    }

    pub fn answer(self, code: i32, stdout: &str, stderr: &str) {
        let (stdout, stderr) = (stdout.to_owned(), stderr.to_owned());
        self.end(&Answer { code, stdout, stderr, instead: None });
    }

    pub fn fail(self, problem: &Problem) {
        self.answer(1, "", &(console::error_text(problem) + "\n"));
    }

    pub fn pass_to(self, program: PathBuf) {
        self.end(&Answer { instead: Some(program), ..Answer::default() });
    }

    /// If the stand-in has gone, so has Terragrunt, and its exit code will tell.
    fn end(mut self, answer: &Answer) {
        let _ = send(&mut self.connection, answer);
    }
}

fn send(connection: &mut TcpStream, message: &impl Serialize) -> io::Result<()> {
    connection.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

/// Every program that may run a unit must call this first. It does not return in the stand-in.
pub fn serve_terragrunt_if_asked() {
    tf_units::serve_run_cmd_if_asked();
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    let name = program.file_stem().and_then(|stem| stem.to_str()).unwrap_or("");
    // A target may be named like an engine too, but it is started by its path.
    let is_from_path = program.parent().is_some_and(|dir| {
        dir.ends_with(by_name::DIR)
            || (dir == Path::new("") && env::var_os(ADDRESS_VARIABLE).is_some())
    });
    if name == STAND_IN {
        console::main(|| pass_on_call(None))
    } else if is_from_path && Engine::named(name).is_some() {
        console::main(|| pass_on_call(Some(name.to_owned())))
    }
}

fn pass_on_call(name: Option<String>) -> Result<i32> {
    let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();
    let mut asked = Asked {
        arguments: env::args_os().skip(1).map(text).collect(),
        dir: env::current_dir()?,
        env: env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect(),
        name,
        input: String::new(),
    };
    if asked.env.contains_key(HOOK_VARIABLE) && asked.reads_input() {
        io::stdin().read_to_string(&mut asked.input)?;
    }
    let port = asked
        .env
        .get(ADDRESS_VARIABLE)
        .and_then(|address| address.split(':').next()?.parse::<u16>().ok());
    let port = port.ok_or_else(|| {
        problem!("{ADDRESS_VARIABLE} is not set").fix("keep the environment that Terragrunt gives")
    })?;
    let mut connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    send(&mut connection, &asked)?;
    let mut line = String::new();
    BufReader::new(connection).read_line(&mut line)?;
    let answer: Answer = serde_json::from_str(&line).context("the run has ended")?;
    if let Some(program) = answer.instead {
        let mut command = Command::new(program);
        if let Some(path) = asked.env.get("PATH") {
            command.env("PATH", by_name::without_stand_ins(path));
        }
        if !asked.input.is_empty() {
            let mut input = tempfile::tempfile()?;
            input.write_all(asked.input.as_bytes())?;
            input.rewind()?;
            command.stdin(input);
        }
        return Ok(os::hand_over(command.args(env::args_os().skip(1)))?);
    }
    console::write(Stream::Stdout, &answer.stdout);
    console::write(Stream::Stderr, &answer.stderr);
    Ok(answer.code)
}
