use super::Network;
use crate::step::{StepResult, Stop};
use reqwest::{
    StatusCode,
    blocking::{Client, Response},
    header::{HeaderMap, RETRY_AFTER},
};
use serde::de::DeserializeOwned;
use std::{
    io::Read,
    time::{Duration, SystemTime},
};
use tf_address::SafeUrl;
use tf_base::{Problem, Result, text};
use url::Url;

const MAX_REPLY_BYTES: u64 = 32 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Reply {
    /// After redirects.
    url: Url,
    pub headers: HeaderMap,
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

    /// Resolves a URL that the reply holds.
    pub fn join(&self, reference: &str) -> StepResult<Url> {
        let url =
            self.url.join(reference).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| self.unexpected("it names something other than an HTTP URL"))
    }

    pub fn unexpected(&self, why: &str) -> Stop {
        let problem = Problem::new(format!(
            "the reply from {} does not follow the protocol: {why}",
            SafeUrl::new(self.url.as_str())
        ));
        Stop::Transient(
            problem.fix(
                "check that the address is a registry's, and that no proxy answers in its place",
            ),
        )
    }
}

/// Why one attempt failed, and how long the server asks us to wait.
struct Setback {
    why: String,
    pause: Option<Duration>,
}

impl Network<'_> {
    /// Gives `None` for a 404. `host` is whose token goes with the request.
    pub(super) fn get(&self, url: &Url, host: &str) -> StepResult<Option<Reply>> {
        let client = self
            .client
            .get_or_init(new_client)
            .as_ref()
            .map_err(|problem| Stop::Transient(problem.clone()))?;
        let token = self.config()?.token(host);
        let retries = setting("TF_REGISTRY_DISCOVERY_RETRY").unwrap_or(3).min(10);
        let failed =
            |why: &str| Problem::new(format!("GET {} failed: {why}", SafeUrl::new(url.as_str())));
        let mut attempt = 0;
        loop {
            let request = client.get(url.clone());
            let sent = if let Some(token) = token {
                request.bearer_auth(token).send()
            } else {
                request.send()
            };
            let setback = match sent {
                Err(error) => Setback { why: causes(error), pause: None },
                Ok(response) => match response.status() {
                    StatusCode::NOT_FOUND => return Ok(None),
                    status if status.is_success() => match read(response) {
                        Ok(Some(reply)) => return Ok(Some(reply)),
                        Ok(None) => {
                            return Err(Stop::Transient(failed("the reply is larger than 32 MiB")));
                        }
                        Err(error) => Setback { why: error.kind().to_string(), pause: None },
                    },
                    status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                        return Err(Stop::Transient(
                            failed(&status.to_string())
                                .fix(self.token_remedy(host, token.is_some())),
                        ));
                    }
                    status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                        Setback { why: status.to_string(), pause: retry_after(response.headers()) }
                    }
                    status => return Err(Stop::Transient(failed(&status.to_string()))),
                },
            };
            let pause = setback.pause.unwrap_or(FIRST_PAUSE * (1 << attempt.min(6)));
            attempt += 1;
            if attempt > retries || pause > LONGEST_PAUSE {
                let problem = failed(&format!("{} (attempt {attempt})", setback.why));
                return Err(Stop::Transient(problem.fix(
                    "run the command again once the host can be reached; nothing was recorded",
                )));
            }
            std::thread::sleep(pause);
        }
    }

    fn token_remedy(&self, host: &str, has_token: bool) -> String {
        let variable = format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"));
        let state = if has_token { "was refused" } else { "is missing" };
        format!(
            "the token for {host} {state}: run `{} login {host}`, or set {variable}",
            self.engine
        )
    }
}

fn new_client() -> Result<Client, Problem> {
    #[allow(deprecated, reason = "ring is the provider that builds with nothing but a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("rules_terraform/", env!("CARGO_PKG_VERSION")))
        .timeout(Duration::from_secs(
            setting("TF_REGISTRY_CLIENT_TIMEOUT")
                .filter(|&seconds| seconds > 0)
                .unwrap_or(20)
                .into(),
        ))
        .referer(false)
        .build()
        .map_err(|error| {
            Problem::new(format!("cannot set up HTTPS: {}", causes(error)))
                .fix("install the system's CA certificates, or set SSL_CERT_FILE")
        })
}

/// The engines' own variables for retries and the timeout apply to us too.
fn setting(name: &str) -> Option<u32> {
    std::env::var(name).ok()?.parse().ok()
}

/// Gives `None` if the reply is too large.
fn read(response: Response) -> std::io::Result<Option<Reply>> {
    if response.content_length() > Some(MAX_REPLY_BYTES) {
        return Ok(None);
    }
    let mut reply = Reply {
        url: response.url().clone(),
        headers: response.headers().clone(),
        body: Vec::new(),
    };
    let length = response.take(MAX_REPLY_BYTES + 1).read_to_end(&mut reply.body)?;
    Ok((length as u64 <= MAX_REPLY_BYTES).then_some(reply))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date =
        || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn causes(error: reqwest::Error) -> String {
    Problem::from(error.without_url()).text()
}
