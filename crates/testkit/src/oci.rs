//! An OCI registry on [`Remote::secure_host`], with modules and providers as OpenTofu reads them.

use crate::{ProviderRelease, Remote, Request, Response, archive::sha256};
use serde_json::{Value, json};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const PROVIDER_TARGET: &str = "application/vnd.opentofu.provider-target";

impl Remote {
    /// Points the tag at this zip, and gives the digest of its manifest.
    pub fn publish_oci_module(&self, repository: &str, tag: &str, zip: &[u8]) -> String {
        let manifest = self.oci_manifest(repository, "application/vnd.opentofu.modulepkg", zip);
        let entry = self.serve_oci_manifest(repository, Some(tag), &manifest);
        entry["digest"].as_str().unwrap_or_default().to_owned()
    }

    /// Each release gets a page of its own in the list of tags.
    pub fn publish_oci_providers(&self, repository: &str, releases: &[&ProviderRelease]) {
        for (number, release) in releases.iter().enumerate() {
            let mut entries = Vec::new();
            for (platform, (_, archive)) in &release.archives {
                let zip = archive.content().unwrap_or_default();
                let manifest = self.oci_manifest(repository, PROVIDER_TARGET, &zip);
                let mut entry = self.serve_oci_manifest(repository, None, &manifest);
                let (os, architecture) = platform.split_once('_').unwrap_or_default();
                entry["platform"] = json!({"os": os, "architecture": architecture});
                entries.push(entry);
            }
            let index = json!({
                "schemaVersion": 2,
                "mediaType": INDEX,
                "artifactType": "application/vnd.opentofu.provider",
                "manifests": entries,
            });
            let tag = release.version.replace('+', "_");
            self.serve_oci_manifest(repository, Some(&tag), &index);

            let list = format!("/v2/{repository}/tags/list");
            let mut page = Response::json(&json!({"name": repository, "tags": [tag, "latest"]}));
            if number + 1 < releases.len() {
                page = page.header("Link", &format!("<{list}/{}>; rel=\"next\"", number + 1));
            }
            self.serve(&if number == 0 { list } else { format!("{list}/{number}") }, page);
        }
    }

    /// Makes the registry ask for a token, which it gives only for this `Authorization` header.
    pub fn require_oci_login(&self, authorization: &str) {
        let (host, wanted) = (self.secure_host(), authorization.to_owned());
        self.intercept(move |request: &Request| {
            let given = request.headers.get("authorization").map_or("", String::as_str);
            if request.path == "/oci-token" {
                let token = Response::json(&json!({"token": "planted-oci-token"}));
                return Some(if given == wanted { token } else { Response::status(401) });
            }
            let challenge = format!("Bearer realm=\"https://{host}/oci-token\",service=\"test\"");
            let is_refused =
                request.path.starts_with("/v2/") && given != "Bearer planted-oci-token";
            is_refused.then(|| Response::status(401).header("WWW-Authenticate", &challenge))
        });
    }

    fn oci_manifest(&self, repository: &str, artifact_type: &str, zip: &[u8]) -> Value {
        self.serve("/v2/", Response::json(&json!({})));
        let blob = |media_type: &str, content: &[u8]| {
            let digest = format!("sha256:{}", sha256(content));
            self.serve(&format!("/v2/{repository}/blobs/{digest}"), Response::bytes(content));
            json!({"mediaType": media_type, "digest": digest, "size": content.len()})
        };
        json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "artifactType": artifact_type,
            "config": blob("application/vnd.oci.empty.v1+json", b"{}"),
            "layers": [blob("archive/zip", zip)],
        })
    }

    /// Gives its descriptor.
    fn serve_oci_manifest(&self, repository: &str, tag: Option<&str>, manifest: &Value) -> Value {
        let text = manifest.to_string();
        let digest = format!("sha256:{}", sha256(text.as_bytes()));
        let response = Response::bytes(text.as_str())
            .header("Content-Type", manifest["mediaType"].as_str().unwrap_or(""))
            .header("Docker-Content-Digest", &digest);
        for name in tag.into_iter().chain([digest.as_str()]) {
            self.serve(&format!("/v2/{repository}/manifests/{name}"), response.clone());
        }
        json!({
            "mediaType": manifest["mediaType"],
            "artifactType": manifest["artifactType"],
            "digest": digest,
            "size": text.len(),
        })
    }
}
