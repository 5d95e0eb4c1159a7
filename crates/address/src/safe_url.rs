use serde::{Deserialize, Serialize};
use std::fmt;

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

/// The address without its login, and without any query parameter that could be a secret.
fn redact(address: &str) -> String {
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
    let is_harmless = |parameter: &&str| {
        matches!(parameter.split_once('='), Some(("ref" | "depth" | "archive" | "checksum", _)))
    };
    let harmless: Vec<_> = query.split('&').filter(is_harmless).collect();
    if !harmless.is_empty() {
        clean = format!("{clean}?{}", harmless.join("&"));
    }
    clean
}

/// Another program's message on one line, with every URL in it redacted.
pub fn redact_message(text: &str) -> String {
    let words = text
        .split_whitespace()
        .map(|word| if word.contains("://") { redact(word) } else { word.to_owned() });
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
}
