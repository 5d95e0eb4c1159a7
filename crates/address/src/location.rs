//! Addresses of module packages outside a registry, as the engines read them.

use crate::{Checksum, EngineSource, GitSource, SafeUrl, module::clean_subdir};
use serde::Serialize;
use tf_base::{Context, Result, digest, problem};
use url::{Url, form_urlencoded};

/// A package, and the module's directory inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub package: Package,
    pub subdir: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Package {
    Git(GitSource),
    /// A zip, or a tar with any compression.
    Archive {
        url: SafeUrl,
        checksum: Option<Checksum>,
    },
    /// An HTTP URL that answers with the address of the package, in `X-Terraform-Get`.
    Redirect(SafeUrl),
    /// Any other address. The engine fetches it, or says what is wrong with it.
    ForEngine(EngineSource),
}

const ARCHIVE_EXTENSIONS: [&str; 9] =
    ["tar", "tar.bz2", "tar.gz", "tar.tbz2", "tar.xz", "tbz2", "tgz", "txz", "zip"];

/// Without `tar.` before it, each of these stands for a single file.
const COMPRESSIONS: [&str; 3] = ["bz2", "gz", "xz"];

impl Location {
    pub fn parse(source: &str) -> Result<Self> {
        Self::read(source)
            .with_context(|| format!("{:?} is not a module source", SafeUrl::new(source)))
    }

    /// Its errors quote no part of the address, which a login may spill into.
    pub fn read(source: &str) -> Result<Self> {
        let (getter, address) = match source.split_once("::") {
            Some((getter, rest)) if getter.chars().all(|c| c.is_ascii_alphanumeric()) => {
                (getter, rest)
            }
            _ => ("", source),
        };
        let (address, query) = address.split_once('?').unwrap_or((address, ""));
        let path_start = address.find("://").map_or(0, |at| at + 3);
        let (address, subdir) = match address[path_start..].find("//") {
            Some(at) => (&address[..path_start + at], &address[path_start + at + 2..]),
            None => (address, ""),
        };
        let mut subdir = subdir.to_owned();
        let scheme = address.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());

        let for_engine = || -> Result<Package> {
            // The engine's own error would quote a password that has spilled into the port.
            if matches!(scheme.as_deref(), Some("http" | "https" | "ssh")) {
                Url::parse(address).map_err(|why| problem!("it is not a URL: {why}"))?;
            }
            Ok(Package::ForEngine(EngineSource::new(getter, address, query)))
        };
        let package = match (getter, scheme.as_deref()) {
            // The engines clone the repository that the path leads into, and unpack that one file.
            ("git", _) if is_named_like_archive(address) => for_engine()?,
            ("" | "git", None) if address.starts_with("github.com/") => {
                let parts: Vec<_> = address.splitn(4, '/').collect();
                let [_, owner, repository, inside @ ..] = &parts[..] else {
                    return Err(problem!("one on GitHub looks like github.com/owner/repository"));
                };
                subdir = format!("{}/{subdir}", inside.concat());
                hosted_git(&format!("github.com/{owner}/{repository}"), query)?
            }
            ("" | "git", None) if address.starts_with("bitbucket.org/") => {
                hosted_git(address, query)?
            }
            ("git", None) if address.starts_with('/') => git(&format!("file://{address}"), query)?,
            ("git", None) if is_scp_like(address) => git(address, query)?,
            ("", None) if is_scp_like(address) && address.starts_with("git@") => {
                git(address, query)?
            }
            ("git", Some(scheme)) | ("", Some(scheme @ "git")) => {
                // Git knows a scheme only in lower case, which is how the engines pass it on.
                git(&format!("{scheme}{}", &address[scheme.len()..]), query)?
            }
            ("" | "http" | "https", Some("https" | "http")) => http(address, query)?,
            ("", None) if !is_other_shorthand(address) => {
                return Err(problem!(
                    "a local path starts with ./ or ../, and a registry address looks like \
                     namespace/name/system"
                ));
            }
            _ => for_engine()?,
        };
        Ok(Self { package, subdir: clean_subdir(&subdir)? })
    }
}

impl Package {
    /// Whether it is one archive at a URL or in a bucket.
    pub fn is_published_archive(&self) -> bool {
        match self {
            Self::Archive { .. } => true,
            Self::ForEngine(source) => source.is_published_archive(),
            Self::Git(_) | Self::Redirect(_) => false,
        }
    }

