//! The `checksum` parameter of an archive's address.

use crate::SafeUrl;
use serde::Serialize;
use std::fmt;
use tf_base::{Result, problem};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Checksum {
    Digest(Digest),
    /// The URL of a list such as `SHA256SUMS`.
    File(SafeUrl),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Digest {
    pub algorithm: Algorithm,
    /// In lower case.
    pub hex: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

/// With its name, and the number of its hex digits.
const ALGORITHMS: [(Algorithm, &str, usize); 4] = [
    (Algorithm::Md5, "md5", 32),
    (Algorithm::Sha1, "sha1", 40),
    (Algorithm::Sha256, "sha256", 64),
    (Algorithm::Sha512, "sha512", 128),
];

impl Checksum {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if let Some(url) = text.strip_prefix("file:") {
            return Ok(Self::File(SafeUrl::new(url)));
        }
        let (name, hex) = text.split_once(':').unwrap_or(("", text));
        let digest = Digest::new(name, hex).ok_or_else(|| {
            problem!("its checksum must be md5:, sha1:, sha256: or sha512: and all the hex digits, or file:<URL>")
        })?;
        Ok(Self::Digest(digest))
    }

    /// The digest, if it is of the one kind that Bazel's downloader can check.
    pub fn sha256(&self) -> Option<&str> {
        match self {
            Self::Digest(Digest { algorithm: Algorithm::Sha256, hex }) => Some(hex),
            _ => None,
        }
    }
}

impl Digest {
    /// With no name, the length tells the algorithm.
    fn new(name: &str, hex: &str) -> Option<Self> {
        let &(algorithm, own_name, _) = ALGORITHMS.iter().find(|row| row.2 == hex.len())?;
        let is_hex = hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hex && (name.is_empty() || name.eq_ignore_ascii_case(own_name)) {
            Some(Self { algorithm, hex: hex.to_ascii_lowercase() })
        } else {
            None
        }
    }

    /// The first digest for the file at `path` in a list, in the style of GNU or of BSD.
    pub fn find_in_list(list: &str, path: &str) -> Option<Self> {
        let names_it = |name: &str| {
            let name = name.trim_start_matches(['*', '?']).trim_start_matches("./");
            path.ends_with(&format!("/{}", name.trim_start_matches('/')))
        };
        list.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [hex] => Self::new("", hex),
            [hex, name] if names_it(name) => Self::new("", hex),
            [algorithm, name, "=", hex] if names_it(name.trim_matches(['(', ')'])) => {
                Self::new(algorithm, hex)
            }
            _ => None,
        })
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = ALGORITHMS.iter().find(|row| row.0 == self.algorithm).map_or("", |row| row.1);
        write!(f, "{name}:{}", self.hex)
    }
}
