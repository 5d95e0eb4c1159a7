//! Publishes providers and modules by the registry and network mirror protocols.

use crate::{Remote, Response, archive, toolbox::Archive};
use anyhow::Result;
use serde_json::{Value, json};
use std::{collections::BTreeMap, env::consts, path::PathBuf};

const PLATFORMS: [&str; 5] =
    ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];

pub fn host_platform() -> String {
    format!(
        "{}_{}",
        consts::OS.replace("macos", "darwin"),
        consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64")
    )
}

#[derive(Clone)]
pub struct ProviderRelease {
    /// `namespace/name`
    pub source: String,
    pub version: String,
    /// The executable, if the release is a real provider.
    pub program: Option<PathBuf>,
    /// The SHA-256 and the zip, by platform.
    pub archives: BTreeMap<String, (String, Response)>,
}

impl ProviderRelease {
    /// A release that can be locked and installed but not started. `content` sets its hashes apart.
    pub fn inert(source: &str, version: &str, content: &str) -> Result<Self> {
        let mut release = Self {
            source: source.to_owned(),
            version: version.to_owned(),
            program: None,
            archives: BTreeMap::new(),
        };
        for platform in PLATFORMS {
            let name = format!("terraform-provider-{}_v{version}", release.name());
            release.set_archive(
                platform,
                archive::zip(&[(&name, format!("{content} for {platform}").as_bytes())])?,
            );
        }
        Ok(release)
    }

    /// Only the host's archive is ever started, so only it holds the program.
    pub(crate) fn real(
        name: &str,
        version: &str,
        program: PathBuf,
        archive: Archive,
    ) -> Result<Self> {
        let mut release = Self {
            program: Some(program),
            ..Self::inert(&format!("hashicorp/{name}"), version, name)?
        };
        release.archives.insert(host_platform(), (archive.sha256, Response::file(archive.path)));
        Ok(release)
    }

    pub fn set_archive(&mut self, platform: &str, zip: Vec<u8>) {
        self.archives.insert(platform.to_owned(), (archive::sha256(&zip), Response::bytes(zip)));
    }

    pub fn name(&self) -> &str {
        self.source.rsplit('/').next().unwrap_or("")
    }

    pub fn file_name(&self, platform: &str) -> String {
        format!("terraform-provider-{}_{}_{platform}.zip", self.name(), self.version)
    }

    /// Where the server has an archive.
    pub fn archive_path(&self, platform: &str) -> String {
        format!("/files/{}/{}", self.source, self.file_name(platform))
    }

    /// Where the registry says where an archive is.
    pub fn lookup_path(&self, platform: &str) -> String {
        format!(
            "/v1/providers/{}/{}/download/{}",
            self.source,
            self.version,
            platform.replace('_', "/")
        )
    }

    /// The release's block in a lock, with its `zh:` hashes.
    pub fn lock_entry(&self, host: &str) -> String {
        let mut hashes: Vec<_> =
            self.archives.values().map(|(sha256, _)| format!("    \"zh:{sha256}\",\n")).collect();
        hashes.sort();
        format!(
            "provider \"{host}/{}\" {{\n  version = \"{}\"\n  hashes = [\n{}  ]\n}}\n",
            self.source,
            self.version,
            hashes.concat()
        )
    }
}

impl Remote {
    /// Publishes a release in every registry and in the mirror at `/mirror/`, replacing that version.
    pub fn publish_provider(&self, release: &ProviderRelease) -> Result<()> {
        let ProviderRelease { source, version, archives, .. } = release;
        let sums: String = archives
            .iter()
            .map(|(platform, (sha256, _))| format!("{sha256}  {}\n", release.file_name(platform)))
            .collect();
        let sums_path = format!("/files/{source}/{version}_SHA256SUMS");
        self.serve(
            &format!("{sums_path}.sig"),
            Response::bytes(self.signer.sign(sums.as_bytes())?),
        );
        self.serve(&sums_path, Response::bytes(sums));
        for (platform, (sha256, zip)) in archives {
            let (os, arch) = platform.split_once('_').unwrap_or_default();
            let answer = json!({
                "os": os, "arch": arch, "filename": release.file_name(platform), "shasum": sha256,
                "download_url": release.archive_path(platform),
                "shasums_url": sums_path, "shasums_signature_url": format!("{sums_path}.sig"),
                "signing_keys": {"gpg_public_keys": [{"ascii_armor": self.signer.public_key}]},
            });
            self.serve(&release.lookup_path(platform), Response::json(&answer));
            self.serve(&release.archive_path(platform), zip.clone());
        }

        let versions: Vec<_> = {
            let providers = &mut self.world().providers;
            providers.retain(|other| (&other.source, &other.version) != (source, version));
            providers.push(release.clone());
            providers
                .iter()
                .filter(|other| other.source == *source)
                .map(|other| other.version.clone())
                .collect()
        };
        self.serve(
            &format!("/v1/providers/{source}/versions"),
            Response::json(&listing(&versions)),
        );
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            let versions: Value = versions.iter().map(|version| (version, json!({}))).collect();
            let archives: Value = archives
                .keys()
                .map(|platform| (platform, json!({"url": release.archive_path(platform)})))
                .collect();
            self.serve(
                &format!("/mirror/{host}/{source}/index.json"),
                Response::json(&json!({ "versions": versions })),
            );
            self.serve(
                &format!("/mirror/{host}/{source}/{version}.json"),
                Response::json(&json!({ "archives": archives })),
            );
        }
        Ok(())
    }

    /// Publishes a version of `namespace/name/system` whose package is at `location`.
    pub fn publish_module(&self, address: &str, version: &str, location: &str) {
        let versions = {
            let all = &mut self.world().module_versions;
            let versions = all.entry(address.to_owned()).or_default();
            versions.push(version.to_owned());
            versions.clone()
        };
        self.serve(
            &format!("/v1/modules/{address}/versions"),
            Response::json(&json!({"modules": [listing(&versions)]})),
        );
        let path = format!("/v1/modules/{address}/{}/download", version.trim_start_matches('v'));
        self.serve(&path, Response::status(204).header("X-Terraform-Get", location));
    }
}

fn listing(versions: &[String]) -> Value {
    json!({"versions": versions.iter().map(|version| json!({ "version": version })).collect::<Vec<_>>()})
}