    /// Its key among the pins, which must never change. A query may choose the content, and may as well
    /// be a secret, so only its digest is part of the key.
    pub fn key(&self) -> String {
        let with_query = |url: &SafeUrl, checksum: &str| match url
            .expose()
            .split_once('?')
            .map_or("", |(_, query)| query)
        {
            "" if checksum.is_empty() => url.identity(),
            query => format!("{}#{}", url.identity(), digest::fingerprint(&[query, checksum])),
        };
        match self {
            Self::Git(source) => {
                let mut key = format!("git::{}", source.remote.identity());
                if let Some(reference) = &source.reference {
                    key += &format!("?ref={reference}");
                }
                if let Some(query) = source.other_parameters() {
                    key += &format!("#{}", digest::fingerprint(&[&query]));
                }
                key
            }
            Self::Archive { url, checksum: None } => with_query(url, ""),
            Self::Archive { url, checksum: Some(Checksum::Digest(digest)) } => {
                with_query(url, &digest.hex)
            }
            Self::Archive { url, checksum: Some(Checksum::File(list)) } => {
                with_query(url, list.expose())
            }
            Self::Redirect(url) => format!("redirect::{}", with_query(url, "")),
            Self::ForEngine(source) => source.key(),
        }
    }
}

/// To the engines a plain tar is no archive.
pub(crate) fn is_named_like_archive(address: &str) -> bool {
    let mut extensions = ARCHIVE_EXTENSIONS.iter().filter(|extension| **extension != "tar");
    extensions.any(|extension| address.ends_with(&format!(".{extension}")))
}

fn is_other_shorthand(address: &str) -> bool {
    let host = address.split('/').next().unwrap_or("");
    address.starts_with('/') || (host.contains('.') && address.contains('/')) || host.contains(':')
}

fn is_scp_like(address: &str) -> bool {
    address.split_once(':').is_some_and(|(login, _)| !login.contains('/') && login.len() > 1)
}

fn hosted_git(address: &str, query: &str) -> Result<Package> {
    git(&format!("https://{}.git", address.trim_end_matches(".git")), query)
}

fn git(remote: &str, query: &str) -> Result<Package> {
    if form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name == "checksum") {
        return Err(problem!("only an archive takes a checksum"));
    }
    GitSource::parse(remote, query).map(Package::Git)
}

