//! Hashes.

use super::{Row, encodings::to_base64};
use crate::eval::{Outcome, Typed, unknown};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

pub const FUNCTIONS: &[Row] = &[
    ("base64sha256", 1..=1, |a| Ok(to_base64(Sha256::digest(a[0].text()?)))),
    ("base64sha512", 1..=1, |a| Ok(to_base64(Sha512::digest(a[0].text()?)))),
    ("md5", 1..=1, |a| Ok(to_hex(Md5::digest(a[0].text()?)))),
    ("sha1", 1..=1, |a| Ok(to_hex(Sha1::digest(a[0].text()?)))),
    ("sha256", 1..=1, |a| Ok(to_hex(Sha256::digest(a[0].text()?)))),
    ("sha512", 1..=1, |a| Ok(to_hex(Sha512::digest(a[0].text()?)))),
    ("uuidv5", 2..=2, uuidv5),
];

pub fn to_hex(bytes: impl AsRef<[u8]>) -> Typed {
    hex::encode(bytes).into()
}

fn uuidv5(arguments: &[Typed]) -> Outcome {
    let (space, name) = (arguments[0].text()?, arguments[1].text()?);
    let space = match space.as_str() {
        "dns" => "6ba7b810-9dad-11d1-80b4-00c04fd430c8",
        "url" => "6ba7b811-9dad-11d1-80b4-00c04fd430c8",
        "oid" => "6ba7b812-9dad-11d1-80b4-00c04fd430c8",
        "x500" => "6ba7b814-9dad-11d1-80b4-00c04fd430c8",
        other => other,
    };
    let is_uuid = space.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let space = hex::decode(space.replace('-', "")).ok().filter(|_| is_uuid);
    let space = space.ok_or_else(|| unknown("a UUID in this namespace"))?;
    let mut bytes = Sha1::new().chain_update(space).chain_update(name).finalize();
    // The version and the variant.
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-").into())
}
