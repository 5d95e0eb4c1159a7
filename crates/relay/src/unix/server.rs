//! The relay's process: it opens a socket for each provider, and serves until the engine has ended.

use super::{
    Channel, NAME, connection,
    kept_types::KeptTypes,
    process::Process,
    provider::{Provider, Run},
};
use crate::{Outcome, Schema, Setup};
use serde_json::{Map, json};
use std::{
    io::{self, BufReader},
    os::{fd::AsFd, unix::net::UnixStream},
    process::Command,
    sync::Arc,
};
use tf_base::{Result, os};
use tokio::{net::UnixListener, runtime::Runtime, task::JoinSet};

/// The engine closes no connection, so each configuration takes up to eight, in us and in the engine. That is
/// more than natively. With this many, memory runs out first.
const OPEN_FILES: u16 = 4096;

/// All providers start on this one thread, which matters to `os::end_with_this_thread`.
fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// Starts a provider, and asks it for its whole schema.
pub fn read_schema(mut command: Command) -> Result<Schema> {
    let sockets = os::directory_for_sockets()?;
    // An older provider puts its socket there.
    command.env("TMPDIR", sockets.path());
    let (process, greeting) = Process::start(command, sockets.path())?;
    runtime()?.block_on(async {
        process.connect(greeting).await?;
        process.ask_for_schema().await
    })
}

/// The first thing to call in a program that starts a [`super::Relay`].
pub fn serve_as_relay_if_asked() {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        // The runner learns of a failure from the message that does not come.
        std::process::exit(i32::from(serve().is_err()));
    }
}

fn serve() -> Result<()> {
    // An interrupt is for the engine, which then needs its providers in order to stop cleanly.
    let _outlives_interrupts = os::Supervisor::start()?;
    os::allow_open_files(OPEN_FILES)?;
    let socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut channel = Channel(BufReader::new(socket.try_clone()?));
    let Setup { providers, words, state_query, is_state_locked, may_configure } =
        channel.receive()?;

    let (runtime, sockets) = (runtime()?, os::directory_for_sockets()?);
    let kept_types = KeptTypes::new(words, state_query);
    let run = Arc::new(Run { sockets: sockets.path().to_owned(), may_configure, kept_types });
    let providers = providers.into_iter().map(|relayed| Arc::new(Provider::new(relayed, &run)));
    let providers = Vec::from_iter(providers);
    let outcome = runtime.block_on(async {
        for provider in providers.iter().filter(|provider| provider.relayed.starts_early) {
            let provider = Arc::clone(provider);
            // A failure shows on the first call.
            tokio::spawn(async move { provider.shared_process().await.is_ok() });
        }
        if !is_state_locked {
            run.kept_types.read_state_before_engine().await;
        }
        channel.send(&listen(&providers, &run))?;
        // Nothing more is sent, so this only waits for the end.
        let _ = tokio::task::spawn_blocking(move || io::copy(&mut &socket, &mut io::sink())).await;
        Result::<_>::Ok(finish(&providers).await)
    });
    runtime.shutdown_background();
    drop(sockets);
    channel.send(&outcome?)
}

/// Gives the value of `TF_REATTACH_PROVIDERS` that sends an engine here.
fn listen(providers: &[Arc<Provider>], run: &Run) -> Result<String> {
    let mut settings = Map::new();
    for (index, provider) in providers.iter().enumerate() {
        let socket = run.sockets.join(format!("relay{index}"));
        let listener = UnixListener::bind(&socket)?;
        // With `Test`, the engine leaves the process of `Pid` alone.
        let setting = json!({
            "Protocol": "grpc",
            "ProtocolVersion": provider.relayed.protocol,
            "Pid": std::process::id(),
            "Test": true,
            "Addr": {"Network": "unix", "String": socket},
        });
        settings.insert(provider.relayed.address.clone(), setting);

        // The engine connects once for each time that it would have started the provider.
        let provider = Arc::clone(provider);
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(connection::serve(Arc::clone(&provider), socket));
            }
        });
    }
    Ok(json!(settings).to_string())
}

async fn finish(providers: &[Arc<Provider>]) -> Outcome {
    let (mut outcome, mut stopping) = (Outcome::default(), JoinSet::new());
    for provider in providers {
        let address = &provider.relayed.address;
        outcome.schemas.extend(provider.given_schema().map(|schema| (address.clone(), schema)));
        for process in provider.processes() {
            let address = address.clone();
            stopping.spawn(async move {
                process.stop().await;
                process.stack_trace().await.map(|trace| (address, trace))
            });
        }
    }
    outcome.crashes = stopping.join_all().await.into_iter().flatten().collect();
    outcome
}
