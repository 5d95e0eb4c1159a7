//! The relay's sockets, and what it does with each call.

mod grpc;
mod provider;

use crate::{Relayed, Schema};
use bytes::Bytes;
use grpc::Reply;
use h2::{RecvStream, server::SendResponse};
use provider::{Connection, Greeting, Process};
use serde_json::{Map, Value, json};
use std::{
    path::Path,
    process::Command,
    sync::{Arc, OnceLock},
    thread::JoinHandle,
};
use tf_base::{Problem, Result, problem};
use tokio::{
    net::{UnixListener, UnixStream},
    runtime::Runtime,
    sync::{SetOnce, oneshot},
};

/// The calls that only look at a configuration, by how their names start.
const HARMLESS_CALLS: [&str; 5] =
    ["CallFunction", "Get", "PrepareProviderConfig", "Stop", "Validate"];

/// Serves on a thread of its own until it is dropped.
pub struct Relay {
    reattach: Map<String, Value>,
    failure: Arc<OnceLock<Problem>>,
    /// Dropping this ends the thread.
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
    processes: Vec<Process>,
}

/// What the calls to one provider share.
struct Route {
    schema: Schema,
    /// The engine gets the schema and goes on while the provider is still starting.
    connection: SetOnce<Result<Connection>>,
    failure: Arc<OnceLock<Problem>>,
}

fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// Starts a provider, and asks it for its whole schema.
pub fn read_schema(command: Command, private_dir: &Path) -> Result<Schema> {
    let (_process, greeting) = Process::start(command, private_dir)?;
    runtime()?.block_on(async {
        let connection = greeting.connect().await?;
        Ok(Schema { message: connection.ask_for_schema().await?, protocol: connection.protocol })
    })
}

impl Relay {
    /// All sockets lie in `private_dir`, which nobody else may be able to enter.
    pub fn start(providers: Vec<Relayed>, private_dir: &Path) -> Result<Self> {
        let (runtime, failure) = (runtime()?, Arc::new(OnceLock::new()));
        let (mut reattach, mut processes) = (Map::new(), Vec::new());
        for (index, Relayed { address, command, schema }) in providers.into_iter().enumerate() {
            let (process, greeting) = Process::start(command, private_dir)?;
            processes.push(process);
            let socket = private_dir.join(format!("relay{index}"));
            let listener = runtime.block_on(async { UnixListener::bind(&socket) })?;
            // With `Test`, the engine leaves the process of `Pid` alone.
            let setting = json!({
                "Protocol": "grpc",
                "ProtocolVersion": schema.protocol,
                "Pid": std::process::id(),
                "Test": true,
                "Addr": {"Network": "unix", "String": socket},
            });
            reattach.insert(address, setting);

            let route = Arc::new(Route {
                schema,
                connection: SetOnce::new(),
                failure: Arc::clone(&failure),
            });
            runtime.spawn(Arc::clone(&route).connect(greeting));
            runtime.spawn(route.listen(listener));
        }
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || drop(runtime.block_on(stopped)));
        Ok(Self { reattach, failure, stop, thread, processes })
    }

    /// The value of `TF_REATTACH_PROVIDERS` that sends an engine here.
    pub fn reattach_setting(&self) -> String {
        json!(self.reattach).to_string()
    }

    /// Ends the providers. Fails if any call was not answered as the provider alone would have.
    pub fn finish(self) -> Result<()> {
        drop(self.stop);
        self.thread.join().map_err(|_| problem!("the relay stopped"))?;
        drop(self.processes);
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Route {
    async fn connect(self: Arc<Self>, greeting: Greeting) {
        let connected = async {
            let connection = greeting.connect().await?;
            if connection.protocol != self.schema.protocol {
                return Err(problem!("the provider speaks another protocol than its saved schema"));
            }
            if !self.schema.is_optional()? {
                connection.ask_for_schema().await?;
            }
            Ok(connection)
        };
        // Nothing else sets it.
        let _ = self.connection.set(connected.await);
    }

    /// The engine connects once for each time that it would have started the provider.
    async fn listen(self: Arc<Self>, listener: UnixListener) {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(Arc::clone(&self).serve(socket));
        }
    }

    /// A connection that breaks fails the engine, if it still needs that.
    async fn serve(self: Arc<Self>, socket: UnixStream) -> Result<(), h2::Error> {
        let mut connection = h2::server::Builder::new()
            .initial_window_size(grpc::WINDOW)
            .initial_connection_window_size(grpc::WINDOW)
            .handshake(socket)
            .await?;
        while let Some((request, respond)) = connection.accept().await.transpose()? {
            tokio::spawn(Arc::clone(&self).handle(request, respond));
        }
        Ok(())
    }

    async fn handle(
        self: Arc<Self>,
        request: http::Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
    ) -> Result<()> {
        let reply = self.answer(request).await.inspect_err(|problem| {
            self.failure.get_or_init(|| problem.clone());
        })?;
        reply.send(&mut respond)
    }

    async fn answer(&self, request: http::Request<RecvStream>) -> Result<Reply> {
        let (head, mut stream) = request.into_parts();
        let method = head.uri.path();
        // The plugin library's own services carry only logs, and the order to exit.
        let Some((_, name)) = method.split_once(".Provider/") else {
            return Ok(Reply::unimplemented());
        };
        let body = grpc::read_body(&mut stream).await?;
        if method == provider::schema_method(self.schema.protocol) {
            return Ok(Reply::of(&self.schema.message));
        }
        if !HARMLESS_CALLS.iter().any(|start| name.starts_with(start)) {
            return Err(problem!("the engine called {name}, which the relay never passes on"));
        }
        self.connection.wait().await.clone()?.call(method, body).await
    }
}
