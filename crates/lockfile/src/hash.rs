//! The lock's two hash schemes: `zh:` of an archive, `h1:` of what it unpacks to.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use std::collections::BTreeMap;
use tf_base::digest::{self, Digest};

/// Stands in the lock for a provider built in the repository, whose hash changes with each build.
pub const PLACEHOLDER: &str = "h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

pub fn zh(archive: &Digest) -> String {
    format!("zh:{}", hex::encode(archive))
}

/// The hash of a package, given the digest of each file by its `/`-separated path.
pub fn h1(files: &BTreeMap<String, Digest>) -> String {
    let lines = files.iter().map(|(path, digest)| format!("{}  {path}\n", hex::encode(digest)));
    format!("h1:{}", STANDARD.encode(digest::of_bytes(lines.collect::<String>().as_bytes())))
}

/// Whether some package could have this hash, which rules out placeholders and unknown schemes.
pub fn is_real(hash: &str) -> bool {
    let digest = match hash.split_once(':') {
        Some(("zh", digest)) => hex::decode(digest).ok(),
        Some(("h1", digest)) => STANDARD.decode(digest).ok(),
        _ => None,
    };
    digest.is_some_and(|digest| digest.len() == 32) && hash != PLACEHOLDER
}

#[cfg(test)]
mod tests {
    use super::*;

    fn h1_of(files: &[(&str, &str)]) -> String {
        h1(&files
            .iter()
            .map(|(path, text)| (path.to_string(), digest::of_bytes(text.as_bytes())))
            .collect())
    }

    #[test]
    fn h1_equals_what_the_engines_record() {
        assert_eq!(
            h1_of(&[("terraform-provider-a", "hello\n")]),
            "h1:cHkMH5jQrflmH1Bz05cnXNUV13DiW9Uv0RNu9wHUHm4="
        );
        assert_eq!(
            h1_of(&[
                ("terraform-provider-b", "x"),
                ("a/b", "1"),
                ("a.b", "2"),
                ("a-b", ""),
                ("LICENSE", "MIT\n")
            ]),
            "h1:uFgNBwKBsJZ75ob6LH5rfjNmXT6kXonLcEAuAI/x1iU="
        );
        assert_eq!(
            h1_of(&[("terraform-provider-c", "x"), ("docs/r.md", "r\n")]),
            "h1:T7pqKOZT6k0BuOfePTXh6+29q/oX/B7mJpFgx9UZinI="
        );
    }

    #[test]
    fn placeholders_are_not_real() {
        assert!(is_real(&zh(&digest::of_bytes(b"x"))) && is_real(&h1_of(&[])));
        assert!(![PLACEHOLDER, "h1:placeholder", "zh:00", "h9:x", ""].into_iter().any(is_real));
    }
}
