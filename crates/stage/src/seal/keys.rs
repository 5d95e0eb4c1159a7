//! The public keys that files are sealed for, and the secret ones that open them.

// The crate discourages X25519 keys in favour of post-quantum ones, but they are what `age-keygen` makes.
#![allow(deprecated)]

use age::{
    EncryptError, Encryptor,
    armor::{ArmoredWriter, Format},
};
use serde::{Deserialize, Serialize};
use std::io::Write;
use tf_base::{Problem, Result, problem, seal_key};

pub const RECIPIENTS_VARIABLE: &str = "RULES_TERRAFORM_SEAL_TO";

const SECRET_KEY_START: &str = "AGE-SECRET-KEY-";

/// Public keys, each as age writes it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipients(Vec<String>);

/// Fails if either variable is set to something that is of no use. Sealing must not fail only once
/// there is state to seal.
pub fn check_variables() -> Result<()> {
    Problem::of_both(Recipients::from_environment().map(drop), from_environment().map(drop))
}

impl Recipients {
    /// `None` if the user has not asked for sealing.
    pub fn from_environment() -> Result<Option<Self>> {
        let value = std::env::var_os(RECIPIENTS_VARIABLE);
        value.map(|value| Self::parse(&value.to_string_lossy())).transpose()
    }

    /// For rescued state and other files that a run keeps aside. Whoever holds a key and names no
    /// recipient gets them sealed for that key.
    pub fn for_kept_files() -> Result<Option<Self>> {
        let of_own_keys = || Self::of_keys(&seal_key::get()?.to_string_lossy());
        Ok(Self::from_environment()?.or_else(of_own_keys))
    }

    /// age does not mix the two kinds, so post-quantum keys leave out any others.
    fn of_keys(text: &str) -> Option<Self> {
        let quantum = entries(text).filter_map(|entry| entry.parse::<age::pq::Identity>().ok());
        let classic = entries(text).filter_map(|entry| entry.parse::<age::x25519::Identity>().ok());
        let kinds = [
            Vec::from_iter(quantum.map(|key| key.to_public().to_string())),
            Vec::from_iter(classic.map(|key| key.to_public().to_string())),
        ];
        kinds.into_iter().find(|public| !public.is_empty()).map(Self)
    }

    fn parse(text: &str) -> Result<Self> {
        if text.to_uppercase().contains(SECRET_KEY_START) {
            return Err(problem!("{RECIPIENTS_VARIABLE} holds a secret key").fix(
                "set it to the public key, which age-keygen -y prints. Replace the secret one if others could read it there",
            ));
        }
        let recipients = Self(entries(text).map(str::to_owned).collect());
        if recipients.0.is_empty() {
            return Err(problem!("{RECIPIENTS_VARIABLE} is set, but names no recipient")
                .fix("set it to a public key that starts with age1, or unset it to seal nothing"));
        }
        recipients.seal(b"")?;
        Ok(recipients)
    }

    /// As [`RECIPIENTS_VARIABLE`] takes them.
    pub fn to_variable(&self) -> String {
        self.0.join(",")
    }

    pub fn seal(&self, content: &[u8]) -> Result<Vec<u8>> {
        self.encrypt(content, Format::Binary)
    }

    /// In lines of plain characters, which can be copied from a screen.
    pub fn seal_as_text(&self, content: &[u8]) -> Result<String> {
        Ok(String::from_utf8(self.encrypt(content, Format::AsciiArmor)?)?)
    }

    fn encrypt(&self, content: &[u8], format: Format) -> Result<Vec<u8>> {
        let mut recipients = Vec::new();
        for (entry, number) in self.0.iter().zip(1..) {
            recipients.push(recipient(entry).ok_or_else(|| {
                problem!("entry {number} of {RECIPIENTS_VARIABLE} is not an age public key")
                    .fix("copy it again from age-keygen -y. It starts with age1. The keys of SSH and of age's plugins cannot be used")
            })?);
        }
        let encryptor = Encryptor::with_recipients(recipients.iter().map(AsRef::as_ref));
        let encryptor = encryptor.map_err(|error| match error {
            EncryptError::IncompatibleRecipients { .. } => {
                problem!("{RECIPIENTS_VARIABLE} has both post-quantum keys and others")
                    .fix("give only one kind, since age does not mix them")
            }
            _ => problem!("age cannot seal for the recipients in {RECIPIENTS_VARIABLE}"),
        })?;
        let mut writer = encryptor.wrap_output(ArmoredWriter::wrap_output(Vec::new(), format)?)?;
        writer.write_all(content)?;
        Ok(writer.finish()?.finish()?)
    }
}

