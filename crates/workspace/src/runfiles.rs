use serde::de::DeserializeOwned;
use std::{
    cell::OnceCell,
    collections::HashMap,
    path::{Path, PathBuf},
    process::Command,
};
use tf_base::{Result, files, problem};
use tf_protocol::RunfilesKey;

/// Finds files by key, in a runfiles tree or a manifest. Bazel may give either, or both with an
/// empty tree.
#[derive(Clone, Default)]
pub struct Runfiles {
    trees: Vec<PathBuf>,
    manifests: Vec<PathBuf>,
    listed: OnceCell<HashMap<String, PathBuf>>,
}

impl Runfiles {
    pub(crate) fn of(launcher: &Path) -> Self {
        let beside = |suffix| files::with_suffix(launcher, suffix);
        let (mut trees, mut manifests) =
            (vec![beside(".runfiles")], vec![beside(".runfiles_manifest")]);
        // The environment's belong to whoever started us, and count only if we have none of our own.
        if !trees[0].exists() && !manifests[0].exists() {
            let enclosing = launcher
                .ancestors()
                .find(|dir| dir.extension().is_some_and(|end| end == "runfiles"));
            trees = enclosing
                .map(Path::to_owned)
                .into_iter()
                .chain(files::path_from_environment("RUNFILES_DIR"))
                .collect();
            manifests = Vec::from_iter(files::path_from_environment("RUNFILES_MANIFEST_FILE"));
        }
        manifests.extend(trees.iter().map(|tree| tree.join("MANIFEST")));
        Self { trees, manifests, listed: OnceCell::new() }
    }

    /// For a build action, which has inputs instead of runfiles.
    pub fn from_paths(paths: HashMap<String, PathBuf>) -> Self {
        Self { listed: paths.into(), ..Self::default() }
    }

    pub fn path(&self, key: &RunfilesKey) -> Result<PathBuf> {
        let in_tree =
            self.trees.iter().map(|tree| tree.join(key.as_str())).find(|path| path.exists());
        in_tree.or_else(|| self.in_manifest(key.as_str())).ok_or_else(|| {
            problem!("{} is missing from this target's runfiles", key.source_path())
                .fix("build the target again")
        })
    }

    /// Sets up `command`, whose program is `key`, to find its runfiles among ours.
    pub fn lend_to(&self, command: &mut Command, key: &RunfilesKey) {
        command.env_remove("RUNFILES_DIR").env_remove("RUNFILES_MANIFEST_FILE");
        if let Some(tree) = self.trees.iter().find(|tree| tree.join(key.as_str()).exists()) {
            // `bazel run` starts a program there.
            command.env("RUNFILES_DIR", tree).current_dir(tree.join("_main"));
        } else if let Some(manifest) = self.manifests.iter().find(|file| file.exists()) {
            command.env("RUNFILES_MANIFEST_FILE", manifest);
        }
    }

    pub fn read(&self, key: &RunfilesKey) -> Result<Vec<u8>> {
        Ok(fs_err::read(self.path(key)?)?)
    }

    pub fn read_json<T: DeserializeOwned>(&self, key: &RunfilesKey) -> Result<T> {
        files::read_json(&self.path(key)?)
    }

    /// A manifest lists a directory without the files in it.
    fn in_manifest(&self, key: &str) -> Option<PathBuf> {
        let listed = self.listed.get_or_init(|| {
            let texts = self.manifests.iter().filter_map(|path| fs_err::read_to_string(path).ok());
            texts.flat_map(|text| text.lines().filter_map(parse_line).collect::<Vec<_>>()).collect()
        });
        let mut directories = key.rmatch_indices('/').map(|(at, _)| (&key[..at], &key[at + 1..]));
        let below = || directories.find_map(|(dir, rest)| Some(listed.get(dir)?.join(rest)));
        listed.get(key).cloned().or_else(below)
    }
}

/// A line that starts with a space is escaped.
fn parse_line(line: &str) -> Option<(String, PathBuf)> {
    let Some(escaped) = line.strip_prefix(' ') else {
        return line.split_once(' ').map(|(key, path)| (key.to_owned(), path.into()));
    };
    let unescape = |text: &str| text.replace("\\s", " ").replace("\\n", "\n").replace("\\b", "\\");
    escaped.split_once(' ').map(|(key, path)| (unescape(key), unescape(path).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_serves_escaped_keys_and_files_inside_directories() {
        let dir = tempfile::tempdir().unwrap();
        let manifest = " _main/my\\sapp/a.tf /src/my app/a.tf\n_main/out /bin/out\n";
        fs_err::write(dir.path().join("tool.runfiles_manifest"), manifest).unwrap();
        let runfiles = Runfiles::of(&dir.path().join("tool"));
        assert_eq!(
            runfiles.path(&RunfilesKey::new("_main/my app/a.tf")).unwrap(),
            Path::new("/src/my app/a.tf")
        );
        assert_eq!(
            runfiles.path(&RunfilesKey::new("_main/out/x/y")).unwrap(),
            Path::new("/bin/out/x/y")
        );
        assert!(
            runfiles
                .path(&RunfilesKey::new("_main/other"))
                .unwrap_err()
                .to_string()
                .starts_with("other is missing")
        );
    }
}
