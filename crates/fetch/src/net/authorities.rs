//! Private certificate authorities. The engines learn of them from `SSL_CERT_FILE` and `SSL_CERT_DIR`,
//! but Bazel's downloader reads neither.

use super::{Link, Network, http::client_builder};
use crate::step::StepResult;
use reqwest::Certificate;
use std::{
    error::Error,
    path::{Path, PathBuf},
    time::Duration,
};
use tf_base::{Problem, Result, console, digest, files, text};
use url::Url;

/// Where the engines look when `SSL_CERT_DIR` is not set.
const SYSTEM_DIRECTORIES: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/// Bazel tries a refused certificate again and again, for some thirteen seconds. So a host for which
/// it has done that is noted, and for a while its files are not asked of Bazel.
const NOTE_LIFETIME: Duration = Duration::from_secs(60 * 60);

/// A failure that comes sooner may as well be a rule of the user's, about that one URL.
const LONG_WAIT: Duration = Duration::from_secs(10);

pub const REMEDY: &str =
    "if a private authority has signed the host's certificate, name its file in SSL_CERT_FILE";

impl Network<'_> {
    pub(super) fn is_noted_as_private(&self, url: &Url) -> bool {
        let written = self.authority_note(url).metadata().and_then(|note| note.modified());
        are_any_named()
            && matches!(written.map(|time| time.elapsed()), Ok(Ok(age)) if age < NOTE_LIFETIME)
    }

    fn authority_note(&self, url: &Url) -> PathBuf {
        let origin = url.origin().ascii_serialization();
        self.step.notes.join(format!("authority-{}", digest::fingerprint(&[&origin])))
    }

    /// Whether Bazel must have failed for the host's certificate, which the user may trust all the same.
    /// Bazel does not tell us why it failed, so we try with the public authorities alone, as it did.
    pub(super) fn has_private_authority(
        &self,
        url: &Url,
        link: &Link,
        waited: Duration,
    ) -> StepResult<bool> {
        if !are_any_named() {
            return Ok(false);
        }
        self.step.once(&["authority", url.as_str()], || {
            let public = certificates(webpki_root_certs::TLS_SERVER_ROOT_CERTS)?;
            let client = client_builder().tls_certs_only(public).build().map_err(Problem::from)?;
            let limit = self.patience(url.as_str()).limit;
            let outcome = client.head(url.clone()).timeout(limit).send();
            let is_private = outcome.is_err_and(|error| is_about_certificate(&error));
            if is_private {
                console::note(format_args!(
                    "Bazel does not know the certificate authority for {link}, so the rules download it"
                ));
            }
            if is_private && waited > LONG_WAIT {
                files::write(&self.authority_note(url), std::io::empty(), false)?;
            }
            Ok(is_private)
        })
    }
}

fn are_any_named() -> bool {
    ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .iter()
        .any(|name| files::path_from_environment(name).is_some())
}

/// What the engines trust and our TLS library would not. To it, `SSL_CERT_FILE` replaces all that the
/// system has, and its path counts from the directory of the fetch.
pub(super) fn also_trusted() -> Result<Vec<Certificate>> {
    let Some(file) = std::env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty()) else {
        return Ok(Vec::new());
    };
    let workspace = files::path_from_environment("BUILD_WORKSPACE_DIRECTORY").unwrap_or_default();
    // The engines pass over what they cannot read, too.
    let named = fs_err::read(workspace.join(file)).unwrap_or_default();
    let mut trusted = Certificate::from_pem_bundle(text::without_bom(&named)).unwrap_or_default();
    if files::path_from_environment("SSL_CERT_DIR").is_none() {
        for dir in SYSTEM_DIRECTORIES {
            let found = rustls_native_certs::load_certs_from_paths(None, Some(Path::new(dir)));
            trusted.extend(certificates(&found.certs)?);
        }
    }
    Ok(trusted)
}

fn certificates(encoded: &[impl AsRef<[u8]>]) -> Result<Vec<Certificate>> {
    encoded.iter().map(|der| Ok(Certificate::from_der(der.as_ref())?)).collect()
}

pub(super) fn is_about_certificate(error: &(dyn Error + 'static)) -> bool {
    if let Some(rustls::Error::InvalidCertificate(_)) = error.downcast_ref() {
        return true;
    }
    // An I/O error skips the error that it wraps when it is asked for its source.
    match error.downcast_ref().and_then(std::io::Error::get_ref) {
        Some(wrapped) => is_about_certificate(wrapped),
        None => error.source().is_some_and(is_about_certificate),
    }
}
