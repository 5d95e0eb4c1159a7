//! A loopback server for HTTP or HTTPS, with one thread and one request for each connection.

use anyhow::{Context, Result};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Bytes(Arc<[u8]>),
    File(PathBuf),
    /// Spaces, a few each second, for a minute.
    Drip,
    /// Nothing, and then the connection goes on in TLS, as it does through a proxy.
    Tunnel(Arc<ServerConfig>),
}

impl Response {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::bytes([]) }
    }

    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: Vec::new(), body: Body::Bytes(bytes.into().into()) }
    }

    pub fn json(value: &serde_json::Value) -> Self {
        Self::bytes(value.to_string()).header("Content-Type", "application/json")
    }

    pub fn file(path: PathBuf) -> Self {
        Self { body: Body::File(path), ..Self::status(200) }
    }

    /// A reply that never stalls for long, and takes a minute.
    pub fn drip() -> Self {
        Self { body: Body::Drip, ..Self::status(200) }
    }

    /// Accepts a `CONNECT`. The same handler answers the request inside it.
    pub(crate) fn tunnel(tls: Arc<ServerConfig>) -> Self {
        Self { body: Body::Tunnel(tls), ..Self::status(200) }
    }

    #[must_use]
    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The body, if the status is that of a success.
    pub(crate) fn content(&self) -> Option<Vec<u8>> {
        if self.status != 200 {
            return None;
        }
        match &self.body {
            Body::Bytes(bytes) => Some(bytes.to_vec()),
            Body::File(path) => fs_err::read(path).ok(),
            Body::Drip | Body::Tunnel(_) => None,
        }
    }
}

const DRIPS: u64 = 300;

struct Drip;

impl Read for Drip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        std::thread::sleep(std::time::Duration::from_millis(200));
        (&b" "[..]).read(buffer)
    }
}

pub type Handler = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

pub struct Server {
    pub address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(handler: Handler, tls: Option<Arc<ServerConfig>>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Self { address: listener.local_addr()?, is_stopped: Arc::default() };
        let is_stopped = Arc::clone(&server.is_stopped);
        std::thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst))
            {
                let (handler, tls) = (Arc::clone(&handler), tls.clone());
                // A client that hangs up early is the client's business.
                std::thread::spawn(move || -> Result<()> {
                    let tls = if tls.is_some() { tls } else { answer(&stream, &handler)? };
                    if let Some(config) = tls {
                        answer(StreamOwned::new(ServerConnection::new(config)?, stream), &handler)?;
                    }
                    Ok(())
                });
            }
        });
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

/// The settings of a server for 127.0.0.1 and `host`, and the certificate that clients must trust.
pub fn self_signed(host: &str) -> Result<(Arc<ServerConfig>, String)> {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1", host].map(str::to_owned))?;
    let key = PrivateKeyDer::Pkcs8(certified.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring is the provider that tf-fetch has brought already")]
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certified.cert.der().clone()], key)?;
    Ok((Arc::new(config), certified.cert.pem()))
}

/// Gives the settings for the rest of the connection, if the answer has opened a tunnel.
fn answer(stream: impl Read + Write, handler: &Handler) -> Result<Option<Arc<ServerConfig>>> {
    let mut reader = BufReader::new(stream);
    let request = read_request(&mut reader)?;
    let Response { status, headers, body } = handler(&request);
    let (length, mut content): (u64, Box<dyn Read>) = match &body {
        Body::Bytes(bytes) => (bytes.len() as u64, Box::new(&bytes[..])),
        Body::File(path) => (
            fs_err::metadata(path)?.len(),
            Box::new(BufReader::with_capacity(1 << 20, fs_err::File::open(path)?)),
        ),
        Body::Drip => (DRIPS, Box::new(Drip.take(DRIPS))),
        Body::Tunnel(tls) => {
            reader.get_mut().write_all(b"HTTP/1.1 200 Status\r\n\r\n")?;
            return Ok(Some(Arc::clone(tls)));
        }
    };
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let stream = reader.get_mut();
    stream.write_all(format!("HTTP/1.1 {status} Status\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n").as_bytes())?;
    if request.method != "HEAD" {
        io::copy(&mut content, stream)?;
    }
    stream.flush()?;
    Ok(None)
}

fn read_request(reader: &mut impl BufRead) -> Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head)?;
    let target = parsed.path.context("no request")?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = parsed.headers.iter().map(|header| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    });
    let headers: BTreeMap<_, _> = headers.collect();
    let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |length| length.parse())?];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method: parsed.method.unwrap_or("").to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        headers,
        body,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_reaches_the_handler_whole() {
        let echo =
            |request: &Request| Response::bytes([request.query.as_bytes(), &request.body].concat());
        let server = Server::start(Arc::new(echo), None).unwrap();
        let mut stream = TcpStream::connect(server.address).unwrap();
        stream.write_all(b"LOCK /state?id=1 HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody").unwrap();
        let reply = io::read_to_string(stream).unwrap();
        assert!(
            reply.starts_with("HTTP/1.1 200") && reply.ends_with("\r\n\r\nid=1body"),
            "{reply}"
        );
    }
}
