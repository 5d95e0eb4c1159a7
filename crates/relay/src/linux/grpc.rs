//! As much of gRPC as single calls need. Their messages stay bytes.

use bytes::Bytes;
use h2::{RecvStream, client::SendRequest, server::SendResponse};
use http::{HeaderMap, HeaderValue, Request, Response};
use tf_base::{Result, problem};

const STATUS: &str = "grpc-status";
const CONTENT_TYPE: (&str, &str) = ("content-type", "application/grpc");

/// Large enough that no schema has to wait for more room.
pub const WINDOW: u32 = 1 << 26;

pub struct Reply {
    /// With the five bytes that go before a message.
    body: Vec<u8>,
    trailers: HeaderMap,
}

impl Reply {
    pub fn of(message: &[u8]) -> Self {
        Self { body: frame(message), trailers: status("0") }
    }

    pub fn unimplemented() -> Self {
        Self { body: Vec::new(), trailers: status("12") }
    }

    pub fn into_message(self) -> Result<Vec<u8>> {
        match &self.body[..] {
            [0, _, _, _, _, message @ ..]
                if self.trailers.get(STATUS).is_some_and(|code| code == "0") =>
            {
                Ok(message.to_vec())
            }
            _ => Err(problem!("the provider answered with {:?}", self.trailers)),
        }
    }

    pub fn send(self, respond: &mut SendResponse<Bytes>) -> Result<()> {
        let head = Response::builder().header(CONTENT_TYPE.0, CONTENT_TYPE.1).body(())?;
        let mut stream = respond.send_response(head, false)?;
        stream.send_data(self.body.into(), false)?;
        Ok(stream.send_trailers(self.trailers)?)
    }
}

fn status(code: &'static str) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    trailers.insert(STATUS, HeaderValue::from_static(code));
    trailers
}

/// A message that is not compressed, after its length.
pub fn frame(message: &[u8]) -> Vec<u8> {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

pub async fn read_body(stream: &mut RecvStream) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = stream.data().await.transpose()? {
        stream.flow_control().release_capacity(chunk.len())?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// `method` is a path such as `/tfplugin5.Provider/GetSchema`.
pub async fn call(client: SendRequest<Bytes>, method: &str, body: Vec<u8>) -> Result<Reply> {
    let request = Request::post(format!("http://provider{method}"))
        .header(CONTENT_TYPE.0, CONTENT_TYPE.1)
        .header("te", "trailers")
        .body(())?;
    let (response, mut sending) = client.ready().await?.send_request(request, false)?;
    // A server may refuse a call before it has read it. Its answer tells.
    let _ = sending.send_data(body.into(), true);
    let (head, mut stream) = response.await?.into_parts();
    let body = read_body(&mut stream).await?;
    // An error may come with the head, and then has no trailers.
    let mut trailers = stream.trailers().await?.unwrap_or(head.headers);
    trailers.remove(CONTENT_TYPE.0);
    Ok(Reply { body, trailers })
}
