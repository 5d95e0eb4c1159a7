//! One connection of the engine, which stands for one process that it would have started. This decides
//! where each call goes.

use super::{
    grpc::{self, Reply},
    process::Process,
    provider::Provider,
};
use bytes::Bytes;
use h2::{RecvStream, server::SendResponse};
use http::Request;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};
use tf_base::{Result, problem};
use tokio::{
    net::UnixStream,
    sync::{Mutex, OnceCell},
};

/// The calls that an engine makes without having configured the provider, by how their names start.
const CALLS_WITHOUT_CONFIGURATION: [&str; 6] =
    ["CallFunction", "GenerateResourceConfig", "Get", "MoveResourceState", "Upgrade", "Validate"];

/// They would carry logs and further plugins. The engine drops a connection on which no call has been
/// open for half an hour, and does not configure its next one.
const STREAMS_TO_HOLD: [&str; 2] =
    ["/plugin.GRPCStdio/StreamStdio", "/plugin.GRPCBroker/StartStream"];

pub struct Connection {
    provider: Arc<Provider>,
    /// Present once the engine has begun to configure it.
    own_process: OnceCell<Arc<Process>>,
    /// The method and the request with which the engine has last had the configuration validated.
    validation: Mutex<Option<(String, Bytes)>>,
    has_applied: AtomicBool,
}

/// A connection that breaks fails the engine, if it still needs that.
pub async fn serve(provider: Arc<Provider>, socket: UnixStream) -> Result<(), h2::Error> {
    let mut calls = h2::server::Builder::new()
        .initial_window_size(grpc::WINDOW)
        .initial_connection_window_size(grpc::WINDOW)
        .handshake(socket)
        .await?;
    let (own_process, validation, has_applied) = Default::default();
    let connection = Arc::new(Connection { provider, own_process, validation, has_applied });
    while let Some(Ok((request, mut respond))) = calls.accept().await {
        let connection = Arc::clone(&connection);
        tokio::spawn(async move {
            match connection.handle(request, &mut respond).await {
                Ok(None) => {}
                Ok(Some(reply)) => reply.send(&mut respond),
                Err(problem) => Reply::error(&problem.text()).send(&mut respond),
            }
        });
    }
    if let Some(process) = connection.own_process.get() {
        process.stop().await;
    }
    Ok(())
}

impl Connection {
    /// Ends the process of a connection whose phase is over. No phase follows an apply, so a process
    /// that has had a part in one is never ended in this way.
    pub async fn retire(&self) {
        if let Some(process) = self.own_process.get()
            && !self.has_applied.load(Ordering::Relaxed)
        {
            process.stop().await;
        }
    }

    /// Gives the reply, unless that has been sent.
    async fn handle(
        self: &Arc<Self>,
        mut request: Request<RecvStream>,
        respond: &mut SendResponse<Bytes>,
    ) -> Result<Option<Reply>> {
        let (provider, method) = (&self.provider, request.uri().path().to_owned());
        if STREAMS_TO_HOLD.contains(&method.as_str()) {
            grpc::hold_open(respond).await;
            return Ok(None);
        }
        let Some((_, name)) = method.split_once(".Provider/") else {
            return Ok(Some(Reply::unimplemented()));
        };
        match name {
            "GetSchema" | "GetProviderSchema" => {
                grpc::read_body(request.body_mut()).await?;
                return Ok(Some(Reply::of(&provider.schema().await?.message)));
            }
            "GetResourceIdentitySchemas" => {
                grpc::read_body(request.body_mut()).await?;
                return provider.identities(&method).await.map(Some);
            }
            "Configure" | "ConfigureProvider" => self.take_process().await?,
            "ApplyResourceChange" => self.has_applied.store(true, Ordering::Relaxed),
            _ => {}
        }

        if let Some(process) = self.own_process.get() {
            grpc::pass_on(process.client()?, request, respond).await;
            return Ok(None);
        }
        match name {
            "PrepareProviderConfig" | "ValidateProviderConfig" => {
                let body = grpc::read_body(request.body_mut()).await?;
                *self.validation.lock().await = Some((method.clone(), body.clone()));
                provider.make_room().await;
                provider.shared_process().await?.process.validate(&method, &body).await.map(Some)
            }
            "Stop" | "StopProvider" => provider.interrupt_unconfigured(&method).await.map(Some),
            _ if CALLS_WITHOUT_CONFIGURATION.iter().any(|start| name.starts_with(start)) => {
                let shared = provider.shared_process().await?;
                grpc::pass_on(shared.process.client()?, request, respond).await;
                Ok(None)
            }
            _ => Err(problem!(
                "rules_terraform has refused {name} on a connection that is not configured. \
                 Run again with --@rules_terraform//terraform:cut_schemas=false"
            )),
        }
    }

    async fn take_process(self: &Arc<Self>) -> Result<()> {
        if !self.provider.run.may_configure {
            return Err(problem!("rules_terraform configures no provider for this command"));
        }
        let process = self.own_process.get_or_try_init(|| self.provider.process_for(self)).await?;
        // Natively, the process that is configured is the one that has validated that configuration.
        if let Some((method, request)) = &*self.validation.lock().await {
            process.validate(method, request).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Relayed, Schema,
        unix::{kept_types::KeptTypes, provider::Run},
    };
    use h2::client::SendRequest;
    use std::time::Duration;

    /// The provider cannot start, so a call that reaches it fails.
    async fn connect() -> SendRequest<Bytes> {
        let relayed = Relayed {
            address: "example.test/a/b".to_owned(),
            program: "no such program".into(),
            protocol: 6,
            schema: Some(Schema::new(6, b"the schema".to_vec())),
            shared_schema: None,
            starts_early: false,
            most_configurations: None,
        };
        let kept_types = KeptTypes::new(None, None);
        let run = Arc::new(Run { sockets: "nowhere".into(), may_configure: true, kept_types });
        let (ours, theirs) = UnixStream::pair().unwrap();
        tokio::spawn(serve(Arc::new(Provider::new(relayed, &run)), theirs));
        let (client, driver) = h2::client::handshake(ours).await.unwrap();
        tokio::spawn(driver);
        client
    }

    #[test]
    fn streams_stay_open_and_an_unconfigured_connection_reaches_nothing() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let client = connect().await;
            let call = |method: &'static str| grpc::call(client.clone(), method, grpc::frame(&[]));
            for method in STREAMS_TO_HOLD {
                let reply = tokio::time::timeout(Duration::from_millis(100), call(method)).await;
                assert!(reply.is_err(), "{method} was answered");
            }
            let schema = call("/tfplugin6.Provider/GetProviderSchema").await;
            assert_eq!(schema.message().unwrap(), b"the schema");
            for (method, word) in [
                ("/tfplugin6.Provider/ApplyResourceChange", "refused"),
                ("/tfplugin6.Provider/ReadResource", "refused"),
                ("/tfplugin6.Provider/SomethingNew", "refused"),
                ("/tfplugin6.Provider/ValidateResourceConfig", "start"),
            ] {
                let said = call(method).await.message().unwrap_err().text();
                assert!(said.contains(word), "{method}: {said}");
            }
        });
    }
}