fn http(address: &str, query: &str) -> Result<Package> {
    let parsed = Url::parse(address).map_err(|why| problem!("it is not a URL: {why}"))?;
    let (mut format, mut checksum) = (None, None);
    // The other parameters pass through as written, because a signature may cover their spelling.
    let mut kept = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match form_urlencoded::parse(parameter.as_bytes()).next() {
            Some((name, value)) if name == "archive" && !value.is_empty() => {
                format.get_or_insert(value);
            }
            Some((name, value)) if name == "checksum" => {
                if checksum.is_none() && !value.is_empty() {
                    checksum = Some(Checksum::parse(&value)?);
                }
            }
            _ => kept.push(parameter),
        }
    }
    let url = if kept.is_empty() {
        SafeUrl::new(address)
    } else {
        SafeUrl::new(format!("{address}?{}", kept.join("&")))
    };
    let is_named = |extension: &&str| match &format {
        Some(format) => format == extension,
        None => parsed.path().ends_with(&format!(".{extension}")),
    };
    if ARCHIVE_EXTENSIONS.iter().any(is_named) {
        Ok(Package::Archive { url, checksum })
    } else if COMPRESSIONS.iter().any(is_named) {
        Err(problem!("it names one compressed file, and a module needs a zip or a tar archive"))
    } else if checksum.is_some() {
        Err(problem!("only an archive takes a checksum, so add archive=zip or another format"))
    } else {
        Ok(Package::Redirect(url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(source: &str) -> String {
        let Ok(Location { package, subdir }) = Location::parse(source) else {
            return "invalid".to_owned();
        };
        match package {
            Package::Git(git) => {
                let reference = git.reference.clone().unwrap_or_default();
                format!("git {} @{reference} /{subdir}", git.url().expose())
            }
            Package::Archive { url, .. } => format!("archive {} /{subdir}", url.expose()),
            Package::Redirect(url) => format!("redirect {} /{subdir}", url.expose()),
            Package::ForEngine(source) => format!("engine {} /{subdir}", source.address().expose()),
        }
    }

    #[test]
    fn reads_every_spelling() {
        for (source, expected) in [
            ("github.com/o/r//sub?ref=v1", "git https://github.com/o/r.git @v1 /sub"),
            ("github.com/o/r/sub?ref=v1", "git https://github.com/o/r.git @v1 /sub"),
            ("github.com/o/r.git//?ref=a/b", "git https://github.com/o/r.git @a/b /"),
            ("git::github.com/o/r", "git https://github.com/o/r.git @ /"),
            ("bitbucket.org/o/r//sub?ref=v1", "git https://bitbucket.org/o/r.git @v1 /sub"),
            ("git@h.test:o/r.git//s?ref=a%2Fb&depth=1", "git ssh://git@h.test/o/r.git @a/b /s"),
            ("git::git@h.test:/o/r?ref=a&ref=b", "git ssh://git@h.test/o/r @a /"),
            ("git::alias:o/r", "git alias:o/r @ /"),
            ("git::ssh://git@h:2222/r.git?ref=tags/1", "git ssh://git@h:2222/r.git @tags/1 /"),
            ("git::ssh://git@[::1]/r?sshkey=abc", "git ssh://git@[::1]/r @ /"),
            ("git::codecommit::eu-west-1://r", "git codecommit::eu-west-1://r @ /"),
            ("git::https://h/r.git?ref=v1//sub", "git https://h/r.git @v1//sub /"),
            ("git::https://h/r?z=1&ref=v1~2&a=2", "git https://h/r?a=2&z=1 @v1~2 /"),
            ("git::file:///srv/r//a/../b", "git file:///srv/r @ /b"),
            ("git::https://u:-p@h/r", "git https://u:-p@h/r @ /"),
            ("git::HTTPS://h/R.git", "git https://h/R.git @ /"),
            ("git::/srv/r", "git file:///srv/r @ /"),
            ("https://h/m.zip//sub", "archive https://h/m.zip /sub"),
            ("HTTPS://h/m.tar.xz#top", "archive HTTPS://h/m.tar.xz#top /"),
            ("https://h/m?sig=a%2Bb&archive=tar.gz", "archive https://h/m?sig=a%2Bb /"),
            ("https://h/module//sub", "redirect https://h/module /sub"),
            ("https://h/m.zip?archive=false", "redirect https://h/m.zip /"),
            (
                "s3::https://s3.test/b/m.zip//sub?version=1",
                "engine s3::https://s3.test/b/m.zip?version=1 /sub",
            ),
            ("gcs::https://g.test/m.zip", "engine gcs::https://g.test/m.zip /"),
            ("oci://h/m", "engine oci://h/m /"),
            ("/abs/m//sub", "engine /abs/m /sub"),
            ("git::https://h/r/m.zip?ref=v1", "engine git::https://h/r/m.zip?ref=v1 /"),
            ("modules/vpc", "invalid"),
            ("github.com/o", "invalid"),
            ("git::ssh://git@h:o/r", "invalid"),
            ("https://h/main.tf.gz", "invalid"),
            ("https://h/m.zip?checksum=crc:12", "invalid"),
        ] {
            assert_eq!(describe(source), expected, "{source}");
        }
    }

    #[test]
    fn nothing_becomes_a_git_option_or_a_command() {
        for source in [
            "git::--upload-pack=touch:x",
            "git::ssh://-oProxyCommand=x/r",
            "git::ssh://git@-oProxyCommand=x/r",
            "git@h:-x",
            "git::ext::sh -c x",
            "git::https://h/r?ref=--upload-pack=x",
            "git::https://h/r?ref=%2D%2Dx",
            "git::https://h/r?ref=a:b",
        ] {
            assert_eq!(describe(source), "invalid", "{source}");
        }
    }

    #[test]
    fn an_error_holds_no_part_of_a_login() {
        for start in ["https://", "git::https://", "hg::https://", "s3::https://"] {
            for password in ["ab/Hunter", "Hunter?ab", "Hunter#ab", "Hunter//.."] {
                let source = format!("{start}user:{password}@h.test/r.zip");
                let message = Location::parse(&source).unwrap_err().to_string();
                assert!(!message.contains("Hunter"), "{message}");
            }
        }
    }
}
