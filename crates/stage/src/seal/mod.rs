//! Seals files with [age](https://age-encryption.org), and opens them. Sealing takes only public keys.
//!
//! No message here quotes either variable, since a secret key may be in the wrong one.

mod keys;

pub use keys::{RECIPIENTS_VARIABLE, Recipients, check_variables};

use age::{DecryptError, Decryptor, armor::ArmoredReader};
use std::{
    io::Read,
    path::{Path, PathBuf},
};
use tf_base::{Problem, Result, console, files, problem, seal_key, text};

/// Ends the name of each sealed file whose name we choose.
pub const SUFFIX: &str = ".age";

/// How a sealed file starts: in age's binary form, and in its form as text.
const SEALED_STARTS: [&[u8]; 2] = [b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE-----"];

/// How a clear plan or state starts: as a zip, or as JSON.
const CLEAR_STARTS: [&[u8]; 2] = [b"PK", b"{"];

/// The name under which `file` is kept when it is sealed.
pub fn name_of(file: &Path) -> PathBuf {
    files::with_suffix(file, SUFFIX)
}

pub fn is_sealed(file: &Path) -> bool {
    let mut start = Vec::new();
    let read = |file: fs_err::File| file.take(512).read_to_end(&mut start);
    // Reading from a pipe would use it up.
    if !file.is_file() || fs_err::File::open(file).and_then(read).is_err() {
        return false;
    }
    let starts_as =
        |known: [&[u8]; 2]| known.iter().any(|is| without_margin(&start).starts_with(is));
    // If the start is damaged, only the name tells.
    starts_as(SEALED_STARTS)
        || (file.to_string_lossy().ends_with(SUFFIX) && !starts_as(CLEAR_STARTS))
}

/// The content of a file, which is opened with the user's key if it is sealed.
pub fn read(file: &Path) -> Result<Vec<u8>> {
    let content = fs_err::read(file)?;
    if is_sealed(file) { open(file, &content) } else { Ok(content) }
}

/// Opens `sealed`, which is the content of `file`.
pub fn open(file: &Path, sealed: &[u8]) -> Result<Vec<u8>> {
    let (name, variable) = (file.display(), seal_key::VARIABLE);
    let Some(keys) = keys::from_environment()? else {
        return Err(problem!("{name} is sealed, and {variable} is not set")
            .fix("set it to the secret key of one of the recipients that it was sealed for"));
    };
    let decrypt = || -> Result<Vec<u8>, DecryptError> {
        let decryptor = Decryptor::new_buffered(ArmoredReader::new(without_margin(sealed)))?;
        let mut content = Vec::new();
        decryptor.decrypt(keys.iter().map(AsRef::as_ref))?.read_to_end(&mut content)?;
        Ok(content)
    };
    decrypt().map_err(|error| match error {
        // age cannot tell another's key from damage to the part of the file that is meant for ours.
        DecryptError::NoMatchingKeys => problem!("no key in {variable} opens {name}")
            .fix("add the secret key of a recipient that it was sealed for. If that key is there, the file is damaged"),
        _ => damaged(file),
    })
}

fn damaged(file: &Path) -> Problem {
    problem!("{} is damaged or cut short, so it cannot be opened", file.display())
        .fix("fetch it again from where it was stored")
}

/// What advice calls a state once the user has opened it.
pub const OPENED_STATE: &str = "opened.tfstate";

/// For `-state`, which needs a clear file because the engine writes to it.
pub fn command_to_open_state(file: &Path) -> String {
    format!("age --decrypt -i <key file> -o {OPENED_STATE} {}", console::shell_path(file))
}

/// Words to add to any advice that has one of our binaries read `file`.
pub fn hint_on_key(file: &Path) -> String {
    if is_sealed(file) { format!(", with {} set", seal_key::VARIABLE) } else { String::new() }
}

/// Text that a person has copied from a log may have gained a byte order mark or empty lines.
fn without_margin(content: &[u8]) -> &[u8] {
    text::without_bom(content).trim_ascii_start()
}
