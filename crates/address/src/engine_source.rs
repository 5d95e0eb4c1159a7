//! The address of a package that the engine has to fetch for us: a bucket, an OCI artifact, a
//! Mercurial repository, an absolute path, or an archive in git.

use crate::{SafeUrl, location::is_named_like_archive};
use serde::Serialize;
use tf_base::digest;
use url::form_urlencoded;

/// As it was written, without the subdirectory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EngineSource(SafeUrl);

/// These only log in. They choose no content, so a new key moves no pin.
const LOGIN_PARAMETERS: [&str; 4] =
    ["aws_access_key_id", "aws_access_key_secret", "aws_access_token", "sshkey"];

impl EngineSource {
    pub(crate) fn new(getter: &str, address: &str, query: &str) -> Self {
        let mut text = address.to_owned();
        if !getter.is_empty() {
            text = format!("{getter}::{text}");
        }
        if !query.is_empty() {
            text = format!("{text}?{query}");
        }
        Self(SafeUrl::new(text))
    }

    pub fn address(&self) -> &SafeUrl {
        &self.0
    }

    /// The URL that follows `s3::` or the like. It may hold secrets.
    pub fn without_getter(&self) -> &str {
        let text = self.0.expose();
        text.split_once("::")
            .filter(|(getter, _)| !getter.contains('/'))
            .map_or(text, |(_, url)| url)
    }

    /// Whether it is one archive in a bucket.
    pub(crate) fn is_published_archive(&self) -> bool {
        let (base, query) = self.parts();
        let has_format = query.split('&').any(|parameter| parameter.starts_with("archive="));
        is_bucket(base) && (has_format || is_named_like_archive(base))
    }

    /// Whether the engine leaves a clone, whose history differs from one time to the next.
    pub fn is_repository(&self) -> bool {
        let base = self.parts().0;
        (base.starts_with("hg:") || base.starts_with("git:")) && !is_named_like_archive(base)
    }

    /// The repository and the tag, if it is a tag in an OCI registry.
    pub fn oci_tag(&self) -> Option<(&str, &str)> {
        let (base, query) = self.parts();
        Some((base.strip_prefix("oci://")?, query.strip_prefix("tag=")?))
    }

    /// The source of a module in this package.
    pub fn with_subdir(&self, subdir: &str) -> SafeUrl {
        let (base, query) = self.parts();
        let mut package = base.trim_end_matches('/').to_owned();
        // A slash at the end would become a part of the `//`. In a bucket it keeps `vpc/` from also
        // meaning `vpc-old/`.
        if base.ends_with('/') && is_bucket(base) {
            package += "%2F";
        }
        let mark = if query.is_empty() { "" } else { "?" };
        SafeUrl::new(format!("{package}//{subdir}{mark}{query}"))
    }

    /// Whether it is a file or a directory on this machine.
    pub fn is_local(&self) -> bool {
        let text = self.0.expose();
        let has_drive = text.as_bytes().get(1) == Some(&b':');
        text.starts_with('/') || text.starts_with("file:") || has_drive
    }

    /// Each key and password in it, both as written and decoded.
    pub fn secrets(&self) -> Vec<String> {
        let (base, query) = self.parts();
        let mut secrets = Vec::new();
        for parameter in query.split('&').filter(|parameter| is_login(parameter)) {
            secrets.extend(parameter.split_once('=').map(|(_, value)| value.to_owned()));
            let decoded = form_urlencoded::parse(parameter.as_bytes());
            secrets.extend(decoded.map(|(_, value)| value.into_owned()));
        }
        if let Some((_, rest)) = base.split_once("://")
            && let Some((login, _)) = rest.rsplit_once('@')
            && let Some((_, password)) = login.split_once(':')
        {
            secrets.push(password.to_owned());
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets
    }

    /// A parameter that is not known to be harmless may choose the content, so its digest is a part.
    pub(crate) fn key(&self) -> String {
        let identity = self.0.identity();
        let shown = identity.split_once('?').map_or("", |(_, query)| query);
        let mut hidden: Vec<_> = self.parts().1.split('&').collect();
        hidden.retain(|parameter| {
            !parameter.is_empty()
                && !is_login(parameter)
                && !shown.split('&').any(|other| other == *parameter)
        });
        if hidden.is_empty() {
            return identity;
        }
        format!("{identity}#{}", digest::fingerprint(&hidden))
    }

    fn parts(&self) -> (&str, &str) {
        let text = self.0.expose();
        text.split_once('?').unwrap_or((text, ""))
    }
}

pub(crate) fn is_bucket(address: &str) -> bool {
    let has_host = [".amazonaws.com/", ".googleapis.com/"].iter().any(|it| address.contains(it));
    address.starts_with("s3:")
        || address.starts_with("gcs:")
        || (has_host && !address.contains(':'))
}

fn is_login(parameter: &str) -> bool {
    parameter.split_once('=').is_some_and(|(name, _)| LOGIN_PARAMETERS.contains(&name))
}

#[cfg(test)]
mod tests {
    use crate::{Location, SafeUrl};

    fn key(source: &str) -> String {
        Location::parse(source).unwrap().package.key()
    }

    #[test]
    fn the_host_can_be_told_from_an_address_with_a_getter() {
        let source = super::EngineSource::new("s3", "http://[::1]:9/b/k", "");
        assert_eq!(source.without_getter(), "http://[::1]:9/b/k");
        assert_eq!(
            super::EngineSource::new("", "oci://[::1]/m", "").without_getter(),
            "oci://[::1]/m"
        );
    }

    #[test]
    fn a_key_has_what_chooses_the_content_and_nothing_of_a_login() {
        let login = "aws_access_key_id=Hunter&aws_access_key_secret=Hunter&aws_access_token=Hunter";
        for (source, expected) in [
            (
                format!("s3::https://h/b/k.zip//m?{login}&version=2"),
                "s3::https://h/b/k.zip?version=2",
            ),
            (
                format!("b.s3-eu.amazonaws.com/k?region=eu&{login}"),
                "b.s3-eu.amazonaws.com/k?region=eu",
            ),
            ("hg::https://u:Hunter@h.test/r?rev=v1".to_owned(), "hg::https://h.test/r?rev=v1"),
            ("oci://h/m?tag=v1".to_owned(), "oci://h/m?tag=v1"),
            (
                "git::ssh://git@h/r/m.zip?sshkey=Hunter&ref=v1".to_owned(),
                "git::ssh://git@h/r/m.zip?ref=v1",
            ),
        ] {
            assert_eq!(key(&source), expected);
            assert!(!SafeUrl::new(source).to_string().contains("Hunter"));
        }
        assert_ne!(key("hg::https://h/r?other=1"), key("hg::https://h/r?other=2"));
    }
}
