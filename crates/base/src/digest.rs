//! SHA-256, and short fingerprints made from it.

use sha2::{Digest as _, Sha256};
use std::{
    io::{self, Read, Write},
    path::Path,
    sync::mpsc,
    thread,
};

pub type Digest = [u8; 32];

const CHUNK: usize = 512 * 1024;
const SPARE_CHUNKS: usize = 3;

pub fn hex_of_bytes(bytes: &[u8]) -> String {
    hex::encode(of_bytes(bytes))
}

pub fn of_bytes(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

pub fn of_file(path: &Path) -> io::Result<Digest> {
    copy(&mut fs_err::File::open(path)?, &mut io::sink())
}

/// Copies a stream and digests it in the same pass. Past the first chunk a second thread digests
/// and writes, so that reading, which often means inflating, has a core to itself.
pub fn copy(from: &mut impl Read, to: &mut (impl Write + Send)) -> io::Result<Digest> {
    let mut read = |mut chunk: Vec<u8>| {
        chunk.clear();
        from.by_ref().take(CHUNK as u64).read_to_end(&mut chunk).map(|_| chunk)
    };
    let first = read(Vec::new())?;
    if first.len() < CHUNK {
        return to.write_all(&first).map(|()| of_bytes(&first));
    }
    let ((filled, to_digest), (spent, to_fill)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
    let spare = std::iter::repeat_with(|| Vec::with_capacity(CHUNK)).take(SPARE_CHUNKS);
    thread::scope(|scope| {
        let digester = scope.spawn(move || {
            let mut hasher = Sha256::new();
            for chunk in [first].into_iter().chain(to_digest) {
                hasher.update(&chunk);
                to.write_all(&chunk)?;
                let _ = spent.send(chunk);
            }
            Ok(hasher.finalize().into())
        });
        for chunk in spare.chain(to_fill) {
            let chunk = read(chunk)?;
            if chunk.is_empty() || filled.send(chunk).is_err() {
                break;
            }
        }
        drop(filled);
        digester.join().map_err(|_| io::Error::other("hashing stopped"))?
    })
}

/// Sixteen hex digits that tell one list of texts from another, for use in names. Stored facts and
/// the stage's path hold these, so the result must never change.
pub fn fingerprint(parts: &[&str]) -> String {
    hex::encode(&of_bytes(parts.join("\0").as_bytes())[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_any_length_is_whole_and_a_failure_on_either_side_ends_it() {
        let bytes: Vec<u8> = (0..CHUNK * 9 + 1).map(|at| (at % 251) as u8).collect();
        for length in [0, CHUNK - 1, CHUNK, CHUNK * 9 + 1] {
            let mut copied = Vec::new();
            assert_eq!(
                copy(&mut &bytes[..length], &mut copied).unwrap(),
                of_bytes(&bytes[..length])
            );
            assert!(copied == bytes[..length]);
        }
        assert!(copy(&mut &bytes[..], &mut &mut vec![0; CHUNK * 2][..]).is_err());
        struct Broken;
        impl Read for Broken {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(io::ErrorKind::InvalidData.into())
            }
        }
        assert!(copy(&mut bytes.chain(Broken), &mut io::sink()).is_err());
    }
}
