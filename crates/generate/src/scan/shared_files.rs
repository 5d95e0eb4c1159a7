//! Recognises files that all roots of a tree are run with, as in `<account>/config/*.tfvars`, and
//! suggests the `tf_binary` directives for them.

use super::{
    existing,
    layouts::{FOR_ALL, is_backend_file, is_variable_file},
    modules::Scan,
};
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::files;
use tf_workspace::{BinaryKey, BinarySetting};

const DIRECTORIES: [&str; 4] = ["_config", "conf", "config", "configs"];

/// After the name of a file that git ignores, these make the name of the one to copy it from.
const SAMPLE_ENDINGS: [&str; 4] = [".dist", ".example", ".sample", ".template"];

struct SharedFile {
    path: String,
    is_ignored: bool,
    is_for_backend: bool,
    /// The names that it sets.
    names: BTreeSet<String>,
}

/// Each BUILD file that should get a directive, with that directive.
pub fn suggestions(scan: &Scan) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (dir, directory) in &scan.checkout.directories {
        let holders = DIRECTORIES.map(|name| path::child(dir, name));
        let files = Vec::from_iter(holders.iter().flat_map(|holder| files_in(scan, holder)));
        let words = words_for(scan, dir, &files);
        if !words.is_empty() {
            let name = directory.build_file.as_ref().map_or("BUILD.bazel", |(name, _)| name);
            found
                .push((path::child(dir, name), format!("# gazelle:tf_binary {}", words.join(" "))));
        }
    }
    found
}

/// Those that hold defaults come first, so that the others win.
fn files_in(scan: &Scan, dir: &str) -> Vec<SharedFile> {
    let checkout = &scan.checkout;
    let is_root = scan.modules.get(dir).is_some_and(|module| module.is_root);
    let Some(directory) = checkout.directories.get(dir).filter(|_| !is_root) else {
        return Vec::new();
    };
    let mut found = Vec::<SharedFile>::new();
    for written in &directory.files {
        let real = SAMPLE_ENDINGS.iter().find_map(|ending| written.strip_suffix(ending));
        let (name, file) = (real.unwrap_or(written), path::child(dir, real.unwrap_or(written)));
        let is_ignored = checkout.ignored_by(&file).is_some();
        if (is_variable_file(name) || is_backend_file(name))
            && real.is_some() == is_ignored
            && found.iter().all(|other| other.path != file)
        {
            let content = files::read_if_present(&checkout.top.join(dir).join(written));
            let content = content.ok().flatten().unwrap_or_default();
            let attributes = tf_config::syntax::parse_attributes(name, content).unwrap_or_default();
            let names = attributes.into_keys().collect();
            found.push(SharedFile {
                path: file,
                is_ignored,
                is_for_backend: is_backend_file(name),
                names,
            });
        }
    }
    found.sort_by_key(|file| !file.has_defaults());
    found
}

fn words_for(scan: &Scan, dir: &str, files: &[SharedFile]) -> Vec<String> {
    if files.is_empty() {
        return Vec::new();
    }
    let below = path::entries_below(&scan.modules, dir).filter(|(_, module)| module.is_root);
    let roots = Vec::from_iter(below.map(|(rest, module)| (path::child(dir, rest), module)));
    let (mut variables, mut backends) = (Vec::new(), Vec::new());
    for file in files {
        let is_one_of_several = files.iter().any(|other| file.is_alternative_to(other));
        if is_one_of_several || roots.iter().any(|(root, _)| is_known_to(scan, root, &file.path)) {
            continue;
        }
        let mut sources = roots.iter().map(|(_, module)| &module.source);
        let sets_variable = file.path.contains(".tfvars")
            && sources
                .clone()
                .any(|source| file.names.iter().any(|name| source.variables.contains_key(name)));
        let from_top = format!("//{}", file.path);
        if sets_variable && file.is_ignored {
            variables.push(BinarySetting::word(BinaryKey::LocalVarFile, &file.path));
        } else if sets_variable {
            variables.push(BinarySetting::word(BinaryKey::VarFile, &from_top));
        }
        if file.is_for_backend && !file.is_ignored && sources.any(|source| source.backend.is_some())
        {
            backends.push(BinarySetting::word(BinaryKey::BackendConfigFile, &from_top));
        }
    }
    [variables, backends].concat()
}

/// Whether a directive or the root's own BUILD file has something to say about the file already.
fn is_known_to(scan: &Scan, root: &str, file: &str) -> bool {
    let directory = &scan.checkout.directories[root];
    let binaries = &directory.directives.binaries;
    let names_it = |label: &str| {
        let label = tf_base::Label::new(label);
        label.package() == file || label.file_path() == file
    };
    let text = directory.build_file.as_ref().map_or("", |(_, text)| text);
    let mut literals = tf_workspace::starlark::literals(text).into_iter();
    binaries.given.iter().chain(&binaries.waived).any(|setting| names_it(&setting.value))
        || literals.any(|literal| names_it(literal.trim_matches(['"', '\''])))
        || existing::imports(&scan.checkout, root).iter().any(|import| import == file)
}

impl SharedFile {
    fn has_defaults(&self) -> bool {
        path::split(&self.path).1.split('.').next().is_some_and(|stem| FOR_ALL.contains(&stem))
    }

    /// Files that set the same names, such as `dev.tfvars` and `prod.tfvars`, are not passed together.
    fn is_alternative_to(&self, other: &Self) -> bool {
        self.path != other.path
            && self.is_for_backend == other.is_for_backend
            && !self.has_defaults()
            && !other.has_defaults()
            && (self.is_for_backend || !self.names.is_disjoint(&other.names))
    }
}
