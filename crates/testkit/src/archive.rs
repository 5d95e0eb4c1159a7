//! Archives with the same bytes every time.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};
use std::{
    io::{self, BufReader, BufWriter, Cursor, Write},
    path::Path,
};
use zip::{ZipWriter, write::SimpleFileOptions};

pub use zip::CompressionMethod;

/// Programs and scripts get the execute bit.
pub fn zip(files: &[(&str, &[u8])]) -> Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        let is_program = matches!(*name, "terraform" | "tofu")
            || name.starts_with("terraform-provider-")
            || name.ends_with(".sh");
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        zip.start_file(*name, options.unix_permissions(if is_program { 0o755 } else { 0o644 }))?;
        zip.write_all(content)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// Streams, because a provider can be larger than is polite to hold in memory.
pub(crate) fn zip_program(program: &Path, to: &Path, method: CompressionMethod) -> Result<()> {
    let mut zip = ZipWriter::new(BufWriter::new(fs_err::File::create(to)?));
    let options = SimpleFileOptions::DEFAULT.compression_method(method).unix_permissions(0o755);
    zip.start_file(program.file_name().unwrap_or_default().to_string_lossy(), options)?;
    io::copy(&mut BufReader::with_capacity(1 << 20, fs_err::File::open(program)?), &mut zip)?;
    Ok(zip.finish()?.flush()?)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The SHA-256 in the form that a Bazel registry takes.
pub fn integrity(bytes: &[u8]) -> String {
    format!("sha256-{}", STANDARD.encode(Sha256::digest(bytes)))
}
