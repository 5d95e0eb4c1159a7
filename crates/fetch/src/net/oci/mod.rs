//! Providers in an OCI registry, as OpenTofu's `oci_mirror` lays them out: a tag for each version, an
//! index with a manifest for each platform, and the usual zip as that manifest's layer.

mod authorization;
mod logins;

pub(super) use logins::remedy as login_remedy;

use super::{Link, Network, download::not_found, http::Expect};
use crate::{
    step::{Step, StepResult, settled},
    unpack,
};
use serde::Deserialize;
use std::collections::BTreeSet;
use tf_address::{Platform, SafeUrl, Version};
use tf_base::{Result, digest, problem};
use tf_lockfile::hash;
use tf_protocol::{Engine, oci};

pub(super) const MEDIA_TYPES: &str =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, */*";
const PROVIDER: &str = "application/vnd.opentofu.provider";
const PROVIDER_TARGET: &str = "application/vnd.opentofu.provider-target";
const ZIP: &str = "archive/zip";

/// A registry that goes on beyond this leads in a circle.
const MAX_PAGES: usize = 1000;

/// An index or a manifest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    artifact_type: String,
    manifests: Vec<Descriptor>,
    layers: Vec<Descriptor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    artifact_type: String,
    digest: String,
    platform: Target,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    os: String,
    architecture: String,
    #[serde(rename = "os.version")]
    os_version: String,
}

/// The zip of one version for one platform.
pub struct Layer {
    pub link: Link,
    pub sha256: String,
}

/// The updater's job: chooses a version, and hashes its archive. A failure is a part of the answer, so
/// that it keeps its remedy.
pub fn hash_provider(
    step: &Step,
    question: oci::Question,
) -> StepResult<Result<Option<oci::Answer>>> {
    settled(choose_and_hash(step, question))
}

fn choose_and_hash(step: &Step, question: oci::Question) -> StepResult<Option<oci::Answer>> {
    let oci::Question { repository, constraint, platform } = question;
    let mut network = Network::new(step, Engine::Tofu);
    network.is_patient = true;
    let (constraint, versions) =
        (constraint.unwrap_or_default(), network.oci_versions(&repository)?);
    let Some(version) = versions.into_iter().filter(|it| constraint.allows(it)).max() else {
        return Ok(None);
    };
    let Some(Layer { link, sha256 }) =
        network.oci_layer(&repository, &version.to_string(), &platform)?
    else {
        return Ok(Some(oci::Answer { version, hashes: BTreeSet::new() }));
    };
    let archive = network.get(&link, Expect::Archive)?.ok_or_else(|| not_found(&link))?.body;
    if digest::hex_of_bytes(&archive) != sha256 {
        return Err(problem!("the content of {link} does not have that digest").into());
    }
    let file = step.scratch.join("provider.zip");
    fs_err::write(&file, archive)?;
    let digests = unpack::install(&file, &step.scratch.join("files"), |_| false)?;
    Ok(Some(oci::Answer { version, hashes: [hash::h1(&digests), format!("zh:{sha256}")].into() }))
}

impl Network<'_> {
    fn oci_versions(&self, repository: &str) -> StepResult<Vec<Version>> {
        let tags = self.oci_tags(repository)?;
        // A tag cannot hold a `+`.
        Ok(tags.iter().filter_map(|tag| tag.replace('_', "+").parse().ok()).collect())
    }

    pub fn oci_tags(&self, repository: &str) -> StepResult<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut link, mut tags) = (link_to(repository, "tags/list"), Vec::new());
        for _ in 0..MAX_PAGES {
            let Some(reply) = self.get(&link, Expect::Metadata)? else { return Ok(tags) };
            tags.extend(reply.json::<Page>()?.tags.unwrap_or_default());
            let Some(next) = reply.next_page()? else { return Ok(tags) };
            if next.origin() != link.parse()?.origin() {
                return Err(reply.unexpected("its next page is on another host"));
            }
            link.url = SafeUrl::new(next);
        }
        Err(problem!("the tags of {repository} fill more than {MAX_PAGES} pages").into())
    }

    /// Gives `None` if the mirror lacks the version or the platform.
    pub(super) fn oci_layer(
        &self,
        repository: &str,
        version: &str,
        platform: &Platform,
    ) -> StepResult<Option<Layer>> {
        let tag = link_to(repository, &format!("manifests/{}", version.replace('+', "_")));
        let Some(reply) = self.get(&tag, Expect::Metadata)? else { return Ok(None) };
        let index: Manifest = reply.json()?;
        if index.artifact_type != PROVIDER {
            return Err(reply.unexpected(&format!("it is no index of the type {PROVIDER}")));
        }
        let is_wanted = |entry: &&Descriptor| {
            let Target { os, architecture, os_version } = &entry.platform;
            entry.artifact_type == PROVIDER_TARGET
                && (os, architecture) == (&platform.os, &platform.arch)
                && os_version.is_empty()
        };
        let entry = match index.manifests.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
            [] => return Ok(None),
            [entry] => entry,
            _ => return Err(reply.unexpected(&format!("it lists {platform} more than once"))),
        };

        let wanted = sha256_of(entry).ok_or_else(|| reply.unexpected("a digest is no SHA-256"))?;
        let link = link_to(repository, &format!("manifests/sha256:{wanted}"));
        let reply = self.get(&link, Expect::Metadata)?.ok_or_else(|| not_found(&link))?;
        if digest::hex_of_bytes(&reply.body) != wanted {
            return Err(reply.unexpected("its content does not have that digest"));
        }
        let layers = reply.json::<Manifest>()?.layers;
        let zips: Vec<_> = layers.iter().filter(|layer| layer.media_type == ZIP).collect();
        let [zip] = zips[..] else {
            return Err(reply.unexpected(&format!("it needs exactly one layer of the type {ZIP}")));
        };
        let sha256 = sha256_of(zip).ok_or_else(|| reply.unexpected("a digest is no SHA-256"))?;
        Ok(Some(Layer { link: link_to(repository, &format!("blobs/sha256:{sha256}")), sha256 }))
    }
}

fn link_to(repository: &str, rest: &str) -> Link {
    let (host, name) = repository.split_once('/').unwrap_or((repository, ""));
    Link::in_oci_repository(SafeUrl::new(format!("https://{host}/v2/{name}/{rest}")), repository)
}

fn sha256_of(descriptor: &Descriptor) -> Option<String> {
    let digest = descriptor.digest.strip_prefix("sha256:")?;
    hash::is_real(&format!("zh:{digest}")).then(|| digest.to_lowercase())
}
