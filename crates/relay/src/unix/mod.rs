//! The runner's side of the relay. The other files here run in the relay's own process.
//!
//! The two talk over one socket, a line of JSON at a time: the [`Setup`], then where the relay listens,
//! and at the end the [`Outcome`]. The relay ends once the runner has closed its direction. The engine
//! holds the runner's end open too, so a killed runner does not close it.

mod connection;
mod grpc;
mod kept_types;
mod process;
mod provider;
mod server;

pub use server::{read_schema, serve_as_relay_if_asked};

use crate::{Outcome, Setup};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    io::{BufRead, BufReader, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{Child, Command, Stdio},
};
use tf_base::{Context, Result, os};

/// The name under which our own program starts as the relay.
const NAME: &str = "provider-relay";

pub struct Relay {
    process: Child,
    channel: Channel,
    reattach_setting: String,
}

struct Channel(BufReader<UnixStream>);

impl Relay {
    /// `command` starts the given program as the engine will start. The providers inherit all of that:
    /// the directory, the environment and stdin. They stay in the engine's process group too, as they
    /// do natively, so that a login helper can ask on the terminal.
    pub fn start(command: impl FnOnce(&Path) -> Command, setup: &Setup) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = command(&os::own_program()?);
        command.arg0(NAME).stdout(OwnedFd::from(theirs)).stderr(Stdio::null());
        let process = os::spawn_sheltered(&mut command).context("cannot start the relay")?;
        // It holds the other end, which has to close if the relay dies.
        drop(command);
        let mut relay = Self {
            process,
            channel: Channel(BufReader::new(ours)),
            reattach_setting: String::new(),
        };
        relay.channel.send(setup)?;
        relay.reattach_setting = relay.channel.receive::<Result<String>>()??;
        Ok(relay)
    }

    /// Makes the relay last at least as long as `engine`. Gives the value of `TF_REATTACH_PROVIDERS`.
    pub fn attach(&self, engine: &mut Command) -> String {
        os::hand_down(engine, self.channel.0.get_ref().as_fd());
        self.reattach_setting.clone()
    }

    /// Ends the providers, and waits for that.
    pub fn finish(mut self) -> Result<Outcome> {
        self.channel.close();
        self.channel.receive()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.channel.close();
        // If nobody reads its last message, it must not wait to send that.
        let _ = self.channel.0.get_ref().shutdown(Shutdown::Read);
        let _ = self.process.wait();
    }
}

impl Channel {
    fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line).context("the relay has ended too early")
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        serde_json::from_str(&line).context("the relay has ended too early")
    }

    fn close(&self) {
        // The other side may be gone.
        let _ = self.0.get_ref().shutdown(Shutdown::Write);
    }
}
