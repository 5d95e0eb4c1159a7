//! Addresses of module packages outside a registry: git repositories and archives.

use crate::{SafeUrl, module::clean_subdir};
use serde::Serialize;
use tf_base::{Problem, Result};
use url::Url;

/// A package, and the module's directory inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub package: Package,
    pub subdir: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Package {
    /// `remote` and `reference` never start with a dash, so git cannot take them for options.
    Git {
        remote: SafeUrl,
        reference: Option<String>,
    },
    Archive {
        url: SafeUrl,
        format: ArchiveFormat,
        sha256: Option<String>,
    },
    /// An address that the engines understand and we cannot fetch, with the reason.
    Unsupported(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ArchiveFormat {
    Zip,
    Tar,
    TarGz,
}

const ARCHIVE_EXTENSIONS: [(&str, ArchiveFormat); 4] = [
    ("zip", ArchiveFormat::Zip),
    ("tar", ArchiveFormat::Tar),
    ("tar.gz", ArchiveFormat::TarGz),
    ("tgz", ArchiveFormat::TarGz),
];

impl Location {
    pub fn parse(source: &str) -> Result<Self> {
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
        let scheme = address.split_once("://").map(|(scheme, _)| scheme);

        let package = match (getter, scheme) {
            ("" | "git", None) if address.starts_with("github.com/") => {
                let parts: Vec<_> = address.splitn(4, '/').collect();
                let [_, owner, repository, inside @ ..] = &parts[..] else {
                    return Err(Problem::new(
                        "a GitHub source must look like github.com/owner/repository",
                    ));
                };
                subdir = format!("{}/{subdir}", inside.concat());
                let repository = repository.trim_end_matches(".git");
                git(&format!("https://github.com/{owner}/{repository}.git"), query)?
            }
            ("git", None) if is_scp_like(address) => git(address, query)?,
            ("", None) if is_scp_like(address) && address.starts_with("git@") => {
                git(address, query)?
            }
            ("git", Some("https" | "http" | "ssh" | "git" | "file")) | ("", Some("git")) => {
                git(address, query)?
            }
            ("" | "http" | "https", Some("https" | "http")) => archive(address, query)?,
            ("", None) if !is_other_shorthand(address) => {
                return Err(Problem::new(format!(
                    "{:?} is not a module source: a local path starts with ./ or ../, and a \
                     registry address looks like namespace/name/system",
                    SafeUrl::new(source)
                )));
            }
            ("" | "git", Some(scheme)) => unsupported(&format!("{scheme}:// sources")),
            ("" | "git", None) => {
                unsupported("absolute paths and shorthands other than github.com")
            }
            (getter, _) => unsupported(&format!("{getter}:: sources")),
        };
        Ok(Self { package, subdir: clean_subdir(&subdir)? })
    }
}

fn unsupported(what: &str) -> Package {
    Package::Unsupported(format!("{what} cannot be fetched by these rules"))
}

fn is_other_shorthand(address: &str) -> bool {
    let host = address.split('/').next().unwrap_or("");
    address.starts_with('/') || (host.contains('.') && address.contains('/')) || host.contains(':')
}

fn is_scp_like(address: &str) -> bool {
    address.split_once(':').is_some_and(|(login, _)| !login.contains('/') && login.len() > 1)
}

fn git(remote: &str, query: &str) -> Result<Package> {
    let mut reference = None;
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "ref" if value.is_empty() => reference = None,
            "ref" => reference = Some(value.into_owned()),
            // Only the tree is kept, so the depth of the history changes nothing.
            "depth" => {}
            name => return Ok(unsupported(&format!("git sources with {name}="))),
        }
    }
    let after_scheme = remote.split_once("://").map_or(remote, |(_, rest)| rest);
    let looks_like_option = after_scheme.split(['@', ':']).any(|part| part.starts_with('-'));
    if looks_like_option || remote.contains("::") || remote.contains(char::is_control) {
        return Err(Problem::new(format!("{:?} is not a git remote", SafeUrl::new(remote))));
    }
    if let Some(reference) = reference.as_deref().filter(|name| !is_git_reference(name)) {
        return Err(Problem::new(format!(
            "{reference:?} is not the name of a tag, branch or commit"
        )));
    }
    Ok(Package::Git { remote: SafeUrl::new(remote), reference })
}

