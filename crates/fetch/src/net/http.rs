//! Our own HTTP client, with its retries and deadlines.

use super::{Link, Network, Patience, authorities, credentials, oci, outages};
use crate::step::{StepResult, Stop};
use reqwest::{
    StatusCode,
    blocking::{Client, ClientBuilder, RequestBuilder, Response},
    header::{ACCEPT, AUTHORIZATION, HeaderMap, LINK, RETRY_AFTER},
};
use serde::de::DeserializeOwned;
use std::{
    io::Read,
    time::{Duration, Instant, SystemTime},
};
use tf_base::{Problem, Result, problem, text, timed::TRANSFER_LIMIT};
use url::Url;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// An archive that comes more slowly than this, on average, counts as stalled.
const FEWEST_BYTES_PER_SECOND: u64 = 1024;

/// What a request is for, which sets how large its reply may be and how long it may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    Metadata,
    Archive,
}

pub struct Reply {
    /// After redirects.
    url: Url,
    /// What was asked for. Messages name this, because a redirect may lead to a signed URL.
    link: Link,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> StepResult<T> {
        // serde's own message would quote the reply, which may hold a signed URL.
        serde_json::from_slice(text::without_bom(&self.body)).map_err(|error| {
            self.unexpected(&format!(
                "unexpected content at line {}, column {}",
                error.line(),
                error.column()
            ))
        })
    }

    /// Where the server says that a module's package is.
    pub fn terraform_get(&self) -> Option<String> {
        let value = self.headers.get("x-terraform-get").filter(|value| !value.is_empty())?;
        Some(text::decode(value.as_bytes()))
    }

    /// Where a list goes on.
    pub fn next_page(&self) -> StepResult<Option<Url>> {
        let header = text::decode(self.headers.get(LINK).map_or(&[], |value| value.as_bytes()));
        let next = header.split('<').find(|link| link.contains("rel=") && link.contains("next"));
        next.and_then(|link| link.split_once('>')).map(|(url, _)| self.join(url)).transpose()
    }

    /// Resolves a URL that the reply holds.
    pub fn join(&self, reference: &str) -> StepResult<Url> {
        let url =
            self.url.join(reference).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| self.unexpected("it names something other than an HTTP URL"))
    }

    pub fn unexpected(&self, why: &str) -> Stop {
        let problem = Problem::new(format!(
            "the reply from {} does not follow the protocol: {why}",
            self.link
        ));
        Stop::Transient(
            problem.fix(
                "check that the address is a registry's, and that no proxy answers in its place",
            ),
        )
    }
}

/// Why one attempt failed.
enum Setback {
    /// Another attempt may do better. The server may have said how long to wait.
    Passing {
        why: String,
        pause: Option<Duration>,
    },
    /// Another attempt would only double the wait.
    TimedOut,
    /// A 401 or a 403.
    Unauthorized(StatusCode),
    /// The host's certificate was refused.
    Untrusted(String),
    Final(String),
}

impl Network<'_> {
    /// Gives `None` for a 404.
    pub(super) fn get(&self, link: &Link, expect: Expect) -> StepResult<Option<Reply>> {
        // The time that a credentials helper takes does not count.
        let mut request = self.request(link)?;
        let patience = self.patience(link.url.expose());
        let failed = |why: &str| problem!("GET {link} failed: {why}");
        let mut attempts = 0;
        let why = loop {
            attempts += 1;
            match attempt(request, link, expect, &patience) {
                Ok(reply) => {
                    patience.succeeded()?;
                    return Ok(reply);
                }
                Err(Setback::Final(why)) => return Err(failed(&why).into()),
                Err(Setback::Unauthorized(status)) => {
                    return Err(failed(&status.to_string()).fix(self.login_remedy(link)?).into());
                }
                Err(Setback::Untrusted(why)) => {
                    return Err(failed(&why).fix(authorities::REMEDY).into());
                }
                Err(Setback::TimedOut) => break "it timed out".to_owned(),
                Err(Setback::Passing { why, pause }) => {
                    let pause = pause.unwrap_or(FIRST_PAUSE * (1 << (attempts - 1).min(6)));
                    let is_too_long = pause > LONGEST_PAUSE
                        || (patience.is_short && patience.waited() + pause > patience.limit);
                    if attempts > outages::retries() || is_too_long {
                        break format!("{why} (attempt {attempts})");
                    }
                    std::thread::sleep(pause);
                    request = self.request(link)?;
                }
            }
        };
        patience.failed_after(patience.waited())?;
        Err(patience.advise(failed(&why)).into())
    }

    /// Whether the host plainly is down. A host that only Bazel's downloader can reach is not.
    pub(super) fn is_down(&self, url: &Url, limit: Duration) -> StepResult<bool> {
        Ok(match self.client()?.head(url.clone()).timeout(limit).send() {
            Ok(response) => response.status().is_server_error(),
            Err(error) => error.is_timeout() || (is_refused(&error) && !may_use_proxy(url)),
        })
    }

    fn request(&self, link: &Link) -> StepResult<RequestBuilder> {
        let mut url = link.parse()?;
        let mut login = credentials::take_login(&mut url);
        let request = self.client()?.get(url.clone());
        if let Some(repository) = &link.oci_repository {
            let request = request.header(ACCEPT, oci::MEDIA_TYPES);
            return Ok(match self.oci_authorization(repository)? {
                Some(value) => request.header(AUTHORIZATION, value),
                None => request,
            });
        }
        match &link.token_host {
            Some(host) => {
                if let Ok(Some(token)) = self.token(host)? {
                    return Ok(request.bearer_auth(token));
                }
            }
            None if login.is_none() => login = self.netrc_login(&url)?,
            None => {}
        }
        Ok(match login {
            Some((name, password)) => request.basic_auth(name, Some(password)),
            None => request,
        })
    }

    pub(super) fn client(&self) -> Result<&Client> {
        self.client.get_or_init(new_client).as_ref().map_err(Problem::clone)
    }
}