type Keys = Vec<Box<dyn age::Identity>>;

/// `None` if the user has given no secret key.
pub(super) fn from_environment() -> Result<Option<Keys>> {
    seal_key::get().map(|value| parse_keys(&value.to_string_lossy())).transpose()
}

fn parse_keys(text: &str) -> Result<Keys> {
    let variable = seal_key::VARIABLE;
    let remedy = format!(
        "set it to a key that starts with {SECRET_KEY_START}, or to the text of a file from age-keygen with its line breaks"
    );
    let mut keys = Keys::new();
    for (entry, number) in entries(text).zip(1..) {
        let Some(key) = key(entry) else {
            let what = if recipient(entry).is_some() { "a public key, and not" } else { "not" };
            return Err(
                problem!("entry {number} of {variable} is {what} an age secret key").fix(remedy)
            );
        };
        keys.push(key);
    }
    if keys.is_empty() {
        return Err(problem!("{variable} is set, but holds no key").fix(remedy));
    }
    Ok(keys)
}

/// The words between commas and white space. A `#` starts a comment, as in age's own files.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let code = lines.filter_map(|line| line.split('#').next());
    let words = code.flat_map(|code| code.split(|c: char| c == ',' || c.is_whitespace()));
    words.filter(|word| !word.is_empty())
}

fn recipient(entry: &str) -> Option<Box<dyn age::Recipient>> {
    match entry.parse::<age::x25519::Recipient>() {
        Ok(classic) => Some(Box::new(classic)),
        Err(_) => Some(Box::new(entry.parse::<age::pq::Recipient>().ok()?)),
    }
}

fn key(entry: &str) -> Option<Box<dyn age::Identity>> {
    match entry.parse::<age::x25519::Identity>() {
        Ok(classic) => Some(Box::new(classic)),
        Err(_) => Some(Box::new(entry.parse::<age::pq::Identity>().ok()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use age::secrecy::ExposeSecret;

    fn new_pair() -> (String, String) {
        let key = age::x25519::Identity::generate();
        (key.to_public().to_string(), key.to_string().expose_secret().to_owned())
    }

    #[test]
    fn keys_are_read_as_people_list_them() {
        let ((public, secret), (other_public, other_secret)) = (new_pair(), new_pair());
        for between in [",", ", ", " ", "\n", "\r\n", " # ours, since May\n\n"] {
            let listed = Recipients::parse(&format!("{public}{between}{other_public}{between}"));
            assert_eq!(listed.unwrap().to_variable(), format!("{public},{other_public}"));
            let file = format!("\u{feff}# public key: {public}\r\n{secret}{between}{other_secret}");
            assert_eq!(parse_keys(&file).unwrap().len(), 2);
        }
    }

    #[test]
    fn keys_of_both_kinds_seal_for_the_post_quantum_ones() {
        let ((public, secret), quantum) = (new_pair(), age::pq::Identity::generate());
        assert_eq!(Recipients::of_keys(&secret).unwrap().to_variable(), public);
        let both =
            Recipients::of_keys(&format!("{secret} {}", quantum.to_string().expose_secret()));
        assert_eq!(both.unwrap().to_variable(), quantum.to_public().to_string());
    }

    #[test]
    fn a_bad_value_is_refused_and_never_quoted() {
        let (public, secret) = new_pair();
        let quantum = age::pq::Identity::generate().to_public();
        let of_recipients = |text: &str| Recipients::parse(text).err().unwrap().to_string();
        let of_keys = |text: &str| parse_keys(text).err().unwrap().to_string();
        for (message, expected) in [
            (of_recipients(""), "names no recipient"),
            (of_recipients(" ,\n"), "names no recipient"),
            (of_recipients(&format!("{public},{}", &public[..61])), "entry 2 of"),
            (of_recipients(&secret), "holds a secret key"),
            (of_recipients(&format!("{public} # {}", secret.to_lowercase())), "holds a secret key"),
            (of_recipients(&secret[15..]), "entry 1 of"),
            (of_recipients(&format!("{public} {quantum}")), "both post-quantum keys and others"),
            (of_keys(""), "holds no key"),
            (of_keys(&format!("# public key: {public} {secret}")), "with its line breaks"),
            (of_keys(&public), "is a public key"),
            (of_keys(&format!("{secret} {}", &secret[..70])), "entry 2 of"),
        ] {
            assert!(message.contains(expected), "{message}");
            assert!(!message.to_uppercase().contains(&secret[20..40]), "{message}");
        }
    }
}
