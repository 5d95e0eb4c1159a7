//! A provider's process, and the connection to it.

use super::grpc;
use bytes::Bytes;
use h2::client::SendRequest;
use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};
use tf_base::{Context, Result, os, problem};
use tokio::{net::UnixStream, sync::oneshot};

/// A provider refuses to start without this. It is public, and the same for both engines.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// As long as the engines wait.
const TIME_TO_START: Duration = Duration::from_secs(60);

/// It is killed when this is dropped, or when the thread that started it ends in any way.
pub struct Process(Child);

/// The line in which a provider says where it listens, once it has printed that.
pub struct Greeting(oneshot::Receiver<String>);

#[derive(Clone)]
pub struct Connection {
    pub protocol: u8,
    client: SendRequest<Bytes>,
}

impl Process {
    /// Its socket will lie in `private_dir`.
    pub fn start(mut command: Command, private_dir: &Path) -> Result<(Self, Greeting)> {
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
            .env("PLUGIN_UNIX_SOCKET_DIR", private_dir)
            .env("TMPDIR", private_dir)
            // Nobody reads its log.
            .env("TF_LOG_SDK", "off");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        os::end_with_this_thread(&mut command);
        let mut process = Self(command.spawn().context("cannot start the provider")?);

        let (sender, receiver) = oneshot::channel();
        if let Some(stdout) = process.0.stdout.take() {
            std::thread::spawn(move || {
                let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
                // Nobody may be waiting any more.
                let _ = sender.send(lines.next().unwrap_or_default());
                lines.for_each(drop);
            });
        }
        Ok((process, Greeting(receiver)))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Greeting {
    pub async fn connect(self) -> Result<Connection> {
        let line = tokio::time::timeout(TIME_TO_START, self.0)
            .await
            .context("the provider did not start")??;
        let (protocol, socket) = match line.split('|').collect::<Vec<_>>()[..] {
            ["1", protocol @ ("5" | "6"), "unix", socket, "grpc", ..] => {
                (protocol.parse()?, socket)
            }
            _ => return Err(problem!("the provider started with {line:?}")),
        };
        let (client, driver) = h2::client::Builder::new()
            .initial_window_size(grpc::WINDOW)
            .initial_connection_window_size(grpc::WINDOW)
            .handshake(UnixStream::connect(socket).await?)
            .await?;
        tokio::spawn(driver);
        // A provider that prints would block if nobody took its output.
        tokio::spawn(grpc::call(client.clone(), "/plugin.GRPCStdio/StreamStdio", grpc::frame(&[])));
        Ok(Connection { protocol, client })
    }
}

impl Connection {
    pub async fn call(&self, method: &str, body: Vec<u8>) -> Result<grpc::Reply> {
        grpc::call(self.client.clone(), method, body).await
    }

    pub async fn ask_for_schema(&self) -> Result<Vec<u8>> {
        self.call(schema_method(self.protocol), grpc::frame(&[])).await?.into_message()
    }
}

pub fn schema_method(protocol: u8) -> &'static str {
    if protocol == 5 {
        "/tfplugin5.Provider/GetSchema"
    } else {
        "/tfplugin6.Provider/GetProviderSchema"
    }
}
