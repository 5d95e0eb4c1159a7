use serde::{Deserialize, Serialize};
use std::fmt;
use tf_address::SafeUrl;
use tf_base::{Result, problem};
use url::Url;

/// A URL to get, how to log in there, and whether a message may name it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub url: SafeUrl,
    /// The registry whose token goes with the request. Without one, the login comes from the URL or
    /// from `.netrc`.
    pub token_host: Option<String>,
    is_secret: bool,
}

impl Link {
    /// One that the user wrote, or that we made up from what they wrote.
    pub fn written(url: SafeUrl) -> Self {
        Self { url, token_host: None, is_secret: false }
    }

    /// One that a server named. Any part of it may be a signature.
    pub fn received(url: SafeUrl) -> Self {
        Self { is_secret: !url.is_on_public_site(), url, token_host: None }
    }

    /// Part of the API of a registry or a mirror.
    pub fn api(url: &Url, host: &str) -> Self {
        Self { token_host: Some(host.to_owned()), ..Self::written(SafeUrl::new(url.as_str())) }
    }

    pub fn parse(&self) -> Result<Url> {
        Url::parse(self.url.expose()).map_err(|why| problem!("{self} is not a URL: {why}"))
    }

    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    /// Whether the request needs a token, or a message would have to leave out some of the URL.
    pub fn may_hold_secret(&self) -> bool {
        self.token_host.is_some() || self.is_secret || !self.url.is_public()
    }

    /// Bazel refuses plain HTTP without a checksum.
    pub fn needs_checksum(&self) -> bool {
        self.url.expose().to_ascii_lowercase().starts_with("http:")
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_secret {
            f.write_str("the location that the server named")
        } else {
            self.url.fmt(f)
        }
    }
}