fn is_git_reference(name: &str) -> bool {
    !name.starts_with(['-', '/', '+'])
        && !name.contains("..")
        && !name.contains("@{")
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
}

fn archive(address: &str, query: &str) -> Result<Package> {
    Url::parse(address)
        .map_err(|why| Problem::new(format!("{:?} is not a URL: {why}", SafeUrl::new(address))))?;
    let mut format =
        ARCHIVE_EXTENSIONS.iter().find(|(end, _)| address.ends_with(&format!(".{end}")));
    let mut sha256 = None;
    // The other parameters pass through as written, because a signature may cover their spelling.
    let mut kept = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match url::form_urlencoded::parse(parameter.as_bytes()).next() {
            Some((name, value)) if name == "archive" => {
                format = ARCHIVE_EXTENSIONS.iter().find(|(name, _)| *name == value);
            }
            Some((name, value)) if name == "checksum" => {
                let digest = value.strip_prefix("sha256:").unwrap_or(&value);
                if digest.len() != 64 || !digest.bytes().all(|b| b.is_ascii_hexdigit()) {
                    return Ok(unsupported("archives with a checksum other than sha256:<hex>"));
                }
                sha256 = Some(digest.to_ascii_lowercase());
            }
            _ => kept.push(parameter),
        }
    }
    let Some(&(_, format)) = format else {
        return Ok(unsupported("URLs that do not name a zip, tar, tar.gz or tgz archive"));
    };
    let url =
        if kept.is_empty() { address.to_owned() } else { format!("{address}?{}", kept.join("&")) };
    Ok(Package::Archive { url: SafeUrl::new(url), format, sha256 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(source: &str) -> String {
        match Location::parse(source) {
            Ok(Location { package: Package::Git { remote, reference }, subdir }) => {
                format!("git {} @{} /{subdir}", remote.expose(), reference.unwrap_or_default())
            }
            Ok(Location { package: Package::Archive { url, format, .. }, subdir }) => {
                format!("{format:?} {} /{subdir}", url.expose())
            }
            Ok(_) => "unsupported".to_owned(),
            Err(_) => "invalid".to_owned(),
        }
    }

    #[test]
    fn reads_every_spelling() {
        for (source, expected) in [
            ("github.com/o/r//sub?ref=v1", "git https://github.com/o/r.git @v1 /sub"),
            ("github.com/o/r/sub?ref=v1", "git https://github.com/o/r.git @v1 /sub"),
            ("github.com/o/r.git//?ref=a/b", "git https://github.com/o/r.git @a/b /"),
            ("git::github.com/o/r", "git https://github.com/o/r.git @ /"),
            ("git@h.test:o/r.git//s?ref=a%2Fb&depth=1", "git git@h.test:o/r.git @a/b /s"),
            ("git::ssh://git@h:2222/r.git?ref=tags/1", "git ssh://git@h:2222/r.git @tags/1 /"),
            ("git::https://h/r.git?ref=v1//sub", "git https://h/r.git @v1//sub /"),
            ("git::file:///srv/r//a/../b", "git file:///srv/r @ /b"),
            ("https://h/m.zip//sub", "Zip https://h/m.zip /sub"),
            ("https://h/m?sig=a%2Bb&archive=tar.gz", "TarGz https://h/m?sig=a%2Bb /"),
            ("s3::https://s3.test/b/m.zip", "unsupported"),
            ("gcs::https://g.test/m.zip", "unsupported"),
            ("oci://h/m", "unsupported"),
            ("git::ssh://h/r?sshkey=abc", "unsupported"),
            ("https://h/module", "unsupported"),
            ("/abs/m", "unsupported"),
            ("modules/vpc", "invalid"),
            ("github.com/o", "invalid"),
        ] {
            assert_eq!(describe(source), expected, "{source}");
        }
    }

    #[test]
    fn nothing_becomes_a_git_option_or_helper() {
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
}