fn attempt(
    request: RequestBuilder,
    link: &Link,
    expect: Expect,
    patience: &Patience,
) -> Result<Option<Reply>, Setback> {
    let (start, limit) = (Instant::now(), patience.limit);
    // The client's own timeout is for each read, so it ends an archive only if that stalls.
    let (request, mebibytes) = match expect {
        Expect::Metadata => (request.timeout(limit), 32),
        Expect::Archive => (request, 512),
    };
    let interrupted = |why: String| {
        if start.elapsed() >= limit {
            Setback::TimedOut
        } else {
            Setback::Passing { why, pause: None }
        }
    };
    let mut response = request.send().map_err(|error| {
        if error.is_builder() {
            return Setback::Final(
                "its token holds a line break or a control character".to_owned(),
            );
        }
        if authorities::is_about_certificate(&error) {
            return Setback::Untrusted(causes(error, link));
        }
        interrupted(causes(error, link))
    })?;
    match response.status() {
        StatusCode::NOT_FOUND => return Ok(None),
        status if status.is_success() => {}
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            return Err(Setback::Unauthorized(status));
        }
        status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
            let pause = retry_after(response.headers());
            return Err(Setback::Passing { why: status.to_string(), pause });
        }
        status => return Err(Setback::Final(status.to_string())),
    }

    let (mut body, mut chunk) = (Vec::new(), vec![0; 1 << 16]);
    loop {
        if is_larger(&response, &body, mebibytes << 20) {
            return Err(Setback::Final(format!("the reply is larger than {mebibytes} MiB")));
        }
        let earned = Duration::from_secs(body.len() as u64 / FEWEST_BYTES_PER_SECOND);
        if start.elapsed() > TRANSFER_LIMIT.min(limit + earned) {
            return Err(Setback::TimedOut);
        }
        match response.read(&mut chunk) {
            Ok(0) => break,
            Ok(length) => body.extend(&chunk[..length]),
            Err(_) => return Err(interrupted("the reply was cut short".to_owned())),
        }
    }
    let (url, headers) = (response.url().clone(), response.headers().clone());
    Ok(Some(Reply { url, link: link.clone(), headers, body }))
}

fn is_larger(response: &Response, so_far: &[u8], bytes: u64) -> bool {
    response.content_length() > Some(bytes) || so_far.len() as u64 > bytes
}

/// All that our clients have in common, which is all but whom they trust.
pub(super) fn client_builder() -> ClientBuilder {
    #[allow(deprecated, reason = "ring is the provider that builds with nothing but a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("rules_terraform/", env!("CARGO_PKG_VERSION")))
        .timeout(outages::timeout())
        .referer(false)
}

fn new_client() -> Result<Client, Problem> {
    client_builder().tls_certs_merge(authorities::also_trusted()?).build().map_err(|error| {
        Problem::from(error)
            .context("cannot set up HTTPS")
            .fix("install the system's CA certificates, or set SSL_CERT_FILE")
    })
}

fn is_refused(error: &(dyn std::error::Error + 'static)) -> bool {
    let kind = error.downcast_ref().map(std::io::Error::kind);
    kind == Some(std::io::ErrorKind::ConnectionRefused) || error.source().is_some_and(is_refused)
}

/// A refusal may then be the proxy's, which says nothing of the host.
fn may_use_proxy(url: &Url) -> bool {
    let is_proxy = |name: &str| ["http_proxy", "https_proxy", "all_proxy"].contains(&name);
    !matches!(url.host_str(), Some("127.0.0.1" | "localhost"))
        && std::env::vars_os().any(|(name, _)| is_proxy(&name.to_string_lossy().to_lowercase()))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date =
        || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn causes(error: reqwest::Error, link: &Link) -> String {
    let host = error.url().and_then(Url::host_str).map(str::to_owned);
    let text = Problem::from(error.without_url()).text();
    match host {
        // The error for a wrong certificate names the host.
        Some(host) if link.is_secret() => text.replace(&host, "<host>"),
        _ => text,
    }
}
