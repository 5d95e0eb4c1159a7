//! The paths that a Terragrunt unit names, and its `source` as a module call.
//! We read nothing else of Terragrunt's language.

use crate::Tree;
use std::{io, path::Path};
use tf_address::path;
use tf_base::files;
use tf_protocol::names::{UNIT_FILE, UNIT_SOURCE_CALL};

/// Is in no real directory.
const CALL_FILE: &str = "~terragrunt.tf";

/// Terragrunt gives a path either whole or from the unit `dir`. `None` if it is not below `top`.
pub fn path_in_workspace(written: &str, top: &Path, dir: &str) -> Option<String> {
    match Path::new(written).strip_prefix(top) {
        Ok(inside) => path::join("", &files::slashed(inside)),
        Err(_) if Path::new(written).is_absolute() => None,
        Err(_) => path::join(dir, written),
    }
}

/// The same for the path of a dependency, which may name its directory or its file.
pub fn dependency_dir(written: &str, top: &Path, dir: &str) -> Option<String> {
    let found = path_in_workspace(written, top, dir)?;
    Some(found.strip_suffix(&format!("/{UNIT_FILE}")).unwrap_or(&found).to_owned())
}

/// The form in which a target declares a source. A directory of the workspace counts from the unit
/// `dir`, so that it is the same in every checkout.
pub fn declared_form(source: &str, top: &Path, dir: &str) -> String {
    let written = source.strip_prefix("file://").unwrap_or(source);
    let host = written.split('/').next().unwrap_or("");
    let is_remote = !Path::new(written).is_absolute()
        && (host.contains(':') || (host.contains('.') && !host.starts_with('.')));
    if written.is_empty() || is_remote {
        return source.to_owned();
    }
    let (package, subdir) = written.split_once("//").unwrap_or((written, ""));
    let package = path_in_workspace(package, top, dir);
    let (Some(package), Some(subdir)) = (package, path::join("", subdir.trim_start_matches('/')))
    else {
        return source.to_owned();
    };
    let package = match path::relative(dir, &package) {
        above if above == "." || above.split('/').next() == Some("..") => above,
        below => format!("./{below}"),
    };
    if subdir.is_empty() { package } else { format!("{package}//{subdir}") }
}

/// For a source in the workspace, the directory that Terragrunt copies and that of the module in it.
pub fn local_directories(source: &str, dir: &str) -> Option<(String, String)> {
    let (package, subdir) = source.split_once("//").unwrap_or((source, ""));
    if !matches!(package.split('/').next(), Some("." | "..")) {
        return None;
    }
    let package = path::join(dir, package)?;
    let module = path::join(&package, subdir)?;
    Some((package, module))
}

/// The text as a string of HCL.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace("${", "$${").replace("%{", "%%{")
}

/// A `module` block that would fetch the same.
fn call(source: &str, dir: &str) -> String {
    let (mut address, mut version) = (source.to_owned(), None);
    if let Some((_, module)) = local_directories(source, dir) {
        address = format!("./{}", path::relative(dir, &module));
    } else if let Some(in_registry) = source.strip_prefix("tfr://") {
        let (name, query) = in_registry.split_once('?').unwrap_or((in_registry, ""));
        name.trim_start_matches('/').trim_end_matches("//.").clone_into(&mut address);
        version = query.split('&').find_map(|pair| pair.strip_prefix("version="));
    }
    let version =
        version.map_or(String::new(), |version| format!("version = {}\n", quote(version)));
    format!("module {UNIT_SOURCE_CALL} {{\nsource = {}\n{version}}}\n", quote(&address))
}

/// A tree in which a unit's directory has one more file, with the call of its source.
pub(crate) struct WithSource<'a> {
    pub tree: &'a dyn Tree,
    pub dir: &'a str,
    pub source: &'a str,
}

impl Tree for WithSource<'_> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        Ok([self.tree.list(dir)?, vec![CALL_FILE.to_owned()]].concat())
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        if path::split(file).1 != CALL_FILE {
            return self.tree.read(file);
        }
        Ok(if self.source.is_empty() { Vec::new() } else { call(self.source, self.dir).into() })
    }

    fn describe(&self, file: &str) -> String {
        self.tree.describe(&file.replace(CALL_FILE, UNIT_FILE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_has_one_spelling_and_a_remote_source_keeps_its_own() {
        for (source, declared) in [
            ("/top/live/a/../../modules///vpc/", "../../modules//vpc"),
            ("/top//modules/vpc", "../..//modules/vpc"),
            ("../a/sub", "./sub"),
            ("sub//.", "./sub"),
            (".//", "."),
            ("/elsewhere//a", "/elsewhere//a"),
            ("git@host:o/r.git//a?ref=1", "git@host:o/r.git//a?ref=1"),
            ("github.com/o/r//a", "github.com/o/r//a"),
        ] {
            assert_eq!(declared_form(source, Path::new("/top"), "live/a"), declared);
        }
    }

    #[test]
    fn a_registry_source_becomes_an_address_and_a_version() {
        let call = |source| call(source, "a");
        assert!(
            call("tfr:///a/b/c//d?version=1.0.0").contains("\"a/b/c//d\"\nversion = \"1.0.0\"")
        );
        assert!(call("tfr://host.example/a/b/c//.").contains("\"host.example/a/b/c\"\n}"));
    }
}
