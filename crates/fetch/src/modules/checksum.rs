//! Checks an archive against the `checksum` in its address.

use crate::{
    net::{Link, Network, download_failed},
    step::StepResult,
};
use sha2::Digest as _;
use std::path::Path;
use tf_address::{Algorithm, Checksum, Digest};
use tf_base::{problem, text};

pub fn verify(network: &Network, link: &Link, file: &Path, checksum: &Checksum) -> StepResult<()> {
    let wanted = match checksum {
        Checksum::Digest(digest) => digest.clone(),
        Checksum::File(url) => {
            let list = if link.is_secret() {
                Link::received(url.clone())
            } else {
                Link::written(url.clone())
            };
            let file = network.download("a list of checksums", &list, None)?;
            let content = fs_err::read(file.ok_or_else(|| download_failed(&list))?)?;
            Digest::find_in_list(&text::decode(&content), link.parse()?.path()).ok_or_else(
                || problem!("{list} has no checksum for the archive").fix("correct the source"),
            )?
        }
    };
    let content = fs_err::read(file)?;
    let hex = match wanted.algorithm {
        Algorithm::Md5 => hex::encode(md5::Md5::digest(content)),
        Algorithm::Sha1 => hex::encode(sha1::Sha1::digest(content)),
        Algorithm::Sha256 => hex::encode(sha2::Sha256::digest(content)),
        Algorithm::Sha512 => hex::encode(sha2::Sha512::digest(content)),
    };
    let actual = Digest { hex, ..wanted };
    if actual == wanted {
        return Ok(());
    }
    let problem = problem!(
        "the archive does not match its checksum\n    got:    {actual}\n    wanted: {wanted}"
    );
    Err(problem.fix("find out why before you trust it. Then correct the source").into())
}
