//! The paths that a Terragrunt unit names, and its source and templates as module calls.

use crate::{Tree, file_names};
use std::{io, path::Path};
use tf_address::path;
use tf_base::files;
use tf_protocol::{
    Generation, Template,
    names::{STACK_FILE, UNIT_FILE, UNIT_SOURCE_CALL, UNIT_TEMPLATE_CALL},
};

/// Is in no real directory.
const CALL_FILE: &str = "~terragrunt.tf";

/// With a number, this names the call of a remote template that holds more than the unit, or other files.
const OTHER_TEMPLATE_CALL: &str = "terragrunt_copy_";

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

/// Whether a source starts with a scheme or a host.
pub fn is_remote(source: &str) -> bool {
    let written = source.strip_prefix("file://").unwrap_or(source);
    let host = written.split('/').next().unwrap_or("");
    !Path::new(written).is_absolute()
        && (host.contains(':') || (host.contains('.') && !host.starts_with('.')))
}

/// The form in which a target declares a source. A directory of the workspace counts from the unit
/// `dir`, so that it is the same in every checkout.
pub fn declared_form(source: &str, top: &Path, dir: &str) -> String {
    let written = source.strip_prefix("file://").unwrap_or(source);
    if written.is_empty() || is_remote(source) {
        return source.to_owned();
    }
    let (package, subdir) = written.split_once("//").unwrap_or((written, ""));
    let package = path_in_workspace(package, top, dir);
    let (Some(package), Some(subdir)) = (package, path::join("", subdir.trim_start_matches('/')))
    else {
        return source.to_owned();
    };
    let package = path::dotted(dir, &package);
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

/// Where the module of the unit in `dir` really lies. A generated unit's source may lead into a copy.
pub fn module_of(source: &str, dir: &str, generation: Option<&Generation>) -> Option<Template> {
    match local_directories(source, dir) {
        Some((_, module)) => {
            let original = generation.and_then(|generation| generation.original_of(&module));
            Some(original.unwrap_or(Template::Local(module)))
        }
        None if source.is_empty() => None,
        None => Some(Template::Remote(source.to_owned())),
    }
}

/// The name of the call for the unit's own template, and for each other one that is remote.
pub fn template_calls(generation: &Generation) -> Vec<(String, Template)> {
    let own = generation.original_of(&generation.unit_dir());
    let mut calls = Vec::from_iter(own.map(|own| (UNIT_TEMPLATE_CALL.to_owned(), own)));
    for (_, template) in generation.templates() {
        if matches!(template, Template::Remote(_)) && calls.iter().all(|call| call.1 != template) {
            calls.push((format!("{OTHER_TEMPLATE_CALL}{}", calls.len()), template));
        }
    }
    calls
}

/// Whether a call of this name stands for a template, which need not hold any configuration.
pub fn is_template_call(name: &str) -> bool {
    let number = name.strip_prefix(OTHER_TEMPLATE_CALL);
    name == UNIT_TEMPLATE_CALL || number.is_some_and(|number| number.parse::<usize>().is_ok())
}

/// Whether a directory with these files is a unit or a stack, or a template of one.
pub fn is_for_terragrunt(names: &[String]) -> bool {
    names.iter().any(|name| name.starts_with(UNIT_FILE) || name == STACK_FILE)
}

/// The `source` and the `version` with which a `module` block in `dir` would fetch the same.
pub fn module_address<'a>(module: &'a Template, dir: &str) -> (String, Option<&'a str>) {
    let source = match module {
        Template::Local(module) => return (format!("./{}", path::relative(dir, module)), None),
        Template::Remote(source) => source,
    };
    let Some(in_registry) = source.strip_prefix("tfr://") else { return (source.clone(), None) };
    let (module, query) = in_registry.split_once('?').unwrap_or((in_registry, ""));
    let version = query.split('&').find_map(|pair| pair.strip_prefix("version="));
    (module.trim_start_matches('/').trim_end_matches("//.").to_owned(), version)
}

fn call(name: &str, module: &Template, dir: &str) -> String {
    let (address, version) = module_address(module, dir);
    let version =
        version.map_or(String::new(), |version| format!("version = {}\n", quote(version)));
    format!("module {name} {{\nsource = {}\n{version}}}\n", quote(&address))
}

/// A tree in which a unit's directory has one more file, with the calls of its source and its templates.
pub(crate) struct WithCalls<'a> {
    pub tree: &'a dyn Tree,
    pub dir: &'a str,
    pub source: &'a str,
    pub generation: Option<&'a Generation>,
}

impl WithCalls<'_> {
    fn calls(&self) -> io::Result<String> {
        let module = module_of(self.source, self.dir, self.generation);
        let mut text =
            module.map_or(String::new(), |module| call(UNIT_SOURCE_CALL, &module, self.dir));
        for (name, template) in self.generation.into_iter().flat_map(template_calls) {
            let is_needed = match &template {
                Template::Local(dir) => {
                    self.tree.list(dir)?.iter().any(|name| file_names::is_configuration(name))
                }
                Template::Remote(_) => true,
            };
            if is_needed {
                text += &call(&name, &template, self.dir);
            }
        }
        Ok(text)
    }
}

impl Tree for WithCalls<'_> {
    fn list(&self, dir: &str) -> io::Result<Vec<String>> {
        // What Terragrunt itself may once have generated there does not count.
        let own = if self.generation.is_some() { Vec::new() } else { self.tree.list(dir)? };
        Ok([own, vec![CALL_FILE.to_owned()]].concat())
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        if path::split(file).1 == CALL_FILE {
            Ok(self.calls()?.into())
        } else {
            self.tree.read(file)
        }
    }

    fn describe(&self, file: &str) -> String {
        match self.generation {
            Some(generation) => path::child(&generation.stack_dir, STACK_FILE),
            None => self.tree.describe(&file.replace(CALL_FILE, UNIT_FILE)),
        }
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
        let call = |source: &str| call("m", &Template::Remote(source.to_owned()), "a");
        assert!(
            call("tfr:///a/b/c//d?version=1.0.0").contains("\"a/b/c//d\"\nversion = \"1.0.0\"")
        );
        assert!(call("tfr://host.example/a/b/c//.").contains("\"host.example/a/b/c\"\n}"));
    }
}
