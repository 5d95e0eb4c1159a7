//! The files that the releases made, which are kept in `tests/released`.

use crate::{TestContext, files_below};
use std::path::{Path, PathBuf};

pub fn path(name: &str) -> PathBuf {
    testkit::checkout().join("tests/released").join(name)
}

/// A text file, with this case's paths and ports in place of the placeholders.
pub fn read(context: &TestContext, name: &str) -> String {
    fill_in(context, &fs_err::read_to_string(path(name)).unwrap())
}

/// Copies a directory, and fills in the placeholders in its files' names and contents. Saved plans
/// and what lies beside them are no text, and are copied as they are.
pub fn copy(context: &TestContext, dir: &str, to: &Path) {
    let names = files_below(&path(dir));
    assert!(!names.is_empty(), "tests/released has no directory {dir}");
    for name in names {
        let copy = to.join(fill_in(context, &name));
        fs_err::create_dir_all(copy.parent().unwrap()).unwrap();
        if name.contains(".tfplan") || name.ends_with(".age") {
            fs_err::copy(path(dir).join(name), copy).unwrap();
        } else {
            fs_err::write(copy, read(context, &format!("{dir}/{name}"))).unwrap();
        }
    }
}

/// The lines of one kind in every release's `surface.txt`, without the word for the kind.
pub fn surface(kind: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for name in ["surface.txt", "8c1a7e4/surface.txt", "e7dbb39/surface.txt"] {
        for line in fs_err::read_to_string(path(name)).unwrap().lines() {
            if let Some(rest) = line.strip_prefix(&format!("{kind} ")) {
                lines.push(rest.to_owned());
            }
        }
    }
    assert!(!lines.is_empty(), "no release has a line of the kind {kind}");
    lines
}

/// How the release tells the kept state of two checkouts apart: by a digest of the checkout's path.
pub fn checkout_digest(context: &TestContext) -> String {
    testkit::archive::sha256(context.workspace.to_str().unwrap().as_bytes())[..8].to_owned()
}

fn fill_in(context: &TestContext, text: &str) -> String {
    text.replace("$URL", &context.remote.url(""))
        .replace("$SECURE_HOST", &context.remote.secure_host())
        .replace("$HOME", context.home.path().to_str().unwrap())
        .replace("$WORKSPACE", context.workspace.to_str().unwrap())
        .replace("CHECKOUT_DIGEST", &checkout_digest(context))
}
