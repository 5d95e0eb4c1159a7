//! As much of gRPC as the relay needs. Messages stay bytes.

use bytes::Bytes;
use h2::{RecvStream, SendStream, client::SendRequest, server::SendResponse};
use http::{HeaderMap, HeaderValue, Request, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use std::{future::poll_fn, pin::Pin, task::Poll};
use tf_base::{Result, problem};

const STATUS: &str = "grpc-status";
const CONTENT_TYPE: (&str, &str) = ("content-type", "application/grpc");

const OK: &str = "0";
const UNKNOWN: &str = "2";
const UNIMPLEMENTED: &str = "12";
/// What an engine gets natively from a provider that has died.
const UNAVAILABLE: &str = "14";

/// Large enough that no schema has to wait for more room.
pub const WINDOW: u32 = 1 << 26;

/// The whole reply to a call.
#[derive(Clone)]
pub struct Reply {
    /// With the five bytes that go before a message.
    body: Bytes,
    trailers: HeaderMap,
}

impl Reply {
    pub fn of(message: &[u8]) -> Self {
        Self { body: frame(message), trailers: status(OK) }
    }

    pub fn unimplemented() -> Self {
        Self { body: Bytes::new(), trailers: status(UNIMPLEMENTED) }
    }

    fn unavailable() -> Self {
        Self { body: Bytes::new(), trailers: status(UNAVAILABLE) }
    }

    /// The engine shows the text.
    pub fn error(text: &str) -> Self {
        let (mut trailers, text) = (status(UNKNOWN), utf8_percent_encode(text, NON_ALPHANUMERIC));
        if let Ok(text) = HeaderValue::try_from(text.to_string()) {
            trailers.insert("grpc-message", text);
        }
        Self { body: Bytes::new(), trailers }
    }

    pub fn is_unimplemented(&self) -> bool {
        self.has_status(UNIMPLEMENTED)
    }

    pub fn message(&self) -> Result<&[u8]> {
        match &self.body[..] {
            [0, _, _, _, _, message @ ..] if self.has_status(OK) => Ok(message),
            _ => Err(problem!("the provider answered with {:?}", self.trailers)),
        }
    }

    /// The engine may have given up on the call.
    pub fn send(self, respond: &mut SendResponse<Bytes>) {
        let mut head = Response::new(());
        head.headers_mut().insert(CONTENT_TYPE.0, HeaderValue::from_static(CONTENT_TYPE.1));
        if let Ok(mut stream) = respond.send_response(head, false) {
            let _ = stream.send_data(self.body, false);
            let _ = stream.send_trailers(self.trailers);
        }
    }

    fn has_status(&self, code: &str) -> bool {
        self.trailers.get(STATUS).is_some_and(|status| status == code)
    }
}

fn status(code: &'static str) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    trailers.insert(STATUS, HeaderValue::from_static(code));
    trailers
}

/// A message that is not compressed, after its length.
pub fn frame(message: &[u8]) -> Bytes {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat().into()
}

async fn next_chunk(stream: &mut RecvStream) -> Result<Option<Bytes>, h2::Error> {
    let chunk = stream.data().await.transpose()?;
    stream.flow_control().release_capacity(chunk.as_ref().map_or(0, Bytes::len))?;
    Ok(chunk)
}

pub async fn read_body(stream: &mut RecvStream) -> Result<Bytes, h2::Error> {
    let mut body = Vec::new();
    while let Some(chunk) = next_chunk(stream).await? {
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

/// `method` is a path such as `/tfplugin5.Provider/GetSchema`.
async fn open(
    client: SendRequest<Bytes>,
    method: &str,
    body: Bytes,
) -> Result<Response<RecvStream>> {
    let request = Request::post(format!("http://provider{method}"))
        .header(CONTENT_TYPE.0, CONTENT_TYPE.1)
        .header("te", "trailers")
        .body(())?;
    let (response, mut sending) = client.ready().await?.send_request(request, false)?;
    // A server may refuse a call before it has read it. Its answer tells.
    let _ = sending.send_data(body, true);
    Ok(response.await?)
}

/// Makes a call of our own, and waits for all of the reply.
pub async fn call(client: SendRequest<Bytes>, method: &str, body: Bytes) -> Reply {
    let reply = async {
        let (head, mut stream) = open(client, method, body).await?.into_parts();
        let body = read_body(&mut stream).await?;
        // An error may come with the head, and then has no trailers.
        let mut trailers = stream.trailers().await?.unwrap_or(head.headers);
        trailers.remove(CONTENT_TYPE.0);
        Result::<_>::Ok(Reply { body, trailers })
    };
    reply.await.unwrap_or_else(|_| Reply::unavailable())
}

/// Makes a call whose reply is an endless stream, and throws that away.
pub async fn drain(client: SendRequest<Bytes>, method: &str) -> Result<()> {
    let mut stream = open(client, method, frame(&[])).await?.into_body();
    while next_chunk(&mut stream).await?.is_some() {}
    Ok(())
}

/// Passes a call of the engine's on to the provider, and the reply back, each piece as it comes.
pub async fn pass_on(
    client: SendRequest<Bytes>,
    request: Request<RecvStream>,
    respond: &mut SendResponse<Bytes>,
) {
    let Ok(response) = send_request(client, request, respond).await else {
        return Reply::unavailable().send(respond);
    };
    let (head, mut body) = response.into_parts();
    let has_only_head = body.is_end_stream();
    if let Ok(mut to_engine) = respond.send_response(Response::from_parts(head, ()), has_only_head)
        && !has_only_head
        && copy(&mut body, &mut to_engine).await.is_err()
    {
        let _ = to_engine.send_trailers(status(UNAVAILABLE));
    }
}

/// Waits for the head of the reply, unless the engine cancels the call. Dropping the call cancels it
/// at the provider too.
async fn send_request(
    client: SendRequest<Bytes>,
    request: Request<RecvStream>,
    respond: &mut SendResponse<Bytes>,
) -> Result<Response<RecvStream>, h2::Error> {
    let (head, mut body) = request.into_parts();
    let (mut response, mut to_provider) =
        client.ready().await?.send_request(Request::from_parts(head, ()), false)?;
    tokio::spawn(async move { copy(&mut body, &mut to_provider).await });
    poll_fn(|context| match respond.poll_reset(context) {
        Poll::Ready(reason) => Poll::Ready(Err(reason.map_or_else(|error| error, h2::Error::from))),
        Poll::Pending => Pin::new(&mut response).poll(context),
    })
    .await
}

async fn copy(from: &mut RecvStream, to: &mut SendStream<Bytes>) -> Result<(), h2::Error> {
    while let Some(chunk) = next_chunk(from).await? {
        if from.is_end_stream() {
            return to.send_data(chunk, true);
        }
        to.send_data(chunk, false)?;
    }
    match from.trailers().await? {
        Some(trailers) => to.send_trailers(trailers),
        None => to.send_data(Bytes::new(), true),
    }
}

/// Leaves a call unanswered until the engine ends it.
pub async fn hold_open(respond: &mut SendResponse<Bytes>) {
    let _ = poll_fn(|context| respond.poll_reset(context)).await;
}
