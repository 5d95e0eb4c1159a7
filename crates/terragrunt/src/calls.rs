//! Terragrunt's engine is a stand-in, which only tells us what it was asked and waits for our answer.
//!
//! So the real engine is our own child, as for any root. It has the user's terminal, gets each interrupt
//! once, and is out of reach of the timers after which Terragrunt kills an engine.

use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    env,
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    time::Duration,
};
use tf_base::{
    Context, Result,
    console::{self, Stream},
    problem, random,
};
use tf_protocol::names::UNIT_FILE;

/// The name of the link through which Terragrunt starts our own program.
pub(crate) const STAND_IN: &str = "rules_terraform-engine";

/// Holds our port, and a word that only the processes we start know.
pub(crate) const ADDRESS_VARIABLE: &str = "RULES_TERRAFORM_ENGINE_AT";

/// One start of the stand-in.
#[derive(Serialize, Deserialize)]
pub(crate) struct Asked {
    pub arguments: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    code: i32,
    stdout: String,
    stderr: String,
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

    /// Whether a hook has made it, through `TG_CTX_TF_PATH`.
    pub fn is_from_hook(&self) -> bool {
        self.asked.env.contains_key("TG_CTX_HOOK_NAME")
    }

    /// Whether it is the `init` of a directory that has nothing but the backend of some unit.
    pub fn is_for_outputs_only(&self) -> bool {
        let has_no_modules = self.asked.arguments.iter().any(|word| word == "-get=false");
        self.command() == "init" && has_no_modules && !self.asked.dir.join(UNIT_FILE).exists()
    }

    /// If the stand-in has gone, so has Terragrunt, and its exit code will tell.
    pub fn answer(mut self, code: i32, stdout: &str, stderr: &str) {
        let answer = Answer { code, stdout: stdout.to_owned(), stderr: stderr.to_owned() };
        let _ = send(&mut self.connection, &answer);
    }
}

fn send(connection: &mut TcpStream, message: &impl Serialize) -> io::Result<()> {
    connection.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

/// Every program that may run a unit must call this first. It does not return in the stand-in.
pub fn serve_terragrunt_if_asked() {
    let name = env::args_os().next().unwrap_or_default();
    if Path::new(&name).file_stem().is_some_and(|stem| stem == STAND_IN) {
        console::main(pass_on_call)
    }
}

fn pass_on_call() -> Result<i32> {
    let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();
    let asked = Asked {
        arguments: env::args_os().skip(1).map(text).collect(),
        dir: env::current_dir()?,
        env: env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect(),
    };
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
    console::write(Stream::Stdout, &answer.stdout);
    console::write(Stream::Stderr, &answer.stderr);
    Ok(answer.code)
}
