//! The address of a git repository, and the revision that a module source asks for.

use crate::SafeUrl;
use serde::Serialize;
use tf_base::{Result, problem};
use url::{Url, form_urlencoded};

/// Neither the remote nor the reference starts with a dash, so git cannot take one for an option.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GitSource {
    /// As it was written, without its query.
    pub remote: SafeUrl,
    /// Absent for the default branch.
    pub reference: Option<String>,
    /// From the `?` on. It may hold a token or a private key.
    query: SafeUrl,
}

/// The parameters that the engines use themselves. Git gets the others as part of the URL.
const OWN_PARAMETERS: [&str; 4] = ["archive", "depth", "ref", "sshkey"];

impl GitSource {
    pub(crate) fn parse(remote: &str, query: &str) -> Result<Self> {
        let (scheme, after_scheme) = remote.split_once("://").unwrap_or(("", remote));
        // Over HTTP no part becomes an argument, and a password may well start with a dash.
        let is_http = matches!(scheme, "http" | "https");
        let looks_like_option = !is_http
            && (scheme.starts_with('-')
                || after_scheme.split(['@', ':']).any(|part| part.starts_with('-')));
        // These two transports take a command or a file descriptor from the address.
        let is_command = remote.starts_with("ext::") || remote.starts_with("fd::");
        if looks_like_option || is_command || remote.contains(char::is_control) {
            return Err(problem!("it is not a git remote"));
        }
        if ["http://", "https://", "ssh://"].iter().any(|scheme| remote.starts_with(scheme)) {
            Url::parse(remote).map_err(|why| problem!("it is not a URL: {why}"))?;
        }
        let mut source = Self {
            remote: SafeUrl::new(remote),
            reference: None,
            query: SafeUrl::new(format!("?{query}")),
        };
        source.reference = source.parameter("ref");
        match &source.reference {
            Some(name) if !is_revision(name) => {
                Err(problem!("{name:?} is not the name of a tag, branch or commit"))
            }
            _ => Ok(source),
        }
    }

    /// What the engines hand to git. They turn `git@host:path` into an `ssh://` URL first, and git's
    /// `insteadOf` rules are written for that.
    pub fn url(&self) -> SafeUrl {
        let remote = self.remote.expose();
        let url = match remote.split_once(':') {
            Some((login, path)) if login.contains('@') && !login.contains('/') => {
                format!("ssh://{login}/{}", path.strip_prefix('/').unwrap_or(path))
            }
            _ => remote.to_owned(),
        };
        match self.other_parameters() {
            Some(query) => SafeUrl::new(format!("{url}?{query}")),
            None => SafeUrl::new(url),
        }
    }

    pub fn is_shallow(&self) -> bool {
        self.parameter("depth")
            .is_some_and(|depth| depth.parse::<u32>().is_ok_and(|depth| depth > 0))
    }

    /// A private key, in base64.
    pub fn ssh_key(&self) -> Option<String> {
        self.parameter("sshkey")
    }

    /// The query that stays in the URL, sorted as the engines sort it.
    pub fn other_parameters(&self) -> Option<String> {
        let mut others: Vec<_> =
            self.parameters().filter(|(name, _)| !OWN_PARAMETERS.contains(&&**name)).collect();
        if others.is_empty() {
            return None;
        }
        others.sort_by(|a, b| a.0.cmp(&b.0));
        Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish())
    }

    fn parameter(&self, wanted: &str) -> Option<String> {
        let (_, value) = self.parameters().find(|(name, _)| name == wanted)?;
        Some(value.into_owned()).filter(|value| !value.is_empty())
    }

    fn parameters(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(self.query.expose().trim_start_matches('?').as_bytes())
    }
}

/// A name, which may be followed by steps to an ancestor, as in `v1~2`.
fn is_revision(name: &str) -> bool {
    !name.starts_with(['-', '/', '+', '^', '~'])
        && !name.contains("..")
        && !name.contains("@{")
        && !name.contains(|c: char| c.is_control() || " :?*[\\".contains(c))
}
