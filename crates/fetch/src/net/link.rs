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
    /// The OCI repository whose login goes with it instead.
    pub oci_repository: Option<String>,
    is_secret: bool,
}

impl Link {
    /// One that the user wrote, or that we made up from what they wrote.
    pub fn written(url: SafeUrl) -> Self {
        Self { url, token_host: None, oci_repository: None, is_secret: false }
    }

    /// One that a server named. Any part of it may be a signature.
    pub fn received(url: SafeUrl) -> Self {
        Self { is_secret: !url.is_on_public_site(), ..Self::written(url) }
    }

    /// Part of the API of a registry or a mirror.
    pub fn api(url: &Url, host: &str) -> Self {
        Self { token_host: Some(host.to_owned()), ..Self::written(SafeUrl::new(url.as_str())) }
    }

    pub fn in_oci_repository(url: SafeUrl, repository: &str) -> Self {
        Self { oci_repository: Some(repository.to_owned()), ..Self::written(url) }
    }

    pub fn parse(&self) -> Result<Url> {
        Url::parse(self.url.expose()).map_err(|why| problem!("{self} is not a URL: {why}"))
    }

    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    /// Whether the request needs a token, or its URL may hold one outside the login, which is passed
    /// apart. A URL that a server has named can have it in the path. One that only names a file must
    /// still reach Bazel, for the sake of the user's rules for downloads.
    pub fn may_hold_secret(&self) -> bool {
        let after_host = self.url.expose().splitn(4, '/').nth(3).unwrap_or("");
        self.token_host.is_some()
            || self.oci_repository.is_some()
            || after_host.contains('?')
            || (self.is_secret && has_random_part(after_host))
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

/// A name has few digits and capitals, and a signature that nobody could guess has many.
fn has_random_part(path: &str) -> bool {
    path.split(['/', '.']).any(|part| {
        let unusual = part.chars().filter(|c| c.is_ascii_digit() || c.is_ascii_uppercase());
        part.len() >= 16 && unusual.count() >= 5
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_url_that_may_be_signed_is_kept_from_bazel() {
        for (path, may_be_signed) in [
            ("acme/auth0/terraform-provider-auth0_1.20.10_linux_amd64.zip", false),
            ("modules/vpc/5.21.0.tar.gz", false),
            ("modules/vpc.tar.gz?sig=a", true),
            ("v1/object/dmF1bHQ6djM6c2lnbmVkLXRva2Vu", true),
            ("3f2504e0-4f89-41d3-9a0c-0305e82c3301/vpc.zip", true),
        ] {
            let link = Link::received(SafeUrl::new(format!("https://files.test/{path}")));
            assert_eq!(link.may_hold_secret(), may_be_signed, "{path}");
        }
    }
}
