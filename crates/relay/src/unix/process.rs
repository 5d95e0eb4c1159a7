//! One process of a provider, and our connection to it.

use super::grpc::{self, Reply};
use crate::Schema;
use bytes::Bytes;
use h2::client::SendRequest;
use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, OnceLock},
    time::Duration,
};
use tf_base::{Context, Result, files, os, problem};
use tokio::{
    net::UnixStream,
    sync::{Mutex, SetOnce, oneshot},
    time::{sleep, timeout},
};

/// A provider refuses to start without this. It is public, and the same for both engines.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// Both are as long as the engines wait.
const TIME_TO_START: Duration = Duration::from_secs(60);
const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// A program that a dead provider has started may keep its stderr open.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_millis(500);

const MOST_LINES: usize = 100;

/// It is killed when this is dropped. On Linux it also is when the thread that started it ends in any way.
pub struct Process {
    child: Mutex<Child>,
    /// The protocol that it speaks, and the way to call it.
    connection: OnceLock<(u8, SendRequest<Bytes>)>,
    /// Set when its stderr ends.
    log: Arc<SetOnce<Log>>,
    /// What it has said of each configuration of the provider that it was asked to validate.
    verdicts: Mutex<HashMap<Bytes, Reply>>,
}

/// The line in which a provider says where it listens, once it has printed that.
pub struct Greeting(oneshot::Receiver<String>);

/// The parts of a provider's stderr that may explain a failure.
#[derive(Default)]
struct Log {
    first_lines: Vec<String>,
    stack_trace: Vec<String>,
}

impl Process {
    /// Its socket will lie in `private_dir`.
    pub fn start(mut command: Command, private_dir: &Path) -> Result<(Self, Greeting)> {
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
            .env("PLUGIN_UNIX_SOCKET_DIR", private_dir)
            // We inherit these if some provider has started us.
            .env_remove("PLUGIN_CLIENT_CERT")
            .env_remove("PLUGIN_MULTIPLEX_GRPC");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        os::end_with_this_thread(&mut command);
        let mut child = command.spawn().context("cannot start the provider")?;

        let (sender, receiver) = oneshot::channel();
        if let Some(stdout) = child.stdout.take() {
            std::thread::spawn(move || {
                let (mut stdout, mut line) = (BufReader::new(stdout), String::new());
                // Without a line the greeting is wrong, and nobody may be waiting for it any more.
                let _ = stdout.read_line(&mut line);
                let _ = sender.send(line);
                io::copy(&mut stdout, &mut io::sink())
            });
        }
        let log = Arc::new(SetOnce::new());
        if let Some(stderr) = child.stderr.take() {
            let log = Arc::clone(&log);
            std::thread::spawn(move || log.set(Log::read(stderr)).is_ok());
        }
        let (child, connection, verdicts) = (Mutex::new(child), OnceLock::new(), Mutex::default());
        Ok((Self { child, connection, log, verdicts }, Greeting(receiver)))
    }

    pub async fn connect(&self, greeting: Greeting) -> Result<()> {
        let line =
            timeout(TIME_TO_START, greeting.0).await.context("the provider did not start")??;
        let (protocol, socket) = match line.trim_end().split('|').collect::<Vec<_>>()[..] {
            ["1", protocol @ ("5" | "6"), "unix", socket, "grpc", ..] => {
                (protocol.parse()?, socket)
            }
            _ => {
                self.stop().await;
                let said = self.log().await.map(|log| log.first_lines.join("\n"));
                return Err(problem!(
                    "the provider did not start: {line}{}",
                    said.unwrap_or_default()
                ));
            }
        };
        let (client, driver) = h2::client::Builder::new()
            .initial_window_size(grpc::WINDOW)
            .initial_connection_window_size(grpc::WINDOW)
            .handshake(UnixStream::connect(socket).await?)
            .await?;
        // The socket has no TLS, and an older provider puts it into TMPDIR. Nobody else is to connect.
        files::remove(Path::new(socket))?;
        tokio::spawn(driver);
        // A provider that prints would block if nobody took its output.
        tokio::spawn(grpc::drain(client.clone(), "/plugin.GRPCStdio/StreamStdio"));
        self.connection.get_or_init(|| (protocol, client));
        Ok(())
    }

    pub fn protocol(&self) -> Option<u8> {
        self.connection.get().map(|(protocol, _)| *protocol)
    }

    pub fn client(&self) -> Result<SendRequest<Bytes>> {
        let (_, client) =
            self.connection.get().ok_or_else(|| problem!("the provider did not start"))?;
        Ok(client.clone())
    }

    pub async fn call(&self, method: &str, body: Bytes) -> Result<Reply> {
        Ok(grpc::call(self.client()?, method, body).await)
    }

    pub async fn ask_for_schema(&self) -> Result<Schema> {
        let (protocol, method) = match self.protocol() {
            Some(5) => (5, "/tfplugin5.Provider/GetSchema"),
            _ => (6, "/tfplugin6.Provider/GetProviderSchema"),
        };
        let reply = self.call(method, grpc::frame(&[])).await?;
        Ok(Schema::new(protocol, reply.message()?.to_vec()))
    }

    /// Has it validate a configuration of the provider, unless it has done that for the same bytes. An
    /// engine asks twice, and each time a provider of the older SDK checks all its own types.
    pub async fn validate(&self, method: &str, request: &Bytes) -> Result<Reply> {
        let mut verdicts = self.verdicts.lock().await;
        if let Some(verdict) = verdicts.get(request) {
            return Ok(verdict.clone());
        }
        let verdict = self.call(method, request.clone()).await?;
        verdicts.insert(request.clone(), verdict.clone());
        Ok(verdict)
    }

    /// Ends it as an engine would: it is asked first, and killed if it does not go.
    pub async fn stop(&self) {
        let mut child = self.child.lock().await;
        if let Ok(client) = self.client() {
            let ending = async {
                grpc::call(client, "/plugin.GRPCController/Shutdown", grpc::frame(&[])).await;
                while matches!(child.try_wait(), Ok(None)) {
                    sleep(Duration::from_millis(1)).await;
                }
            };
            let _ = timeout(TIME_TO_STOP, ending).await;
        }
        kill(&mut child);
    }

    /// What it has printed if it has crashed. It must have been stopped.
    pub async fn stack_trace(&self) -> Option<String> {
        if self.child.lock().await.try_wait().ok()??.success() {
            return None;
        }
        Some(self.log().await?.stack_trace.join("\n")).filter(|trace| !trace.is_empty())
    }

    async fn log(&self) -> Option<&Log> {
        timeout(TIME_FOR_LAST_WORDS, self.log.wait()).await.ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        kill(self.child.get_mut());
    }
}

fn kill(child: &mut Child) {
    // It may have ended by itself.
    let _ = child.kill();
    let _ = child.wait();
}

impl Log {
    fn read(stderr: impl Read) -> Self {
        let mut log = Self::default();
        for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
            let is_in_trace = !log.stack_trace.is_empty()
                || line.starts_with(b"panic: ")
                || line.starts_with(b"fatal error: ");
            let lines = if is_in_trace { &mut log.stack_trace } else { &mut log.first_lines };
            // Its ordinary log is JSON, and may hold secrets.
            if lines.len() < MOST_LINES && !line.starts_with(b"{") {
                lines.push(String::from_utf8_lossy(&line).into_owned());
            }
        }
        log
    }
}
