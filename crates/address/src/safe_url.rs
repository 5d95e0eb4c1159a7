use crate::engine_source::is_bucket;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Where the public registries send their clients. None puts a secret in a path.
const PUBLIC_SITES: [&str; 4] =
    ["api.github.com", "codeload.github.com", "github.com", "releases.hashicorp.com"];

/// A URL or a module source that may hold a login, a token or a signature.
///
/// Printing it, with `{}` or `{:?}`, leaves those out. Only [`SafeUrl::expose`] and serialising give
/// the whole text, so check [`SafeUrl::is_public`] before it goes into a file that users keep.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SafeUrl(String);

impl SafeUrl {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The whole text, for the program that has to use it. Never put this in a message.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether printing it hides nothing.
    pub fn is_public(&self) -> bool {
        redact(&self.0) == self.0
    }

    /// Whether anyone may know this place to download from. A signature can be any part of a URL, even
    /// its host, so only plain URLs on a few sites are known to have none.
    pub fn is_on_public_site(&self) -> bool {
        let is_on = |site: &&str| self.0.starts_with(&format!("https://{site}/"));
        PUBLIC_SITES.iter().any(is_on) && !self.0.contains(['?', '#'])
    }

    /// The address without its login and its query's secrets. Unlike the printed form, it tells any
    /// two hosts and paths apart. Pins are stored under it, so it must never change.
    pub fn identity(&self) -> String {
        without_login_and_query(&self.0)
    }
}

impl fmt::Display for SafeUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redact(&self.0))
    }
}

impl fmt::Debug for SafeUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", redact(&self.0))
    }
}

fn redact(address: &str) -> String {
    match address.split_once("://") {
        Some((scheme, rest)) if may_hide_a_login(rest) => format!("{scheme}://<hidden>"),
        Some(_) => without_login_and_query(address),
        // As in `user:password@host:path`.
        None => match address.rsplit_once("::").map_or(address, |(_, rest)| rest).split_once('@') {
            Some((login, _)) if login.contains(':') && !login.contains('?') => {
                "<hidden>".to_owned()
            }
            _ => without_login_and_query(address),
        },
    }
}

/// A password may hold a `/`, `?` or `#` that should have been escaped. What looks like the host
/// and the path is then part of the login. `rest` follows the scheme.
fn may_hide_a_login(rest: &str) -> bool {
    let (authority, after) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    if authority.is_empty() || authority.starts_with('[') || !after.contains('@') {
        return false;
    }
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (name, port) = host.split_once(':').unwrap_or((host, "0"));
    let is_host = (name.contains('.') || name == "localhost") && port.parse::<u16>().is_ok();
    !is_host || login.contains(':')
}

/// Keeps only the query parameters that cannot be secrets.
fn without_login_and_query(address: &str) -> String {
    let (base, query) = address.split_once('?').unwrap_or((address, ""));
    let mut clean = match base.split_once("://") {
        Some((scheme, rest)) => {
            let authority = rest.split('/').next().unwrap_or("");
            match authority.rsplit_once('@') {
                // An SSH user name is no secret. Over HTTP a token often stands in its place.
                Some((login, _)) if login.contains(':') || !scheme.ends_with("ssh") => {
                    format!("{scheme}://{}", &rest[login.len() + 1..])
                }
                _ => base.to_owned(),
            }
        }
        None => base.to_owned(),
    };
    let is_shown = |parameter: &&str| is_harmless(parameter) || chooses_content(base, parameter);
    let harmless: Vec<_> = query.split('&').filter(is_shown).collect();
    if !harmless.is_empty() {
        clean = format!("{clean}?{}", harmless.join("&"));
    }
    clean
}

fn is_harmless(parameter: &str) -> bool {
    match parameter.split_once('=') {
        Some(("ref" | "depth" | "archive", _)) => true,
        // It may be the URL of a list of checksums, with secrets of its own.
        Some(("checksum", _)) => {
            url::form_urlencoded::parse(parameter.as_bytes()).all(|(_, value)| {
                value.strip_prefix("file:").is_none_or(|list| !list.contains(['?', '@']))
            })
        }
        _ => false,
    }
}

/// Whether the engines give the parameter a meaning for this kind of source. In a plain URL it could
/// be anything.
fn chooses_content(base: &str, parameter: &str) -> bool {
    match parameter.split_once('=') {
        Some(("aws_profile" | "region" | "version", _)) => is_bucket(base),
        Some(("digest" | "tag", _)) => base.starts_with("oci:"),
        Some(("rev", _)) => base.starts_with("hg:"),
        _ => false,
    }
}

/// Another program's message on one line, with every URL in it redacted.
pub fn redact_message(text: &str) -> String {
    let words = text.split_whitespace().map(|word| {
        if !word.contains("://") {
            return word.to_owned();
        }
        // The quote that closes a URL is no part of its query.
        let url = word.trim_end_matches(['"', '\'', ':', ',']);
        redact(url) + &word[url.len()..]
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printing_drops_logins_and_signatures() {
        let url = SafeUrl::new("git::https://u:p@h/r?ref=v1&token=t");
        assert_eq!(
            format!("{url} {url:?}"),
            r#"git::https://h/r?ref=v1 "git::https://h/r?ref=v1""#
        );
        assert!(!url.is_public() && url.expose().ends_with("token=t"));
        assert_eq!(SafeUrl::new("https://token@h/m.zip?X-Sig=1").to_string(), "https://h/m.zip");
        assert!(SafeUrl::new("git::ssh://git@h/r.git?ref=v1").is_public());
    }

    #[test]
    fn a_message_keeps_the_quote_after_a_url() {
        let said = redact_message("GET \"https://h.test/token?key=Hunter\": 401");
        assert_eq!(said, "GET \"https://h.test/token\": 401");
    }

    #[test]
    fn the_address_of_a_list_of_checksums_is_hidden_if_it_may_hold_a_secret() {
        for list in [
            "https://u:Hunter@h.test/s",
            "https://h.test/s?token=Hunter",
            "https%3A%2F%2Fu%3AHunter%40h.test",
        ] {
            let url = SafeUrl::new(format!("https://h.test/m.zip?checksum=file:{list}"));
            assert_eq!(url.to_string(), "https://h.test/m.zip");
        }
        assert!(SafeUrl::new("https://h.test/m.zip?checksum=file:https://h.test/s").is_public());
    }

    #[test]
    fn a_login_that_should_have_been_escaped_is_hidden() {
        for login in
            ["user:ab/Hunter", "user:1/Hunter", "ab/Hunter", "a.b:Hunter?c", "u:a@b.c/Hunter"]
        {
            let url = SafeUrl::new(format!("git::https://{login}@h.test/r.zip"));
            assert_eq!(url.to_string(), "git::https://<hidden>");
        }
        assert_eq!(SafeUrl::new("git::user:Hunter@h.test:r").to_string(), "<hidden>");
        for plain in ["https://h.test/@scope/m.zip", "file:///a@b", "git::git@h.test:r?ref=a@1"] {
            assert!(SafeUrl::new(plain).is_public(), "{plain}");
        }
    }
}
